"""The checks that a validation cohort is new, and has the training unit of time."""

import numpy as np
from scipy.special import bdtrc

from sssuperpca._utils.types import Floats
from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.core.survival.curves import estimate_survival_curve
from sssuperpca.preprocessing.mismatch import InputMismatchError, is_mismatch_allowed
from sssuperpca.study.assessment.data import (
    AssessmentData,
    is_training_cohort,
)
from sssuperpca.study.fitted_model import FittedModel

MAX_FOLLOW_UP_RATIO = 2
MAX_TIME_RATIO = 5
SUBSET_P_VALUE = 1e-8
OVERLAP_P_VALUE = 1e-4
MIN_MATCH_PROBABILITY = 0.05


def check_new_patients(model: FittedModel, data: AssessmentData) -> None:
    formula = model.final.risk_model_
    if len(formula.coef) and is_training_cohort(model, data):
        raise ValueError(
            "These are the patients that the model was fitted to, so they cannot validate it. "
            "Give new patients; the report of the fit has its cross-validation."
        )
    if isinstance(formula.baseline, CoxBaseline) and not is_mismatch_allowed():
        event_times = data.outcome.time[data.outcome.event]
        _check_event_times(event_times, formula.baseline.times, model.final.training_.event_count)


def _check_event_times(times: Floats, training_times: Floats, training_event_count: int) -> None:
    """Raise if the cohorts share more event times than the ties within each of them explain."""
    distinct_times = np.unique(times)
    match_count = int(np.isin(distinct_times, training_times).sum())
    if not match_count:
        return
    training_tie_count = max(training_event_count - len(training_times), 0)
    tie_count = training_tie_count + len(times) - len(distinct_times)
    # In independent cohorts, at most half of all ties are expected to be between the cohorts.
    overlaps = bdtrc(match_count - 1, match_count + tie_count, 0.5) < OVERLAP_P_VALUE
    # A new time matches about as often as a training time is tied (Good and Turing): at most
    # twice per tie. A further factor of two allows for another distribution of times.
    probability = min(1.0, MIN_MATCH_PROBABILITY + 4 * training_tie_count / training_event_count)
    is_subset = bdtrc(match_count - 1, len(distinct_times), probability) < SUBSET_P_VALUE
    if overlaps or is_subset:
        raise InputMismatchError(
            f"{match_count:,} of this cohort's {len(distinct_times):,} distinct event times are "
            "also event times of the training cohort, far more than coincidence explains. Patients "
            "that the model was fitted to cannot validate it: exclude them."
        )


def check_time_unit(model: FittedModel, risk: Floats, data: AssessmentData) -> None:
    """Raise if both the pace of events and the length of follow-up suggest another unit of time."""
    baseline, outcome = model.final.risk_model_.baseline, data.outcome
    time = np.median(outcome.time[outcome.event], keepdims=True)
    survival = estimate_survival_curve(outcome).evaluate_at(time)[0]
    earlier, later = baseline.compute_survival(
        risk, time * [1 / MAX_TIME_RATIO, MAX_TIME_RATIO]
    ).mean(axis=0)
    last_time = float(outcome.time.max())
    is_shorter = later > survival and baseline.follow_up > MAX_FOLLOW_UP_RATIO * last_time
    is_longer = earlier < survival and last_time > MAX_FOLLOW_UP_RATIO * baseline.follow_up
    is_past_follow_up = time[0] > MAX_TIME_RATIO * baseline.follow_up
    if (is_shorter or is_longer or is_past_follow_up) and not is_mismatch_allowed():
        raise InputMismatchError(
            f"The times appear to be in another unit: follow-up ends at {last_time:g} here and "
            f"ended at {baseline.follow_up:g} in training, and events come over {MAX_TIME_RATIO} "
            f"times {'earlier' if is_shorter else 'later'} than predicted. Convert the times to "
            "the training unit."
        )
