"""Estimates by centre from leave-one-centre-out validation, and their weighted summary."""

import numpy as np
from scipy.special import stdtr, stdtrit

from sssuperpca._utils.types import Floats
from sssuperpca.study.intervals import MIN_EVENTS, Interval

PRIOR_EVENT_COUNT = 10
"""A centre's variance is shrunk towards the pooled one, as if by this many further events."""


def combine_centres(
    estimates: Floats,
    standard_errors: Floats,
    event_counts: Floats,
    patient_counts: Floats,
    level: float = 0.95,
) -> Interval:
    """Combine the centres by DerSimonian and Laird's random-effects model.

    Each centre's model is trained on the others, so without a signal the estimates are positively
    correlated: perfectly so for two centres. The variance of the summary includes that covariance.
    """
    is_scored = ~np.isnan(estimates) & (event_counts > 0)
    values, events = estimates[is_scored], event_counts[is_scored]
    if not len(values):
        return Interval(np.nan, np.nan, np.nan, np.nan, 0)
    variances = _shrink_variances(np.nan_to_num(standard_errors[is_scored]) ** 2, events)
    if not variances.all():
        mean = float(np.average(values, weights=events))
        limit = mean if events.sum() >= MIN_EVENTS and not np.ptp(values) else np.nan
        return Interval(mean, limit, limit, np.nan, len(values))
    between_variance = _estimate_between_variance(values, variances)
    weights = 1 / (variances + between_variance)
    weights /= weights.sum()
    mean = float(weights @ values)
    if events.sum() < MIN_EVENTS:
        return Interval(mean, np.nan, np.nan, np.nan, len(values))
    odds = (patient_counts / (patient_counts.sum() - patient_counts))[is_scored]
    loadings = weights * np.sqrt(variances * odds)
    covariance = loadings.sum() ** 2 - loadings @ loadings
    error = float(np.sqrt(weights**2 @ (variances + between_variance) + covariance))
    degrees_of_freedom = events.sum() - 1
    margin = float(stdtrit(degrees_of_freedom, (1 + level) / 2)) * error
    p_value = float(2 * stdtr(degrees_of_freedom, -abs(mean) / error))
    return Interval(mean, mean - margin, mean + margin, p_value, len(values))


def _shrink_variances(variances: Floats, event_counts: Floats) -> Floats:
    """A tiny centre's bootstrap variance can be near 0, which would give it all the weight."""
    per_event = variances * event_counts
    pooled = np.average(per_event, weights=event_counts)
    shrunk = (event_counts * per_event + PRIOR_EVENT_COUNT * pooled) / (
        event_counts + PRIOR_EVENT_COUNT
    )
    return shrunk / event_counts


def _estimate_between_variance(values: Floats, variances: Floats) -> float:
    if len(values) < 2:
        return 0.0
    precisions = 1 / variances
    heterogeneity = precisions @ (values - np.average(values, weights=precisions)) ** 2
    scale = precisions.sum() - precisions @ precisions / precisions.sum()
    return max(0.0, float((heterogeneity - len(values) + 1) / scale))
