"""Censoring-weighted metrics on many resamples of one cohort at once.

Each resample estimates its own censoring distribution. Treating that distribution as known would
overstate the variance of the Brier score up to threefold.
"""

import numpy as np

from sssuperpca._utils.scaling import invert_nonzero
from sssuperpca._utils.types import Floats, Mask
from sssuperpca.core.survival.concordance import NOT_AN_EVENT, compute_indices
from sssuperpca.core.survival.risk_sets import argsort_by_time, find_run_starts
from sssuperpca.core.survival.target import SurvivalTarget


class ResampledOutcome:
    """An outcome, and how often each resample holds each patient (resamples x patients).

    Events precede censoring at the same time, and a patient censored at t is event-free at t.
    """

    def __init__(self, outcome: SurvivalTarget, counts: Floats) -> None:
        self._order = argsort_by_time(outcome)
        self._outcome = outcome[self._order]
        self._counts = counts[:, self._order]
        self._sizes = self._counts.sum(axis=1, keepdims=True)
        at_risk = np.cumsum(self._counts[:, ::-1], axis=1)[:, ::-1]
        event = self._outcome.event
        uncensored = np.cumprod(1 - self._counts * ~event * invert_nonzero(at_risk), axis=1)
        self._inverse_uncensored = invert_nonzero(uncensored)
        self._event_weights = self._counts * event * self._inverse_uncensored

    def compute_concordance(self, risks: Floats, tau: float | None) -> Floats:
        """Resamples x models: Uno's C up to `tau` of each column; Harrell's C without `tau`."""
        time = self._outcome.time
        event_weights = self._counts
        if tau is not None:
            event_weights = self._event_weights * self._inverse_uncensored * (time <= tau)
        event_weights = np.where(self._outcome.event, event_weights, NOT_AN_EVENT)
        ordered = np.ascontiguousarray(risks[self._order].T)
        by_risk = np.argsort(ordered)
        resamples = zip(
            np.ascontiguousarray(self._counts), np.ascontiguousarray(event_weights), strict=True
        )
        return np.array(
            [compute_indices(time, *weights, ordered, by_risk) for weights in resamples]
        )

    def estimate_survival(self, times: Floats) -> Floats:
        """Resamples x times: the Kaplan-Meier estimate."""
        is_case, _ = self._classify_patients(times)
        return np.maximum(1 - self._event_weights @ is_case / self._sizes, 0)

    def compute_brier(self, survival: Floats, times: Floats) -> Floats:
        """Resamples x times: the Brier score of patients x times survival probabilities.

        Where a resample's follow-up ends before a time, all its patients stand for the controls.
        """
        is_case, is_control = self._classify_patients(times)
        case_loss = survival[self._order] ** 2
        control_loss = (1 - survival[self._order]) ** 2
        control_counts = self._counts @ is_control
        mean_control_loss = np.where(
            control_counts > 0,
            self._counts @ (control_loss * is_control) * invert_nonzero(control_counts),
            self._counts @ control_loss / self._sizes,
        )
        case_term = self._event_weights @ (case_loss * is_case) / self._sizes
        return case_term + self.estimate_survival(times) * mean_control_loss

    def compute_auc(self, risk: Floats, times: Floats) -> Floats:
        """Resamples x times: the cumulative/dynamic AUC, or NaN without cases or controls."""
        ordered = risk[self._order]
        by_risk = np.argsort(ordered)
        starts = find_run_starts(ordered[by_risk])
        is_case, is_control = (mask[by_risk] for mask in self._classify_patients(times))
        event_weights = self._event_weights[:, by_risk]
        counts = self._counts[:, by_risk]
        areas = np.empty((len(counts), len(times)))
        for index in range(len(times)):
            cases = event_weights * is_case[:, index]
            controls = counts * is_control[:, index]
            if len(starts) < len(risk):
                cases = np.add.reduceat(cases, starts, axis=1)
                controls = np.add.reduceat(controls, starts, axis=1)
            lower = np.cumsum(controls, axis=1)
            pair_weight = cases.sum(axis=1) * lower[:, -1]
            concordant = np.einsum("ij,ij->i", cases, lower - controls / 2)
            areas[:, index] = concordant / np.where(pair_weight > 0, pair_weight, np.nan)
        return areas

    def _classify_patients(self, times: Floats) -> tuple[Mask, Mask]:
        """Patients x times: who has had the event, and who is known to be event-free."""
        time = self._outcome.time[:, np.newaxis]
        is_case = self._outcome.event[:, np.newaxis] & (time <= times)
        return is_case, (time >= times) & ~is_case
