"""Kaplan-Meier, and Cox models of the clinical columns or of one named feature."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from sssuperpca._utils.types import Name, SurvArray
from sssuperpca.models.base import describe_training_data
from sssuperpca.models.coxph import CoxPH
from sssuperpca.models.prepared import Prepared
from sssuperpca.models.references import find_volume, fit_reference_models
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.summary import Summary
from sssuperpca.preprocessing.inputs import NestedOutcome
from sssuperpca.preprocessing.profiles import compute_layout
from sssuperpca.preprocessing.tables import Table, check_clinical_columns, convert_to_table


class _ClinicalCox(CoxPH):
    """Rare categories get the prior that they get in the models that this is compared with."""

    _all_clinical = True


class Baseline(Prepared):
    """A Cox model of `feature` and the `clinical` columns; with neither, Kaplan-Meier's curve.

    The table's other columns are never read, and `coef_` covers only those in use.

    Parameters
    ----------
    feature : column, optional
        One numeric column.
    clinical : list of columns, optional
        Numeric or categorical columns that are always in the model.

    References
    ----------
    Cox (1972). Regression models and life-tables. Journal of the Royal Statistical Society B, 34,
    187-220.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import Surv
    >>> from sssuperpca.models.comparators.baselines import Baseline
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 3))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> Baseline(feature=0, clinical=[1]).fit(X, y).variables_
    [1, 0]
    """

    def __init__(
        self, feature: Name | None = None, *, clinical: Sequence[Name] | None = None
    ) -> None:
        self.feature = feature
        self.clinical = clinical

    def fit(self, X: Any, y: SurvArray) -> Self:
        """Fit the model to the named columns of X.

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
        clinical = check_clinical_columns(self.clinical)
        table = convert_to_table(X, has_text=True)
        columns = list(dict.fromkeys([*clinical, *self._find_feature(table)]))
        positions = table.locate_columns(columns, "columns that the model uses") if columns else [0]
        selected = table.select_columns(columns) if columns else np.zeros((table.n_rows, 1))
        outcome = table.check_outcome(y)
        training = self._read_training(
            selected, NestedOutcome(outcome.time, outcome.event), clinical=clinical
        )
        if not isinstance(y, NestedOutcome):
            self.references_ = fit_reference_models(table, outcome, clinical, find_volume(table))
        inputs = replace(
            training.inputs,
            width=table.width,
            named=table.named,
            positions=np.take(positions, training.inputs.positions),
        )
        if table.is_numeric and not table.named:
            inputs = replace(
                inputs, layout=compute_layout(table.read_numbers(np.arange(table.width)))
            )
        training = replace(training, inputs=inputs)
        self.n_features_in_ = table.width
        self.__dict__.pop("feature_names_in_", None)
        if columns and len(inputs):
            return self._fit_estimator(_ClinicalCox(), training)
        self.coef_ = np.zeros(0)
        self.variables_ = []
        self.summary_ = Summary(
            "Kaplan-Meier curve", describe_training_data(training) | {"Features": "0"}
        )
        self.risk_model_ = RiskModel.build(training, self.coef_, self.coef_)
        return self

    def _find_feature(self, table: Table) -> list[Name]:
        if self.feature is None:
            return []
        # A model name is a string, also where the column names are integers.
        return [next((n for n in table.names if str(n) == str(self.feature)), self.feature)]
