import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sssuperpca import ComponentwiseBoosting, CoxPH, metrics
from sssuperpca.core.selection.filters import select_mrmr
from sssuperpca.core.survival.curves import estimate_survival_curve
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.models import catalog
from sssuperpca.models.comparators.discrete_time import (
    compute_interval_edges,
    compute_pseudo_values,
    interpolate_curves,
)
from tests.cohorts import make_cohort, seeds


def select_top_ten(X, y):
    fits = [CoxPH().fit(column[:, None], y) for column in X.T]
    return np.argsort([-abs(fit.coef_[0] / fit.standard_errors_[0]) for fit in fits])[:10]


@pytest.mark.parametrize("seed", range(3))
def test_no_single_step_improves_the_stepwise_model(seed):
    X, y = make_cohort(seed, 100, 25, tied=True, correlation=0.5)
    model = catalog.make("stepwise-cox").fit(X, y)
    kept, candidates = set(np.flatnonzero(model.coef_)), set(select_top_ten(X, y))

    def aic(columns):
        return 2 * len(columns) - 2 * CoxPH().fit(X[:, sorted(columns)], y).log_likelihood_

    assert kept < candidates
    assert all(aic(kept ^ {k}) > aic(kept) for k in candidates if kept ^ {k})
    assert model.coef_[sorted(kept)] == pytest.approx(CoxPH().fit(X[:, sorted(kept)], y).coef_)


def test_of_two_equal_columns_stepwise_keeps_the_first():
    X, y = make_cohort(0, 100, 1)
    assert np.flatnonzero(catalog.make("stepwise-cox").fit(X * [1, 3], y).coef_).tolist() == [0]


def test_univariate_boosting_uses_the_top_ten_features():
    X, y = make_cohort(0, 100, 25)
    best = select_top_ten(X, y)
    by_hand = ComponentwiseBoosting(loss="cox", n_steps=100).fit(X[:, best], y)
    model = catalog.make("univariate-boosting").fit(X, y)
    assert model.predict(X) == pytest.approx(by_hand.predict(X[:, best]))


def test_cindex_superpc_ranks_by_two_sided_concordance():
    X, y = make_cohort(0, 120, 30, effects=(1.2, -1.2))
    model = catalog.make("cindex-superpc", q=3, n_pairs=4, random_state=0).fit(X, y)
    votes = np.zeros(30)
    for half in model.subsamples_:
        distance = [abs(metrics.harrell_c(y[half], column) - 0.5) for column in X[half].T]
        votes[np.argsort(-np.round(distance, 10), kind="stable")[:3]] += 1 / 8
    assert model.selection_["frequency"].tolist() == votes.tolist()
    assert set(model.stable_features_) >= {0, 1}
    with pytest.raises(ValueError, match="does not boost"):
        model.set_params(learning_rate=0.1).fit(X, y)


def test_mrmr_skips_a_redundant_feature():
    X, y = make_cohort(0, 400, 4, effects=(1.2, -0.5))
    X[:, 2], X[:, 3] = X[:, 0] + 0.3 * X[:, 2], 1
    chosen = select_mrmr(X, check_outcome(y), 4).tolist()
    assert chosen in ([0, 1, 2], [2, 1, 0])


def test_weibull_regression_recovers_exponential_times():
    pytest.importorskip("lifelines")
    pytest.importorskip("sksurv")
    X, y = make_cohort(0, 2000, 3, censored=0)
    y["time"] *= 365
    model = catalog.make("mrmr-weibull", n_features=2).fit(X + 7, y)
    assert model.coef_ == pytest.approx([0.8, -0.6, 0], abs=0.07)
    assert model.predict_survival([[7, 7, 7]], [365]).item() == pytest.approx(np.exp(-1), abs=0.03)


def test_the_forest_is_the_mean_of_all_its_trees_for_any_n_jobs():
    pytest.importorskip("lifelines")
    pytest.importorskip("sksurv")
    X, y = make_cohort(0, 120, 4)
    one, two = (
        catalog.make("forest", n_trees=60, random_state=0, n_jobs=k).fit(X, y) for k in (1, 2)
    )
    assert one.predict(X).tolist() == two.predict(X).tolist()
    Z = ((X - X.mean(axis=0)) / X.std(axis=0, ddof=1)).astype(np.float32)
    trees = [tree.predict_survival_function(Z[:1])[0](0.5) for tree in one.forest_.estimators_]
    assert len(trees) == 60
    assert one.predict_survival(X[:1], [0.5]).item() == pytest.approx(np.mean(trees))


@given(seeds, st.integers(3, 25), st.booleans(), st.sampled_from([0, 0.5]))
def test_pseudo_values_match_reference_jackknife(seed, n, tied, censored):
    outcome = check_outcome(make_cohort(seed, n, tied=tied, censored=censored)[1])
    edges = compute_interval_edges(outcome, 4)
    for k, found in enumerate(compute_pseudo_values(outcome, edges).T):
        at_risk, end = np.flatnonzero((outcome.time > edges[k]) | (k == 0)), edges[k + 1 : k + 2]
        m, whole = len(at_risk), estimate_survival_curve(outcome[at_risk]).evaluate_at(end).item()
        rest = [np.delete(at_risk, i) for i in range(m)]
        without = np.array(
            [
                estimate_survival_curve(outcome[r]).evaluate_at(end).item() if m > 1 else 0
                for r in rest
            ]
        )
        assert found[at_risk] == pytest.approx(m * whole - (m - 1) * without)
        assert np.isnan(np.delete(found, at_risk)).all()


def test_curves_are_linear_between_edges_and_constant_after():
    found = interpolate_curves(
        np.array([[0.8, 0.2]]), np.array([0, 2, 3]), np.array([0, 1, 2.5, 9])
    )
    assert found[0] == pytest.approx([1, 0.9, 0.5, 0.2])
