"""Records, which every text and workbook reader produces, and the readers' limits and errors.

A record is one string per row, its cells joined by SEPARATOR. A string per row, not per cell,
keeps a table of 200,000 columns near its size on disk.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from sssuperpca._utils.extras import format_install_hint, is_extra_installed
from sssuperpca._utils.memory import translate_allocation_errors
from sssuperpca._utils.validation import check_memory
from sssuperpca.io.cells import SEPARATOR
from sssuperpca.io.options import ReadError

MAX_BYTES = 2**34
MAX_CELLS = 2**30
MAX_ROWS = 5_000_000
ALLOCATION_FAILURES = ("bad_alloc", "out of memory", "unable to allocate", "cannot allocate")
"""How C and C++ libraries report an allocation failure within an exception of another type."""


@dataclass
class Records:
    """The rows that are not empty, and the number of each in the file, counting from 1."""

    name: str
    rows: list[str] = field(default_factory=list)
    row_numbers: list[int] = field(default_factory=list)
    delimiter: str | None = None
    """None for a workbook."""
    encoding: str = "utf-8"
    quotes_first_cell: bool = False
    merged_row_numbers: set[int] = field(default_factory=set)
    """Rows in which a merged cell's value is repeated across columns."""
    notes: list[str] = field(default_factory=list)

    def add_row(self, number: int, record: str) -> None:
        if number > MAX_ROWS:
            raise ReadError(f"{self.name} has more than the limit of {MAX_ROWS:,} rows.")
        if record.lstrip(SEPARATOR + " \t\xa0\x1a\x00"):
            self.rows.append(record)
            self.row_numbers.append(number)


@contextmanager
def wrap_library_errors(path: Path) -> Iterator[None]:
    """Convert a parser's exception, of any type, to ReadError. Enclose only library calls."""
    try:
        with translate_allocation_errors():
            yield
    except ReadError, MemoryError, ImportError:
        raise
    except Exception as error:
        if any(text in str(error).lower() for text in ALLOCATION_FAILURES):
            raise MemoryError(f"Reading {path} needs more memory than is available.") from error
        cause = str(error) or type(error).__name__
        raise ReadError(f"{path} cannot be read as a table: {cause}.") from error


def iterate_wrapped[T](items: Iterable[T], path: Path) -> Iterator[T]:
    """Iterate over a lazy parser, wrapping its exceptions but not those of the caller's loop."""
    with wrap_library_errors(path):
        yield from items


def check_size(path: Path, byte_count: float) -> None:
    if byte_count > MAX_BYTES:
        raise ReadError(f"{path} holds more than the limit of {MAX_BYTES >> 30} GB.")
    check_memory(2 * byte_count, f"Reading {path}")


def require_formats_extra(path: Path, format_name: str) -> None:
    if not is_extra_installed("formats"):
        raise ReadError(
            f"{path} is in {format_name} format, which needs the extra 'formats'. "
            + format_install_hint("formats")
        )


def format_cell(value: Any) -> str:
    """Convert a typed cell to a string from which a number reads back exactly."""
    if type(value) is float:
        return repr(value)
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    return value.isoformat(" ") if isinstance(value, datetime) else str(value)
