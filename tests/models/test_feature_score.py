"""`predict_feature_score` is `predict` without the clinical terms."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sssuperpca import CoxPH, InputMismatchError, Prepared, Surv, load

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format_1"


@pytest.fixture
def cohort():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(80, 3)), columns=["a", "age", "b"])
    X["stage"] = rng.choice(["I", "II", "III"], 80)
    return X, Surv(rng.exponential(np.exp(-X.a - X.age)), rng.random(80) < 0.8)


def test_feature_score_sums_centred_feature_terms(cohort):
    X, y = cohort
    model = Prepared(clinical=["age", "stage"]).fit(X, y)
    features = X[["a", "b"]]
    expected = (features - features.mean()) @ model.coef_[[0, 2]]
    assert_allclose(model.predict_feature_score(X), expected, atol=1e-12)
    with pytest.raises(InputMismatchError, match="unit"):
        model.predict_feature_score(X.assign(a=X.a * 1e4))


def test_feature_score_equals_risk_without_clinical_columns(cohort):
    X, y = cohort
    model = CoxPH().fit(X[["a", "b"]], y)
    assert_array_equal(model.predict_feature_score(X), model.predict(X))


@pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")
@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("[A-Z]*.json")), ids=lambda path: path.stem)
def test_format_1_feature_score_ignores_clinical_columns(path):
    model = load(path)
    X = pd.read_csv(FORMAT_1 / "new_patients.csv", index_col="id")
    clinical = model.get_params().get("clinical") or []
    changed = X.assign(**{name: X[name].to_numpy()[::-1] for name in clinical})
    score = model.predict_feature_score(X)
    assert_array_equal(model.predict_feature_score(changed), score)
    reordered_clinical_part = model.predict(changed) - score
    assert_allclose(model.predict(X) - score, reordered_clinical_part[::-1], atol=1e-12)
