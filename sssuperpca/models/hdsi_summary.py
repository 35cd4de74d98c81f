"""The term table and the summary of a fitted `HDSI`."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats, Name
from sssuperpca._utils.validation import (
    FitWarning,
)
from sssuperpca.core.cox.regression import CoxFit
from sssuperpca.core.hdsi.sampling import TermPool
from sssuperpca.core.hdsi.selection import Term
from sssuperpca.models.base import describe_training_data
from sssuperpca.models.coxph import warn_if_diverging
from sssuperpca.models.summary import Summary
from sssuperpca.preprocessing.inputs import TrainingData

DISPLAY_ALPHA = 0.05


def tabulate_terms(
    model: Any, pool: TermPool, passed: list[Term], final: dict[Term, float]
) -> pd.DataFrame:
    """Build `term_table_`, from the terms that `passed` and the `final` coefficients."""
    terms = list(map(tuple, pool.terms.tolist()))
    reason = "passed the joint test" if model.alpha is None else "passed the rules"
    reasons = dict.fromkeys(final, "part of a kept product") | dict.fromkeys(passed, reason)
    first, second = np.array([*model.screened_, None], dtype=object)[pool.terms.T]
    level = (model.alpha or DISPLAY_ALPHA) / 2
    labels = [
        _format_term((a,) if b is None else (a, b)) for a, b in zip(first, second, strict=True)
    ]
    index = pd.Index(labels, name="term")
    table = pd.DataFrame(
        {
            "first": pd.Series(first, index, dtype=object),
            "second": pd.Series(second, index, dtype=object),
            "pooled": pool.mean,
            "lower": pool.compute_quantile(level),
            "upper": pool.compute_quantile(1 - level),
            "min_c": pool.min_concordance,
            "n_draws": pool.counts,
            "kept": [term in final for term in terms],
            "reason": [reasons.get(term, "") for term in terms],
            "coef": [final.get(term, 0.0) for term in terms],
        }
    )
    return table.iloc[np.lexsort((-np.abs(pool.mean), ~table["kept"].to_numpy()))]


def build_summary(
    model: Any,
    training: TrainingData,
    fit: CoxFit,
    inverse_scale: Floats,
    pool: TermPool,
    pfer: float,
) -> Summary:
    """Summarise the fitted `HDSI` `model`, and warn of separation and undrawn terms."""
    clinical = [training.inputs.names[k] for k in training.clinical_index.tolist()]
    names = [*clinical, *map(_format_term, model.terms_)]
    n_screened = len(model.screened_)
    n_interactions = sum(len(term) == 2 for term in model.terms_)
    rules = f"the published rules, alpha = {model.alpha}, rf = {model.rf}"
    pruning = f"joint pruning, set to pass about {pfer:g} terms by chance"
    facts = describe_training_data(training)
    if model.screen is not None:
        facts["Screened"] = f"to the best {n_screened:,} by univariate Cox"
    facts |= {
        "Draws": f"{model.n_draws_:,}, of {min(model.draw_size, n_screened)} features each",
        "Selection": pruning if model.alpha is None else rules,
        "Terms": f"{len(model.terms_) - n_interactions} features and {n_interactions} interactions",
    }
    notes = warn_if_diverging(fit, names)
    n_pairs = math.comb(n_screened, 2) if model.interactions else 0
    notes += _warn_if_undrawn(pool, n_screened + n_pairs)
    if not model.terms_:
        rest = "has only the clinical columns" if clinical else "is the Kaplan-Meier curve"
        notes.append(f"No term was selected, so the model {rest}.")
    if n_interactions:
        notes.append(
            "Interactions are between centred features, so a main effect applies where "
            "the interacting features are at their means."
        )
    kept = model.term_table_[model.term_table_["kept"]]
    tables = {
        "Kept terms, pooled over the draws": kept[["pooled", "min_c", "n_draws", "reason"]],
        "Final model: coefficients, per unit": pd.DataFrame(
            {"coef": fit.coef * inverse_scale}, names
        ),
    }
    return Summary(f"HDSI with a {model.penalty} penalty", facts, tables, notes)


def _format_term(term: tuple[Name, ...]) -> str:
    return " * ".join(map(str, term))


def _warn_if_undrawn(pool: TermPool, n_terms: int) -> list[str]:
    if len(pool.terms) == n_terms:
        return []
    message = (
        f"{n_terms - len(pool.terms):,} of the {n_terms:,} terms were never drawn, and could not "
        "be selected. Raise n_draws, or use screen."
    )
    warnings.warn(message, FitWarning, stacklevel=4)
    return [message]
