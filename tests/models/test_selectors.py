"""`selector=` accepts what `StabilitySelection` accepts, with clinical columns and on saving."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from sssuperpca import BaggedSSSuperPCA, CoxNet, CoxPH, SSSuperPCA, StabilitySelection, Surv, load
from sssuperpca.models.selectors import rank_by_concordance

OPTIONS = {"n_pairs": 5, "q": 2, "cutoff": 0.8, "groups": None, "random_state": 0, "n_jobs": 1}
ESTIMATORS = pytest.mark.parametrize("estimator", [SSSuperPCA, BaggedSSSuperPCA])


@pytest.fixture
def cohort():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 10))).add_prefix("x")
    return X, Surv(rng.exponential(np.exp(-X.x0 - X.x1)), rng.random(100) < 0.8)


@ESTIMATORS
@pytest.mark.parametrize("selector", [rank_by_concordance, CoxNet(), CoxPH()])
def test_votes_equal_those_of_stability_selection(cohort, estimator, selector):
    X, y = cohort
    # The bagged model winsorises, which leaves a two-valued column unchanged.
    X = np.sign(X)
    expected = StabilitySelection(selector, **OPTIONS).fit(X, y)
    actual = estimator(selector=selector, **OPTIONS).fit(X, y)
    assert_array_equal(actual.selection_["frequency"], expected.frequencies_)


@ESTIMATORS
def test_selector_receives_residuals_from_clinical_columns(cohort, estimator):
    X, y = cohort
    received = []

    def record_features(features, outcome, q):
        received.append(features)
        return [4, 5]

    model = estimator(selector=record_features, clinical=["x0"], **OPTIONS).fit(X, y)
    assert model.stable_features_ == ["x5", "x6"]
    assert model.summary().facts["Selector"] == "record_features"
    for features, in_bag in zip(received, model.subsamples_, strict=True):
        clinical = X.x0[in_bag].to_numpy()
        assert_allclose((clinical - clinical.mean()) @ features, np.zeros(9), atol=1e-9)


def test_path_selector_skips_a_near_copy_of_a_clinical_column(cohort):
    X, y = cohort
    X = X.assign(x2=X.x0 + 0.1 * X.x2)
    model = SSSuperPCA(selector=CoxNet(), clinical=["x0"], **OPTIONS).fit(X, y)
    assert model.stable_features_[0] == "x1"
    assert "x2" not in model.stable_features_


@ESTIMATORS
def test_model_with_custom_selector_is_saved_and_never_refitted_with_another(
    cohort, estimator, tmp_path
):
    X, y = cohort
    model = estimator(selector=lambda X, y, q: [0, 1], **OPTIONS).fit(X, y)
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="keeps only a custom selector's name"):
        clone(loaded).fit(X, y)


def test_loaded_model_refits_with_a_selector_of_the_package(cohort, tmp_path):
    model = SSSuperPCA(selector=CoxNet(0.5), **OPTIONS).fit(*cohort)
    model.save(tmp_path / "model.json")
    assert_array_equal(clone(load(tmp_path / "model.json")).fit(*cohort).coef_, model.coef_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selector": CoxNet}, "`selector` must be an estimator or a function"),
        ({"selector": lambda X, y, q: [10]}, "`selector` must return column positions"),
        ({"selector": CoxNet(), "learning_rate": 0.1}, "omit `learning_rate`"),
    ],
)
def test_invalid_selector_raises(cohort, options, message):
    with pytest.raises(ValueError, match=message):
        SSSuperPCA(**OPTIONS, **options).fit(*cohort)
