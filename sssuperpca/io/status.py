"""Which values of a status column are events."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import format_items
from sssuperpca.io.cells import NumberFormat, convert_to_label, normalize_text
from sssuperpca.io.options import ReadError
from sssuperpca.io.patients import Column

TRUE_VALUES = {"1", "true", "t", "yes", "y"}
FALSE_VALUES = {"0", "false", "f", "no", "n"}
ALIVE_VALUES = {"alive", "living", "0:living"}
EVENT_VALUES = {"dead", "deceased", "died", "death", "event", "1:deceased"}
CENSORED_VALUES = {"censored", "censor", "no event", *ALIVE_VALUES}
UNKNOWN_VALUES = {"unknown", "unk", "?"}
CBIOPORTAL_VALUE = re.compile(r"0:(?!dead$|deceased).+|1:(?!alive$|living|censor).+")
# In a column with such a name, 1 or "yes" may mean that there was no event.
AMBIGUOUS_NAME = re.compile(
    r"(?i)cens|cnsr|alive|living|surviv(ed|or|ing|es)"
    r"|(surviv|free|control|remission)(?!.*(event|status|death|dead|indicator))"
    r"|(?<![a-z])(no|non|not|without)[\W_]*"
    r"(event|evidence|dea[dt]|died|recur|relaps|progress|disease|metasta|fail)"
    r"|(?<![a-z])(ned|lr?c|dc|ff(p|dm|l[rf]))(?![a-z])(?!.*(event|fail))"
)
# "Yes" under such a name may also mean survival, although 1 is the event by convention.
AMBIGUOUS_NAME_FOR_WORDS = re.compile(
    r"(?i)(surviv|free|(?<![a-z])(os|dss|[a-z]{1,3}fs)(?![a-z]))(?!.*(event|death|dead))"
)


@dataclass(frozen=True, eq=False)
class Status:
    """A status column, and the normalised values in it that are events."""

    column: Column
    event_values: set[str]

    @property
    def codes(self) -> list[str]:
        """Each patient's normalised value, with "" where it is missing."""
        return [normalize_status(label) for label in self.column.labels]

    def to_indicator(self) -> Floats:
        """Return 1 for an event, 0 for censoring, and NaN where the status is missing."""
        return np.array([c in self.event_values if c else np.nan for c in self.codes], np.float64)

    def count_by_status(self, ids: Sequence[str]) -> tuple[int, int]:
        """Count the censored patients and the events among `ids`, including filtered patients."""
        patients = self.column.patients
        labels = self.column.row_labels
        counts = [0, 0]
        for patient in ids:
            rows = patients.rows.get(patient) or patients.filtered_rows.get(patient, [])
            if code := next(filter(None, (normalize_status(labels[row]) for row in rows)), ""):
                # The patients who remain may have no event, and so show no event value.
                is_event = code in self.event_values if self.event_values else _is_event(code)
                counts[is_event] += 1
        return counts[0], counts[1]


@lru_cache(maxsize=1024)
def normalize_status(label: str) -> str:
    number = (
        NumberFormat().parse_number(label.replace(",", ".")) if re.search(r"\d", label) else None
    )
    code = normalize_text(label) if number is None else f"{number:g}"
    return "" if code in UNKNOWN_VALUES else code


def read_status(column: Column, event_values: Sequence[str]) -> Status:
    """Use the given `event_values` or, without any, those of an unambiguous usual coding."""
    present = set(map(normalize_status, column.labels)) - {""}
    events = {normalize_status(convert_to_label(value.strip())) for value in event_values}
    if unknown := events - present:
        raise ReadError(
            f"`event_value` is {format_items(sorted(unknown))}, but {column.name!r} takes only the "
            f"values {format_items(sorted(present))}."
        )
    if events or _has_standard_coding(column.name, present):
        return Status(column, events or set(filter(_is_event, present)))
    raise ReadError(
        f"{column.name!r} takes the values {format_items(sorted(present))}. Say which is the "
        "event with `event_value`; the others then count as censored, unless declared `missing`."
    )


def _is_event(code: str) -> bool:
    return code in TRUE_VALUES or code in EVENT_VALUES or code.startswith("1:")


def _has_standard_coding(name: str, values: set[str]) -> bool:
    if values <= EVENT_VALUES | CENSORED_VALUES or all(map(CBIOPORTAL_VALUE.fullmatch, values)):
        return True
    if AMBIGUOUS_NAME.search(name) or not values <= TRUE_VALUES | FALSE_VALUES:
        return False
    return not (values & {"yes", "y", "no", "n"} and AMBIGUOUS_NAME_FOR_WORDS.search(name))
