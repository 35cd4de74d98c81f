"""Leader clustering of correlated columns, without the outcome and without a p x p matrix.

Columns are taken from the most central to the least. Each joins the leader with which its
absolute correlation is highest, if that reaches the threshold, and otherwise becomes a leader.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from sssuperpca._utils.parallel import check_cancelled, limit_blas_threads, run_tasks
from sssuperpca._utils.scaling import Standardized, iterate_column_blocks
from sssuperpca._utils.types import Indices

CORRELATION_THRESHOLD = 0.7
COLUMN_BATCH_SIZE = 512
LEADER_BATCH_SIZE = 512
LEADERS_PER_TASK = 16 * LEADER_BATCH_SIZE

Float32Array = NDArray[np.float32]


def find_correlation_groups(
    scaled: Standardized, threshold: float = CORRELATION_THRESHOLD, n_jobs: int | None = -1
) -> Indices:
    """Group correlated columns by leader clustering.

    Parameters
    ----------
    scaled : Standardized
        The standardised columns.
    threshold : float, default=0.7
        The minimum absolute correlation of a column with its group's leader.
    n_jobs : int or None
        The number of parallel workers; -1 uses all cores.

    Returns
    -------
    ndarray of shape (n_features,)
        Each column's group, numbered from 0 in order of first appearance.
    """
    n, p = scaled.values.shape
    if p == 0:
        return np.arange(0)
    unit_columns = np.multiply(scaled.values.T, (n - 1) ** -0.5, dtype=np.float32)
    leader_of = np.arange(p)
    leaders = np.empty(p, dtype=np.intp)
    n_leaders = 0
    with limit_blas_threads():
        order = np.argsort(-_compute_centrality(unit_columns), kind="stable")
        for block in iterate_column_blocks(scaled.values):
            unit_columns[block] = scaled.values.T[order[block]] * (n - 1) ** -0.5
        # Leaders move to the front of `unit_columns`, overwriting processed columns.
        for start in range(0, p, COLUMN_BATCH_SIZE):
            columns = order[start : start + COLUMN_BATCH_SIZE]
            batch = unit_columns[start : start + COLUMN_BATCH_SIZE]
            max_correlation, nearest = _find_nearest_leaders(
                batch, unit_columns[:n_leaders], n_jobs
            )
            has_leader = max_correlation >= threshold
            leader_of[columns[has_leader]] = leaders[nearest[has_leader]]
            unassigned = columns[~has_leader]
            batch = batch[~has_leader]
            leader_of[unassigned] = unassigned[_assign_leaders_in_block(batch, threshold)]
            is_leader = leader_of[unassigned] == unassigned
            new = slice(n_leaders, n_leaders + int(is_leader.sum()))
            leaders[new] = unassigned[is_leader]
            unit_columns[new] = batch[is_leader]
            n_leaders = new.stop
    return renumber_groups(leader_of)


def renumber_groups(labels: Indices) -> Indices:
    """Number the distinct `labels` from 0, in order of first appearance."""
    _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes]


def _compute_centrality(unit_columns: Float32Array) -> Float32Array:
    """Each column's sum of squared correlations, through the smaller of the two Gram matrices."""
    p, n = unit_columns.shape
    if p <= n:
        return np.concatenate(
            [
                np.square(unit_columns[block] @ unit_columns.T).sum(axis=1)
                for block in iterate_column_blocks(unit_columns.T, 2**22)
            ]
        )
    gram = unit_columns.T @ unit_columns
    return np.concatenate(
        [
            (unit_columns[block] @ gram * unit_columns[block]).sum(axis=1)
            for block in iterate_column_blocks(unit_columns.T, 2**20)
        ]
    )


def _find_nearest_leaders(
    block: Float32Array, leaders: Float32Array, n_jobs: int | None
) -> tuple[Float32Array, Indices]:
    starts = range(0, max(len(leaders), 1), LEADERS_PER_TASK)
    found = run_tasks(partial(_search_leader_range, block, leaders), starts, n_jobs)
    max_correlations, indices = map(np.array, zip(*found, strict=True))
    best = max_correlations.argmax(axis=0), np.arange(len(block))
    return max_correlations[best], indices[best]


def _search_leader_range(
    block: Float32Array, leaders: Float32Array, first: int
) -> tuple[Float32Array, Indices]:
    max_correlation = np.zeros(len(block), np.float32)
    index = np.zeros(len(block), np.intp)
    for start in range(first, min(first + LEADERS_PER_TASK, len(leaders)), LEADER_BATCH_SIZE):
        check_cancelled()
        correlations = block @ leaders[start : start + LEADER_BATCH_SIZE].T
        best = np.abs(correlations, out=correlations).argmax(axis=1)
        values = correlations[np.arange(len(block)), best]
        better = values > max_correlation
        max_correlation[better] = values[better]
        index[better] = start + best[better]
    return max_correlation, index


def _assign_leaders_in_block(unit_columns: Float32Array, threshold: float) -> Indices:
    """The same rule within one block: each row's leader, as an index into the block."""
    correlations = np.tril(np.abs(unit_columns @ unit_columns.T), -1)
    leader_of = np.arange(len(unit_columns))
    for row in np.flatnonzero((correlations >= threshold).any(axis=1)):
        nearest = correlations[row].argmax()
        if correlations[row, nearest] >= threshold:
            leader_of[row] = nearest
            correlations[:, row] = 0
    return leader_of
