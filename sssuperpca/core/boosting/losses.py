"""The built-in boosting losses, and the registry of those that `loss=` accepts by name."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sssuperpca._kernels import load_kernel
from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import check_choice, check_vector, raise_for_invalid_rows
from sssuperpca.core.boosting.base_loss import BASE_LEARNING_RATE, InBagLoss, Loss, Response
from sssuperpca.core.survival.curves import LifeTable
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget, check_outcome

MAX_CENSORING_WEIGHT = 5.0
# The number of rows at which the default learning rate of the concordance loss starts to grow.
REFERENCE_ROW_COUNT = 100
LARGE_SAMPLE_ROW_COUNT = 500
MAX_LEARNING_RATE_MULTIPLIER = 20


@dataclass(frozen=True)
class SquaredErrorLoss(Loss):
    """The sum of squared residuals. As in mboost, the gradient is that of half the sum."""

    name = "gaussian"
    risk_sign = -1.0
    takes_survival_target = False
    inverse_link = np.positive

    def _bind_response(self, response: Floats, weights: Floats) -> InBagLoss:
        rows = np.flatnonzero(weights)
        kernel = load_kernel("boosting").SquaredErrorLoss(response[rows], weights[rows])
        return InBagLoss(
            kernel,
            rows,
            weights[rows],
            lambda offset: float(np.average(response - offset, weights=weights)),
        )


@dataclass(frozen=True)
class CoxLoss(Loss):
    """The negative log partial likelihood, with Breslow's method for ties."""

    name = "cox"
    risk_sign = 1.0
    score_description = "The score is a log relative hazard."

    def _bind_response(self, response: SurvivalTarget, weights: Floats) -> InBagLoss:
        sets = RiskSets(response, weights, "breslow")
        return InBagLoss(load_kernel("boosting").CoxLoss(sets), sets.order, sets.weight)


@dataclass(frozen=True, eq=False)
class ConcordanceLoss(Loss):
    """The negative of Uno's concordance index, smoothed with a logistic function.

    Parameters
    ----------
    sigma : float
        The width of the logistic function.
    ipcw : ndarray, optional
        Each row's inverse probability of censoring weight. By default it is estimated in-bag.
    """

    sigma: float = 0.1
    ipcw: Floats | None = None

    name = "cindex"
    risk_sign = -1.0

    def check_response(self, y: Any, row_count: int) -> Response:
        if self.ipcw is not None:
            check_vector("ipcw", self.ipcw, row_count)
        return super().check_response(y, row_count)

    def can_evaluate(self, response: Response, weights: Floats) -> bool:
        return check_outcome(response)[weights > 0].has_comparable_pair()

    def compute_default_learning_rate(self, row_count: int) -> float:
        # The pair weights sum to 1, so the gradient shrinks as 1 / row_count.
        return BASE_LEARNING_RATE * max(1.0, row_count / REFERENCE_ROW_COUNT)

    def compute_selection_rate_multiplier(self, row_count: int) -> float:
        # With more rows, noise columns enter later. Longer steps keep the order of entry.
        return min(max(row_count / LARGE_SAMPLE_ROW_COUNT, 1), MAX_LEARNING_RATE_MULTIPLIER)

    def _bind_response(self, response: SurvivalTarget, weights: Floats) -> InBagLoss:
        sets = RiskSets(response, weights, "breslow")
        if self.ipcw is None:
            ipcw = compute_censoring_weights(response[sets.order], sets.weight)
        else:
            ipcw = sets.sort_rows(self.ipcw)
        return InBagLoss(self._make_kernel(sets, ipcw), sets.order, sets.weight)

    def _make_kernel(self, sets: RiskSets, ipcw: Floats) -> Any:
        """Pair each event with the later rows, and at half weight with the rows at its time."""
        events = np.flatnonzero(sets.event)
        event_weight = sets.weight[events] * ipcw[events] ** 2
        tied_events_end = np.repeat(sets.first + sets.n_tied, sets.n_tied)
        tied_rows_end = np.searchsorted(sets.time, sets.time[events], side="right")
        is_split = tied_events_end < tied_rows_end
        split_weight = np.where(is_split, event_weight / 2, event_weight)
        row = np.append(events, events[is_split])
        start = np.append(tied_events_end, tied_rows_end[is_split])
        term_weight = np.append(split_weight, split_weight[is_split])

        # Two tied events form a pair in both orders, so their two logistic values sum to 1.
        other_tied_weight = np.repeat(sets.term_weight, sets.n_tied) - sets.weight[events]
        tied_weight = (event_weight * other_tied_weight).sum() / 2
        suffix_weight = np.append(np.cumsum(sets.weight[::-1])[::-1], 0)
        total_weight = ((term_weight * suffix_weight[start]).sum() + tied_weight) or 1.0
        terms = np.argsort(start, kind="stable")[: np.count_nonzero(start < len(sets))]
        return load_kernel("boosting").ConcordanceLoss(
            row[terms],
            start[terms],
            term_weight[terms] / total_weight,
            sets.weight,
            tied_weight / 2 / total_weight,
            self.sigma,
        )


