"""Discrimination and prediction error, with confidence intervals."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats
from sssuperpca.core.survival.resampled_metrics import ResampledOutcome
from sssuperpca.study.assessment.predictions import (
    CLINICAL,
    FULL_MODEL,
    NULL_MODEL,
    SIGNATURE,
    VOLUME,
    HeldOutPredictions,
)
from sssuperpca.study.held_out import (
    CONCORDANCE_METRICS,
    Metrics,
    compute_metrics,
    concatenate_metrics,
    draw_bootstrap_counts,
    make_fold_counts,
)
from sssuperpca.study.intervals import (
    Estimate,
    compute_split_standard_error,
    estimate_from_bootstrap,
    estimate_from_folds,
)

MIN_EVENTS_AT_TIME = 5
"""An interval at one time needs this many events by then."""
CURVE_LABELS = (FULL_MODEL, SIGNATURE, CLINICAL, VOLUME)
COLUMN_SUFFIXES = ("", "_lower", "_upper", "_se")


def flatten_estimates(estimates: Mapping[str, Iterable[float]]) -> dict[str, float]:
    """Return the columns NAME, NAME_lower, NAME_upper and, if there is one, NAME_se."""
    return {
        name + suffix: value
        for name, values in estimates.items()
        for suffix, value in zip(COLUMN_SUFFIXES, values, strict=False)
    }


def _select_values(
    metrics: dict[str, Metrics], metric: str, label: str, index: int | None, other: str | None
) -> Floats:
    """Return one value per resample: at one time `index` if given, and less that of `other`."""
    values = metrics[label][metric] - (0 if other is None else metrics[other][metric])
    return values if index is None else values[:, index]


class Performance(ABC):
    """The metrics of held-out predictions. Subclasses define the confidence intervals."""

    def __init__(self, predictions: HeldOutPredictions, seed: int) -> None:
        self.predictions = predictions
        self.data = predictions.data
        self.seed = seed
        self.curve_labels = [label for label in CURVE_LABELS if label in predictions.labels]

    def estimate_metric(
        self, metric: str, label: str, *, time: float | None = None, other: str | None = None
    ) -> Estimate:
        """Estimate a model's metric, or its paired difference from that of the model `other`."""
        grid = self.data.grid
        index = None
        if time is not None:
            index = int(np.searchsorted(grid.auc_times if metric == "auc" else grid.times, time))
        event_count = self.data.count_events(grid.tau if time is None else time)
        estimate = self._estimate_interval(metric, label, index, other, event_count)
        # A score that is constant in every sample, as when nothing is stable, has no interval.
        if estimate.standard_error == 0 and estimate.estimate in (0, 0.5):
            return estimate.remove_limits()
        has_interval = self.predictions.has_enough_events and event_count >= MIN_EVENTS_AT_TIME
        return estimate if has_interval else estimate.remove_limits()

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each model's C and Brier score, and the full model's and signature's gains on it."""
        rows = {}
        for label in self.predictions.labels:
            estimates = {
                "uno_c": self.estimate_metric("uno_c", label),
                "c_gain": self.estimate_metric("uno_c", FULL_MODEL, other=label),
                "integrated_brier": self.estimate_metric("integrated_brier", label),
                "brier_gain": self.estimate_metric("integrated_brier", label, other=FULL_MODEL),
                "harrell_c": self.estimate_metric("harrell_c", label),
            }
            if label == FULL_MODEL:
                estimates["c_gain"] = estimates["brier_gain"] = Estimate(*[np.nan] * 4)
            if SIGNATURE in self.predictions.labels and label != SIGNATURE:
                estimates["signature_c_gain"] = self.estimate_metric(
                    "uno_c", SIGNATURE, other=label
                )
            rows[label] = flatten_estimates(estimates)
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")

    def tabulate_over_time(self, metric: str) -> pd.DataFrame:
        is_auc = metric == "auc"
        rows = [
            (label, time, *self.estimate_metric(metric, label, time=time))
            for label in (self.curve_labels if is_auc else [*self.curve_labels, NULL_MODEL])
            for time in (self.data.grid.auc_times if is_auc else self.data.grid.times)
        ]
        table = pd.DataFrame(rows, columns=["model", "time", "estimate", "lower", "upper", "se"])
        return table.dropna(subset="estimate")

    @cached_property
    def _counts(self) -> Floats:
        return draw_bootstrap_counts(len(self.data.outcome), self.seed)

    def _resample_null_brier(self) -> Metrics:
        """Return the Brier score of the Kaplan-Meier curve, re-estimated in each resample."""
        grid = self.data.grid
        survival = ResampledOutcome(self.data.outcome, self._counts).estimate_survival(grid.times)
        brier = survival * (1 - survival)
        return {"brier": brier, "integrated_brier": grid.average_curves(brier)}

    @abstractmethod
    def _estimate_interval(
        self, metric: str, label: str, index: int | None, other: str | None, event_count: int
    ) -> Estimate: ...


