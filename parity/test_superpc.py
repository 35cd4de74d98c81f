"""sssuperpca.r and SupervisedPCA against superpc."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sssuperpca import FitWarning, SupervisedPCA, Surv, r
from sssuperpca.r._superpc.smoothing import smooth_curve
from tests.cohorts import seeds
from tests.superpc_data import make_competing_predictors, make_data_list

STRICT_TOLERANCE = 1e-9
COX_TOLERANCE = 1e-6
parametrize_outcome_type = pytest.mark.parametrize("kind", ["survival", "regression"])
SETUP_CODE = """
suppressMessages(library(superpc))
quietly <- function(call) { capture.output(value <- call); value[names(value) != "call"] }
fit <- superpc.train(data, kind)
"""


def run_superpc(R, code, kind, **inputs):
    """Run `code` after training `fit` on `data`."""
    for name in {"data", "test"} & inputs.keys():
        inputs[name] = {key.replace("_", "."): value for key, value in inputs[name].items()}
    return R(SETUP_CODE + code, kind=kind, **inputs)


def make_field_checker(R, name, actual, expected):
    def check(fields, tolerance=STRICT_TOLERANCE, transform=lambda value: value):
        for field in fields.split():
            actual_value = actual[field]
            expected_value = expected[field.replace("_", ".")]
            function = f"r.superpc_{name.replace('.', '_')}"
            R.check(
                function,
                f"superpc::superpc.{name}",
                transform(actual_value),
                transform(expected_value),
                tolerance,
            )

    return check


def assert_same_fields(actual, expected):
    names = {name.rstrip("_") for name in actual.keys()}  # noqa: SIM118
    assert names == {name.replace(".", "_") for name in expected}


def flatten_index_sets(sets, first=0):
    """Concatenate index sets, each followed by -1."""
    return np.concatenate([[*(np.asarray(rows) - first), -1] for rows in sets])


def check_cv(R, actual, expected):
    check = make_field_checker(R, "cv", actual, expected)
    assert_same_fields(actual, expected)
    R.check(
        "r.superpc_cv",
        "superpc::superpc.cv",
        flatten_index_sets(actual.folds),
        flatten_index_sets(expected["folds"], 1),
    )
    check("n_threshold n_fold compute_fullcv compute_preval type", 0)
    check("thresholds nonzero featurescores_folds")
    check("scor scor_lower scor_upper", COX_TOLERANCE)
    check("v_preval", STRICT_TOLERANCE, np.abs)


def check_prediction(R, actual, expected):
    check = make_field_checker(R, "predict", actual, expected)
    assert_same_fields(actual, expected)
    check("which_features n_components prediction_type", 0)
    check("v_pred d")
    check("u", STRICT_TOLERANCE, np.abs)
    check("v_pred_1df", COX_TOLERANCE)
    check("coef", COX_TOLERANCE, np.abs)


def check_reduced(R, actual, expected):
    check = make_field_checker(R, "predict.red", actual, expected)
    assert_same_fields(actual, expected)
    check("num_features n_components sign_wt type", 0)
    check("shrinkages import v_test")
    check("coef", COX_TOLERANCE, np.abs)
    actual_value = flatten_index_sets(rows for step in actual.feature_list for rows in step)
    expected_value = flatten_index_sets(
        (rows for step in expected["feature.list"] for rows in step), 1
    )
    R.check("r.superpc_predict_red", "superpc::superpc.predict.red", actual_value, expected_value)


@parametrize_outcome_type
@pytest.mark.parametrize("s0_perc", [None, 0, 0.2, 1])
def test_train(R, kind, s0_perc):
    data = make_data_list(0, kind, tied=True)
    code = "quietly(superpc.train(data, kind, s0))"
    # Elsewhere R scores a constant feature as NaN or as rounding error, and sssuperpca as 0.
    if kind == "survival" and s0_perc != 0:
        data["x"][:3] = 2.0
    expected = run_superpc(R, code, kind, data=data, s0=s0_perc)
    actual = r.superpc_train(data, kind, s0_perc)
    assert_same_fields(actual, expected)
    fields = "feature_scores type" if s0_perc is None else "feature_scores type s0_perc"
    make_field_checker(R, "train", actual, expected)(fields)


@pytest.mark.parametrize(
    ("kind", "shape", "options"),
    [
        ("survival", {"tied": True}, {}),
        ("survival", {"p": 12}, {"n_fold": 3, "n_threshold": 6, "min_features": 2}),
        ("survival", {"censored": 0}, {"n_threshold": 3, "n_components": 1, "max_features": 30}),
        ("regression", {"n": 75}, {"n_threshold": 5, "n_components": 2}),
        ("regression", {"n": 43, "p": 12}, {"n_fold": 4, "n_threshold": 6, "min_features": 1}),
    ],
)
def test_cv_with_same_seed(R, kind, shape, options):
    data = make_data_list(1, kind, **shape)
    arguments = "".join(f", {name.replace('_', '.')} = {value}" for name, value in options.items())
    expected = run_superpc(
        R, f"set.seed(7); quietly(superpc.cv(fit, data{arguments}))", kind, data=data
    )
    r.set_seed(7)
    check_cv(R, r.superpc_cv(r.superpc_train(data, kind), data, **options), expected)


def test_cv_with_explicit_folds_and_statistics_disabled(R):
    data = make_data_list(2)
    folds = (np.arange(10), np.arange(30, 10, -1))
    code = """quietly(superpc.cv(superpc.train(data, kind, 0.2), data, n.threshold = 3,
        folds = lapply(folds, `+`, 1), compute.fullcv = FALSE, compute.preval = FALSE))"""
    expected = run_superpc(R, code, "survival", data=data, folds=folds)
    options = {"folds": folds, "compute_fullcv": False, "compute_preval": False}
    actual = r.superpc_cv(r.superpc_train(data, s0_perc=0.2), data, 3, **options)
    check_cv(R, actual, expected)
    make_field_checker(R, "cv", actual, expected)("scor_preval")


@parametrize_outcome_type
def test_prevalidation_matches_after_sign_alignment(R, kind):
    """R keeps LAPACK's sign in each fold, so its statistic changes with the features' order."""
    data = make_data_list(3, kind, p=20)
    folds = tuple(np.arange(48).reshape(3, 16))
    code = """
    run <- function(data) quietly(superpc.cv(superpc.train(data, kind), data, n.threshold = 6,
        folds = lapply(folds, `+`, 1), min.features = 12))
    cv <- run(data); reversed <- run(modifyList(data, list(x = data$x[20:1, ])))
    statistics <- function(v) outer(1:3, 1:6, Vectorize(function(k, i) {
        if (kind == "regression") summary(lm(data$y ~ v[, 1:k, i]))$fstatistic[1]
        else 2 * diff(coxph(Surv(data$y, data$censoring.status) ~ v[, 1:k, i])$loglik)
    }))
    list(own = cv$scor.preval, reversed = reversed$scor.preval, redone = statistics(cv$v.preval),
        aligned = statistics(abs(cv$v.preval) * signs))"""
    actual = r.superpc_cv(r.superpc_train(data, kind), data, 6, folds=folds, min_features=12)
    expected = run_superpc(
        R, code, kind, data=data, folds=folds, signs=np.where(actual.v_preval < 0, -1, 1)
    )
    np.testing.assert_allclose(expected["redone"], expected["own"], atol=COX_TOLERANCE)
    assert np.abs(expected["own"] - expected["reversed"]).max() > 1
    R.check(
        "r.superpc_cv",
        "superpc::superpc.cv",
        actual.scor_preval,
        expected["aligned"],
        COX_TOLERANCE,
    )


@parametrize_outcome_type
@pytest.mark.parametrize(
    ("p", "threshold", "count", "how"),
    [(70, 0, 3, "continuous"), (70, 0.8, 1, "continuous"), (20, 0.3, 2, "discrete")],
)
def test_predict(R, kind, p, threshold, count, how):
    data = make_data_list(4, kind, p=p, tied=True)
    test = make_data_list(5, kind, n=25, p=p)
    code = f'quietly(superpc.predict(fit, data, test, {threshold}, {count}, "{how}"))'
    actual = r.superpc_predict(r.superpc_train(data, kind), data, test, threshold, count, how)
    check_prediction(R, actual, run_superpc(R, code, kind, data=data, test=test))


def test_class_of_median_training_sample(R):
    data = make_data_list(4, n=47)
    expected = run_superpc(
        R, 'quietly(superpc.predict(fit, data, data, 0.5, 2, "discrete"))', "survival", data=data
    )
    actual = r.superpc_predict(r.superpc_train(data), data, data, 0.5, 2, "discrete")
    check_prediction(R, actual, expected)


@parametrize_outcome_type
@pytest.mark.parametrize(
    ("count", "arguments", "options"),
    [
        (3, "n.shrinkage = 6", {"n_shrinkage": 6}),
        (1, "shrinkages = c(0, 4, 1e4)", {"shrinkages": [0, 4, 1e4]}),
    ],
)
def test_predict_red(R, kind, count, arguments, options):
    data = make_data_list(6, kind)
    test = make_data_list(7, kind, n=40, tied=True)
    code = f"""red <- quietly(superpc.predict.red(fit, data, test, 0.5, {count}, {arguments}))
    f <- function(i, k) tryCatch(summary(lm(test$y ~ red$v.test[i, , 1:k]))$fstatistic[1],
        error = function(e) NA)
    list(red = red, f = outer(seq_along(red$shrinkages), 1:{count}, Vectorize(f)))"""
    expected, f_statistics = run_superpc(R, code, kind, data=data, test=test).values()
    actual = r.superpc_predict_red(r.superpc_train(data, kind), data, test, 0.5, count, **options)
    check_reduced(R, actual, expected)
    # R weights its signed components by the coefficients of the unsigned ones.
    v_test = np.atleast_3d(expected["v.test"])
    signs = np.sign(expected["coef"])
    np.testing.assert_allclose(
        v_test @ (signs * actual.coef) / count, expected["v.test.1df"], atol=COX_TOLERANCE
    )
    expected["v.test.1df"] = v_test @ np.abs(expected["coef"]) / count
    if kind == "regression":
        assert np.isnan(expected["lrtest.reduced"]).all()
        expected["lrtest.reduced"] = f_statistics
    make_field_checker(R, "predict.red", actual, expected)(
        "lrtest_reduced v_test_1df", COX_TOLERANCE
    )


@pytest.mark.parametrize("n_class", [2, 3])
def test_predict_red_discrete(R, n_class):
    data = make_data_list(6)
    test = make_data_list(7, n=60)
    code = f"""quietly(superpc.predict.red(fit, data, test, 0.5, 2, shrinkages = c(0, 2),
        prediction.type = "discrete", n.class = {n_class}))"""
    expected = run_superpc(R, code, "survival", data=data, test=test)
    options = {"shrinkages": [0, 2], "prediction_type": "discrete", "n_class": n_class}
    actual = r.superpc_predict_red(r.superpc_train(data), data, test, 0.5, 2, **options)
    check_reduced(R, actual, expected)
    make_field_checker(R, "predict.red", actual, expected)("lrtest_reduced", COX_TOLERANCE)


@parametrize_outcome_type
@pytest.mark.parametrize(("count", "threshold"), [(1, None), (3, None), (2, [0.6, 0.1, 0.6])])
def test_lrtest_curv(R, kind, count, threshold):
    data = make_data_list(8, kind)
    test = make_data_list(9, kind, n=40, tied=True)
    code = f"quietly(superpc.lrtest.curv(fit, data, test, {count}, threshold))"
    expected = run_superpc(R, code, kind, data=data, test=test, threshold=threshold)
    actual = r.superpc_lrtest_curv(r.superpc_train(data, kind), data, test, count, threshold)
    assert_same_fields(actual, expected)
    make_field_checker(R, "lrtest.curv", actual, expected)("threshold num_features type")
    make_field_checker(R, "lrtest.curv", actual, expected)("lrtest", COX_TOLERANCE)


@pytest.mark.parametrize(("kind", "steps"), [("survival", 1), ("survival", 5), ("regression", 5)])
def test_fit_to_outcome(R, kind, steps):
    data = make_data_list(10, kind, tied=True)
    predictors = make_competing_predictors(10)
    # Until it converges, coxph does not mark a redundant term.
    if steps > 1:
        predictors["months"] = 12 * predictors["age"]
    score = data["x"][:2].T
    code = f"""out <- quietly(superpc.fit.to.outcome(fit, data, score, others, iter.max = {steps}))
    model <- Filter(is.numeric, unclass(out$results)); model$y <- NULL
    c(model, out[-1], list(terms = names(coef(out$results)), columns = colnames(out$coeftable),
        tests = colnames(out$teststat.table)))"""
    expected = run_superpc(R, code, kind, data=data, score=score, others=predictors)
    fit = r.superpc_train(data, kind)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if steps == 1 else "error", FitWarning)
        actual = r.superpc_fit_to_outcome(fit, data, score, predictors, False, steps)
    labels = [*actual.coeftable.index, *actual.coeftable, *actual.teststat_table]
    terms = [term.replace(".", "_") for term in expected["terms"]]
    assert labels == [*terms, *expected["columns"], *expected["tests"]]
    make_field_checker(R, "fit.to.outcome", actual.results, expected)(
        " ".join(actual.results.keys()), COX_TOLERANCE
    )
    # R's tables give a redundant term no row (lm), or a standard error of 0 (coxph).
    estimable_count = np.count_nonzero(~np.isnan(expected["coefficients"]))
    expected["coeftable"] = expected["coeftable"][:estimable_count]
    tables = {"teststat_table": actual.teststat_table, "coeftable": actual.coeftable.dropna()}
    make_field_checker(R, "fit.to.outcome", tables, expected)(
        "teststat_table coeftable", COX_TOLERANCE
    )


def test_decorrelate(R):
    data = make_data_list(11, p=8)
    predictors = make_competing_predictors(11)
    predictors["months"] = 12 * predictors["age"]
    code = "Filter(is.numeric, unclass(superpc.decorrelate(data$x, others)))"
    expected = run_superpc(R, code, "survival", data=data, others=predictors)
    actual = r.superpc_decorrelate(data["x"], predictors)
    make_field_checker(R, "decorrelate", actual, expected)(" ".join(actual.keys()))


@pytest.mark.parametrize("df", [3, 10])
def test_plotcv_smoothing_spline(R, df):
    x = np.linspace(0.1, 2, 20)
    y = np.random.default_rng(0).exponential(size=20)
    expected = R("s <- smooth.spline(x, y, df = df); list(y = s$y, df = s$df)", x=x, y=y, df=df)
    # smooth.spline stops near the degrees of freedom asked for, and its penalty rounds 1/3 to .333.
    actual = smooth_curve(x, y, expected["df"][0])
    R.check("r.superpc_plotcv", "base::smooth.spline", actual, expected["y"], 1e-3)


def sort_names_by_importance(names, importance):
    """Sort names, truncated to 40 characters as in R; ties are ordered by name."""
    return [
        name for _, name in sorted(zip(-np.abs(importance), (n[:40] for n in names), strict=True))
    ]


def check_analysis(R, data, test, kind, threshold, n_fold):
    """Compare the steps of superpc's help pages, from training to the feature list."""
    code = f"""set.seed(332)
    cv <- quietly(superpc.cv(fit, data, n.fold = {n_fold}, n.threshold = 8))
    prediction <- quietly(superpc.predict(fit, data, test, {threshold}, 2))
    red <- quietly(superpc.predict.red(fit, data, test, {threshold}, 2, n.shrinkage = 5))
    redcv <- quietly(superpc.predict.red.cv(red, cv, data, {threshold}))
    table <- function(...) {{
        features <- superpc.listfeatures(data, fit, red, ...)
        list(columns = colnames(features), names = features[, 3],
            numbers = apply(features[, -3], 2, as.numeric))
    }}
    list(cv = cv, prediction = prediction, red = red, redcv = redcv,
        curve = quietly(superpc.lrtest.curv(fit, data, test, n.threshold = 6)),
        outcome = quietly(superpc.fit.to.outcome(fit, test, prediction$v.pred))[-1],
        all = table(), some = table(redcv, 5, 2))"""
    expected = run_superpc(R, code, kind, data=data, test=test)
    fit = r.superpc_train(data, kind)
    r.set_seed(332)
    cv = r.superpc_cv(fit, data, n_fold=n_fold, n_threshold=8)
    check_cv(R, cv, expected["cv"])
    curve = r.superpc_lrtest_curv(fit, data, test, n_threshold=6)
    make_field_checker(R, "lrtest.curv", curve, expected["curve"])("lrtest", COX_TOLERANCE)
    prediction = r.superpc_predict(fit, data, test, threshold, 2)
    check_prediction(R, prediction, expected["prediction"])
    outcome = r.superpc_fit_to_outcome(fit, test, prediction.v_pred, print=False)
    make_field_checker(R, "fit.to.outcome", outcome, expected["outcome"])(
        "teststat_table coeftable", COX_TOLERANCE
    )
    red = r.superpc_predict_red(fit, data, test, threshold, 2, n_shrinkage=5)
    check_reduced(R, red, expected["red"])

    redcv = r.superpc_predict_red_cv(red, cv, data, threshold)
    check = make_field_checker(R, "predict.red.cv", redcv, expected["redcv"])
    assert_same_fields(redcv, expected["redcv"])
    check("shrinkages n_components num_features sign_wt import_cv type")
    if kind == "survival":
        check("lrtest_reduced lrtest_reduced_lower lrtest_reduced_upper", COX_TOLERANCE)

    for name, arguments in {"all": (), "some": (redcv, 5, 2)}.items():
        table = r.superpc_listfeatures(data, fit, red, *arguments)
        actual = {"columns": list(table), "numbers": table.drop(columns="Name")}
        actual["names"] = sort_names_by_importance(table["Name"], table["Importance-score"])
        expected[name]["names"] = sort_names_by_importance(
            expected[name]["names"], expected[name]["numbers"][:, 0]
        )
        make_field_checker(R, "listfeatures", actual, expected[name])("columns names numbers")


