"""Follow-up times and events, from the ways in which people record them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sssuperpca._utils.types import Floats, Mask, SurvArray
from sssuperpca._utils.validation import format_items
from sssuperpca.core.survival.target import Surv
from sssuperpca.io.dates import compute_days_between
from sssuperpca.io.endpoints import (
    DEATH_WORDS,
    VISIT_WORDS,
    find_endpoints,
    get_endpoint_key,
    split_words,
)
from sssuperpca.io.exclusions import (
    MISSING_COVARIATE_LIMIT,
    SUBGROUP_LIMIT,
    check_exclusion,
    check_unknown_status,
)
from sssuperpca.io.options import ReadError
from sssuperpca.io.patients import Column
from sssuperpca.io.status import ALIVE_VALUES, Status, read_status
from sssuperpca.io.tables import Tables

CAUSE_SPECIFIC_WORDS = {
    "dss",
    "css",
    "bcss",
    "pcss",
    "dod",
    "nrm",
    "trm",
    "cr",
    "specific",
    "cause",
}
CAUSE_SPECIFIC_WORDS |= {"cancer", "disease", "tumor", "tumour", "related"}
TIME_ADVICE = "Correct it or declare it `missing`; for dates, use `start` and `end`."


def check_outcome_columns(tables: Tables, *, is_validation: bool) -> None:
    """Raise if outcome columns are absent, and propose those that the table has."""
    options = tables.options
    requested = dict.fromkeys(options.time, "time") | dict.fromkeys(options.end, "end")
    requested |= {name: key for key in ("start", "event") if (name := getattr(options, key))}
    if not (message := tables.describe_absent_columns(requested)):
        return
    if options.start:
        raise ReadError(message)
    event = options.event or ""
    has_event = tables.has_column(event)
    endpoints = find_endpoints(tables, tables.get_column(event).name if has_event else None)
    key = get_endpoint_key(event) or get_endpoint_key(options.time[0])
    selected = endpoints.get(key)
    if not key and len(endpoints) == 1:
        selected = next(iter(endpoints.values()))
    if others := [(*other.time, other.event) for other in endpoints.values() if other != selected]:
        message += f" {'Other' if selected else 'Its'} endpoints: {format_items(others)}."
    if selected is None:
        raise ReadError(message)
    if is_validation:
        message += " Times must be in the unit of the training times."
    suggested: dict[str, Any] = {}
    if not all(map(tables.has_column, options.time)):
        suggested["time"] = selected.time
    if not has_event:
        suggested["event"] = selected.event
    raise ReadError(message, suggested)


def read_outcome(tables: Tables) -> tuple[SurvArray, Status]:
    """Return the outcome of each patient who has one, and remove the others from `tables.ids`."""
    options = tables.options
    account = tables.account
    status_column = tables.get_column(options.event or "")
    ends = [tables.get_column(name) for name in options.end or options.time]
    start = tables.get_column(options.start) if options.start else None
    for column in filter(None, [start, *ends]):
        if (column.patients, column.index) == (status_column.patients, status_column.index):
            raise ReadError(f"{column.name!r} cannot be both the time and the `event`.")
    if start:
        durations = compute_days_between(start, ends, options.date_format)
        account.add_diagnostic("time_from_dates", start=options.start, ends=list(options.end))
    else:
        durations = np.array([column.read_numbers(TIME_ADVICE) for column in ends])
        if len(ends) > 1:
            account.add_diagnostic("time_from_columns", columns=list(options.time))
    status = read_status(status_column, options.event_value)
    censored_values = set(status.codes) - status.event_values - {""}
    if censored_values - {"0"} or status.event_values - {"1"}:
        account.add_diagnostic(
            "event_coding",
            column=status_column.name,
            events=sorted(status.event_values),
            censored=sorted(censored_values),
        )
    event = status.to_indicator()
    _check_selection(tables, status)
    time = _select_times(durations, ends, status, tables)
    _check_death_times(time, ends, status, tables)
    if (time < 0).any():
        raise ReadError(
            f"The follow-up time is negative in {ends[0].format_location(time < 0)}. Correct it, "
            "declare the value `missing`, or leave out those rows with `where`.",
            ends[0].patients.suggest_exclusion(ends[0].select_ids(time < 0)),
        )
    is_complete = ~np.isnan(time + event)
    if not is_complete.all():
        _check_incomplete(tables, status, ends[0], np.isnan(time) != np.isnan(event), is_complete)
    _check_unknown(tables, status, event)
    account.patients.record_exclusion("no outcome", status_column.select_ids(~is_complete))
    tables.ids = status_column.select_ids(is_complete)
    return Surv(time[is_complete], event[is_complete]), status


def _check_selection(tables: Tables, status: Status) -> None:
    """Raise if `where` or the join selects patients by their status."""
    sources = [table for table in (tables.features, tables.outcomes) if table]
    filtered = list(tables.filtered_ids)
    incomplete = list({patient for table in sources for patient in table.incomplete_ids})
    check_exclusion(
        status,
        tables.ids,
        incomplete,
        "who lack a value that `where` requires",
        MISSING_COVARIATE_LIMIT,
    )
    check_exclusion(status, tables.ids, filtered, "who fail `where`", SUBGROUP_LIMIT)
    if tables.outcomes:
        unjoined = list(status.column.patients.rows.keys() - {*tables.ids, *filtered})
        check_exclusion(status, tables.ids, unjoined, "in one table only", SUBGROUP_LIMIT)


def _check_unknown(tables: Tables, status: Status, event: Floats) -> None:
    """Count the patients whose status is blank, or who are absent from the outcome table."""
    patients = status.column.patients
    absent = tables.features.rows.keys() - patients.rows.keys() - patients.filtered_rows.keys()
    incomplete = list(patients.incomplete_ids)
    blank_count = len(incomplete) - sum(status.count_by_status(incomplete))
    unknown_count = int(np.isnan(event).sum()) + len(absent) + blank_count
    if unknown_count:
        check_unknown_status(status, status.column.select_ids(~np.isnan(event)), unknown_count)


def _is_death_column(column: Column) -> bool:
    words = split_words(column.name)
    return bool(words & {"dod", *DEATH_WORDS}) and not words & {"or", *VISIT_WORDS}


def _select_times(
    durations: Floats, ends: Sequence[Column], status: Status, tables: Tables
) -> Floats:
    """Return each patient's first non-missing time. A last visit must not mask an event's time."""
    filled = ~np.isnan(durations)
    used = filled.argmax(axis=0)
    time = durations[used, np.arange(len(used))]
    if len(ends) == 1:
        return time
    event = status.to_indicator()
    censored = event == 0
    event_rates = filled @ (event == 1).astype(float) / max(int((event == 1).sum()), 1)
    censored_rates = filled @ censored.astype(float) / max(int(censored.sum()), 1)
    holds_events = np.array(list(map(_is_death_column, ends)))
    holds_events |= (censored_rates < event_rates / 2) & censored.any()
    option = "end" if tables.options.end else "time"
    for index in np.flatnonzero(holds_events).tolist():
        column = ends[index]
        masked = (durations[index] > time) & ~holds_events[used]
        contradicted = filled[index] & censored
        # A non-fatal endpoint has its events' times in another column, and is censored at death.
        if _is_event_time(durations, index, event):
            _check_censored_deaths(column, contradicted, status)
        elif any(code in ALIVE_VALUES for code in status.codes):
            _check_censored_deaths(column, contradicted & (used == index), status)
        if index > holds_events.argmax():
            # This is a fallback, as death is in "recurrence, last visit, death".
            masked &= ~censored
        elif index > 0 and contradicted.any():
            raise ReadError(
                f"{column.name!r} holds the times of events, but has a value for censored patients "
                f"in {column.format_location(contradicted)}. Correct their status or, if they are "
                f"censored at that time, put the column first in `{option}`."
            )
        if masked.any():
            names = [column.name, *(other.name for other in ends if other is not column)]
            raise ReadError(
                f"{column.name!r} holds the times of events, and is later than the time that would "
                f"count in {column.format_location(masked)}. Put it first in `{option}`.",
                {option: names},
            )
        if ids := column.select_ids(contradicted & (used == index)):
            tables.account.add_diagnostic(
                "censored_at_event_time", column=column.name, count=len(ids), ids=ids
            )
    return time


def _is_event_time(durations: Floats, index: int, event: Floats) -> bool:
    """Whether column `index` has a value for most events, and no earlier one is only for events."""
    has_value = ~np.isnan(durations)
    is_event = event == 1
    if 2 * has_value[index, is_event].sum() <= is_event.sum():
        return False
    is_event_only = has_value[:index, is_event].any(axis=1) & ~has_value[:index, event == 0].any(
        axis=1
    )
    return not is_event_only.any()


def _check_censored_deaths(column: Column, mask: Mask, status: Status) -> None:
    """Raise for censored patients with a time of death, unless the endpoint is cause-specific."""
    words = split_words(status.column.name)
    has_causes = len(set(status.codes) - {""}) > 2
    if has_causes or (words & CAUSE_SPECIFIC_WORDS and "all" not in words):
        mask = mask & np.array([code in ALIVE_VALUES for code in status.codes])
    if mask.any() and _is_death_column(column):
        raise ReadError(
            f"{status.column.name!r} says alive or censored, but {column.name!r} has a value, in "
            f"{column.format_location(mask)}. Correct the status, or leave out those rows with "
            "`where`. If they died of another cause than the endpoint's, give the status column a "
            "name that says so, such as 'dss_event'.",
            column.patients.suggest_exclusion(column.select_ids(mask)),
        )


def _suggest_time_columns(tables: Tables, status: Status) -> dict[str, list[str]] | None:
    """Return the pair of a time to death and a last visit that extends the given `time`."""
    current = {tables.get_column(name).name for name in tables.options.time}
    for endpoint in find_endpoints(tables, status.column.name).values() if current else ():
        if current < set(endpoint.time):
            return {"time": endpoint.time}
    return None


def _check_death_times(
    time: Floats, ends: Sequence[Column], status: Status, tables: Tables
) -> None:
    """Raise if `time` is only the last visit, and another column has the later times of death."""
    is_visit = len(ends) == 1 and split_words(ends[0].name) & VISIT_WORDS
    is_death = split_words(status.column.name) & DEATH_WORDS or ALIVE_VALUES & {*status.codes}
    if not (is_visit and is_death and (suggested := _suggest_time_columns(tables, status))):
        return
    deaths = tables.get_column(suggested["time"][0])
    masked = (deaths.parse_numbers()[0] > time) & (status.to_indicator() == 1)
    if masked.any():
        raise ReadError(
            f"{deaths.name!r} is later than {ends[0].name!r} for the deaths in "
            f"{deaths.format_location(masked)}. Give both columns in `time`.",
            suggested,
        )


def _check_incomplete(
    tables: Tables, status: Status, source: Column, is_partial: Mask, is_complete: Mask
) -> None:
    if not is_complete.any():
        raise ReadError("No patient has both a time and a status. Check `time` and `event`.")
    if not is_partial.any():
        return
    suggested = _suggest_time_columns(tables, status)
    if not tables.options.drop_incomplete:
        option = "end" if tables.options.end else "time"
        raise ReadError(
            f"Either the time or the status is missing in {source.format_location(is_partial)}. "
            f"Fill it in or, if those times are in another column, add that to `{option}`.",
            suggested or {"drop_incomplete": True},
        )
    kept = source.select_ids(is_complete)
    excluded = source.select_ids(is_partial)
    check_exclusion(status, kept, excluded, "without a time", options=suggested)
