"""The sections on risk groups, calibration and net benefit."""

from functools import partial

import numpy as np
import pandas as pd

from sssuperpca.core.survival.calibration import count_at_risk
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.plot import assessment as plot
from sssuperpca.plot.style import choose_time_ticks
from sssuperpca.report.context import ReportContext
from sssuperpca.report.formatting import format_estimates, format_numbers, format_p_phrase
from sssuperpca.report.page import WIDTH, Block, Plot, Section, Table
from sssuperpca.study.assessment.calibration import assign_risk_groups, collect_survival
from sssuperpca.study.assessment.permutation import SIGNIFICANCE_LEVEL
from sssuperpca.study.assessment.predictions import FULL_MODEL
from sssuperpca.study.assessment.result import ScoreAssessment


def list_scores(context: ReportContext) -> list[tuple[str, ScoreAssessment]]:
    """Return the full model and the signature, each with the prefix of its files' names."""
    scores = dict.fromkeys([context.assessment, context.assessment.short_model_assessment])
    return [("" if own.label == FULL_MODEL else "signature_", own) for own in scores]


def build_risk_group_section(context: ReportContext, *, is_appendix: bool) -> Section:
    cut = "median" if context.assessment.held_out.group_count == 2 else "quantiles"
    if context.assessment.is_cross_validated:
        text = (
            "Each patient was scored by a model fitted to the other folds of the first repeat. The "
            f"groups are cut at that model's training {cut}."
        )
    else:
        text = f"The groups are cut at the {cut} of the training cohort's scores."
    scores = list_scores(context)
    blocks: list[Block] = [text, *(_plot_risk_groups(context, *own) for own in scores)]
    for prefix, tables in scores:
        blocks += _tabulate_risk_groups(context, prefix, tables)
    blocks.append(Table("predictions", context.assessment.predictions))
    return Section("Risk groups", blocks, is_appendix)


def _plot_risk_groups(context: ReportContext, prefix: str, tables: ScoreAssessment) -> Plot:
    draw = partial(
        plot.kaplan_meier,
        context.y,
        assign_risk_groups(tables.held_out, tables.label),
        end=context.data.grid.tau * context.time_factor,
        time_unit=context.time_unit,
        endpoint=context.display.endpoint,
        variance_inflation=tables.held_out.variance_inflation,
    )
    caption = f"{tables.label}: Kaplan-Meier curves with 95% bands. Ticks mark censoring."
    height = 3.7 + 0.2 * len(tables.risk_groups)
    return context.make_plot(
        f"{prefix}risk_groups", caption, draw, (WIDTH + 0.4, height), tables.label
    )


def _tabulate_risk_groups(
    context: ReportContext, prefix: str, tables: ScoreAssessment
) -> list[Block]:
    table = tables.risk_groups
    shown = {
        "Group": table.index,
        "Patients": format_numbers(table["patients"], ",d"),
        "Events": format_numbers(table["events"], ",d"),
        "Median time": [
            "not reached" if np.isnan(time) else context.format_time(time)
            for time in table["median_time"]
        ],
    }
    for time in context.data.times[:3]:
        heading = f"{context.survival_name} at {context.format_time(time)}"
        shown[heading] = format_estimates(table, f"survival_{time:g}", ".0%")
    groups, outcome = assign_risk_groups(tables.held_out, tables.label), check_outcome(context.y)
    ticks = choose_time_ticks(context.data.grid.tau * context.time_factor, context.time_unit)
    at_risk = {name: count_at_risk(outcome[groups == name], ticks) for name in table.index}
    caption = f"{tables.label}: Kaplan-Meier estimates. {_describe_log_rank(tables)}".strip()
    return [
        Table(f"{prefix}risk_groups", table, caption, pd.DataFrame(shown)),
        Table(
            f"{prefix}numbers_at_risk",
            pd.DataFrame({"time": ticks / context.time_factor, **at_risk}),
        ),
    ]


def _describe_log_rank(tables: ScoreAssessment) -> str:
    if len(tables.risk_groups) == 1:
        return "Every patient fell in the same group."
    if (test := tables.log_rank) is None:
        return ""
    if test.p_value >= SIGNIFICANCE_LEVEL:
        finding = "The groups are not shown to differ"
    elif test.df > 1:
        finding = "The groups differ"
    else:
        finding = f"The higher-risk group did {'worse' if test.z > 0 else 'better'}"
    p_value = format_p_phrase(test.p_value)
    return f"{finding} (log-rank χ² = {test.statistic:.2f} on {test.df} df, {p_value})."


def build_calibration_section(context: ReportContext, *, is_appendix: bool) -> Section:
    assessment, scores = context.assessment, list_scores(context)
    if assessment.is_cross_validated:
        text = (
            "Each patient's event probability comes from the model that left them out in the first "
            "repeat. The AUC and the Brier score are means over all the repeats."
        )
    else:
        text = "The event probabilities are the frozen model's own: nothing was recalibrated."
    blocks: list[Block] = [text, *(_tabulate_report_times(context, *own) for own in scores)]
    for time in context.data.times:
        for prefix, tables in scores:
            blocks += _plot_calibration(context, prefix, tables, time)
        survival = collect_survival(assessment.estimates, time)
        draw = partial(
            plot.decision_curve,
            context.y,
            survival,
            time * context.time_factor,
            time_unit=context.time_unit,
        )
        caption = (
            "The net benefit of treating those whose predicted probability passes the threshold. A "
            "model helps where its curve is the highest."
        )
        blocks += [
            Table(f"decision_curve_{time:g}", assessment.decision_curves[time]),
            context.make_plot(f"decision_curve_{time:g}", caption, draw),
        ]
    return Section("Calibration and net benefit", blocks, is_appendix)


def _tabulate_report_times(context: ReportContext, prefix: str, tables: ScoreAssessment) -> Table:
    table = tables.at_times
    shown = {
        "By": [context.format_time(time) for time in table["time"]],
        "Mean predicted": format_numbers(table["predicted"], ".1%"),
        "Observed": format_estimates(table, "observed", ".1%"),
        "Calibration slope": format_estimates(table, "slope", ".2f"),
        "AUC": format_estimates(table, "auc"),
        "Brier score": format_estimates(table, "brier"),
    }
    caption = (
        f"{tables.label}: event probabilities. A slope below 1 means that they are too extreme."
    )
    return Table(f"{prefix}at_times", table, caption, pd.DataFrame(shown))


def _plot_calibration(
    context: ReportContext, prefix: str, tables: ScoreAssessment, time: float
) -> list[Block]:
    draw = partial(
        plot.calibration,
        context.y,
        tables.held_out.get_survival(tables.label, time),
        time * context.time_factor,
        time_unit=context.time_unit,
        variance_inflation=tables.held_out.variance_inflation,
    )
    caption = (
        f"{tables.label}, with 95% intervals. Above the diagonal, there were more events than "
        "predicted."
    )
    return [
        Table(f"{prefix}calibration_{time:g}", tables.calibration_groups[time]),
        Table(f"{prefix}calibration_curve_{time:g}", tables.calibration_curves[time]),
        context.make_plot(f"{prefix}calibration_{time:g}", caption, draw, model_label=tables.label),
    ]
