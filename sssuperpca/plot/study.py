"""The paper's figures, from the result of `compare` and from the patients' centres."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy.stats import gaussian_kde, ks_2samp

from sssuperpca import metrics
from sssuperpca._utils.types import Floats, SurvArray
from sssuperpca._utils.validation import check_choice, convert_to_floats, raise_for_invalid_rows
from sssuperpca.plot import style
from sssuperpca.plot.assessment import kaplan_meier
from sssuperpca.plot.style import format_label

__all__ = ["feature_by_centre", "paired_scores", "score_densities", "survival_by_centre"]

MAX_PLOTTED_CENTRES = 6
BIN_COUNT = 15
LOG_SCALE_MAX_TO_MEDIAN = 10


def paired_scores(
    result: Any,
    model: str,
    measure: str = "uno_c",
    reference: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot the reference's score against a model's, one point per split.

    Parameters
    ----------
    result : Comparison
        The result of `compare`.
    model : str
        The model on the horizontal axis.
    measure : str, default="uno_c"
        The metric, a key of `result.measures`.
    reference : str, optional
        The model on the vertical axis; by default `result.reference`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    reference_name = result.reference if reference is None else reference
    pair = [check_choice("model", model, result.models)]
    pair += [check_choice("reference", reference_name, result.models)]
    model_scores, reference_scores = result.by_split(measure)[pair].dropna().to_numpy().T
    name = result.measures[check_choice("measure", measure, result.measures)]
    ax = style.prepare_axes(ax, (4.0, 4.0))
    ax.scatter(model_scores, reference_scores, s=14, color=style.BLUE, alpha=0.6, linewidths=0)
    limits = (min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1]))
    ax.plot(limits, limits, color=style.GREY, linewidth=1, zorder=0)
    ax.set(
        xlim=limits,
        ylim=limits,
        xlabel=format_label(model, 30),
        ylabel=format_label(reference_name, 30),
        aspect=1,
    )
    above_count = np.count_nonzero(reference_scores > model_scores)
    ax.set_title(
        f"{name}\n{above_count} of {len(reference_scores)} splits above the line", fontsize="medium"
    )
    return ax


def score_densities(result: Any, measure: str = "uno_c", *, ax: Axes | None = None) -> Axes:
    """Plot each model's score density over the splits. A constant score is a vertical line.

    Parameters
    ----------
    result : Comparison
        The result of `compare`.
    measure : str, default="uno_c"
        The metric, a key of `result.measures`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    name = result.measures[check_choice("measure", measure, result.measures)]
    table = result.by_split(measure).dropna(axis=1, how="all")
    ax = style.prepare_axes(ax)
    for k, (model, column) in enumerate(table.items()):
        scores = column.dropna().to_numpy()
        line_style = {"label": format_label(model, 30), **style.get_line_style(k)}
        if np.ptp(scores) < 1e-9:
            ax.axvline(scores[0], **line_style)
        else:
            ax.plot(
                *_estimate_density(scores, 0 if measure != "logrank_z" else -np.inf), **line_style
            )
    ax.set(xlabel=name, ylabel="Density over splits", ylim=(0, None))
    if table.shape[1]:
        ax.legend(handles=ax.lines, **_SIDE_LEGEND_OPTIONS)
    return ax


def feature_by_centre(values: ArrayLike, centres: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot a feature's histogram in each centre, with a Kolmogorov-Smirnov test.

    With more than two centres, each is tested against the rest, with a Bonferroni correction. With
    more than six, the smaller ones are drawn as one.

    Parameters
    ----------
    values : array-like of shape (n_samples,)
        The feature. Missing values are omitted.
    centres : array-like of shape (n_samples,)
        Each patient's centre.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    numbers = convert_to_floats("values", values)
    if numbers.ndim != 1:
        raise ValueError(f"values must hold one feature; its shape is {numbers.shape}.")
    is_finite = np.isfinite(numbers)
    centre_labels = _check_centres(centres, len(numbers))[is_finite]
    numbers = numbers[is_finite]
    names = centre_labels.unique()
    if len(names) < 2:
        raise ValueError("The feature must have values in at least two centres.")
    tested = names[:1] if len(names) == 2 else names
    min_p_value = min(
        ks_2samp(numbers[centre_labels == s], numbers[centre_labels != s]).pvalue for s in tested
    )

    ax = style.prepare_axes(ax)
    edges = np.histogram_bin_edges(numbers, BIN_COUNT)
    drawn = _merge_small_centres(centre_labels)
    if numbers.min() > 0 and numbers.max() > LOG_SCALE_MAX_TO_MEDIAN * np.median(numbers):
        edges = np.geomspace(numbers.min(), numbers.max(), BIN_COUNT + 1)
        ax.set_xscale("log")
    for k, name in enumerate(sorted(drawn.unique())):
        centre_values = numbers[drawn == name]
        fractions = np.histogram(centre_values, edges)[0] / len(centre_values)
        ax.stairs(
            fractions,
            edges,
            label=f"{format_label(name, 20)} ({len(centre_values)})",
            **style.get_line_style(k),
        )
    ax.set(
        xlabel=format_label(getattr(values, "name", None) or "Feature"),
        ylabel="Fraction of patients",
    )
    ax.set_title(
        f"Kolmogorov-Smirnov p = {min(1, min_p_value * len(tested)):.2g}", fontsize="medium"
    )
    ax.legend(handles=ax.patches, **_SIDE_LEGEND_OPTIONS)
    return ax


def survival_by_centre(y: SurvArray, centres: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot each centre's Kaplan-Meier curve, with the log-rank test across all centres.

    Parameters
    ----------
    y : structured array of shape (n_samples,)
        The survival target, from `Surv`.
    centres : array-like of shape (n_samples,)
        Each patient's centre.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    centre_labels = _check_centres(centres, len(y))
    test = metrics.logrank(y, centre_labels.to_numpy())
    ax = kaplan_meier(y, _merge_small_centres(centre_labels).to_numpy(), ax=ax)
    ax.text(0.02, 0.03, f"Log-rank p = {test.p_value:.2g}", transform=ax.transAxes)
    return ax


_SIDE_LEGEND_OPTIONS: dict[str, Any] = {
    "loc": "upper left",
    "bbox_to_anchor": (1, 1),
    "frameon": False,
    "fontsize": style.SMALL_FONT_SIZE,
}


def _estimate_density(scores: Floats, lower_bound: float) -> tuple[Floats, Floats]:
    density = gaussian_kde(scores)
    margin = 3 * np.sqrt(density.covariance.item())
    grid = np.linspace(max(scores.min() - margin, lower_bound), scores.max() + margin, 200)
    # What would fall below the lowest possible score is reflected back.
    return grid, density(grid) + (
        density(2 * lower_bound - grid) if np.isfinite(lower_bound) else 0
    )


def _check_centres(centres: ArrayLike, n_patients: int) -> pd.Series:
    if np.shape(centres) != (n_patients,):
        raise ValueError(f"centres has shape {np.shape(centres)}, for {n_patients:,} patients.")
    centre_labels = pd.Series(np.asarray(centres, dtype=object))
    raise_for_invalid_rows(centre_labels.isna().to_numpy(), "centres is missing")
    return centre_labels.astype(str)


def _merge_small_centres(centre_labels: pd.Series) -> pd.Series:
    by_size = centre_labels.value_counts().index
    if len(by_size) <= MAX_PLOTTED_CENTRES:
        return centre_labels
    largest = by_size[: MAX_PLOTTED_CENTRES - 1]
    return centre_labels.where(
        centre_labels.isin(largest), f"{len(by_size) - len(largest)} other centres"
    )
