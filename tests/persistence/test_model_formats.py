"""Stored files of every format load, predict as they did, and hold nothing per patient."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

from sssuperpca import (
    ComponentwiseBoosting,
    CoxNet,
    CoxPH,
    InputMismatchError,
    Prepared,
    SSSuperPCA,
    Surv,
    load,
)
from sssuperpca.core.boosting.losses import ConcordanceLoss
from sssuperpca.core.cox.baseline_rounding import round_baseline
from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.models import catalog

pytestmark = pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMAT_1 = FIXTURES / "format_1"
MODEL_FILES = sorted(FIXTURES.glob("format_*/[A-Z]*.json"))


def read_table(name):
    table = pd.read_csv(FORMAT_1 / name, index_col="id")
    return table.assign(volume=np.exp(table.f0))


@pytest.mark.parametrize("path", MODEL_FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_stored_file_predicts_as_recorded_and_saves_as_format_2(tmp_path, path):
    recorded = json.loads(path.with_name("predictions.json").read_text())
    expected = recorded["models"][path.stem]
    stored = json.loads(path.read_text())["model"]
    X = read_table("new_patients.csv")
    model = load(path)
    assert type(model).__name__ == path.stem.partition("-")[0]
    assert_allclose(model.predict(X), expected["risk"], rtol=1e-12)
    assert_array_equal(model.predict_group(X), expected["group"])
    assert_allclose(model.predict_survival(X, recorded["times"]), expected["survival"], rtol=1e-12)
    assert all(hasattr(model, name) for name in stored["attributes"])
    assert_array_equal(model.coef_, stored["attributes"]["coef_"]["items"])
    title, facts, tables, notes = stored["attributes"]["summary_"]["fields"]["values"]
    summary = model.summary()
    assert summary.title == title
    assert summary.notes == [note for note in notes if "Do not quote" not in note]
    assert list(summary.facts.values()) == facts["values"]
    assert set(tables["keys"]) - set(summary.tables) <= {"Hazard ratios"}
    assert (model.training_.patient_count, model.training_.event_count) == (120, 90)
    for key, risk in expected.get("references", {}).items():
        assert_allclose(model.references_.predict(X)[key].risk, risk, rtol=1e-12)

    model.save(tmp_path / "model.json")
    text = (tmp_path / "model.json").read_text()
    saved = load(tmp_path / "model.json")
    assert json.loads(text)["version"] == 2
    assert "fingerprints" not in text
    assert "S1-" not in text
    assert saved.reading_["filtered"] is True
    assert isinstance(getattr(saved, "cv", 10), int | str)
    assert repr(saved.summary()) == repr(summary)
    assert_array_equal(saved.predict(X), model.predict(X))
    assert_allclose(saved.predict_survival(X, recorded["times"]), expected["survival"], atol=0.02)


@pytest.mark.parametrize("name", ["BaggedSSSuperPCA", "SSSuperPCA", "CindexSuperPCA"])
def test_format_1_summary_loses_its_post_selection_inference(name):
    summary = load(FORMAT_1 / f"{name}.json").summary()
    assert not any({"p", "lower_95"} & set(table) for table in summary.tables.values())
    assert "quote" not in repr(summary)
    assert "feature score, per SD" not in repr(summary)
    assert "age" in summary.tables["Clinical coefficients, adjusted for the feature score"].index


def test_format_1_cox_model_keeps_its_p_values():
    assert any("p" in table for table in load(FORMAT_1 / "CoxPH.json").summary().tables.values())


@pytest.mark.parametrize("name", ["BaggedSSSuperPCA", "CoxPH"])
def test_format_1_model_detects_another_unit(name):
    X = read_table("training.csv")
    with pytest.raises(InputMismatchError, match="'f0'"):
        load(FORMAT_1 / f"{name}.json").predict(X.assign(f0=X.f0 * 1000))


def test_patient_parameters_and_filter_values_are_not_saved(tmp_path):
    X, y = simulate_cohort(60)
    folds = np.arange(60) % 3
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(3)]
    for cv in (folds, pd.Series(folds, X.index), splits):
        model = Prepared(CoxNet(cv=cv, n_alphas=5, n_jobs=1)).fit(X.drop(columns="age"), y)
        model.reading_ = {"where": ["id!=MRN7"]}
        model.save(tmp_path / "model.json")
        text = (tmp_path / "model.json").read_text()
        assert "MRN" not in text
        loaded = load(tmp_path / "model.json")
        assert loaded.estimator.cv == "custom folds"
        with pytest.raises(ValueError, match=r"cv.*set it again"):
            loaded.fit(X, y)


def test_unsaved_objects_make_a_refit_raise(tmp_path):
    class CustomLoss(ConcordanceLoss):
        pass

    X, y = simulate_cohort(60)
    groups = pd.Categorical(list("aabb"))
    for model, parameter, expected in (
        (ComponentwiseBoosting(CustomLoss(), 5), "loss", "CustomLoss"),
        (CoxNet(cv=KFold(3), n_alphas=5, n_jobs=1), "cv", "custom folds"),
        (SSSuperPCA(groups=groups, n_pairs=3, random_state=0, n_jobs=1), "groups", "Categorical"),
    ):
        model.fit(X, y).save(tmp_path / "model.json")
        loaded = load(tmp_path / "model.json")
        assert getattr(loaded, parameter) == expected
        assert_array_equal(loaded.predict(X), model.predict(X))
        with pytest.raises(ValueError, match=parameter):
            loaded.fit(X, y)
        loaded.set_params(**{parameter: getattr(model, parameter)})
        assert_array_equal(loaded.fit(X, y).coef_, model.coef_)


def test_clinical_columns_are_saved_from_any_collection(tmp_path):
    X, y = simulate_cohort(60)
    Prepared(clinical={"age": 0}.keys()).fit(X, y).save(tmp_path / "model.json")
    assert load(tmp_path / "model.json").clinical == ["age"]


def simulate_cohort(row_count=200):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["a", "b", "age"])
    X["volume"] = rng.lognormal(size=row_count)
    event_time = rng.exponential(np.exp(-0.7 * X.age - 0.4 * np.log(X.volume)))
    censoring_time = rng.exponential(4, row_count)
    y = Surv(np.minimum(event_time, censoring_time), event_time <= censoring_time)
    return X.add_prefix("MRN", axis=0), y


def measure_disclosure(baseline, risk, y):
    """Return the fraction of event times at which the baseline's increments name the patient."""
    at_risk_sums = 1 / np.diff(np.exp(baseline.log_hazard), prepend=0)
    leaving = at_risk_sums[:-1] - at_risk_sums[1:]
    guesses = np.abs(np.exp(baseline.slope * risk) - leaving[:, np.newaxis]).argmin(axis=1)
    return np.mean(y["event"][guesses] & (y["time"][guesses] == baseline.times[:-1]))


