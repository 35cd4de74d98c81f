"""Test whether one column is a function of the follow-up time, or is bounded by it."""

from bisect import bisect_right
from collections.abc import Iterator
from heapq import heappushpop

import numpy as np
from scipy.special import gammaln, rel_entr

from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.preprocessing.leakage_evidence import (
    COPY_CORRELATION,
    MAX_EXCEPTION_FRACTION,
    MIN_COPY_LEVELS,
    MIN_ORDER_EVIDENCE,
    MIN_STATUS_EVIDENCE,
    ColumnTest,
    Match,
    compute_correlation,
    compute_log_binomial,
    compute_rank_correlation,
    compute_table_evidence,
    describe_exceptions,
    get_min_order_evidence,
)

MIN_EQUAL_FRACTION = 0.25
MIN_EQUAL_LEVELS = 8
MAX_PLATEAU_FRACTION = 0.1
MIN_ENVELOPE_LEVELS = 25
MIN_EARLY_CENSORED_COUNT = 4


def match_time(test: ColumnTest, values: Floats, outcome: SurvivalTarget) -> Match | None:
    """Match a monotonic function of the time: a copy, a coarsened time or a landmark status."""
    time = outcome.time
    copy: Match = "time_copy", "is the time itself, possibly on another scale"
    level_count = len(np.unique(values))
    time_count = len(np.unique(time))
    rank_correlation = 0.0 if test.is_nominal else compute_rank_correlation(values, time)
    if (
        rank_correlation > 0.99
        and (correlation := compute_correlation(values, time)) > COPY_CORRELATION
    ):
        degrees = min(level_count, time_count) - 2
        evidence = -degrees / 2 * np.log(max(1 - correlation**2, 1e-15))
        # One very long time can produce the correlation by itself.
        is_short = time <= np.quantile(time, 0.75)
        if compute_correlation(values[is_short], time[is_short]) > 0.999 and test.is_significant(
            evidence
        ):
            return copy
    for signed in (values, -values):
        for rows in _select_ordered_rows(signed, outcome):
            exception_count = _count_order_exceptions(test, signed[rows], outcome[rows])
            if exception_count is None:
                continue
            is_fine = level_count >= MIN_COPY_LEVELS or level_count == time_count
            if rows.all() and is_fine and not exception_count:
                return copy
            subject = "time" if rows.all() else "time of the event"
            kind = "a threshold on" if level_count == 2 else "a monotonic function of"
            return (
                "time_function",
                f"is {kind} the {subject}{describe_exceptions(exception_count)}",
            )
    # No baseline feature predicts the censoring times as well as the event times.
    censored = ~outcome.event
    if (
        rank_correlation > 0.99
        and len(np.unique(time[censored])) >= MIN_COPY_LEVELS
        and compute_rank_correlation(values[censored], time[censored]) > 0.98
    ):
        return "time_function", f"has rank correlation {rank_correlation:.3f} with the time"
    # Censoring at one time has no order, but a feature is not capped at that time either.
    if (
        rank_correlation > 0.8
        and min(outcome.n_events, len(outcome) - outcome.n_events) >= MIN_COPY_LEVELS
        and time_count >= MIN_COPY_LEVELS
        and (correlation := compute_correlation(values, time)) > 0.998
        and compute_rank_correlation(values[~censored], time[~censored]) > 0.99
    ):
        return "time_function", f"has correlation {correlation:.3f} with the time"
    return None


def _select_ordered_rows(values: Floats, outcome: SurvivalTarget) -> Iterator[Mask]:
    """Yield all rows, then all but those censored before a landmark, then only the events."""
    yield np.ones(len(values), dtype=np.bool_)
    event = outcome.event
    if 0 < outcome.n_events < len(outcome):
        early_count = int(np.count_nonzero(values[event] < values.max()))
        yield event | (outcome.time > np.sort(outcome.time[event])[max(0, early_count - 1)])
        yield event


