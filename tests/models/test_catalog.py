import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sssuperpca import CoxNet, CoxPH, Prepared, SSSuperPCA, compare, load, metrics
from sssuperpca._utils import extras
from sssuperpca.core.survival.curves import estimate_survival_curve
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.models import catalog
from tests.cohorts import make_cohort, simulate_outcome

QUICK_PARAMETERS = {
    "bagged": {"n_pairs": 10},
    "signature": {"n_pairs": 10},
    "sssuperpca": {"n_pairs": 10},
    "cindex-superpc": {"n_pairs": 10},
    "hdsi-lasso": {"n_draws": 20},
    "hdsi-ridge": {"n_draws": 20},
    "forest": {"n_trees": 30},
}


def make_quick_model(name, clinical=None):
    row = catalog.get_model_spec(name)
    for module in extras.EXTRAS.get(row.extra, ()):
        pytest.importorskip(module)
    clinical = None if row.clinical == "never" else clinical
    options = {
        "clinical": clinical,
        "random_state": 0,
        "n_jobs": 1,
        **QUICK_PARAMETERS.get(name, {}),
    }
    return catalog.make(name.replace("NAME", "x0"), **options)


def make_raw_table(n=150):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 8))).add_prefix("x")
    X = X.assign(age=rng.normal(60, 10, n), stage=rng.choice(["I", "II", "III"], n))
    y = simulate_outcome(
        (1.5 * X["x0"] + (X["stage"] == "III") + X["age"] / 10 - 6).to_numpy(), rng
    )
    return X.mask(rng.random(X.shape) < 0.03), y


@pytest.mark.parametrize("name", catalog.MODELS)
def test_every_model_accepts_a_raw_table_and_saves_if_savable(name, tmp_path):
    X, y = make_raw_table()
    model = make_quick_model(name, ["age", "stage"]).fit(X[:100], y[:100])
    risk, times = model.predict(X[100:]), [0, *np.quantile(y["time"], [0.3, 0.6])]
    assert name == "kaplan-meier" or metrics.harrell_c(y[100:], risk) > 0.58
    curves = model.predict_survival(X[100:], times)
    assert (curves[:, 0] == 1).all()
    assert (np.diff(curves) <= 0).all()
    assert curves[risk.argmax(), 2] <= curves[risk.argmin(), 2]
    assert model.predict(X[100:].iloc[:, ::-1]).tolist() == risk.tolist()
    assert "100, with" in repr(model.summary())
    if catalog.get_model_spec(name).can_save:
        model.save(tmp_path / "model.json")
        assert load(tmp_path / "model.json").predict(X[100:]).tolist() == risk.tolist()
    else:
        with pytest.raises(TypeError, match="cannot be saved"):
            model.save(tmp_path / "model.json")


COMPARATORS = [
    name for name, row in catalog.MODELS.items() if row.estimator.startswith("comparators")
]
COMPARATORS = [name for name in COMPARATORS if catalog.get_model_spec(name).clinical == "optional"]


@pytest.mark.parametrize("name", COMPARATORS)
def test_comparators_ignore_units_and_constant_columns(name):
    X, y = make_cohort(1, 90, 6)
    X[:, 5] = 3.0
    moved = X * [2.0**40, 1, 2.0**-20, 1, 1, 1] + [0, 1024, 0, 0, 0, 1]
    first, second = (
        make_quick_model(name).fit(Z, y).predict_survival(Z, [0.5]) for Z in (X, moved)
    )
    assert first == pytest.approx(second, abs=1e-5)


@pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")
@pytest.mark.parametrize("name", COMPARATORS)
def test_comparators_predict_one_curve_for_constant_features(name):
    y = make_cohort(0, 40)[1]
    y["time"][y["event"].argmax()] = 0
    assert np.ptp(make_quick_model(name).fit(np.ones((40, 2)), y).predict(np.eye(2))) == 0


def test_clinical_columns_stay_in_a_lasso_that_drops_everything_else():
    X, y = make_raw_table()
    X, y = X.dropna(), y[X.notna().all(axis=1)]
    model = Prepared(CoxNet(alpha=1e3), clinical=["age", "stage"]).fit(X, y)
    alone = CoxPH(ties=CoxNet().ties).fit(pd.get_dummies(X[["age", "stage"]], drop_first=True), y)
    assert model.variables_[8:] == ["age", "stage[II]", "stage[III]"]
    assert model.coef_ == pytest.approx([0] * 8 + alone.coef_.tolist(), abs=1e-3)


def test_residual_score_with_clinical_columns_matches_cox_model():
    X, y = make_cohort(0, 200, 2, correlation=0.6)
    X = X * [3, 0.1] + 5
    model = catalog.make("stepwise-cox", clinical=[1]).fit(np.column_stack([X, 2 * X[:, 1]]), y)
    # The held-out slope of the score differs from the in-sample one by its prior and fold scales.
    assert model.coef_ == pytest.approx([*CoxPH().fit(X, y).coef_, 0], rel=0.05)


def test_baselines_read_only_their_columns():
    X, y = make_cohort(0)
    assert catalog.make("feature:3").fit(X, y).predict(X) == pytest.approx(
        CoxPH().fit(X[:, [3]], y).predict(X[:, [3]])
    )
    table = pd.DataFrame({"id": list("ab") * 30, "a:b": X[:, 0]})
    assert catalog.make("feature:a:b").fit(table, y).predict(table[["a:b"]]).shape == (60,)
    curves = catalog.make("kaplan-meier").fit(table, y).predict_survival(table, [0.5])
    assert curves == pytest.approx(
        estimate_survival_curve(check_outcome(y)).evaluate_at(np.array([0.5])).item()
    )


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("feature:", {}, "no model named"),
        ("lasso", {"l1_ratio": 0.5}, "does not take `l1_ratio`"),
        ("superpc", {"depth": 2}, "does not take `depth`"),
        ("kaplan-meier", {"clinical": ["age"]}, "takes no clinical"),
        ("kaplan-meier", {"feature": "age"}, "does not take `feature`"),
    ],
)
def test_make_rejects_unused_arguments(name, options, message):
    with pytest.raises(ValueError, match=message):
        catalog.make(name, **options)


def test_published_settings_are_defaults_that_can_be_changed():
    assert catalog.make("lasso").estimator.cv == 5
    assert catalog.make("lasso", cv=3).estimator.cv == 3
    with pytest.raises(ValueError, match="does not impute"):
        Prepared(SSSuperPCA()).fit(*make_cohort(0))


@pytest.mark.parametrize(("name", "extra"), [("forest", "compare"), ("deephit", "deep")])
def test_a_missing_extra_gives_its_install_command_before_any_work(
    name, extra, monkeypatch, tmp_path
):
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
        compare(*make_cohort(0), ["lasso", name], checkpoint=tmp_path / "kept")
    assert not (tmp_path / "kept").exists()


def test_catalog_imports_no_numerical_library():
    code = "import sys, sssuperpca.models.catalog; sys.exit('numpy' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0
    )
