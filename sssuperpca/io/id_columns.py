"""Find each table's id column."""

import re
from collections.abc import Collection

import numpy as np

from sssuperpca._utils.validation import format_items
from sssuperpca.io.cells import ID_NAME
from sssuperpca.io.id_patterns import count_matches
from sssuperpca.io.options import ReadError
from sssuperpca.io.sheet import Sheet

# The id columns of MIRP, RadiomiX, GDC, TCGA, Xena, cBioPortal and GEO.
EXPORT_ID_NAME = re.compile(
    r"sample_name|id_subject|general_patient_?id|(?:cases?[._])?submitter_id|cases\.case_id"
    r"|_patient|(?:bcr_)?(?:patient|sample|case)[\W_](?:barcode|identifier)|geo_accession",
    re.IGNORECASE,
)
POSSIBLE_ID_NAME = re.compile(
    r"(?i)(?:.*[\W_])?(?:id|uid|mrn|code|key|nr|patient|subject)(?:[\W_]\w+)?|(?-i:.*[a-z]I[Dd])"
)
SAMPLE_ROW_COUNT = 8
MAX_SEARCHED_COLUMNS = 500


def list_id_candidates(sheet: Sheet) -> list[int]:
    """Return the columns that have a usual name for an id."""
    return [
        index
        for index, name in enumerate(sheet.columns)
        if ID_NAME.fullmatch(name) or EXPORT_ID_NAME.fullmatch(name)
    ]


def find_feature_id(sheet: Sheet, name: str | None, *, is_joined: bool) -> int | None:
    """Return the feature table's id column, or None if row numbers serve as its ids."""
    if sheet.transposed:
        return (sheet.find_column(name) if name else None) or 0
    if name is not None:
        return _find_named_id(sheet, name, "id")
    candidates = list_id_candidates(sheet)
    if (column := _select_by_name(sheet, candidates)) is not None:
        return column
    if not candidates and _is_first_column_id(sheet, is_joined=is_joined):
        return 0
    candidates = candidates or _list_possible_ids(sheet)
    if candidates or is_joined:
        raise _build_unknown_id_error(sheet, "id", candidates)
    return None


def find_outcome_id(sheet: Sheet, name: str | None, feature_ids: Collection[str]) -> int:
    """Return the outcome table's id column. Of several, it is the one with the `feature_ids`."""
    if name is not None:
        return _find_named_id(sheet, name, "outcome_id")
    if sheet.transposed:
        return 0
    candidates = list_id_candidates(sheet)
    matching = _rank_by_matches(sheet, candidates, feature_ids) if len(candidates) > 1 else []
    if matching and all(_are_nested(sheet, matching[0], other) for other in matching[1:]):
        return matching[0]
    if (column := _select_by_name(sheet, candidates)) is not None:
        return column
    if not candidates and _is_first_column_id(sheet, is_joined=True):
        return 0
    searched = range(min(len(sheet.columns), MAX_SEARCHED_COLUMNS))
    raise _build_unknown_id_error(
        sheet, "outcome_id", candidates or _rank_by_matches(sheet, searched, feature_ids)
    )


def _find_named_id(sheet: Sheet, name: str, option: str) -> int:
    if (column := sheet.find_column(name)) is not None:
        return column
    other = ", and the outcome table's with `outcome_id`" if option == "id" else ""
    candidates = [sheet.columns[index] for index in list_id_candidates(sheet)]
    hint = f"It may be {format_items(candidates)}." if candidates else sheet.suggest_columns(name)
    raise ReadError(
        f"{sheet.name} has no column {name!r}. Name its id column with `{option}`{other}. {hint}"
    )


def _select_by_name(sheet: Sheet, candidates: list[int]) -> int | None:
    preferred = [index for index in candidates if ID_NAME.fullmatch(sheet.columns[index])]
    remaining = preferred or candidates
    return remaining[0] if len(remaining) == 1 else None


def _rank_by_matches(sheet: Sheet, columns: Collection[int], ids: Collection[str]) -> list[int]:
    """Return the columns that hold any of `ids`, or their prefixes; best matches first."""
    counts = {index: count_matches(ids, set(sheet.get_cells(index))) for index in columns}
    return sorted((k for k in columns if any(counts[k])), key=counts.__getitem__, reverse=True)


def _are_nested(sheet: Sheet, first: int, second: int) -> bool:
    """Whether one id starts with the other in every row, as a sample's does with its patient's."""
    pairs = zip(sheet.get_cells(first), sheet.get_cells(second), strict=True)
    return all(a.startswith(b) or b.startswith(a) for a, b in pairs)


def _is_first_column_id(sheet: Sheet, *, is_joined: bool) -> bool:
    """Whether it holds distinct strings, or is unnamed. Row numbers never join two tables."""
    if len(set(sheet.get_cells(0))) <= len(sheet) / 2:
        return False
    if sheet.parse_numbers(np.arange(len(sheet)), np.arange(1))[1].any():
        return True
    return not sheet.columns[0] and not (is_joined and _has_row_numbers(sheet))


def _has_row_numbers(sheet: Sheet) -> bool:
    """Whether the first column counts rows, perhaps sorted or after some were removed."""
    labels = sheet.get_cells(0)
    if not all(re.fullmatch(r"0|[1-9]\d{0,15}", label) for label in labels):
        return False
    numbers = np.array(labels, dtype=np.int64)
    is_consecutive = len(numbers) > 1 and bool((np.diff(numbers) == 1).all())
    return is_consecutive or bool(numbers.max() <= 3 * len(numbers))


def _list_possible_ids(sheet: Sheet) -> list[int]:
    """Return the columns that could identify patients, whose rows may then repeat a patient."""
    rows = np.arange(min(len(sheet), SAMPLE_ROW_COUNT))
    values, is_string = sheet.parse_numbers(rows, np.arange(len(sheet.columns)))
    is_integer = (values == np.round(values)).all(axis=0)
    columns = np.flatnonzero(is_string.any(axis=0)).tolist()
    columns += [
        index
        for index in np.flatnonzero(is_integer).tolist()
        if POSSIBLE_ID_NAME.fullmatch(sheet.columns[index])
        or (index == 0 and (np.diff(values[:, 0]) >= 0).all())
    ]
    return [
        k
        for k in columns[:MAX_SEARCHED_COLUMNS]
        if len(set(sheet.get_cells(k))) > len(sheet) / 4 + 2
    ]


def _build_unknown_id_error(sheet: Sheet, option: str, candidates: list[int]) -> ReadError:
    if candidates and all(names := [sheet.columns[index] for index in candidates]):
        hint = f"It may be {format_items(names)}."
    elif not sheet.columns[0]:
        hint = (
            "Its first column looks like row numbers, which can differ between tables. If they "
            f"do identify patients, give `{option}` ''."
        )
    else:
        hint = f"It has {format_items(sheet.columns, 12)}. If none of them is an id, add one."
    return ReadError(
        f"{sheet.name} does not show which column is the id. Name it with `{option}`. {hint}"
    )
