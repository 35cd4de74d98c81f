"""Training tables with data leakage or complete separation."""

import numpy as np
import pandas as pd
import pytest

from sssuperpca import ComponentwiseBoosting, FitWarning, SSSuperPCA, Surv
from sssuperpca.models import catalog
from tests.cohorts import make_cohort


def make_table(n=120, p=4):
    X, y = make_cohort(0, n, p)
    return pd.DataFrame(X).add_prefix("x"), y


@pytest.mark.parametrize("name", ["bagged", "sssuperpca", "hdsi-lasso", "superpc", "clinical"])
@pytest.mark.parametrize("rare", ["0", "C"], ids=["as the reference", "as another level"])
def test_zero_event_category_has_bounded_coefficient(name, rare):
    X, y = make_table()
    X["site"] = ["A", "B"] * 60
    censored = np.flatnonzero(~y["event"])
    X.loc[censored[np.argsort(y["time"][censored])[len(censored) // 2]], "site"] = rare
    with pytest.warns(FitWarning, match="may have no events"):
        model = catalog.make(name, clinical=["site"], random_state=0, n_jobs=1).fit(X, y)
    gap = model.predict(X[:1].assign(site="A")) - model.predict(X[:1].assign(site=rare))
    assert abs(gap[0]) < 2


@pytest.mark.parametrize("name", ["bagged", "sssuperpca", "superpc", "boosting"])
def test_separation_warning_names_the_column(name):
    X, y = make_table(80, 3)
    first = np.argsort(y["time"])[:3]
    X["flag"], y["event"][first] = 1.0 * np.isin(np.arange(80), first), True
    boosting = name == "boosting"
    model = ComponentwiseBoosting("cox", 2000) if boosting else catalog.make(name, random_state=0)
    with pytest.warns(FitWarning, match="'flag'"):
        assert np.isfinite(model.fit(X, y).coef_).all()


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("name", ["bagged", "lasso"])
@pytest.mark.parametrize("kind", ["time", "event"])
def test_fit_raises_for_the_outcome_among_the_columns(kind, name, as_array):
    X, y = make_table()
    X["leaked"] = 1.0 * y[kind]
    column = "4" if as_array else "'leaked'"
    with pytest.raises(ValueError, match=f"column {column} is the {kind} itself"):
        catalog.make(name).fit(X.to_numpy() if as_array else X, y)


TIME_FUNCTIONS = {
    "rescaled": lambda time: time / 30.44,
    "logarithm": np.log,
    "reciprocal": lambda time: 1 / time,
    "rounded": lambda time: np.round(2 * time / np.median(time)),
    "incomplete": lambda time: np.where(np.arange(len(time)) % 5, np.log(time), np.nan),
}


@pytest.mark.parametrize("name", ["bagged", "lasso"])
@pytest.mark.parametrize("function", TIME_FUNCTIONS)
def test_fit_raises_for_a_monotonic_function_of_the_time(function, name):
    X, y = make_table()
    X["leaked"] = TIME_FUNCTIONS[function](y["time"])
    with pytest.raises(ValueError, match="column 'leaked' is a monotonic function of the time"):
        catalog.make(name).fit(X, y)


def test_sparse_columns_and_strong_predictors_are_not_leakage():
    rng = np.random.default_rng(0)
    y = Surv(rng.exponential(size=20), np.ones(20))
    X = rng.poisson(0.5, size=(20, 20_000)) * rng.random((20, 20_000))
    X[:, 0] = np.log(y["time"]) + 0.3 * rng.normal(size=20)
    assert ComponentwiseBoosting("cox", 1).fit(X, y).score(X, y) > 0.5


def test_score_without_events_is_nan():
    X, y = make_table()
    model = SSSuperPCA(n_pairs=3, random_state=0).fit(X, y)
    with pytest.warns(FitWarning):
        assert np.isnan(model.score(X[:3], Surv([1, 2, 3], [0, 0, 0])))
