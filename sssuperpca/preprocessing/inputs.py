"""Convert a table to numeric variables, by rules learned from the training rows alone.

A numeric column is one variable. A categorical clinical column is replaced by one 0/1
variable for each level but the first, and one for missing values if there are enough of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sssuperpca._utils.alignment import align_rows
from sssuperpca._utils.scaling import Standardized, compute_column_quantiles, standardize_columns
from sssuperpca._utils.types import Floats, Indices, Name
from sssuperpca._utils.validation import check_memory, format_items
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.preprocessing.categories import MISSING_LEVEL, encode_indicators
from sssuperpca.preprocessing.profiles import Layout
from sssuperpca.preprocessing.tables import (
    Table,
    check_clinical_columns,
    convert_to_table,
    raise_for_missing_values,
)

# Beyond this a value's square could overflow, and it can only be a code for "missing".
MAX_ABSOLUTE_VALUE = 1e100
MIN_MISSING_LEVEL_COUNT = 10


class ColumnRole(IntEnum):
    """What a column is used for. Features are selected; clinical columns are always included."""

    FEATURE = 0
    CLINICAL = 1


class NestedOutcome(SurvivalTarget):
    """The outcome of a fit in progress. An estimator that receives it is nested in that fit."""


@dataclass(frozen=True, eq=False)
class FeaturePreprocessor:
    """The rules that convert a table to variables. Lists and arrays have one entry per variable."""

    width: int
    named: bool
    columns: Sequence[Name]
    positions: Indices
    levels: dict[Name, list[str]] = field(default_factory=dict)
    indicators: dict[int, str] = field(default_factory=dict)
    """The level that each 0/1 variable of a categorical column stands for."""
    fill: Floats | None = None
    low: Floats | None = None
    high: Floats | None = None
    missing_fraction: Floats | None = None
    """The fraction of training rows in which each variable's column was missing; None if 0."""
    layout: Layout | None = None
    """Statistics by which the column order is verified, if the training table had no names."""

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def names(self) -> list[Name]:
        names = list(self.columns)
        for variable, level in self.indicators.items():
            names[variable] = f"{names[variable]}[{level}]"
        return names

    @property
    def imputed_fraction(self) -> Floats:
        """As `missing_fraction`, but 0 for a column whose missing values are a level."""
        if self.missing_fraction is None:
            return np.zeros(len(self))
        indicators = [k for k, level in self.indicators.items() if level == MISSING_LEVEL]
        has_level = np.isin(self.positions, self.positions[indicators])
        return np.where(has_level, 0.0, self.missing_fraction)

    def select_variables(self, variables: Indices) -> FeaturePreprocessor:
        kept = variables.tolist()
        indicators = {k: self.indicators[v] for k, v in enumerate(kept) if v in self.indicators}
        columns = [self.columns[variable] for variable in kept]
        return replace(
            self,
            columns=columns,
            positions=self.positions[variables],
            levels={columns[k]: self.levels[columns[k]] for k in indicators},
            indicators=indicators,
            fill=None if self.fill is None else self.fill[variables],
            low=None if self.low is None else self.low[variables],
            high=None if self.high is None else self.high[variables],
            missing_fraction=(
                None if self.missing_fraction is None else self.missing_fraction[variables]
            ),
        )

    def transform(self, X: Any, owner: str = "the model") -> Floats:
        """Return the imputed and clipped variables. They may be a view of X: do not modify them."""
        return self.impute_and_clip(self.read_raw_values(X, owner))

    def read_raw_values(self, X: Any, owner: str = "the model") -> Floats:
        """Return the variables before imputation, with NaN where missing.

        Data frames are matched by name if the model was fitted on one, and otherwise by position.
        """
        table = convert_to_table(X, has_text=bool(self.levels))
        if table.is_empty and len(self):
            raise ValueError(f"X has no columns, but {owner} uses {format_items(self.columns)}.")
        if table.named and self.named:
            positions = table.locate_columns(self.columns, "columns that the model uses")
            return self._encode_table(table, positions)
        if table.width != self.width:
            raise ValueError(
                f"X has {table.width} features, but {owner} is expecting {self.width} features "
                "as input."
            )
        if self.fill is None and len(self) < self.width and not table.is_empty:
            # As scikit-learn expects, a missing value raises in an array's unused columns too.
            all_columns = FeaturePreprocessor(
                self.width, table.named, table.names, np.arange(self.width)
            )
            all_columns.transform(table)
        return self._encode_table(table, self.positions)

    def impute_and_clip(self, values: Floats) -> Floats:
        if not _is_finite_and_in_range(values):
            missing = ~np.isfinite(values)
            if self.fill is None and missing.any():
                raise_for_missing_values(missing, self.columns)
            values = values if self.fill is None else np.where(missing, self.fill, values)
            if not _is_finite_and_in_range(values):
                invalid = np.flatnonzero((np.abs(values) > MAX_ABSOLUTE_VALUE).any(axis=0)).tolist()
                raise ValueError(
                    f"X has values beyond {MAX_ABSOLUTE_VALUE:g} in column "
                    f"{format_items(self.columns[k] for k in invalid)}. Rescale them, or mark them "
                    "missing."
                )
        return values if self.low is None else np.clip(values, self.low, self.high)

    def _encode_table(self, table: Table, positions: Indices) -> Floats:
        if not self.indicators:
            return table.read_numbers(positions)
        values = np.empty((table.n_rows, len(self)), order="F")
        numeric = np.delete(np.arange(len(self)), list(self.indicators))
        values[:, numeric] = table.read_numbers(positions[numeric])
        for column, variables in self._indicator_variables.items():
            categories = table.read_categories(positions[variables[0]])
            codes = {level: code for code, level in enumerate(categories.categories.tolist())}
            if unknown := [level for level in codes if level not in self.levels[column]]:
                raise ValueError(
                    f"Column {column!r} has a category that the training rows lack: "
                    f"{format_items(unknown)}. The model knows "
                    f"{format_items(self.levels[column], 20)}. "
                    "Recode it, or mark it missing to have it imputed."
                )
            level_codes = [codes.get(self.indicators[variable], -1) for variable in variables]
            values[:, variables] = encode_indicators(categories.codes, level_codes)
        return values

    @property
    def _indicator_variables(self) -> dict[Name, list[int]]:
        variables: dict[Name, list[int]] = {}
        for variable in self.indicators:
            variables.setdefault(self.columns[variable], []).append(variable)
        return variables


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The validated training rows. X may be a view of the user's data: do not modify it."""

    inputs: FeaturePreprocessor
    X: Floats
    outcome: SurvivalTarget
    roles: NDArray[np.int8]
    """The `ColumnRole` of each variable's column."""
    n_imputed: int
    column_names: Sequence[Name]
    row_labels: Any = None
    is_empty: bool = False
    """Whether X is one column of zeros, which stands for a table without columns."""
    keeps_exact_baseline: bool = False

    def align_rows(self, name: str, values: Any) -> Any:
        """Return the per-patient argument `name` in the row order of X."""
        return align_rows(name, values, self.row_labels, "X")

    @cached_property
    def feature_index(self) -> Indices:
        return np.flatnonzero(self.roles == ColumnRole.FEATURE)

    @cached_property
    def clinical_index(self) -> Indices:
        return np.flatnonzero(self.roles == ColumnRole.CLINICAL)

    @property
    def has_clinical(self) -> bool:
        return len(self.clinical_index) > 0

    @property
    def _has_only_features(self) -> bool:
        return len(self.feature_index) == len(self.roles)

    @property
    def features(self) -> Floats:
        return self.X if self._has_only_features else self.X[:, self.feature_index]

    @property
    def clinical(self) -> Floats:
        return self.X[:, self.clinical_index]

    @property
    def clinical_or_none(self) -> Floats | None:
        return self.clinical if self.has_clinical else None

    @cached_property
    def feature_names(self) -> list[Name]:
        names = self.inputs.names
        return names if self._has_only_features else [names[k] for k in self.feature_index.tolist()]

    @property
    def clinical_names(self) -> list[Name]:
        return [self.inputs.names[k] for k in self.clinical_index.tolist()]

    def standardize_features(self) -> Standardized:
        indices = None if self._has_only_features else self.feature_index
        return standardize_columns(self.X, column_indices=indices)

    def merge_by_role(self, feature_values: Floats, clinical_values: Floats) -> Floats:
        """Return one value per variable, from one per feature and one per clinical variable."""
        merged = np.zeros(len(self.inputs))
        merged[self.feature_index] = feature_values
        merged[self.clinical_index] = clinical_values
        return merged


