"""Predictions against outcomes at one time: calibration, ROC and decision curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from sssuperpca import metrics
from sssuperpca._utils.types import Floats, SurvArray
from sssuperpca._utils.validation import check_number, check_vector, raise_for_invalid_rows
from sssuperpca.core.cox.smooth_calibration import fit_calibration_curve
from sssuperpca.core.survival.calibration import (
    THRESHOLDS,
    compute_calibration_groups,
    compute_net_benefit,
)
from sssuperpca.core.survival.roc import compute_roc_curve
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.plot import style
from sssuperpca.plot.assessment.survival import GUIDE_STYLE, get_model_style
from sssuperpca.plot.style import BLUE, VERMILION, format_label


def calibration(
    y: SurvArray,
    survival: ArrayLike,
    time: float,
    *,
    time_unit: str | None = None,
    variance_inflation: float = 1.0,
    ax: Axes | None = None,
) -> Axes:
    """Draw observed against predicted event probabilities, in groups and as a smooth curve.

    Parameters
    ----------
    y : survival outcome
        The time and event of each patient.
    survival : array
        Each patient's predicted survival probability at `time`.
    time : float
        The time by which events count.
    time_unit : str, optional
        The unit of time, for the labels.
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
    time = check_number("time", time, 0)
    probability = _convert_to_event_probability(survival, len(outcome))
    groups = compute_calibration_groups(outcome, probability, time, variance_inflation)
    ax = style.prepare_axes(ax)
    counts, edges = np.histogram(probability, 50, (0, 1))
    ax.stairs(0.1 * counts / counts.max(), edges, fill=True, color="#D0D0D0", label="Predictions")
    ax.plot([0, 1], [0, 1], "--", label="Perfect calibration", **GUIDE_STYLE)
    ax.vlines(groups["predicted"], groups["lower"], groups["upper"], BLUE, linewidth=1)
    ax.plot(
        groups["predicted"],
        groups["observed"],
        "o",
        color=BLUE,
        ms=5,
        clip_on=False,
        label="Groups (Kaplan-Meier)",
    )
    predicted, observed = fit_calibration_curve(outcome, 1 - probability, time)
    if len(predicted):
        ax.plot(predicted, observed, color=VERMILION, label="Smooth curve")
    xlabel = f"Predicted event probability by {style.format_time(time, time_unit)}"
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel=format_label(xlabel, 52), ylabel="Observed")
    style.add_legend(ax)
    return ax


def roc_curve(
    y: SurvArray,
    risk: ArrayLike | Mapping[str, ArrayLike],
    time: float,
    *,
    time_unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the cumulative/dynamic ROC curve, weighted for censoring.

    Parameters
    ----------
    y : survival outcome
        The time and event of each patient.
    risk : array, or dict of arrays by model name
        Each patient's risk score.
    time : float
        The time by which events count.
    time_unit : str, optional
        The unit of time, for the labels.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the figure.
    """
    time = check_number("time", time, 0)
    cases, controls = (weights[:, 0] for weights in metrics.status_weights(y, time))
    ax = style.prepare_axes(ax)
    for index, (name, values) in enumerate(_name_models(risk).items()):
        rates = compute_roc_curve(cases, controls, check_vector("risk", values, len(cases)))
        ax.plot(*rates, **get_model_style(index, name))
    ax.plot([0, 1], [0, 1], **GUIDE_STYLE)
    ylabel = format_label(f"Sensitivity at {style.format_time(time, time_unit)}")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="1 - specificity", ylabel=ylabel)
    style.add_legend(ax)
    return ax


def decision_curve(
    y: SurvArray,
    survival: ArrayLike | Mapping[str, ArrayLike],
    time: float,
    *,
    time_unit: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the net benefit of treating those whose event probability passes a threshold.

    Parameters
    ----------
    y : survival outcome
        The time and event of each patient.
    survival : array, or dict of arrays by model name
        Each patient's predicted survival probability at `time`.
    time : float
        The time by which events count.
    time_unit : str, optional
        The unit of time, for the labels.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the figure.
    """
    time = check_number("time", time, 0)
    cases, controls = (weights[:, 0] for weights in metrics.status_weights(y, time))
    probabilities = {
        name: _convert_to_event_probability(values, len(cases))
        for name, values in _name_models(survival).items()
    }
    ax = style.prepare_axes(ax)
    for index, (name, probability) in enumerate(probabilities.items()):
        benefit = compute_net_benefit(cases, controls, probability, THRESHOLDS)
        ax.plot(THRESHOLDS, benefit, **get_model_style(index, name))
    treat_all = compute_net_benefit(cases, controls, np.ones(len(cases)), THRESHOLDS)
    ax.plot(THRESHOLDS, treat_all, label="Treat all", **GUIDE_STYLE)
    ax.axhline(0, color="black", linewidth=1, linestyle=":", label="Treat none")
    prevalence = max(float(cases.mean()), 0.01)
    ax.set(xlim=(0, min(1, 4 * prevalence)), ylim=(-0.15 * prevalence, 1.05 * prevalence))
    xlabel = f"Threshold event probability by {style.format_time(time, time_unit)}"
    ax.set(xlabel=format_label(xlabel, 52), ylabel="Net benefit")
    style.add_legend(ax)
    return ax


def _name_models(values: ArrayLike | Mapping[str, ArrayLike]) -> Mapping[str, ArrayLike]:
    return values if isinstance(values, Mapping) else {"Model": values}


def _convert_to_event_probability(survival: Any, patient_count: int) -> Floats:
    values = check_vector("survival", np.squeeze(survival), patient_count)
    raise_for_invalid_rows((values < 0) | (values > 1), "`survival` is outside 0 to 1")
    return 1 - values
