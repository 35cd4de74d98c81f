"""A smooth calibration curve for censored outcomes (Austin, Harrell and van Klaveren, 2020)."""

import numpy as np
from scipy.interpolate import CubicSpline

from sssuperpca._utils.types import Floats
from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.core.cox.regression import fit_cox
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget

MIN_PROBABILITY = 1e-15
MIN_EVENT_COUNT = 10
KNOT_QUANTILES = (0.1, 0.5, 0.9)
POINT_COUNT = 49


def convert_to_log_hazard(survival: Floats) -> Floats:
    """Return log(-log S), which is finite also where S is 0 or 1."""
    return np.log(-np.log(np.clip(survival, MIN_PROBABILITY, 1 - MIN_PROBABILITY)))


def censor_at(outcome: SurvivalTarget, time: float) -> SurvivalTarget:
    return SurvivalTarget(np.minimum(outcome.time, time), outcome.event & (outcome.time <= time))


def fit_calibration_curve(
    outcome: SurvivalTarget, survival: Floats, time: float
) -> tuple[Floats, Floats]:
    """Return predicted and observed event probabilities, from the 2nd to the 98th percentile.

    The observed ones come from a Cox model on a restricted cubic spline of log(-log S), with
    follow-up censored at `time`. Both are empty with too few events or distinct predictions.
    """
    censored = censor_at(outcome, time)
    log_hazard = convert_to_log_hazard(survival)
    knots = np.quantile(log_hazard, KNOT_QUANTILES)
    if censored.n_events < MIN_EVENT_COUNT or np.diff(knots).min() < 1e-6:
        return np.empty(0), np.empty(0)
    spline = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")

    def expand_basis(values: Floats) -> Floats:
        inner = np.clip(values, knots[0], knots[-1])
        return spline(inner) + spline(inner, 1) * (values - inner)[:, np.newaxis]

    risk_sets = RiskSets(censored)
    basis = expand_basis(log_hazard)
    fit = fit_cox(basis, risk_sets)
    if fit.diverging.any():
        return np.empty(0), np.empty(0)
    baseline = CoxBaseline.from_log_hazard(fit.predict(basis), risk_sets)
    grid = np.quantile(log_hazard, np.linspace(0.02, 0.98, POINT_COUNT))
    observed = baseline.compute_survival(fit.predict(expand_basis(grid)), np.array([time]))
    return -np.expm1(-np.exp(grid)), 1 - observed[:, 0]
