"""Multivariable Cox regression, and univariate scores and fits for many columns."""

from dataclasses import dataclass, replace

import numpy as np

from sssuperpca._kernels import load_kernel
from sssuperpca._utils.scaling import invert_nonzero, iterate_column_blocks, standardize_columns
from sssuperpca._utils.types import Floats, Mask
from sssuperpca._utils.validation import check_memory
from sssuperpca.core.survival.risk_sets import RiskSets

MAX_ITERATIONS = 30
TOLERANCE = 1e-10
# A larger remaining Newton step, in standard deviations, marks a coefficient as diverging.
MAX_CONVERGED_STEP = 1e-4
# The prior standard deviation of the log hazard ratio across a diverging column's range.
PRIOR_SD = 1.5
UNIVARIATE_BLOCK_CELLS = 2**22


@dataclass(frozen=True, eq=False)
class CoxFit:
    """A fitted Cox model, in the units of its columns.

    A column that is constant, or a combination of earlier ones, is `aliased` and has
    coefficient 0. One whose likelihood rises without limit is `diverging`, and stays finite.
    """

    coef: Floats
    covariance: Floats
    center: Floats
    log_likelihood: float
    null_log_likelihood: float
    score_test: float
    n_iterations: int
    aliased: Mask
    diverging: Mask
    shrunk: bool = False

    @property
    def standard_errors(self) -> Floats:
        variances = np.diagonal(self.covariance)
        return np.sqrt(np.where(variances > 0, variances, np.nan))

    @property
    def likelihood_ratio(self) -> float:
        return 2 * (self.log_likelihood - self.null_log_likelihood)

    def predict(self, X: Floats) -> Floats:
        return (X - self.center) @ self.coef


def fit_cox(
    X: Floats,
    sets: RiskSets,
    offset: Floats | None = None,
    ridge: float | Floats = 0.0,
    max_iterations: int = MAX_ITERATIONS,
) -> CoxFit:
    """Maximise the ridge-penalised partial likelihood by Newton's method.

    Parameters
    ----------
    X : ndarray of shape (row_count, column_count)
        One row for each input row of `sets`, in input order.
    sets : RiskSets
        The risk sets and case weights.
    offset : ndarray, optional
        A fixed term of the linear predictor, per input row.
    ridge : float or ndarray
        The penalty is `ridge` / 2 times each squared standardised coefficient.
    max_iterations : int
        The maximum number of Newton steps.

    Returns
    -------
    CoxFit
        The fit, in the units of `X`.
    """
    n = len(sets)
    p = X.shape[1]
    _check_row_count(X, sets)
    check_memory(8 * p * (4 * n + 3 * p), f"A Cox model with {p:,} columns")
    scaled = standardize_columns(X[sets.order], sets.weight, ddof=0)
    penalties = np.full(p, ridge, np.float64)
    fit = load_kernel("cox").fit_model(
        scaled.values.T, sets, sets.sort_rows(offset), penalties, max_iterations, TOLERANCE
    )
    inverse_scale = invert_nonzero(scaled.scale)
    has_no_information = (np.diagonal(fit["covariance"]) == 0) | ~scaled.varies
    return CoxFit(
        coef=fit["coef"] * inverse_scale,
        covariance=fit["covariance"] * inverse_scale * inverse_scale[:, np.newaxis],
        center=scaled.center,
        log_likelihood=fit["log_likelihood"],
        null_log_likelihood=fit["null_log_likelihood"],
        score_test=fit["score_test"],
        n_iterations=fit["n_iterations"],
        aliased=has_no_information & (fit["coef"] == 0),
        diverging=(np.abs(fit["remaining_step"]) > MAX_CONVERGED_STEP)
        | (has_no_information & (fit["coef"] != 0)),
    )


def fit_adjusted_cox(
    X: Floats, sets: RiskSets, n_clinical: int, offset: Floats | None = None
) -> CoxFit:
    """Fit a Cox model, with a weak normal prior on each clinical coefficient that diverges.

    A rare category without events would otherwise get a survival probability of 1.

    Parameters
    ----------
    X : ndarray of shape (row_count, column_count)
        One row for each input row of `sets`, in input order.
    sets : RiskSets
        The risk sets and case weights.
    n_clinical : int
        The number of leading columns of `X` that are clinical.
    offset : ndarray, optional
        A fixed term of the linear predictor, per input row.

    Returns
    -------
    CoxFit
        The fit. Its `shrunk` is True if the prior was applied.
    """
    fit = fit_cox(X, sets, offset)
    needs_prior = fit.diverging & (np.arange(X.shape[1]) < n_clinical)
    if not needs_prior.any():
        return fit
    ridge = needs_prior * (np.ptp(X, axis=0) * invert_nonzero(X.std(axis=0)) / PRIOR_SD) ** 2
    shrunk = fit_cox(X, sets, offset, ridge)
    return replace(shrunk, diverging=shrunk.diverging | needs_prior, shrunk=True)


