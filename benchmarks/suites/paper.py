"""The paper's Tables 2 to 4 on public feature tables (docs/validation/paper-study.md)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import bootstrap

from benchmarks import published
from benchmarks.cohorts import load_real_cohort
from benchmarks.studies import evaluate_model
from sssuperpca import metrics
from sssuperpca.datasets import make_paper_simulation
from sssuperpca.models import catalog
from sssuperpca.study import Comparison, corrected_interval, overlap

Tables = Iterator[tuple[str, pd.DataFrame]]

SPLIT_COUNT = 100
SPLIT_COUNT_OVERRIDES = {("lung1", "forest"): 25}
DATASET_COUNT = 20
VOLUME_COLUMNS = {"lung1": "original_shape_MeshVolume", "hn_pet_ct": "CT_original_shape_MeshVolume"}
VARIANTS = {
    "sssuperpca, M = 1": {"n_subgroups": 1},
    "sssuperpca, M = 1, literal": {"n_subgroups": 1, "min_features": 0},
    "sssuperpca, M = 5": {"n_subgroups": 5},
    "sssuperpca, M = 5, literal": {"n_subgroups": 5, "min_features": 0},
}
COMPARATORS = [
    *("cindex-superpc", "superpc", "stepwise-cox", "forest", "lasso", "elastic-net", "dnnsurv"),
    *("deephit", "deepsurv", "univariate-boosting", "mrmr-weibull", "ridge", "hdsi-lasso"),
    "hdsi-ridge",
]
MODEL_LABELS = ["bagged", *VARIANTS, *COMPARATORS, "volume", "clinical", "kaplan-meier"]
SIMULATION_MODEL_LABELS = [*VARIANTS, "bagged", "superpc", "lasso"]


def run() -> Tables:
    yield from run_cohorts()
    yield from run_simulation()


def run_cohorts() -> Tables:
    for name in published.TABLES:
        results = {label: evaluate_on_cohort(name, label) for label in MODEL_LABELS}
        yield f"paper-{name}-c", _build_concordance_table(name, results)
        yield f"paper-{name}-others", _build_other_metrics_table(name, results)
        yield f"paper-{name}-stable", _build_stability_table(results)


def evaluate_on_cohort(name: str, label: str) -> Comparison:
    cohort = load_real_cohort(name)
    n_splits = SPLIT_COUNT_OVERRIDES.get((name, label), SPLIT_COUNT)
    if label == "clinical":
        columns = list(cohort.clinical)
        return evaluate_model(
            name, cohort.clinical, cohort.y, label, label, n_splits, clinical=columns
        )
    model = f"feature:{VOLUME_COLUMNS[name]}" if label == "volume" else _make_model(label)
    return evaluate_model(name, cohort.X, cohort.y, label, model, n_splits)


def run_simulation() -> Tables:
    table = load_real_cohort("lung1").X
    rows = []
    for n_true, by_size in published.SIMULATION.items():
        for n, published_c in by_size.items():
            runs = pd.DataFrame(
                score_simulation(table, n_true, n, index) for index in range(DATASET_COUNT)
            )
            cells = {
                label: f"{model_scores.mean():.3f} ({model_scores.sem():.3f})"
                for label, model_scores in runs.items()
            }
            rows.append(
                {"true features": n_true, "n": n, "published": f"{published_c:.3f}", **cells}
            )
    yield "paper-simulation", pd.DataFrame(rows)


def score_simulation(
    table: pd.DataFrame, n_true: int, n: int, index: int, labels=SIMULATION_MODEL_LABELS
) -> dict:
    """Each model's C on one split of the scenario's data set `index`."""
    seed = 100_000 * n_true + 100 * n + index
    scores = {}
    cohort = make_paper_simulation(table, n, n_true, random_state=seed)
    for label in labels:
        result = evaluate_model(
            f"sim-{seed}", cohort.X, cohort.y, label, _make_model(label), 1, random_state=index
        )
        scores[label] = result.scores["uno_c"].item()
    test = result.splits[0].test
    return scores | {"true predictor": metrics.uno_c(cohort.y[test], cohort.risk[test], result.tau)}


def _make_model(label: str):
    return catalog.make("sssuperpca", **VARIANTS[label]) if label in VARIANTS else label


def _get_published_values(name: str, label: str) -> tuple[str, str, str]:
    as_in_paper = VARIANTS.get(label, {}).get("n_subgroups") == published.SUBGROUP_COUNTS[name]
    return published.TABLES[name].get("sssuperpca" if as_in_paper else label, ("", "", ""))


def _build_concordance_table(name: str, results: dict[str, Comparison]) -> pd.DataFrame:
    bagged_scores = results["bagged"].scores["uno_c"]
    ratio = overlap(results["bagged"].splits)
    rows = []
    for label, result in results.items():
        model_scores = result.scores["uno_c"]
        mean = corrected_interval(model_scores, ratio)
        difference = corrected_interval(model_scores - bagged_scores, ratio)
        rows.append(
            {
                "model": label,
                "splits": f"{mean.n} of {len(model_scores)}"
                if mean.n < len(model_scores)
                else f"{mean.n}",
                "Uno's C (corrected)": "{:.3f} ({:.3f} to {:.3f})".format(*mean),
                "less bagged": ""
                if label == "bagged"
                else "{:+.3f} ({:+.3f} to {:+.3f})".format(*difference),
                "bootstrap (too narrow)": _format_bootstrap_interval(
                    model_scores.dropna().to_numpy()
                ),
                "published (bootstrap)": _get_published_values(name, label)[0],
            }
        )
    return pd.DataFrame(rows)


def _format_bootstrap_interval(scores: np.ndarray) -> str:
    if not np.ptp(scores):
        return ""
    interval = bootstrap([scores], np.mean, method="percentile", random_state=0).confidence_interval
    return "{:.3f} to {:.3f}".format(*interval)


def _build_other_metrics_table(name: str, results: dict[str, Comparison]) -> pd.DataFrame:
    rows = []
    for label, result in results.items():
        means = result.means.set_index("measure")[["mean", "lower", "upper"]]
        rows.append(
            {
                "model": label,
                "Brier score": "{:.3f} ({:.3f} to {:.3f})".format(*means.loc["brier"]),
                "published Brier": _get_published_values(name, label)[1],
                "log-rank": f"{means.loc['logrank', 'mean']:.2f}",
                "published log-rank": _get_published_values(name, label)[2],
                "signed z": "{:.2f} ({:.2f} to {:.2f})".format(*means.loc["logrank_z"]),
            }
        )
    return pd.DataFrame(rows)


def _build_stability_table(results: dict[str, Comparison]) -> pd.DataFrame:
    rows = []
    for label, result in results.items():
        n_stable = result.scores["n_stable"].dropna()
        if len(n_stable) and "literal" not in label:
            top = result.stability.head(2).itertuples()
            rows.append(
                {
                    "model": label,
                    "splits with nothing stable": f"{(n_stable == 0).mean():.0%}",
                    "stable features per split": f"{n_stable.mean():.1f}",
                    "most often stable": ", ".join(
                        f"`{row.feature}` {row.frequency:.0%}" for row in top
                    ),
                }
            )
    return pd.DataFrame(rows)
