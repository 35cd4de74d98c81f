"""The verdict of an assessment, in sentences."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats
from sssuperpca.models.signature import SparseSignature
from sssuperpca.report.context import ReportContext
from sssuperpca.report.formatting import (
    format_estimate,
    format_list,
    format_number,
    format_permutation_p,
    format_range,
)
from sssuperpca.report.page import Lead
from sssuperpca.study.assessment import Assessment
from sssuperpca.study.assessment.hazards import CLINICAL_ADJUSTED_TERM
from sssuperpca.study.assessment.permutation import SIGNIFICANCE_LEVEL
from sssuperpca.study.assessment.predictions import (
    CLINICAL,
    CLINICAL_AND_VOLUME,
    FEATURES_ALONE,
    FULL_MODEL,
    SIGNATURE,
    VOLUME,
)
from sssuperpca.study.assessment.result import ScoreAssessment
from sssuperpca.study.assessment.verdict import CalibrationFinding
from sssuperpca.study.intervals import MIN_EVENTS

MAIN_LABELS = [CLINICAL, VOLUME, CLINICAL_AND_VOLUME, FEATURES_ALONE, FULL_MODEL, SIGNATURE]
DISCRIMINATION_SENTENCES = {
    "better": "The interval lies above 0.5: the model ranks unseen patients better than chance.",
    "worse": "The interval lies below 0.5: the model ranked unseen patients worse than chance.",
    "undetermined": "The interval includes 0.5, so the model is not shown to beat chance.",
}
COMPARISON_VERBS = {
    "better": "beats",
    "worse": "is worse than",
    "undetermined": "is not shown to beat",
}


def get_interval(row: pd.Series, name: str) -> Floats:
    return row[[name, f"{name}_lower", f"{name}_upper"]].to_numpy(np.float64)


def get_display_name(context: ReportContext, label: str) -> str:
    is_combined = label == FULL_MODEL and FEATURES_ALONE in context.assessment.held_out.labels
    return "Full model (combined)" if is_combined else label


def build_lead(context: ReportContext, remarks: Sequence[str] = ()) -> Lead:
    """`remarks` follow the comparisons with the reference models."""
    assessment = context.assessment
    verdict = assessment.verdict
    tiles = [
        (
            get_display_name(context, str(label)),
            format_number(row["uno_c"]),
            format_range(row["uno_c_lower"], row["uno_c_upper"]),
        )
        for label, row in assessment.performance.reindex(MAIN_LABELS).dropna(how="all").iterrows()
    ]
    caption = f"Uno's C, {context.design}, with 95% intervals. 0.5 is chance, and 1 is perfect."
    if verdict.discrimination is None:
        event_count = assessment.data.outcome.n_events
        sentences = [f"There are {event_count} events, and a verdict needs {MIN_EVENTS}."]
    else:
        sentences = [
            _describe_discrimination(context),
            *_describe_permutation_test(assessment),
            *_describe_adjusted_ratio(assessment),
            *(_describe_reference(context, label) for label in verdict.references),
            *_describe_absent_references(assessment),
            *_describe_signature(context),
            *remarks,
            *(describe_miscalibration(context, assessment, own) for own in verdict.miscalibration),
            *_describe_missing_values(context),
        ]
    sentences += _describe_failures(assessment)
    return Lead(verdict.headline, verdict.tone, sentences, tiles, caption)


def _describe_discrimination(context: ReportContext) -> str:
    estimate = get_interval(context.assessment.performance.loc[FULL_MODEL], "uno_c")
    if np.isnan(estimate[1]):
        return "Uno's C has no interval: the score is constant, or too few patients are comparable."
    return (
        f"Uno's C, {context.design}, is {format_estimate(estimate, prefix='95% CI ')}. "
        f"{DISCRIMINATION_SENTENCES[str(context.assessment.verdict.discrimination)]}"
    )


def _describe_permutation_test(assessment: Assessment) -> list[str]:
    if (tests := assessment.permutation_tests) is None:
        return []
    has_clinical = bool(assessment.data.clinical)
    scope = "signal beyond the clinical columns" if has_clinical else "signal in the features"
    text = f"The permutation test {_describe_p_value(tests.features.global_p_value, scope)}"
    if tests.beyond_volume is not None:
        scope = f"signal beyond {'those and ' if has_clinical else ''}volume"
        text += f" It {_describe_p_value(tests.beyond_volume.global_p_value, scope)}"
    return [text]


def _describe_adjusted_ratio(assessment: Assessment) -> list[str]:
    ratios = assessment.score_hazard_ratios.dropna()
    if CLINICAL_ADJUSTED_TERM not in ratios.index:
        return []
    ratio = format_estimate(ratios.loc[CLINICAL_ADJUSTED_TERM], ".2f")
    return [f"Beside the clinical columns, the feature score's hazard ratio per SD is {ratio}."]


def _describe_p_value(p_value: float, subject: str) -> str:
    verb = "finds" if p_value <= SIGNIFICANCE_LEVEL else "does not find"
    return f"{verb} {subject} ({format_permutation_p(p_value)})."


def _describe_reference(context: ReportContext, label: str) -> str:
    assessment, data = context.assessment, context.data
    names = {
        CLINICAL: f"the clinical model ({format_list(context.get_labels(data.clinical))})",
        VOLUME: f"tumour volume ({context.get_label(data.volume or '')})",
        CLINICAL_AND_VOLUME: "the two together",
    }
    gain = get_interval(assessment.performance.loc[label], "c_gain")
    direction = assessment.verdict.references[label]
    is_overruled = direction == "undetermined" and gain[1] > 0
    return (
        f"The full model {COMPARISON_VERBS[direction]} {names[label]}: the paired difference in C "
        f"is {format_estimate(gain, '+.3f')}"
        f"{', which the permutation test does not confirm' if is_overruled else ''}."
    )


def _describe_absent_references(assessment: Assessment) -> list[str]:
    sentences = []
    if CLINICAL in assessment.unavailable_references:
        sentences.append(
            "The model file has no clinical reference model, so there is no comparison with one. "
            "Refit the model, or give its clinical_model.json as the clinical model."
        )
    elif CLINICAL not in assessment.verdict.references:
        sentences.append("No clinical columns were named, so there is no comparison with them.")
    if assessment.data.expects_volume and VOLUME not in assessment.verdict.references:
        sentences.append(
            "No column was named or recognised as tumour volume, so there is no comparison with it."
        )
    return sentences


def _describe_signature(context: ReportContext) -> list[str]:
    assessment, table = context.assessment, context.assessment.performance
    if isinstance(assessment.fitted.final, SparseSignature):
        return [
            "The model is itself a signature: in this report, 'full model' means the signature."
        ]
    if SIGNATURE not in table.index:
        return []
    estimate = format_estimate(get_interval(table.loc[SIGNATURE], "uno_c"))
    origin = ", derived again in each fold," if assessment.is_cross_validated else ""
    text = f"The signature{origin} has a C of {estimate}."
    if CLINICAL in table.index:
        gain = format_estimate(get_interval(table.loc[CLINICAL], "signature_c_gain"), "+.3f")
        text += f" Its paired difference from the clinical model is {gain}."
    return [text]


def describe_miscalibration(
    context: ReportContext, tables: ScoreAssessment, finding: CalibrationFinding
) -> str:
    owner = f"The {tables.label.lower()}'s"
    if finding.time is None:
        return f"{owner} survival curves are worse, by Brier score, than one curve for all."
    row = tables.at_times.set_index("time").loc[finding.time]
    time = context.format_time(finding.time)
    opening = f"{owner} event probabilities by {time} are {finding.code.replace('_', ' ')}"
    if finding.code in ("too_low", "too_high"):
        observed = format_estimate(get_interval(row, "observed"), ".0%")
        return f"{opening}: {row['predicted']:.0%} on average, against an observed {observed}."
    return (
        f"{opening}: the calibration slope is {format_estimate(get_interval(row, 'slope'), '.2f')}."
    )


def _describe_missing_values(context: ReportContext) -> list[str]:
    columns = [
        f"{context.get_label(name)} ({fraction:.0%})"
        for name, fraction in context.assessment.often_missing.items()
    ]
    if not columns:
        return []
    return [
        f"Often missing, and so imputed or given a level of their own: {format_list(columns, 5)}."
    ]


def _describe_failures(assessment: Assessment) -> list[str]:
    if assessment.folds is None:
        return []
    sentences = []
    fit_count = len(assessment.folds)
    if errors := Counter(assessment.failures):
        sentences.append(
            f"{errors.total()} of the {fit_count} fits failed, and count as finding nothing. "
            f"{errors.most_common(1)[0][0]}"
        )
    if unscored_count := assessment.folds[FULL_MODEL].isna().sum():
        sentences.append(
            f"{unscored_count} of the {fit_count} test folds had no comparable pair, and so no C."
        )
    return sentences
