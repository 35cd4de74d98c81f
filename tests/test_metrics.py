import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sssuperpca import FitWarning, Surv, metrics
from tests.cohorts import make_cohort, seeds


def reference_censoring_survival(y, t):
    uncensored = 1.0
    for s in np.unique(y["time"][y["time"] < t]):
        censored = ((y["time"] == s) & ~y["event"]).sum()
        uncensored *= 1 - censored / max((y["time"] > s).sum() + censored, 1)
    return uncensored


def reference_concordance(y, risk, event_weight):
    time = y["time"]
    event = y["event"]
    later = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    pairs = later * (event * event_weight)[:, None]
    return (pairs * (np.sign(risk[:, None] - risk) + 1) / 2).sum() / pairs.sum()


@given(seeds, st.booleans(), st.sampled_from([0, 0.3, 0.8]))
def test_concordance_matches_all_pairs(seed, tied, censored):
    X, y = make_cohort(seed, tied=tied, censored=censored)
    risk = X[:, 0].round(1)
    tau = np.median(y["time"])
    uncensored = np.array([reference_censoring_survival(y, t) for t in y["time"]])
    assert_allclose(metrics.harrell_c(y, risk), reference_concordance(y, risk, 1), atol=1e-13)
    expected = reference_concordance(y, risk, (y["time"] <= tau) / uncensored**2)
    assert_allclose(metrics.uno_c(y, risk, tau), expected, atol=1e-13)
    assert_allclose(metrics.uno_c(y, -risk, tau, train=y), 1 - expected, atol=1e-13)


@given(seeds, st.booleans())
def test_brier_and_auc_match_their_definitions(seed, tied):
    X, y = make_cohort(seed, tied=tied)
    train = make_cohort(seed + 1, tied=tied)[1]
    t = np.sort(y["time"])[20]
    survival = 1 / (1 + np.exp(X[:, 0].round(1)))
    cases = np.array(
        [1 / reference_censoring_survival(train, s) if e and s <= t else 0 for e, s in y.tolist()]
    )
    controls = ((y["time"] >= t) & (cases == 0)) / reference_censoring_survival(train, t)
    brier = np.mean(cases * survival**2 + controls * (1 - survival) ** 2)
    assert_allclose(metrics.brier_score(y, survival, t, train), brier)
    concordant = (np.sign(survival - survival[:, None]) + 1) / 2
    auc = cases @ concordant @ controls / cases.sum() / controls.sum()
    assert_allclose(metrics.cumulative_auc(y, -survival, t, train), auc)


def test_constant_half_prediction_has_brier_score_of_one_quarter():
    y = Surv([1, 2, 2, 3, 4, 4], [1, 1, 0, 0, 1, 0])
    assert metrics.horizon(y) == 4
    times = [0, 2, 2.2, 2.7, 4]
    assert_allclose(metrics.brier_score(y, np.full((6, 5), 0.5), times), 0.25)
    assert_allclose(metrics.integrated_brier_score(y, np.full((6, 5), 0.5), times), 0.25)
    with pytest.raises(ValueError, match="Time 5 is beyond"):
        metrics.brier_score(y, np.full(6, 0.5), 5)


def test_follow_up_beyond_training_requires_tau():
    train = Surv([1, 2, 3], [1, 1, 0])
    y = Surv([1, 2, 8, 9], [1, 0, 1, 1])
    assert metrics.uno_c(y, [4, 3, 2, 1], tau=2, train=train) == 1
    assert_allclose(metrics.brier_score(y, [0, 1, 1, 1], 1.5, train), 0)
    with pytest.raises(ValueError, match="Time 8 is beyond"):
        metrics.uno_c(y, [4, 3, 2, 1], train=train)


def test_concordance_is_exact_for_billions_of_pairs():
    time = np.arange(200_000.0)
    risk = -time
    risk[[0, 1]] = risk[[1, 0]]
    pairs = 200_000 * 199_999 / 2
    assert metrics.harrell_c(Surv(time, time >= 0), risk) == (pairs - 1) / pairs


def test_no_comparable_pair_is_nan():
    with pytest.warns(FitWarning, match="no pair"):
        assert np.isnan(metrics.harrell_c(Surv([1, 2], [0, 1]), [1, 2]))


def test_logrank_matches_hand_calculation():
    # Group b expects 1/2 + 1/3 events and has 2; the variance is 1/4 + 2/9.
    test = metrics.logrank(Surv([1, 2, 3, 4], [1, 1, 1, 0]), ["b", "b", "a", "a"])
    assert_allclose(test.statistic, (7 / 6) ** 2 / (17 / 36))
    assert_allclose(test.z, test.statistic**0.5)
    assert test.groups == ["a", "b"]


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ([1, -2], [1, 0], "time is negative in row 1"),
        ([1, np.nan], [1, 0], "time is missing or infinite in row 1"),
        ([1, 2], [1, 2], "event takes the values 1.0, 2.0"),
        ([1, 2], [1, None], "event is missing"),
        ([1, 2], [1], "event has 1 values"),
        ([1, 2], ["dead", "alive"], "Say which is the event"),
    ],
)
def test_surv_rejects_invalid_input(time, event, message):
    with pytest.raises(ValueError, match=message):
        Surv(time, event)