@parametrize_outcome_type
def test_help_page_analysis(R, kind):
    data = make_data_list(12, kind, n=60, p=80, tied=True)
    test = make_data_list(13, kind, n=40, p=80)
    check_analysis(R, data, test, kind, 0.7, 2)


def test_help_page_analysis_on_lung1(R, lung1):
    X = (lung1.X - lung1.X.mean()) / lung1.X.std()
    data, test = (
        {
            "x": X.to_numpy()[rows].T,
            "y": lung1.y["time"][rows],
            "censoring_status": 1.0 * lung1.y["event"][rows],
            "featurenames": list(X),
        }
        for rows in (slice(250), slice(250, None))
    )
    check_analysis(R, data, test, "survival", 1.0, 2)


@settings(max_examples=12)
@given(
    seed=seeds,
    kind=st.sampled_from(["survival", "regression"]),
    shape=st.sampled_from([(60, 10), (60, 90), (101, 60)]),
    tied=st.booleans(),
    censored=st.sampled_from([0.1, 0.7]),
)
def test_random_cohorts(R, seed, kind, shape, tied, censored):
    data = make_data_list(seed, kind, *shape, tied=tied, censored=censored)
    code = f"""set.seed({seed % 1000})
    list(fit = fit[1], cv = quietly(superpc.cv(fit, data, n.threshold = 3, n.fold = 2)),
        prediction = quietly(superpc.predict(fit, data, data, 0.2)),
        red = quietly(superpc.predict.red(fit, data, data, 0.2, n.shrinkage = 2)))"""
    expected = run_superpc(R, code, kind, data=data)
    fit = r.superpc_train(data, kind)
    make_field_checker(R, "train", fit, expected["fit"])("feature_scores")
    r.set_seed(seed % 1000)
    check_cv(R, r.superpc_cv(fit, data, n_threshold=3, n_fold=2), expected["cv"])
    check_prediction(R, r.superpc_predict(fit, data, data, 0.2), expected["prediction"])
    check_reduced(R, r.superpc_predict_red(fit, data, data, 0.2, n_shrinkage=2), expected["red"])


