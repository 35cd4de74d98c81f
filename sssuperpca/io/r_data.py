"""Read a data frame or a matrix from R's .rds and .RData files. No R code is evaluated."""

import warnings
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from sssuperpca._utils.validation import format_items
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.records import require_formats_extra, wrap_library_errors
from sssuperpca.io.value_labels import apply_value_labels

type Attributes = Mapping[str, Any]


def read_r_data(
    stream: IO[bytes], path: Path, options: ReadOptions, name: str | None, prefix: str
) -> pd.DataFrame:
    """Read the object `name` or, without one, the file's only table."""
    require_formats_extra(path, "R")
    import rdata

    constructors: dict[Any, Any] = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "data.frame": partial(_convert_data_frame, path=path),
        "Date": _convert_date,
        "POSIXct": _convert_datetime,
        "integer64": _convert_integer64,
        "haven_labelled": partial(_convert_labelled, missing=options.missing),
    }
    with warnings.catch_warnings():
        # They report subclasses, such as a tibble's, that are read as their base class.
        warnings.filterwarnings("ignore", module="rdata")
        with wrap_library_errors(path):
            parsed = rdata.parser.parse_data(stream.read(), extension=path.suffix)
        encoding = options.encoding or parsed.extra.encoding or "utf-8"

        def convert(node: Any) -> Any:
            with wrap_library_errors(path):
                return rdata.conversion.convert(node, constructors, default_encoding=encoding)

        # Only the selected table is converted: rdata fails on some of a workspace's other objects.
        objects = _parse_pairlist(parsed.object, convert) or {path.stem: parsed.object}
        tables = {key: node for key, node in objects.items() if _is_table(node, convert)}
        if not tables:
            raise ReadError(f"{path} holds no data frame or numeric matrix. Save one with saveRDS.")
        selected = [node for key, node in tables.items() if name in (None, key)]
        if len(selected) != 1:
            raise ReadError(
                f"{path} holds the tables {format_items(tables)}. Name one with `{prefix}sheet`."
            )
        table = convert(selected[0])
    if getattr(table, "ndim", 0) != 2:
        raise ReadError(f"The object in {path} is not two-dimensional. Save a data frame.")
    return _convert_matrix(table)


def _parse_pairlist(node: Any, convert: Callable[[Any], Any]) -> dict[str, Any]:
    """Return the unconverted elements, by name, of a workspace or a list of attributes."""
    elements = {}
    while node is not None and node.info.type.name == "LIST" and node.tag is not None:
        elements[str(convert(node.tag))] = node.value[0]
        node = node.value[1]
    return elements


def _is_table(node: Any, convert: Callable[[Any], Any]) -> bool:
    attributes = _parse_pairlist(node.attributes, convert)
    is_matrix = "dim" in attributes and node.info.type.name in ("LGL", "INT", "REAL")
    return is_matrix or "row.names" in attributes


def _convert_matrix(table: Any) -> pd.DataFrame:
    """rdata returns a matrix with dimnames as an xarray DataArray, and one without as an array."""
    frame = table.to_pandas() if hasattr(table, "coords") else pd.DataFrame(table)
    return frame.rename_axis(index=None, columns=None)


def _convert_data_frame(columns: Any, attributes: Attributes, path: Path) -> pd.DataFrame:
    from rdata.conversion import dataframe_constructor

    # rdata keeps only the last of several columns with one name.
    name_counts: Counter[str] = Counter(attributes["names"])
    if repeated := [name for name, count in name_counts.items() if count > 1]:
        raise ReadError(
            f"{path} has several columns named {format_items(repeated)}. Rename them in R."
        )
    vectors = {}
    for name, column in columns.items():
        if getattr(column, "ndim", 1) == 2:
            # A matrix column, such as a Surv object, is expanded under write.csv's names.
            parts = _convert_matrix(column)
            for part, values in parts.items():
                vectors[name if parts.shape[1] == 1 else f"{name}.{part}"] = values.to_numpy()
        else:
            vectors[name] = column.to_numpy() if hasattr(column, "coords") else column
    return dataframe_constructor(vectors, attributes)


def _convert_to_floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.asanyarray(values).astype(np.float64), np.nan)


def _convert_date(days: Any, attributes: Attributes) -> Any:
    return pd.to_datetime(_convert_to_floats(days), unit="D").array


def _convert_datetime(seconds: Any, attributes: Attributes) -> Any:
    time_zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    instants = pd.to_datetime(_convert_to_floats(seconds), unit="s", utc=True)
    return instants.tz_convert(time_zone).tz_localize(None).array


def _convert_integer64(values: Any, attributes: Attributes) -> Any:
    """bit64 stores integers in the bytes of doubles, with the minimum as NA."""
    integers = np.asarray(values, dtype=np.float64).view(np.int64)
    return pd.arrays.IntegerArray(integers, integers == np.iinfo(np.int64).min)


def _convert_labelled(values: Any, attributes: Attributes, missing: Sequence[str]) -> Any:
    """Convert a column that haven imported, as if its SPSS or Stata file were read."""
    codes = pd.Series(values)
    codes = codes.mask(codes.isin(list(attributes.get("na_values", []))))
    if "na_range" in attributes:
        codes = codes.mask(codes.between(*attributes["na_range"]))
    labels = attributes.get("labels")
    # rdata drops the names of a character vector, so string codes stay as they are.
    if labels is not None and hasattr(labels, "coords"):
        label_by_code = {code: label for label, code in labels.to_pandas().dropna().items()}
        codes = apply_value_labels(codes, label_by_code, missing)
    return codes.array
