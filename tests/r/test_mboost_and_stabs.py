"""Behaviour of the mboost and stabs ports that the comparisons in parity/ do not cover."""

import inspect
import pickle
import pkgutil
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from sssuperpca import FitWarning, plot, r
from sssuperpca.core.cox.regression import compute_cox_residuals
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import check_outcome
from tests.cohorts import make_cohort

X, y = make_cohort(0, 60, 12)
LOG_TIME = np.log(y["time"])
TABLE = pd.DataFrame({"z": LOG_TIME, "a": X[:, 0], "b": X[:, 1], "f": np.resize([*"uvw"], 60)})
UNIT_WEIGHTS = np.ones(60)


@pytest.fixture(autouse=True)
def set_default_seed():
    r.set_seed(0)
    yield
    r.set_seed(None)


@pytest.fixture
def model():
    return r.glmboost(X, y, family=r.CoxPH(), control=r.boost_control(200))


def select_first_columns(x, y, q):
    return {"selected": np.arange(x.shape[1]) < q}


def create_axes():
    return Figure().subplots()


def test_set_seed_is_isolated_and_none_restores_randomness():
    global_states = random.getstate(), pickle.dumps(np.random.get_bit_generator())
    r.set_seed(1)
    seeded_folds = r.subsample(UNIT_WEIGHTS, 2)
    assert (random.getstate(), pickle.dumps(np.random.get_bit_generator())) == global_states
    r.set_seed(None)
    assert not np.array_equal(r.subsample(UNIT_WEIGHTS, 2), r.subsample(UNIT_WEIGHTS, 2))
    r.set_seed(1)
    assert np.array_equal(r.subsample(UNIT_WEIGHTS, 2), seeded_folds)


def test_bootstrap_means_match_unequal_weights():
    weights = np.append([2000.0, 0, 1000], np.ones(2997))
    folds = r.cv(weights, B=200)
    assert (folds.sum(axis=0) == 3000).all()
    np.testing.assert_allclose(folds[:3].mean(axis=1), [1000.5, 0, 500.25], rtol=0.01)


@pytest.mark.parametrize(
    "call",
    [
        lambda fitted: r.glmboost(X, LOG_TIME, contrasts_arg={}),
        lambda fitted: r.glmboost("z ~ a", TABLE, na_action="na.omit"),
        lambda fitted: r.boost_control(stopintern=True),
        lambda fitted: r.boost_control(center=False),
        lambda fitted: r.Weibull(nuirange=(0, 10)),
        lambda fitted: r.Surv([1], [1], type="left"),
        lambda fitted: r.cvrisk(fitted, papply=map),
        lambda fitted: r.stabsel(fitted, q=2, FWER=0.1),
        lambda fitted: r.stabsel(fitted, y, q=2, PFER=1),
        lambda fitted: r.stabsel(X, LOG_TIME, select_first_columns, q=2, PFER=1, grid=range(9)),
        lambda fitted: r.stabsel(r.stabsel(fitted, q=2, PFER=1), q=3),
        lambda fitted: r.plot(fitted, type="paths"),
    ],
)
def test_unsupported_argument_raises_type_error(model, call):
    with pytest.raises(TypeError, match="does not support the argument"):
        call(model)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fitted: r.glmboost(X, y), "needs a family"),
        (lambda fitted: r.glmboost(X, y, family=r.CoxPH), "made by a call"),
        (lambda fitted: r.glmboost(X, LOG_TIME, data=TABLE), "either x and y"),
        (lambda fitted: r.glmboost(TABLE, LOG_TIME), "'f' of x is not numeric"),
        (
            lambda fitted: r.glmboost(np.where(np.isin(X, X[4, 2]), np.nan, X), LOG_TIME),
            "'V3'.*row 4 ",
        ),
        (
            lambda fitted: r.glmboost("z ~ .", TABLE.assign(f=TABLE.f.shift())),
            "'f' is missing in row 0",
        ),
        (lambda fitted: r.glmboost("z ~ log(a)", TABLE), r"'log\(a\)' of data is missing"),
        (
            lambda fitted: r.glmboost("z ~ I(a > 0)", TABLE.assign(a=TABLE.a.shift())),
            "'a' is missing",
        ),
        (lambda fitted: r.glmboost("z ~ a %in% f", TABLE), "does not support %in%"),
        (lambda fitted: r.glmboost("log(z, 2) ~ a", TABLE), "Cannot evaluate"),
        (lambda fitted: r.glmboost("z ~ c", TABLE), "'c', which is not a column"),
        (lambda fitted: r.glmboost("z ~ bbs(a)", TABLE), r"does not support bbs\(\)"),
        (lambda fitted: r.glmboost("z ~ a + offset(b)", TABLE), r"does not support offset\(\)"),
        (lambda fitted: r.glmboost("z ~ a +", TABLE), "Cannot read the formula"),
        (lambda fitted: r.glmboost("~ a", TABLE), "needs a response"),
        (
            lambda fitted: r.glmboost(X, y, family=r.CoxPH(), weights=1 - y["event"]),
            "without events",
        ),
        (
            lambda fitted: r.glmboost(X, LOG_TIME, oobweights=UNIT_WEIGHTS),
            "oobweights applies only",
        ),
        (lambda fitted: r.glmboost(X, y, family=r.Cindex(ipcw=[1, 2])), "ipcw has 2 values"),
        (lambda fitted: r.cvrisk(r.glmboost(X, y, family=r.Cindex())), "only weights of 0 and 1"),
        (lambda fitted: r.cvrisk(fitted, np.ones((60, 2))), "No fold holds out"),
        (lambda fitted: r.cvrisk(fitted, np.ones((2, 60))), "60 rows x folds"),
        (lambda fitted: r.cvrisk(fitted, grid=[0.5]), "must hold integers"),
        (lambda fitted: r.cv(UNIT_WEIGHTS, "kfold", prob=0.7), "prob applies only"),
        (lambda fitted: r.cv(UNIT_WEIGHTS, "kfold", B=61), "B must be from 2 to 60"),
        (lambda fitted: r.coef(fitted, off2int=True), "needs an intercept"),
        (lambda fitted: r.coef(fitted, which="age"), "no column name contains"),
        (lambda fitted: r.predict(fitted, X[:, :5]), "5 columns, not 12"),
        (lambda fitted: r.predict(fitted, type="response"), "not defined for CoxPH"),
        (lambda fitted: r.predict(r.glmboost("z ~ f", TABLE), {"f": ["x"]}), "new levels: 'x'"),
        (lambda fitted: r.survFit(r.glmboost(X, LOG_TIME)), "family CoxPH"),
        (lambda fitted: r.stabsel(fitted, q=2), "two of cutoff, q and PFER"),
        (
            lambda fitted: r.stabsel(fitted, q=2, PFER=1, B=3, folds=r.subsample(UNIT_WEIGHTS, 4)),
            "folds has 4",
        ),
        (lambda fitted: r.stabsel(fitted, q=2, PFER=1, folds=r.cv(UNIT_WEIGHTS)), "no complement"),
        (lambda fitted: r.stabsel(X, LOG_TIME, q=2, PFER=1), "needs y and a fitfun"),
        (lambda fitted: r.stabsel(X, LOG_TIME, lambda x, y, q: [0, 1], q=2, PFER=1), "12 booleans"),
        (
            lambda fitted: r.stabsel(
                X, LOG_TIME, lambda x, y, q: select_first_columns(x, y, 3), q=2, PFER=1
            ),
            "q=2",
        ),
        (lambda fitted: r.stabsel_parameters(10, cutoff=0.51, q=8), "`cutoff` must be from"),
    ],
)
def test_invalid_input_raises_value_error(model, call, message):
    with pytest.raises(ValueError, match=message):
        call(model)


