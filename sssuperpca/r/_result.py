"""Base class of the results that correspond to R lists."""

from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

MAX_DISPLAYED_VALUES = 6


class Result:
    """Dataclass whose fields are accessible as `result.name` and `result["name"]`."""

    def keys(self) -> list[str]:
        """List the fields, like R's `names`.

        Returns
        -------
        list of str
            The field names.
        """
        return [field.name for field in fields(self) if field.name[0] != "_"]  # type: ignore[arg-type]

    def __getitem__(self, name: str) -> Any:
        if name not in self.keys():
            raise KeyError(f"There is no field {name!r}; choose from {', '.join(self.keys())}.")
        return getattr(self, name)

    def __repr__(self) -> str:
        names = self.keys()
        width = max(map(len, names))
        lines = [f"  {name:<{width}}  {_format_summary(self[name])}" for name in names]
        return "\n".join([type(self).__name__, *lines])


def _format_summary(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.7g}"
    if isinstance(value, Result):
        return type(value).__name__
    if isinstance(value, dict):
        return f"dict of {', '.join(map(str, value))}"
    if not isinstance(value, np.ndarray | pd.Series | pd.DataFrame | list):
        return repr(value)
    if getattr(value, "ndim", 1) > 1:
        return " x ".join(map(str, np.shape(value))) + " values"
    if isinstance(value, list) and any(np.ndim(item) for item in value):
        return f"list of {len(value):,}"
    leading_values = " ".join(
        map(_format_summary, np.asarray(value, dtype=object)[:MAX_DISPLAYED_VALUES].tolist())
    )
    if len(value) > MAX_DISPLAYED_VALUES:
        return f"{leading_values} ... ({len(value):,} values)"
    return leading_values
