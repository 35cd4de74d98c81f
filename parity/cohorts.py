"""Cohorts for the parity tests."""

import numpy as np
import pytest

from sssuperpca import Surv
from sssuperpca._utils.scaling import standardize_columns
from tests.cohorts import make_cohort

parametrize_cohort_kind = pytest.mark.parametrize("kind", ["untied", "tied", "lung1"])


def simulate_cohort(seed, n=60, p=5, **options):
    """Simulate a cohort with times in days: mboost cannot start from a negative log time."""
    X, y = make_cohort(seed, n, p, **options)
    return X, Surv(365 * (y["time"] + options.get("tied", False)), y["event"])


def load_cohort(kind, request, n=60, p=5, real_columns=slice(None)):
    """Return a simulated cohort of the given size, or standardised columns of lung1."""
    if kind != "lung1":
        return simulate_cohort(1, n, p, tied=kind == "tied", correlation=0.3)
    lung1 = request.getfixturevalue("lung1")
    return np.array(standardize_columns(lung1.X.to_numpy()[:, real_columns]).values), lung1.y


def align_proportional_columns(X, actual, expected):
    """Return the path `actual`, with R's column wherever the two columns are proportional."""
    if len(actual) != len(expected):
        return actual
    unit_columns = standardize_columns(X).values / np.sqrt(len(X) - 1)
    first = unit_columns[:, actual]
    second = unit_columns[:, expected.astype(int)]
    distance = np.minimum(*(np.linalg.norm(first + sign * second, axis=0) for sign in (1, -1)))
    return np.where(distance < 1e-12, expected, actual)
