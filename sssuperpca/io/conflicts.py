"""Resolve a patient's rows that differ in the outcome or in a clinical column."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from sssuperpca._utils.validation import format_items
from sssuperpca.io.options import ReadError
from sssuperpca.io.patients import MAX_LISTED_PATIENTS, Column, Patients
from sssuperpca.io.tables import Tables

PRIMARY_DIAGNOSIS_COLUMN = re.compile(r"(?i).*is_primary_disease")


def resolve_conflicts(tables: Tables, clinical: Collection[str]) -> None:
    """Raise if a patient's rows differ. `combine` "first" resolves only `clinical` columns."""
    for patients in filter(None, (tables.outcomes, tables.features)):
        if all(len(patients.rows[patient]) == 1 for patient in tables.ids):
            continue
        outcome_columns = _get_columns(tables, patients, tables.options.outcome_columns)
        _check_outcome_rows(tables, patients, outcome_columns)
        ids, description = _find_conflicts(_get_columns(tables, patients, clinical))
        if not ids:
            continue
        if tables.options.combine != "first":
            raise ReadError(
                f"{description} Select rows with `where`, or use each patient's first with "
                "`combine` first.",
                _suggest_primary_diagnosis(tables, patients) or {"combine": "first"},
            )
        for patient in ids:
            # A first row without the outcome would exclude the patient, or shorten the follow-up.
            row = max(patients.rows[patient], key=lambda k: _count_values(outcome_columns, k))
            patients.rows[patient] = [row]
        tables.account.add_diagnostic(
            "first_of_conflicting_rows", file=patients.sheet.name, count=len(ids), ids=ids
        )


def _get_columns(tables: Tables, patients: Patients, names: Collection[str]) -> list[Column]:
    return [column for column in map(tables.get_column, names) if column.patients is patients]


def _count_values(columns: Sequence[Column], row: int) -> int:
    return sum(column.has_value(row) for column in columns)


def _find_conflicts(columns: Sequence[Column]) -> tuple[list[str], str]:
    """Return the patients whose rows differ in any of `columns`, and a sentence that lists them."""
    conflicts = {column.name: column.find_conflicts() for column in columns}
    conflicting = set().union(*conflicts.values())
    if not conflicting:
        return [], ""
    ids = [patient for patient in columns[0].ids if patient in conflicting]
    names = format_items(name for name in conflicts if conflicts[name])
    listed = _format_patients(columns[0].patients, ids)
    return ids, f"Patients have different values of {names} in their rows: {listed}."


def _format_patients(patients: Patients, ids: Sequence[str]) -> str:
    location = patients.sheet.format_row_location(patients.rows[ids[0]])
    return f"{format_items(ids, MAX_LISTED_PATIENTS)}; see {location}"


def _check_outcome_rows(tables: Tables, patients: Patients, columns: list[Column]) -> None:
    """Raise unless each patient has one outcome, with the time and the status in one row."""
    ids, description = _find_conflicts(columns)
    if not ids and (ids := _find_split_outcomes(tables, patients)):
        description = (
            "Patients have a time in one row and a status in another, but no row with both: "
            f"{_format_patients(patients, ids)}."
        )
    if ids:
        raise ReadError(
            f"{description} Select the row with each patient's outcome with `where`, or remove the "
            "other rows. Of several visits, that is the first with the event, or else the last.",
            _suggest_primary_diagnosis(tables, patients),
        )


def _find_split_outcomes(tables: Tables, patients: Patients) -> list[str]:
    options = tables.options
    statuses = _get_columns(tables, patients, [options.event] if options.event else [])
    times = _get_columns(tables, patients, options.end or options.time)
    ids = []
    for patient in tables.ids:
        status_rows = {row for row in patients.rows[patient] if _count_values(statuses, row)}
        time_rows = {row for row in patients.rows[patient] if _count_values(times, row)}
        if status_rows and time_rows and status_rows.isdisjoint(time_rows):
            ids.append(patient)
    return ids


def _suggest_primary_diagnosis(tables: Tables, patients: Patients) -> dict[str, Any] | None:
    """Select the primary diagnosis, in a GDC table that also has rows for other diagnoses."""
    for name in filter(PRIMARY_DIAGNOSIS_COLUMN.fullmatch, patients.sheet.columns):
        if (condition := f"{name}=true") not in tables.options.where:
            return {"where": [condition]}
    return None
