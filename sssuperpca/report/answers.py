"""The main sections of a fit's report: is there signal, which features, and what is the model."""

from functools import partial

import numpy as np
import pandas as pd

from sssuperpca.core.selection.grouping import CORRELATION_THRESHOLD
from sssuperpca.plot import assessment as plot
from sssuperpca.plot.assessment.point_scales import build_scales, compute_nomogram_size, draw_scales
from sssuperpca.plot.assessment.rows import compute_figure_height, draw_feature_evidence
from sssuperpca.report.context import ReportContext
from sssuperpca.report.formatting import (
    format_count,
    format_estimates,
    format_list,
    format_number,
    format_numbers,
    format_p_value,
    format_permutation_p,
)
from sssuperpca.report.formula import describe_formula, tabulate_formula
from sssuperpca.report.page import LIMIT_COLUMNS, WIDTH, Block, Section, Table
from sssuperpca.report.verdict import MAIN_LABELS, describe_miscalibration, get_display_name
from sssuperpca.study.assessment.permutation import SIGNIFICANCE_LEVEL
from sssuperpca.study.assessment.predictions import FULL_MODEL, SIGNATURE
from sssuperpca.study.intervals import MIN_EVENTS

MAX_FEATURE_ROWS = 30
LEADING_FEATURE_ROWS = 10


def build_signal_section(context: ReportContext, title: str) -> Section:
    assessment = context.assessment
    table = assessment.performance.reindex(MAIN_LABELS).dropna(how="all")
    names = [get_display_name(context, label) for label in table.index]
    shown = {
        "Model": names,
        "Uno's C": format_estimates(table, "uno_c"),
        "Harrell's C": format_estimates(table, "harrell_c"),
        "Integrated Brier score": format_estimates(table, "integrated_brier"),
    }
    owner, gain = (
        ("Signature", "signature_c_gain") if SIGNATURE in table.index else (FULL_MODEL, "c_gain")
    )
    shown[f"{owner} less this model, in Uno's C"] = format_estimates(table, gain, "+.3f")
    caption = (
        f"Performance, {context.design}, with 95% confidence intervals. Uno's C counts events up "
        f"to {context.format_time(context.data.grid.tau)}. A lower Brier score is better. The "
        "differences are paired."
    )
    blocks = [
        *_describe_permutation_tests(context),
        Table("performance", assessment.performance, caption, pd.DataFrame(shown)),
    ]
    if len(table) > 1:
        scores = table[["uno_c", "uno_c_lower", "uno_c_upper"]].set_axis(LIMIT_COLUMNS, axis=1)
        draw = partial(
            plot.intervals, scores.set_axis(names), f"Uno's C, {context.design}", reference=0.5
        )
        size = (WIDTH, compute_figure_height(names))
        blocks.append(context.make_plot("concordance", "With 95% intervals.", draw, size))
    return Section(title, blocks)


def _describe_permutation_tests(context: ReportContext) -> list[Block]:
    tests = context.assessment.permutation_tests
    if tests is None:
        return []
    has_clinical = bool(context.data.clinical)
    question = (
        "Do the features add to the clinical columns?"
        if has_clinical
        else "Are the features associated with the outcome?"
    )
    p_values = {question: tests.features.global_p_value}
    if tests.beyond_volume is not None:
        known = "the clinical columns and volume" if has_clinical else "volume"
        p_values[f"Do the other features add to {known}?"] = tests.beyond_volume.global_p_value
    table = pd.DataFrame({"question": list(p_values), "p_value": list(p_values.values())})
    shown = {
        "Question": table["question"],
        "Permutation test": [format_permutation_p(value) for value in table["p_value"]],
    }
    caption = f"All features together, with {tests.permutation_count:,} permutations."
    return [Table("permutation_tests", table, caption, pd.DataFrame(shown))]


def build_feature_section(context: ReportContext) -> Section:
    assessment, title = context.assessment, "Which features?"
    table = assessment.feature_evidence
    if table is None:
        text = (
            "The model has no features."
            if assessment.held_out.has_enough_events
            else f"No feature is tested with fewer than {MIN_EVENTS} events."
        )
        return Section(title, [text])
    table = table.assign(significant=table["p_adjusted"] <= SIGNIFICANCE_LEVEL)
    has_frequency = "frequency" in table
    is_notable = table["non_redundant"] | table["in_signature"]
    if has_frequency:
        is_notable |= table["stable"]
    is_notable.iloc[:LEADING_FEATURE_ROWS] = True
    rows = table[is_notable].head(MAX_FEATURE_ROWS)
    names = context.get_labels(rows.index)
    adjusted = [format_p_value(value) for value in rows["p_adjusted"]]
    shown = {
        "Feature": names,
        "Rank": format_numbers(table.index.get_indexer(rows.index) + 1, ",d"),
    }
    if has_frequency:
        shown["Selected: itself (its group)"] = [
            f"{row.frequency:.0%} ({row.group_frequency:.0%})" for row in rows.itertuples()
        ]
    shown |= {
        "Adjusted p-value": adjusted,
        "q-value": [format_p_value(value) for value in rows["q_value"]],
        "z": format_numbers(rows["z"], "+.1f"),
        "Status": [_describe_status(row) for _, row in rows.iterrows()],
    }
    caption = (
        f"The {LEADING_FEATURE_ROWS} strongest features, and those that are stable or in the "
        "signature. "
        "The adjusted p-value controls the family-wise error rate over all the features, and the "
        "q-value the false discovery rate. A positive z means a higher risk."
    )
    if omitted_count := table["significant"].sum() - rows["significant"].sum():
        caption += (
            f" Significant too, and only in the file: {format_count(omitted_count, 'feature')}."
        )
    if has_frequency:
        caption += " 'Selected' is the fraction of half-samples."
    cutoff = assessment.fitted.selector.cutoff_ if has_frequency else None
    draw = partial(draw_feature_evidence, rows.set_axis(names), adjusted, cutoff)
    size = (1.3 * WIDTH, compute_figure_height(names) + 0.3)
    blocks: list[Block] = [
        _summarize_features(context, table),
        Table("features", table, caption, pd.DataFrame(shown), MAX_FEATURE_ROWS),
        context.make_plot("features", "Only the adjusted p-value is a test.", draw, size),
    ]
    return Section(title, blocks)


