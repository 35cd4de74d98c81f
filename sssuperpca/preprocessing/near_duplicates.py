"""Detect rows with one outcome whose features are equal up to rounding and missing values."""

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.preprocessing.column_codes import encode_columns, sample_indices

SAMPLE_COLUMN_COUNT = 48
REFERENCE_ROW_COUNT = 512
MIN_CONTINUOUS_LEVELS = 30
SORT_KEY_COUNT = 2
MAX_LAG = 3
"""Rows with one outcome are sorted by a feature, and compared with this many successors."""
MAX_MISMATCH_FRACTION = 0.15
MAX_RANGE_FRACTION = 0.2
"""The largest rounding error, relative to a column's range, that the candidate search allows."""
RELATIVE_TOLERANCE = 1e-6
"""Covers a conversion to single precision."""
MIN_RESOLUTION_RATIO = 3
MAX_INFORMATIVE_FREQUENCY = 0.25


def find_near_duplicates(
    features: pd.DataFrame, outcome: SurvivalTarget, min_information: float
) -> list[tuple[int, int]]:
    """Return pairs of rows with one outcome that agree in more than `min_information` nats.

    Only continuous columns are evidence, since discrete columns agree naturally.
    """
    outcome_labels = 2 * np.unique(outcome.time, return_inverse=True)[1] + outcome.event
    rows = np.flatnonzero(np.bincount(outcome_labels)[outcome_labels] > 1)
    if not (len(rows) and features.size):
        return []
    values = encode_columns(
        features.iloc[:, sample_indices(features.shape[1], SAMPLE_COLUMN_COUNT)]
    )
    values = np.where(np.isfinite(values), values, np.nan)
    reference = sample_indices(len(values), REFERENCE_ROW_COUNT)
    with np.errstate(all="ignore"):
        steps = np.diff(np.sort(values[reference], axis=0), axis=0)
        level_counts = np.count_nonzero(steps > 0, axis=0) + 1
        is_continuous = level_counts >= min(MIN_CONTINUOUS_LEVELS, max(8, len(reference) / 3))
        if is_continuous.sum() * np.log(len(reference)) <= min_information:
            return []
        keys = np.argsort(-level_counts, kind="stable")[:SORT_KEY_COUNT]
        limits = MAX_RANGE_FRACTION * np.nansum(steps, axis=0)
        pairs = _find_candidate_pairs(values, rows, outcome_labels, keys, limits)
        if not len(pairs):
            return []
        first = values[pairs[:, 0]]
        second = values[pairs[:, 1]]
        tolerances = np.fmax(_compute_tolerances(first), _compute_tolerances(second))
        differences = np.abs(first - second)
        deviations = np.nanstd(values[reference][:, is_continuous], axis=0)
        component_deviations = _compute_component_deviations(values[reference][:, is_continuous])
        duplicates = []
        for k in np.flatnonzero(_mostly_agree(differences, tolerances)).tolist():
            label = outcome_labels[int(pairs[k, 0])]
            has_other_outcome = outcome_labels[reference] != label
            others = reference[has_other_outcome]
            columns = np.flatnonzero(is_continuous & (differences[k] <= tolerances[k]))
            distances = np.abs(values[np.ix_(others, columns)] - first[k, columns])
            # Correlated columns are independent evidence only where they differ beyond rounding.
            resolution = np.median(tolerances[k, is_continuous] / deviations)
            rank = np.count_nonzero(component_deviations > MIN_RESOLUTION_RATIO * resolution)
            information = _measure_information(distances, tolerances[k, columns])
            if information * rank / len(component_deviations) > min_information:
                duplicates.append((int(pairs[k, 0]), int(pairs[k, 1])))
    return duplicates


def _find_candidate_pairs(
    values: Floats, rows: Indices, outcome_labels: Indices, keys: Indices, limits: Floats
) -> Indices:
    """Return pairs of `rows` with one outcome, whose differences are mostly within `limits`."""
    candidates = []
    for key in keys.tolist():
        ordered = rows[np.lexsort((values[rows, key], outcome_labels[rows]))]
        for lag in range(1, MAX_LAG + 1):
            pairs = np.column_stack([ordered[:-lag], ordered[lag:]])
            labels = outcome_labels[pairs]
            has_same_outcome = labels[:, 0] == labels[:, 1]
            candidates.append(pairs[has_same_outcome])
    pairs = np.sort(np.concatenate(candidates), axis=1)
    pairs = np.unique(pairs, axis=0)
    first_rows, second_rows = pairs.T
    differences = np.abs(values[first_rows] - values[second_rows])
    return pairs[_mostly_agree(differences, limits)]


def _mostly_agree(differences: Floats, tolerances: Floats) -> Mask:
    observed_counts = np.count_nonzero(~np.isnan(differences), axis=1)
    mismatch_counts = np.count_nonzero(differences > tolerances, axis=1)
    return np.asarray(mismatch_counts <= MAX_MISMATCH_FRACTION * observed_counts)


def _compute_tolerances(values: Floats) -> Floats:
    """Return half a unit of each value's last non-zero decimal digit, plus a relative tolerance."""
    magnitudes = np.abs(values)
    exponents = np.floor(np.log10(np.where(magnitudes > 0, magnitudes, 1)))
    half_units = np.zeros_like(values)
    for digit_count in range(6, 0, -1):
        units = 10.0 ** (exponents + 1 - digit_count)
        is_rounded = np.abs(np.round(values / units) * units - values) <= 1e-12 * magnitudes
        half_units[is_rounded] = units[is_rounded] / 2
    return half_units + RELATIVE_TOLERANCE * magnitudes


def _compute_component_deviations(values: Floats) -> Floats:
    """Return the standard deviation of each principal component of the standardised columns."""
    z_scores = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
    return np.asarray(np.linalg.svd(z_scores, compute_uv=False) / np.sqrt(len(values)))


def _measure_information(distances: Floats, tolerances: Floats) -> float:
    """Return the nats that separate a row from the most similar row with another outcome.

    Columns in which that row agrees too are excluded, which discounts correlated columns.
    """
    if not len(distances):
        return 0.0
    agrees = distances <= tolerances
    observed_counts = np.count_nonzero(~np.isnan(distances), axis=0)
    frequency = (agrees.sum(axis=0) + 1) / (observed_counts + 1)
    weights = np.where(frequency < MAX_INFORMATIVE_FREQUENCY, -np.log(frequency), 0)
    return float((~agrees @ weights).min())
