"""Duplicated patients are found; natural ties pass."""

import pickle

import numpy as np
import pandas as pd
import pytest

from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.preprocessing.duplicates import (
    DuplicatePatientsError,
    DuplicateRows,
    check_duplicate_patients,
    find_duplicate_rows,
)
from sssuperpca.preprocessing.near_duplicates import find_near_duplicates


def make_outcome(rng, row_count, risk=0.0, unit=1):
    survival = rng.exponential(900 * np.exp(-risk), row_count)
    censoring = np.minimum(1825, rng.exponential(3000, row_count))
    return SurvivalTarget(np.ceil(np.minimum(survival, censoring) / unit), survival < censoring)


def make_clinical_table(rng, row_count):
    return pd.DataFrame(
        {
            "age": rng.normal(62, 9, row_count).round(),
            "sex": rng.choice(["female", "male"], row_count),
            "stage": pd.Categorical(rng.integers(1, 5, row_count)),
        }
    )


@pytest.mark.parametrize("kind", ["continuous", "missing", "genotype", "mutation"])
def test_duplicates_and_shared_features_are_separated(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 2000))
    X = {
        "continuous": X,
        "missing": np.where(X > 1, np.nan, X),
        "genotype": np.digitize(X, [0, 1]),
        "mutation": X > 2,
    }[kind]
    outcome = make_outcome(rng, 102)[np.r_[0:100, 3, 3, 50, 100]]
    X = X[np.r_[0:100, 3, 3, 50, 70]]
    expected = DuplicateRows(((3, 100, 101), (50, 102)), ((70, 103),))
    assert find_duplicate_rows(X, outcome) == expected


def test_error_names_row_labels_although_clinical_columns_differ():
    rng = np.random.default_rng(0)
    rows = np.r_[0:60, 5]
    X = pd.DataFrame(rng.normal(size=(60, 8))[rows], index=[f"p{k}" for k in range(61)])
    X["centre"] = ["a"] * 60 + ["b"]
    with pytest.raises(DuplicatePatientsError, match="'p5' = 'p60'") as caught:
        check_duplicate_patients(X, make_outcome(rng, 60)[rows], clinical=["centre"])
    assert pickle.loads(pickle.dumps(caught.value)).groups == [["p5", "p60"]]


def test_shared_features_in_a_small_table_are_returned():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(12, 4)), 2, axis=0)
    X[:2, 0] = 0
    duplicates = check_duplicate_patients(X, make_outcome(rng, 24))
    assert duplicates.different_outcome == tuple((k, k + 1) for k in range(0, 24, 2))


def test_many_duplicates_in_a_narrow_table_raise():
    rng = np.random.default_rng(0)
    rows = np.r_[0:200, 0:60]
    with pytest.raises(DuplicatePatientsError, match="0 = 200"):
        check_duplicate_patients(
            make_clinical_table(rng, 200).iloc[rows].reset_index(drop=True),
            make_outcome(rng, 200)[rows],
        )


@pytest.mark.parametrize("row_count", [20, 300, 5000])
@pytest.mark.parametrize("unit", [1, 30, 365])
def test_natural_ties_in_a_narrow_table_pass(row_count, unit):
    rng = np.random.default_rng(row_count)
    X = make_clinical_table(rng, row_count)
    outcome = make_outcome(rng, row_count, 2.0 * X["stage"].to_numpy(float) - 5, unit)
    assert check_duplicate_patients(X, outcome, clinical=["sex"]) == DuplicateRows()


def test_natural_ties_in_sparse_and_correlated_tables_pass():
    rng = np.random.default_rng(0)
    mutations = rng.random((400, 300)) < 0.4 / np.arange(1, 301)
    copy_numbers = np.repeat(rng.choice([-1, 0, 1], (400, 6), p=[0.1, 0.8, 0.1]), 100, axis=1)
    for X in (mutations, copy_numbers):
        assert len(np.unique(X, axis=0)) < 380
        assert find_duplicate_rows(X, make_outcome(rng, 400, unit=30)) == DuplicateRows()


def test_imputed_rows_are_listed_and_are_not_duplicate_patients():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 50))
    X[:40] = X.mean(axis=0)
    duplicates = check_duplicate_patients(X, make_outcome(rng, 200, unit=30))
    assert duplicates.different_outcome == (tuple(range(40)),)


COPY_TRANSFORMS = {
    "six_decimals": lambda X: X.round(6),
    "one_decimal": lambda X: X.round(1),
    "significant_digits": lambda X: X.map(lambda value: float(f"{value:.3g}")),
    "float32": lambda X: X.astype(np.float32).astype(np.float64),
    "missing_column": lambda X: X.drop(columns=1),
}


@pytest.mark.parametrize("transform", COPY_TRANSFORMS)
@pytest.mark.parametrize(("copy_count", "column_count"), [(1, 300), (150, 30)])
def test_rounded_copies_raise(transform, copy_count, column_count):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, column_count)))
    X = pd.concat([X, COPY_TRANSFORMS[transform](X[:copy_count])], ignore_index=True)
    with pytest.raises(DuplicatePatientsError, match="0 = 150") as caught:
        check_duplicate_patients(X, make_outcome(rng, 150)[np.r_[0:150, 0:copy_count]])
    assert all(second - first == 150 for first, second in caught.value.groups)


@pytest.mark.parametrize("decimals", [0, 1, 6])
@pytest.mark.parametrize("noise", [0.01, 0.1, 1])
def test_similar_patients_with_tied_outcomes_pass(decimals, noise):
    rng = np.random.default_rng(decimals)
    factor = rng.normal(size=(1000, 1))
    X = (5 * (factor + noise * rng.normal(size=(1000, 40)))).round(decimals)
    outcome = make_outcome(rng, 1000, factor[:, 0], 365)
    assert find_near_duplicates(pd.DataFrame(X), outcome, min_information=20) == []
