"""Convert a fitted estimator to the records of the model file, and back."""

import os
from inspect import signature
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from sssuperpca.models.development import Development
from sssuperpca.models.references import ReferenceModels
from sssuperpca.models.selectors import get_selector_name
from sssuperpca.models.summary import Summary
from sssuperpca.persistence import registry, schema
from sssuperpca.persistence.document import read_document, write_document
from sssuperpca.persistence.json_codec import EncodingError, decode_value, encode_value
from sssuperpca.persistence.privacy import remove_filter_values, remove_patient_parameters
from sssuperpca.persistence.risk_model_records import (
    decode_mapping,
    decode_risk_model,
    encode_risk_model,
)
from sssuperpca.persistence.schema import SchemaError, convert_record
from sssuperpca.preprocessing.inputs import TrainingFacts
from sssuperpca.preprocessing.tables import check_clinical_columns

COMMON_ATTRIBUTES = ("n_features_in_", "feature_names_in_", "coef_", "summary_", "reading_")
REQUIRED_ATTRIBUTES = ("n_features_in_", "coef_", "summary_")
READING_FLAGS = ("filtered", "event_inferred")
MAX_ESTIMATOR_DEPTH = 4


class _SummaryFields(msgspec.Struct, forbid_unknown_fields=True):
    title: str
    facts: dict[str, str]
    tables: dict[str, pd.DataFrame]
    notes: list[str]


def save_model(model: Any, path: str | os.PathLike[str], *, exact_baseline: bool = False) -> None:
    """Write a fitted linear model to `path`. Users reach this through `model.save`."""
    write_document(_encode_model(model, exact_baseline), path)


def _encode_model(model: Any, exact_baseline: bool) -> schema.Model:
    estimator_class = registry.find_savable_class(model)
    if estimator_class is None:
        raise TypeError(
            f"{type(model).__name__} cannot be saved: it must extend one of "
            f"{', '.join(registry.ESTIMATOR_PATHS)}."
        )
    estimator = _encode_estimator(model)
    references = model.references_
    names = (*COMMON_ATTRIBUTES, *estimator_class._saved)
    reference_models = {key: encode_risk_model(value) for key, value in references.models.items()}
    return schema.Model(
        estimator=estimator["estimator"],
        parameters=remove_patient_parameters(estimator["parameters"]),
        risk_model=encode_risk_model(model.risk_model_, exact_baseline=exact_baseline),
        references=schema.References(
            clinical=references.clinical,
            volume=references.volume,
            log_volume=references.log_volume,
            models=reference_models,
        ),
        training=schema.Training(
            patient_count=model.training_.patient_count,
            event_count=model.training_.event_count,
            imputed_fractions=encode_value(model.training_.imputed_fractions),
        ),
        attributes={
            name: _encode_attribute(name, getattr(model, name))
            for name in names
            if hasattr(model, name)
        },
        development=_encode_development(getattr(model, "development_", None)),
        signature=_encode_model(model.signature_, False) if hasattr(model, "signature_") else None,
    )


def _encode_development(development: Development | None) -> schema.Development | None:
    return msgspec.convert(msgspec.to_builtins(development), schema.Development | None)


def load(path: str | os.PathLike[str]) -> Any:
    """Load a model written by `save`, in this or an earlier format.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    estimator
        A fitted estimator of the class that was saved.

    Raises
    ------
    ValueError
        If the file is invalid, or has a newer format. The message names the file and the field.
    """
    try:
        return _decode_model(read_document(path))
    except SchemaError as error:
        raise ValueError(f"Invalid model file {path}: {error}.") from None


def _encode_estimator(model: Any) -> dict[str, Any]:
    estimator_class = registry.find_savable_class(model)
    parameters = {}
    for name in signature(estimator_class).parameters:
        if not hasattr(model, name):
            continue
        value = getattr(model, name)
        if registry.find_savable_class(value) is not None:
            parameters[name] = _encode_estimator(value)
            continue
        parameters[name] = _encode_parameter(name, value)
    return {"type": "estimator", "estimator": estimator_class.__name__, "parameters": parameters}


