"""Names for the array types."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type SurvArray = NDArray[np.void]
type Seed = int | np.random.Generator | np.random.RandomState | None
# A feature's column name, or its index in an array.
type Name = str | int
