"""A user's array or data frame, converted once and read by column."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.utils import check_array

from sssuperpca._utils.types import Floats, Indices, Mask, Name
from sssuperpca._utils.validation import convert_to_floats, format_items
from sssuperpca.core.survival.target import SurvivalTarget, check_training_outcome
from sssuperpca.preprocessing.categories import MISSING_LEVEL, convert_to_categorical

MAX_COLUMNS = 10_000_000
NUMBER_TYPES = (Real, Decimal, np.bool_)


@runtime_checkable
class _ArrowTable(Protocol):
    """A table of pyarrow or polars."""

    columns: Any

    def to_pandas(self) -> pd.DataFrame: ...


def convert_table_data(X: Any, *, has_text: bool = True) -> Any:
    """Return X as a pandas data frame, or as a two-dimensional numeric array.

    An array with strings becomes a data frame if `has_text`, and otherwise raises.
    """
    if isinstance(X, pd.DataFrame):
        return X
    if isinstance(X, _ArrowTable):
        frame = X.to_pandas()
        for position, dtype in enumerate(frame.dtypes):
            if isinstance(dtype, pd.CategoricalDtype):
                frame.isetitem(position, _sort_dictionary(frame.iloc[:, position]))
        return frame
    if np.ma.isMaskedArray(X):
        X = convert_to_floats("X", X)
    dtype_option = None if has_text else "numeric"
    array = check_array(X, dtype=dtype_option, ensure_all_finite=False, input_name="X")
    return array if array.dtype.kind in "biuf" else pd.DataFrame(array).infer_objects()


def convert_to_table(X: Any, *, has_text: bool = False) -> Table:
    """Return X as a `Table`. One that was converted earlier in the call is returned as it is."""
    return X if isinstance(X, Table) else Table(X, has_text=has_text)


def check_clinical_columns(clinical: Sequence[Name] | None) -> list[Name]:
    """Validate the parameter `clinical`, and return it as a list of Python strings and integers."""
    if isinstance(clinical, str | int):
        raise ValueError(f"`clinical` must be a list of columns, such as [{clinical!r}].")
    return [] if clinical is None else [normalize_name(name) for name in clinical]


def normalize_name(name: Any) -> Name:
    """Convert a column name that is a NumPy scalar to its Python type."""
    return name.item() if isinstance(name, np.generic) else name


class Table:
    """A validated table. `names` are a data frame's column names, or an array's column indices.

    A data frame without columns is read as one constant column.
    Columns are converted on first use and cached, so a call creates one `Table` and passes it down.
    """

    def __init__(self, X: Any, *, has_text: bool = False) -> None:
        self._source = X
        is_frame = isinstance(X, pd.DataFrame | _ArrowTable)
        data: Any = convert_table_data(X, has_text=has_text)
        self.row_labels = data.index if is_frame else None
        self.is_empty = data.shape[1:] == (0,)
        self.named = is_frame and not self.is_empty
        if self.is_empty:
            data = np.zeros((len(data), 1))
        if 0 in data.shape or data.shape[1] > MAX_COLUMNS:
            raise ValueError(
                f"X needs at least one row, and 1 to {MAX_COLUMNS:,} columns; "
                f"its shape is {data.shape}."
            )
        self._data = data
        self._columns: dict[int, pd.Series] = {}
        self._categories: dict[int, pd.Categorical] = {}
        self.n_rows, self.width = data.shape
        self.names: Sequence[Name] = (
            _normalize_names(data.columns) if self.named else range(self.width)
        )

    @cached_property
    def _positions(self) -> dict[Name, int]:
        return dict(zip(self.names, range(self.width), strict=True))

    @property
    def is_numeric(self) -> bool:
        return not isinstance(self._data, pd.DataFrame) or all(
            dtype.kind in "biuf" for dtype in set(self._data.dtypes)
        )

    def check_outcome(self, y: Any) -> SurvivalTarget:
        """Validate y as a training outcome, and return it in the row order of this table."""
        return check_training_outcome(y, self.n_rows if self.row_labels is None else self._source)

    def check_unique_names(self, names: Sequence[Name]) -> None:
        """Raise if any of `names` is the name of more than one column."""
        if not self.named or len(self._positions) == self.width:
            return
        counts = Counter(self.names)
        if ambiguous := [name for name in dict.fromkeys(names) if counts[name] > 1]:
            raise ValueError(f"X has more than one column named {format_items(ambiguous)}.")

    def locate_columns(self, names: Sequence[Name], role: str) -> Indices:
        """Return the positions of the named columns. Raise for a missing or duplicate name."""
        self.check_unique_names(names)
        positions = self._positions
        if missing := [name for name in dict.fromkeys(names) if name not in positions]:
            similar = [name for name in self.names if str(missing[0]).lower() in str(name).lower()]
            has_hint = similar and len(missing) == 1
            hint = f" Did you mean {format_items(similar, 3)}?" if has_hint else ""
            raise ValueError(f"X lacks {role}: {format_items(missing)}.{hint}")
        return np.array([positions[name] for name in names], dtype=np.intp)

    def select_columns(
        self, names: Sequence[Name], replacements: Mapping[Name, Floats] | None = None
    ) -> Table:
        """Return a table of the named columns, which reuses the conversions made so far.

        `replacements` gives new values for some of them.
        """
        replacements = replacements or {}
        positions = self.locate_columns(names, "columns").tolist()
        columns = [
            pd.Series(replacements[name]) if name in replacements else self.get_column(position)
            for name, position in zip(names, positions, strict=True)
        ]
        table = Table(pd.DataFrame(dict(zip(names, columns, strict=True)), range(self.n_rows)))
        table._columns = dict(enumerate(columns))
        table._categories = {
            index: self._categories[position]
            for index, position in enumerate(positions)
            if position in self._categories and names[index] not in replacements
        }
        return table

    def to_frame(self) -> pd.DataFrame:
        """Return all the columns as a data frame under `names`, with the row labels of X."""
        frame = pd.DataFrame(self._data, index=self.row_labels, copy=False)
        return frame.infer_objects().set_axis(list(self.names), axis=1)

    def find_empty_rows(self, rows: Indices, ignored: Collection[Name] = ()) -> Mask:
        """Return whether each of `rows` is missing in every column but those in `ignored`."""
        is_missing = np.asarray(pd.isna(self._data.take(rows, axis=0)))
        return (is_missing | [name in ignored for name in self.names]).all(axis=1)

    def get_column(self, position: int) -> pd.Series:
        """Return one column with a default index, and with an Arrow or object dtype converted."""
        if position not in self._columns:
            if isinstance(self._data, pd.DataFrame):
                column = _convert_arrow(self._data.iloc[:, position])
                self._columns[position] = column.infer_objects().reset_index(drop=True)
            else:
                self._columns[position] = pd.Series(self._data[:, position])
        return self._columns[position]

    def is_categorical(self, position: int) -> bool:
        if not isinstance(self._data, pd.DataFrame):
            return False
        column = self.get_column(position)
        if column.dtype == object:
            return not all(isinstance(value, NUMBER_TYPES) for value in column.dropna())
        return isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype)

    def read_categories(self, position: int) -> pd.Categorical:
        """Return one column with string levels, omitting the levels that no row has."""
        if position not in self._categories:
            column = convert_to_categorical(self.get_column(position))
            labels = [_format_level(level) for level in column.categories.tolist()]
            used = {labels[code] for code in np.unique(column.codes).tolist() if code >= 0}
            levels = [label for label in dict.fromkeys(labels) if label and label in used]
            level_codes = {level: code for code, level in enumerate(levels)}
            # The last entry maps the code of a missing value, -1, to itself.
            codes = np.array([*(level_codes.get(label, -1) for label in labels), -1])
            self._categories[position] = pd.Categorical.from_codes(codes[column.codes], levels)
        return self._categories[position]

    def read_numbers(self, positions: Indices) -> Floats:
        """Return the columns as floats, with NaN where missing. It may be a view of X."""
        is_all = np.array_equal(positions, np.arange(self.width))
        if not isinstance(self._data, pd.DataFrame):
            return np.asarray(self._data if is_all else self._data[:, positions], dtype=np.float64)
        frame = self._data if is_all else self._data.iloc[:, positions]
        dtypes = set(frame.dtypes.to_numpy())
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return frame.to_numpy(dtype=np.float64)
        values = np.empty((len(positions), self.n_rows))
        for index, (_, column) in enumerate(frame.items()):
            values[index] = _parse_numbers(_convert_arrow(column), self.names[positions[index]])
        return values.T


def raise_for_missing_values(is_missing: Mask, names: Sequence[Name]) -> None:
    columns = np.flatnonzero(is_missing.any(axis=0)).tolist()
    raise ValueError(
        f"X has missing or infinite values (NaN or inf) in column "
        f"{format_items(dict.fromkeys(names[k] for k in columns))}; the first has them in row "
        f"{format_items(np.flatnonzero(is_missing[:, columns[0]]))} (counting from 0). Impute them "
        "from the training rows, or use BaggedSSSuperPCA, SSSuperPCA or HDSI, which do so."
    )


def _convert_arrow(column: pd.Series) -> pd.Series:
    """Convert an Arrow-backed column to pandas' default dtype; a dictionary becomes categorical."""
    if not isinstance(column.dtype, pd.ArrowDtype):
        return column
    return _sort_dictionary(pa.array(column).to_pandas().set_axis(column.index))


