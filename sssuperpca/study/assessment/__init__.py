"""The held-out assessment of one model, by cross-validation or on a new cohort."""

from sssuperpca.study.assessment.cross_validation import assess_fit
from sssuperpca.study.assessment.result import Assessment
from sssuperpca.study.assessment.validation import assess_validation
from sssuperpca.study.assessment.verdict import Verdict

__all__ = ["Assessment", "Verdict", "assess_fit", "assess_validation"]
