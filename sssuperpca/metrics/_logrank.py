"""The log-rank test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from sssuperpca._utils.types import Floats, SurvArray
from sssuperpca._utils.validation import (
    raise_for_invalid_rows,
)
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.metrics._common import align_to_outcome, warn_undefined


@dataclass(frozen=True, eq=False)
class LogRank:
    """The result of `logrank`.

    Parameters
    ----------
    statistic, p_value : float
        The chi-squared statistic and its p-value.
    df : int
        The degrees of freedom.
    groups : list
        The group labels, sorted.
    observed, expected : ndarray of shape (n_groups,)
        The observed and expected event counts.
    z : float
        For two groups, the signed square root of `statistic`: positive if the second group has more
        events than expected. Otherwise NaN.
    """

    statistic: float
    p_value: float
    df: int
    groups: list[Any]
    observed: Floats
    expected: Floats
    z: float


def logrank(y: SurvArray, groups: ArrayLike) -> LogRank:
    """Test whether survival differs between groups, with the log-rank test.

    Parameters
    ----------
    y : structured array of shape (n_samples,)
        The survival target, from `Surv`.
    groups : array-like of shape (n_samples,)
        Each patient's group label.

    Returns
    -------
    LogRank
        The statistic is NaN, with a `FitWarning`, if no event time has two groups at risk.

    References
    ----------
    Mantel (1966). Evaluation of survival data and two new rank order statistics arising in its
    consideration. Cancer Chemotherapy Reports 50, 163-170.

    Examples
    --------
    >>> from sssuperpca import Surv, metrics
    >>> y = Surv([1, 2, 3, 4], [1, 1, 0, 1])
    >>> round(metrics.logrank(y, ["b", "b", "a", "a"]).statistic, 3)
    2.882
    """
    import pandas as pd

    outcome = check_outcome(y)
    groups = align_to_outcome("groups", groups, y)
    if np.shape(groups) != (len(outcome),):
        raise ValueError(f"groups has shape {np.shape(groups)}, for {len(outcome):,} patients.")
    codes, labels = pd.factorize(pd.Series(groups), sort=True)
    raise_for_invalid_rows(codes < 0, "groups is missing")
    times, event_counts = np.unique(outcome.time[outcome.event], return_counts=True)
    group_times = [np.sort(outcome.time[codes == code]) for code in range(len(labels))]
    at_risk = np.array([len(group) - np.searchsorted(group, times) for group in group_times])
    total_at_risk = at_risk.sum(axis=0)
    at_risk_fraction = at_risk / total_at_risk
    hypergeometric_factor = (
        event_counts * (total_at_risk - event_counts) / np.maximum(total_at_risk - 1, 1)
    )
    observed = np.bincount(codes, outcome.event, len(labels)).astype(np.float64)
    expected = at_risk_fraction @ event_counts
    covariance = (
        np.diag(at_risk_fraction @ hypergeometric_factor)
        - (at_risk_fraction * hypergeometric_factor) @ at_risk_fraction.T
    )
    compared = np.flatnonzero(np.diagonal(covariance) > 1e-12)[1:]
    excess_events = (observed - expected)[compared]
    statistic = np.nan
    if len(compared):
        statistic = excess_events @ np.linalg.solve(
            covariance[np.ix_(compared, compared)], excess_events
        )
    else:
        warn_undefined("The log-rank statistic is NaN: no event time has two groups at risk.")
    return LogRank(
        statistic=float(statistic),
        p_value=float(chdtrc(len(compared), statistic)),
        df=len(compared),
        groups=labels.tolist(),
        observed=observed,
        expected=expected,
        z=float(np.copysign(statistic**0.5, excess_events.sum())) if len(labels) == 2 else np.nan,
    )