def _sort_dictionary(column: pd.Series) -> pd.Series:
    """Sort the levels of an unordered Arrow dictionary, which lists them as they occur."""
    if not isinstance(column.dtype, pd.CategoricalDtype) or column.cat.ordered:
        return column
    levels = convert_to_categorical(column.cat.categories.to_series()).categories
    return column.cat.reorder_categories(levels)


def _parse_numbers(column: pd.Series, name: Name) -> Floats:
    if column.dtype.kind in "mMc" or isinstance(column.dtype, pd.CategoricalDtype):
        problem = f"has the type {column.dtype}"
    else:
        numbers = pd.to_numeric(column, errors="coerce")
        invalid_rows = np.flatnonzero(numbers.isna().to_numpy() & column.notna().to_numpy())
        if not len(invalid_rows) and numbers.dtype.kind != "c":
            return numbers.to_numpy(dtype=np.float64, na_value=np.nan)
        row = invalid_rows[0] if len(invalid_rows) else 0
        problem = f"holds {column.iloc[row]!r} in row {row} (counting from 0)"
    raise ValueError(
        f"Column {name!r} of X {problem}, where real numbers are needed. "
        "Drop the column, or name it in `clinical` if it holds categories."
    )


def _normalize_names(columns: pd.Index) -> list[Name]:
    names = columns.tolist()
    if columns.inferred_type == "string":
        return names
    return [int(name) if isinstance(name, Integral) else str(name) for name in names]


def _format_level(value: Any) -> str:
    # A missing value turns an integer column into floats; 2 and 2.0 are the same level.
    is_integer = isinstance(value, float | np.floating) and float(value).is_integer()
    label = str(int(value)) if is_integer else str(value).strip()
    return "" if label == MISSING_LEVEL else label
