"""Detect patients who occur more than once in a table, under different ids."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammainc

from sssuperpca._utils.scaling import iterate_column_blocks
from sssuperpca._utils.types import Floats, Indices
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.preprocessing.column_codes import encode_columns, sample_indices
from sssuperpca.preprocessing.near_duplicates import find_near_duplicates

type RowGroup = tuple[int, ...]

HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
SAMPLE_COLUMN_COUNT = 12
MAX_NARROW_COLUMNS = 64
MAX_INFORMATION_COLUMNS = 256
REFERENCE_ROW_COUNT = 512
MAX_LISTED_GROUPS = 10
MAX_EXPECTED_TIES = 1e-3
"""Rows are distinctive if the whole table is expected to have fewer such ties than this."""
CONCLUSIVE_INFORMATION = 100.0
"""Information, in nats, that the columns derived from one discrete variable do not reach."""
MAX_TAIL_PROBABILITY = 1e-6
MAX_TIED_EVENTS = 8
"""Larger sets of tied event times are a discrete time scale, and say little about identity."""
DEPENDENCE_FACTOR = 3.0
"""The allowance for prognostic features, which make patients with tied outcomes more alike."""


@dataclass(frozen=True)
class DuplicateRows:
    """Groups of row indices whose features are identical, excluding natural ties.

    Attributes
    ----------
    same_outcome : tuple of tuple of int
        Groups with identical features, time and event: duplicated patients.
    different_outcome : tuple of tuple of int
        Groups with identical features and more than one outcome.
    """

    same_outcome: tuple[RowGroup, ...] = ()
    different_outcome: tuple[RowGroup, ...] = ()


class DuplicatePatientsError(ValueError):
    """Rows have identical features and outcomes. `groups` holds their row labels."""

    def __init__(self, groups: list[list[Hashable]]) -> None:
        super().__init__(groups)
        self.groups = groups

    def __str__(self) -> str:
        listed = [" = ".join(map(repr, group[:5])) for group in self.groups[:MAX_LISTED_GROUPS]]
        if len(self.groups) > MAX_LISTED_GROUPS:
            listed.append(f"and {len(self.groups) - MAX_LISTED_GROUPS:,} more groups")
        return (
            "Duplicate patients: these rows have the same time and event, and the same features "
            "up to rounding: "
            f"{'; '.join(listed)}. A patient in both the training and the test rows makes noise "
            "appear prognostic. Remove all but one row of each group from the input."
        )


def find_duplicate_rows(features: pd.DataFrame | Floats, outcome: SurvivalTarget) -> DuplicateRows:
    """Find identical feature rows that are too improbable to be natural ties.

    Parameters
    ----------
    features : DataFrame or array of shape (n_patients, n_features)
        Columns of any type. Missing values equal each other.
    outcome : SurvivalTarget
        One time and event for each row.

    Returns
    -------
    DuplicateRows
        Groups of row indices, in order of their first row.
    """
    table = pd.DataFrame(features, copy=False)
    if not table.size:
        return DuplicateRows()
    # A few continuous columns usually distinguish all rows.
    sample = table.iloc[:, :: max(1, table.shape[1] // SAMPLE_COLUMN_COUNT)]
    if not len(_find_tied_rows(encode_columns(sample))):
        return DuplicateRows()
    values = encode_columns(table)
    labels = _label_rows(values)
    groups = _group_rows(labels)
    outcome_labels = _label_rows(np.column_stack([outcome.time, outcome.event]))
    threshold = _compute_min_information(len(values))
    information = _measure_information(values, labels, groups, threshold)
    distinctive = np.flatnonzero(information > threshold).tolist()
    repeated = {k: _find_repeats(groups[k], outcome_labels) for k in distinctive}
    # Equal outcomes are natural in a few of many tied groups, unless the features rule out a tie.
    is_systematic = 2 * sum(map(bool, repeated.values())) >= len(distinctive)
    same = [
        rows
        for k in distinctive
        if is_systematic or information[k] > CONCLUSIVE_INFORMATION
        for rows in repeated[k]
    ]
    if groups and _has_excess_ties(labels, outcome_labels, outcome):
        same = _group_rows(labels * len(labels) + outcome_labels)
    different = [groups[k] for k in distinctive if np.ptp(outcome_labels[groups[k]])]
    return DuplicateRows(_sort_groups(same), _sort_groups(different))


def check_duplicate_patients(
    X: pd.DataFrame | Floats, outcome: SurvivalTarget, *, clinical: Collection[Any] = ()
) -> DuplicateRows:
    """Raise `DuplicatePatientsError` if rows have one outcome, and features equal up to rounding.

    Parameters
    ----------
    X : DataFrame or array of shape (n_patients, n_columns)
        Features and clinical columns. The error names rows by the labels of the index.
    outcome : SurvivalTarget
        One time and event for each row.
    clinical : collection of column names
        The clinical columns of `X`, which may differ between two records of one patient.

    Returns
    -------
    DuplicateRows
        The result for the features. Its `different_outcome` groups are for the caller to list.
    """
    table = pd.DataFrame(X, copy=False)
    is_clinical = table.columns.isin(list(clinical))
    features = table.loc[:, ~is_clinical] if is_clinical.any() else table
    duplicates = find_duplicate_rows(features, outcome)
    groups = list(duplicates.same_outcome)
    if not groups and is_clinical.any():
        groups = list(find_duplicate_rows(table, outcome).same_outcome)
    grouped_rows = {row for rows in groups for row in rows}
    pairs = find_near_duplicates(features, outcome, _compute_min_information(len(table)))
    groups += [pair for pair in pairs if not grouped_rows.issuperset(pair)]
    if groups:
        raise DuplicatePatientsError([table.index[list(rows)].tolist() for rows in groups])
    return duplicates


def _compute_min_information(row_count: int) -> float:
    return float(np.log(max(1, row_count) ** 2 / 2 / MAX_EXPECTED_TIES))


def _convert_to_bits(values: Floats) -> NDArray[np.uint64]:
    """Return a copy in which equal values have equal bits. Adding 0.0 converts -0.0."""
    canonical = values + 0.0
    canonical[np.isnan(canonical)] = np.nan
    return canonical.view(np.uint64)


def _find_tied_rows(values: Floats) -> Indices:
    """Return the rows whose hash is not unique, which include all rows that equal another."""
    hashes = np.zeros(len(values), dtype=np.uint64)
    weights = np.arange(1, values.shape[1] + 1, dtype=np.uint64) ** 3 * HASH_MULTIPLIER | 1
    for columns in iterate_column_blocks(values):
        hashes += np.einsum("ij,j->i", _convert_to_bits(values[:, columns]), weights[columns])
    return np.flatnonzero(pd.Index(hashes).duplicated(keep=False))


def _label_rows(values: Floats) -> Indices:
    """Return, for each row, the index of the first row that equals it."""
    labels = np.arange(len(values))
    rows = _find_tied_rows(values)
    first_rows: dict[bytes, int] = {}
    for index, bits in zip(rows.tolist(), _convert_to_bits(values[rows]), strict=True):
        labels[index] = first_rows.setdefault(bits.tobytes(), index)
    return labels


def _group_rows(labels: Indices) -> list[Indices]:
    """Return the row indices of each label that occurs more than once."""
    _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
    rows = np.flatnonzero(counts[inverse] > 1)
    rows = rows[np.argsort(inverse[rows], kind="stable")]
    return np.split(rows, np.cumsum(counts[counts > 1]))[:-1]


def _sort_groups(groups: list[Indices]) -> tuple[RowGroup, ...]:
    return tuple(sorted(tuple(rows.tolist()) for rows in groups))


def _find_repeats(rows: Indices, outcome_labels: Indices) -> list[Indices]:
    """Return the subgroups with one outcome, if they make up most of `rows`.

    A few equal outcomes are natural in a large group, such as rows of imputed values.
    """
    repeats = [rows[indices] for indices in _group_rows(outcome_labels[rows])]
    is_majority = 2 * sum(map(len, repeats)) > len(rows)
    return repeats if is_majority else []


def _measure_information(
    values: Floats, labels: Indices, groups: list[Indices], threshold: float
) -> Floats:
    """Return, for each group, the information in nats that separates it from every other row.

    A value contributes minus the logarithm of its frequency. Zeros, missing values and majority
    values contribute nothing. Correlated discrete columns are not independent evidence: only those
    that differ from the most similar row count, and those that match the same other rows count
    once. In a narrow table, a column without ties among the distinct rows has a tie frequency below
    one in all their pairs, for a zero too. The result may be 0 if it is below `threshold`.
    """
    _, distinct = np.unique(labels, return_index=True)
    reference = distinct[sample_indices(len(distinct), REFERENCE_ROW_COUNT)]
    is_continuous = np.zeros(values.shape[1], dtype=np.bool_)
    upper_bounds = np.full(len(groups), np.inf)
    if values.shape[1] <= MAX_NARROW_COLUMNS:
        ordered = np.sort(values[reference], axis=0)
        is_continuous = (np.diff(ordered, axis=0) > 0).all(axis=0)
        upper_bounds[:] = is_continuous.sum() * np.log(len(reference))
        for column, tied in zip(ordered.T, values[[rows[0] for rows in groups]].T, strict=True):
            counts = np.searchsorted(column, tied, side="right") - np.searchsorted(column, tied)
            upper_bounds += np.log((len(reference) + 1) / np.maximum(1, counts))
    # Integer weights hash a set of rows exactly, whatever the order of summation.
    row_weights = np.random.default_rng(0).integers(2**40, size=len(reference)).astype(np.float64)
    information = np.zeros(len(groups))
    for k in np.flatnonzero(upper_bounds > threshold).tolist():
        row = values[groups[k][0]]
        columns = np.flatnonzero((np.abs(row) > 0) | is_continuous)
        columns = columns[sample_indices(len(columns), MAX_INFORMATION_COLUMNS)]
        others = reference[reference != groups[k][0]]
        if len(others):
            differs = values[np.ix_(others, columns)] != row[columns]
            frequency = 1 - differs.sum(axis=0) / (len(others) + 1)
            frequency[is_continuous[columns]] /= max(1, len(others) / 2)
            is_counted = differs.all(axis=0)
            _, first_columns = np.unique(row_weights[: len(others)] @ differs, return_index=True)
            is_counted[first_columns] = True
            weights = np.where(is_counted & (frequency < 0.5), -np.log(frequency), 0)
            information[k] = (differs @ weights).min()
    return information


def _count_tied_pairs(labels: Indices) -> int:
    _, counts = np.unique(labels, return_counts=True)
    return int((counts * (counts - 1)).sum()) // 2


def _has_excess_ties(labels: Indices, outcome_labels: Indices, outcome: SurvivalTarget) -> bool:
    """Test whether events at equal times have equal features more often than at adjacent times.

    This finds duplicated patients in a narrow table, where no single row is distinctive.
    """
    rows = np.flatnonzero(outcome.event)
    rows = rows[np.bincount(outcome_labels)[outcome_labels[rows]] <= MAX_TIED_EVENTS]
    rows = rows[np.argsort(outcome.time[rows], kind="stable")]
    features = labels[rows]
    times = outcome_labels[rows]
    observed = len(rows) - len(np.unique(features * len(labels) + times))
    if not observed:
        return False
    match_count = 1
    pair_count = 1
    for lag in range(1, MAX_TIED_EVENTS + 1):
        is_control = times[lag:] != times[:-lag]
        match_count += int((is_control & (features[lag:] == features[:-lag])).sum())
        pair_count += int(is_control.sum())
    expected = DEPENDENCE_FACTOR * _count_tied_pairs(times) * match_count / pair_count
    return bool(gammainc(observed, expected) < MAX_TAIL_PROBABILITY)
