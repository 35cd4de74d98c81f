"""Step 1 of SSSuperPCA: subgroups of features by their cross-validated univariate Uno's C."""

from functools import partial

import numpy as np

from sssuperpca._utils.parallel import run_tasks
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.cox.regression import compute_cox_scores
from sssuperpca.core.survival.concordance import Concordance
from sssuperpca.core.survival.curves import compute_horizon
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget

RANKING_FOLDS = 5
# Rounding must not order features whose concordances are equal.
CONCORDANCE_DECIMALS = 12


def cross_validate_concordance(
    X: Floats, outcome: SurvivalTarget, folds: Indices, offset: Floats | None, n_jobs: int | None
) -> Floats:
    """Each column's mean over the folds that have a comparable pair; 0.5 if none has."""
    task = partial(_compute_held_out_concordance, X, outcome, offset, compute_horizon(outcome))
    by_fold = run_tasks(task, [folds == fold for fold in np.unique(folds)], n_jobs)
    usable = [scores for scores in by_fold if not np.isnan(scores).any()]
    return (
        np.mean(usable, axis=0).round(CONCORDANCE_DECIMALS) if usable else np.full(X.shape[1], 0.5)
    )


def split_ranking(concordance: Floats, groups: Indices, varies: Mask, count: int) -> list[Indices]:
    """The columns of `count` equal subgroups, best first. A group ranks as its best member."""
    best = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(best, groups[varies], concordance[varies])
    ranking = np.argsort(-best, kind="stable")[: np.isfinite(best).sum()]
    if count > len(ranking):
        raise ValueError(
            f"`n_subgroups` must be from 1 to {max(len(ranking), 1)}, the number of features or "
            f"groups that vary; got {count}."
        )
    return [np.flatnonzero(np.isin(groups, part)) for part in np.array_split(ranking, count)]


def _compute_held_out_concordance(
    X: Floats, outcome: SurvivalTarget, offset: Floats | None, tau: float, held_out: Mask
) -> Floats:
    # A one-column Cox model ranks as the column does, with the sign of its score at 0.
    direction = np.sign(compute_cox_scores(X, RiskSets(outcome, ~held_out), offset)[0])
    concordance = Concordance(outcome[held_out], uno=True, tau=tau).compute_per_column(X[held_out])
    return 0.5 + direction * (concordance - 0.5)
