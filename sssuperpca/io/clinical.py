"""Clinical columns, as numbers or as categories."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import format_items
from sssuperpca.io.cells import normalize_text
from sssuperpca.io.cohort import Account
from sssuperpca.io.columns import NUMBER_WITH_UNIT
from sssuperpca.io.options import ReadError
from sssuperpca.io.patients import Column
from sssuperpca.preprocessing.categories import sort_levels

NON_NUMERIC_ADVICE = "Correct it, declare it `missing`, or name the column in `categorical`."
ABSENCE_LABELS = {"none", "-"}
MAX_AMOUNT_RATIO = 1 / 6
"""A column whose minimum is this small a fraction of its maximum, unlike age, can be zero."""
MAX_CODE_COUNT = 10
"""With more distinct values, a column of "61 y" and the like is numbers with a unit."""


def read_clinical(column: Column, categorical: bool, account: Account) -> Floats | pd.Categorical:
    """Return numbers if any cell is a number, and otherwise categories."""
    labels = set(column.labels) - {""}
    if not labels:
        raise ReadError(f"{column.name!r} has no values. Take it out of `clinical`.")
    has_units = len(labels) > MAX_CODE_COUNT and all(map(NUMBER_WITH_UNIT.fullmatch, labels))
    if not categorical and (has_units or not np.isnan(column.parse_numbers()[0]).all()):
        return read_numeric(column, NON_NUMERIC_ADVICE)
    return read_categories(column, account)


def read_numeric(column: Column, advice: str) -> Floats:
    values = column.read_numbers(advice)
    check_absence_labels(column, values, advice)
    return values


def check_absence_labels(column: Column, values: Floats, advice: str) -> None:
    """Raise for "None" beside codes, or beside amounts that approach zero but never are zero."""
    numbers = np.unique(values[~np.isnan(values)])
    is_coded = len(numbers) <= MAX_CODE_COUNT and (numbers == numbers.round()).all()
    if not (is_coded or 0 < numbers[0] <= MAX_AMOUNT_RATIO * numbers[-1]):
        return
    is_ambiguous = np.array([label.lower() in ABSENCE_LABELS for label in column.labels])
    if is_ambiguous.any():
        raise ReadError(
            f"{column.name!r} holds {column.labels[is_ambiguous.argmax()]!r} in "
            f"{column.format_location(is_ambiguous)}, which may be zero, a category or a missing "
            f"value. If it is zero, write 0. {advice}"
        )


def read_categories(
    column: Column, account: Account, training_levels: Sequence[str] = ()
) -> pd.Categorical:
    """Merge spellings that differ in case, into `training_levels` or the most common one."""
    labels = column.labels
    counts = Counter(filter(None, labels))
    by_frequency = sorted(
        counts, key=lambda label: (counts[label], label == normalize_text(label), label)
    )
    spelling = {normalize_text(label): label for label in by_frequency}
    spelling |= {normalize_text(level): level for level in training_levels}
    unified = [
        label if label in training_levels else spelling.get(normalize_text(label))
        for label in labels
    ]
    if changed := {
        old: new for old, new in zip(labels, unified, strict=True) if new and old != new
    }:
        account.add_diagnostic("unified_categories", column=column.name, pairs=[*changed.items()])
    levels = sort_levels({level for level in unified if level})
    if all(map(str.isdigit, levels)):
        # As in R, a column of integer codes is in numeric order.
        levels.sort(key=len)
    if training_levels and (new := [level for level in levels if level not in training_levels]):
        location = column.format_location(np.array([level in new for level in unified]))
        raise ReadError(
            f"{column.name!r} holds {format_items(new)} in {location}, a category that the "
            f"model was not trained on: it knows {format_items(training_levels, 20)}. Correct "
            "it, declare it `missing` to have it imputed, or leave out those rows with `where`."
        )
    return pd.Categorical([level or None for level in unified], levels)
