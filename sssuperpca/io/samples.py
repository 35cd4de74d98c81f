"""Samples that are not patients: TCGA and TARGET barcodes, and GEO's sample annotations."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from sssuperpca._utils.validation import format_items
from sssuperpca.io.filters import parse_condition
from sssuperpca.io.id_patterns import iterate_valid_patterns
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.patients import Column, Patients

SAMPLE_BARCODE = re.compile(
    r"(?P<patient>(?:TCGA|TARGET)[-._]\w\w[-._][A-Z0-9]+)(?P<separator>[-._])(?P<type>\d\d)"
)
TISSUE_COLUMN = re.compile(r"(?i)tissue(?:[\W_]?type)?|(?:sample|specimen)[\W_]?type")
TISSUE_ANNOTATION = re.compile(
    r"(?i).*(?:tissue|source_name|specimen|sample).*|title|type|group|condition|disease(?:.stat\w+)?"
)
NORMAL_TISSUE = re.compile(
    r"(?i)(?<![a-z])(?:normal(?![a-z]|.*(?:like|karyo|cytogen))|adjacent|healthy"
    r"|non.?(?:tumou?r|cancer|malignant|neoplastic)|para.?(?:tumou?r|cancer))"
)
MAX_LISTED_TISSUES = 5
PATIENT_ANNOTATION = re.compile(
    r"(?i)(?:patient|subject|case|individual|donor)(?:[\W_]?(?:id|identifier|no|number|code))?"
)


def check_sample_annotations(patients: Patients, options: ReadOptions) -> None:
    """Raise if an annotation shows that several samples, each with its own id, share a patient."""
    sheet = patients.sheet
    for index in sorted(sheet.annotation_columns) if options.id is None else ():
        name = sheet.columns[index]
        if index == patients.id_column or not PATIENT_ANNOTATION.fullmatch(name):
            continue
        labels = Column(patients, index, list(patients.rows)).labels
        counts = Counter(filter(None, labels))
        repeated = [label for label, count in counts.items() if count > 1]
        if repeated and len(counts) > len(labels) / 4:
            raise ReadError(
                f"By {name!r}, {sheet.name} has several samples of {format_items(repeated)}. "
                "Select one sample of each patient with `where`, or name that column in `id`.",
                {"id": name},
            )


def check_normal_tissue(patients: Patients, ids: Sequence[str], options: ReadOptions) -> None:
    """Raise if samples of `ids` are annotated as normal tissue, unless `where` selected them."""
    sheet = patients.sheet
    indices = {k for k in sheet.annotation_columns if TISSUE_ANNOTATION.fullmatch(sheet.columns[k])}
    indices.update(k for k, name in enumerate(sheet.columns) if TISSUE_COLUMN.fullmatch(name))
    selected_by = {
        sheet.find_column(condition.name)
        for condition in map(parse_condition, options.where)
        if not condition.is_negated
    }
    # A characteristic such as "tissue" gives a shorter condition than the titles before it.
    for index in sorted(indices - selected_by, reverse=True):
        cells = sheet.get_cells(index)
        labels = [cells[row] for patient in ids for row in patients.rows[patient]]
        normal = Counter(filter(NORMAL_TISSUE.search, labels))
        is_mixed = normal.total() < len(labels)
        if not normal or (indices & selected_by and not is_mixed):
            continue
        name = sheet.columns[index]
        condition = f"{name}!~{NORMAL_TISSUE.pattern}"
        if len(normal) <= MAX_LISTED_TISSUES:
            condition = f"{name}!={'|'.join(normal)}"
        raise ReadError(
            f"By {name!r}, {normal.total():,} of the {len(labels):,} samples with an outcome in "
            f"{sheet.name} are normal tissue: {format_items(normal)}. Select the samples to "
            "analyse with `where`, one for each patient.",
            {"where": [condition]} if is_mixed else None,
        )


def check_sample_barcodes(patients: Patients, options: ReadOptions) -> None:
    """Raise if normal and tumour samples are mixed, or a patient's samples count as patients."""
    labels = [patients.id_labels[row] for rows in patients.rows.values() for row in rows]
    matches = {label: match for label in labels if (match := SAMPLE_BARCODE.match(label))}
    if not matches:
        return
    expected = {label: match["patient"] for label, match in matches.items()}
    patient_count = len(set(expected.values()))
    types = Counter(match["type"] for match in matches.values())
    tumour_types = [code for code, _ in types.most_common() if not code.startswith("1")]
    has_normal = len(tumour_types) < len(types)
    type_count = len({(match["patient"], match["type"]) for match in matches.values()})
    is_mixed = has_normal or (type_count > patient_count and options.combine is None)
    if not tumour_types and not _selects_by_id(patients, options):
        raise ReadError(
            f"Every barcode in {patients.sheet.name} is of normal tissue (type "
            f"{format_items(types)}). "
            "Use the tumour samples or, to analyse normal tissue, select it with `where` "
            f"'{patients.id_name}~.'."
        )
    if tumour_types and is_mixed and not _selects_by_id(patients, options):
        condition = _find_type_condition(patients.id_name, labels, matches, tumour_types[0])
        counts = ", ".join(f"{count:,} of type {code}" for code, count in sorted(types.items()))
        raise ReadError(
            f"The barcodes in {patients.sheet.name} mix sample types: {counts}. Type 01 is primary "
            "tumour, 06 metastasis, and 10 to 19 normal tissue. Select one type with `where`.",
            {"where": [condition]} if condition else None,
        )
    if options.id_pattern is None and patient_count < len(expected):
        counts_by_patient = Counter(expected.values())
        repeated = [patient for patient, count in counts_by_patient.items() if count > 1]
        pattern = next(iterate_valid_patterns(labels, expected), None)
        raise ReadError(
            f"{patients.sheet.name} has several samples of {format_items(repeated)}. Extract the "
            "patient from each barcode with `id_pattern`.",
            {"id_pattern": pattern} if pattern else None,
        )


def are_replicates(labels: Collection[str]) -> bool:
    """Whether all `labels` are barcodes of one sample type."""
    types = {match and match["type"] for match in map(SAMPLE_BARCODE.match, labels)}
    return len(types) == 1 and None not in types


def _selects_by_id(patients: Patients, options: ReadOptions) -> bool:
    return any(
        not condition.is_negated and condition.targets_id(patients.sheet, patients.id_column)
        for condition in map(parse_condition, options.where)
    )


def _find_type_condition(
    id_name: str, labels: list[str], matches: dict[str, re.Match[str]], code: str
) -> str | None:
    """Return a condition that selects exactly the samples of type `code`."""
    expected = {label for label, match in matches.items() if match["type"] == code}
    separator = matches[min(expected)]["separator"].replace(".", r"\.")
    field = f"[A-Z0-9]+{separator}"
    for pattern in (f"{separator}{code}$", f"{separator}{code}[A-Z]$", f"^({field}){{3}}{code}"):
        if {label for label in labels if re.search(pattern, label)} == expected:
            return f"{id_name}~{pattern}"
    return None
