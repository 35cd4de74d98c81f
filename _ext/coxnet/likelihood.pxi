# The partial likelihood of some of the rows of a matrix, which all folds share without a copy.
# Rows outside the risk sets have a residual of 0, but their linear predictor is still updated.

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy, memmove, memset

from risk_sets cimport (
    RiskSetsView, compute_expected_events, compute_log_likelihood, compute_relative_risks,
    sum_over_risk_sets, borrow_risk_sets
)
from vector cimport Input, Output, add_scaled, dot, dot_four

# Multiplications between two checks for an interrupt.
cdef double INTERRUPT_CHECK_INTERVAL = 2e8


cdef inline void add_four_scaled(
    Output out, Input factor, Input a, Input b, Input c, Input d, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += (factor[0] * a[i] + factor[1] * b[i]) + (factor[2] * c[i] + factor[3] * d[i])


cdef class Columns:
    """A matrix with one variable a row, and the list of those that are in the model."""

    cdef const double[:, ::1] values
    cdef Py_ssize_t[::1] active
    cdef Py_ssize_t n, p, size
    cdef object check_cancelled
    cdef double work

    def __init__(self, const double[:, ::1] values, check_cancelled):
        self.values, self.check_cancelled = values, check_cancelled
        self.p, self.n = values.shape[0], values.shape[1]
        self.active = np.empty(self.p, dtype=np.intp)

    cdef inline const double* get_active_column(self, Py_ssize_t index) noexcept nogil:
        return &self.values[self.active[index], 0]

    cdef void add_linear_combination(self, const double* coef, double* out) noexcept nogil:
        """Add the active columns, times their coefficients, to `out`."""
        cdef Py_ssize_t a
        for a in range(0, self.size - 3, 4):
            add_four_scaled(
                out, coef + a, self.get_active_column(a), self.get_active_column(a + 1),
                self.get_active_column(a + 2), self.get_active_column(a + 3), self.n
            )
        for a in range(self.size - self.size % 4, self.size):
            add_scaled(out, coef[a], self.get_active_column(a), self.n)

    cdef int multiply_active(self, const double* vector, double* out) except -1 nogil:
        """The product of each active column with `vector`."""
        return self.multiply_columns(&self.active[0], self.size, vector, out)

    cdef int multiply_columns(
        self, const Py_ssize_t* indices, Py_ssize_t count, const double* vector, double* out
    ) except -1 nogil:
        cdef Py_ssize_t a
        for a in range(0, count - 3, 4):
            dot_four(
                &self.values[indices[a], 0], &self.values[indices[a + 1], 0],
                &self.values[indices[a + 2], 0], &self.values[indices[a + 3], 0],
                vector, self.n, out + a,
            )
        for a in range(count - count % 4, count):
            out[a] = dot(&self.values[indices[a], 0], vector, self.n)
        return self.record_work(2.0 * count * self.n)

    cdef int record_work(self, double work) except -1 nogil:
        self.work += work
        if self.work > INTERRUPT_CHECK_INTERVAL:
            self.work = 0
            with gil:
                PyErr_CheckSignals()
                self.check_cancelled()
        return 0


cdef class Likelihood:
    cdef object owner
    cdef RiskSetsView sets
    cdef const Py_ssize_t[::1] order
    cdef double[::1] eta, risk, expected, at_risk, hazard, residual

    def __init__(self, sets):
        self.owner = sets
        self.sets = borrow_risk_sets(sets)
        self.order = sets.order
        self.eta, self.risk, self.expected, self.at_risk, self.hazard = np.empty((5, len(sets)))
        self.residual = np.zeros(sets.input_row_count)

    cdef double load_predictor(self, const double* eta) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.sets.n_rows):
            self.eta[i] = eta[self.order[i]]
        return compute_relative_risks(&self.sets, &self.eta[0], &self.risk[0])

    cdef double compute_value(self, const double* eta) noexcept nogil:
        cdef double shift = self.load_predictor(eta)
        sum_over_risk_sets(&self.sets, &self.risk[0], &self.at_risk[0])
        return compute_log_likelihood(&self.sets, &self.eta[0], shift, &self.at_risk[0])

    cdef double evaluate_at(self, const double* eta) noexcept nogil:
        """The log likelihood, leaving its gradient in `residual`. Both are by input row."""
        cdef Py_ssize_t i
        cdef double shift = self.load_predictor(eta)
        compute_expected_events(
            &self.sets, &self.risk[0], &self.at_risk[0], &self.hazard[0], &self.expected[0]
        )
        for i in range(self.sets.n_rows):
            self.residual[self.order[i]] = self.sets.event_weight[i] - self.expected[i]
        return compute_log_likelihood(&self.sets, &self.eta[0], shift, &self.at_risk[0])


def compute_standard_deviations(const double[:, ::1] columns, const double[::1] row_weight):
    """Each column's standard deviation, for row weights that sum to 1; exactly 0 if constant."""
    cdef Py_ssize_t n = columns.shape[1], origin = np.argmax(row_weight), i, j
    result = np.empty(columns.shape[0])
    cdef double[::1] std = result, deviation = np.empty(n)
    cdef double mean, first
    with nogil:
        for j in range(columns.shape[0]):
            first = columns[j, origin]
            for i in range(n):
                deviation[i] = columns[j, i] - first
            mean = dot(&deviation[0], &row_weight[0], n)
            for i in range(n):
                deviation[i] = (deviation[i] - mean) * (deviation[i] - mean)
            std[j] = sqrt(dot(&deviation[0], &row_weight[0], n))
    return result
