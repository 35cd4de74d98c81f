"""The permutation engine against a float64 reference implementation, and under the null."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import false_discovery_control

from sssuperpca.core.selection import permutation
from sssuperpca.core.selection.permutation import (
    FeatureCounts,
    compute_q_values,
    run_permutation_test,
)
from sssuperpca.core.selection.permutation_null import find_block_starts, fit_stratified_residuals
from sssuperpca.core.selection.permutation_scores import compute_scores, draw_streams
from sssuperpca.core.survival.target import SurvivalTarget


def simulate_outcome(log_hazard, rng, censoring_scale=2.0):
    event_time = rng.exponential(size=len(log_hazard)) * np.exp(-log_hazard)
    censoring_time = rng.uniform(size=len(log_hazard)) * censoring_scale
    return SurvivalTarget(np.minimum(event_time, censoring_time), event_time <= censoring_time)


def make_problem(covariate_count, centre_count, seed=0):
    """Return correlated, duplicated and sparse features, and an outcome with tied times."""
    rng = np.random.default_rng(seed)
    covariates = rng.normal(size=(70, covariate_count))
    X = rng.normal(size=(70, 40)) + rng.normal(size=(70, 1))
    X[:, 1] = X[:, 0]
    X[:, 30:] = 0
    X[rng.integers(70, size=20), np.tile(np.arange(30, 40), 2)] = 1
    outcome = simulate_outcome(0.4 * X[:, 0] + covariates.sum(axis=1) / 2, rng)
    outcome = SurvivalTarget(np.ceil(outcome.time * 5), outcome.event)
    return X - X.mean(axis=0), outcome, covariates, np.arange(70) % centre_count


def compute_reference_z(problem, projection, indices, is_studentized):
    """Return permutations x features of z, by dense weighted least squares."""
    X, outcome, covariates, centres = problem
    order = projection.order
    martingale = fit_stratified_residuals(outcome, covariates, centres)[1][order]
    indicators = np.repeat(np.eye(len(projection.sizes)), projection.sizes, axis=0)
    average = indicators @ np.linalg.pinv(indicators)
    weights = (average @ martingale**2 + np.mean(martingale**2)) / 2
    roots = np.sqrt(weights)[:, None]
    design = np.hstack([indicators, covariates[order]]) * roots
    annihilator = np.eye(len(order)) - design @ np.linalg.pinv(design)
    adjusted = annihilator @ (X[order] * roots) / roots
    centered = martingale - average @ martingale
    norms = np.linalg.norm(centered[indices] / roots.T @ annihilator, axis=1, keepdims=True)
    if is_studentized:
        weights = np.maximum((centered**2 + outcome.event[order] - martingale) / 2, 1e-6)[indices]
    return centered[indices] @ adjusted / np.sqrt(weights @ adjusted**2) * norms[0] / norms


def count_at_least(values, thresholds):
    return (values >= thresholds - 3e-5 * np.maximum(thresholds, 1)).sum(axis=0)


@pytest.mark.parametrize("is_studentized", [False, True])
@pytest.mark.parametrize(("covariate_count", "centre_count"), [(0, 1), (0, 3), (2, 1), (2, 3)])
def test_inference_matches_reference(covariate_count, centre_count, is_studentized, monkeypatch):
    monkeypatch.setattr(permutation, "FEATURE_BATCH_SIZE", 7)
    monkeypatch.setattr(permutation, "MAX_BATCH_STREAMS", 1)
    problem = make_problem(covariate_count, centre_count)
    scores = compute_scores(*problem, is_studentized)
    actual = run_permutation_test(scores, 299, np.random.default_rng(1), 1)

    projection = scores.null.projection
    drawn = [
        projection.draw_permutations(stream.length, np.random.default_rng(stream.seed))
        for stream in draw_streams(299, np.random.default_rng(1))
    ]
    indices = np.vstack([np.arange(70), *drawn])
    assert (problem[3][projection.order][indices] == problem[3][projection.order]).all()
    z = compute_reference_z(problem, projection, indices, is_studentized)
    assert_allclose(actual.z, z[0], atol=1e-6)
    z = np.abs(z)
    assert_allclose(actual.p_values, count_at_least(z, z[0]) / 300)
    descending = np.argsort(-z[0])
    step_down = [
        count_at_least(z[:, descending[rank:]].max(axis=1), z[0, feature])
        for rank, feature in enumerate(descending)
    ]
    assert_allclose(actual.p_adjusted[descending], np.maximum.accumulate(step_down) / 300)
    statistics = z.max(axis=1), np.sqrt(np.mean(z**2, axis=1))
    ranks = np.minimum(*(count_at_least(values[:, None], values) for values in statistics))
    assert actual.global_p_value == np.mean(ranks <= ranks[0])


def test_results_do_not_depend_on_batches_or_workers(monkeypatch):
    scores = compute_scores(*make_problem(2, 3))
    expected = run_permutation_test(scores, 1500, np.random.default_rng(0), 1)
    monkeypatch.setattr(permutation, "FEATURE_BATCH_SIZE", 16)
    monkeypatch.setattr(permutation, "MAX_BATCH_CELLS", 1)
    actual = run_permutation_test(scores, 1500, np.random.default_rng(0), 2)
    for name, values in vars(expected).items():
        assert_array_equal(getattr(actual, name), values)


def test_tied_statistics_count_as_exceedances():
    """Three of eight patients have tied events, so the test is Fisher's exact test."""
    event = np.arange(8) < 3
    x = np.array([1.0, 1, 1, 1, 0, 0, 0, 0]) - 0.5
    outcome = SurvivalTarget(np.where(event, 1.0, 2.0), event)
    scores = compute_scores(x[:, None], outcome, np.empty((8, 0)), np.zeros(8, np.intp))
    result = run_permutation_test(scores, 19_999, np.random.default_rng(0), 1)
    expected = np.mean([abs(sum(subset)) == 1.5 for subset in combinations(x, 3)])
    assert result.p_values[0] == pytest.approx(expected, abs=0.01)
    assert result.global_p_value == result.p_adjusted[0] == result.p_values[0]


