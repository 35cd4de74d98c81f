"""Convert the `model` object of an earlier format to that of the next."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd
from msgspec import Struct

from sssuperpca.persistence import schema
from sssuperpca.persistence.json_codec import decode_value, encode_value
from sssuperpca.persistence.privacy import remove_filter_values, remove_patient_parameters
from sssuperpca.persistence.schema import SchemaError, convert_record

type JsonObject = dict[str, Any]

SUMMARY_PATH = "attributes.summary_"
# Format 1 has the counts only in this line of its summary, whose wording is frozen with it.
FORMAT_1_COUNTS_PATTERN = re.compile(r"([0-9][0-9,]{0,14}), with ([0-9][0-9,]{0,14}) events")
FORMAT_1_HAZARD_RATIO_CAPTION = "Hazard ratios"
FORMAT_1_OPTIMISM_NOTE = "The score was chosen on these same patients"


class _Format1RiskModel(Struct):
    inputs: dict[str, Any]
    baseline: dict[str, Any]
    coef: schema.Array[Any]


class _Format1Model(Struct):
    estimator: str
    parameters: dict[str, Any]
    risk_model: _Format1RiskModel
    attributes: dict[str, Any]


def migrate_format_1(content: JsonObject) -> JsonObject:
    """Remove per-patient data and post-selection p-values, and add the fields of format 2."""
    model = convert_record(content, _Format1Model, "model")
    clinical = _read_clinical_columns(model.parameters)
    attributes = dict(model.attributes)
    summary = _decode_summary(attributes)
    training = _read_training_counts(summary)
    attributes["summary_"] = {
        "type": "summary",
        "fields": encode_value(_remove_post_selection_inference(summary)),
    }
    if "reading_" in attributes:
        reading = decode_value(attributes["reading_"], "attributes.reading_")
        reading = convert_record(reading, dict[str, Any], "attributes.reading_")
        attributes["reading_"] = encode_value(remove_filter_values(reading))

    risk_model = {
        key: value for key, value in content["risk_model"].items() if key != "fingerprints"
    }
    risk_model["inputs"] = model.risk_model.inputs | {"missing_fraction": None, "layout": None}
    risk_model["profile"] = None
    if model.risk_model.baseline.get("kind") == "cox":
        added: JsonObject = {"discloses_outcomes": bool(model.risk_model.coef.items)}
    else:
        added = {"slope": 1.0, "shift": 0.0}
    risk_model["baseline"] = model.risk_model.baseline | added
    return content | {
        "parameters": remove_patient_parameters(model.parameters),
        "risk_model": risk_model,
        "references": {"clinical": clinical, "volume": None, "log_volume": False, "models": {}},
        "training": training,
        "attributes": attributes,
    }


def _read_clinical_columns(parameters: JsonObject) -> list[Any]:
    clinical = parameters.get("clinical")
    if isinstance(clinical, dict):
        clinical = clinical.get("items")
    return convert_record(clinical, list[schema.ColumnName] | None, "parameters.clinical") or []


def _decode_summary(attributes: JsonObject) -> JsonObject:
    record = convert_record(attributes.get("summary_"), schema.Summary, SUMMARY_PATH)
    fields = decode_value(record.fields, SUMMARY_PATH)
    return convert_record(fields, dict[str, Any], f"{SUMMARY_PATH}.fields")


def _remove_post_selection_inference(summary: JsonObject) -> JsonObject:
    """Reduce the in-sample Cox model of the feature score to its clinical coefficients."""
    tables = convert_record(
        summary.get("tables"), dict[str, pd.DataFrame], f"{SUMMARY_PATH}.tables"
    )
    notes = convert_record(summary.get("notes"), list[str], f"{SUMMARY_PATH}.notes")
    kept = {}
    for caption, table in tables.items():
        if caption != FORMAT_1_HAZARD_RATIO_CAPTION or not {"coef", "optimistic"} <= set(table):
            kept[caption] = table
        elif len(clinical := table.loc[~table["optimistic"].astype(bool), ["coef"]]):
            kept["Clinical coefficients, adjusted for the feature score"] = clinical
    notes = [note for note in notes if not note.startswith(FORMAT_1_OPTIMISM_NOTE)]
    return summary | {"tables": kept, "notes": notes}


def _read_training_counts(summary: JsonObject) -> JsonObject:
    facts = convert_record(summary.get("facts"), dict[str, str], f"{SUMMARY_PATH}.facts")
    counts = FORMAT_1_COUNTS_PATTERN.fullmatch(facts.get("Patients", ""))
    if counts is None:
        raise SchemaError(f"{SUMMARY_PATH}.facts lacks the patient and event counts")
    patient_count, event_count = (int(text.replace(",", "")) for text in counts.groups())
    return {
        "patient_count": patient_count,
        "event_count": event_count,
        "imputed_fractions": encode_value({}),
    }


MIGRATIONS: dict[int, Callable[[JsonObject], JsonObject]] = {1: migrate_format_1}
"""Each converts the format that is its key to the next."""