@pytest.mark.parametrize("standardize", [True, False])
def test_supervised_pca_estimator(R, standardize):
    data = make_data_list(14, n=70, p=90, tied=True)
    X = pd.DataFrame(data["x"].T)
    y = Surv(data["y"], data["censoring_status"])
    model = SupervisedPCA(standardize=standardize, n_folds=2, random_state=0).fit(X, y)
    code = """
    if (standardize) data$x <- t(scale(t(data$x)))
    fit <- superpc.train(data, kind)
    cv <- quietly(superpc.cv(fit, data, folds = lapply(folds, `+`, 1), compute.preval = FALSE))
    best <- arrayInd(which.max(t(cv$scor - 1:3)), c(20, 3))
    prediction <- quietly(superpc.predict(fit, data, data, cv$thresholds[best[1]], best[2]))
    list(scores = fit$feature.scores, scor = c(t(cv$scor)), threshold = cv$thresholds[best[1]],
        kept = prediction$which.features, risk = prediction$v.pred.1df,
        components = prediction$v.pred %*% diag(colSums(abs(cbind(prediction$u))), best[2]))"""
    expected = run_superpc(
        R, code, "survival", data=data, folds=tuple(model.folds_), standardize=standardize
    )
    for function, actual, field, tolerance in [
        ("train", model.scores_, "scores", STRICT_TOLERANCE),
        ("cv", model.cv_results_["statistic"], "scor", COX_TOLERANCE),
        ("cv", model.threshold_, "threshold", STRICT_TOLERANCE),
        ("predict", model.support_, "kept", 0),
        ("predict", model.transform(X), "components", STRICT_TOLERANCE),
        ("predict", model.predict(X), "risk", COX_TOLERANCE),
    ]:
        R.check("SupervisedPCA", f"superpc::superpc.{function}", actual, expected[field], tolerance)