@dataclass(frozen=True)
class TrainingFacts:
    """Counts of the training cohort. `imputed_fractions` omits columns with no imputed value."""

    patient_count: int
    event_count: int
    imputed_fractions: dict[Name, float] = field(default_factory=dict)


def prepare_training_data(
    X: Any,
    y: Any,
    *,
    impute: bool = False,
    clip: float | None = None,
    clinical: Sequence[Name] | None = None,
) -> TrainingData:
    """Learn the levels, the medians if `impute`, and the features' quantiles at `clip`."""
    clinical = check_clinical_columns(clinical)
    table = convert_to_table(X, has_text=bool(clinical))
    checked = table.check_outcome(y)
    outcome = NestedOutcome(checked.time, checked.event)
    check_memory(16 * table.n_rows * table.width, "Fitting this table")
    table.check_unique_names(table.names)
    if len(set(clinical)) < len(clinical):
        raise ValueError(f"clinical names a column twice: {format_items(clinical)}.")
    column_roles = np.full(table.width, ColumnRole.FEATURE, dtype=np.int8)
    if clinical:
        column_roles[table.locate_columns(clinical, "clinical columns")] = ColumnRole.CLINICAL

    inputs, indicator_fills = _define_variables(table, column_roles)
    values = inputs._encode_table(table, inputs.positions)
    roles = column_roles[inputs.positions]
    n_imputed = 0
    if impute:
        if not _is_finite_and_in_range(values):
            values = np.where(np.isfinite(values), values, np.nan)
            one_per_column = np.unique(inputs.positions, return_index=True)[1]
            inputs = replace(inputs, missing_fraction=np.isnan(values).mean(axis=0))
            n_imputed = round(inputs.imputed_fraction[one_per_column].sum() * table.n_rows)
        low, fill, high = compute_column_quantiles(values, [clip or 0, 0.5, 1 - (clip or 0)])
        fill[list(indicator_fills)] = list(indicator_fills.values())
        inputs = replace(inputs, fill=fill)
        if clip:
            # Clipping must not erase a rare flag, nor alter a clinical column.
            is_unclipped = (roles != ColumnRole.FEATURE) | (low == high)
            low[is_unclipped] = -np.inf
            high[is_unclipped] = np.inf
            inputs = replace(inputs, low=low, high=high)
    values = inputs.impute_and_clip(values)
    return TrainingData(
        inputs,
        values,
        outcome,
        roles,
        n_imputed,
        table.names,
        table.row_labels,
        table.is_empty or (values.shape[1] == 1 and not clinical and not values.any()),
    )


