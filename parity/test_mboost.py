"""glmboost, its methods and cvrisk against mboost."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parity.cohorts import load_cohort, parametrize_cohort_kind, simulate_cohort
from sssuperpca import FitWarning, r
from tests.cohorts import seeds

EXACT_FAMILIES = ["Gaussian", "CoxPH", "Cindex"]
PARAMETRIC_FAMILIES = ["Weibull", "Loglog", "Lognormal"]
parametrize_family = pytest.mark.parametrize("family", EXACT_FAMILIES + PARAMETRIC_FAMILIES)


def check_result(R, family, name, reference, actual, expected):
    if family in EXACT_FAMILIES:
        R.check(f"r.{name}", f"mboost::{reference}", actual, expected, 1e-9)
    else:
        # mboost solves for the start and the scale of these only to about 1e-4.
        R.check(f"r.{name}, parametric families", f"mboost::{reference}", actual, expected, 1e-3)


def make_response(family, y):
    return np.log(y["time"]) if family == "Gaussian" else y


def make_weights(family, n, seed=0):
    return 1.0 * np.random.default_rng(seed).integers(0, 2 if family == "Cindex" else 4, n)


def check_fit(R, family, X, y, mstop=30, nu=0.1, risk="inbag", **arguments):
    y = make_response(family, y)
    expected = R(
        """
        control <- boost_control(mstop, nu, risk)
        fit <- do.call(glmboost, c(list(X, y, family = get(family)(), control = control), given))
        list(selected = selected(fit) - 1, coef = coef(fit, which = ""), fitted = fitted(fit),
             risk = risk(fit), varimp = c(varimp(fit)), selfreq = attr(varimp(fit), "selfreqs"),
             logLik = c(logLik(fit)), nuisance = unlist(nuisance(fit)), offset = fit$offset,
             weights = model.weights(fit), mstop = mstop(fit))
        """,
        X=X,
        y=y,
        family=family,
        mstop=mstop,
        nu=nu,
        risk=risk,
        given={"center": True, **arguments},
    )
    control = r.boost_control(mstop, nu, risk)
    model = r.glmboost(X, y, family=getattr(r, family)(), control=control, **arguments)
    R.check("r.selected", "mboost::selected", r.selected(model), expected["selected"])
    R.check("r.mstop", "mboost::mstop", r.mstop(model), expected["mstop"])
    R.check(
        "r.model_weights", "mboost::glmboost", r.model_weights(model), expected["weights"], 1e-12
    )
    for name, reference, actual, key in [
        ("glmboost", "glmboost", model.offset, "offset"),
        ("coef", "coef", r.coef(model, which=""), "coef"),
        ("fitted", "fitted", r.fitted(model), "fitted"),
        ("risk", "risk", r.risk(model), "risk"),
        ("logLik", "logLik", r.logLik(model), "logLik"),
        ("nuisance", "nuisance", r.nuisance(model), "nuisance"),
        ("varimp", "varimp", r.varimp(model).reduction, "varimp"),
        ("varimp", "varimp", r.varimp(model).selfreq, "selfreq"),
    ]:
        check_result(R, family, name, reference, actual, expected[key])


@parametrize_family
@pytest.mark.parametrize("case", ["plain", "weights", "offset", "uncentred", "oobag", "intercept"])
def test_glmboost(R, family, case):
    X, y = simulate_cohort(2, 50, 6, tied=True)
    level = 0 if family in EXACT_FAMILIES else 8
    arguments = {
        "plain": {"nu": 0.3},
        "weights": {"weights": make_weights(family, 50)},
        "offset": {"offset": level + X[:, 5] / 10},
        "uncentred": {"center": False},
        "oobag": {"weights": make_weights(family, 50), "risk": "oobag"},
        "intercept": {"offset": level + 0.5},
    }[case]
    X = np.insert(X, 2, 1, axis=1) if case == "intercept" else X + 0.3
    check_fit(R, family, X, y, **arguments)


@pytest.mark.parametrize("family", ["Gaussian", "Weibull"])
def test_fractional_weights(R, family):
    X, y = simulate_cohort(3, 50)
    weights = make_weights(family, 50) * np.linspace(0.1, 0.5, 50)
    check_fit(R, family, X, y, weights=weights)
    check_fit(R, family, X, y, weights=weights, risk="oobag", oobweights=(weights == 0) * 0.3)


def test_cox_steps_with_fractional_weights(R):
    """Only the steps: for its risk, mboost rounds these weights down."""
    X, y = simulate_cohort(3, 50, tied=True)
    weights = np.linspace(0.1, 0.5, 50)
    expected = R("fitted(glmboost(X, y, weights = w, family = CoxPH()))", X=X, y=y, w=weights)
    actual = r.fitted(r.glmboost(X, y, weights=weights, family=r.CoxPH()))
    check_result(R, "CoxPH", "fitted", "fitted", actual, expected)


@settings(max_examples=30)
@given(
    seeds,
    st.sampled_from(EXACT_FAMILIES),
    st.sampled_from([(30, 80), (90, 4)]),
    st.sampled_from([0, 0.3, 0.75]),
    st.booleans(),
    st.booleans(),
)
def test_random_fits(R, seed, family, shape, censored, tied, weighted):
    X, y = simulate_cohort(seed, *shape, tied=tied, censored=censored, correlation=0.4)
    weights = make_weights(family, len(X), seed) if weighted else np.ones(len(X))
    weights[[y["time"].argmin(), y["time"].argmax()]] = 1
    check_fit(R, family, X * np.geomspace(0.01, 100, shape[1]), y, weights=weights)


@parametrize_cohort_kind
def test_censoring_weights(R, request, kind):
    X, y = load_cohort(kind, request)
    X = X[:60, :5]
    y = y[:60]
    expected = R(
        """
        family <- Cindex(sigma = 0.3, ipcw = IPCweights(y, 1.5))
        fit <- glmboost(X, y, family = family, control = boost_control(20))
        list(weights = IPCweights(y), fitted = fitted(fit), risk = risk(fit))
        """,
        X=X,
        y=y,
    )
    R.check("r.IPCweights", "mboost::IPCweights", r.IPCweights(y), expected["weights"], 1e-12)
    family = r.Cindex(sigma=0.3, ipcw=r.IPCweights(y, 1.5))
    model = r.glmboost(X, y, family=family, control=r.boost_control(20))
    R.check("r.Cindex", "mboost::Cindex", r.fitted(model), expected["fitted"], 1e-9)
    R.check("r.Cindex", "mboost::Cindex", r.risk(model), expected["risk"], 1e-9)


@pytest.mark.parametrize("event", [[0, 1, 1], [1, 2, 2], [2, 2, 2], [1, 1, 1], [True, False, True]])
def test_event_codes(R, event):
    expected = R("unclass(Surv(c(3, 1, 2), event))", event=event)
    actual = r.Surv([3, 1, 2], event)
    R.check("r.Surv", "survival::Surv", [actual["time"], actual["event"]], expected.T)


def make_clinical_table(n=72):
    X, y = simulate_cohort(4, n, 3)
    rng = np.random.default_rng(4)
    return pd.DataFrame(
        {
            "os.time": y["time"],
            "status": y["event"] + 1,
            "a": X[:, 0] + 5,
            "b.1": X[:, 1],
            "site": rng.choice(["lung", "head", "neck"], n),
            "grade": pd.Categorical(rng.choice(["low", "high"], n), ["low", "high"]),
            "smoker": X[:, 2] > 0,
            "centre": rng.integers(1, 4, n),
        }
    )


@pytest.mark.parametrize(
    "formula",
    [
        "Surv(os.time, status) ~ .",
        "Surv(os.time, status == 2) ~ . - a - 1",
        "Surv(os.time, event = status) ~ b.1:a + site * a + log(a) + I(b.1^2/3) + factor(centre)",
        "Surv(os.time, status) ~ (a + site + smoker)^2",
        "Surv(os.time, status) ~ a:site + site:grade + I(a > 5)",
        "Surv(os.time, status) ~ 0 + a + a:site",
        "Surv(os.time, status) ~ site / a + stage + stage:b.1",
        "log(os.time) ~ . - status",
        'Surv(os.time, !status == 1 & site != "neck" | smoker) ~ I(smoker & centre > 1) + a',
        "-os.time / 365 ~ I((a > 5) + smoker) + (site + grade) / a",
        'os.time ~ I((smoker | site == "lung") == FALSE) + I(!smoker)',
    ],
)
def test_formulas(R, formula):
    data = make_clinical_table()
    family = "CoxPH" if formula.startswith("Surv") else "Gaussian"
    expected = R(
        """
        d$stage <- ordered(rep_len(1:5, nrow(d)))
        fit <- glmboost(as.formula(text), d, family = get(family)(), control = boost_control(200))
        # mboost cannot apply factor() to new rows.
        predicted <- if (grepl("factor", text)) fitted(fit)[3:6] else predict(fit, d[3:6, ])
        list(names = variable.names(fit), used = variable.names(fit, usedonly = TRUE),
             coef = coef(fit), predict = predicted)
        """,
        d=data,
        text=formula,
        family=family,
    )
    data["stage"] = pd.Categorical(np.resize([1, 2, 3, 4, 5], len(data)), ordered=True)
    model = r.glmboost(formula, data, family=getattr(r, family)(), control=r.boost_control(200))
    for key, names in [
        ("names", r.variable_names(model)),
        ("used", r.variable_names(model, usedonly=True)),
        ("used", r.coef(model).index.tolist()),
    ]:
        R.check("r.variable_names", "mboost::variable.names", names, expected[key])
    check_result(R, family, "coef", "coef", r.coef(model), expected["coef"])
    check_result(R, family, "predict", "predict", r.predict(model, data[2:6]), expected["predict"])


def test_coef_and_predict_options(R):
    data = make_clinical_table()
    expected = R(
        """
        fit <- glmboost(log(os.time) ~ a + b.1 + site, d, control = boost_control(40))
        by_step <- function(...) sapply(coef(fit, ...), c)
        new <- d[1:4, ]
        list(coef = list(coef(fit, off2int = TRUE), coef(fit, c(1, 3)), coef(fit, "site"),
                         by_step(aggregate = "cumsum"), by_step(aggregate = "none"),
                         by_step(aggregate = "cumsum", off2int = TRUE), attr(coef(fit), "offset")),
             predict = list(predict(fit, new, which = 1:3), predict(fit, type = "response"),
                            predict(fit, new, aggregate = "cumsum"),
                            predict(fit, new, aggregate = "none"),
                            predict(fit, new, which = 2:3, aggregate = "cumsum")$b.1),
             residuals = resid(fit))
        """,
        d=data,
    )
    model = r.glmboost("log(os.time) ~ a + b.1 + site", data=data, control=r.boost_control(40))
    coefs = [
        r.coef(model, off2int=True),
        r.coef(model, [0, 2]),
        r.coef(model, "site"),
        r.coef(model, aggregate="cumsum"),
        r.coef(model, aggregate="none"),
        r.coef(model, aggregate="cumsum", off2int=True),
        r.coef(model).attrs["offset"],
    ]
    predictions = [
        r.predict(model, data[:4], which=range(3)),
        r.predict(model, type="response"),
        r.predict(model, data[:4], aggregate="cumsum"),
        r.predict(model, data[:4], aggregate="none"),
        r.predict(model, data[:4], which=[1, 2], aggregate="cumsum")["b.1"],
    ]
    for name, results in (("coef", coefs), ("predict", predictions)):
        for actual, expected_value in zip(results, expected[name], strict=True):
            check_result(R, "Gaussian", name, name, actual, expected_value)
    check_result(R, "Gaussian", "residuals", "residuals", r.resid(model), expected["residuals"])


def test_predict_omits_row_offset_for_newdata(R):
    X, _ = simulate_cohort(5, 30)
    expected = R("predict(glmboost(X, X[, 1], offset = X[, 2]), X[1:3, ])", X=X)
    with pytest.warns(FitWarning, match="offset"):
        actual = r.predict(r.glmboost(X, X[:, 0], offset=X[:, 1]), X[:3])
    check_result(R, "Gaussian", "predict", "predict", actual, expected)


@parametrize_family
def test_mstop_assignment(R, family):
    X, y = simulate_cohort(5, 40)
    y = make_response(family, y)
    kind = "link" if family in EXACT_FAMILIES else "response"
    expected = R(
        """
        fit <- glmboost(X, y, family = get(family)(), control = boost_control(10))
        lapply(c(25, 4, 0, 60), function(m) {
            mstop(fit) <- m
            list(predict = predict(fit, X[1:5, ], type = kind), risk = risk(fit))
        })
        """,
        X=X,
        y=y,
        family=family,
        kind=kind,
    )
    model = r.glmboost(X, y, family=getattr(r, family)(), control=r.boost_control(10))
    for mstop, expected_value in zip([25, 4, 0, 60], expected, strict=True):
        predicted = r.predict(model[mstop], X[:5], type=kind)
        check_result(R, family, "predict", "predict", predicted, expected_value["predict"])
        check_result(R, family, "risk", "risk", r.risk(model), expected_value["risk"])


@parametrize_cohort_kind
def test_survival_curves(R, request, kind):
    X, y = load_cohort(kind, request, real_columns=slice(0, None, 20))
    expected = R(
        """
        fit <- glmboost(X + 1, y, family = CoxPH(), center = FALSE)
        list(survFit(fit), survFit(fit, X[1:3, ]))
        """,
        X=X,
        y=y,
    )
    model = r.glmboost(X + 1, y, family=r.CoxPH(), center=False)
    for curves, expected_value in zip(
        [r.survFit(model), r.survFit(model, X[:3])], expected, strict=True
    ):
        for name, values in expected_value.items():
            check_result(R, "CoxPH", "survFit", "survFit", curves[name.replace(".", "_")], values)


@parametrize_family
@pytest.mark.parametrize("kind", ["bootstrap", "kfold", "subsampling"])
def test_cvrisk_with_seeded_folds(R, family, kind):
    X, y = simulate_cohort(6, 60, tied=True)
    y = make_response(family, y)
    weights = np.resize([1.0] * 9 + [0.0], 60)
    allows_counts = (family, kind) != ("Cindex", "bootstrap")
    # Under lapply, each parametric fold would start from the scale that the last one left.
    expected = R(
        """
        set.seed(1)
        fit <- glmboost(X, y, weights = w, family = get(family)(), control = boost_control(20))
        folds <- cv(w, kind, B = 3)
        risk <- cvrisk(fit, if (counted) folds else sign(folds), papply = get(papply))
        list(risk = risk[, ], mstop = mstop(risk))
        """,
        X=X,
        y=y,
        w=weights,
        family=family,
        kind=kind,
        counted=allows_counts,
        papply="lapply" if family in EXACT_FAMILIES else "mclapply",
    )
    r.set_seed(1)
    control = r.boost_control(20)
    model = r.glmboost(X, y, weights=weights, family=getattr(r, family)(), control=control)
    folds = r.cv(weights, kind, B=3)
    risk = r.cvrisk(model, folds if allows_counts else np.sign(folds), n_jobs=1)
    check_result(R, family, "cvrisk", "cvrisk", risk, expected["risk"])
    R.check("r.mstop", "mboost::mstop", r.mstop(risk), expected["mstop"])


def test_cvrisk_with_default_folds_grid_and_fun(R):
    X, y = simulate_cohort(7, 50, 30)
    expected = R(
        """
        set.seed(2)
        fit <- glmboost(X, y, family = CoxPH(), control = boost_control(5))
        risk <- cvrisk(fit, grid = c(2, 10, 25, 40), papply = lapply)
        coefs <- cvrisk(fit, fun = function(m) coef(m, which = ""), papply = lapply)
        list(risk = risk[, ], mstop = mstop(risk), grid = attr(risk, "mstop"), coefs = coefs)
        """,
        X=X,
        y=y,
    )
    r.set_seed(2)
    model = r.glmboost(X, y, family=r.CoxPH(), control=r.boost_control(5))
    risk = r.cvrisk(model, grid=[2, 10, 25, 40], n_jobs=1)
    coefs = r.cvrisk(model, fun=lambda fold: r.coef(fold, which=""), n_jobs=1)
    for key, actual in [("risk", risk.risk), ("grid", risk.grid), ("coefs", coefs)]:
        check_result(R, "CoxPH", "cvrisk", "cvrisk", actual, expected[key])
    R.check("r.mstop", "mboost::mstop", r.mstop(risk), expected["mstop"])
