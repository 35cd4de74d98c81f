import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

from sssuperpca import ComponentwiseBoosting, Surv
from sssuperpca._kernels import list_instruction_sets
from sssuperpca.core.boosting.base_learners import LinearBaseLearners
from sssuperpca.core.boosting.booster import Booster, compute_loss_path
from sssuperpca.core.boosting.losses import SURVIVAL_LOSSES, ConcordanceLoss, make_survival_loss
from sssuperpca.core.cox.baselines import DISTRIBUTIONS
from sssuperpca.core.survival.target import check_outcome
from tests.cohorts import make_cohort, seeds

DATA_KINDS = ["independent", "correlated", "duplicated", "badly scaled"]
ERROR_DISTRIBUTIONS = {
    "weibull": stats.gumbel_l,
    "loglogistic": stats.logistic,
    "lognormal": stats.norm,
}


def make_ill_conditioned_data(kind, seed, n, p):
    X, y = make_cohort(seed, n, p, tied=seed % 2, correlation=0.98 * (kind == "correlated"))
    y["time"] += y["time"].min() == 0
    rng = np.random.default_rng(seed)
    if kind == "duplicated":
        X = X[:, rng.integers(p // 4, size=p)] * rng.choice([1, 1, -1, 3], p)
        X[:, p // 2 :] += rng.normal(0, 1e-6, (n, p - p // 2))
    if kind == "badly scaled":
        X = X**3 * 10 ** rng.uniform(-12, 12, p)
        X[:, 5] = 7.0
    return X, check_outcome(y)


def make_booster(X, outcome, name, weights=None, groups=None, **options):
    loss = make_survival_loss(name).bind_response(outcome, weights)
    constant = np.full(len(X), loss.fit_intercept(np.zeros(len(X))))
    return Booster(
        LinearBaseLearners(X, X.mean(axis=0), **options), loss, 0.1, constant, groups=groups
    )


def compute_reference_concordance(outcome, f, sigma):
    """The smoothed index and its gradient, from the full matrix of pairs."""
    time, event = outcome.time, outcome.event
    uncensored = [
        np.prod(
            [1 - ((time == s) & ~event).sum() / (time >= s).sum() for s in set(time[time <= t])]
        )
        for t in time
    ]
    ipcw = event / np.maximum(uncensored, 0.2)
    order = (time[:, None] < time) + 0.5 * ((time[:, None] == time) - np.eye(len(time)))
    pairs = ipcw[:, None] ** 2 * order
    pairs /= pairs.sum()
    difference = (f - f[:, None]) / sigma
    slopes = pairs * expit(difference) * expit(-difference) / sigma
    return (pairs * expit(difference)).sum(), slopes.sum(axis=0) - slopes.sum(axis=1)


@given(seeds, st.booleans(), st.sampled_from([1e-4, 1e-3, 0.1, 3]), st.integers(3, 50))
def test_c_index_loss_matches_all_pairs(isa, seed, tied, sigma, n):
    X, y = make_cohort(seed, n, tied=tied, censored=0.5)
    outcome, f = check_outcome(y), 0.1 * X[:, 0]
    loss = ConcordanceLoss(sigma).bind_response(outcome)
    if outcome.has_comparable_pair():
        index, gradient = compute_reference_concordance(outcome, f, sigma)
        assert_allclose(loss.compute_value(f[loss.rows]), -index, atol=1e-13)
        actual = loss.compute_negative_gradient(f[loss.rows])
        assert_allclose(actual, gradient[loss.rows], atol=1e-13 / sigma)


@settings(max_examples=15)
@given(seeds, st.booleans(), st.sampled_from([0, 0.01, 0.3, 3, 40]))
def test_interpolated_gradient_matches_pairwise_gradient(isa, seed, tied, score_scale):
    X, y = make_cohort(seed, 700, 2, tied=tied)
    loss, gradients = ConcordanceLoss().bind_response(check_outcome(y)).kernel, []
    for loss.interpolation_cost in (0, np.inf):
        gradients.append(loss.evaluate_negative_gradient(score_scale * X[:, 0] ** 3))
    assert_allclose(*gradients, atol=1e-11 * np.abs(gradients[1]).max(), rtol=0)


@settings(max_examples=8)
@pytest.mark.parametrize("kind", DATA_KINDS)
@given(seed=seeds, name=st.sampled_from(list(SURVIVAL_LOSSES)), n=st.sampled_from([17, 64, 90]))
def test_screened_search_matches_dense_search(isa, kind, seed, name, n):
    X, outcome = make_ill_conditioned_data(kind, seed, n, 400)
    weights = np.random.default_rng(seed).choice([0.0, 1, 1, 2], n)
    weights[outcome.event.argmax()] = 1
    screened = make_booster(X, outcome, name, weights).take_steps(300)
    dense = make_booster(X, outcome, name, weights, screen=False).take_steps(300)
    assert_array_equal(screened.columns, dense.columns)
    assert_array_equal(screened.changes, dense.changes)


@pytest.mark.parametrize("kind", DATA_KINDS)
@pytest.mark.parametrize("name", ["cindex", "cox"])
def test_loop_matches_numpy_reference(kind, name):
    X, outcome = make_ill_conditioned_data(kind, 3, 50, 200)
    path, loss = (
        make_booster(X, outcome, name).take_steps(400),
        make_survival_loss(name).bind_response(outcome),
    )
    Z, f = (X - X.mean(axis=0))[loss.rows], np.zeros(50)
    lengths = np.maximum(np.linalg.norm(Z, axis=0), 1e-300)
    for column, change in zip(path.columns, path.changes, strict=True):
        products = loss.compute_negative_gradient(f) @ Z
        scores = np.abs(products) / lengths
        assert column == np.argmax(scores >= scores.max() * (1 - 1e-12))
        assert_allclose(change, 0.1 * products[column] / lengths[column] ** 2, rtol=1e-9)
        f += change * Z[:, column]


@pytest.mark.parametrize("name", SURVIVAL_LOSSES)
@pytest.mark.parametrize("n", [75, 900])
def test_instruction_sets_are_bit_identical(monkeypatch, name, n):
    X, outcome = make_ill_conditioned_data("correlated", 1, n, 100)
    changes = []
    for isa in list_instruction_sets():
        monkeypatch.setenv("SSSUPERPCA_ISA", isa)
        changes.append(make_booster(X, outcome, name).take_steps(100).changes)
        assert_array_equal(changes[-1], changes[0])


def test_take_steps_resumes_and_stops_at_max_groups():
    X, outcome = make_ill_conditioned_data("independent", 0, 60, 300)
    groups = np.arange(300) // 3
    expected, booster = (
        make_booster(X, outcome, "cox").take_steps(200),
        make_booster(X, outcome, "cox", groups=groups),
    )
    part = booster.take_steps(200, max_groups=6).columns
    assert len(set(groups[part])) == 6 == len(set(groups[part[:-1]])) + 1
    assert_array_equal(booster.take_steps(200 - len(part)).changes, expected.changes)


def test_adjust_for_matches_boosting_residuals():
    X, outcome = make_ill_conditioned_data("correlated", 0, 60, 40)
    covariates = np.column_stack([np.ones(60), X[:, :2]])
    residuals = X - covariates @ np.linalg.lstsq(covariates, X)[0]
    adjusted = make_booster(X, outcome, "cindex", adjust_for=X[:, :2]).take_steps(200)
    plain = make_booster(residuals[:, 2:], outcome, "cindex").take_steps(200)
    assert_array_equal(adjusted.columns, plain.columns + 2)
    assert_allclose(adjusted.changes, plain.changes, rtol=1e-7)


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_failure_time_loss_is_monotone_at_small_scale(name):
    X, y = make_cohort(0, 80, 10, effects=[3, -2])
    outcome = check_outcome(Surv(y["time"] ** 0.02, y["event"]))
    path, loss = (
        make_booster(X, outcome, name).take_steps(300),
        make_survival_loss(name).bind_response(outcome),
    )
    constant = np.full(80, loss.fit_intercept(np.zeros(80)))
    values = compute_loss_path(path, LinearBaseLearners(X, X.mean(axis=0)), loss, constant)[1:]
    assert (np.diff(values) <= 1e-9).all()
    assert values[-1] < values[0]


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_failure_time_models_fit_intercept_and_scale_in_any_time_unit(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    time = np.exp(2 + X[:, 0] + 0.5 * ERROR_DISTRIBUTIONS[name].rvs(size=400, random_state=rng))
    follow_up = rng.exponential(25, 400)
    days, millennia = (
        ComponentwiseBoosting(name).fit(
            X, Surv(np.minimum(time, follow_up) * unit, time < follow_up)
        )
        for unit in (1, 1e-6)
    )
    assert_array_equal(days.path_[:15], millennia.path_[:15])
    residual = np.minimum(time, follow_up) / np.exp(-days.predict(X))
    observed = stats.CensoredData.right_censored(np.log(residual), time > follow_up)
    assert_allclose(ERROR_DISTRIBUTIONS[name].fit(observed), [0, days.scale_], atol=1e-3)
    true_survival = ERROR_DISTRIBUTIONS[name].sf((np.log(6) - 2 - X[:, 0]) / 0.5)
    assert np.abs(days.predict_survival(X, 6)[:, 0] - true_survival).mean() < 0.04
    assert_allclose(millennia.predict_survival(X, 6e-6), days.predict_survival(X, 6), atol=1e-6)


@pytest.mark.parametrize("name", SURVIVAL_LOSSES)
def test_fit_is_invariant_to_scale_shift_and_memory_layout(name):
    X, y = make_cohort(0, p=20)
    plain = ComponentwiseBoosting(name).fit(X, y)
    moved = np.asfortranarray(X * np.geomspace(1e12, 1e-6, 20) + np.eye(20)[-1])
    model = ComponentwiseBoosting(name).fit(moved, y)
    assert_array_equal(model.path_, plain.path_)
    assert_allclose(model.predict_survival(moved, 1), plain.predict_survival(X, 1), atol=1e-8)


def test_constant_columns_give_kaplan_meier():
    model = ComponentwiseBoosting().fit(np.full((4, 2), 0.1), Surv([1, 2, 3, 4], [1, 0, 1, 0]))
    assert len(model.path_) == 0
    assert_allclose(model.predict_survival([[0, 5]], [1, 3]), [[0.75, 0.375]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "gaussian"}, "`loss` must be one of"),
        ({"n_steps": -1}, "`n_steps` must be"),
        ({"learning_rate": 0}, "learning_rate"),
        ({"sigma": 0}, "`sigma` must be"),
        ({"loss": "cox", "sigma": 1}, "sigma applies only"),
        ({"loss": "weibull"}, "event at time 0 in row 0"),
    ],
)
def test_fit_rejects_invalid_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        ComponentwiseBoosting(**options).fit([[1], [2], [4]], Surv([0, 1, 2], [1, 1, 1]))
