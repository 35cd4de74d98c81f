"""Select a workbook's sheet, expand its merged cells, and apply the option `hidden`."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from sssuperpca._utils.validation import format_items
from sssuperpca.io.cells import SEPARATOR, normalize_text
from sssuperpca.io.options import ReadError
from sssuperpca.io.records import Records
from sssuperpca.io.worksheets import Grid, Worksheet

HIDDEN_ADVICE = "Give `hidden` 'include' to read them, or 'exclude' to leave them out."


def read_workbook(
    worksheets: list[Worksheet], path: Path, title: str | None, hidden: str | None, prefix: str
) -> Records:
    """Read the sheet named `title` or, without one, the only sheet that holds a table."""
    grid = _select_grid(worksheets, path, title, hidden, prefix)
    records = Records(path.name)
    records.merged_row_numbers = {index + 1 for index in _expand_merged_cells(grid)}
    if hidden_parts := _apply_hidden_option(grid, path, hidden):
        action = "included" if hidden == "include" else "excluded"
        records.notes.append(f"Hidden parts of {path.name} were {action}: {hidden_parts}.")
    for index, record in sorted(grid.records.items()):
        records.add_row(index + 1, record)
    return records


def _select_grid(
    worksheets: list[Worksheet], path: Path, title: str | None, hidden: str | None, prefix: str
) -> Grid:
    if hidden == "exclude":
        worksheets = [sheet for sheet in worksheets if not sheet.is_hidden]
    if title is not None:
        candidates = [
            sheet.load_grid()
            for sheet in worksheets
            if normalize_text(sheet.title) == normalize_text(title)
        ]
    else:
        grids = {sheet: sheet.load_grid() for sheet in worksheets}
        row_counts = {sheet: _count_table_rows(grid) for sheet, grid in grids.items()}
        # Without any table, the sheet that has a header or any value gives the specific error.
        best_count = max(row_counts.values(), default=0)
        tables = [sheet for sheet, row_count in row_counts.items() if row_count == best_count]
        if best_count < 2:
            return max((grids[s] for s in tables), key=lambda g: len(g.records), default=Grid())
        if hidden is None and (titles := [sheet.title for sheet in tables if sheet.is_hidden]):
            raise ReadError(
                f"{path} has hidden sheets that hold tables: {format_items(titles)}. Name the "
                f"sheet to read with `{prefix}sheet`"
                + ("." if len(titles) == len(tables) else ", or give `hidden` 'exclude'.")
            )
        candidates = [grids[sheet] for sheet in tables]
    if len(candidates) != 1:
        raise ReadError(
            f"{path} has the sheets {format_items(sheet.title for sheet in worksheets)}. "
            f"Name the one that holds the table with `{prefix}sheet`."
        )
    return candidates[0]


def _count_table_rows(grid: Grid) -> int:
    """Count, up to 2, the rows with several values; a sheet of notes has one value per row."""
    rows = (record for record in grid.records.values() if _has_several_values(record))
    return len(list(islice(rows, 2)))


def _has_several_values(record: str) -> bool:
    return SEPARATOR in record.strip(SEPARATOR)


def _select_indices(indices: Sequence[int], span: range) -> Sequence[int]:
    """Return the sorted `indices` within `span`, which can extend to a sheet's millionth row."""
    return indices[bisect_left(indices, span.start) : bisect_left(indices, span.stop)]


def _count_columns(grid: Grid) -> int:
    return max((record.count(SEPARATOR) + 1 for record in grid.records.values()), default=0)


def _expand_merged_cells(grid: Grid) -> set[int]:
    """Copy each merged value to all of its cells. Return the rows with copies across columns."""
    if not grid.merged_ranges:
        return set()
    row_indices = sorted(grid.records)
    column_indices = range(_count_columns(grid))
    expanded: dict[int, list[str]] = {}
    merged_rows: set[int] = set()

    def get_cells(row: int) -> list[str]:
        if row not in expanded:
            cells = grid.records.get(row, "").split(SEPARATOR)
            expanded[row] = cells + [""] * (len(column_indices) - len(cells))
        return expanded[row]

    for row_span, column_span in grid.merged_ranges:
        columns = _select_indices(column_indices, column_span)
        rows = _select_indices(row_indices, row_span)
        # A title or footnote is alone in its row, and is no value of the columns that it spans.
        if not columns or not any(_has_several_values(grid.records[row]) for row in rows):
            continue
        value = get_cells(row_span.start)[columns[0]]
        for row in rows:
            get_cells(row)[columns[0] : columns[-1] + 1] = [value] * len(columns)
        if len(columns) > 1:
            merged_rows.update(rows)
    for row in expanded.keys() & grid.records.keys():
        grid.records[row] = SEPARATOR.join(expanded[row]).rstrip(SEPARATOR)
    return merged_rows


def _apply_hidden_option(grid: Grid, path: Path, hidden: str | None) -> str:
    """Raise for, keep or delete the hidden rows and columns that have values; describe them."""
    from openpyxl.utils import get_column_letter

    row_indices = sorted(grid.records)
    rows = {row for span in grid.hidden_rows for row in _select_indices(row_indices, span)}
    columns = _find_hidden_columns(grid)
    parts = []
    if rows:
        parts.append(f"rows {format_items(row + 1 for row in sorted(rows))}")
    if columns:
        parts.append(f"columns {format_items(get_column_letter(k + 1) for k in sorted(columns))}")
    description = "; ".join(parts)
    if parts and hidden is None:
        raise ReadError(f"{path} has hidden or filtered {description}. {HIDDEN_ADVICE}")
    if hidden == "exclude":
        grid.records = {row: record for row, record in grid.records.items() if row not in rows}
        for row, record in grid.records.items() if columns else ():
            cells = (cell for k, cell in enumerate(record.split(SEPARATOR)) if k not in columns)
            grid.records[row] = SEPARATOR.join(cells).rstrip(SEPARATOR)
    return description


def _find_hidden_columns(grid: Grid) -> set[int]:
    if not grid.hidden_columns:
        return set()
    filled: set[int] = set()
    for record in grid.records.values():
        filled.update(index for index, cell in enumerate(record.split(SEPARATOR)) if cell)
    indices = sorted(filled)
    return {column for span in grid.hidden_columns for column in _select_indices(indices, span)}
