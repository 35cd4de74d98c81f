"""Find the header among records, and align every row's cells with its names."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import groupby, takewhile

from sssuperpca._utils.validation import format_items
from sssuperpca.io.cells import (
    DECIMAL_NUMBER_PATTERN,
    ID_NAME,
    SEPARATOR,
    NumberFormat,
    clean_cell,
    normalize_column_name,
)
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.records import MAX_CELLS, Records

CBIOPORTAL_TYPE_ROW = re.compile(rf"(?i)#(?:(?:STRING|NUMBER|BOOLEAN){SEPARATOR}*)+")
CLEAN_RECORD = re.compile(rf"[!-&(-~{SEPARATOR}]*")
"""Printable ASCII without spaces or apostrophes, which `clean_cell` leaves unchanged."""
BIOTAB_ID_ROW_PREFIX = "CDE_ID:"
ROW_LABEL_NAME = re.compile(r"(?i)(?:^|[\W_])(?:id|name|symbol|gene|probe|feature|barcode)(?:$|_)")


@dataclass
class Table:
    """Column names, and the records below them with their row numbers in the file."""

    columns: list[str]
    records: list[str] = field(default_factory=list)
    row_numbers: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def parse_table(
    content: Records, options: ReadOptions, known_names: Collection[str], prefix: str
) -> Table:
    """Split `content` at its header, which any of `known_names` identifies."""
    if not content.rows:
        raise ReadError(f"{content.name} is empty.")
    header_row = getattr(options, prefix + "header_row")
    if header_row is None:
        header_index = _find_header(content, known_names, prefix)
    elif header_row in content.row_numbers:
        header_index = content.row_numbers.index(header_row)
    else:
        raise ReadError(
            f"`{prefix}header_row` is {header_row}, but that row of {content.name} is empty."
        )
    header = content.rows[header_index]
    table = Table(_split_names(header), notes=list(content.notes))
    if header_index:
        number = content.row_numbers[header_index]
        table.notes.append(f"The column names of {content.name} are in row {number}.")
    column_orders = _collect_body(table, content, header_index)
    name_count = len(table.columns)
    widths = [record.count(SEPARATOR) + 1 for record in table.records]
    header_width = header.count(SEPARATOR) + 1
    has_row_names = _has_unnamed_first_column(table, widths, header_width, content, options, prefix)
    if has_row_names:
        table.columns.insert(0, "")
        table.notes.append(
            f"The first column of {content.name} has no name, as R writes row names."
        )
    required_width = len(table.columns)
    if content.delimiter is None:
        table.columns += [""] * (max(widths, default=0) - required_width)
    elif not has_row_names and header_width in widths:
        table.columns += [""] * (header_width - name_count)
    _pad_records(table, widths, required_width, header_width, content, prefix)
    _reorder_cells(table, column_orders, offset=int(has_row_names))
    return table


def _split_names(record: str) -> list[str]:
    cells = record.rstrip(SEPARATOR + " ").split(SEPARATOR)
    return cells if CLEAN_RECORD.fullmatch(record) else list(map(clean_cell, cells))


def _find_header(content: Records, known_names: Collection[str], prefix: str) -> int:
    """Return the row with the most known names, or else the first nearly full row."""
    comments = list(takewhile(lambda row: row.startswith("#"), content.rows[:-1]))
    if any(map(CBIOPORTAL_TYPE_ROW.fullmatch, comments)):
        return len(comments)
    filled_cells = []
    for row, number in zip(content.rows[:50], content.row_numbers, strict=False):
        cells = list(filter(None, map(str.strip, row[:20_000].split(SEPARATOR)[:200])))
        is_merged = number in content.merged_row_numbers
        filled_cells.append([cell for cell, _ in groupby(cells)] if is_merged else cells)
    max_count = max(map(len, filled_cells))
    known = {normalize_column_name(name) for name in known_names}
    full_rows = [k for k, row in enumerate(filled_cells) if len(row) > max_count / 2]
    match_counts = {
        k: len(known & {*map(normalize_column_name, filled_cells[k])})
        for k in full_rows
        if not _is_data(filled_cells[k], k)
    }
    # Of concatenated tables, the first header counts, even if a later one has more known names.
    first_data = next(
        (k for k in full_rows if k not in match_counts and len(filled_cells[k]) > 2),
        len(filled_cells),
    )
    if any(match_count for k, match_count in match_counts.items() if k < first_data):
        match_counts = {k: match_count for k, match_count in match_counts.items() if k < first_data}
    if any(match_counts.values()):
        index = max(
            match_counts, key=lambda k: (match_counts[k], k >= len(comments), len(filled_cells[k]))
        )
    else:
        index = next(
            (k for k in full_rows if len(filled_cells[k]) >= min(max_count - 1, 0.8 * max_count)), 0
        )
    if _is_data(filled_cells[index], index):
        raise ReadError(
            f"Row {content.row_numbers[index]} of {content.name} holds numbers where column names "
            "were expected. Add a row of names or, if there is one, give its number as "
            f"`{prefix}header_row`."
        )
    # Under merged group names, the row into which the first name is merged has the other names.
    while content.row_numbers[index] in content.merged_row_numbers and index + 1 in full_rows:
        if filled_cells[index + 1][0] != filled_cells[index][0]:
            break
        index += 1
    return index


def _is_data(cells: list[str], row: int) -> bool:
    """Integers may be names, as of genes or patients, but only in the first row."""
    mostly_digits = sum(map(str.isdigit, cells)) >= len(cells) / 2
    return any(map(DECIMAL_NUMBER_PATTERN.fullmatch, cells)) or (row > 0 and mostly_digits)


def _collect_body(table: Table, content: Records, header_index: int) -> dict[int, list[int]]:
    """Add the data rows to `table`. Return the cell order of those under a reordered header."""
    start = header_index + 1
    # A biotab file has a row of alternative names and a row of element ids under its header.
    for index, row in enumerate(content.rows[start : start + 2], start):
        if row.startswith(BIOTAB_ID_ROW_PREFIX):
            start = index + 1
            table.notes.append(
                f"The header of {content.name} continues to row {content.row_numbers[index]}."
            )
    header, *continuation = content.rows[header_index:start]
    names = {name.lower() for name in table.columns if name and not name.isdigit()}
    order: list[int] | None = None
    orders = {}
    for row, number in zip(content.rows[start:], content.row_numbers[start:], strict=True):
        if row == header:
            order = None
        elif row in continuation:
            continue
        elif not names.isdisjoint(row[:200].lower().split(SEPARATOR, 3)) and _is_header(row, table):
            order = _match_columns(table, _split_names(row), f"Row {number} of {content.name}")
        else:
            if order:
                orders[len(table.records)] = order
            table.records.append(row)
            table.row_numbers.append(number)
    return orders


def _is_header(record: str, table: Table) -> bool:
    """Whether a row consists mostly of column names, as where files were concatenated."""
    cells = [cell for cell in _split_names(record) if cell]
    if any(map(DECIMAL_NUMBER_PATTERN.fullmatch, cells)):
        return False
    names = set(map(normalize_column_name, table.columns))
    unknown = [cell for cell in cells if normalize_column_name(cell) not in names]
    is_mostly_names = len(set(cells)) - len(unknown) >= max(2, len(cells) / 2)
    return is_mostly_names and not any(map(str.isdigit, unknown))


def _match_columns(table: Table, names: list[str], location: str) -> list[int] | None:
    """Return the index in `names` of each of the table's columns; None if they are in order."""
    for normalize in (str, normalize_column_name):
        expected = list(map(normalize, table.columns))
        actual = list(map(normalize, names))
        if actual == expected:
            return None
        indices = {name: index for index, name in enumerate(actual)}
        if len(indices) == len(actual) and sorted(actual) == sorted(expected):
            table.notes.append(f"{location} reorders the header; columns were matched by name.")
            return [indices[name] for name in expected]
    counts = Counter(names)
    unmatched = set(names) ^ set(table.columns) or {name for name in counts if counts[name] > 1}
    raise ReadError(
        f"{location} is another header, whose columns cannot be matched with the first by name: "
        f"{format_items(sorted(unmatched))}. Give all parts of the file the same, distinct names."
    )


