"""Identify a file's format by its content, whatever the extension, and call its reader."""

import bz2
import gzip
import io
import lzma
import re
from pathlib import Path
from typing import IO, Any

import pandas as pd

from sssuperpca._utils.memory import translate_allocation_errors
from sssuperpca._utils.validation import check_memory
from sssuperpca.io.delimited import read_delimited
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.r_data import read_r_data
from sssuperpca.io.records import Records, check_size, wrap_library_errors
from sssuperpca.io.value_labels import READSTAT_FUNCTIONS, read_labelled_table
from sssuperpca.io.workbooks import read_workbook
from sssuperpca.io.worksheets import open_xls, open_zipped_workbook

SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]",
    "xz": rb"\xfd7zXZ",
    "zip": rb"PK\x03\x04",
    "xls": rb"\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1",
    "SPSS": rb"\$FL[23]",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SAS": rb"\x00{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "R": rb"RD[XAB][23]\r?\n|X\n\x00{3}[\x02\x03]|A\r?\n[23]\r?\n\d{6}",
}
DECOMPRESSORS: dict[str, Any] = {"gzip": gzip, "bzip2": bz2, "xz": lzma}
WORKBOOK_OPENERS = {"zip": open_zipped_workbook, "xls": open_xls}
PARQUET_BYTES_PER_COLUMN = 18_000
"""Arrow's metadata and reader state for one column, beyond its values."""
PARQUET_FOOTER_EXPANSION = 16
"""An upper bound on the parsed size of a footer, relative to its size in the file."""


def read_file(
    path: Path, options: ReadOptions, sheet: str | None, prefix: str
) -> Records | pd.DataFrame:
    """Read a table's rows. `prefix` begins the names of this file's options."""
    if not path.is_file():
        raise ReadError(f"{path} is not a file." if path.exists() else f"There is no file {path}.")
    check_size(path, path.stat().st_size)
    with path.open("rb") as file, translate_allocation_errors():
        stream = _decompress_stream(file, path)
        format_name = _detect_format(stream)
        if format_name in WORKBOOK_OPENERS:
            worksheets = WORKBOOK_OPENERS[format_name](stream, path)
            return read_workbook(worksheets, path, sheet, options.hidden, prefix)
        if format_name == "R":
            return read_r_data(stream, path, options, sheet, prefix)
        if sheet is not None:
            raise ReadError(
                f"`{prefix}sheet` does not apply to {path}: "
                "it is not an xlsx file or another workbook."
            )
        if format_name == "Parquet":
            return _read_parquet(stream, path)
        if format_name in READSTAT_FUNCTIONS:
            return read_labelled_table(stream, path, format_name, options)
        return read_delimited(stream, path, options)


def _detect_format(stream: IO[bytes]) -> str:
    start = stream.read(32)
    stream.seek(0)
    return next((name for name, pattern in SIGNATURES.items() if re.match(pattern, start)), "text")


def _decompress_stream(stream: IO[bytes], path: Path) -> IO[bytes]:
    """Decompress in blocks, so that the size limit applies before memory is exhausted."""
    decompressor = DECOMPRESSORS.get(_detect_format(stream))
    if decompressor is None:
        return stream
    content = io.BytesIO()
    with decompressor.open(stream) as compressed:
        while True:
            with wrap_library_errors(path):
                block = compressed.read(2**24)
            if not block:
                break
            content.write(block)
            check_size(path, content.tell())
    content.seek(0)
    return content


def _read_parquet(stream: IO[bytes], path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    # Arrow can abort the process when a small allocation fails, so each step is checked first.
    file_size = stream.seek(0, io.SEEK_END)
    stream.seek(max(file_size - 8, 0))
    footer_size = int.from_bytes(stream.read(4), "little")
    if footer_size < file_size:
        check_memory(PARQUET_FOOTER_EXPANSION * footer_size, f"Reading {path}")
    with wrap_library_errors(path):
        # The default metadata limit is too small for 200,000 columns. Pre-buffering starts
        # threads, and Arrow aborts the process if it cannot allocate a thread's stack.
        file = parquet.ParquetFile(stream, thrift_string_size_limit=2**31 - 1, pre_buffer=False)
    column_count = file.metadata.num_columns
    byte_count = 8 * file.metadata.num_rows * column_count
    check_size(path, byte_count)
    check_memory(2 * byte_count + PARQUET_BYTES_PER_COLUMN * column_count, f"Reading {path}")
    with wrap_library_errors(path):
        return file.read(use_threads=False).to_pandas(use_threads=False)
