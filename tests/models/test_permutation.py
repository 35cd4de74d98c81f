"""`permutation_test` on raw tables, and the q-values of `univariate_cox`."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import false_discovery_control

from sssuperpca import Surv, permutation_test, univariate_cox
from sssuperpca.models.permutation import prepare_test_data, run_prepared_test

CLINICAL = ["age", "stage"]
OPTIONS = {"n_permutations": 499, "random_state": 0, "n_jobs": 1}


def simulate_target(log_hazard, rng):
    event_time = rng.exponential(size=len(log_hazard)) * np.exp(-np.asarray(log_hazard))
    censoring_time = rng.uniform(0, 4, len(log_hazard))
    return Surv(np.minimum(event_time, censoring_time), event_time <= censoring_time)


@pytest.fixture
def cohort():
    """f0 and f1 are prognostic, f2 is a near copy of f0, and f3 is a proxy of age."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(250, 30))).add_prefix("f")
    X["age"] = rng.normal(size=250)
    X["stage"] = rng.choice(["I", "II", "III"], 250)
    X["f2"] = X["f0"] + 0.4 * X["f2"]
    X["f3"] = X["age"] + 0.4 * X["f3"]
    y = simulate_target(0.9 * X["f0"] - 0.7 * X["f1"] + X["age"], rng)
    X.loc[:4, ["f0", "age", "stage"]] = None
    return X, y


def test_selection_is_non_redundant_and_adjusted(cohort):
    result = permutation_test(*cohort, clinical=CLINICAL, **OPTIONS)
    table = result.table
    assert table.columns.tolist() == ["z", "p_value", "p_adjusted", "q_value"]
    assert table.index.tolist() == [f"f{index}" for index in range(30)]
    assert result.global_p_value == 1 / 500
    assert result.selected_features == ["f0", "f1"]
    assert table.index[table["p_adjusted"] <= 0.05].tolist() == ["f0", "f1", "f2"]
    assert table.loc["f0", "z"] > 0 > table.loc["f1", "z"]
    assert (table["p_value"] <= table[["p_adjusted", "q_value"]].min(axis=1) + 1e-12).all()
    assert "'f0', 'f1'" in repr(pickle.loads(pickle.dumps(result)))
    assert "beyond the clinical columns" in result._repr_html_()


def test_unadjusted_test_finds_the_proxy_of_a_clinical_column(cohort):
    X, y = cohort
    assert "f3" in permutation_test(X.drop(columns=CLINICAL), y, **OPTIONS).selected_features


def test_results_depend_on_the_seed_alone(cohort):
    X, y = cohort
    expected = permutation_test(X, y, clinical=CLINICAL, **OPTIONS)
    parallel = permutation_test(pa.table(X), y, clinical=CLINICAL, **OPTIONS | {"n_jobs": 2})
    unselected = run_prepared_test(prepare_test_data(X, y, CLINICAL), select=False, **OPTIONS)
    assert_frame_equal(parallel.table, expected.table, check_exact=True)
    assert_frame_equal(unselected.table, expected.table, check_exact=True)
    assert parallel.selected_features == expected.selected_features
    assert unselected.selected_features == []


def test_z_does_not_depend_on_row_order(cohort):
    X, y = cohort
    X = X.drop(columns="age")
    order = np.argsort(y["time"])
    expected = permutation_test(X, y, clinical=["stage"], **OPTIONS)
    actual = permutation_test(X.iloc[order], y[order], clinical=["stage"], **OPTIONS)
    assert_allclose(actual.table["z"], expected.table["z"], atol=1e-5)


@pytest.mark.parametrize("as_array", [False, True])
def test_centre_removes_a_batch_effect(as_array):
    rng = np.random.default_rng(0)
    centre = np.append(rng.integers(3, size=199), 7)
    X = pd.DataFrame({0: centre, 1: centre + rng.normal(0, 0.3, 200), 2: centre**2.0})
    y = simulate_target(np.minimum(centre, 2) - 1.0, rng)
    assert permutation_test(X[[1]], y, **OPTIONS).global_p_value == 1 / 500
    result = permutation_test(X.to_numpy() if as_array else X, y, centre=0, **OPTIONS)
    assert result.global_p_value > 0.05
    assert result.table.index.tolist() == [1, 2]
    assert result.untested_features == [2]
    assert "one patient" in result.notes[-1]


