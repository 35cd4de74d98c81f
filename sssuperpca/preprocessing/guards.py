"""Check a prediction table against the training table: units, order, ranges and missing values."""

import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np

from sssuperpca._utils.types import Floats, Mask, Name
from sssuperpca._utils.validation import FitWarning, format_items
from sssuperpca.preprocessing import profiles
from sssuperpca.preprocessing.inputs import MAX_ABSOLUTE_VALUE, FeaturePreprocessor
from sssuperpca.preprocessing.mismatch import InputMismatchError, is_mismatch_allowed
from sssuperpca.preprocessing.profiles import Profile
from sssuperpca.preprocessing.tables import Table, convert_to_table
from sssuperpca.preprocessing.value_ranges import compute_value_range

# Importances are fractions of the Euclidean norm of all the variables' standardised effects.
MIN_MISSING_IMPORTANCE = 0.05
MIN_MISSING_PROBABILITY = 0.01
MAX_ALL_MISSING_PROBABILITY = 1e-5
# From this many columns, a row that lacks them all is an error even if it has other values.
MIN_EMPTY_ROW_WIDTH = 5
MAX_SCORED_OUTLIER_FRACTION = 0.02
MAX_LISTED_COLUMNS = 20

type Moments = tuple[Floats, Floats]

_IS_SCORING = ContextVar("is_scoring", default=False)


@contextmanager
def tolerate_unusual_rows() -> Iterator[None]:
    """Warn of empty rows and of rare outliers instead of raising, so that a cohort is scored."""
    token = _IS_SCORING.set(True)
    try:
        yield
    finally:
        _IS_SCORING.reset(token)


def read_checked_variables(
    X: Any,
    inputs: FeaturePreprocessor,
    profile: Profile,
    effects: Floats,
    clinical: Collection[Name] = (),
    owner: str = "the model",
    moments: Moments | None = None,
) -> Floats:
    """Return the imputed and clipped variables, or raise `InputMismatchError`.

    `effects` holds each variable's absolute effect on the prediction per standard deviation.
    `moments`, their training means and standard deviations, bound the `clinical` values.
    """
    table = convert_to_table(X, has_text=bool(inputs.levels))
    raw = inputs.read_raw_values(table, owner)
    values = inputs.impute_and_clip(raw)
    if not len(inputs):
        return values
    is_missing = ~np.isfinite(raw)
    if not is_mismatch_allowed():
        importance = effects / (np.hypot.reduce(effects) or 1.0)
        _check_column_order(table, inputs)
        _check_missing_columns(is_missing, inputs, importance, clinical)
        check_units(raw, inputs, profile)
        if clinical and moments is not None:
            _check_value_ranges(raw, inputs, profile, moments, clinical)
    _check_empty_rows(is_missing, table, inputs, clinical)
    return values


def check_units(raw: Floats, inputs: FeaturePreprocessor, profile: Profile) -> None:
    """Raise if a numeric variable is on another scale than in training."""
    profile = replace(profile, log_sd=profile.log_sd * _compute_imputation_factor(inputs))
    log_ratios = profiles.find_rescaled_columns(profile, _sample_valid(raw))
    log_ratios[list(inputs.indicators)] = 0
    if len(rescaled := np.flatnonzero(log_ratios)):
        columns = [inputs.columns[k] for k in rescaled.tolist()]
        factor = 10 ** float(np.clip(log_ratios[rescaled[0]], -300, 300))
        order_advice = ", or restore the training order of the columns" if inputs.layout else ""
        raise InputMismatchError(
            f"X has another unit than the training table in column "
            f"{format_items(columns, MAX_LISTED_COLUMNS)}: the scale of {columns[0]!r} is about "
            f"{factor:.2g} times that of training. Convert to the training unit{order_advice}.",
            columns,
        )


def _compute_imputation_factor(inputs: FeaturePreprocessor) -> Floats:
    """Return the multipliers that correct standard deviations for constant imputed values."""
    if inputs.missing_fraction is None:
        return np.ones(len(inputs))
    return 1 / np.sqrt(np.maximum(1 - inputs.missing_fraction, MIN_MISSING_PROBABILITY))


def _sample_valid(values: Floats) -> Floats:
    sample = profiles.sample_rows(values)
    return np.where(np.abs(sample) <= MAX_ABSOLUTE_VALUE, sample, np.nan)


