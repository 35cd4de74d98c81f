import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

from sssuperpca import ComponentwiseBoosting, CoxPH, StabilitySelection
from sssuperpca._utils.scaling import standardize_columns
from sssuperpca.core.selection.error_bounds import ErrorControl
from sssuperpca.core.selection.grouping import find_correlation_groups
from tests.cohorts import make_cohort, seeds, simulate_outcome


def make_correlated_blocks(seed, n, n_blocks, size, correlation=0.94):
    rng = np.random.default_rng(seed)
    common = rng.normal(size=(n, n_blocks))
    noise = rng.normal(size=(n, n_blocks * size))
    X = np.sqrt(correlation) * np.repeat(common, size, axis=1) + np.sqrt(1 - correlation) * noise
    return X * rng.choice([-1, 50], n_blocks * size), simulate_outcome(
        common[:, :2].sum(axis=1), rng
    )


def test_bounds_match_hand_calculation():
    assert_allclose(ErrorControl(1000, 50, "none").compute_pfer(10, 0.6), 0.5)
    assert_allclose(ErrorControl(1000, 50, "unimodal").compute_pfer(10, 0.6), 100 / 380)
    assert_allclose(ErrorControl(1000, 50, "unimodal").compute_pfer(10, 0.9), 44 / 1020)


@pytest.mark.parametrize("assumption", ["none", "unimodal", "r-concave"])
def test_any_two_parameters_determine_the_third(assumption):
    control = ErrorControl(300, 20, assumption)
    bound = control.solve(None, 0.7, 1)
    assert round(bound.pfer, 12) <= 1 < control.compute_pfer(bound.q + 1, 0.7)
    assert control.solve(bound.q, 0.7, None) == bound
    assert_allclose(control.solve(bound.q, None, bound.pfer).cutoff, 0.7)


def test_votes_are_the_first_q_columns_of_each_half():
    X, y = make_cohort(0, 61, 30)
    selection = StabilitySelection(ComponentwiseBoosting("cox"), q=4, n_pairs=10, random_state=0)
    halves = selection.fit(X, y).subsamples_
    assert_array_equal(halves[:10], ~halves[10:])
    assert set(halves[:10].sum(axis=1)) == {30}
    assert set((halves & y["event"]).sum(axis=1) * 2 - y["event"].sum()) <= {-1, 0, 1}
    votes = np.zeros(30)
    for half in halves:
        Z, f, chosen = X[half] - X.mean(axis=0), np.zeros(half.sum()), set()
        at_risk, event = y["time"][half] >= y["time"][half, None], y["event"][half]
        while len(chosen) < 4:
            u = event - np.exp(f) * ((event / (at_risk @ np.exp(f))) @ at_risk)
            best = np.argmax((u @ Z) ** 2 / (Z * Z).sum(axis=0))
            f += 0.1 * Z[:, best] * (u @ Z[:, best]) / (Z[:, best] @ Z[:, best])
            chosen.add(best)
        votes[list(chosen)] += 1
    assert_allclose(selection.frequencies_, votes / 20)
    assert_array_equal(selection.get_support(), votes >= 12)
    assert_array_equal(selection.transform(X), X[:, votes >= 12])


def test_duplicate_and_constant_columns_get_no_vote():
    X, y = make_cohort(1, 80, 20, effects=[1.5, -1.5])
    X = np.column_stack([X, X[:, 0], -1e12 * X[:, 1], np.ones(80), np.arange(80) == 0])
    selection = StabilitySelection(q=3, random_state=0).fit(X, y)
    assert_allclose(selection.frequencies_.sum(), 3)
    assert_array_equal(selection.frequencies_[20:23], 0)
    assert selection.frequencies_[23] <= 0.5
    assert set(selection.stable_features_) == {0, 1}
    assert_allclose(selection.pfer_, 9 / (2 * 23 * 0.19))


def test_results_are_independent_of_n_jobs_and_backend():
    X, y = make_cohort(2, 60, 80)

    def frequencies(n_jobs):
        return StabilitySelection(n_pairs=10, random_state=5, n_jobs=n_jobs).fit(X, y).frequencies_

    assert_array_equal(frequencies(1), frequencies(3))
    with joblib.parallel_config("loky"):
        assert_array_equal(frequencies(1), frequencies(2))


def test_selector_error_propagates_with_traceback():
    def broken(X, y, q):
        raise KeyError("my own fault")

    with pytest.raises(KeyError, match="my own fault") as caught:
        StabilitySelection(broken, q=1, n_jobs=2).fit(*make_cohort(0))
    assert caught.traceback[-1].name == "broken"


def test_functions_and_other_estimators_can_select():
    X, y = make_cohort(0, 120, 6, effects=[0, 0, 1.2])
    by_function = StabilitySelection(lambda X, y, q: [4, 4, 1, 0], q=2, sampling="plain").fit(X, y)
    assert by_function.frequencies_.tolist() == [0, 1, 0, 0, 1, 0]
    assert len(by_function.subsamples_) == 50
    assert_allclose(by_function.pfer_, 4 / (6 * 0.2))
    assert StabilitySelection(CoxPH(), q=1, random_state=0).fit(X, y).stable_features_ == [2]


def test_half_samples_with_fewer_than_q_votes_are_counted():
    X, y = make_cohort(0, 20, 30, censored=1)
    selection = StabilitySelection(q=2, n_pairs=10, random_state=0).fit(X, y)
    assert selection.n_short_ >= 10
    assert "stopped short" in str(selection.summary())


@settings(max_examples=10)
@given(seeds)
def test_grouping_finds_blocks_whatever_their_sign_and_order(seed):
    X, _ = make_correlated_blocks(seed, 100, 70, 9)
    order = np.random.default_rng(seed).permutation(630)
    assert_array_equal(
        find_correlation_groups(standardize_columns(X[:, order])), pd.factorize(order // 9)[0]
    )


def test_groups_pool_the_votes_of_correlated_features():
    X, y = make_correlated_blocks(0, 150, 30, 25)
    alone = StabilitySelection(q=3, n_pairs=20, random_state=0).fit(X, y)
    assert alone.stable_features_ == []
    for groups in ("correlation", np.repeat([f"block {k}" for k in range(30)], 25)):
        selection = StabilitySelection(groups=groups, n_pairs=20, random_state=0).fit(X, y)
        table = selection.selection_
        assert sorted(k // 25 for k in selection.stable_features_) == [0, 1]
        assert table["stable_group"].sum() == 50
        assert table["frequency"][:25].idxmax() in selection.stable_features_
        assert_allclose(table.groupby("group")["group_frequency"].first().sum(), selection.q_)
        assert_allclose(selection.pfer_, selection.q_**2 / (2 * 30 * 0.175))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"q": 8, "cutoff": 0.51}, "`cutoff` must be from 0.75"),
        ({"q": 11}, "`q` must be from 1 to 10"),
        ({"q": 8, "pfer": 0.01}, "No cutoff meets"),
        ({"q": 2, "cutoff": 0.6, "pfer": 1}, "at most two"),
        ({"cutoff": 0.5}, "`cutoff` must be"),
        ({"sampling": "plain", "assumption": "unimodal"}, "complementary pairs"),
        ({"groups": "cluster"}, "groups, unless"),
        ({"groups": [1, 2]}, "one label for each of 10"),
        ({"groups": {0: "a"}}, "no label for 1, 2"),
        ({"n_jobs": 0, "q": 1}, "`n_jobs` must be"),
    ],
)
def test_fit_rejects_invalid_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        StabilitySelection(**options).fit(*make_cohort(0, p=10))
