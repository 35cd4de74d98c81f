"""Approximate a dense risk score by a few of its features (preconditioning)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import zeta

from sssuperpca._utils.parallel import check_cancelled
from sssuperpca._utils.scaling import invert_nonzero, standardize_columns
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.cox.baselines import Baseline, CoxBaseline, ParametricBaseline

# No feature is added once least squares leaves this fraction of the variance unexplained.
EARLY_STOP_UNEXPLAINED_FRACTION = 0.01
# The ridge penalty is this multiple of the fraction that least squares leaves unexplained.
RIDGE_MULTIPLIER = 4.0
MIN_RIDGE = 1e-8
# Of two features with a higher absolute correlation, at most one is selected.
MAX_CORRELATION = 0.99
# A residual standard deviation below this fraction of the original one is rounding error.
COLLINEARITY_TOLERANCE = 1e-7
# The variance of a z statistic, including unit noise, under each component of the prior.
Z_VARIANCES = 3.0 ** np.arange(7)
Z_BIN_WIDTH = 0.1
Z_BIN_COUNT = 200
EM_ITERATION_COUNT = 200
MIN_MIXTURE_WEIGHT = 1e-12
# The first three cumulants of the error term W. A Cox model has those of "weibull".
ERROR_CUMULANTS = {
    "weibull": (-np.euler_gamma, np.pi**2 / 6, -2 * zeta(3)),
    "loglogistic": (0.0, np.pi**2 / 3, 0.0),
    "lognormal": (0.0, 1.0, 0.0),
}


@dataclass(frozen=True, eq=False)
class SparseApproximation:
    """One coefficient per column, and how much of the score they reproduce.

    `explained_variance` is a fraction of the variance that the clinical columns leave, and 1 if
    they leave none. `residual_variance` is the remainder, in squared units of the score.
    """

    coef: Floats
    explained_variance: float
    residual_variance: float


def approximate_score(
    X: Floats, score: Floats, dense_coef: Floats, is_clinical: Mask, max_features: int
) -> SparseApproximation:
    """Regress `score` on the clinical columns of X and at most `max_features` of the others.

    `dense_coef` holds the coefficient of each column in `score`, which may have interaction terms
    too.
    """
    feature_index = np.flatnonzero(~is_clinical)
    clinical = standardize_columns(X[:, is_clinical], ddof=0)
    projection = np.linalg.pinv(clinical.values, rtol=COLLINEARITY_TOLERANCE)
    features, scale = _standardize_residuals(X, feature_index, clinical.values, projection)
    targets, target_scale = _standardize_residuals(
        score[:, np.newaxis], np.arange(1), clinical.values, projection
    )
    coef = np.zeros(X.shape[1])
    explained_variance = 1.0
    if targets.any():
        unit = scale / target_scale
        feature_coef, explained_variance = _approximate_target(
            features, targets[:, 0], dense_coef[feature_index] * unit, max_features
        )
        coef[feature_index] = feature_coef * invert_nonzero(unit)
    used = np.flatnonzero(coef)
    remainder = score - X[:, used] @ coef[used]
    coef[is_clinical] = clinical.unscale_coefficients(projection @ (remainder - remainder.mean()))
    residual_variance = (1 - explained_variance) * target_scale[0] ** 2
    return SparseApproximation(coef, float(explained_variance), float(residual_variance))


def marginalize_residual(
    approximation: SparseApproximation, dense_baseline: Baseline, mean_score: float
) -> tuple[Floats, ParametricBaseline | None]:
    """Add the variance of the omitted part of the score to that of the model's error term.

    That attenuates the coefficients of a Cox model, whose baseline is then to be estimated, and
    increases the scale of a parametric one. Return the coefficients and the parametric baseline.
    """
    if isinstance(dense_baseline, CoxBaseline):
        variance = ERROR_CUMULANTS["weibull"][1]
        return approximation.coef / np.sqrt(1 + approximation.residual_variance / variance), None
    mean, variance, third_cumulant = ERROR_CUMULANTS[dense_baseline.distribution]
    dense_scale = dense_baseline.scale
    scale = float(np.sqrt(dense_scale**2 + approximation.residual_variance / variance))
    # The shift preserves the median log time, in the Cornish-Fisher approximation.
    median_change = mean * (scale - dense_scale)
    median_change -= third_cumulant * (scale**3 - dense_scale**3) / (6 * variance * scale**2)
    shift = float(dense_baseline.shift + mean_score + median_change)
    return approximation.coef, replace(dense_baseline, scale=scale, slope=1.0, shift=shift)


def _standardize_residuals(
    X: Floats, column_index: Indices, clinical: Floats, projection: Floats
) -> tuple[Floats, Floats]:
    """Return the columns' residuals from `clinical`, with variance 1 or 0, and their scales."""
    scaled = standardize_columns(X, ddof=0, column_indices=column_index)
    if not clinical.size:
        return scaled.values, scaled.scale
    residuals = scaled.values
    residuals -= ((projection @ residuals).T @ clinical.T).T
    scale = np.sqrt(np.einsum("ij,ij->j", residuals, residuals) / len(X))
    scale[scale < COLLINEARITY_TOLERANCE] = 0
    residuals *= invert_nonzero(scale)
    return residuals, scale * scaled.scale


