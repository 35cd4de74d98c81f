import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, ShuffleSplit

from sssuperpca import CoxNet, CoxPH, FitWarning, StabilitySelection, Surv, load, r
from sssuperpca._kernels import list_instruction_sets
from sssuperpca.core.cox import penalized
from sssuperpca.core.selection.stability import SelectionLimit
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import check_outcome
from tests.cohorts import make_cohort, seeds

parametrize_l1_ratio = pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.0])


def make_coxnet(l1_ratio=1.0, **parameters):
    return CoxNet(l1_ratio, **{"random_state": 0, "n_jobs": 1, **parameters})


def reference_gradient(X, y, coef, weights, ties):
    """The gradient of the log partial likelihood, one event at a time."""
    eta = X @ coef
    risk = weights * np.exp(eta - eta.max())
    score = (weights * y["event"]) @ X
    for time in np.unique(y["time"][y["event"]]):
        tied = (y["time"] == time) & y["event"]
        for k in range(tied.sum()):
            risk_weights = risk * ((y["time"] >= time) - tied * (ties == "efron") * k / tied.sum())
            score -= weights[tied].mean() * (risk_weights @ X) / risk_weights.sum()
    return score


def compute_kkt_violation(X, y, coef, alpha, l1_ratio, weights=None, factors=1.0, ties="efron"):
    """How far the coefficients are from the optimality conditions, per standard deviation."""
    weights = np.ones(len(y)) if weights is None else weights
    centred = X - np.average(X, 0, weights)
    deviations = np.sqrt(np.average(centred**2, 0, weights))
    effect = coef * deviations
    penalty = alpha * factors / np.mean(factors)
    slope = reference_gradient(centred / deviations, y, effect, weights, ties) / weights.sum()
    slope -= penalty * (1 - l1_ratio) * effect
    excess = np.abs(slope - penalty * l1_ratio * np.sign(effect))
    return (excess - penalty * l1_ratio * (effect == 0)).max()


@given(
    seeds,
    st.sampled_from([(40, 3), (60, 25), (25, 40), (15, 150)]),
    st.sampled_from([1.0, 0.6, 0.01, 0.0]),
    st.sampled_from([0.0, 0.6, 0.999]),
    st.sampled_from(["efron", "breslow"]),
    st.booleans(),
)
def test_every_point_of_path_is_optimal(isa, seed, shape, l1_ratio, correlation, ties, uneven):
    X, y = make_cohort(seed, *shape, tied=seed % 2, correlation=correlation)
    rng = np.random.default_rng(seed)
    weights = rng.uniform(0.2, 3, len(y)) if uneven else None
    factors = np.append(0, rng.uniform(0.2, 3, shape[1] - 1)) if uneven else np.ones(shape[1])
    model = make_coxnet(
        l1_ratio, n_alphas=20, alpha_min_ratio=0.02, penalty_factor=factors, ties=ties
    )
    path = model.path(X, y, weights)
    assert len(path) >= 5
    for alpha, coef in path.iloc[::-3].iterrows():
        assert (
            compute_kkt_violation(X, y, coef.to_numpy(), alpha, l1_ratio, weights, factors, ties)
            < 1e-7
        )


@given(seeds, st.sampled_from([1.0, 0.3, 0.0]), st.floats(0.02, 2), st.integers(2, 400))
def test_single_penalty_is_optimal(isa, seed, l1_ratio, alpha, p):
    X, y = make_cohort(seed, 40, p, tied=seed % 2, correlation=0.5)
    model = make_coxnet(l1_ratio, alpha=alpha).fit(X, y)
    assert compute_kkt_violation(X, y, model.coef_, alpha, l1_ratio) < 1e-7


@parametrize_l1_ratio
def test_result_is_same_for_any_instruction_set_or_n_jobs(monkeypatch, l1_ratio):
    X, y = make_cohort(0, 70, 120, tied=True, correlation=0.5)
    expected = make_coxnet(l1_ratio, n_jobs=2).fit(X, y)
    assert compute_kkt_violation(X, y, expected.coef_, expected.alpha_, l1_ratio) < 1e-7
    for isa in list_instruction_sets():
        monkeypatch.setenv("SSSUPERPCA_ISA", isa)
        model = make_coxnet(l1_ratio).fit(np.asfortranarray(X), y)
        assert_array_equal(model.coef_, expected.coef_)
        assert model.cv_results_.equals(expected.cv_results_)


@parametrize_l1_ratio
@pytest.mark.parametrize("p", [6, 90])
def test_fit_is_invariant_to_scale_and_shift(l1_ratio, p):
    X, y = make_cohort(1, 60, p, effects=(2, -2))
    rescaled = X * np.append(1e12, np.ones(p - 1)) + np.append([0, 1e6], np.zeros(p - 2))
    curves = [make_coxnet(l1_ratio).fit(Z, y).predict_survival(Z, [0.5]) for Z in (X, rescaled)]
    assert np.ptp(curves[0]) > 0.01
    assert_allclose(*curves, atol=1e-7)


