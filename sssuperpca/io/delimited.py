"""Read delimited text as records: detect its encoding and delimiter, and parse its quotes."""

import csv
import io
from collections.abc import Iterator
from itertools import chain, filterfalse, islice
from pathlib import Path
from typing import IO

from sssuperpca.io.cells import SEPARATOR
from sssuperpca.io.geo import SERIES_PREFIX
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.records import Records

DELIMITERS = ",;\t|"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
ENCODINGS += ["cp1252", "gb18030", "cp932", "cp949"]
HEAD_LINE_COUNT = 20
SAMPLE_LINE_LENGTH = 250
METADATA_PREFIXES = ("#", "!")


def read_delimited(stream: IO[bytes], path: Path, options: ReadOptions) -> Records:
    encoding = options.encoding or _detect_encoding(stream, path)
    stream.seek(0)
    try:
        with io.TextIOWrapper(stream, encoding) as lines:
            return _parse_lines(lines, path, options.delimiter, encoding)
    except UnicodeError as error:
        raise ReadError(f"{path} is not text as expected ({error}). Give its `encoding`.") from None


def _parse_lines(text: Iterator[str], path: Path, delimiter: str | None, encoding: str) -> Records:
    head = list(islice(text, HEAD_LINE_COUNT))
    head[:1] = [line.removeprefix("\ufeff") for line in head[:1]]
    delimiter = delimiter or _detect_delimiter(head, path)
    records = Records(path.name, delimiter=delimiter, encoding=encoding)
    records.quotes_first_cell = all(line.startswith('"') for line in head[1:] if line.strip())
    lines = chain(head, text)
    # The metadata lines above a portal's tab-separated table do not escape their quotes.
    is_metadata = delimiter == "\t"
    for number, line in enumerate(lines, start=1):
        is_metadata = is_metadata and (line.startswith(METADATA_PREFIXES) or line.isspace())
        if '"' not in line:
            records.add_row(number, line.rstrip("\n").replace(delimiter, SEPARATOR))
        elif is_metadata:
            cells = line.rstrip("\n").split(delimiter)
            records.add_row(number, SEPARATOR.join(cell.strip('"') for cell in cells))
        else:
            try:
                records.add_row(number, _parse_quoted_record(line, lines, delimiter))
            except csv.Error as error:
                raise ReadError(f"Row {number} of {path} has invalid quotes: {error}.") from None
    return records


def _detect_encoding(stream: IO[bytes], path: Path) -> str:
    from chardet import detect

    # Only lines that are not plain ASCII show the encoding. Most blocks have none.
    lines: list[bytes] = []
    while block := stream.read(2**16) + stream.readline():
        if not _is_plain_ascii(block):
            lines.extend(filterfalse(_is_plain_ascii, io.BytesIO(block)))
    sample = b"".join(lines)
    encoding = detect(sample, max_bytes=2**24, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise ReadError(f"{path} is not a table, or its encoding is unusual. Give its `encoding`.")
    return encoding


def _is_plain_ascii(content: bytes) -> bool:
    return content.isascii() and b"\0" not in content


def _detect_delimiter(head: list[str], path: Path) -> str:
    from clevercsv import Detector

    if head and head[0].startswith(SERIES_PREFIX) and "\t" in head[0]:
        return "\t"
    table_lines = [line for line in head if line.strip() and not line.startswith("#")] or head
    sample = "\n".join(
        line[:SAMPLE_LINE_LENGTH].rstrip("\n").replace("\0", "") for line in table_lines
    )
    if not sample.strip():
        if len(head) < HEAD_LINE_COUNT:
            raise ReadError(f"{path} is empty.")
        raise ReadError(f"{path} is empty in its first {HEAD_LINE_COUNT} rows. Give `delimiter`.")
    dialect = Detector().detect(sample, delimiters=list(DELIMITERS))
    if dialect is None or not dialect.delimiter:
        raise ReadError(
            f"{path} does not look like a table: no comma, semicolon, tab or bar separates its "
            "columns. If another character does, give it as `delimiter`."
        )
    return dialect.delimiter


def _parse_quoted_record(line: str, following: Iterator[str], delimiter: str) -> str:
    """The csv module reads as far as the last quote; the rest of a row needs no parsing."""
    end = line.find(delimiter, line.rfind('"'))
    if end < 0 or line.count('"', 0, end) % 2:
        end = len(line)
    reader = csv.reader(
        chain([line[:end]], following), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    return SEPARATOR.join(next(reader)) + line[end:].rstrip("\n").replace(delimiter, SEPARATOR)
