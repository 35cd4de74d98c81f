"""The figure of HDSI's terms."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from sssuperpca._utils.validation import check_integer
from sssuperpca.plot.style import BLUE, GREY, VERMILION, format_label, prepare_axes

__all__ = ["hdsi_terms"]


def hdsi_terms(model: Any, ax: Axes | None = None, *, top: int = 20) -> Axes:
    """Plot the pooled coefficients of an `HDSI` model, with their intervals over the draws.

    Parameters
    ----------
    model : HDSI
        A fitted model.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.
    top : int, default=20
        The number of terms shown: the kept ones, then the largest of the rest.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    check_is_fitted(model, "term_table_")
    table = model.term_table_.head(check_integer("top", top, 1, 200))
    ax = prepare_axes(ax, (6.5, 1.4 + 0.26 * len(table)))
    positions = np.arange(len(table))
    kept = table["kept"].to_numpy()
    is_interaction = table["second"].notna().to_numpy()
    for name, rows, colour, marker in (
        ("kept feature", kept & ~is_interaction, BLUE, "o"),
        ("kept interaction", kept & is_interaction, VERMILION, "D"),
        ("not kept", ~kept, GREY, "."),
    ):
        if rows.any():
            ax.hlines(positions[rows], table["lower"][rows], table["upper"][rows], colour)
            ax.plot(table["pooled"][rows], positions[rows], marker, color=colour, label=name)
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    ax.set_yticks(positions, [format_label(term, 60) for term in table.index], fontsize="small")
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.set_xlabel("Pooled log hazard ratio per standard deviation")
    ax.legend(frameon=False, fontsize="small", ncols=3, loc="lower right", bbox_to_anchor=(1, 1))
    return ax
