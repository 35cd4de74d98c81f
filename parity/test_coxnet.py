"""CoxNet and r.glmnet_lasso against glmnet, at a stricter tolerance than its default."""

import numpy as np
import pytest

from parity.cohorts import load_cohort, parametrize_cohort_kind, simulate_cohort
from sssuperpca import CoxNet, r

STRICT_CONTROL_CODE = "control = list(thresh = 1e-14, maxit = 1e5)"
PATH_CODE = f"""
fit <- glmnet::glmnet(X, y, family = "cox", alpha = l1_ratio, weights = weights, cox.ties = ties,
                      penalty.factor = factors, standardize = standardize, nlambda = 25,
                      lambda.min.ratio = ratio, {STRICT_CONTROL_CODE})
stopifnot(fit$jerr == 0)
list(lambda = fit$lambda, beta = t(as.matrix(fit$beta)))
"""
CROSS_VALIDATION_CODE = f"""
fit <- glmnet::cv.glmnet(X, y, family = "cox", alpha = l1_ratio, weights = weights, cox.ties = ties,
                         foldid = folds + 1, lambda = alphas, {STRICT_CONTROL_CODE})
list(cvm = fit$cvm, cvsd = fit$cvsd, min = fit$lambda.min, `1se` = fit$lambda.1se,
     beta = as.vector(coef(fit, s = "lambda.min")))
"""
REAL_COLUMNS = slice(0, None, 40)


def check_path(
    R, X, y, l1_ratio, ratio, ties="efron", weights=None, factors=None, standardize=True
):
    factors = np.ones(X.shape[1]) if factors is None else factors
    options = {"l1_ratio": l1_ratio, "ties": ties, "standardize": standardize}
    expected = R(PATH_CODE, X=X, y=y, weights=weights, factors=factors, ratio=ratio, **options)
    model = CoxNet(n_alphas=25, alpha_min_ratio=ratio, penalty_factor=factors, **options)
    actual = model.path(X, y, weights)
    R.check("CoxNet.path, penalties", "glmnet::glmnet", actual.index, expected["lambda"], 1e-6)
    # glmnet solves its first ridge model at an infinite penalty, not at the one that it reports.
    start_index = int(l1_ratio == 0)
    R.check(
        "CoxNet.path",
        "glmnet::glmnet",
        actual.iloc[start_index:],
        expected["beta"][start_index:],
        1e-5,
    )


@parametrize_cohort_kind
@pytest.mark.parametrize("l1_ratio", [1.0, 0.4, 0.0])
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_path(R, request, kind, l1_ratio, ties):
    X, y = load_cohort(kind, request, 80, 8, REAL_COLUMNS)
    check_path(R, X, y, l1_ratio, 0.01 if l1_ratio else 1e-4, ties)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.02, 0.0])
def test_wide_path(R, l1_ratio):
    X, y = simulate_cohort(2, 30, 100, tied=True)
    check_path(R, X, y, l1_ratio, 0.2 if l1_ratio == 1 else 0.03)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])
@pytest.mark.parametrize("standardize", [True, False])
def test_weights_and_penalty_factors(R, l1_ratio, standardize):
    X, y = simulate_cohort(3, 70, 6, tied=True)
    weights = np.arange(70) % 4 * 0.7 + 0.5
    factors = np.array([1, 2, 0, 0.5, 1, 3])
    X = X * [1, 2, 3, 0.5, 1, 4]
    check_path(R, X, y, l1_ratio, 0.01, "efron", weights, factors, standardize)


@pytest.mark.parametrize("shape", [(200, 10), (70, 20)])
def test_default_penalty_grid_matches_glmnet(R, shape):
    X, y = simulate_cohort(4, *shape)
    code = f'glmnet::glmnet(X, y, family = "cox", cox.ties = "efron", {STRICT_CONTROL_CODE})$lambda'
    expected = R(code, X=X, y=y)
    assert len(expected) < 100
    R.check("CoxNet.path, penalties", "glmnet::glmnet", CoxNet().path(X, y).index, expected, 1e-6)


@parametrize_cohort_kind
@pytest.mark.parametrize("l1_ratio", [1.0, 0.4, 0.0])
@pytest.mark.parametrize(("ties", "weighted"), [("efron", False), ("breslow", True)])
def test_cross_validation(R, request, kind, l1_ratio, ties, weighted):
    X, y = load_cohort(kind, request, 150, 15, REAL_COLUMNS)
    folds = np.arange(len(y)) % 4
    weights = 1.0 + weighted * (np.arange(len(y)) % 3)
    alphas = np.geomspace(0.5, 0.01, 25) / max(l1_ratio, 0.1)
    settings = {"l1_ratio": l1_ratio, "ties": ties}
    expected = R(
        CROSS_VALIDATION_CODE, X=X, y=y, folds=folds, weights=weights, alphas=alphas, **settings
    )
    for rule in ("1se", "min"):
        model = CoxNet(alpha=alphas, cv=folds, rule=rule, n_jobs=1, **settings).fit(X, y, weights)
        R.check("CoxNet.alpha_", "glmnet::cv.glmnet", model.alpha_, expected[rule], 1e-12)
    R.check("CoxNet.coef_", "glmnet::cv.glmnet", model.coef_, expected["beta"], 1e-5)
    curve = model.cv_results_[["deviance", "se"]].T
    expected_curve = np.array([expected["cvm"], expected["cvsd"]])
    assert expected_curve.shape == (2, len(alphas))
    R.check("CoxNet.cv_results_", "glmnet::cv.glmnet", curve, expected_curve, 1e-5)


@pytest.mark.parametrize("type", ["conservative", "anticonservative"])
@pytest.mark.parametrize("seed", range(4))
def test_glmnet_lasso(R, seed, type):
    X, y = simulate_cohort(seed, 50, 40 + 10 * seed, tied=seed % 2)
    code = (
        f'glmnet.lasso(X, y, 6, type, family = "cox", cox.ties = "breslow", {STRICT_CONTROL_CODE})'
    )
    expected = R("loadNamespace('glmnet'); " + code, X=X, y=y, type=type)
    actual = r.glmnet_lasso(X, y, 6, type)
    for name in ("selected", "path"):
        R.check("r.glmnet_lasso", "stabs::glmnet.lasso", actual[name], expected[name])
