"""Permutation inference for the Cox score of each feature, given covariates and centres."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from math import ceil

import numpy as np
from scipy.special import bdtr
from scipy.stats import false_discovery_control

from sssuperpca._utils.parallel import check_cancelled, count_workers, iterate_tasks
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.selection.permutation_scores import (
    STREAM_LENGTH,
    Scores,
    Stream,
    compute_global_p_value,
    compute_scores,
    count_at_least,
    draw_streams,
    subtract_tolerance,
)
from sssuperpca.core.survival.target import SurvivalTarget

MAX_BATCH_STREAMS = 4
MAX_BATCH_CELLS = 2**23
FEATURE_BATCH_SIZE = 512
# A later step of the forward selection ends once its decision has this error probability,
DECISION_ERROR = 1e-3
# or after the permutations in which a p-value of alpha gives this many exceedances.
MAX_STEP_EXCEEDANCES = 100


@dataclass(frozen=True, eq=False)
class PermutationInference:
    """The global p-value, and one entry per feature. An untested one has z 0 and p-values of 1."""

    global_p_value: float
    z: Floats
    p_values: Floats
    p_adjusted: Floats
    q_values: Floats
    is_tested: Mask
    has_dependent_censoring: bool


@dataclass(frozen=True, eq=False)
class FeatureCounts:
    """Per feature: its own exceedances, those of the step-down maximum, and its largest |z|."""

    exceedances: Indices
    step_down_exceedances: Indices
    largest: Floats


def run_permutation_test(
    scores: Scores, permutation_count: int, rng: np.random.Generator, n_jobs: int | None
) -> PermutationInference:
    """Compute the global, per-feature, step-down and false discovery rate results."""
    z = np.zeros(len(scores.is_tested))
    z[scores.is_tested] = scores.z
    p_values, p_adjusted, q_values = np.ones((3, len(z)))
    if not scores.is_tested.any():
        return PermutationInference(1.0, z, p_values, p_adjusted, q_values, scores.is_tested, False)

    ascending = np.argsort(np.abs(scores.z), kind="stable")
    observed = np.abs(scores.z[ascending])
    streams = draw_streams(permutation_count, rng)
    counts, maxima, squares = _count_all_batches(scores, ascending, streams, n_jobs)

    columns = np.flatnonzero(scores.is_tested)[ascending]
    total = permutation_count + 1
    p_values[columns] = (1 + counts.exceedances) / total
    step_down = (1 + counts.step_down_exceedances) / total
    p_adjusted[columns] = np.maximum.accumulate(step_down[::-1])[::-1]
    q_values[columns] = compute_q_values(observed, counts, permutation_count)
    global_p_value = compute_global_p_value(
        np.append(observed[-1] ** 2, maxima),
        np.append(observed @ observed, squares) / len(observed),
    )
    return PermutationInference(
        global_p_value,
        z,
        p_values,
        p_adjusted,
        q_values,
        scores.is_tested,
        scores.has_dependent_censoring,
    )


def compute_q_values(observed: Floats, counts: FeatureCounts, permutation_count: int) -> Floats:
    """Apply Benjamini and Hochberg's procedure, resolving p-values at the floor of 1 / (B + 1).

    A feature's record is its largest |z| over the observed data and the B permutations. Under the
    null it is the observed one with probability 1 / (B + 1), whatever its value. So a p-value at
    the floor can be multiplied by the fraction of all records that are at least as large: the
    expected number of null p-values up to t stays at most t times the number of features.
    """
    fractions = count_at_least(np.maximum(observed, counts.largest)) / len(observed)
    ranks = np.where(counts.exceedances == 0, fractions, 1 + counts.exceedances)
    return np.asarray(false_discovery_control(ranks / (permutation_count + 1)))


def _count_all_batches(
    scores: Scores, ascending: Indices, streams: list[Stream], n_jobs: int | None
) -> tuple[FeatureCounts, Floats, Floats]:
    """Return the counts by feature, and each permutation's maximum and sum of z squared."""
    stream_cells = STREAM_LENGTH * len(scores.null.martingale)
    batch_size = min(MAX_BATCH_STREAMS, max(1, MAX_BATCH_CELLS // stream_cells))
    batches = list(batched(streams, batch_size, strict=False))
    zeros = np.zeros(len(ascending), dtype=np.intp)
    total = FeatureCounts(zeros, zeros, np.zeros(len(ascending)))
    maxima, squares = [], []
    task = partial(_count_batch, scores, ascending)
    for counts, batch_maxima, batch_squares in iterate_tasks(task, batches, n_jobs):
        total = FeatureCounts(
            total.exceedances + counts.exceedances,
            total.step_down_exceedances + counts.step_down_exceedances,
            np.maximum(total.largest, counts.largest),
        )
        maxima.append(batch_maxima)
        squares.append(batch_squares)
    return total, np.concatenate(maxima), np.concatenate(squares)


def _count_batch(
    scores: Scores, ascending: Indices, streams: Sequence[Stream]
) -> tuple[FeatureCounts, Floats, Floats]:
    """Scan the features from the smallest observed |z| up, in tiles that stay in the cache."""
    permuted = scores.permute_rows(streams)
    thresholds = np.square(subtract_tolerance(np.abs(scores.z[ascending]))).astype(np.float32)
    exceedances, step_down = np.empty((2, len(ascending)), dtype=np.intp)
    largest = np.empty(len(ascending))
    running_maxima = np.zeros(len(permuted), dtype=np.float32)
    squares = np.zeros(len(permuted))
    buffer = np.empty((FEATURE_BATCH_SIZE, len(permuted)), dtype=np.float32)
    for start in range(0, len(ascending), FEATURE_BATCH_SIZE):
        check_cancelled()
        batch = slice(start, start + FEATURE_BATCH_SIZE)
        limits = thresholds[batch, np.newaxis]
        tile = permuted.compute_squared_z(scores.residuals[ascending[batch]], buffer[: len(limits)])
        exceedances[batch] = _count_per_row(tile >= limits)
        largest[batch] = tile.max(axis=1)
        squares += np.ones(len(tile), dtype=np.float32) @ tile
        new_maxima = np.maximum(running_maxima, tile.max(axis=0))
        # Most permutations exceed every threshold of a tile, or none: only the rest need a scan.
        exceeds_all = running_maxima >= limits[-1]
        undecided = np.flatnonzero(~exceeds_all & (new_maxima >= limits[0]))
        cumulative = np.maximum(tile.take(undecided, axis=1), running_maxima[undecided])
        np.maximum.accumulate(cumulative, axis=0, out=cumulative)
        step_down[batch] = np.count_nonzero(exceeds_all) + _count_per_row(cumulative >= limits)
        running_maxima = new_maxima
    counts = FeatureCounts(exceedances, step_down, np.sqrt(largest))
    return counts, running_maxima.astype(np.float64), squares


def _count_per_row(mask: Mask) -> Indices:
    """As `count_nonzero(mask, axis=1)`, several times faster."""
    return np.asarray(np.bitwise_count(np.packbits(mask, axis=1)).sum(axis=1, dtype=np.intp))


def find_strongest_feature(z: Floats) -> int:
    """Return the index of the largest |z|; among ties, the first."""
    magnitudes = np.abs(z)
    return int(np.argmax(magnitudes >= subtract_tolerance(magnitudes.max(keepdims=True))))


def select_forward(
    X: Floats,
    outcome: SurvivalTarget,
    covariates: Floats,
    centres: Indices,
    inference: PermutationInference,
    *,
    alpha: float,
    permutation_count: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> list[int]:
    """Add the strongest feature to the covariates while its adjusted p-value is at most `alpha`.

    The first step is decided by `inference`. Returns column indices, in order of entry.
    """
    if not (inference.p_adjusted <= alpha).any():
        return []
    selected = [find_strongest_feature(inference.z)]
    step_count = min(permutation_count, ceil(MAX_STEP_EXCEEDANCES / alpha) - 1)
    while len(selected) + covariates.shape[1] < outcome.n_events:
        extended = np.hstack([covariates, X[:, selected]])
        scores = compute_scores(X, outcome, extended, centres, inference.has_dependent_censoring)
        streams = draw_streams(step_count, rng)
        if not (len(scores.z) and is_maximum_significant(scores, streams, alpha, n_jobs)):
            break
        selected.append(int(np.flatnonzero(scores.is_tested)[find_strongest_feature(scores.z)]))
    return selected


def is_maximum_significant(
    scores: Scores, streams: list[Stream], alpha: float, n_jobs: int | None
) -> bool:
    """Test the largest |z|, and stop at the first stream after which the decision is clear."""
    threshold = float(subtract_tolerance(np.abs(scores.z)).max()) ** 2
    task = partial(_count_maximum_exceedances, scores, threshold)
    exceedances = 0
    drawn = 0
    for batch in batched(streams, count_workers(n_jobs), strict=False):
        for stream, count in zip(batch, list(iterate_tasks(task, batch, n_jobs)), strict=True):
            exceedances += count
            drawn += stream.length
            if bdtr(exceedances, drawn, alpha) < DECISION_ERROR:
                return True
            if bdtr(drawn - exceedances, drawn, 1 - alpha) < DECISION_ERROR:
                return False
    return (1 + exceedances) / (1 + drawn) <= alpha


def _count_maximum_exceedances(scores: Scores, threshold: float, stream: Stream) -> int:
    permuted = scores.permute_rows([stream])
    exceeds = np.zeros(len(permuted), dtype=np.bool_)
    for start in range(0, len(scores.residuals), FEATURE_BATCH_SIZE):
        check_cancelled()
        tile = permuted.compute_squared_z(scores.residuals[start : start + FEATURE_BATCH_SIZE])
        exceeds |= tile.max(axis=0) >= threshold
    return int(np.count_nonzero(exceeds))
