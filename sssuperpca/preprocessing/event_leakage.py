"""Test whether the values of one column, or its missing values, determine the event."""

from collections.abc import Iterator

import numpy as np
from scipy.special import pdtr

from sssuperpca._utils.types import Floats, Mask
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.preprocessing.leakage_evidence import (
    COPY_CORRELATION,
    FALSE_ALARM_PROBABILITY,
    MAX_EXCEPTION_FRACTION,
    MIN_STATUS_EVIDENCE,
    ColumnTest,
    Match,
    compute_correlation,
    compute_log_binomial,
    compute_table_evidence,
    describe_exceptions,
    get_min_order_evidence,
)

MAX_STATUS_LEVELS = 20
MIN_ENDPOINT_ODDS_RATIO = 3.0
MIN_ENDPOINT_EVIDENCE = np.log(2000)


def match_event(test: ColumnTest, values: Floats, outcome: SurvivalTarget) -> Match | None:
    """Match the event on any scale, with a few changed cells, or divided into causes."""
    event = outcome.event
    if (
        0 < outcome.n_events < len(outcome)
        and compute_correlation(values, event) > COPY_CORRELATION
    ):
        probability = 2 * np.exp(-compute_log_binomial(len(event), outcome.n_events))
        if probability * max(1, test.discrete_count) < 10 * FALSE_ALARM_PROBABILITY:
            return "event_copy", "is the event itself, possibly on another scale"
    filled = np.where(np.isnan(test.values), np.inf, test.values)
    variants = [(values, outcome)] + ([(filled, test.outcome)] if len(values) < len(filled) else [])
    for column, rows in variants:
        if not 2 <= rows.n_events <= len(rows) - 2:
            continue
        for predicted, search_cost in _predict_events(column, rows.event, test.is_nominal):
            error_count = int(np.count_nonzero(predicted != rows.event))
            max_errors, minimum = _get_event_limits(rows, error_count)
            if error_count <= max_errors and test.is_significant(
                compute_table_evidence(predicted, rows.event) - search_cost, minimum
            ):
                is_missingness = np.ptp(predicted[np.isfinite(column)].astype(int)) == 0
                if is_missingness and (match := match_missingness(test)):
                    return match
                return "event_function", f"determines the event{describe_exceptions(error_count)}"
    return None


def _predict_events(values: Floats, event: Mask, is_nominal: bool) -> Iterator[tuple[Mask, float]]:
    """Yield predictions of the event, each with the log of the number of rules searched."""
    levels, codes = np.unique(values, return_inverse=True)
    event_counts = np.bincount(codes[event], minlength=len(levels))
    censored_counts = np.bincount(codes[~event], minlength=len(levels))
    yield codes != censored_counts.argmax(), np.log(len(levels))
    yield codes == event_counts.argmax(), np.log(len(levels))
    if 2 < len(levels) <= MAX_STATUS_LEVELS:
        # An ordinal feature is near a threshold rule, so this search is charged twice.
        yield (event_counts > censored_counts)[codes], 2 * len(levels) * np.log(2)
    elif not is_nominal and compute_correlation(values, event) > 0.95:
        distances = [np.abs(values - values[rows].mean()) for rows in (event, ~event)]
        yield distances[0] < distances[1], np.log(len(levels))


def _get_event_limits(outcome: SurvivalTarget, error_count: int) -> tuple[float, float]:
    """Return the maximum error count and the minimum evidence for a function of the event.

    Where censoring is administrative, a threshold on the time determines the event, and so a
    strong feature nearly does. The limits are then those of a threshold on the time.
    """
    minority_count = min(outcome.n_events, len(outcome) - outcome.n_events)
    signs = np.where(outcome.event[np.lexsort((~outcome.event, outcome.time))], -1, 1)
    threshold_errors = outcome.n_events + min(0, np.cumsum(signs).min())
    max_errors = max(1, minority_count / 50, min(minority_count / 8, threshold_errors / 4))
    if threshold_errors >= minority_count / 3:
        return max_errors, MIN_STATUS_EVIDENCE
    return max_errors, get_min_order_evidence(2, error_count)


def match_event_subset(test: ColumnTest, values: Floats, outcome: SurvivalTarget) -> Match | None:
    """Match a column that deviates from one value only for events, as a cause-specific status does.

    A high-risk group also has few censored patients, because its events come first. So the count
    is compared with what the group's time at risk predicts, from the hazard of censoring.
    """
    censored = ~outcome.event
    if not censored.any():
        return None
    levels, counts = np.unique(values[censored], return_counts=True)
    rows = values != levels[counts.argmax()]
    exception_count = int(np.count_nonzero(rows & censored))
    if not rows.any() or exception_count > MAX_EXCEPTION_FRACTION * min(rows.sum(), censored.sum()):
        return None
    order = np.lexsort((censored, outcome.time))
    cumulative_hazard = np.cumsum(censored[order] / np.arange(len(order), 0, -1))
    evidence = -np.log(pdtr(exception_count, cumulative_hazard[rows[order]].sum()))
    if evidence < np.log(max(1, test.discrete_count) / FALSE_ALARM_PROBABILITY):
        return None
    detail = f"marks {int(rows.sum()) - exception_count:,} events and no censored patient"
    return "event_function", detail + describe_exceptions(exception_count)


def is_associated_with_event(values: Floats, event: Mask) -> bool:
    """Whether a two-level column is as strongly associated with the event as an endpoint is."""
    is_observed = ~np.isnan(values)
    indicator = values[is_observed] > np.nanmin(values)
    counts = np.bincount(2 * indicator + event[is_observed], minlength=4) + 0.5
    log_odds_ratio = abs(np.log(counts) @ [1, -1, -1, 1])
    evidence = compute_table_evidence(indicator, event[is_observed])
    return bool(
        log_odds_ratio > np.log(MIN_ENDPOINT_ODDS_RATIO) and evidence > MIN_ENDPOINT_EVIDENCE
    )


def match_missingness(test: ColumnTest) -> Match | None:
    """Match a column whose missing values, or whose observed values, all have one status."""
    is_missing = np.isnan(test.values)
    event = test.outcome.event
    for rows, state in ((~is_missing, "has values"), (is_missing, "is missing")):
        row_count = int(rows.sum())
        event_count = int(event[rows].sum())
        exception_count = min(event_count, row_count - event_count)
        if exception_count <= MAX_EXCEPTION_FRACTION * row_count and test.is_significant(
            compute_table_evidence(rows, event), MIN_STATUS_EVIDENCE + 2 * exception_count
        ):
            status = (
                "patients with the event" if event_count > exception_count else "censored patients"
            )
            detail = f"{state} only for {status}{describe_exceptions(exception_count)}"
            return "missing_by_status", detail
    return None
