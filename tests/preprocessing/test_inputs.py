"""Column dtypes, missing categories, index alignment and reference models."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sssuperpca import BaggedSSSuperPCA, CoxNet, CoxPH, Prepared, Surv, load, metrics
from sssuperpca.io import read_features
from sssuperpca.models.references import find_volume, fit_reference_models

CLINICAL = ["age", "stage", "smoker"]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=90), "volume": rng.lognormal(size=90)})
    frame["age"] = rng.integers(40, 80, 90)
    frame["stage"] = rng.choice(["II", "I", "III"], 90)
    frame["smoker"] = rng.random(90) < 0.5
    frame.loc[[3, 8], "stage"] = None
    frame["time"] = rng.exponential(np.exp(-frame.a - (frame.stage == "III")))
    frame["event"] = (rng.random(90) < 0.8).astype(int)
    return frame.add_prefix("P", axis=0)


def split_table(table):
    return table.drop(columns=["time", "event"]), Surv(table.time, table.event)


def convert_stage(dtype):
    return lambda X: X.assign(
        stage=pd.array(pa.array(X.stage, pa.string()).cast(dtype), pd.ArrowDtype(dtype))
    )


CONVERSIONS = {
    "arrow": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "nullable": lambda X: X.convert_dtypes(),
    "object": lambda X: X.astype(object),
    "category": lambda X: X.astype({"stage": "category"}),
    "large_string": convert_stage(pa.large_string()),
    "dictionary": convert_stage(pa.dictionary(pa.int32(), pa.string())),
    "arrow_table": lambda X: pa.Table.from_pandas(X, preserve_index=False),
}


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_every_dtype_backend_gives_the_same_model(table, conversion):
    X, y = split_table(table)
    converted = CONVERSIONS[conversion](X)
    expected = Prepared(clinical=CLINICAL).fit(X, y)
    actual = Prepared(clinical=CLINICAL).fit(converted, y)
    assert actual.variables_ == expected.variables_
    assert actual.references_.volume == "volume"
    assert_array_equal(actual.coef_, expected.coef_)
    assert_array_equal(expected.predict(converted), expected.predict(X))
    with pytest.raises(ValueError, match="'stage'"):
        Prepared().fit(converted, y)


def test_frequent_missing_category_is_a_level(table, tmp_path):
    table.iloc[:20, table.columns.get_loc("stage")] = None
    table.iloc[30:39, table.columns.get_loc("a")] = np.nan
    X, y = split_table(table)
    model = Prepared(clinical=CLINICAL).fit(X, y)
    recoded = X.assign(stage=X.stage.fillna("unknown"))
    expected = Prepared(clinical=CLINICAL).fit(recoded, y).predict(recoded)
    assert_allclose(model.predict(X), expected)
    assert model.training_.imputed_fractions == {"a": 0.1}

    variables = model.risk_model_.tabulate_variables()
    manual = np.zeros(len(X))
    for row, coef in zip(variables.itertuples(), model.risk_model_.coef, strict=True):
        column = X[row.column]
        values = column if pd.isna(row.level) else column == row.level
        manual += coef * (np.where(column.isna(), row.fill, values) - row.center)
    assert_allclose(manual, expected)

    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    X.to_csv(tmp_path / "new.csv", index_label="id")
    new, _ = read_features(tmp_path / "new.csv", model=loaded)
    assert_allclose(loaded.predict(new.loc[X.index]), expected)
    assert loaded.training_ == model.training_


def test_rare_missing_category_is_imputed(table):
    X, y = split_table(table)
    model = Prepared(clinical=CLINICAL).fit(X, y)
    assert_array_equal(model.predict(X), model.predict(X.fillna({"stage": X.stage.mode()[0]})))
    assert model.training_.imputed_fractions == {"stage": 2 / 90}


def test_series_and_frames_are_aligned_by_label(table):
    X = table[["a", "age"]]
    y = Surv(table.time, table.event)
    shuffled = table.sample(frac=1, random_state=0)
    assert_array_equal(Surv(table.time, shuffled.event), y)
    expected = CoxPH().fit(X, y, table.volume.to_numpy(), table.smoker.to_numpy())
    for columns in (["time", "event"], ["event", "time"]):
        actual = CoxPH().fit(X, shuffled[columns], shuffled.volume, shuffled.smoker)
        assert_array_equal(actual.coef_, expected.coef_)
        score = actual.score(X, shuffled[columns], shuffled.volume)
        assert score == actual.score(X, y, table.volume.to_numpy())
    lasso = CoxNet(alpha=0.01)
    expected_coef = lasso.fit(X, y, table.volume.to_numpy()).coef_
    assert_array_equal(lasso.fit(X, y, shuffled.volume).coef_, expected_coef)


@pytest.mark.parametrize(
    "metric",
    [
        metrics.harrell_c,
        metrics.uno_c,
        lambda y, values: metrics.cumulative_auc(y, values, [0.5]),
        lambda y, values: metrics.brier_score(y, values, [0.5]),
        lambda y, values: metrics.logrank(y, values > 0.5).statistic,
    ],
)
def test_metric_arguments_are_aligned_by_label(table, metric):
    values = table.a.rank(pct=True)
    y = Surv(table.time, table.event)
    assert metric(table[["time", "event"]], values.sort_values()) == metric(y, values.to_numpy())
    with pytest.raises(ValueError, match="different order"):
        metric(y, values.sort_values())


def test_outcome_from_another_row_order_raises_unless_permuted_deliberately(table):
    X = table[["a"]]
    y = Surv(table.time[::-1], table.event[::-1])
    with pytest.raises(ValueError, match="different order"):
        CoxPH().fit(X, y)
    expected = CoxPH().fit(X, table[["time", "event"]]).coef_
    assert_array_equal(CoxPH().fit(X, y[::-1]).coef_, expected)
    y[:] = y[::-1].copy()
    assert_array_equal(CoxPH().fit(X, y).coef_, expected)


def test_labels_that_cannot_be_aligned_raise(table):
    y = table[["time", "event"]]
    with pytest.raises(ValueError, match="'Q', 'P0' occur in only one"):
        CoxPH().fit(table[["a"]], y.rename(index={"P0": "Q"}))
    numbered = table.reset_index(drop=True)
    with pytest.raises(ValueError, match="same row numbers"):
        CoxPH().fit(numbered[["a"]], numbered[["time", "event"]][::-1])
    duplicated = table.rename(index={"P0": "P1"})
    with pytest.raises(ValueError, match="duplicate index labels 'P1'"):
        Surv(duplicated.time, duplicated.event[::-1])
    expected = CoxPH().fit(table[["a"]], y).coef_
    assert_array_equal(CoxPH().fit(numbered[["a"]], y).coef_, expected)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"time": [3, 2], "censored": [0, 1]}, "event or censoring"),
        ({"time": [3, 2], "status": [1, 2]}, "neither 0 nor 1"),
        ({"a": [0, 1], "b": [1, 0]}, "Cannot tell"),
        ({"time": [3, 2], "event": [0, 1], "age": [5, 6]}, "two columns"),
    ],
)
def test_ambiguous_outcome_frame_raises(columns, message):
    with pytest.raises(ValueError, match=message):
        metrics.horizon(pd.DataFrame(columns))


def test_reference_models_equal_cox_models_and_are_saved(table, tmp_path):
    X, y = split_table(table)
    model = BaggedSSSuperPCA(clinical=CLINICAL, n_pairs=2, random_state=0, n_jobs=1).fit(X, y)
    model.save(tmp_path / "model.json")
    references = load(tmp_path / "model.json").references_
    design = pd.get_dummies(X.fillna({"stage": X.stage.mode()[0]}), drop_first=True)
    design = design.drop(columns="a").assign(volume=np.log(X.volume))
    designs = {
        "clinical": design.drop(columns="volume"),
        "volume": design[["volume"]],
        "clinical_and_volume": design,
    }
    predictions = references.predict(X)
    assert list(predictions) == list(designs)
    for key, columns in designs.items():
        expected = CoxPH().fit(columns, y)
        risk = predictions[key].risk
        assert_allclose(risk, expected.predict(columns), atol=1e-8)
        survival = predictions[key].baseline.compute_survival(risk, np.array([0.5]))
        assert_allclose(survival, expected.predict_survival(columns, 0.5), atol=0.02)
    assert references.get_required_columns("clinical")["stage"] == ["I", "II", "III"]
    assert list(references.predict(X.drop(columns="volume"))) == ["clinical"]
    assert list(references.predict(X.assign(age=np.nan))) == ["volume"]


def test_reference_models_apply_only_where_their_columns_exist(table):
    X, y = split_table(table)
    assert not CoxPH().fit(X[["a"]], y).references_.models
    assert not Prepared(clinical=CLINICAL).fit(X, y).estimator_.references_.models
    assert list(fit_reference_models(X, y, ["volume"], "volume").models) == ["clinical", "volume"]
    assert not fit_reference_models(X, y, volume="a").log_volume


@pytest.mark.parametrize(
    "name",
    [
        "original_shape_MeshVolume",
        "SHAPE_Volume.mL.",
        "SHAPE_Volume(mL)",
        "Volume (cm³)",
        "Volume [mm^3]",
        "GTV volume in cc",
        "morph_volume",
        "MORPHOLOGICAL_Volume(IBSI:RNU0)[mm3]",
    ],
)
def test_volume_names_are_recognised(name):
    others = {"original_shape_SurfaceVolumeRatio": [1, 2], "volume_of_contrast": [1, 2]}
    assert find_volume(pd.DataFrame(others)) is None
    assert find_volume(pd.DataFrame(others | {name: [1.0, 2.0]})) == name
