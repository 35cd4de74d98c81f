"""Error rates, power and speed of `permutation_test`, on real features with simulated outcomes.

The part `power` needs the package ipss. The part `speed` runs only by name.
"""

import os
import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.cohorts import load_real_cohort
from sssuperpca import FitWarning, StabilitySelection, Surv, permutation_test
from sssuperpca._utils.parallel import limit_blas_threads
from sssuperpca._utils.types import Floats, Indices
from sssuperpca.core.selection.permutation import (
    PermutationInference,
    run_permutation_test,
)
from sssuperpca.core.selection.permutation_null import fit_stratified_residuals
from sssuperpca.core.selection.permutation_scores import compute_scores
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.models.permutation import prepare_test_data, run_prepared_test
from sssuperpca.study import holdout_splits

Tables = Iterator[tuple[str, pd.DataFrame]]

ALPHA = 0.05
NULL_RUN_COUNT = int(os.environ.get("SSSUPERPCA_NULL_COHORTS", 2000))
DEVELOPMENT_COHORTS = (
    *("lung1", "opc", "hn1", "upenn_gbm", "tcga_luad", "tcga_blca", "tcga_kirc", "tcga_paad"),
    *("tcga_stad", "bladder_dyrskjot", "DBCD", "DLBCL"),
)


@dataclass(frozen=True)
class Setting:
    """A null simulation. `censoring_effect` is the log censoring rate per SD of the features."""

    cohort: str
    event_count: int
    clinical: str = "none"
    has_centres: bool = False
    censoring_effect: float = 0.0


NULL_SETTINGS = (
    Setting("lung1", 230),
    Setting("lung1", 230, "continuous"),
    Setting("lung1", 230, "categorical"),
    Setting("hn1", 60, "continuous"),
    Setting("lung1", 25),
    Setting("lung1", 25, "continuous"),
    Setting("hn1", 25, "categorical"),
    Setting("hn1", 25, "five columns"),
    Setting("tcga_paad", 25, "continuous"),
    Setting("tcga_paad", 90, "continuous", has_centres=True),
    Setting("hn1", 60, censoring_effect=0.5),
    Setting("lung1", 100, censoring_effect=-1.0),
)


@dataclass(frozen=True, eq=False)
class Features:
    """Clipped and standardised features, their first principal component, and centre codes."""

    values: Floats
    component: Floats
    centres: Indices


@cache
def load_features(name: str) -> Features:
    cohort = load_real_cohort(name)
    values = prepare_test_data(cohort.X, cohort.y).features
    component = np.linalg.eigh(values @ values.T)[1][:, -1]
    labels = cohort.clinical["centre"] if "centre" in cohort.clinical else np.zeros(len(values))
    return Features(values, component / component.std(), pd.factorize(labels)[0])


def run() -> Tables:
    for part in (run_null, run_partial_null, run_cohorts, run_power):
        yield from part()


