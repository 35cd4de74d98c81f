"""mboost's families, and survival's `Surv`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sssuperpca._utils.types import Floats, SurvArray
from sssuperpca._utils.validation import (
    check_number,
    check_vector,
    check_weights,
)
from sssuperpca.core.boosting.base_loss import InBagLoss, Loss
from sssuperpca.core.boosting.losses import (
    ConcordanceLoss,
    CoxLoss,
    LogLogisticLoss,
    LogNormalLoss,
    SquaredErrorLoss,
    WeibullLoss,
    compute_censoring_weights,
)
from sssuperpca.core.survival.target import (
    SurvivalTarget,
    check_outcome,
    make_outcome,
)
from sssuperpca.r._arguments import check_unsupported_arguments


def Surv(
    time: ArrayLike, event: ArrayLike | None = None, *, type: str = "right", **unsupported: Any
) -> SurvArray:
    """Create a right-censored survival target.

    Parameters
    ----------
    time : array-like of shape (n_rows,)
        Follow-up times.
    event : array-like of shape (n_rows,), optional
        Censored and event coded as 0 and 1, False and True, or 1 and 2. By default every row is an
        event.
    type : {"right"}, default="right"
        Censoring type.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    structured ndarray of shape (n_rows,)
        The target, with the fields "event" and "time".
    """
    check_unsupported_arguments("Surv", unsupported | ({} if type == "right" else {"type": type}))
    codes = np.ones(np.shape(time)) if event is None else check_vector("event", event)
    is_coded_one_two = set(np.unique(codes).tolist()) in ({1, 2}, {2})
    return make_outcome(time, codes - is_coded_one_two).to_array()


def IPCweights(x: SurvArray, maxweight: float = 5.0) -> Floats:
    """Compute inverse probability of censoring weights.

    Parameters
    ----------
    x : structured ndarray of shape (n_rows,)
        A survival target from `Surv`.
    maxweight : float, default=5.0
        Upper bound of the weights.

    Returns
    -------
    ndarray of shape (n_rows,)
        For an event, the inverse probability of being uncensored; 0 for a censored row.
    """
    return compute_censoring_weights(
        check_outcome(x, "x"), cap=check_number("maxweight", maxweight, 1)
    )


@dataclass(frozen=True, eq=False)
class Family:
    """Loss function of `glmboost`.

    Attributes
    ----------
    name : str
        Display name.
    loss : object
        The loss that is minimised.
    """

    name: str
    loss: Loss = field(repr=False)

    @property
    def has_scale(self) -> bool:
        """Whether the family has a scale parameter."""
        return self.loss.has_scale

    def check_response(self, y: Any, n_rows: int) -> SurvivalTarget | Floats:
        """Validate the response for this family.

        Parameters
        ----------
        y : array-like
            A numeric response or a survival target.
        n_rows : int
            Expected length.

        Returns
        -------
        SurvivalTarget or ndarray
            The converted response.
        """
        return self.loss.check_response(y, n_rows)

    def check_weights(self, weights: ArrayLike | None, n_rows: int) -> Floats:
        """Validate case weights.

        Parameters
        ----------
        weights : array-like or None
            Non-negative weights. None gives each row weight 1.
        n_rows : int
            Expected length.

        Returns
        -------
        ndarray of shape (n_rows,)
            The weights. As in R, non-integer weights are scaled so that the positive ones have mean
            1.
        """
        values = check_weights("weights", weights, n_rows)
        if values is None:
            return np.ones(n_rows)
        if np.abs(values - values.round()).max() >= np.finfo(np.float64).eps ** 0.5:
            return values * (np.count_nonzero(values) / values.sum())
        return values.copy()

    def can_score(self, response: SurvivalTarget | Floats, weights: Floats) -> bool:
        """Test whether the loss is defined on the rows with positive weight.

        Parameters
        ----------
        response : SurvivalTarget or ndarray
            A result of `check_response`.
        weights : ndarray of shape (n_rows,)
            Case weights.

        Returns
        -------
        bool
            True if the loss can be evaluated.
        """
        return self.loss.can_evaluate(response, weights)

    def bind_response(self, response: SurvivalTarget | Floats, weights: Floats) -> InBagLoss:
        """Bind the loss to a response and case weights.

        Parameters
        ----------
        response : SurvivalTarget or ndarray
            A result of `check_response`.
        weights : ndarray of shape (n_rows,)
            Case weights.

        Returns
        -------
        InBagLoss
            The loss on the rows with positive weight.
        """
        if not isinstance(self.loss, ConcordanceLoss):
            return self.loss.bind_response(response, weights)
        if not np.allclose(weights[weights > 0], 1):
            raise ValueError(
                "Cindex takes only weights of 0 and 1. For cvrisk, pass folds such as "
                'cv(model_weights(model), type="subsampling").'
            )
        return self.loss.bind_response(response, np.sign(weights))


def Gaussian() -> Family:
    """Create the squared error family, for a numeric response.

    Returns
    -------
    Family
        A value for the `family` argument of `glmboost`, with `name`, `loss` and `has_scale`.
    """
    return Family("Squared error", SquaredErrorLoss())


def CoxPH() -> Family:
    """Create the Cox partial likelihood family, with Breslow's handling of ties.

    A larger linear predictor means a shorter survival time.

    Returns
    -------
    Family
        A value for the `family` argument of `glmboost`, with `name`, `loss` and `has_scale`.
    """
    return Family("Cox partial likelihood", CoxLoss())


def Cindex(sigma: float = 0.1, ipcw: ArrayLike = 1) -> Family:
    """Create the family that maximises a smoothed version of Uno's concordance index.

    A larger linear predictor means a longer survival time.

    Parameters
    ----------
    sigma : float, default=0.1
        Width of the sigmoid that replaces the indicator of concordance.
    ipcw : 1 or array-like of shape (n_rows,), default=1
        Censoring weights. With 1 they are estimated from the in-bag rows.

    Returns
    -------
    Family
        A value for the `family` argument of `glmboost`, with `name`, `loss` and `has_scale`.
    """
    sigma = check_number("sigma", sigma, 0, above=True)
    is_estimated = isinstance(ipcw, int | float) and ipcw == 1
    censoring_weights = (
        None if is_estimated else check_weights("ipcw", np.array(ipcw), np.size(ipcw))
    )
    return Family("Smoothed concordance (Uno)", ConcordanceLoss(sigma, censoring_weights))


def Weibull(**unsupported: Any) -> Family:
    """Create the Weibull accelerated failure time family.

    The linear predictor is on the scale of log time.

    Parameters
    ----------
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    Family
        A value for the `family` argument of `glmboost`, with `name`, `loss` and `has_scale`.
    """
    check_unsupported_arguments("Weibull", unsupported)
    return Family("Weibull likelihood", WeibullLoss())


def Loglog(**unsupported: Any) -> Family:
    """Create the log-logistic accelerated failure time family.

    The linear predictor is on the scale of log time.

    Parameters
    ----------
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    Family
        A value for the `family` argument of `glmboost`, with `name`, `loss` and `has_scale`.
    """
    check_unsupported_arguments("Loglog", unsupported)
    return Family("Log-logistic likelihood", LogLogisticLoss())


def Lognormal(**unsupported: Any) -> Family:
    """Create the log-normal accelerated failure time family.

    The linear predictor is on the scale of log time.

    Parameters
    ----------
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    Family
        A value for the `family` argument of `glmboost`, with `name`, `loss` and `has_scale`.
    """
    check_unsupported_arguments("Lognormal", unsupported)
    return Family("Log-normal likelihood", LogNormalLoss())
