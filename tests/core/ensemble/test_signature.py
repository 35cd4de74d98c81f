"""The sparse approximation of a score, against a reference implementation and known truths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sssuperpca.core.cox.baselines import ParametricBaseline
from sssuperpca.core.ensemble.signature import (
    SparseApproximation,
    approximate_score,
    estimate_noise_fractions,
    marginalize_residual,
)


def compute_residuals(values, clinical):
    design = np.column_stack([np.ones(len(values)), clinical])
    return values - design @ np.linalg.lstsq(design, values)[0]


def reference_approximate_score(X, score, dense_coef, clinical_count, max_features):
    """Refit every candidate subset. The clinical columns come first."""
    row_count = len(X)
    clinical = X[:, :clinical_count]
    residuals = compute_residuals(X[:, clinical_count:], clinical)
    scale = residuals.std(axis=0)
    Z = residuals / scale
    target = compute_residuals(score, clinical)

    def fit_ridge(subset, ridge):
        design = np.vstack([Z[:, subset], np.sqrt(ridge * row_count) * np.eye(len(subset))])
        response = np.append(target, np.zeros(len(subset)))
        coef = np.linalg.lstsq(design, response)[0]
        return coef, ((response - design @ coef) ** 2).sum() / (target @ target)

    def extend_subset(subset, ridge):
        candidates = [[*subset, k] for k in range(Z.shape[1]) if k not in subset]
        return min(candidates, key=lambda candidate: fit_ridge(candidate, ridge)[1])

    subset = extend_subset([], 0)
    while len(subset) < max_features and fit_ridge(subset, 0)[1] > 0.01:
        subset = extend_subset(subset, 0)
    ridge = 4 * fit_ridge(subset, 0)[1]
    size = len(subset)
    subset = []
    for _ in range(size):
        subset = extend_subset(subset, ridge)
    for _ in range(size):
        subset = extend_subset(subset[1:], ridge)

    direction = fit_ridge(subset, ridge)[0]
    fitted = Z[:, subset] @ direction
    correlations = np.corrcoef(Z.T)[subset]
    fractions = estimate_noise_fractions(correlations * np.sqrt(row_count))
    shrunk = correlations * (1 - fractions * (1 - correlations**2) ** 2)
    covariance = direction @ shrunk @ (dense_coef[clinical_count:] * scale)
    slope = covariance / (direction @ shrunk[:, subset] @ direction)
    slope = min(slope, np.polyfit(fitted, target, 1)[0])
    coef = np.zeros(X.shape[1])
    coef[clinical_count:][subset] = slope * direction / scale[subset]
    design = np.column_stack([np.ones(row_count), clinical])
    coef[:clinical_count] = np.linalg.lstsq(design, score - X @ coef)[0][1:]
    return coef, np.corrcoef(fitted, target)[0, 1] ** 2


def approximate_linear_score(X, dense_coef, max_features, clinical_count=0):
    is_clinical = np.arange(X.shape[1]) < clinical_count
    return approximate_score(X, X @ dense_coef, dense_coef, is_clinical, max_features)


@pytest.mark.parametrize("clinical_count", [0, 2])
@pytest.mark.parametrize("decay", [0.4, 0.95])
@pytest.mark.parametrize("seed", range(3))
def test_approximation_matches_reference(seed, decay, clinical_count):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 50)) + rng.normal(size=(40, 50))
    units = 10.0 ** rng.integers(-3, 4, 50)
    X = (X + 5) * units
    dense_coef = rng.normal(size=50) * decay ** np.arange(50) / units
    actual = approximate_linear_score(X, dense_coef, 6, clinical_count)
    coef, explained = reference_approximate_score(X, X @ dense_coef, dense_coef, clinical_count, 6)
    assert_allclose(actual.coef, coef, rtol=1e-5)
    assert actual.explained_variance == pytest.approx(explained)


def test_score_of_few_columns_is_reproduced_exactly():
    X = np.random.default_rng(0).normal(size=(30, 4)).cumsum(axis=1)
    dense_coef = np.array([1.0, -2.0, 1e-3, 3.0])
    actual = approximate_linear_score(X, dense_coef, 3, clinical_count=1)
    assert_allclose(actual.coef, dense_coef)
    assert actual.explained_variance == pytest.approx(1)


@pytest.mark.parametrize("max_features", [3, 10])
def test_duplicate_constant_and_clinical_copies_are_not_selected(max_features):
    age, first, second = np.random.default_rng(0).normal(size=(3, 50))
    X = np.column_stack([age, 2 * age, np.ones(50), first, -3 * first, second, second + 1])
    actual = approximate_linear_score(X, np.ones(7), max_features, clinical_count=1)
    assert_array_equal(np.flatnonzero(actual.coef), [0, 3, 5])
    assert_allclose(actual.coef[[0, 3, 5]], [3, -2, 2], rtol=0.01)


@pytest.mark.parametrize("block_size", [1, 20])
def test_dense_score_has_unit_slope_in_new_rows(block_size):
    """Least squares gives about 0.3 for independent columns, from chance correlations."""
    rng = np.random.default_rng(0)
    covariance = np.kron(np.eye(600 // block_size), np.full((block_size, block_size), 0.8))
    np.fill_diagonal(covariance, 1)
    root = np.linalg.cholesky(covariance)
    slopes = []
    for _ in range(5):
        X = rng.normal(size=(150, 600)) @ root.T
        dense_coef = rng.normal(size=150) @ X
        coef = approximate_linear_score(X, dense_coef, 10).coef
        slopes.append(coef @ covariance @ dense_coef / (coef @ covariance @ coef))
    assert 0.8 < np.mean(slopes) < 1.25


@pytest.mark.parametrize("prior_variance", [0, 2, 26])
def test_noise_fraction_matches_normal_prior(prior_variance):
    z = np.random.default_rng(0).normal(0, np.sqrt(1 + prior_variance), 20_000)
    assert estimate_noise_fractions(z).mean() == pytest.approx(1 / (1 + prior_variance), abs=0.05)


@pytest.mark.parametrize(
    ("name", "error"),
    [("weibull", stats.gumbel_l), ("loglogistic", stats.logistic), ("lognormal", stats.norm)],
)
def test_parametric_baseline_keeps_median_and_variance_of_log_time(name, error):
    dense = ParametricBaseline(name, scale=0.7, follow_up=9.0, slope=0.5, shift=-2.0)
    _, actual = marginalize_residual(SparseApproximation(np.ones(1), 0.5, 0.3), dense, 1.5)
    assert actual.slope == 1
    assert error.var(scale=actual.scale) == pytest.approx(error.var(scale=0.7) + 0.3)
    probabilities = np.linspace(0, 1, 1001)[1:-1]
    omitted = stats.norm.ppf(probabilities, scale=np.sqrt(0.3))
    median = error.median(-actual.shift, actual.scale)
    assert error.sf(median + omitted, 2.0 - 1.5, 0.7).mean() == pytest.approx(0.5, abs=0.01)
