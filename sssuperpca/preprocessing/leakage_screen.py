"""Select the few columns of a wide table that the leakage rules need to test.

The screen makes one pass over all rows for correlations and missing values, and examines the
order and the ties in a sample of rows. It decides nothing: the rules use all rows.
"""

import numpy as np

from sssuperpca._utils.scaling import iterate_column_blocks
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.survival.target import SurvivalTarget

SAMPLE_ROWS_PER_STATUS = 32
MIN_SAMPLE_ROWS = 8
MIN_RECORD_FRACTION = 0.28
MIN_CHI_SQUARED = 20.0
SAMPLE_BLOCK_CELLS = 2**17


def screen_columns(values: Floats, outcome: SurvivalTarget) -> tuple[Indices, int]:
    """Return the indices of the candidate columns, and the number of discrete columns."""
    projections, missing_counts = _project_columns(values, outcome)
    observed_counts = len(values) - missing_counts.sum(axis=0)
    by_event, by_time = projections[:2] ** 2
    chi_squared = by_event + (projections[2:] ** 2).sum(axis=0)
    is_associated = chi_squared > np.minimum(MIN_CHI_SQUARED, 0.6 * observed_counts)
    may_be_time = by_time > np.clip(0.4 * observed_counts, 4, 9) + 0.1 * observed_counts
    # Missing values dilute a projection, by an amount that depends on which rows they are in.
    min_copy = np.where(observed_counts < len(values), 0.7, 0.96) * observed_counts
    is_candidate = (by_time > min_copy) | (by_event > 0.94 * min_copy)
    is_candidate |= _screen_missingness(missing_counts, outcome)

    event_rows = _sample_rows(outcome.time, outcome.event)
    censored_rows = _sample_rows(outcome.time, ~outcome.event)
    rows = np.concatenate([event_rows, censored_rows])
    discrete_count = 0
    for columns in iterate_column_blocks(
        np.broadcast_to(0, (len(rows), values.shape[1])), SAMPLE_BLOCK_CELLS
    ):
        sample = np.ascontiguousarray(values[:, columns][rows])
        events, censored = np.split(sample, [len(event_rows)])
        is_discrete, separates = _screen_ties(events, censored)
        discrete_count += int(is_discrete.sum())
        is_candidate[columns] |= separates | _screen_order(events, censored, is_associated[columns])
        is_candidate[columns] |= _screen_order_without_extremes(sample, len(event_rows))
    indices = np.flatnonzero(may_be_time & ~is_candidate)
    if len(indices):
        is_candidate[indices] = _screen_time_ratios(values, indices, outcome.time)
        rows = _sample_rows(outcome.time, np.ones_like(outcome.event))
        ordered = values[rows][:, indices]
        is_candidate[indices] |= _screen_envelope(ordered * np.sign(projections[1, indices]))
    return np.flatnonzero(is_candidate), discrete_count


def _sample_rows(time: Floats, mask: Mask) -> Indices:
    """Return rows of `mask` that are evenly spaced in time order."""
    rows = np.flatnonzero(mask)
    rows = rows[np.argsort(time[rows], kind="stable")]
    count = min(len(rows), SAMPLE_ROWS_PER_STATUS)
    return rows[np.linspace(0, len(rows) - 1, count).astype(np.intp)]


def _project_columns(values: Floats, outcome: SurvivalTarget) -> tuple[Floats, Floats]:
    """Return z-scores of correlation (4 x columns) and missing counts by status (2 x columns).

    The targets are the event, the time, and the rank of the time within each status.
    """
    statuses = np.array([outcome.event, ~outcome.event], dtype=np.float64)
    ranks = np.searchsorted(np.sort(outcome.time), outcome.time)
    mean_ranks = statuses @ ranks / np.maximum(1, statuses.sum(axis=1))
    targets = np.vstack([statuses[0], outcome.time, statuses * (ranks - mean_ranks[:, np.newaxis])])
    targets -= targets.mean(axis=1, keepdims=True)
    targets = np.nan_to_num(targets / targets.std(axis=1, keepdims=True))
    targets = np.vstack([targets, np.ones(len(values))])
    products = np.empty((len(targets), values.shape[1]))
    squares = np.empty(values.shape[1])
    missing_counts = np.zeros((2, values.shape[1]))
    for columns in iterate_column_blocks(values):
        block = values[:, columns]
        products[:, columns] = targets @ block
        squares[columns] = np.einsum("ij,ij->j", block, block)
        uncentered = products[-1, columns] ** 2 / len(values)
        # Centre explicitly where a value is missing, or where the mean would cancel the variance.
        inexact = np.flatnonzero(~(uncentered <= (1 - 1e-8) * squares[columns]))
        squares[columns] -= uncentered
        if len(inexact):
            centered = block[:, inexact]
            is_missing = ~np.isfinite(centered)
            np.putmask(centered.T, is_missing.T, 0.0)
            indices = columns.start + inexact
            counts = statuses @ is_missing
            centered -= centered.sum(axis=0) / np.maximum(1, len(values) - counts.sum(axis=0))
            np.putmask(centered.T, is_missing.T, 0.0)
            missing_counts[:, indices] = counts
            products[:, indices] = targets @ centered
            squares[indices] = np.einsum("ij,ij->j", centered, centered)
    return products[:-1] / np.sqrt(np.where(squares > 0, squares, np.inf)), missing_counts


