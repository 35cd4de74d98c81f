"""The report of a comparison of models."""

import re
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sssuperpca import plot
from sssuperpca._utils.time_units import normalize_time_unit
from sssuperpca._utils.types import SurvArray
from sssuperpca.io.cohort import Account
from sssuperpca.plot.assessment.rows import compute_figure_height
from sssuperpca.plot.style import format_time
from sssuperpca.report.cohort import check_account, describe_flow
from sssuperpca.report.formatting import (
    format_count,
    format_estimate,
    format_list,
    format_number,
    format_range,
)
from sssuperpca.report.methods import build_methods_section
from sssuperpca.report.page import LIMIT_COLUMNS, WIDTH, Block, Lead, Plot, Report, Section, Table
from sssuperpca.study.comparison import Comparison
from sssuperpca.study.comparison_verdict import ComparisonVerdict, judge_comparison
from sssuperpca.study.held_out import RESAMPLE_COUNT
from sssuperpca.study.intervals import MIN_EVENTS, Direction

MAX_TILES = 6
MAX_SCATTERS = 6
MAX_HISTOGRAMS = 3
MAX_SHOWN_ROWS = 60
WIDE_PLOT_SIZE = (5.8, 3.4)
DIFFERENCE_PHRASES: dict[Direction, str] = {
    "better": "Better than",
    "worse": "Worse than",
    "undetermined": "Not shown to differ from",
}
DENSITY_PLOT_NAMES = {
    "uno_c": "densities",
    "brier": "densities_brier",
    "logrank": "densities_logrank",
}


def of_comparison(
    result: Comparison,
    *,
    time_unit: str | None = None,
    account: Account | None = None,
    by_centre: tuple[Any, SurvArray, ArrayLike] | None = None,
) -> Report:
    """Report the result of `compare`.

    Parameters
    ----------
    result : study.Comparison
        What `compare` returned.
    time_unit, account : optional
        As for `of_fit`.
    by_centre : tuple of X, y and the centre of each patient, optional
        It adds survival and the most often stable features by centre.

    Returns
    -------
    Report
        The verdict, the tables and the figures.
    """
    if not isinstance(result, Comparison):
        raise ValueError(f"`result` must come from `compare`; got {type(result).__name__}.")
    time_unit = normalize_time_unit("time_unit", time_unit)
    check_account(account)
    means, differences = (
        _select_concordance(table) for table in (result.means, result.differences())
    )
    sections = [
        Section(
            "Performance",
            [*_plot_intervals(result, means, differences), *_tabulate_summary(result)],
        ),
        Section(
            "Split by split",
            _plot_splits(result) if result.resampled is None else _plot_centres(result),
        ),
        *([] if by_centre is None else [_build_centre_section(result, *by_centre)]),
        Section("Patients and features", _describe_cohort(result, account)),
        _build_methods_section(result, time_unit),
    ]
    subtitle = (
        f"{format_count(len(result.models), 'model')}. {result.n_patients:,} patients, "
        f"{result.n_events:,} events. Splits: {result.design}."
    )
    return Report(
        "Comparison report", subtitle, _build_lead(result, means), sections, result=result
    )


def _select_concordance(table: pd.DataFrame) -> pd.DataFrame:
    rows = table[table["measure"] == "uno_c"].set_index("model")
    return rows[["mean", "lower", "upper"]].set_axis(LIMIT_COLUMNS, axis=1).astype(float)


