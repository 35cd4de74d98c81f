"""Constraints between the fields of a model file, which their types cannot express."""

import math
from itertools import pairwise
from typing import Any

from sssuperpca.persistence import schema
from sssuperpca.persistence.schema import SchemaError
from sssuperpca.preprocessing.categories import MISSING_LEVEL

VALUE_COUNTS = {
    "patients": [1],
    "events": [2],
    "follow_up": [0, 1],
    "level": [2],
    "missing": [2],
    "quartiles": [3],
}


def check_array(array: schema.Array[Any], path: str, shape: tuple[int, ...], dtype: str) -> None:
    if tuple(array.shape) != shape:
        raise SchemaError(f"{path} has shape {tuple(array.shape)}; expected {shape}")
    if len(array.items) != math.prod(shape):
        raise SchemaError(f"{path} has {len(array.items)} items; expected {math.prod(shape)}")
    if array.dtype != dtype:
        raise SchemaError(f"{path} has dtype {array.dtype}; expected {dtype}")


def check_mapping(mapping: schema.Mapping[Any, Any], path: str) -> None:
    if len(mapping.keys) != len(mapping.values):
        raise SchemaError(f"{path} has {len(mapping.keys)} keys and {len(mapping.values)} values")


def check_model(model: schema.Model) -> None:
    """Raise `SchemaError` unless the fields of `model` agree with each other."""
    _check_risk_model(model.risk_model, "risk_model")
    check_mapping(model.training.imputed_fractions, "training.imputed_fractions")
    if model.development is not None:
        _check_development(model.development)
    if model.signature is not None:
        _check_signature(model.signature, model)
    references = model.references
    for key, reference in references.models.items():
        path = f"references.models.{key}"
        _check_risk_model(reference, path)
        if not reference.inputs.named:
            raise SchemaError(f"{path}.inputs.named is false; expected true")
        if not {*references.clinical, references.volume}.issuperset(reference.inputs.columns):
            raise SchemaError(f"{path}.inputs.columns are neither clinical nor the volume")


def _check_development(development: schema.Development) -> None:
    if development.cut_points != sorted(development.cut_points):
        raise SchemaError("development.cut_points decreases")
    for index, row in enumerate(development.characteristics):
        if len(row.values) not in VALUE_COUNTS[row.kind]:
            raise SchemaError(f"development.characteristics[{index}] has {len(row.values)} values")


def _check_signature(signature: schema.Model, model: schema.Model) -> None:
    if signature.signature is not None:
        raise SchemaError("signature.signature is set; expected null")
    if not set(signature.risk_model.inputs.columns) <= set(model.risk_model.inputs.columns):
        raise SchemaError("signature.risk_model.inputs.columns are not among the model's")
    try:
        check_model(signature)
    except SchemaError as error:
        raise SchemaError(f"in signature: {error}") from None


def _check_vectors(record: Any, path: str, names: tuple[str, ...], length: int) -> None:
    for name in names:
        if (array := getattr(record, name)) is not None:
            check_array(array, f"{path}.{name}", (length,), "float64")


def _check_risk_model(model: schema.RiskModel, path: str) -> None:
    variable_count = len(model.inputs.columns)
    term_count = len(model.terms.items) // 2
    _check_inputs(model.inputs, f"{path}.inputs")
    _check_vectors(model, path, ("center", "scale"), variable_count)
    check_array(model.terms, f"{path}.terms", (term_count, 2), "int64")
    _check_vectors(model, path, ("coef",), term_count)
    if max(model.terms.items, default=-1) >= variable_count or -1 in model.terms.items[::2]:
        raise SchemaError(f"{path}.terms has an index outside its {variable_count} variables")
    if model.profile is not None:
        names = ("location", "spread", "log_magnitude", "log_sd")
        _check_vectors(model.profile, f"{path}.profile", names, variable_count)
    if isinstance(baseline := model.baseline, schema.CoxBaseline):
        names_of_steps = ("times", "log_hazard")
        _check_vectors(baseline, f"{path}.baseline", names_of_steps, len(baseline.times.items))
        for name in names_of_steps:
            if any(later < earlier for earlier, later in pairwise(getattr(baseline, name).items)):
                raise SchemaError(f"{path}.baseline.{name} decreases")


def _check_inputs(inputs: schema.Inputs, path: str) -> None:
    variable_count = len(inputs.columns)
    _check_positions(inputs.positions, f"{path}.positions", variable_count, inputs.width)
    _check_vectors(inputs, path, ("fill", "low", "high", "missing_fraction"), variable_count)
    _check_limits(inputs, path)
    _check_levels(inputs, path)
    if (layout := inputs.layout) is not None:
        count = len(layout.positions.items)
        if not count:
            raise SchemaError(f"{path}.layout.positions is empty")
        _check_positions(layout.positions, f"{path}.layout.positions", count, inputs.width)
        _check_vectors(layout, f"{path}.layout", ("location", "spread"), count)


def _check_positions(positions: schema.Array[int], path: str, count: int, width: int) -> None:
    check_array(positions, path, (count,), "int64")
    if max(positions.items, default=-1) >= width:
        raise SchemaError(f"{path} has a position outside the {width} columns")


def _check_limits(inputs: schema.Inputs, path: str) -> None:
    if inputs.low is None and inputs.high is None:
        return
    if inputs.low is None or inputs.high is None:
        raise SchemaError(f"{path}.low and {path}.high must both be null, or neither")
    for pair in zip(inputs.low.items, inputs.high.items, strict=True):
        low, high = (
            float(limit.value if isinstance(limit, schema.NonFinite) else limit) for limit in pair
        )
        if not low <= high or low == math.inf or high == -math.inf:
            raise SchemaError(f"{path}.low and {path}.high hold the invalid range {low} to {high}")


def _check_levels(inputs: schema.Inputs, path: str) -> None:
    check_mapping(inputs.levels, f"{path}.levels")
    check_mapping(inputs.indicators, f"{path}.indicators")
    if max(inputs.indicators.keys, default=-1) >= len(inputs.columns):
        raise SchemaError(f"{path}.indicators has an index outside the variables")
    levels = dict(zip(inputs.levels.keys, inputs.levels.values, strict=True))
    if set(levels) != {inputs.columns[variable] for variable in inputs.indicators.keys}:
        raise SchemaError(f"{path}.levels and {path}.indicators name different columns")
    for variable, level in zip(inputs.indicators.keys, inputs.indicators.values, strict=True):
        if level not in (*levels[inputs.columns[variable]], MISSING_LEVEL):
            raise SchemaError(f"{path}.indicators has the unknown level {level!r}")
