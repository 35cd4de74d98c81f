"""Sparse storage of the solutions along a sequence of penalties."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sssuperpca._utils.types import Floats, Indices


@dataclass(frozen=True, eq=False)
class RegularizationPath:
    """The solutions at the penalties that were reached, in the solver's own coordinates."""

    sparse: tuple[Floats, Indices, Indices]
    log_likelihoods: Floats
    width: int
    exceeded_max_size: bool = False

    def __len__(self) -> int:
        return self.log_likelihoods.shape[1]

    @property
    def sizes(self) -> Indices:
        return np.diff(self.sparse[2])

    def __getitem__(self, step: int) -> Floats:
        values, columns, ends = self.sparse
        solution = np.zeros(self.width)
        span = slice(ends[step], ends[step + 1])
        solution[columns[span]] = values[span]
        return solution

    def truncate(self, count: int) -> RegularizationPath:
        values, columns, ends = self.sparse
        sparse = values[: ends[count]], columns[: ends[count]], ends[: count + 1]
        return RegularizationPath(sparse, self.log_likelihoods[:, :count], self.width)

    def to_sparse_matrix(self) -> csr_array:
        return csr_array(self.sparse, shape=(len(self), self.width))
