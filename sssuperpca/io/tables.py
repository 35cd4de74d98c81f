"""The feature table and the outcome table, with one row per patient and joined by id."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sssuperpca._utils.validation import format_items
from sssuperpca.io.cohort import Account
from sssuperpca.io.filters import evaluate_conditions, read_id_labels
from sssuperpca.io.id_columns import find_feature_id, find_outcome_id
from sssuperpca.io.id_patterns import count_matches, extract_patient_id
from sssuperpca.io.join import align_punctuation, join_patients
from sssuperpca.io.long_tables import pivot_long_table
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.orientation import orient_features, orient_outcomes
from sssuperpca.io.patients import (
    FILTERED_REASON,
    Column,
    Patients,
    find_patients,
)
from sssuperpca.io.samples import check_sample_annotations, check_sample_barcodes
from sssuperpca.io.sheet import Sheet, Source, open_sheet

COMMON_HEADER_NAMES = ("id", "patient", "patient_id", "patientid", "time", "event", "feature name")


@dataclass(eq=False)
class Tables:
    """`ids` are the remaining patients; `reserved_columns` have a role other than feature."""

    features: Patients
    outcomes: Patients | None
    ids: list[str]
    options: ReadOptions
    account: Account
    reserved_columns: set[int] = field(default_factory=set)

    @cached_property
    def filtered_ids(self) -> set[str]:
        """The patients whom `where` excludes from either table."""
        tables = filter(None, (self.features, self.outcomes))
        return {patient for table in tables for patient in table.filtered_rows}

    def has_column(self, name: str) -> bool:
        return any(
            table.sheet.has_column(name) for table in (self.outcomes, self.features) if table
        )

    def get_column(self, name: str) -> Column:
        """Return the named column of the outcome table or, failing that, of the feature table."""
        for patients in filter(None, (self.outcomes, self.features)):
            if (index := patients.sheet.find_column(name)) is not None:
                return Column(patients, index, self.ids)
        raise KeyError(name)

    def reserve_columns(self, names: Collection[str]) -> None:
        """Keep the feature table's columns with these names out of the features."""
        self.reserved_columns |= {
            k for k in map(self.features.sheet.find_column, names) if k is not None
        }

    def describe_absent_columns(self, options_by_name: Mapping[str, str]) -> str:
        """Return a sentence for each name that neither table has, with the option that gave it."""
        sheet = (self.outcomes or self.features).sheet
        absent = [name for name in options_by_name if not self.has_column(name)]
        hints = {name: sheet.suggest_columns(name) for name in absent}
        last_with_hint = {hint: name for name, hint in hints.items()}
        sentences = []
        for name in absent:
            sentences.append(f"{sheet.name} has no column {name!r}, for `{options_by_name[name]}`.")
            if last_with_hint[hints[name]] == name:
                sentences.append(hints[name])
        if absent and not self.outcomes:
            sentences.append("If it is in another table, give that as `outcomes`.")
        return " ".join(sentences)


def open_sheets(
    features: Source, outcomes: Source | None, options: ReadOptions, required: Collection[str]
) -> list[Sheet]:
    """Open the tables, with one row per patient. `required` are the columns that a model uses."""
    if outcomes is None:
        for option in ("outcome_id", "outcome_sheet", "outcome_header_row"):
            if getattr(options, option):
                raise ReadError(f"`{option}` applies only when `outcomes` is given.")
    names = [*options.outcome_columns, *list(required)[:20]]
    header_names = [*names, *COMMON_HEADER_NAMES, *filter(None, [options.id, options.outcome_id])]
    sheet = _open_table(features, options, header_names, "features")
    other = None
    if outcomes is not None:
        other = _open_table(outcomes, options, header_names, "outcomes")
        other = orient_outcomes(other, sheet, options)
    if not options.features_in_rows:
        sheet = pivot_long_table(sheet)
    sheet = orient_features(sheet, other, options, names)
    sheets = [sheet] if other is None else [sheet, other]
    if options.decimal and all(
        sheet.number_format.decimal_mark != options.decimal for sheet in sheets
    ):
        raise ReadError(
            f"`decimal` is {options.decimal!r}, but the numbers in "
            f"{format_items(sheet.name for sheet in sheets)} have the other mark."
        )
    return sheets


