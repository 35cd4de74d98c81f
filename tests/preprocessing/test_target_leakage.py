"""Leakage is found from the values; strong predictors and noise pass."""

import pickle
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.preprocessing.leakage_evidence import compute_table_evidence
from sssuperpca.preprocessing.target_leakage import (
    TargetLeakageError,
    check_target_leakage,
    find_target_leakage,
)


def make_cohort(rng, row_count=200, column_count=10, effect=0.0, administrative=False):
    X = pd.DataFrame(rng.normal(size=(row_count, column_count)))
    survival = rng.exponential(900 * np.exp(-effect * X[0].to_numpy()))
    censoring = np.full(row_count, 1000) if administrative else rng.exponential(1500, row_count)
    return X, SurvivalTarget(np.ceil(np.minimum(survival, censoring)), survival < censoring)


def flip_rows(values, count):
    return values ^ (np.arange(len(values)) < count)


def shorten_times(time, rng):
    return np.where(rng.random(len(time)) < 0.4, np.ceil(time * rng.random(len(time))), time)


def make_landmark(time, event, censored_value):
    return np.where((time <= 730) & ~event, censored_value, time > 730)


# Each maps the time, the event and a generator to a column.
LEAKS = {
    "time_copy": {
        "days": lambda t, e, rng: t,
        "rounded_months": lambda t, e, rng: np.round(t / 30.44, 1),
        "whole_months": lambda t, e, rng: t // 30,
        "logarithm": lambda t, e, rng: np.log(t),
        "reciprocal": lambda t, e, rng: t**-3,
        "offset": lambda t, e, rng: 1.6e12 - t,
        "strings": lambda t, e, rng: ["[Not Available]", *map(str, t[1:])],
        "sentinel": lambda t, e, rng: np.where(rng.random(len(t)) < 0.2, -999, t / 30),
        "high_sentinel": lambda t, e, rng: np.where(rng.random(len(t)) < 0.1, 99999, t),
        "events_only": lambda t, e, rng: np.where(e, t, np.nan),
        "censored_only": lambda t, e, rng: np.where(e, np.nan, t),
    },
    "event_copy": {
        "boolean": lambda t, e, rng: e,
        "one_and_two": lambda t, e, rng: 2 - e,
        "strings": lambda t, e, rng: pd.array(np.where(e, "a", "b"), dtype="string"),
        "categorical": lambda t, e, rng: pd.Categorical(np.where(e, "a", "b")),
        "nullable": lambda t, e, rng: pd.array([None, *e[1:]], dtype="boolean"),
    },
    "event_function": {
        "one_changed": lambda t, e, rng: flip_rows(e, 1),
        "four_changed": lambda t, e, rng: flip_rows(e, 4),
        "cause_code": lambda t, e, rng: e * rng.integers(1, 4, len(t)),
        "unordered_code": lambda t, e, rng: np.where(e, rng.choice([1, 3], len(t)), 2),
        "four_states": lambda t, e, rng: e + rng.choice([0, 2], len(t)),
        "cause_string": lambda t, e, rng: np.where(e, rng.choice(list("abc"), len(t)), "z"),
        "scaled_noise": lambda t, e, rng: e * rng.normal(size=len(t)),
        "jittered": lambda t, e, rng: e + rng.normal(0, 0.05, len(t)),
    },
    "missing_by_status": {
        "cause": lambda t, e, rng: np.where(e, rng.choice(list("abc"), len(t)), None),
        "some_events": lambda t, e, rng: np.where(e & (rng.random(len(t)) < 0.4), 1, np.nan),
        "some_censored": lambda t, e, rng: np.where(
            ~e & (rng.random(len(t)) < 0.5), np.nan, rng.normal(size=len(t))
        ),
    },
    "time_function": {
        "whole_years": lambda t, e, rng: np.minimum(t // 365, 10),
        "named_periods": lambda t, e, rng: np.array(list("mza"))[np.digitize(t, [300, 900])],
        "landmark_blank": lambda t, e, rng: make_landmark(t, e, np.nan),
        "landmark_censored_dead": lambda t, e, rng: make_landmark(t, e, 0),
        "landmark_censored_alive": lambda t, e, rng: make_landmark(t, e, 1),
        "landmark_one_changed": lambda t, e, rng: flip_rows(t > 730, 1),
        "other_origin": lambda t, e, rng: t + rng.integers(20, 60, len(t)),
    },
    "other_endpoint": {
        "days": lambda t, e, rng: shorten_times(t, rng),
        "months": lambda t, e, rng: np.round(shorten_times(t, rng) / 30.4, 1),
        "whole_months": lambda t, e, rng: np.round(shorten_times(t, rng) / 30.4),
        "years": lambda t, e, rng: shorten_times(t, rng) / 365.25,
        "logarithm": lambda t, e, rng: np.log(shorten_times(t, rng)),
        "z_score": lambda t, e, rng: (shorten_times(t, rng) - 400) / 350,
        "negated_root": lambda t, e, rng: -np.sqrt(shorten_times(t, rng)),
        "never_equal": lambda t, e, rng: t * rng.random(len(t)),
    },
}


@pytest.mark.parametrize(("code", "name"), [(code, name) for code in LEAKS for name in LEAKS[code]])
def test_leak_is_found_under_a_meaningless_name(code, name):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, outcome = make_cohort(rng)
        X[4] = LEAKS[code][name](outcome.time, outcome.event, rng)
        findings = find_target_leakage(X, outcome)
        assert [(finding.column, finding.code) for finding in findings] == [(4, code)]
        is_still_found = bool(find_target_leakage(X, outcome, keep=[4]))
        assert is_still_found == code.endswith("_copy")


@pytest.mark.parametrize("dtype", ["string[pyarrow]", "large_string[pyarrow]", "bool[pyarrow]"])
def test_arrow_columns_are_tested(dtype):
    pytest.importorskip("pyarrow")
    X, outcome = make_cohort(np.random.default_rng(0))
    values = outcome.event if "bool" in dtype else np.where(outcome.event, "a", "b")
    X["x"] = pd.Series([None, *values[1:].tolist()], dtype=dtype)
    assert [finding.code for finding in find_target_leakage(X, outcome)] == ["event_copy"]


@pytest.mark.parametrize("row_count", [20, 100, 1000])
@pytest.mark.parametrize("administrative", [False, True])
def test_strong_predictor_passes(row_count, administrative):
    rng = np.random.default_rng(row_count)
    for _ in range(20):
        # This effect gives a concordance index of about 0.92.
        X, outcome = make_cohort(rng, row_count, effect=5.5, administrative=administrative)
        X = X.assign(expected_days=np.round(900 * np.exp(-5.5 * X[0])), hazard=np.exp(X[0]))
        if row_count > 20:
            X = X.assign(
                high=X[0] > 0,
                hinge=X[0].clip(lower=0),
                quartile=pd.qcut(X[0], 4, labels=list("abcd")),
            )
        assert find_target_leakage(X, outcome) == []


@pytest.mark.parametrize("kind", ["continuous", "binary", "missing"])
def test_copies_are_the_only_findings_in_a_small_wide_table(kind):
    rng = np.random.default_rng(0)
    X, outcome = make_cohort(rng, 20, 50_000)
    X = {"continuous": X, "binary": (X > 0) * 1.0, "missing": X.where(X > -0.5)}[kind]
    X[7] = outcome.time / 7
    assert [finding.column for finding in find_target_leakage(X, outcome)] == [7]


def test_degenerate_columns_and_outcomes_pass():
    X, outcome = make_cohort(np.random.default_rng(0), 50)
    X = X.assign(
        constant=1,
        empty=np.nan,
        empty_strings=None,
        infinite=np.where(X[0] > 0, np.inf, 1e308),
        identifier=[f"p{k}" for k in range(50)],
    )
    for time in (outcome.time, np.zeros(50), np.ceil(outcome.time / 1000)):
        for event in (outcome.event, np.ones(50, bool), np.zeros(50, bool)):
            for rows in (slice(None), slice(1), slice(4)):
                assert find_target_leakage(X[rows], SurvivalTarget(time, event)[rows]) == []
    assert find_target_leakage(X[[]], outcome) == []


def test_error_lists_every_column_and_its_options_work():
    X, outcome = make_cohort(np.random.default_rng(0))
    X = X.assign(a=outcome.time, b=outcome.time > 500, TTP=X[0].abs(), PFS_months=X[1].abs())
    with pytest.raises(TargetLeakageError, match=r"`drop`.*`clinical`.*`keep`") as caught:
        check_target_leakage(X, outcome)
    error = pickle.loads(pickle.dumps(caught.value))
    assert [finding.column for finding in error.findings] == ["a", "b", "TTP", "PFS_months"]
    assert all(repr(finding.column) in str(error) for finding in error.findings)
    X.attrs["keep"] = ["a", "b", "TTP"]
    with pytest.raises(TargetLeakageError, match="'a' is the time itself") as caught:
        check_target_leakage(X, outcome, keep="PFS_months")
    assert "keep" not in str(caught.value)
    check_target_leakage(X.drop(columns="a"), outcome, keep="PFS_months")


def test_table_evidence_equals_the_permutation_probability():
    levels = np.array([0, 0, 1, 1, 2, 2])
    time = np.array([1, 2, 2, 3, 3, 4])
    matches = [
        sorted(zip(order, time, strict=True)) == sorted(zip(levels, time, strict=True))
        for order in permutations(levels)
    ]
    assert np.exp(-compute_table_evidence(levels, time)) == pytest.approx(np.mean(matches))


def test_time_from_another_origin_is_found_under_administrative_censoring():
    rng = np.random.default_rng(0)
    X, outcome = make_cohort(rng, administrative=True)
    X[4] = outcome.time + rng.integers(20, 60, len(X))
    assert [finding.column for finding in find_target_leakage(X, outcome)] == [4]


def test_cause_specific_status_is_found():
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, outcome = make_cohort(rng)
        X[4] = outcome.event & (rng.random(len(X)) < 0.6)
        assert [finding.code for finding in find_target_leakage(X, outcome)] == ["event_function"]


@pytest.mark.parametrize("name", ["DM", "LR", "LF", "BCR", "DOD", "NED", "Distant"])
def test_abbreviated_endpoint_is_told_from_a_covariate_by_its_values(name):
    rng = np.random.default_rng(0)
    X, outcome = make_cohort(rng)
    progression = rng.random(len(X)) < np.where(outcome.event, 0.7, 0.2)
    assert [f.column for f in find_target_leakage(X.assign(**{name: progression}), outcome)] == [
        name
    ]
    assert find_target_leakage(X.assign(**{name: rng.normal(size=len(X))}), outcome) == []
    # Every fourth patient with an event and every sixth other: an odds ratio of 1.7.
    diabetes = (
        np.where(outcome.event, np.cumsum(outcome.event) % 4, np.cumsum(~outcome.event) % 6) == 0
    )
    assert find_target_leakage(X.assign(DM=diabetes, BCR=diabetes), outcome) == []
