"""The paper's "Cox regression": a univariate filter, and then stepwise selection."""

from typing import Any, Self

import numpy as np

from sssuperpca._utils.types import Floats, Indices, Mask, SurvArray
from sssuperpca._utils.validation import check_integer
from sssuperpca.core.cox.recalibration import HeldOutScores, cross_fit_scores, fit_cox_baseline
from sssuperpca.core.cox.regression import CoxFit, fit_cox
from sssuperpca.core.selection.filters import select_by_univariate_cox, select_stepwise
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.models.base import LinearSurvivalModel, describe_training_data
from sssuperpca.models.coxph import warn_if_diverging
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.summary import Summary, tabulate_coefficients

MAX_FEATURES = 100


class StepwiseCox(LinearSurvivalModel):
    """A univariate Cox filter, then bidirectional stepwise selection by AIC from the full model.

    Parameters
    ----------
    n_features : int, default 10
        How many features pass the univariate Cox filter.

    References
    ----------
    Yan, Wang, Lam and others (2020). Radiomics analysis using stability selection supervised
    component analysis for right-censored survival data. Computers in Biology and Medicine, 124,
    103959.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import Surv
    >>> from sssuperpca.models.comparators.stepwise import StepwiseCox
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 20))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> model = StepwiseCox(n_features=3).fit(X, y)
    >>> int(np.abs(model.coef_).argmax())
    0
    """

    def __init__(self, n_features: int = 10) -> None:
        self.n_features = n_features

    def fit(self, X: Any, y: SurvArray) -> Self:
        """Select the features and fit their Cox model.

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
        check_integer("n_features", self.n_features, 1, MAX_FEATURES)
        training = self._read_training(X, y)
        filtered, selected, fit = self._select_features(training.X, RiskSets(training.outcome))

        names = [training.inputs.names[k] for k in selected]
        self.coef_ = np.zeros(self.n_features_in_)
        self.coef_[selected] = fit.coef
        columns = training.X[:, selected]
        self.summary_ = Summary(
            "Stepwise Cox model",
            describe_training_data(training)
            | {"Selected": f"{len(selected)} of the best {len(filtered)}, by AIC"},
            {"Coefficients": tabulate_coefficients(names, fit.coef, columns.std(axis=0, ddof=1))},
            warn_if_diverging(fit, names),
        )
        baseline = None
        if self.coef_.any():
            held_out = self._cross_fit(training.X, training.outcome)
            baseline = fit_cox_baseline(held_out, fit.predict(columns))
        self.risk_model_ = RiskModel.build(
            training, self.coef_, training.X.mean(axis=0), baseline=baseline
        )
        return self

    def _select_features(self, X: Floats, sets: RiskSets) -> tuple[Indices, Indices, CoxFit]:
        """Return the columns that pass the filter, those that AIC keeps, and their Cox model."""
        filtered = select_by_univariate_cox(X, sets, self.n_features)
        selected = filtered[select_stepwise(X[:, filtered], sets)]
        return filtered, selected, fit_cox(X[:, selected], sets)

    def _cross_fit(self, X: Floats, outcome: SurvivalTarget) -> HeldOutScores:
        def fit_score(train: Mask) -> Floats:
            _, selected, fit = self._select_features(X, RiskSets(outcome, train))
            return (X[:, selected] - X[:, selected].mean(axis=0)) @ fit.coef

        return cross_fit_scores(fit_score, outcome)
