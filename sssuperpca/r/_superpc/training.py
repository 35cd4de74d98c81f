"""Ports of `superpc.train` and `superpc.cv`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sssuperpca._utils.types import Floats, Indices
from sssuperpca._utils.validation import (
    check_choice,
    check_flag,
    check_integer,
    check_number,
)
from sssuperpca.core.superpc.responses import (
    Response,
    ScoreRegularizer,
    compute_feature_scores,
)
from sssuperpca.core.superpc.tuning import (
    FoldResult,
    compute_geometric_mean,
    cross_validate_thresholds,
    make_threshold_grid,
)
from sssuperpca.r._arguments import check_unsupported_arguments
from sssuperpca.r._result import Result
from sssuperpca.r._superpc.data import OUTCOME_TYPES, Data, check_result, read_training_data
from sssuperpca.r._superpc.folds import (
    make_folds,
)

MAX_COMPONENTS = 5
MAX_GRID_SIZE = 1000


@dataclass(frozen=True, eq=False, repr=False)
class SuperpcFit(Result):
    """Result of `superpc_train`."""

    feature_scores: Floats
    type: str
    s0_perc: float | None


@dataclass(frozen=True, eq=False, repr=False)
class SuperpcCV(Result):
    """Result of `superpc_cv`."""

    thresholds: Floats
    n_threshold: int
    nonzero: Floats
    scor_preval: Floats
    scor: Floats
    scor_lower: Floats
    scor_upper: Floats
    folds: list[Indices]
    n_fold: int
    featurescores_folds: Floats
    v_preval: Floats
    compute_fullcv: bool
    compute_preval: bool
    type: str


def superpc_train(data: Data, type: str = "survival", s0_perc: float | None = None) -> SuperpcFit:
    """Compute the univariate score of each feature.

    Parameters
    ----------
    data : dict
        Training data: "x" of shape (n_features, n_samples), "y", and for a survival outcome
        "censoring_status" (1 for an event).
    type : {"survival", "regression"}, default="survival"
        Outcome type.
    s0_perc : float, optional
        Quantile of the scores' denominators that is added to each denominator as regularisation.
        The default is 0.5.

    Returns
    -------
    SuperpcFit
        `feature_scores`, of shape (n_features,), `type` and `s0_perc`.
    """
    outcome_type = check_choice("type", type, OUTCOME_TYPES)
    quantile = None if s0_perc is None else check_number("s0_perc", s0_perc, 0, 1)
    return SuperpcFit(
        compute_feature_scores(
            *read_training_data(data, outcome_type), _make_score_regularizer(quantile)
        ),
        outcome_type,
        quantile,
    )


def _make_score_regularizer(s0_perc: float | None) -> ScoreRegularizer:
    return ScoreRegularizer(0.5 if s0_perc is None else s0_perc, counts_constant=True)


def read_fit(name: str, fit: Any, data: Data) -> tuple[Floats, Response]:
    """Validate a result of `superpc_train`, and return the features and response of `data`."""
    check_result(name, fit, SuperpcFit, "superpc_train")
    return read_training_data(data, fit.type, len(fit.feature_scores))


def superpc_cv(
    fit: SuperpcFit,
    data: Data,
    n_threshold: int = 20,
    n_fold: int | None = None,
    folds: Sequence[ArrayLike] | None = None,
    n_components: int = 3,
    min_features: int = 5,
    max_features: int | None = None,
    compute_fullcv: bool = True,
    compute_preval: bool = True,
    *,
    n_jobs: int | None = -1,
    **unsupported: Any,
) -> SuperpcCV:
    """Cross-validate the feature score threshold.

    Parameters
    ----------
    fit : SuperpcFit
        A result of `superpc_train`.
    data : dict
        Training data: "x" of shape (n_features, n_samples), "y", and for a survival outcome
        "censoring_status" (1 for an event).
    n_threshold : int, default=20
        Number of thresholds.
    n_fold : int, optional
        Number of folds: by default 2 for survival and 10 for regression. With censoring, five
        repeats of event-balanced folds are drawn.
    folds : sequence of array-like, optional
        Indices (from 0) of the held-out samples of each fold.
    n_components : int, default=3
        Number of principal components, at most 5.
    min_features : int, default=5
        Number of features retained by the highest threshold.
    max_features : int, optional
        Number of features retained by the lowest threshold. The default is all.
    compute_fullcv, compute_preval : bool, default=True
        Whether to compute the per-fold and the pre-validated statistics. Statistics that are not
        computed are NaN.
    n_jobs : int or None, default=-1
        Number of threads; -1 uses all cores.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    SuperpcCV
        `thresholds`, and `nonzero`, the mean number of features retained by each. Of shape
        (n_components, n_threshold): `scor`, the geometric mean of the likelihood ratio or F
        statistic over the folds; `scor_lower` and `scor_upper`, at one standard error; and the
        pre-validated `scor_preval`. Also `v_preval`, of shape (n_samples, n_components,
        n_threshold); `featurescores_folds`, of shape (n_features, n_fold); and `folds`, `n_fold`,
        `n_threshold`, `compute_fullcv`, `compute_preval` and `type`.
    """
    check_unsupported_arguments("superpc_cv", unsupported)
    X, response = read_fit("fit", fit, data)
    n_components = check_integer("n_components", n_components, 1, MAX_COMPONENTS)
    thresholds = _make_thresholds(fit.feature_scores, n_threshold, min_features, max_features)
    compute_fullcv = check_flag("compute_fullcv", compute_fullcv)
    compute_preval = check_flag("compute_preval", compute_preval)
    held_out = make_folds(folds, n_fold, response, fit.type)
    results = cross_validate_thresholds(
        X,
        response,
        held_out,
        thresholds,
        n_components,
        _make_score_regularizer(fit.s0_perc),
        keep_projections=True,
        n_jobs=n_jobs,
    )
    missing_statistics = np.full((n_components, len(thresholds)), np.nan)
    statistics = np.array(
        [fold.statistics.T if compute_fullcv else missing_statistics for fold in results]
    )
    scor, lower, upper = compute_mean_and_bounds(statistics)
    pooled, pooled_statistics = _prevalidate_components(results, held_out, response, compute_preval)
    return SuperpcCV(
        thresholds=thresholds,
        n_threshold=len(thresholds),
        nonzero=np.mean([fold.sizes for fold in results], axis=0),
        scor_preval=pooled_statistics.T,
        scor=scor,
        scor_lower=lower,
        scor_upper=upper,
        folds=held_out,
        n_fold=len(held_out),
        featurescores_folds=np.array([fold.scores for fold in results]).T,
        v_preval=pooled.T,
        compute_fullcv=compute_fullcv,
        compute_preval=compute_preval,
        type=fit.type,
    )


def compute_mean_and_bounds(statistics: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the geometric mean over folds, and its bounds at one standard error."""
    mean, error, _ = compute_geometric_mean(statistics)
    return mean, mean * np.exp(-error), mean * np.exp(error)


