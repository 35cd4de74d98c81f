"""Resampling weight matrices for `cvrisk` and `stabsel`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sssuperpca._utils.types import Floats, Indices
from sssuperpca._utils.validation import (
    check_choice,
    check_integer,
    check_memory,
    check_number,
    check_vector,
    check_weights,
    convert_to_floats,
    raise_for_invalid_rows,
)
from sssuperpca.preprocessing.categories import convert_to_categorical
from sssuperpca.r._random import get_random_state, sample


def cv(
    weights: ArrayLike,
    type: str = "bootstrap",
    B: int | None = None,
    prob: float | None = None,
    strata: ArrayLike | None = None,
) -> Floats:
    """Draw case weights for bootstrap, k-fold or subsampling cross-validation.

    Parameters
    ----------
    weights : array-like of shape (n_rows,)
        Case weights of the model, as returned by `model_weights`.
    type : {"bootstrap", "kfold", "subsampling"}, default="bootstrap"
        Resampling scheme.
    B : int, optional
        Number of folds. The default is 10 for "kfold" and 25 otherwise.
    prob : float, optional
        Fraction of rows that "subsampling" keeps. The default is 0.5.
    strata : array-like of shape (n_rows,), optional
        Stratum label of each row. Rows are sampled within each stratum.

    Returns
    -------
    ndarray of shape (n_rows, B)
        Case weights of each fold. A row with weight 0 is held out.
    """
    fold_type = check_choice("type", type, ("bootstrap", "kfold", "subsampling"))
    case_weights = check_vector("weights", weights)
    check_weights("weights", case_weights, len(case_weights))
    n_folds = (10 if fold_type == "kfold" else 25) if B is None else check_integer("B", B, 1)
    if prob is not None and fold_type != "subsampling":
        raise ValueError(f'prob applies only to type="subsampling"; got type={fold_type!r}.')
    fraction = 0.5 if prob is None else check_number("prob", prob, 0, 1, above=True, below=True)
    check_memory(32 * len(case_weights) * n_folds, "Drawing these folds")
    draw_folds: Callable[[Floats], Any] = {
        "bootstrap": lambda values: _draw_bootstrap_weights(values, n_folds),
        "kfold": lambda values: _draw_kfold_masks(len(values), n_folds) * values[:, np.newaxis],
        "subsampling": lambda values: (
            _draw_subsample_masks(len(values), n_folds, fraction) * values[:, np.newaxis]
        ),
    }[fold_type]
    if strata is None:
        return draw_folds(case_weights).astype(np.float64, copy=False)
    folds = np.empty((len(case_weights), n_folds))
    for rows in _group_rows_by_stratum(strata, len(case_weights)):
        folds[rows] = draw_folds(case_weights[rows])
    return folds


def subsample(weights: ArrayLike, B: int = 100, strata: ArrayLike | None = None) -> Floats:
    """Draw half-samples for stability selection.

    Parameters
    ----------
    weights : array-like of shape (n_rows,)
        Case weights of the model, as returned by `model_weights`.
    B : int, default=100
        Number of half-samples.
    strata : array-like of shape (n_rows,), optional
        Stratum label of each row. Rows are sampled within each stratum.

    Returns
    -------
    ndarray of shape (n_rows, B)
        Case weights. Each column keeps half of the rows of each stratum.
    """
    return cv(weights, "subsampling", B, strata=strata)


def check_folds(folds: Any, n_rows: int) -> Floats:
    """Validate `folds` of shape (n_rows, n_folds), and return its transpose."""
    values = convert_to_floats("folds", folds)
    if values.ndim != 2 or len(values) != n_rows or not values.size:
        raise ValueError(f"folds must be {n_rows:,} rows x folds; its shape is {values.shape}.")
    raise_for_invalid_rows(
        ~(np.isfinite(values) & (values >= 0)).all(axis=1), "folds is negative or missing"
    )
    if not (has_rows := values.any(axis=0)).all():
        raise ValueError(f"Column {np.argmin(has_rows)} of folds has no positive weight.")
    return np.ascontiguousarray(values.T)


def _group_rows_by_stratum(strata: Any, n_rows: int) -> list[Indices]:
    if np.shape(strata) != (n_rows,):
        raise ValueError(f"strata has shape {np.shape(strata)}, for {n_rows:,} weights.")
    codes = convert_to_categorical(pd.Series(strata)).codes
    raise_for_invalid_rows(codes < 0, "strata is missing")
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)


def _draw_bootstrap_weights(weights: Floats, n_folds: int) -> Any:
    if not weights.any():
        return np.zeros((len(weights), n_folds))
    random_state = get_random_state()
    return np.column_stack(
        [random_state.draw_multinomial(len(weights), weights) for _ in range(n_folds)]
    )


def _draw_kfold_masks(n_rows: int, n_folds: int) -> Any:
    if not 2 <= n_folds <= n_rows:
        raise ValueError(
            f"B must be from 2 to {n_rows}, the number of rows per stratum; got {n_folds}."
        )
    fold_indices = np.minimum(np.arange(n_rows) // (n_rows // n_folds), n_folds - 1)
    return fold_indices[sample(n_rows), np.newaxis] != np.arange(n_folds)


def _draw_subsample_masks(n_rows: int, n_folds: int, fraction: float) -> Any:
    n_held_out = n_rows - math.floor(n_rows * fraction)
    random_state = get_random_state()
    return np.array(
        [random_state.draw_indices(n_rows, n_rows, False) >= n_held_out for _ in range(n_folds)]
    ).T[sample(n_rows)]
