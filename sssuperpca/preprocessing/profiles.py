"""Robust column statistics, which tell a change of unit or order from a cohort's natural shift."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from sssuperpca._utils.scaling import compute_column_quantiles, iterate_column_blocks
from sssuperpca._utils.types import Floats, Indices

MAX_SAMPLED_ROWS = 128
MAX_LAYOUT_COLUMNS = 1000
# Real patients have single values thousands of times the usual, so two rows prove nothing.
MIN_BATCH_SIZE = 3
MIN_DISTRIBUTION_SIZE = 10
MIN_SPREAD_SIZE = 20
MIN_LOG_SPREAD_RATIO = 1.7
# For n values, the log10 of the median magnitude may differ from training by
# MIN_LOG_RATIO + log_sd * (SHIFT_LOG_SDS + SAMPLING_LOG_SDS / sqrt(n)).
MIN_LOG_RATIO = 0.9
SHIFT_LOG_SDS = 1.5
SAMPLING_LOG_SDS = 5.0
# A subgroup, such as the smallest tumours, displaces many columns, and a unit error only a few.
# So a displacement must also exceed a multiple of this quantile of the others in its direction.
SUBGROUP_QUANTILE = 0.95
SUBGROUP_MULTIPLIER = 2.6
MIN_SUBGROUP_WIDTH = 20
MIN_SUBGROUP_LOG_SD = 0.1
MAX_SUBGROUP_OUTLIER_FRACTION = 0.3
# In a normal column, |mean| / interdecile range from which no value is near 0.
MIN_OFFSET_RATIO = 1.7
NORMAL_INTERDECILE_RANGE = 2.563
NORMAL_LOG_SD = 0.5
MAX_LOGNORMAL_VARIATION = 2.0
MIN_MATCHED_FRACTION = 0.8
MAX_COLUMN_DISTANCE = 10.0
MIN_REORDERED_DISTANCE = 3.5


@dataclass(frozen=True, eq=False)
class Profile:
    """Statistics of each variable.

    `location` is the mean of the 10th, 50th and 90th percentiles, and `spread` the interdecile
    range. `log_magnitude` and `log_sd` are the median and standard deviation of log10 |x| over
    the values that are not 0; the first is NaN if there are none.
    """

    location: Floats
    spread: Floats
    log_magnitude: Floats
    log_sd: Floats
    is_approximate: bool = False

    def select_variables(self, variables: Indices) -> Profile:
        return Profile(
            self.location[variables],
            self.spread[variables],
            self.log_magnitude[variables],
            self.log_sd[variables],
            self.is_approximate,
        )


@dataclass(frozen=True, eq=False)
class Layout:
    """The `location` and `spread` of an array's columns at `positions`, used or not."""

    positions: Indices
    row_count: int
    location: Floats
    spread: Floats


