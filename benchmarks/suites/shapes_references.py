"""The building blocks against the fastest reference implementations, on the six shapes."""

from functools import partial

import numpy as np

import sssuperpca as s
from benchmarks.cohorts import simulate_cohort
from benchmarks.harness import TimingComparison
from benchmarks.suites.boosting import time_mboost
from benchmarks.suites.coxnet import (
    LASSO_REFERENCES,
    OBJECTIVE_TOLERANCE,
    compute_objective_difference,
)
from benchmarks.suites.shapes import tabulate_by_shape
from benchmarks.suites.survival import UNIVARIATE_COX_CODE, UNO_C_CODE
from benchmarks.timing import time_call
from parity.bridge import get_r_package_version, time_r
from sssuperpca import r
from sssuperpca._utils.scaling import standardize_columns
from sssuperpca.core.boosting.losses import make_survival_loss

MIN_REFERENCE_SECONDS = 0.01
STEP_COUNT = 20
# mboost and superpc take time quadratic in the patients.
MAX_ROW_COUNT = 3_000
COXPH_CODE = (
    'coxph.fit(X, y, NULL, NULL, NULL, coxph.control(), NULL, "efron", NULL, resid = FALSE)'
)
RIDGE_CODE = 'glmnet::glmnet(X, y, family = "cox", alpha = 0, lambda = alphas, cox.ties = "efron")'
SCORES_CODE = (
    """capture.output(fit <- superpc::superpc.train(data, "survival")); fit$feature.scores"""
)
DATA_CODE = "data <- list(x = t(X), y = y[, 1], censoring.status = y[, 2])"


def run():
    yield "shapes-references", tabulate_by_shape(measure_shape, "job and reference")


def measure_shape(n, p):
    X, y = simulate_cohort(n, p, correlated=True)
    X = standardize_columns(X, ddof=0).values
    ratios = {}
    for comparison in [*time_building_blocks(X, y), *time_penalty_paths(X, y)]:
        shown = comparison.format_row()["ratio"]
        ratios[f"{comparison.job}: {comparison.reference}"] = (
            shown if comparison.reference_seconds > MIN_REFERENCE_SECONDS else ""
        )
    return ratios


def time_against_reference(
    job,
    reference,
    reference_run,
    call,
    tolerance,
    difference_function=lambda a, b: np.abs(a - b).max(),
):
    seconds, actual = time_call(call, 0.3)
    return TimingComparison(
        job,
        reference,
        reference_run[0],
        seconds,
        difference_function(reference_run[1], actual),
        tolerance,
    )


def time_building_blocks(X, y):
    def predict_boosted(loss):
        return make_survival_loss(loss).risk_sign * s.ComponentwiseBoosting(
            loss, STEP_COUNT, 0.1
        ).fit(X, y).predict(X)

    n, p = X.shape
    families = {"cox": "CoxPH", "cindex": "Cindex"} if n <= MAX_ROW_COUNT else {}
    for loss, family in families.items():
        reference_run = time_mboost(X, y, family, STEP_COUNT)
        yield time_against_reference(
            f"{STEP_COUNT} steps, {loss}",
            "mboost",
            reference_run,
            partial(predict_boosted, loss),
            1e-9,
        )
    if get_r_package_version("superpc") and n <= MAX_ROW_COUNT:
        data = {"x": X.T, "y": y["time"], "censoring_status": y["event"]}
        reference_run = time_r(SCORES_CODE, setup=DATA_CODE, X=X, y=y)
        yield time_against_reference(
            "scores", "superpc", reference_run, lambda: r.superpc_train(data).feature_scores, 1e-9
        )
    reference_run = time_r(UNIVARIATE_COX_CODE, X=X, y=y)
    yield time_against_reference(
        "univariate Cox", "survival", reference_run, lambda: s.univariate_cox(X, y).coef, 1e-6
    )
    reference_run = time_r(UNO_C_CODE, result="value$concordance", y=y, risk=X[:, 0])
    yield time_against_reference(
        "Uno's C", "survival", reference_run, lambda: s.metrics.uno_c(y, X[:, 0]), 1e-12
    )
    # With few events per column a plain Cox model has no maximum to agree on.
    if 10 * p < y["event"].sum():
        reference_run = time_r(COXPH_CODE, result="value$coefficients", X=X, y=y)
        yield time_against_reference(
            "`CoxPH`", "survival", reference_run, lambda: s.CoxPH().fit(X, y).coef_, 1e-5
        )


def time_penalty_paths(X, y):
    def time_path(job, reference, reference_run, l1_ratio, alphas):
        def fit_last_penalty():
            return s.CoxNet(l1_ratio, alpha=alphas).path(X, y).to_numpy()[-1]

        difference_function = partial(compute_objective_difference, X, y, l1_ratio, alphas[-1])
        return time_against_reference(
            job,
            reference,
            reference_run,
            fit_last_penalty,
            OBJECTIVE_TOLERANCE,
            difference_function,
        )

    max_penalty = s.CoxNet(n_alphas=2, alpha_min_ratio=0.9).path(X, y).index[0]
    alphas = np.geomspace(max_penalty, max_penalty / 5, 20)
    runs = [
        LASSO_REFERENCES[reference](X, y, alphas) for reference in ("scikit-survival", "adelie")
    ]
    seconds, coefs = min(runs, key=lambda run: run[0])
    reference_label = "the faster of scikit-survival and adelie"
    yield time_path("20 lasso penalties", reference_label, (seconds, coefs[-1]), 1.0, alphas)
    alphas = np.geomspace(1000 * max_penalty, 50 * max_penalty, 20)
    reference_run = time_r(RIDGE_CODE, result="value$beta[, 20]", X=X, y=y, alphas=alphas)
    yield time_path("20 ridge penalties", "glmnet", reference_run, 0.0, alphas)
