"""Detect exclusions that depend on the status, and so bias every survival estimate."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sssuperpca.io.options import BiasedExclusionError
from sssuperpca.io.status import Status


class ImbalanceLimit(NamedTuple):
    """The difference and the ratio, between the statuses' excluded fractions, that are a bias."""

    difference: float
    ratio: float


MISSING_DATA_LIMIT = ImbalanceLimit(difference=0.05, ratio=1)
MISSING_COVARIATE_LIMIT = ImbalanceLimit(difference=0.05, ratio=5)
"""Whether a covariate was measured often depends on the era, as the length of follow-up does."""
SUBGROUP_LIMIT = ImbalanceLimit(difference=0.8, ratio=5)
"""For a filter or the join, since a subgroup's risk may differ from the others'."""
MAX_P_VALUE = 0.01
MAX_UNKNOWN_RATIO = 0.1
"""Patients without a status, per remaining patient, above which they explain an absent status."""


def check_unknown_status(status: Status, kept: Sequence[str], unknown_count: int) -> None:
    """Raise if only one status remains, and many patients without a status would be excluded."""
    counts = status.count_by_status(kept)
    if not all(counts) and unknown_count > max(MAX_UNKNOWN_RATIO * len(kept), 2):
        raise BiasedExclusionError(
            f"Every patient with a value in {status.column.name!r} is "
            f"{'censored' if counts[0] else 'an event'}, and {unknown_count:,} others have none. "
            "If they have the other status, excluding them would bias every survival estimate. "
            "Supply their outcomes or, if they are no part of the cohort, leave them out by id "
            "with `where`."
        )


def check_exclusion(
    status: Status,
    kept: Sequence[str],
    excluded: Sequence[str],
    description: str,
    limit: ImbalanceLimit = MISSING_DATA_LIMIT,
    options: Mapping[str, Any] | None = None,
) -> None:
    """Raise if `excluded` favours one status beyond chance, and reaches `limit`.

    `description` names the excluded patients, and the error proposes `options`.
    """
    if not excluded:
        return
    table = [status.count_by_status(excluded), status.count_by_status(kept)]
    totals = [sum(counts) for counts in zip(*table, strict=True)]
    if not all(totals):
        return
    low, high = sorted(count / total for count, total in zip(table[0], totals, strict=True))
    if high - low < limit.difference or high < limit.ratio * low:
        return
    from scipy.stats import fisher_exact

    if fisher_exact(table).pvalue < MAX_P_VALUE:
        raise BiasedExclusionError(
            f"Excluding the patients {description} would remove {table[0][0]:,} of {totals[0]:,} "
            f"censored patients and {table[0][1]:,} of {totals[1]:,} events. The cohort would be "
            "selected by its outcome, and every survival estimate biased. Supply these patients' "
            "values, or define the cohort by what was known when follow-up began.",
            options,
        )
