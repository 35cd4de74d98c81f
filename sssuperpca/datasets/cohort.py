"""A simulated cohort, and the outcomes that the simulators share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from sssuperpca._utils.types import Floats, SurvArray
from sssuperpca._utils.validation import check_number
from sssuperpca.core.survival.target import Surv


@dataclass(frozen=True, eq=False)
class Cohort:
    """A simulated cohort with its true model.

    Parameters
    ----------
    X : DataFrame of shape (n_samples, n_features)
        The features.
    y : structured array of shape (n_samples,)
        The survival target, from `Surv`.
    risk : ndarray of shape (n_samples,)
        The true log relative hazards.
    informative : list of str or list of tuple of str
        The features, or terms, that determine `risk`.
    """

    X: pd.DataFrame
    y: SurvArray
    risk: Floats
    informative: list[str] | list[tuple[str, ...]]


def simulate_exponential_outcome(
    risk: Floats, censored: float, rng: np.random.Generator, mean_time: float = 1.0
) -> SurvArray:
    """Draw exponential times, with uniform censoring of the expected fraction `censored`."""
    censored = check_number("censored", censored, 0, 1, below=True)
    time = mean_time * rng.exponential(size=len(risk)) * np.exp(-risk)
    if censored == 0:
        return Surv(time, np.ones(len(time), dtype=np.bool_))

    def compute_excess_censoring(log_end: float) -> float:
        return float(np.minimum(time / np.exp(log_end), 1).mean() - censored)

    end = np.exp(
        brentq(compute_excess_censoring, np.log(time.min()) - 1, np.log(time.max() / censored) + 1)
    )
    follow_up = rng.uniform(0, end, len(time))
    return Surv(np.minimum(time, follow_up), time <= follow_up)
