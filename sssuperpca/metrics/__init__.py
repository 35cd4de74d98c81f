"""Metrics for right-censored survival predictions.

A higher risk always means an earlier event: a reversed score has a concordance index below 0.5. The
censoring distribution G is estimated from `train` if given, and otherwise from `y`. Series and data
frames are aligned by index label.
"""

from sssuperpca.metrics._concordance import harrell_c, horizon, uno_c
from sssuperpca.metrics._logrank import LogRank, logrank
from sssuperpca.metrics._time_dependent import (
    brier_score,
    cumulative_auc,
    integrated_brier_score,
    status_weights,
)

__all__ = [
    "LogRank",
    "brier_score",
    "cumulative_auc",
    "harrell_c",
    "horizon",
    "integrated_brier_score",
    "logrank",
    "status_weights",
    "uno_c",
]
