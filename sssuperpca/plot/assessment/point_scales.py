"""The nomogram of a short linear model."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import check_times
from sssuperpca.core.terms import NO_INTERACTION_INDEX
from sssuperpca.plot import style
from sssuperpca.plot.style import BLUE, SMALL_FONT_SIZE, format_label

MAX_COLUMNS = 30
FULL_SCALE_POINTS = 100.0
DEFAULT_RANGE_IN_SD = 3.0
SURVIVAL_TICKS = (0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0.01)
GRID_COLOUR = "#E3E3E3"
# In inches.
NAME_HEIGHT = 0.2
TIER_HEIGHT = 0.18
ROW_MARGIN = 0.1
TICK_LENGTH = 0.05
WIDTH = 7.5
CHARACTER_WIDTH = 0.0105
"""Of a tick label, as a fraction of the figure's width."""


@dataclass(frozen=True, eq=False)
class Scale:
    """One axis: the `values` of its ticks, and the `points` at which each stands."""

    name: str
    values: list[Any]
    points: Floats
    is_total: bool = False
    """Whether `points` are on the axis of total points."""


def build_scales(
    model: Any,
    times: ArrayLike,
    X: Any = None,
    labels: Mapping[Any, str] | None = None,
    time_names: list[str] | None = None,
) -> list[Scale]:
    """Return the axes of points, of each column, of total points, and of survival at each time."""
    formula = getattr(model, "risk_model_", None)
    if (
        formula is None
        or not len(formula.coef)
        or (formula.terms[:, 1] != NO_INTERACTION_INDEX).any()
    ):
        raise ValueError(
            "`model` must be a fitted linear model with terms, and no interaction term."
        )
    variables = formula.tabulate_variables().iloc[formula.terms[:, 0]]
    variables = variables.assign(coef=formula.coef, scale=formula.scale[formula.terms[:, 0]])
    if variables["column"].nunique() > MAX_COLUMNS:
        raise ValueError(
            f"A nomogram takes up to {MAX_COLUMNS} columns; the model has "
            f"{variables['column'].nunique():,}. Use a SparseSignature."
        )
    observed = None if X is None else formula.inputs.transform(X)
    contributions = {
        column: _tabulate_contributions(own, formula.inputs.levels.get(column), observed)
        for column, own in variables.groupby("column", sort=False)
    }
    ranges = {column: np.ptp(risk.to_numpy()) for column, risk in contributions.items()}
    points_per_risk = FULL_SCALE_POINTS / max(ranges.values())
    scales = [Scale("Points", list(range(0, 101, 10)), np.arange(0.0, 101, 10))]
    for column in sorted(ranges, key=lambda column: -ranges[column]):
        risk = contributions[column]
        points = (risk - risk.min()).to_numpy() * points_per_risk
        scales.append(Scale((labels or {}).get(column, str(column)), risk.index.tolist(), points))
    min_risk = formula.intercept + sum(risk.min() for risk in contributions.values())
    totals = MaxNLocator(10, steps=[1, 2, 5, 10]).tick_values(
        0, sum(ranges.values()) * points_per_risk
    )
    scales.append(Scale("Total points", [round(total) for total in totals], np.array(totals), True))
    report_times = check_times(times)
    formula.predict_survival(np.zeros(1), report_times)
    names = time_names or [f"Survival at {style.format_time(time, None)}" for time in report_times]
    for name, time in zip(names, report_times, strict=True):
        risk_range = min_risk + np.array([0, totals[-1]]) / points_per_risk
        probabilities, risks = _invert_survival(formula.baseline, time, risk_range)
        scales.append(Scale(name, probabilities, (risks - min_risk) * points_per_risk, True))
    return scales


def _tabulate_contributions(
    variables: pd.DataFrame, levels: list[str] | None, observed: Floats | None
) -> pd.Series:
    """Return one column's contribution to the risk, indexed by the values of its ticks."""
    if levels is not None:
        coef = variables.set_index("level")["coef"]
        offset = variables["coef"] @ variables["center"]
        return coef.reindex(list(dict.fromkeys([*levels, *coef.index])), fill_value=0.0) - offset
    ((index, variable),) = variables.iterrows()
    low, high = variable["center"] + DEFAULT_RANGE_IN_SD * variable["scale"] * np.array([-1, 1])
    if observed is not None and np.ptp(observed[:, index]):
        low, high = observed[:, index].min(), observed[:, index].max()
    is_integer = observed is not None and not (observed[:, index] % 1).any()
    locator = MaxNLocator(8, steps=[1, 2, 5, 10], integer=is_integer)
    if np.isfinite(variable["low"]):
        low, high = variable["low"], variable["high"]
        ticks = np.array(locator.tick_values(low, high))
        ticks = np.array([low, *ticks[(ticks > low) & (ticks < high)], high])
    else:
        ticks = np.array(locator.tick_values(low, high))
    return pd.Series(variable["coef"] * (ticks - variable["center"]), ticks)


