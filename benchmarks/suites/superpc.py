"""Supervised principal components beside R's superpc, at the paper's size."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.cohorts import simulate_paper_size_cohort
from benchmarks.harness import TimingComparison, build_timing_table
from benchmarks.timing import time_call
from parity.bridge import get_r_package_version, run_r, time_r
from sssuperpca import SupervisedPCA, r
from sssuperpca._utils.parallel import limit_blas_threads

Tables = Iterator[tuple[str, pd.DataFrame]]

N_TRAIN = 205
N_TEST = 110
N_KEPT = 500
SETUP_CODE = (
    "suppressMessages(library(superpc)); quietly <- function(v) {capture.output(x <- v); x}"
)
# R's results stay in its workspace, for the steps that follow.
ASSIGN_GLOBAL_CODE = "assign('{}', value, globalenv()); {}"


def run() -> Tables:
    if get_r_package_version("superpc") is None:
        print("\nR does not have superpc, so this suite is skipped.")
        return
    with limit_blas_threads():
        yield "speed-superpc", build_timing_table(list(_time_all_steps()))


def _time_against_r(
    job: str, reference: str, reference_run: tuple[float, Any], call: Callable[[], Any]
) -> TimingComparison:
    seconds, value = time_call(call)
    np.testing.assert_array_equal(
        np.isnan(np.squeeze(value)), np.isnan(np.squeeze(reference_run[1]))
    )
    differences = np.abs(np.squeeze(value) - np.squeeze(reference_run[1]))
    return TimingComparison(
        job, f"`superpc.{reference}`", reference_run[0], seconds, np.nanmax(differences), 1e-6
    )


def _time_superpc(name: str, code: str, result: str, **inputs: Any) -> tuple[float, Any]:
    # R compiles a function on its first calls, so all but the longest jobs run several times.
    return time_r(
        f"quietly({code})", result=ASSIGN_GLOBAL_CODE.format(name, result), seconds=3, **inputs
    )


def _time_all_steps() -> Iterator[TimingComparison]:
    features, outcome = simulate_paper_size_cohort(N_TRAIN + N_TEST)
    X = np.asfortranarray(features[:N_TRAIN])
    y = outcome[:N_TRAIN]
    data = {"x": X.T, "y": y["time"], "censoring_status": 1.0 * y["event"]}
    new = outcome[N_TRAIN:]
    test = {"x": features[N_TRAIN:].T, "y": new["time"], "censoring_status": 1.0 * new["event"]}
    run_r(
        f"""evalq({{ {SETUP_CODE} }}, globalenv())
        dotted <- function(data) setNames(data, c("x", "y", "censoring.status"))
        assign("data", dotted(data), globalenv()); assign("test", dotted(test), globalenv())""",
        data=data,
        test=test,
    )
    fit = r.superpc_train(data)
    threshold = float(np.sort(np.abs(fit.feature_scores))[-N_KEPT - 1 :][:2].mean())

    job = "Cox scores of 10,343 features"
    reference_run = _time_superpc("fit", "superpc.train(data, 'survival')", "value$feature.scores")
    yield _time_against_r(
        f"{job}, `r`", "train", reference_run, lambda: r.superpc_train(data).feature_scores
    )
    fixed = SupervisedPCA(threshold, 1, standardize=False, n_jobs=1)
    job += ", in a whole `SupervisedPCA` fit at a given threshold"
    yield _time_against_r(job, "train", reference_run, lambda: fixed.fit(X, y).scores_)

    job = "threshold cross-validation, 5 x 5 folds"
    tuned = SupervisedPCA(standardize=False)
    folds = tuned.set_params(random_state=0, n_jobs=1).fit(X, y).folds_
    code = "superpc.cv(fit, data, folds = lapply(folds, `+`, 1))"
    reference_run = _time_superpc("cv", code, "c(t(value$scor))", folds=tuple(folds))

    def cross_validate() -> Any:
        return r.superpc_cv(fit, data, folds=folds, n_jobs=1)

    yield _time_against_r(f"{job}, `r`", "cv", reference_run, lambda: cross_validate().scor.ravel())
    job += ", in a whole `SupervisedPCA` fit"
    yield _time_against_r(
        job, "cv", reference_run, lambda: tuned.fit(X, y).cv_results_["statistic"].to_numpy()
    )

    for comparison in _time_prediction_steps(fit, cross_validate(), data, test, threshold):
        if comparison.reference_seconds > 0.1:
            yield comparison
        else:
            print(comparison.format_row())


def _time_prediction_steps(
    fit: Any, cv: Any, data: Any, test: Any, threshold: float
) -> Iterator[TimingComparison]:
    arguments = (fit, data, test, threshold)
    r_arguments = f"fit, data, test, {threshold!r}"
    reference_run = _time_superpc("prediction", f"superpc.predict({r_arguments})", "value$v.pred")
    job = f"components of {N_KEPT} features"
    yield _time_against_r(
        job, "predict", reference_run, lambda: r.superpc_predict(*arguments).v_pred
    )

    reference_run = _time_superpc("curve", "superpc.lrtest.curv(fit, data, test)", "value$lrtest")
    job = "test statistic at 20 thresholds"
    yield _time_against_r(
        job, "lrtest.curv", reference_run, lambda: r.superpc_lrtest_curv(fit, data, test).lrtest
    )

    reference_run = _time_superpc("red", f"superpc.predict.red({r_arguments})", "value$v.test")
    job = "20 reduced predictors"
    yield _time_against_r(
        job, "predict.red", reference_run, lambda: r.superpc_predict_red(*arguments).v_test
    )

    red = r.superpc_predict_red(*arguments)
    cv_arguments = (red, cv, data, threshold)
    code = f"superpc.predict.red.cv(red, cv, data, {threshold!r})"
    yield _time_against_r(
        "the same in each fold",
        "predict.red.cv",
        _time_superpc("redcv", code, "value$import.cv"),
        lambda: r.superpc_predict_red_cv(*cv_arguments, n_jobs=1).import_cv,
    )

    list_arguments = (data, fit, red, r.superpc_predict_red_cv(*cv_arguments))
    yield _time_against_r(
        "the list of features, with ranks over the folds",
        "listfeatures",
        _time_superpc(
            "features", "superpc.listfeatures(data, fit, red, redcv)", "as.numeric(value[, 4])"
        ),
        lambda: r.superpc_listfeatures(*list_arguments)["median-rank-in-CV"].to_numpy(),
    )

    numeric = {"x": data["x"], "y": data["y"]}
    code = "{ set.seed(1); superpc.cv(superpc.train(data[1:2], 'regression'), data[1:2]) }"

    def cross_validate() -> Any:
        r.set_seed(1)
        return r.superpc_cv(r.superpc_train(numeric, "regression"), numeric, n_jobs=1).scor

    job = "threshold cross-validation of a regression, 10 folds"
    yield _time_against_r(job, "cv", _time_superpc("linear", code, "value$scor"), cross_validate)

    predictors = {"age": np.linspace(40, 80, N_TRAIN), "stage": pd.Categorical([*"ABCDE"] * 41)}
    yield _time_against_r(
        "residuals of 10,343 features",
        "decorrelate",
        _time_superpc(
            "lm", "superpc.decorrelate(data$x, others)", "value$residuals", others=predictors
        ),
        lambda: r.superpc_decorrelate(data["x"], predictors).residuals,
    )
