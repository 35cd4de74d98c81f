"""The checks that a cohort passes before any model is assessed on it."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from sssuperpca._utils.types import Name
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.preprocessing.duplicates import DuplicateRows, check_duplicate_patients
from sssuperpca.preprocessing.target_leakage import check_target_leakage


def check_cohort(
    X: Any, outcome: SurvivalTarget, clinical: Collection[Name], keep: Collection[Name]
) -> DuplicateRows:
    """Raise if a column leaks the outcome or a patient is duplicated."""
    if isinstance(keep, str | int):
        raise ValueError(f"`keep` must be a list of columns, such as [{keep!r}].")
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, copy=False)
    check_target_leakage(frame, outcome, keep=keep)
    return check_duplicate_patients(frame, outcome, clinical=clinical)
