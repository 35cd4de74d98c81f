"""The choice of a penalty by cross-validated partial likelihood, as in cv.glmnet.

A fold's deviance is that of all patients minus that of the patients fitted, so that small folds
keep complete risk sets (Verweij and van Houwelingen). As in glmnet, it uses Breslow's ties.
"""

from dataclasses import dataclass, replace

import numpy as np

from sssuperpca._utils.parallel import run_tasks
from sssuperpca._utils.types import Floats, Indices
from sssuperpca.core.cox.penalized import (
    Design,
    PenalizedCoxProblem,
    compute_saturated_log_likelihood,
)
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget

RULES = ("min", "1se")
# All folds advance along the path together, in batches of this many penalties.
FIRST_PENALTY_BATCH_SIZE = 30
PENALTY_BATCH_SIZE = 10
# The search stops once the deviance has risen throughout a batch, to this far above its minimum.
EARLY_STOP_DEVIANCE_INCREASE = 40.0


@dataclass(frozen=True, eq=False)
class ValidationCurve:
    """The held-out deviance per patient, and its standard error, at each penalty tried."""

    penalties: Floats
    deviance: Floats
    errors: Floats

    def select_index(self, rule: str) -> int:
        """Return the index of minimum deviance, or the first within one standard error of it."""
        best = int(np.argmin(self.deviance))
        max_deviance = self.deviance[best]
        if rule == "1se":
            max_deviance += self.errors[best]
        return int(np.argmax(self.deviance <= max_deviance))

    def truncate(self, count: int) -> ValidationCurve:
        """Return the curve at the first `count` penalties."""
        return ValidationCurve(self.penalties[:count], self.deviance[:count], self.errors[:count])

    def should_stop_early(self, weight: float) -> bool:
        """Return whether the deviance, times `weight`, is rising and far above its minimum."""
        rising = (np.diff(self.deviance[-PENALTY_BATCH_SIZE - 1 :]) > 0).all()
        return bool(
            rising
            and (self.deviance[-1] - self.deviance.min()) * weight > EARLY_STOP_DEVIANCE_INCREASE
        )


@dataclass(frozen=True, eq=False)
class _FoldState:
    """One fold's progress down the path."""

    design: Design
    sets: RiskSets
    evaluation_risk_sets: tuple[RiskSets, RiskSets]
    deviance: Floats
    problem: PenalizedCoxProblem | None = None
    solution: Floats | None = None
    ended: bool = False

    def score_penalties(self, penalties: Floats) -> _FoldState:
        """Score the next penalties. Past the end of its path, a fold keeps its last model."""
        if self.ended or not len(self.sets.first):
            last = self.deviance[-1] if len(self.deviance) else 0.0
            return replace(self, deviance=np.append(self.deviance, np.full(len(penalties), last)))
        problem = self.problem or PenalizedCoxProblem(self.design, self.sets)
        saturated_training, saturated_all = map(
            compute_saturated_log_likelihood, self.evaluation_risk_sets
        )
        path = problem.solve(
            penalties,
            self.solution,
            evaluation_risk_sets=self.evaluation_risk_sets,
            max_log_likelihood=problem.max_log_likelihood,
        )
        batch_deviance = 2 * (
            saturated_all - saturated_training - np.diff(path.log_likelihoods, axis=0)[0]
        )
        deviance = np.append(self.deviance, batch_deviance)
        if len(path) < len(penalties):
            ended = replace(self, deviance=deviance, problem=None, ended=True)
            return ended.score_penalties(penalties[len(path) :])
        # A ridge path is solved in one batch, and its row space is too large to keep.
        cached_problem = None if problem.in_row_space else problem
        return replace(
            self, deviance=deviance, problem=cached_problem, solution=path[len(path) - 1]
        )


def cross_validate_penalties(
    design: Design,
    outcome: SurvivalTarget,
    weights: Floats,
    folds: Indices,
    penalties: Floats,
    *,
    ties: str = "efron",
    stop_early: bool = True,
    n_jobs: int | None = 1,
    progress: str | None = None,
) -> ValidationCurve:
    """Compute the held-out deviance at each penalty.

    Parameters
    ----------
    design : Design
        The columns and their penalty factors.
    outcome : SurvivalTarget
        The validated target.
    weights : ndarray of shape (n_samples,)
        Case weights.
    folds : ndarray of shape (n_samples,)
        Each row's fold index.
    penalties : ndarray of shape (n_penalties,)
        The penalties, in decreasing order.
    ties : {"efron", "breslow"}
        The approximation for tied event times in the fits.
    stop_early : bool, default=True
        Whether to skip the remaining penalties once the deviance is far above its minimum.
    n_jobs : int or None
        The number of parallel workers; -1 uses all cores.
    progress : str, optional
        The label of a progress bar; by default there is none.

    Returns
    -------
    ValidationCurve
        The deviance per patient and its standard error, at the penalties evaluated.
    """
    held_out = np.bincount(folds, weights).astype(np.float64)
    all_rows = RiskSets(outcome, weights, "breslow")
    has_efron_ties = ties == "efron" and bool((all_rows.n_tied > 1).any())
    fold_states = []
    for fold in np.flatnonzero(held_out):
        sets = RiskSets(outcome, weights * (folds != fold), ties)
        training_sets = (
            RiskSets(outcome, weights * (folds != fold), "breslow") if has_efron_ties else sets
        )
        fold_states.append(_FoldState(design, sets, (training_sets, all_rows), np.empty(0)))
    held_out = held_out[held_out > 0]
    use_batches = stop_early and design.l1_ratio > 0
    breaks = (
        range(FIRST_PENALTY_BATCH_SIZE, len(penalties), PENALTY_BATCH_SIZE) if use_batches else []
    )
    for penalty_batch in np.split(penalties, breaks):
        fold_states = run_tasks(
            _advance_fold, [(state, penalty_batch) for state in fold_states], n_jobs, progress
        )
        validation = _pool_folds(
            penalties, np.array([state.deviance for state in fold_states]), held_out
        )
        if validation.should_stop_early(len(all_rows)):
            break
    return validation


def _advance_fold(task: tuple[_FoldState, Floats]) -> _FoldState:
    return task[0].score_penalties(task[1])


def _pool_folds(penalties: Floats, deviance: Floats, held_out: Floats) -> ValidationCurve:
    fold_fractions = held_out[:, np.newaxis] / held_out.sum()
    per_patient = deviance / held_out[:, np.newaxis]
    mean = (fold_fractions * per_patient).sum(axis=0)
    variance = (fold_fractions * (per_patient - mean) ** 2).sum(axis=0) / max(len(held_out) - 1, 1)
    return ValidationCurve(penalties[: len(mean)], mean, np.sqrt(variance))
