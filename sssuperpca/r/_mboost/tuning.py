"""Selection of `mstop` by cross-validation."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sssuperpca._utils.parallel import run_tasks
from sssuperpca._utils.types import Floats, Indices
from sssuperpca._utils.validation import FitWarning, check_memory, convert_to_floats
from sssuperpca.core.boosting.booster import MAX_STEPS
from sssuperpca.r._arguments import check_unsupported_arguments
from sssuperpca.r._folds import check_folds, cv
from sssuperpca.r._mboost.model import GlmBoost, check_model
from sssuperpca.r._result import Result


@dataclass(frozen=True, eq=False, repr=False)
class CvRisk(Result):
    """Result of `cvrisk`. It converts to the array `risk`."""

    risk: Floats
    grid: Indices
    family: str

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.risk, dtype, copy=copy)

    def mean(self) -> pd.Series:
        """Average the risk over the folds that could be scored.

        Returns
        -------
        Series
            The mean risk, indexed by number of steps.
        """
        return pd.DataFrame(self.risk, columns=pd.Index(self.grid, name="mstop")).mean()

    def __repr__(self) -> str:
        return (
            f"{self.family}, held out in {len(self.risk)} folds\n"
            f"{self.mean().to_string(max_rows=10)}\nBest number of steps: {mstop(self)}"
        )


def cvrisk(
    object: GlmBoost,
    folds: ArrayLike | None = None,
    grid: ArrayLike | None = None,
    *,
    fun: Callable[[GlmBoost], Any] | None = None,
    n_jobs: int | None = -1,
    **unsupported: Any,
) -> Any:
    """Cross-validate the empirical risk over the number of boosting steps.

    Parameters
    ----------
    object : GlmBoost
        A model fitted by `glmboost`.
    folds : array-like of shape (n_rows, n_folds), optional
        Case weights of each fold. The default is `cv(model_weights(object))`: 25 bootstrap samples.
    grid : array-like of int, optional
        Numbers of steps to evaluate. The default is 0 to the model's `mstop`.
    fun : callable, optional
        Function to apply to each fold's model, instead of computing the risk.
    n_jobs : int or None, default=-1
        Number of threads; -1 uses all cores. Replaces R's `papply` and `mc.cores`.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    CvRisk or list
        `risk`, the held-out loss per unit of weight, of shape (n_folds, len(grid)); `grid`; the
        name `family`; and `mean()`, the mean over the folds. With `fun`, a list of its results.
    """
    check_unsupported_arguments("cvrisk", unsupported)
    model = check_model(object)
    steps = np.arange(model.mstop + 1) if grid is None else check_grid(grid)
    weights = check_folds(cv(model.weights) if folds is None else folds, len(model.weights))
    check_memory(16 * len(weights) * int(steps.max()), "The risk at each step of each fold")
    task = partial(_evaluate_fold, model, model.design.get_values(), steps, fun)
    results = run_tasks(task, list(weights), n_jobs)
    if fun is not None:
        return results
    risk = np.array(results)
    if (is_unscored := np.isnan(risk[:, 0])).all():
        raise ValueError("No fold holds out rows that can be scored. Use fewer, larger folds.")
    if is_unscored.any():
        message = f"{is_unscored.sum()} of the {len(risk)} folds hold out nothing to score: NaN."
        warnings.warn(message, FitWarning, stacklevel=2)
    return CvRisk(risk, steps, model.family.name)


def mstop(object: GlmBoost | CvRisk) -> int:
    """Return the current or the optimal number of boosting steps.

    To change a model's number of steps, use `model.mstop = m` or `model[m]`.

    Parameters
    ----------
    object : GlmBoost or CvRisk
        A result of `glmboost` or `cvrisk`.

    Returns
    -------
    int
        The model's number of steps, or the one with the lowest mean cross-validated risk.
    """
    return int(object.mean().idxmin()) if isinstance(object, CvRisk) else check_model(object).mstop


def check_grid(grid: ArrayLike) -> Indices:
    steps = np.atleast_1d(convert_to_floats("grid", grid))
    is_valid = (steps >= 0) & (steps <= MAX_STEPS) & (steps == np.floor(steps))
    if steps.ndim != 1 or not len(steps) or not is_valid.all():
        raise ValueError(f"grid must hold integers from 0 to {MAX_STEPS:,}; got {grid!r}.")
    return steps.astype(np.intp)


def _evaluate_fold(
    model: GlmBoost, X: Floats, steps: Indices, fun: Callable[[GlmBoost], Any] | None, fold: Floats
) -> Any:
    fold_model = model.copy_for_fold(fold, int(steps.max()))
    fold_model.extend_path(fold_model.mstop, X)
    if fun is not None:
        return fun(fold_model)
    held_out_weights = fold_model.oobweights
    return fold_model.compute_risk_path(held_out_weights, X)[steps] / (held_out_weights.sum() or 1)
