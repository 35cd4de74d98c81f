"""Figures of boosting and of stability selection, drawn from plain arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from sssuperpca._utils.types import Floats, Indices
from sssuperpca._utils.validation import (
    check_integer,
    check_number,
    check_vector,
    convert_to_floats,
)
from sssuperpca.plot.style import BLUE, COLOURS, GREY, VERMILION, format_label, prepare_axes

__all__ = [
    "coefficient_paths",
    "cross_validated_risk",
    "predicted_survival",
    "stability_maxima",
    "stability_paths",
    "variable_importance",
]


def coefficient_paths(
    paths: ArrayLike, names: Iterable[Any] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot coefficients against the boosting step, labelling the largest final ones.

    Parameters
    ----------
    paths : array-like of shape (n_steps, n_features)
        The coefficients after each step.
    names : iterable, optional
        The feature names; by default pandas labels, or else indices.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    values = _check_matrix("paths", paths)
    ax = _draw_paths(
        values, _resolve_names(names, paths, values.shape[1]), np.abs(values[-1]) > 0, ax
    )
    ax.axhline(0, color=GREY, linewidth=0.5)
    ax.set(xlabel="Boosting step", ylabel="Coefficient")
    return ax


def stability_paths(
    frequencies: ArrayLike,
    cutoff: float,
    names: Iterable[Any] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Plot selection frequencies against the step, labelling the stable features.

    Parameters
    ----------
    frequencies : array-like of shape (n_steps, n_features)
        The selection frequencies after each step.
    cutoff : float
        The selection frequency from which a feature is stable.
    names : iterable, optional
        The feature names; by default pandas labels, or else indices.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    values = _check_matrix("frequencies", frequencies)
    cutoff = check_number("cutoff", cutoff, 0, 1)
    labels = _resolve_names(names, frequencies, values.shape[1])
    ax = _draw_paths(values, labels, values.max(axis=0) >= cutoff, ax)
    ax.axhline(cutoff, color="black", linestyle="--", linewidth=0.8)
    ax.set(xlabel="Step", ylabel="Selection frequency", ylim=(0, 1.02))
    return ax


def stability_maxima(
    frequencies: ArrayLike,
    cutoff: float,
    names: Iterable[Any] | None = None,
    *,
    n_shown: int = 20,
    ax: Axes | None = None,
) -> Axes:
    """Plot the highest selection frequencies, one feature per row.

    Parameters
    ----------
    frequencies : array-like of shape (n_features,)
        The selection frequencies.
    cutoff : float
        The selection frequency from which a feature is stable.
    names : iterable, optional
        The feature names; by default pandas labels, or else indices.
    n_shown : int, default=20
        The maximum number of features shown.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    values = check_vector("frequencies", frequencies)
    cutoff = check_number("cutoff", cutoff, 0, 1)
    labels = _resolve_names(names, frequencies, len(values))
    shown = _select_largest(values, n_shown)
    ax = _prepare_row_axes([labels[k] for k in shown], ax)
    colours = np.where(values[shown] >= cutoff, VERMILION, GREY).tolist()
    ax.scatter(values[shown], np.arange(len(shown)), color=colours, clip_on=False)
    ax.axvline(cutoff, color="black", linestyle="--", linewidth=0.8)
    ax.set(xlabel="Selection frequency", xlim=(0, 1))
    return ax


