"""Join the feature table and the outcome table by id."""

import warnings
from collections import Counter
from dataclasses import replace

from sssuperpca._utils.validation import format_items
from sssuperpca.io.cells import normalize_text
from sssuperpca.io.cohort import Account
from sssuperpca.io.id_patterns import (
    WORD,
    find_common_pattern,
    find_join_pattern,
    match_affixes,
    normalize_punctuation,
)
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.patients import FILTERED_REASON, Patients


def align_punctuation(features: Patients, outcomes: Patients, account: Account) -> Patients:
    """Give outcome ids the feature table's punctuation, where that pairs them one to one."""
    feature_ids = {*features.rows, *features.filtered_rows}
    outcome_ids = {*outcomes.rows, *outcomes.filtered_rows}
    if feature_ids <= outcome_ids or outcome_ids <= feature_ids:
        return outcomes
    spellings = _index_by_normalized_id(feature_ids)
    renamed = {
        label: spellings[key]
        for key, label in _index_by_normalized_id(outcome_ids).items()
        if spellings.get(key, label) != label
    }
    if not renamed:
        return outcomes
    account.add_diagnostic("id_punctuation", count=len(renamed), pairs=sorted(renamed.items())[:2])
    return replace(
        outcomes,
        rows={renamed.get(k, k): rows for k, rows in outcomes.rows.items()},
        filtered_rows={renamed.get(k, k): rows for k, rows in outcomes.filtered_rows.items()},
        incomplete_ids={renamed.get(k, k) for k in outcomes.incomplete_ids},
    )


def _index_by_normalized_id(ids: set[str]) -> dict[str, str]:
    keys = {label: normalize_punctuation(label) for label in ids}
    counts = Counter(keys.values())
    return {key: label for label, key in keys.items() if counts[key] == 1}


def join_patients(
    features: Patients, outcomes: Patients, options: ReadOptions, account: Account
) -> list[str]:
    """Return the ids that both tables have, in the order of the feature table."""
    filtered = features.filtered_rows | outcomes.filtered_rows
    shared = [patient for patient in features.rows if patient in outcomes.rows]
    no_outcome = [k for k in features.rows if k not in outcomes.rows and k not in filtered]
    no_features = [k for k in outcomes.rows if k not in features.rows and k not in filtered]
    if prefixes := match_affixes(no_outcome, outcomes.rows):
        expected = prefixes | {patient: patient for patient in shared}
        pattern = find_join_pattern(features.rows, outcomes.rows, expected)
        raise ReadError(
            f"In {features.sheet.name}, {format_items(prefixes, 3)} look like the patients "
            f"{format_items(dict.fromkeys(prefixes.values()), 3)} with a suffix. Extract the "
            "patient with `id_pattern`, or leave out such rows with `where`.",
            _suggest_pattern(pattern, options),
        )
    if not shared:
        raise ReadError(
            f"No id is in both tables: {features.sheet.name} has "
            f"{format_items(features.rows, 3)}, and "
            f"{outcomes.sheet.name} has {format_items(outcomes.rows, 3)}. Check `id`, "
            "`outcome_id` and `where`, or extract the common part with `id_pattern`.",
            _suggest_pattern(find_common_pattern(features.rows, outcomes.rows), options),
        )
    others = {_normalize_id(patient): patient for patient in no_features}
    if similar_pairs := [
        (k, others[_normalize_id(k)]) for k in no_outcome if _normalize_id(k) in others
    ]:
        warnings.warn(
            "Ids are joined as text, so these were left out though alike: "
            f"{format_items(similar_pairs, 3)}. "
            "Correct them, or extract the common part with `id_pattern`.",
            stacklevel=6,
        )
    account.patients.record_exclusion(FILTERED_REASON, filtered)
    account.patients.record_exclusion(f"not in {features.sheet.name}", no_features)
    account.patients.record_exclusion(f"not in {outcomes.sheet.name}", no_outcome)
    return shared


def _suggest_pattern(pattern: str | None, options: ReadOptions) -> dict[str, str] | None:
    """A pattern that was derived from extracted ids does not apply to the original ones."""
    return {"id_pattern": pattern} if pattern and options.id_pattern is None else None


def _normalize_id(patient: str) -> tuple[str, ...]:
    return tuple(word.lstrip("0") for word in WORD.findall(normalize_text(patient)))
