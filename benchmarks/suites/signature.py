"""The sparse signature beside its dense model, the lasso, glmnet and CoxBoost."""

import subprocess
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.cohorts import load_real_cohort
from sssuperpca import CoxPH, SparseSignature, allow_input_mismatch, metrics
from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.datasets import make_paper_simulation
from sssuperpca.datasets.cohort import simulate_exponential_outcome
from sssuperpca.models import catalog
from sssuperpca.preprocessing.inputs import prepare_training_data
from sssuperpca.study import holdout_splits

SPLIT_COUNT = 50
CLINICAL_SPLIT_COUNT = 12
R_SPLIT_COUNT = 1
SIMULATION_COUNT = 20
TRAINING_ROW_COUNT = 200
TEST_ROW_COUNT = 500
CLINICAL_COLUMNS = {
    "lung1": ["age", "sex", "stage"],
    "opc": ["age", "sex", "t_stage", "n_stage"],
    "hn1": ["age", "sex", "t_stage", "n_stage"],
    "upenn_gbm": ["age", "sex"],
    "bladder_dyrskjot": ["age", "sex", "stage"],
    "tcga_luad": ["age", "sex"],
    "tcga_blca": ["age", "sex", "stage"],
    "tcga_kirc": ["age", "sex", "stage"],
    "tcga_paad": ["age", "sex", "stage"],
    "tcga_stad": ["age", "sex", "stage"],
}
COHORTS = (*CLINICAL_COLUMNS, "DBCD", "DLBCL")
# The correlation structure, the numbers of features and of true ones, and the effects' SD.
SCENARIOS = {
    "5 of 3,000, lung1's correlations": ("lung1", 3000, 5, 3.0),
    "5 of 3,000, independent": (None, 3000, 5, 3.0),
    "5 weak of 3,000, lung1's correlations": ("lung1", 3000, 5, 0.7),
    "300 of 3,000, lung1's correlations": ("lung1", 3000, 300, 0.06),
    "all 500, independent": (None, 500, 500, 0.06),
}
RSCRIPT = Path(__file__).parents[2] / ".venv-coxboost" / "bin" / "Rscript"
# Both use 5 folds, as our lasso does, and otherwise their defaults.
R_PROGRAM = """
arguments <- commandArgs(TRUE)
data <- matrix(readBin("data", "double", file.size("data") / 8), as.integer(arguments[1]))
time <- data[, 1]
event <- data[, 2]
X <- data[, -(1:2)]
set.seed(as.integer(arguments[2]))
lasso <- glmnet::cv.glmnet(X, survival::Surv(time, event), family = "cox", nfolds = 5)
suppressMessages(library(CoxBoost))
steps <- cv.CoxBoost(time, event, X, K = 5, penalty = 9 * sum(event))$optimal.step
boosted <- if (steps > 0) coef(CoxBoost(time, event, X, stepno = steps)) else numeric(ncol(X))
writeBin(c(as.numeric(coef(lasso, s = "lambda.min")), as.numeric(boosted)), "coef")
"""
METRIC_FORMATS = {"C": "{:.3f}", "Brier": "{:.4f}", "features": "{:.1f}", "slope": "{:.2f}"}


def run():
    for part in (run_cohorts, run_clinical, run_r, run_simulations, run_cost):
        yield from part()


def run_cohorts():
    scores = score_splits(COHORTS, SPLIT_COUNT)
    yield "signature-cohorts", tabulate_means(scores, "cohort", ["C", "Brier"], has_mean=True)
    yield "signature-differences", tabulate_differences(scores)


def run_clinical():
    scores = score_splits(CLINICAL_COLUMNS, CLINICAL_SPLIT_COUNT, has_clinical=True)
    yield "signature-clinical", tabulate_differences(scores)


def run_r():
    yield "signature-r", tabulate_differences(score_splits(COHORTS, R_SPLIT_COUNT, has_r=True))


def run_simulations():
    scores = {
        (name, seed): score_simulation(name, seed)
        for name in SCENARIOS
        for seed in range(SIMULATION_COUNT)
    }
    table = tabulate_means(collect_scores(scores), "true features", ["C", "slope"])
    yield "signature-simulations", table.drop(columns="lasso slope")


def run_cost():
    rows = []
    for name in ("hn1", "lung1", "tcga_kirc", "DLBCL"):
        X, y = read_cohort(name)
        start = time.process_time()
        dense = catalog.make("bagged", random_state=0, n_jobs=1).fit(X, y)
        middle = time.process_time()
        SparseSignature.from_estimator(dense, X, y)
        ratio = (time.process_time() - middle) / (middle - start)
        rows.append((name, f"{len(X):,} x {X.shape[1]:,}", f"{ratio:.3f}"))
    columns = ["cohort", "patients x features", "CPU time, relative to the dense fit"]
    yield "signature-cost", pd.DataFrame(rows, columns=columns)


@cache
def read_cohort(name, has_clinical=False):
    cohort = load_real_cohort(name)
    X = cohort.X.join(cohort.clinical[CLINICAL_COLUMNS[name]]) if has_clinical else cohort.X
    return X.copy(), cohort.y


def fit_models(X, y, clinical, seed):
    """Return the fitted signature, dense model and lasso."""
    dense, lasso = (
        catalog.make(name, clinical=clinical, random_state=seed, n_jobs=1).fit(X, y)
        for name in ("bagged", "lasso")
    )
    return {
        "signature": SparseSignature.from_estimator(dense, X, y),
        "dense": dense,
        "lasso": lasso,
    }