@dataclass(frozen=True, eq=False)
class CoxResiduals:
    """The state of a Cox model at a given linear predictor."""

    log_likelihood: float
    martingale: Floats  # per input row, times its weight
    log_hazard: Floats  # per term of the risk sets, at a predictor of 0


def compute_cox_residuals(eta: Floats, sets: RiskSets) -> CoxResiduals:
    """Evaluate the partial likelihood at a linear predictor.

    Parameters
    ----------
    eta : ndarray
        The linear predictor of each input row of `sets`.
    sets : RiskSets
        The risk sets and case weights.

    Returns
    -------
    CoxResiduals
        The log likelihood, martingale residuals and baseline log hazards.
    """
    _check_row_count(eta, sets)
    log_likelihood, expected, log_hazard = load_kernel("cox").compute_residuals(
        sets, sets.sort_rows(eta)
    )
    return CoxResiduals(
        log_likelihood, sets.restore_order(sets.event_weight - expected), log_hazard
    )


def compute_cox_scores(
    X: Floats, sets: RiskSets, offset: Floats | None = None
) -> tuple[Floats, Floats]:
    """Compute each column's score U and information I at a coefficient of 0.

    Parameters
    ----------
    X : ndarray of shape (row_count, column_count)
        One row for each input row of `sets`, in input order.
    sets : RiskSets
        The risk sets and case weights.
    offset : ndarray, optional
        A fixed term of the linear predictor, per input row.

    Returns
    -------
    score, root_information : ndarray
        U and sqrt(I).
    """
    score, root_information, _ = _compute_univariate(X, sets, offset, fit=False)
    return score, root_information


def compute_cox_z(X: Floats, sets: RiskSets, offset: Floats | None = None) -> Floats:
    """Compute each column's score statistic, which does not depend on its unit.

    Parameters
    ----------
    X : ndarray of shape (row_count, column_count)
        One row for each input row of `sets`, in input order.
    sets : RiskSets
        The risk sets and case weights.
    offset : ndarray, optional
        A fixed term of the linear predictor, per input row.

    Returns
    -------
    ndarray
        U / sqrt(I), or 0 for a constant column.
    """
    score, root_information = compute_cox_scores(X, sets, offset)
    return score * invert_nonzero(root_information)


@dataclass(frozen=True, eq=False)
class UnivariateFits:
    """One Cox model per column. A constant column has coefficient 0 and z 0."""

    coef: Floats
    standard_errors: Floats
    z: Floats
    diverging: Mask


def fit_univariate_cox(X: Floats, sets: RiskSets, offset: Floats | None = None) -> UnivariateFits:
    """Fit one Cox model to each column.

    Parameters
    ----------
    X : ndarray of shape (row_count, column_count)
        One row for each input row of `sets`, in input order.
    sets : RiskSets
        The risk sets and case weights.
    offset : ndarray, optional
        A fixed term of the linear predictor, per input row.

    Returns
    -------
    UnivariateFits
        One estimate per column.
    """
    coef, root_information, remaining_step = _compute_univariate(X, sets, offset, fit=True)
    errors = np.where(root_information > 0, invert_nonzero(root_information), np.nan)
    return UnivariateFits(
        coef, errors, coef * root_information, (remaining_step != 0) & (coef != 0)
    )


def _compute_univariate(X: Floats, sets: RiskSets, offset: Floats | None, *, fit: bool) -> Floats:
    _check_row_count(X, sets)
    result = np.empty((3, X.shape[1]))
    offset = sets.sort_rows(offset)
    for block in iterate_column_blocks(X, UNIVARIATE_BLOCK_CELLS):
        result[:, block] = load_kernel("cox").compute_univariate(X[:, block], sets, offset, fit)
    return result


def _check_row_count(values: Floats, sets: RiskSets) -> None:
    if len(values) != sets.input_row_count or not len(sets):
        raise ValueError(
            f"Got {len(values)} rows; expected {sets.input_row_count}, of which at least one "
            f"must have positive weight ({len(sets)} do)."
        )
