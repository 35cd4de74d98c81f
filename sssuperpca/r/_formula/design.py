"""Design matrices, from an array or a formula."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats, Indices
from sssuperpca._utils.validation import convert_to_floats, format_items, raise_for_invalid_rows
from sssuperpca.r._formula.terms import Terms, parse_formula

# Larger values could overflow when squared.
MAX_COLUMN_SUM = 1e100


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """Model matrix. It may reference the caller's array, to avoid storing a copy in the model."""

    _values: Floats
    _column_sums: Floats
    _first_row: Floats
    column_names: pd.Index | None
    terms: Terms | None

    @classmethod
    def from_data(cls, x: Any, name: str = "x", terms: Terms | None = None) -> DesignMatrix:
        if terms is None:
            values = _convert_to_matrix(x, name)
            names = getattr(x, "columns", None)
        else:
            values, names = terms.build_matrix(x)
        if not values.size:
            raise ValueError(f"{name} needs a row and a column; its shape is {values.shape}.")
        labels = None if names is None else pd.Index(names)
        design = cls(values, _sum_columns(values), values[0].copy(), labels, terms)
        if (is_invalid := ~(np.abs(design._column_sums) < MAX_COLUMN_SUM)).any():
            raise_for_invalid_rows(
                ~(np.abs(values[:, is_invalid]) < MAX_COLUMN_SUM / len(values)).all(axis=1),
                f"Column {format_items(design.names[is_invalid])} of {name} is missing, "
                "infinite or too large",
            )
        return design

    @classmethod
    def from_formula(cls, formula: str, data: Any) -> tuple[DesignMatrix, Any]:
        """Return the design matrix and the response of `formula`."""
        response, terms = parse_formula(formula, data)
        if response is None:
            raise ValueError(f"The formula needs a response before its ~; got {formula!r}.")
        return cls.from_data(data, "data", terms), response

    @property
    def shape(self) -> tuple[int, ...]:
        return self._values.shape

    @cached_property
    def names(self) -> pd.Index:
        if self.column_names is not None:
            return self.column_names
        return pd.Index([f"V{index + 1}" for index in range(self.shape[1])])

    def get_values(self, *, check_unchanged: bool = True) -> Floats:
        """Return the matrix, by default checking that it was not modified after the fit."""
        if check_unchanged and not (
            np.array_equal(self._values[0], self._first_row)
            and np.array_equal(_sum_columns(self._values), self._column_sums)
        ):
            raise ValueError("x has been changed since the model was fitted. Fit it on x.copy().")
        return self._values

    @cached_property
    def intercept_index(self) -> int | None:
        """Index of the formula's intercept, or of the only constant column of an array."""
        if self.terms is not None:
            return 0 if self.terms.intercept else None
        constant = self._constant_columns
        return int(constant[0]) if len(constant) == 1 and self._first_row[constant[0]] else None

    @property
    def intercept_value(self) -> float:
        return float(self._first_row[self.intercept_index])

    def compute_centers(self) -> Floats:
        """Return the column means, with 0 for the intercept."""
        centers = self._column_sums / self.shape[0]
        centers[self._constant_columns] = self._first_row[self._constant_columns]
        if self.intercept_index is not None:
            centers[self.intercept_index] = 0
        return centers

    def transform(self, newdata: Any) -> Floats:
        """Return the design matrix of `newdata`. Data frame columns are matched by name."""
        if self.terms is None and self.column_names is not None and hasattr(newdata, "columns"):
            if len(missing := self.column_names.difference(newdata.columns)):
                raise ValueError(f"newdata lacks the column {format_items(missing)}.")
            if not self.column_names.equals(newdata.columns):
                newdata = newdata[self.column_names]
        design = DesignMatrix.from_data(newdata, "newdata", self.terms)
        if design.shape[1] != self.shape[1]:
            raise ValueError(f"newdata has {design.shape[1]:,} columns, not {self.shape[1]:,}.")
        return design._values

    @cached_property
    def _constant_columns(self) -> Indices:
        matches_last_row = self._values[-1] == self._first_row
        candidates = np.flatnonzero(
            matches_last_row & (self._values[self.shape[0] // 2] == self._first_row)
        )
        return candidates[(self._values[:, candidates] == self._first_row[candidates]).all(axis=0)]


def _convert_to_matrix(x: Any, name: str) -> Floats:
    if isinstance(x, pd.DataFrame):
        column_dtypes = zip(x.columns.tolist(), x.dtypes.tolist(), strict=True)
        if non_numeric_columns := [
            column for column, dtype in column_dtypes if dtype.kind not in "biuf"
        ]:
            raise ValueError(
                f"Column {format_items(non_numeric_columns)} of {name} is not numeric; "
                "use a formula."
            )
    values = convert_to_floats(name, x)
    if values.ndim != 2:
        raise ValueError(f"{name} must be a matrix, rows x columns; its shape is {values.shape}.")
    return values


def _sum_columns(values: Floats) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        return values.sum(axis=0)