def _describe_status(row: pd.Series) -> str:
    flags = {
        "significant": row["significant"],
        "stable": row.get("stable", False),
        "in signature": row["in_signature"],
    }
    return ", ".join(text for text, is_set in flags.items() if is_set)


def _summarize_features(context: ReportContext, table: pd.DataFrame) -> str:
    tests = context.assessment.permutation_tests
    assert tests is not None
    adjustment = ", beside the clinical columns" if context.data.clinical else ""
    text = (
        f"Significant at a family-wise error rate of 5%{adjustment}: "
        f"{table['significant'].sum():,} of the {format_count(len(table), 'feature')}."
    )
    if selected := tests.features.selected_features:
        text += f" Without redundancy: {format_list(context.get_labels(selected), 10)}."
    if tests.beyond_volume is not None:
        count = (tests.beyond_volume.table["p_adjusted"] <= SIGNIFICANCE_LEVEL).sum()
        text += (
            f" These tests are not adjusted for tumour volume. Significant beyond it: {count:,}."
        )
    if "stable" in table:
        text += (
            f" Stable: {table['stable'].sum():,}. A stable feature is one that is selected often, "
            "which noise can be too; only a significant one is shown to be associated with the "
            "outcome."
        )
    return text


def build_short_model_section(context: ReportContext) -> Section:
    assessment, title = context.assessment, "What is the model?"
    model = assessment.short_model
    if model is None:
        return Section(
            title, ["The model is too long to print here. Its formula is in the appendix."]
        )
    formula = model.risk_model_
    blocks: list[Block] = [
        _introduce_short_model(context),
        *describe_formula(context, model, "signature_"),
    ]
    if not assessment.held_out.has_enough_events:
        blocks.insert(
            0,
            f"With {format_count(context.data.outcome.n_events, 'event')}, nothing shows that "
            "this model is better than chance.",
        )
    if (recurrence := assessment.recurrence) is not None and len(recurrence):
        effects = (
            tabulate_formula(formula)
            .groupby("column", sort=False)["coef"]
            .first()
            .loc[recurrence.index]
        )
        shown = {
            "Feature": context.get_labels(recurrence.index),
            "Higher value": np.where(effects > 0, "higher risk", "lower risk"),
            "Itself": format_numbers(recurrence["in_folds"], ".0%"),
            "Itself or a correlated feature": format_numbers(recurrence["group_in_folds"], ".0%"),
        }
        caption = (
            f"How often each feature recurred in the {len(assessment.fits)} short models of the "
            f"cross-validation. Correlated means a rank correlation of {CORRELATION_THRESHOLD} "
            "or more in size."
        )
        blocks.append(
            Table("signature_recurrence", recurrence, caption, pd.DataFrame(shown), 30, 2)
        )
    if len(formula.coef):
        blocks += _plot_nomogram(context)
    own = assessment.short_model_assessment
    if own is not assessment:
        blocks += [describe_miscalibration(context, own, finding) for finding in own.miscalibration]
    return Section(title, blocks)


def _introduce_short_model(context: ReportContext) -> str:
    assessment = context.assessment
    formula = assessment.short_model.risk_model_
    feature_count = len(set(formula.inputs.columns) - set(context.data.clinical))
    if not len(formula.coef):
        return "The model has no terms: it gives every patient the same Kaplan-Meier curve."
    if not feature_count:
        return "No feature is in the score, so the model has only the clinical columns."
    features = format_count(feature_count, "feature")
    if context.data.clinical:
        features += " and the clinical columns"
    if assessment.fitted.signature is None:
        return f"The model has {features}."
    explained = format_number(assessment.short_model.explained_variance_, ".0%")
    return (
        f"The signature has {features}. It reproduces {explained} of the variance of the full "
        "model's feature score, which has "
        f"{format_count(len(assessment.score_features), 'feature')}. "
        "It is in signature.json."
    )


def _plot_nomogram(context: ReportContext) -> list[Block]:
    data, model = context.data, context.assessment.short_model
    times = data.times[data.times <= model.risk_model_.baseline.follow_up]
    columns = model.risk_model_.inputs.columns
    scales = build_scales(
        model,
        times,
        data.X,
        {name: context.get_label(name) for name in columns},
        [f"{context.survival_name} at {context.format_time(time)}" for time in times],
    )
    rows = [
        (scale.name, value, points)
        for scale in scales
        for value, points in zip(scale.values, scale.points, strict=True)
    ]
    caption = (
        "Read each value's points on the top axis, add them, and read the probability below the "
        "total. A value beyond the end of a winsorised feature's axis has the points of that end."
    )
    return [
        Table("nomogram", pd.DataFrame(rows, columns=["axis", "value", "points"])),
        context.make_plot(
            "nomogram", caption, partial(draw_scales, scales), compute_nomogram_size(scales)
        ),
    ]
