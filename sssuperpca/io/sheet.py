"""A table with named columns, whose cells are read as strings or as numbers on demand."""

import os
import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca._utils.validation import check_memory, format_items
from sssuperpca.io.cells import (
    AMBIGUOUS_SEPARATOR_PATTERN,
    DECIMAL_NUMBER_PATTERN,
    SEPARATOR,
    NumberFormat,
    clean_cell,
    normalize_column_name,
    normalize_text,
)
from sssuperpca.io.formats import read_file
from sssuperpca.io.geo import is_series_matrix, parse_series_matrix
from sssuperpca.io.header import parse_table
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.records import Records, format_cell

if TYPE_CHECKING:
    from narwhals.typing import IntoDataFrame

type Source = str | os.PathLike[str] | pd.DataFrame | IntoDataFrame
CELL_BATCH_SIZE = 2**16
DECIMAL_POINT_PATTERN = re.compile(rf"(?:^|{SEPARATOR})-?\d+\.\d+(?:$|{SEPARATOR})")
SLICER_HEADER = ["image type", "feature class", "feature name"]


@dataclass(frozen=True, eq=False)
class Sheet:
    """Records under a header. If `transposed`, each record is a column and each cell a row."""

    name: str
    columns: list[str]
    records: Sequence[str]
    row_numbers: Sequence[int]
    number_format: NumberFormat
    transposed: bool = False
    notes: list[str] = field(default_factory=list)
    annotation_columns: frozenset[int] = frozenset()
    """Indices of columns that describe the samples, as in a GEO series matrix: never features."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    def get_cells(self, column: int) -> list[str]:
        """Return the column's cleaned cells."""
        if column not in self._cell_cache:
            cells = self._extract_cells(column)
            cleaned = {cell: clean_cell(cell) for cell in set(cells)}
            self._cell_cache[column] = [cleaned[cell] for cell in cells]
        return self._cell_cache[column]

    def _extract_cells(self, column: int) -> list[str]:
        if self.transposed:
            return self.records[column].split(SEPARATOR)
        remaining_count = len(self.columns) - column
        if column < remaining_count:
            return [row.split(SEPARATOR, column + 1)[column] for row in self.records]
        return [row.rsplit(SEPARATOR, remaining_count)[-remaining_count] for row in self.records]

    def parse_numbers(self, rows: Indices, columns: Indices) -> tuple[Floats, Mask]:
        """Return the values, NaN where missing or invalid, and which cells are invalid."""
        check_memory(17 * len(rows) * len(columns), f"Reading {self.name}")
        if len(columns) == 1:
            values, invalid = self._parse_column(rows, columns[0])
            return values[:, np.newaxis], invalid[:, np.newaxis]
        if not self.transposed:
            return _parse_number_records(
                [self.records[k] for k in rows.tolist()], columns, self.number_format
            )
        values, invalid = _parse_number_records(
            [self.records[k] for k in columns.tolist()], rows, self.number_format
        )
        return values.T, invalid.T

    def transpose(self) -> Sheet:
        """Return a sheet whose ids are this header, and whose names are this first column."""
        if self.transposed:
            return self
        name_column_count = (
            3 if [normalize_text(name) for name in self.columns[:3]] == SLICER_HEADER else 1
        )
        names = [
            "_".join(parts)
            for parts in zip(*map(self.get_cells, range(name_column_count)), strict=True)
        ]
        records = [SEPARATOR.join(self.columns[name_column_count:])]
        records += [record.split(SEPARATOR, name_column_count)[-1] for record in self.records]
        notes = [*self.notes, f"{self.name} has its features in rows and its patients in columns."]
        numbers = range(name_column_count + 1, len(self.columns) + 1)
        return Sheet(self.name, ["", *names], records, numbers, self.number_format, True, notes)

    def find_column(self, name: str) -> int | None:
        """Return the index of `name`: an exact match, or else one up to case and punctuation."""
        indices = self._indices_by_name.get(name) or self._indices_by_normalized_name.get(
            normalize_column_name(name), []
        )
        self._check_unique_name(indices)
        return indices[0] if indices else None

    def has_column(self, name: str) -> bool:
        return (
            name in self._indices_by_name
            or normalize_column_name(name) in self._indices_by_normalized_name
        )

    def _check_unique_name(self, indices: Sequence[int]) -> None:
        if len(indices) > 1:
            raise ReadError(
                f"{self.name} has {len(indices)} columns named {self.columns[indices[0]]!r}. "
                "Rename them or, if they are features, leave them out with `drop`. If the names "
                "are in another row, give `header_row`."
            )

    def suggest_columns(self, name: str) -> str:
        similar_names = get_close_matches(name, self.columns[:2000], 3)
        return (
            f"Did you mean {format_items(similar_names)}?"
            if similar_names
            else f"It has {format_items(self.columns, 12)}."
        )

    def format_row_location(self, rows: Sequence[int] | Indices) -> str:
        kind = "column" if self.transposed else "row"
        numbers = format_items(self.row_numbers[row] for row in rows)
        suffix = "s" if len(rows) > 1 else ""
        return f"{kind}{suffix} {numbers} of {self.name}"

    def build_invalid_number_error(self, row: int, column: int, advice: str) -> ReadError:
        cell = self.get_cells(column)[row]
        problem = "is not a real number"
        if AMBIGUOUS_SEPARATOR_PATTERN.fullmatch(cell):
            problem = "could hold a decimal mark or a thousands separator"
            advice = "Give `decimal`."
        elif DECIMAL_NUMBER_PATTERN.fullmatch(cell):
            problem = "has another decimal mark than the file's numbers"
            advice = "Correct it."
        return ReadError(
            f"{self.columns[column]!r} holds {cell[:60]!r} in {self.format_row_location([row])}, "
            "which "
            f"{problem}. {advice}"
        )

    def _parse_column(self, rows: Indices, column: int) -> tuple[Floats, Mask]:
        return self.number_format.parse_numbers(
            pa.array(self.get_cells(column), pa.string()).take(rows)
        )

    @cached_property
    def _cell_cache(self) -> dict[int, list[str]]:
        return {}

    @cached_property
    def _indices_by_name(self) -> dict[str, list[int]]:
        return _index_by_name(self.columns)

    @cached_property
    def _indices_by_normalized_name(self) -> dict[str, list[int]]:
        return _index_by_name([normalize_column_name(name) for name in self.columns])