def test_cox_baseline_discloses_outcomes_only_if_saved_exactly(tmp_path):
    X, y = simulate_cohort()
    model = CoxPH().fit(X, y)
    risk = model.predict(X)
    model.save(tmp_path / "exact.json", exact_baseline=True)
    exact = load(tmp_path / "exact.json")
    assert_array_equal(exact.predict_survival(X, [0.5, 2]), model.predict_survival(X, [0.5, 2]))
    assert measure_disclosure(exact.risk_model_.baseline, risk, y) > 0.7
    for source in (model, exact):
        source.save(tmp_path / "rounded.json")
        rounded = load(tmp_path / "rounded.json")
        assert measure_disclosure(rounded.risk_model_.baseline, risk, y) < 0.05


@pytest.mark.parametrize("name", ["bagged", "sssuperpca", "lasso", "superpc", "clinical"])
@pytest.mark.parametrize("clinical", [["age"], None])
def test_saved_baselines_do_not_disclose_outcomes(tmp_path, name, clinical):
    X, y = simulate_cohort()
    if name == "clinical" and clinical is None:
        name = "feature:age"
    model = catalog.make(name, clinical=clinical, random_state=0, n_jobs=1)
    if "n_pairs" in model.get_params():
        model.set_params(n_pairs=3)
    # Beside age the features are noise, so that the score adds nothing to the in-sample term.
    table = X.assign(volume=X.volume.to_numpy()[::-1]) if clinical else X
    model.fit(table, y).save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert measure_disclosure(loaded.risk_model_.baseline, loaded.predict(table), y) < 0.05
    references = loaded.references_.predict(table)
    assert len(references) == (3 if clinical else 1)
    for reference in references.values():
        assert measure_disclosure(reference.baseline, reference.risk, y) < 0.05


def test_saving_a_format_1_model_removes_the_disclosure(tmp_path):
    X = read_table("training.csv").drop(index="S1-007")
    y = Surv(X.time, X.event)
    model = load(FORMAT_1 / "CoxNet.json")
    model.save(tmp_path / "model.json")
    saved = load(tmp_path / "model.json")
    assert measure_disclosure(model.risk_model_.baseline, model.predict(X), y) > 0.4
    assert measure_disclosure(saved.risk_model_.baseline, saved.predict(X), y) < 0.05


def test_rounding_is_finer_where_a_step_has_several_events():
    times = np.array([1.0, 2.0, 3.0])
    baseline = CoxBaseline(times, np.logaddexp.accumulate([-2.234, -1.234, -0.266]), 3.0)
    rounded = round_baseline(baseline, np.repeat(times, [1, 10, 2]))
    assert_allclose(rounded.log_hazard, np.logaddexp.accumulate([-2.2, -1.23, -0.25]))
