"""The summary of a fitted `CoxNet`."""

from typing import Any

import numpy as np

from sssuperpca._utils.scaling import Standardized
from sssuperpca._utils.types import Floats
from sssuperpca.core.cox.penalized_cv import ValidationCurve
from sssuperpca.models.base import describe_training_data
from sssuperpca.models.summary import Summary, tabulate_coefficients
from sssuperpca.preprocessing.inputs import TrainingData


def build_summary(
    model: Any, training: TrainingData, scaled: Standardized, notes: list[str]
) -> Summary:
    """Summarise the fitted `CoxNet` `model`."""
    kind = {0.0: "Ridge", 1.0: "Lasso"}.get(model.l1_ratio, "Elastic-net")
    rule_descriptions = {
        "min": "the minimum held-out deviance",
        "1se": "the one-standard-error rule",
    }
    chosen = f", by {rule_descriptions[model.rule]}" if len(model.cv_results_) else ""
    facts = {
        **describe_training_data(training),
        "Penalty": f"alpha = {model.alpha_:.4g}{chosen}; l1_ratio = {model.l1_ratio:g}",
        "In the model": f"{np.count_nonzero(model.coef_):,} columns",
    }
    if model.coef_.any():
        notes.append(
            "The coefficients are shrunk, so no intervals are given. Being in the model is "
            "no evidence that a column matters."
        )
    else:
        notes.append("No column is in the model, so every patient gets the Kaplan-Meier curve.")
    deviations = scaled.scale if model.standardize else scaled.values.std(axis=0)
    table = tabulate_coefficients(training.inputs.names, model.coef_, deviations)
    return Summary(f"{kind} Cox model", facts, {"Log hazard ratios": table}, notes)


def describe_path(
    validation: ValidationCurve, length: int, explained: Floats, requested_count: int
) -> list[str]:
    """Return notes on a path that saturated, or whose best penalty is its smallest."""
    notes = []
    if length < len(validation.penalties) and explained[-1] > 0.9:
        notes.append(
            f"The path ends after {length} of {requested_count} penalties: there the model "
            "already orders "
            "the training events almost perfectly."
        )
    if 1 < requested_count == length == validation.select_index("min") + 1:
        notes.append("The smallest penalty tried did best; a lower alpha_min_ratio may do better.")
    return notes
