"""Fitted attributes as strict JSON values, and back (see docs/user-guide/model-format.md).

Every JSON object here has a "type", so the users' own names are never read as keys.
"""

import math
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca.persistence import schema
from sssuperpca.persistence.schema import SchemaError, convert_record
from sssuperpca.persistence.validation import check_array, check_mapping

ARRAY_DTYPES = {
    "b": "bool",
    "i": "int64",
    "u": "int64",
    "f": "float64",
    "O": "object",
    "U": "object",
}
ITEM_TYPES: dict[str, Any] = {
    "bool": list[bool],
    "int64": list[schema.Int64],
    "float64": list[float],
    "object": list[Any],
}
SCALAR_TYPES = (bool, int, str, type(None))
TYPED_VALUES = (
    schema.NonFinite | schema.Tuple | schema.Mapping[Any, Any] | schema.Array[Any] | schema.Table
)
MAX_DEPTH = 32


class EncodingError(TypeError):
    """A value has no JSON encoding."""


def encode_value(value: Any) -> Any:
    """Convert `value` to JSON types, or raise `EncodingError`."""
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else {"type": "float", "value": str(value)}
        case list() | range():
            return [item if type(item) in SCALAR_TYPES else encode_value(item) for item in value]
        case tuple():
            return {"type": "tuple", "items": encode_value(list(value))}
        case dict():
            return {
                "type": "dict",
                "keys": encode_value([*value]),
                "values": encode_value([*value.values()]),
            }
        case pd.Index():
            return encode_value(value.tolist())
        case pd.Series():
            is_positional = isinstance(value.index, pd.RangeIndex)
            return encode_value(value.tolist() if is_positional else value.to_dict())
        case np.ndarray() if value.dtype.kind in ARRAY_DTYPES:
            items = value.ravel().tolist()
            is_finite = value.dtype.kind in "biuf" and np.isfinite(value).all()
            return {
                "type": "array",
                "dtype": ARRAY_DTYPES[value.dtype.kind],
                "shape": list(value.shape),
                "items": items if is_finite else encode_value(items),
            }
        case pd.DataFrame():
            return {
                "type": "table",
                "index_name": encode_value(value.index.name),
                "index": encode_value(value.index.tolist()),
                "names": encode_value(value.columns.tolist()),
                "columns": [encode_value(column.to_numpy()) for _, column in value.items()],
            }
    raise EncodingError(f"A {type(value).__name__} cannot be saved.")


def decode_value(value: Any, path: str = "value", depth: int = 0) -> Any:
    """Invert `encode`, or raise a `SchemaError` that names the field `path`."""
    if depth > MAX_DEPTH:
        raise SchemaError(f"{path} is nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, list):
        return [
            decode_value(item, f"{path}[{index}]", depth + 1)
            if isinstance(item, list | dict)
            else item
            for index, item in enumerate(value)
        ]
    if not isinstance(value, dict):
        return value
    match record := convert_record(value, TYPED_VALUES, path):
        case schema.NonFinite():
            return float(record.value)
        case schema.Tuple():
            return tuple(decode_value(record.items, f"{path}.items", depth + 1))
        case schema.Mapping():
            check_mapping(record, path)
            keys = _decode_labels(record.keys, f"{path}.keys", depth + 1)
            return dict(
                zip(keys, decode_value(record.values, f"{path}.values", depth + 1), strict=True)
            )
        case schema.Array():
            return _decode_array(record, path, depth + 1)
    return _decode_table(record, path, depth + 1)


def _decode_labels(values: list[Any], path: str, depth: int) -> list[Any]:
    labels = decode_value(values, path, depth)
    if not all(map(_is_label, labels)):
        raise SchemaError(f"{path} must hold only scalars and tuples of scalars")
    return labels


def _is_label(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_label, value))
    return isinstance(value, (*SCALAR_TYPES, float))


def _decode_array(record: schema.Array[Any], path: str, depth: int) -> Any:
    check_array(record, path, tuple(record.shape), record.dtype)
    items = decode_value(record.items, f"{path}.items", depth)
    items = convert_record(items, ITEM_TYPES[record.dtype], f"{path}.items")
    return np.fromiter(items, record.dtype, len(items)).reshape(record.shape)


def _decode_table(record: schema.Table, path: str, depth: int) -> pd.DataFrame:
    labels = _decode_labels(record.index, f"{path}.index", depth)
    index = pd.Index(labels, name=record.index_name, tupleize_cols=False)
    columns = decode_value(record.columns, f"{path}.columns", depth)
    if len(columns) != len(record.names):
        raise SchemaError(f"{path} has {len(columns)} columns and {len(record.names)} names")
    if not all(isinstance(array, np.ndarray) and array.shape == index.shape for array in columns):
        raise SchemaError(f"{path}.columns must be arrays of shape {index.shape}")
    series = map(_to_series, columns)
    table = pd.DataFrame(dict(zip(record.names, series, strict=True)), pd.RangeIndex(len(index)))
    return table.set_axis(index)


def _to_series(values: Any) -> pd.Series:
    # By default, pandas 3 converts None among strings to NaN.
    has_none = values.dtype == object and any(item is None for item in values)
    return pd.Series(values, dtype=object if has_none else None)
