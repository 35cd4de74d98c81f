"""The feature matrix: one row of numbers for each patient."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca._utils.validation import format_items
from sssuperpca.io.cohort import Account
from sssuperpca.io.columns import (
    build_non_numeric_error,
    check_unique_names,
    select_numeric_columns,
)
from sssuperpca.io.long_tables import check_not_long
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.patients import MAX_LISTED_PATIENTS, Patients
from sssuperpca.io.samples import are_replicates
from sssuperpca.io.sheet import Sheet
from sssuperpca.io.tables import Tables

MIN_FILLED_FRACTION = 0.1
"""A row with no more than this fraction of its values is an extraction that failed."""
NO_FEATURE_VALUES_REASON = "no feature values, or hardly any"


@dataclass(frozen=True, eq=False)
class Matrix:
    """The sheet's `columns`, for the patients `ids`."""

    values: Floats
    columns: Indices
    ids: list[str]


def read_matrix(
    tables: Tables, columns: Indices, required: Indices | None = None, optional: Sequence[int] = ()
) -> Matrix:
    """Read the candidate `columns`.

    With the columns that a model has `required`, an invalid value in any other only leaves that
    column out, unless it is one of the `optional` columns of its reference models.
    """
    sheet = tables.features.sheet
    ids = tables.ids
    account = tables.account
    rows, patient_indices = tables.features.list_rows(ids)
    values, invalid = sheet.parse_numbers(rows, columns)
    if len(rows) > len(ids):
        varies = np.fmax.reduce(values, axis=0) > np.fmin.reduce(values, axis=0)
        check_not_long(sheet, rows, patient_indices, int(varies.sum()))
    if required is None:
        usable = select_numeric_columns(sheet, rows, columns, values, invalid, account.columns)
        check_unique_names(sheet, columns[usable])
        used = usable
        if not usable.any() and (len(columns) or not tables.options.clinical):
            raise ReadError(
                f"{sheet.name} has no feature: no column of numbers is left. If its features are "
                "in rows, give `features_in_rows`."
            )
    else:
        used = np.isin(columns, required)
        is_checked = used | np.isin(columns, optional)
        if (has_string := invalid.any(axis=0) & is_checked).any():
            advice = (
                "The model uses it: correct it, declare it `missing`, or skip the row with `where`."
            )
            raise build_non_numeric_error(
                sheet, rows, columns[has_string], invalid[:, has_string], advice
            )
        usable = _select_required_or_valid_columns(sheet, columns, used, values, invalid, account)
    filled_count = np.count_nonzero(~np.isnan(values) & used, axis=1)
    has_values = (filled_count > MIN_FILLED_FRACTION * used.sum()) | ~used.any()
    kept = _record_failed_rows(ids, patient_indices, has_values, account)
    if not (has_values.all() and usable.all()):
        values = values[np.ix_(has_values, usable)]
    if len(kept) < len(values):
        values = _combine_patient_rows(
            tables, rows[has_values], patient_indices[has_values], values
        )
    return Matrix(values, columns[usable], kept)


def _select_required_or_valid_columns(
    sheet: Sheet,
    columns: Indices,
    is_required: Mask,
    values: Floats,
    invalid: Mask,
    account: Account,
) -> Mask:
    is_empty = np.isnan(values).all(axis=0)
    if empty := [sheet.columns[k] for k in columns[is_empty & is_required]]:
        message = (
            f"The model uses {format_items(empty)}, for which {sheet.name} has no value at all."
        )
        warnings.warn(message, stacklevel=7)
    names = np.array(sheet.columns, object)
    _, name_codes, name_counts = np.unique(names, return_inverse=True, return_counts=True)
    is_repeated = name_counts[name_codes[columns]] > 1
    usable: Mask = is_required | ~(invalid.any(axis=0) | is_empty | is_repeated)
    unused = (sheet.columns[k] for k in columns[~usable])
    account.columns.record_exclusion("unusable, and not in the model", unused)
    return usable


