# Which columns outside the model have a score beyond their threshold, without scoring them all.
#
# Each column's score is stored at one of the last few residuals, r0. If the current residual is
# r = a r0 + d, then |x.r| <= |a| |x.r0| + |x| |d|, so only the columns whose bound reaches the
# threshold are scored again. No solution is accepted without such an exact scan.

cdef enum:
    MAX_SNAPSHOTS = 32
# Columns this near their threshold are watched at every iteration.
cdef double WATCH_FRACTION = 0.97
# A column is seldom aligned with d, so an inexact scan uses this fraction of the bound's last term.
cdef double HEURISTIC_BOUND_FACTOR = 0.2
# Scores that agree to this share are equal, and the first column is selected.
cdef double TIE_TOLERANCE = 1e-12


cdef class Screen:
    cdef Columns columns
    cdef const double[::1] l1, std
    cdef double[::1] score, unit, current_score
    cdef double[:, ::1] snapshots
    cdef double[MAX_SNAPSHOTS] squares, parallel_factor, orthogonal_norm
    cdef unsigned char[::1] snapshot_index, is_inactive
    cdef Py_ssize_t[::1] watched
    cdef Py_ssize_t n_watched, n_scans, depth

    def __init__(self, Columns columns, sets, l1, std):
        self.columns, self.l1, self.std = columns, l1, std
        self.score, self.current_score = np.zeros((2, columns.p))
        self.unit = sets.restore_order(np.sqrt(sets.weight.sum() / sets.weight))
        self.depth = min(2 + columns.p // 100, MAX_SNAPSHOTS)
        self.snapshots = np.empty((self.depth, columns.n))
        self.snapshot_index = np.zeros(columns.p, dtype=np.uint8)
        self.is_inactive = (std > 0).astype(np.uint8)
        self.watched = np.empty(columns.p, dtype=np.intp)

    cdef Py_ssize_t take_snapshot(self, const double* residual) noexcept nogil:
        cdef Py_ssize_t slot = self.n_scans % self.depth, n = self.columns.n, i, s
        cdef double* snapshot = &self.snapshots[slot, 0]
        cdef double product
        for i in range(n):
            snapshot[i] = residual[i] * self.unit[i]
        cdef double square = dot(snapshot, snapshot, n)
        self.squares[slot] = square
        self.n_scans += 1
        for s in range(min(self.n_scans, self.depth)):
            product = dot(snapshot, &self.snapshots[s, 0], n)
            self.parallel_factor[s] = fabs(product) / self.squares[s] if product else 0
            self.orthogonal_norm[s] = sqrt(
                max(square - self.parallel_factor[s] * fabs(product), 0) + TIE_TOLERANCE * square
            )
        # Scores stored at the overwritten snapshot no longer give a bound.
        self.orthogonal_norm[slot] = 1e300
        return slot

    cdef int scan_columns(self, const double* residual, double penalty, bint exact) except -1 nogil:
        """Watch the columns near or beyond their threshold; unless `exact`, some may be missed."""
        cdef Py_ssize_t slot = self.take_snapshot(residual), j, s, k, count = 0
        cdef double bound, bound_factor = 1 if exact else HEURISTIC_BOUND_FACTOR
        for j in range(self.columns.p):
            s = self.snapshot_index[j]
            bound = (
                self.parallel_factor[s] * fabs(self.score[j])
                + bound_factor * self.orthogonal_norm[s] * self.std[j]
            )
            self.watched[count] = j
            count += (bound >= penalty * self.l1[j]) & self.is_inactive[j]
        self.n_watched = count
        self.rescore_watched(residual)
        self.n_watched = 0
        for k in range(count):
            j = self.watched[k]
            self.score[j], self.snapshot_index[j] = self.current_score[k], <unsigned char>slot
            if fabs(self.score[j]) > WATCH_FRACTION * penalty * self.l1[j]:
                self.watched[self.n_watched], self.current_score[self.n_watched] = j, self.score[j]
                self.n_watched += 1
        return 0

    cdef int rescore_watched(self, const double* residual) except -1 nogil:
        return self.columns.multiply_columns(
            &self.watched[0], self.n_watched, residual, &self.current_score[0]
        )

    cdef Py_ssize_t find_worst_violator(self, double penalty) noexcept nogil:
        """The index in `watched` of the score furthest beyond its threshold, or -1."""
        cdef Py_ssize_t k, j, found = -1
        cdef double max_ratio = penalty
        for k in range(self.n_watched):
            j = self.watched[k]
            if (
                self.is_inactive[j]
                and fabs(self.current_score[k]) > max_ratio * self.l1[j] * (1 + TIE_TOLERANCE)
            ):
                found, max_ratio = k, fabs(self.current_score[k]) / self.l1[j]
        return found

    cdef void release_column(self, Py_ssize_t j) noexcept nogil:
        """Column j has left the model, and its score is unknown."""
        self.is_inactive[j] = True
        self.score[j] = 1e300