def sample_rows(values: Floats) -> Floats:
    """Return a view of at most MAX_SAMPLED_ROWS evenly spaced rows."""
    return values[:: -(-len(values) // MAX_SAMPLED_ROWS)]


def compute_profile(sample: Floats, min_count: int = MIN_DISTRIBUTION_SIZE) -> Profile:
    """Profile the columns, ignoring NaN. A magnitude needs `min_count` values that are not 0."""
    log_magnitude = np.full(sample.shape[1], np.nan)
    log_sd = np.zeros(sample.shape[1])
    for block in iterate_column_blocks(sample):
        magnitudes = np.abs(sample[:, block])
        is_counted = magnitudes > 0
        counts = is_counted.sum(axis=0)
        logs = np.log10(np.where(is_counted, magnitudes, np.nan))
        median = compute_column_quantiles(logs, [0.5])[0]
        squares = np.where(is_counted, logs - median, 0) ** 2
        log_magnitude[block] = np.where(counts >= min_count, median, np.nan)
        log_sd[block] = np.sqrt(squares.sum(axis=0) / np.maximum(counts - 1, 1))
    return Profile(*_compute_location_and_spread(sample), log_magnitude.round(2), log_sd.round(2))


def approximate_profile(mean: Floats, standard_deviation: Floats) -> Profile:
    """Derive a profile from two moments: lognormal if the mean dominates, and otherwise normal."""
    with np.errstate(all="ignore"):
        variation = standard_deviation / np.abs(mean)
        is_lognormal = variation < MAX_LOGNORMAL_VARIATION
        log_variance = np.log1p(variation**2)
        median = np.abs(mean) * np.exp(-log_variance / 2)
        magnitude = np.where(is_lognormal, median, np.hypot(mean, standard_deviation))
        log_magnitude = np.where(magnitude > 0, np.log10(magnitude), np.nan)
        # The moments of a heavy-tailed column understate the spread of its logarithm.
        lognormal_sd = np.sqrt(log_variance) / np.log(10) * np.maximum(variation, 1) ** 0.5
    return Profile(
        location=np.where(is_lognormal, mean, 0.0),
        spread=NORMAL_INTERDECILE_RANGE * standard_deviation,
        log_magnitude=log_magnitude.round(2),
        log_sd=np.where(is_lognormal, lognormal_sd, NORMAL_LOG_SD).round(2),
        is_approximate=True,
    )


def find_rescaled_columns(profile: Profile, sample: Floats) -> Floats:
    """Return each column's log10 ratio to training where it implies another unit, and else 0."""
    batch = compute_profile(sample, min_count=MIN_BATCH_SIZE)
    counts = np.count_nonzero(np.abs(sample) > 0, axis=0)
    noise = 1 / np.sqrt(np.maximum(counts, 1))
    is_centred = np.abs(profile.location) < profile.spread / 2
    # A unit preserves `log_sd`, whereas a subgroup from a heavy tail increases it.
    log_sd = np.maximum.reduce([profile.log_sd, batch.log_sd, NORMAL_LOG_SD * is_centred])
    tolerance = MIN_LOG_RATIO + (SHIFT_LOG_SDS + SAMPLING_LOG_SDS * noise) * log_sd
    log_ratio = batch.log_magnitude - profile.log_magnitude

    # A few values may be near 0 by chance, unless training had none there.
    is_distribution = counts >= MIN_DISTRIBUTION_SIZE
    if profile.is_approximate:
        has_lower_limit = is_distribution & (profile.location != 0)
    else:
        is_offset = np.abs(profile.location) > MIN_OFFSET_RATIO * profile.spread
        has_lower_limit = is_distribution | is_offset
    upper_factor = _compute_subgroup_factor(log_ratio / tolerance)
    lower_factor = _compute_subgroup_factor(-log_ratio / tolerance)
    factors = np.where(log_ratio > 0, upper_factor, lower_factor)
    tolerance *= np.where(log_sd > MIN_SUBGROUP_LOG_SD, factors, 1.0)
    is_rescaled = (log_ratio > tolerance) | (has_lower_limit & (log_ratio < -tolerance))
    result = np.where(is_rescaled, log_ratio, 0.0)
    if profile.is_approximate:
        return result

    # After centring, as by a scaler in a Pipeline, a smaller unit shows only in the spread.
    tested = np.flatnonzero(
        is_centred & (batch.spread > 0) & (counts >= MIN_SPREAD_SIZE) & ~is_rescaled
    )
    # The whole range is compared, since most values of a skewed column can be nearly equal.
    ranges = np.nanmax(sample[:, tested], axis=0) - np.nanmin(sample[:, tested], axis=0)
    log_ratio = np.log10(ranges) - np.log10(profile.spread[tested])
    # Values near 0 are the lower tail of an uncentred column, which the magnitude has tested.
    is_collapsed = ranges < np.abs(batch.location[tested]) / 2
    is_collapsed &= log_ratio < -MIN_LOG_SPREAD_RATIO * lower_factor
    result[tested] = np.where(is_collapsed, log_ratio, 0.0)
    return result


def _compute_subgroup_factor(displacements: Floats) -> float:
    """Return the factor on the tolerance for positive `displacements`, log ratio / tolerance."""
    displacements = displacements[np.isfinite(displacements)]
    # The columns beyond the tolerance are excluded, so that unit errors cannot mask each other.
    tolerated = displacements[(displacements > 0) & (displacements <= 1)]
    if len(displacements) < MIN_SUBGROUP_WIDTH or not len(tolerated):
        return 1.0
    if np.mean(np.abs(displacements) > 1) > MAX_SUBGROUP_OUTLIER_FRACTION:
        return 1.0
    return max(1.0, SUBGROUP_MULTIPLIER * float(np.quantile(tolerated, SUBGROUP_QUANTILE)))


def compute_layout(values: Floats) -> Layout:
    """Summarise the first MAX_LAYOUT_COLUMNS columns of a training array."""
    sample = sample_rows(values)[:, :MAX_LAYOUT_COLUMNS]
    sample = np.where(np.isfinite(sample), sample, np.nan)
    return Layout(np.arange(sample.shape[1]), len(sample), *_compute_location_and_spread(sample))


def find_reordered_columns(layout: Layout, sample: Floats) -> Indices:
    """Return the positions of columns that match each other's training distributions, if any.

    A shifted cohort has columns that differ from training too, but few that match another's.
    """
    if len(sample) < MIN_DISTRIBUTION_SIZE:
        return np.arange(0)
    location, spread = _compute_location_and_spread(sample)
    noise = np.sqrt(1 / len(sample) + 1 / layout.row_count)
    # The largest distance that arises by chance grows with the number of columns.
    tolerance = 0.6 + noise * (3 + np.log(len(layout.positions)))
    distance = _compute_distance(location, spread, layout.location, layout.spread)
    is_observed = np.count_nonzero(~np.isnan(sample), axis=0) >= MIN_DISTRIBUTION_SIZE
    displaced = np.flatnonzero(is_observed & (distance > tolerance))
    if len(displaced) < 2:
        return np.arange(0)
    distances = _compute_distance(
        location[displaced, np.newaxis],
        spread[displaced, np.newaxis],
        layout.location[displaced],
        layout.spread[displaced],
    )
    distances = np.minimum(distances, MAX_COLUMN_DISTANCE)
    assigned = distances[linear_sum_assignment(distances)]
    is_permutation = (assigned < 0.2 + 2 * noise).mean() >= MIN_MATCHED_FRACTION
    # A cohort that is both shifted and reordered matches loosely, but far better than in order.
    is_far = np.median(np.diagonal(distances)) > max(MIN_REORDERED_DISTANCE, 3 * assigned.mean())
    return layout.positions[displaced] if is_permutation or is_far else np.arange(0)


def _compute_location_and_spread(sample: Floats) -> tuple[Floats, Floats]:
    quantiles = compute_column_quantiles(sample, [0.1, 0.5, 0.9])
    return quantiles.mean(axis=0), quantiles[2] - quantiles[0]


def _compute_distance(
    location: Floats, spread: Floats, training_location: Floats, training_spread: Floats
) -> Floats:
    """Return the difference in location, in units of the larger spread, plus the |log| ratio."""
    larger = np.maximum(spread, training_spread)
    smaller = np.minimum(spread, training_spread)
    difference = np.abs(location - training_location)
    with np.errstate(all="ignore"):
        shift = np.where(difference > 0, difference / larger, 0.0)
        return shift + np.where(smaller > 0, np.log(larger / smaller), 0.0)
