"""X and y in different row orders raise where scikit-learn would pair them by position."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from sssuperpca import CoxPH, StabilitySelection, SupervisedPCA, Surv

SEEDED = {"random_state": 0, "n_jobs": 1}


def simulate_cohort():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(90, 6))).add_prefix("x").add_prefix("P", axis=0)
    y = pd.DataFrame({"time": rng.exponential(np.exp(-1.5 * X.x0)), "event": True}, X.index)
    return X, y, y.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "transformer",
    [StabilitySelection(q=1, cutoff=0.7, n_pairs=3, **SEEDED), SupervisedPCA(0, 1, **SEEDED)],
)
def test_transformer_raises_unless_its_output_keeps_the_labels(transformer):
    X, y, shuffled = simulate_cohort()
    pipeline = make_pipeline(clone(transformer), CoxPH())
    expected = pipeline.fit(X, y).predict(X)
    with pytest.raises(ValueError, match="next step would pair their rows by position"):
        pipeline.fit(X, shuffled)
    assert_allclose(pipeline.set_output(transform="pandas").fit(X, shuffled).predict(X), expected)


@pytest.mark.parametrize("cv", [KFold(3), KFold(3, shuffle=True, random_state=0)])
def test_cross_validation_raises_for_another_row_order(cv):
    X, y, shuffled = simulate_cohort()
    array = Surv(shuffled.time, shuffled.event)
    for outcome, message in ((shuffled, "different index labels"), (array, "other patients")):
        with pytest.raises(ValueError, match=message):
            cross_val_score(CoxPH(), X, outcome, cv=cv, error_score="raise")
    for table, outcome in ((X, Surv(y.time, y.event)), (X.loc[shuffled.index], array)):
        assert cross_val_score(CoxPH(), table, outcome, cv=cv, error_score="raise").min() > 0.7


def test_deliberate_permutation_is_cross_validated():
    X, y, _ = simulate_cohort()
    outcome = Surv(y.time, y.event)
    permuted = np.random.default_rng(1).permutation(outcome)
    assert cross_val_score(CoxPH(), X, permuted, cv=3, error_score="raise").mean() < 0.6
