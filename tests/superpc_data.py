"""Simulated data lists for superpc's functions."""

import numpy as np
import pandas as pd

from tests.cohorts import simulate_outcome


def make_data_list(seed, kind="survival", n=48, p=60, tied=False, censored=0.3):
    """Features of unequal scale and mean. The first six follow a hidden cause of the outcome."""
    rng = np.random.default_rng(seed)
    cause, x = rng.normal(size=n), rng.normal(size=(p, n))
    x[:6] += 0.8 * cause
    x = x * np.linspace(1.5, 0.5, p)[:, np.newaxis] + np.arange(p)[:, np.newaxis] % 3
    data = {"x": x, "featurenames": [f"feature{k}" for k in range(p)]}
    if kind == "regression":
        y = 10 + cause + rng.normal(size=n)
        return {**data, "y": y.round() if tied else y}
    y = simulate_outcome(0.7 * cause, rng, tied, censored)
    return {**data, "y": y["time"], "censoring_status": 1.0 * y["event"]}


def make_competing_predictors(seed, n=48):
    rng = np.random.default_rng(seed + 1)
    stage = pd.Categorical(rng.choice(["I", "II", "III"], n), ["II", "I", "III"])
    return {"age": rng.normal(60, 10, n), "stage": stage}
