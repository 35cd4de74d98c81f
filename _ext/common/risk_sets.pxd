# The risk-set sums under every Cox kernel, in O(n).
#
# Rows are in time order, events before censored rows at the same time. Each event has one
# term of the partial likelihood, whose denominator sums the rows from `first[d]` on. Under
# Efron's rule the k-th of K tied events leaves out a fraction k / K of those K rows. Under
# Breslow's, tied events share a single term, with fraction 0.
#
# Every sum takes its rows from `get_entering_rows`, the one definition of who is at risk.

cimport cython
from libc.math cimport log

from vector cimport Input, Output, dot, exp, find_signed_max


cdef struct RiskSetsView:
    Py_ssize_t n_rows
    Py_ssize_t n_terms
    const double* weight        # per row
    const double* event_weight  # per row: its weight if it is an event, else 0
    const Py_ssize_t* first     # per term: the first row at risk, which is the first tied event
    const Py_ssize_t* n_tied    # per term: the number of events at its time
    const double* fraction      # per term
    const double* term_weight   # per term


cdef inline RiskSetsView borrow_risk_sets(object sets) except *:
    """Borrow the arrays of a core.survival.risk_sets.RiskSets, which must outlive the view."""
    cdef const double[::1] weight = sets.weight, event_weight = sets.event_weight
    cdef const double[::1] fraction = sets.fraction, term_weight = sets.term_weight
    cdef const Py_ssize_t[::1] first = sets.first, n_tied = sets.n_tied
    if first.shape[0] == 0:
        return RiskSetsView(
            weight.shape[0], 0, &weight[0], &event_weight[0], NULL, NULL, NULL, NULL
        )
    return RiskSetsView(
        weight.shape[0], first.shape[0], &weight[0], &event_weight[0],
        &first[0], &n_tied[0], &fraction[0], &term_weight[0],
    )


cdef struct EnteringRows:
    Py_ssize_t start     # the first event at the term's time
    Py_ssize_t tied_end  # one past the last event at that time
    Py_ssize_t end       # the first row of the next term's risk set; `start` if they share a time


cdef inline EnteringRows get_entering_rows(
    const RiskSetsView* sets, Py_ssize_t term
) noexcept nogil:
    """Return the rows that are at risk in `term` but not in the next term."""
    cdef Py_ssize_t start = sets.first[term]
    cdef Py_ssize_t end = sets.first[term + 1] if term + 1 < sets.n_terms else sets.n_rows
    return EnteringRows(start, start + sets.n_tied[term], end)


cdef inline double compute_relative_risks(
    const RiskSetsView* sets, Input eta, Output risk
) noexcept nogil:
    """Fill risk with weight * exp(eta - shift), and return the shift that keeps it finite."""
    cdef double shift = find_signed_max(eta, sets.n_rows, 1)
    cdef Input weight = sets.weight
    cdef Py_ssize_t i
    for i in range(sets.n_rows):
        risk[i] = weight[i] * exp(eta[i] - shift)
    return shift


cdef inline void sum_over_risk_sets(
    const RiskSetsView* sets, Input values, Output sums
) noexcept nogil:
    """For each term, the sum of the values over its risk set."""
    cdef Py_ssize_t row, term
    cdef EnteringRows rows
    cdef double later = 0, tied = 0
    for term in range(sets.n_terms - 1, -1, -1):
        rows = get_entering_rows(sets, term)
        if rows.end > rows.start:
            later += tied
            tied = 0
            for row in range(rows.end - 1, rows.tied_end - 1, -1):
                later += values[row]
            for row in range(rows.tied_end - 1, rows.start - 1, -1):
                tied += values[row]
        sums[term] = later + (1 - sets.fraction[term]) * tied


cdef inline void sum_exposures(const RiskSetsView* sets, Input values, Output sums) noexcept nogil:
    """For each row, the sum of the values over the terms in which it is at risk."""
    cdef Py_ssize_t row, term
    cdef EnteringRows rows
    cdef double earlier = 0, full_sum = 0, partial_sum = 0
    for row in range(sets.first[0] if sets.n_terms else sets.n_rows):
        sums[row] = 0
    for term in range(sets.n_terms):
        full_sum += values[term]
        partial_sum += (1 - sets.fraction[term]) * values[term]
        rows = get_entering_rows(sets, term)
        if rows.end > rows.start:
            for row in range(rows.start, rows.tied_end):
                sums[row] = earlier + partial_sum
            earlier += full_sum
            for row in range(rows.tied_end, rows.end):
                sums[row] = earlier
            full_sum = partial_sum = 0


@cython.cdivision(True)
cdef inline void compute_expected_events(
    const RiskSetsView* sets, Input risk, Output at_risk, Output hazard, Output expected
) noexcept nogil:
    """Fill each term's denominator and hazard, and each row's expected number of events.

    The gradient of the log likelihood in eta is event_weight - expected.
    """
    cdef Input term_weight = sets.term_weight
    cdef Py_ssize_t i
    sum_over_risk_sets(sets, risk, at_risk)
    for i in range(sets.n_terms):
        hazard[i] = term_weight[i] / at_risk[i]
    sum_exposures(sets, hazard, expected)
    for i in range(sets.n_rows):
        expected[i] *= risk[i]


cdef inline double compute_log_likelihood(
    const RiskSetsView* sets, Input eta, double shift, Input at_risk
) noexcept nogil:
    cdef double value = dot(sets.event_weight, eta, sets.n_rows)
    cdef Py_ssize_t term
    for term in range(sets.n_terms):
        value -= sets.term_weight[term] * (log(at_risk[term]) + shift)
    return value
