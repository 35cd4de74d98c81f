"""The verdict, which rests on intervals for held-out patients, and on permutation tests."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from sssuperpca.study.assessment.hazards import CLINICAL_ADJUSTED_TERM
from sssuperpca.study.assessment.permutation import SIGNIFICANCE_LEVEL, PermutationTests
from sssuperpca.study.assessment.predictions import (
    CLINICAL,
    CLINICAL_AND_VOLUME,
    FULL_MODEL,
    NULL_MODEL,
    REFERENCE_LABELS,
    VOLUME,
)
from sssuperpca.study.intervals import Direction, compare_interval

type Tone = Literal["good", "mixed", "none"]

NO_EVIDENCE = "No evidence that the model is prognostic"
REFERENCE_PHRASES = {CLINICAL: "the clinical model", VOLUME: "tumour volume"}


@dataclass(frozen=True)
class CalibrationFinding:
    """A confidence interval that excludes calibration, at one `time` or over all of them."""

    code: Literal["too_low", "too_high", "too_extreme", "too_moderate", "worse_than_null"]
    time: float | None = None


@dataclass(frozen=True)
class Verdict:
    """What the confidence intervals and the permutation tests show.

    Attributes
    ----------
    headline : str
        The verdict in one sentence.
    tone : "good", "mixed" or "none"
        "good" needs a prognostic, calibrated model that beats every reference.
    discrimination : "better", "worse", "undetermined" or None
        Uno's C against 0.5; None with too few events for a verdict.
    references : dict
        The same for the paired difference in C from each reference model, by label.
    miscalibration : list of CalibrationFinding
        The intervals that exclude calibration.
    is_prognostic : bool
        Whether Uno's C is above 0.5 and, in a fit, the features' tests and intervals agree.
    """

    headline: str
    tone: Tone
    discrimination: Direction | None = None
    references: dict[str, Direction] = field(default_factory=dict)
    miscalibration: list[CalibrationFinding] = field(default_factory=list)
    is_prognostic: bool = False


TOO_FEW_EVENTS = Verdict("Too few events to judge the model", "none")


@dataclass(frozen=True, eq=False)
class Evidence:
    """The tables that a verdict rests on. A validation has no `tests`, and needs none."""

    performance: pd.DataFrame
    score_hazard_ratios: pd.DataFrame
    miscalibration: list[CalibrationFinding]
    tests: PermutationTests | None
    has_features: bool
    expects_volume: bool
    unavailable_references: Sequence[str]
    """References that apply to the model, but could not be evaluated on these patients."""


def build_verdict(evidence: Evidence) -> Verdict:
    performance = evidence.performance
    own = performance.loc[FULL_MODEL]
    discrimination = compare_interval(own["uno_c_lower"], own["uno_c_upper"], 0.5)
    references = _compare_references(evidence)
    miscalibration = list(evidence.miscalibration)
    if performance.loc[NULL_MODEL, "brier_gain_upper"] < 0:
        miscalibration.append(CalibrationFinding("worse_than_null"))
    if headline := _explain_lack_of_signal(evidence, discrimination):
        return Verdict(headline, "none", discrimination, references, miscalibration)
    headline, tone = _summarize_references(references, evidence)
    if miscalibration:
        headline, tone = f"{headline}; its survival curves are miscalibrated", "mixed"
    return Verdict(headline, tone, discrimination, references, miscalibration, is_prognostic=True)


def _compare_references(evidence: Evidence) -> dict[str, Direction]:
    """A gain over the reference with volume counts only if the test beyond volume agrees."""
    table = evidence.performance
    references = {
        label: compare_interval(*table.loc[label, ["c_gain_lower", "c_gain_upper"]])
        for label in REFERENCE_LABELS.values()
        if label in table.index
    }
    test = None if evidence.tests is None else evidence.tests.beyond_volume
    label = CLINICAL_AND_VOLUME if CLINICAL_AND_VOLUME in references else VOLUME
    if test and test.global_p_value > SIGNIFICANCE_LEVEL and references[label] == "better":
        references[label] = "undetermined"
    return references


def _explain_lack_of_signal(evidence: Evidence, discrimination: Direction) -> str | None:
    """Return the headline of a model that is not shown to be prognostic; None if it is."""
    if not evidence.has_features:
        return "The model has no features to assess"
    if discrimination != "better":
        return NO_EVIDENCE
    # The clinical columns alone can lift C above 0.5, so the features need an interval too.
    ratios = evidence.score_hazard_ratios
    has_clinical = CLINICAL_ADJUSTED_TERM in ratios.index
    has_added_value = not has_clinical or ratios.loc[CLINICAL_ADJUSTED_TERM, "lower_95"] > 1
    if evidence.tests is None:
        # A frozen model of the clinical columns alone has no feature score to judge.
        if has_added_value or ratios.loc[CLINICAL_ADJUSTED_TERM].isna().all():
            return None
        return (
            "The model ranks patients, but its features are not shown to add to the clinical "
            "columns"
        )
    is_significant = evidence.tests.features.global_p_value <= SIGNIFICANCE_LEVEL
    if not has_clinical:
        return None if is_significant else NO_EVIDENCE
    if not is_significant:
        return "No evidence that the features add to the clinical model"
    if has_added_value:
        return None
    volume_test = evidence.tests.beyond_volume
    may_be_volume = volume_test is not None and volume_test.global_p_value > SIGNIFICANCE_LEVEL
    signal = "signal, which may be only tumour volume" if may_be_volume else "signal"
    return f"The features carry {signal}, but are not shown to improve the clinical model"


def _summarize_references(references: dict[str, Direction], evidence: Evidence) -> tuple[str, Tone]:
    if worse := [label for label, result in references.items() if result == "worse"]:
        return f"Prognostic, but worse than {_join_references(worse, 'and')}", "mixed"
    if undetermined := [label for label, result in references.items() if result != "better"]:
        return f"Prognostic, but not shown to beat {_join_references(undetermined, 'or')}", "mixed"
    if unavailable := evidence.unavailable_references:
        return f"Prognostic, but not compared with {_join_references(unavailable, 'or')}", "mixed"
    if not references:
        volume = " or tumour volume" if evidence.expects_volume else ""
        return f"Prognostic, but not compared with clinical factors{volume}", "mixed"
    return f"Prognostic, and better than {_join_references(list(references), 'and')}", "good"


def _join_references(labels: Sequence[str], conjunction: str) -> str:
    phrases = [REFERENCE_PHRASES[label] for label in labels if label != CLINICAL_AND_VOLUME]
    return f" {conjunction} ".join(phrases) or "the clinical model with tumour volume"


def find_miscalibration(at_times: pd.DataFrame) -> list[CalibrationFinding]:
    findings = []
    for row in at_times.itertuples():
        if row.predicted < row.observed_lower:
            findings.append(CalibrationFinding("too_low", row.time))
        if row.predicted > row.observed_upper:
            findings.append(CalibrationFinding("too_high", row.time))
        if row.slope_upper < 1:
            findings.append(CalibrationFinding("too_extreme", row.time))
        if row.slope_lower > 1:
            findings.append(CalibrationFinding("too_moderate", row.time))
    return findings
