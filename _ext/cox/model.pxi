# Newton's method on the partial likelihood, halving any step that lowers it.
#
# The information is X' diag(expected) X less the weighted outer products of the risk sets'
# mean rows, so it takes two symmetric products and no n x n array.

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, sqrt
from scipy.linalg.cython_blas cimport dsyrk
from scipy.linalg.cython_lapack cimport dpotri

from risk_sets cimport (
    RiskSetsView, compute_expected_events, compute_log_likelihood, compute_relative_risks,
    sum_over_risk_sets, borrow_risk_sets
)
from vector cimport add_scaled, dot

# A column is aliased when earlier ones explain all but this fraction of its information.
cdef double ALIASING_TOLERANCE = 1e-11
cdef double INTERRUPT_CHECK_INTERVAL = 1e10

cdef enum:
    PANEL_SIZE = 64


cdef class PartialLikelihood:
    """The likelihood of one data set. `columns` holds one variable a row, in time order."""

    cdef object owner
    cdef RiskSetsView sets
    cdef const double[:, ::1] columns
    cdef const double[::1] offset, ridge
    cdef double shift
    cdef Py_ssize_t p
    cdef double[::1] eta, risk, expected, at_risk, hazard, residual, root
    cdef double[:, ::1] scaled, means

    def __init__(self, const double[:, ::1] columns, sets, offset, ridge):
        self.owner = sets
        self.sets = borrow_risk_sets(sets)
        self.columns, self.offset, self.ridge = columns, offset, ridge
        self.p = columns.shape[0]
        self.eta, self.risk, self.expected, self.at_risk, self.hazard, self.residual, self.root = (
            np.empty((7, self.sets.n_rows))
        )
        self.scaled = np.empty((self.p, self.sets.n_rows))
        self.means = np.empty((self.p, self.sets.n_terms))

    cdef double compute_penalty(self, const double[::1] coef) noexcept nogil:
        cdef Py_ssize_t j
        cdef double total = 0
        for j in range(self.p):
            total += 0.5 * self.ridge[j] * coef[j] * coef[j]
        return total

    cdef double evaluate_at(self, const double[::1] coef) noexcept nogil:
        """Set the coefficients, and return the penalised log likelihood there."""
        cdef Py_ssize_t j
        self.eta[:] = self.offset
        for j in range(self.p):
            add_scaled(&self.eta[0], coef[j], &self.columns[j, 0], self.sets.n_rows)
        cdef double penalty = self.compute_penalty(coef)
        self.shift = compute_relative_risks(&self.sets, &self.eta[0], &self.risk[0])
        compute_expected_events(
            &self.sets, &self.risk[0], &self.at_risk[0], &self.hazard[0], &self.expected[0]
        )
        return (
            compute_log_likelihood(&self.sets, &self.eta[0], self.shift, &self.at_risk[0]) - penalty
        )

    cdef int compute_derivatives(
        self, const double[::1] coef, double[::1] score, double[:, ::1] information
    ) except -1 nogil:
        """Fill the score and the lower triangle of the information, after evaluate_at(coef)."""
        cdef int n = <int>self.sets.n_rows, n_terms = <int>self.sets.n_terms, p = <int>self.p
        cdef Py_ssize_t i, j
        if p == 0:
            return 0
        for i in range(n):
            self.residual[i] = self.sets.event_weight[i] - self.expected[i]
            self.root[i] = sqrt(self.expected[i])
        for j in range(p):
            score[j] = dot(&self.columns[j, 0], &self.residual[0], n) - self.ridge[j] * coef[j]
            for i in range(n):
                self.scaled[j, i] = self.columns[j, i] * self.risk[i]
            sum_over_risk_sets(&self.sets, &self.scaled[j, 0], &self.means[j, 0])
            for i in range(n_terms):
                self.means[j, i] *= sqrt(self.sets.term_weight[i]) / self.at_risk[i]
            for i in range(n):
                self.scaled[j, i] = self.columns[j, i] * self.root[i]
        information[:, :] = 0
        add_products(1, &self.scaled[0, 0], n, n, p, &information[0, 0], p)
        add_products(-1, &self.means[0, 0], n_terms, n_terms, p, &information[0, 0], p)
        for j in range(p):
            information[j, j] += self.ridge[j]
        return 0


cdef int add_products(
    double sign, double* rows, int step_length, int stride, int n_rows, double* out, int out_stride
) except -1 nogil:
    """Add sign * rows rows' to a lower triangle, checking for interrupts if it is large."""
    cdef int batch_size = <int>min(max(INTERRUPT_CHECK_INTERVAL / n_rows / n_rows, 1.0), 1e9)
    cdef int start = 0, count
    cdef double one = 1
    while start < step_length:
        count = min(batch_size, step_length - start)
        dsyrk("U", "T", &n_rows, &count, &sign, rows + start, &stride, &one, out, &out_stride)
        start += count
        if n_rows > 8 * PANEL_SIZE:
            with gil:
                PyErr_CheckSignals()
    return 0


