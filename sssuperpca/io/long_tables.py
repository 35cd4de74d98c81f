"""Long tables, which have one row for each patient and feature."""

import re

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Indices
from sssuperpca.io.cells import SEPARATOR
from sssuperpca.io.columns import INDEX_NAME
from sssuperpca.io.options import ReadError
from sssuperpca.io.sheet import Sheet

NAME_COLUMN = re.compile(
    r"(?i)(feature|variable|gene|probe|metric|parameter)([\W_]?(name|symbol|id))?"
)
VALUE_COLUMN = re.compile(r"(?i)(feature[\W_]?)?value|expression|tpm|fpkm")
QUALIFIER_COLUMN = re.compile(
    r"(?i)feature[\W_]?(family|class|group|category)|family|filter|image[\W_]?type|modality|sequence"
)
MAX_COLUMN_COUNT = 40
MIN_FILLED_FRACTION = 0.5
MIN_ROWS_PER_PATIENT = 3


def pivot_long_table(sheet: Sheet) -> Sheet:
    """Return a table with a name column and a value column in wide form, and any other as it is."""
    if sheet.transposed or len(sheet.columns) > MAX_COLUMN_COUNT:
        return sheet
    name_columns = _match_columns(sheet, NAME_COLUMN)
    value_columns = _match_columns(sheet, VALUE_COLUMN)
    if not name_columns or len(value_columns) != 1:
        return sheet
    cells = pd.DataFrame({index: sheet.get_cells(index) for index in range(len(sheet.columns))})
    names = cells[name_columns[0]]
    keys: list[int] = []
    for index in reversed(cells.columns.drop([name_columns[0], *value_columns]).tolist()):
        varies_within_name = (cells[index].groupby(names).nunique() > 1).any()
        describes_name = not varies_within_name and cells[index].nunique() > 1
        is_row_index = INDEX_NAME.fullmatch(sheet.columns[index]) and cells[index].is_unique
        if describes_name or is_row_index:
            continue
        is_qualifier = index in name_columns or QUALIFIER_COLUMN.fullmatch(sheet.columns[index])
        if is_qualifier and varies_within_name:
            names = cells[index] + "_" + names
        else:
            keys.insert(0, index)
    if not keys:
        return sheet
    rows = cells.groupby(keys, sort=False).ngroup().to_numpy()
    columns, feature_names = pd.factorize(names)
    _, first_rows = np.unique(rows, return_index=True)
    shape = len(first_rows), len(feature_names)
    is_dense = len(sheet) > max(shape[0], MIN_FILLED_FRACTION * shape[0] * shape[1])
    if not is_dense or len(np.unique(rows * shape[1] + columns)) < len(sheet):
        return sheet
    values = np.full(shape, "", dtype=object)
    values[rows, columns] = cells[value_columns[0]].to_numpy(object)
    table = np.hstack([cells[keys].to_numpy(object)[first_rows], values])
    return Sheet(
        name=sheet.name,
        columns=[*(sheet.columns[index] for index in keys), *feature_names],
        records=[SEPARATOR.join(row) for row in table],
        row_numbers=[sheet.row_numbers[row] for row in first_rows.tolist()],
        number_format=sheet.number_format,
        notes=[*sheet.notes, f"{sheet.name} has one row per patient and feature, and was pivoted."],
    )


def _match_columns(sheet: Sheet, pattern: re.Pattern[str]) -> list[int]:
    return [index for index, name in enumerate(sheet.columns) if pattern.fullmatch(name)]


def check_not_long(
    sheet: Sheet, rows: Indices, patient_indices: Indices, feature_count: int
) -> None:
    """Raise if the several rows of each patient hold different features, not different lesions."""
    if sheet.transposed or len(sheet.columns) > MAX_COLUMN_COUNT:
        return
    is_named_long = _match_columns(sheet, NAME_COLUMN) and _match_columns(sheet, VALUE_COLUMN)
    if is_named_long or (feature_count <= 2 and _has_feature_names(sheet, rows, patient_indices)):
        raise ReadError(
            f"{sheet.name} is a long table, with one row per patient and feature. To have it "
            "pivoted, name its two columns 'feature' and 'value', give each patient each feature "
            "once, and remove other columns that differ from row to row."
        )


def _has_feature_names(sheet: Sheet, rows: Indices, patient_indices: Indices) -> bool:
    """Whether a string column takes several values for the typical patient."""
    is_string = sheet.parse_numbers(rows, np.arange(len(sheet.columns)))[1].all(axis=0)
    for index in np.flatnonzero(is_string).tolist():
        labels = pd.Series(sheet.get_cells(index)).iloc[rows]
        is_shared = labels.nunique() <= len(rows) / 2
        if is_shared and labels.groupby(patient_indices).nunique().median() >= MIN_ROWS_PER_PATIENT:
            return True
    return False
