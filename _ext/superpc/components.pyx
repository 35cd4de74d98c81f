"""The leading eigenvectors of a Gram matrix that grows with each set of features.

Lanczos' method needs a few dozen products with the matrix, where LAPACK reduces all of it.
Each new direction is made orthogonal to all earlier ones, so no eigenvalue appears twice.
"""

import numpy as np

from libc.math cimport fabs, sin, sqrt
from scipy.linalg.cython_blas cimport dgemm, dgemv, dsymv, dsyrk
from scipy.linalg.cython_lapack cimport dstevx

from vector cimport Input, Output, add_scaled, dot, sum_values

cdef enum:
    MAX_STEPS = 500
    FIRST_CHECK = 12

# An eigenvector is accepted when its residual is this small relative to its eigenvalue.
cdef double TOLERANCE = 1e-12
# A new direction this short relative to the trace is rounding error.
cdef double BREAKDOWN_TOLERANCE = 1e-14


def gather_features(
    const double[:, ::1] features, const Py_ssize_t[::1] feature_indices,
    const Py_ssize_t[::1] patients,
    Py_ssize_t n_train,
):
    """features[feature_indices][:, patients], each centred on its first `n_train` values."""
    cdef Py_ssize_t n = patients.shape[0], i, j
    result = np.empty((feature_indices.shape[0], n))
    cdef double[:, ::1] out = result
    cdef Input source
    cdef Output row
    cdef double center
    with nogil:
        for j in range(feature_indices.shape[0]):
            source, row = &features[feature_indices[j], 0], &out[j, 0]
            # Subtracting one value first makes a constant feature exactly 0.
            center = source[patients[0]]
            for i in range(n):
                row[i] = source[patients[i]] - center
            center = sum_values(row, n_train) / n_train
            for i in range(n):
                row[i] -= center
    return result


def update_gram_matrix(double[:, ::1] gram, const double[:, ::1] added):
    """Add features to `gram`, which is all patients x training patients.

    The training patients come first, and only the lower triangle of their block is kept.
    """
    cdef int n = <int>gram.shape[0], n_train = <int>gram.shape[1], count = <int>added.shape[0]
    cdef int n_test = n - n_train
    cdef double one = 1
    cdef double* values = <double*>&added[0, 0]
    with nogil:
        dsyrk("U", "N", &n_train, &count, &one, values, &n, &one, &gram[0, 0], &n_train)
        dgemm(
            "N", "T", &n_train, &n_test, &count, &one, values, &n, values + n_train, &n,
            &one, &gram[n_train, 0], &n_train,
        )


cdef class Lanczos:
    """An orthonormal basis in which the matrix is tridiagonal, grown one direction at a time."""

    cdef const double[:, ::1] gram
    cdef double[:, ::1] basis, weights
    cdef double[::1] values, diagonal, off_diagonal, work
    cdef int[::1] integers
    cdef int size, count, steps

    def __init__(self, const double[:, ::1] gram, int size, int count):
        self.gram, self.size, self.count, self.steps = gram, size, count, 0
        self.basis = np.empty((min(size, MAX_STEPS) + 1, size))
        self.weights = np.empty((count, MAX_STEPS))
        self.values, self.diagonal, self.off_diagonal = np.empty((3, MAX_STEPS))
        self.work = np.empty(7 * MAX_STEPS)
        self.integers = np.empty(6 * MAX_STEPS, dtype=np.intc)

    cdef double normalize_vector(self, Output direction) noexcept nogil:
        cdef double norm = sqrt(dot(direction, direction, self.size))
        cdef int i
        for i in range(self.size if norm else 0):
            direction[i] *= 1 / norm
        return norm

    cdef void extend_basis(self) noexcept nogil:
        cdef int n = self.size, stride = <int>self.gram.shape[1], k = self.steps, unit = 1
        cdef double one = 1, minus = -1, zero = 0
        cdef double* basis = &self.basis[0, 0]
        cdef double* last = &self.basis[k, 0]
        cdef double* next_vector = &self.basis[k + 1, 0]
        dsymv(
            "U", &n, &one, <double*>&self.gram[0, 0], &stride, last, &unit, &zero, next_vector,
            &unit
        )
        self.diagonal[k] = dot(last, next_vector, n)
        add_scaled(next_vector, -self.diagonal[k], last, n)
        if k:
            add_scaled(next_vector, -self.off_diagonal[k - 1], last - n, n)
        self.steps += 1
        dgemv(
            "T", &n, &self.steps, &one, basis, &n, next_vector, &unit, &zero, &self.work[0], &unit
        )
        dgemv(
            "N", &n, &self.steps, &minus, basis, &n, &self.work[0], &unit, &one, next_vector, &unit
        )
        self.off_diagonal[k] = self.normalize_vector(next_vector)

    cdef bint check_convergence(self) noexcept nogil:
        """Solve the tridiagonal problem, whose last weights give the residuals."""
        cdef int m = self.steps, first = m - self.count + 1, stride = MAX_STEPS, found, info, k
        cdef double zero = 0
        for k in range(m):
            self.work[k], self.work[m + k] = self.diagonal[k], self.off_diagonal[k]
        dstevx(
            "V", "I", &m, &self.work[0], &self.work[m], &zero, &zero, &first, &m, &zero, &found,
            &self.values[0], &self.weights[0, 0], &stride, &self.work[2 * m],
            &self.integers[m], &self.integers[0], &info,
        )
        for k in range(self.count):
            if info or fabs(self.off_diagonal[m - 1] * self.weights[k, m - 1]) > (
                TOLERANCE * fabs(self.values[k])
            ):
                return False
        return True

    cdef bint iterate_to_convergence(self) noexcept nogil:
        cdef int i, check = FIRST_CHECK + self.count
        cdef double trace = 0, trace_deficit
        for i in range(self.size):
            trace += self.gram[i, i]
            self.basis[0, i] = sin(1 + <double>i * i)
        self.normalize_vector(&self.basis[0, 0])
        while self.steps < self.basis.shape[0] - 1:
            self.extend_basis()
            if not self.off_diagonal[self.steps - 1] > BREAKDOWN_TOLERANCE * trace:
                # The basis misses no eigenvalue if it accounts for the full trace.
                self.off_diagonal[self.steps - 1], self.count = 0, min(self.count, self.steps)
                trace_deficit = trace - sum_values(&self.diagonal[0], self.steps)
                return (
                    trace_deficit <= 10 * BREAKDOWN_TOLERANCE * trace and self.check_convergence()
                )
            if self.steps == check:
                if self.check_convergence():
                    return True
                check += 4 + check // 6
        return False


def compute_top_eigenpairs(const double[:, ::1] gram, int size, int count):
    """The `count` largest eigenvalues of gram[:size, :size], ascending, and their vectors as rows.

    Reads the lower triangle. A low rank may give fewer. Returns None if the directions or the
    steps run out, as they do for many equal eigenvalues.
    """
    cdef Lanczos lanczos = Lanczos(gram, size, count)
    cdef bint solved
    with nogil:
        solved = lanczos.iterate_to_convergence()
    if not solved:
        return None
    count, steps = lanczos.count, lanczos.steps
    vectors = np.asarray(lanczos.weights)[:count, :steps] @ np.asarray(lanczos.basis)[:steps]
    return np.asarray(lanczos.values)[:count], vectors
