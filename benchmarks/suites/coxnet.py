"""Cross-validated penalised Cox and HDSI's draws, beside glmnet and three Python packages.

All get the same standardised columns, penalties and folds, and keep their default precision.
"""

import warnings
from functools import partial

import numpy as np

from benchmarks.adelie_reference import time_adelie
from benchmarks.cohorts import simulate_cohort, simulate_paper_size_cohort
from benchmarks.harness import TimingComparison, build_timing_table
from benchmarks.timing import time_call
from parity.bridge import time_r
from sssuperpca import HDSI, CoxNet, CoxPH
from sssuperpca._utils.scaling import standardize_columns
from sssuperpca.core.hdsi.sampling import (
    DrawSampler,
    compute_term_values,
    draw_bootstrap_weights,
    list_terms,
)
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.datasets import make_interactions

N_FOLDS = 10
N_DRAWS = 50
# Maximum suboptimality of the references' objective, in log-likelihood per patient.
OBJECTIVE_TOLERANCE = 2e-3
CV_GLMNET_CODE = """glmnet::cv.glmnet(
    X, y, family = "cox", alpha = l1_ratio, foldid = folds + 1, lambda = alphas, cox.ties = "efron"
)"""


def run():
    yield from run_penalised()
    yield from run_draws()


def run_penalised():
    tables = {
        "205 x 10,343": simulate_paper_size_cohort(),
        "5,000 x 200": simulate_cohort(5000, 200, correlated=True),
    }
    comparisons = []
    all_comparisons = []
    for size, (X, y) in tables.items():
        for name, l1_ratio in (("lasso", 1.0), ("ridge", 0.0)):
            job = f"cross-validated {name} Cox, {size}"
            job_comparisons, whole_path = time_cross_validation(
                job, standardize_columns(X, ddof=0).values, y, l1_ratio
            )
            all_comparisons += job_comparisons
            comparisons += [
                min(job_comparisons, key=lambda comparison: comparison.reference_seconds),
                *whole_path,
            ]
    yield "speed-coxnet", build_timing_table(comparisons)
    yield "speed-coxnet-references", build_timing_table(all_comparisons)


def time_cross_validation(job, X, y, l1_ratio):
    folds = np.arange(len(y)) % N_FOLDS
    alphas = CoxNet(l1_ratio).path(X, y).index.to_numpy()
    settings = {"alpha": alphas, "cv": folds, "n_jobs": 1}
    actual_seconds, model = time_call(lambda: CoxNet(l1_ratio, **settings).fit(X, y))
    step = int(np.argmax(alphas == model.alpha_))

    def compare_result(reference, seconds, coef):
        difference = compute_objective_difference(X, y, l1_ratio, model.alpha_, coef, model.coef_)
        return TimingComparison(
            job, reference, seconds, actual_seconds, difference, OBJECTIVE_TOLERANCE
        )

    result = f"value$glmnet.fit$beta[, {step + 1}]"
    inputs = {"X": X, "y": y, "l1_ratio": l1_ratio, "folds": folds, "alphas": alphas}
    comparisons = [compare_result("`cv.glmnet`", *time_r(CV_GLMNET_CODE, result=result, **inputs))]
    if not l1_ratio:
        return comparisons, []
    for reference, time_path in LASSO_REFERENCES.items():
        seconds, coefs = time_paths(time_path, X, y, folds, alphas)
        comparisons.append(
            compare_result(f"{reference}, scaled up from one fold", seconds, coefs[step])
        )
    fastest = min(comparisons, key=lambda comparison: comparison.reference_seconds)
    full_path_seconds = time_call(lambda: CoxNet(l1_ratio, stop_early=False, **settings).fit(X, y))[
        0
    ]
    return comparisons, [
        TimingComparison(
            "the same, `stop_early=False`",
            fastest.reference,
            fastest.reference_seconds,
            full_path_seconds,
        )
    ]


