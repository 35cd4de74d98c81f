"""Load the values, merged ranges and hidden parts of xlsx, xls and ods worksheets."""

import io
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

from sssuperpca._utils.validation import check_memory
from sssuperpca.io.cells import SEPARATOR
from sssuperpca.io.options import ReadError
from sssuperpca.io.records import (
    check_size,
    format_cell,
    iterate_wrapped,
    require_formats_extra,
    wrap_library_errors,
)

ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
XML_TREE_EXPANSION = 10
"""The size of an element tree relative to its XML."""
CALAMINE_BYTES_PER_CELL = 32


@dataclass
class Grid:
    """A worksheet's content. Row and column indices count from 0."""

    records: dict[int, str] = field(default_factory=dict)
    """The rows that are not empty, by index."""
    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    merged_ranges: list[tuple[range, range]] = field(default_factory=list)
    """The rows and the columns of each merged cell."""

    def add_row(self, index: int, values: list[Any]) -> None:
        if record := SEPARATOR.join(map(format_cell, values)).rstrip(SEPARATOR):
            self.records[index] = record


@dataclass(frozen=True)
class Worksheet:
    title: str
    is_hidden: bool
    load_grid: Callable[[], Grid]


def open_zipped_workbook(stream: IO[bytes], path: Path) -> list[Worksheet]:
    with wrap_library_errors(path):
        archive = zipfile.ZipFile(stream)
    check_size(path, sum(member.file_size for member in archive.infolist()))
    if any(name.startswith("xl/") for name in archive.namelist()):
        return _open_xlsx(stream, path)
    if "content.xml" in archive.namelist():
        return _open_ods(stream, archive, path)
    raise ReadError(f"{path} is an archive, but no workbook. Unpack it, or save it as CSV.")


