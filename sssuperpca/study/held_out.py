"""Metrics of held-out predictions: the one implementation behind every study and report."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from sssuperpca._utils.types import Floats, Indices
from sssuperpca.core.survival.resampled_metrics import ResampledOutcome
from sssuperpca.core.survival.target import SurvivalTarget

GRID_STEP_COUNT = 100
AUC_STRIDE = 4
RESAMPLE_COUNT = 500
RESAMPLE_BATCH_CELLS = 2**18
CONCORDANCE_METRICS = ("uno_c", "harrell_c")
METRICS = (*CONCORDANCE_METRICS, "brier", "auc")

type Metrics = dict[str, Floats]
"""By metric, an array whose first axis is the resample."""


@dataclass(frozen=True, eq=False)
class TimeGrid:
    """Uno's C is truncated at `tau`. Curves run from 0 to `end`, and include `report_times`."""

    tau: float
    end: float
    report_times: Floats = field(default_factory=lambda: np.empty(0))

    @cached_property
    def times(self) -> Floats:
        return np.union1d(self._steps, self.report_times)

    @cached_property
    def auc_times(self) -> Floats:
        return np.union1d(self._steps[::AUC_STRIDE], self.report_times)

    @property
    def _steps(self) -> Floats:
        return np.linspace(0, self.end, GRID_STEP_COUNT + 1)

    def average_curves(self, curves: Floats) -> Floats:
        """Return the mean from 0 to `end` of each row of values at `times`."""
        at_steps = curves[:, np.searchsorted(self.times, self._steps)]
        return np.asarray(np.trapezoid(at_steps)) / GRID_STEP_COUNT


@dataclass(frozen=True, eq=False)
class Prediction:
    """Each patient's risk and, unless the model only ranks, survival at the grid's times."""

    risk: Floats
    survival: Floats | None = None


def compute_metrics(
    outcome: SurvivalTarget,
    counts: Floats,
    predictions: Mapping[str, Prediction],
    grid: TimeGrid,
    metrics: Collection[str] = METRICS,
) -> dict[str, Metrics]:
    """Compute each model's metrics on each resample; NaN where one is undefined.

    `counts` (resamples x patients) says how often each resample holds each patient: 0 or 1 for
    a fold. "brier" also gives "integrated_brier".
    """
    batch_size = max(1, RESAMPLE_BATCH_CELLS // len(outcome))
    batches = [
        _compute_batch(ResampledOutcome(outcome, batch), len(batch), predictions, grid, metrics)
        for batch in np.split(counts, range(batch_size, len(counts), batch_size))
    ]
    return concatenate_metrics(batches)


def concatenate_metrics(parts: list[dict[str, Metrics]]) -> dict[str, Metrics]:
    return {
        label: {name: np.concatenate([part[label][name] for part in parts]) for name in metrics}
        for label, metrics in parts[0].items()
    }


def draw_bootstrap_counts(patient_count: int, seed: int) -> Floats:
    """Return counts whose first row is the cohort itself, and whose other rows are resamples."""
    rng = np.random.default_rng(seed)
    draws = rng.integers(patient_count, size=(RESAMPLE_COUNT, patient_count))
    resamples = [np.bincount(rows, minlength=patient_count) for rows in draws]
    return np.vstack([np.ones(patient_count), *resamples])


def make_fold_counts(folds: Indices) -> Floats:
    return (folds == np.unique(folds)[:, np.newaxis]).astype(np.float64)


def _compute_batch(
    resampled: ResampledOutcome,
    resample_count: int,
    predictions: Mapping[str, Prediction],
    grid: TimeGrid,
    metrics: Collection[str],
) -> dict[str, Metrics]:
    results: dict[str, Metrics] = {label: {} for label in predictions}
    risks = np.column_stack([prediction.risk for prediction in predictions.values()])
    for metric, tau in zip(CONCORDANCE_METRICS, (grid.tau, None), strict=True):
        if metric in metrics:
            indices = resampled.compute_concordance(risks, tau)
            for label, values in zip(results, indices.T, strict=True):
                results[label][metric] = values
    for label, prediction in predictions.items():
        if "auc" in metrics:
            results[label]["auc"] = resampled.compute_auc(prediction.risk, grid.auc_times)
        if "brier" in metrics:
            brier = np.full((resample_count, len(grid.times)), np.nan)
            if prediction.survival is not None:
                brier = resampled.compute_brier(prediction.survival, grid.times)
            results[label] |= {"brier": brier, "integrated_brier": grid.average_curves(brier)}
    return results