def compute_objective_difference(X, y, l1_ratio, alpha, first, second):
    def compute_objective(coef):
        fit = CoxPH().fit(np.zeros((len(y), 1)), y, offset=X @ coef)
        penalty = l1_ratio * np.abs(coef).sum() + (1 - l1_ratio) * (coef @ coef) / 2
        return alpha * penalty - fit.log_likelihood_ / len(y)

    return abs(compute_objective(first) - compute_objective(second))


def time_paths(time_path, X, y, folds, alphas):
    """The path on all patients and on each fold's. Scoring the folds is not counted."""
    training_fold = np.asfortranarray(X[folds > 0]), y[folds > 0]
    full_data_seconds, coefs = time_path(X, y, alphas)
    return full_data_seconds + N_FOLDS * time_path(*training_fold, alphas)[0], coefs


def time_in_process(path, X, y, alphas):
    with warnings.catch_warnings(action="ignore"):
        path(np.asfortranarray(X[:, :5]), y, alphas[:2])  # skglm compiles itself
        return time_call(lambda: path(X, y, alphas))


def fit_scikit_survival_path(X, y, alphas):
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    return CoxnetSurvivalAnalysis(alphas=alphas, l1_ratio=1.0).fit(X, y).coef_.T


def fit_skglm_path(X, y, alphas):
    from skglm.datafits import Cox
    from skglm.penalties import L1
    from skglm.solvers import ProxNewton

    outcome = np.column_stack([y["time"], y["event"]])
    coefs = [np.zeros(X.shape[1])]
    solver = ProxNewton(fit_intercept=False)
    for alpha in alphas:
        start = coefs[-1].copy()
        coefs.append(solver.solve(X, outcome, Cox(), L1(alpha), start, X @ start)[0])
    return coefs[1:]


LASSO_REFERENCES = {
    "scikit-survival": partial(time_in_process, fit_scikit_survival_path),
    "adelie": time_adelie,
    "skglm": partial(time_in_process, fit_skglm_path),
}


def run_draws():
    cohort = make_interactions(1000, 15, random_state=0)
    yield (
        "speed-hdsi",
        build_timing_table(
            [time_hdsi_draw(cohort, "lasso", 1.0), time_hdsi_draw(cohort, "ridge", 0.0)]
        ),
    )


def time_hdsi_draw(cohort, penalty, l1_ratio):
    """Compare the mean time per draw of a fit with R's time for one draw; check its model."""
    model = HDSI(penalty, n_draws=N_DRAWS, random_state=0, n_jobs=1)
    actual_seconds = time_call(lambda: model.fit(cohort.X, cohort.y), 2)[0] / N_DRAWS

    features = standardize_columns(cohort.X.to_numpy()).values
    outcome = check_outcome(cohort.y)
    copies = draw_bootstrap_weights(outcome.event, np.random.default_rng(0))
    rows = np.flatnonzero(copies)
    weights = copies[rows].astype(float)
    folds = np.arange(len(rows)) % 3
    sampler = DrawSampler(features, features[:, :0], outcome, l1_ratio, 15)
    draw = sampler.fit(np.arange(15), rows, weights, folds)
    X = standardize_columns(
        compute_term_values(features[rows], list_terms(15, True)), weights, ddof=0
    ).values
    reference_seconds, coef = time_r(
        'glmnet::cv.glmnet(X, y, w, family = "cox", alpha = a, foldid = f + 1, cox.ties = "efron")',
        result='as.vector(coef(value, s = "lambda.1se"))',
        seconds=2,
        X=X,
        y=cohort.y[rows],
        w=weights,
        a=l1_ratio,
        f=folds,
    )
    job = f"one HDSI {penalty} draw, 1,000 x 120, 3 folds"
    return TimingComparison(
        job, "`cv.glmnet`", reference_seconds, actual_seconds, np.abs(draw.coef - coef).max(), 1e-2
    )
