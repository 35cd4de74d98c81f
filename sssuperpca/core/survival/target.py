"""Validate and convert right-censored survival targets."""

import re
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from sssuperpca._utils.alignment import (
    align_rows,
    check_recorded_order,
    check_recorded_subset,
    get_row_labels,
    record_row_labels,
)
from sssuperpca._utils.types import Floats, Indices, Mask, SurvArray
from sssuperpca._utils.validation import check_vector, format_items, raise_for_invalid_rows

MAX_PATIENTS = 100_000_000
# Under these names, 1 may mean that the event did not occur.
AMBIGUOUS_EVENT_PATTERN = re.compile(r"cens|cnsr|alive|living|free|^surviv(al|ed|or)$", re.I)


@dataclass(frozen=True, eq=False)
class SurvivalTarget:
    """A validated right-censored outcome: the form in which `core` takes every survival target.

    Every field holds one value per row, and indexing selects rows from all of them.

    Attributes
    ----------
    time : ndarray
        Finite, non-negative follow-up times.
    event : ndarray of bool
        True where follow-up ended in the event, and False where it was censored.
    """

    time: Floats
    event: Mask

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: Indices | Mask | slice) -> SurvivalTarget:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def n_events(self) -> int:
        return int(np.count_nonzero(self.event))

    def has_comparable_pair(self) -> bool:
        """Return whether some row is known to have a later event time than another."""
        if not self.event.any():
            return False
        first = self.time[self.event].min()
        return bool(((self.time > first) | ((self.time == first) & ~self.event)).any())

    def to_array(self) -> SurvArray:
        """Convert to the structured array that `Surv` returns."""
        array = np.empty(len(self), dtype=[("event", np.bool_), ("time", np.float64)])
        array["event"] = self.event
        array["time"] = self.time
        return array


def Surv(time: Any, event: Any) -> SurvArray:
    """Make a right-censored survival outcome.

    Parameters
    ----------
    time : array-like of float
        Follow-up time of each patient, 0 or more, in any unit.
    event : array-like of bool, or of 0 and 1
        True or 1 where follow-up ended in the event; False or 0 where it was censored.
        Two Series are aligned by index label, in the order of `time`.

    Returns
    -------
    structured array
        With the fields `event` and `time`, as in scikit-survival.

    Examples
    --------
    >>> from sssuperpca import Surv
    >>> Surv([5, 12], [1, 0]).tolist()
    [(True, 5.0), (False, 12.0)]
    """
    array = make_outcome(time, event).to_array()
    labels = get_row_labels(time if hasattr(time, "iloc") else event)
    if labels is not None:
        record_row_labels(array, labels)
    return array


def make_outcome(time: Any, event: Any) -> SurvivalTarget:
    """Validate `time` and `event`, as documented in `Surv`, and combine them."""
    event = align_rows("event", event, get_row_labels(time), "time")
    times = np.ascontiguousarray(check_vector("time", time))
    raise_for_invalid_rows(times < 0, "time is negative")
    if not 0 < len(times) <= MAX_PATIENTS:
        raise ValueError(f"An outcome needs 1 to {MAX_PATIENTS:,} patients; got {len(times):,}.")
    if type(event) is np.ndarray and event.dtype == np.bool_ and event.shape == times.shape:
        return SurvivalTarget(times, np.ascontiguousarray(event))
    if isinstance(first := next(iter(np.ravel(event)), 0), str) and first.isalpha():
        raise ValueError(
            f"event contains strings, such as {str(first)!r}. Say which is the event, as in "
            'Surv(time, status == "dead").'
        )
    codes = check_vector("event", event, len(times))
    is_invalid = (codes != 0) & (codes != 1)
    if is_invalid.any():
        raise_for_invalid_rows(
            is_invalid,
            f"event takes the values {format_items(np.unique(codes))}. Say which is the event, "
            "as in Surv(time, status == 2): it is neither 0 nor 1",
        )
    return SurvivalTarget(times, codes == 1)


def check_outcome(y: Any, name: str = "y") -> SurvivalTarget:
    """Validate `y`: an array from `Surv` or scikit-survival, or a time and event data frame."""
    if isinstance(y, SurvivalTarget):
        return y
    if y is None:
        raise ValueError(
            f"This requires {name} to be passed, but the target {name} is None. "
            "Make it with Surv(time, event)."
        )
    if hasattr(y, "columns"):
        return _convert_frame(y.to_pandas() if hasattr(y, "to_pandas") else y, name)
    field_names = getattr(getattr(y, "dtype", None), "names", None)
    if field_names is None or len(field_names) != 2 or y.dtype[0] != np.bool_:
        raise ValueError(
            f"{name} must be a survival outcome, made with Surv(time, event), or a data frame "
            f"with a time and an event column; got {type(y).__name__}."
        )
    return make_outcome(y[field_names[1]], y[field_names[0]])


def _convert_frame(frame: Any, name: str) -> SurvivalTarget:
    """Identify the event column by its values (0 and 1), or else by the columns' names."""
    columns = [column for _, column in frame.items()]
    advice = f"Pass Surv(time, event) as {name}, with event True where the event occurred."
    if len(columns) != 2:
        raise ValueError(
            f"{name} must have two columns, a time and an event; got "
            f"{format_items(frame.columns)}. "
            f"{advice}"
        )
    names = [str(column.name).lower() for column in columns]
    is_event = [set(column.dropna().unique()) <= {0, 1} for column in columns]
    if sum(is_event) != 1:
        is_event = ["time" not in column_name for column_name in names]
    if sum(is_event) != 1:
        is_event = [column_name in ("event", "status") for column_name in names]
    if sum(is_event) != 1:
        raise ValueError(
            f"Cannot tell which of {format_items(frame.columns)} is the event. {advice}"
        )
    event = columns[is_event.index(True)]
    if AMBIGUOUS_EVENT_PATTERN.search(str(event.name)):
        raise ValueError(
            f"In column {event.name!r} of {name}, 1 could mean an event or censoring. {advice}"
        )
    return make_outcome(columns[is_event.index(False)], event)


def check_has_comparable_pairs(outcome: SurvivalTarget) -> None:
    """Raise a `ValueError` if `outcome` has no comparable pair, so that no model is estimable."""
    n = len(outcome)
    if n == 1:
        raise ValueError("No model exists for 1 sample: it takes at least two patients.")
    if not outcome.event.any():
        raise ValueError(f"No model exists without events: rows 0 to {n - 1} are all censored.")
    if not outcome.has_comparable_pair():
        raise ValueError(
            "No model exists: every event is at the same time and no patient is followed beyond "
            "it, so no two patients can be ranked."
        )


def align_outcome(y: Any, X: Any) -> SurvivalTarget:
    """Validate y, and return it in the row order of X: a table, or its number of rows."""
    labels = get_row_labels(X)
    check_recorded_order("y", y, labels, "X")
    check_recorded_subset("y", y, labels, "X")
    outcome = check_outcome(align_rows("y", y, labels, "X"))
    row_count = X if isinstance(X, int) else len(X if hasattr(X, "__len__") else np.asarray(X))
    if len(outcome) != row_count:
        raise ValueError(f"X has {row_count:,} rows, but y has {len(outcome):,} patients.")
    return outcome


def check_training_outcome(y: Any, X: Any) -> SurvivalTarget:
    """As `align_outcome`, and raise if no model can be learned from the outcome."""
    outcome = align_outcome(y, X)
    check_has_comparable_pairs(outcome)
    return outcome
