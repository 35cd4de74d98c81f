"""Round a Cox baseline, so that it does not disclose the training patients' outcomes.

With in-sample risks, the difference between the reciprocals of two consecutive hazard increments
is exp(risk) of the patients who left the risk set. That identifies whose event is at which time.
"""

from dataclasses import replace

import numpy as np

from sssuperpca._utils.types import Floats
from sssuperpca.core.cox.baselines import CoxBaseline

LOG_INCREMENT_RESOLUTION = 0.1


def round_baseline(baseline: CoxBaseline, event_times: Floats | None = None) -> CoxBaseline:
    """Round each log hazard increment to a multiple of 0.1 / the number of events at its time.

    Without `event_times`, every step is taken to hold one event.
    """
    resolution = np.full(len(baseline.times), LOG_INCREMENT_RESOLUTION)
    if event_times is not None:
        ordered = np.sort(event_times)
        counts = ordered.searchsorted(baseline.times, "right") - ordered.searchsorted(
            baseline.times
        )
        resolution /= np.maximum(counts, 1)
    log_hazard = baseline.log_hazard
    with np.errstate(divide="ignore"):
        log_increments = log_hazard + np.log(-np.expm1(-np.diff(log_hazard, prepend=-np.inf)))
    rounded = np.round(log_increments / resolution) * resolution
    return replace(baseline, log_hazard=np.logaddexp.accumulate(rounded))
