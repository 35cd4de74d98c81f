import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sssuperpca.core.boosting.base_learners import LinearBaseLearners
from sssuperpca.core.boosting.booster import Booster, compute_loss_path
from sssuperpca.core.boosting.losses import SURVIVAL_LOSSES, SquaredErrorLoss, make_survival_loss
from sssuperpca.core.boosting.numpy_base_learners import NumpyBaseLearners
from sssuperpca.core.survival.target import check_outcome
from tests.cohorts import make_cohort


class PolynomialBaseLearners(NumpyBaseLearners):
    """One least-squares polynomial without a constant term for each column."""

    def __init__(self, X, degree):
        self.bases = X.T[:, :, np.newaxis] ** np.arange(1, degree + 1)

    def __len__(self):
        return len(self.bases)

    def make_fitter(self, rows, weights):
        root_weight = np.sqrt(weights)
        bases = self.bases[:, rows] * root_weight[:, np.newaxis]
        inverses = np.linalg.pinv(bases)

        def fit_gradient(gradient):
            coefs = inverses @ (gradient * root_weight)
            index = np.linalg.norm(np.matvec(bases, coefs), axis=1).argmax()
            return index, coefs[index]

        return fit_gradient

    def predict(self, index, coef, rows):
        return self.bases[index, rows] @ coef


@pytest.mark.parametrize("name", SURVIVAL_LOSSES)
def test_degree_one_polynomials_match_linear_base_learners(name):
    X, y = make_cohort(0, p=8)
    weights = np.random.default_rng(0).choice([0.0, 1, 2], len(X))
    loss = make_survival_loss(name)
    start = np.zeros(len(X))
    paths = []
    held_out_values = []
    for learners in (PolynomialBaseLearners(X, 1), LinearBaseLearners(X, np.zeros(8))):
        booster = Booster(learners, loss.bind_response(check_outcome(y), weights), 0.1, start)
        booster.take_steps(10)
        paths.append(booster.take_steps(20))
        held_out = loss.bind_response(check_outcome(y), 1.0 * (weights == 0))
        held_out_values.append(compute_loss_path(paths[-1][:25], learners, held_out, start))
    actual, expected = paths
    assert_array_equal(actual.columns, expected.columns)
    assert_allclose(actual.changes * np.ravel(actual.directions), expected.changes, rtol=1e-8)
    assert_allclose(*held_out_values, rtol=1e-9)


def test_quadratic_base_learners_recover_coefficients():
    X = np.random.default_rng(0).normal(size=(80, 5))
    loss = SquaredErrorLoss().bind_response(X[:, 2] - 3 * X[:, 2] ** 2)
    path = Booster(PolynomialBaseLearners(X, 2), loss, 0.5, np.zeros(80)).take_steps(30)
    assert_array_equal(path.columns, 2)
    assert_allclose(path.changes @ np.array(path.directions), [1, -3], rtol=1e-8)


def test_out_of_range_base_learner_index_raises():
    class InvalidBaseLearners(PolynomialBaseLearners):
        def make_fitter(self, rows, weights):
            return lambda gradient: (-1, np.ones(1))

    loss = SquaredErrorLoss().bind_response(np.arange(3.0))
    booster = Booster(InvalidBaseLearners(np.eye(3), 1), loss, 0.1, np.zeros(3))
    with pytest.raises(ValueError, match="index is -1; expected 0 to 2"):
        booster.take_steps(1)
