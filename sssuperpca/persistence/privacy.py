"""Remove what could identify a patient from a model's parameters and reading options."""

from collections.abc import Mapping
from typing import Any


def remove_patient_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Replace an encoded `cv` that is not a fold count by a name, in nested estimators too."""
    kept = {}
    for name, value in parameters.items():
        if name == "cv" and not isinstance(value, int):
            value = "custom folds"
        if isinstance(value, dict) and isinstance(value.get("parameters"), dict):
            value = value | {"parameters": remove_patient_parameters(value["parameters"])}
        kept[name] = value
    return kept


def remove_filter_values(reading: Mapping[str, Any]) -> dict[str, Any]:
    """Replace the option `where`, whose values may be ids, by the flag `filtered`."""
    kept = {name: value for name, value in reading.items() if name != "where"}
    return kept | {"filtered": True} if reading.get("where") else kept
