"""The order of a categorical column's levels, and its dummy coding."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sssuperpca._utils.types import Floats

MISSING_LEVEL = "(missing)"


def sort_levels[Level](levels: Iterable[Level]) -> list[Level]:
    """Sort strings as R does in an English locale (a, A, b, B), after any other values."""
    values = list(levels)
    strings = [value for value in values if isinstance(value, str)]
    strings.sort(key=lambda string: (string.casefold(), string.swapcase()))
    return [*(value for value in values if not isinstance(value, str)), *strings]


def convert_to_categorical(values: pd.Series) -> pd.Categorical:
    """Convert as R's `factor` does. A column that is already categorical keeps its own order."""
    categorical = pd.Categorical(values)
    if isinstance(values.dtype, pd.CategoricalDtype):
        return categorical
    levels = categorical.categories.tolist()
    ordered = sort_levels(levels)
    return categorical if ordered == levels else categorical.reorder_categories(ordered)


def encode_indicators(codes: NDArray[np.integer], level_codes: Sequence[int]) -> Floats:
    """Return a 0/1 column for each of `level_codes`. Rows whose code is -1 (missing) are NaN."""
    column = codes[:, np.newaxis]
    return np.where(column < 0, np.nan, column == np.asarray(level_codes))
