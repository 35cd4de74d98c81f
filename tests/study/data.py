"""Tables for the study tests."""

import numpy as np
import pandas as pd

from tests.cohorts import make_cohort, simulate_outcome

QUICK_OPTIONS = {"n_repeats": 1, "n_jobs": 1, "n_permutations": 199}


def make_table(seed, n=150, p=4, **options):
    X, y = make_cohort(seed, n, p, **options)
    return pd.DataFrame(X).add_prefix("x"), y


def make_clinical_table(seed, n=200, p=6):
    """Noise features beside a strong age effect."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    X = X.assign(age=rng.normal(size=n), sex=rng.choice(["f", "m"], n))
    return X, simulate_outcome(0.8 * X["age"].to_numpy(), rng)