def test_fitfun_exception_propagates():
    with pytest.raises(ZeroDivisionError):
        r.stabsel(X, LOG_TIME, lambda x, y, q: 1 / 0, q=2, PFER=1, n_jobs=2)


def test_warns_for_low_mstop_unattainable_pfer_and_unscored_folds(model):
    with pytest.warns(FitWarning, match="100 of the 100 subsamples chose fewer"):
        r.stabsel(model[2], q=3, PFER=1)
    with pytest.warns(FitWarning, match="cannot be met: the bound is 9"):
        r.stabsel_parameters(100, q=30, PFER=1, assumption="none")
    folds = np.column_stack([np.arange(60) % 2, y["event"]])
    with pytest.warns(FitWarning, match="1 of the 2 folds"):
        risk = r.cvrisk(r.glmboost(X, y, family=r.Cindex()), folds)
    assert r.mstop(risk) == np.argmin(risk.risk[0])


@pytest.mark.parametrize("family", [r.Cindex, r.CoxPH, r.Weibull, r.Loglog])
def test_subsample_without_events_selects_nothing(family):
    folds = y["event"][:, np.newaxis]
    with pytest.warns(FitWarning, match="1 of the 2 subsamples"):
        result = r.stabsel(
            r.glmboost(X, y, family=family()), q=1, cutoff=1, folds=folds, assumption="none"
        )
    assert result.max.sum() == 0.5


def test_results_are_invariant_to_threads_and_pickling(model):
    folds = r.subsample(UNIT_WEIGHTS, 4)
    copied = pickle.loads(pickle.dumps(model))
    assert np.array_equal(r.cvrisk(model, folds, n_jobs=1), r.cvrisk(copied, folds, n_jobs=2))
    serial, parallel = (
        r.stabsel(copied, q=3, cutoff=0.9, folds=folds, n_jobs=index).phat for index in (1, 2)
    )
    assert serial.equals(parallel)


def test_modified_design_matrix_raises():
    modified = X.copy()
    model = r.glmboost(modified, LOG_TIME)
    modified[7, 3] += 1
    with pytest.raises(ValueError, match="has been changed"):
        r.fitted(model)


