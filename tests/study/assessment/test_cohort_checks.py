"""The checks of the cohorts that an assessment is given."""

import numpy as np
import pandas as pd
import pytest

import sssuperpca
from sssuperpca import CoxPH, Surv, compare, report, study
from tests.cohorts import make_cohort
from tests.study.data import QUICK_OPTIONS, make_table


@pytest.mark.parametrize("factor", [1 / 365, 1 / 12, 30])
def test_validation_rejects_another_time_unit_unless_allowed(factor):
    model, (X, y) = CoxPH().fit(*make_cohort(0, 200)), make_cohort(1, 200)
    y = Surv(y["time"] * factor, y["event"])
    with pytest.raises(ValueError, match="another unit"):
        study.assess_validation(model, X, y)
    with sssuperpca.allow_input_mismatch():
        assert study.assess_validation(model, X, y).verdict.is_prognostic


def test_validation_accepts_a_short_follow_up():
    model, (X, y) = CoxPH().fit(*make_cohort(0, 200)), make_cohort(1, 400)
    y = Surv(np.minimum(y["time"], 0.3), y["event"] & (y["time"] <= 0.3))
    assert study.assess_validation(model, X, y).verdict.is_prognostic


@pytest.mark.parametrize("steps_per_unit", [3, 30, 300, 3000])
def test_independent_cohorts_with_rounded_times_are_not_called_overlapping(steps_per_unit):
    tables = [make_cohort(seed, 200, 2) for seed in range(11)]
    tables = [(X, Surv(np.ceil(y["time"] * steps_per_unit), y["event"])) for X, y in tables]
    model = CoxPH().fit(*tables[0])
    assert all(len(study.assess_validation(model, *new).predictions) == 200 for new in tables[1:])


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("assess", [report.of_fit, lambda model, X, y: compare(X, y, [model], 2)])
def test_leaked_time_and_duplicated_patients_are_rejected(assess, as_array):
    X, y = make_table(0, 60)
    convert = pd.DataFrame.to_numpy if as_array else pd.DataFrame.copy
    with pytest.raises(ValueError, match="Data leakage"):
        assess(CoxPH(), convert(X.assign(x4=y["time"])), y)
    with pytest.raises(ValueError, match="Duplicate patients"):
        assess(CoxPH(), convert(pd.concat([X, X[:20]], ignore_index=True)), np.append(y, y[:20]))


def test_outcome_frame_is_aligned_with_the_table_by_label():
    X, y = make_table(0, 60)
    X.index = X.index.map("P{}".format)
    shuffled = pd.DataFrame(y, X.index).sample(frac=1, random_state=0)
    actual, expected = (study.assess_fit(CoxPH(), X, own, **QUICK_OPTIONS) for own in (shuffled, y))
    pd.testing.assert_frame_equal(actual.performance, expected.performance)
    actual, expected = (compare(X, own, [CoxPH()], 2).by_split() for own in (shuffled, y))
    pd.testing.assert_frame_equal(actual, expected)