def _record_failed_rows(
    ids: Sequence[str], patient_indices: Indices, has_values: Mask, account: Account
) -> list[str]:
    """Return the patients who have a row with values, and record the others."""
    kept = np.bincount(patient_indices[has_values], minlength=len(ids)) > 0
    if not kept.any():
        raise ReadError("No patient has values for more than a tenth of the features.")
    account.patients.record_exclusion(NO_FEATURE_VALUES_REASON, compress(ids, ~kept))
    if partial := dict.fromkeys(
        ids[k] for k in patient_indices[~has_values & kept[patient_indices]]
    ):
        account.add_diagnostic("empty_rows", count=len(partial), ids=list(partial))
    return list(compress(ids, kept))


def _combine_patient_rows(
    tables: Tables, rows: Indices, patient_indices: Indices, values: Floats
) -> Floats:
    patients = tables.features
    options = tables.options
    repeated = np.flatnonzero(np.bincount(patient_indices) > 1).tolist()
    repeated_ids = [tables.ids[k] for k in repeated]
    is_repeated = np.isin(patient_indices, repeated)
    if options.combine is None:
        labels = [patients.id_labels[row] for row in rows[is_repeated].tolist()]
        raise ReadError(
            "Some patients have several rows: "
            f"{format_items(repeated_ids, MAX_LISTED_PATIENTS)}; see "
            f"{patients.sheet.format_row_location(rows[patient_indices == repeated[0]])}. Make "
            "one row of each patient's "
            "lesions, scans or samples with `combine` (largest, weighted, mean or first), or "
            "choose among them with `where`.",
            {"combine": "mean"} if are_replicates(labels) else None,
        )
    sizes = np.ones(len(rows))
    if options.combine in ("largest", "weighted"):
        sizes[is_repeated] = _read_sizes(patients, rows[is_repeated], options)
    method = options.combine + (f", by {options.combine_by}" if options.combine_by else "")
    tables.account.add_diagnostic(
        "combined_rows", method=method, count=len(repeated), ids=repeated_ids
    )
    return _combine_rows(values, patient_indices, options.combine, sizes)


def _read_sizes(patients: Patients, rows: Indices, options: ReadOptions) -> Floats:
    sheet = patients.sheet
    column = sheet.find_column(options.combine_by) if options.combine_by else None
    if column is None:
        volumes = [
            name
            for index, name in enumerate(sheet.columns)
            if re.search(r"(?i)volume(?![a-z])", name)
            and (sheet.parse_numbers(rows, np.array([index]))[0] > 0).all()
        ]
        raise ReadError(
            f"`combine` {options.combine} needs a column of {sheet.name} with each lesion's size. "
            "Name it with `combine_by`"
            + (f", such as {format_items(volumes, 2)}." if volumes else ".")
        )
    sizes = sheet.parse_numbers(rows, np.array([column]))[0][:, 0]
    if not (sizes > 0).all():
        raise ReadError(
            f"`combine_by` needs a positive {options.combine_by!r}, which is missing in "
            f"{sheet.format_row_location(rows[~(sizes > 0)])}."
        )
    return sizes


def _combine_rows(values: Floats, patient_indices: Indices, method: str, sizes: Floats) -> Floats:
    """Return one row per patient; `patient_indices` is sorted. A mean skips missing values."""
    starts = np.flatnonzero(np.diff(patient_indices, prepend=-1))
    if method == "first":
        return values[starts]
    if method == "largest":
        return values[np.lexsort((-sizes, patient_indices))[starts]]
    combined = values[starts]
    for k, (start, end) in enumerate(zip(starts, [*starts[1:], len(patient_indices)], strict=True)):
        if end - start > 1:
            weights = ~np.isnan(values[start:end]) * sizes[start:end, np.newaxis]
            with np.errstate(invalid="ignore", over="ignore"):
                combined[k] = np.nansum(values[start:end] * weights, axis=0) / weights.sum(axis=0)
    return combined
