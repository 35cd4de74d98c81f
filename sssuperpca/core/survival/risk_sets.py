"""The risk sets of a survival target. _ext/common/risk_sets.pxd computes the sums over them."""

import numpy as np

from sssuperpca._kernels import load_kernel
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.survival.target import SurvivalTarget

TIES = ("efron", "breslow")


def argsort_by_time(outcome: SurvivalTarget) -> Indices:
    """Return the stable order of the rows by time, with events before censored rows."""
    return np.lexsort((~outcome.event, outcome.time))


def find_run_starts(values: Floats | Indices) -> Indices:
    """Return the index at which each run of equal `values` starts."""
    is_start = np.ones(len(values), dtype=np.bool_)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return np.flatnonzero(is_start)


class RiskSets:
    """The terms of the partial likelihood, and the rows at risk in each.

    Parameters
    ----------
    outcome : SurvivalTarget
        The times and events.
    weights : ndarray, optional
        Case weights. Rows of weight 0 are left out, so a mask fits a subset without a copy.
    ties : {"efron", "breslow"}
        Efron's method gives each tied event a term; Breslow's gives them one shared term.

    Attributes
    ----------
    order : ndarray of int
        The indices of the rows with positive weight, in time order.
    time, event, weight, event_weight : ndarray
        One value for each of `order`. `event_weight` is 0 for a censored row.
    first, n_tied, fraction, term_weight : ndarray
        Per term: the first sorted row at risk, the number of events at its time, the fraction
        of those events that is left out of its risk set, and its weight.
    input_row_count : int
        The length of `outcome`.
    """

    def __init__(
        self, outcome: SurvivalTarget, weights: Floats | Mask | None = None, ties: str = "efron"
    ) -> None:
        order = argsort_by_time(outcome)
        self.order = order if weights is None else order[weights[order] > 0]
        self.input_row_count = len(outcome)
        self.time = outcome.time[self.order]
        self.event = outcome.event[self.order]
        self.weight = (
            np.ones(len(order)) if weights is None else weights[self.order].astype(np.float64)
        )
        self.event_weight = self.weight * self.event

        events = np.flatnonzero(self.event)
        starts = find_run_starts(self.time[events])
        self.first = events[starts]
        self.n_tied = np.append(starts[1:], len(events)) - starts
        self.term_weight = np.add.reduceat(self.weight[events], starts)
        self.fraction = np.zeros(len(starts))
        if ties == "efron" and len(starts) < len(events):
            time_index = np.repeat(np.arange(len(starts)), self.n_tied)
            self.first = self.first[time_index]
            self.n_tied = self.n_tied[time_index]
            self.term_weight = self.term_weight[time_index] / self.n_tied
            self.fraction = (events - self.first) / self.n_tied

    def __len__(self) -> int:
        return len(self.order)

    def sort_rows(self, values: Floats | None) -> Floats:
        """Put `values`, one per input row, in time order. None gives zeros."""
        return np.zeros(len(self)) if values is None else values[self.order]

    def restore_order(self, values: Floats) -> Floats:
        """Invert `sort_rows`. A row of weight 0 gets 0."""
        restored = np.zeros(self.input_row_count)
        restored[self.order] = values
        return restored

    def sum_rows_by_term(self, values: Floats) -> Floats:
        """Sum each column of `values`, sorted rows x columns, over the risk set of each term."""
        if values.ndim != 2 or len(values) != len(self):
            raise ValueError(f"values has shape {values.shape}; expected ({len(self)}, columns).")
        columns = np.ascontiguousarray(values.T, np.float64)
        return np.asarray(load_kernel("cox").sum_rows_by_term(self, columns)).T

    def sum_terms_by_row(self, values: Floats) -> Floats:
        """Sum `values`, one per term, over the terms in which each sorted row is at risk."""
        if values.shape != self.first.shape:
            raise ValueError(f"values has shape {values.shape}; expected {self.first.shape}.")
        terms = np.ascontiguousarray(values, np.float64)
        return np.asarray(load_kernel("cox").sum_terms_by_row(self, terms))
