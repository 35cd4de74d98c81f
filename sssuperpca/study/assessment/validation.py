"""The assessment of a frozen model on a new cohort."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from sssuperpca._utils.time_units import get_conversion_factor, normalize_time_unit
from sssuperpca._utils.types import Floats, Name, SurvArray
from sssuperpca._utils.validation import check_integer, check_number, check_times
from sssuperpca.core.survival.target import align_outcome
from sssuperpca.models.development import get_cut_points
from sssuperpca.preprocessing.duplicates import check_duplicate_patients
from sssuperpca.preprocessing.mismatch import (
    allow_input_mismatch,
)
from sssuperpca.study.assessment.data import (
    AssessmentData,
    check_linear_model,
    find_first_time,
    find_last_time,
    prepare_data,
)
from sssuperpca.study.assessment.new_cohort_checks import check_new_patients, check_time_unit
from sssuperpca.study.assessment.performance import ExternalPerformance
from sssuperpca.study.assessment.predictions import (
    CLINICAL,
    FULL_MODEL,
    NULL_MODEL,
    REFERENCE_LABELS,
    SIGNATURE,
    VOLUME,
    HeldOutPredictions,
    Score,
    predict_references,
    predict_without_predictors,
)
from sssuperpca.study.assessment.result import Assessment
from sssuperpca.study.fitted_model import FittedModel, get_clinical_columns
from sssuperpca.study.held_out import Prediction
from sssuperpca.study.warning_capture import capture_warnings


def assess_validation(
    model: Any,
    X: Any,
    y: SurvArray,
    *,
    clinical_model: Any = None,
    volume: Name | None = None,
    tau: float | None = None,
    times: ArrayLike | None = None,
    time_unit: str | None = None,
    random_state: int = 0,
) -> Assessment:
    """Assess a fitted or loaded model and its signature on new patients, refitting nothing.

    Parameters
    ----------
    model : fitted estimator
        One that can be saved, or a Pipeline that ends in one. It is compared with the reference
        models that it carries.
    X : DataFrame or array
        The new patients' columns.
    y : survival outcome
        Their time and event.
    clinical_model : fitted estimator, optional
        A frozen model to compare it with, instead of its own clinical reference.
    volume : column name, optional
        Tumour volume; by default the training cohort's column.
    tau, times : optional
        As for `assess_fit`. By default those that were given to the fit, as far as this cohort's
        follow-up supports them.
    time_unit : str, optional
        The unit of `y`, `tau` and `times`; by default the training unit. Days, weeks, months and
        years are converted to the training unit, if the fit named it.
    random_state : int
        The seed of the bootstrap, which gives the intervals.

    Returns
    -------
    Assessment
        The verdict, and every table of the report.
    """
    seed = check_integer("random_state", random_state, 0)
    fitted = _wrap_frozen_model("model", model)
    risk = fitted.predict_risk(X)
    clinical = get_clinical_columns(model if clinical_model is None else clinical_model)
    time_unit = normalize_time_unit("time_unit", time_unit)
    data = _prepare_new_cohort(fitted, X, y, clinical, volume, tau, times, time_unit)
    check_new_patients(fitted, data)
    duplicates = check_duplicate_patients(data.X, data.outcome, clinical=data.clinical)
    check_time_unit(fitted, risk, data)

    references = _predict_references(fitted, data)
    if clinical_model is not None:
        reference = _wrap_frozen_model("clinical_model", clinical_model)
        references[CLINICAL] = _predict_frozen(reference, X, data)
    expected = [REFERENCE_LABELS[key] for key in fitted.final.references_.models]
    expected += [CLINICAL] if clinical else []
    labels = REFERENCE_LABELS.values()
    predictions = {
        FULL_MODEL: Prediction(risk, fitted.predict_survival(X, risk, data.grid.times)),
        **{label: references[label] for label in labels if label in references},
    }
    scores = {FULL_MODEL: _score_patients(fitted, X, risk, clinical)}
    if (signature := fitted.signature) is not None:
        # The signature's columns are among the model's, which have just been checked.
        with allow_input_mismatch(), capture_warnings():
            predictions[SIGNATURE] = _predict_frozen(signature, X, data)
        scores[SIGNATURE] = _score_patients(signature, X, predictions[SIGNATURE].risk, clinical)
    predictions[NULL_MODEL] = predict_without_predictors(data.outcome, len(risk), data.grid.times)
    held_out = HeldOutPredictions(
        data, [predictions], scores, len(get_cut_points(fitted.final)) + 1
    )
    return Assessment(
        ExternalPerformance(held_out, seed),
        fitted=fitted,
        duplicates=duplicates,
        unavailable_references=[k for k in labels if k in expected and k not in references],
        source_time_unit=time_unit if time_unit not in (None, data.time_unit) else None,
    )


def _prepare_new_cohort(
    model: FittedModel,
    X: Any,
    y: SurvArray,
    clinical: list[Name],
    volume: Name | None,
    tau: float | None,
    times: ArrayLike | None,
    time_unit: str | None,
) -> AssessmentData:
    """Convert the times to the training unit, and fill in the fit's horizon and times."""
    development, outcome = model.development, align_outcome(y, X)
    if factor := get_conversion_factor(time_unit, development.time_unit):
        outcome = replace(outcome, time=outcome.time * factor)
        tau = None if tau is None else check_number("tau", tau) * factor
        times = None if times is None else check_times(times) * factor
        time_unit = None
    follow_up = model.final.risk_model_.baseline.follow_up
    if outcome.n_events:
        first_time, last_time = find_first_time(outcome), find_last_time(outcome)
        if tau is None and development.tau and first_time < development.tau:
            tau = min(development.tau, last_time)
        if times is None:
            times = [
                time for time in development.times or [] if first_time <= time <= last_time
            ] or None
    return prepare_data(
        X,
        outcome.to_array(),
        clinical,
        volume,
        tau,
        times,
        time_unit or development.time_unit,
        follow_up=follow_up,
        default_volume=None if model.transformers else model.final.references_.volume,
    )


def _predict_frozen(model: FittedModel, X: Any, data: AssessmentData) -> Prediction:
    risk = model.predict_risk(X)
    return Prediction(risk, model.predict_survival(X, risk, data.grid.times))


def _score_patients(model: FittedModel, X: Any, risk: Floats, clinical: list[Name]) -> Score:
    groups = np.searchsorted(get_cut_points(model.final), risk)
    return Score(risk, model.predict_feature_score(X, clinical), groups)


def _wrap_frozen_model(name: str, model: Any) -> FittedModel:
    check_linear_model(name, model)
    fitted = FittedModel(model)
    check_is_fitted(fitted.final)
    return fitted


def _predict_references(model: FittedModel, data: AssessmentData) -> dict[str, Prediction]:
    stored, X = model.final.references_, data.X
    if not model.transformers and None not in (stored.volume, data.volume):
        X = X.loc[:, X.columns.isin(stored.clinical)].copy()
        X[stored.volume] = data.X[data.volume]
    predictions = predict_references(stored, model.transform(X), data.grid.times)
    if VOLUME not in predictions and data.volume is not None:
        predictions[VOLUME] = Prediction(
            np.nan_to_num(data.volumes, nan=np.nanmedian(data.volumes))
        )
    return predictions
