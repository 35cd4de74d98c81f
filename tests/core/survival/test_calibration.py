"""Confidence bands, calibration groups and net benefit."""

import numpy as np
import pytest
from hypothesis import given

from sssuperpca import Surv, metrics
from sssuperpca.core.survival.calibration import (
    compute_calibration_groups,
    compute_net_benefit,
    compute_survival_band,
    count_at_risk,
    estimate_event_probability,
)
from sssuperpca.core.survival.target import check_outcome, make_outcome
from tests.cohorts import make_cohort, seeds


def test_confidence_band_matches_hand_calculation():
    outcome = make_outcome([1, 2, 2, 3, 4], [1, 1, 0, 1, 0])
    power = np.exp(1.959964 * np.sqrt(1 / (5 * 4) + 1 / (4 * 3)) / -np.log(0.6))
    at_two = [curve.evaluate_at(np.array([2.0]))[0] for curve in compute_survival_band(outcome)]
    np.testing.assert_allclose(at_two, [0.6, 0.6**power, 0.6 ** (1 / power)], 1e-6)
    np.testing.assert_allclose(
        estimate_event_probability(outcome, 2), 1 - np.array(at_two)[[0, 2, 1]]
    )
    np.testing.assert_array_equal(estimate_event_probability(outcome, 0.5), [0, np.nan, np.nan])
    assert np.isnan(estimate_event_probability(outcome, 5)).all()
    assert count_at_risk(outcome, np.array([0, 2, 2.5, 9])).tolist() == [5, 4, 2, 0]


@given(seeds)
def test_net_benefit_without_censoring_is_count(seed):
    X, y = make_cohort(seed, 30, censored=0)
    time = np.median(y["time"])
    probability = (1 / (1 + np.exp(-X[:, 0]))).round(1)
    thresholds = np.array([0.1, 0.35, 0.5, 0.99])
    has_event = y["time"] <= time
    expected = [
        np.mean((probability >= p) & has_event)
        - np.mean((probability >= p) & ~has_event) * p / (1 - p)
        for p in thresholds
    ]
    cases, controls = (w[:, 0] for w in metrics.status_weights(y, time))
    np.testing.assert_allclose(
        compute_net_benefit(cases, controls, probability, thresholds), expected, atol=1e-12
    )


def test_true_probabilities_are_calibrated_under_censoring():
    rng = np.random.default_rng(0)
    rate = np.exp(rng.normal(size=40_000))
    event_time = rng.exponential(1 / rate)
    end = rng.uniform(0, 1.5, len(rate))
    y = Surv(np.minimum(event_time, end), event_time <= end)
    probability = 1 - np.exp(-rate)
    groups = compute_calibration_groups(check_outcome(y), probability, 1.0)
    assert groups["patients"].tolist() == [4000] * 10
    np.testing.assert_allclose(groups["observed"], groups["predicted"], atol=0.04)
    cases, controls = (w[:, 0] for w in metrics.status_weights(y, 1.0))
    uncensored = np.mean((probability >= 0.5) * (2 * (event_time <= 1) - 1))
    assert compute_net_benefit(cases, controls, probability, np.array([0.5])) == pytest.approx(
        uncensored, abs=0.015
    )


def test_equal_predictions_make_one_calibration_group():
    outcome = check_outcome(make_cohort(0)[1])
    assert compute_calibration_groups(outcome, np.full(60, 0.3), 0.5)["patients"].tolist() == [60]