def _count_order_exceptions(
    test: ColumnTest, values: Floats, outcome: SurvivalTarget
) -> int | None:
    """Return how many rows are out of time order; None if the order is not significant."""
    time = outcome.time
    _, level_counts = np.unique(values, return_counts=True)
    _, time_codes, time_counts = np.unique(time, return_inverse=True, return_counts=True)
    # Different values at one time are due to rounding of the time, unless many rows share that
    # time or it is the first: then they count as exceptions in a column with few levels.
    is_strict = (time_codes == 0) | (time_counts[time_codes] > len(time) / 10)
    is_strict &= len(level_counts) < max(MIN_COPY_LEVELS, len(time) / 2)
    order = np.lexsort((np.where(is_strict, -values, values), time))
    ordered = values[order]
    max_exceptions = MAX_EXCEPTION_FRACTION * (len(values) - level_counts.max())
    if len(level_counts) < 2 or np.count_nonzero(ordered[1:] < ordered[:-1]) > max_exceptions:
        return None
    rows = order[_find_longest_nondecreasing(ordered.tolist())]
    exception_count = len(values) - len(rows)
    search_cost = gammaln(len(level_counts) + 1) if test.is_nominal else 0.0
    evidence = compute_table_evidence(values[rows], time[rows]) - search_cost
    evidence -= compute_log_binomial(len(values), exception_count)
    minimum = get_min_order_evidence(len(level_counts), exception_count)
    if not exception_count and _follows_censoring(test, values, outcome):
        minimum = MIN_STATUS_EVIDENCE
    is_match = exception_count <= max_exceptions and test.is_significant(evidence, minimum)
    return exception_count if is_match else None


def _follows_censoring(test: ColumnTest, values: Floats, outcome: SurvivalTarget) -> bool:
    """Return whether patients censored early have low levels, or are the ones without a value.

    A baseline feature cannot predict censoring, so less evidence from the order is enough.
    """
    is_early = values < values.max()
    if np.count_nonzero(is_early & ~outcome.event) >= MIN_EARLY_CENSORED_COUNT:
        return True
    missing = test.outcome[np.isnan(test.values)]
    return (
        len(missing) >= MIN_EARLY_CENSORED_COUNT
        and not missing.n_events
        and bool(missing.time.max() <= outcome.time[~is_early].min())
    )


def _find_longest_nondecreasing(values: list[float]) -> list[int]:
    """Return the indices of a longest non-decreasing subsequence, in descending order."""
    tails: list[float] = []
    lengths = []
    for value in values:
        length = bisect_right(tails, value)
        tails[length : length + 1] = [value]
        lengths.append(length)
    indices: list[int] = []
    for index in reversed(range(len(values))):
        if lengths[index] == len(tails) - 1 - len(indices):
            indices.append(index)
    return indices


def match_other_endpoint(test: ColumnTest, values: Floats, outcome: SurvivalTarget) -> Match | None:
    """Match a time that does not exceed follow-up and often equals it, in any unit."""
    is_positive = (values > 0) & (outcome.time > 0)
    if test.is_nominal or len(np.unique(values[is_positive])) < MIN_EQUAL_LEVELS:
        return None
    if np.mean(values < 0) > MAX_EXCEPTION_FRACTION:
        return None
    times = outcome.time[is_positive]
    positive = values[is_positive]
    value_step = _estimate_resolution(positive)
    time_step = _estimate_resolution(times)
    # Each row allows an interval of unit ratios. The estimate is in the most intervals.
    lower = np.sort((positive - value_step) / (times + time_step))
    upper = np.sort((positive + value_step) / np.maximum(times - time_step, times / 2))
    ratio = lower[np.argmax(np.arange(len(lower)) - np.searchsorted(upper, lower))]
    for scale, tolerance in ((1.0, 0.0), (ratio, value_step + ratio * time_step)):
        follow_up = scale * times
        margin = tolerance * 1.001 + 1e-9 * positive
        is_equal = np.abs(positive - follow_up) <= margin
        excess_count = int(np.count_nonzero(positive > follow_up + margin))
        equal_fraction = is_equal.mean()
        if (
            excess_count > MAX_EXCEPTION_FRACTION * len(times)
            or equal_fraction < MIN_EQUAL_FRACTION
            or len(np.unique(positive[is_equal])) < MIN_EQUAL_LEVELS
        ):
            continue
        follow_up.sort()
        match_counts = np.searchsorted(follow_up, positive + margin, side="right")
        match_counts -= np.searchsorted(follow_up, positive - margin)
        # A strong feature multiplies the rate of approximate matches, so the rate is inflated.
        expected = min(equal_fraction, (3 if tolerance else 1) * match_counts.mean() / len(times))
        divergence = rel_entr([equal_fraction, 1 - equal_fraction], [expected, 1 - expected]).sum()
        if test.is_significant(len(times) * divergence, MIN_STATUS_EVIDENCE):
            unit = " after a change of unit" if abs(scale - 1) > 0.05 else ""
            return "other_endpoint", (
                f"equals the time{unit} in {int(is_equal.sum()):,} rows and never exceeds it"
                f"{describe_exceptions(excess_count)}"
            )
    return _match_bounded_time(test, positive, times)


