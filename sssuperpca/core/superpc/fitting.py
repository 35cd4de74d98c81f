"""A tuned supervised principal components model of a survival outcome."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sssuperpca._utils.parallel import limit_blas_threads
from sssuperpca._utils.resampling import draw_stratified_folds
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.cox.regression import CoxFit
from sssuperpca.core.superpc.components import Components, compute_principal_components
from sssuperpca.core.superpc.responses import ScoreRegularizer, Survival, compute_feature_scores
from sssuperpca.core.superpc.tuning import (
    MIN_FEATURES,
    N_REPEATS,
    FoldResult,
    compute_geometric_mean,
    cross_validate_thresholds,
    make_threshold_grid,
)
from sssuperpca.core.survival.target import SurvivalTarget

MAX_COMPONENTS = 3
CV_RESULT_NAMES = ["threshold", "n_features", "n_components", "statistic", "log_se", "n_folds"]


@dataclass(frozen=True, eq=False)
class SupervisedComponents:
    """The log relative hazard is X @ coef + clinical @ clinical_coef, up to a constant."""

    coef: Floats
    clinical_coef: Floats
    kept: Mask
    scores: Floats
    threshold: float
    components: Components
    """Each is signed so that it raises the risk."""
    cox: CoxFit
    """The model of the clinical columns and then the components, before they were signed."""
    folds: list[Indices]
    """The rows held out by each fold of each repeat; empty if nothing was tuned."""
    cv_results: dict[str, NDArray[Any]]
    """Arrays with one entry per threshold and number of components tried."""

    @property
    def n_components(self) -> int:
        """The number of components in the model."""
        return len(self.components.singular_values)


def fit_supervised_pca(
    X: Floats,
    outcome: SurvivalTarget,
    *,
    rng: np.random.Generator,
    threshold: float | None = None,
    n_components: int | None = None,
    n_folds: int = 5,
    clinical: Floats | None = None,
    n_jobs: int | None = -1,
    progress: str | None = None,
) -> SupervisedComponents:
    """Score the columns, tune the parameters that are None, and fit a Cox model to the components.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        The features.
    outcome : SurvivalTarget
        The validated target.
    rng : Generator
        The source of the folds.
    threshold : float, optional
        The minimum absolute score of a kept column.
    n_components : int, optional
        The number of components, capped at the rank of the kept columns.
    n_folds : int, default=5
        The number of folds in each repeat.
    clinical : ndarray of shape (n_samples, n_clinical), optional
        Columns that are always in the model.
    n_jobs : int or None
        The number of parallel workers; -1 uses all cores.
    progress : str, optional
        The label of a progress bar; by default there is none.

    Returns
    -------
    SupervisedComponents
        The model. It has no component if no column varies.
    """
    response = Survival(outcome, clinical if clinical is not None and clinical.size else None)
    with limit_blas_threads():
        scores = compute_feature_scores(X, response, ScoreRegularizer())
        thresholds = _resolve_thresholds(scores, threshold)
        counts = np.arange(MAX_COMPONENTS) + 1 if n_components is None else np.array([n_components])
        should_tune = scores.any() and len(thresholds) * len(counts) > 1
        folds = _draw_repeated_folds(outcome, n_folds, rng) if should_tune else []
        max_components = int(counts[-1])
        results = cross_validate_thresholds(
            X,
            response,
            folds,
            thresholds,
            max_components,
            ScoreRegularizer(),
            n_jobs=n_jobs,
            progress=progress,
        )
        cv_results = _aggregate_folds(results, scores, thresholds, counts)
        threshold, n_components = _select_parameters(cv_results) or (
            float(thresholds[0]),
            int(counts[0]),
        )
        kept = _get_threshold_mask(scores, threshold)
        components = compute_principal_components(X, kept, n_components)
        cox = response.fit(components.project_rows(X))
        n_clinical = len(cox.coef) - len(components.singular_values)
        clinical_coef, effects = np.split(cox.coef, [n_clinical])
        coef = np.zeros(len(scores))
        coef[kept] = components.loadings @ effects
    return SupervisedComponents(
        coef=coef,
        clinical_coef=clinical_coef,
        kept=kept,
        scores=scores,
        threshold=threshold,
        components=components.match_signs(effects),
        cox=cox,
        folds=folds,
        cv_results=cv_results,
    )


def _resolve_thresholds(scores: Floats, threshold: float | None) -> Floats:
    if threshold is None:
        varying = scores[scores != 0]
        return (
            np.unique(make_threshold_grid(varying)) if len(varying) >= MIN_FEATURES else np.zeros(1)
        )
    if scores.any() and threshold > (best := np.abs(scores).max()):
        raise ValueError(
            f"`threshold` must be at most {best:.6g}, the largest absolute score, to keep a "
            f"feature; got {threshold!r}."
        )
    return np.array([threshold])


def _draw_repeated_folds(
    outcome: SurvivalTarget, n_folds: int, rng: np.random.Generator
) -> list[Indices]:
    """Fewer folds where there are too few events for each to have one."""
    n_folds = max(2, min(n_folds, outcome.n_events))
    repeats = (draw_stratified_folds(outcome.event, n_folds, rng) for _ in range(N_REPEATS))
    return [np.flatnonzero(labels == fold) for labels in repeats for fold in range(n_folds)]


def _aggregate_folds(
    results: list[FoldResult], scores: Floats, thresholds: Floats, counts: Indices
) -> dict[str, NDArray[Any]]:
    if not results:
        return {name: np.empty(0) for name in CV_RESULT_NAMES}
    statistics = np.array([fold.statistics.T[counts - 1].ravel() for fold in results])
    n_features = [
        np.count_nonzero(_get_threshold_mask(scores, threshold)) for threshold in thresholds
    ]
    columns = (
        np.tile(thresholds, len(counts)),
        np.tile(n_features, len(counts)),
        np.repeat(counts, len(thresholds)),
        *compute_geometric_mean(statistics),
    )
    return dict(zip(CV_RESULT_NAMES, columns, strict=True))


def _select_parameters(cv_results: dict[str, NDArray[Any]]) -> tuple[float, int] | None:
    """Maximise the statistic minus the component count, its null expectation; None if all NaN."""
    criterion = cv_results["statistic"] - cv_results["n_components"]
    if np.isnan(criterion).all():
        return None
    best = np.nanargmax(criterion)
    return float(cv_results["threshold"][best]), int(cv_results["n_components"][best])


def _get_threshold_mask(scores: Floats, threshold: float) -> Mask:
    return (np.abs(scores) >= threshold) & (scores != 0)
