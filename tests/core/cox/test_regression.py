import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import sssuperpca
from sssuperpca import CoxPH, FitWarning, Surv
from sssuperpca._kernels import list_instruction_sets
from sssuperpca.core.cox.regression import (
    compute_cox_residuals,
    compute_cox_scores,
    fit_cox,
    fit_univariate_cox,
)
from sssuperpca.core.survival.risk_sets import TIES, RiskSets
from sssuperpca.core.survival.target import check_outcome
from tests.cohorts import make_cohort, seeds


def compute_reference_likelihood(X, y, coef, ties, weights, offset):
    """The log partial likelihood, score and information, one event at a time."""
    eta = X @ coef + offset
    value, score, information = 0.0, np.zeros(len(coef)), np.zeros((len(coef), len(coef)))
    for time in np.unique(y["time"][y["event"] & (weights > 0)]):
        is_tied_event = y["event"] & (y["time"] == time) & (weights > 0)
        value += weights[is_tied_event] @ eta[is_tied_event]
        score += weights[is_tied_event] @ X[is_tied_event]
        for k in range(is_tied_event.sum()):
            left_out = is_tied_event * k / is_tied_event.sum() * (ties == "efron")
            risk = weights * np.exp(eta) * ((y["time"] >= time) - left_out)
            mean = risk @ X / risk.sum()
            value -= weights[is_tied_event].mean() * np.log(risk.sum())
            score -= weights[is_tied_event].mean() * mean
            information += (
                weights[is_tied_event].mean() * ((X - mean).T * risk) @ (X - mean) / risk.sum()
            )
    return value, score, information


def make_weighted_data(seed, tied, p):
    X, y = make_cohort(seed, p=p, tied=tied)
    rng = np.random.default_rng(seed + 1)
    return X, y, rng.choice([0, 0.5, 1, 1, 2.5], len(y)), rng.normal(0, 0.3, len(y))


@given(seeds, st.booleans(), st.sampled_from(TIES))
def test_fit_solves_reference_score_equations(isa, seed, tied, ties):
    X, y, weights, offset = make_weighted_data(seed, tied, 3)
    sets = RiskSets(check_outcome(y), weights, ties)
    fit = fit_cox(X, sets, offset)
    value, score, information = compute_reference_likelihood(X, y, fit.coef, ties, weights, offset)
    assert_allclose(score, 0, atol=1e-8)
    assert_allclose(fit.log_likelihood, value, rtol=1e-12)
    assert_allclose(fit.covariance, np.linalg.inv(information), atol=1e-11)
    assert not fit.diverging.any()
    score_at_half = compute_reference_likelihood(X, y, fit.coef / 2, ties, weights, offset)[1]
    assert_allclose(
        compute_cox_residuals(X @ fit.coef / 2 + offset, sets).martingale @ X,
        score_at_half,
        atol=1e-10,
    )


@given(seeds, st.booleans(), st.sampled_from(TIES), st.sampled_from("CF"))
def test_batched_scores_and_fits_match_one_column_at_a_time(isa, seed, tied, ties, order):
    X, y, weights, offset = make_weighted_data(seed, tied, 35)
    sets = RiskSets(check_outcome(y), weights, ties)
    X = np.asarray(X, order=order)
    _, score, information = compute_reference_likelihood(X, y, np.zeros(35), ties, weights, offset)
    assert_allclose(
        compute_cox_scores(X, sets, offset), [score, np.diag(information) ** 0.5], atol=1e-11
    )
    batch = fit_univariate_cox(X, sets, offset)
    for column in (0, 17, 34):
        single = fit_cox(X[:, [column]], sets, offset)
        assert_allclose(batch.coef[column], single.coef[0], atol=1e-9)
        assert_allclose(batch.standard_errors[column], single.standard_errors[0], rtol=1e-7)


def test_instruction_sets_are_bit_identical(monkeypatch):
    X, y = make_cohort(0, p=70, tied=True)
    sets, results = RiskSets(check_outcome(y)), []
    for isa in list_instruction_sets():
        monkeypatch.setenv("SSSUPERPCA_ISA", isa)
        results.append(np.append(fit_univariate_cox(X, sets).coef, fit_cox(X[:, :5], sets).coef))
        assert_array_equal(results[-1], results[0])


