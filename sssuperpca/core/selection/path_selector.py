"""The order in which columns enter a lasso or elastic-net Cox path, for stability selection."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.boosting.booster import find_first_occurrence_indices
from sssuperpca.core.cox.penalized import Design, PenalizedCoxProblem
from sssuperpca.core.selection.stability import SelectionLimit
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget


@dataclass(frozen=True, eq=False)
class PathSelector:
    """Columns that enter together are ordered by effect size. Unpenalised ones are omitted."""

    design: Design
    outcome: SurvivalTarget
    ties: str
    make_penalties: Callable[[PenalizedCoxProblem], Floats]

    def __call__(self, in_bag: Mask, limit: SelectionLimit) -> Indices:
        entered = np.arange(0)
        if not self.outcome[in_bag].has_comparable_pair():
            return entered
        problem = PenalizedCoxProblem(self.design, RiskSets(self.outcome, in_bag, self.ties))
        penalties = self.make_penalties(problem)
        start = None
        remaining_count = limit.q
        while remaining_count > 0 and len(penalties):
            size = (
                len(self.design.unpenalized_indices) if start is None else np.count_nonzero(start)
            )
            max_size = int(size) + remaining_count - 1
            path = problem.solve(
                penalties, start, max_log_likelihood=problem.max_log_likelihood, max_size=max_size
            )
            coef, columns, _ = path.sparse
            steps = np.repeat(np.arange(len(path)), path.sizes)
            columns = columns[
                np.lexsort((columns, -np.abs(coef) * problem.deviations[columns], steps))
            ]
            is_penalized = self.design.factors[columns] > 0
            new_columns = columns[is_penalized]
            entered = np.append(entered, new_columns)
            entered = entered[find_first_occurrence_indices(entered)]
            if not path.exceeded_max_size:
                break
            penalties = penalties[len(path) :]
            start = path[len(path) - 1]
            remaining_count = limit.q - len(np.unique(limit.groups[entered]))
        return entered
