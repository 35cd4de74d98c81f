"""Parse a GEO series matrix: sample annotations above a table of probes by samples."""

import re
from dataclasses import dataclass

from sssuperpca.io.cells import SEPARATOR, clean_cell
from sssuperpca.io.options import ReadError
from sssuperpca.io.records import Records

SERIES_PREFIX = "!Series_"
TABLE_BEGIN = "!series_matrix_table_begin"
TABLE_END = "!series_matrix_table_end"
SAMPLE_FIELD = re.compile(r"!Sample_(title|source_name_ch\d|platform_id|characteristics_ch\d)")
# A key can explain its coding in brackets, as in "status (0: alive, 1: dead): 1".
KEY_VALUE = re.compile(r"((?:[^:(\[]|\([^)]*\)|\[[^\]]*\])++):(.*)")


@dataclass(frozen=True)
class SeriesMatrix:
    """One record per name, with one cell per sample: the ids, the annotations, then the probes."""

    names: list[str]
    records: list[str]
    sample_count: int
    annotation_count: int


def is_series_matrix(content: Records) -> bool:
    return bool(content.rows) and content.rows[0].startswith(SERIES_PREFIX)


def parse_series_matrix(content: Records) -> SeriesMatrix:
    labels = [row.partition(SEPARATOR)[0] for row in content.rows]
    begin = labels.index(TABLE_BEGIN) if TABLE_BEGIN in labels else len(labels)
    if TABLE_END not in labels[begin + 2 :]:
        raise ReadError(
            f"{content.name} is a truncated GEO series matrix: it has no table between "
            f"{TABLE_BEGIN} and {TABLE_END}. Download it again."
        )
    end = labels.index(TABLE_END, begin + 2)
    if end != len(labels) - 1:
        raise ReadError(
            f"{content.name} continues in row {content.row_numbers[end + 1]}, after {TABLE_END}. "
            "Give one GEO series matrix per file."
        )
    sample_ids = content.rows[begin + 1].partition(SEPARATOR)[2]
    sample_count = sample_ids.count(SEPARATOR) + 1

    def get_record(index: int) -> str:
        record = content.rows[index].partition(SEPARATOR)[2]
        if (cell_count := record.count(SEPARATOR) + 1) != sample_count:
            raise ReadError(
                f"Row {content.row_numbers[index]} of {content.name} has {cell_count:,} values; "
                f"expected one for each of the {sample_count:,} samples."
            )
        return record

    annotations: dict[str, list[str]] = {}
    for index, label in enumerate(labels[:begin]):
        if label == "!Sample_geo_accession" and get_record(index) != sample_ids:
            raise ReadError(
                f"The samples in row {content.row_numbers[index]} of {content.name} differ from "
                f"those of the table's header, in row {content.row_numbers[begin + 1]}."
            )
        if match := SAMPLE_FIELD.fullmatch(label):
            _add_annotations(annotations, match[1], get_record(index).split(SEPARATOR))
    names = ["", *annotations, *map(clean_cell, labels[begin + 2 : end])]
    records = [sample_ids, *map(SEPARATOR.join, annotations.values())]
    records.extend(map(get_record, range(begin + 2, end)))
    return SeriesMatrix(names, records, sample_count, len(annotations))


def _add_annotations(annotations: dict[str, list[str]], field: str, cells: list[str]) -> None:
    """Assign values by each cell's own key: GEO shifts a sample's cells up if it lacks a key."""
    for index, cell in enumerate(cells):
        for key, value in _parse_annotation(field, clean_cell(cell)):
            if key not in annotations:
                annotations[key] = [""] * len(cells)
            previous = annotations[key][index]
            annotations[key][index] = value if previous in ("", value) else f"{previous}; {value}"


def _parse_annotation(field: str, cell: str) -> list[tuple[str, str]]:
    if not cell:
        return []
    if not field.startswith("characteristics") or not (match := KEY_VALUE.fullmatch(cell)):
        return [(field, cell)]
    # Early series have all of a sample's pairs in one cell.
    parts = [KEY_VALUE.fullmatch(part) for part in cell.rstrip(";").split(";")]
    matches = list(filter(None, parts)) if all(parts) else [match]
    channel = field.removeprefix("characteristics").removesuffix("_ch1")
    return [(pair[1].strip() + channel, pair[2].strip()) for pair in matches]