def _make_thresholds(
    scores: Floats, n_threshold: int, min_features: int, max_features: int | None
) -> Floats:
    max_features = (
        len(scores)
        if max_features is None
        else check_integer("max_features", max_features, 1, len(scores))
    )
    min_features = check_integer("min_features", min_features, 1, max_features)
    return make_threshold_grid(
        scores,
        check_integer("n_threshold", n_threshold, 1, MAX_GRID_SIZE),
        min_features,
        max_features,
    )


def _prevalidate_components(
    results: list[FoldResult], folds: list[Indices], response: Response, compute_statistics: bool
) -> tuple[Floats, Floats]:
    """Return each sample's components from its last held-out fold, and their statistics."""
    pooled = np.full((*results[0].statistics.shape, len(response)), np.nan)
    for fold, held_out in zip(results, folds, strict=True):
        previous = pooled[:, :, held_out]
        pooled[:, :, held_out] = np.where(np.isnan(fold.projections), previous, fold.projections)
    statistics = np.full(pooled.shape[:2], np.nan)
    for component in range(pooled.shape[1] if compute_statistics else 0):
        is_available = ~np.isnan(pooled[:, component])
        for rows in {mask.tobytes(): mask for mask in is_available if mask.any()}.values():
            has_same_rows = (is_available == rows).all(axis=1)
            candidates = pooled[has_same_rows, : component + 1].compress(rows, axis=2)
            statistics[has_same_rows, component] = response.compute_statistics(
                candidates, np.flatnonzero(rows)
            )[:, component]
    return pooled, statistics
