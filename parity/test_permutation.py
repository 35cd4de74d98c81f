"""The permutation test's null model and statistic against the package survival."""

import numpy as np
import pytest

from sssuperpca import Surv
from sssuperpca.core.selection.permutation_null import RIDGE, fit_stratified_residuals
from sssuperpca.core.selection.permutation_scores import compute_scores
from sssuperpca.core.survival.target import check_outcome


def simulate_cohort(row_count):
    rng = np.random.default_rng(0)
    clinical = rng.normal(size=(row_count, 2))
    X = rng.normal(size=(row_count, 6)) + 0.5 * clinical[:, :1]
    centres = rng.integers(3, size=row_count)
    time = rng.exponential(np.exp(-0.5 * clinical[:, 0] - 0.05 * X[:, 0] - 0.3 * centres))
    censoring = rng.uniform(0, 3, row_count)
    y = Surv(np.ceil(100 * np.minimum(time, censoring)), time <= censoring)
    return X - X.mean(axis=0), y, clinical, centres


def test_stratified_martingale_residuals_match(R):
    _, y, clinical, centres = simulate_cohort(150)
    expected = R(
        """
        fit <- coxph(y ~ ridge(scale(Z), theta = theta, scale = FALSE) + strata(centre))
        predictor <- drop(scale(Z) %*% coef(fit))
        unname(residuals(coxph(y ~ offset(predictor) + strata(centre)), "martingale"))
        """,
        y=y,
        Z=clinical,
        centre=centres.astype(float),
        theta=RIDGE,
    )
    actual = fit_stratified_residuals(check_outcome(y), clinical, centres)[1]
    R.check("permutation_test residuals", "survival::coxph", actual, expected, 1e-5)


@pytest.mark.parametrize("is_studentized", [False, True])
def test_z_approximates_the_score_test(R, is_studentized):
    """Blocks of 10 discard a tenth of the information: a difference with SD 0.33 is expected."""
    X, y, clinical, centres = simulate_cohort(1000)
    expected = R(
        """
        null <- coxph(y ~ Z + strata(centre))
        apply(X, 2, function(x) {
            fit <- coxph(y ~ x + Z + strata(centre), init = c(0, coef(null)), iter.max = 0)
            sign(sum(x * residuals(null))) * sqrt(fit$score)
        })
        """,
        X=X,
        y=y,
        Z=clinical,
        centre=centres.astype(float),
    )
    actual = compute_scores(X, check_outcome(y), clinical, centres, is_studentized).z
    assert np.sqrt(np.mean((actual - expected) ** 2)) < 2 * 0.33


def test_z_matches_the_score_test_without_covariates(R):
    """The score is the same; the two estimates of its variance agree in large samples."""
    X, y, clinical, centres = simulate_cohort(1000)
    expected = R("apply(X, 2, function(x) sqrt(coxph(y ~ x)$score))", X=X, y=y)
    actual = compute_scores(X, check_outcome(y), clinical[:, :0], 0 * centres).z
    np.testing.assert_allclose(np.abs(actual), expected, rtol=0.1)
