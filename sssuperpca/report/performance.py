"""The section on discrimination and prediction error over time."""

from functools import partial

import numpy as np
import pandas as pd

from sssuperpca.plot import assessment as plot
from sssuperpca.plot.assessment.rows import compute_figure_height
from sssuperpca.report.context import ReportContext
from sssuperpca.report.formatting import format_count, format_estimates
from sssuperpca.report.page import LIMIT_COLUMNS, WIDTH, Block, Section, Table
from sssuperpca.study.assessment.calibration import collect_risks
from sssuperpca.study.assessment.predictions import FULL_MODEL, NULL_MODEL

MIN_EVENTS_FOR_AUC = 5
BAND_CAPTION = "The band is the full model's 95% interval."


def build_performance_section(context: ReportContext) -> Section:
    assessment = context.assessment
    table = assessment.performance.drop(FULL_MODEL)
    shown = {
        "Model": table.index,
        "Uno's C": format_estimates(table, "uno_c"),
        "Full model's gain in C": format_estimates(table, "c_gain", "+.3f"),
        "Integrated Brier score": format_estimates(table, "integrated_brier"),
        "Full model's gain in Brier": format_estimates(table, "brier_gain", "+.3f"),
    }
    caption = (
        f"The Brier score is averaged up to {context.format_time(context.data.grid.end)}. A gain "
        "is "
        "positive where the full model does better."
    )
    blocks = [
        _describe_intervals(context),
        Table("gains", table.filter(like="gain"), caption, pd.DataFrame(shown)),
        *_plot_gains(context, table.drop(NULL_MODEL)),
        *_plot_curves(context),
    ]
    for time in context.data.times:
        risks = collect_risks(assessment.estimates, time)
        draw = partial(
            plot.roc_curve,
            context.y,
            risks,
            time * context.time_factor,
            time_unit=context.time_unit,
        )
        blocks += [
            Table(f"roc_{time:g}", assessment.roc_curves[time]),
            context.make_plot(f"roc_{time:g}", f"ROC curves at {context.format_time(time)}.", draw),
        ]
    if not np.isnan(correlation := assessment.score_volume_correlation):
        blocks.append(
            f"Spearman's correlation of the score, {context.design}, with volume is "
            f"{correlation:+.2f}."
        )
    if assessment.folds is not None:
        blocks.append(Table("folds", assessment.folds))
    return Section("Discrimination and prediction error", blocks, is_appendix=True)


def _describe_intervals(context: ReportContext) -> str:
    held_out = context.assessment.held_out
    if context.assessment.is_cross_validated:
        return (
            f"Means over {format_count(len(held_out.repeats), 'repeat')} of "
            f"{held_out.fold_count}-fold "
            "cross-validation, with every step of each model redone in each fold. The 95% "
            "intervals allow for the patients that the folds share."
        )
    return (
        "The frozen models' predictions, with 95% intervals from the bootstrap of patients. "
        f"'{NULL_MODEL}' is this cohort's own Kaplan-Meier curve."
    )


def _plot_gains(context: ReportContext, table: pd.DataFrame) -> list[Block]:
    if not len(table):
        return []
    gains = table[["c_gain", "c_gain_lower", "c_gain_upper"]].set_axis(LIMIT_COLUMNS, axis=1)
    draw = partial(plot.intervals, gains, "Full model's gain in C", reference=0)
    caption = "The full model beats another if the interval lies to the right of 0."
    return [context.make_plot("gain", caption, draw, (WIDTH, compute_figure_height(gains.index)))]


def _plot_curves(context: ReportContext) -> list[Block]:
    assessment, outcome = context.assessment, context.data.outcome
    labels = [*assessment.estimates.curve_labels, NULL_MODEL]
    auc, brier = (
        table.assign(
            model=pd.Categorical(table["model"], labels), time=table["time"] * context.time_factor
        )
        for table in (assessment.auc, assessment.brier)
    )
    # Among the first few events, the AUC varies too widely to be worth drawing.
    event_times = np.sort(outcome.time[outcome.event]) * context.time_factor
    first_time = event_times[: max(MIN_EVENTS_FOR_AUC, len(event_times) // 10)][-1]
    draw = partial(plot.over_time, time_unit=context.time_unit)
    blocks: list[Block] = [Table("auc", assessment.auc), Table("brier", assessment.brier)]
    if (later := auc[auc["time"] >= first_time])["time"].nunique() > 1:
        caption = (
            f"How well the score separates patients with the event by each time. {BAND_CAPTION}"
        )
        blocks.append(
            context.make_plot(
                "auc", caption, partial(draw, later, "Time-dependent AUC", reference=0.5)
            )
        )
    caption = f"The mean squared error of the predicted survival; lower is better. {BAND_CAPTION}"
    return [*blocks, context.make_plot("brier", caption, partial(draw, brier, "Brier score"))]
