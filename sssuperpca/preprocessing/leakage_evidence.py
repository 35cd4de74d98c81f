"""The statistics and thresholds that the leakage rules share.

Evidence is minus the logarithm of the probability of a relation under independence. Each rule
requires enough evidence for the number of columns tested, and also a relation that is closer to
deterministic than a strong prognostic feature produces.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from sssuperpca._utils.types import Floats
from sssuperpca.core.survival.target import SurvivalTarget

type LeakageCode = Literal[
    "time_copy",
    "event_copy",
    "outcome_name",
    "event_function",
    "missing_by_status",
    "time_function",
    "other_endpoint",
]
type Match = tuple[LeakageCode, str]

FALSE_ALARM_PROBABILITY = 1e-4
"""The bound, for a whole table, on the probability of a match among independent columns."""
COPY_CORRELATION = 0.9999
MIN_COPY_LEVELS = 15
MIN_STATUS_EVIDENCE = 20.0
MIN_ORDER_EVIDENCE = 27.0
COARSE_ORDER_EVIDENCE = 40.0
"""Divided by the level count and added: a strong feature can order a few levels exactly."""
EVIDENCE_PER_EXCEPTION = 10.0
MAX_EXCEPTION_FRACTION = 0.03


@dataclass(frozen=True, eq=False)
class ColumnTest:
    """A column, with NaN for missing values, and what is needed to test it.

    A nominal column holds level codes that were ordered by time. Only discrete columns can equal
    the event by chance, so `discrete_count` is the number of tests for that relation.
    """

    values: Floats
    outcome: SurvivalTarget
    is_nominal: bool
    column_count: int
    discrete_count: int

    def is_significant(self, evidence: float, minimum: float = 0.0) -> bool:
        return bool(evidence >= max(minimum, np.log(self.column_count / FALSE_ALARM_PROBABILITY)))


def get_min_order_evidence(level_count: int, exception_count: int) -> float:
    coarseness = COARSE_ORDER_EVIDENCE / level_count if level_count < MIN_COPY_LEVELS else 0.0
    return MIN_ORDER_EVIDENCE + coarseness + EVIDENCE_PER_EXCEPTION * exception_count


def compute_log_binomial(total: int, count: int) -> float:
    return float(gammaln(total + 1) - gammaln(count + 1) - gammaln(total - count + 1))


def compute_table_evidence(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Return minus the log probability of the contingency table, given its margins."""
    _, rows, row_counts = np.unique(first, return_inverse=True, return_counts=True)
    _, columns, column_counts = np.unique(second, return_inverse=True, return_counts=True)
    _, cell_counts = np.unique(rows * len(column_counts) + columns, return_counts=True)
    margins = gammaln(row_counts + 1).sum() + gammaln(column_counts + 1).sum()
    return float(gammaln(len(first) + 1) + gammaln(cell_counts + 1).sum() - margins)


def compute_correlation(first: NDArray[Any], second: NDArray[Any]) -> float:
    """Return the absolute correlation, which is NaN for a constant."""
    first = first - first.mean()
    second = second - second.mean()
    return float(abs(first @ second) / np.sqrt((first @ first) * (second @ second)))


def _rank_values(values: Floats) -> Floats:
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")) / 2


def compute_rank_correlation(first: Floats, second: Floats) -> float:
    return compute_correlation(_rank_values(first), _rank_values(second))


def describe_exceptions(count: int) -> str:
    return f", except in {count:,} {'row' if count == 1 else 'rows'}" if count else ""
