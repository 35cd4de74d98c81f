"""The records of model format 2. Their field names are the file's keys, and must not change."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

# No fit gives a larger number, and a prediction from one could overflow.
MAX_MAGNITUDE = 1e200
MAX_COUNT = 2**31

Finite = Annotated[float, Meta(ge=-MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
NonNegative = Annotated[float, Meta(ge=0, le=MAX_MAGNITUDE)]
Positive = Annotated[float, Meta(gt=0, le=MAX_MAGNITUDE)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=MAX_COUNT)]
VariableIndex = Annotated[int, Meta(ge=-1, le=MAX_COUNT)]
Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
ColumnName = str | int


class SchemaError(ValueError):
    """A field of a model file is invalid. The message names it."""


def convert_record(value: Any, record_type: Any, path: str) -> Any:
    """Validate the JSON `value` of the field `path` against `record_type`."""
    try:
        return msgspec.convert(value, record_type)
    except msgspec.ValidationError as error:
        raise SchemaError(f"in {path}: {error}") from None


class Record(Struct, forbid_unknown_fields=True):
    """A JSON object with fixed keys."""


class TypedValue(Record, tag_field="type"):
    """A value that JSON lacks, identified by its key `type`."""


class NonFinite(TypedValue, tag="float"):
    value: Literal["nan", "inf", "-inf"]


class Array[Item](TypedValue, tag="array"):
    dtype: Literal["bool", "int64", "float64", "object"]
    shape: Annotated[list[Count], Meta(max_length=2)]
    items: list[Item]


class Tuple(TypedValue, tag="tuple"):
    items: list[Any]


class Mapping[Key, Value](TypedValue, tag="dict"):
    keys: list[Key]
    values: list[Value]


class Table(TypedValue, tag="table"):
    index_name: ColumnName | None
    index: list[Any]
    names: list[ColumnName]
    columns: list[Any]


class Summary(TypedValue, tag="summary"):
    fields: Any


class Estimator(TypedValue, tag="estimator"):
    estimator: str
    parameters: dict[str, Any]


class Layout(Record):
    positions: Array[Count]
    row_count: Annotated[int, Meta(ge=1, le=MAX_COUNT)]
    location: Array[Finite]
    spread: Array[NonNegative]


class Inputs(Record):
    width: Count
    named: bool
    columns: list[ColumnName]
    positions: Array[Count]
    levels: Mapping[ColumnName, list[str]]
    indicators: Mapping[Count, str]
    fill: Array[Finite] | None
    low: Array[Finite | NonFinite] | None
    high: Array[Finite | NonFinite] | None
    missing_fraction: Array[Fraction] | None
    layout: Layout | None


class Profile(Record):
    location: Array[Finite]
    spread: Array[NonNegative]
    log_magnitude: Array[Finite | NonFinite]
    log_sd: Array[NonNegative]


class CoxBaseline(Record, tag_field="kind", tag="cox"):
    times: Array[NonNegative]
    log_hazard: Array[Finite]
    follow_up: NonNegative
    slope: NonNegative
    discloses_outcomes: bool


class ParametricBaseline(Record, tag_field="kind", tag="parametric"):
    distribution: Literal["weibull", "loglogistic", "lognormal"]
    scale: Annotated[float, Meta(ge=1 / MAX_MAGNITUDE, le=MAX_MAGNITUDE)]
    follow_up: NonNegative
    slope: NonNegative
    shift: Finite


class RiskModel(Record):
    inputs: Inputs
    center: Array[Finite]
    scale: Array[NonNegative]
    terms: Array[VariableIndex]
    coef: Array[Finite]
    intercept: Finite
    cut: Finite
    baseline: CoxBaseline | ParametricBaseline
    profile: Profile | None


class References(Record):
    clinical: list[ColumnName]
    volume: ColumnName | None
    log_volume: bool
    models: dict[Literal["clinical", "volume", "clinical_and_volume"], RiskModel]


class Training(Record):
    patient_count: Count
    event_count: Count
    imputed_fractions: Mapping[ColumnName, Fraction]


class Characteristic(Record):
    kind: Literal["patients", "events", "follow_up", "level", "missing", "quartiles"]
    values: list[Finite]
    column: str | None
    level: str | None


class Development(Record):
    tau: Positive | None
    times: list[Positive] | None
    time_unit: str | None
    display_unit: str | None
    endpoint: str | None
    labels: dict[str, str]
    cut_points: Annotated[list[Finite], Meta(max_length=9)]
    characteristics: list[Characteristic]


class Model(Record):
    estimator: str
    parameters: dict[str, Any]
    risk_model: RiskModel
    references: References
    training: Training
    attributes: dict[str, Any]
    development: Development | None = None
    signature: Model | None = None