def _build_lead(result: Comparison, means: pd.DataFrame) -> Lead:
    if result.n_events < MIN_EVENTS:
        reason = f"There are {result.n_events} events, and a verdict needs {MIN_EVENTS}."
        return Lead("Too few events to judge the models", "none", [reason])
    verdict = judge_comparison(result)
    if len(verdict.unscored) == len(result.models):
        reason = "A verdict needs scores from two splits and nine tenths of all; no model has them."
        return Lead("Too few scored splits to judge the models", "none", [reason])
    groups = {
        "Better than chance, with an interval above 0.5": verdict.prognostic,
        "Not shown to be better than chance": verdict.not_prognostic,
        "Not assessed, for want of scored splits": verdict.unscored,
    }
    sentences = [f"{text}: {format_list(labels, 50)}." for text, labels in groups.items() if labels]
    for direction, text in DIFFERENCE_PHRASES.items():
        differences = [
            f"{label}, {format_estimate(verdict.differences[label][:3], '+.3f')}"
            for label in verdict.find_models(direction)
        ]
        if differences:
            sentences.append(
                f"{text} {result.reference}, by paired difference in C: {'; '.join(differences)}."
            )
    if len(result.models) - len(verdict.unscored) > 1:
        sentences.append("These findings allow for the number of models compared.")
    if failure_count := len(result.failures):
        sentences.append(
            f"{format_count(failure_count, 'fit')} failed; the means leave those splits out."
        )
    tiles = [
        (label, format_number(c), format_range(lower, upper))
        for label, c, lower, upper in means.drop(verdict.unscored).head(MAX_TILES).itertuples()
    ]
    caption = "Mean Uno's C on the test patients, with each model's 95% interval. 0.5 is chance."
    headline = _write_headline(verdict, result.reference)
    return Lead(headline, "good" if verdict.prognostic else "none", sentences, tiles, caption)


def _write_headline(verdict: ComparisonVerdict, reference: str) -> str:
    if not verdict.prognostic:
        subject = "assessed model" if verdict.unscored else "model"
        return f"No evidence that any {subject} is prognostic"
    if not verdict.differences and verdict.prognostic == [reference]:
        return f"The model {reference} is prognostic"
    if better := verdict.find_models("better"):
        return f"Better than {reference}: {format_list(better)}"
    if reference not in verdict.prognostic:
        return f"Shown to be prognostic: only {format_list(verdict.prognostic)}"
    if undetermined := verdict.find_models("undetermined"):
        return f"Not shown to differ from {reference}: {format_list(undetermined)}"
    return f"Every other model is worse than {reference}"


def _plot_centres(result: Comparison) -> list[Block]:
    table = result.by_centre()
    blocks: list[Block] = [
        Table("centres", table),
        Table("centre_differences", result.by_centre(result.reference)),
    ]
    for index, label in enumerate(result.models[:MAX_TILES], start=1):
        own = table[(table["model"] == label) & (table["measure"] == "uno_c")].dropna(
            subset="lower"
        )
        rows = pd.DataFrame(
            [*own[LIMIT_COLUMNS].to_numpy(), result.estimate_mean(label)[:3]],
            [*(f"{row.centre} ({row.events} events)" for row in own.itertuples()), "All centres"],
            LIMIT_COLUMNS,
        )
        draw = partial(plot.intervals, rows, "Uno's C in the left-out centre", reference=0.5)
        caption = (
            f"{label}: each centre with {MIN_EVENTS} events or more, and the weighted summary."
        )
        blocks.append(
            Plot(f"centres_{index}", caption, draw, (WIDTH, compute_figure_height(rows.index)))
        )
    return blocks


def _plot_intervals(
    result: Comparison, means: pd.DataFrame, differences: pd.DataFrame
) -> list[Block]:
    size = (WIDTH, compute_figure_height(means.index))
    draw = partial(plot.intervals, means, "Uno's C on the test patients", reference=0.5)
    blocks: list[Block] = [Plot("concordance", "Means, with 95% intervals.", draw, size)]
    if len(differences):
        draw = partial(plot.intervals, differences, "Difference in C", reference=0)
        caption = f"Each model less {result.reference}, on the same splits."
        blocks.append(Plot("differences", caption, draw, size))
    return blocks


