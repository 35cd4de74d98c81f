"""Ports of `superpc.predict.red` and `superpc.predict.red.cv`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sssuperpca._utils.parallel import run_tasks
from sssuperpca._utils.types import Floats, Indices
from sssuperpca._utils.validation import check_choice, check_flag, check_integer, check_number
from sssuperpca.core.superpc.components import compute_supervised_components
from sssuperpca.core.superpc.reduced import ReducedPredictor
from sssuperpca.core.superpc.responses import Response
from sssuperpca.core.superpc.tuning import make_training_mask
from sssuperpca.r._result import Result
from sssuperpca.r._superpc.data import (
    Data,
    check_result,
    read_new_features,
    read_response,
    read_training_data,
)
from sssuperpca.r._superpc.prediction import (
    assign_classes,
    check_class_count,
    check_grid_values,
    fit_components,
)
from sssuperpca.r._superpc.training import (
    MAX_GRID_SIZE,
    SuperpcCV,
    SuperpcFit,
    compute_mean_and_bounds,
    read_fit,
)

SIGNS = {"both": 0, "pos": 1, "neg": -1}


@dataclass(frozen=True, eq=False, repr=False)
class SuperpcReduced(Result):
    """Result of `superpc_predict_red`."""

    shrinkages: Floats
    lrtest_reduced: Floats
    num_features: Indices
    feature_list: list[list[Indices]]
    import_: Floats
    v_test: Floats
    coef: Floats
    v_test_1df: Floats
    n_components: int
    sign_wt: str
    type: str

    def __getitem__(self, name: str) -> Any:
        return self.import_ if name == "import" else super().__getitem__(name)


@dataclass(frozen=True, eq=False, repr=False)
class SuperpcReducedCV(Result):
    """Result of `superpc_predict_red_cv`."""

    shrinkages: Floats
    lrtest_reduced: Floats
    lrtest_reduced_lower: Floats
    lrtest_reduced_upper: Floats
    n_components: int
    num_features: Indices
    sign_wt: str
    import_cv: Floats
    type: str


def superpc_predict_red(
    fit: SuperpcFit,
    data: Data,
    data_test: Data,
    threshold: float,
    n_components: int = 3,
    n_shrinkage: int = 20,
    shrinkages: ArrayLike | None = None,
    compute_lrtest: bool = True,
    sign_wt: str = "both",
    prediction_type: str = "continuous",
    n_class: int = 2,
) -> SuperpcReduced:
    """Approximate each component with fewer features, by soft-thresholding their importance.

    Parameters
    ----------
    fit : SuperpcFit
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
    n_shrinkage : int, default=20
        Number of default shrinkages.
    shrinkages : array-like, optional
        Amounts of soft-thresholding, instead of the default grid.
    compute_lrtest : bool, default=True
        Whether to compute test statistics. If False, `data_test` needs only "x".
    sign_wt : {"both", "pos", "neg"}, default="both"
        Keep all feature weights, or only the positive or the negative ones.
    prediction_type : {"continuous", "discrete"}, default="continuous"
        Return predictor values, or classes 1 to `n_class`.
    n_class : int, default=2
        Number of classes of a discrete prediction, cut at the training quantiles.

    Returns
    -------
    SuperpcReduced
        `shrinkages`. By shrinkage and component: the statistic `lrtest_reduced`, `num_features` and
        the feature indices `feature_list`. The importance `import_` (also `["import"]`), of shape
        (n_features, n_components). The predictions `v_test`, of shape (n_shrinkage, n_test_samples,
        n_components), and `v_test_1df`, their combination by `coef`; they are NaN where no feature
        remains. Also `n_components`, `sign_wt` and `type`.
    """
    X, response = read_fit("fit", fit, data)
    X_new = read_new_features("data_test", data_test, data, X.shape[1])
    sign = SIGNS[check_choice("sign_wt", sign_wt, SIGNS)]
    prediction_type = check_choice("prediction_type", prediction_type, ("continuous", "discrete"))
    class_count = check_class_count(prediction_type, n_class)
    components = fit_components(X, response, fit.feature_scores, threshold, n_components)
    reduced = ReducedPredictor.from_components(components, X)
    coef = response.fit_coefficients(components.compute_weighted_means(X))
    grid = _make_shrinkages(reduced, n_shrinkage, shrinkages)
    weights = reduced.compute_weights(grid, sign)
    new_values = reduced.predict(X_new, weights)
    training_values = new_values if class_count is None else reduced.predict(X, weights)
    predictions = assign_classes(new_values, training_values, class_count)
    statistics = np.full(weights.shape[:2], np.nan)
    if check_flag("compute_lrtest", compute_lrtest):
        response_new = read_response("data_test", data_test, fit.type, len(X_new))
        statistics = _compute_statistics(response_new, predictions, class_count)
    kept = np.flatnonzero(components.kept)
    importance = np.zeros((X.shape[1], len(coef)))
    importance[kept] = reduced.importance
    return SuperpcReduced(
        shrinkages=grid,
        lrtest_reduced=statistics,
        num_features=np.count_nonzero(weights, axis=2),
        feature_list=[
            [kept[weight != 0] for weight in shrinkage_weights] for shrinkage_weights in weights
        ],
        import_=importance,
        v_test=predictions.mT,
        coef=coef,
        v_test_1df=assign_classes(
            coef @ new_values / len(coef), coef @ training_values / len(coef), class_count
        ),
        n_components=len(coef),
        sign_wt=sign_wt,
        type=fit.type,
    )


def _make_shrinkages(
    reduced: ReducedPredictor, n_shrinkage: int, shrinkages: ArrayLike | None
) -> Floats:
    n_shrinkage = check_integer("n_shrinkage", n_shrinkage, 1, MAX_GRID_SIZE)
    grid = (
        reduced.make_shrinkage_grid(n_shrinkage)
        if shrinkages is None
        else check_grid_values("shrinkages", shrinkages)
    )
    if n_shrinkage not in (20, len(grid)):
        raise ValueError(f"n_shrinkage is {n_shrinkage}, but shrinkages holds {len(grid)} values.")
    return grid


def _compute_statistics(response: Response, predictions: Floats, n_class: int | None) -> Floats:
    """Compute test statistics. As in R, classes are factors except in the one-component model."""
    if n_class is None:
        return response.compute_statistics(predictions)
    classes = predictions[:, :, np.newaxis]
    indicators = np.where(
        np.isnan(classes), np.nan, classes == np.arange(2, n_class + 1)[:, np.newaxis]
    )
    statistics = response.compute_statistics(indicators.reshape(len(indicators), -1, len(response)))
    first_component = response.compute_statistics(predictions[:, :1])
    return np.hstack([first_component, statistics[:, 2 * n_class - 3 :: n_class - 1]])


def superpc_predict_red_cv(
    fitred: SuperpcReduced,
    fitcv: SuperpcCV,
    data: Data,
    threshold: float,
    sign_wt: str = "both",
    *,
    n_jobs: int | None = -1,
) -> SuperpcReducedCV:
    """Cross-validate reduced predictors.

    Parameters
    ----------
    fitred : SuperpcReduced
        A result of `superpc_predict_red`, which provides the shrinkages.
    fitcv : SuperpcCV
        A result of `superpc_cv`, which provides the folds.
    data : dict
        Training data: "x" of shape (n_features, n_samples), "y", and for a survival outcome
        "censoring_status" (1 for an event).
    threshold : float
        Minimum absolute score of a retained feature.
    sign_wt : {"both", "pos", "neg"}, default="both"
        Keep all feature weights, or only the positive or the negative ones.
    n_jobs : int or None, default=-1
        Number of threads; -1 uses all cores.

    Returns
    -------
    SuperpcReducedCV
        By shrinkage and component: `lrtest_reduced`, the geometric mean of the held-out statistic;
        `lrtest_reduced_lower` and `lrtest_reduced_upper`, at one standard error; and
        `num_features`. The importance `import_cv`, of shape (n_features, n_fold, n_components).
        Also `shrinkages`, `n_components`, `sign_wt` and `type`.
    """
    check_result("fitred", fitred, SuperpcReduced, "superpc_predict_red")
    check_result("fitcv", fitcv, SuperpcCV, "superpc_cv")
    X, response = read_training_data(data, fitred.type, len(fitred.import_))
    if (len(fitcv.v_preval), len(fitcv.featurescores_folds), fitcv.type) != (*X.shape, fitred.type):
        raise ValueError("fitcv was made from other data than fitred and data.")
    threshold = check_number("threshold", threshold, 0)
    n_components = fitred.n_components
    sign = SIGNS[check_choice("sign_wt", sign_wt, SIGNS)]

    importance = np.zeros((len(fitcv.folds), n_components, X.shape[1]))
    statistics = np.full((len(fitcv.folds), len(fitred.shrinkages), n_components), np.nan)

    def run_fold(fold: int) -> tuple[Indices, Floats, Floats]:
        held_out = fitcv.folds[fold]
        kept = np.flatnonzero(np.abs(fitcv.featurescores_folds[:, fold]) >= threshold)
        return kept, *_reduce_on_fold(held_out, X[:, kept], response, fitred, sign)

    for fold, (kept, fold_importance, fold_statistics) in enumerate(
        run_tasks(run_fold, range(fitcv.n_fold), n_jobs)
    ):
        importance[fold][: len(fold_importance), kept] = fold_importance
        statistics[fold, :, : len(fold_importance)] = fold_statistics
    return SuperpcReducedCV(
        fitred.shrinkages,
        *compute_mean_and_bounds(statistics),
        n_components=n_components,
        num_features=fitred.num_features,
        sign_wt=sign_wt,
        import_cv=importance.transpose(2, 0, 1),
        type=fitred.type,
    )


def _reduce_on_fold(
    held_out: Indices, X: Floats, response: Response, fitred: SuperpcReduced, sign: int
) -> tuple[Floats, Floats]:
    """Return the importance (components x features) and held-out statistics of one fold."""
    train = make_training_mask(len(X), held_out)
    all_features = np.ones(X.shape[1], dtype=np.bool_)
    X_train = X[train]
    components = compute_supervised_components(
        X_train, all_features, fitred.n_components, response[train]
    )
    reduced = ReducedPredictor.from_components(components, X_train)
    new_values = reduced.predict(X[held_out], reduced.compute_weights(fitred.shrinkages, sign))
    return reduced.importance.T, response.compute_statistics(new_values, held_out)
