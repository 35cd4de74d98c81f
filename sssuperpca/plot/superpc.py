"""Figures of supervised principal components."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.legend import Legend
from matplotlib.patches import Patch
from numpy.typing import ArrayLike
from scipy.special import chdtri

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import check_vector, convert_to_floats
from sssuperpca.plot import style
from sssuperpca.plot.assessment import kaplan_meier
from sssuperpca.plot.style import BLUE, COLOURS, GREY, SMALL_FONT_SIZE, format_label

__all__ = ["prediction_panels", "rainbow", "statistic_curves", "threshold_search"]

LIKELIHOOD_RATIO = "likelihood ratio"
COLORMAP_NAMES = ("Greys", "Reds", "Greens", "Blues", "Purples", "Oranges")
MAX_SAMPLE_LABELS = 60
MAX_LEGEND_LEVELS = 6


def statistic_curves(
    x: ArrayLike,
    values: ArrayLike,
    *,
    limits: tuple[ArrayLike, ArrayLike] | None = None,
    n_components: Sequence[int] | None = None,
    n_features: ArrayLike | None = None,
    xlabel: str = "Threshold",
    statistic: str = LIKELIHOOD_RATIO,
    ax: Axes | None = None,
) -> Axes:
    """Plot a test statistic against `x`, with one line per number of components.

    Parameters
    ----------
    x : array-like of shape (n_points,)
        The horizontal coordinates, such as thresholds.
    values : array-like of shape (n_curves, n_points)
        The statistics.
    limits : tuple of two array-likes, optional
        The lower and upper edges of a band, each shaped as `values`.
    n_components : sequence of int, optional
        The number of components of each curve; by default 1, 2, and so on.
    n_features : array-like of shape (n_curves, n_points), optional
        Feature counts with which to annotate the points.
    xlabel : str, default="Threshold"
        The label of the horizontal axis.
    statistic : str, default="likelihood ratio"
        The name of the statistic. A likelihood ratio also gets a line at its 5% critical value.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax = style.prepare_axes(ax)
    x_values = check_vector("x", x)
    curves = _check_curves("values", values, len(x_values))
    counts = range(1, len(curves) + 1) if n_components is None else n_components
    for row, (count, curve) in enumerate(zip(counts, curves, strict=True)):
        line_style = style.get_line_style(row)
        label = f"{count} components" if count > 1 else f"{count} component"
        ax.plot(x_values, curve, "o", ms=3, label=label, **line_style)
        if limits is not None:
            lower, upper = (_check_curves("limits", limit, len(x_values))[row] for limit in limits)
            ax.fill_between(
                x_values, lower, upper, color=line_style["color"], alpha=0.15, linewidth=0
            )
        if statistic == LIKELIHOOD_RATIO:
            ax.axhline(chdtri(count, 0.05), linewidth=0.6, **line_style)
        if n_features is not None:
            sizes = _check_curves("n_features", n_features, len(x_values))[row]
            _annotate_feature_counts(ax, x_values, curve, sizes, line_style["color"])
    ax.set(
        xlabel=format_label(xlabel),
        ylabel=format_label(f"{statistic[:1].upper()}{statistic[1:]} statistic"),
    )
    ax.set_ylim(bottom=0)
    style.add_legend(ax)
    return ax


def _check_curves(name: str, values: ArrayLike, length: int) -> Floats:
    rows = np.atleast_2d(convert_to_floats(name, values))
    if rows.shape[1:] != (length,):
        raise ValueError(f"{name} needs rows of {length} values; its shape is {rows.shape}.")
    return rows


def _annotate_feature_counts(ax: Axes, x: Floats, y: Floats, sizes: Floats, colour: str) -> None:
    changes = np.diff(sizes, prepend=np.inf) != 0
    for k in np.flatnonzero(changes & np.isfinite(y)):
        text = f"{sizes[k]:.0f}"
        position = (x[k], y[k])
        ax.annotate(text, position, (0, 4), "data", "offset points", ha="center", size=7, c=colour)


