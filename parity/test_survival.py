"""Cox models and metrics against the package survival."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parity.cohorts import load_cohort, parametrize_cohort_kind, simulate_cohort
from sssuperpca import CoxPH, metrics
from sssuperpca.core.cox.regression import compute_cox_z, fit_univariate_cox
from sssuperpca.core.survival.curves import estimate_survival_curve
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import check_outcome
from tests.cohorts import seeds

REAL_COLUMNS = slice(0, None, 100)


def check_cox(R, X, y, ties, weights, offset):
    times = np.quantile(y["time"], [0.2, 0.5, 0.9])
    expected = R(
        """
        d <- data.frame(X, known)
        formula <- reformulate(c(head(names(d), -1), "offset(known)"), "y")
        fit <- coxph(formula, d, weights = w, ties = ties, robust = FALSE, model = TRUE)
        new <- transform(d[1:3, ], known = 0)
        curves <- summary(survfit(fit, new, se.fit = FALSE), times = times, extend = TRUE)
        list(coef = coef(fit), var = vcov(fit), loglik = fit$loglik, survival = t(curves$surv))
        """,
        X=X,
        y=y,
        ties=ties,
        w=np.ones(len(X)) if weights is None else weights,
        known=np.zeros(len(X)) if offset is None else offset,
        times=times,
    )
    model = CoxPH(ties).fit(X, y, weights, offset)
    for actual, expected_value in [
        (model.coef_, expected["coef"]),
        (model.covariance_, expected["var"]),
        (model.standard_errors_, np.sqrt(np.diagonal(expected["var"]))),
        ([model.null_log_likelihood_, model.log_likelihood_], expected["loglik"]),
    ]:
        R.check("CoxPH", "survival::coxph", actual, expected_value, 1e-6)
    curves = model.predict_survival(X[:3], times)
    R.check("CoxPH.predict_survival", "survival::survfit", curves, expected["survival"], 1e-6)


def check_concordance(R, y, risk, weights):
    tau = metrics.horizon(y)
    expected = R(
        """
        index <- function(...) concordance(y ~ risk, weights = w, reverse = TRUE, ...)$concordance
        c(index(), index(timewt = "n/G2"), index(timewt = "n/G2", ymax = tau))
        """,
        y=y,
        risk=risk,
        w=np.ones(len(y)) if weights is None else weights,
        tau=tau,
    )
    harrell = metrics.harrell_c(y, risk, sample_weight=weights)
    R.check("metrics.harrell_c", "survival::concordance", harrell, expected[0], 1e-12)
    uno = [metrics.uno_c(y, risk, horizon, sample_weight=weights) for horizon in (None, tau)]
    R.check("metrics.uno_c", "survival::concordance", uno, expected[1:], 1e-12)


@parametrize_cohort_kind
@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("extras", ["plain", "weights", "offset", "weights and offset"])
def test_cox_model(R, request, kind, ties, extras):
    X, y = load_cohort(kind, request, real_columns=REAL_COLUMNS)
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.2, 3, len(X)) if "weights" in extras else None
    check_cox(R, X, y, ties, weights, rng.normal(1, 0.5, len(X)) if "offset" in extras else None)


@parametrize_cohort_kind
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_univariate_cox(R, request, kind, ties):
    X, y = load_cohort(kind, request, p=20, real_columns=slice(0, None, 25))
    expected = R(
        """
        apply(X, 2, function(x) with(coxph(y ~ x, ties = ties), c(coefficients, sqrt(var), score)))
        """,
        X=X,
        y=y,
        ties=ties,
    )
    risk_sets = RiskSets(check_outcome(y), ties=ties)
    fits = fit_univariate_cox(X, risk_sets)
    actual = [fits.coef, fits.standard_errors]
    R.check("univariate Cox fits", "survival::coxph", actual, expected[:2], 1e-6)
    R.check(
        "Cox score tests", "survival::coxph", compute_cox_z(X, risk_sets) ** 2, expected[2], 1e-9
    )


@parametrize_cohort_kind
@pytest.mark.parametrize("weighted", [False, True])
def test_concordance(R, request, kind, weighted):
    X, y = load_cohort(kind, request, n=200)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(X)) if weighted else None
    check_concordance(R, y, X[:, 0], weights)
    check_concordance(R, y, X[:, 1].round(), weights)


@parametrize_cohort_kind
@pytest.mark.parametrize("cuts", [[0], [-0.5, 0, 0.5]], ids=["two", "four"])
def test_logrank_and_kaplan_meier(R, request, kind, cuts):
    X, y = load_cohort(kind, request)
    groups = np.digitize(X[:, 0], cuts)
    expected = R(
        'c(survdiff(y ~ g)[c("chisq", "pvalue", "obs", "exp")], list(km = survfit(y ~ 1)$surv))',
        y=y,
        g=groups,
    )
    test = metrics.logrank(y, groups)
    actual = np.hstack([test.statistic, test.p_value, test.observed, test.expected])
    expected_value = np.hstack([expected[name] for name in ("chisq", "pvalue", "obs", "exp")])
    R.check("metrics.logrank", "survival::survdiff", actual, expected_value, 1e-12)
    curve = estimate_survival_curve(check_outcome(y)).values
    R.check("Kaplan-Meier curves", "survival::survfit", curve, expected["km"], 1e-12)


@parametrize_cohort_kind
def test_brier_score(R, request, kind):
    X, y = load_cohort(kind, request, real_columns=REAL_COLUMNS)
    times = np.quantile(y["time"], [0.2, 0.4, 0.6, 0.8], method="lower")
    expected = R(
        """
        d <- data.frame(X, time = y[, "time"], event = y[, "status"])
        fit <- do.call(coxph, list(Surv(time, event) ~ ., d, ties = "breslow"))
        curves <- summary(survfit(fit, d, se.fit = FALSE), times = times)
        list(survival = t(curves$surv), brier = brier(fit, times)$brier)
        """,
        X=X,
        y=y,
        times=times,
    )
    actual = metrics.brier_score(y, expected["survival"], times)
    R.check("metrics.brier_score", "survival::brier", actual, expected["brier"], 1e-12)


@parametrize_cohort_kind
def test_cumulative_auc(R, request, kind):
    """survival has no such function, but it is the weighted concordance of cases and controls."""
    X, y = load_cohort(kind, request)
    observed = np.unique(y["time"])
    times = (observed[1:] - np.diff(observed) / 4)[3 :: len(observed) // 3]
    expected = R(
        """
        sapply(times, function(t) {
            w <- rttright(y ~ 1, times = t)
            dead <- as.numeric(y[, "time"] <= t)
            concordance(dead ~ risk, weights = w, subset = w > 0)$concordance
        })
        """,
        y=y,
        risk=X[:, 0].round(1),
        times=times,
    )
    actual = metrics.cumulative_auc(y, X[:, 0].round(1), times)
    R.check("metrics.cumulative_auc", "survival::rttright", actual, expected, 1e-12)


@settings(max_examples=25)
@given(seeds, st.integers(40, 150), st.booleans(), st.sampled_from([0, 0.3, 0.7]), st.booleans())
def test_cox_and_concordance_on_random_cohorts(R, seed, n, tied, censored, weighted):
    X, y = simulate_cohort(seed, n, 2, tied=tied, censored=censored)
    weights = np.random.default_rng(seed).uniform(0.2, 3, n) if weighted else None
    check_cox(R, X, y, "efron", weights, None)
    check_concordance(R, y, X[:, 0].round(1), weights)
