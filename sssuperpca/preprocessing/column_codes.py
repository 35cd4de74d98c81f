"""Represent columns of any type as one float matrix, for checks that compare values."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats, Indices, Mask


def find_numeric_columns(table: pd.DataFrame) -> Mask:
    """Return which columns have a real or boolean dtype, including nullable and Arrow dtypes."""
    return np.array([dtype.kind in "fiub" for dtype in table.dtypes.tolist()], dtype=np.bool_)


def encode_levels(column: pd.Series) -> Floats:
    """Return codes from 1 in order of first occurrence, and NaN for missing values."""
    codes, _ = pd.factorize(column)
    return np.where(codes < 0, np.nan, codes + 1.0)


def encode_columns(
    table: pd.DataFrame, encode: Callable[[pd.Series], Floats] = encode_levels
) -> Floats:
    """Return the table as floats, perhaps as a view. `encode` converts non-numeric columns."""
    is_numeric = find_numeric_columns(table)
    if is_numeric.all():
        return table.to_numpy(np.float64, na_value=np.nan)
    values = np.empty(table.shape, order="F")
    values[:, is_numeric] = table.loc[:, is_numeric].to_numpy(np.float64, na_value=np.nan)
    for index in np.flatnonzero(~is_numeric).tolist():
        values[:, index] = encode(table.iloc[:, index])
    return values


def sample_indices(count: int, limit: int) -> Indices:
    """Return at most `limit` evenly spaced indices below `count`."""
    return np.linspace(0, count - 1, min(count, limit)).astype(np.intp)
