"""The simulation with which Yu (2024) tested HDSI on survival times."""

import numpy as np
import pandas as pd

from sssuperpca._utils.resampling import make_rng
from sssuperpca._utils.types import Seed
from sssuperpca._utils.validation import check_integer, check_memory, check_number
from sssuperpca.core.survival.target import Surv
from sssuperpca.datasets.cohort import Cohort

__all__ = ["make_interactions"]

CORRELATION = [
    [1.0, 0.3, 0.3, 0.6, 0.6],
    [0.3, 1.0, 0.3, 0.2, 0.1],
    [0.3, 0.3, 1.0, 0.2, 0.1],
    [0.6, 0.2, 0.2, 1.0, 0.1],
    [0.6, 0.1, 0.1, 0.1, 1.0],
]
EFFECTS = {(0,): 1, (1,): 1, (2,): 0.75, (3,): -0.75, (4,): 0.75, (0, 1): 1, (2, 3): -1}
GOMPERTZ_SCALE = 0.01


def make_interactions(
    n_samples: int = 1000, n_features: int = 25, *, effect: float = 1.0, random_state: Seed = None
) -> Cohort:
    """Simulate standard normal features X1, X2, ..., of which the first five are correlated.

    The log hazard is `effect` times X1 + X2 + 0.75 (X3 - X4 + X5) + X1 X2 - X3 X4, on a Gompertz
    baseline. Censoring is uniform up to the 90th percentile of the event times, which leaves
    about 44% events.

    Parameters
    ----------
    n_samples, n_features : int
        The shape of the table, with at least 5 features.
    effect : float, default=1.0
        The multiplier of the log hazard, from -10 to 10.
    random_state : int, Generator, RandomState or None
        The random seed.

    Returns
    -------
    Cohort
        Its `informative` lists the seven terms as tuples, and is empty if `effect` is 0.
    """
    n_samples = check_integer("n_samples", n_samples, 2)
    n_features = check_integer("n_features", n_features, len(CORRELATION))
    effect = check_number("effect", effect, -10, 10)
    check_memory(16 * n_samples * n_features, "This simulation")
    rng = make_rng(random_state)

    X = rng.normal(size=(n_samples, n_features))
    X[:, : len(CORRELATION)] = X[:, : len(CORRELATION)] @ np.linalg.cholesky(CORRELATION).T
    risk = effect * np.sum([coef * X[:, term].prod(axis=1) for term, coef in EFFECTS.items()], 0)
    time = np.logaddexp(0, np.log(rng.exponential(size=n_samples) / GOMPERTZ_SCALE) - risk)
    follow_up = rng.uniform(0, np.quantile(time, 0.9), n_samples)

    names = [f"X{k + 1}" for k in range(n_features)]
    informative = [tuple(names[k] for k in term) for term in EFFECTS] if effect else []
    y = Surv(np.minimum(time, follow_up), time <= follow_up)
    return Cohort(pd.DataFrame(X, columns=names), y, risk, informative)