def threshold_search(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plot the cross-validated statistic against the threshold, marking the selected one.

    Parameters
    ----------
    model : SupervisedPCA
        A fitted model that was tuned by cross-validation.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    table = getattr(model, "cv_results_", None)
    if not hasattr(model, "threshold_") or table is None or not len(table):
        raise ValueError("model must be a SupervisedPCA that was tuned by cross-validation.")
    wide = table.pivot(index="n_components", columns="threshold")
    mean = wide["statistic"]
    factor = np.exp(wide["log_se"])
    limits = (mean / factor, mean * factor)
    ax = statistic_curves(mean.columns, mean, limits=limits, n_components=list(mean.index), ax=ax)
    ax.axvline(model.threshold_, color=GREY, linewidth=1)
    return ax


def prediction_panels(
    y: Any, predictions: Mapping[str, Any], *, ax: Axes | Sequence[Axes] | None = None
) -> list[Axes]:
    """Plot each prediction against the outcome, in its own panel.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        A survival target from `Surv`, or a quantitative outcome.
    predictions : mapping from str to array-like
        Predictions by panel title: group labels for a survival target, drawn as Kaplan-Meier
        curves; otherwise numbers, drawn as a scatter plot.
    ax : matplotlib.axes.Axes or sequence of them, optional
        One for each prediction; by default those of a new figure.

    Returns
    -------
    list of matplotlib.axes.Axes
        The panels.
    """
    panels = _create_panels(len(predictions)) if ax is None else list(np.ravel(np.array(ax)))
    if len(panels) != len(predictions):
        raise ValueError(f"ax must hold {len(predictions)} axes; it has {len(panels)}.")
    for panel, (title, prediction) in zip(panels, predictions.items(), strict=True):
        if np.asarray(y).dtype.names:
            kaplan_meier(y, prediction, ax=panel)
        else:
            style.prepare_axes(panel).plot(y, prediction, "o", color=BLUE, markersize=4)
            panel.set(xlabel="Outcome", ylabel="Predictor")
        panel.set_title(format_label(title, 70), size=10, pad=30 if panel.get_legend() else None)
    return panels


def _create_panels(count: int) -> list[Axes]:
    from matplotlib import pyplot

    columns = min(count, 2)
    rows = -(-count // columns)
    figure = pyplot.figure(figsize=(5.5 * columns, 4.2 * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def rainbow(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot each column as a colour band, with one stripe per patient.

    Parameters
    ----------
    table : DataFrame
        Patients in display order. Numeric columns darken with rank; categories have one colour
        each.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    ax = style.prepare_axes(ax, (9.0, 1.2 + 0.7 * table.shape[1]))
    bands = [_compute_band_colours(column, k) for k, (_, column) in enumerate(table.items())]
    ax.imshow(np.array([colours for colours, _ in bands]), aspect="auto", interpolation="nearest")
    ax.hlines(np.arange(1, len(bands)) - 0.5, -0.5, len(table) - 0.5, "white", linewidth=4)
    ax.set_yticks(range(len(bands)), [format_label(name, 20) for name in table.columns])
    named = table.index if len(table) <= MAX_SAMPLE_LABELS else []
    ax.set_xticks(range(len(named)), [format_label(name) for name in named], rotation=90, size=7)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    for k, (_, legend_entries) in enumerate(bands):
        handles = [
            Patch(facecolor=colour, edgecolor=GREY, linewidth=0.4) for _, colour in legend_entries
        ]
        texts = [format_label(text, 16) for text, _ in legend_entries]
        legend = Legend(
            ax, handles, texts, loc="center left", ncols=2, frameon=False, fontsize=SMALL_FONT_SIZE
        )
        legend.set_bbox_to_anchor((1, k), ax.get_yaxis_transform())
        ax.add_artist(legend).set_clip_on(False)
    return ax


def _compute_band_colours(column: pd.Series, k: int) -> tuple[Floats, list[tuple[str, Any]]]:
    """Each patient's colour, and the key to the colours."""
    if pd.api.types.is_numeric_dtype(column):
        colormap = colormaps[COLORMAP_NAMES[k % len(COLORMAP_NAMES)]]
        legend_entries = [
            (f"{column.min():.3g}", colormap(0.1)),
            (f"{column.max():.3g}", colormap(0.9)),
        ]
        ranks = column.rank().to_numpy() - column.rank().min()
        return colormap(0.1 + 0.8 * ranks / max(np.nanmax(ranks), 1)), legend_entries
    factor = pd.Categorical(column)
    palette = to_rgba_array([COLOURS[c % len(COLOURS)] for c in range(len(factor.categories))])
    legend_entries = list(zip(map(str, factor.categories), palette, strict=True))[
        :MAX_LEGEND_LEVELS
    ]
    return np.vstack([palette, np.zeros(4)])[factor.codes], legend_entries
