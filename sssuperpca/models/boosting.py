"""Component-wise linear boosting as an estimator."""

from typing import Any, Self

import numpy as np

from sssuperpca._utils.types import Floats, Mask, SurvArray
from sssuperpca._utils.validation import check_integer, check_number, format_items
from sssuperpca.core.boosting.base_learners import LinearBaseLearners
from sssuperpca.core.boosting.base_loss import InBagLoss, Loss
from sssuperpca.core.boosting.booster import MAX_STEPS, Booster
from sssuperpca.core.boosting.losses import SURVIVAL_LOSSES, ConcordanceLoss, make_survival_loss
from sssuperpca.core.boosting.path import BoostingPath
from sssuperpca.core.cox.baselines import Baseline, ParametricBaseline
from sssuperpca.core.cox.recalibration import (
    FOLD_COUNT,
    HeldOutScores,
    cross_fit_scores,
    fit_cox_baseline,
    fit_parametric_baseline,
    make_training_masks,
)
from sssuperpca.core.selection.stability import BoostingSelector, Selector
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.models.base import LinearSurvivalModel, describe_training_data
from sssuperpca.models.diagnostics import warn_of_separation
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.summary import Summary, tabulate_coefficients
from sssuperpca.preprocessing.inputs import TrainingData

# Above this many rows x columns x steps, calibration uses two folds, which together cost one fit.
MAX_FIVE_FOLD_WORK = 10**9


