"""Harrell's and Uno's concordance indices."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sssuperpca._utils.alignment import align_rows, get_row_labels
from sssuperpca._utils.types import SurvArray
from sssuperpca._utils.validation import (
    check_number,
    check_vector,
    check_weights,
)
from sssuperpca.core.survival import curves
from sssuperpca.core.survival.concordance import Concordance
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.metrics._common import align_to_outcome, warn_undefined


def harrell_c(y: SurvArray, risk: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Compute Harrell's concordance index.

    An event is comparable with every later time, and with a censoring at the same time. Tied risks
    count one half.

    Parameters
    ----------
    y : structured array of shape (n_samples,)
        The survival target, from `Surv`.
    risk : array-like of shape (n_samples,)
        Risk scores. Higher means an earlier event.
    sample_weight : array-like of shape (n_samples,), optional
        Non-negative case weights.

    Returns
    -------
    float
        The fraction of comparable pairs that are concordant. NaN, with a `FitWarning`, if no pair
        is comparable.

    References
    ----------
    Harrell, Califf, Pryor, Lee and Rosati (1982). Evaluating the yield of medical tests. JAMA 247,
    2543-2546.

    Examples
    --------
    >>> from sssuperpca import Surv, metrics
    >>> y = Surv([1, 2, 3, 4], [1, 1, 0, 1])
    >>> round(metrics.harrell_c(y, [4, 2, 1, 3]), 3)
    0.8
    """
    return _compute_concordance(y, risk, sample_weight)


def uno_c(
    y: SurvArray,
    risk: ArrayLike,
    tau: float | None = None,
    train: SurvArray | None = None,
    *,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute Uno's concordance index, which weights each event by 1 / G(t-)^2.

    Parameters
    ----------
    y : structured array of shape (n_samples,)
        The survival target, from `Surv`.
    risk : array-like of shape (n_samples,)
        Risk scores. Higher means an earlier event.
    tau : float, optional
        The truncation time. Later events count only as survivors.
    train : structured array, optional
        The survival target from which to estimate the censoring distribution G; by default `y`.
    sample_weight : array-like of shape (n_samples,), optional
        Non-negative case weights.

    Returns
    -------
    float
        The weighted fraction of comparable pairs that are concordant. NaN, with a `FitWarning`, if
        no pair is comparable.

    References
    ----------
    Uno, Cai, Pencina, D'Agostino and Wei (2011). On the C-statistics for evaluating overall
    adequacy of risk prediction procedures with censored survival data. Statistics in Medicine 30,
    1105-1117.

    Examples
    --------
    >>> from sssuperpca import Surv, metrics
    >>> y = Surv([1, 2, 3, 4], [1, 1, 0, 1])
    >>> round(metrics.uno_c(y, [4, 2, 1, 3], tau=1.5), 3)
    1.0
    """
    return _compute_concordance(
        y,
        risk,
        sample_weight,
        uno=True,
        tau=None if tau is None else check_number("tau", tau, 0),
        censoring=None
        if train is None
        else curves.estimate_censoring_curve(check_outcome(train, "train")),
    )


def horizon(y: SurvArray) -> float:
    """Find the last event time t with G(t-) >= 0.2, for use as `tau` in `uno_c`.

    Parameters
    ----------
    y : structured array of shape (n_samples,)
        The survival target, from `Surv`.

    Returns
    -------
    float
        That time, or the first event time if none qualifies.

    References
    ----------
    Uno, Cai, Pencina, D'Agostino and Wei (2011). On the C-statistics for evaluating overall
    adequacy of risk prediction procedures with censored survival data. Statistics in Medicine 30,
    1105-1117. It truncates the index at a time with G > 0; the threshold 0.2 is this package's.

    Examples
    --------
    >>> from sssuperpca import Surv, metrics
    >>> y = Surv([1, 2, 3, 4], [1, 1, 0, 1])
    >>> metrics.horizon(y)
    4.0
    """
    return curves.compute_horizon(check_outcome(y))


def _compute_concordance(
    y: SurvArray, risk: ArrayLike, sample_weight: Any, **options: Any
) -> float:
    outcome = check_outcome(y)
    risk = align_to_outcome("risk", risk, y)
    if get_row_labels(y) is None:
        sample_weight = align_rows("sample_weight", sample_weight, get_row_labels(risk), "risk")
    sample_weight = align_to_outcome("sample_weight", sample_weight, y)
    risks = check_vector("risk", risk, len(outcome))
    weights = check_weights("sample_weight", sample_weight, len(outcome))
    value = Concordance(outcome, weights=weights, **options).compute_index(risks)
    if np.isnan(value):
        warn_undefined("The concordance is NaN: no pair of patients is comparable.", stacklevel=4)
    return value
