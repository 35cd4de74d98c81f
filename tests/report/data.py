"""Cohorts and models for the report tests."""

import numpy as np
import pandas as pd

from sssuperpca import SSSuperPCA
from tests.cohorts import simulate_outcome

CLINICAL = ["age", "stage"]


SPECIAL_NAMES = ["<b>x</b>", "$a_b$", "=1+1"]


QUICK_OPTIONS = {"n_repeats": 1, "n_jobs": 1, "n_permutations": 199}


def make_patients(seed, n=150, p=30, effect=1.0, volume_effect=0.0):
    """The features of SPECIAL_NAMES carry the signal, the first two also as a product."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        rng.normal(size=(n, p)), columns=[*SPECIAL_NAMES, *(f"f{k}" for k in range(3, p))]
    )
    size, trait = rng.normal(size=(2, n))
    X[SPECIAL_NAMES] = (X[SPECIAL_NAMES] + trait[:, np.newaxis]) / 2**0.5
    risk = (
        effect
        * (X[SPECIAL_NAMES].sum(axis=1) + X[SPECIAL_NAMES[0]] * X[SPECIAL_NAMES[1]]).to_numpy()
        + volume_effect * size
    )
    X = (X * 10.0 ** (np.arange(p) % 7 - 3) + 5).assign(original_shape_MeshVolume=np.exp(size))
    X["age"], X["stage"] = rng.normal(60, 9, n), rng.choice(["I", "II", "<i>III"], n)
    X.loc[[3, 9], SPECIAL_NAMES[1]], X.loc[5, "stage"], X.loc[6, "age"] = np.nan, None, np.inf
    return X.set_axis([f"patient-{k}" for k in range(n)]), simulate_outcome(risk, rng)


def make_selector(**parameters):
    return SSSuperPCA(n_pairs=10, random_state=0, n_jobs=1, **parameters)