def variable_importance(
    reductions: ArrayLike,
    names: Iterable[Any] | None = None,
    *,
    percent: bool = True,
    n_shown: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """Plot each feature's reduction of the training loss.

    Parameters
    ----------
    reductions : array-like of shape (n_features,)
        The loss reductions.
    names : iterable, optional
        The feature names; by default pandas labels, or else indices.
    percent : bool, default=True
        Whether to show percentages of the total.
    n_shown : int, default=10
        The number of features with their own bar. The rest are summed in one.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    values = check_vector("reductions", reductions)
    if percent and values.any():
        values = 100 * values / np.abs(values).sum()
    labels = _resolve_names(names, reductions, len(values))
    shown = _select_largest(values, n_shown)
    bars = [(labels[k], values[k]) for k in shown]
    others = np.delete(values, shown)
    if others.any():
        bars.append(("other", others.sum()))
    ax = _prepare_row_axes([name for name, _ in bars], ax)
    ax.barh(np.arange(len(bars)), [length for _, length in bars], color=BLUE)
    unit = " (%)" if percent else ""
    ax.set(xlabel=f"Reduction of the training loss{unit}")
    return ax


def cross_validated_risk(
    risk: ArrayLike, steps: ArrayLike | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot held-out losses against the boosting step, with their mean and its minimum.

    Parameters
    ----------
    risk : array-like of shape (n_folds, n_steps)
        The held-out losses. Folds with missing values are omitted.
    steps : array-like of shape (n_steps,), optional
        The step numbers; by default 0, 1, and so on.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    values = _check_matrix("risk", risk)
    if not len(values := values[~np.isnan(values).any(axis=1)]):
        raise ValueError("risk is missing in every fold.")
    mean = values.mean(axis=0)
    grid = np.arange(len(mean)) if steps is None else check_vector("steps", steps, len(mean))
    best = float(grid[np.argmin(mean)])
    ax = prepare_axes(ax)
    ax.plot(grid, values.T, color=GREY, linewidth=0.5, alpha=0.6)
    ax.plot(grid, mean, color=BLUE, linewidth=2, label="Mean of the folds")
    ax.axvline(best, color=VERMILION, linestyle="--", label=f"Lowest, at step {best:g}")
    ax.set(xlabel="Boosting step", ylabel="Held-out loss")
    ax.legend(frameon=False)
    return ax


def predicted_survival(survival: ArrayLike, times: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Plot one predicted survival curve per patient.

    Parameters
    ----------
    survival : array-like of shape (n_samples, n_times)
        Predicted survival probabilities.
    times : array-like of shape (n_times,)
        The times of the columns of `survival`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.
    """
    values = _check_matrix("survival", survival)
    time_grid = np.append(0, check_vector("times", times, values.shape[1]))
    ax = prepare_axes(ax)
    ax.set_prop_cycle(color=COLOURS)
    ax.plot(time_grid, np.insert(values, 0, 1, axis=1).T, drawstyle="steps-post")
    ax.set(xlabel="Time", ylabel="Survival probability", ylim=(0, 1.02))
    return ax


def _draw_paths(values: Floats, names: list[Any], can_label: Any, ax: Axes | None) -> Axes:
    ax = prepare_axes(ax, (7.5, 4.0))
    steps = np.arange(1, len(values) + 1)
    named = _select_largest(np.abs(values[-1]) * can_label, len(COLOURS))
    others = np.setdiff1d(np.flatnonzero(values.any(axis=0)), named)
    lines = [np.column_stack([steps, values[:, k]]) for k in others]
    ax.add_collection(LineCollection(lines, colors=GREY, linewidths=0.5))
    handles = [ax.plot(steps, values[:, k], color=COLOURS[i])[0] for i, k in enumerate(named)]
    if handles:
        labels = [format_label(names[k], 28) for k in named]
        ax.legend(handles, labels, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    ax.autoscale_view()
    return ax


def _prepare_row_axes(names: list[Any], ax: Axes | None) -> Axes:
    ax = prepare_axes(ax, (6.5, 1.2 + 0.32 * len(names)))
    ax.set_yticks(np.arange(len(names)), [format_label(name) for name in names], fontsize="small")
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    return ax


def _select_largest(values: Floats, n_shown: int) -> Indices:
    """Return the indices of the largest values that are not 0."""
    order = np.argsort(-values, kind="stable")
    return order[values[order] != 0][: check_integer("n_shown", n_shown, 1)]


def _check_matrix(name: str, values: ArrayLike) -> Floats:
    matrix = convert_to_floats(name, values)
    if matrix.ndim != 2 or not matrix.size:
        raise ValueError(f"{name} must be a matrix that is not empty; its shape is {matrix.shape}.")
    return matrix


def _resolve_names(names: Iterable[Any] | None, source: Any, count: int) -> list[Any]:
    """The given names, or else a pandas object's own, or else numbers."""
    if names is None:
        names = source.axes[-1] if hasattr(source, "axes") else range(count)
    if len(listed := list(names)) != count:
        raise ValueError(f"names has {len(listed):,} entries, for {count:,} features.")
    return listed
