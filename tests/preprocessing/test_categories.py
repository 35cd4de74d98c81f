"""Every interface orders the levels of a categorical column as R's `factor` does."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from sssuperpca import Prepared, Surv
from sssuperpca.io import read_cohort
from sssuperpca.preprocessing.categories import encode_indicators, sort_levels
from sssuperpca.preprocessing.tables import Table, convert_table_data


@pytest.fixture
def cohort():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=60), "site": ["B", "c", "a"] * 20})
    return X, Surv(rng.exponential(size=60), rng.random(60) < 0.8)


def test_sort_levels_ignores_case_first():
    assert sort_levels(["B", "b", "A", "2", "a", "10"]) == ["10", "2", "a", "A", "b", "B"]


def test_encode_indicators_marks_missing_rows():
    actual = encode_indicators(np.array([0, 2, -1, 1]), [1, 2])
    assert_array_equal(actual, [[0, 0], [0, 1], [np.nan, np.nan], [1, 0]])


def test_reference_level_is_first_in_r_order_unless_column_has_an_order(cohort):
    X, y = cohort
    assert Prepared(clinical=["site"]).fit(X, y).variables_ == ["x", "site[B]", "site[c]"]
    X["site"] = pd.Categorical(X["site"], ["c", "B", "a"])
    assert Prepared(clinical=["site"]).fit(X, y).variables_ == ["x", "site[B]", "site[a]"]


def test_arrow_dictionary_levels_are_sorted(cohort):
    arrow = pa.table({"site": pa.array(cohort[0]["site"].tolist()).dictionary_encode()})
    assert list(Table(arrow).read_categories(0).categories) == ["a", "B", "c"]
    assert list(convert_table_data(arrow)["site"].cat.categories) == ["a", "B", "c"]


def test_reader_orders_strings_as_r_and_integer_codes_numerically(cohort, tmp_path):
    X, y = cohort
    table = X.assign(code=[10, 2, 1] * 20, time=y["time"], event=y["event"].astype(int))
    table.to_csv(tmp_path / "cohort.csv", index_label="id")
    actual = read_cohort(
        tmp_path / "cohort.csv",
        id="id",
        time="time",
        event="event",
        clinical=["site", "code"],
        categorical=["code"],
    ).X
    assert list(actual["site"].cat.categories) == ["a", "B", "c"]
    assert list(actual["code"].cat.categories) == ["1", "2", "10"]
