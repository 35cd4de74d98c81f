"""Structured records of how the files were interpreted, and their messages."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sssuperpca._utils.validation import format_items

# Each code's public message, and a suffix with the fields that can identify a patient.
MESSAGE_TEMPLATES = {
    "file_format": ("{message}", ""),
    "row_number_ids": ("{file} has no id column; its rows are numbered from 1", ""),
    "non_patient_rows": ("Left out as no patient: {location}", ""),
    "filtered_rows": ("Rows of {file} that do not meet the row filter: {count}", " ({conditions})"),
    "id_punctuation": ("Ids joined despite different punctuation: {count}", ", such as {pairs}"),
    "time_from_dates": ("Times are days from {start!r} to {ends}", ""),
    "time_from_columns": ("Each time is the first non-missing value of {columns}", ""),
    "censored_at_event_time": (
        "Censored patients whose time is from {column!r}, which mostly holds events: {count}",
        " ({ids})",
    ),
    "event_coding": ("In {column!r}, events are {events}; censored are {censored}", ""),
    "unified_categories": ("In {column!r}, spellings were unified", ": {pairs}"),
    "respelled_columns": ("Columns were matched despite spelling: {count}, such as {pairs}", ""),
    "empty_rows": ("Patients with an unused row that has no values: {count}", " ({ids})"),
    "combined_rows": (
        "Several rows were made one ({method}) for {count} of the patients",
        ": {ids}",
    ),
    "first_of_conflicting_rows": (
        "Patients whose rows in {file} conflict, and whose first row is used: {count}",
        " ({ids})",
    ),
    "identical_features": (
        "{count} patients have the same feature values as another patient, but another outcome",
        ": {groups}",
    ),
    "absent_reference_column": (
        "Reference models that need {column!r} are not assessed, since no table has it",
        "",
    ),
}


@dataclass(frozen=True)
class Diagnostic:
    """One fact about how the files were interpreted.

    Parameters
    ----------
    code : str
        The kind of fact, such as "combined_rows".
    fields : mapping
        Its values, such as `count` and `ids`.
    """

    code: str
    fields: Mapping[str, Any] = field(default_factory=dict)

    def format_message(self, *, public: bool = False) -> str:
        """Format the diagnostic as a sentence.

        Parameters
        ----------
        public : bool
            Omit patient ids and filter values.

        Returns
        -------
        str
            One sentence.
        """
        template, private_suffix = MESSAGE_TEMPLATES[self.code]
        values = {name: _format_field(value) for name, value in self.fields.items()}
        message = (template if public else template + private_suffix).format_map(values)
        return message.removesuffix(".") + "."


def _format_field(value: Any) -> Any:
    if isinstance(value, list):
        return format_items(value) or "none"
    return f"{value:,}" if isinstance(value, int) else value
