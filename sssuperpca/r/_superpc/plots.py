"""Ports of superpc's five plots. matplotlib is imported on first use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import sssuperpca
from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import check_choice, check_flag, check_number, check_vector
from sssuperpca.core.superpc.responses import Survival
from sssuperpca.core.survival.curves import estimate_survival_curve
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.r._arguments import check_unsupported_arguments
from sssuperpca.r._superpc.data import (
    Data,
    check_result,
    has_status,
    read_predictors,
    read_response,
)
from sssuperpca.r._superpc.linear import superpc_fit_to_outcome
from sssuperpca.r._superpc.prediction import SuperpcCurve, superpc_predict
from sssuperpca.r._superpc.reduction import SuperpcReduced, SuperpcReducedCV, superpc_predict_red
from sssuperpca.r._superpc.smoothing import smooth_curve
from sssuperpca.r._superpc.training import SuperpcCV, SuperpcFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STATISTIC_NAMES = {"survival": "likelihood ratio", "regression": "F"}


def superpc_plotcv(
    object: SuperpcCV,
    cv_type: str = "full",
    smooth: bool = True,
    smooth_df: float | None = 10,
    *,
    ax: Axes | None = None,
    **unsupported: Any,
) -> Axes:
    """Plot the cross-validated statistic against the threshold.

    Parameters
    ----------
    object : SuperpcCV
        A result of `superpc_cv`.
    cv_type : {"full", "preval"}, default="full"
        Plot the mean over the folds, or the pre-validated statistic.
    smooth : bool, default=True
        Whether to smooth the "preval" curves with a cubic spline.
    smooth_df : float or None, default=10
        Degrees of freedom of the spline. None selects them by generalised cross-validation.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default a new figure is created.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    check_unsupported_arguments("superpc_plotcv", unsupported)
    cv = check_result("object", object, SuperpcCV, "superpc_cv")
    is_full_cv = check_choice("cv_type", cv_type, ("full", "preval")) == "full"
    if not (cv.compute_fullcv if is_full_cv else cv.compute_preval):
        raise ValueError(f"cv_type is {cv_type!r}, but superpc_cv did not compute it.")
    should_smooth = check_flag("smooth", smooth) and not is_full_cv
    if smooth_df != 10 and not should_smooth:
        raise ValueError("smooth_df applies only with cv_type='preval' and smooth=True.")
    values, limits = (
        (cv.scor, (cv.scor_lower, cv.scor_upper)) if is_full_cv else (cv.scor_preval, None)
    )
    if should_smooth:
        df = None if smooth_df is None else check_number("smooth_df", smooth_df, 2, above=True)
        values = np.array([smooth_curve(cv.thresholds, curve, df) for curve in values])
    return sssuperpca.plot.statistic_curves(
        cv.thresholds, values, limits=limits, statistic=STATISTIC_NAMES[cv.type], ax=ax
    )


def superpc_plot_lrtest(
    object_lrtestcurv: SuperpcCurve, *, ax: Axes | None = None, **unsupported: Any
) -> Axes:
    """Plot the test statistic against the threshold.

    Parameters
    ----------
    object_lrtestcurv : SuperpcCurve
        A result of `superpc_lrtest_curv`.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default a new figure is created.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    check_unsupported_arguments("superpc_plot_lrtest", unsupported)
    curve = check_result(
        "object_lrtestcurv", object_lrtestcurv, SuperpcCurve, "superpc_lrtest_curv"
    )
    return sssuperpca.plot.statistic_curves(
        curve.threshold,
        [curve.lrtest],
        n_components=[curve._n_components],
        statistic=STATISTIC_NAMES[curve.type],
        ax=ax,
    )


def superpc_plotred_lrtest(
    object_lrtestred: SuperpcReduced | SuperpcReducedCV,
    *,
    ax: Axes | None = None,
    **unsupported: Any,
) -> Axes:
    """Plot the statistic and feature count of reduced predictors against the shrinkage.

    Parameters
    ----------
    object_lrtestred : SuperpcReduced or SuperpcReducedCV
        A result of `superpc_predict_red` or `superpc_predict_red_cv`.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default a new figure is created.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    check_unsupported_arguments("superpc_plotred_lrtest", unsupported)
    result = object_lrtestred
    limits = None
    if isinstance(result, SuperpcReducedCV):
        limits = (result.lrtest_reduced_lower.T, result.lrtest_reduced_upper.T)
    else:
        function_names = "superpc_predict_red or superpc_predict_red_cv"
        check_result("object_lrtestred", result, SuperpcReduced, function_names)
    return sssuperpca.plot.statistic_curves(
        result.shrinkages,
        result.lrtest_reduced.T,
        limits=limits,
        n_features=result.num_features.T,
        xlabel="Shrinkage",
        statistic=STATISTIC_NAMES[result.type],
        ax=ax,
    )