def _define_variables(
    table: Table, column_roles: NDArray[np.int8]
) -> tuple[FeaturePreprocessor, dict[int, float]]:
    """Return the variables, and each indicator's fill value: the missing level, or the mode."""
    clinical_positions = np.flatnonzero(column_roles == ColumnRole.CLINICAL).tolist()
    counts = np.ones(table.width, dtype=np.intp)
    levels: dict[Name, list[str]] = {}
    indicators: dict[int, str] = {}
    fills: dict[int, float] = {}
    for position in filter(table.is_categorical, clinical_positions):
        name = table.names[position]
        categories = table.read_categories(position)
        levels[name] = column_levels = categories.categories.tolist()
        if len(column_levels) > max(10, table.n_rows // 4):
            raise ValueError(
                f"Clinical column {name!r} has {len(column_levels)} categories for {table.n_rows} "
                f"patients: {format_items(column_levels)}. If it should be numeric, correct the "
                "strings in it."
            )
        if not column_levels:
            counts[position] = 0
            continue
        missing_count, *level_counts = np.bincount(categories.codes.astype(np.intp) + 1)
        encoded = column_levels[1:]
        fill_level = column_levels[np.argmax(level_counts)]
        if missing_count >= MIN_MISSING_LEVEL_COUNT:
            encoded.append(MISSING_LEVEL)
            fill_level = MISSING_LEVEL
        counts[position] = len(encoded)
        for variable, level in enumerate(encoded, start=int(counts[:position].sum())):
            indicators[variable] = level
            fills[variable] = float(level == fill_level)
    positions = np.repeat(np.arange(table.width), counts)
    columns = [table.names[position] for position in positions.tolist()] if levels else table.names
    inputs = FeaturePreprocessor(table.width, table.named, columns, positions, levels, indicators)
    return inputs, fills


def _is_finite_and_in_range(values: Floats) -> bool:
    return not values.size or bool(
        -MAX_ABSOLUTE_VALUE <= values.min() <= values.max() <= MAX_ABSOLUTE_VALUE
    )
