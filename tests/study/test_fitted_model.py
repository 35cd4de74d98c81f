"""Pipelines and models of other libraries in a study."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sssuperpca import CoxPH, StabilitySelection, compare, report
from tests.cohorts import make_cohort
from tests.study.data import QUICK_OPTIONS, make_table


class TimePredictor(BaseEstimator):
    """Predicts time, and declares so as scikit-survival's models do."""

    _predict_risk_score = False

    def fit(self, X, y):
        self.is_fitted_ = True
        return self

    def predict(self, X):
        return np.exp(-np.asarray(X)[:, 0])


def test_model_that_predicts_time_gets_the_sign_of_a_risk():
    models = [TimePredictor(), make_pipeline(StandardScaler(), TimePredictor()), "feature:x0"]
    result = compare(*make_table(0), models, 3)
    for measure in ("uno_c", "logrank_z"):
        table = result.by_split(measure)
        np.testing.assert_allclose(table.iloc[:, :2], table[["feature:x0"] * 2])


def test_scikit_survival_time_model_gets_the_sign_of_its_own_score():
    linear_model = pytest.importorskip("sksurv.linear_model")
    assert (
        compare(*make_cohort(0, 200), [linear_model.IPCRidge()], 3).by_split().min(axis=None) > 0.6
    )


def test_pipeline_keeps_its_stable_features_in_every_assessment():
    X, y = make_table(0, 200, 30, effects=[1.2])
    selector = StabilitySelection(n_pairs=10, q=3, random_state=0, n_jobs=1)
    pipeline = make_pipeline(StandardScaler(), selector, CoxPH())
    assert compare(X, y, [pipeline], 2).stability.iloc[0].tolist() == ["Pipeline", "x0", 1, 1]
    fit = report.of_fit(pipeline, X, y, n_folds=3, **QUICK_OPTIONS)
    assert fit.tables["stable_features"].loc["x0", "stable_in_folds"] == 1
    scores = fit.tables["performance"]["uno_c"]
    assert scores["Full model"] == pytest.approx(scores["Stable features alone"])
    new_X, new_y = make_table(1, 100, 30, effects=[1.2])
    validation = report.of_validation(fit.model, new_X, new_y)
    expected = fit.model.score(new_X, new_y)
    assert validation.tables["performance"].loc["Full model", "uno_c"] == pytest.approx(expected)


def test_pipeline_with_derived_columns_gets_a_report():
    result = report.of_fit(make_pipeline(PCA(2), CoxPH()), *make_table(0), **QUICK_OPTIONS)
    assert len(result.tables["formula"]) == 2
    assert "hazard_ratios" not in result.tables
