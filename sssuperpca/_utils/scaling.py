"""Column statistics for wide tables, computed in cache-sized blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sssuperpca._utils.parallel import check_cancelled
from sssuperpca._utils.types import Floats, Indices, Mask

BLOCK_CELLS = 2**16
# A standard deviation below this fraction of a column's mean is rounding error.
RELATIVE_ROUNDING_ERROR = 8 * np.finfo(np.float64).eps


def iterate_column_blocks(X: NDArray[Any], cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Yield column slices of about `cells` values, checking for cancellation between them."""
    width = max(32, cells // max(1, len(X)) // 32 * 32)
    for start in range(0, X.shape[1], width):
        check_cancelled()
        yield slice(start, start + width)


def invert_nonzero(values: Floats) -> Floats:
    """1 / values, and 0 where they are 0."""
    return np.divide(1.0, values, out=np.zeros_like(values), where=values != 0)


@dataclass(frozen=True, eq=False)
class Standardized:
    """Columns with mean 0 and standard deviation 1. A constant one is all 0, with scale 0."""

    values: Floats
    center: Floats
    scale: Floats

    @property
    def varies(self) -> Mask:
        """The mask of non-constant columns."""
        return self.scale > 0

    def unscale_coefficients(self, coef: Floats) -> Floats:
        """Convert coefficients per standard deviation to coefficients per original unit."""
        return coef * invert_nonzero(self.scale)


def standardize_columns(
    X: Floats,
    weights: Floats | None = None,
    *,
    ddof: int = 1,
    column_indices: Indices | None = None,
) -> Standardized:
    """Centre and scale a copy of `X`, with contiguous columns.

    The result is bit-identical for either memory order of `X`, and for equal columns.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        The features.
    weights : ndarray of shape (n_samples,), optional
        Case weights.
    ddof : int, default=1
        Subtracted from the total weight in the denominator of the variance.
    column_indices : ndarray of int, optional
        The columns to copy; by default all.

    Returns
    -------
    Standardized
        The values, with each column's mean and standard deviation.
    """
    n_rows = len(X)
    n_columns = X.shape[1] if column_indices is None else len(column_indices)
    values = np.empty((n_columns, n_rows))
    center = np.empty(n_columns)
    scale = np.empty(n_columns)
    total_weight = n_rows if weights is None else weights.sum()

    def sum_weighted(block: Floats) -> Floats:
        return block.sum(axis=1) if weights is None else (block * weights).sum(axis=1)

    for block in iterate_column_blocks(values.T):
        columns = values[block]
        columns[:] = X[:, block if column_indices is None else column_indices[block]].T
        origin = columns[:, 0 if weights is None else np.argmax(weights)].copy()
        # Subtracting one row first makes a constant column exactly 0, and a shifted one exact.
        columns -= origin[:, np.newaxis]
        mean = sum_weighted(columns) / total_weight
        columns -= mean[:, np.newaxis]
        center[block] = origin + mean
        deviation = np.sqrt(
            sum_weighted(columns * columns)
            / (total_weight - ddof if total_weight > ddof else total_weight)
        )
        scale[block] = np.where(
            deviation > RELATIVE_ROUNDING_ERROR * np.abs(center[block]), deviation, 0
        )
        columns *= invert_nonzero(scale[block])[:, np.newaxis]
    return Standardized(values.T, center, scale)


def compute_column_quantiles(X: Floats, levels: Sequence[float]) -> Floats:
    """Levels x columns of interpolated quantiles, ignoring NaN; 0 for an empty column."""
    quantiles = np.empty((len(levels), X.shape[1]))
    for block in iterate_column_blocks(X):
        ordered = np.array(X[:, block].T, order="C")
        ordered.sort(axis=1)
        last = np.full(len(ordered), len(X) - 1)
        has_missing = np.isnan(ordered[:, -1])
        last[has_missing] = np.maximum(
            np.count_nonzero(~np.isnan(ordered[has_missing]), axis=1) - 1, 0
        )
        position = np.multiply.outer(levels, last)
        columns = np.arange(len(ordered))
        below = position.astype(np.intp)
        low = ordered[columns, below]
        high = ordered[columns, np.minimum(below + 1, last)]
        quantiles[:, block] = low + (position - below) * (high - low)
    return np.nan_to_num(quantiles, copy=False)
