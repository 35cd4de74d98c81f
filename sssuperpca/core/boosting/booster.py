"""Component-wise gradient boosting (the loop is in _ext/boosting/boosting.pyx)."""

import numpy as np

from sssuperpca._kernels import load_kernel
from sssuperpca._utils.parallel import check_cancelled
from sssuperpca._utils.types import Floats, Indices
from sssuperpca.core.boosting.base_learners import BaseLearners, compute_step_batch_size
from sssuperpca.core.boosting.base_loss import InBagLoss
from sssuperpca.core.boosting.path import BoostingPath

MAX_STEPS = 100_000_000
NO_LIMIT = np.iinfo(np.intp).max


class Booster:
    """One resumable boosting run.

    Parameters
    ----------
    learners : BaseLearners
        The candidates, of which each step selects one.
    loss : InBagLoss
        The loss, which defines the in-bag rows and their weights.
    learning_rate : float
        The fraction of the selected fit that a step adds to the score.
    start : ndarray
        The initial score of every row, in-bag or not.
    groups : ndarray of int, optional
        The group of each base learner, numbered from 0. By default each is its own group.
    """

    def __init__(
        self,
        learners: BaseLearners,
        loss: InBagLoss,
        learning_rate: float,
        start: Floats,
        *,
        groups: Indices | None = None,
    ) -> None:
        if not len(loss.rows):
            raise ValueError("Boosting needs at least one row with positive weight.")
        self._learners = learners.bind_rows(loss)
        self._batch_size = compute_step_batch_size(len(loss.rows), len(learners))
        self._batches = [(np.arange(0), np.zeros(0), np.zeros(0))]
        self._kernel = load_kernel("boosting").Booster(
            self._learners.kernel,
            loss.kernel,
            start[loss.rows],
            learning_rate,
            np.arange(len(learners)) if groups is None else groups,
        )

    def take_steps(self, step_count: int, *, max_groups: int = NO_LIMIT) -> BoostingPath:
        """Continue the run. It ends early if no base learner can fit the gradient.

        Parameters
        ----------
        step_count : int
            The maximum number of further steps.
        max_groups : int
            Stop once base learners from this many groups have been selected.

        Returns
        -------
        BoostingPath
            All steps so far, including those of earlier calls.
        """
        while step_count > 0:
            check_cancelled()
            requested = min(step_count, self._batch_size)
            batch = self._kernel.take_steps(requested, max_groups)
            self._batches.append(batch)
            step_count = step_count - requested if len(batch[0]) == requested else 0
        columns, changes, scales = map(np.concatenate, zip(*self._batches, strict=True))
        return BoostingPath(columns, changes, scales, tuple(self._learners.directions))


def compute_loss_path(
    path: BoostingPath, learners: BaseLearners, loss: InBagLoss, start: Floats
) -> Floats:
    """Evaluate a loss along a recorded path.

    Parameters
    ----------
    path : BoostingPath
        The steps.
    learners : BaseLearners
        The base learners that `path` indexes.
    loss : InBagLoss
        The loss, bound to any rows: held-out ones too.
    start : ndarray
        The initial score of every row.

    Returns
    -------
    ndarray of shape (len(path) + 1,)
        The loss before the first step and after each.
    """
    if not len(loss.rows):
        raise ValueError("The loss needs at least one row with positive weight.")
    score = start[loss.rows]
    initial_value = loss.compute_value(score)
    return np.append(initial_value, learners.replay_path(path, loss, score))


def find_first_occurrence_indices(values: Indices) -> Indices:
    """Return the index of the first occurrence of each distinct value, in ascending order."""
    return np.sort(np.unique(values, return_index=True)[1])
