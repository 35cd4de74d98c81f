"""Group a table's rows by patient, and read one value per patient from a column."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca._utils.validation import format_items
from sssuperpca.io.cells import NUMERIC_MISSING_CODES, convert_to_label, normalize_text
from sssuperpca.io.cohort import Account
from sssuperpca.io.filters import UNNAMED_ID_NAMES, Condition, read_id_labels
from sssuperpca.io.id_patterns import extract_patient_id
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.sheet import Sheet

SUMMARY_ROW = re.compile(r"(?i)(grand )?totals?:?|sum|mean|average|median|sd|std|min|max")
GENE_ANNOTATION = re.compile(
    r"(?i)entrez.*|description|(gene|hugo)[\W_]?(symbol|name|id|(bio)?type)|length"
    r"|chr(om(osome)?)?|start|end|strand|cytoband|locus[\W_]id"
)
FILTERED_REASON = "no row meets the filter"
MAX_LISTED_PATIENTS = 20


@dataclass(frozen=True, eq=False)
class Patients:
    """Each patient's rows in a sheet, in the order of the file.

    `id_labels` are the rows' ids before `id_pattern`. `filtered_rows` are the rows of the patients
    whom `where` excludes, and `incomplete_ids` those of them who only fail tests such as "age!=".
    """

    sheet: Sheet
    id_column: int | None
    id_labels: list[str]
    rows: dict[str, list[int]]
    filtered_rows: dict[str, list[int]]
    incomplete_ids: set[str]

    @property
    def id_name(self) -> str:
        """The name by which `where` refers to the ids."""
        if self.id_column is None:
            return "id"
        return self.sheet.columns[self.id_column] or UNNAMED_ID_NAMES[not self.sheet.transposed]

    def list_rows(self, ids: Sequence[str]) -> tuple[Indices, Indices]:
        """Return these patients' rows, and the index in `ids` of each row's patient."""
        counts = [len(self.rows[patient]) for patient in ids]
        rows = np.array([row for patient in ids for row in self.rows[patient]], dtype=np.intp)
        return rows, np.repeat(np.arange(len(ids)), counts)

    def suggest_exclusion(self, ids: Sequence[str]) -> dict[str, list[str]] | None:
        """Return the options that exclude a few patients by id."""
        if len(ids) > MAX_LISTED_PATIENTS:
            return None
        labels = dict.fromkeys(self.id_labels[row] for row in self.list_rows(ids)[0].tolist())
        return {"where": [f"{self.id_name}!={'|'.join(labels)}"]}


@dataclass(frozen=True, eq=False)
class Column:
    """One value for each of the patients `ids`: the first that is not missing in their rows."""

    patients: Patients
    index: int
    ids: Sequence[str]

    @property
    def name(self) -> str:
        return self.patients.sheet.columns[self.index]

    @cached_property
    def row_labels(self) -> list[str]:
        """The label in every row of the sheet, with "" for a missing value."""
        sheet = self.patients.sheet
        cells = sheet.get_cells(self.index)
        labels = {cell: convert_to_label(cell) for cell in set(cells)}
        if missing := set(map(normalize_text, sheet.number_format.missing)):
            labels = {
                k: "" if normalize_text(label) in missing else label for k, label in labels.items()
            }
        return [labels[cell] for cell in cells]

    @cached_property
    def rows(self) -> Indices:
        groups = (self.patients.rows[patient] for patient in self.ids)
        return np.array([self._select_rows(rows)[0] for rows in groups], dtype=np.intp)

    @cached_property
    def labels(self) -> list[str]:
        return [self.row_labels[row] for row in self.rows.tolist()]

    def has_value(self, row: int) -> bool:
        return self.row_labels[row].lower() not in NUMERIC_MISSING_CODES

    def find_conflicts(self) -> list[str]:
        """Return the patients whose rows hold different values."""
        return [k for k in self.ids if len(self._select_rows(self.patients.rows[k])) > 1]

    def _select_rows(self, rows: list[int]) -> list[int]:
        """Return the first row with each distinct value; if all are missing, the first row."""
        if len(rows) == 1:
            return rows
        labels = self.row_labels
        first_rows = {normalize_text(labels[row]): row for row in reversed(rows) if labels[row]}
        selected = sorted(first_rows.values())
        if len(selected) > 1:
            numbers = {
                self.patients.sheet.number_format.parse_number(labels[row]): row for row in selected
            }
            if None not in numbers:
                valid = [row for x, row in numbers.items() if x is not None and not math.isnan(x)]
                selected = sorted(valid) or selected
        return selected or rows[:1]

    def parse_numbers(self) -> tuple[Floats, Mask]:
        """Return the values, NaN where missing or invalid; and which are invalid."""
        values, invalid = self.patients.sheet.parse_numbers(self.rows, np.array([self.index]))
        return values[:, 0], invalid[:, 0]

    def read_numbers(self, advice: str) -> Floats:
        values, invalid = self.parse_numbers()
        if invalid.any():
            others = dict.fromkeys(self.labels[k] for k in np.flatnonzero(invalid))
            if len(others) > 1:
                advice += f" Its values that are not numbers: {format_items(others)}."
            raise self.patients.sheet.build_invalid_number_error(
                self.rows[invalid.argmax()], self.index, advice
            )
        return values

    def select_ids(self, mask: Mask) -> list[str]:
        return [self.ids[k] for k in np.flatnonzero(mask).tolist()]

    def format_location(self, mask: Mask) -> str:
        return self.patients.sheet.format_row_location(self.rows[mask])


def find_patients(
    sheet: Sheet,
    id_column: int | None,
    conditions: Mapping[Condition, Mask],
    options: ReadOptions,
    account: Account,
    *,
    strict: bool,
) -> Patients:
    """Group the rows that meet `conditions` by id. If `strict`, `id_pattern` must match each id."""
    labels = read_id_labels(sheet, id_column)
    is_patient = np.ones(len(sheet), dtype=np.bool_)
    is_patient[_find_non_patient_rows(sheet, labels, account)] = False
    selected = np.logical_and.reduce([is_patient, *conditions.values()])
    eligible = np.logical_and.reduce(
        [
            is_patient,
            *(mask for condition, mask in conditions.items() if not condition.excludes_missing),
        ]
    )
    ids = labels
    if options.id_pattern is not None:
        extracted = [extract_patient_id(label, options.id_pattern) for label in labels]
        unmatched = [labels[k] for k in np.flatnonzero(selected) if labels[k] and not extracted[k]]
        if strict and unmatched:
            raise ReadError(
                f"`id_pattern` finds no patient in {format_items(unmatched)} in {sheet.name}. "
                "Change the pattern, or leave out those rows with `where`."
            )
        ids = [new or old for new, old in zip(extracted, labels, strict=True)]
    rows = _group_rows(ids, selected)
    filtered = {k: v for k, v in _group_rows(ids, is_patient & ~selected).items() if k}
    filtered = {k: v for k, v in filtered.items() if k not in rows}
    incomplete = {patient for patient, indices in filtered.items() if eligible[indices].any()}
    patients = Patients(sheet, id_column, labels, rows, filtered, incomplete)
    if "" in rows:
        raise ReadError(
            f"There are values but no id in {sheet.format_row_location(rows[''])}. Fill the id "
            "in, or leave "
            f"such rows out with `where` '{patients.id_name}!='.",
        )
    if not rows:
        raise ReadError(f"No row of {sheet.name} is left. Check `where` and `id`.")
    if count := int((is_patient & ~selected).sum()):
        texts = [condition.text for condition in conditions]
        account.add_diagnostic("filtered_rows", file=sheet.name, count=count, conditions=texts)
    return patients


def _group_rows(ids: Sequence[str], mask: Mask) -> dict[str, list[int]]:
    rows: dict[str, list[int]] = {}
    for row in np.flatnonzero(mask).tolist():
        rows.setdefault(ids[row], []).append(row)
    return rows


def _find_non_patient_rows(sheet: Sheet, ids: list[str], account: Account) -> list[int]:
    """Return the totals below a table, or the gene annotations of a transposed one."""
    rows: list[int] = []
    if sheet.transposed:
        rows = [k for k, label in enumerate(ids) if GENE_ANNOTATION.fullmatch(label)]
    else:
        first_cells = sheet.get_cells(0)
        for k in reversed(range(len(ids))):
            if not SUMMARY_ROW.fullmatch(ids[k] or first_cells[k]):
                break
            rows.insert(0, k)
    if rows:
        account.add_diagnostic("non_patient_rows", location=sheet.format_row_location(rows))
    return rows
