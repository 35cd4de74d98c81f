"""Argument checks and warnings that the metrics share."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sssuperpca._utils.alignment import align_rows, check_recorded_order, get_row_labels
from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import (
    FitWarning,
    convert_to_floats,
    raise_for_invalid_rows,
)


def align_to_outcome(name: str, values: Any, y: Any) -> Any:
    """Reorder `values` to the index labels of `y`, if both have labels."""
    check_recorded_order("y", y, get_row_labels(values), name)
    return align_rows(name, values, get_row_labels(y), "y")


def check_patient_time_matrix(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Return `values` as a finite matrix of `shape`. A vector is accepted for one time."""
    matrix = convert_to_floats(name, values)
    if matrix.ndim == 1 and shape[1] == 1:
        matrix = matrix[:, np.newaxis]
    if matrix.shape != shape:
        raise ValueError(f"{name} must be patients x times, {shape}; its shape is {matrix.shape}.")
    raise_for_invalid_rows(~np.isfinite(matrix).all(axis=1), f"{name} is missing or infinite")
    return matrix


def warn_undefined(message: str, stacklevel: int = 3) -> None:
    """Warn that a metric is NaN, at the line that called the metric."""
    warnings.warn(message, FitWarning, stacklevel=stacklevel)