def _screen_missingness(missing_counts: Floats, outcome: SurvivalTarget) -> Mask:
    """Select columns whose missing or observed values nearly all have one status."""
    totals = np.array([[outcome.n_events], [len(outcome) - outcome.n_events]])
    is_candidate = np.zeros(missing_counts.shape[1], dtype=np.bool_)
    indices = np.flatnonzero(missing_counts.any(axis=0))
    for counts in (missing_counts[:, indices], totals - missing_counts[:, indices]):
        size = counts.sum(axis=0)
        fraction = totals[0] / len(outcome)
        variance = size * (1 - size / len(outcome)) * fraction * (1 - fraction)
        is_associated = (counts[0] - size * fraction) ** 2 > MIN_CHI_SQUARED * variance
        is_candidate[indices] |= is_associated & (counts.min(axis=0) <= 0.1 * size)
    return is_candidate


def _count_true(mask: Mask) -> Floats:
    """Count by column. A sample has fewer than 256 rows, and byte sums are several times faster."""
    return np.asarray(mask.view(np.uint8).sum(axis=0, dtype=np.uint8), dtype=np.float64)


def _screen_ties(events: Floats, censored: Floats) -> tuple[Mask, Mask]:
    """Select discrete columns, and those with ties within a status but few between statuses."""
    tie_counts = sum(_count_true(rows[1:] == rows[:-1]) for rows in (events, censored))
    within = np.asarray(tie_counts) / max(1, len(events) + len(censored) - 2)
    is_discrete = within >= 0.15
    separates = np.zeros_like(is_discrete)
    if is_discrete.any() and len(events) and len(censored):
        pair_indices = np.arange(4 * SAMPLE_ROWS_PER_STATUS)
        first = pair_indices % len(events)
        second = (7 * (pair_indices // len(events)) - pair_indices) % len(censored)
        between = _count_true(events[first] == censored[second]) / len(pair_indices)
        separates = is_discrete & (between <= 0.2 * within)
    return is_discrete, separates


def _screen_order(events: Floats, censored: Floats, is_associated: Mask) -> Mask:
    """Select columns that are nearly monotonic in time, or constant, within a status."""
    is_candidate = np.zeros_like(is_associated)
    for rows in (events, censored):
        if len(rows) >= min(MIN_SAMPLE_ROWS, max(len(events), len(censored))):
            increases = _count_true(rows[1:] > rows[:-1])
            decreases = _count_true(rows[1:] < rows[:-1])
            reversals = np.minimum(increases, decreases)
            changes = increases + decreases
            is_candidate |= is_associated & (reversals <= 2 + 0.05 * changes)
            is_candidate |= changes >= 7 + 6 * reversals
    return is_candidate


def _screen_order_without_extremes(sample: Floats, event_count: int) -> Mask:
    """Select columns that are monotonic in time, but for a repeated minimum or maximum."""
    is_extreme = (sample == np.fmin.reduce(sample)) | (sample == np.fmax.reduce(sample))
    counts = _count_true(is_extreme)
    is_candidate = (counts > 3) & (counts < len(sample) - MIN_SAMPLE_ROWS)
    if is_candidate.any():
        masked = np.where(is_extreme[:, is_candidate], np.nan, sample[:, is_candidate])
        is_associated = np.zeros(masked.shape[1], dtype=np.bool_)
        is_candidate[is_candidate] = _screen_order(
            masked[:event_count], masked[event_count:], is_associated
        )
    return is_candidate


def _screen_envelope(ordered: Floats) -> Mask:
    """Select columns that often exceed all their values at earlier times."""
    record_counts = _count_true(ordered[1:] > np.fmax.accumulate(ordered)[:-1])
    return record_counts >= MIN_RECORD_FRACTION * len(ordered)


def _screen_time_ratios(values: Floats, indices: Indices, time: Floats) -> Mask:
    """Select columns whose ratio to the time has a spike at its maximum, or is at most 1."""
    distinct, rows = np.unique(time, return_index=True)
    # Rounding dominates the ratio at short times.
    rows = rows[distinct > distinct[len(distinct) // 4]]
    if not len(rows):
        return np.zeros(len(indices), dtype=np.bool_)
    rows = rows[:: max(1, len(rows) // (2 * SAMPLE_ROWS_PER_STATUS))]
    ratios = values.T[np.ix_(indices, rows)] / time[rows]
    ratios.sort(axis=1)
    last = np.count_nonzero(~np.isnan(ratios), axis=1) - 1
    levels = np.array([0.05, 0.8, 0.93])
    quantile_indices = np.multiply.outer(last, levels).astype(np.intp)
    low, middle, high = np.take_along_axis(ratios, quantile_indices, axis=1).T
    has_spike = (high > 0) & (middle >= 0.96 * high)
    return np.asarray((low >= 0) & (has_spike | ((high <= 1) & (high > 0.6))))
