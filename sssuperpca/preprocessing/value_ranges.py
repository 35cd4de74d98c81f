"""The range of plausible values of a clinical variable, derived from aggregate statistics."""

import numpy as np

from sssuperpca._utils.types import Floats
from sssuperpca.preprocessing.profiles import MIN_BATCH_SIZE, Profile

MAX_Z_SCORE = 10.0
MAX_LOG_Z_SCORE = 4.0
MAX_FLAG_Z_SCORE = 10.0
# A measurement such as age is never near 0 if its mean is this many standard deviations above 0.
MIN_ZERO_Z_SCORE = 4.5
MIN_BATCH_ZERO_Z_SCORE = 3.0
NEAR_ZERO_FRACTION = 0.1
# A variable with a smaller mean may be an ordinal code, for which 0 is valid.
MIN_MEASUREMENT_MEAN = 10.0


def compute_value_range(
    values: Floats, mean: Floats, standard_deviation: Floats, profile: Profile
) -> tuple[Floats, Floats]:
    """Return the lower and upper limit of each column of `values`, from its training statistics."""
    # For a rare flag, the variance over the distance of the mean from the mode is the flag's size.
    offset = np.abs(mean - profile.location)
    is_flag = (profile.spread == 0) & (offset > 0)
    step = np.divide(standard_deviation**2, offset, out=np.zeros(len(mean)), where=is_flag)
    margin = MAX_Z_SCORE * np.clip(step, standard_deviation, MAX_FLAG_Z_SCORE * standard_deviation)
    low = mean - margin
    high = mean + margin

    # The tail of a skewed variable, such as a tumour marker, is judged on the log scale.
    is_one_sided = profile.is_approximate | (np.abs(profile.location) >= profile.spread / 3.01)
    with np.errstate(over="ignore"):
        magnitude = 10 ** (profile.log_magnitude + MAX_LOG_Z_SCORE * profile.log_sd)
    high = np.where(is_one_sided & (mean > 0), np.fmax(high, magnitude), high)
    low = np.where(is_one_sided & (mean < 0), np.fmin(low, -magnitude), low)

    near_zero = NEAR_ZERO_FRACTION * mean
    near_zero_counts = np.count_nonzero(values < near_zero, axis=0)
    is_batch = near_zero_counts >= max(MIN_BATCH_SIZE, len(values) / 2)
    min_z_score = np.where(is_batch, MIN_BATCH_ZERO_Z_SCORE, MIN_ZERO_Z_SCORE)
    is_positive = (mean >= MIN_MEASUREMENT_MEAN) & (mean > min_z_score * standard_deviation)
    return np.where(is_positive & ~is_flag, np.maximum(low, near_zero), low), high
