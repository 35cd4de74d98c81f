"""BaggedSSSuperPCA against a dense NumPy and SciPy implementation, given its samples and votes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from sssuperpca import BaggedSSSuperPCA
from sssuperpca.core.ensemble.bagging import Bagger
from tests.cohorts import make_cohort

PRECISION = {"ftol": 1e-15, "gtol": 1e-6, "maxiter": 5000}


def compute_likelihood(risk, y):
    """The log partial likelihood and its gradient in `risk`, for untied times."""
    weights = (y["time"] >= y["time"][y["event"], np.newaxis]) * np.exp(risk)
    totals = weights.sum(axis=1)
    return risk[y["event"]].sum() - np.log(totals).sum(), y["event"] - (1 / totals) @ weights


def fit_ridge(X, y, offset, penalty):
    def compute_loss(coef):
        value, gradient = compute_likelihood(offset + X @ coef, y)
        return penalty * coef @ coef / 2 - value, penalty * coef - gradient @ X

    start = np.zeros(X.shape[1])
    return (
        minimize(compute_loss, start, jac=True, options=PRECISION, method="L-BFGS-B").x
        if X.size
        else start
    )


def fit_lasso_path(X, y, offset, penalties):
    """Each coefficient is the difference of two non-negative parts."""
    signed = np.hstack([X, -X])

    def compute_loss(parts, penalty):
        value, gradient = compute_likelihood(offset + signed @ parts, y)
        return len(X) * penalty * parts.sum() - value, len(X) * penalty - gradient @ signed

    parts = np.zeros(signed.shape[1])
    for penalty in penalties:
        bounds = [(0, None)] * len(parts)
        parts = minimize(
            compute_loss, parts, (penalty,), jac=True, bounds=bounds, options=PRECISION
        ).x
        yield np.subtract(*np.split(parts, 2))


def average_fits(Z, coefs, in_bag):
    """The mean coefficients, and each row's mean score from the fits that exclude it."""
    predictions = np.ma.array(np.array(coefs) @ Z.T, mask=in_bag)
    return np.mean(coefs, axis=0), predictions.mean(axis=0).data


def compute_scores(Z, y, offset, halves, votes, folds):
    marginal = [compute_likelihood(offset[rows], y[rows])[1] @ Z[rows] for rows in halves]
    voted = [
        u * np.isin(np.arange(len(u)), columns) for u, columns in zip(marginal, votes, strict=True)
    ]
    ridge = [fit_ridge(Z[rows], y[rows], offset[rows], 0.1 * Z.shape[1]) for rows in halves]
    largest_penalty = np.abs(compute_likelihood(offset, y)[1] @ Z).max() / len(Z)
    penalties = largest_penalty * np.geomspace(0.4, 0.02, 20)
    bags = np.array([folds != fold for fold in range(10)])
    paths = [fit_lasso_path(Z[rows], y[rows], offset[rows], penalties) for rows in bags]
    lassos = []
    for coefs in zip(*paths, strict=True):
        fit = average_fits(Z, coefs, bags)
        lassos.append((compute_likelihood(offset + fit[1], y)[0], fit))
        # The overfitted end of the path is slow to solve and cannot be the best.
        if lassos[-1][0] < lassos[0][0] - 5:
            break
    return {
        "voted": average_fits(Z, voted, halves),
        "marginal": average_fits(Z, marginal, halves),
        "ridge": average_fits(Z, ridge, halves),
        "lasso": max(lassos, key=lambda lasso: lasso[0])[1],
    }


def fit_stacking_weights(scores, clinical, y):
    """The stationary point of log likelihood + prior @ log(w) - 5 log(1 + sum(w))."""
    prior = np.array([0.1, 1, 1, 0.1]) * (0.5 if clinical.size else 1)

    def compute_loss(parameters):
        weights = np.exp(parameters[:4])
        value, gradient = compute_likelihood(scores @ weights + clinical @ parameters[4:], y)
        value += prior @ parameters[:4] - 5 * np.log1p(weights.sum())
        weight_gradient = (gradient @ scores - 5 / (1 + weights.sum())) * weights + prior
        return -value, -np.append(weight_gradient, gradient @ clinical)

    parameters = minimize(compute_loss, np.full(4 + clinical.shape[1], -1.0), jac=True, tol=1e-9).x
    return np.exp(parameters[:4]), parameters[4:]


@pytest.mark.parametrize("clinical_count", [0, 2])
@pytest.mark.parametrize("shape", [(90, 14), (30, 42)], ids=["tall", "wide"])
def test_bagged_model_matches_reference_implementation(shape, clinical_count, monkeypatch):
    X, y = make_cohort(0, *shape, correlation=0.3, effects=(0.7, -0.5, 1, -1))
    X = X * np.arange(1, shape[1] + 1) + 10
    calls = []
    compute_actual_scores = Bagger.fit_scores

    def record_scores(bagger, *arguments):
        calls.append((arguments, compute_actual_scores(bagger, *arguments)))
        return calls[-1][1]

    monkeypatch.setattr(Bagger, "fit_scores", record_scores)
    model = BaggedSSSuperPCA(
        n_pairs=4, q=3, clinical=list(range(clinical_count)), random_state=0, n_jobs=1
    ).fit(X, y)
    [((_, votes, folds), actual_scores)] = calls
    frequency = np.bincount(np.concatenate(votes), minlength=len(model.selection_)) / len(votes)
    assert_allclose(model.selection_["frequency"], frequency)

    clinical, features = np.hsplit(X, [clinical_count])
    clinical = clinical - clinical.mean(axis=0)
    features = features.clip(*np.quantile(features, [0.02, 0.98], axis=0))
    scale = features.std(axis=0, ddof=1)
    Z = (features - features.mean(axis=0)) / scale
    scaled_clinical = clinical / clinical.std(axis=0)
    offset = scaled_clinical @ fit_ridge(scaled_clinical, y, 0, 1)
    scores = compute_scores(Z, y, offset, model.subsamples_, votes, folds)
    for name, (coef, out_of_bag) in scores.items():
        assert coef.any()
        assert_allclose(actual_scores[name].coef, coef, atol=1e-4, err_msg=name)
        assert_allclose(actual_scores[name].out_of_bag, out_of_bag, atol=1e-4, err_msg=name)

    coefs, out_of_bag = (np.column_stack(parts) for parts in zip(*scores.values(), strict=True))
    deviations = out_of_bag.std(axis=0)
    weights, clinical_coef = fit_stacking_weights(out_of_bag / deviations, clinical, y)
    assert model.weights_ == pytest.approx(dict(zip(scores, weights, strict=True)), abs=1e-4)
    feature_coef = coefs @ (weights / deviations)
    assert_allclose(model.coef_, np.append(clinical_coef, feature_coef / scale), atol=1e-4)
    risk = Z @ feature_coef + clinical @ clinical_coef
    assert_allclose(model.predict(X), risk, atol=1e-4)

    held_out_risk = out_of_bag @ (weights / deviations) + clinical @ clinical_coef
    event_times = np.sort(y["time"][y["event"]])
    log_increments = -np.log((y["time"] >= event_times[:, np.newaxis]) @ np.exp(held_out_risk))
    hazard = np.cumsum(np.exp(log_increments.round(1)))
    expected = np.exp(-np.outer(np.exp(risk), hazard))
    assert_allclose(model.predict_survival(X, event_times), expected, atol=1e-4)
