"""Validate the arguments of `CoxNet` that depend on the training data."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import check_cv

from sssuperpca._utils.resampling import draw_stratified_folds, make_rng
from sssuperpca._utils.types import Floats, Indices, Mask, Seed
from sssuperpca._utils.validation import (
    check_integer,
    format_items,
)
from sssuperpca.core.cox.penalized import (
    PenalizedCoxProblem,
    check_penalty_factors,
)
from sssuperpca.core.cox.regression import fit_cox
from sssuperpca.models.coxph import warn_if_diverging
from sssuperpca.preprocessing.inputs import TrainingData


def check_unpenalized_columns(problem: PenalizedCoxProblem, training: TrainingData) -> list[str]:
    """Raise if too many columns are unpenalised; warn of, and return notes on, separation."""
    unpenalized = problem.design.unpenalized_indices
    if len(unpenalized) >= len(problem.sets):
        raise ValueError(
            f"penalty_factor leaves {len(unpenalized):,} columns unpenalised, for "
            f"{len(problem.sets):,} patients. Penalise more of them."
        )
    if not len(unpenalized):
        return []
    names = [training.inputs.names[k] for k in unpenalized]
    return warn_if_diverging(fit_cox(problem.design.X[:, unpenalized], problem.sets), names)


def resolve_penalty_factors(penalty_factor: Any, training: TrainingData) -> Floats:
    """Return one validated factor per column, from None, a sequence or a mapping by name."""
    names = training.inputs.names
    if isinstance(penalty_factor, dict | pd.Series):
        penalty_factor = dict(penalty_factor)
        if unknown := penalty_factor.keys() - set(names):
            raise ValueError(f"penalty_factor names columns that X lacks: {format_items(unknown)}.")
        penalty_factor = [penalty_factor.get(name, 1.0) for name in names]
    return check_penalty_factors(penalty_factor, len(names))


def resolve_folds(cv: Any, training: TrainingData, has_weight: Mask, random_state: Seed) -> Indices:
    """Each row's fold, from a count, a label per row or a splitter."""
    event = training.outcome.event
    if isinstance(cv, str):
        raise ValueError(
            f"cv must be a fold count, fold labels or a splitter; got {cv!r}. A model file keeps "
            "only a fold count: set it again to refit."
        )
    folds = np.zeros(len(has_weight), dtype=np.intp)
    if hasattr(cv, "get_n_splits") or (isinstance(cv, list) and cv and isinstance(cv[0], tuple)):
        tests = [test for _, test in check_cv(cv).split(training.X, event)]
        if sorted(np.concatenate(tests).tolist()) != list(range(len(event))):
            raise ValueError("The splitter given as cv must hold each patient out exactly once.")
        for fold, test in enumerate(tests):
            folds[test] = fold
    elif np.ndim(cv) == 0:
        count = check_integer("cv", cv, 2)
        folds[has_weight] = draw_stratified_folds(event[has_weight], count, make_rng(random_state))
    elif np.shape(cv) == event.shape:
        folds = pd.factorize(np.asarray(cv))[0]
    if folds.min() < 0 or len(np.unique(folds[has_weight])) < 2:
        raise ValueError(
            f"cv must be a number of folds, or a label for each of the {len(event):,} patients, "
            "with none missing and at least two that differ."
        )
    return folds
