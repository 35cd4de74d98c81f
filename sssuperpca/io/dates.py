"""Follow-up times from date columns."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats
from sssuperpca.io.options import ReadError
from sssuperpca.io.patients import Column

SERIAL_EPOCH = pd.Timestamp(1899, 12, 30)
SERIAL_DATE = re.compile(r"[2-6]\d{4}(?:\.\d+)?")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")
NUMERIC_DATE = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-]\d\d.*")
DATE_AND_TIME = re.compile(
    r"(?P<date>.*?)(?:[ T](?P<minutes>(?:[01]?\d|2[0-3]):[0-5]\d)(?P<seconds>:\d\d(?:\.\d+)?)?"
    r"(?:Z|[+-]\d\d(?::?\d\d)?)?)?",
    re.DOTALL,
)
# These formats apply to a date's fields, joined by spaces.
UNAMBIGUOUS_FORMATS = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y"]
FORMATS_BY_FIELD_ORDER = [["%d %m %Y", "%d %m %y"], ["%m %d %Y", "%m %d %y"], ["%y %m %d"]]


def compute_days_between(start: Column, ends: Sequence[Column], date_format: str | None) -> Floats:
    """Return the days from `start` to each end, as ends x patients; NaN where either is missing."""
    columns = [start, *ends]
    labels = sorted({label for column in columns for label in column.labels} - {""})
    interpretations = sorted(_parse_dates(labels, date_format), key=lambda days: days.isna().sum())
    days = interpretations[0]
    _check_mixed_dates(columns, days, date_format)
    invalid_labels = set(days.index[days.isna()])
    problems = [
        f"{column.name!r} holds {column.labels[invalid.argmax()]!r}, which is no date, or is not "
        f"written like the others, in {column.format_location(invalid)}."
        for column in columns
        if (invalid := np.array([label in invalid_labels for label in column.labels])).any()
    ]
    if problems:
        advice = "Correct it, declare it `missing`, or give `date_format`, such as '%d/%m/%Y'."
        raise ReadError(" ".join([*problems, advice]))
    for other in interpretations[1:]:
        if other.notna().all() and not other.equals(days):
            raise ReadError(
                f"Dates such as {days.index[days != other][0]!r} in {start.patients.sheet.name} "
                "can be read in two ways. Give `date_format`, such as '%d/%m/%Y' for the day first "
                "or '%m/%d/%Y' for the month first."
            )
    dates = np.array([days.reindex(column.labels) for column in columns], dtype=np.float64)
    return dates[1:] - dates[0]


def _parse_dates(labels: list[str], date_format: str | None) -> list[pd.Series]:
    """Return the days since `SERIAL_EPOCH`, by label, under each possible order of the fields."""
    matches = [match for match in map(DATE_AND_TIME.fullmatch, labels) if match]
    fields = pd.Series([_split_fields(match["date"]) for match in matches], labels, object)
    times_of_day = [(match["minutes"] or "0:00") + (match["seconds"] or ":00") for match in matches]
    day_fraction = (
        np.asarray(pd.to_timedelta(times_of_day, errors="coerce").total_seconds()) / 86_400
    )
    serials = [label if SERIAL_DATE.fullmatch(label) else "nan" for label in labels]
    serial_days = pd.Series(list(map(float, serials)), labels, np.float64)
    if date_format is not None:
        is_iso = [bool(ISO_DATE.fullmatch(label)) for label in labels]
        iso_days = _convert_to_days(fields[is_iso], UNAMBIGUOUS_FORMATS[:1]).reindex(labels)
        days = _convert_to_days(pd.Series(labels, labels, object), [date_format])
        return [(iso_days + day_fraction).fillna(days).fillna(serial_days)]
    days = serial_days.fillna(_convert_to_days(fields, UNAMBIGUOUS_FORMATS) + day_fraction)
    return [
        days.fillna(_convert_to_days(fields, formats) + day_fraction)
        for formats in FORMATS_BY_FIELD_ORDER
    ]


def _split_fields(date: str) -> str:
    """Return a date's three fields joined by spaces, or "" if it has not three."""
    compact = re.fullmatch(r"(\d{4})(\d\d)(\d\d)", date)
    fields = compact.groups() if compact else re.findall(r"\d+|[^\d\s/.,-]+", date)
    return " ".join(fields) if len(fields) == 3 else ""


def _convert_to_days(strings: pd.Series, formats: list[str]) -> pd.Series:
    """Parse each string with the first of `formats` that fits; NaN if none does."""
    days = pd.Series(np.nan, strings.index)
    for date_format in formats:
        try:
            dates: Any = pd.to_datetime(strings, format=date_format, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise ReadError(f"`date_format` {date_format!r} is invalid: {error}.") from None
        elapsed = dates.dt.tz_localize(None).dt.as_unit("s") - SERIAL_EPOCH.as_unit("s")
        days = days.fillna(elapsed.dt.total_seconds() / 86_400)
    return days


def _check_mixed_dates(columns: list[Column], days: pd.Series, date_format: str | None) -> None:
    """Raise where a spreadsheet may have converted some dates with day and month swapped.

    It converts 03/04/2020 in its own locale's order, and leaves 25/04/2020 as a string.
    """
    strings = {label: match for label in days.index if (match := NUMERIC_DATE.fullmatch(label))}
    cells = {k for k in days.dropna().index if ISO_DATE.fullmatch(k) or SERIAL_DATE.fullmatch(k)}
    if not (strings and cells):
        return
    calendar_days = np.datetime64(SERIAL_EPOCH, "D") + days[list(cells)].to_numpy(np.int64).astype(
        "m8[D]"
    )
    days_of_month = (calendar_days - calendar_days.astype("M8[M]")).astype(int) + 1
    is_swapped = (days_of_month <= 12).all() and all(
        max(int(match[1]), int(match[2])) > 12 for match in strings.values()
    )
    mixed = [c for c in columns if cells & {*c.labels} and strings.keys() & {*c.labels}]
    if not (is_swapped or (mixed and date_format is None)):
        return
    locations = [
        f"{column.name!r}, {column.format_location(is_string)}"
        for column in mixed or columns
        if (is_string := np.array([label in strings for label in column.labels])).any()
    ]
    alternative = "" if is_swapped else " If the cells are right, give the strings' `date_format`."
    raise ReadError(
        f"Date cells are mixed with strings such as {next(iter(strings))!r} in "
        f"{'; '.join(locations)}. The spreadsheet may have swapped day and month in the cells that "
        f"it converted. Import the original dates again as text.{alternative}"
    )
