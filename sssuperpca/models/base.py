"""The base classes of the estimators."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

import sssuperpca
from sssuperpca import metrics
from sssuperpca._utils.alignment import align_rows, check_transformed_order, get_row_labels
from sssuperpca._utils.types import Floats, Name, SurvArray
from sssuperpca._utils.validation import check_flag
from sssuperpca.core.survival.target import align_outcome
from sssuperpca.models.development import get_cut_points, name_groups
from sssuperpca.models.diagnostics import check_outcome_not_in_table
from sssuperpca.models.references import ReferenceModels, find_volume, fit_reference_models
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.summary import Summary
from sssuperpca.preprocessing.guards import tolerate_unusual_rows
from sssuperpca.preprocessing.inputs import (
    NestedOutcome,
    TrainingData,
    TrainingFacts,
    prepare_training_data,
)
from sssuperpca.preprocessing.profiles import compute_layout
from sssuperpca.preprocessing.tables import check_clinical_columns, convert_to_table


class BaseSurvivalEstimator(BaseEstimator):
    """An estimator that is fitted to a table and a survival outcome."""

    _imputes: ClassVar[bool] = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = self._imputes
        return tags

    def _read_training(
        self, X: Any, y: Any, *, clip: float | None = None, clinical: Sequence[Name] | None = None
    ) -> TrainingData:
        training = prepare_training_data(X, y, impute=self._imputes, clip=clip, clinical=clinical)
        check_outcome_not_in_table(training)
        is_positional = not isinstance(training.column_names[0], str)
        if is_positional and not training.inputs.levels and not isinstance(y, NestedOutcome):
            inputs = replace(training.inputs, layout=compute_layout(training.X))
            training = replace(training, inputs=inputs)
        for attribute in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, attribute)
        inputs = training.inputs
        outcome = training.outcome
        fractions = inputs.imputed_fraction
        imputed = {
            inputs.columns[k]: float(fractions[k]) for k in np.flatnonzero(fractions).tolist()
        }
        self.training_ = TrainingFacts(len(outcome), outcome.n_events, imputed)
        self.n_features_in_ = inputs.width
        if training.inputs.named and set(map(type, training.column_names)) == {str}:
            self.feature_names_in_ = np.array(training.column_names, dtype=object)
        return training


class SupervisedTransformerMixin(TransformerMixin):
    """A transformer that is fitted to y, which a pipeline passes on in its original row order."""

    def fit_transform(self, X: Any, y: SurvArray) -> Any:
        """Fit the estimator, and transform X.

        Parameters
        ----------
        X : data frame or array of shape (n_patients, n_columns)
            The training table.
        y : survival outcome
            The outcomes, which must be in the row order of X.

        Returns
        -------
        ndarray or DataFrame
            As for `transform`.
        """
        transformed = self.fit(X, y).transform(X)
        check_transformed_order(X, y, transformed)
        return transformed


class SurvivalModel(BaseSurvivalEstimator):
    """An estimator whose `predict` gives a risk: the higher, the earlier the event."""

    def score(self, X: Any, y: SurvArray, sample_weight: ArrayLike | None = None) -> float:
        """Compute Uno's concordance index, up to the horizon that the follow-up supports.

        Parameters
        ----------
        X : data frame or array of shape (n_patients, n_columns)
            The patients. A data frame needs only the columns that the model uses.
        y : survival outcome
            Their outcomes.
        sample_weight : array-like, optional
            A non-negative weight per patient.

        Returns
        -------
        float
            The concordance index.
        """
        with tolerate_unusual_rows():
            risk = self.predict(X)
        outcome = align_outcome(y, X).to_array()
        weights = align_rows("sample_weight", sample_weight, get_row_labels(X), "X")
        tau = metrics.horizon(outcome) if outcome["event"].any() else None
        return metrics.uno_c(outcome, risk, tau=tau, sample_weight=weights)


class LinearSurvivalModel(SurvivalModel):
    """A model whose `fit` sets `coef_`, `summary_` and `risk_model_`."""

    _saved: ClassVar[tuple[str, ...]] = ()
    """The further fitted attributes that a saved model keeps. None may hold a row per patient."""
    _keeps_exact_baseline: ClassVar[bool] = False
    """Whether an in-sample baseline is rounded only by `save`, not by `fit`."""

    coef_: Floats
    summary_: Summary
    risk_model_: RiskModel
    references_: ReferenceModels

    def _read_training(
        self, X: Any, y: Any, *, clip: float | None = None, clinical: Sequence[Name] | None = None
    ) -> TrainingData:
        clinical = check_clinical_columns(clinical)
        table = convert_to_table(X, has_text=bool(clinical))
        training = super()._read_training(table, y, clip=clip, clinical=clinical)
        if isinstance(y, NestedOutcome):
            self.references_ = ReferenceModels(clinical)
            return training
        self.references_ = fit_reference_models(
            table, training.outcome, clinical, find_volume(table)
        )
        return replace(training, keeps_exact_baseline=self._keeps_exact_baseline)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "risk_model_")

    def predict(self, X: Any) -> Floats:
        """Predict the risk score: the higher, the earlier the event.

        Parameters
        ----------
        X : data frame or array of shape (n_patients, n_columns)
            The patients. A data frame needs only the columns that the model uses.

        Returns
        -------
        ndarray of shape (n_patients,)
            The risk scores.
        """
        check_is_fitted(self)
        return self.risk_model_.predict(X, type(self).__name__, self.references_.clinical)

    def predict_feature_score(self, X: Any) -> Floats:
        """Predict the part of the risk score that comes from features, without clinical terms.

        For a model without clinical columns it equals `predict`.

        Parameters
        ----------
        X : data frame or array
            The same table as for `predict`, which is checked in the same way.

        Returns
        -------
        ndarray of shape (n_patients,)
            The feature score.
        """
        check_is_fitted(self)
        clinical = self.references_.clinical
        values = self.risk_model_.read_variables(X, type(self).__name__, clinical)
        return self.risk_model_.compute_feature_score(values, clinical)

    def predict_survival(self, X: Any, times: ArrayLike) -> Floats:
        """Predict the survival probability at each time.

        Parameters
        ----------
        X : data frame or array of shape (n_patients, n_columns)
            The patients. A data frame needs only the columns that the model uses.
        times : array-like
            Times, in the unit of the training outcome.

        Returns
        -------
        ndarray of shape (n_patients, n_times)
            The probability of being event-free after each time.
        """
        risk = self.predict(X)
        return self.risk_model_.predict_survival(risk, times)

    def predict_group(self, X: Any) -> NDArray[np.str_]:
        """Predict the risk group.

        Parameters
        ----------
        X : data frame or array of shape (n_patients, n_columns)
            The patients. A data frame needs only the columns that the model uses.

        Returns
        -------
        ndarray of str
            "high" above the median, or else "low". A model from a report with `n_groups=3` also
            has "intermediate"; more groups are numbered from "1", the lowest risk.
        """
        risk, cut_points = self.predict(X), get_cut_points(self)
        return np.array(name_groups(len(cut_points) + 1))[np.searchsorted(cut_points, risk)]

    def summary(self) -> Summary:
        """Summarise the fitted model.

        Returns
        -------
        Summary
            It prints as text, and renders as HTML in a notebook.
        """
        check_is_fitted(self)
        return self.summary_

    def save(self, path: str | os.PathLike[str], *, exact_baseline: bool = False) -> None:
        """Write the model as JSON, for `sssuperpca.load`. The file holds nothing per patient.

        Parameters
        ----------
        path : str or path-like
            The file to write, atomically.
        exact_baseline : bool, default False
            Whether to skip rounding the baseline of a `CoxPH`, or of a model loaded from format 1.
            Such a file discloses the outcomes of training patients whose features are known.
        """
        check_is_fitted(self)
        sssuperpca.save_model(
            self, path, exact_baseline=check_flag("exact_baseline", exact_baseline)
        )


def describe_training_data(training: TrainingData) -> dict[str, str]:
    """Return the facts with which every summary begins."""
    outcome = training.outcome
    facts = {
        "Patients": f"{len(outcome):,}, with {outcome.n_events:,} events",
        "Features": f"{0 if training.is_empty else len(training.feature_index):,}",
    }
    if training.has_clinical:
        columns = (str(training.inputs.columns[k]) for k in training.clinical_index)
        facts["Clinical"] = ", ".join(dict.fromkeys(columns))
    if training.n_imputed:
        facts["Imputed"] = f"{training.n_imputed:,} values, from the training rows"
    return facts
