"""How the two SSSuperPCA estimators predict and select, on real cohorts and in simulation."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.cohorts import (
    FILE_COHORTS,
    SURVSET_COHORTS,
    load_real_cohort,
    simulate_paper_size_cohort,
)
from benchmarks.harness import format_duration
from benchmarks.studies import average_trials, format_table
from benchmarks.timing import time_call
from sssuperpca import BaggedSSSuperPCA, CoxNet, CoxPH, SSSuperPCA, compare, metrics
from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.datasets import make_paper_simulation
from sssuperpca.datasets.cohort import simulate_exponential_outcome
from sssuperpca.study import holdout_splits

SPLIT_COUNT = 100
PERMUTATION_COUNT = 200
SPARSE_TRIAL_COUNT = 20
BLOCK_TRIAL_COUNT = 50
COPY_TRIAL_COUNT = 200
TRAINING_ROW_COUNT = 200
CLINICAL_COLUMNS = {
    "lung1": ["age", "sex", "stage"],
    "hn1": ["age", "sex", "t_stage", "n_stage"],
    "hn_pet_ct": ["age", "sex"],
    "tcga_luad": ["age", "sex"],
}
LOW_EVENT_COHORT = "hn_pet_ct"
CALIBRATION_SPLIT_COUNT = 20
CALIBRATION_COHORTS = (
    *("lung1", "opc", "hn1", "upenn_gbm", "bladder_dyrskjot"),
    *("tcga_luad", "tcga_blca", "tcga_kirc", "tcga_paad", "tcga_stad", *SURVSET_COHORTS),
)


def run():
    for part in (
        run_cohorts,
        run_calibration,
        run_clinical,
        run_sparse,
        run_blocks,
        run_permuted,
        run_copy_of_age,
        run_cost,
    ):
        yield from part()


def run_cohorts():
    models = {name: name for name in ("bagged", "sssuperpca", "superpc", "ridge", "kaplan-meier")}
    models["lasso"] = CoxNet()
    means = {}
    for name in (*FILE_COHORTS, *SURVSET_COHORTS):
        cohort = load_real_cohort(name)
        means[name] = compute_mean_scores(cohort.X, cohort.y, models)
    for metric, digits in (("uno_c", 3), ("brier", 4)):
        table = pd.DataFrame({name: scores[metric] for name, scores in means.items()}).T
        table.loc[f"mean without {LOW_EVENT_COHORT}"] = table.drop(LOW_EVENT_COHORT).mean()
        table.loc["mean of all six"] = table.loc[list(means)].mean()
        yield f"cohorts-{metric}", format_table(table, "cohort", digits)


def run_calibration():
    rows = {
        name: average_trials(
            partial(compute_brier_scores, load_real_cohort(name)), CALIBRATION_SPLIT_COUNT
        )
        for name in CALIBRATION_COHORTS
    }
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    yield "cohorts-calibration", format_table(table, "cohort", 4)


def compute_brier_scores(cohort, seed):
    X = cohort.X.to_numpy()
    y = cohort.y
    split = holdout_splits(y, 1, 0.65, seed)[0]
    model = SSSuperPCA(random_state=seed).fit(X[split.train], y[split.train])
    risk_model = model.risk_model_
    outcome = check_outcome(y[split.train])
    risk = risk_model.compute_risk(risk_model.inputs.transform(X))
    times = np.linspace(0, min(metrics.horizon(y), y["time"][split.test].max()), 101)
    in_sample = CoxBaseline.from_log_hazard(risk[split.train], RiskSets(outcome))
    test_risk = risk[split.test]
    curves = {
        "sssuperpca": risk_model.baseline.compute_survival(test_risk, times),
        "with an in-sample baseline": in_sample.compute_survival(test_risk, times),
        "kaplan-meier": CoxBaseline.from_kaplan_meier(outcome).compute_survival(
            0 * test_risk, times
        ),
    }
    return {
        name: metrics.integrated_brier_score(y[split.test], survival, times)
        for name, survival in curves.items()
    }


def run_clinical():
    rows = {}
    for name, columns in CLINICAL_COLUMNS.items():
        cohort = load_real_cohort(name)
        X = cohort.X.join(cohort.clinical[columns])
        scores = compute_mean_scores(X, cohort.y, ["clinical", "bagged"], clinical=columns)["uno_c"]
        rows[f"{name}: {', '.join(columns)}"] = {
            **scores,
            "difference": scores["bagged"] - scores["clinical"],
        }
    yield "cohorts-clinical", format_table(pd.DataFrame(rows).T, "cohort and covariates", 4)


def compute_mean_scores(X, y, models, **options):
    result = compare(X, y, models, SPLIT_COUNT, **options)
    assert result.failures.empty, result.failures
    return result.scores.groupby("model", sort=False)[["uno_c", "brier"]].mean()


def run_sparse():
    tables = {"lung1's correlations": load_real_cohort("lung1").X, "independent": None}
    rows = {
        f"{n_true} true, {name}": average_trials(
            partial(evaluate_sparse_signal, table, n_true), SPARSE_TRIAL_COUNT
        )
        for name, table in tables.items()
        for n_true in (5, 25)
    }
    yield "bagged-sparse", format_table(pd.DataFrame(rows).T, "of 3,000 features", 3)


def evaluate_sparse_signal(table, n_true, seed):
    rng = np.random.default_rng(seed)
    n = TRAINING_ROW_COUNT + 500
    if table is None:
        X = rng.normal(size=(n, 3000))
        y = simulate_exponential_outcome(X[:, :n_true] @ rng.normal(0, 3, n_true), 0.35, rng)
    else:
        cohort = make_paper_simulation(table, n, n_true, random_state=rng)
        X = cohort.X.to_numpy()
        y = cohort.y
    bagged, lasso = (
        model(random_state=seed).fit(X[:TRAINING_ROW_COUNT], y[:TRAINING_ROW_COUNT])
        for model in (BaggedSSSuperPCA, CoxNet)
    )
    X = X[TRAINING_ROW_COUNT:]
    y = y[TRAINING_ROW_COUNT:]
    return {
        "bagged C": bagged.score(X, y),
        "lasso C": lasso.score(X, y),
        "bagged calibration slope": CoxPH().fit(bagged.predict(X)[:, np.newaxis], y).coef_[0],
    }


def run_blocks():
    rows = {
        name: average_trials(partial(count_selected_blocks, groups), BLOCK_TRIAL_COUNT)
        for name, groups in (("by group", "correlation"), ("by feature", None))
    }
    yield "bagged-blocks", format_table(pd.DataFrame(rows).T, "votes", 2)


def count_selected_blocks(groups, seed):
    rng = np.random.default_rng(seed)
    n = 250
    size = 40
    latent_factors = rng.normal(size=(n, 60))
    X = np.sqrt(0.94) * latent_factors.repeat(size, axis=1) + np.sqrt(0.06) * rng.normal(
        size=(n, 60 * size)
    )
    y = simulate_exponential_outcome(0.6 * latent_factors[:, :3].sum(axis=1), 0.35, rng)
    model = BaggedSSSuperPCA(groups=groups, random_state=seed).fit(X, y)
    selected_blocks = {feature // size for feature in model.stable_features_}
    return {
        "true blocks found, of 3": len(selected_blocks & {0, 1, 2}),
        "false blocks": len(selected_blocks - {0, 1, 2}),
        "bound": model.pfer_,
    }


def run_permuted():
    cohort = load_real_cohort("lung1")
    models = {
        "bagged": BaggedSSSuperPCA,
        "sssuperpca": SSSuperPCA,
        "sssuperpca, 5 subgroups": partial(SSSuperPCA, n_subgroups=5),
    }
    rows = {
        name: average_trials(
            partial(evaluate_permuted_outcome, model, cohort.X.to_numpy(), cohort.y),
            PERMUTATION_COUNT,
        )
        for name, model in models.items()
    }
    yield "bagged-permuted", format_table(pd.DataFrame(rows).T, "model", 3)


def evaluate_permuted_outcome(estimator, X, y, seed):
    y = np.random.default_rng(seed).permutation(y)
    split = holdout_splits(y, 1, 0.65, seed)[0]
    model = estimator(random_state=seed).fit(X[split.train], y[split.train])
    return {
        "false selections": len(model.stable_features_),
        "bound": model.pfer_,
        "fraction with any": bool(model.stable_features_),
        "test C": metrics.uno_c(y[split.test], model.predict(X[split.test]), metrics.horizon(y)),
    }


def run_copy_of_age():
    rows = {
        "age as a covariate": average_trials(
            partial(evaluate_noisy_age_copy, ["age"]), COPY_TRIAL_COUNT
        ),
        "age left out": average_trials(
            partial(evaluate_noisy_age_copy, []), COPY_TRIAL_COUNT // 10
        ),
    }
    yield (
        "bagged-copy-of-age",
        format_table(pd.DataFrame(rows).T, "fraction of fits or subsamples", 3),
    )


def evaluate_noisy_age_copy(clinical, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(TRAINING_ROW_COUNT, 100)))
    age = rng.normal(size=TRAINING_ROW_COUNT)
    X[0] = 0.9 * age + np.sqrt(1 - 0.9**2) * X[0]
    X = X.add_prefix("x").assign(**dict.fromkeys(clinical, age))
    model = BaggedSSSuperPCA(clinical=clinical, random_state=seed)
    rows = model.fit(X, simulate_exponential_outcome(0.8 * age, 0.35, rng)).selection_
    return {
        "copy stable": rows["stable"].iloc[0],
        "a noise feature stable": rows["stable"].iloc[1:].mean(),
        "copy's votes": rows["frequency"].iloc[0],
        "a noise feature's votes": rows["frequency"].iloc[1:].mean(),
    }


def run_cost():
    X, y = simulate_paper_size_cohort()
    plain, bagged = (
        time_call(lambda model=model: model(random_state=0, n_jobs=1).fit(X, y), 3)[0]
        for model in (SSSuperPCA, BaggedSSSuperPCA)
    )
    row = {
        "sssuperpca": format_duration(plain),
        "bagged": format_duration(bagged),
        "ratio": f"{bagged / plain:.2f}",
    }
    yield "bagged-cost", pd.DataFrame([row])