def _reorder_cells(table: Table, orders: dict[int, list[int]], offset: int) -> None:
    for index, order in orders.items():
        cells = table.records[index].split(SEPARATOR)
        cells[offset : offset + len(order)] = [cells[offset + k] for k in order]
        table.records[index] = SEPARATOR.join(cells)


def _count_filled_width(record: str) -> int:
    return record.rstrip(SEPARATOR + " ").count(SEPARATOR) + 1


def _has_unnamed_first_column(
    table: Table,
    widths: list[int],
    header_width: int,
    content: Records,
    options: ReadOptions,
    prefix: str,
) -> bool:
    """Whether a header that is one name short lacks its first name. Raise if that is ambiguous."""
    first_name = table.columns[0]
    name_count = len(table.columns)
    if not first_name or max(widths, default=0) <= name_count:
        return False
    has_extra_cell = content.delimiter is not None and set(widths) == {header_width + 1}
    has_extra_value = max(map(_count_filled_width, table.records)) == name_count + 1
    if not (has_extra_cell or has_extra_value):
        return False
    first_cells = [record.partition(SEPARATOR)[0] for record in table.records]
    if getattr(options, prefix + "id") == "":
        return "" not in table.columns and not _has_ids_in_last_column(table, first_cells)
    is_distinct = len(set(first_cells)) == len(first_cells)
    is_integer = all(map(str.isdigit, first_cells))
    if has_extra_cell and has_extra_value:
        is_named = bool(ID_NAME.fullmatch(first_name)) or is_integer
        return is_distinct and (content.quotes_first_cell or not is_named)
    if content.delimiter is not None and min(widths) <= name_count:
        return False
    requested_ids = {
        normalize_column_name(name) for name in (options.id, options.outcome_id) if name
    }
    if normalize_column_name(first_name) in requested_ids or any(
        map(DECIMAL_NUMBER_PATTERN.fullmatch, first_cells)
    ):
        return False
    if is_integer and not is_distinct:
        return False
    names_rows = ID_NAME.fullmatch(first_name) or ROW_LABEL_NAME.search(
        normalize_column_name(first_name)
    )
    if names_rows and not _has_ids_in_second_column(table, first_cells):
        return False
    raise ReadError(
        f"The rows of {content.name} have one more cell than its header has names, so either the "
        f"first or the last column has no name. If the first column, with "
        f"{format_items(first_cells, 2)}, is {first_name!r}, give `{prefix}id` {first_name!r}; "
        f"if it has no name, give `{prefix}id` ''."
    )


