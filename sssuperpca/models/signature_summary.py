"""The summary of a sparse signature."""

import numpy as np
import pandas as pd

from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.summary import Summary

INHERITED_FACTS = ("Patients", "Features", "Clinical", "Imputed")
MIN_EVENT_COUNT = 10


def summarize_signature(
    model: RiskModel,
    dense_summary: Summary,
    feature_count: int,
    explained_variance: float,
    event_count: int,
) -> Summary:
    """Return the formula of `model` in original units, without intervals or p-values."""
    facts = {k: v for k, v in dense_summary.facts.items() if k in INHERITED_FACTS}
    facts["Dense model"] = dense_summary.title
    facts["Features in the signature"] = str(feature_count)
    notes = [_describe_formula(model)] if len(model.coef) else []
    if feature_count:
        facts["Dense feature score reproduced"] = f"{explained_variance:.1%} of its variance"
        notes.append(
            "The features were chosen to reproduce the dense model's score, and correlated ones "
            "could do so as well. Membership is no evidence that a feature is prognostic: "
            "permutation_test gives that. No interval or p-value is shown, since it would ignore "
            "the selection."
        )
    else:
        notes.append(_explain_empty_signature(model, explained_variance))
    if event_count < MIN_EVENT_COUNT:
        notes.append(
            f"There are too few events to assess this signature: {event_count}, where at least "
            f"{MIN_EVENT_COUNT} are needed. Its features and coefficients may be noise."
        )
    return Summary("Sparse signature", facts, {"Formula": _tabulate_formula(model)}, notes)


def _describe_formula(model: RiskModel) -> str:
    steps = ["The risk score is the sum of coef x (value - center), in the columns' own units."]
    if model.inputs.fill is not None:
        steps.append("A missing value is replaced by fill.")
    if model.inputs.low is not None:
        steps.append("Each value is limited to the range from low to high.")
    if model.inputs.indicators:
        steps.append("A variable column[level] is 1 for that level, and otherwise 0.")
    if isinstance(model.baseline, CoxBaseline):
        steps.append("The score is a log relative hazard.")
    else:
        steps.append("The score is a decrease in log survival time.")
    return " ".join(steps)


def _explain_empty_signature(model: RiskModel, explained_variance: float) -> str:
    if explained_variance < 1:
        reason = "no single feature is correlated with the dense model's score"
    else:
        reason = (
            "the dense model's feature score is zero, as it is if no feature varies or none is "
            "selected"
        )
    if model.coef.any():
        consequence = "It predicts from the clinical columns alone."
    else:
        consequence = "It predicts the same survival curve for every patient."
    return f"The signature has no feature, because {reason}. {consequence}"


def _tabulate_formula(model: RiskModel) -> pd.DataFrame:
    """Return one row per term, the largest effect per standard deviation first."""
    columns = {"coef": model.coef, "center": model.center, "per_sd": model.coef * model.scale}
    preprocessing = {"fill": model.inputs.fill, "low": model.inputs.low, "high": model.inputs.high}
    columns |= {name: values for name, values in preprocessing.items() if values is not None}
    table = pd.DataFrame(columns, index=pd.Index(model.inputs.names, dtype=object))
    return table.iloc[np.argsort(-np.abs(columns["per_sd"]), kind="stable")]
