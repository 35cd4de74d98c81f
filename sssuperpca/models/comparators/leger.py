"""The two pipelines of Leger et al. (2017) that did best on the paper's cohorts."""

import threading
from typing import Any, Self

import numpy as np
import pandas as pd

from sssuperpca._utils.scaling import standardize_columns
from sssuperpca._utils.types import Floats, Indices, Mask, SurvArray
from sssuperpca._utils.validation import check_integer
from sssuperpca.core.boosting.booster import MAX_STEPS
from sssuperpca.core.boosting.losses import CoxLoss
from sssuperpca.core.cox.recalibration import (
    HeldOutScores,
    cross_fit_scores,
    fit_cox_baseline,
    fit_parametric_baseline,
)
from sssuperpca.core.cox.regression import fit_cox
from sssuperpca.core.selection.filters import select_by_univariate_cox, select_mrmr
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.models.base import LinearSurvivalModel, describe_training_data
from sssuperpca.models.boosting import check_learning_rate, run_boosting
from sssuperpca.models.diagnostics import warn_of_separation
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.summary import Summary, tabulate_coefficients
from sssuperpca.preprocessing.inputs import TrainingData

EVENTS_PER_FEATURE = 5
# lifelines differentiates with autograd, whose trace is shared by all threads.
_lifelines_lock = threading.Lock()


class UnivariateBoosting(LinearSurvivalModel):
    """A univariate Cox filter, then componentwise boosting of a linear Cox model.

    Parameters
    ----------
    n_features : int, default 10
        How many features pass the univariate Cox filter.
    n_steps : int, default 100
        The number of boosting steps.
    learning_rate : float, default 0.1
        The step length.

    References
    ----------
    Leger and others (2017). A comparative study of machine learning methods for time-to-event
    survival data for radiomics risk modelling. Scientific Reports, 7, 13206.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import Surv
    >>> from sssuperpca.models.comparators.leger import UnivariateBoosting
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 20))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> model = UnivariateBoosting(n_features=3).fit(X, y)
    >>> int(np.abs(model.coef_).argmax())
    0
    """

    def __init__(
        self, n_features: int = 10, n_steps: int = 100, learning_rate: float = 0.1
    ) -> None:
        self.n_features = n_features
        self.n_steps = n_steps
        self.learning_rate = learning_rate

    def fit(self, X: Any, y: SurvArray) -> Self:
        """Select the features and boost.

        Parameters
        ----------
        X : data frame or array of shape (n_patients, n_columns)
            The training table.
        y : survival outcome
            From `Surv`, or a data frame with a time and an event column.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_integer("n_features", self.n_features, 1)
        check_integer("n_steps", self.n_steps, 0, MAX_STEPS)
        training = self._read_training(X, y)
        all_rows = np.ones(len(training.X), dtype=np.bool_)
        selected, coef, score = self._fit_boosting(training.X, training.outcome, all_rows)
        self.coef_ = np.zeros(self.n_features_in_)
        self.coef_[selected] = coef
        title = "Univariate selection with linear Cox boosting"
        self.summary_ = _build_summary(title, training, self.coef_, selected)
        baseline = None
        if coef.any():
            baseline = fit_cox_baseline(self._cross_fit(training.X, training.outcome), score)
        self.risk_model_ = RiskModel.build(
            training, self.coef_, training.X.mean(axis=0), baseline=baseline
        )
        self.summary_.notes.extend(warn_of_separation(training, self.risk_model_))
        return self

    def _fit_boosting(
        self, X: Floats, outcome: SurvivalTarget, train: Mask
    ) -> tuple[Indices, Floats, Floats]:
        """Return the columns selected on `train`, their coefficients, and all rows' scores."""
        loss = CoxLoss()
        rate = check_learning_rate(self.learning_rate) or loss.compute_default_learning_rate(len(X))
        selected = select_by_univariate_cox(X, RiskSets(outcome, train), self.n_features)
        if not len(selected):
            return selected, np.zeros(0), np.zeros(len(X))
        columns = X[:, selected]
        center = columns.mean(axis=0)
        in_bag = loss.bind_response(outcome, train.astype(np.float64))
        coef = run_boosting(columns, center, in_bag, rate, self.n_steps).sum_changes(len(selected))
        return selected, coef, (columns - center) @ coef

    def _cross_fit(self, X: Floats, outcome: SurvivalTarget) -> HeldOutScores:
        return cross_fit_scores(lambda train: self._fit_boosting(X, outcome, train)[2], outcome)


