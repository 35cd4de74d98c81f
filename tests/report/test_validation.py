"""The report of a frozen model on a new cohort."""

import numpy as np
import pandas as pd
import pytest

from sssuperpca import CoxPH, Surv, load, metrics, report
from tests.cohorts import make_cohort
from tests.report.data import SPECIAL_NAMES, make_patients, make_selector


def test_validation_scores_frozen_model_and_detects_shift(fit, tmp_path):
    X, y = make_patients(0)
    X, y = X.iloc[:100].copy(), Surv(1.001 * y["time"][:100], y["event"][:100])
    X[SPECIAL_NAMES[2]] += 2 * X[SPECIAL_NAMES[2]].std()
    fit.model.save(tmp_path / "model.json")
    model = load(tmp_path / "model.json")
    result = report.of_validation(model, X, y, times=[1])
    risks = [model.predict(X), fit.clinical_model.predict(X), X["original_shape_MeshVolume"]]
    expected = [metrics.uno_c(y, risk, metrics.horizon(y)) for risk in risks]
    np.testing.assert_allclose(result.tables["performance"]["uno_c"].iloc[:3], expected)
    at_one = result.tables["at_times"].iloc[0]
    assert at_one["brier"] == pytest.approx(metrics.brier_score(y, model.predict_survival(X, 1), 1))
    assert at_one["auc"] == pytest.approx(metrics.cumulative_auc(y, risks[0], 1))
    assert result.tables["predictions"]["group"].tolist() == model.predict_group(X).tolist()
    shift = result.tables["shift"]
    assert shift.index[shift["shifted"]].tolist() == [SPECIAL_NAMES[2]]
    trained = make_patients(0)[0][SPECIAL_NAMES[2]]
    moved = (X[SPECIAL_NAMES[2]].mean() - trained.mean()) / trained.std()
    assert shift.loc[SPECIAL_NAMES[2], "mean_shift"] == pytest.approx(moved)
    assert "event probabilities by time 1 are too high" in result.verdict
    assert (result.write(tmp_path).parent / "figures/shift.svg").exists()


def test_reversed_score_is_not_flipped():
    model, (X, y) = CoxPH().fit(*make_cohort(0, 200)), make_cohort(1, 120)
    result = report.of_validation(model, -X, y)
    verdict = " ".join(result.verdict.split())
    assert result.tables["performance"].loc["Full model", "uno_c_upper"] < 0.5
    assert verdict.startswith("No evidence")
    assert "worse than chance" in verdict


def test_training_cohort_is_rejected(fit):
    X, y = make_patients(0)
    with pytest.raises(ValueError, match="the patients that the model was fitted to"):
        report.of_validation(fit.model, X.iloc[::-1], y[::-1])


def test_training_patients_among_new_ones_are_rejected(tmp_path):
    (X, y), (new_X, new_y) = make_patients(0), make_patients(1)
    make_selector().fit(X.iloc[:, :30], y).save(tmp_path / "model.json")
    mixed = pd.concat([new_X, X[:30]], ignore_index=True), np.concatenate([new_y, y[:30]])
    with pytest.raises(ValueError, match=f"^{y['event'][:30].sum()} of this cohort's"):
        report.of_validation(load(tmp_path / "model.json"), *mixed)