class ExternalPerformance(Performance):
    """Frozen predictions, with intervals from the bootstrap of patients."""

    @cached_property
    def _resampled(self) -> dict[str, Metrics]:
        predictions = self.predictions.repeats[0]
        arguments = self.data.outcome, self._counts
        metrics = compute_metrics(
            *arguments, predictions, self.data.grid, (*CONCORDANCE_METRICS, "brier")
        )
        metrics[NULL_MODEL] |= self._resample_null_brier()
        return metrics

    @cached_property
    def _resampled_auc(self) -> dict[str, Metrics]:
        predictions = {label: self.predictions.repeats[0][label] for label in self.curve_labels}
        return compute_metrics(
            self.data.outcome, self._counts, predictions, self.data.grid, ["auc"]
        )

    def _estimate_interval(
        self, metric: str, label: str, index: int | None, other: str | None, event_count: int
    ) -> Estimate:
        metrics = self._resampled_auc if metric == "auc" else self._resampled
        values = _select_values(metrics, metric, label, index, other)
        return estimate_from_bootstrap(values, event_count, is_fraction=other is None)


class CrossValidatedPerformance(Performance):
    """Out-of-fold predictions, with intervals that allow for the patients that folds share.

    Ranks are compared within folds. The Brier score pools the folds. Its variance is also
    bootstrapped, because folds with equal numbers of events hide the variance of the event rate.
    """

    @cached_property
    def fold_metrics(self) -> dict[str, Metrics]:
        assert self.predictions.folds is not None
        repeats = zip(self.predictions.folds, self.predictions.repeats, strict=True)
        return concatenate_metrics(
            [
                compute_metrics(self.data.outcome, make_fold_counts(folds), repeat, self.data.grid)
                for folds, repeat in repeats
            ]
        )

    @cached_property
    def _resampled_brier(self) -> dict[str, Metrics]:
        repeats = [
            compute_metrics(self.data.outcome, self._counts, repeat, self.data.grid, ["brier"])
            for repeat in self.predictions.repeats
        ]
        results: dict[str, Metrics] = {label: {} for label in self.predictions.labels}
        for metric, refitted in self._resample_null_brier().items():
            means = {
                label: np.mean([repeat[label][metric] for repeat in repeats], axis=0)
                for label in results
            }
            # Every model re-estimates its baseline on new data, which fixed predictions omit.
            baseline_effect = refitted - means[NULL_MODEL]
            for label, values in means.items():
                results[label][metric] = values + baseline_effect - baseline_effect[0]
        return results

    def _estimate_interval(
        self, metric: str, label: str, index: int | None, other: str | None, event_count: int
    ) -> Estimate:
        overlap = self.predictions.overlap
        by_fold = _select_values(self.fold_metrics, metric, label, index, other)
        if metric in (*CONCORDANCE_METRICS, "auc"):
            estimate = estimate_from_folds(by_fold, overlap, self.predictions.fold_count)
            return estimate.extend_past_chance().clip_to_fraction() if other is None else estimate
        return estimate_from_bootstrap(
            _select_values(self._resampled_brier, metric, label, index, other),
            min(event_count, len(by_fold)),
            is_fraction=other is None,
            min_standard_error=compute_split_standard_error(by_fold, overlap),
        )
