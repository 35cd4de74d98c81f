"""Convert a risk model to its record in the model file, and back."""

from typing import Any

import numpy as np

from sssuperpca.core.cox.baseline_rounding import round_baseline
from sssuperpca.core.cox.baselines import Baseline, CoxBaseline, ParametricBaseline
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.persistence import schema
from sssuperpca.persistence.json_codec import encode_value
from sssuperpca.preprocessing.inputs import FeaturePreprocessor
from sssuperpca.preprocessing.profiles import Layout, Profile, approximate_profile


def encode_risk_model(model: RiskModel, *, exact_baseline: bool = False) -> schema.RiskModel:
    """Return the record of `model`, with its rounded baseline unless `exact_baseline`."""
    if model.rounded_baseline is None or exact_baseline:
        baseline = _encode_baseline(model.baseline, model.rounded_baseline is not None)
    else:
        baseline = _encode_baseline(model.rounded_baseline, False)
    return schema.RiskModel(
        inputs=_encode_inputs(model.inputs),
        center=encode_value(model.center),
        scale=encode_value(model.scale),
        terms=encode_value(model.terms),
        coef=encode_value(model.coef),
        intercept=model.intercept,
        cut=model.cut,
        baseline=baseline,
        profile=None if model.profile.is_approximate else _encode_profile(model.profile),
    )


def decode_risk_model(record: schema.RiskModel) -> RiskModel:
    """Return the risk model of a validated record."""
    center = _decode_array(record.center)
    scale = _decode_array(record.scale)
    baseline = _decode_baseline(record.baseline)
    is_exact = (
        isinstance(record.baseline, schema.CoxBaseline) and record.baseline.discloses_outcomes
    )
    return RiskModel(
        inputs=_decode_inputs(record.inputs),
        center=center,
        scale=scale,
        terms=_decode_array(record.terms),
        coef=_decode_array(record.coef),
        intercept=record.intercept,
        cut=record.cut,
        baseline=baseline,
        profile=(
            approximate_profile(center, scale)
            if record.profile is None
            else _decode_profile(record.profile)
        ),
        rounded_baseline=(
            round_baseline(baseline) if is_exact and isinstance(baseline, CoxBaseline) else None
        ),
    )


def decode_mapping[Key, Value](record: schema.Mapping[Key, Value]) -> dict[Key, Value]:
    return dict(zip(record.keys, record.values, strict=True))


def _decode_array(record: schema.Array[Any] | None) -> Any:
    if record is None:
        return None
    items = [float(x.value) if isinstance(x, schema.NonFinite) else x for x in record.items]
    return np.array(items, dtype=record.dtype).reshape(record.shape)


def _encode_inputs(inputs: FeaturePreprocessor) -> schema.Inputs:
    return schema.Inputs(
        width=inputs.width,
        named=inputs.named,
        columns=encode_value(inputs.columns),
        positions=encode_value(inputs.positions),
        levels=encode_value(inputs.levels),
        indicators=encode_value(inputs.indicators),
        fill=encode_value(inputs.fill),
        low=encode_value(inputs.low),
        high=encode_value(inputs.high),
        missing_fraction=encode_value(inputs.missing_fraction),
        layout=None if inputs.layout is None else _encode_layout(inputs.layout),
    )


def _decode_inputs(record: schema.Inputs) -> FeaturePreprocessor:
    return FeaturePreprocessor(
        width=record.width,
        named=record.named,
        columns=record.columns,
        positions=_decode_array(record.positions),
        levels=decode_mapping(record.levels),
        indicators=decode_mapping(record.indicators),
        fill=_decode_array(record.fill),
        low=_decode_array(record.low),
        high=_decode_array(record.high),
        missing_fraction=_decode_array(record.missing_fraction),
        layout=None if record.layout is None else _decode_layout(record.layout),
    )


def _encode_layout(layout: Layout) -> schema.Layout:
    return schema.Layout(
        positions=encode_value(layout.positions),
        row_count=layout.row_count,
        location=encode_value(layout.location),
        spread=encode_value(layout.spread),
    )


def _decode_layout(record: schema.Layout) -> Layout:
    return Layout(
        positions=_decode_array(record.positions),
        row_count=record.row_count,
        location=_decode_array(record.location),
        spread=_decode_array(record.spread),
    )


def _encode_profile(profile: Profile) -> schema.Profile:
    return schema.Profile(
        location=encode_value(profile.location),
        spread=encode_value(profile.spread),
        log_magnitude=encode_value(profile.log_magnitude),
        log_sd=encode_value(profile.log_sd),
    )


def _decode_profile(record: schema.Profile) -> Profile:
    return Profile(
        location=_decode_array(record.location),
        spread=_decode_array(record.spread),
        log_magnitude=_decode_array(record.log_magnitude),
        log_sd=_decode_array(record.log_sd),
    )


def _encode_baseline(
    baseline: Baseline, discloses_outcomes: bool
) -> schema.CoxBaseline | schema.ParametricBaseline:
    if isinstance(baseline, CoxBaseline):
        return schema.CoxBaseline(
            times=encode_value(baseline.times),
            log_hazard=encode_value(baseline.log_hazard),
            follow_up=float(baseline.follow_up),
            slope=float(baseline.slope),
            discloses_outcomes=discloses_outcomes,
        )
    return schema.ParametricBaseline(
        distribution=encode_value(baseline.distribution),
        scale=float(baseline.scale),
        follow_up=float(baseline.follow_up),
        slope=float(baseline.slope),
        shift=float(baseline.shift),
    )


def _decode_baseline(record: schema.CoxBaseline | schema.ParametricBaseline) -> Baseline:
    if isinstance(record, schema.CoxBaseline):
        return CoxBaseline(
            times=_decode_array(record.times),
            log_hazard=_decode_array(record.log_hazard),
            follow_up=record.follow_up,
            slope=record.slope,
        )
    return ParametricBaseline(
        distribution=record.distribution,
        scale=record.scale,
        follow_up=record.follow_up,
        slope=record.slope,
        shift=record.shift,
    )