def match_time_envelope(test: ColumnTest) -> Match | None:
    """Match another endpoint on any monotonic scale, such as a logarithm or a z-score.

    Rows in which it equals the time form a monotonic curve, and all other rows are below that
    curve. A baseline feature scatters to both sides, and above it for censored patients.
    """
    _, codes, counts = np.unique(test.values, return_inverse=True, return_counts=True)
    # A saturated feature's maximum would be a curve with all other rows below it.
    rows = ~np.isnan(test.values) & (counts[codes] <= MAX_PLATEAU_FRACTION * len(codes))
    if test.is_nominal or rows.sum() < MIN_ENVELOPE_LEVELS:
        return None
    values = test.values[rows]
    time = test.outcome.time[rows]
    if np.median(values[time >= np.median(time)]) < np.median(values):
        values = -values
    order = np.lexsort((values, time))
    values = values[order]
    time = time[order]
    for outlier_count in (1, int(MAX_EXCEPTION_FRACTION * len(values))):
        curve = _find_upper_envelope(values, outlier_count)
        level_count = min(len(np.unique(values[curve])), len(np.unique(time[curve])))
        successors = np.searchsorted(curve, np.arange(len(values)))
        excess_count = int(np.count_nonzero(values > np.append(values[curve], np.inf)[successors]))
        below_count = len(values) - len(curve) - excess_count
        evidence = gammaln(level_count + 1) - compute_log_binomial(len(values), level_count)
        if (
            level_count >= max(MIN_ENVELOPE_LEVELS, MIN_EQUAL_FRACTION * len(np.unique(values)))
            and excess_count <= min(MAX_EXCEPTION_FRACTION * len(values), below_count / 8)
            and test.is_significant(evidence, MIN_ORDER_EVIDENCE)
        ):
            return "other_endpoint", (
                f"is a monotonic function of the time in {len(curve):,} rows, and corresponds to "
                f"an earlier time in the others{describe_exceptions(excess_count)}"
            )
    return None


def _find_upper_envelope(values: Floats, outlier_count: int) -> Indices:
    """Return a non-decreasing subsequence of values with at most `outlier_count` larger before."""
    largest = [-np.inf] * (outlier_count + 1)
    is_high = []
    for value in values.tolist():
        is_high.append(value >= largest[0])
        heappushpop(largest, value)
    indices = np.flatnonzero(is_high)
    return indices[_find_longest_nondecreasing(values[indices].tolist())[::-1]]


def _estimate_resolution(values: Floats) -> float:
    """Return the smallest difference between distinct values, which bounds the rounding error."""
    return float(np.diff(np.unique(values)).min(initial=values.max()))


def _match_bounded_time(test: ColumnTest, values: Floats, time: Floats) -> Match | None:
    """Match the time of an intermediate event, which approaches follow-up but never exceeds it."""
    is_bounded = values <= time
    exception_count = len(time) - int(is_bounded.sum())
    if exception_count > MAX_EXCEPTION_FRACTION * len(time) or np.mean(values > 0.7 * time) < 0.1:
        return None
    values = values[is_bounded]
    time = time[is_bounded]
    # The probability that a random pairing keeps each value within its follow-up.
    used_counts = np.arange(len(values))
    eligible_counts = len(time) - np.searchsorted(np.sort(time), np.sort(values)[::-1])
    evidence = np.log((len(time) - used_counts) / (eligible_counts - used_counts)).sum()
    if test.is_significant(evidence, get_min_order_evidence(2, exception_count)):
        detail = f"approaches the time but never exceeds it{describe_exceptions(exception_count)}"
        return "other_endpoint", detail
    return None