def score_splits(names, split_count, *, has_clinical=False, has_r=False):
    scores = {}
    for name in names:
        X, y = read_cohort(name, has_clinical)
        clinical = CLINICAL_COLUMNS[name] if has_clinical else []
        for index, split in enumerate(holdout_splits(y, SPLIT_COUNT)[:split_count]):
            scores[name, index] = score_split(X, y, split, clinical, has_r)
    return collect_scores(scores)


def score_split(X, y, split, clinical, has_r):
    X_train = X.iloc[split.train]
    X_test = X.iloc[split.test].copy()
    for name in X[clinical].select_dtypes(exclude="number"):
        # A category that no training row has counts as missing.
        X_test[name] = X_test[name].where(X_test[name].isin(X_train[name]))
    predictions = {}
    for label, model in fit_models(X_train, y[split.train], clinical, split.seed).items():
        feature_count = len(set(model.risk_model_.inputs.columns) - set(clinical))
        with allow_input_mismatch():
            predictions[label] = (model.predict(X_test), model.risk_model_.baseline, feature_count)
    if has_r:
        predictions |= predict_with_r(X_train, y[split.train], X_test, split.seed)

    tau = metrics.horizon(y)
    y_test = y[split.test]
    times = np.linspace(0, min(tau, y_test["time"].max()), 101)
    scores = {}
    for label, (risk, baseline, feature_count) in predictions.items():
        survival = baseline.compute_survival(risk, times)
        scores["C", label] = metrics.uno_c(y_test, risk, tau=tau)
        scores["Brier", label] = metrics.integrated_brier_score(y_test, survival, times)
        scores["features", label] = feature_count
    return scores


def predict_with_r(X_train, y_train, X_test, seed):
    """Return the test risks, training baseline and feature count of glmnet and of CoxBoost."""
    training = prepare_training_data(X_train, y_train, impute=True)
    scaled = training.standardize_features()
    values = scaled.values[:, scaled.varies]
    # glmnet rejects a time of 0, and both models depend only on the order of the times.
    data = np.column_stack([y_train["time"] + 1, y_train["event"], values])
    coefficients = np.zeros((2, len(scaled.scale)))
    coefficients[:, scaled.varies] = fit_r_models(data, seed)
    test_values = training.inputs.transform(X_test) - scaled.center
    predictions = {}
    for label, coef in zip(("glmnet", "CoxBoost"), coefficients, strict=True):
        baseline = CoxBaseline.from_log_hazard(scaled.values @ coef, RiskSets(training.outcome))
        risk = test_values @ scaled.unscale_coefficients(coef)
        predictions[label] = (risk, baseline, np.count_nonzero(coef))
    return predictions


def fit_r_models(data, seed):
    """Return the coefficients of glmnet and CoxBoost for columns of time, event and features."""
    with TemporaryDirectory() as directory:
        data.T.tofile(Path(directory, "data"))
        Path(directory, "fit.R").write_text(R_PROGRAM, "utf-8")
        command = [RSCRIPT, "--vanilla", "fit.R", str(len(data)), str(seed % 2**31)]
        # R_HOME and R_LIBS of the calling environment belong to another version of R.
        environment = {"PATH": f"{RSCRIPT.parent}:/usr/bin:/bin", "OPENBLAS_NUM_THREADS": "1"}
        subprocess.run(command, cwd=directory, env=environment, check=True, capture_output=True)
        return np.fromfile(Path(directory, "coef")).reshape(2, -1)


def simulate_cohort(name, seed):
    cohort_name, feature_count, true_count, effect_sd = SCENARIOS[name]
    rng = np.random.default_rng(seed)
    row_count = TRAINING_ROW_COUNT + TEST_ROW_COUNT
    if cohort_name is None:
        X = rng.normal(size=(row_count, feature_count))
        risk = X[:, :true_count] @ rng.normal(0, effect_sd, true_count)
        return X, simulate_exponential_outcome(risk, 0.35, rng)
    cohort = make_paper_simulation(
        read_cohort(cohort_name)[0],
        row_count,
        true_count,
        n_features=feature_count,
        effect_sd=effect_sd,
        random_state=rng,
    )
    return cohort.X.to_numpy(), cohort.y


def score_simulation(name, seed):
    X, y = simulate_cohort(name, seed)
    X_train, X_test = np.split(X, [TRAINING_ROW_COUNT])
    y_train, y_test = np.split(y, [TRAINING_ROW_COUNT])
    scores = {}
    for label, model in fit_models(X_train, y_train, [], seed).items():
        scores["C", label] = model.score(X_test, y_test)
        scores["slope", label] = CoxPH().fit(model.predict(X_test)[:, np.newaxis], y_test).coef_[0]
    return scores


def collect_scores(scores):
    """Return a table with rows by (group, repeat) and columns by (metric, model)."""
    return pd.DataFrame(scores).T


def tabulate_means(scores, row_label, metric_names, *, has_mean=False):
    means = scores.groupby(level=0, sort=False).mean()
    if has_mean:
        means.loc["mean"] = means.mean()
    columns = {
        f"{model} {metric}": means[metric, model].map(METRIC_FORMATS[metric].format)
        for metric in metric_names
        for model in means[metric]
    }
    return pd.DataFrame(columns).rename_axis(row_label).reset_index()


def tabulate_differences(scores):
    """Return each model's means, and the signature's paired gain with its SE between cohorts."""
    means = scores.groupby(level=0).mean()
    rows = []
    for model in means["C"]:
        row = {"model": model}
        for metric in ("features", "C", "Brier"):
            row[metric] = METRIC_FORMATS[metric].format(means[metric, model].mean())
        for metric in ("C", "Brier") if model != "signature" else ():
            gains = means[metric, "signature"] - means[metric, model]
            row[f"signature minus model: {metric} (SE)"] = (
                f"{gains.mean():+.4f} ({gains.sem():.4f})"
            )
        rows.append(row)
    return pd.DataFrame(rows)
