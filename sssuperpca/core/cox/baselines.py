"""Baselines that map a risk score to survival curves: Cox and parametric."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr

from sssuperpca._utils.types import Floats
from sssuperpca.core.cox.regression import compute_cox_residuals
from sssuperpca.core.survival.curves import estimate_survival_curve
from sssuperpca.core.survival.risk_sets import RiskSets, find_run_starts
from sssuperpca.core.survival.target import SurvivalTarget

# Beyond this log cumulative hazard, survival is 0 in double precision.
MAX_LOG_CUMULATIVE_HAZARD = 700.0


def _compute_extreme_value_survival(residual: Floats) -> Floats:
    return np.exp(-np.exp(np.minimum(residual, MAX_LOG_CUMULATIVE_HAZARD)))


DISTRIBUTIONS: dict[str, Callable[[Floats], Floats]] = {
    "weibull": _compute_extreme_value_survival,
    "loglogistic": lambda residual: expit(-residual),
    "lognormal": lambda residual: ndtr(-residual),
}


@dataclass(frozen=True, eq=False)
class CoxBaseline:
    """S(t) = exp(-exp(log_hazard(t) + slope * risk)), stepping down at `times`."""

    times: Floats
    log_hazard: Floats
    follow_up: float
    slope: float = 1.0

    @classmethod
    def from_log_hazard(cls, risk: Floats, sets: RiskSets) -> CoxBaseline:
        """The baseline for training risks that are log relative hazards."""
        times = sets.time[sets.first]
        cumulative = np.logaddexp.accumulate(compute_cox_residuals(risk, sets).log_hazard)
        last_terms = np.append(find_run_starts(times)[1:], len(times)) - 1
        return cls(times[last_terms], cumulative[last_terms], float(sets.time[-1]))

    @classmethod
    def from_kaplan_meier(
        cls, outcome: SurvivalTarget, weights: Floats | None = None
    ) -> CoxBaseline:
        """The curve of a model with no terms."""
        curve = estimate_survival_curve(outcome, weights)
        drops = np.diff(curve.values, prepend=1.0) < 0
        with np.errstate(divide="ignore"):
            log_hazard = np.minimum(np.log(-np.log(curve.values[drops])), MAX_LOG_CUMULATIVE_HAZARD)
        return cls(curve.times[drops], log_hazard, float(curve.times[-1]))

    def compute_survival(self, risk: Floats, times: Floats) -> Floats:
        """Return survival probabilities of shape (len(risk), len(times))."""
        steps = np.searchsorted(self.times, times, side="right")
        log_hazard = np.append(-np.inf, self.log_hazard)[steps]
        return _compute_extreme_value_survival(np.add.outer(self.slope * risk, log_hazard))


@dataclass(frozen=True, eq=False)
class ParametricBaseline:
    """log T = -(slope * risk + shift) + scale * W, for W in the standard `distribution`."""

    distribution: str
    scale: float
    follow_up: float
    slope: float = 1.0
    shift: float = 0.0

    def compute_survival(self, risk: Floats, times: Floats) -> Floats:
        """Return survival probabilities of shape (len(risk), len(times))."""
        with np.errstate(divide="ignore"):
            log_times = np.log(times)
        residuals = np.add.outer(self.slope * risk + self.shift, log_times) / self.scale
        return DISTRIBUTIONS[self.distribution](residuals)


Baseline = CoxBaseline | ParametricBaseline
