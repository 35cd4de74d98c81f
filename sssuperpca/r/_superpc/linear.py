"""Ports of `superpc.fit.to.outcome` and `superpc.decorrelate`."""

import sys
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc, ndtr, stdtr

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import (
    FitWarning,
    check_flag,
    check_integer,
    format_items,
    select_names,
)
from sssuperpca.core.cox.regression import compute_cox_residuals, fit_cox
from sssuperpca.core.superpc.least_squares import LeastSquares
from sssuperpca.core.superpc.responses import Survival
from sssuperpca.core.survival.target import check_has_comparable_pairs
from sssuperpca.r._result import Result
from sssuperpca.r._superpc.data import (
    Data,
    check_result,
    encode_predictors,
    read_matrix,
    read_predictor,
    read_predictors,
    read_response,
)
from sssuperpca.r._superpc.training import SuperpcFit


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Result):
    """Numeric fields of R's `lm`, with one column per response if there are several."""

    coefficients: pd.Series | pd.DataFrame
    residuals: Floats
    rank: int
    df_residual: int
    _design: Floats

    def keys(self) -> list[str]:
        return [*super().keys(), "fitted_values"]

    @property
    def res(self) -> Floats:
        """`residuals`, as superpc's help page abbreviates it."""
        return self.residuals

    @property
    def fitted_values(self) -> Floats:
        """The response minus `residuals`."""
        return self._design @ np.nan_to_num(self.coefficients.to_numpy())


@dataclass(frozen=True, eq=False, repr=False)
class CoxphFit(Result):
    """Numeric fields of R's `coxph`. `loglik` is evaluated at 0 and at the coefficients."""

    coefficients: pd.Series
    var: Floats
    loglik: Floats
    score: float
    wald_test: float
    linear_predictors: Floats
    residuals: Floats
    n: int
    nevent: int


@dataclass(frozen=True, eq=False, repr=False)
class SuperpcOutcomeFit(Result):
    """Result of `superpc_fit_to_outcome`."""

    results: CoxphFit | LinearFit
    teststat_table: pd.DataFrame
    coeftable: pd.DataFrame

    def __repr__(self) -> str:
        format_float = "{:.4g}".format
        test = self.teststat_table.to_string(index=False, float_format=format_float)
        return f"{self.coeftable.to_string(float_format=format_float)}\n\n{test}"


def superpc_fit_to_outcome(
    fit: SuperpcFit,
    data_test: Data,
    score: Any,
    competing_predictors: Any = None,
    print: bool = True,
    iter_max: int = 5,
) -> SuperpcOutcomeFit:
    """Fit a Cox or linear model of the outcome on predicted scores.

    Parameters
    ----------
    fit : SuperpcFit
        A result of `superpc_train`.
    data_test : dict
        Test data, with the keys of the training data.
    score : array-like of shape (n_samples,) or (n_samples, n_scores)
        Predictors, such as `v_pred` of `superpc_predict`.
    competing_predictors : dict or DataFrame, optional
        Covariates by name. String and categorical values are encoded as factors.
    print : bool, default=True
        Whether to print the result.
    iter_max : int, default=5
        Maximum number of Newton iterations of a Cox model.

    Returns
    -------
    SuperpcOutcomeFit
        `results`, with the numeric fields of R's `coxph` or `lm`; `teststat_table`, the global
        test; and `coeftable`, the coefficients. An aliased term is NaN.
    """
    outcome_type = check_result("fit", fit, SuperpcFit, "superpc_train").type
    response = read_response("data_test", data_test, outcome_type)
    max_iterations = check_integer("iter_max", iter_max, 1, 10_000)
    should_print = check_flag("print", print)
    scores = np.asarray(score).T if np.ndim(score) == 2 else [score]
    n_samples = len(response)
    predictors = {
        f"score_{number}": read_predictor("score", values, n_samples)
        for number, values in enumerate(scores, 1)
    }
    competing = (
        {} if competing_predictors is None else read_predictors(competing_predictors, n_samples)
    )
    if duplicates := predictors.keys() & competing:
        raise ValueError(
            f"Rename {format_items(duplicates)} in competing_predictors: it names a score."
        )
    columns = encode_predictors(predictors | competing)
    if isinstance(response, Survival):
        result = _fit_cox_model(columns, response, max_iterations)
    elif max_iterations != 5:
        raise ValueError(f"iter_max applies only to a survival outcome; got {iter_max!r}.")
    else:
        result = _fit_linear_model(columns, response.y)
    if should_print:
        sys.stdout.write(f"{result!r}\n")
    return result


