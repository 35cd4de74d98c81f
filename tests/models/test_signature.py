"""SparseSignature: its dense models, calibration, degenerate inputs, summary and saved file."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge

import sssuperpca as ss
from sssuperpca import SparseSignature
from sssuperpca.models import catalog
from sssuperpca.study.fitted_model import get_clinical_columns

pytestmark = pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")

CLINICAL = ["age", "stage"]
SEEDED = {"random_state": 0, "n_jobs": 1}
NUMERIC_MODELS = {
    "cox": ss.CoxPH(),
    "lasso": ss.CoxNet(cv=3, n_alphas=10, **SEEDED),
    "weibull": ss.ComponentwiseBoosting("weibull"),
    "cindex": ss.ComponentwiseBoosting("cindex"),
    "superpc": ss.SupervisedPCA(**SEEDED),
    "hdsi": ss.HDSI(n_draws=20, **SEEDED),
}
CLINICAL_MODELS = {
    "bagged": ss.BaggedSSSuperPCA(n_pairs=3, clinical=CLINICAL, **SEEDED),
    "sssuperpca": ss.SSSuperPCA(n_pairs=3, clinical=CLINICAL, **SEEDED),
    "prepared-lasso": ss.Prepared(NUMERIC_MODELS["lasso"], clinical=CLINICAL),
    "prepared-superpc": ss.Prepared(NUMERIC_MODELS["superpc"], clinical=CLINICAL),
    "hdsi-clinical": catalog.make("hdsi-lasso", clinical=CLINICAL, n_draws=20, **SEEDED),
    "one-feature": catalog.make("clinical+feature:x0", clinical=CLINICAL),
}


def simulate_cohort(row_count=120, feature_count=8, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, feature_count))).add_prefix("x")
    X["age"] = rng.normal(60, 10, row_count)
    X["stage"] = rng.choice(["I", "II", "III"], row_count)
    risk = X.x0 - X.x1 + 0.7 * X.x2 + (X.age - 60) / 20 + (X.stage == "III")
    time = rng.exponential(np.exp(-risk))
    return X, ss.Surv(np.minimum(time, 3), time < 3)


def make_signature(**parameters):
    return catalog.make("signature", n_pairs=3, **SEEDED, **parameters)


def get_notes(model):
    return " ".join(model.summary().notes)


@pytest.mark.parametrize("name", NUMERIC_MODELS | CLINICAL_MODELS)
def test_from_estimator_equals_fit(name):
    X, y = simulate_cohort()
    X = X.drop(columns=CLINICAL) if name in NUMERIC_MODELS else X
    estimator = (NUMERIC_MODELS | CLINICAL_MODELS)[name]
    dense = clone(estimator).fit(X, y)
    dense_risk = dense.predict(X)
    actual = SparseSignature.from_estimator(dense, X, y, max_features=2)
    expected = SparseSignature(estimator, max_features=2).fit(X, y)
    assert actual.estimator_ is dense
    assert_array_equal(dense.predict(X), dense_risk)
    assert_array_equal(actual.coef_, expected.coef_)
    assert_array_equal(actual.predict_survival(X, [1]), expected.predict_survival(X, [1]))
    assert "x0" in actual.features_
    assert len(actual.features_) <= 2
    assert get_clinical_columns(actual) == ([] if name in NUMERIC_MODELS else CLINICAL)
    assert len(actual.variables_) == len(dense.coef_)
    used = {actual.variables_[k] for k in np.flatnonzero(actual.coef_)}
    assert used - {"age", "stage[II]", "stage[III]"} == set(actual.features_)


@pytest.mark.parametrize(("name", "tolerance"), [("cox", 0.01), ("weibull", 1e-9)])
def test_short_dense_model_keeps_its_survival_curves(name, tolerance):
    """A Cox baseline is rounded, so it is not reproduced exactly."""
    X, y = simulate_cohort()
    X = X.drop(columns=CLINICAL)
    model = SparseSignature(NUMERIC_MODELS[name]).fit(X, y)
    expected = model.estimator_.predict_survival(X, [0.3, 2])
    assert_allclose(model.predict_survival(X, [0.3, 2]), expected, atol=tolerance)


def test_explained_variance_includes_interaction_terms():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    y = ss.Surv(rng.exponential(np.exp(-X[:, 0] - X[:, 0] * X[:, 1])), np.ones(300))
    model = SparseSignature(NUMERIC_MODELS["hdsi"]).fit(X, y)
    correlation = np.corrcoef(model.predict(X), model.estimator_.predict(X))[0, 1]
    assert model.explained_variance_ == pytest.approx(correlation**2)
    assert 0.3 < model.explained_variance_ < 0.7


@pytest.mark.parametrize("name", ["cox", "weibull"])
def test_signature_that_omits_true_features_is_calibrated(name):
    X, y = simulate_cohort(6000, 4)
    X = X.drop(columns=CLINICAL)
    estimator = NUMERIC_MODELS[name]
    model = SparseSignature(estimator, max_features=1).fit(X[:3000], y[:3000])
    predicted = model.predict_survival(X[3000:], [1])[:, 0]
    observed = y["time"][3000:] > 1
    for rows in np.array_split(np.argsort(predicted), 3):
        assert predicted[rows].mean() == pytest.approx(observed[rows].mean(), abs=0.05)


def test_signature_of_noise_inherits_held_out_slope():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 300))
    y = ss.Surv(rng.exponential(size=100), np.ones(100))
    model = SparseSignature(NUMERIC_MODELS["superpc"], max_features=300).fit(X, y)
    slope = model.estimator_.risk_model_.baseline.slope
    assert slope < 0.5
    assert model.predict(X).std() == pytest.approx(slope * model.estimator_.predict(X).std(), 0.02)


def test_summary_formula_reproduces_predictions():
    X, y = simulate_cohort()
    X.loc[:5, "x0"] = np.nan
    model = make_signature(clinical=CLINICAL, max_features=3).fit(X, y)
    formula = model.summary().tables["Formula"]
    assert list(formula) == ["coef", "center", "per_sd", "fill", "low", "high"]
    values = X.assign(**{f"stage[{level}]": 1.0 * (X.stage == level) for level in ("II", "III")})
    values = values[formula.index].fillna(formula.fill).clip(formula.low, formula.high, axis=1)
    terms = (values - formula.center) * formula.coef
    assert_allclose(terms.sum(axis=1), model.predict(X), atol=1e-12)
    assert_allclose(terms[model.features_].sum(axis=1), model.predict_feature_score(X), atol=1e-12)
    assert model.features_ == [name for name in formula.index if name.startswith("x")]


def test_saved_signature_is_small_and_needs_only_its_columns(tmp_path):
    X, y = simulate_cohort(80, 400)
    X["volume"] = np.exp(X.x5)
    X.iloc[0, :400] = np.nan
    model = make_signature(clinical=CLINICAL).fit(X, y)
    model.save(tmp_path / "signature.json")
    loaded = ss.load(tmp_path / "signature.json")
    text = (tmp_path / "signature.json").read_text()
    assert {name for name in X if f'"{name}"' in text} == {*model.features_, *CLINICAL, "volume"}
    assert not hasattr(loaded, "estimator_")
    assert len(model.coef_) == len(model.variables_) == 404
    expected = {
        name: coef for name, coef in zip(model.variables_, model.coef_, strict=True) if coef
    }
    assert dict(zip(loaded.variables_, loaded.coef_, strict=True)) == expected
    assert get_clinical_columns(loaded) == CLINICAL
    assert set(loaded.references_.models) == {"clinical", "volume", "clinical_and_volume"}
    own_columns = X[[*loaded.features_, *CLINICAL]]
    with pytest.raises(ss.InputMismatchError, match="no feature that the model uses in row 0 "):
        loaded.predict(own_columns)
    actual = loaded.predict_survival(own_columns[1:], [1])
    assert_array_equal(actual, model.predict_survival(X[1:], [1]))


def test_signature_of_cox_model_saves_no_exact_baseline(tmp_path):
    X, y = simulate_cohort()
    SparseSignature(ss.CoxPH()).fit(X[["x0", "x1"]], y).save(tmp_path / "signature.json")
    log_hazard = ss.load(tmp_path / "signature.json").risk_model_.baseline.log_hazard
    log_increments = np.log(np.diff(np.exp(log_hazard), prepend=0))
    assert_allclose(log_increments, log_increments.round(1), atol=1e-8)


@pytest.mark.parametrize("has_constant_feature", [False, True])
def test_table_without_varying_feature_gives_clinical_model(has_constant_feature, tmp_path):
    X, y = simulate_cohort()
    X = X[CLINICAL].assign(x0=1.0) if has_constant_feature else X[CLINICAL]
    model = make_signature(clinical=CLINICAL).fit(X, y)
    assert model.features_ == []
    assert "clinical columns alone" in get_notes(model)
    assert_allclose(
        model.predict(X),
        catalog.make("clinical", clinical=CLINICAL).fit(X, y).predict(X),
        atol=1e-6,
    )
    model.save(tmp_path / "signature.json")
    assert_array_equal(ss.load(tmp_path / "signature.json").predict(X), model.predict(X))


@pytest.mark.parametrize("cause", ["constant", "penalty"])
def test_zero_dense_score_gives_kaplan_meier_curve(cause, tmp_path):
    X, y = simulate_cohort()
    if cause == "constant":
        X = pd.DataFrame(np.ones((120, 3)))
        model = make_signature().fit(X, y)
    else:
        X = X.drop(columns=CLINICAL)
        model = SparseSignature(ss.CoxNet(alpha=1e3)).fit(X, y)
    assert model.features_ == []
    assert "same survival curve for every patient" in get_notes(model)
    model.save(tmp_path / "signature.json")
    survival = ss.load(tmp_path / "signature.json").predict_survival(X, [1])
    assert_allclose(survival, np.mean(y["time"] > 1))


@pytest.mark.parametrize("event_count", [1, 4, 10])
def test_summary_states_too_few_events(event_count):
    X, y = simulate_cohort(30, 40)
    y["event"][np.flatnonzero(y["event"])[event_count:]] = False
    model = make_signature(clinical=CLINICAL).fit(X, y)
    assert ("too few events" in get_notes(model)) == (event_count < 10)
    survival = model.predict_survival(X, [1])
    assert ((survival >= 0) & (survival <= 1)).all()


def test_parameters_reach_dense_model():
    X, y = simulate_cohort()
    dense = make_signature(clinical=CLINICAL, max_features=1, q=2).fit(X, y).estimator_
    assert (dense.n_pairs, dense.q, dense.clinical, dense.random_state) == (3, 2, CLINICAL, 0)
    model = SparseSignature(ss.CoxNet(cv=3, random_state=7), clinical=CLINICAL, **SEEDED).fit(X, y)
    assert (model.estimator_.estimator.random_state, model.estimator_.estimator.n_jobs) == (7, 1)
    assert get_clinical_columns(SparseSignature(CLINICAL_MODELS["bagged"])) == CLINICAL


def test_compare_passes_clinical_columns():
    X, y = simulate_cohort()
    result = ss.compare(X, y, {"short": make_signature()}, 2, clinical=CLINICAL, n_jobs=1)
    assert result.failures.empty
    assert (result.scores["uno_c"] > 0.7).all()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SparseSignature(max_features=0), "max_features"),
        (SparseSignature(Ridge()), "linear model of sssuperpca.*Ridge"),
        (SparseSignature(CLINICAL_MODELS["bagged"], clinical=["age"]), "Set only one"),
        (SparseSignature(clinical="age"), "list of columns"),
    ],
)
def test_fit_rejects_invalid_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*simulate_cohort())


def test_from_estimator_rejects_other_training_data():
    X, y = simulate_cohort()
    X = X[["x0", "x1"]]
    dense = ss.CoxPH().fit(X, y)
    with pytest.raises(ValueError, match="100 patients"):
        SparseSignature.from_estimator(dense, X[:100], y[:100])
    with pytest.raises(ValueError, match=r"another mean.*'x1'"):
        SparseSignature.from_estimator(dense, X.assign(x1=X.x1 + 1), y)
    weighted = ss.CoxPH().fit(X, y, sample_weight=np.arange(1, 121))
    with pytest.raises(ValueError, match="sample_weight"):
        SparseSignature.from_estimator(weighted, X, y)
    with pytest.raises(ValueError, match="not fitted"):
        SparseSignature.from_estimator(ss.CoxPH(), X, y)