def test_predict_matches_columns_by_name():
    frame = pd.DataFrame(X).add_prefix("gene ")
    model = r.glmboost(frame, LOG_TIME)
    shuffled = frame.iloc[:, ::-1].assign(id="text")
    np.testing.assert_allclose(r.predict(model, shuffled), r.fitted(model))
    with pytest.raises(ValueError, match="lacks the column 'gene 0'"):
        r.predict(model, frame.iloc[:, 1:])


def test_formula_does_not_evaluate_column_names():
    table = TABLE.rename(columns={"a": "1 / 0", "b": "b^2 (mm)"})
    model = r.glmboost("z ~ . + abs(`b^2 (mm)` / `1 / 0`)", table)
    assert r.variable_names(model)[1:] == [
        "1 / 0",
        "b^2 (mm)",
        "fv",
        "fw",
        "abs(`b^2 (mm)`/`1 / 0`)",
    ]


@pytest.mark.parametrize("constant", [1.0, 0.1])
def test_coef_with_off2int_reproduces_fitted_values(constant):
    design = np.insert(X + 5, 3, constant, axis=1)
    model = r.glmboost(design, LOG_TIME)
    np.testing.assert_allclose(design @ r.coef(model, which="", off2int=True), r.fitted(model))


def test_constant_columns_and_zero_residuals_give_no_update():
    design = np.column_stack([np.full(60, 0.1), X[:, 0], np.full(60, 1e9 / 3)])
    assert set(r.selected(r.glmboost(design, LOG_TIME, offset=0))) == {1}
    constant_model = r.glmboost(X, UNIT_WEIGHTS)
    assert r.mstop(constant_model) == len(r.selected(constant_model)) == 100
    assert not r.risk(constant_model).any()


def test_cox_risk_uses_fractional_weights():
    model = r.glmboost(X, y, family=r.CoxPH(), weights=np.linspace(0.2, 1, 60))
    sets = RiskSets(check_outcome(y), r.model_weights(model), "breslow")
    assert r.logLik(model) == pytest.approx(
        compute_cox_residuals(r.fitted(model), sets).log_likelihood
    )


def test_aft_offset_is_equivariant_to_time_unit():
    fits = [
        r.glmboost(X, r.Surv(y["time"] * unit, y["event"]), family=r.Loglog())
        for unit in (1e-3, 1e3)
    ]
    np.testing.assert_allclose(r.fitted(fits[1]) - r.fitted(fits[0]), np.log(1e6))


def test_repr_contains_result_values(model):
    risk = r.cvrisk(model)
    stable = r.stabsel(model, q=2, cutoff=0.75)
    assert "Cox partial likelihood" in repr(model)
    assert f"Best number of steps: {r.mstop(risk)}" in repr(risk)
    assert f"Selected: {', '.join(stable.selected.index)}" in repr(stable)
    assert "V1" in repr(r.varimp(model))
    assert f"({len(r.survFit(model).time)} values)" in repr(r.survFit(model))


def test_plots_contain_result_values(model):
    paths = r.plot(model, main="$a_b$", ax=create_axes())
    assert paths.lines[0].get_ydata()[-1] == pytest.approx(max(r.coef(model), key=abs))
    assert paths.get_title() == r"\$a_b\$"
    risk = r.cvrisk(model)
    assert r.plot(risk, ax=create_axes()).lines[-1].get_xdata()[0] == r.mstop(risk)
    bars = r.plot(r.varimp(model), nbars=3, ax=create_axes()).patches
    assert len(bars) == 3
    assert sum(bar.get_width() for bar in bars) == pytest.approx(100)
    curves = r.survFit(model, X[:2])
    assert np.array_equal(
        r.plot(curves, ax=create_axes()).lines[1].get_ydata()[1:], curves.surv[:, 1]
    )
    stable = r.stabsel(model, q=2, cutoff=0.75)
    points = r.plot(stable, np=3, ax=create_axes()).collections[0].get_offsets()[:, 0]
    assert points.tolist() == stable.max.nlargest(3).tolist()
    legend_texts = r.plot(stable, type="paths", ax=create_axes()).get_legend().get_texts()
    assert {text.get_text() for text in legend_texts} == set(stable.selected.index)


def test_plots_escape_column_names():
    ax = plot.coefficient_paths([[0, 1.0], [2, 1]], ["_first", r"$\bad{$"], ax=create_axes())
    ax.figure.draw_without_rendering()
    assert ax.get_legend().get_texts()[0].get_text().endswith("_first")


def test_exports_are_functions_and_submodules_are_private():
    assert all(inspect.isfunction(getattr(r, name)) for name in r.__all__)
    assert all(module.name.startswith("_") for module in pkgutil.iter_modules(r.__path__))


def test_import_does_not_load_matplotlib():
    code = "import sys, sssuperpca.r; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_formula_accepts_python_keywords_as_names():
    data = {"y": np.arange(6.0), "class": [1, 2] * 3, "lambda": np.arange(1.0, 7)}
    names = r.variable_names(r.glmboost("y ~ factor(class) + log(`lambda`)", data))
    assert list(names) == ["(Intercept)", "factor(class)2", "log(lambda)"]
