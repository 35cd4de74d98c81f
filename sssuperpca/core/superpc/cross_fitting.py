"""Held-out scores of supervised principal components, alone and after stability selection."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.cox.recalibration import HeldOutScores, cross_fit_scores
from sssuperpca.core.cox.regression import compute_cox_z
from sssuperpca.core.selection.stability import Selection
from sssuperpca.core.superpc.components import compute_principal_components
from sssuperpca.core.superpc.responses import ScoreRegularizer, Survival
from sssuperpca.core.survival.risk_sets import RiskSets

# Three complementary pairs partition the rows into eight folds, each outside three half-samples.
PAIRS_PER_REPEAT = 3
MAX_REPEATS = 4


def fit_component_score(
    X: Floats, response: Survival, train: Mask, feature_count: int, component_count: int
) -> Floats:
    """All rows' centred scores, from a model of the `feature_count` best columns on `train`."""
    absolute_scores = np.abs(
        ScoreRegularizer().compute_scores(*response.select_rows(train).compute_effects(X, train))
    )
    best = np.argsort(-absolute_scores, kind="stable")[:feature_count]
    columns = X[:, np.sort(best[absolute_scores[best] > 0])]
    if not columns.size:
        return np.zeros(len(X))
    all_columns = np.ones(columns.shape[1], dtype=np.bool_)
    projections = compute_principal_components(
        columns[train], all_columns, component_count
    ).project_rows(columns)
    projections -= projections.mean(axis=0)
    return projections @ response[train].fit_coefficients(projections[train])


def cross_fit_from_votes(
    Z: Floats,
    response: Survival,
    subsamples: Mask,
    selection: Selection,
    *,
    pool_size: int,
    feature_count: int,
    component_count: int,
    n_jobs: int | None,
) -> HeldOutScores:
    """Repeat SSSuperPCA's steps 3 to 7 in folds, with the votes that never saw the fold.

    `pool_size` voted columns enter supervised PCA, which keeps `feature_count` of them.
    """
    excluded = np.flatnonzero(selection.excluded_from_selection)

    def fit_score(train: Mask) -> Floats:
        voters = np.flatnonzero(~subsamples[:, ~train].any(axis=1))
        votes = [subgroup[voter] for subgroup in selection.voted for voter in voters]
        pool = np.append(_rank_voted_columns(Z, response, train, votes)[:pool_size], excluded)
        return fit_component_score(Z[:, pool], response, train, feature_count, component_count)

    return cross_fit_scores(
        fit_score, response.outcome, _make_vote_masks(subsamples), n_jobs=n_jobs
    )


def _make_vote_masks(subsamples: Mask) -> Mask:
    """Training masks, each the union of one half-sample from each of several pairs."""
    pair_count = len(subsamples) // 2
    size = min(PAIRS_PER_REPEAT, pair_count)
    repeats = np.arange(min(pair_count // size, MAX_REPEATS) * size).reshape(-1, size)
    sides = np.array(list(product((0, pair_count), repeat=size)))
    masks = np.concatenate([subsamples[pairs + sides].any(axis=1) for pairs in repeats])
    return masks[~masks.all(axis=1)]


def _rank_voted_columns(
    Z: Floats, response: Survival, train: Mask, votes: Sequence[Indices]
) -> Indices:
    """The columns in `votes` by decreasing count, and then by Cox score on `train`."""
    columns, counts = np.unique(np.concatenate([np.arange(0), *votes]), return_counts=True)
    sets = RiskSets(response.outcome, train, "breslow")
    absolute_scores = np.abs(compute_cox_z(Z[:, columns], sets, response.select_rows(train).offset))
    return columns[np.lexsort((-absolute_scores, -counts))]