class MRMRWeibull(LinearSurvivalModel):
    """Selection by minimum redundancy and maximum relevance, then lifelines' Weibull regression.

    A time of 0 is replaced by half the shortest other time. The prediction is minus the log of the
    time scale. It needs the extra `compare`.

    Parameters
    ----------
    n_features : int, optional
        How many features are selected: by default 10, or one per five events if that is fewer.

    References
    ----------
    Leger and others (2017). A comparative study of machine learning methods for time-to-event
    survival data for radiomics risk modelling. Scientific Reports, 7, 13206.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import Surv
    >>> from sssuperpca.models.comparators.leger import MRMRWeibull
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 20))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> model = MRMRWeibull(n_features=3).fit(X, y)  # doctest: +SKIP
    """

    def __init__(self, n_features: int | None = None) -> None:
        self.n_features = n_features

    def fit(self, X: Any, y: SurvArray) -> Self:
        """Select the features and fit the regression.

        Parameters
        ----------
        X : data frame or array of shape (n_patients, n_columns)
            The training table.
        y : survival outcome
            From `Surv`, or a data frame with a time and an event column.

        Returns
        -------
        self
            The fitted estimator.
        """
        training = self._read_training(X, y)
        outcome = _replace_zero_times(training.outcome)
        selected = select_mrmr(training.X, training.outcome, self._count_features(outcome))
        scaled = standardize_columns(training.X[:, selected])
        slopes, intercept = _fit_weibull(scaled.values, outcome)
        held_out = self._cross_fit(training.X, outcome)

        self.coef_ = np.zeros(self.n_features_in_)
        self.coef_[selected] = -scaled.unscale_coefficients(slopes)
        self.summary_ = _build_summary(
            "mRMR with Weibull regression", training, self.coef_, selected
        )
        self.risk_model_ = RiskModel.build(
            training,
            self.coef_,
            training.X.mean(axis=0),
            intercept=-intercept,
            baseline=fit_parametric_baseline(
                held_out, -scaled.values @ slopes, -intercept, "weibull"
            ),
        )
        return self

    def _count_features(self, outcome: SurvivalTarget) -> int:
        if self.n_features is None:
            return min(10, max(1, outcome.n_events // EVENTS_PER_FEATURE))
        return check_integer("n_features", self.n_features, 1)

    def _cross_fit(self, X: Floats, outcome: SurvivalTarget) -> HeldOutScores:
        def fit_score(train: Mask) -> Floats:
            columns = X[:, select_mrmr(X[train], outcome[train], self._count_features(outcome))]
            # A Weibull model has proportional hazards, so Cox estimates the same direction.
            return (columns - columns.mean(axis=0)) @ fit_cox(
                columns, RiskSets(outcome, train)
            ).coef

        return cross_fit_scores(fit_score, outcome)


def _replace_zero_times(outcome: SurvivalTarget) -> SurvivalTarget:
    positive = outcome.time[outcome.time > 0]
    if not len(positive):
        raise ValueError("No Weibull model exists: every time is 0.")
    return SurvivalTarget(np.maximum(outcome.time, positive.min() / 2), outcome.event)


def _fit_weibull(X: Floats, outcome: SurvivalTarget) -> tuple[Floats, float]:
    """Return the slopes and intercept of log T = intercept + X slopes + scale W, for T > 0."""
    from lifelines import WeibullAFTFitter

    unit = np.median(outcome.time)
    names = [f"x{k}" for k in range(X.shape[1])]
    table = pd.DataFrame(X, columns=names).assign(time=outcome.time / unit, event=outcome.event)
    with _lifelines_lock, np.errstate(all="ignore"):
        fitted = WeibullAFTFitter().fit(table, "time", "event").params_
    intercept = fitted["lambda_"]["Intercept"] + np.log(unit)
    return fitted["lambda_"][names].to_numpy(), intercept


def _build_summary(title: str, training: TrainingData, coef: Floats, selected: Indices) -> Summary:
    names = [training.inputs.names[k] for k in selected]
    table = tabulate_coefficients(
        names, coef[selected], standardize_columns(training.X[:, selected]).scale
    )
    return Summary(
        title,
        describe_training_data(training) | {"Selected": str(len(selected))},
        {"Coefficients": table},
    )
