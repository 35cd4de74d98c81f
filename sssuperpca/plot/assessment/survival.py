"""Curves over time: survival, metrics and Schoenfeld residuals."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from sssuperpca._utils.types import Floats, SurvArray
from sssuperpca._utils.validation import (
    check_number,
    check_vector,
    format_items,
    raise_for_invalid_rows,
)
from sssuperpca.core.cox.regression import fit_cox
from sssuperpca.core.cox.schoenfeld import check_proportional_hazards
from sssuperpca.core.survival.calibration import (
    compute_group_inflation,
    compute_survival_band,
    count_at_risk,
)
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import (
    SurvivalTarget,
    check_has_comparable_pairs,
    check_outcome,
)
from sssuperpca.plot import style
from sssuperpca.plot.style import BLUE, GREY, SMALL_FONT_SIZE, VERMILION, format_label

MAX_GROUPS = 12
MAX_MARKERS = 400
BAND_STYLE: dict[str, Any] = {"alpha": 0.15, "linewidth": 0}
GUIDE_STYLE: dict[str, Any] = {"color": GREY, "linewidth": 1, "zorder": 0}


def kaplan_meier(
    y: SurvArray,
    groups: ArrayLike | None = None,
    *,
    end: float | None = None,
    time_unit: str | None = None,
    endpoint: str | None = None,
    variance_inflation: float = 1.0,
    ax: Axes | None = None,
) -> Axes:
    """Draw each group's Kaplan-Meier curve, with its 95% band and numbers at risk.

    Parameters
    ----------
    y : survival outcome
        The time and event of each patient.
    groups : array, optional
        Each patient's group, with up to 12 distinct values.
    end : float, optional
        The last time shown; by default the end of follow-up.
    time_unit : str, optional
        The unit of time, for the labels.
    endpoint : str, optional
        Such as "Overall survival", for the vertical axis.
    variance_inflation : float, default 1
        For predictions from K-fold cross-validation, 1 + K / (K - 1), which widens the intervals.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the figure.
    """
    check_number("variance_inflation", variance_inflation, 1)
    outcome = check_outcome(y)
    if groups is not None and np.shape(groups) != (len(outcome),):
        raise ValueError(f"`groups` has shape {np.shape(groups)}, for {len(outcome):,} patients.")
    codes, names = pd.factorize(
        pd.Series(["All"] * len(outcome) if groups is None else groups), sort=True
    )
    raise_for_invalid_rows(codes < 0, "`groups` is missing")
    if len(names) > MAX_GROUPS:
        raise ValueError(f"`groups` may take {MAX_GROUPS} values; it has {format_items(names)}.")
    end = (outcome.time.max() or 1.0) if end is None else check_number("end", end, 0, above=True)
    ax = style.prepare_axes(ax)
    ticks = style.choose_time_ticks(end, time_unit)
    _write_below_axes(ax, "Number at risk", 0, 0, ha="left", weight="bold")
    # The last group, which is the highest risk, gets the second style: vermilion.
    style_indices = [0, *range(2, len(names)), 1]
    for index, name in enumerate(names):
        group = outcome[codes == index]
        inflation = compute_group_inflation(variance_inflation, len(group) / len(outcome))
        _draw_survival(
            ax, group, inflation, format_label(name, 24), style.get_line_style(style_indices[index])
        )
        _write_below_axes(ax, format_label(name, 100), 0, index + 1, -20, ha="right")
        for tick, count in zip(ticks, count_at_risk(group, ticks), strict=True):
            _write_below_axes(ax, str(count), tick, index + 1, ha="center")
    ax.set(xlim=(0, max(end, ticks[-1])), ylim=(0, 1.02), xticks=ticks)
    ax.set_xlabel(style.format_time_label(time_unit))
    ax.set_ylabel(format_label(f"{endpoint or 'Survival'} probability", 30))
    style.add_legend(ax)
    return ax


def _draw_survival(
    ax: Axes,
    outcome: SurvivalTarget,
    variance_inflation: float,
    name: str,
    line_style: dict[str, Any],
) -> None:
    curve, lower, upper = compute_survival_band(outcome, variance_inflation)
    ax.step(
        np.append(0, curve.times),
        np.append(1, curve.values),
        where="post",
        label=name,
        **line_style,
    )
    times = _subsample_evenly(np.append(0, curve.times), 4 * MAX_MARKERS)
    colour = line_style["color"]
    band = lower.evaluate_at(times), upper.evaluate_at(times)
    ax.fill_between(times, *band, step="post", color=colour, **BAND_STYLE)
    censored = _subsample_evenly(np.unique(outcome.time[~outcome.event]))
    ax.plot(
        censored, curve.evaluate_at(censored), "|", color=colour, markersize=4, markeredgewidth=0.6
    )


def _write_below_axes(
    ax: Axes, text: str, x: float, row: int, x_offset: float = 0, **text_style: Any
) -> None:
    ax.annotate(
        text,
        (x, 0),
        (x_offset, -48 - 13 * row),
        xycoords=("data", "axes fraction"),
        textcoords="offset points",
        annotation_clip=False,
        size=SMALL_FONT_SIZE,
        **text_style,
    )


def _subsample_evenly(values: Floats, max_count: int = MAX_MARKERS) -> Floats:
    """Keep evenly spaced values, so that a large cohort does not make a large file."""
    return values[np.linspace(0, len(values) - 1, min(max_count, len(values))).round().astype(int)]


def over_time(
    table: pd.DataFrame,
    ylabel: str,
    *,
    reference: float | None = None,
    time_unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a metric such as the AUC against time: one line per model, and a band for the first.

    Parameters
    ----------
    table : DataFrame
        With the columns `model`, `time`, `estimate`, `lower` and `upper`. If `model` is
        categorical, each category keeps its colour from figure to figure.
    ylabel : str
        The name of the metric.
    reference : float, optional
        The value of a horizontal line.
    time_unit : str, optional
        The unit of time, for the labels.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the figure.
    """
    ax = style.prepare_axes(ax)
    names = table["model"]
    order = list(names.cat.categories if names.dtype == "category" else names.unique())
    for name in names.unique():
        index = order.index(name)
        rows = table[names == name]
        ax.plot(rows["time"], rows["estimate"], **get_model_style(index, name))
        if index == 0:
            ax.fill_between(rows["time"], rows["lower"], rows["upper"], color=BLUE, **BAND_STYLE)
    if reference is not None:
        ax.axhline(reference, **GUIDE_STYLE)
    end = table["time"].max() or 1.0
    ax.set(xlim=(0, end), xticks=style.choose_time_ticks(end, time_unit))
    ax.set(xlabel=style.format_time_label(time_unit), ylabel=format_label(ylabel))
    style.add_legend(ax)
    return ax


