"""The formula in a report reproduces the model."""

import csv
import math

import numpy as np
import pandas as pd
import pytest

import sssuperpca
from sssuperpca import HDSI, report
from sssuperpca.models import catalog
from sssuperpca.models.prepared import Prepared
from tests.report.data import CLINICAL, QUICK_OPTIONS, make_patients


def apply_formula(directory, patient, time):
    """The risk and survival of one patient, from the CSV files alone."""

    def read_rows(name):
        with (directory / "tables" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def read_variable(row, side):
        x = patient[row[side + "column"].removeprefix("'")]
        if pd.isna(x) or x == math.inf:
            x = float(row[side + "fill"])
        elif row[side + "level"]:
            x = float(x == row[side + "level"])
        clipped = min(max(x, float(row[side + "low"])), float(row[side + "high"]))
        return clipped - float(row[side + "center"])

    (constants,) = read_rows("formula_constants")
    risk = float(constants["intercept"])
    for row in read_rows("formula"):
        second = read_variable(row, "second_") if row.get("second_column") else 1
        risk += float(row["coef"]) * read_variable(row, "") * second
    if "slope" in constants:
        steps = [
            float(row["survival"]) for row in read_rows("baseline") if float(row["time"]) <= time
        ]
        return risk, [1, *steps][-1] ** math.exp(float(constants["slope"]) * risk)
    calibrated = float(constants["risk_factor"]) * risk + float(constants["shift"])
    w = (math.log(time) + calibrated) / float(constants["scale"])
    return risk, {
        "weibull": math.exp(-math.exp(w)),
        "loglogistic": 1 / (1 + math.exp(w)),
        "lognormal": math.erfc(w / math.sqrt(2)) / 2,
    }[constants["distribution"]]


def make_boosting(loss):
    return Prepared(sssuperpca.ComponentwiseBoosting(loss=loss, n_steps=20))


MODELS = {
    "bagged": lambda: catalog.make(
        "bagged", clinical=CLINICAL, n_pairs=5, random_state=0, n_jobs=1
    ),
    "hdsi": lambda: HDSI(clinical=CLINICAL, n_draws=6, clip=0.02, random_state=0, n_jobs=1),
    "lasso": lambda: catalog.make("lasso", clinical=CLINICAL, random_state=0, n_jobs=1),
    "superpc": lambda: catalog.make("superpc", clinical=CLINICAL, random_state=0, n_jobs=1),
    "clinical": lambda: catalog.make("clinical", clinical=CLINICAL),
    "no terms": lambda: catalog.make("kaplan-meier"),
    **{
        loss: lambda loss=loss: make_boosting(loss)
        for loss in ("cindex", "weibull", "loglogistic", "lognormal")
    },
}


@pytest.mark.parametrize("name", MODELS)
def test_formula_reproduces_model(name, tmp_path):
    model, (X, y), new = MODELS[name](), make_patients(1, p=8), make_patients(2, 12, p=8)[0]
    if not model.clinical:
        X = X.drop(columns="stage")
    result = report.of_fit(model, X, y, n_folds=3, **QUICK_OPTIONS)
    assert not hasattr(model, "risk_model_")
    assert "failed" not in result.verdict
    if name in ("hdsi", "no terms"):
        result.write(tmp_path)
        assert ("second_column" in result.tables["formula"]) == (name == "hdsi")
    else:
        (tmp_path / "tables").mkdir()
        for table in ("formula", "formula_constants", "baseline"):
            sssuperpca.io.write_csv(result.tables[table], tmp_path / f"tables/{table}.csv")
    risk, survival = np.transpose([apply_formula(tmp_path, row, 0.7) for _, row in new.iterrows()])
    np.testing.assert_allclose(risk, result.model.predict(new), rtol=0, atol=1e-9)
    np.testing.assert_allclose(survival, result.model.predict_survival(new, 0.7)[:, 0], 0, 1e-9)
