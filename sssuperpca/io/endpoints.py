"""Recognise endpoints by the names of their columns, to propose `time` and `event`."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from sssuperpca._utils.types import Mask
from sssuperpca.io.status import normalize_status
from sssuperpca.io.tables import Tables

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
UNIT_WORDS = {"days", "weeks", "months", "years", "yrs", "mos", "mths"}
TIME_WORDS = {"time", "futime", "t", "delay", *UNIT_WORDS}
DEATH_WORDS = {"vital", "death", "dead", "deadstatus", "died", "deceased"}
VISIT_WORDS = {"follow", "followup", "fu", "last", "contact", "seen", "visit"}
OVERALL_SURVIVAL_WORDS = {"os", "overall", "survival", "surv", "alive", *DEATH_WORDS}
STATUS_WORDS = {"status", "event", "e", "fustat", "censor", "censored", "censorship", "indicator"}
FILLER_WORDS = {"to", "in", "of", "or", "up", "before", "yes", "no", "demographic", "diagnoses"}
GENERIC_WORDS = TIME_WORDS | VISIT_WORDS | OVERALL_SURVIVAL_WORDS | STATUS_WORDS | FILLER_WORDS
MAX_STATUS_VALUES = 4


@dataclass(frozen=True)
class Endpoint:
    """The columns of one endpoint."""

    time: list[str]
    event: str


def split_words(name: str) -> frozenset[str]:
    return frozenset(word.lower() for word in WORD.findall(name))


def get_endpoint_key(name: str) -> frozenset[str]:
    """Return the words that tell endpoints apart, such as "pfs"; none for overall survival."""
    return split_words(name) - GENERIC_WORDS


def find_endpoints(tables: Tables, event: str | None = None) -> dict[frozenset[str], Endpoint]:
    """Return the most complete endpoint for each key; only with the status `event`, if given."""
    sheet = (tables.outcomes or tables.features).sheet
    words = {
        name: split_words(name) for name, count in Counter(sheet.columns).items() if count == 1
    }
    names = [name for name in words if words[name]]
    time_names: dict[frozenset[str], list[str]] = {}
    for name in names:
        if words[name] & TIME_WORDS and words[name] != {"t"}:
            time_names.setdefault(words[name] - GENERIC_WORDS, []).append(name)
    statuses = [
        name
        for name in names
        if not words[name] & TIME_WORDS and words[name] - GENERIC_WORDS in time_names
    ]
    ranked: list[tuple[tuple[int, ...], Endpoint]] = []
    for name in statuses if event is None else [event]:
        codes = list(map(normalize_status, tables.get_column(name).labels))
        if not 1 < len(set(codes) - {""}) <= MAX_STATUS_VALUES:
            continue
        filled = _find_filled_times(tables, time_names.get(get_endpoint_key(name), []))
        for time in _combine_time_columns(list(filled)):
            has_time = np.logical_or.reduce([filled[column] for column in time])
            complete_count = int((has_time & np.array(codes, dtype=np.bool_)).sum())
            shared_count = len(split_words(name) & split_words(time[0]))
            is_explicit = bool(split_words(name) & OVERALL_SURVIVAL_WORDS)
            rank = complete_count, is_explicit, len(time), shared_count
            ranked.append((rank, Endpoint(time, name)))
    endpoints: dict[frozenset[str], Endpoint] = {}
    for _, endpoint in sorted(ranked, key=lambda pair: pair[0], reverse=True):
        endpoints.setdefault(get_endpoint_key(endpoint.event), endpoint)
    return endpoints


def _find_filled_times(tables: Tables, names: list[str]) -> dict[str, Mask]:
    """Return which patients have a value, for each numeric column among `names` that has any."""
    filled = {}
    for column in map(tables.get_column, names):
        values, invalid = column.parse_numbers()
        if not (invalid.any() or np.isnan(values).all()):
            filled[column.name] = ~np.isnan(values)
    return filled


def _combine_time_columns(names: list[str]) -> list[list[str]]:
    """Return each column alone, and each time to death with each last visit in the same unit."""
    words = {name: split_words(name) for name in names}
    deaths = [k for k in names if words[k] & DEATH_WORDS and not words[k] & VISIT_WORDS]
    visits = [k for k in names if words[k] & VISIT_WORDS and not words[k] & DEATH_WORDS]
    pairs = [
        [death, visit]
        for death in deaths
        for visit in visits
        if words[death] & UNIT_WORDS == words[visit] & UNIT_WORDS
    ]
    return [*pairs, *([name] for name in names)]