@dataclass(frozen=True)
class FailureTimeLoss(Loss):
    """The negative log likelihood of log T = score + scale * W, for W in `distribution`."""

    risk_sign = -1.0
    score_description = "The score is minus the predicted log time."
    has_scale = True
    inverse_link = np.exp

    def _bind_response(self, response: SurvivalTarget, weights: Floats) -> InBagLoss:
        raise_for_invalid_rows(
            response.event & (response.time == 0) & (weights > 0),
            f"The {self.name} loss models log time, so it has no model for an event at time 0",
        )
        # A row censored at time 0 adds nothing to the likelihood.
        rows = np.flatnonzero((weights > 0) & (response.time > 0))
        in_bag = response[rows]
        kernel = load_kernel("boosting").FailureTimeLoss(
            self.distribution, np.log(in_bag.time), in_bag.event.astype(np.float64), weights[rows]
        )
        return InBagLoss(
            kernel, rows, weights[rows], lambda offset: kernel.fit_intercept(offset[rows])
        )


class WeibullLoss(FailureTimeLoss):
    """The accelerated-failure-time loss with extreme-value errors."""

    name = distribution = "weibull"


class LogLogisticLoss(FailureTimeLoss):
    """The accelerated-failure-time loss with logistic errors."""

    name = distribution = "loglogistic"


class LogNormalLoss(FailureTimeLoss):
    """The accelerated-failure-time loss with normal errors."""

    name = distribution = "lognormal"


LOSS_CLASSES: tuple[type[Loss], ...] = (
    ConcordanceLoss,
    CoxLoss,
    WeibullLoss,
    LogLogisticLoss,
    LogNormalLoss,
    SquaredErrorLoss,
)
SURVIVAL_LOSSES = {cls.name: cls for cls in LOSS_CLASSES if cls.takes_survival_target}


def make_survival_loss(name: str) -> Loss:
    """Instantiate a registered survival loss with its default parameters.

    Parameters
    ----------
    name : str
        A key of `SURVIVAL_LOSSES`. Any other value raises a `ValueError`.

    Returns
    -------
    Loss
        The loss.
    """
    return SURVIVAL_LOSSES[check_choice("loss", name, tuple(SURVIVAL_LOSSES))]()


def compute_censoring_weights(
    outcome: SurvivalTarget, weights: Floats | None = None, cap: float = MAX_CENSORING_WEIGHT
) -> Floats:
    """Compute inverse probability of censoring weights.

    Parameters
    ----------
    outcome : SurvivalTarget
        The rows from which the censoring curve G is estimated. An event at time t counts as at
        risk of censoring at t.
    weights : ndarray, optional
        Case weights for the estimate of G.
    cap : float
        The maximum weight.

    Returns
    -------
    ndarray
        min(1 / G(time), `cap`) for an event, and 0 for a censored row.
    """
    uncensored = (
        LifeTable(outcome, weights).estimate_censoring(events_first=False).evaluate_at(outcome.time)
    )
    return outcome.event / np.maximum(uncensored, 1 / cap)
