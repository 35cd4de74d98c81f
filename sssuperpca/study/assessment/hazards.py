"""Hazard ratios of held-out scores, and of terms that were specified in advance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sssuperpca._utils.scaling import standardize_columns
from sssuperpca._utils.types import Floats, Name
from sssuperpca.core.cox.regression import CoxFit, fit_cox
from sssuperpca.core.cox.schoenfeld import HazardCheck, check_proportional_hazards
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.models.coxph import CoxPH
from sssuperpca.models.summary import Z_95, tabulate_hazard_ratios
from sssuperpca.preprocessing.inputs import prepare_training_data
from sssuperpca.study.assessment.data import AssessmentData
from sssuperpca.study.assessment.predictions import HeldOutPredictions
from sssuperpca.study.fitted_model import FittedModel
from sssuperpca.study.intervals import MIN_EVENTS

MAX_TERMS = 25
MIN_EVENTS_PER_TERM = 5
CLINICAL_ADJUSTED_TERM = "Feature score, per SD, adjusted for the clinical columns"
RATIO_COLUMNS = ["hazard_ratio", "lower_95", "upper_95"]


@dataclass(frozen=True, eq=False)
class TermHazardRatios:
    """One row per term. A numeric term is per standard deviation, `sd`, unless it is 0 or 1."""

    table: pd.DataFrame
    proportional_hazards_p: float
    """Of all the terms together; NaN without a joint model."""


def estimate_cox_coefficient(
    predictions: HeldOutPredictions,
    values: Floats,
    covariates: Floats | None = None,
    outcome: SurvivalTarget | None = None,
) -> Floats:
    """Return the Cox coefficient of held-out `values` and its 95% limits; NaN where undefined."""
    outcome = predictions.data.outcome if outcome is None else outcome
    if not outcome.has_comparable_pair():
        return np.full(3, np.nan)
    X = np.column_stack([values] if covariates is None else [values, covariates])
    fit = fit_cox(X, RiskSets(outcome))
    if fit.aliased[0] or fit.diverging[0]:
        return np.full(3, np.nan)
    margin = Z_95 * np.sqrt(predictions.variance_inflation) * fit.standard_errors[0]
    if outcome.n_events < MIN_EVENTS:
        margin = np.nan
    return fit.coef[0] + np.array([0, -margin, margin])


def standardize_score(score: Floats) -> Floats:
    return standardize_columns(score[:, np.newaxis]).values[:, 0]


def tabulate_score_hazard_ratios(predictions: HeldOutPredictions, label: str) -> pd.DataFrame:
    data, score = predictions.data, predictions.scores[label]
    # The highest group comes first, and the lowest is the reference.
    indicators = score.groups[:, np.newaxis] == np.arange(predictions.group_count - 1, 0, -1)
    highest, others = indicators[:, 0].astype(np.float64), indicators[:, 1:].astype(np.float64)
    coefficients = {
        "High against low risk": estimate_cox_coefficient(
            predictions, highest * (score.groups == 0).any(), others
        ),
        "Score, per SD": estimate_cox_coefficient(predictions, standardize_score(score.values)),
    }
    adjustments = {CLINICAL_ADJUSTED_TERM: data.X[data.clinical]} if data.clinical else {}
    if data.volume is not None:
        covariates = "the clinical columns and volume" if data.clinical else "volume"
        adjustments[f"Feature score, per SD, adjusted for {covariates}"] = data.covariates
    for term, table in adjustments.items():
        coefficients[term] = _estimate_adjusted_coefficient(
            predictions, score.feature_values, table
        )
    with np.errstate(over="ignore"):
        ratios = np.exp([*coefficients.values()])
    return pd.DataFrame(ratios, pd.Index(coefficients, name="term"), RATIO_COLUMNS)


def _estimate_adjusted_coefficient(
    predictions: HeldOutPredictions, feature_score: Floats, table: pd.DataFrame
) -> Floats:
    """Estimate the feature score's coefficient beside the columns of `table`.

    Clinical terms must not enter the score: adjustment leaves only the folds' estimation error of
    them, which is negatively correlated with the held-out outcomes.
    """
    data = predictions.data
    training = prepare_training_data(table, data.y, impute=True, clinical=data.clinical)
    covariates = standardize_columns(training.X).values
    score = standardize_score(feature_score)
    # The residual has the same coefficient, and reveals a score that the covariates determine.
    residual = score - covariates @ np.linalg.lstsq(covariates, score)[0]
    return estimate_cox_coefficient(predictions, residual * (residual.std() > 1e-9), covariates)


def check_score_hazards(predictions: HeldOutPredictions, label: str) -> HazardCheck | None:
    """Test the score for proportional hazards; None if the data allow no test."""
    outcome = predictions.data.outcome
    X = standardize_score(predictions.scores[label].values)[:, np.newaxis]
    check = check_proportional_hazards(X, outcome, fit_cox(X, RiskSets(outcome)))
    return check if predictions.has_enough_events and not np.isnan(check.p_values[0]) else None


def tabulate_term_hazard_ratios(
    model: FittedModel, data: AssessmentData
) -> TermHazardRatios | None:
    """Fit Cox models of the clinical columns and of features that were not selected on the data."""
    columns = list(dict.fromkeys([*_get_prespecified_features(model), *data.clinical]))
    if not columns or data.outcome.n_events < MIN_EVENTS:
        return None
    training = prepare_training_data(data.X[columns], data.y, impute=True, clinical=data.clinical)
    inputs, sets = training.inputs, RiskSets(data.outcome)
    if not len(inputs):
        return None
    scaled = standardize_columns(training.X)
    is_binary = np.isin(training.X, (0, 1)).all(axis=0)
    X = np.where(is_binary, training.X, scaled.values)
    alone = np.empty((len(inputs), len(RATIO_COLUMNS)))
    for position in np.unique(inputs.positions):
        same_column = inputs.positions == position
        alone[same_column] = _tabulate_ratios(fit_cox(X[:, same_column], sets))
    terms = {
        "term": inputs.names,
        "reference_level": [inputs.levels.get(name, [None])[0] for name in inputs.columns],
        "sd": np.where(is_binary, np.nan, scaled.scale),
    }
    table = pd.DataFrame(terms).join(
        pd.DataFrame(alone, columns=RATIO_COLUMNS).add_prefix("alone_")
    )
    if len(inputs) * MIN_EVENTS_PER_TERM > data.outcome.n_events:
        return TermHazardRatios(table, np.nan)
    fit = fit_cox(X, sets)
    check = check_proportional_hazards(X, data.outcome, fit)
    joint = _tabulate_ratios(fit).add_prefix("joint_").assign(proportional_hazards_p=check.p_values)
    return TermHazardRatios(table.join(joint), check.global_p_value)


def _get_prespecified_features(model: FittedModel) -> list[Name]:
    inner = model.inner_estimator
    is_plain_cox = isinstance(inner, CoxPH)
    formula = model.final.risk_model_
    if is_plain_cox and not model.transformers and len(formula.coef) <= MAX_TERMS:
        return list(formula.inputs.columns)
    return []


def _tabulate_ratios(fit: CoxFit) -> pd.DataFrame:
    coef = np.where(fit.diverging | fit.aliased, np.nan, fit.coef)
    return tabulate_hazard_ratios(range(len(coef)), coef, fit.standard_errors)[RATIO_COLUMNS]