def test_three_patients_match_hand_calculation():
    # L = r / (2r + 1) * 1 / (r + 1), which is largest at r = 1 / sqrt(2).
    model = CoxPH().fit([[1], [0], [1]], Surv([1, 2, 3], [1, 1, 0]))
    r = 2**-0.5
    assert_allclose(model.coef_, np.log(r))
    hazard = np.cumsum([0, 1 / (2 * r + 1), 1 / (r + 1)])
    assert_allclose(model.predict_survival([[0]], [0.5, 1, 2.5])[0], np.exp(-hazard))


def test_separation_warns_and_keeps_coefficient_finite():
    X, y = make_cohort(1, p=2, censored=0)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(flag=y["time"] <= np.sort(y["time"])[2])
    with pytest.warns(FitWarning, match="of 'flag' has no finite"):
        model = CoxPH().fit(table, y)
    assert np.isfinite(model.coef_).all()
    assert np.isfinite(model.predict_survival(table, [0.1, 1])).all()
    batch = fit_univariate_cox(table.to_numpy(float), RiskSets(check_outcome(y)))
    assert batch.diverging.tolist() == [False, False, True]
    assert np.isfinite(batch.coef).all()


def test_fit_is_invariant_to_scale_shift_and_aliased_columns():
    X, y = make_cohort(2, p=3)
    ill_conditioned = np.column_stack(
        [X * [1e12, 1, 1e-9] + [0, 1e6, 0], np.full(60, 0.1), X[:, 0]]
    )
    plain, model = CoxPH().fit(X, y), CoxPH().fit(ill_conditioned, y)
    assert_array_equal(model.coef_[3:], 0)
    assert_allclose(
        model.predict_survival(ill_conditioned, 1), plain.predict_survival(X, 1), atol=1e-8
    )
    assert "Left out" in str(model.summary())


def test_wide_fit_with_duplicate_column_solves_score_equations():
    X, y = make_cohort(0, 900, 150)
    sets = RiskSets(check_outcome(y))
    plain, fit = fit_cox(X, sets), fit_cox(np.insert(X, 100, X[:, 3], axis=1), sets)
    assert np.flatnonzero(fit.aliased).tolist() == [100]
    assert_allclose(np.delete(fit.coef, 100), plain.coef, atol=1e-9)
    assert not fit.covariance[100].any()
    step = 1e-5 * plain.covariance[120]
    scores = [
        compute_cox_residuals(X @ (plain.coef + k * step), sets).martingale @ X for k in (-1, 0, 1)
    ]
    assert_allclose(scores[1], 0, atol=1e-7)
    assert_allclose((scores[0] - scores[2]) / 2e-5, np.arange(150) == 120, atol=1e-6)


def test_diverging_coefficient_has_no_interval_or_p_value():
    X, y = make_cohort(0, 60, 2)
    X[:, 1] = y["time"] < np.quantile(y["time"], 0.2)
    with pytest.warns(FitWarning, match="no finite maximum"):
        joint_table = CoxPH().fit(X, y).summary().tables["Hazard ratios, per unit"]
    for table in (joint_table, sssuperpca.univariate_cox(X, y)):
        inference = table[["se", "hazard_ratio", "lower_95", "upper_95", "p"]]
        assert inference.iloc[0].notna().all()
        assert inference.iloc[1].isna().all()
        assert table["coef"].iloc[1] > 0


@given(seeds, st.booleans(), st.sampled_from(TIES))
def test_risk_set_sums_match_membership_matrix(isa, seed, tied, ties):
    X, y, weights, _ = make_weighted_data(seed, tied, 3)
    sets = RiskSets(check_outcome(y), weights, ties)
    term_time = sets.time[sets.first, np.newaxis]
    is_tied_event = (sets.time == term_time) & sets.event
    membership = (sets.time >= term_time) - sets.fraction[:, np.newaxis] * is_tied_event
    values = X[sets.order]
    assert_allclose(sets.sum_rows_by_term(values), membership @ values, atol=1e-12)
    term_values = values[sets.first, 0]
    assert_allclose(sets.sum_terms_by_row(term_values), term_values @ membership, atol=1e-12)
