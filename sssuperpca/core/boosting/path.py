"""The record of a boosting run."""

from dataclasses import dataclass

import numpy as np

from sssuperpca._utils.types import Floats, Indices


@dataclass(frozen=True, eq=False)
class BoostingPath:
    """The steps of a boosting run. A slice of it is a path too.

    Attributes
    ----------
    columns : ndarray of int
        The index of the base learner selected at each step: for linear ones, the column.
    changes : ndarray
        The step length. For a linear base learner, it is the change of its coefficient.
    scales : ndarray
        The nuisance parameter of the loss when each step was taken.
    directions : tuple of ndarray
        For `NumpyBaseLearners`, the coefficient vector that each step length multiplies.
        Empty for linear base learners.
    """

    columns: Indices
    changes: Floats
    scales: Floats
    directions: tuple[Floats, ...] = ()

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, steps: slice) -> BoostingPath:
        return BoostingPath(
            self.columns[steps], self.changes[steps], self.scales[steps], self.directions[steps]
        )

    def sum_changes(self, column_count: int) -> Floats:
        """Return the coefficients of `column_count` linear base learners after the last step."""
        return np.bincount(self.columns, self.changes, column_count).astype(np.float64)