cdef int factorize_cholesky(
    double[:, ::1] matrix, double[::1] diagonal, double min_pivot
) except -1 nogil:
    """Cholesky in place, in the lower triangle. An aliased column becomes a row of zeros."""
    cdef int p = <int>matrix.shape[0], start = 0, end, i, j
    cdef double pivot, partial_dot
    for i in range(p):
        diagonal[i] = matrix[i, i]
    while start < p:
        end = min(start + <int>PANEL_SIZE, p)
        for i in range(start, p):
            for j in range(start, min(i, end)):
                partial_dot = dot(&matrix[i, start], &matrix[j, start], j - start)
                matrix[i, j] = (matrix[i, j] - partial_dot) / matrix[j, j] if matrix[j, j] else 0
            if i >= end:
                continue
            pivot = matrix[i, i] - dot(&matrix[i, start], &matrix[i, start], i - start)
            if pivot > ALIASING_TOLERANCE * diagonal[i] and pivot > min_pivot:
                matrix[i, i] = sqrt(pivot)
            else:
                matrix[i, :] = 0
        if end < p:
            add_products(-1, &matrix[end, start], end - start, p, p - end, &matrix[end, end], p)
        start = end
    return 0


cdef void invert_cholesky(double[:, ::1] factor, double[::1] pivots) noexcept nogil:
    """Replace the factor by the full inverse. An aliased column keeps its zeros."""
    cdef int p = <int>factor.shape[0], status, i, j
    for i in range(p):
        pivots[i] = factor[i, i]
        factor[i, i] += pivots[i] == 0
    if p:
        dpotri("U", &p, &factor[0, 0], &p, &status)
    for i in range(p):
        factor[i, i] *= pivots[i] != 0
        for j in range(i):
            factor[j, i] = factor[i, j]


cdef void solve_cholesky(const double[:, ::1] factor, double[::1] x) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(factor.shape[0]):
        x[i] = (x[i] - dot(&factor[i, 0], &x[0], i)) / factor[i, i] if factor[i, i] else 0
    for i in range(factor.shape[0] - 1, -1, -1):
        if factor[i, i]:
            x[i] /= factor[i, i]
            add_scaled(&x[0], -x[i], &factor[i, 0], i)


def fit_model(
    const double[:, ::1] columns, sets, const double[::1] offset, const double[::1] ridge,
    int max_iterations, double tolerance,
):
    """Fit standardised columns. Returns a dict; `remaining_step` is the Newton step not taken."""
    cdef PartialLikelihood likelihood = PartialLikelihood(columns, sets, offset, ridge)
    cdef Py_ssize_t p = columns.shape[0], j
    vectors, inverse = np.zeros((4, p)), np.empty((p, p))
    cdef double[::1] coef = vectors[0], step = vectors[1], score = vectors[2], trial = vectors[3]
    cdef double[:, ::1] factor = inverse
    cdef double null = likelihood.evaluate_at(coef)
    cdef double value = null, trial_value, gain, step_length, score_test = 0
    cdef double min_pivot = 1e-14 * sets.term_weight.sum()
    cdef int iteration = 0
    cdef bint converged = p == 0
    while True:
        with nogil:
            likelihood.compute_derivatives(coef, score, factor)
            factorize_cholesky(factor, trial, min_pivot)
            step[:] = score
            solve_cholesky(factor, step)
            gain = dot(&score[0], &step[0], p) if p else 0
            if iteration == 0:
                score_test = gain
            if converged or iteration == max_iterations:
                break
            step_length = 1
            while True:
                for j in range(p):
                    trial[j] = coef[j] + step_length * step[j]
                trial_value = likelihood.evaluate_at(trial)
                if trial_value >= value - 1e-13 * fabs(value) or step_length < 1e-12:
                    break
                step_length /= 2
            # The step just taken squares the error that `gain` measured.
            converged = gain <= tolerance * (fabs(value) + min_pivot)
            coef[:] = trial
            value = trial_value
            iteration += 1
        PyErr_CheckSignals()
    with nogil:
        invert_cholesky(factor, trial)
    return {
        "coef": vectors[0],
        "remaining_step": vectors[1],
        "covariance": inverse,
        "log_likelihood": value + likelihood.compute_penalty(coef),
        "null_log_likelihood": null,
        "score_test": score_test,
        "n_iterations": iteration,
        "converged": converged,
    }


def compute_residuals(sets, const double[::1] eta):
    """The log likelihood at eta, each row's expected events, and each term's log hazard."""
    cdef PartialLikelihood likelihood = PartialLikelihood(np.empty((0, len(eta))), sets, eta, None)
    cdef double value = likelihood.evaluate_at(np.empty(0))
    hazard = np.asarray(likelihood.hazard[:likelihood.sets.n_terms])
    return value, np.asarray(likelihood.expected), np.log(hazard) - likelihood.shift