def _invert_survival(baseline: Any, time: float, risk_range: Floats) -> tuple[list[float], Floats]:
    """Return the round survival probabilities that occur in `risk_range`, and their risks."""

    def compute_excess(risk: float, probability: float) -> float:
        return baseline.compute_survival(np.array([risk]), np.array([time]))[0, 0] - probability

    lowest, highest = (compute_excess(risk, 0) for risk in risk_range[::-1])
    probabilities = [value for value in SURVIVAL_TICKS if lowest < value < highest]
    if len(probabilities) < 3:
        ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(lowest, highest)
        probabilities = [round(value, 6) for value in ticks[::-1] if lowest < value < highest]
    risks = [brentq(compute_excess, *risk_range, args=(value,)) for value in probabilities]
    return probabilities, np.array(risks)


def nomogram(
    model: Any,
    times: ArrayLike,
    X: Any = None,
    *,
    labels: Mapping[Any, str] | None = None,
    time_unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the nomogram of a short linear model.

    Read each column's points on the top axis, add them, and read survival below the total. A
    value beyond the end of a winsorised feature's axis has the points of that end.

    Parameters
    ----------
    model : fitted linear model
        With up to 30 columns and no interaction term, such as a `SparseSignature`.
    times : array of float
        The times at which survival is given.
    X : DataFrame or array, optional
        Patients whose values the axes should cover. By default an axis covers the model's
        winsorising limits, or else three standard deviations on each side of the mean.
    labels : dict, optional
        Display names, by column.
    time_unit : str, optional
        The unit of `times`, for the labels.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the figure.
    """
    names = [f"Survival at {style.format_time(time, time_unit)}" for time in check_times(times)]
    return draw_scales(build_scales(model, times, X, labels, names), ax=ax)


def compute_nomogram_size(scales: list[Scale]) -> tuple[float, float]:
    return WIDTH, sum(layout.height for layout in _lay_out_scales(scales)) + 0.5


@dataclass(frozen=True, eq=False)
class _ScaleLayout:
    """`tiers` maps each labelled tick to its line of text: 1 below the axis, -1 above, 2, ..."""

    positions: Floats
    texts: list[str]
    tiers: dict[int, int]

    @property
    def height_above(self) -> float:
        return NAME_HEIGHT - TIER_HEIGHT * min([0, *self.tiers.values()])

    @property
    def height(self) -> float:
        return self.height_above + TIER_HEIGHT * max([1, *self.tiers.values()]) + ROW_MARGIN


def _lay_out_scales(scales: list[Scale]) -> list[_ScaleLayout]:
    max_total = next(scale for scale in scales if scale.is_total).points.max()
    return [
        _lay_out_scale(scale, scale.points / (max_total if scale.is_total else FULL_SCALE_POINTS))
        for scale in scales
    ]


def _lay_out_scale(scale: Scale, positions: Floats) -> _ScaleLayout:
    """Label every level and both ends, in further tiers if necessary, and other ticks that fit."""
    texts = [
        format_label(value, 20) if isinstance(value, str) else f"{value:.4g}"
        for value in scale.values
    ]
    half_widths = np.array([CHARACTER_WIDTH * (len(text) + 1) / 2 for text in texts])
    order = np.argsort(positions, kind="stable").tolist()
    ends = order[:1] + order[-1:]
    tiers: dict[int, int] = {}
    for index in dict.fromkeys([*ends, *order]):
        collides = np.abs(positions - positions[index]) < half_widths + half_widths[index]
        occupied = {tier for other, tier in tiers.items() if collides[other]}
        free_tier = next(
            tier for depth in count(1) for tier in (depth, -depth) if tier not in occupied
        )
        if free_tier == 1 or index in ends or isinstance(scale.values[index], str):
            tiers[index] = free_tier
    return _ScaleLayout(positions, texts, tiers)


def draw_scales(scales: list[Scale], *, ax: Axes | None = None) -> Axes:
    """Draw the scales downwards. The vertical coordinate is in inches."""
    ax = style.prepare_axes(ax, compute_nomogram_size(scales))
    top = 0.0
    predictor_levels = []
    for scale, layout in zip(scales, _lay_out_scales(scales), strict=True):
        ax.text(
            0, top, format_label(scale.name, 100), size=SMALL_FONT_SIZE, va="top", weight="bold"
        )
        level = top + layout.height_above
        _draw_scale(ax, level, layout, BLUE if scale.is_total else "black")
        if not scale.is_total:
            predictor_levels.append(level)
        top += layout.height
    grid = np.linspace(0, 1, 21)
    ax.vlines(grid, predictor_levels[0], predictor_levels[-1], GRID_COLOUR, linewidth=0.5, zorder=0)
    ax.set(xlim=(-0.06, 1.06), ylim=(top, 0))
    ax.set_axis_off()
    return ax


def _draw_scale(ax: Axes, level: float, layout: _ScaleLayout, colour: str) -> None:
    if not layout.tiers:
        return
    ax.hlines(level, layout.positions.min(), layout.positions.max(), colour, linewidth=1)
    for index, tier in layout.tiers.items():
        tick_end = level + np.sign(tier) * (TICK_LENGTH + TIER_HEIGHT * (abs(tier) - 1))
        position = layout.positions[index]
        ax.vlines(position, level, tick_end, colour, linewidth=0.8)
        alignment = "top" if tier > 0 else "bottom"
        ax.text(
            position,
            tick_end + 0.01 * np.sign(tier),
            layout.texts[index],
            size=SMALL_FONT_SIZE,
            ha="center",
            va=alignment,
        )