class ComponentwiseBoosting(LinearSurvivalModel):
    """Linear gradient boosting that updates one coefficient per step, as mboost's `glmboost` does.

    Its survival curves are calibrated on held-out patients.

    Parameters
    ----------
    loss : {"cindex", "cox", "weibull", "loglogistic", "lognormal"} or Loss, default="cindex"
        Uno's concordance index, smoothed; the Cox partial likelihood; or an
        accelerated-failure-time likelihood, under which `predict` is minus the log time.
        A `Loss` instance supplies a loss of your own; a saved model keeps its predictions
        and the class name, and raises on a refit until `loss` is set again.
    n_steps : int, default=100
        The number of steps. Fewer give a sparser model with more shrinkage.
    learning_rate : "auto" or float in (0, 1000], default="auto"
        "auto" is 0.1, times max(1, rows / 100) under the "cindex" loss.
    sigma : float, default=0.1
        The width of the logistic function that smooths the concordance index.

    Attributes
    ----------
    coef_ : ndarray
        One coefficient per column.
    path_ : ndarray of int
        The index of the column selected at each step. It ends early if the gradient vanishes.
    changes_ : ndarray
        The change of that column's coefficient at each step.
    scale_ : float
        The scale of log time; only under the accelerated-failure-time losses.

    References
    ----------
    Bühlmann, P. and Hothorn, T. (2007). Boosting algorithms: regularization, prediction and
    model fitting. Statistical Science 22, 477-505.

    Mayr, A. and Schmid, M. (2014). Boosting the concordance index for survival data: a unified
    framework to derive and evaluate biomarker combinations. PLoS ONE 9, e84483.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import ComponentwiseBoosting, Surv
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 30))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 3])), rng.random(200) < 0.8)
    >>> model = ComponentwiseBoosting(loss="cox", n_steps=50).fit(X, y)
    >>> int(model.coef_.argmax())
    3
    """

    _saved = ("path_", "changes_", "scale_")

    def __init__(
        self,
        loss: str | Loss = "cindex",
        n_steps: int = 100,
        learning_rate: float | str = "auto",
        sigma: float = 0.1,
    ) -> None:
        self.loss = loss
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.sigma = sigma

    def fit(self, X: Any, y: SurvArray) -> Self:
        """Take `n_steps` boosting steps.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features.
        y : structured array
            The outcome, from `Surv`.

        Returns
        -------
        self
            The fitted estimator.
        """
        loss = self._make_loss()
        rate = check_learning_rate(self.learning_rate)
        step_count = check_integer("n_steps", self.n_steps, 0, MAX_STEPS)
        training = self._read_training(X, y)
        row_count, column_count = training.X.shape
        loss.check_response(training.outcome, row_count)
        rate = rate or loss.compute_default_learning_rate(row_count)

        center = training.X.mean(axis=0)
        in_bag = loss.bind_response(training.outcome)
        path = run_boosting(training.X, center, in_bag, rate, step_count)
        self.path_ = path.columns
        self.changes_ = loss.risk_sign * path.changes
        self.coef_ = np.bincount(self.path_, self.changes_, column_count).astype(np.float64)

        selected = np.flatnonzero(self.coef_)
        score = (training.X[:, selected] - center[selected]) @ self.coef_[selected]
        intercept = 0.0
        if loss.distribution is not None:
            location, self.scale_ = in_bag.fit_intercept_and_scale(-score)
            intercept = -location
        baseline = self._fit_baseline(training, loss.distribution, score, intercept)
        self.risk_model_ = RiskModel.build(
            training, self.coef_, center, intercept=intercept, baseline=baseline
        )
        self.summary_ = self._build_summary(training, loss, rate)
        self.summary_.notes.extend(warn_of_separation(training, self.risk_model_))
        return self

    def selector(self, X: Floats, outcome: SurvivalTarget) -> Selector:
        """Make the selector for `StabilitySelection`. It runs to q features, not to `n_steps`.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            The preprocessed features.
        outcome : SurvivalTarget
            The validated outcome.

        Returns
        -------
        callable
            Maps a mask of in-bag rows and a selection limit to columns in their order of entry.
        """
        loss = self._make_loss()
        loss.check_response(outcome, len(X))
        rate = check_learning_rate(self.learning_rate)
        return BoostingSelector(X, X.mean(axis=0), outcome, loss, rate)

    def _make_loss(self) -> Loss:
        sigma = check_number("sigma", self.sigma, 1e-9, 1e9)
        if self.loss == ConcordanceLoss.name:
            return ConcordanceLoss(sigma)
        if isinstance(self.loss, str) and self.loss not in SURVIVAL_LOSSES:
            raise ValueError(
                f"`loss` must be one of {format_items(SURVIVAL_LOSSES)}, or a Loss; got "
                f"{self.loss!r}. A model file keeps only a custom loss's name: set it again "
                "to refit."
            )
        loss = self.loss if isinstance(self.loss, Loss) else make_survival_loss(self.loss)
        if not loss.takes_survival_target:
            raise ValueError(f"loss must take a survival outcome; {loss.name!r} does not.")
        if sigma != ConcordanceLoss.sigma:
            raise ValueError(f"sigma applies only to loss='cindex'; got loss={self.loss!r}.")
        return loss

    def _cross_fit(self, X: Floats, outcome: SurvivalTarget) -> HeldOutScores:
        loss = self._make_loss()
        rate = check_learning_rate(self.learning_rate) or loss.compute_default_learning_rate(len(X))
        center = X.mean(axis=0)

        def fit_score(train: Mask) -> Floats:
            in_bag = loss.bind_response(outcome, train.astype(np.float64))
            coef = run_boosting(X, center, in_bag, rate, self.n_steps).sum_changes(len(center))
            selected = np.flatnonzero(coef)
            return loss.risk_sign * (X[:, selected] - center[selected]) @ coef[selected]

        fold_count = 2 if X.size * int(self.n_steps) > MAX_FIVE_FOLD_WORK else FOLD_COUNT
        masks = make_training_masks(outcome, fold_count=fold_count)
        return cross_fit_scores(fit_score, outcome, masks)

    def _fit_baseline(
        self, training: TrainingData, distribution: str | None, score: Floats, intercept: float
    ) -> Baseline | None:
        outcome = training.outcome
        if self.coef_.any():
            held_out = self._cross_fit(training.X, outcome)
            if distribution is not None:
                return fit_parametric_baseline(held_out, score, intercept, distribution)
            return fit_cox_baseline(held_out, score)
        if distribution is not None:
            return ParametricBaseline(distribution, self.scale_, float(outcome.time.max()))
        return None

    def _build_summary(self, training: TrainingData, loss: Loss, rate: float) -> Summary:
        model = self.risk_model_
        facts = {
            **describe_training_data(training),
            "Loss": loss.name,
            "Steps": f"{len(self.path_):,}, at a learning rate of {rate:.3g}",
            "Features in the score": f"{len(model.coef):,}",
        }
        table = tabulate_coefficients(model.inputs.names, model.coef, model.scale)
        return Summary("Component-wise boosting", facts, {"Terms": table}, [loss.score_description])


def run_boosting(
    X: Floats, center: Floats, loss: InBagLoss, rate: float, step_count: int
) -> BoostingPath:
    """Take `step_count` steps from the constant that minimises `loss`."""
    start = np.full(len(X), loss.fit_intercept(np.zeros(len(X))))
    return Booster(LinearBaseLearners(X, center), loss, rate, start).take_steps(step_count)


def check_learning_rate(value: Any) -> float | None:
    """Validate `learning_rate`, and return it as a float, or None for "auto"."""
    if isinstance(value, str) and value == "auto":
        return None
    return check_number('learning_rate, unless "auto",', value, 0, 1000, above=True)
