"""Figures with one row per name. A name stands above its row, so a long one has the full width."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import check_integer
from sssuperpca.plot import style
from sssuperpca.plot.style import BLUE, GREY, SKY, SMALL_FONT_SIZE, VERMILION, format_label

MAX_SHOWN_ROWS = 12
NAME_WIDTH = 56
# In inches: a line of a name, the marker below it, and the axis with its label and legend.
LINE_HEIGHT = 0.2
MARKER_HEIGHT = 0.17
FRAME_HEIGHT = 0.9
LIGHT_GREY = "#E3E3E3"
MID_GREY = "#C8C8C8"
NAME_STYLE: dict[str, Any] = {
    "size": SMALL_FONT_SIZE,
    "va": "bottom",
    "bbox": {"facecolor": "white", "linewidth": 0, "pad": 0.8},
    "in_layout": False,
}


def compute_figure_height(names: Sequence[Any]) -> float:
    """Return the inches that a figure with these rows needs."""
    return FRAME_HEIGHT + float(_compute_row_heights(names).sum())


def _compute_row_heights(names: Sequence[Any]) -> Floats:
    line_counts = [1 + format_label(name, NAME_WIDTH).count("\n") for name in names]
    return MARKER_HEIGHT + LINE_HEIGHT * np.array(line_counts)


def _prepare_rows(ax: Axes | None, names: Sequence[Any]) -> tuple[Axes, Floats]:
    """Write the names, and return the vertical position of each one's marker."""
    ax = style.prepare_axes(ax, (6.0, compute_figure_height(names)))
    bottoms = np.cumsum(_compute_row_heights(names))
    for name, bottom in zip(names, bottoms, strict=True):
        text = format_label(name, NAME_WIDTH)
        ax.text(
            0.003, bottom - MARKER_HEIGHT, text, transform=ax.get_yaxis_transform(), **NAME_STYLE
        )
    ax.set(ylim=(bottoms.max(initial=0) + MARKER_HEIGHT / 2, 0), yticks=[])
    ax.spines["left"].set_visible(False)
    return ax, bottoms - MARKER_HEIGHT / 2


def intervals(
    table: pd.DataFrame, xlabel: str, *, reference: float | None = None, ax: Axes | None = None
) -> Axes:
    """Draw an estimate and its confidence interval for each row of a table.

    Parameters
    ----------
    table : DataFrame
        With the columns `estimate`, `lower` and `upper`, and the names as its index.
    xlabel : str
        The name of the estimates.
    reference : float, optional
        The value of a vertical line.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the figure.
    """
    ax, positions = _prepare_rows(ax, list(table.index))
    for position in positions:
        ax.axhline(position, color=LIGHT_GREY, linewidth=0.8, zorder=0)
    ax.hlines(positions, table["lower"], table["upper"], BLUE, linewidth=1.8)
    ax.plot(table["estimate"], positions, "o", color=BLUE, markersize=6)
    if reference is not None:
        ax.axvline(reference, color=GREY, linewidth=1, linestyle="--", zorder=0)
    ax.margins(x=0.08)
    ax.locator_params("x", nbins=6)
    ax.set_xlabel(format_label(xlabel, NAME_WIDTH))
    return ax


def rank_groups(selection: pd.DataFrame) -> pd.DataFrame:
    """Return each group's most often selected member and its `group_size`, the most often first."""
    sized = selection.assign(group_size=selection.groupby("group")["group"].transform("size"))
    order = ["group_frequency", "stable", "frequency"]
    return sized.sort_values(order, ascending=False, kind="stable").drop_duplicates("group")


def stability(model: Any, n_groups: int = MAX_SHOWN_ROWS, *, ax: Axes | None = None) -> Axes:
    """Draw how often the leading groups of features were selected.

    Parameters
    ----------
    model : fitted SSSuperPCA, BaggedSSSuperPCA or StabilitySelection
        The source of the selection frequencies and the cutoff.
    n_groups : int, default 12
        The number of groups shown.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the figure.
    """
    if not hasattr(model, "selection_"):
        raise ValueError("`model` must be a fitted SSSuperPCA or BaggedSSSuperPCA.")
    shown = rank_groups(model.selection_).head(check_integer("n_groups", n_groups, 1))
    return draw_selection(shown, model.cutoff_, ax=ax)


def draw_selection(table: pd.DataFrame, cutoff: float | None, *, ax: Axes | None = None) -> Axes:
    """Draw the `frequency` and `group_frequency` of each row."""
    ax, positions = _prepare_rows(ax, list(table.index))
    thickness = 0.6 * MARKER_HEIGHT
    if (table["group_frequency"] > table["frequency"]).any():
        ax.barh(positions, table["group_frequency"], thickness, color=SKY, label="Any of its group")
    ax.barh(positions, table["frequency"], thickness, color=BLUE, label="The feature itself")
    if cutoff is not None:
        ax.axvline(cutoff, color=VERMILION, linestyle="--", label="Stability cutoff", zorder=0)
    ax.set(xlim=(0, 1), xlabel="Fraction of half-samples that selected it")
    style.add_legend(ax)
    return ax


def draw_feature_evidence(
    table: pd.DataFrame,
    p_value_texts: Sequence[str],
    cutoff: float | None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw selection frequencies, or without them |z|, beside the adjusted p-values."""
    if "frequency" in table:
        ax = draw_selection(table, cutoff, ax=ax)
    else:
        ax, positions = _prepare_rows(ax, list(table.index))
        ax.barh(positions, table["z"].abs(), 0.6 * MARKER_HEIGHT, color=BLUE)
        ax.set_xlabel("Absolute z statistic")
    positions = np.cumsum(_compute_row_heights(list(table.index))) - MARKER_HEIGHT / 2
    right_axis = ax.secondary_yaxis("right")
    right_axis.set_ticks(positions, p_value_texts, size=SMALL_FONT_SIZE)
    right_axis.set_ylabel("Adjusted p-value (bold: significant)")
    right_axis.tick_params(length=0)
    right_axis.spines["right"].set_visible(False)
    for text, is_significant in zip(
        right_axis.get_yticklabels(), table["significant"], strict=True
    ):
        text.set(
            weight="bold" if is_significant else "normal", color="black" if is_significant else GREY
        )
    return ax


def shift(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the mean and standard deviation of each variable in a new cohort.

    Parameters
    ----------
    table : DataFrame
        Rows of a validation report's `shift` table.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the figure.
    """
    ax, positions = _prepare_rows(ax, list(table.index))
    ax.barh(positions, 2, 0.7 * MARKER_HEIGHT, -1, color=MID_GREY, label="Training cohort")
    ax.use_sticky_edges = False
    ax.errorbar(
        table["mean_shift"],
        positions,
        xerr=table["sd_ratio"],
        fmt="o",
        color=BLUE,
        markersize=5,
        label="New cohort",
    )
    ax.set_xlabel("Mean ± SD, in training standard deviations")
    style.add_legend(ax)
    return ax
