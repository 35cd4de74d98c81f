"""The section on hazard ratios and proportional hazards."""

from functools import partial

import numpy as np
import pandas as pd

from sssuperpca.plot import assessment as plot
from sssuperpca.report.calibration import list_scores
from sssuperpca.report.context import ReportContext
from sssuperpca.report.formatting import (
    MISSING,
    format_estimate,
    format_measurement,
    format_p_phrase,
    format_p_value,
)
from sssuperpca.report.page import Block, Section, Table
from sssuperpca.study.assessment.hazards import RATIO_COLUMNS, standardize_score
from sssuperpca.study.assessment.permutation import SIGNIFICANCE_LEVEL
from sssuperpca.study.assessment.result import ScoreAssessment

MAX_SHOWN_RATIO = 1e6


def build_hazard_section(context: ReportContext) -> Section:
    blocks = [block for own in list_scores(context) for block in _describe_score(context, *own)]
    return Section("Hazard ratios", [*blocks, *_tabulate_terms(context)], is_appendix=True)


def _describe_score(context: ReportContext, prefix: str, tables: ScoreAssessment) -> list[Block]:
    if not np.ptp(tables.held_out.scores[tables.label].values):
        return [f"{tables.label}: the score was the same for every patient."]
    table = tables.score_hazard_ratios
    caption = f"{tables.label}: Cox models of the score, {context.design}."
    if tables.is_cross_validated:
        caption += " The intervals allow for the patients that the folds share."
    if len(table) > 2:
        caption += " The feature score is the score without its clinical terms."
    shown = pd.DataFrame({"Term": table.index, "Hazard ratio (95% CI)": _format_ratios(table)})
    return [
        Table(f"{prefix}score_hazard_ratios", table, caption, shown),
        *_describe_test(context, prefix, tables),
    ]


def _describe_test(context: ReportContext, prefix: str, tables: ScoreAssessment) -> list[Block]:
    if (check := tables.proportional_hazards) is None:
        return ["These data allow no check of proportional hazards for the score."]
    p_value = format_p_phrase(check.p_values[0])
    test = f"Schoenfeld test: χ² = {check.statistics[0]:.2f} on 1 df, {p_value}"
    if check.p_values[0] < SIGNIFICANCE_LEVEL:
        trend = "rises" if check.trends[0] > 0 else "falls"
        finding = f"The score's hazard ratio {trend} with time, so those above are averages"
    else:
        finding = "There is no evidence against proportional hazards for the score"
    if prefix:
        return [f"{finding} ({test})."]
    caption = "Scaled Schoenfeld residuals of the score, per SD. They should stay level."
    score = standardize_score(tables.held_out.scores[tables.label].values)
    draw = partial(plot.schoenfeld, context.y, score, time_unit=context.time_unit)
    return [f"{finding} ({test}).", context.make_plot("proportional_hazards", caption, draw)]


def _tabulate_terms(context: ReportContext) -> list[Block]:
    if (ratios := context.assessment.term_hazard_ratios) is None:
        return []
    units = [
        _format_unit(level, sd)
        for level, sd in zip(ratios.table["reference_level"], ratios.table["sd"], strict=True)
    ]
    table = ratios.table.drop(columns=["reference_level", "sd"])
    table.insert(1, "per", units)
    shown = {
        "Term": context.get_labels(table["term"]),
        "Per": units,
        "Alone (95% CI)": _format_ratios(table, "alone_"),
    }
    caption = "Cox models, on all the patients, of the terms that were specified in advance."
    if "proportional_hazards_p" in table:
        shown["Together (95% CI)"] = _format_ratios(table, "joint_")
        shown["Proportional hazards, p"] = [
            format_p_value(p) for p in table["proportional_hazards_p"]
        ]
    if not np.isnan(p_value := ratios.proportional_hazards_p):
        caption += f" Proportional hazards of all together: {format_p_phrase(p_value)}."
    return [Table("hazard_ratios", table, caption, pd.DataFrame(shown), len(table), 2)]


def _format_unit(reference_level: object, sd: float) -> str:
    if isinstance(reference_level, str):
        return f"against {reference_level}"
    return "1 against 0" if np.isnan(sd) else f"SD, {format_measurement(sd)}"


def _format_ratios(table: pd.DataFrame, prefix: str = "") -> list[str]:
    rows = table[[prefix + name for name in RATIO_COLUMNS]].to_numpy()
    return [
        MISSING if (row > MAX_SHOWN_RATIO).any() else format_estimate(row, ".2f") for row in rows
    ]
