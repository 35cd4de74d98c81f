"""The verdict of an assessment."""

import numpy as np

from sssuperpca import CoxPH, Prepared, report, study
from sssuperpca.models.references import ReferenceModels
from tests.study.data import QUICK_OPTIONS, make_clinical_table, make_table


def test_overfitted_model_is_called_miscalibrated():
    X, y = make_table(0, 200, 45, effects=[1.2])
    X["volume"] = np.random.default_rng(1).lognormal(size=200)
    result = report.of_fit(CoxPH(), X, y, **QUICK_OPTIONS)
    assert result.tables["at_times"]["slope_upper"][0] < 1
    assert result.lead.tone == "mixed"
    assert result.lead.headline.endswith("miscalibrated")
    assert "too extreme: the calibration slope is" in " ".join(result.verdict.split())


def test_model_without_its_clinical_reference_gets_no_better_headline():
    def simulate(seed):
        X, y = make_table(seed, 300, effects=[0.8, -0.6, 0.6])
        volume = np.random.default_rng(seed + 10).lognormal(size=300)
        return X[["x0", "x1", "x2"]].assign(volume=volume), y

    model = Prepared(clinical=["x0", "x1"]).fit(*simulate(0))
    assert "Clinical alone" in study.assess_validation(model, *simulate(1)).verdict.references
    model.references_ = ReferenceModels()
    verdict = study.assess_validation(model, *simulate(1)).verdict
    assert verdict.references == {"Volume alone": "better"}
    assert verdict.headline.startswith("Prognostic, but not compared with the clinical model")


def test_verdict_names_an_often_missing_predictor():
    X, y = make_clinical_table(0)
    X.loc[:49, "age"] = np.nan
    result = report.of_fit(Prepared(clinical=["age", "sex"]), X, y, **QUICK_OPTIONS)
    assert "a level of their own: age (25%)." in " ".join(result.verdict.split())