def _approximate_target(
    features: Floats, target: Floats, dense_coef: Floats, max_features: int
) -> tuple[Floats, float]:
    """Return standardised coefficients, and the squared correlation of their score with `target`.

    The coefficients are scaled so that the expected slope of `target` in new patients is 1.
    """
    direction = _select_direction(features, target, max_features)
    used = np.flatnonzero(direction)
    fitted = features[:, used] @ direction[used]
    covariance = fitted @ target / len(target)
    variance = fitted @ fitted / len(target)
    if covariance <= COLLINEARITY_TOLERANCE:
        return np.zeros_like(direction), 0.0
    slope = covariance / variance
    if len(used) < np.count_nonzero(dense_coef):
        # Selection favours features that are correlated with the omitted ones by chance.
        noise = direction[used] @ _estimate_correlation_noise(features, used)
        expected_variance = variance - noise @ direction
        if expected_variance > 0:
            slope = np.clip((covariance - noise @ dense_coef) / expected_variance, 0, slope)
    return slope * direction, min(covariance**2 / variance, 1.0) if slope else 0.0


def _select_direction(features: Floats, target: Floats, max_features: int) -> Floats:
    """Return coefficients, up to a common factor, of which at most `max_features` are not 0."""
    direction = np.zeros(features.shape[1])
    varying = np.flatnonzero(features.any(axis=0))
    if len(varying) <= max_features:
        coef, _, rank, _ = np.linalg.lstsq(features[:, varying], target, COLLINEARITY_TOLERANCE)
        if rank == len(varying):
            direction[varying] = coef
            return direction
    search = _SubsetSearch(features, target)
    subset: list[int] = []
    unexplained = 1.0
    while len(subset) < max_features and unexplained > EARLY_STOP_UNEXPLAINED_FRACTION:
        if not search.add_best_feature(subset, MIN_RIDGE):
            break
        unexplained = 1 - search.fit_ridge(subset, MIN_RIDGE) @ search.covariance[subset]

    # Least squares follows the noise in a score that is spread over many features.
    ridge = max(RIDGE_MULTIPLIER * unexplained, MIN_RIDGE)
    size = len(subset)
    subset = []
    for _ in range(size):
        search.add_best_feature(subset, ridge)
    for index in subset.copy():
        subset.remove(index)
        search.add_best_feature(subset, ridge)
    direction[subset] = search.fit_ridge(subset, ridge)
    return direction


class _SubsetSearch:
    """Ridge regressions of a standardised target on subsets of standardised features."""

    def __init__(self, features: Floats, target: Floats) -> None:
        self.features = features
        self.covariance = target @ features / len(target)
        self._correlation_rows: dict[int, Floats] = {}

    def fit_ridge(self, subset: list[int], ridge: float) -> Floats:
        gram = self._get_correlations(subset)[:, subset] + ridge * np.eye(len(subset))
        return np.linalg.solve(gram, self.covariance[subset])

    def add_best_feature(self, subset: list[int], ridge: float) -> bool:
        """Append the feature that most lowers the penalised loss. Return False if none does."""
        check_cancelled()
        correlations = self._get_correlations(subset)
        factor = cholesky(correlations[:, subset] + ridge * np.eye(len(subset)), lower=True)
        loadings = solve_triangular(factor, correlations, lower=True)
        explained = solve_triangular(factor, self.covariance[subset], lower=True) @ loadings
        variance = np.maximum(1 - (loadings**2).sum(axis=0), 0) + ridge
        gain = (self.covariance - explained) ** 2 / variance
        gain[(np.abs(correlations) > MAX_CORRELATION).any(axis=0)] = 0
        if gain.max() <= COLLINEARITY_TOLERANCE**2:
            return False
        # The first of the columns that tie up to rounding error is the same for every BLAS.
        subset.append(int(np.argmax(gain >= gain.max() * (1 - COLLINEARITY_TOLERANCE))))
        return True

    def _get_correlations(self, subset: list[int]) -> Floats:
        row_count, column_count = self.features.shape
        for index in set(subset) - set(self._correlation_rows):
            self._correlation_rows[index] = self.features[:, index] @ self.features / row_count
        rows = [self._correlation_rows[index] for index in subset]
        return np.reshape(rows, (len(subset), column_count))


def _estimate_correlation_noise(features: Floats, subset: Indices) -> Floats:
    """Return the expected sampling error of each correlation, as `subset` x all features."""
    correlations = features[:, subset].T @ features / len(features)
    fractions = estimate_noise_fractions(correlations * np.sqrt(len(features)))
    # The sampling variance of a correlation r is proportional to (1 - r^2)^2.
    noise: Floats = correlations * fractions * (1 - correlations**2) ** 2
    return noise


def estimate_noise_fractions(z: Floats) -> Floats:
    """Return the expected fraction of each z statistic that is standard normal noise.

    The prior of the true values is a mixture of centred normal distributions, whose weights are
    fitted to a histogram of `z` by expectation-maximisation (empirical Bayes).
    """
    bin_index = np.minimum(np.abs(z) / Z_BIN_WIDTH, Z_BIN_COUNT - 1).astype(np.intp)
    counts = np.bincount(bin_index.ravel(), minlength=Z_BIN_COUNT)
    centers = (np.arange(Z_BIN_COUNT) + 0.5) * Z_BIN_WIDTH
    density = np.exp(-0.5 * np.divide.outer(centers**2, Z_VARIANCES)) / np.sqrt(Z_VARIANCES)
    weights = np.ones(len(Z_VARIANCES))
    for _ in range(EM_ITERATION_COUNT):
        weights *= (counts / (density @ weights)) @ density / z.size
        # A component of positive weight keeps the mixture's density positive in empty bins.
        weights[-1] = max(weights[-1], MIN_MIXTURE_WEIGHT)
    fractions: Floats = density @ (weights / Z_VARIANCES) / (density @ weights)
    return fractions[bin_index]
