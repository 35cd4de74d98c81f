"""Column selection and coefficient aggregation for `coef` and `predict`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats, Indices
from sssuperpca._utils.validation import check_integer, check_memory
from sssuperpca.core.boosting.path import BoostingPath
from sssuperpca.r._formula.design import DesignMatrix

type Which = int | str | Sequence[int | str] | Indices | None
AGGREGATES = ("sum", "cumsum", "none")


@dataclass(frozen=True, eq=False)
class CoefficientPath:
    """A boosting path, with the design matrix and the column centres that it refers to."""

    path: BoostingPath
    design: DesignMatrix
    center: Floats

    def resolve_columns(self, which: Which) -> Indices:
        """Return the indices that `which` matches.

        None matches the selected columns, and the intercept if centring contributes to it.
        """
        if which is None:
            columns = self.path.columns
            intercept_index = self.design.intercept_index
            if intercept_index is not None and self.center[columns].any():
                columns = np.append(columns, intercept_index)
            return np.unique(columns)
        items = [which] if isinstance(which, str | int | np.integer) else which
        indices = [index for item in items for index in self._match_columns(item)]
        return np.array(list(dict.fromkeys(indices)), dtype=np.intp)

    def compute_centered(self, columns: Indices, aggregate: str) -> Floats:
        """Return the coefficients of the centred columns; one row per step unless summed."""
        if aggregate == "sum":
            return self.path.sum_changes(self.design.shape[1])[columns]
        check_memory(17 * len(self.path) * len(columns), "A coefficient for each step and column")
        changes = self.path.changes[:, np.newaxis] * np.equal.outer(self.path.columns, columns)
        return _aggregate_steps(changes, aggregate)

    def build_table(
        self, which: Which, aggregate: str, intercept_offset: float | Floats | None = None
    ) -> Any:
        """Return the coefficients of the uncentred columns, as a Series or one row per step."""
        columns = self.resolve_columns(which)
        values = self.compute_centered(columns, aggregate)
        is_intercept = columns == self.design.intercept_index
        if is_intercept.any():
            shift = _aggregate_steps(self.path.changes * self.center[self.path.columns], aggregate)
            values[..., is_intercept] -= np.expand_dims(shift, -1) / self.design.intercept_value
        if intercept_offset is not None:
            if not is_intercept.any() or np.ndim(intercept_offset):
                raise ValueError(
                    "off2int needs an intercept among the columns, and a scalar offset."
                )
            values[..., is_intercept] += intercept_offset / self.design.intercept_value
        names = self.design.names[columns]
        if aggregate == "sum":
            return pd.Series(values, names)
        return pd.DataFrame(values, pd.RangeIndex(1, len(values) + 1, name="step"), names)

    def _match_columns(self, item: Any) -> list[int]:
        if not isinstance(item, str):
            return [check_integer("which", item, 0, self.design.shape[1] - 1)]
        names = self.design.names.tolist()
        matches = [index for index, name in enumerate(names) if item in str(name)]
        if not matches:
            raise ValueError(f"which is {item!r}, but no column name contains that string.")
        return matches


def _aggregate_steps(changes: Floats, aggregate: str) -> Floats:
    if aggregate == "sum":
        return changes.sum(axis=0)
    return changes.cumsum(axis=0) if aggregate == "cumsum" else changes
