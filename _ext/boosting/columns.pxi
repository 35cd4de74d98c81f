# The in-bag rows of the caller's matrix: centred, and multiplied by the root of their weight.
#
# They may also be reduced to their residuals from an orthonormal `basis`, one vector a row.
# The matrix is never copied. Recently used columns are kept in a cache.

cdef enum:
    CACHE_BYTES = 1 << 26

# A residual norm below this fraction of the column's norm is rounding error.
cdef double MIN_RELATIVE_RESIDUAL = 1e-7


@cython.final
cdef class Columns:
    cdef const double[:, :] X
    cdef const double[:, ::1] basis
    cdef const double[::1] center, root_weight
    cdef const Py_ssize_t[::1] rows
    cdef Py_ssize_t n, p, next_slot
    cdef bint weighted, skip_constant
    cdef double[::1] norm
    cdef double[:, ::1] cache
    cdef Py_ssize_t[::1] slot_by_column, column_by_slot

    def __init__(self, X, center, rows, root_weight, basis, bint skip_constant):
        self.basis = basis
        self.X, self.center, self.rows, self.root_weight = X, center, rows, root_weight
        self.n, self.p = len(rows), X.shape[1]
        self.weighted, self.skip_constant = (root_weight != 1).any(), skip_constant
        self.norm = np.empty(self.p)
        n_slots = max(min(self.p, 2048, CACHE_BYTES // (8 * self.n)), 1)
        self.cache = allocate_aligned_rows(n_slots, self.n, np.float64)
        self.slot_by_column, self.column_by_slot = (
            np.full(self.p, -1, np.intp), np.full(n_slots, -1, np.intp)
        )

    cdef double gather_column(self, Py_ssize_t column, Output values) noexcept nogil:
        """Fill `values` and return their norm, which is 0 for a column to be ignored."""
        cdef const char* base = <const char*>&self.X[0, column]
        cdef const Py_ssize_t* rows = &self.rows[0]
        cdef Input root_weight = &self.root_weight[0]
        cdef Py_ssize_t stride = self.X.strides[0], i
        cdef double center = self.center[column], norm, residual
        for i in range(self.n):
            values[i] = (<const double*>(base + rows[i] * stride))[0] - center
        i = 1
        while self.skip_constant and i < self.n and values[i] == values[0]:
            i += 1
        if self.skip_constant and i == self.n:
            return 0
        if self.weighted:
            for i in range(self.n):
                values[i] *= root_weight[i]
        norm = sqrt(dot(values, values, self.n))
        if self.basis.shape[0] == 0:
            return norm
        for i in range(self.basis.shape[0]):
            add_scaled(values, -dot(values, &self.basis[i, 0], self.n), &self.basis[i, 0], self.n)
        residual = sqrt(dot(values, values, self.n))
        return residual if residual > MIN_RELATIVE_RESIDUAL * norm else 0

    cdef inline const double* get_column(self, Py_ssize_t column) noexcept nogil:
        """A column's values, valid until the next call."""
        if self.slot_by_column[column] < 0:
            if self.column_by_slot[self.next_slot] >= 0:
                self.slot_by_column[self.column_by_slot[self.next_slot]] = -1
            self.slot_by_column[column], self.column_by_slot[self.next_slot] = (
                self.next_slot, column
            )
            self.norm[column] = self.gather_column(column, &self.cache[self.next_slot, 0])
            self.next_slot = (self.next_slot + 1) % self.cache.shape[0]
        return &self.cache[self.slot_by_column[column], 0]

    cdef void add_column(self, Output f, double coef, Py_ssize_t column) noexcept nogil:
        cdef Input values = self.get_column(column), root_weight = &self.root_weight[0]
        cdef Py_ssize_t i
        if not self.weighted:
            add_scaled(f, coef, values, self.n)
            return
        for i in range(self.n):
            f[i] += coef * values[i] / root_weight[i]
