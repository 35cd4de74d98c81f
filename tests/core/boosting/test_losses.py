"""Invariants of every boosting loss. A class in LOSS_CLASSES is tested automatically."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq

from sssuperpca import ComponentwiseBoosting, StabilitySelection, load
from sssuperpca.core.boosting.base_learners import LinearBaseLearners
from sssuperpca.core.boosting.booster import Booster, compute_loss_path
from sssuperpca.core.boosting.losses import LOSS_CLASSES, CoxLoss, WeibullLoss, make_survival_loss
from sssuperpca.core.boosting.numpy_loss import NumpyLoss
from sssuperpca.core.survival.target import SurvivalTarget, check_outcome
from tests.cohorts import make_cohort

ROW_COUNT = 60


class NumpyCoxLoss(NumpyLoss):
    name = "numpy-cox"
    risk_sign = 1.0
    is_shift_invariant = True

    def compute_value(self, response, score, weights, scale):
        total_risk = (response.time >= response.time[:, None]) @ (weights * np.exp(score))
        return (weights * response.event) @ (np.log(total_risk) - score)

    def compute_negative_gradient(self, response, score, weights, scale):
        at_risk = response.time >= response.time[:, None]
        risk = weights * np.exp(score)
        observed = weights * response.event
        return observed - risk * ((observed / (at_risk @ risk)) @ at_risk)


class NumpyWeibullLoss(NumpyLoss):
    name = "numpy-weibull"
    risk_sign = -1.0
    distribution = "weibull"
    has_scale = True
    needs_step_halving = True
    inverse_link = np.exp

    def compute_value(self, response, score, weights, scale):
        w = (np.log(response.time) - score) / scale
        return weights @ (np.exp(w) - response.event * (w - np.log(scale)))

    def compute_negative_gradient(self, response, score, weights, scale):
        w = (np.log(response.time) - score) / scale
        return weights * (np.exp(w) - response.event) / scale

    def fit_scale(self, response, score, weights, scale):
        def compute_slope(scale):
            w = (np.log(response.time) - score) / scale
            return weights @ (response.event * (1 + w) - w * np.exp(w))

        return brentq(compute_slope, 0.1, 100, xtol=1e-14)


@pytest.fixture(params=[*LOSS_CLASSES, NumpyCoxLoss, NumpyWeibullLoss], ids=lambda cls: cls.name)
def loss(request):
    return request.param()


def make_data(loss):
    """Return features whose column 0 raises the risk, a valid response, and case weights."""
    X, y = make_cohort(0, ROW_COUNT, tied=True, effects=[1.5])
    y["time"] += 1
    response = loss.check_response(y if loss.takes_survival_target else y["time"], ROW_COUNT)
    return X, response, np.random.default_rng(0).choice([0, 0.5, 1, 2], ROW_COUNT)


def fit_path(loss, X, response, weights=None):
    in_bag = loss.bind_response(response, weights)
    start = np.full(len(X), in_bag.fit_intercept(np.zeros(len(X))))
    booster = Booster(LinearBaseLearners(X, np.zeros(X.shape[1])), in_bag, 0.1, start)
    return booster.take_steps(20), start


def test_gradient_matches_finite_difference(isa, loss):
    X, response, weights = make_data(loss)
    in_bag = loss.bind_response(response, weights)
    score = 0.1 * X[in_bag.rows, 0]
    # As in mboost, the gradient of the squared error is that of half its value.
    factor = 2 if loss.name == "gaussian" else 1
    for direction in X[in_bag.rows].T:
        above, below = (in_bag.compute_value(score + step * direction) for step in (1e-6, -1e-6))
        actual = -factor * in_bag.compute_negative_gradient(score) @ direction
        assert_allclose(actual, (above - below) / 2e-6, rtol=1e-6, atol=1e-6)


def test_intercept_minimises_loss(loss):
    X, response, weights = make_data(loss)
    in_bag = loss.bind_response(response, weights)
    offset = 0.1 * X[:, 0]
    score = offset[in_bag.rows] + in_bag.fit_intercept(offset)
    for shift in (-1e-3, 1e-3):
        assert in_bag.compute_value(score + shift) >= in_bag.compute_value(score) - 1e-10


def test_zero_weight_equals_dropping_the_row(loss):
    X, response, weights = make_data(loss)
    kept = weights > 0
    actual = fit_path(loss, X, response, weights)[0]
    expected = fit_path(loss, X[kept], response[kept], weights[kept])[0]
    assert_array_equal(actual.columns, expected.columns)
    assert_allclose(actual.changes, expected.changes, rtol=1e-9)


def test_row_order_does_not_change_path(loss):
    X, response, weights = make_data(loss)
    actual = fit_path(loss, X[::-1], response[::-1], weights[::-1])[0]
    assert_allclose(actual.changes, fit_path(loss, X, response, weights)[0].changes, rtol=1e-8)


def test_steps_reduce_loss_and_risk_sign_orients_score(loss):
    X, response, _ = make_data(loss)
    path, start = fit_path(loss, X, response)
    learners = LinearBaseLearners(X, np.zeros(X.shape[1]))
    values = compute_loss_path(path, learners, loss.bind_response(response), start)
    assert len(values) == 21
    assert (np.diff(values[1:]) < 0).all()
    assert loss.risk_sign * path.sum_changes(X.shape[1])[0] > 0
    assert loss.has_scale == (len(set(path.scales)) > 1)


def test_inverse_link_is_increasing_or_absent_for_ranking_loss(loss):
    X, response, _ = make_data(loss)
    if loss.inverse_link is None:
        in_bag = loss.bind_response(response)
        assert_allclose(in_bag.compute_value(X[:, 0] + 3), in_bag.compute_value(X[:, 0]))
    else:
        assert (np.diff(loss.inverse_link(np.linspace(-3, 3, 7))) > 0).all()


def test_loss_rejects_other_response_type(loss):
    time = np.arange(1.0, 4)
    invalid = time if loss.takes_survival_target else SurvivalTarget(time, time < 3)
    with pytest.raises(ValueError, match="survival outcome"):
        loss.check_response(invalid, 3)
    with pytest.raises(ValueError, match=f"The {loss.name} loss needs"):
        loss.bind_response(invalid)


def test_pickled_loss_gives_same_path(loss):
    X, response, _ = make_data(loss)
    actual = fit_path(pickle.loads(pickle.dumps(loss)), X, response)[0]
    assert_array_equal(actual.changes, fit_path(loss, X, response)[0].changes)


def test_make_survival_loss_rejects_unknown_name():
    with pytest.raises(ValueError, match="must be one of"):
        make_survival_loss("binomial")


@pytest.mark.parametrize(
    ("custom", "compiled"), [(NumpyCoxLoss(), CoxLoss()), (NumpyWeibullLoss(), WeibullLoss())]
)
def test_numpy_loss_matches_compiled_loss_in_estimator(custom, compiled, tmp_path):
    X, y = make_cohort(0, ROW_COUNT)
    actual = ComponentwiseBoosting(custom, 30).fit(X, y)
    expected = ComponentwiseBoosting(compiled.name, 30).fit(X, y)
    assert_array_equal(actual.path_, expected.path_)
    assert_allclose(actual.predict_survival(X, 1), expected.predict_survival(X, 1), atol=1e-7)
    actual.save(tmp_path / "model.json")
    assert_allclose(load(tmp_path / "model.json").predict(X), actual.predict(X))


def test_numpy_loss_matches_compiled_loss_in_stability_selection():
    X, y = make_cohort(0, ROW_COUNT, 20)
    actual, expected = (
        StabilitySelection(ComponentwiseBoosting(loss), q=3, n_pairs=10, random_state=0, n_jobs=2)
        .fit(X, y)
        .frequencies_
        for loss in (NumpyCoxLoss(), "cox")
    )
    assert_array_equal(actual, expected)
    assert actual[0] > 0.5


@pytest.mark.parametrize(
    ("compute_gradient", "error", "message"),
    [
        (lambda score: score * np.nan, ValueError, "not finite"),
        (lambda score: score[1:], ValueError, r"returned shape \(59,\); expected \(60,\)"),
        (lambda score: {}["key"], KeyError, "key"),
    ],
)
def test_invalid_numpy_gradient_raises(compute_gradient, error, message):
    class InvalidLoss(NumpyCoxLoss):
        def compute_negative_gradient(self, response, score, weights, scale):
            return compute_gradient(score)

    X, y = make_cohort(0, ROW_COUNT)
    with pytest.raises(error, match=message):
        fit_path(InvalidLoss(), X, check_outcome(y))
