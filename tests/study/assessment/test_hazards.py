"""Hazard ratios and calibration slopes of held-out scores."""

import numpy as np
import pytest

import sssuperpca
from sssuperpca import CoxPH, Prepared, Surv, study
from tests.study.data import QUICK_OPTIONS, make_clinical_table


def test_adjusted_hazard_ratio_is_of_the_out_of_fold_feature_score():
    X, y = make_clinical_table(0)
    model = Prepared(clinical=["age", "sex"])
    score = np.empty(len(X))
    for split in study.kfold_splits(y, 5, 1, 0):
        coef = model.fit(X.iloc[split.train], y[split.train]).coef_[:6]
        values = X.iloc[:, :6].to_numpy() @ coef
        training = values[split.train]
        score[split.test] = (values[split.test] - np.median(training)) / training.std(ddof=1)
    table = np.column_stack([score / score.std(ddof=1), X["age"], X["sex"] == "m"])
    cox = CoxPH().fit(table, y)
    expected = np.exp(
        cox.coef_[0] + 1.959964 * 1.5 * cox.standard_errors_[0] * np.array([0, -1, 1])
    )
    actual = study.assess_fit(
        Prepared(clinical=["age", "sex"]), X, y, **QUICK_OPTIONS
    ).score_hazard_ratios
    np.testing.assert_allclose(actual.iloc[-1], expected, rtol=1e-6)


def test_noise_beside_clinical_columns_has_an_adjusted_hazard_ratio_near_one():
    model = sssuperpca.BaggedSSSuperPCA(clinical=["age", "sex"], n_pairs=3, random_state=0)
    ratios = [
        study.assess_fit(
            model, *make_clinical_table(seed), **QUICK_OPTIONS
        ).score_hazard_ratios.iloc[-1]
        for seed in range(6)
    ]
    assert 0.85 < np.exp(np.log([row["hazard_ratio"] for row in ratios]).mean()) < 1.15


def test_calibration_slope_ignores_events_after_its_time():
    rng = np.random.default_rng(0)
    x, new_x = rng.normal(size=(2, 2000, 1))
    time, new_time = rng.exponential(size=(2, 2000)) / (0.2 * np.exp([x[:, 0], new_x[:, 0]]))
    new_time = np.where(new_time <= 1, new_time, 1 + rng.exponential(4, 2000))
    model = CoxPH().fit(x, Surv(np.minimum(time, 8), time <= 8))
    y = Surv(np.minimum(new_time, 8), new_time <= 8)
    early, late = study.assess_validation(model, new_x, y, times=[1, 5]).at_times.itertuples()
    censored = Surv(np.minimum(new_time, 1), new_time <= 1)
    assert early.slope == pytest.approx(CoxPH().fit(new_x, censored).coef_[0] / model.coef_[0])
    assert early.slope_lower < 1 < early.slope_upper
    assert late.slope_upper < 0.6
