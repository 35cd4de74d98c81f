# The sums of common/risk_sets.pxd, for core.survival.risk_sets.RiskSets.

from risk_sets cimport sum_exposures


def sum_rows_by_term(sets, const double[:, ::1] values):
    """For each row of `values`, in time order, return its sum over each term's risk set."""
    cdef RiskSetsView view = borrow_risk_sets(sets)
    result = np.empty((values.shape[0], view.n_terms))
    cdef double[:, ::1] sums = result
    cdef Py_ssize_t j
    with nogil:
        for j in range(values.shape[0] if view.n_terms else 0):
            sum_over_risk_sets(&view, &values[j, 0], &sums[j, 0])
    return result


def sum_terms_by_row(sets, const double[::1] values):
    """For each row, return the sum of `values` over the terms in which it is at risk."""
    cdef RiskSetsView view = borrow_risk_sets(sets)
    result = np.zeros(view.n_rows)
    cdef double[::1] sums = result
    if view.n_terms:
        sum_exposures(&view, &values[0], &sums[0])
    return result
