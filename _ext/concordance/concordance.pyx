"""Weighted concordance in O(n log n).

Rows enter a Fenwick tree, indexed by the rank of their risk, from the latest time back. An event
is scored just before the events at its time enter, so the tree holds exactly its comparable rows.
Counts are doubles, so billions of pairs do not overflow.
"""

import numpy as np


cdef inline double sum_weights_below(const double[::1] tree, Py_ssize_t rank) noexcept nogil:
    cdef double weight = 0
    while rank > 0:
        weight += tree[rank]
        rank &= rank - 1
    return weight


cdef inline void insert_weight(double[::1] tree, Py_ssize_t rank, double weight) noexcept nogil:
    rank += 1
    while rank < tree.shape[0]:
        tree[rank] += weight
        rank += rank & -rank


def sum_concordant_weights(
    const double[::1] time,
    const double[::1] weight,
    const double[::1] event_weight,
    const double[:, ::1] risks,
    const Py_ssize_t[:, ::1] risk_orders,
):
    """The weight of concordant pairs for each row of `risks`, ties half, and of all pairs.

    Patients are in time order. event_weight is negative for a censored patient.
    """
    cdef Py_ssize_t n = time.shape[0], score, i, start, end, level
    result = np.zeros(risks.shape[0])
    cdef double[::1] concordant = result, tree = np.empty(n + 1), level_weight = np.empty(n)
    cdef int[::1] rank = np.empty(n, dtype=np.intc)
    cdef double comparable = 0, inserted_weight
    with nogil:
        for score in range(risks.shape[0]):
            level = 0
            for i in range(n):
                level += i > 0 and (
                    risks[score, risk_orders[score, i]] != risks[score, risk_orders[score, i - 1]]
                )
                rank[risk_orders[score, i]] = <int>level
            tree[:] = 0
            level_weight[:] = 0
            comparable = inserted_weight = 0
            end = n
            while end > 0:
                start = end - 1
                while start > 0 and time[start - 1] == time[start]:
                    start -= 1
                for i in range(start, end):
                    if event_weight[i] < 0:
                        insert_weight(tree, rank[i], weight[i])
                        level_weight[rank[i]] += weight[i]
                        inserted_weight += weight[i]
                for i in range(start, end):
                    if event_weight[i] > 0:
                        comparable += event_weight[i] * inserted_weight
                        concordant[score] += event_weight[i] * (
                            sum_weights_below(tree, rank[i]) + 0.5 * level_weight[rank[i]]
                        )
                for i in range(start, end):
                    if event_weight[i] >= 0:
                        insert_weight(tree, rank[i], weight[i])
                        level_weight[rank[i]] += weight[i]
                        inserted_weight += weight[i]
                end = start
    return result, comparable
