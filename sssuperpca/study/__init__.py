"""Held-out evaluation: `compare`, `assess_fit`, `assess_validation`, and their parts."""

from sssuperpca.study.assessment import Assessment, Verdict, assess_fit, assess_validation
from sssuperpca.study.comparison import Comparison
from sssuperpca.study.intervals import Interval, corrected_interval
from sssuperpca.study.run import compare
from sssuperpca.study.scoring import MEASURES, Evaluation, Evaluator, measure
from sssuperpca.study.splits import Split, centre_splits, holdout_splits, kfold_splits, overlap

__all__ = [
    "MEASURES",
    "Assessment",
    "Comparison",
    "Evaluation",
    "Evaluator",
    "Interval",
    "Split",
    "Verdict",
    "assess_fit",
    "assess_validation",
    "centre_splits",
    "compare",
    "corrected_interval",
    "holdout_splits",
    "kfold_splits",
    "measure",
    "overlap",
]
