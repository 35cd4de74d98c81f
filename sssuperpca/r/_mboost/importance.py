"""Port of `varimp`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sssuperpca.r._mboost.methods import (
    risk,
)
from sssuperpca.r._mboost.model import GlmBoost, check_model
from sssuperpca.r._result import Result


@dataclass(frozen=True, eq=False, repr=False)
class VarImp(Result):
    """Result of `varimp`."""

    reduction: pd.Series
    selfreq: pd.Series

    def to_frame(self) -> pd.DataFrame:
        """Convert to a table, like R's `as.data.frame`.

        Returns
        -------
        DataFrame
            The columns "reduction" and "selfreq", indexed by variable name.
        """
        return pd.DataFrame({"reduction": self.reduction, "selfreq": self.selfreq})

    def __repr__(self) -> str:
        table = self.to_frame()[self.selfreq > 0].sort_values("reduction", ascending=False)
        return f"Variable importance of the selected columns\n{table}"


def varimp(object: GlmBoost) -> VarImp:
    """Compute the variable importance: the reduction of `risk` by the steps of each column.

    Parameters
    ----------
    object : GlmBoost
        A model fitted by `glmboost`.

    Returns
    -------
    VarImp
        `reduction` (of the loss, per row) and `selfreq` (fraction of the steps), both Series by
        column name. `to_frame()` combines them.
    """
    model = check_model(object)
    (n_rows, n_columns) = model.design.shape
    columns = model.path.columns
    names = model.design.names
    return VarImp(
        pd.Series(np.bincount(columns, -np.diff(risk(model)), n_columns) / n_rows, names),
        pd.Series(np.bincount(columns, minlength=n_columns) / max(model.mstop, 1), names),
    )