def _stack_columns(columns: dict[str, Floats], n_samples: int) -> Floats:
    return np.reshape(list(columns.values()), (-1, n_samples)).T


def _fit_cox_model(
    columns: dict[str, Floats], response: Survival, max_iterations: int
) -> SuperpcOutcomeFit:
    check_has_comparable_pairs(response.outcome)
    X = _stack_columns(columns, len(response))
    names = list(columns)
    fit = fit_cox(X, response.sets, max_iterations=max_iterations)
    coef = np.where(fit.aliased, np.nan, fit.coef)
    standard_errors = fit.standard_errors
    is_estimable = ~fit.aliased
    # coxph leaves a column of -1, 0 and 1 uncentred.
    predictor = (X - np.where(np.isin(X, (-1, 0, 1)).all(axis=0), 0, fit.center)) @ fit.coef
    model = CoxphFit(
        coefficients=pd.Series(coef, names),
        var=fit.covariance,
        loglik=np.array([fit.null_log_likelihood, fit.log_likelihood]),
        score=fit.score_test,
        wald_test=float(
            coef[is_estimable]
            @ np.linalg.solve(fit.covariance[is_estimable][:, is_estimable], coef[is_estimable])
        ),
        linear_predictors=predictor,
        residuals=compute_cox_residuals(predictor, response.sets).martingale,
        n=len(response),
        nevent=response.outcome.n_events,
    )
    if fit.diverging.any():
        warnings.warn(
            f"The coefficient of {format_items(select_names(names, fit.diverging))} did not "
            f"converge in iter_max = {max_iterations} iterations. It may be infinite.",
            FitWarning,
            stacklevel=3,
        )
    ratio = max(fit.likelihood_ratio, 0)
    df = np.count_nonzero(is_estimable)
    z = coef / standard_errors
    test = {"test statistic": ratio, "df": df, "p-value": chdtrc(df, ratio)}
    with np.errstate(over="ignore"):
        table = {"coef": coef, "exp(coef)": np.exp(coef), "se(coef)": standard_errors, "z": z}
    table["Pr(>|z|)"] = 2 * ndtr(-np.abs(z))
    return SuperpcOutcomeFit(model, pd.DataFrame([test]), pd.DataFrame(table, names))


def _fit_least_squares(columns: dict[str, Floats], y: Floats) -> tuple[LinearFit, LeastSquares]:
    names = ["(Intercept)", *columns]
    X = np.c_[np.ones(len(y)), _stack_columns(columns, len(y))]
    fit = LeastSquares.fit(X, y)
    table = pd.Series(fit.coef, names) if y.ndim == 1 else pd.DataFrame(fit.coef, names)
    return LinearFit(table, fit.residuals, fit.rank, len(y) - fit.rank, X), fit


def _fit_linear_model(columns: dict[str, Floats], y: Floats) -> SuperpcOutcomeFit:
    model, fit = _fit_least_squares(columns, y)
    df1 = model.rank - 1
    df2 = model.df_residual
    residual_sum_of_squares = fit.residuals @ fit.residuals
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = residual_sum_of_squares / df2 if df2 else np.nan
        standard_errors = np.sqrt(variance * fit.unit_variances)
        ratio = np.divide(len(y) * y.var() - residual_sum_of_squares, df1 * variance)
        t = fit.coef / standard_errors
    test = {"test statistic": ratio, "df1": df1, "df2": df2, "p-value": fdtrc(df1, df2, ratio)}
    table = {"Estimate": fit.coef, "Std. Error": standard_errors, "t value": t}
    table["Pr(>|t|)"] = 2 * stdtr(df2, -np.abs(t))
    coeftable = pd.DataFrame(table, model.coefficients.index)
    return SuperpcOutcomeFit(model, pd.DataFrame([test]), coeftable)


def superpc_decorrelate(x: Any, competing_predictors: Any) -> LinearFit:
    """Regress each feature on competing predictors.

    Parameters
    ----------
    x : array-like of shape (n_features, n_samples)
        Feature matrix.
    competing_predictors : dict or DataFrame
        Covariates by name. String and categorical values are encoded as factors.

    Returns
    -------
    LinearFit
        `coefficients`, `residuals` (also `res`), `fitted_values`, `rank` and `df_residual`, as in
        R's `lm`. `residuals.T` is the decorrelated `x`.
    """
    X = read_matrix("x", x)
    return _fit_least_squares(encode_predictors(read_predictors(competing_predictors, len(X))), X)[
        0
    ]
