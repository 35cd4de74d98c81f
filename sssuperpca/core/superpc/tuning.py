"""Cross-validation of the score threshold and of the number of components."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sssuperpca._utils.parallel import count_workers, run_tasks
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.superpc.components import NestedSets
from sssuperpca.core.superpc.responses import Response, ScoreRegularizer

N_REPEATS = 5
MIN_FEATURES = 5
MIN_FOLD_FEATURES = 2
EXTRA_MEMORY_BYTES = 64e6


@dataclass(frozen=True, eq=False)
class FoldResult:
    """One fold's results. All arrays except `scores` have one entry per threshold.

    With fewer than two features above a threshold, `sizes` is 0. Components that do not exist
    are NaN, as are their statistics.
    """

    scores: Floats
    sizes: Indices
    statistics: Floats  # thresholds x components
    projections: Floats  # thresholds x components x held-out patients, or none of them


def make_threshold_grid(
    scores: Floats,
    count: int = 20,
    min_features: int = MIN_FEATURES,
    max_features: int | None = None,
) -> Floats:
    """Space `count` thresholds evenly, from keeping `max_features` to keeping `min_features`."""
    fractions = np.array(
        [len(scores) if max_features is None else max_features, min_features]
    ) / len(scores)
    low, high = np.quantile(np.abs(scores), 1 - fractions)
    return np.linspace(low, high, count)


def make_training_mask(n_rows: int, held_out: Indices) -> Mask:
    """Return the mask of the rows that are not in `held_out`."""
    train = np.ones(n_rows, dtype=np.bool_)
    train[held_out] = False
    return train


def cross_validate_thresholds(
    X: Floats,
    response: Response,
    folds: Sequence[Indices],
    thresholds: Floats,
    n_components: int,
    regularizer: ScoreRegularizer,
    *,
    keep_projections: bool = False,
    n_jobs: int | None = -1,
    progress: str | None = None,
) -> list[FoldResult]:
    """Score the features and fit the components without each fold, and evaluate them on it.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        The features.
    response : Survival or Regression
        The outcome.
    folds : sequence of ndarray
        The held-out row indices of each fold.
    thresholds : ndarray of shape (n_thresholds,)
        The candidate thresholds of the absolute score.
    n_components : int
        The maximum number of components.
    regularizer : ScoreRegularizer
        The s0 term of the scores.
    keep_projections : bool, default=False
        Whether to return the held-out component scores.
    n_jobs : int or None
        The number of parallel workers; -1 uses all cores.
    progress : str, optional
        The label of a progress bar; by default there is none.

    Returns
    -------
    list of FoldResult
        One result per fold.
    """
    if not folds:
        return []
    features = np.ascontiguousarray(X.T)

    def run_fold(held_out: Indices) -> FoldResult:
        train = make_training_mask(len(X), held_out)
        trained = response.select_rows(train)
        scores = regularizer.compute_scores(*trained.compute_effects(X, train))
        ranking = np.argsort(-np.abs(scores))
        sizes = np.searchsorted(-np.abs(scores[ranking]), -thresholds)
        sizes[sizes < MIN_FOLD_FEATURES] = 0
        distinct, inverse_indices = np.unique(sizes, return_inverse=True)
        patients = np.append(np.flatnonzero(train), held_out)
        sets = NestedSets(features, ranking, patients, trained.compute_residuals(train))
        projections = sets.compute_projections(distinct, n_components)
        projections[~projections.any(axis=2)] = np.nan
        statistics = trained.compute_statistics(projections, held_out)
        returned_projections = projections if keep_projections else projections[:, :, :0]
        return FoldResult(
            scores, sizes, statistics[inverse_indices], returned_projections[inverse_indices]
        )

    return run_tasks(run_fold, folds, _limit_workers_by_memory(X, n_jobs), progress)


def _limit_workers_by_memory(X: Floats, n_jobs: int | None) -> int:
    """Limit the concurrent folds to about twice the memory of `X`."""
    short_side = min(X.shape)
    bytes_per_fold = 8 * short_side * (len(X) + short_side)
    return min(
        count_workers(n_jobs), max(1, int((2 * X.nbytes + EXTRA_MEMORY_BYTES) / bytes_per_fold))
    )


def compute_held_out_curve(
    X: Floats,
    response: Response,
    X_new: Floats,
    response_new: Response,
    scores: Floats,
    thresholds: Floats,
    n_components: int,
) -> tuple[Indices, Floats]:
    """At each threshold, the features kept and their components' statistic on new patients."""
    n = len(X)
    ranking = np.argsort(-np.abs(scores))
    sizes = np.searchsorted(-np.abs(scores[ranking]), -thresholds, side="right")
    distinct, inverse_indices = np.unique(sizes, return_inverse=True)
    features = np.empty((X.shape[1], n + len(X_new)))
    features[:, :n] = X.T
    features[:, n:] = X_new.T
    residuals = response.compute_residuals(np.ones(n, dtype=np.bool_))
    sets = NestedSets(features, ranking, np.arange(features.shape[1]), residuals)
    statistics = response_new.compute_statistics(sets.compute_projections(distinct, n_components))
    return sizes, np.where(sizes > 0, statistics[inverse_indices, -1], np.nan)


def compute_geometric_mean(statistics: Floats) -> tuple[Floats, Floats, Indices]:
    """Over the first axis: the mean, the standard error of its log, and the values counted.

    A statistic that is NaN, or 0 because its fold had no comparable pair, is left out.
    """
    usable = np.isfinite(statistics) & (statistics > 0)
    logs = np.log(np.where(usable, statistics, 1))
    counts = usable.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        mean = logs.sum(axis=0) / counts
        variance = (usable * (logs - mean) ** 2).sum(axis=0) / (counts - 1)
        return np.exp(mean), np.sqrt(variance / counts), counts
