"""Discrete time intervals, for the models that predict one value per interval."""

from itertools import pairwise

import numpy as np

from sssuperpca._utils.types import Floats
from sssuperpca.core.survival.curves import LifeTable
from sssuperpca.core.survival.target import SurvivalTarget


def compute_interval_edges(outcome: SurvivalTarget, count: int) -> Floats:
    """Return 0 and the ends of up to `count` intervals with equal numbers of events."""
    times = outcome.time[outcome.event]
    ends = np.quantile(times, np.arange(1, count + 1) / count, method="inverted_cdf")
    return np.unique([0, *ends] if times.max() > 0 else [0, outcome.time.max() or 1.0])


def interpolate_curves(survival: Floats, edges: Floats, times: Floats) -> Floats:
    """Interpolate curves linearly between the intervals' ends, and hold them after the last."""
    weights = np.array([np.interp(times, edges, unit) for unit in np.eye(len(edges))])
    return np.clip(weights[0] + survival @ weights[1:], 0, 1)


def compute_pseudo_values(outcome: SurvivalTarget, edges: Floats) -> Floats:
    """Return patients x intervals pseudo-values; NaN for a patient not at risk at the start."""
    values = np.full((len(outcome), len(edges) - 1), np.nan)
    for k, (start, end) in enumerate(pairwise(edges)):
        at_risk = (outcome.time > start) | (k == 0)
        if at_risk.any():
            values[at_risk, k] = compute_jackknife_values(outcome[at_risk], end)
    return values


def compute_jackknife_values(outcome: SurvivalTarget, time: float) -> Floats:
    """Return n S - (n - 1) S_i, where S_i is Kaplan-Meier's S(time) without patient i."""
    table = LifeTable(outcome)
    events = table.events * (table.times <= time)
    others_at_risk = np.maximum(table.at_risk - 1, 1)
    # Leaving a patient out changes the factors up to their own time, and none after it.
    product_before = np.append(1.0, np.cumprod(np.maximum(1 - events / others_at_risk, 0)))
    product_from = np.append(np.cumprod((1 - events / table.at_risk)[::-1])[::-1], 1.0)
    time_index = np.searchsorted(table.times, outcome.time)
    other_events = events[time_index] - (outcome.event & (outcome.time <= time))
    leave_one_out = (
        product_before[time_index]
        * (1 - other_events / others_at_risk[time_index])
        * product_from[time_index + 1]
    )
    return len(outcome) * product_from[0] - (len(outcome) - 1) * leave_one_out
