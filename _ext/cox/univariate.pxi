# One Cox model per column, TILE_SIZE columns at a time.
#
# The risk-set sums are sequential in the rows, so the vector lanes run across columns. Each
# tile is gathered from the caller's matrix in time order, so that matrix is never copied.

import numpy as np

from libc.math cimport INFINITY, fabs, sqrt

from risk_sets cimport (
    EnteringRows, RiskSetsView, borrow_risk_sets, compute_relative_risks, get_entering_rows
)
from vector cimport Input, Output, exp

cdef enum:
    TILE_SIZE = 32
    MAX_NEWTON_STEPS = 40


cdef void gather_tile(
    const double[:, :] X, const Py_ssize_t[::1] rows, Py_ssize_t start, Output tile
) noexcept nogil:
    """Copy a tile, minus its last row, which is in every risk set. Constant columns become 0."""
    cdef Py_ssize_t n = rows.shape[0], width = min(<Py_ssize_t>TILE_SIZE, X.shape[1] - start), i, k
    cdef double origin[TILE_SIZE]
    cdef Input row
    for k in range(TILE_SIZE):
        origin[k] = X[rows[n - 1], start + min(k, width - 1)]
    for i in range(n):
        if width == TILE_SIZE and X.strides[1] == sizeof(double):
            row = &X[rows[i], start]
            for k in range(TILE_SIZE):
                tile[i * TILE_SIZE + k] = row[k] - origin[k]
        else:
            for k in range(TILE_SIZE):
                tile[i * TILE_SIZE + k] = X[rows[i], start + min(k, width - 1)] - origin[k]


cdef inline void differentiate_tile(
    const RiskSetsView* sets, Input tile, Input risk, const double* coef,
    Output score, Output information,
) noexcept nogil:
    """Each column's score and information at its coefficient, or at 0 if coef is NULL."""
    cdef double sums[3][TILE_SIZE]
    cdef double tied[3][TILE_SIZE]
    cdef double relative[TILE_SIZE]
    cdef Py_ssize_t row, term, k
    cdef EnteringRows rows
    cdef double tie_fraction, inverse, mean, weight
    cdef bint splits_ties = False
    cdef Input x
    for k in range(TILE_SIZE):
        sums[0][k] = sums[1][k] = sums[2][k] = score[k] = information[k] = 0
        tied[0][k] = tied[1][k] = tied[2][k] = 0
    for term in range(sets.n_terms - 1, -1, -1):
        tie_fraction = sets.fraction[term]
        rows = get_entering_rows(sets, term)
        if rows.end > rows.start:
            splits_ties = tie_fraction > 0
            if splits_ties:
                for k in range(TILE_SIZE):
                    tied[0][k] = tied[1][k] = tied[2][k] = 0
        for row in range(rows.end - 1, rows.start - 1, -1):
            x = tile + row * TILE_SIZE
            weight = risk[row]
            if coef == NULL:
                for k in range(TILE_SIZE):
                    relative[k] = weight
            else:
                for k in range(TILE_SIZE):
                    relative[k] = weight * exp(coef[k] * x[k])
            weight = sets.event_weight[row]
            for k in range(TILE_SIZE):
                sums[0][k] += relative[k]
                sums[1][k] += relative[k] * x[k]
                sums[2][k] += relative[k] * x[k] * x[k]
                score[k] += weight * x[k]
            if splits_ties and row < rows.tied_end:
                for k in range(TILE_SIZE):
                    tied[0][k] += relative[k]
                    tied[1][k] += relative[k] * x[k]
                    tied[2][k] += relative[k] * x[k] * x[k]
        weight = sets.term_weight[term]
        for k in range(TILE_SIZE):
            inverse = 1 / (sums[0][k] - tie_fraction * tied[0][k])
            mean = (sums[1][k] - tie_fraction * tied[1][k]) * inverse
            score[k] -= weight * mean
            information[k] += weight * (
                (sums[2][k] - tie_fraction * tied[2][k]) * inverse - mean * mean
            )


cdef void fit_tile(
    const RiskSetsView* sets, Input tile, Input risk, Output coef, Output information,
    Output remaining_step
) noexcept nogil:
    """Newton steps kept inside a bracket of the score's root, which needs no logarithms."""
    cdef double score[TILE_SIZE]
    cdef double max_abs[TILE_SIZE]
    cdef double low[TILE_SIZE]
    cdef double high[TILE_SIZE]
    cdef Py_ssize_t i, k
    cdef double target
    cdef bint moved
    for k in range(TILE_SIZE):
        coef[k] = max_abs[k] = 0
        remaining_step[k] = INFINITY
    for i in range(sets.n_rows):
        for k in range(TILE_SIZE):
            max_abs[k] = max(max_abs[k], fabs(tile[i * TILE_SIZE + k]))
    for k in range(TILE_SIZE):
        high[k] = 600 / max_abs[k] if max_abs[k] else 0
        low[k] = -high[k]
    differentiate_tile(sets, tile, risk, NULL, score, information)
    for i in range(MAX_NEWTON_STEPS):
        moved = False
        for k in range(TILE_SIZE):
            if remaining_step[k] == 0 or not information[k] > 1e-12 * max_abs[k] * max_abs[k]:
                continue
            remaining_step[k] = score[k] / information[k]
            if fabs(remaining_step[k]) * max_abs[k] < 1e-8:
                coef[k] += remaining_step[k]
                remaining_step[k] = 0
                continue
            if score[k] > 0:
                low[k] = coef[k]
            else:
                high[k] = coef[k]
            target = coef[k] + min(max(remaining_step[k], -10 / max_abs[k]), 10 / max_abs[k])
            if i >= 8 and fabs(remaining_step[k]) * max_abs[k] > 10:
                target = coef[k] + remaining_step[k]
            coef[k] = target if low[k] < target < high[k] else 0.5 * (low[k] + high[k])
            moved = True
        if not moved:
            return
        differentiate_tile(sets, tile, risk, coef, score, information)


def compute_univariate(const double[:, :] X, sets, const double[::1] offset, bint fit):
    """Three rows, with an entry per column of X.

    With `fit`: the coefficient, the root of its information, and the step not taken.
    Without: the score and the root of the information at 0.
    """
    cdef RiskSetsView view = borrow_risk_sets(sets)
    cdef const Py_ssize_t[::1] rows = sets.order
    cdef Py_ssize_t p = X.shape[1], start = 0, j
    result = np.zeros((3, p + TILE_SIZE))
    cdef double[:, ::1] out = result
    cdef double[::1] tile = np.empty(view.n_rows * TILE_SIZE), risk = np.empty(view.n_rows)
    with nogil:
        compute_relative_risks(&view, &offset[0], &risk[0])
        while start < p:
            gather_tile(X, rows, start, &tile[0])
            if fit:
                fit_tile(&view, &tile[0], &risk[0], &out[0, start], &out[1, start], &out[2, start])
            else:
                differentiate_tile(&view, &tile[0], &risk[0], NULL, &out[0, start], &out[1, start])
            start += TILE_SIZE
        for j in range(p):
            out[1, j] = sqrt(max(out[1, j], 0))
    return result[:, :p]