def superpc_predictionplot(
    train_obj: SuperpcFit,
    data: Data,
    data_test: Data,
    threshold: float,
    n_components: int = 3,
    n_class: int = 2,
    shrinkage: float | None = None,
    *,
    ax: Axes | Sequence[Axes] | None = None,
    **unsupported: Any,
) -> list[Axes]:
    """Plot the outcomes of the test samples against their predictions.

    A survival outcome gives Kaplan-Meier curves by class: one panel per component, and one for
    their combination if there are several. A regression gives one scatter plot.

    Parameters
    ----------
    train_obj : SuperpcFit
        A result of `superpc_train`.
    data : dict
        Training data: "x" of shape (n_features, n_samples), "y", and for a survival outcome
        "censoring_status" (1 for an event).
    data_test : dict
        Test data, with the keys of the training data.
    threshold : float
        Minimum absolute score of a retained feature.
    n_components : int, default=3
        Number of principal components, at most 5.
    n_class : int, default=2
        Number of classes of a discrete prediction, cut at the training quantiles.
    shrinkage : float, optional
        Plot the reduced predictors at this shrinkage instead of the full components.
    ax : matplotlib.axes.Axes or sequence of them, optional
        One axes per panel. By default a new figure is created.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    list of matplotlib.axes.Axes
        The panels.
    """
    check_unsupported_arguments("superpc_predictionplot", unsupported)
    outcome_type = check_result("train_obj", train_obj, SuperpcFit, "superpc_train").type
    response = read_response("data_test", data_test, outcome_type)
    arguments = (train_obj, data, data_test, threshold, n_components)
    prediction_type = "discrete" if isinstance(response, Survival) else "continuous"
    if shrinkage is None:
        full = superpc_predict(*arguments, prediction_type, n_class)
        by_component = full.v_pred
        combined = full.v_pred_1df
    else:
        shrinkages = [check_number("shrinkage", shrinkage, 0)]
        reduced = superpc_predict_red(
            *arguments, 1, shrinkages, False, "both", prediction_type, n_class
        )
        by_component = reduced.v_test[0]
        combined = reduced.v_test_1df[0]
        if np.isnan(combined).any():
            raise ValueError(f"shrinkage = {shrinkage:g} leaves a component without features.")

    def format_title(name: str, score: Any) -> str:
        test = superpc_fit_to_outcome(train_obj, data_test, score, print=False).teststat_table
        value, p_value = test.loc[0, ["test statistic", "p-value"]]
        return f"{name}: {STATISTIC_NAMES[outcome_type]} {value:.3g}, p = {p_value:.2g}"

    if not isinstance(response, Survival):
        title = format_title("Combined predictor", combined)
        return sssuperpca.plot.prediction_panels(response.y, {title: combined}, ax=ax)
    scores = {f"Component {number}": classes for number, classes in enumerate(by_component.T, 1)}
    scores |= {"Combined predictor": combined} if len(scores) > 1 else {}
    panels = {name: _label_classes(classes, n_class) for name, classes in scores.items()}
    panels = {format_title(name, classes): classes for name, classes in panels.items()}
    return sssuperpca.plot.prediction_panels(response.outcome.to_array(), panels, ax=ax)


def _label_classes(classes: Floats, n_class: int) -> pd.Categorical:
    middle = ["medium"] if n_class == 3 else [f"class {number}" for number in range(2, n_class)]
    names = [f"{level} score" for level in ("low", *middle, "high")]
    return pd.Categorical.from_codes(classes.astype(np.intp) - 1, names).remove_unused_categories()


def superpc_rainbowplot(
    data: Data,
    pred: ArrayLike,
    sample_labels: Sequence[Any] | None = None,
    competing_predictors: Any = None,
    *,
    ax: Axes | None = None,
    **unsupported: Any,
) -> Axes:
    """Plot colour bands of the outcome, the score and covariates, ordered by score.

    A censored time is shown as its conditional expectation under the Kaplan-Meier curve.

    Parameters
    ----------
    data : dict
        "y", and for a survival outcome "censoring_status".
    pred : array-like of shape (n_samples,)
        Predicted score of each sample.
    sample_labels : sequence, optional
        Label of each sample.
    competing_predictors : dict or DataFrame, optional
        Covariates by name. String and categorical values are encoded as factors.
    ax : matplotlib.axes.Axes, optional
        Axes to draw on. By default a new figure is created.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.
    """
    check_unsupported_arguments("superpc_rainbowplot", unsupported)
    response = read_response("data", data, "survival" if has_status(data) else "regression")
    n_samples = len(response)
    score = check_vector("pred", np.squeeze(pred), n_samples)
    if isinstance(response, Survival):
        bands: list[tuple[str, Any]] = [("survival", _impute_censored_times(response.outcome))]
    else:
        bands = [("outcome", response.y)]
    bands.append(("supervised PC", score))
    if competing_predictors is not None:
        bands += read_predictors(competing_predictors, n_samples).items()
    if sample_labels is not None and len(sample_labels) != n_samples:
        raise ValueError(
            f"sample_labels has {len(sample_labels):,} values, for {n_samples:,} samples."
        )
    table = pd.concat([pd.Series(values, name=name) for name, values in bands], axis=1)
    table = table if sample_labels is None else table.set_axis(list(sample_labels))
    return sssuperpca.plot.rainbow(table.iloc[np.argsort(score, kind="stable")], ax=ax)


def _impute_censored_times(outcome: SurvivalTarget) -> Floats:
    """Replace each censored time C by E(T | T > C), restricted to the end of follow-up."""
    curve = estimate_survival_curve(outcome)
    areas = np.append(curve.values[:-1] * np.diff(curve.times), 0)
    residual_life = np.cumsum(areas[::-1])[::-1] / np.maximum(curve.values, np.finfo(float).tiny)
    return outcome.time + ~outcome.event * residual_life[np.searchsorted(curve.times, outcome.time)]