def _encode_parameter(name: str, value: Any) -> Any:
    """Encode an object by its name, so that a refit raises instead of using the default."""
    try:
        return encode_value(value)
    except EncodingError:
        if name == "clinical":
            return check_clinical_columns(value)
        # A generator has advanced since the fit, so None is equivalent to it.
        return None if name == "random_state" else get_selector_name(value)


def _encode_attribute(name: str, value: Any) -> Any:
    if name == "summary_":
        fields = {key: getattr(value, key) for key in _SummaryFields.__struct_fields__}
        return {"type": "summary", "fields": encode_value(fields)}
    return encode_value(remove_filter_values(value) if name == "reading_" else value)


def _decode_model(record: schema.Model) -> Any:
    model = _decode_estimator(record.estimator, record.parameters, "")
    if missing := [name for name in REQUIRED_ATTRIBUTES if name not in record.attributes]:
        raise SchemaError(f"attributes.{missing[0]} is missing")
    for name, value in record.attributes.items():
        if name not in (*COMMON_ATTRIBUTES, *model._saved):
            raise SchemaError(f"attributes.{name} is not an attribute of {record.estimator}")
        setattr(model, name, _decode_attribute(name, value))
    references = record.references
    model.risk_model_ = decode_risk_model(record.risk_model)
    model.references_ = ReferenceModels(
        clinical=references.clinical,
        volume=references.volume,
        log_volume=references.log_volume,
        models={key: decode_risk_model(value) for key, value in references.models.items()},
    )
    model.training_ = TrainingFacts(
        patient_count=record.training.patient_count,
        event_count=record.training.event_count,
        imputed_fractions=decode_mapping(record.training.imputed_fractions),
    )
    if record.development is not None:
        model.development_ = msgspec.convert(msgspec.to_builtins(record.development), Development)
    if record.signature is not None:
        model.signature_ = _decode_model(record.signature)
    return model


def _decode_estimator(name: str, encoded: dict[str, Any], prefix: str, depth: int = 0) -> Any:
    estimator_class = registry.get_estimator_class(name)
    if estimator_class is None:
        raise SchemaError(f"{prefix}estimator is {name!r}, which is not a savable estimator")
    if depth > MAX_ESTIMATOR_DEPTH:
        raise SchemaError(f"{prefix}estimator is nested more than {MAX_ESTIMATOR_DEPTH} deep")
    accepted = signature(estimator_class).parameters
    parameters = {}
    for key, value in encoded.items():
        path = f"{prefix}parameters.{key}"
        if key not in accepted:
            raise SchemaError(f"{path} is not a parameter of {name}")
        if isinstance(value, dict) and value.get("type") == "estimator":
            inner = convert_record(value, schema.Estimator, path)
            value = _decode_estimator(inner.estimator, inner.parameters, f"{path}.", depth + 1)
        else:
            value = decode_value(value, path)
        if key == "clinical":
            columns = value.tolist() if isinstance(value, np.ndarray) else value
            convert_record(columns, list[schema.ColumnName] | None, path)
        parameters[key] = value
    return estimator_class(**parameters)


def _decode_attribute(name: str, encoded: Any) -> Any:
    path = f"attributes.{name}"
    if name == "summary_":
        record = convert_record(encoded, schema.Summary, path)
        fields = convert_record(decode_value(record.fields, f"{path}.fields"), _SummaryFields, path)
        return Summary(fields.title, fields.facts, fields.tables, fields.notes)
    value = decode_value(encoded, path)
    if name == "n_features_in_":
        convert_record(value, schema.Count, path)
    elif name == "coef_":
        convert_record(encoded, schema.Array[schema.Finite], path)
    elif name == "reading_":
        for option, setting in convert_record(value, dict[str, Any], path).items():
            convert_record(setting, _get_reading_option_type(option), f"{path}.{option}")
    return value


def _get_reading_option_type(option: str) -> Any:
    if option in READING_FLAGS:
        return bool
    return str if option in ("id", "outcome_id", "event") else str | list[str]
