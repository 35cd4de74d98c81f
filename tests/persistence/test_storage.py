"""Saved models: exact round trips, no patient rows, atomic writes, and errors by field."""

import json
import re
from functools import reduce
from operator import getitem

import numpy as np
import pandas as pd
import pytest

import sssuperpca
from sssuperpca import CoxNet, CoxPH, Prepared, load
from sssuperpca._utils import extras
from sssuperpca.models import catalog
from sssuperpca.persistence.document import compute_checksum
from sssuperpca.persistence.json_codec import decode_value, encode_value
from tests.cohorts import make_cohort
from tests.fuzzing_models import fuzz_loader, is_clear_error

pytestmark = pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")

QUICK_PARAMETERS = {"n_pairs": 3, "n_steps": 20}
CLASSES = ["BaggedSSSuperPCA", "ComponentwiseBoosting", "CoxNet", "CoxPH", "HDSI", "Prepared"]
CLASSES += ["SparseSignature", "SSSuperPCA", "SupervisedPCA"]
NAMES = [name.replace("NAME", "f0") for name, entry in catalog.MODELS.items() if entry.can_save]


@pytest.fixture
def data():
    X, y = make_cohort(0, n=53, p=6)
    return pd.DataFrame(X, columns=["f0", "type", "=1+1", "<b>é</b>", "f4", "f5"]), y


@pytest.fixture
def path(tmp_path, data):
    CoxPH().fit(*data).save(tmp_path / "model.json")
    return tmp_path / "model.json"


def apply_quick_parameters(model):
    settings = QUICK_PARAMETERS | {"n_jobs": 1, "random_state": 0}
    return model.set_params(**{k: v for k, v in settings.items() if k in model.get_params()})


def collect_numbers(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return {number for item in items for number in collect_numbers(item)}
    return {value} if isinstance(value, float) else set()


def assert_round_trip(model, X, y, path):
    model.fit(X, y).save(path, exact_baseline=type(model) is CoxPH)
    loaded = load(path)
    assert type(loaded) is type(model)
    assert repr(loaded) == repr(model)
    assert repr(loaded.summary()) == repr(model.summary())
    assert np.array_equal(loaded.predict(X), model.predict(X))
    assert np.array_equal(loaded.predict_survival(X, [0.1, 1]), model.predict_survival(X, [0.1, 1]))
    saved = path.read_text()
    loaded.save(path, exact_baseline=type(model) is CoxPH)
    assert path.read_text() == saved

    # A median or a limit for clipping may be one patient's value, but no row or score is there.
    held = list(collect_numbers(json.loads(saved)))
    assert np.isin(pd.DataFrame(X).select_dtypes("number"), held).sum(axis=0).max() <= 3
    assert len(np.intersect1d(model.predict(X), held)) <= 1
    assert "patient-" not in saved


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize("name", CLASSES)
def test_each_estimator_round_trips(tmp_path, data, name, as_array):
    X, y = data
    model = apply_quick_parameters(getattr(sssuperpca, name)())
    assert_round_trip(model, X.to_numpy() if as_array else X, y, tmp_path / "m.json")


@pytest.mark.parametrize("name", NAMES)
def test_each_named_model_round_trips_with_missing_values_and_categories(tmp_path, data, name):
    entry = catalog.get_model_spec(name)
    for module in extras.EXTRAS.get(entry.extra, ()):
        pytest.importorskip(module)
    X, y = data
    X.iloc[2, 1] = np.nan
    X = X.assign(stage=np.resize(["I", "II", None, "III"], len(X))).add_prefix("patient-", axis=0)
    model = catalog.make(name, clinical=None if entry.clinical == "never" else ["stage"])
    assert_round_trip(apply_quick_parameters(model), X, y, tmp_path / "m.json")


def test_a_loaded_model_can_be_refitted_as_it_was(tmp_path, data):
    model = Prepared(CoxNet(l1_ratio=0.3, cv=3, random_state=1, n_jobs=1)).fit(*data)
    model.save(tmp_path / "m.json")
    assert np.array_equal(load(tmp_path / "m.json").fit(*data).coef_, model.coef_)


def test_a_subclass_is_saved_as_the_estimator_that_it_extends(tmp_path, data):
    type("Mine", (CoxPH,), {})().fit(*data).save(tmp_path / "m.json")
    assert type(load(tmp_path / "m.json")) is CoxPH


def test_non_json_values_round_trip():
    value = {("a", 1): [np.inf, -np.inf, None, True], "type": {"type": "float"}}
    assert decode_value(json.loads(json.dumps(encode_value(value), allow_nan=False))) == value


def test_save_is_atomic(path, data, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    earlier = path.read_bytes()
    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        CoxPH(ties="breslow").fit(*data).save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [earlier]


def test_another_layout_of_the_same_values_loads(path, data):
    expected = load(path).predict(data[0])
    text = json.dumps(json.loads(path.read_text()), indent=2, sort_keys=True, ensure_ascii=False)
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert np.array_equal(load(path).predict(data[0]), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "it is not valid JSON"),
        (lambda text: "", "it is not valid JSON"),
        (lambda text: "[" * 100_000, "it is not valid JSON"),
        (lambda text: "{}", "it is not a model"),
        (lambda text: text.replace('"version": 2', '"version": 3'), "it has format version 3"),
        (lambda text: text.replace('"intercept": 0.0', '"intercept": 1.0'), "sha256 does not"),
    ],
)
def test_load_rejects_corrupt_or_newer_file(path, change, message):
    path.write_text(change(path.read_text()))
    with pytest.raises(ValueError, match=rf"model\.json: {message}"):
        load(path)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("estimator", "load", "estimator is 'load'"),
        ("parameters.depth", 1, "parameters.depth is not"),
        ("attributes.predict", 1, "attributes.predict is not"),
        ("attributes.covariance_.dtype", "void", "attributes.covariance_"),
        ("risk_model.terms.items", [99, -1] * 6, "risk_model.terms has an index"),
        ("risk_model.coef.shape", [3], "risk_model.coef has shape (3,); expected (6,)"),
        ("risk_model.scale", None, "risk_model.scale"),
        ("risk_model.cut", float("nan"), "risk_model.cut"),
        ("risk_model.baseline.slope", -1, "risk_model.baseline.slope"),
        ("risk_model.inputs.indicators.keys", [True], "risk_model.inputs.indicators.keys[0]"),
    ],
)
def test_load_names_the_invalid_field_despite_a_valid_checksum(path, field, value, message):
    document = json.loads(path.read_text())
    *parents, key = field.split(".")
    reduce(getitem, parents, document["model"])[key] = value
    path.write_text(json.dumps(document | {"sha256": compute_checksum(document["model"])}))
    with pytest.raises(ValueError, match=rf"model\.json: .*{re.escape(message)}"):
        load(path)


def test_corrupt_models_give_a_result_or_a_clear_error(tmp_path):
    counts = fuzz_loader(tmp_path, range(300))
    assert counts["result"] > 0
    assert counts["clear error"] > 0


def test_fuzzer_rejects_a_wrapped_internal_error():
    error = ValueError("Invalid model file model.json: it lacks 'coef'.")
    assert is_clear_error(error)
    error.__context__ = KeyError("coef")
    assert not is_clear_error(error)
