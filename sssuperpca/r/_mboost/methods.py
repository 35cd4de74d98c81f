"""Ports of the methods of a `glmboost` model."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats, Indices
from sssuperpca._utils.validation import (
    FitWarning,
    check_choice,
    check_flag,
    check_memory,
)
from sssuperpca.core.boosting.losses import CoxLoss
from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.r._arguments import check_unsupported_arguments
from sssuperpca.r._mboost.coefficients import AGGREGATES, Which
from sssuperpca.r._mboost.model import GlmBoost, check_model
from sssuperpca.r._result import Result


def coef(
    object: GlmBoost, which: Which = None, aggregate: str = "sum", off2int: bool = False
) -> Any:
    """Extract the coefficients, by default those of the selected columns.

    Parameters
    ----------
    object : GlmBoost
        A model fitted by `glmboost`.
    which : int, str or sequence of them, optional
        Column indices (from 0), or strings that match every column name containing them; "" matches
        all columns.
    aggregate : {"sum", "cumsum", "none"}, default="sum"
        Return the sum over all steps, the cumulative sum at each step, or the increment of each
        step.
    off2int : bool, default=False
        Whether to add the offset to the intercept.

    Returns
    -------
    Series or DataFrame
        A Series by column name for "sum"; otherwise a DataFrame with one row per step. Unless
        `off2int` is set, `attrs["offset"]` holds the offset.
    """
    model = check_model(object)
    aggregate = check_choice("aggregate", aggregate, AGGREGATES)
    intercept_offset = model.offset if check_flag("off2int", off2int) else None
    table = model.coefficient_path.build_table(which, aggregate, intercept_offset)
    table.attrs = {} if off2int else {"offset": model.offset}
    return table


def predict(
    object: GlmBoost,
    newdata: Any = None,
    type: str = "link",
    which: Which = None,
    aggregate: str = "sum",
) -> Any:
    """Compute the linear predictor, with the sign convention of the R family.

    Parameters
    ----------
    object : GlmBoost
        A model fitted by `glmboost`.
    newdata : array-like, DataFrame or dict, optional
        Rows to predict; by default the training rows. Data frame columns are matched by name.
    type : {"link", "response"}, default="link"
        "response" equals "link" for `Gaussian`, is its exponential for the accelerated failure time
        families, and is undefined for `CoxPH` and `Cindex`.
    which : int, str or sequence of them, optional
        Column indices (from 0), or strings that match every column name containing them; "" matches
        all columns.
    aggregate : {"sum", "cumsum", "none"}, default="sum"
        Return the sum over all steps, the cumulative sum at each step, or the increment of each
        step.

    Returns
    -------
    ndarray, DataFrame or dict
        An array of shape (n_rows,) for "sum", and otherwise (n_rows, mstop). With `which`, the
        contribution of each column without the offset: a DataFrame for "sum", and otherwise a dict
        of arrays by column name.
    """
    model = check_model(object)
    aggregate = check_choice("aggregate", aggregate, AGGREGATES)
    as_response = check_choice("type", type, ("link", "response")) == "response"
    inverse_link = model.family.loss.inverse_link
    if as_response and (inverse_link is None or which is not None):
        raise ValueError('type="response" is not defined for CoxPH, for Cindex, or with which.')
    X = model.design.get_values() if newdata is None else model.design.transform(newdata)
    columns = model.coefficient_path.resolve_columns(which)
    centered = X[:, columns] - model.center[columns]
    values = model.coefficient_path.compute_centered(columns, aggregate)
    n_summed_columns = max(len(columns), 1) if which is None else 1
    check_memory(8 * len(X) * values.size // n_summed_columns, "This prediction")
    if which is not None:
        names = model.design.names[columns]
        if aggregate == "sum":
            return pd.DataFrame(centered * values, columns=names)
        return {
            name: np.outer(centered[:, index], values[:, index]) for index, name in enumerate(names)
        }
    score = centered @ values.T
    if aggregate != "none":
        score = (score.T + _resolve_offset(model, newdata)).T
    return inverse_link(score) if as_response and inverse_link else score


def fitted(object: GlmBoost) -> Floats:
    """Compute the linear predictor of the training rows.

    Parameters
    ----------
    object : GlmBoost
        A model fitted by `glmboost`.

    Returns
    -------
    ndarray of shape (n_rows,)
        The linear predictor, including the offset.
    """
    return predict(object)


def residuals(object: GlmBoost) -> Floats:
    """Compute the residuals of a `Gaussian` model. `resid` is the same function.

    Parameters
    ----------
    object : GlmBoost
        A model fitted by `glmboost`.

    Returns
    -------
    ndarray of shape (n_rows,)
        The response minus the fitted values.
    """
    if not isinstance(response := check_model(object).response, np.ndarray):
        raise ValueError("Residuals are defined only for the family Gaussian.")
    return response - fitted(object)


resid = residuals


def risk(object: GlmBoost) -> Floats:
    """Compute the empirical risk before the first step and after each step.

    Parameters
    ----------
    object : GlmBoost
        A model fitted by `glmboost`.

    Returns
    -------
    ndarray of shape (mstop + 1,)
        The loss on the in-bag rows, or on the out-of-bag rows with `boost_control(risk="oobag")`.
    """
    model = check_model(object)
    return model.compute_risk_path(
        model.oobweights if model.control.risk == "oobag" else model.weights
    )


def logLik(object: GlmBoost) -> float:
    """Compute the log-likelihood as mboost defines it.

    Parameters
    ----------
    object : GlmBoost
        A model fitted by `glmboost`.

    Returns
    -------
    float
        The negative of the last value of `risk`.
    """
    return -float(risk(object)[-1])


def nuisance(object: GlmBoost) -> float:
    """Extract the scale parameter of an accelerated failure time model.

    Parameters
    ----------
    object : GlmBoost
        A model fitted by `glmboost`.

    Returns
    -------
    float
        The scale at `mstop`; NaN for a family without one.
    """
    return check_model(object).scale if object.family.has_scale else np.nan


def model_weights(x: GlmBoost) -> Floats:
    """Extract the case weights.

    Parameters
    ----------
    x : GlmBoost
        A model fitted by `glmboost`.

    Returns
    -------
    ndarray of shape (n_rows,)
        A copy of the weights.
    """
    return check_model(x, "x").weights.copy()


def variable_names(object: GlmBoost, which: Which = None, usedonly: bool = False) -> list[Any]:
    """List the column names of the design matrix.

    Parameters
    ----------
    object : GlmBoost
        A model fitted by `glmboost`.
    which : int, str or sequence of them, optional
        Column indices (from 0), or strings that match every column name containing them; "" matches
        all columns.
    usedonly : bool, default=False
        Whether to list only the selected columns.

    Returns
    -------
    list
        The names.
    """
    model = check_model(object)
    columns = (
        np.arange(model.design.shape[1])
        if which is None
        else model.coefficient_path.resolve_columns(which)
    )
    if check_flag("usedonly", usedonly):
        columns = columns[np.isin(columns, model.coefficient_path.resolve_columns(None))]
    return model.design.names[columns].tolist()


@dataclass(frozen=True, eq=False, repr=False)
class SurvFit(Result):
    """Result of `survFit`."""

    surv: Floats
    time: Floats
    n_event: Indices


def survFit(object: GlmBoost, newdata: Any = None, **unsupported: Any) -> SurvFit:
    """Estimate survival curves of a `CoxPH` model with Breslow's baseline hazard.

    Parameters
    ----------
    object : GlmBoost
        A model of the family `CoxPH`, fitted without weights.
    newdata : array-like, DataFrame or dict, optional
        Rows to predict. The default is one curve, at the mean training linear predictor.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    SurvFit
        `surv`, the survival probabilities of shape (n_times, n_rows); `time`, the event times; and
        `n_event`, the number of events at each.
    """
    check_unsupported_arguments("survFit", unsupported)
    model = check_model(object)
    if not isinstance(model.family.loss, CoxLoss) or (model.weights != 1).any():
        raise ValueError("survFit needs a model of the family CoxPH, fitted without weights.")
    risk_sets = RiskSets(check_outcome(model.response), None, "breslow")
    training_scores = fitted(model)
    baseline = CoxBaseline.from_log_hazard(training_scores, risk_sets)
    scores = training_scores.mean(keepdims=True) if newdata is None else predict(model, newdata)
    check_memory(24 * len(scores) * len(baseline.times), "A curve for each row")
    return SurvFit(
        baseline.compute_survival(scores, baseline.times).T, baseline.times, risk_sets.n_tied
    )


def _resolve_offset(model: GlmBoost, newdata: Any) -> float | Floats:
    if newdata is None or not np.ndim(model.offset):
        return model.offset
    message = "The offset has a value for each training row, so predictions for newdata omit it."
    warnings.warn(message, FitWarning, stacklevel=3)
    return 0.0
