"""Calibration of a risk score on held-out patients, for models that select features.

A fitting procedure is repeated without each fold. Its held-out scores, each divided by its
standard deviation on its own training rows, give a log hazard ratio per standard deviation and a
baseline. Both then apply to the score that was fitted to all rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, log_ndtr

from sssuperpca._utils.parallel import run_tasks
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.cox.baselines import CoxBaseline, ParametricBaseline
from sssuperpca.core.cox.regression import CoxFit, compute_cox_residuals, fit_adjusted_cox, fit_cox
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget

FOLD_COUNT = 5
# The log prior of the slope b per standard deviation is BARRIER log(b) - SHRINKAGE log(1 + b).
# It keeps b positive, so that the ranking is preserved, and finite under separation.
PRIOR_BARRIER = 0.25
PRIOR_SHRINKAGE = 2.0
LOG_SLOPE_BOUNDS = (-20.0, 3.0)
LOG_PRECISION_BOUNDS = (-10.0, 5.0)
# Keeps exp(w) finite at the trial points of the line search.
MAX_STANDARDIZED_RESIDUAL = 100.0


@dataclass(frozen=True, eq=False)
class HeldOutScores:
    """Standardised held-out scores. A row of the cohort occurs once per repeat of the folds."""

    rows: Indices
    values: Floats
    weights: Floats
    outcome: SurvivalTarget


@dataclass(frozen=True, eq=False)
class CoxCalibration:
    """The log relative hazard is slope * score + clinical.predict(clinical columns)."""

    slope: float
    clinical: CoxFit
    baseline: CoxBaseline

    def assign_slope(self) -> tuple[float, CoxBaseline]:
        """The multiplier of the score's coefficients, and the baseline that goes with it.

        Without clinical terms the slope goes into the baseline, and the coefficients are unchanged.
        With them it cannot: the baseline's slope would shrink the clinical terms too.
        """
        if len(self.clinical.coef):
            return self.slope, self.baseline
        return 1.0, replace(self.baseline, slope=self.slope)


def make_training_masks(
    outcome: SurvivalTarget, weights: Floats | None = None, fold_count: int = FOLD_COUNT
) -> Mask:
    """Folds x rows masks of training rows, balanced in event and time, without random numbers."""
    order = np.lexsort((outcome.time, ~outcome.event))
    if weights is not None:
        order = order[weights[order] > 0]
    folds = np.full(len(outcome), -1)
    folds[order] = np.arange(len(order)) % fold_count
    return np.arange(min(fold_count, len(order)))[:, np.newaxis] != folds


def cross_fit_scores(
    fit_score: Callable[[Mask], Floats],
    outcome: SurvivalTarget,
    training_masks: Mask | None = None,
    *,
    weights: Floats | None = None,
    n_jobs: int | None = 1,
) -> HeldOutScores:
    """Collect standardised held-out scores. A fold that cannot be fitted scores 0.

    Parameters
    ----------
    fit_score : callable
        Maps a training mask to the scores of all rows, centred over all rows.
    outcome : SurvivalTarget
        The validated target.
    training_masks : ndarray of shape (n_folds, n_samples), optional
        By default those of `make_training_masks`.
    weights : ndarray of shape (n_samples,), optional
        Case weights.
    n_jobs : int or None
        The number of parallel workers; -1 uses all cores.

    Returns
    -------
    HeldOutScores
        One entry per fold and held-out row.
    """
    masks = make_training_masks(outcome, weights) if training_masks is None else training_masks
    row_weights = np.ones(len(outcome)) if weights is None else weights

    def score_fold(train: Mask) -> Floats:
        if not outcome[train & (row_weights > 0)].has_comparable_pair():
            return np.zeros(np.count_nonzero(~train))
        score = fit_score(train)
        return score[~train] * _invert_deviation(score, row_weights * train)

    values = np.concatenate(run_tasks(score_fold, list(masks), n_jobs))
    rows = np.nonzero(~masks)[1]
    return HeldOutScores(rows, values, row_weights[rows] / np.bincount(rows)[rows], outcome[rows])


def calibrate_cox(
    held_out: HeldOutScores,
    score: Floats,
    clinical: Floats | None = None,
    weights: Floats | None = None,
) -> CoxCalibration:
    """Fit the slope of `score`, the coefficients of `clinical` and the baseline to `held_out`.

    Parameters
    ----------
    held_out : HeldOutScores
        The result of `cross_fit_scores`.
    score : ndarray of shape (n_samples,)
        The score fitted to all rows.
    clinical : ndarray of shape (n_samples, n_clinical), optional
        Columns that are always in the model.
    weights : ndarray of shape (n_samples,), optional
        Case weights.

    Returns
    -------
    CoxCalibration
        The slope per unit of `score`, the clinical model and the baseline.
    """
    sets = RiskSets(held_out.outcome, held_out.weights)
    columns = np.empty((len(held_out.rows), 0)) if clinical is None else clinical[held_out.rows]

    def compute_gradient(log_slope: float) -> float:
        slope = np.exp(log_slope)
        risk = slope * held_out.values
        if columns.size:
            risk += fit_cox(columns, sets, risk).predict(columns)
        gradient = slope * (compute_cox_residuals(risk, sets).martingale @ held_out.values)
        return float(gradient + _compute_log_prior(log_slope)[1])

    if not held_out.values.any():
        slope = 0.0
    elif compute_gradient(LOG_SLOPE_BOUNDS[1]) >= 0:
        slope = np.exp(LOG_SLOPE_BOUNDS[1])
    else:
        slope = np.exp(brentq(compute_gradient, *LOG_SLOPE_BOUNDS))
    risk = slope * held_out.values
    fit = fit_adjusted_cox(columns, sets, columns.shape[1], risk)
    baseline = CoxBaseline.from_log_hazard(risk + fit.predict(columns), sets)
    return CoxCalibration(float(slope * _invert_deviation(score, weights)), fit, baseline)


def fit_cox_baseline(
    held_out: HeldOutScores, score: Floats, weights: Floats | None = None
) -> CoxBaseline:
    """The baseline, with its slope, for a model whose risk is the centred `score`."""
    return calibrate_cox(held_out, score, weights=weights).assign_slope()[1]


def fit_parametric_baseline(
    held_out: HeldOutScores, score: Floats, intercept: float, distribution: str
) -> ParametricBaseline:
    """The baseline for a model whose risk is `intercept` plus the centred `score`.

    Every event time must be positive.
    """
    observed = held_out.outcome.time > 0
    outcome = held_out.outcome[observed]
    values = held_out.values[observed]
    weights = held_out.weights[observed]
    log_time = np.log(outcome.time)
    mean_log_time = log_time.mean()
    log_time -= mean_log_time
    event_weight = weights @ outcome.event

    def compute_objective(parameters: Floats) -> tuple[float, Floats]:
        log_slope, log_precision, location = parameters
        score_term = np.exp(log_slope) * values
        time_term = np.exp(log_precision) * log_time
        terms, derivatives = _compute_log_likelihood_terms(
            distribution, score_term + time_term + location, outcome.event
        )
        prior, prior_gradient = _compute_log_prior(log_slope)
        derivatives *= weights
        gradient = [
            derivatives @ score_term + prior_gradient,
            derivatives @ time_term + event_weight,
            derivatives.sum(),
        ]
        return -(weights @ terms + event_weight * log_precision + prior), -np.array(gradient)

    log_slope, log_precision, location = minimize(
        compute_objective,
        np.array([-2.0, -np.log1p(log_time.std()), 0.0]),
        jac=True,
        bounds=[LOG_SLOPE_BOUNDS, LOG_PRECISION_BOUNDS, (None, None)],
        options={"ftol": 1e-15, "gtol": 1e-8},
    ).x
    scale = float(np.exp(-log_precision))
    slope = float(scale * np.exp(log_slope) * _invert_deviation(score)) if values.any() else 0.0
    shift = float(scale * location - mean_log_time - slope * intercept)
    return ParametricBaseline(distribution, scale, float(outcome.time.max()), slope, shift)


def _compute_log_likelihood_terms(
    distribution: str, residual: Floats, event: Mask
) -> tuple[Floats, Floats]:
    """The log density (events) or log survival (censored) at `residual`, and its derivative."""
    if distribution == "weibull":
        hazard = np.exp(np.minimum(residual, MAX_STANDARDIZED_RESIDUAL))
        excess = np.maximum(residual - MAX_STANDARDIZED_RESIDUAL, 0)
        return event * residual - hazard * (1 + excess), event - hazard
    if distribution == "loglogistic":
        terms = event * residual - (1 + event) * np.logaddexp(0, residual)
        return terms, event - (1 + event) * expit(residual)
    log_density = -(residual**2 + np.log(2 * np.pi)) / 2
    log_survival = log_ndtr(-residual)
    terms = np.where(event, log_density, log_survival)
    return terms, -np.where(event, residual, np.exp(log_density - log_survival))


def _compute_log_prior(log_slope: float) -> tuple[float, float]:
    """The log prior of the slope, and its derivative with respect to `log_slope`."""
    value = PRIOR_BARRIER * log_slope - PRIOR_SHRINKAGE * np.logaddexp(0, log_slope)
    return value, PRIOR_BARRIER - PRIOR_SHRINKAGE * expit(log_slope)


def _invert_deviation(score: Floats, weights: Floats | None = None) -> float:
    """1 / the weighted standard deviation of `score`, or 0 if it is constant."""
    if not np.ptp(score if weights is None else score[weights > 0]):
        return 0.0
    deviation = score - np.average(score, weights=weights)
    return float(np.average(deviation**2, weights=weights) ** -0.5)
