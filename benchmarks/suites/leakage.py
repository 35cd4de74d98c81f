"""On pure noise, no model may score above chance, and the intervals must cover 0.5."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.studies import evaluate_model
from sssuperpca import compare
from sssuperpca.datasets.cohort import simulate_exponential_outcome
from sssuperpca.models import catalog
from sssuperpca.study import corrected_interval

Tables = Iterator[tuple[str, pd.DataFrame]]

DATASET_COUNT = 30
ROW_COUNT = 120
FEATURE_COUNT = 2000
COVERAGE_DATASET_COUNT = 200
COVERAGE_FEATURE_COUNT = 200
DESIGNS = {"30 random splits": {"n_splits": 30}, "2 x 5 folds": {"n_splits": 10, "n_folds": 5}}


def run() -> Tables:
    yield from run_null_concordance()
    yield from run_coverage()


def run_null_concordance() -> Tables:
    rows = []
    for name in catalog.MODELS:
        scores = score_on_noise(name)
        excess = (scores.mean() - 0.5) / scores.sem() if scores.sem() else 0.0
        rows.append(
            {
                "model": name,
                "data sets": scores.count(),
                "mean C": f"{scores.mean():.3f}",
                "standard errors from 0.5": f"{excess:+.1f}",
            }
        )
    yield "noise-chance", pd.DataFrame(rows)


def score_on_noise(name: str) -> pd.Series:
    """A model's test C on one split of each data set. Missing values exercise imputation."""
    clinical = ["x1", "x2"] if catalog.get_model_spec(name).clinical == "required" else None
    scores = []
    for index in range(DATASET_COUNT):
        X, y = _simulate_noise(index, FEATURE_COUNT, missing_fraction=0.01)
        model = name.replace("NAME", "x0")
        result = evaluate_model(
            f"noise-{index}", X, y, name, model, 1, clinical=clinical, random_state=index
        )
        scores.append(result.scores["uno_c"].item())
    return pd.Series(scores)


def run_coverage() -> Tables:
    rows = []
    models = ["stepwise-cox", "feature:x0"]
    for design, options in DESIGNS.items():
        covers = []
        for index in range(COVERAGE_DATASET_COUNT):
            X, y = _simulate_noise(DATASET_COUNT + index, COVERAGE_FEATURE_COUNT)
            result = compare(X, y, models, random_state=index, n_jobs=1, **options)
            for row in result.means.query("measure == 'uno_c'").itertuples():
                uncorrected = corrected_interval(result.by_split()[row.model], 0)
                covers.append(
                    [
                        row.model,
                        *(
                            interval.lower <= 0.5 <= interval.upper
                            for interval in (row, uncorrected)
                        ),
                    ]
                )
        by_model = pd.DataFrame(covers, columns=["model", "corrected", "uncorrected"]).groupby(
            "model"
        )
        rows.append(by_model.mean().map("{:.1%}".format).reset_index().assign(splits=design))
    yield "noise-coverage", pd.concat(rows)[["splits", "model", "corrected", "uncorrected"]]


def _simulate_noise(
    seed: int, feature_count: int, missing_fraction: float = 0.0
) -> tuple[pd.DataFrame, np.ndarray]:
    rng = np.random.default_rng([seed, feature_count])
    X = np.where(
        rng.random((ROW_COUNT, feature_count)) < missing_fraction,
        np.nan,
        rng.normal(size=(ROW_COUNT, feature_count)),
    )
    return pd.DataFrame(X).add_prefix("x"), simulate_exponential_outcome(
        np.zeros(ROW_COUNT), 0.35, rng
    )
