"""Validation of superpc data lists, and their conversion to samples by features."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import check_vector, convert_to_floats, format_items
from sssuperpca.core.superpc.responses import Regression, Response, Survival
from sssuperpca.core.survival.target import check_has_comparable_pairs, make_outcome

type Data = Mapping[str, Any]

OUTCOME_TYPES = ("survival", "regression")
# Larger values could overflow when squared.
MAX_ABSOLUTE_VALUE = 1e100


def check_result[Kind](
    name: str, value: Any, expected_type: type[Kind], function_name: str
) -> Kind:
    if not isinstance(value, expected_type):
        raise ValueError(f"{name} must be a result of {function_name}; got {type(value).__name__}.")
    return value


def has_status(data: Data) -> bool:
    return isinstance(data, Mapping) and data.get("censoring_status") is not None


def get_entry(name: str, data: Data, key: str) -> Any:
    if not isinstance(data, Mapping):
        raise ValueError(f"{name} must be a dict that holds {key!r}; got {type(data).__name__}.")
    if "censoring.status" in data:
        raise ValueError(f"Rename 'censoring.status' in {name} to 'censoring_status'.")
    if data.get(key) is None:
        raise ValueError(f"{name} lacks {key!r}; it has {format_items(data) or 'nothing'}.")
    return data[key]


def read_matrix(name: str, x: Any) -> Floats:
    """Validate `x` (features by samples), and return its transpose, which may be a view."""
    values = convert_to_floats(name, x)
    if values.ndim != 2 or not values.size:
        raise ValueError(f"{name} must be features by samples; its shape is {values.shape}.")
    if not -MAX_ABSOLUTE_VALUE <= values.min() <= values.max() <= MAX_ABSOLUTE_VALUE:
        rows = np.flatnonzero(~(np.abs(values) <= MAX_ABSOLUTE_VALUE).all(axis=1))
        raise ValueError(
            f"{name} is missing, infinite or beyond {MAX_ABSOLUTE_VALUE:g} "
            f"in row {format_items(rows)} (counting from 0)."
        )
    return values.T


def read_features(name: str, data: Data, n_features: int | None = None) -> Floats:
    X = read_matrix(f"{name}['x']", get_entry(name, data, "x"))
    if n_features is not None and X.shape[1] != n_features:
        raise ValueError(
            f"{name}['x'] has {X.shape[1]:,} rows, for a fit to {n_features:,} features. "
            "It must be features by samples."
        )
    return X


def read_new_features(name: str, newdata: Data, data: Data, n_features: int) -> Floats:
    """Read new data. Features are matched by position, so data frame indices must be equal."""
    X = read_features(name, newdata, n_features)
    frames = (data["x"], newdata["x"])
    has_names = all(isinstance(x, pd.DataFrame) and x.index.dtype.kind != "i" for x in frames)
    if has_names and not frames[0].index.equals(frames[1].index):
        raise ValueError(f"The rows of {name}['x'] differ in name or order from those of data.")
    return X


def read_response(
    name: str, data: Data, outcome_type: str, n_samples: int | None = None
) -> Response:
    y = check_vector(f"{name}['y']", get_entry(name, data, "y"))
    if n_samples is not None and len(y) != n_samples:
        raise ValueError(
            f"{name}['y'] has {len(y):,} values, but {name}['x'] has {n_samples:,} columns. "
            "x must be features by samples."
        )
    if outcome_type == "regression":
        return Regression(y)
    return Survival(make_outcome(y, get_entry(name, data, "censoring_status")))


def read_training_data(
    data: Data, outcome_type: str, n_features: int | None = None
) -> tuple[Floats, Response]:
    X = read_features("data", data, n_features)
    response = read_response("data", data, outcome_type, len(X))
    if isinstance(response, Survival):
        check_has_comparable_pairs(response.outcome)
    elif has_status(data):
        raise ValueError("The type is 'regression', but data has a 'censoring_status'.")
    elif len(X) < 3 or not np.ptp(response.y):
        raise ValueError("A regression needs at least 3 samples, and a data['y'] that varies.")
    return X, response


def read_predictors(predictors: Any, n_samples: int) -> dict[str, Floats | pd.Categorical]:
    """Return the competing predictors by name; strings and categories become factors."""
    if not isinstance(predictors, Mapping | pd.DataFrame):
        raise ValueError(
            "competing_predictors must be a dict or a data frame of named predictors; "
            f"got {type(predictors).__name__}."
        )
    return {
        str(name): read_predictor(f"competing_predictors[{name!r}]", values, n_samples)
        for name, values in predictors.items()
    }


def read_predictor(name: str, values: Any, n_samples: int) -> Floats | pd.Categorical:
    if np.ndim(values) != 1 or pd.Series(values).infer_objects().dtype.kind not in "OU":
        return check_vector(name, values, n_samples)
    factor = pd.Categorical(values).remove_unused_categories()
    check_vector(name, np.where(factor.isna(), np.nan, 0), n_samples)
    return factor


def encode_predictors(predictors: Mapping[str, Floats | pd.Categorical]) -> dict[str, Floats]:
    """Return one column per numeric predictor, and per factor level except the first."""
    columns: dict[str, Floats] = {}
    for name, values in predictors.items():
        if isinstance(values, pd.Categorical):
            encoded = {f"{name}{level}": 1.0 * (values == level) for level in values.categories[1:]}
        else:
            encoded = {name: values}
        if duplicates := encoded.keys() & columns:
            raise ValueError(
                f"Two predictors would both be named {format_items(duplicates)}; rename one."
            )
        columns.update(encoded)
    return columns
