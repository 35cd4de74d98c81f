"""The simulation of Yan et al. (2020), with the covariance of any table."""

from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.resampling import make_rng
from sssuperpca._utils.scaling import compute_column_quantiles, standardize_columns
from sssuperpca._utils.types import Floats, Seed
from sssuperpca._utils.validation import (
    check_integer,
    check_memory,
    check_number,
    convert_to_floats,
)
from sssuperpca.datasets.cohort import Cohort, simulate_exponential_outcome
from sssuperpca.datasets.radiomics import make_radiomics

__all__ = ["make_paper_simulation"]

# Beyond this log hazard, a survival time would leave the range of floating-point numbers.
MAX_LOG_HAZARD = 300


def make_paper_simulation(
    table: Any = None,
    n_samples: int = 200,
    n_informative: int = 5,
    *,
    n_features: int = 3000,
    effect_sd: float = 3.0,
    censored: float = 0.35,
    random_state: Seed = None,
) -> Cohort:
    """Simulate standard normal features with the correlations of `table`, as Yan et al. (2020).

    Parameters
    ----------
    table : array-like of shape (n_rows, n_columns), optional
        The source of the correlations; by default a table from `make_radiomics`. With fewer than
        `n_features` columns it is repeated in independent copies, and with more a random subset is
        used. Missing values are imputed by the median, and constant columns are dropped.
    n_samples : int, default=200
        The number of patients.
    n_informative : int, default=5
        The number of randomly chosen features with an effect.
    n_features : int, default=3000
        The number of features.
    effect_sd : float, default=3.0
        The standard deviation of the normally distributed log hazard ratios.
    censored : float, default=0.35
        The expected fraction of censored patients, under uniform censoring.
    random_state : int, Generator, RandomState or None
        The random seed.

    Returns
    -------
    Cohort
        The cohort, with exponential event times.
    """
    n_samples = check_integer("n_samples", n_samples, 2)
    n_features = check_integer("n_features", n_features, 1)
    n_informative = check_integer("n_informative", n_informative, 0, n_features)
    effect_sd = check_number("effect_sd", effect_sd, 0)
    check_memory(24 * n_samples * n_features, "This simulation")
    rng = make_rng(random_state)

    root = _factorize_correlation(
        make_radiomics(random_state=rng).X if table is None else table, n_features, rng
    )
    widths = [
        min(root.shape[1], n_features - start) for start in range(0, n_features, root.shape[1])
    ]
    X = np.hstack([rng.normal(size=(n_samples, len(root))) @ root[:, :width] for width in widths])
    informative = np.sort(rng.choice(n_features, n_informative, replace=False))
    risk = X[:, informative] @ rng.normal(0, effect_sd, n_informative)
    if np.abs(risk).max() > MAX_LOG_HAZARD:
        raise ValueError("The log hazards are too large. Lower effect_sd or n_informative.")

    names = [f"x{k}" for k in range(n_features)]
    y = simulate_exponential_outcome(risk, censored, rng)
    return Cohort(pd.DataFrame(X, columns=names), y, risk, [names[k] for k in informative])


def _factorize_correlation(table: Any, max_columns: int, rng: np.random.Generator) -> Floats:
    """R, no larger than the table, such that R'R is the correlation matrix of its columns."""
    values = convert_to_floats("table", table)
    if values.ndim != 2 or 0 in values.shape:
        raise ValueError(f"table must be patients x features; its shape is {values.shape}.")
    values = np.where(np.isfinite(values), values, np.nan)
    scaled = standardize_columns(
        np.where(np.isnan(values), compute_column_quantiles(values, [0.5]), values), ddof=0
    )
    if not scaled.varies.any():
        raise ValueError("table has no column that varies.")
    columns = np.sort(rng.permutation(np.flatnonzero(scaled.varies))[:max_columns])
    root = scaled.values[:, columns] / np.sqrt(len(values))
    return np.asarray(np.linalg.qr(root, mode="r")) if len(root) > len(columns) else root
