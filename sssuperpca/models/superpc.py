"""Supervised principal components, tuned by cross-validation."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from sssuperpca._utils.parallel import count_workers
from sssuperpca._utils.resampling import make_rng
from sssuperpca._utils.scaling import invert_nonzero, standardize_columns
from sssuperpca._utils.types import Floats, Seed, SurvArray
from sssuperpca._utils.validation import check_flag, check_integer, check_number
from sssuperpca.core.cox.recalibration import HeldOutScores, cross_fit_scores, fit_cox_baseline
from sssuperpca.core.superpc import SupervisedComponents, fit_supervised_pca
from sssuperpca.core.superpc.cross_fitting import fit_component_score
from sssuperpca.core.superpc.responses import Survival
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.models.base import (
    LinearSurvivalModel,
    SupervisedTransformerMixin,
    describe_training_data,
)
from sssuperpca.models.coxph import warn_if_diverging
from sssuperpca.models.diagnostics import warn_of_separation
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.summary import Summary, tabulate_coefficients
from sssuperpca.preprocessing.inputs import TrainingData

MAX_COMPONENTS = 100


class SupervisedPCA(SupervisedTransformerMixin, LinearSurvivalModel):
    """Bair's method: a Cox model on the principal components of the best-scoring features.

    Its survival curves are calibrated on held-out patients.

    Parameters
    ----------
    threshold : float or None
        Keep the features whose absolute Cox score reaches this. None tries 20 values.
    n_components : int or None
        None tries 1, 2 and 3. A model has no more components than its features' rank.
    standardize : bool
        Scale each column to unit variance first. Without it, as in R's superpc, the scores and
        the components depend on the columns' units.
    n_folds : int
        Folds in each of five repeats of the cross-validation; fewer if there are fewer events.
    random_state : int, generator or None
        Seeds the folds.
    n_jobs : int
        The number of folds fitted in parallel; -1 uses all cores. It does not change the result.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    coef_ : array, one value per column
        The Cox model's coefficients per unit of each column; 0 for those not kept.
    scores_, support_ : arrays, one value per column
        The Cox scores, and whether each column was kept.
    threshold_ : float
        The threshold in use.
    n_components_ : int
        The number of components in use.
    components_ : array, components x columns
        Weights per unit of each centred column, signed so that a component raises the risk.
    cv_results_ : DataFrame
        For each `threshold` and `n_components` tried: `n_features`, the geometric mean held-out
        likelihood ratio `statistic`, its `log_se`, and the `n_folds` that could give one.
    folds_ : list of arrays
        The rows that each fold held out. They are not saved.

    References
    ----------
    Bair, Hastie, Paul and Tibshirani (2006). Prediction by supervised principal components. Journal
    of the American Statistical Association 101, 119-137.

    Examples
    --------
    >>> from sssuperpca import SupervisedPCA
    >>> from sssuperpca.datasets import make_interactions
    >>> data = make_interactions(200, 10, random_state=0)
    >>> model = SupervisedPCA(n_components=2, random_state=0, n_jobs=1).fit(data.X, data.y)
    >>> model.transform(data.X).shape
    (200, 2)
    """

    _saved = ("scores_", "support_", "threshold_", "n_components_", "components_", "cv_results_")

    def __init__(
        self,
        threshold: float | None = None,
        n_components: int | None = None,
        *,
        standardize: bool = True,
        n_folds: int = 5,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.threshold = threshold
        self.n_components = n_components
        self.standardize = standardize
        self.n_folds = n_folds
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: SurvArray) -> Self:
        """Score the features, tune the parameters that are None, and fit the Cox model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features.
        y : structured array of shape (n_samples,)
            The survival target, from `Surv`.

        Returns
        -------
        self
            The fitted estimator.
        """
        parameters = self._check_parameters()
        should_standardize = check_flag("standardize", self.standardize)
        training = self._read_training(X, y)
        scaled = standardize_columns(training.X) if should_standardize else None
        values = training.X if scaled is None else scaled.values
        fit = fit_supervised_pca(values, training.outcome, **parameters)

        inverse_scale = np.ones(len(fit.coef)) if scaled is None else invert_nonzero(scaled.scale)
        self.coef_ = fit.coef * inverse_scale
        self.scores_ = fit.scores
        self.support_ = fit.kept
        self.threshold_ = fit.threshold
        self.n_components_ = fit.n_components
        self.components_ = np.zeros((fit.n_components, len(inverse_scale)))
        self.components_[:, fit.kept] = fit.components.loadings.T * inverse_scale[fit.kept]
        self.cv_results_ = pd.DataFrame(fit.cv_results)
        self.folds_ = fit.folds

        center = np.zeros(len(inverse_scale))
        center[fit.kept] = fit.components.center if scaled is None else scaled.center[fit.kept]
        baseline = None
        if self.coef_.any():
            held_out = self._cross_fit_scaled(values, training.outcome)
            baseline = fit_cox_baseline(held_out, values[:, fit.kept] @ fit.coef[fit.kept])
        model = RiskModel.build(training, self.coef_, center, baseline=baseline)
        notes = warn_if_diverging(fit.cox, _make_component_names(fit.n_components))
        notes += warn_of_separation(training, model)
        table = tabulate_coefficients(model.inputs.names, model.coef, model.scale)
        self.summary_ = _build_summary(training, fit, table, self.n_components, notes)
        self.risk_model_ = model
        return self

    def transform(self, X: Any) -> Floats:
        """Project `X` onto the components.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            The component scores, each with mean 0 on the training rows.
        """
        check_is_fitted(self)
        values = self.risk_model_.read_variables(X, type(self).__name__)
        return (values - self.risk_model_.center) @ self.components_[:, self.coef_ != 0].T

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the column names of the output of `transform`.

        Parameters
        ----------
        input_features : array-like of str, optional
            If given, it must equal the column names seen in `fit`.

        Returns
        -------
        ndarray of str
            "component_1", "component_2", and so on.
        """
        check_is_fitted(self)
        if input_features is not None:
            requested_names = list(input_features)
            fitted = getattr(self, "feature_names_in_", None)
            if len(requested_names) != self.n_features_in_ or (
                fitted is not None and requested_names != list(fitted)
            ):
                raise ValueError("input_features must name the columns that `fit` was given.")
        return np.array(_make_component_names(self.n_components_), dtype=object)

    def _cross_fit(self, X: Floats, outcome: SurvivalTarget) -> HeldOutScores:
        return self._cross_fit_scaled(
            standardize_columns(X).values if self.standardize else X, outcome
        )

    def _cross_fit_scaled(self, values: Floats, outcome: SurvivalTarget) -> HeldOutScores:
        """Held-out scores of models with the fitted numbers of features and components."""
        fit_score = partial(
            fit_component_score,
            values,
            Survival(outcome),
            feature_count=int(np.count_nonzero(self.support_)),
            component_count=self.n_components_,
        )
        return cross_fit_scores(fit_score, outcome, n_jobs=self.n_jobs)

    def _check_parameters(self) -> dict[str, Any]:
        threshold = self.threshold
        count = self.n_components
        count_workers(self.n_jobs)
        return {
            "threshold": None if threshold is None else check_number("threshold", threshold, 0),
            "n_components": (
                None if count is None else check_integer("n_components", count, 1, MAX_COMPONENTS)
            ),
            "n_folds": check_integer("n_folds", self.n_folds, 2),
            "rng": make_rng(self.random_state),
            "n_jobs": self.n_jobs,
            "progress": "Cross-validation" if check_flag("verbose", self.verbose) else None,
        }


def _make_component_names(count: int) -> list[str]:
    return [f"component_{k + 1}" for k in range(count)]


def _build_summary(
    training: TrainingData,
    fit: SupervisedComponents,
    coefficients: pd.DataFrame,
    requested_components: int | None,
    notes: list[str],
) -> Summary:
    facts = {
        **describe_training_data(training),
        "Kept": f"{np.count_nonzero(fit.kept):,}, with an absolute score of "
        f"{fit.threshold:.3g} or more",
        "Components": str(fit.n_components),
    }
    if not fit.n_components:
        notes.append("No feature varies among those at risk, so the model is Kaplan-Meier's.")
    elif requested_components is not None and fit.n_components < requested_components:
        notes.append(
            f"The kept features span fewer than the {requested_components} components asked for."
        )
    if fit.folds and fit.cv_results["n_folds"].any():
        facts["Tuned by"] = f"cross-validation, {len(fit.folds)} folds in all"
        notes.append(
            "The cross-validated statistic chose this model, so it does not measure its accuracy. "
            "Use `compare`, or patients held out from the fit."
        )
    elif fit.folds:
        notes.append("No fold could evaluate the candidates, so the first of them is used.")
    return Summary("Supervised principal components", facts, {"Coefficients": coefficients}, notes)
