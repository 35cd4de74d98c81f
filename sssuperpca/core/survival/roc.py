"""The cumulative/dynamic ROC curve."""

import numpy as np

from sssuperpca._utils.types import Floats


def compute_roc_curve(
    case_weights: Floats, control_weights: Floats, risk: Floats
) -> tuple[Floats, Floats]:
    """Return the false- and true-positive rates at each distinct risk; NaN without both kinds."""
    ranks = np.unique(-risk, return_inverse=True)[1]
    rates = []
    for weights in (control_weights, case_weights):
        cumulative = np.append(0, np.cumsum(np.bincount(ranks, weights)))
        rates.append(cumulative / (cumulative[-1] or np.nan))
    return rates[0], rates[1]
