"""Which models of a comparison are prognostic, and which differ from its reference."""

from dataclasses import dataclass

import numpy as np

from sssuperpca.study.comparison import Comparison
from sssuperpca.study.intervals import Direction, Interval, compare_interval

ERROR_RATE = 0.05
MAX_FAILURE_FRACTION = 0.1
"""A model that fails more often is not judged, because its scored splits may be the easy ones."""


@dataclass(frozen=True)
class ComparisonVerdict:
    """Findings on Uno's C, from confidence intervals that hold for all the models together."""

    prognostic: list[str]
    not_prognostic: list[str]
    unscored: list[str]
    differences: dict[str, Interval]
    """Each judged model less the reference."""

    def find_models(self, direction: Direction) -> list[str]:
        """Return the models whose difference from the reference has this direction."""
        return [
            label
            for label, interval in self.differences.items()
            if compare_interval(interval.lower, interval.upper) == direction
        ]


def judge_comparison(result: Comparison) -> ComparisonVerdict:
    """Judge the models with Bonferroni-adjusted confidence intervals."""
    failure_counts = result.failures["model"].value_counts()
    judged = [
        label
        for label in result.models
        if failure_counts.get(label, 0) <= MAX_FAILURE_FRACTION * len(result.splits)
        and not np.isnan(result.estimate_mean(label).lower)
    ]
    level = 1 - ERROR_RATE / max(len(judged), 1)
    prognostic = [label for label in judged if result.estimate_mean(label, level=level).lower > 0.5]
    others = [label for label in judged if label != result.reference]
    level = 1 - ERROR_RATE / max(len(others), 1)
    differences = {
        label: result.estimate_mean(label, reference=result.reference, level=level)
        for label in (others if result.reference in judged else [])
    }
    return ComparisonVerdict(
        prognostic,
        [label for label in judged if label not in prognostic],
        [label for label in result.models if label not in judged],
        {label: own for label, own in differences.items() if not np.isnan(own.lower)},
    )
