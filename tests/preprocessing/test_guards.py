"""Prediction raises for another unit, column order or an empty column, but not for a shift."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sssuperpca as ss
from sssuperpca import InputMismatchError, allow_input_mismatch, study
from sssuperpca.models.comparators.baselines import Baseline

SEEDED = {"random_state": 0, "n_jobs": 1}
MODELS = {
    "cox": ss.CoxPH(),
    "lasso": ss.CoxNet(cv=3, n_alphas=10, **SEEDED),
    "boosting": ss.ComponentwiseBoosting("weibull", 30),
    "superpc": ss.SupervisedPCA(0, 1, **SEEDED),
    "sssuperpca": ss.SSSuperPCA(n_pairs=3, **SEEDED),
    "bagged": ss.BaggedSSSuperPCA(n_pairs=3, **SEEDED),
    "prepared": ss.Prepared(),
    "selector": ss.StabilitySelection(q=2, cutoff=0.6, n_pairs=3, **SEEDED),
}


def simulate_cohort(seed=0, row_count=120):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(row_count, 6))
    X = pd.DataFrame(Z[:, 2:] * [1, 1, 5, 0.1] + [0, 0, 300, 2], columns=list("abcd"))
    X.insert(0, "volume", np.exp(10 + 0.8 * Z[:, 0]))
    X.insert(1, "age", 60 + 9 * Z[:, 1])
    time = rng.exponential(np.exp(-1.5 * Z[:, 0] - 0.5 * Z[:, 1]))
    return X, ss.Surv(time, rng.random(row_count) < 0.8)


@cache
def fit_model(name, as_array=False):
    X, y = simulate_cohort()
    return clone(MODELS[name]).fit(X.to_numpy() if as_array else X, y)


def list_routes(model, y):
    arguments = {"predict_survival": [0.5], "score": [y]}
    return [
        lambda X, name=name: getattr(model, name)(X, *arguments.get(name, []))
        for name in ("predict", "predict_survival", "predict_group", "score", "transform")
        if hasattr(model, name)
    ]


@pytest.mark.parametrize("factor", [1e3, 1e-3])
@pytest.mark.parametrize("name", MODELS)
def test_another_unit_raises_on_every_route_unless_allowed(name, factor):
    X, y = simulate_cohort(1)
    rescaled = X.assign(volume=X.volume * factor)
    for route in list_routes(fit_model(name), y):
        with pytest.raises(InputMismatchError, match=r"'volume'.*--allow-mismatch") as raised:
            route(rescaled)
        assert pickle.loads(pickle.dumps(raised.value)).columns == ["volume"]
        with allow_input_mismatch():
            assert np.shape(route(rescaled)) == np.shape(route(X))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("name", MODELS)
def test_column_order_of_an_array_is_verified(name):
    X, y = simulate_cohort(1)
    for route in list_routes(fit_model(name), y):
        with pytest.raises(InputMismatchError, match="no column names"):
            route(X.to_numpy())
    for route in list_routes(fit_model(name, as_array=True), y):
        assert np.size(route(X.to_numpy()))
        with pytest.raises(InputMismatchError, match="another order"):
            route(X.to_numpy()[:, ::-1])


def test_swapped_columns_of_similar_magnitude_raise():
    X, _ = simulate_cohort(1)
    with pytest.raises(InputMismatchError, match="columns 1, 4 "):
        fit_model("cox", as_array=True).predict(X.to_numpy()[:, [0, 4, 2, 3, 1, 5]])


def test_another_unit_raises_in_a_dense_model_and_after_a_scaler():
    X, y = simulate_cohort()
    noise = np.random.default_rng(2).normal(size=(len(X), 800))
    wide = X.join(pd.DataFrame(noise).add_prefix("f"))
    dense = ss.CoxNet(0, alpha=1.0).fit(wide, y)
    pipeline = make_pipeline(StandardScaler(), ss.CoxPH()).fit(X, y)
    for model, table in ((dense, wide), (pipeline, X)):
        for factor in (1e3, 1e-3):
            with pytest.raises(InputMismatchError, match="another unit"):
                model.predict(table.assign(volume=table.volume * factor))


def test_reference_model_detects_another_unit_of_its_log_volume():
    X, _ = simulate_cohort(1)
    with pytest.raises(InputMismatchError, match="'volume'"):
        fit_model("cox").references_.predict(X.assign(volume=X.volume / 1000))


def test_nonlinear_model_detects_another_unit():
    pytest.importorskip("sksurv")
    from sssuperpca.models.comparators.forest import SurvivalForest

    X, y = simulate_cohort(row_count=40)
    with pytest.raises(InputMismatchError, match="'volume'"):
        SurvivalForest(**SEEDED).fit(X, y).predict(X.assign(volume=X.volume / 1000))


@pytest.mark.parametrize("column", ["volume", "site"])
def test_entirely_missing_column_raises(column):
    X, y = simulate_cohort()
    X["site"] = np.resize(["A", "B"], len(X))
    model = ss.BaggedSSSuperPCA(n_pairs=3, clinical=["site"], **SEEDED).fit(X, y)
    with pytest.raises(InputMismatchError, match=f"no values in column '{column}'"):
        model.predict(X.assign(**{column: np.nan}))
    assert np.isfinite(model.predict(X[:1].assign(**{column: np.nan}))).all()


def test_row_without_values_raises_but_is_scored():
    X, y = simulate_cohort(1)
    X.iloc[3] = np.nan
    with pytest.raises(InputMismatchError, match="row 3 "):
        fit_model("prepared").predict(X)
    with pytest.warns(ss.FitWarning, match="row 3 "):
        assert fit_model("prepared").score(X, y) > 0.7


def test_missing_value_in_a_one_column_model_warns():
    X, y = simulate_cohort()
    model = Baseline("age").fit(X, y)
    with pytest.warns(ss.FitWarning, match="row 0 "):
        actual = model.predict(X[:1].assign(age=np.nan))
    assert actual == model.predict(X[:1].assign(age=X.age.median()))


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("name", ["cox", "bagged"])
def test_shifted_cohort_and_single_patients_predict(name, as_array):
    X, _ = simulate_cohort(1)
    shifted = X.assign(volume=X.volume / 5, age=X.age + 15, a=X.a * 3 + 2, c=X.c - 100)
    table = shifted.to_numpy() if as_array else shifted
    model = fit_model(name, as_array)
    expected = model.predict(table)
    assert np.array_equal([model.predict(table[k : k + 1])[0] for k in range(20)], expected[:20])


@pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")
def test_small_folds_with_missing_values_are_scored():
    X, y = simulate_cohort()
    X.loc[np.random.default_rng(0).random(len(X)) < 0.6, "age"] = np.nan
    for table in (X, X.to_numpy()):
        scores = cross_val_score(ss.Prepared(), table, y, cv=KFold(24), error_score="raise")
        assert np.nanmean(scores) > 0.7


def test_time_beyond_follow_up_raises_for_a_cox_baseline():
    X, y = simulate_cohort()
    model = fit_model("cox")
    follow_up = y["time"].max()
    with pytest.raises(InputMismatchError, match="beyond the training follow-up"):
        model.predict_survival(X, 2 * follow_up)
    with allow_input_mismatch(), pytest.warns(ss.FitWarning, match="held constant"):
        actual = model.predict_survival(X, 2 * follow_up)
    assert np.array_equal(actual, model.predict_survival(X, follow_up))


def simulate_radiomics(seed, row_count):
    """Return features that scale with the volume, of which five collapse in small tumours."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=(row_count, 1))
    logs = size * np.linspace(0.1, 0.6, 40) + 0.1 * rng.normal(size=(row_count, 40))
    logs[:, -5:] += 2 * np.minimum(size + 1, 0)
    X = pd.DataFrame(10**logs).add_prefix("f").assign(volume=10 ** (4 + 0.4 * size[:, 0]))
    return X, ss.Surv(rng.exponential(np.exp(-size[:, 0])), rng.random(row_count) < 0.8)