@dataclass(frozen=True, eq=False)
class FrameSheet(Sheet):
    """A data frame, whose numeric columns are never converted to strings."""

    frame: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def from_frame(cls, name: str, frame: pd.DataFrame, number_format: NumberFormat) -> FrameSheet:
        index = frame.index
        is_row_counter = index.name is None and isinstance(index, pd.RangeIndex)
        if not (is_row_counter or index.name in frame.columns):
            frame = frame.reset_index(names=[n or "" for n in index.names], allow_duplicates=True)
        columns = [clean_cell(str(column)) for column in frame.columns]
        return cls(name, columns, [], range(1, len(frame) + 1), number_format, frame=frame)

    def _extract_cells(self, column: int) -> list[str]:
        return [format_cell(value) for value in self.frame.iloc[:, column].tolist()]

    def parse_numbers(self, rows: Indices, columns: Indices) -> tuple[Floats, Mask]:
        is_numeric = np.array([dtype.kind in "biuf" for dtype in self.frame.dtypes])[columns]
        values = np.empty((len(rows), len(columns)), order="F")
        invalid = np.zeros(values.shape, dtype=np.bool_)
        numeric_values = self.frame.iloc[:, columns[is_numeric]].to_numpy(
            np.float64, na_value=np.nan
        )
        values[:, is_numeric] = self.number_format.mask_missing_codes(numeric_values[rows])
        for k in np.flatnonzero(~is_numeric).tolist():
            values[:, k], invalid[:, k] = self._parse_column(rows, columns[k])
        return values, invalid

    def transpose(self) -> Sheet:
        records = [SEPARATOR.join(map(format_cell, row)) for row in self.frame.to_numpy(object)]
        return Sheet(
            self.name, self.columns, records, self.row_numbers, self.number_format
        ).transpose()


