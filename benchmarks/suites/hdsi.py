"""HDSI's selection in Yu's simulation, and the gain from interaction terms on a real cohort."""

from functools import partial

import pandas as pd

from benchmarks.cohorts import load_real_cohort
from benchmarks.studies import average_trials, format_table
from sssuperpca import HDSI, compare, metrics
from sssuperpca.datasets import make_interactions

DATASET_COUNT = 50
TRAINING_ROW_COUNT = 1000
TEST_ROW_COUNT = 500
SPLIT_COUNT = 50
FIRST_SEED = 7000
SCENARIOS = {
    "p = 25": {},
    "p = 50": {"n_features": 50},
    "p = 100": {"n_features": 100},
    "p = 25, halved effects": {"effect": 0.5},
    "p = 25, no effects": {"effect": 0.0},
}
SETTINGS = {
    "lasso": {"penalty": "lasso"},
    "ridge": {"penalty": "ridge"},
    "lasso, published": {"penalty": "lasso", "n_draws": 100, "alpha": 0.05, "rf": 1},
    "ridge, published": {"penalty": "ridge", "n_draws": 100, "alpha": 0.05, "rf": 2},
}


def run():
    yield from run_simulation()
    yield from run_genes()


def run_simulation():
    rows = {
        f"{scenario}: {name}": average_trials(
            partial(evaluate_simulation, design, settings), DATASET_COUNT
        )
        for scenario, design in SCENARIOS.items()
        for name, settings in SETTINGS.items()
    }
    yield "hdsi-simulation", format_table(pd.DataFrame(rows).T, "data and settings", 3)


def evaluate_simulation(design, settings, index):
    cohort = make_interactions(
        TRAINING_ROW_COUNT + TEST_ROW_COUNT, random_state=FIRST_SEED + index, **design
    )
    model = HDSI(random_state=index, **settings).fit(
        cohort.X[:TRAINING_ROW_COUNT], cohort.y[:TRAINING_ROW_COUNT]
    )
    selected_terms = set(model.terms_)
    true_terms = set(cohort.informative)
    y = cohort.y[TRAINING_ROW_COUNT:]
    return {
        "true terms": len(selected_terms & true_terms),
        "false terms": len(selected_terms - true_terms),
        "test C": metrics.harrell_c(y, model.predict(cohort.X[TRAINING_ROW_COUNT:])),
        "true predictor's C": metrics.harrell_c(y, cohort.risk[TRAINING_ROW_COUNT:]),
    }


def run_genes():
    cohort = load_real_cohort("tcga_luad")
    rows = []
    X = cohort.X.join(cohort.clinical["age"])

    def compare_models(models):
        result = compare(X, cohort.y, models, SPLIT_COUNT, clinical=["age"])
        assert result.failures.empty, result.failures
        return result

    age = compare_models(["clinical"]).scores["uno_c"].mean()
    for screen in (50, 100):
        for penalty in ("lasso", "ridge"):
            make_model = partial(HDSI, penalty, screen=screen, clinical=["age"])
            result = compare_models(
                {"without": make_model(interactions=False), "with": make_model()}
            )
            means = result.by_split().mean()
            gain = result.differences().query("measure == 'uno_c'").iloc[0]
            rows.append(
                {
                    "genes": screen,
                    "penalty": penalty,
                    "age alone": f"{age:.3f}",
                    "without interactions": f"{means['without']:.3f}",
                    "with interactions": f"{means['with']:.3f}",
                    "difference": "{mean:+.3f} ({lower:+.3f} to {upper:+.3f})".format(**gain),
                }
            )
    yield "hdsi-genes", pd.DataFrame(rows)