def test_smallest_tumours_predict_but_not_in_another_unit():
    model = ss.CoxNet(0, alpha=1.0).fit(*simulate_radiomics(0, 120))
    X, _ = simulate_radiomics(1, 600)
    for row_count in (10, 30, 100):
        subgroup = X.nsmallest(row_count, "volume")
        assert np.array_equal(model.predict(subgroup), model.predict(X)[subgroup.index])
    with pytest.raises(InputMismatchError, match="another unit") as raised:
        model.predict(subgroup.assign(volume=subgroup.volume / 1000))
    assert raised.value.columns == ["volume"]
    with pytest.raises(InputMismatchError, match="another unit"):
        model.predict(np.log10(X))


def simulate_clinical_cohort(seed=0, row_count=300):
    X, y = simulate_cohort(seed, row_count)
    rng = np.random.default_rng(seed + 10)
    flag = np.arange(row_count) == np.argsort(y["time"])[row_count // 3]
    marker = rng.lognormal(2, 1, row_count)
    return X.assign(stage=rng.integers(1, 5, row_count), marker=marker, flag=1.0 * flag), y


@pytest.fixture(scope="module", params=["bagged", "sssuperpca", "prepared"])
def clinical_model(request):
    model = clone(MODELS[request.param]).set_params(clinical=["age", "stage", "marker", "flag"])
    return model.fit(*simulate_clinical_cohort())


@pytest.mark.parametrize(
    ("column", "value"), [("age", 708), ("age", 0), ("stage", -999), ("stage", 99), ("flag", -999)]
)
def test_implausible_clinical_value_raises_unless_allowed(clinical_model, column, value):
    X, y = simulate_clinical_cohort(1, 40)
    X.loc[7, column] = value
    with pytest.raises(InputMismatchError, match=f"'{column}' in row 7, .* allows "):
        clinical_model.predict(X)
    with pytest.raises(InputMismatchError, match=f"'{column}' in row 0, "):
        clinical_model.predict(X[7:8])
    with allow_input_mismatch():
        assert np.isfinite(clinical_model.predict(X)).all()
    with pytest.warns(ss.FitWarning, match="row 7, "):
        assert clinical_model.score(X, y) > 0.6
    with pytest.raises(InputMismatchError, match=f"'{column}'"):
        clinical_model.score(X.assign(**{column: value}), y)


def test_unusual_clinical_values_predict(clinical_model):
    X, _ = simulate_clinical_cohort(1, 5)
    X = X.assign(age=[18, 104, 60, 60, 60], stage=0, marker=[0, 0.1, 8, 8, 300], flag=1)
    assert np.isfinite(clinical_model.predict(X)).all()


def test_row_with_only_clinical_values_raises(clinical_model):
    X, _ = simulate_clinical_cohort(1, 40)
    X.loc[3, ["volume", *"abcd"]] = np.nan
    with pytest.raises(InputMismatchError, match="no feature that the model uses in row 3 "):
        clinical_model.predict(X)


@pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")
def test_cross_validation_includes_unusual_patients():
    X, y = simulate_cohort()
    X.loc[7, "age"] = 708
    X.loc[3, ["volume", *"abcd"]] = np.nan
    model = clone(MODELS["bagged"]).set_params(clinical=["age"])
    assert cross_val_score(model, X, y, cv=3, error_score="raise").min() > 0.6
    assert ss.compare(X, y, {"bagged": model}, 2, n_jobs=1).scores["uno_c"].max() > 0.6
    assessment = study.assess_fit(model, X, y, n_repeats=1, n_jobs=1)
    assert assessment.performance["uno_c"].iloc[0] > 0.6
