"""Figures that assess a model. Give them predictions for patients it was not fitted to."""

from sssuperpca.plot.assessment.at_time import calibration, decision_curve, roc_curve
from sssuperpca.plot.assessment.point_scales import nomogram
from sssuperpca.plot.assessment.rows import intervals, shift, stability
from sssuperpca.plot.assessment.survival import kaplan_meier, over_time, schoenfeld

__all__ = [
    "calibration",
    "decision_curve",
    "intervals",
    "kaplan_meier",
    "nomogram",
    "over_time",
    "roc_curve",
    "schoenfeld",
    "shift",
    "stability",
]
