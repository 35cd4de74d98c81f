"""The plain Cox proportional-hazards model."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from sssuperpca._utils.types import Floats, Name, SurvArray
from sssuperpca._utils.validation import (
    FitWarning,
    check_choice,
    check_vector,
    check_weights,
    format_items,
    select_names,
)
from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.core.cox.regression import CoxFit, fit_adjusted_cox
from sssuperpca.core.survival.risk_sets import TIES, RiskSets
from sssuperpca.core.survival.target import check_has_comparable_pairs
from sssuperpca.models.base import LinearSurvivalModel, describe_training_data
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.summary import Summary, tabulate_hazard_ratios
from sssuperpca.preprocessing.inputs import TrainingData

MAX_COLUMNS = 5_000


class CoxPH(LinearSurvivalModel):
    """Cox regression without a penalty, equal to R's `survival::coxph`.

    Parameters
    ----------
    ties : "efron" or "breslow"
        How events at the same time enter the likelihood and the baseline hazard.

    Attributes
    ----------
    coef_, standard_errors_ : array, one value per column
        Log hazard ratios per unit. A constant or redundant column has 0, and NaN.
    covariance_ : array, columns x columns
        The covariance matrix of `coef_`.
    log_likelihood_, null_log_likelihood_ : float
        The log partial likelihood at `coef_`, and at 0.

    References
    ----------
    Cox (1972). Regression models and life-tables. Journal of the Royal Statistical Society B, 34,
    187-220.

    Efron (1977). The efficiency of Cox's likelihood function for censored data. Journal of the
    American Statistical Association, 72, 557-565.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import CoxPH, Surv
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 3))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> model = CoxPH().fit(X, y)
    >>> model.coef_.shape
    (3,)
    >>> bool(model.coef_[0] > 2 * model.standard_errors_[0])
    True
    """

    _all_clinical = False
    _keeps_exact_baseline = True
    _saved = ("standard_errors_", "covariance_", "log_likelihood_", "null_log_likelihood_")

    def __init__(self, ties: str = "efron") -> None:
        self.ties = ties

    def fit(
        self,
        X: Any,
        y: SurvArray,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        """Maximise the partial likelihood.

        Parameters
        ----------
        X : data frame or array of shape (n_patients, n_columns)
            The training table.
        y : survival outcome
            From `Surv`, or a data frame with a time and an event column.
        sample_weight : array-like, optional
            A non-negative weight per patient.
        offset : array-like, optional
            A known part of each log hazard. Predictions take it as 0.

        Returns
        -------
        self
            The fitted estimator.
        """
        ties = check_choice("ties", self.ties, TIES)
        training = self._read_training(X, y)
        row_count, column_count = training.X.shape
        if column_count > MAX_COLUMNS:
            raise ValueError(
                f"CoxPH takes at most {MAX_COLUMNS:,} columns; got {column_count:,}. Use CoxNet."
            )
        sample_weight = training.align_rows("sample_weight", sample_weight)
        offset = training.align_rows("offset", offset)
        weights = check_weights("sample_weight", sample_weight, row_count)
        offset_values = (
            np.zeros(row_count) if offset is None else check_vector("offset", offset, row_count)
        )
        sets = RiskSets(training.outcome, weights, ties)
        check_has_comparable_pairs(training.outcome[sets.order])
        clinical_count = column_count if self._all_clinical else 0
        fit = fit_adjusted_cox(training.X, sets, clinical_count, offset_values)
        notes = warn_if_diverging(fit, training.inputs.names)

        def fit_baseline(risk: Floats) -> CoxBaseline:
            if not fit.coef.any() and offset is None:
                return CoxBaseline.from_kaplan_meier(training.outcome, weights)
            return CoxBaseline.from_log_hazard(risk + offset_values, sets)

        self.coef_ = fit.coef
        self.standard_errors_ = fit.standard_errors
        self.covariance_ = fit.covariance
        self.log_likelihood_ = fit.log_likelihood
        self.null_log_likelihood_ = fit.null_log_likelihood
        self.summary_ = _build_summary(training, fit, ties, notes)
        self.risk_model_ = RiskModel.build(training, fit.coef, fit.center, baseline=fit_baseline)
        return self


def warn_if_diverging(fit: CoxFit, names: Sequence[Name]) -> list[str]:
    """Warn of diverging coefficients, and return the warning as a note."""
    if not fit.diverging.any():
        return []
    message = (
        f"The coefficient of {format_items(select_names(names, fit.diverging))} has no finite "
        "maximum likelihood estimate. "
        "A category, perhaps the reference, may have no events: merge it with another. Or the "
        "column separates the earliest or latest events, or there are too many columns for the "
        "events. "
    ) + ("A weak prior keeps it finite." if fit.shrunk else "CoxNet can penalise it.")
    warnings.warn(message, FitWarning, stacklevel=3)
    return [message]


def _build_summary(training: TrainingData, fit: CoxFit, ties: str, notes: list[str]) -> Summary:
    names = training.inputs.names
    df = int(np.count_nonzero(~fit.aliased))
    if fit.aliased.any():
        aliased_names = format_items(select_names(names, fit.aliased))
        notes = [*notes, f"Left out as constant, or as a combination of others: {aliased_names}."]
    p_value = chdtrc(df, max(fit.likelihood_ratio, 0)) if df else 1.0
    table = tabulate_hazard_ratios(names, fit.coef, fit.standard_errors, fit.diverging)
    return Summary(
        "Cox proportional-hazards model",
        {
            **describe_training_data(training),
            "Ties": ties.capitalize(),
            "Likelihood ratio": f"{fit.likelihood_ratio:.2f} on {df} df, p = {p_value:.3g}",
        },
        {"Hazard ratios, per unit": table},
        notes,
    )
