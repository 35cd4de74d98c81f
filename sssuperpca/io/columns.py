"""Which columns are features: what their names say, and what their cells hold."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca._utils.validation import format_items
from sssuperpca.io.cells import ID_NAME, normalize_column_name
from sssuperpca.io.cohort import Flow
from sssuperpca.io.id_columns import EXPORT_ID_NAME
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.sheet import Sheet

INDEX_NAME = re.compile(
    r"|Unnamed: \d+|\.\.\.\d+|X(?:\.\d+)?|(?i:index|level_0|no\.?|#|row)|__index_level_\d+__"
)
METADATA_PATTERNS = (
    # PyRadiomics
    r"(?i:(?:.*[\W_])?(?:diagnostics|general[_.]info)[_.].*)",
    # LIFEx
    r"(?:.*_)?(?:INFO|PARAMS|CHECK)_.*",
    r"INFORMATIONS|FEATURE RESULTS|TimePosition|Location\[2DProcessingOnly\]",
    # MIRP
    r"image_(?:file|directory|study|series|modality|pet|mask|voxel|noise|rotation|translation"
    r"|settings)(?:_.*)?|img_data_.*|id_cohort",
    # RadiomiX
    r"General_.*",
    # The counts of unassigned reads from STAR and HTSeq
    r"N_(?:unmapped|multimapping|noFeature|ambiguous)",
    r"__(?:no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)",
)
NON_FEATURE_PATTERNS = {
    "extraction details": "|".join(METADATA_PATTERNS),
    "an image or mask": r"(?i:(?:image|mask)(?:[\W_]?(?:path|file|name))?"
    r"|(?:roi[\W_]?)?label(?:_channel)?)",
    "no name, or an index": INDEX_NAME.pattern,
    "an id": f"(?i:{ID_NAME.pattern}|{EXPORT_ID_NAME.pattern}|mrn)",
}
NON_FEATURE_NAME = re.compile("|".join(f"({p})" for p in NON_FEATURE_PATTERNS.values()))
NUMBER_WITH_UNIT = re.compile(
    r"[<>≤≥$€£(]?\s?[-+]?\d[\d.,]*(?:\s?(?:%|[a-zµ]{1,3}[23²³]?|\)|-)|[-+e][-+e\d.]*j\)?)?"
)
MAX_LISTED_COLUMNS = 20


def find_feature_candidates(
    sheet: Sheet, reserved: Collection[int], kept: Collection[int], options: ReadOptions, flow: Flow
) -> Indices:
    """Return the columns that, going by their names, may be features."""
    dropped = match_columns(sheet, options.drop, "drop")
    reasons = list(NON_FEATURE_PATTERNS)
    candidates = []
    for index, name in enumerate(sheet.columns):
        if index in reserved:
            continue
        if index in kept:
            candidates.append(index)
        elif index in dropped:
            flow.record_exclusion("dropped on request", [name])
        elif index in sheet.annotation_columns:
            flow.record_exclusion("sample annotation", [name])
        elif match := NON_FEATURE_NAME.fullmatch(name):
            flow.record_exclusion(
                reasons[(match.lastindex or 1) - 1], [name or f"column {index + 1}"]
            )
        else:
            candidates.append(index)
    return np.array(candidates, dtype=np.intp)


def select_numeric_columns(
    sheet: Sheet, rows: Indices, columns: Indices, values: Floats, invalid: Mask, flow: Flow
) -> Mask:
    """Return which columns hold numbers. Raise for those that mix numbers and strings."""
    has_number: Mask = np.logical_not(np.isnan(values).all(axis=0))
    has_string = invalid.any(axis=0)
    mixed = [
        k
        for k in np.flatnonzero(has_string).tolist()
        if has_number[k]
        or NUMBER_WITH_UNIT.fullmatch(sheet.get_cells(columns[k])[rows[invalid[:, k].argmax()]])
    ]
    if mixed:
        advice = (
            "Correct it, declare it `missing`, leave out the row with `where` or the column with "
            "`drop`, or name the column in `categorical`."
        )
        raise build_non_numeric_error(sheet, rows, columns[mixed], invalid[:, mixed], advice)
    flow.record_exclusion("text, not numbers", (sheet.columns[k] for k in columns[has_string]))
    flow.record_exclusion(
        "no values", (sheet.columns[k] for k in columns[~has_string & ~has_number])
    )
    return has_number


def build_non_numeric_error(
    sheet: Sheet, rows: Indices, columns: Indices, invalid: Mask, advice: str
) -> ReadError:
    """Return one error for all `columns`, each of which has cells that are not numbers."""
    message = str(
        sheet.build_invalid_number_error(rows[invalid[:, 0].argmax()], columns[0], advice)
    )
    if np.count_nonzero(invalid) == 1:
        return ReadError(message)
    lines = [message, f"Columns with values that are not numbers ({len(columns):,}):"]
    for column, mask in zip(columns[:MAX_LISTED_COLUMNS].tolist(), invalid.T, strict=False):
        cells = dict.fromkeys(sheet.get_cells(column)[row][:60] for row in rows[mask].tolist())
        lines.append(
            f"  {sheet.columns[column]!r}: {format_items(cells, 3)} in "
            f"{sheet.format_row_location(rows[mask])}"
        )
    if len(columns) > MAX_LISTED_COLUMNS:
        lines.append(
            f"  and {format_items(sheet.columns[k] for k in columns[MAX_LISTED_COLUMNS:])}"
        )
    return ReadError("\n".join(lines))


def check_unique_names(sheet: Sheet, columns: Indices) -> None:
    counts = Counter(sheet.columns[k] for k in columns.tolist())
    if len(counts) < len(columns):
        repeated = [name for name, count in counts.items() if count > 1]
        raise ReadError(
            f"{sheet.name} has {sum(counts[name] for name in repeated):,} columns named "
            f"{format_items(repeated, MAX_LISTED_COLUMNS)}. Rename them, or leave them out with "
            "`drop`. If the names are in another row, give `header_row`."
        )


def match_names(names: Sequence[str], pattern: str) -> list[int]:
    """Return the indices of the names that match `pattern`, in which * is a wildcard."""
    wildcard = re.compile(".*".join(map(re.escape, pattern.split("*"))), re.DOTALL)
    return [index for index, name in enumerate(names) if wildcard.fullmatch(name)]


def match_clinical_names(clinical: Sequence[str], pattern: str) -> list[str]:
    """Return the clinical columns that `pattern` names, in any case or punctuation."""
    indices = match_names(clinical, pattern)
    return [
        name
        for k, name in enumerate(clinical)
        if k in indices or normalize_column_name(name) == normalize_column_name(pattern)
    ]


def match_columns(
    sheet: Sheet, patterns: Sequence[str], option: str, clinical: Sequence[str] = ()
) -> set[int]:
    """Return the columns that `patterns` name. Each must name one, or a `clinical` column."""
    indices: set[int] = set()
    unmatched = []
    for pattern in patterns:
        matches = match_names(sheet.columns, pattern)
        if not matches and (index := sheet.find_column(pattern)) is not None:
            matches = [index]
        if not (matches or match_clinical_names(clinical, pattern)):
            unmatched.append(pattern)
        indices.update(matches)
    if unmatched:
        raise ReadError(
            f"`{option}` names {format_items(unmatched, MAX_LISTED_COLUMNS)}, which {sheet.name} "
            f"lacks. {sheet.suggest_columns(unmatched[0])}"
        )
    return indices
