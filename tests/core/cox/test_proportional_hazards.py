"""The score test of proportional hazards."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sssuperpca import Surv
from sssuperpca.core.cox.regression import fit_cox
from sssuperpca.core.cox.schoenfeld import check_proportional_hazards
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import check_outcome
from tests.cohorts import make_cohort, seeds


def run_hazards_check(X, y):
    outcome = check_outcome(y)
    fit = fit_cox(X, RiskSets(outcome))
    return fit, check_proportional_hazards(X, outcome, fit)


def reference_score_tests(X, y, coef):
    """Score tests of the columns X * g(t), one event at a time."""
    time = y["time"]
    event = y["event"]
    p = X.shape[1]
    g = {}
    survival = 1.0
    for t in np.unique(time[event]):
        g[t] = 1 - survival
        survival *= 1 - np.sum(event & (time == t)) / np.sum(time >= t)
    score = np.zeros(2 * p)
    information = np.zeros((2 * p, 2 * p))
    for t in g:
        Z = np.hstack([X, X * g[t]])
        tied_events = event & (time == t)
        score += Z[tied_events].sum(axis=0)
        for k in range(tied_events.sum()):
            weight = (
                np.exp(X @ coef) * (time >= t) * np.where(tied_events, 1 - k / tied_events.sum(), 1)
            )
            score -= np.average(Z, axis=0, weights=weight)
            information += np.cov(Z.T, aweights=weight, bias=True)
    subsets = [[*range(p), p + j] for j in range(p)] + [list(range(2 * p))]
    return [score[s] @ np.linalg.solve(information[np.ix_(s, s)], score[s]) for s in subsets]


@given(seeds, st.booleans())
def test_hazards_check_matches_reference_implementation(seed, tied):
    X, y = make_cohort(seed, 40, 2, tied)
    fit, check = run_hazards_check(X, y)
    expected = reference_score_tests(X, y, fit.coef)
    np.testing.assert_allclose([*check.statistics, check.global_statistic], expected, 1e-5, 1e-6)
    np.testing.assert_allclose(check.residuals.mean(axis=0), fit.coef, atol=1e-5)


def test_hazard_check_ignores_units_and_redundant_columns():
    X, y = make_cohort(0, 80, 2)
    expected = run_hazards_check(X, y)[1]
    check = run_hazards_check(np.column_stack([X * [1e12, 1] + [0, 1e6], X[:, 0], np.ones(80)]), y)[
        1
    ]
    np.testing.assert_allclose(check.statistics, [*expected.statistics, np.nan, np.nan], 1e-6)
    assert check.global_p_value == pytest.approx(expected.global_p_value)


def test_hazard_check_finds_crossing_curves():
    rng = np.random.default_rng(0)
    arm = np.arange(300) % 2.0
    y = Surv(rng.weibull(np.where(arm, 0.7, 2.0)), np.ones(300))
    assert run_hazards_check(arm[:, np.newaxis], y)[1].p_values[0] < 1e-6


@pytest.mark.parametrize("event", [[1, 1, 1, 1, 1], [0, 1, 0, 0, 0]])
def test_hazard_check_is_nan_for_diverging_fit_or_one_event(event):
    check = run_hazards_check(
        np.array([[5.0, 2, 3, 1, 0] if event[0] == 0 else range(5)], float).T, Surv(range(5), event)
    )[1]
    assert np.isnan([*check.p_values, check.global_p_value]).all()
