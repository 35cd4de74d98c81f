"""Harrell's and Uno's concordance, as R's survival::concordance defines them."""

import numpy as np

from sssuperpca._kernels import load_kernel
from sssuperpca._utils.scaling import iterate_column_blocks
from sssuperpca._utils.types import Floats, Indices
from sssuperpca.core.survival.curves import LifeTable, StepCurve
from sssuperpca.core.survival.target import SurvivalTarget

NOT_AN_EVENT = -1.0
"""The event weight by which the kernel recognises a censored patient."""


class Concordance:
    """The comparable pairs of one outcome, ready to score any number of risks.

    With `uno`, events are weighted by 1 / G(t-)^2, where G is `censoring` or else the
    outcome's own curve. Events after `tau` count only as survivors. Without a comparable
    pair, every score is NaN.
    """

    def __init__(
        self,
        outcome: SurvivalTarget,
        *,
        uno: bool = False,
        tau: float | None = None,
        censoring: StepCurve | None = None,
        weights: Floats | None = None,
    ) -> None:
        table = LifeTable(outcome, weights)
        self._order = table.order
        self._weight = table.weight
        self._time = table.outcome.time
        event = table.outcome.event
        weight = self._weight if tau is None else self._weight * (self._time <= tau)
        if uno:
            uncensored = (
                table.get_uncensored_before()
                if censoring is None
                else censoring.evaluate_before(self._time)
            )
            weight = compute_inverse_weights(weight * event, uncensored * uncensored, self._time)
        self._event_weight = np.where(event, weight, NOT_AN_EVENT)

    def compute_index(self, risk: Floats) -> float:
        """Return the concordance index of `risk`, which has one value per row."""
        return float(self._compute_indices(risk[self._order][np.newaxis])[0])

    def compute_per_column(self, X: Floats) -> Floats:
        """The concordance of each column, taken as a risk."""
        scores = np.empty(X.shape[1])
        for block in iterate_column_blocks(X):
            scores[block] = self._compute_indices(np.ascontiguousarray(X[self._order, block].T))
        return scores

    def _compute_indices(self, risks: Floats) -> Floats:
        return compute_indices(
            self._time, self._weight, self._event_weight, risks, np.argsort(risks)
        )


def compute_indices(
    time: Floats, weights: Floats, event_weights: Floats, risks: Floats, by_risk: Indices
) -> Floats:
    """Return the concordance of each row of `risks`, whose argsort is `by_risk`.

    The patients are in order of time, with events first among ties.
    """
    concordant, comparable = load_kernel("concordance").sum_concordant_weights(
        time, weights, event_weights, risks, by_risk
    )
    return concordant / comparable if comparable > 0 else np.full(len(risks), np.nan)


def compute_inverse_weights(weights: Floats, uncensored: Floats, times: Floats) -> Floats:
    """Return weights / uncensored; raise if a positive weight has `uncensored` equal to 0."""
    if uncensored.all():
        return weights / uncensored
    unsupported = (uncensored == 0) & (weights > 0)
    if unsupported.any():
        first = np.broadcast_to(times, unsupported.shape)[unsupported].min()
        raise ValueError(
            f"Time {first:g} is beyond the follow-up from which censoring was estimated. "
            "Choose an earlier horizon, such as metrics.horizon gives."
        )
    return weights / np.where(uncensored > 0, uncensored, 1)
