"""A model, written out so that it can be applied without this package."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.core.terms import NO_INTERACTION_INDEX
from sssuperpca.models.development import get_cut_points
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.report.context import ReportContext
from sssuperpca.report.formatting import format_count, format_numbers
from sssuperpca.report.page import Block, Formula, Section, Table

MAX_SHOWN_TERMS = 12
MAX_COMPLETE_TERMS = 60
"""A formula of up to this many terms is shown in full."""
VARIABLE_COLUMNS = ["column", "level", "fill", "low", "high", "center"]
PARAMETRIC_SURVIVAL = {
    "weibull": "exp(-exp(w))",
    "loglogistic": "1 / (1 + exp(w))",
    "lognormal": "1 - Φ(w)",
}


def tabulate_formula(model: RiskModel) -> pd.DataFrame:
    """Return one row per term: its variable, and the `second_` variable of an interaction."""
    variables = model.tabulate_variables()[VARIABLE_COLUMNS].astype({"column": object})
    first, second = (variables.reindex(side).reset_index(drop=True) for side in model.terms.T)
    parts = [pd.DataFrame({"term": model.get_term_names(), "coef": model.coef}), first]
    if (model.terms[:, 1] != NO_INTERACTION_INDEX).any():
        parts.append(second.add_prefix("second_"))
    order = np.argsort(-model.compute_term_effects(), kind="stable")
    return pd.concat(parts, axis=1).iloc[order].reset_index(drop=True)


def build_formula_section(context: ReportContext) -> Section:
    fitted = context.assessment.fitted
    term_count = len(fitted.final.risk_model_.coef)
    text = (
        f"The full model has {format_count(term_count, 'term')}. The numbers here are rounded; "
        "formula.csv, formula_constants.csv and baseline.csv in the tables directory hold every "
        "digit."
    )
    if fitted.transformers:
        text += " The columns are the output of the pipeline's earlier steps."
    blocks = [text, *describe_formula(context, fitted.final, "")]
    return Section("The full model's formula", blocks, is_appendix=True)


def build_signature_section(context: ReportContext) -> Section:
    blocks = describe_formula(context, context.assessment.signature, "signature_")
    return Section("The signature's formula", blocks, is_appendix=True)


def describe_formula(context: ReportContext, estimator: Any, prefix: str) -> list[Block]:
    """Return the formula and its tables. With a `prefix` for their names, every term is shown."""
    # The baseline is the saved one, since an exact Breslow estimate discloses patients' outcomes.
    model = estimator.risk_model_
    model = replace(model, baseline=model.rounded_baseline or model.baseline)
    terms = tabulate_formula(model)
    cut_points = get_cut_points(estimator)
    constants, survival_line = _describe_baseline(model)
    intercept = f"{model.intercept:.6g} + " if model.intercept else ""
    lines = [
        _describe_preprocessing(model),
        f"risk = {intercept}the sum over the terms of coef * (x - center)",
        survival_line,
        f"high risk if risk > {model.cut:.6g}"
        if len(cut_points) == 1
        else f"risk groups are cut at {', '.join(format_numbers(cut_points, '.6g'))}",
    ]
    if (model.terms[:, 1] != NO_INTERACTION_INDEX).any():
        lines.insert(2, "a term a * b is the product of two values of (x - center)")
    if model.inputs.indicators:
        lines.insert(1, "for a term column[level], x is 1 for that level and 0 for the others")
    at_times = model.baseline.compute_survival(np.zeros(1), context.data.times)[0]
    lines += [
        f"S0({context.format_time(time)}) = {value:.6g}, the survival at a risk of 0"
        for time, value in zip(context.data.times, at_times, strict=True)
    ]
    if not len(terms):
        lines = ["S(t) = S0(t)", *lines[-len(at_times) :]]
    if len(cut_points) > 1:
        constants |= {f"cut_{index}": value for index, value in enumerate(cut_points, start=1)}
    return [
        _tabulate_terms(context, terms, prefix),
        Formula("\n".join(lines)),
        Table(f"{prefix}formula_constants", pd.DataFrame([constants])),
        Table(f"{prefix}baseline", _tabulate_baseline(context, model)),
    ]


def _describe_preprocessing(model: RiskModel) -> str:
    steps = ["x = the value in its own unit"]
    if model.inputs.fill is not None:
        steps.append("or fill if missing")
    if model.inputs.low is not None:
        steps.append("winsorised to [low, high]")
    return ", ".join(steps)


def _describe_baseline(model: RiskModel) -> tuple[dict[str, float | str], str]:
    baseline = model.baseline
    constants: dict[str, float | str] = {"intercept": model.intercept, "cut": model.cut}
    if isinstance(baseline, CoxBaseline):
        exponent = "risk" if baseline.slope == 1 else f"{baseline.slope:.6g} * risk"
        return constants | {"slope": baseline.slope}, f"S(t) = S0(t) ^ exp({exponent})"
    constants |= {
        "distribution": baseline.distribution,
        "scale": baseline.scale,
        "risk_factor": baseline.slope,
        "shift": baseline.shift,
    }
    return constants, (
        f"S(t) = {PARAMETRIC_SURVIVAL[baseline.distribution]}, where w = (log(t) + "
        f"{baseline.slope:.6g} * risk {baseline.shift:+.6g}) / {baseline.scale:.6g} and t is in "
        "the "
        "unit of the training times"
    )


def _tabulate_terms(context: ReportContext, terms: pd.DataFrame, prefix: str) -> Table:
    values = terms[["coef", "center", "fill", "low", "high"]].replace([np.inf, -np.inf], np.nan)
    if "second_column" in terms:
        values.loc[terms["second_column"].notna(), "center":] = np.nan
    numbers = {
        name: format_numbers(values[name], ".6g") for name in values.dropna(axis=1, how="all")
    }
    shown = pd.DataFrame({"Term": context.get_labels(terms["term"]), **numbers})
    caption = "Terms in original units, the largest effect per standard deviation first."
    row_count = len(terms) if prefix or len(terms) <= MAX_COMPLETE_TERMS else MAX_SHOWN_TERMS
    return Table(f"{prefix}formula", terms, caption, shown if len(terms) else None, row_count)


def _tabulate_baseline(context: ReportContext, model: RiskModel) -> pd.DataFrame:
    baseline = model.baseline
    times = baseline.times if isinstance(baseline, CoxBaseline) else context.data.grid.times
    table = pd.DataFrame(
        {"time": times, "survival": baseline.compute_survival(np.zeros(1), times)[0]}
    )
    if isinstance(baseline, CoxBaseline):
        table["log_cumulative_hazard"] = baseline.log_hazard
    return table
