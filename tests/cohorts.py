"""Small simulated cohorts for the tests."""

import numpy as np
from hypothesis import strategies as st

from sssuperpca import Surv

seeds = st.integers(0, 2**31)


def simulate_outcome(risk, rng, tied=False, censored=0.3):
    """Exponential times with the given log hazards; the earliest time is always an event."""
    time = rng.exponential(size=len(risk)) * np.exp(-risk)
    event = rng.random(len(risk)) >= censored
    if tied:
        time = np.ceil(np.argsort(np.argsort(time)) / 3)
    event[np.argmin(time)] = True
    return Surv(time, event)


def make_cohort(seed, n=60, p=5, tied=False, censored=0.3, correlation=0.0, effects=(0.8, -0.6)):
    """Normal features, of which the first few have the given log hazard ratios."""
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.normal(size=(n, p))
    X += np.sqrt(correlation) * rng.normal(size=(n, 1))
    effects = np.asarray(effects, dtype=float)[:p]
    return X, simulate_outcome(X[:, : len(effects)] @ effects, rng, tied, censored)