def open_sheet(source: Source, options: ReadOptions, names: Collection[str], role: str) -> Sheet:
    """Open the "features" or "outcomes" table. Any of `names` marks a row as the header."""
    prefix = "outcome_" if role == "outcomes" else ""
    sheet_name = getattr(options, prefix + "sheet")
    header_row = getattr(options, prefix + "header_row")
    content: Records | pd.DataFrame
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        name = path.name
        content = read_file(path, options, sheet_name, prefix)
    else:
        name = f"the table of {role}"
        content = _convert_to_pandas(source, role)
        if sheet_name:
            raise ReadError(f"`{prefix}sheet` does not apply to {name}.")
    if isinstance(content, Records):
        sheet = _parse_records(content, options, names, prefix)
    elif header_row:
        raise ReadError(f"`{prefix}header_row` does not apply to {name}.")
    else:
        sheet = FrameSheet.from_frame(name, content, NumberFormat(missing=options.missing))
    if not len(sheet):
        raise ReadError(f"{name} has no rows of values below its column names.")
    if len(sheet.columns) < 2:
        raise ReadError(f"{name} needs two columns or more; it has {len(sheet.columns)}.")
    return sheet


def _convert_to_pandas(source: Any, role: str) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    import narwhals

    frame = narwhals.from_native(source, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        raise ReadError(f"`{role}` must be a path or a data frame; got {type(source).__name__}.")
    return frame.to_pandas()


def _parse_records(
    content: Records, options: ReadOptions, names: Collection[str], prefix: str
) -> Sheet:
    name = content.name
    if not (options.encoding or content.encoding.lower().startswith("utf")):
        message = f"{name} is not Unicode, and was read as {content.encoding}."
        warnings.warn(f"{message} If its text looks wrong, give `encoding`.", stacklevel=5)
    if is_series_matrix(content) and getattr(options, prefix + "header_row") is None:
        matrix = parse_series_matrix(content)
        return Sheet(
            name,
            matrix.names,
            matrix.records,
            range(2, matrix.sample_count + 2),
            NumberFormat(missing=options.missing),
            transposed=True,
            notes=[f"{name} is a GEO series matrix; its sample characteristics are not features."],
            annotation_columns=frozenset(range(1, matrix.annotation_count + 1)),
        )
    table = parse_table(content, options, names, prefix)
    default_mark = "." if content.delimiter in (",", None) else None
    number_format = NumberFormat.detect(
        table.records, default_mark, options.decimal, options.missing
    )
    # A workbook's own numbers are written with a point, which is never a thousands separator.
    if content.delimiter is None and (
        number_format.decimal_mark == "." or any(map(DECIMAL_POINT_PATTERN.search, table.records))
    ):
        number_format = NumberFormat(missing=options.missing)
    if number_format.decimal_mark == ",":
        table.notes.append(f"{name} has decimal commas.")
    return Sheet(
        name, table.columns, table.records, table.row_numbers, number_format, notes=table.notes
    )


def _index_by_name(names: list[str]) -> dict[str, list[int]]:
    indices: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        indices.setdefault(name, []).append(index)
    return indices


def _parse_number_records(
    records: list[str], requested: Indices, number_format: NumberFormat
) -> tuple[Floats, Mask]:
    """Split and convert a few records at a time, within the processor's cache."""
    values = np.empty((len(records), len(requested)))
    invalid = np.zeros(values.shape, dtype=np.bool_)
    if not values.size:
        return values, invalid
    width = records[0].count(SEPARATOR) + 1
    step = max(CELL_BATCH_SIZE // width, 1)
    groups: list[slice | Indices] = [slice(None)]
    for start in range(0, len(records), step):
        block = slice(start, start + step)
        rows = pa.array(records[block], pa.large_string())
        cells = pc.split_pattern(rows, SEPARATOR).flatten()
        for group in groups:
            cell_indices = np.arange(len(rows))[:, np.newaxis] * width + requested[group]
            parsed = number_format.parse_numbers(cells.take(cell_indices.ravel()))
            values[block, group], invalid[block, group] = (
                a.reshape(cell_indices.shape) for a in parsed
            )
        if start == 0 and (has_strings := invalid[block].any(axis=0)).any():
            # String columns are parsed separately, so that the others keep the fast path.
            groups = [np.flatnonzero(~has_strings), np.flatnonzero(has_strings)]
    return values, invalid
