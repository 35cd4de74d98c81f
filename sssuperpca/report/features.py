"""The section on the full model's fit and its stable features."""

from functools import partial
from typing import Any

import pandas as pd

from sssuperpca._utils.types import Name
from sssuperpca.models.hdsi import HDSI
from sssuperpca.plot.assessment.rows import (
    MAX_SHOWN_ROWS,
    compute_figure_height,
    draw_selection,
    rank_groups,
)
from sssuperpca.plot.hdsi import hdsi_terms
from sssuperpca.report.context import ReportContext
from sssuperpca.report.formatting import format_count, format_estimate, format_list, format_numbers
from sssuperpca.report.page import WIDTH, Block, Section, Table
from sssuperpca.report.verdict import get_interval
from sssuperpca.study.assessment import Assessment
from sssuperpca.study.assessment.predictions import STABLE_FEATURES

VOLUME_PROXY_CORRELATION = 0.75
COHORT_FACTS = ("Patients", "Features", "Clinical", "Imputed")


def count_groups(selection: pd.DataFrame | None) -> int | None:
    """Return None unless the votes went to groups of features."""
    if selection is None or selection["group"].is_unique:
        return None
    return selection["group"].nunique()


def build_model_section(context: ReportContext) -> Section:
    assessment = context.assessment
    model = assessment.fitted
    description: list[Block] = ["The fit to all the patients."]
    for step in dict.fromkeys([model.selector or model.final, model.final]):
        summary = step.summary()
        facts = {label: text for label, text in summary.facts.items() if label not in COHORT_FACTS}
        description += [{"Method": summary.title, **facts}, *summary.notes]
    selection, table = model.selection, assessment.stable_features
    if selection is None or table is None:
        blocks = [
            *description,
            *_describe_hdsi_terms(context, model.final),
            *_tabulate_volume(context),
        ]
        return Section("The fitted model", blocks, is_appendix=True)
    caption = "The most often selected features."
    if count_groups(selection):
        caption = "The most often selected groups, each under the name of its leading member."
    rows = rank_groups(selection).head(MAX_SHOWN_ROWS)
    names = context.get_labels(rows.index)
    size = (WIDTH, compute_figure_height(names))
    draw = partial(draw_selection, rows.set_axis(names), model.selector.cutoff_)
    blocks = [
        *_describe_stable_features(context, selection, table),
        *_describe_stable_model(assessment),
        context.make_plot("stability", caption, draw, size),
        *description,
        Table("selection", selection),
    ]
    return Section("Stable features", blocks, is_appendix=True)


def _describe_stable_model(assessment: Assessment) -> list[str]:
    """Keep the stable features from being credited with the full score's C."""
    if STABLE_FEATURES not in assessment.performance.index:
        return []
    estimate = format_estimate(get_interval(assessment.performance.loc[STABLE_FEATURES], "uno_c"))
    text = (
        f"The full model uses {format_count(len(assessment.score_features), 'feature')}. A Cox "
        "model on "
        f"the stable features alone, reselected in each fold, has a C of {estimate}."
    )
    if empty_count := sum(not fit.stable for fit in assessment.fits):
        text += (
            f" In {empty_count} of the {len(assessment.fits)} fits nothing was stable, which "
            "counts as 0.5."
        )
    return [text]


def _describe_hdsi_terms(context: ReportContext, model: Any) -> list[Block]:
    if not isinstance(model, HDSI):
        return []
    table = model.term_table_
    kept = table[table["kept"]]
    shown = {
        "Term": context.get_labels(kept.index),
        "Why kept": kept["reason"].to_numpy(),
        "Pooled": format_numbers(kept["pooled"], "+.2f"),
        "Draws": format_numbers(kept["n_draws"], ",d"),
    }
    caption = "Coefficients per SD, averaged over the draws."
    size = (1.4 * WIDTH, 1.4 + 0.3 * min(len(table), MAX_SHOWN_ROWS))
    return [
        Table(
            "terms", table, caption, pd.DataFrame(shown) if len(kept) else None, text_column_count=2
        ),
        context.make_plot(
            "terms", "The leading terms.", partial(hdsi_terms, model, top=MAX_SHOWN_ROWS), size
        ),
    ]


def _describe_stable_features(
    context: ReportContext, selection: pd.DataFrame, table: pd.DataFrame
) -> list[Block]:
    if not len(table):
        return ["No feature is stable.", Table("stable_features", table)]
    shown = {
        "Feature": context.get_labels(table.index),
        "Selected": format_numbers(table["frequency"], ".0%"),
    }
    caption = (
        "'Selected' is the fraction of half-samples; 'stable in folds', of cross-validation fits."
    )
    if count_groups(selection):
        shown["Group selected"] = format_numbers(table["group_frequency"], ".0%")
        shown["Group size"] = format_numbers(table["group_size"], ",d")
    shown["Stable in folds"] = format_numbers(table["stable_in_folds"], ".0%")
    if context.data.volume is not None:
        shown["Spearman with volume"] = format_numbers(table["volume_correlation"], "+.2f")
    return [
        _interpret_stable_features(context, table),
        Table("stable_features", table, caption, pd.DataFrame(shown), 50),
        _tabulate_stable_groups(context, selection, table.index.tolist()),
    ]


def _tabulate_stable_groups(
    context: ReportContext, selection: pd.DataFrame, stable_features: list[Name]
) -> Table:
    selection = selection.sort_values("frequency", ascending=False, kind="stable")
    members = selection.loc[selection["stable_group"], ["group", "frequency", "stable"]]
    others = members[~members["stable"]].groupby("group").groups
    leaders = members.loc[stable_features, "group"].items()
    rows = [
        (context.get_label(name), format_list(context.get_labels(others[group]), 3))
        for name, group in leaders
        if group in others
    ]
    shown = pd.DataFrame(rows, columns=["Feature", "Also in its group"]) if rows else None
    caption = "A stable feature stands for its group: another member might serve as well."
    data = members.sort_values("group", kind="stable")
    return Table("stable_groups", data, caption, shown, text_column_count=2)


def _interpret_stable_features(context: ReportContext, table: pd.DataFrame) -> str:
    assessment = context.assessment
    text = f"Stable on all the patients: {format_count(len(table), 'feature')}. "
    if assessment.verdict.is_prognostic:
        text += "A stable feature is one that is selected often, which is no test of significance."
    else:
        text += "The verdict does not call the model prognostic, and noise can be stable too."
    if assessment.data.volume is None:
        return text
    proxies = table.index[table["volume_correlation"].abs() >= VOLUME_PROXY_CORRELATION]
    if others := [name for name in proxies if name != assessment.data.volume]:
        text += (
            f" With a rank correlation of {VOLUME_PROXY_CORRELATION} or more in size, "
            f"{format_list(context.get_labels(others), 4)} may only measure tumour volume."
        )
    return text


def _tabulate_volume(context: ReportContext) -> list[Block]:
    if context.data.volume is None or not len(table := context.assessment.volume_correlations):
        return []
    shown = {
        "Feature": context.get_labels(table["feature"]),
        "Spearman with volume": format_numbers(table["correlation"], "+.2f"),
    }
    caption = "The features in the score, the largest effect first, against tumour volume."
    return [Table("volume_correlations", table, caption, pd.DataFrame(shown), MAX_SHOWN_ROWS)]
