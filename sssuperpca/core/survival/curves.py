"""Kaplan-Meier curves of survival and of censoring, and the horizon that follow-up supports."""

from dataclasses import dataclass

import numpy as np

from sssuperpca._utils.types import Floats
from sssuperpca.core.survival.risk_sets import find_run_starts
from sssuperpca.core.survival.target import SurvivalTarget

MIN_UNCENSORED_FRACTION = 0.2
YEAR_LENGTHS = {"days": 365.0, "weeks": 52.0, "months": 12.0}


@dataclass(frozen=True, eq=False)
class StepCurve:
    """A curve that starts at 1 and takes `values[k]` from `times[k]` on."""

    times: Floats
    values: Floats

    def evaluate_at(self, times: Floats) -> Floats:
        """Return the right-continuous values at `times`."""
        return np.append(1.0, self.values)[np.searchsorted(self.times, times, side="right")]

    def evaluate_before(self, times: Floats) -> Floats:
        """Return the left limits at `times`."""
        return np.append(1.0, self.values)[np.searchsorted(self.times, times, side="left")]


class LifeTable:
    """The weights at risk, of events and of censorings at each distinct time.

    `order` puts the rows in time order, and `counts` is the number of rows at each time.
    """

    def __init__(self, outcome: SurvivalTarget, weights: Floats | None = None) -> None:
        self.order = np.argsort(outcome.time)
        self.outcome = outcome[self.order]
        self.weight = np.ones(len(outcome)) if weights is None else weights[self.order]
        self.times = self.outcome.time
        self.events = self.weight * self.outcome.event
        exits = self.weight
        starts = find_run_starts(self.times)
        self.counts = np.append(starts[1:], len(outcome)) - starts
        if len(starts) < len(outcome):
            self.times = self.times[starts]
            self.events = np.add.reduceat(self.events, starts)
            exits = np.add.reduceat(exits, starts)
        self.censored = exits - self.events
        self.at_risk = np.cumsum(exits[::-1])[::-1]

    def estimate_survival(self) -> StepCurve:
        """Return the Kaplan-Meier estimate S(t)."""
        return self._compute_product_limit(self.events, self.at_risk)

    def estimate_censoring(self, *, events_first: bool = True) -> StepCurve:
        """G(t), the probability of staying uncensored beyond t."""
        exposed = self.at_risk - self.events if events_first else self.at_risk
        return self._compute_product_limit(self.censored, exposed)

    def get_uncensored_before(self) -> Floats:
        """G(t-) for each row, in time order."""
        before = np.append(1.0, self.estimate_censoring().values[:-1])
        return before if len(before) == len(self.order) else np.repeat(before, self.counts)

    def _compute_product_limit(self, exits: Floats, exposed: Floats) -> StepCurve:
        hazard = exits / np.maximum(exposed, np.maximum(exits, 1e-300))
        return StepCurve(self.times, np.cumprod(1 - hazard, dtype=np.float64))


def estimate_survival_curve(outcome: SurvivalTarget, weights: Floats | None = None) -> StepCurve:
    """Return the Kaplan-Meier estimate of the survival function."""
    return LifeTable(outcome, weights).estimate_survival()


def estimate_censoring_curve(outcome: SurvivalTarget) -> StepCurve:
    """Return the reverse Kaplan-Meier estimate of the censoring distribution G."""
    return LifeTable(outcome).estimate_censoring()


def compute_horizon(outcome: SurvivalTarget) -> float:
    """The last event time with G(t-) >= 0.2, or the first event time if there is none."""
    table = LifeTable(outcome)
    time = table.outcome.time
    event = table.outcome.event
    if not event.any():
        raise ValueError("There is no horizon without events: every patient is censored.")
    # The margin keeps a fraction of exactly one fifth from being lost to rounding.
    supported = event & (table.get_uncensored_before() >= MIN_UNCENSORED_FRACTION * (1 - 1e-12))
    return float(time[supported][-1] if supported.any() else time[event][0])