def test_q_values_resolve_only_p_values_at_the_floor():
    observed = np.array([1.0, 2.0, 3.0, 5.0])
    largest = np.array([3.5, 2.5, 2.8, 2.0])
    counts = FeatureCounts(np.array([30, 4, 0, 0]), np.zeros(4), largest)
    # The records are 3.5, 2.5, 3 and 5: those of the last two rank third and first of four.
    expected = false_discovery_control([0.31, 0.05, 0.01 * 3 / 4, 0.01 / 4])
    assert_allclose(compute_q_values(observed, counts, 99), expected)


@pytest.mark.parametrize(
    ("predictor", "expected"),
    [
        (np.zeros(50), [0]),
        (np.arange(4.0), [0]),
        (np.arange(32.0), [0, 11, 22]),
        (np.repeat([0.0, 1, 2], [40, 3, 12]), [0, 40, 43]),
        (np.repeat(np.arange(5.0), 4), [0, 12]),
    ],
)
def test_blocks_never_split_ties(predictor, expected):
    assert find_block_starts(predictor).tolist() == expected


@pytest.mark.parametrize("design", ["covariates", "censoring"])
def test_null_rejection_rates_are_nominal(design):
    rng = np.random.default_rng(0)
    factor = rng.normal(size=120)
    X = np.exp(0.6 * factor[:, None] + 0.6 * rng.normal(size=(120, 30)))
    X -= X.mean(axis=0)
    smallest = []
    for _ in range(500):
        if design == "covariates":
            covariates = np.column_stack([factor + rng.normal(size=120), rng.normal(size=(120, 4))])
            outcome = simulate_outcome(0.8 * covariates[:, 0], rng, 0.4)
        else:
            covariates = np.empty((120, 0))
            outcome = simulate_outcome(np.zeros(120), rng, 0.7 * np.exp(factor))
        scores = compute_scores(X, outcome, covariates, np.zeros(120, np.intp))
        result = run_permutation_test(scores, 59, rng, 1)
        smallest.append([result.global_p_value, result.p_adjusted.min(), result.q_values.min()])
    # 0.08 is three standard errors above the nominal level.
    assert (np.mean(np.array(smallest) <= 0.05, axis=0) <= 0.08).all()
