"""Imputation and clinical columns for the linear estimators that have neither."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import pandas as pd
from sklearn.base import clone

from sssuperpca._utils.types import Floats, Name, SurvArray
from sssuperpca.core.cox.recalibration import calibrate_cox
from sssuperpca.core.selection.filters import regress_out
from sssuperpca.models.base import LinearSurvivalModel, describe_training_data
from sssuperpca.models.coxph import CoxPH
from sssuperpca.models.joint_model import summarize_clinical_terms
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.summary import Summary
from sssuperpca.preprocessing.inputs import TrainingData


class Prepared(LinearSurvivalModel):
    """A linear model that takes a raw table: missing values, and clinical categories.

    Medians and category levels are learned from the training rows, and saved with the model.
    Clinical columns are always in the model. `CoxPH` takes them as they are, and `CoxNet` leaves
    them unpenalised. Any other model is fitted to what they leave unexplained of each feature,
    and a Cox model of its held-out scores then joins it to them.

    Parameters
    ----------
    estimator : estimator, optional
        A linear model of this package that does not impute; `CoxPH()` by default.
    clinical : list of columns, optional
        Numeric or categorical columns that are always in the model.

    Attributes
    ----------
    coef_ : ndarray
        One value per numeric column, and per category level but the first.
    estimator_ : estimator
        The fitted copy of `estimator`. It is not saved.
    variables_ : list
        The names of the entries of `coef_`.

    References
    ----------
    Cox (1972). Regression models and life-tables. Journal of the Royal Statistical Society B, 34,
    187-220.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import Prepared, Surv
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 3))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> X[:5, 1] = np.nan
    >>> model = Prepared(clinical=[2]).fit(X, y)
    >>> model.training_.imputed_fractions
    {1: 0.05}
    """

    _imputes = True
    _saved = ("variables_",)

    def __init__(self, estimator: Any = None, *, clinical: Sequence[Name] | None = None) -> None:
        self.estimator = estimator
        self.clinical = clinical

    def fit(self, X: Any, y: SurvArray) -> Self:
        """Learn the imputation and the levels, and then fit the estimator.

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
        model = CoxPH() if self.estimator is None else clone(self.estimator)
        if not isinstance(model, LinearSurvivalModel) or model._imputes:
            raise ValueError(
                "estimator must be a linear model of sssuperpca that does not impute, such as "
                f"CoxNet or SupervisedPCA; got {type(model).__name__}."
            )
        return self._fit_estimator(model, self._read_training(X, y, clinical=self.clinical))

    def _fit_estimator(self, model: Any, training: TrainingData) -> Self:
        if not training.has_clinical or isinstance(model, CoxPH):
            self._fit_jointly(model, training)
        elif "penalty_factor" in model.get_params():
            user_factors = {} if model.penalty_factor is None else model.penalty_factor
            if isinstance(user_factors, dict):
                unpenalized = training.clinical_names
                model.set_params(penalty_factor=dict.fromkeys(unpenalized, 0.0) | user_factors)
            self._fit_jointly(model, training)
        else:
            self._fit_to_residuals(model, training)
        self.estimator_ = model
        self.variables_ = training.inputs.names
        return self

    def _fit_jointly(self, model: Any, training: TrainingData) -> None:
        model.fit(_build_frame(training.X, training.inputs.names), training.outcome)
        inputs = training.inputs.select_variables(model.risk_model_.inputs.positions)
        self.coef_ = model.coef_
        self.summary_ = _add_training_facts(model.summary_, training)
        self.risk_model_ = replace(model.risk_model_, inputs=inputs)

    def _fit_to_residuals(self, model: Any, training: TrainingData) -> None:
        if not len(training.feature_index):
            raise ValueError("X has only clinical columns. Use the model 'clinical', or CoxPH.")
        residuals, slopes = regress_out(training.features, training.clinical)
        model.fit(_build_frame(residuals, training.feature_names), training.outcome)

        held_out = model._cross_fit(residuals, training.outcome)
        calibration = calibrate_cox(held_out, residuals @ model.coef_, training.clinical)
        feature_coef = calibration.slope * model.coef_
        self.coef_ = training.merge_by_role(
            feature_coef, calibration.clinical.coef - slopes @ feature_coef
        )

        summary = _add_training_facts(model.summary_, training)
        tables, notes = summarize_clinical_terms(training, self.coef_, calibration.clinical)
        note = (
            "The score is fitted to what the clinical columns leave unexplained of each feature. "
            f"It enters the model multiplied by {calibration.slope:.4g}, its coefficient on "
            "held-out patients."
        )
        self.summary_ = replace(
            summary, tables=tables | summary.tables, notes=[*summary.notes, note, *notes]
        )
        self.risk_model_ = RiskModel.build(
            training, self.coef_, training.X.mean(axis=0), baseline=calibration.baseline
        )


def _build_frame(values: Floats, names: Sequence[Name]) -> pd.DataFrame:
    return pd.DataFrame(values, columns=names, copy=False)


def _add_training_facts(inner: Summary, training: TrainingData) -> Summary:
    return replace(inner, facts=inner.facts | describe_training_data(training))