def _open_table(source: Source, options: ReadOptions, names: list[str], role: str) -> Sheet:
    """Open a table. In a transposed one, a row such as "event, dead, alive" is not the header."""
    sheet = open_sheet(source, options, names, role)
    labels = list(filter(None, sheet.columns[1:]))
    if sheet.columns[0] == options.event and len(set(labels)) < len(labels) / 2:
        return open_sheet(source, options, [], role)
    return sheet


def join_tables(
    sheets: Sequence[Sheet],
    options: ReadOptions,
    remembered: Mapping[str, Any],
    *,
    has_outcome: bool,
) -> Tables:
    """Find the patients that the sheets share. `remembered` options are a model's."""
    id_columns = _find_id_columns(sheets, options, remembered)
    options = _apply_remembered_pattern(sheets, id_columns, options, remembered.get("id_pattern"))
    account = Account(dict(zip(("features", "outcomes"), (s.name for s in sheets), strict=False)))
    for message in (note for sheet in sheets for note in sheet.notes):
        account.add_diagnostic("file_format", message=message)
    if id_columns[0] is None:
        account.add_diagnostic("row_number_ids", file=sheets[0].name)
    masks = evaluate_conditions(list(zip(sheets, id_columns, strict=True)), options.where)
    features = find_patients(sheets[0], id_columns[0], masks[0], options, account, strict=True)
    if has_outcome:
        check_sample_annotations(features, options)
        check_sample_barcodes(features, options)
    reserved_columns = {index for index in id_columns[:1] if index is not None}
    if len(sheets) == 1:
        account.patients.record_exclusion(FILTERED_REASON, features.filtered_rows)
        return Tables(features, None, list(features.rows), options, account, reserved_columns)
    outcomes = find_patients(sheets[1], id_columns[1], masks[1], options, account, strict=False)
    outcomes = align_punctuation(features, outcomes, account)
    ids = join_patients(features, outcomes, options, account)
    return Tables(features, outcomes, ids, options, account, reserved_columns)


def _find_id_columns(
    sheets: Sequence[Sheet], options: ReadOptions, remembered: Mapping[str, Any]
) -> list[int | None]:
    name = _select_present(sheets[0], remembered.get("id")) if options.id is None else options.id
    feature_id = find_feature_id(sheets[0], name, is_joined=len(sheets) > 1)
    if len(sheets) == 1:
        return [feature_id]
    name = options.outcome_id
    if name is None:
        name = _select_present(sheets[1], options.id, remembered.get("outcome_id"))
    return [
        feature_id,
        find_outcome_id(sheets[1], name, set(read_id_labels(sheets[0], feature_id))),
    ]


def _select_present(sheet: Sheet, *names: str | None) -> str | None:
    return next((name for name in names if name is not None and sheet.has_column(name)), None)


def _apply_remembered_pattern(
    sheets: Sequence[Sheet], id_columns: list[int | None], options: ReadOptions, pattern: str | None
) -> ReadOptions:
    """Use the training pattern if the join needs it. Raise if it would only merge rows."""
    if options.id_pattern or not pattern or id_columns[0] is None:
        return options
    ids, *others = (set(read_id_labels(*pair)) for pair in zip(sheets, id_columns, strict=True))
    if others and not count_matches(ids, others[0])[0]:
        return replace(options, id_pattern=pattern)
    counts = Counter(filter(None, (extract_patient_id(label, pattern) for label in ids)))
    if repeated := sorted(patient for patient, count in counts.items() if count > 1):
        raise ReadError(
            f"As ids were read in training, {format_items(repeated, 3)} would have several rows. "
            "Give "
            f"`id_pattern` '{pattern}' to make one of each patient's, or '.+' to keep them apart."
        )
    return options