def _tabulate_summary(result: Comparison) -> list[Block]:
    """The tables and notes of the result's own summary, and the full tables behind them."""
    summary, blocks = result.summary(), []
    for caption, table in summary.tables.items():
        shown = table.map(lambda cell: f"{cell:.2f}" if isinstance(cell, float) else cell)
        shown = shown.rename(columns=lambda name: name[0].upper() + name[1:].replace("_", " "))
        shown = shown.rename_axis("Model").reset_index()
        text = [j for j, name in enumerate(shown) if name in ("Feature", "Error", "Warning")]
        words = re.split(r"[:(]| on ", caption)[0].lower().replace("'", "").split()
        name, columns = "summary_" + "_".join(words[:3]), max(text, default=0) + 1
        blocks.append(Table(name, shown, f"{caption}.", shown, MAX_SHOWN_ROWS, columns))
    files = {"means": result.means, "differences": result.differences()}
    files |= {"scores": result.scores, "stability": result.stability}
    return [*blocks, *summary.notes, *(Table(name, table) for name, table in files.items())]


def _plot_splits(result: Comparison) -> list[Block]:
    scored = result.by_split().dropna(axis=1, how="all").columns.tolist()
    others = [label for label in scored if label != result.reference]
    blocks: list[Block] = []
    for measure, name in DENSITY_PLOT_NAMES.items():
        if result.scores[measure].notna().any():
            draw = partial(plot.score_densities, result, measure)
            blocks.append(
                Plot(name, f"{result.measures[measure]}, over the splits.", draw, WIDE_PLOT_SIZE)
            )
    for index, label in enumerate(
        others[:MAX_SCATTERS] if result.reference in scored else [], start=1
    ):
        caption = f"{label} against {result.reference}: one point for each split."
        blocks.append(Plot(f"paired_{index}", caption, partial(plot.paired_scores, result, label)))
    return blocks


def _build_centre_section(result: Comparison, X: Any, y: SurvArray, centres: ArrayLike) -> Section:
    draw = partial(plot.survival_by_centre, y, centres)
    blocks = [Plot("survival_by_centre", "Survival in each centre.", draw)]
    ranked = result.stability.sort_values("frequency", ascending=False, kind="stable")
    for index, name in enumerate(ranked["feature"].unique()[:MAX_HISTOGRAMS], start=1):
        values = pd.DataFrame(X, copy=False)[name]
        if len(set(np.asarray(centres)[np.isfinite(values)])) > 1:
            draw = partial(plot.feature_by_centre, values, centres)
            blocks.append(
                Plot(f"feature_by_centre_{index}", "An often stable feature.", draw, WIDE_PLOT_SIZE)
            )
    return Section("Centres", blocks)


def _describe_cohort(result: Comparison, account: Account | None) -> list[Block]:
    blocks = describe_flow(account, result.n_patients, result.n_features, {})
    if account and account.missing:
        total = format_count(sum(account.missing.values()), "missing value")
        blocks.append(
            f"Imputed inside each split: {total}, in {format_list(list(account.missing))}."
        )
    return blocks


def _build_methods_section(result: Comparison, unit: str | None) -> Section:
    sentences = [
        f"We compared {format_list(result.models, 50)} in {result.n_patients:,} patients, with "
        f"{result.n_events:,} events, and {format_count(result.n_features, 'feature')}.",
        f"The splits were: {result.design}. Each model was tuned and fitted on the training "
        "patients of a split alone.",
        f"The clinical variables were {format_list(result.clinical, 50)}." * bool(result.clinical),
        f"Following Yan et al. [@yan], the test patients gave Uno's C [@uno_c] and the integrated "
        f"Brier score [@graf], both up to {format_time(result.tau, unit)}, and the log-rank "
        "statistic "
        "between groups cut at the median training risk.",
        "Intervals, also of paired differences, used the corrected resampled t method [@nadeau]."
        if result.resampled is None
        else f"Each centre's interval came from {RESAMPLE_COUNT} bootstrap resamples. "
        "Centres were combined by a random-effects model, allowing for their shared training data.",
        "The verdict allowed for the number of models by Bonferroni's method.",
    ]
    settings = {"splits": len(result.splits), "tau": result.tau, "random_state": result.seed}
    models = {f"Model {label}": own for label, own in result.settings.items()}
    return build_methods_section(
        sentences, {"Study": settings | {"reference": result.reference}} | models, is_appendix=False
    )