def test_missing_centre_labels_form_one_centre(cohort):
    X, y = cohort
    assert permutation_test(X, y, centre="stage", **OPTIONS).facts["Centres"] == "4"


def test_constant_and_determined_features_are_not_tested(cohort):
    X, y = cohort
    expected = permutation_test(X, y, clinical=CLINICAL, **OPTIONS)
    extended = X.assign(constant=3.0, empty=np.nan, rescaled=12 * X["age"] + 700)
    result = permutation_test(extended, y, clinical=CLINICAL, **OPTIONS)
    assert result.untested_features == ["constant", "empty", "rescaled"]
    assert (result.table.iloc[30:] == [0, 1, 1, 1]).all(axis=None)
    assert_frame_equal(result.table.iloc[:30], expected.table)
    assert "'rescaled'" in repr(result)


@pytest.mark.parametrize("clinical", [[], CLINICAL])
def test_table_without_features_has_p_value_one(cohort, clinical):
    X, y = cohort
    result = permutation_test(X[clinical], y, clinical=clinical, **OPTIONS)
    assert result.global_p_value == 1
    assert result.table.empty
    assert result.notes == ["X has no feature to test."]


@pytest.mark.parametrize("clinical", [None, CLINICAL])
@pytest.mark.parametrize(
    ("row_count", "event_count"), [(250, 0), (250, 1), (250, 3), (8, 4), (2, 1)]
)
def test_few_events_give_a_result_and_a_note(cohort, row_count, event_count, clinical):
    X = cohort[0].iloc[-row_count:].drop(columns=[] if clinical else CLINICAL)
    y = Surv(np.arange(1.0, row_count + 1), np.arange(row_count) < event_count)
    result = permutation_test(X, y, clinical=clinical, **OPTIONS)
    assert 0 < result.global_p_value <= 1
    assert np.isfinite(result.table).all(axis=None)
    assert ("little power" if event_count else "every p-value is 1") in result.notes[0]


def test_single_carrier_cannot_beat_its_exact_p_value():
    y = Surv(np.arange(1.0, 41), np.ones(40, dtype=bool))
    result = permutation_test(np.eye(40), y, **OPTIONS | {"n_permutations": 9999})
    assert result.table["p_value"].min() == pytest.approx(1 / 40, abs=0.006)
    assert result.global_p_value == result.table["p_adjusted"].min() == 1


def test_q_value_is_not_limited_by_the_number_of_permutations():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 2000))
    result = permutation_test(X, simulate_target(1.2 * X[:, 0], rng), **OPTIONS)
    assert result.table.loc[0, "q_value"] == pytest.approx(1 / 500)


def test_feature_dependent_censoring_is_reported():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 5))
    event_time = rng.exponential(size=200)
    censoring_time = rng.exponential(np.exp(X[:, 0]))
    y = Surv(np.minimum(event_time, censoring_time), event_time <= censoring_time)
    assert "length of follow-up" in permutation_test(X, y, **OPTIONS).notes[0]


def test_leakage_and_duplicates_raise(cohort):
    X, y = cohort
    named = X.rename(columns={"f9": "days_to_death"})
    with pytest.raises(ValueError, match="days_to_death"):
        permutation_test(named, y, clinical=CLINICAL, **OPTIONS)
    kept = permutation_test(named, y, clinical=CLINICAL, keep=["days_to_death"], **OPTIONS)
    assert "days_to_death" in kept.table.index
    rows = np.append(np.arange(250), np.arange(10, 30))
    with pytest.raises(ValueError, match="Duplicate patients"):
        permutation_test(X.iloc[rows].reset_index(drop=True), y[rows], clinical=CLINICAL, **OPTIONS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_permutations": 0}, "n_permutations"),
        ({"alpha": 1}, "alpha"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"centre": "site"}, "lacks the centre column: 'site'"),
        ({"centre": np.zeros(250)}, "centre must name one column"),
        ({"centre": "stage"}, "both centre and clinical"),
    ],
)
def test_invalid_arguments_raise(cohort, options, message):
    with pytest.raises(ValueError, match=message):
        permutation_test(*cohort, clinical=CLINICAL, **OPTIONS | options)


def test_univariate_q_values_skip_columns_without_p_value(cohort):
    X, y = cohort
    table = univariate_cox(X.iloc[:, 1:30].assign(constant=1.0), y)
    assert_allclose(table["q_value"].iloc[:-1], false_discovery_control(table["p"].iloc[:-1]))
    assert np.isnan(table.loc["constant", "q_value"])