def get_model_style(index: int, name: str) -> dict[str, Any]:
    """Return the style of a model's line. Earlier models are drawn on top."""
    return {
        "label": format_label(name, 24),
        "zorder": 3 - index / 100,
        **style.get_line_style(index),
    }


def schoenfeld(
    y: SurvArray, risk: ArrayLike, *, time_unit: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the scaled Schoenfeld residuals of a score. Under proportional hazards they stay level.

    Parameters
    ----------
    y : survival outcome
        The time and event of each patient.
    risk : array
        Each patient's score.
    time_unit : str, optional
        The unit of time, for the labels.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the figure.
    """
    outcome = check_outcome(y)
    check_has_comparable_pairs(outcome)
    score = check_vector("risk", risk, len(outcome))[:, np.newaxis]
    fit = fit_cox(score, RiskSets(outcome))
    check = check_proportional_hazards(score, outcome, fit)
    residuals = check.residuals[:, 0]
    ax = style.prepare_axes(ax)
    points = _subsample_evenly(check.axis), _subsample_evenly(residuals)
    ax.plot(*points, ".", color=GREY, alpha=0.5, markeredgewidth=0)
    grid = np.linspace(0, check.axis[-1], 50)
    bandwidth = float(grid[-1] or 1) / 8
    distances = np.subtract.outer(grid, check.axis) / bandwidth
    exponents = -0.5 * distances**2
    weights = np.exp(exponents)
    ax.plot(grid, weights @ residuals / weights.sum(axis=1), color=BLUE, label="Local mean")
    ax.axhline(fit.coef[0], color=VERMILION, linestyle="--", label="Constant effect")
    tick_times = np.interp(grid[::12], check.axis, check.times)
    ax.set_xticks(grid[::12], [f"{float(f'{time:.2g}'):g}" for time in tick_times])
    ax.set_xlabel(f"{style.format_time_label(time_unit)}, on the Kaplan-Meier scale")
    ax.set_ylabel("Log hazard ratio")
    style.add_legend(ax)
    return ax
