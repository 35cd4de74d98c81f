"""Least squares on a few predictors, for one response or very many."""

from dataclasses import dataclass

import numpy as np

from sssuperpca._utils.scaling import invert_nonzero
from sssuperpca._utils.types import Floats

# A predictor is aliased if its residual on the earlier ones has at most this relative norm.
ALIASING_TOLERANCE = 1e-7


def orthonormalize_rows(rows: Floats) -> Floats:
    """Gram-Schmidt down the second last axis. A row that earlier ones explain becomes 0."""
    basis = rows * invert_nonzero(np.linalg.norm(rows, axis=-1, keepdims=True))
    for k in range(1, basis.shape[-2]):
        earlier = basis[..., :k, :]
        row = basis[..., k : k + 1, :]
        # The second pass removes the rounding error of the first.
        for _ in range(2):
            row -= row @ earlier.mT @ earlier
        length = np.linalg.norm(row, axis=-1, keepdims=True)
        row *= invert_nonzero(length * (length > ALIASING_TOLERANCE))
    return basis


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """`unit_variances` are the coefficients' at a residual variance of 1. Aliased ones are NaN."""

    coef: Floats
    residuals: Floats
    unit_variances: Floats
    rank: int

    @classmethod
    def fit(cls, X: Floats, y: Floats) -> LeastSquares:
        """Regress `y`, a vector or a matrix of responses, on `X` without an intercept."""
        basis = orthonormalize_rows(X.T)
        used = basis.any(axis=1)
        basis = basis[used]
        coef = np.full((X.shape[1], *y.shape[1:]), np.nan)
        effects = basis @ y
        inverse = np.linalg.inv(np.triu(basis @ X[:, used]))
        coef[used] = inverse @ effects
        variances = np.full(X.shape[1], np.nan)
        variances[used] = (inverse * inverse).sum(axis=1)
        # The fitted values take the memory order of y, which halves the time to subtract them.
        residuals = (effects.T @ basis).T if y.flags.f_contiguous else basis.T @ effects
        return cls(coef, np.subtract(y, residuals, out=residuals), variances, len(basis))
