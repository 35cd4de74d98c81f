"""Predictions of a model and its references for patients whom they were not fitted to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats, Indices
from sssuperpca.core.survival.curves import estimate_survival_curve
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.models import references
from sssuperpca.models.development import name_groups
from sssuperpca.study.assessment.data import AssessmentData
from sssuperpca.study.held_out import Prediction
from sssuperpca.study.intervals import MIN_EVENTS

FULL_MODEL = "Full model"
STABLE_FEATURES = "Stable features alone"
CLINICAL = "Clinical alone"
VOLUME = "Volume alone"
CLINICAL_AND_VOLUME = "Clinical and volume"
FEATURES_ALONE = "Features alone"
SIGNATURE = "Signature"
NULL_MODEL = "No predictors"
REFERENCE_LABELS = {
    references.CLINICAL: CLINICAL,
    references.VOLUME: VOLUME,
    references.CLINICAL_AND_VOLUME: CLINICAL_AND_VOLUME,
}


@dataclass(frozen=True, eq=False)
class Score:
    """A model's held-out risks in the first repeat, on one scale."""

    values: Floats
    feature_values: Floats
    """The same without the clinical terms."""
    groups: Indices
    """Each patient's risk group, from 0 for the lowest risk."""


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """One prediction per patient, model label and repeat. External validation has one repeat."""

    data: AssessmentData
    repeats: list[dict[str, Prediction]]
    scores: dict[str, Score]
    """Of the full model, and of the signature if there is one."""
    group_count: int
    folds: Indices | None = None
    """Repeats x patients: each patient's test fold, or None for external validation."""

    @property
    def labels(self) -> list[str]:
        return list(self.repeats[0])

    @property
    def has_enough_events(self) -> bool:
        return self.data.outcome.n_events >= MIN_EVENTS

    @property
    def fold_count(self) -> int:
        return 1 if self.folds is None else int(self.folds.max()) + 1

    @property
    def overlap(self) -> float:
        """Test rows over training rows."""
        return 0.0 if self.folds is None else 1 / (self.fold_count - 1)

    @property
    def variance_inflation(self) -> float:
        """The factor by which treating one repeat's folds as independent understates a variance."""
        return 1 + self.fold_count * self.overlap

    def get_survival(self, label: str, time: float) -> Floats:
        """Return each patient's predicted survival at a time of the grid, in the first repeat."""
        survival = self.repeats[0][label].survival
        assert survival is not None
        return survival[:, np.searchsorted(self.data.grid.times, time)]

    def to_frame(self) -> pd.DataFrame:
        columns: dict[str, Any] = {
            "time": self.data.outcome.time,
            "event": self.data.outcome.event.astype(int),
        }
        names = np.array(name_groups(self.group_count))
        for label, score in self.scores.items():
            prefix = "" if label == FULL_MODEL else "signature_"
            columns[f"{prefix}risk"] = self.repeats[0][label].risk
            columns[f"{prefix}group"] = names[score.groups]
            for time in self.data.times:
                columns[f"{prefix}survival_{time:g}"] = self.get_survival(label, time)
        if self.folds is not None:
            columns["fold"] = self.folds[0] + 1
        return pd.DataFrame(columns, self.data.X.index.to_flat_index()).rename_axis("id")


def predict_references(
    models: references.ReferenceModels, X: Any, times: Floats
) -> dict[str, Prediction]:
    """Predict with each reference model whose columns X has, by label."""
    return {
        REFERENCE_LABELS[key]: Prediction(own.risk, own.baseline.compute_survival(own.risk, times))
        for key, own in models.predict(X).items()
    }


def predict_without_predictors(
    outcome: SurvivalTarget, row_count: int, times: Floats
) -> Prediction:
    """Return the Kaplan-Meier curve of `outcome` for each of `row_count` patients."""
    return Prediction(
        np.zeros(row_count),
        np.tile(estimate_survival_curve(outcome).evaluate_at(times), (row_count, 1)),
    )