def simulate_clinical(
    kind: str, component: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return covariates correlated at 0.7 with `component`, and a log hazard with SD near 1."""
    latent = 0.7 * component + 0.51**0.5 * rng.normal(size=len(component))
    if kind == "none":
        return np.empty((len(latent), 0)), np.zeros(len(latent))
    if kind == "categorical":
        stage = np.digitize(latent, np.quantile(latent, [0.3, 0.65, 0.9]))
        return np.eye(4)[stage, 1:], stage.astype(np.float64)
    noise = rng.normal(size=(len(latent), 4 if kind == "five columns" else 0))
    return np.column_stack([latent, noise]), latent


def simulate_outcome(
    log_hazard: Floats,
    event_count: int,
    rng: np.random.Generator,
    log_censoring: Floats | float = 0,
) -> SurvivalTarget:
    """Draw exponential times, and scale uniform censoring times to give `event_count` events."""
    event_time = rng.exponential(size=len(log_hazard)) * np.exp(-log_hazard)
    censoring_time = rng.uniform(size=len(log_hazard)) * np.exp(-log_censoring)
    censoring_time *= np.sort(event_time / censoring_time)[event_count - 1 : event_count + 1].mean()
    return SurvivalTarget(np.minimum(event_time, censoring_time), event_time <= censoring_time)


def simulate_null_test(setting: Setting, rng: np.random.Generator) -> PermutationInference:
    features = load_features(setting.cohort)
    covariates, log_hazard = simulate_clinical(setting.clinical, features.component, rng)
    centres = features.centres if setting.has_centres else np.zeros_like(features.centres)
    centre_effects = rng.normal(0, 0.7, (2, centres.max() + 1))[:, centres]
    log_censoring = centre_effects[1] + setting.censoring_effect * features.component
    outcome = simulate_outcome(
        log_hazard + centre_effects[0], setting.event_count, rng, log_censoring
    )
    scores = compute_scores(features.values, outcome, covariates, centres)
    return run_permutation_test(scores, 199, rng, 1)


def measure_null_rates(index: int) -> dict[str, object]:
    setting = NULL_SETTINGS[index]
    rng = np.random.default_rng(index)
    with limit_blas_threads():
        results = (simulate_null_test(setting, rng) for _ in range(NULL_RUN_COUNT))
        smallest = [(r.global_p_value, r.p_adjusted.min(), r.q_values.min()) for r in results]
    rates = np.mean(np.array(smallest) <= ALPHA, axis=0)
    design = {
        "features": setting.cohort,
        "events": setting.event_count,
        "clinical effect": setting.clinical,
        "censoring depends on": "centre" if setting.has_centres else "nothing",
    }
    if setting.censoring_effect:
        design["censoring depends on"] = "features"
    names = ("global", "any `p_adjusted`", "any `q_value`")
    row = design | {name: f"{rate:.1%}" for name, rate in zip(names, rates, strict=True)}
    print(*row.values(), sep=", ", file=sys.stderr, flush=True)
    return row


def run_null() -> Tables:
    yield "permutation-null", pd.DataFrame(map(measure_null_rates, range(len(NULL_SETTINGS))))


def run_partial_null(run_count: int = 500) -> Tables:
    """Half of the features are shuffled together across patients, so that they are truly null."""
    features = load_features("hn1")
    row_count, feature_count = features.values.shape
    is_null = np.arange(feature_count) % 2 == 1
    rows = []
    for clinical in ("none", "continuous"):
        rng = np.random.default_rng(len(rows))
        runs = []
        for _ in range(run_count):
            order = rng.permutation(row_count)
            values = features.values.copy(order="F")
            values[:, is_null] = values[np.ix_(order, is_null)]
            covariates, log_hazard = simulate_clinical(clinical, features.component[order], rng)
            true = rng.choice(np.flatnonzero(~is_null), 3, replace=False)
            outcome = simulate_outcome(log_hazard + 0.5 * values[:, true].sum(axis=1), 70, rng)
            scores = compute_scores(values, outcome, covariates, np.zeros(row_count, np.intp))
            result = run_permutation_test(scores, 199, rng, 1)
            adjusted = result.p_adjusted <= ALPHA
            discovered = result.q_values <= ALPHA
            runs.append(
                {
                    "family-wise error rate": adjusted[is_null].any(),
                    "false discovery rate": discovered[is_null].sum() / max(1, discovered.sum()),
                    "true features, by `p_adjusted`": adjusted[true].mean(),
                    "true features, by `q_value`": discovered[true].mean(),
                }
            )
        rows.append({"clinical effect": clinical, **pd.DataFrame(runs).mean().map("{:.1%}".format)})
    yield "permutation-partial-null", pd.DataFrame(rows)


def run_cohorts(split_count: int = 20) -> Tables:
    """How often the test is positive in 65% training sets of real cohorts."""
    rates = {}
    for name in DEVELOPMENT_COHORTS:
        cohort = load_real_cohort(name)
        X = cohort.X.to_numpy()
        runs = []
        for seed, split in enumerate(holdout_splits(cohort.y, split_count, random_state=0)):
            data = prepare_test_data(X[split.train], cohort.y[split.train])
            result = run_prepared_test(
                data, n_permutations=999, select=False, random_state=seed, n_jobs=1
            )
            smallest = result.table[["p_adjusted", "q_value"]].min().add_prefix("any `") <= ALPHA
            runs.append({"global": result.global_p_value <= ALPHA, **smallest.add_suffix("`")})
        rates[name] = pd.DataFrame(runs).mean()
    table = pd.DataFrame(rates).T
    table.loc["mean"] = table.mean()
    yield "permutation-cohorts", table.map("{:.0%}".format).reset_index(names="cohort")


def select_with_each_method(X: Floats, outcome: SurvivalTarget, seed: int) -> dict[str, list[int]]:
    from ipss import ipss

    y = outcome.to_array()
    test = run_prepared_test(
        prepare_test_data(X, y), n_permutations=999, random_state=seed, n_jobs=1
    )
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        stability = StabilitySelection(random_state=seed, n_jobs=1).fit(X, y)
    martingale = fit_stratified_residuals(outcome, X[:, :0], np.zeros(len(X), np.intp))[1]
    np.random.seed(seed)  # noqa: NPY002, ipss draws from the global generator.
    path = ipss(X, martingale, selector="l1", preselect=False)
    return {
        "`selected_features`": list(map(int, test.selected_features)),
        "`p_adjusted` ≤ 0.05": np.flatnonzero(test.table["p_adjusted"] <= ALPHA).tolist(),
        "`StabilitySelection`, PFER 1": np.flatnonzero(stability.get_support()).tolist(),
        "ipss, `target_fp=1`": [j for j, value in path["efp_scores"].items() if value <= 1],
        "ipss, `target_fdr=0.05`": [j for j, value in path["q_values"].items() if value <= ALPHA],
    }


def run_power(run_count: int = 50) -> Tables:
    """Simulate 0 or 3 true genes among 100 of a real cohort. Any other selection is false."""
    values = load_features("bladder_dyrskjot").values
    runs = []
    for true_count in (0, 3):
        for seed in range(run_count):
            rng = np.random.default_rng([true_count, seed])
            X = values[:, rng.choice(values.shape[1], 100, replace=False)]
            true = rng.choice(X.shape[1], true_count, replace=False)
            log_hazard = X[:, true] @ rng.choice([-0.3, 0.3], true_count)
            outcome = simulate_outcome(log_hazard, 170, rng)
            for method, selected in select_with_each_method(X, outcome, seed).items():
                is_true = np.isin(selected, true)
                runs.append(
                    (true_count, method, is_true.sum(), (~is_true).sum(), not is_true.all())
                )
    names = ["true features", "method", "true found", "others selected", "runs with another"]
    table = pd.DataFrame(runs, columns=names).groupby(names[:2], sort=False).mean()
    table[names[2:4]] = table[names[2:4]].map("{:.2f}".format)
    table[names[4]] = table[names[4]].map("{:.0%}".format)
    yield "permutation-power", table.reset_index()


@limit_blas_threads()
def run_speed() -> Tables:
    """Time the public function on one thread, against the float32 product of its size."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 40)) @ rng.normal(0, 0.16, (40, 20_000))
    X += rng.normal(size=X.shape)
    left = rng.standard_normal((9999, 500), dtype=np.float32)
    right = X.astype(np.float32)
    product = np.ones((9999, 20_000), dtype=np.float32)
    start = time.process_time()
    np.matmul(left, right, out=product)
    baseline = time.process_time() - start
    del product
    rows = []
    for true_count in (0, 5):
        outcome = simulate_outcome(0.5 * X[:, :true_count].sum(axis=1), 300, rng)
        start = time.process_time()
        result = permutation_test(X, Surv(outcome.time, outcome.event), random_state=0, n_jobs=1)
        rows.append(
            {
                "true features": true_count,
                "selected": len(result.selected_features),
                "time / matrix product": f"{(time.process_time() - start) / baseline:.2f}",
            }
        )
    yield "permutation-speed", pd.DataFrame(rows)
