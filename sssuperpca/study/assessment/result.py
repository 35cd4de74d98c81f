"""The result of an assessment: every number of a report, without the page."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from sssuperpca._utils.types import Name
from sssuperpca.core.cox.schoenfeld import HazardCheck
from sssuperpca.core.terms import NO_INTERACTION_INDEX
from sssuperpca.metrics import LogRank
from sssuperpca.models.development import Characteristic
from sssuperpca.preprocessing.duplicates import DuplicateRows
from sssuperpca.study.assessment import calibration, characteristics, features, hazards
from sssuperpca.study.assessment.data import AssessmentData
from sssuperpca.study.assessment.performance import CrossValidatedPerformance, Performance
from sssuperpca.study.assessment.permutation import PermutationTests
from sssuperpca.study.assessment.predictions import FULL_MODEL, SIGNATURE, HeldOutPredictions
from sssuperpca.study.assessment.short_model import tabulate_recurrence
from sssuperpca.study.assessment.verdict import (
    TOO_FEW_EVENTS,
    CalibrationFinding,
    Evidence,
    Verdict,
    build_verdict,
    find_miscalibration,
)
from sssuperpca.study.fitted_model import FittedModel
from sssuperpca.study.scoring import Evaluation

MAX_SHORT_MODEL_COLUMNS = 30


@dataclass(frozen=True, eq=False, repr=False)
class ScoreAssessment:
    """Calibration, risk groups and hazard ratios of one model's held-out predictions."""

    estimates: Performance
    label: str = FULL_MODEL

    @property
    def held_out(self) -> HeldOutPredictions:
        """The predictions for patients whom the models were not fitted to."""
        return self.estimates.predictions

    @property
    def data(self) -> AssessmentData:
        """The patients, the roles of their columns, and the times."""
        return self.estimates.data

    @property
    def is_cross_validated(self) -> bool:
        """False for the validation of a frozen model."""
        return self.held_out.folds is not None

    @cached_property
    def at_times(self) -> pd.DataFrame:
        """Mean calibration, calibration slope, AUC and Brier score at each report time."""
        return calibration.tabulate_report_times(self.estimates, self.label)

    @cached_property
    def miscalibration(self) -> list[CalibrationFinding]:
        """The intervals in `at_times` that exclude calibration."""
        return find_miscalibration(self.at_times)

    @cached_property
    def calibration_groups(self) -> dict[float, pd.DataFrame]:
        """Predicted and observed event probabilities in groups, by report time."""
        return {
            time: calibration.tabulate_calibration(self.held_out, self.label, time)
            for time in self.data.times
        }

    @cached_property
    def calibration_curves(self) -> dict[float, pd.DataFrame]:
        """The smooth calibration curve, by report time."""
        return {
            time: calibration.tabulate_calibration_curve(self.held_out, self.label, time)
            for time in self.data.times
        }

    @cached_property
    def risk_groups(self) -> pd.DataFrame:
        """Each risk group's size and Kaplan-Meier estimates."""
        return calibration.tabulate_risk_groups(self.held_out, self.label)

    @cached_property
    def log_rank(self) -> LogRank | None:
        """The test between the risk groups of an external cohort."""
        return calibration.compute_log_rank(self.held_out, self.label)

    @cached_property
    def score_hazard_ratios(self) -> pd.DataFrame:
        """Hazard ratios of the risk groups, the score and the adjusted feature score."""
        return hazards.tabulate_score_hazard_ratios(self.held_out, self.label)

    @cached_property
    def proportional_hazards(self) -> HazardCheck | None:
        """The Schoenfeld test of the score."""
        return hazards.check_score_hazards(self.held_out, self.label)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Assessment(ScoreAssessment):
    """What `assess_fit` and `assess_validation` return. Each table is computed on first use.

    Attributes
    ----------
    permutation_tests : PermutationTests or None
        The tests of the features; None in a validation, without features, and with under 10 events.
    clinical_model : estimator or None
        After cross-validation, the Cox model of the clinical columns alone.
    """

    fitted: FittedModel
    duplicates: DuplicateRows
    permutation_tests: PermutationTests | None = None
    clinical_model: Any = None
    fits: Sequence[Evaluation] = ()
    unavailable_references: Sequence[str] = ()
    source_time_unit: str | None = None
    """The unit from which a new cohort's times were converted to the training unit."""

    @property
    def model(self) -> Any:
        """The fitted model that was assessed."""
        return self.fitted.estimator

    @property
    def signature(self) -> Any:
        """The `SparseSignature` that was derived from the model, or None."""
        return None if self.fitted.signature is None else self.fitted.signature.final

    @property
    def short_model(self) -> Any:
        """The model's signature; without one, the model itself if it is short, or else None."""
        if self.signature is not None:
            return self.signature
        formula = self.fitted.final.risk_model_
        is_short = len(set(formula.inputs.columns)) <= MAX_SHORT_MODEL_COLUMNS
        is_additive = (formula.terms[:, 1] == NO_INTERACTION_INDEX).all()
        return self.model if is_short and is_additive and not self.fitted.transformers else None

    @cached_property
    def short_model_assessment(self) -> ScoreAssessment:
        """The tables of the signature's predictions, or without one, of the model's."""
        has_signature = SIGNATURE in self.held_out.scores
        return ScoreAssessment(self.estimates, SIGNATURE) if has_signature else self

    @property
    def performance(self) -> pd.DataFrame:
        """Each model's concordance and Brier score, and the full model's paired gains on it."""
        return self.estimates.table

    @cached_property
    def verdict(self) -> Verdict:
        """What the confidence intervals and the permutation tests show."""
        if not self.held_out.has_enough_events:
            return TOO_FEW_EVENTS
        evidence = Evidence(
            self.performance,
            self.score_hazard_ratios,
            self.miscalibration,
            self.permutation_tests,
            has_features=self.permutation_tests is not None or not self.is_cross_validated,
            expects_volume=self.data.expects_volume,
            unavailable_references=self.unavailable_references,
        )
        return build_verdict(evidence)

    @cached_property
    def auc(self) -> pd.DataFrame:
        """The cumulative/dynamic AUC over time."""
        return self.estimates.tabulate_over_time("auc")

    @cached_property
    def brier(self) -> pd.DataFrame:
        """The Brier score over time."""
        return self.estimates.tabulate_over_time("brier")

    @cached_property
    def decision_curves(self) -> dict[float, pd.DataFrame]:
        """Each model's net benefit at each threshold, by report time."""
        return {t: calibration.tabulate_net_benefit(self.estimates, t) for t in self.data.times}

    @cached_property
    def roc_curves(self) -> dict[float, pd.DataFrame]:
        """Each model's ROC curve, by report time."""
        return {t: calibration.tabulate_roc_curves(self.estimates, t) for t in self.data.times}

    @cached_property
    def term_hazard_ratios(self) -> hazards.TermHazardRatios | None:
        """Cox models of the clinical columns and of any prespecified features."""
        if not self.is_cross_validated:
            return None
        return hazards.tabulate_term_hazard_ratios(self.fitted, self.data)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Each patient's outcome and held-out prediction."""
        return self.held_out.to_frame()

    @cached_property
    def folds(self) -> pd.DataFrame | None:
        """Each model's Uno's C in each fold."""
        if not isinstance(self.estimates, CrossValidatedPerformance):
            return None
        scores = {label: own["uno_c"] for label, own in self.estimates.fold_metrics.items()}
        table = pd.DataFrame(scores)
        repeat, fold = divmod(table.index.to_numpy(), self.held_out.fold_count)
        return pd.DataFrame({"repeat": repeat + 1, "fold": fold + 1}).join(table)

    @property
    def failures(self) -> list[str]:
        """The error of each fold whose fit failed. Such a fold is scored as without predictors."""
        return [fit.error for fit in self.fits if fit.error]

    @cached_property
    def stable_features(self) -> pd.DataFrame | None:
        """The stable features, and how often each was stable again in the folds."""
        if not self.is_cross_validated:
            return None
        grouped_by_fold = [fit.grouped or [] for fit in self.fits]
        return features.tabulate_stable_features(self.fitted, self.data, grouped_by_fold)

    @cached_property
    def feature_evidence(self) -> pd.DataFrame | None:
        """Each feature's selection frequency beside its permutation p-values, best first."""
        if self.permutation_tests is None:
            return None
        short_features = [] if self.recurrence is None else self.recurrence.index.tolist()
        return self.permutation_tests.tabulate_features(self.fitted.selection, short_features)

    @cached_property
    def recurrence(self) -> pd.DataFrame | None:
        """The fraction of folds whose short model has each of its features, or a correlate."""
        if self.short_model is None or not self.is_cross_validated:
            return None
        by_fold: list[list[Name]] = [
            [] if fit.error else fit.taken.short_model_features for fit in self.fits
        ]
        return tabulate_recurrence(self.short_model, self.data, by_fold)

    @cached_property
    def score_features(self) -> list[Name]:
        """The features in the score, the largest effect per standard deviation first."""
        return features.list_score_features(self.fitted, self.data.clinical)

    @cached_property
    def volume_correlations(self) -> pd.DataFrame:
        """Spearman's correlation with volume of each feature in the score."""
        names = [] if self.fitted.transformers else self.score_features
        values = features.correlate_features_with_volume(self.data, names)
        return pd.DataFrame({"feature": names, "correlation": values})

    @cached_property
    def score_volume_correlation(self) -> float:
        """Spearman's correlation of the held-out score with volume; NaN without a volume."""
        score = self.held_out.scores[FULL_MODEL].values
        return float(features.correlate_with_volume(self.data, score[:, None])[0])

    @cached_property
    def characteristics(self) -> list[Characteristic]:
        """Summaries of the outcome, the clinical columns and the volume."""
        return characteristics.describe_patients(self.data)

    @cached_property
    def missing_values(self) -> pd.DataFrame:
        """Patients x columns: whether each value is missing."""
        return characteristics.find_missing_values(self.data)

    @cached_property
    def often_missing(self) -> dict[Name, float]:
        """The missing fraction of each predictor that lacks a tenth of its values or more."""
        return features.find_often_missing(self.fitted, self.data)

    @cached_property
    def shift(self) -> pd.DataFrame | None:
        """How each variable of the score differs in a new cohort."""
        return None if self.is_cross_validated else features.tabulate_shift(self.fitted, self.data)

    def __repr__(self) -> str:
        columns = ["uno_c", "uno_c_lower", "uno_c_upper", "integrated_brier"]
        return f"{self.verdict.headline}.\n{self.performance[columns].round(3)}"
