"""Calibration and net benefit of predicted event probabilities, under censoring."""

import numpy as np
from scipy.special import ndtri

from sssuperpca._utils.types import Floats, Indices
from sssuperpca.core.survival.curves import LifeTable, StepCurve
from sssuperpca.core.survival.target import SurvivalTarget

MAX_GROUPS = 10
EVENTS_PER_GROUP = 20
THRESHOLDS = np.arange(1, 100) / 100


def compute_group_inflation(variance_inflation: float, group_fraction: float) -> float:
    """Return the variance inflation of a group's survival, given that of contrasts between groups.

    The part of the error that the group shares with the whole cohort is not inflated.
    """
    return group_fraction + (1 - group_fraction) * variance_inflation


def compute_survival_band(
    outcome: SurvivalTarget, variance_inflation: float = 1.0
) -> tuple[StepCurve, StepCurve, StepCurve]:
    """The Kaplan-Meier curve and its 95% confidence band, by Greenwood's log-log variance.

    The bounds are NaN where the curve is 0 or 1.
    """
    table = LifeTable(outcome)
    survival = table.estimate_survival().values
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = np.cumsum(table.events / (table.at_risk * (table.at_risk - table.events)))
        power = np.exp(ndtri(0.975) * np.sqrt(variance_inflation * variance) / -np.log(survival))
        bounds = np.where(np.isnan(power), np.nan, [survival**power, survival ** (1 / power)])
    times = table.times
    return StepCurve(times, survival), StepCurve(times, bounds[0]), StepCurve(times, bounds[1])


def estimate_event_probability(
    outcome: SurvivalTarget, time: float, variance_inflation: float = 1.0
) -> Floats:
    """Estimate P(event by `time`) and its 95% confidence interval; NaN beyond follow-up."""
    band = compute_survival_band(outcome, variance_inflation)
    survival, lower, upper = (curve.evaluate_at(np.array([time]))[0] for curve in band)
    if survival > 0 and time > outcome.time.max():
        return np.full(3, np.nan)
    return 1 - np.array([survival, *((upper, lower) if survival < 1 else (np.nan, np.nan))])


def compute_calibration_groups(
    outcome: SurvivalTarget, probability: Floats, time: float, variance_inflation: float = 1.0
) -> dict[str, Floats]:
    """Compare predicted and observed event probabilities by `time`, in quantile groups.

    There are 3 to 10 groups of equal size, with about 20 events each; ties can merge them.
    """
    n_events = np.count_nonzero(outcome.event & (outcome.time <= time))
    n_groups = int(np.clip(n_events // EVENTS_PER_GROUP, 3, MAX_GROUPS))
    group = np.searchsorted(
        np.quantile(probability, np.arange(1, n_groups) / n_groups), probability
    )
    members = [group == k for k in np.unique(group)]
    inflation = compute_group_inflation(variance_inflation, 1 / len(members))
    observed = np.array(
        [estimate_event_probability(outcome[rows], time, inflation) for rows in members]
    )
    return {
        "patients": np.array([rows.sum() for rows in members]),
        "predicted": np.array([probability[rows].mean() for rows in members]),
        **dict(zip(("observed", "lower", "upper"), observed.T, strict=True)),
    }


def compute_net_benefit(
    case_weights: Floats, control_weights: Floats, probability: Floats, thresholds: Floats
) -> Floats:
    """Compute true positives minus false positives times the threshold's odds, per patient.

    A patient is positive if `probability` is at least the threshold. `case_weights` and
    `control_weights` are inverse probability of censoring weights.
    """
    order = np.argsort(probability)
    first = np.searchsorted(probability[order], thresholds)
    true_positives, false_positives = (
        np.append(np.cumsum(w[order][::-1])[::-1], 0)[first]
        for w in (case_weights, control_weights)
    )
    return (true_positives - false_positives * thresholds / (1 - thresholds)) / len(probability)


def count_at_risk(outcome: SurvivalTarget, times: Floats) -> Indices:
    """Count the patients followed until at least each of `times`."""
    return len(outcome) - np.searchsorted(np.sort(outcome.time), times)
