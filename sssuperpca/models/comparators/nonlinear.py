"""The base class of the nonlinear comparators."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from sssuperpca._utils.scaling import invert_nonzero, standardize_columns
from sssuperpca._utils.types import Floats, Name, SurvArray
from sssuperpca._utils.validation import check_times
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.models.base import SurvivalModel, describe_training_data
from sssuperpca.models.summary import Summary
from sssuperpca.preprocessing.guards import read_checked_variables
from sssuperpca.preprocessing.profiles import compute_profile, sample_rows
from sssuperpca.preprocessing.tables import check_clinical_columns

# Standard deviations, beyond which a new value could overflow single precision.
MAX_Z_SCORE = 1e6


class NonlinearModel(SurvivalModel, ABC):
    """A model of imputed and standardised inputs, of which the clinical columns are part."""

    _imputes = True
    _title: str
    clinical: Sequence[Name] | None

    def fit(self, X: Any, y: SurvArray) -> Self:
        """Learn the imputation and the scaling, and then fit the model.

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
        training = self._read_training(X, y, clinical=self.clinical)
        scaled = standardize_columns(training.X)
        facts = self._fit_standardized(scaled.values, training.outcome)
        self.inputs_ = training.inputs
        self.center_ = scaled.center
        self.scale_ = scaled.scale
        self.profile_ = compute_profile(sample_rows(training.X))
        self.cut_ = float(np.median(self._compute_risk(scaled.values)))
        self.summary_ = Summary(self._title, describe_training_data(training) | facts)
        return self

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
        return self._compute_risk(self._read_standardized(X))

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
        return self._compute_survival(self._read_standardized(X), check_times(times))

    def predict_group(self, X: Any) -> NDArray[np.str_]:
        """Predict the risk group.

        Parameters
        ----------
        X : data frame or array of shape (n_patients, n_columns)
            The patients. A data frame needs only the columns that the model uses.

        Returns
        -------
        ndarray of str
            "high" above the median training risk, and otherwise "low".
        """
        return np.where(self.predict(X) > self.cut_, "high", "low")

    def summary(self) -> Summary:
        """Summarise the fitted model.

        Returns
        -------
        Summary
            It prints as text, and renders as HTML in a notebook.
        """
        check_is_fitted(self, "summary_")
        return self.summary_

    def save(self, path: str | os.PathLike[str]) -> NoReturn:
        """Raise `TypeError`: the model file holds only linear models.

        Parameters
        ----------
        path : str or path-like
            Unused.
        """
        raise TypeError(f"{type(self).__name__} cannot be saved: it is not a linear model.")

    def _read_standardized(self, X: Any) -> Floats:
        check_is_fitted(self, "summary_")
        # The variables' effects are unknown, so all that vary count equally.
        effects = np.where(self.scale_ > 0, 1.0, 0.0)
        clinical = check_clinical_columns(self.clinical)
        owner = type(self).__name__
        values = read_checked_variables(
            X, self.inputs_, self.profile_, effects, clinical, owner, (self.center_, self.scale_)
        )
        return np.clip(
            (values - self.center_) * invert_nonzero(self.scale_), -MAX_Z_SCORE, MAX_Z_SCORE
        )

    @abstractmethod
    def _fit_standardized(self, Z: Floats, outcome: SurvivalTarget) -> dict[str, str]:
        """Fit the model, and return the facts for its summary."""

    @abstractmethod
    def _compute_risk(self, Z: Floats) -> Floats: ...

    @abstractmethod
    def _compute_survival(self, Z: Floats, times: Floats) -> Floats: ...