@parametrize_l1_ratio
def test_integer_weights_equal_repeated_rows(l1_ratio):
    X, y = make_cohort(2, 60, 8)
    copies = np.arange(60) % 4
    folds = np.arange(60) % 3
    rows = np.repeat(np.arange(60), copies)
    weighted = make_coxnet(l1_ratio, cv=folds, ties="breslow").fit(X, y, copies)
    repeated = make_coxnet(l1_ratio, cv=folds[rows], ties="breslow").fit(X[rows], y[rows])
    assert_allclose(weighted.coef_, repeated.coef_, atol=1e-8)
    assert_allclose(weighted.predict_survival(X, [0.5]), repeated.predict_survival(X, [0.5]))


@parametrize_l1_ratio
@pytest.mark.parametrize("p", [5, 80])
def test_held_out_deviance_is_that_of_separate_fits(l1_ratio, p):
    X, y = make_cohort(3, 45, p)
    folds = np.arange(45) % 3
    alphas = [2.0, 0.5, 0.2]
    X[:, 2] = np.where(folds == 0, X[:, 2], 7.0)  # constant where fold 0 is held out
    X[0, 3] = 50

    def log_likelihood(rows, eta):
        return CoxPH().fit(np.zeros((rows.sum(), 1)), y[rows], offset=eta[rows]).log_likelihood_

    expected = np.zeros(3)
    for fold in range(3):
        path = make_coxnet(l1_ratio, alpha=alphas).path(X[folds != fold], y[folds != fold])
        for step, eta in enumerate(path.to_numpy() @ X.T):
            expected[step] += log_likelihood(folds != fold, eta) - log_likelihood(folds >= 0, eta)
    model = make_coxnet(l1_ratio, alpha=alphas, cv=folds).fit(X, y)
    assert_allclose(model.cv_results_["deviance"], 2 * expected / 45, rtol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_stopping_early_keeps_choice(seed):
    X, y = make_cohort(seed, 80, 200, correlation=0.4, effects=(1.5, -1.5))
    early, complete = (make_coxnet(stop_early=stop, cv=5).fit(X, y) for stop in (True, False))
    assert len(early.cv_results_) < len(complete.cv_results_)
    assert early.alpha_ == complete.alpha_
    assert make_coxnet(rule="1se", cv=5).fit(X, y).alpha_ > early.alpha_


def test_vanishing_penalty_matches_unpenalized_cox():
    X, y = make_cohort(4, 90, 4, tied=True)
    for l1_ratio in (0, 1):
        assert_allclose(
            make_coxnet(l1_ratio, alpha=1e-9).fit(X, y).coef_, CoxPH().fit(X, y).coef_, 1e-5
        )


@parametrize_l1_ratio
def test_risk_increases_with_single_separating_feature(l1_ratio):
    X = np.arange(8.0)[:, np.newaxis]
    model = make_coxnet(l1_ratio).fit(X, Surv(9 - X[:, 0], np.ones(8)))
    assert (np.diff(model.predict(X)) > 0).all()


def test_duplicate_and_constant_columns_have_zero_coefficients():
    X, y = make_cohort(5, 80, 4)
    wider = np.column_stack([X, X, 3 * X, np.full(80, 0.1)])
    path = make_coxnet(alpha_min_ratio=0.01).path(wider, y).to_numpy()
    assert not path[:, 4:].any()
    assert_allclose(path[:, :4], make_coxnet(alpha_min_ratio=0.01).path(X, y), atol=1e-7)


@parametrize_l1_ratio
def test_no_varying_column_gives_kaplan_meier(l1_ratio):
    model = make_coxnet(l1_ratio).fit(np.ones((4, 9)), Surv([1, 2, 3, 4], [1, 1, 0, 1]))
    assert_allclose(model.predict_survival(np.ones((1, 9)), [1, 2]), [[0.75, 0.5]])
    assert "Kaplan-Meier" in str(model.summary())


def test_tiny_penalties_give_valid_part_of_path_and_note():
    X, y = make_cohort(6, 15, 40)
    model = make_coxnet(alpha_min_ratio=1e-9, stop_early=False).fit(X, y)
    assert 10 < len(model.cv_results_) < 100
    assert np.isfinite(model.cv_results_).all(axis=None)
    assert "The path ends" in str(model.summary())
    with pytest.raises(ValueError, match="Raise alpha"):
        make_coxnet(alpha=1e-9).fit(X, y)


@parametrize_l1_ratio
@pytest.mark.parametrize("column", ["flag", "clock"])
def test_separating_unpenalized_column_warns_and_is_finite(l1_ratio, column, monkeypatch):
    # The leakage check would stop a function of the time before it reached the solver.
    monkeypatch.setattr("sssuperpca.models.base.check_outcome_not_in_table", lambda _: None)
    X, y = make_cohort(7, 40, 60, censored=0)
    values = {"flag": np.argsort(np.argsort(y["time"])) < 3, "clock": -y["time"]}[column]
    table = pd.DataFrame(X).add_prefix("x").assign(**{column: values})
    with pytest.warns(FitWarning, match=column):
        model = make_coxnet(l1_ratio, penalty_factor={column: 0}).fit(table, y)
    assert np.isfinite(model.coef_).all()
    assert model.coef_[-1] > 0


@parametrize_l1_ratio
@pytest.mark.parametrize("n_events", [1, 2, 10])
def test_predictions_are_finite_with_few_events(l1_ratio, n_events):
    X, y = make_cohort(8, 40, 20)
    y = Surv(y["time"], np.argsort(np.argsort(y["time"])) < n_events)
    assert np.isfinite(make_coxnet(l1_ratio).fit(X, y).predict_survival(X, [y["time"].min()])).all()


@parametrize_l1_ratio
@pytest.mark.parametrize("shape", [(30, 100_000), (20_000, 3)])
def test_fit_handles_extreme_shapes(l1_ratio, shape):
    X, y = make_cohort(9, *shape)
    model = make_coxnet(l1_ratio, cv=2, n_alphas=4, alpha_min_ratio=0.3).fit(X, y)
    assert len(model.cv_results_) == 4


def test_long_solve_can_be_cancelled(monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    X, y = make_cohort(0, 2000, 200)
    monkeypatch.setattr(penalized, "check_cancelled", interrupt)
    problem = penalized.PenalizedCoxProblem(
        penalized.Design(X, 0.0, np.ones(200)), RiskSets(check_outcome(y))
    )
    with pytest.raises(KeyboardInterrupt):
        problem.solve(problem.make_penalty_grid(1000))


def test_folds_from_labels_or_splitter_and_saved_model(tmp_path):
    X, y = make_cohort(10, 60, 8)
    model = make_coxnet(cv=np.repeat(list("abc"), 20)).fit(X, y)
    assert model.cv_results_.equals(make_coxnet(cv=KFold(3)).fit(X, y).cv_results_)
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.cv_results_.equals(model.cv_results_)


@pytest.mark.parametrize(
    "parameters",
    [
        {"l1_ratio": 2},
        {"alpha": 0},
        {"alpha": [0.1, 0.2]},
        {"alpha": 0.1, "n_alphas": 5},
        {"alpha": 0.1, "rule": "1se"},
        {"cv": 1},
        {"cv": [0, 1]},
        {"cv": np.zeros(60)},
        {"cv": ShuffleSplit(3, random_state=0)},
        {"rule": "best"},
        {"penalty_factor": [1, 1]},
        {"penalty_factor": np.zeros(5)},
        {"penalty_factor": {"age": 0}},
        {"standardize": "no"},
    ],
)
def test_fit_rejects_invalid_parameters(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        make_coxnet(**parameters).fit(*make_cohort(0))


@given(seeds, st.integers(1, 6), st.sampled_from([1, 3]))
def test_selector_follows_path_of_its_half_sample(seed, q, group_size):
    X, y = make_cohort(seed, 80, 30, correlation=0.5)
    half = np.arange(80) % 2 == 0
    limit = SelectionLimit(q, np.arange(30) // group_size)
    selector = pickle.loads(pickle.dumps(make_coxnet().selector(X, check_outcome(y))))
    voting = limit.truncate_entries(selector(half, limit))
    is_active = make_coxnet().path(X[half], y[half]).abs().to_numpy() > 1e-12
    entry = np.where(is_active.any(axis=0), is_active.argmax(axis=0), 999)
    assert len(set(limit.groups[voting])) == q
    assert_array_equal(entry[voting], np.sort(entry)[: len(voting)])


def test_stability_selection_with_lasso_finds_signal():
    X, y = make_cohort(11, 200, 60, effects=(1, -1))
    selection = StabilitySelection(CoxNet(), n_pairs=10, cutoff=0.9, random_state=0, n_jobs=1)
    assert sorted(selection.fit(X, y).stable_features_) == [0, 1]
    with pytest.raises(ValueError, match="Ridge"):
        StabilitySelection(CoxNet(0.0)).fit(X, y)


def test_glmnet_lasso_selection_size_is_bounded_by_q():
    X, y = make_cohort(12, 60, 40)
    for q in range(1, 12):
        assert r.glmnet_lasso(X, y, q)["selected"].sum() <= q
        assert r.glmnet_lasso(X, y, q, "anticonservative")["selected"].sum() >= q
    with pytest.raises(ValueError, match="family"):
        r.glmnet_lasso(X, y, 3, family="gaussian")
    with pytest.raises(TypeError, match="relax"):
        r.glmnet_lasso(X, y, 3, relax=True)


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_penalised_coefficients_are_zero_at_largest_penalty(unit):
    factors = np.append([0, 0], np.ones(28))
    for seed in range(25):
        X, y = make_cohort(seed, 80, 30, effects=[0])
        model = CoxNet(
            penalty_factor=factors, n_alphas=5, alpha_min_ratio=0.5, cv=3, random_state=0, n_jobs=1
        )
        path = model.path(X * unit, y)
        assert not path.iloc[0, 2:].any()
        assert path.iloc[-1, 2:].any()
        model.fit(X * unit, y)
        assert model.cv_results_["n_nonzero"].tolist() == (path != 0).sum(axis=1).tolist()
        assert_array_equal(model.coef_ != 0, path.loc[model.alpha_] != 0)
