"""The interface between base learners and the boosting loop, and the linear base learners."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from scipy.linalg import orth

from sssuperpca._kernels import load_kernel
from sssuperpca._utils.parallel import check_cancelled
from sssuperpca._utils.scaling import standardize_columns
from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import check_memory
from sssuperpca.core.boosting.base_loss import InBagLoss
from sssuperpca.core.boosting.path import BoostingPath

# The multiplications between two checks for cancellation, if screening were to save none.
INTERRUPT_CHECK_INTERVAL = 10**9
LOSS_MULTIPLICATIONS_PER_ROW = 1000
RANK_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class InBagLearners:
    """Base learners bound to the rows and weights of one run.

    Attributes
    ----------
    kernel : object
        The compiled base learners that the boosting loop calls.
    directions : list of ndarray
        Receives the coefficient vector of each step, unless the base learners are linear.
    """

    kernel: Any
    directions: list[Floats] = field(default_factory=list)


class BaseLearners(ABC):
    """The candidate base learners of a model. Instances hold no fitted state."""

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of base learners."""

    @abstractmethod
    def bind_rows(self, loss: InBagLoss) -> InBagLearners:
        """Prepare one run on the rows and weights of `loss`."""

    @abstractmethod
    def replay_path(self, path: BoostingPath, loss: InBagLoss, score: Floats) -> Floats:
        """Add the steps of `path` to the in-bag `score` in place; return the loss after each."""


@dataclass(frozen=True, eq=False)
class LinearBaseLearners(BaseLearners):
    """One least-squares slope for each column of `X - center`, selected by a screened search.

    Parameters
    ----------
    X : ndarray of shape (row_count, column_count)
        It is read, and not copied.
    center : ndarray of shape (column_count,)
        Subtracted from each row.
    adjust_for : ndarray, optional
        Covariates. Each column is replaced by its in-bag residual from them.
    skip_constant : bool
        Whether to ignore a column that is constant in-bag. If False, it serves as an intercept.
    screen : bool
        If False, every column is scored at every step, with the same result.
    """

    X: Floats
    center: Floats
    _: KW_ONLY
    adjust_for: Floats | None = None
    skip_constant: bool = True
    screen: bool = True

    def __len__(self) -> int:
        return int(self.X.shape[1])

    def bind_rows(self, loss: InBagLoss) -> InBagLearners:
        check_memory((2 * len(loss.rows) + 150) * len(self), "Boosting this table")
        columns = self._make_columns(loss, np.sqrt(loss.weight), self.skip_constant)
        return InBagLearners(load_kernel("boosting").LinearBaseLearners(columns, self.screen))

    def replay_path(self, path: BoostingPath, loss: InBagLoss, score: Floats) -> Floats:
        if self.adjust_for is not None:
            raise ValueError("A path cannot be replayed with adjust_for: residuals are in-bag.")
        row_count = len(loss.rows)
        columns = self._make_columns(loss, np.ones(row_count), skip_constant=False)
        batch_size = compute_step_batch_size(row_count, row_count)
        values = np.empty(len(path))
        for start in range(0, len(path), batch_size):
            check_cancelled()
            batch = path[start : start + batch_size]
            values[start : start + batch_size] = load_kernel("boosting").replay_linear_path(
                columns, loss.kernel, score, batch.columns, batch.changes, batch.scales
            )
        return values

    def _make_columns(self, loss: InBagLoss, root_weight: Floats, skip_constant: bool) -> Any:
        rows = loss.rows
        if not len(rows) or rows.max() >= len(self.X) or self.center.shape != self.X.shape[1:]:
            raise ValueError(
                "Boosting needs at least one row with positive weight, and X to match."
            )
        basis = np.empty((0, len(rows)))
        if self.adjust_for is not None:
            covariates = standardize_columns(self.adjust_for[rows]).values
            design = np.column_stack([np.ones(len(rows)), covariates]) * root_weight[:, np.newaxis]
            basis = np.ascontiguousarray(orth(design, rcond=RANK_TOLERANCE).T)
        aligned = np.require(self.X, np.float64, "A")
        return load_kernel("boosting").Columns(
            aligned, self.center, rows, root_weight, basis, skip_constant
        )


def compute_step_batch_size(row_count: int, multiplications_per_row: int) -> int:
    """Return the number of steps to take between two checks for cancellation."""
    step_cost = row_count * (multiplications_per_row + LOSS_MULTIPLICATIONS_PER_ROW)
    return max(1, INTERRUPT_CHECK_INTERVAL // step_cost)