@contextmanager
def _ignore_openpyxl_warnings() -> Iterator[None]:
    """They concern styles and drawings, which hold no values."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")
        yield


def _open_xlsx(stream: IO[bytes], path: Path) -> list[Worksheet]:
    from openpyxl import load_workbook

    with _ignore_openpyxl_warnings(), wrap_library_errors(path):
        book = load_workbook(stream, read_only=True, data_only=True)
    return [
        Worksheet(sheet.title, sheet.sheet_state != "visible", partial(_load_xlsx, sheet, path))
        for sheet in book.worksheets
    ]


def _load_xlsx(sheet: Any, path: Path) -> Grid:
    # The public read-only worksheet runs this parser but discards the dimensions and merged
    # ranges that it collects. The writable worksheet keeps them, and an object for every cell.
    from openpyxl.worksheet._reader import WorkSheetParser
    from openpyxl.worksheet.dimensions import ColumnDimension

    grid = Grid()
    book = sheet.parent
    with _ignore_openpyxl_warnings(), sheet._get_source() as source:
        parser = WorkSheetParser(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for number, cells in iterate_wrapped(parser.parse(), path):
            values = {cell["column"]: cell["value"] for cell in cells}
            grid.add_row(number - 1, list(map(values.get, range(1, max(values, default=0) + 1))))
    for number, attributes in parser.row_dimensions.items():
        if _is_hidden_in_xlsx(attributes, "ht"):
            grid.hidden_rows.append(range(int(number) - 1, int(number)))
    for attributes in parser.column_dimensions.values():
        if _is_hidden_in_xlsx(attributes, "width"):
            with wrap_library_errors(path):
                span = ColumnDimension(sheet, min=attributes["min"], max=attributes.get("max"))
            grid.hidden_columns.append(range(span.min - 1, span.max or span.min))
    for merged in parser.merged_cells.mergeCell if parser.merged_cells else []:
        rows = range(merged.min_row - 1, merged.max_row)
        grid.merged_ranges.append((rows, range(merged.min_col - 1, merged.max_col)))
    return grid


def _is_hidden_in_xlsx(attributes: dict[str, str], size_name: str) -> bool:
    return attributes.get("hidden") in ("1", "true") or attributes.get(size_name) in ("0", "0.0")


def open_xls(stream: IO[bytes], path: Path) -> list[Worksheet]:
    """Use xlrd, because calamine does not report hidden rows and columns."""
    content = stream.read()
    if "EncryptedPackage".encode("utf-16-le") in content:
        raise ReadError(f"{path} is an encrypted workbook. Save it without a password.")
    require_formats_extra(path, "xls")
    import xlrd

    with wrap_library_errors(path):
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    return [
        Worksheet(sheet.name, bool(sheet.visibility), partial(_load_xls, sheet, path))
        for sheet in book.sheets()
    ]


def _load_xls(sheet: Any, path: Path) -> Grid:
    import xlrd

    def convert_cell(cell_type: int, value: Any) -> Any:
        match cell_type:
            case xlrd.XL_CELL_NUMBER:
                return _narrow_integer(value)
            case xlrd.XL_CELL_DATE:
                with wrap_library_errors(path):
                    return xlrd.xldate_as_datetime(value, sheet.book.datemode)
            case xlrd.XL_CELL_BOOLEAN:
                return bool(value)
            case xlrd.XL_CELL_ERROR:
                return xlrd.error_text_from_code.get(value, "#VALUE!")
        return value

    grid = Grid()
    for index in range(sheet.nrows):
        grid.add_row(index, [convert_cell(cell.ctype, cell.value) for cell in sheet.row(index)])
    for index, row in sheet.rowinfo_map.items():
        if row.hidden:
            grid.hidden_rows.append(range(index, index + 1))
    for index, column in sheet.colinfo_map.items():
        if column.hidden or not column.width:
            grid.hidden_columns.append(range(index, index + 1))
    grid.merged_ranges = [(range(*ends[:2]), range(*ends[2:])) for ends in sheet.merged_cells]
    return grid


def _narrow_integer(value: Any) -> Any:
    """The cell 7 is stored as 7.0, but is "7" as a column name or an id."""
    is_integer = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_integer else value


def _open_ods(stream: IO[bytes], archive: zipfile.ZipFile, path: Path) -> list[Worksheet]:
    """Read values with calamine, and from the XML the layout that it does not report."""
    require_formats_extra(path, "ods")
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    check_memory(XML_TREE_EXPANSION * archive.getinfo("content.xml").file_size, f"Reading {path}")
    with wrap_library_errors(path):
        document = ElementTree.fromstring(archive.read("content.xml"))
    tables = document.iter(ODS_TABLE + "table")
    grids = {table.get(ODS_TABLE + "name", ""): _parse_ods_layout(table, path) for table in tables}
    stream.seek(0)
    with wrap_library_errors(path):
        book = CalamineWorkbook.from_filelike(stream)

    def load_grid(name: str) -> Grid:
        grid = grids.get(name) or Grid()
        with wrap_library_errors(path):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)
        for index, row in enumerate(rows):
            grid.add_row(index, list(map(_narrow_integer, row)))
        return grid

    return [
        Worksheet(s.name, s.visible != SheetVisibleEnum.Visible, partial(load_grid, s.name))
        for s in book.sheets_metadata
    ]


def _parse_ods_layout(table: ElementTree.Element, path: Path) -> Grid:
    grid = Grid()
    row_count = column_count = 0
    for columns, column in _enumerate_repeated(table.iter(ODS_TABLE + "table-column"), "columns"):
        if column.get(ODS_TABLE + "visibility", "visible") != "visible":
            grid.hidden_columns.append(columns)
    for rows, row in _enumerate_repeated(table.iter(ODS_TABLE + "table-row"), "rows"):
        if row.get(ODS_TABLE + "visibility", "visible") != "visible":
            grid.hidden_rows.append(rows)
        for columns, cell in _enumerate_repeated(iter(row), "columns"):
            if len(cell):
                row_count = rows.stop
                column_count = max(column_count, columns.stop)
            height = _get_ods_count(cell, "rows-spanned")
            width = _get_ods_count(cell, "columns-spanned")
            if height * width > 1:
                column_range = range(columns.start, columns.start + width)
                grid.merged_ranges += [(range(top, top + height), column_range) for top in rows]
    # calamine allocates the whole used range, and aborts the process if that fails.
    check_size(path, CALAMINE_BYTES_PER_CELL * row_count * column_count)
    return grid


def _enumerate_repeated(
    elements: Iterator[ElementTree.Element], axis: str
) -> Iterator[tuple[range, ElementTree.Element]]:
    """Yield each element with the indices that it covers: ods run-length encodes both axes."""
    indices = range(0)
    for element in elements:
        indices = range(indices.stop, indices.stop + _get_ods_count(element, f"{axis}-repeated"))
        yield indices, element


def _get_ods_count(element: ElementTree.Element, name: str) -> int:
    value = element.get(f"{ODS_TABLE}number-{name}", "")
    return int(value) if value.isdecimal() else 1
