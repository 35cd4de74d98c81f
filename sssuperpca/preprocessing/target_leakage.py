"""Detect columns that contain the outcome, or information from after the start of follow-up."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import format_items
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.preprocessing.column_codes import encode_columns
from sssuperpca.preprocessing.event_leakage import (
    is_associated_with_event,
    match_event,
    match_event_subset,
    match_missingness,
)
from sssuperpca.preprocessing.gene_symbols import is_gene_column
from sssuperpca.preprocessing.leakage_evidence import ColumnTest, LeakageCode, Match
from sssuperpca.preprocessing.leakage_screen import screen_columns
from sssuperpca.preprocessing.outcome_names import (
    AMBIGUOUS_INDICATOR_NAMES,
    INDICATOR_NAMES,
    find_outcome_names,
    is_bare_abbreviation,
    is_outcome_name,
)
from sssuperpca.preprocessing.time_leakage import (
    match_other_endpoint,
    match_time,
    match_time_envelope,
)

__all__ = [
    "LeakageFinding",
    "TargetLeakageError",
    "check_target_leakage",
    "find_target_leakage",
    "is_outcome_name",
]

MIN_SENTINEL_GAP_RATIO = 5
COPY_CODES = ("time_copy", "event_copy")
MAX_LISTED_COLUMNS = 100
MAX_LISTED_RELATIONS = 30


@dataclass(frozen=True)
class LeakageFinding:
    """A column that leaks the outcome.

    Attributes
    ----------
    column : str or int
        The column name.
    code : str
        "time_copy", "event_copy", "event_function", "time_function", "other_endpoint",
        "missing_by_status" or, if the values show none of these, "outcome_name".
    detail : str
        The relation in words, as a predicate of the column.
    """

    column: Hashable
    code: LeakageCode
    detail: str

    @property
    def is_outcome_copy(self) -> bool:
        """Whether the column is the time or the event itself, which `keep` does not exempt."""
        return self.code in COPY_CODES


class TargetLeakageError(ValueError):
    """Columns leak the outcome. `findings` holds one `LeakageFinding` for each."""

    def __init__(self, findings: Sequence[LeakageFinding]) -> None:
        super().__init__(findings)
        self.findings = list(findings)

    def __str__(self) -> str:
        columns: dict[str, list[Hashable]] = {}
        for finding in self.findings:
            columns.setdefault(finding.detail, []).append(finding.column)
        groups = list(columns.items())
        sentences = [
            f"{'Column' if len(names) == 1 else 'Each of the columns'} "
            f"{format_items(names, MAX_LISTED_COLUMNS)} {detail}."
            for detail, names in groups[:MAX_LISTED_RELATIONS]
        ]
        if remaining := [name for _, names in groups[MAX_LISTED_RELATIONS:] for name in names]:
            sentences.append(f"Also affected: {format_items(remaining, MAX_LISTED_COLUMNS)}.")
        sentences.append("Exclude each such column with `drop`, or remove it from `clinical`.")
        exemptible = [finding.column for finding in self.findings if not finding.is_outcome_copy]
        if exemptible:
            is_all = len(exemptible) == len(self.findings)
            subject = "a column" if is_all else "a column other than the time or the event"
            sentences.append(
                f"If {subject} was known at the start of follow-up, name it in `keep`."
            )
        return " ".join(["Data leakage would inflate the model's performance.", *sentences])


def find_target_leakage(
    X: pd.DataFrame, outcome: SurvivalTarget, *, keep: Collection[Any] = ()
) -> list[LeakageFinding]:
    """Find the columns that leak the outcome, by name and by value.

    Parameters
    ----------
    X : DataFrame of shape (n_patients, n_columns)
        Features and clinical columns: numeric, boolean, string or categorical, with any missing
        values.
    outcome : SurvivalTarget
        One time and event for each row.
    keep : collection of column names
        Columns known at the start of follow-up, in addition to those in `X.attrs["keep"]`. They
        are reported only if they are the time or the event itself.

    Returns
    -------
    list of LeakageFinding
        At most one finding for each column, in column order.
    """
    if len(X) != len(outcome):
        raise ValueError(f"X has {len(X):,} rows, but y has {len(outcome):,} patients.")
    names = X.columns.tolist()
    nominal_names = set()

    def encode(column: pd.Series) -> Floats:
        encoded, is_nominal = _encode_by_time(column, outcome.time)
        if is_nominal:
            nominal_names.add(column.name)
        return encoded

    values = encode_columns(X, encode)
    matches: dict[int, Match] = {}
    for index in find_outcome_names(names):
        may_be_gene = is_bare_abbreviation(names[index]) and names[index] not in nominal_names
        if not (may_be_gene and is_gene_column(X.columns, values, index)):
            matches[index] = "outcome_name", "has the name of an outcome"
    for index in _find_endpoint_indicators(names, values, outcome):
        matches[index] = "outcome_name", "has the name and the values of an endpoint's status"
    # Constant columns and overflow give NaN statistics, which match no rule.
    with np.errstate(all="ignore"):
        candidates, discrete_count = screen_columns(values, outcome)
        for index in candidates.tolist():
            column = np.where(np.isfinite(values[:, index]), values[:, index], np.nan)
            is_nominal = names[index] in nominal_names
            test = ColumnTest(column, outcome, is_nominal, len(names), discrete_count)
            if (
                match := _match_column(test)
                or _match_without_sentinel(test)
                or match_time_envelope(test)
            ):
                matches[index] = match
    kept = {*_list_names(keep), *_list_names(X.attrs.get("keep", ()))}
    findings = [LeakageFinding(names[index], *matches[index]) for index in sorted(matches)]
    return [item for item in findings if item.is_outcome_copy or item.column not in kept]


def check_target_leakage(
    X: pd.DataFrame, outcome: SurvivalTarget, *, keep: Collection[Any] = ()
) -> None:
    """Raise `TargetLeakageError`, listing every column that leaks the outcome.

    Parameters
    ----------
    X, outcome, keep
        As for `find_target_leakage`.

    Returns
    -------
    None
    """
    if findings := find_target_leakage(X, outcome, keep=keep):
        raise TargetLeakageError(findings)


def _match_column(test: ColumnTest) -> Match | None:
    """Return the relation of the column to the outcome, preferring an exact copy."""
    is_observed = ~np.isnan(test.values)
    values = test.values[is_observed]
    outcome = test.outcome[is_observed]
    if len(values) < 5 or values.min() == values.max():
        return match_event(test, values, outcome) or match_missingness(test)
    time_match = match_time(test, values, outcome)
    if time_match and time_match[0] == "time_copy":
        return time_match
    return (
        match_event(test, values, outcome)
        or time_match
        or match_other_endpoint(test, values, outcome)
        or match_missingness(test)
        or match_event_subset(test, values, outcome)
    )


def _match_without_sentinel(test: ColumnTest) -> Match | None:
    """Match a column in which an isolated extreme value, such as -999, is a missing-value code."""
    levels = np.unique(test.values[~np.isnan(test.values)])
    if test.is_nominal or len(levels) < 3:
        return None
    gaps = np.diff(levels)
    for end in (0, -1):
        is_sentinel = test.values == levels[end]
        is_isolated = gaps[end] > MIN_SENTINEL_GAP_RATIO * np.median(np.delete(gaps, end))
        if is_isolated and is_sentinel.sum() > 1:
            masked = replace(test, values=np.where(is_sentinel, np.nan, test.values))
            match = _match_column(masked)
            if match and match[0] != "missing_by_status":
                return match[0], f"{match[1]}, if {levels[end]:g} is a missing value"
    return None


def _find_endpoint_indicators(
    names: Sequence[Hashable], values: Floats, outcome: SurvivalTarget
) -> Iterator[int]:
    """Yield the two-level columns whose name, such as "DM", is an endpoint only for such values."""
    candidates = INDICATOR_NAMES | AMBIGUOUS_INDICATOR_NAMES
    for index in [k for k, name in enumerate(names) if str(name).lower() in candidates]:
        column = values[:, index]
        if len(np.unique(column[~np.isnan(column)])) != 2:
            continue
        is_unambiguous = str(names[index]).lower() in INDICATOR_NAMES
        if is_unambiguous or is_associated_with_event(column, outcome.event):
            yield index


def _list_names(names: Collection[Any]) -> Collection[Any]:
    return [names] if isinstance(names, str) else names


def _encode_by_time(column: pd.Series, time: Floats) -> tuple[Floats, bool]:
    """Return a non-numeric column as numbers, and whether it is nominal.

    Strings that spell numbers become those numbers, and a few other strings among many numbers
    become missing values. Nominal levels are numbered in order of their median time.
    """
    codes, levels = pd.factorize(column)
    numbers = pd.to_numeric(np.array(list(map(str, levels)), dtype=object), errors="coerce")
    is_nominal = bool(np.count_nonzero(np.isnan(numbers)) > len(levels) // 10)
    if is_nominal:
        counts = np.bincount(codes + 1)
        middle_rows = np.lexsort((time, codes))[np.cumsum(counts)[:-1] + counts[1:] // 2]
        numbers = np.argsort(np.argsort(time[middle_rows]))
    return np.append(numbers, np.nan)[codes], is_nominal
