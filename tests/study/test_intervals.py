"""Bootstrap metrics and their intervals."""

import numpy as np
import pytest
from hypothesis import given

from sssuperpca import metrics
from sssuperpca.core.survival.resampled_metrics import ResampledOutcome
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.study.intervals import estimate_from_bootstrap
from tests.cohorts import make_cohort, seeds


@given(seeds)
def test_resampled_metrics_equal_those_of_the_repeated_rows(seed):
    X, y = make_cohort(seed, 40, 1, tied=True)
    rng = np.random.default_rng(seed)
    risk, survival, times = X[:, 0].round(1), rng.random((40, 2)), np.array([4.0, 7.0])
    counts = rng.integers(1, 4, size=(2, 40))
    resampled = ResampledOutcome(check_outcome(y), counts.astype(float))
    for index, rows in enumerate(np.repeat(np.arange(40), own) for own in counts):
        for actual, expected in [
            (
                resampled.compute_brier(survival, times),
                metrics.brier_score(y[rows], survival[rows], times),
            ),
            (
                resampled.compute_auc(risk, times),
                metrics.cumulative_auc(y[rows], risk[rows], times),
            ),
            (
                resampled.compute_concordance(risk[:, np.newaxis], 9),
                metrics.uno_c(y[rows], risk[rows], 9),
            ),
            (
                resampled.compute_concordance(risk[:, np.newaxis], None),
                metrics.harrell_c(y[rows], risk[rows]),
            ),
        ]:
            np.testing.assert_allclose(actual[index], expected)


def test_bootstrap_interval_takes_the_outermost_limits():
    # Standard error 0.1 and t(8) = 2.306: the t limits are -0.031 and 0.431, the percentile limits
    # 0.105 and 0.295, and the logit limits expit(-1.386 -+ 1.441) = 0.056 and 0.514.
    values = np.array([0.2, 0.1, 0.2, 0.3])
    assert estimate_from_bootstrap(values, 9) == pytest.approx(
        (0.2, -0.0306, 0.4306, 0.1), abs=1e-4
    )
    actual = estimate_from_bootstrap(values, 9, is_fraction=True)
    assert actual == pytest.approx((0.2, 0, 0.5137, 0.1), abs=1e-4)