def _is_row_numbers(cells: list[str]) -> bool:
    return all(cell == str(number) for number, cell in enumerate(cells, start=1))


def _get_distinct_cells(table: Table, column: int) -> set[str]:
    rows = (record.split(SEPARATOR, column + 1) for record in table.records)
    return {cells[column] for cells in rows if len(cells) > column}


def _has_ids_in_second_column(table: Table, first_cells: list[str]) -> bool:
    """Whether the first column can be row numbers, with the ids beside it."""
    if not _is_row_numbers(first_cells):
        return False
    cells = _get_distinct_cells(table, 1)
    return len(cells) == len(first_cells) and not any(map(DECIMAL_NUMBER_PATTERN.fullmatch, cells))


def _has_ids_in_last_column(table: Table, first_cells: list[str]) -> bool:
    """Whether the first column holds measurements, and the one after the last name holds ids."""
    if any(map(DECIMAL_NUMBER_PATTERN.fullmatch, first_cells)):
        return True
    if _is_row_numbers(first_cells) or not all(map(str.isdigit, first_cells)):
        return False
    cells = _get_distinct_cells(table, len(table.columns))
    return len(cells) == len(first_cells) and all(
        NumberFormat().parse_number(c) is None for c in cells
    )


def _pad_records(
    table: Table,
    widths: list[int],
    required_width: int,
    header_width: int,
    content: Records,
    prefix: str,
) -> None:
    """Pad and trim empty cells at the ends of rows; raise for rows whose cells may have shifted."""
    column_count = len(table.columns)
    if column_count * len(widths) > MAX_CELLS:
        raise ReadError(f"{content.name} has more than the limit of {MAX_CELLS:,} cells.")
    if set(widths) <= {column_count}:
        return
    modal_width = Counter(widths).most_common(1)[0][0]
    for index, width in enumerate(widths):
        if width == column_count:
            continue
        trimmed = table.records[index].rstrip(SEPARATOR + " ")
        filled_width = trimmed.count(SEPARATOR) + 1
        # A row that differs from the others in length may hold a stray separator, or lack one.
        is_regular = width == modal_width >= required_width and filled_width <= column_count
        if not (content.delimiter is None or is_regular or filled_width == 1):
            is_one_longer = set(widths) == {header_width + 1} and table.columns[0]
            raise ReadError(
                f"Row {table.row_numbers[index]} of {content.name} has {width:,} cells, but the "
                f"header has {header_width:,}. It may be cut short, or hold a separator outside "
                f"quotes. If the column names are in another row, give `{prefix}header_row`."
                + (
                    f" If the first column has no name, give `{prefix}id` ''."
                    if is_one_longer
                    else ""
                )
            )
        table.records[index] = trimmed + SEPARATOR * (column_count - filled_width)
