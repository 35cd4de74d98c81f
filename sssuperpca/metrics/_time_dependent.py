"""The Brier score and the AUC at given times."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sssuperpca._utils.types import Floats, SurvArray
from sssuperpca._utils.validation import (
    check_times,
    check_vector,
    convert_to_floats,
    raise_for_invalid_rows,
)
from sssuperpca.core.survival import curves
from sssuperpca.core.survival.concordance import compute_inverse_weights
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.metrics._common import align_to_outcome, check_patient_time_matrix, warn_undefined


def status_weights(
    y: SurvArray, times: ArrayLike, train: SurvArray | None = None
) -> tuple[Floats, Floats]:
    """Compute inverse probability of censoring weights of each patient's status at `times`.

    As in R's `survival::brier`, a patient censored at t is event-free at t. One censored earlier
    has weight 0 in both arrays.

    Parameters
    ----------
    y : structured array of shape (n_samples,)
        The survival target, from `Surv`.
    times : float or array-like of shape (n_times,)
        The evaluation times.
    train : structured array, optional
        The survival target from which to estimate the censoring distribution G; by default `y`.

    Returns
    -------
    cases : ndarray of shape (n_samples, n_times)
        1 / G(T-) for a patient with an event at T <= t, and otherwise 0.
    controls : ndarray of shape (n_samples, n_times)
        1 / G(t-) for a patient who is event-free at t, and otherwise 0.

    References
    ----------
    Graf, Schmoor, Sauerbrei and Schumacher (1999). Assessment and comparison of prognostic
    classification schemes for survival data. Statistics in Medicine 18, 2529-2545.

    Examples
    --------
    >>> from sssuperpca import Surv, metrics
    >>> y = Surv([1, 2, 3, 4], [1, 1, 0, 1])
    >>> cases, controls = metrics.status_weights(y, 3.5)
    >>> cases.ravel().tolist(), controls.ravel().tolist()
    ([1.0, 1.0, 0.0, 0.0], [0.0, 0.0, 0.0, 2.0])
    """
    outcome = check_outcome(y)
    time_grid = check_times(times)
    censoring = curves.estimate_censoring_curve(
        outcome if train is None else check_outcome(train, "train")
    )
    time = outcome.time[:, np.newaxis]
    event = outcome.event[:, np.newaxis]
    uncensored = censoring.evaluate_before(time_grid)
    if (is_beyond_follow_up := (time_grid > outcome.time.max()) & (uncensored == 0)).any():
        raise ValueError(
            f"Time {time_grid[is_beyond_follow_up].min():g} is beyond the last follow-up, "
            f"{outcome.time.max():g}."
        )
    cases = event & (time <= time_grid)
    controls = (time >= time_grid) & ~cases
    return (
        compute_inverse_weights(cases.astype(np.float64), censoring.evaluate_before(time), time),
        compute_inverse_weights(controls.astype(np.float64), uncensored, time_grid),
    )


def brier_score(
    y: SurvArray, survival: ArrayLike, times: ArrayLike, train: SurvArray | None = None
) -> Floats:
    """Compute the Brier score: the censoring-weighted mean squared error of survival probabilities.

    Parameters
    ----------
    y : structured array of shape (n_samples,)
        The survival target, from `Surv`.
    survival : array-like of shape (n_samples, n_times)
        Predicted survival probabilities.
    times : float or array-like of shape (n_times,)
        The evaluation times.
    train : structured array, optional
        The survival target from which to estimate the censoring distribution G; by default `y`.

    Returns
    -------
    ndarray of shape (n_times,)
        The score at each time. Lower is better; a constant prediction of 0.5 scores 0.25.

    References
    ----------
    Graf, Schmoor, Sauerbrei and Schumacher (1999). Assessment and comparison of prognostic
    classification schemes for survival data. Statistics in Medicine 18, 2529-2545.

    Examples
    --------
    >>> from sssuperpca import Surv, metrics
    >>> y = Surv([1, 2, 3, 4], [1, 1, 0, 1])
    >>> metrics.brier_score(y, [0.1, 0.3, 0.7, 0.9], 2.5).round(3).tolist()
    [0.05]
    """
    cases, controls = status_weights(y, times, train)
    survival = align_to_outcome("survival", survival, y)
    predicted = check_patient_time_matrix("survival", survival, cases.shape)
    raise_for_invalid_rows(
        ((predicted < 0) | (predicted > 1)).any(axis=1), "survival is outside 0 to 1"
    )
    return (cases * predicted**2 + controls * (1 - predicted) ** 2).mean(axis=0)


def integrated_brier_score(
    y: SurvArray, survival: ArrayLike, times: ArrayLike, train: SurvArray | None = None
) -> float:
    """Average the Brier score from the first to the last of `times`, by the trapezoid rule.

    Parameters
    ----------
    y : structured array of shape (n_samples,)
        The survival target, from `Surv`.
    survival : array-like of shape (n_samples, n_times)
        Predicted survival probabilities.
    times : array-like of shape (n_times,)
        At least two evaluation times, in increasing order.
    train : structured array, optional
        The survival target from which to estimate the censoring distribution G; by default `y`.

    Returns
    -------
    float
        The time-averaged score. Lower is better.

    References
    ----------
    Graf, Schmoor, Sauerbrei and Schumacher (1999). Assessment and comparison of prognostic
    classification schemes for survival data. Statistics in Medicine 18, 2529-2545.

    Examples
    --------
    >>> from sssuperpca import Surv, metrics
    >>> y = Surv([1, 2, 3, 4], [1, 1, 0, 1])
    >>> round(metrics.integrated_brier_score(y, [[0.5, 0.5]] * 4, [1.5, 2.5]), 3)
    0.25
    """
    time_grid = check_times(times)
    if len(time_grid) < 2 or (np.diff(time_grid) <= 0).any():
        raise ValueError("`times` must hold at least two times, in increasing order.")
    return float(
        np.trapezoid(brier_score(y, survival, time_grid, train), time_grid)
        / (time_grid[-1] - time_grid[0])
    )


def cumulative_auc(
    y: SurvArray, risk: ArrayLike, times: ArrayLike, train: SurvArray | None = None
) -> Floats:
    """Compute the cumulative/dynamic area under the ROC curve.

    It is the probability that a patient with an event by time t has a higher risk than one who is
    event-free at t.

    Parameters
    ----------
    y : structured array of shape (n_samples,)
        The survival target, from `Surv`.
    risk : array-like of shape (n_samples,) or (n_samples, n_times)
        Risk scores, optionally one for each time. Higher means an earlier event.
    times : float or array-like of shape (n_times,)
        The evaluation times.
    train : structured array, optional
        The survival target from which to estimate the censoring distribution G; by default `y`.

    Returns
    -------
    ndarray of shape (n_times,)
        The AUC at each time. NaN, with a `FitWarning`, at a time without cases or controls.

    References
    ----------
    Uno, Cai, Tian and Wei (2007). Evaluating prediction rules for t-year survivors with censored
    regression models. Journal of the American Statistical Association 102, 527-537.

    Examples
    --------
    >>> from sssuperpca import Surv, metrics
    >>> y = Surv([1, 2, 3, 4], [1, 1, 0, 1])
    >>> metrics.cumulative_auc(y, [4, 2, 1, 3], 2.5).tolist()
    [0.75]
    """
    cases, controls = status_weights(y, times, train)
    risks = convert_to_floats("risk", align_to_outcome("risk", risk, y))
    if risks.ndim == 1:
        ranks = [_compute_dense_ranks(check_vector("risk", risks, len(cases)))] * cases.shape[1]
    else:
        ranks = [
            _compute_dense_ranks(column)
            for column in check_patient_time_matrix("risk", risks, cases.shape).T
        ]
    areas = np.full(len(ranks), np.nan)
    for k, rank in enumerate(ranks):
        case_weight = np.bincount(rank, cases[:, k])
        control_weight = np.bincount(rank, controls[:, k])
        if case_weight.any() and control_weight.any():
            concordant = case_weight @ (np.cumsum(control_weight) - control_weight / 2)
            areas[k] = concordant / case_weight.sum() / control_weight.sum()
    if n_missing := np.isnan(areas).sum():
        warn_undefined(f"The AUC is NaN at {n_missing} of the times: no cases or no controls.")
    return areas


def _compute_dense_ranks(values: Floats) -> Any:
    return np.unique(values, return_inverse=True)[1]
