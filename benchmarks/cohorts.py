"""Benchmark data. The real cohorts are not distributed (docs/validation/benchmarks.md)."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sssuperpca import Surv
from sssuperpca._utils.scaling import standardize_columns
from sssuperpca._utils.types import Floats, SurvArray
from sssuperpca.datasets import make_radiomics
from sssuperpca.datasets.cohort import simulate_exponential_outcome

FILE_COHORTS = ("lung1", "hn1", "hn_pet_ct", "tcga_luad")
SURVSET_COHORTS = ("DBCD", "DLBCL")
SHAPES = [(40, 20), (300, 1_000), (205, 10_343), (300, 200_000), (3_000, 2_000), (20_000, 500)]


@dataclass(frozen=True, eq=False)
class RealCohort:
    X: pd.DataFrame
    y: SurvArray
    clinical: pd.DataFrame


def load_real_cohort(name: str) -> RealCohort:
    if name in SURVSET_COHORTS:
        from SurvSet.data import SurvLoader

        table = SurvLoader().load_dataset(ds_name=name)["df"].reset_index(drop=True)
        X = table.filter(regex="^num_")
        outcomes = table[["time", "event"]]
    else:
        if "SSSUPERPCA_DATA" not in os.environ:
            raise SystemExit(
                f"Set SSSUPERPCA_DATA to the directory that contains the cohort {name}."
            )
        X, outcomes = (
            pd.read_csv(Path(os.environ["SSSUPERPCA_DATA"], name, file), index_col="id")
            for file in ("features.csv.gz", "outcomes.csv")
        )
        outcomes = outcomes.loc[X.index]
    y = Surv(outcomes["time"], outcomes["event"])
    return RealCohort(X, y, outcomes.drop(columns=["time", "event"]))


def simulate_cohort(n: int, p: int, correlated: bool) -> tuple[Floats, SurvArray]:
    """Normal columns, independent or in blocks of 20 correlated at 0.8; three carry the signal."""
    rng = np.random.default_rng(n + p)
    X = rng.standard_normal((n, p))
    if correlated:
        for start in range(0, p, 20):
            block = X[:, start : start + 20]
            block[:] = 0.2**0.5 * block + 0.8**0.5 * rng.standard_normal((n, 1))
    return X, simulate_exponential_outcome(0.5 * X[:, [0, p // 2, -1]].sum(axis=1), 0.35, rng)


def simulate_paper_size_cohort(n_samples: int = 205) -> tuple[Floats, SurvArray]:
    """Standardised radiomics-like features, 10,343 of them."""
    cohort = make_radiomics(n_samples, random_state=0)
    return standardize_columns(cohort.X.to_numpy()).values, cohort.y
