"""Confidence intervals from splits that share patients, and from bootstrap resamples."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, stdtr, stdtrit

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import check_integer, check_number, convert_to_floats

MIN_EVENTS = 10
"""With fewer events there is no verdict and no interval: resamples then agree by coincidence."""

type Direction = Literal["better", "worse", "undetermined"]


class Estimate(NamedTuple):
    """An estimate with its 95% confidence limits and standard error; NaN where undefined."""

    estimate: float
    lower: float
    upper: float
    standard_error: float

    def clip_to_fraction(self) -> Estimate:
        lower, upper = np.clip([self.lower, self.upper], 0, 1).tolist()
        return self._replace(lower=lower, upper=upper)

    def extend_past_chance(self) -> Estimate:
        """Return a cross-validated C or AUC whose upper limit is at least that of 0.5.

        A value below 0.5 arises where the folds' estimation errors oppose their test patients',
        and is no evidence that the model ranks new patients worse than chance.
        """
        return self._replace(upper=self.upper + max(0.5 - self.estimate, 0))

    def remove_limits(self) -> Estimate:
        return Estimate(self.estimate, np.nan, np.nan, np.nan)


class Interval(NamedTuple):
    """A mean over splits, with its confidence interval.

    Attributes
    ----------
    mean : float
        The mean.
    lower, upper : float
        The confidence limits.
    p_value : float
        The two-sided p-value for a mean of 0.
    n : int
        The number of splits with a value.
    """

    mean: float
    lower: float
    upper: float
    p_value: float
    n: int


def compare_interval(lower: float, upper: float, null_value: float = 0.0) -> Direction:
    return "better" if lower > null_value else "worse" if upper < null_value else "undetermined"


def corrected_interval(
    values: ArrayLike, overlap: float, level: float = 0.95, *, n_folds: int | None = None
) -> Interval:
    """Estimate a mean over splits that share patients, with a corrected confidence interval.

    The mean's variance is (1 / J + overlap) s^2 for J splits. Unlike the usual s^2 / J, it does
    not vanish as splits are added, because they bring no new patients.

    Parameters
    ----------
    values : array-like
        One score, or paired difference, per split. NaN values are omitted.
    overlap : float
        The ratio of test rows to training rows, from `overlap`.
    level : float in (0, 1), default=0.95
        The confidence level.
    n_folds : int, optional
        For repeated k-fold cross-validation, the number of folds, which replaces J in the variance.
        Without it, noise has an interval below 0.5 in about 6% of cohorts instead of 2.5%.

    Returns
    -------
    Interval
        With fewer than two values, its limits and p-value are NaN.

    References
    ----------
    Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52, 239-281.
    """
    overlap = check_number("overlap", overlap, 0)
    level = check_number("level", level, 0, 1, above=True, below=True)
    if n_folds is not None:
        check_integer("n_folds", n_folds, 2)
    scores = convert_to_floats("values", values)
    scores = scores[~np.isnan(scores)]
    n = len(scores)
    mean = float(scores.mean()) if n else np.nan
    if n < 2:
        return Interval(mean, np.nan, np.nan, np.nan, n)
    error = compute_split_standard_error(scores, overlap, n_folds)
    margin = float(stdtrit(n - 1, (1 + level) / 2)) * error
    p_value = 2 * stdtr(n - 1, -abs(mean) / error) if error else mean == 0
    return Interval(mean, mean - margin, mean + margin, float(p_value), n)


def compute_split_standard_error(
    values: Floats, overlap: float, fold_count: int | None = None
) -> float:
    scores = values[~np.isnan(values)]
    if len(scores) < 2:
        return np.nan
    independent_count = min(len(scores), fold_count or len(scores))
    return float(np.sqrt((1 / independent_count + overlap) * scores.var(ddof=1)))


def estimate_from_folds(values: Floats, overlap: float, fold_count: int) -> Estimate:
    mean, lower, upper, *_ = corrected_interval(values, overlap, n_folds=fold_count)
    return Estimate(mean, lower, upper, compute_split_standard_error(values, overlap, fold_count))


def estimate_from_bootstrap(
    values: Floats, event_count: int, *, is_fraction: bool = False, min_standard_error: float = 0.0
) -> Estimate:
    """Estimate from the cohort's value, `values[0]`, and those of its resamples.

    Each limit is the outermost of the t limit, the percentile limit and, for a fraction, the t
    limit on the logit scale. Skewness makes each of these too short on one side in small cohorts.
    """
    estimate = float(values[0])
    resampled = values[1:][~np.isnan(values[1:])]
    if np.isnan(estimate) or len(resampled) < 2 or event_count < 2:
        return Estimate(estimate, np.nan, np.nan, np.nan)
    bootstrap_error = float(resampled.std(ddof=1))
    error = float(np.fmax(bootstrap_error, min_standard_error))
    margins = stdtrit(event_count - 1, 0.975) * error * np.array([-1, 1])
    limits = [estimate + margins]
    if bootstrap_error > 0:
        deviations = np.quantile(resampled, [0.025, 0.975]) - estimate
        limits.append(estimate + deviations * error / bootstrap_error)
    if is_fraction and 0 < estimate < 1:
        limits.append(expit(logit(estimate) + margins / (estimate * (1 - estimate))))
    result = Estimate(estimate, float(np.min(limits)), float(np.max(limits)), error)
    return result.clip_to_fraction() if is_fraction else result
