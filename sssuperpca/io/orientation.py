"""Detect tables that have their patients in columns, and transpose them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from sssuperpca.io.cells import convert_to_label, normalize_text
from sssuperpca.io.id_columns import list_id_candidates
from sssuperpca.io.id_patterns import count_matches, extract_patient_id
from sssuperpca.io.options import ReadOptions
from sssuperpca.io.patients import GENE_ANNOTATION
from sssuperpca.io.sheet import SLICER_HEADER, Sheet

MAX_COMPARED_LABELS = 1000
"""How many labels of a header or a first column are compared with the other table's ids."""


def orient_outcomes(sheet: Sheet, features: Sheet, options: ReadOptions) -> Sheet:
    """Return the outcome table with one row per patient."""
    if sheet.transposed:
        return sheet
    names = [*options.outcome_columns, *options.clinical, *options.categorical]
    header_count, first_column_count = _count_names(sheet, names)
    if header_count or first_column_count:
        return _transpose_sheet(sheet) if first_column_count > header_count else sheet
    if any(list_id_candidates(sheet)):
        return sheet
    feature_ids = {*features.get_cells(0), *features.columns[1:]}
    header_matches = count_matches(_sample_labels(sheet.columns[1:]), feature_ids)[0]
    first_column_matches = count_matches(_sample_labels(sheet.get_cells(0)), feature_ids)[0]
    required_count = min(len(sheet.columns) - 1, MAX_COMPARED_LABELS) / 2
    is_transposed = header_matches > max(required_count, first_column_matches, len(sheet))
    return _transpose_sheet(sheet) if is_transposed else sheet


def orient_features(
    sheet: Sheet, outcomes: Sheet | None, options: ReadOptions, names: Collection[str]
) -> Sheet:
    """Return the feature table with one row per patient. `names` are columns that it may have."""
    if sheet.transposed or sheet.annotation_columns:
        return sheet
    header_count, first_column_count = _count_names(sheet, names)
    is_transposed = (
        options.features_in_rows
        or [normalize_text(name) for name in sheet.columns[:3]] == SLICER_HEADER
        or first_column_count > header_count
        or (outcomes is not None and _has_ids_in_header(sheet, outcomes, options))
    )
    return _transpose_sheet(sheet) if is_transposed else sheet


def _count_names(sheet: Sheet, names: Collection[str]) -> tuple[int, int]:
    """Count the `names` that are in the header, and those in the first column."""
    return len(set(sheet.columns).intersection(names)), len(
        set(sheet.get_cells(0)).intersection(names)
    )


def _sample_labels(labels: list[str]) -> set[str]:
    return set(labels[:: len(labels) // MAX_COMPARED_LABELS + 1])


def _has_ids_in_header(sheet: Sheet, outcomes: Sheet, options: ReadOptions) -> bool:
    if options.id and options.id in sheet.columns[1:]:
        return False
    named = [outcomes.find_column(name) for name in (options.outcome_id, options.id) if name]
    columns = {0, *list_id_candidates(outcomes), *(index for index in named if index is not None)}
    header = _sample_labels(sheet.columns[1:])
    sampled_fraction = len(header) / len(set(sheet.columns[1:]))
    if options.id_pattern:
        header = {extract_patient_id(name, options.id_pattern) for name in header} - {""}
    for column in columns:
        ids = set(outcomes.get_cells(column))
        first_column_count = len(ids.intersection(sheet.get_cells(0)))
        if first_column_count > len(ids) / 2:
            continue
        required_count = min(len(ids) * sampled_fraction, len(header)) // 2
        match_count = sum(count_matches(header, ids))
        if match_count > max(required_count, first_column_count):
            return True
    return False


def _transpose_sheet(sheet: Sheet) -> Sheet:
    transposed = sheet.transpose()
    names = transposed.columns[1:]
    counts = Counter(names)
    if len(counts) == len(names) and "" not in counts:
        return transposed
    has_gene_ids = GENE_ANNOTATION.fullmatch(sheet.columns[1])
    gene_ids = (
        [convert_to_label(cell) for cell in sheet.get_cells(1)]
        if has_gene_ids
        else [""] * len(names)
    )
    # TCGA's notation for a symbol with its gene id is "SLC35E2|728661", or "?|100130426".
    names = [
        f"{name or '?'}|{gene_id}" if gene_id and (counts[name] > 1 or not name) else name
        for name, gene_id in zip(names, gene_ids, strict=True)
    ]
    renamed_count = sum(old != new for old, new in zip(transposed.columns[1:], names, strict=True))
    counts = Counter(names)
    occurrences: Counter[str] = Counter()
    for index, name in enumerate(names):
        if name and counts[name] > 1:
            occurrences[name] += 1
            names[index] = f"{name}|#{occurrences[name]}"
    notes = transposed.notes
    if renamed_count or occurrences:
        notes = [*notes, f"Repeated or blank names in {sheet.name} got a suffix after '|'."]
    return replace(transposed, columns=["", *names], notes=notes)
