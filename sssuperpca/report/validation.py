"""The report of a frozen model on a new cohort."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from sssuperpca._utils.types import Name, SurvArray
from sssuperpca.io.cohort import Account
from sssuperpca.report import answers, methods
from sssuperpca.report.calibration import build_calibration_section, build_risk_group_section
from sssuperpca.report.checklist import build_checklist_section
from sssuperpca.report.cohort import build_cohort_section, check_account, tabulate_characteristics
from sssuperpca.report.context import ReportContext, configure_display
from sssuperpca.report.formatting import format_count, format_list
from sssuperpca.report.formula import build_formula_section, build_signature_section
from sssuperpca.report.hazards import build_hazard_section
from sssuperpca.report.page import Report, Section
from sssuperpca.report.performance import build_performance_section
from sssuperpca.report.shift import build_shift_section
from sssuperpca.report.verdict import build_lead
from sssuperpca.study.assessment import assess_validation
from sssuperpca.study.comparison import get_model_settings
from sssuperpca.study.fitted_model import FittedModel
from sssuperpca.study.held_out import RESAMPLE_COUNT


def of_validation(
    model: Any,
    X: Any,
    y: SurvArray,
    *,
    endpoint: str | None = None,
    labels: Mapping[Any, str] | None = None,
    display_unit: str | None = None,
    account: Account | None = None,
    reading: Mapping[str, Any] | None = None,
    clinical_model: Any = None,
    volume: Name | None = None,
    tau: float | None = None,
    times: ArrayLike | None = None,
    time_unit: str | None = None,
    random_state: int = 0,
) -> Report:
    """Assess a fitted or loaded model and its signature on new patients, refitting nothing.

    Parameters
    ----------
    model, X, y
        As for `study.assess_validation`, which returns the same numbers without a page.
    endpoint, labels, display_unit : optional
        As for `of_fit`; by default those that were given to it.
    account : the `account` of a cohort from `io.read_cohort`, optional
        It adds what was left out of the files.
    reading : the `reading` of that cohort, optional
        It names the cohort's outcome columns, beside those that the model remembers.
    clinical_model, volume, tau, times, time_unit, random_state
        As for `study.assess_validation`.

    Returns
    -------
    Report
        The verdict, the tables and the figures.
    """
    check_account(account, X)
    fitted = FittedModel(model)
    display = configure_display(fitted.development, X, time_unit, endpoint, labels, display_unit)
    assessment = assess_validation(
        model,
        X,
        y,
        clinical_model=clinical_model,
        volume=volume,
        tau=tau,
        times=times,
        time_unit=time_unit,
        random_state=random_state,
    )
    outcome_columns = (
        _describe_outcome_columns(getattr(fitted.final, "reading_", {})),
        _describe_outcome_columns(reading or {}),
    )
    if endpoint is None and all(outcome_columns) and len(set(outcome_columns)) > 1:
        # The training endpoint's name may not be true of other outcome columns.
        display = replace(display, endpoint=None)
    context, shift = ReportContext(assessment, display, account), assessment.shift
    assert shift is not None
    sections = [
        answers.build_signal_section(context, "Does the model discriminate?"),
        build_risk_group_section(context, is_appendix=False),
        build_calibration_section(context, is_appendix=False),
        Section("The patients", [tabulate_characteristics(context)]),
        build_performance_section(context),
        *([build_shift_section(context, shift)] if len(shift) else []),
        build_hazard_section(context),
        build_cohort_section(context, {"Features in the score": len(assessment.score_features)}),
        *([] if assessment.signature is None else [build_signature_section(context)]),
        build_formula_section(context),
        _build_methods_section(context, *outcome_columns),
    ]
    sections.insert(-1, build_checklist_section(context, sections))
    title, outcome = fitted.final.summary().title, assessment.data.outcome
    return Report(
        context.format_title("Validation report"),
        f"{title}, frozen. {len(outcome):,} new patients, {outcome.n_events:,} events.",
        build_lead(context, _list_differences(context, *outcome_columns)),
        sections,
        model,
        result=assessment,
    )


def _list_differences(context: ReportContext, trained_on: str, tested_on: str) -> list[str]:
    """Return a sentence for each way in which the validation differs from the development."""
    assessment, sentences = context.assessment, []
    if trained_on and tested_on and trained_on != tested_on:
        sentences.append(
            f"The model was fitted to the endpoint {trained_on}, and is assessed here on the "
            f"endpoint {tested_on}."
        )
    tau, training_tau = context.data.grid.tau, assessment.fitted.development.tau
    if training_tau is not None and not math.isclose(tau, training_tau):
        sentences.append(
            f"The horizon is {context.format_time(tau)} here, and was "
            f"{context.format_time(training_tau)} in the fit."
        )
    if (shift := assessment.shift) is not None and (shifted_count := shift["shifted"].sum()):
        sentences.append(
            f"Shifted from the training cohort: {shifted_count:,} of the "
            f"{format_count(len(shift), 'variable')} in the score."
        )
    return sentences


def _describe_outcome_columns(reading: Mapping[str, Any]) -> str:
    """Name the outcome columns in a cohort's `reading`; empty if they are unknown."""
    if "event" not in reading:
        return ""
    if "start" in reading:
        time = f"days from {reading['start']} to {format_list(reading['end'])}"
    else:
        columns = reading.get("time", [])
        time = f"time in {format_list([columns] if isinstance(columns, str) else columns)}"
    values = [] if reading.get("event_inferred") else reading.get("event_value", [])
    coding = f" = {format_list(values)}" if values else ""
    return f"{reading['event']}{coding} ({time})"


def _build_methods_section(context: ReportContext, trained_on: str, tested_on: str) -> Section:
    assessment, data = context.assessment, context.data
    training, seed = assessment.fitted.final.training_, assessment.estimates.seed
    source_unit = assessment.source_time_unit
    sentences = [
        f"The model was {methods.describe_model(assessment.fitted)}.",
        f"It had been fitted to another cohort of {training.patient_count:,} patients, with "
        f"{training.event_count:,} events, and was applied to {len(data.X):,} patients, with "
        f"{data.outcome.n_events:,} events, with its coefficients, preprocessing, cut point and "
        "baseline unchanged.",
        ""
        if assessment.signature is None
        else "So was the signature that had been derived from it [@paul].",
        methods.describe_endpoint(context),
        f"Follow-up, recorded in {source_unit}, was converted to the model's unit, "
        f"{data.time_unit}."
        if source_unit
        else "",
        methods.describe_volume(context),
        methods.describe_metrics(context),
        "Confidence intervals for the metrics and their paired differences were the outermost of "
        f"the t, logit-t and percentile limits from {RESAMPLE_COUNT} bootstrap resamples of "
        f"patients (seed {seed}), each with its own censoring weights.",
    ]
    settings = {
        "Model": get_model_settings(assessment.model),
        "Outcome columns": {
            name: text
            for name, text in {"training": trained_on, "validation": tested_on}.items()
            if text
        },
        "Bootstrap": {"random_state": seed},
    }
    return methods.build_methods_section(sentences, settings)