def _check_column_order(table: Table, inputs: FeaturePreprocessor) -> None:
    if inputs.named and table.named:
        return
    if inputs.named and list(inputs.columns) != inputs.positions.tolist():
        raise InputMismatchError(
            "X has no column names, but the model was fitted on named columns, so their order "
            "cannot be verified. Pass a data frame, such as pandas.DataFrame(X, columns=names)."
        )
    if inputs.layout is None or not table.is_numeric:
        return
    sample = _sample_valid(table.read_numbers(np.arange(table.width)))[:, inputs.layout.positions]
    reordered = profiles.find_reordered_columns(inputs.layout, sample)
    if np.isin(reordered, inputs.positions).any():
        raise InputMismatchError(
            f"X has its columns in another order than the training table: columns "
            f"{format_items(reordered, MAX_LISTED_COLUMNS)} (counting from 0) have each other's "
            "distributions. Restore the training order, or fit and predict with data frames.",
            reordered.tolist(),
        )


def _check_missing_columns(
    is_missing: Mask, inputs: FeaturePreprocessor, importance: Floats, clinical: Collection[Name]
) -> None:
    """Raise for columns that are missing in every row, unless training makes that plausible."""
    training_fraction = 0.0 if inputs.missing_fraction is None else inputs.missing_fraction
    probability = np.maximum(training_fraction, MIN_MISSING_PROBABILITY) ** len(is_missing)
    empty = np.flatnonzero(is_missing.all(axis=0) & (probability < MAX_ALL_MISSING_PROBABILITY))
    columns = list(dict.fromkeys(inputs.columns[k] for k in empty.tolist()))
    if np.hypot.reduce(importance[empty], initial=0) < MIN_MISSING_IMPORTANCE:
        columns = [column for column in columns if column in clinical]
    if columns:
        raise InputMismatchError(
            f"X has no values in column {format_items(columns, MAX_LISTED_COLUMNS)}, which the "
            "model depends on. Supply them, or fit a model without them.",
            columns,
        )


def _check_value_ranges(
    raw: Floats,
    inputs: FeaturePreprocessor,
    profile: Profile,
    moments: Moments,
    clinical: Collection[Name],
) -> None:
    """Raise for implausible values of numeric clinical variables, which are not clipped."""
    mean, standard_deviation = moments
    is_checked = np.array([column in clinical for column in inputs.columns])
    is_checked[list(inputs.indicators)] = False
    variables = np.flatnonzero(is_checked & (standard_deviation > 0))
    values = np.where(np.isfinite(raw[:, variables]), raw[:, variables], np.nan)
    factor = _compute_imputation_factor(inputs)[variables]
    mean = mean[variables]
    standard_deviation = standard_deviation[variables] * factor
    profile = profile.select_variables(variables)
    profile = replace(profile, log_sd=profile.log_sd * factor)
    low, high = compute_value_range(values, mean, standard_deviation, profile)
    is_outside = (values < low) | (values > high)
    if not is_outside.any():
        return
    invalid = np.flatnonzero(is_outside.any(axis=0)).tolist()
    columns = [inputs.columns[int(variables[k])] for k in invalid]
    details = [
        f"column {column!r} in row {format_items(np.flatnonzero(is_outside[:, k]))}, where "
        f"training (mean {mean[k]:.4g}, standard deviation {standard_deviation[k]:.3g}) allows "
        f"{low[k]:.4g} to {high[k]:.4g}"
        for k, column in zip(invalid[:MAX_LISTED_COLUMNS], columns, strict=False)
    ]
    problem = f"X has values far outside the training range: {'; '.join(details)}"
    max_row_count = max(1, MAX_SCORED_OUTLIER_FRACTION * len(raw)) if _IS_SCORING.get() else 0
    if np.count_nonzero(is_outside.any(axis=1)) > max_row_count:
        raise InputMismatchError(
            f"{problem}. Rows count from 0. Correct the values, or mark them missing.", columns
        )
    warnings.warn(f"{problem}; the score includes these rows.", FitWarning, stacklevel=6)


def _check_empty_rows(
    is_missing: Mask, table: Table, inputs: FeaturePreprocessor, clinical: Collection[Name]
) -> None:
    """Raise for a row with no features. Warn if it lacks only the few columns of a short model."""
    features = [column for column in inputs.columns if column not in clinical]
    kind = "feature" if features and clinical else "value"
    ignored = set(clinical if features else ())
    is_ignored = [column in ignored for column in inputs.columns]
    rows = np.flatnonzero((is_missing | is_ignored).all(axis=1))
    if not len(rows):
        return
    problem = f"X has no {kind} that the model uses in row {format_items(rows)} (counting from 0)"
    is_wide = len(set(inputs.columns) - ignored) >= MIN_EMPTY_ROW_WIDTH
    has_no_data = (
        is_wide
        or (table.width > 1 and table.find_empty_rows(rows).any())
        or (table.width > len(ignored) + 1 and table.find_empty_rows(rows, ignored).any())
    )
    if has_no_data and not (is_mismatch_allowed() or _IS_SCORING.get()):
        raise InputMismatchError(f"{problem}. Supply the values, or remove the row.")
    warnings.warn(f"{problem}; its prediction is from imputed values.", FitWarning, stacklevel=6)
