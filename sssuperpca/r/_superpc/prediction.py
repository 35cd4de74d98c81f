"""Ports of `superpc.predict` and `superpc.lrtest.curv`."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sssuperpca._utils.types import Floats, Mask
from sssuperpca._utils.validation import (
    FitWarning,
    check_choice,
    check_integer,
    check_number,
    check_vector,
    convert_to_floats,
)
from sssuperpca.core.superpc.components import Components, compute_supervised_components
from sssuperpca.core.superpc.responses import Regression, Response
from sssuperpca.core.superpc.tuning import compute_held_out_curve
from sssuperpca.r._result import Result
from sssuperpca.r._superpc.data import Data, read_new_features, read_response
from sssuperpca.r._superpc.training import MAX_COMPONENTS, MAX_GRID_SIZE, SuperpcFit, read_fit

MAX_CLASSES = 10


@dataclass(frozen=True, eq=False, repr=False)
class SuperpcPrediction(Result):
    """Result of `superpc_predict`."""

    v_pred: NDArray[Any]
    u: Floats
    d: Floats
    which_features: Mask
    v_pred_1df: NDArray[Any]
    n_components: int
    coef: Floats
    prediction_type: str


@dataclass(frozen=True, eq=False, repr=False)
class SuperpcCurve(Result):
    """Result of `superpc_lrtest_curv`."""

    lrtest: Floats
    threshold: Floats
    num_features: NDArray[np.intp]
    type: str
    _n_components: int


def superpc_predict(
    object: SuperpcFit,
    data: Data,
    newdata: Data,
    threshold: float,
    n_components: int = 3,
    prediction_type: str = "continuous",
    n_class: int = 2,
) -> SuperpcPrediction:
    """Compute the supervised principal components of new samples.

    Each component's sign is chosen so that it increases with the risk, or with the response of a
    regression.

    Parameters
    ----------
    object : SuperpcFit
        A result of `superpc_train`.
    data : dict
        Training data: "x" of shape (n_features, n_samples), "y", and for a survival outcome
        "censoring_status" (1 for an event).
    newdata : dict
        New data, with "x" of shape (n_features, n_new_samples).
    threshold : float
        Minimum absolute score of a retained feature.
    n_components : int, default=3
        Number of principal components, at most 5.
    prediction_type : {"continuous", "discrete", "nonzero"}, default="continuous"
        Return component values, classes 1 to `n_class`, or (in `v_pred`) the indices of the
        retained features.
    n_class : int, default=2
        Number of classes of a discrete prediction, cut at the training quantiles.

    Returns
    -------
    SuperpcPrediction
        `v_pred`, of shape (n_new_samples, n_components); `v_pred_1df`, their sum weighted by
        `coef`, which for a regression starts with the intercept; the loadings `u`, of shape
        (n_retained, n_components); the singular values `d`; the mask of retained features
        `which_features`; `n_components` and `prediction_type`.
    """
    X, response = read_fit("object", object, data)
    X_new = read_new_features("newdata", newdata, data, X.shape[1])
    prediction_type = check_choice(
        "prediction_type", prediction_type, ("continuous", "discrete", "nonzero")
    )
    class_count = check_class_count(prediction_type, n_class)
    components = fit_components(X, response, object.feature_scores, threshold, n_components)
    training_values = components.compute_weighted_means(X)
    new_values = components.compute_weighted_means(X_new)
    coef = response.fit_coefficients(training_values)
    combined = assign_classes(new_values @ coef, training_values @ coef, class_count)
    return SuperpcPrediction(
        v_pred=(
            np.flatnonzero(components.kept)
            if prediction_type == "nonzero"
            else assign_classes(new_values.T, training_values.T, class_count).T
        ),
        u=components.loadings,
        d=components.singular_values,
        which_features=components.kept,
        v_pred_1df=combined,
        n_components=n_components,
        coef=np.append(response.y.mean(), coef) if isinstance(response, Regression) else coef,
        prediction_type=prediction_type,
    )


def fit_components(
    X: Floats, response: Response, scores: Floats, threshold: float, n_components: int
) -> Components:
    kept = np.abs(scores) >= check_number("threshold", threshold, 0)
    n_components = check_integer("n_components", n_components, 1, MAX_COMPONENTS)
    components = compute_supervised_components(X, kept, n_components, response)
    if not (n_available := len(components.singular_values)):
        raise ValueError(
            f"threshold = {threshold:g} keeps no feature that varies. The largest absolute score "
            f"is {np.abs(scores).max():.6g}."
        )
    if n_available < n_components:
        message = (
            f"The features kept at this threshold span {n_available} components, "
            f"not {n_components}."
        )
        warnings.warn(message, FitWarning, stacklevel=3)
    return components


def check_class_count(prediction_type: str, n_class: int) -> int | None:
    """Return the number of classes, or None for continuous predictions."""
    if prediction_type == "discrete":
        return check_integer("n_class", n_class, 2, MAX_CLASSES)
    if n_class != 2:
        raise ValueError(f"n_class applies only to prediction_type='discrete'; got {n_class!r}.")
    return None


def assign_classes(new_values: Floats, training_values: Floats, n_class: int | None) -> Floats:
    """Assign classes from 1 by the training quantiles along the last axis; NaN is preserved."""
    if n_class is None:
        return new_values
    cuts = np.quantile(training_values, np.arange(1, n_class) / n_class, axis=-1, keepdims=True)
    return np.where(np.isnan(new_values), np.nan, 1 + (new_values > cuts).sum(axis=0))


def check_grid_values(name: str, values: ArrayLike) -> Floats:
    """Validate a grid of thresholds or shrinkages."""
    grid = check_vector(name, np.atleast_1d(convert_to_floats(name, values)))
    if not 0 < len(grid) <= MAX_GRID_SIZE or grid.min() < 0:
        raise ValueError(f"{name} must hold 1 to {MAX_GRID_SIZE:,} values, none of them negative.")
    return grid


def superpc_lrtest_curv(
    object: SuperpcFit,
    data: Data,
    newdata: Data,
    n_components: int = 1,
    threshold: ArrayLike | None = None,
    n_threshold: int = 20,
) -> SuperpcCurve:
    """Compute the likelihood ratio or F statistic on test data, for each threshold.

    Parameters
    ----------
    object : SuperpcFit
        A result of `superpc_train`.
    data : dict
        Training data: "x" of shape (n_features, n_samples), "y", and for a survival outcome
        "censoring_status" (1 for an event).
    newdata : dict
        Test data, with the keys of the training data.
    n_components : int, default=1
        Number of principal components, at most 5.
    threshold : array-like, optional
        Thresholds. By default they are evenly spaced from 0 to the second largest absolute score.
    n_threshold : int, default=20
        Number of default thresholds.

    Returns
    -------
    SuperpcCurve
        `threshold`; for each, the statistic `lrtest` and the number of retained features
        `num_features`; and `type`.
    """
    X, response = read_fit("object", object, data)
    X_new = read_new_features("newdata", newdata, data, X.shape[1])
    response_new = read_response("newdata", newdata, object.type, len(X_new))
    n_components = check_integer("n_components", n_components, 1, MAX_COMPONENTS)
    scores = object.feature_scores
    n_threshold = check_integer("n_threshold", n_threshold, 1, MAX_GRID_SIZE)
    if threshold is None:
        grid = np.linspace(0, np.sort(np.abs(scores))[-2:][0], n_threshold)
    elif n_threshold not in (20, len(grid := check_grid_values("threshold", threshold))):
        raise ValueError(f"n_threshold is {n_threshold}, but threshold holds {len(grid)} values.")
    sizes, statistics = compute_held_out_curve(
        X, response, X_new, response_new, scores, grid, n_components
    )
    return SuperpcCurve(statistics, grid, sizes, object.type, n_components)
