"""Score statistics of adjusted features, as observed and under seeded permutations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.selection.permutation_null import (
    Floats32,
    NullModel,
    fit_null_model,
    fit_stratified_residuals,
)
from sssuperpca.core.survival.target import SurvivalTarget

# Each stream of permutations has its own seed, so batches and workers do not affect the draws.
STREAM_LENGTH = 256
# Statistics this close, relative to 1 or to their size, are tied: it exceeds float32 rounding.
TIE_TOLERANCE = 3e-5
CENSORING_PERMUTATION_COUNT = 99
CENSORING_ALPHA = 0.05
MIN_EVENTS_PER_COVARIATE = 10


@dataclass(frozen=True)
class Stream:
    """A number of permutations, and the entropy of their generator."""

    length: int
    seed: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class PermutedRows:
    """Permutations x rows of martingale residuals and, if studentised, of their variances."""

    martingale: Floats32
    variances: Floats32 | None

    def __len__(self) -> int:
        return len(self.martingale)

    def compute_squared_z(self, residuals: Floats32, out: Floats32 | None = None) -> Floats32:
        """Return features x permutations of z squared."""
        tile: Floats32 = np.matmul(residuals, self.martingale.T, out=out)
        np.square(tile, out=tile)
        if self.variances is not None:
            tile /= np.square(residuals) @ self.variances.T
        return tile


@dataclass(frozen=True, eq=False)
class Scores:
    """The tested features under one null model. `residuals` and `z` have an entry for each."""

    null: NullModel
    residuals: Floats32
    z: Floats
    is_tested: Mask
    has_dependent_censoring: bool
    is_studentized: bool

    def permute_rows(self, streams: Sequence[Stream]) -> PermutedRows:
        draw = self.null.projection.draw_permutations
        indices = [draw(stream.length, np.random.default_rng(stream.seed)) for stream in streams]
        martingale = np.concatenate([self.null.permute_martingale(part) for part in indices])
        if not self.is_studentized:
            return PermutedRows(martingale, None)
        variances = self.null.variances.astype(np.float32)
        return PermutedRows(martingale, variances[np.concatenate(indices)])


def compute_scores(
    X: Floats,
    outcome: SurvivalTarget,
    covariates: Floats,
    centres: Indices,
    has_dependent_censoring: bool | None = None,
) -> Scores:
    """Compute the score statistic of each centred column of X, given the covariates.

    If censoring depends on the features, so does the variance of the martingale residuals, and
    they are not exchangeable. A studentised statistic, whose variance is re-estimated in every
    permutation, stays valid at twice the cost. It is used if censoring is dependent, which is
    tested unless `has_dependent_censoring` is given, and if there are few events per covariate.
    """
    null = fit_null_model(outcome, covariates, centres)
    residuals, is_tested = null.projection.compute_unit_residuals(X)
    if has_dependent_censoring is None:
        has_dependent_censoring = is_censoring_dependent(null, residuals, outcome, centres)
    has_few_events = outcome.n_events < MIN_EVENTS_PER_COVARIATE * null.projection.basis.shape[1]
    is_studentized = has_dependent_censoring or has_few_events
    # Accumulated in float64, without a copy of the matrix.
    z = np.einsum("ji,i->j", residuals, null.martingale)
    if is_studentized:
        z /= np.sqrt(np.einsum("ji,ji,i->j", residuals, residuals, null.variances))
    return Scores(null, residuals, z, is_tested, has_dependent_censoring, is_studentized)


def is_censoring_dependent(
    null: NullModel, residuals: Floats32, outcome: SurvivalTarget, centres: Indices
) -> bool:
    """Apply the global test to censoring as the event. Its seed is fixed, so z depends on none."""
    if not (len(residuals) and null.martingale.any()):
        return False
    censoring = SurvivalTarget(outcome.time, ~outcome.event)
    martingale = fit_stratified_residuals(censoring, np.empty((len(outcome), 0)), centres)[1]
    projection = null.projection
    indices = projection.draw_permutations(
        1 + CENSORING_PERMUTATION_COUNT, np.random.default_rng(0)
    )
    indices[0] = np.arange(len(outcome))
    permuted = PermutedRows(martingale[projection.order][indices].astype(np.float32), None)
    squares = permuted.compute_squared_z(residuals)
    means = squares.mean(axis=0, dtype=np.float64)
    return compute_global_p_value(squares.max(axis=0).astype(np.float64), means) <= CENSORING_ALPHA


def draw_streams(permutation_count: int, rng: np.random.Generator) -> list[Stream]:
    entropy = rng.integers(2**32, size=4).tolist()
    return [
        Stream(min(STREAM_LENGTH, permutation_count - start), (*entropy, start))
        for start in range(0, permutation_count, STREAM_LENGTH)
    ]


def subtract_tolerance(statistics: Floats) -> Floats:
    """Return the smallest values that count as at least equal to the non-negative `statistics`."""
    return np.maximum(statistics - TIE_TOLERANCE * np.maximum(statistics, 1), 0)


def count_at_least(statistics: Floats) -> Indices:
    """Return, for each statistic, how many are at least as large, itself included."""
    return len(statistics) - np.searchsorted(np.sort(statistics), subtract_tolerance(statistics))


def compute_global_p_value(maxima: Floats, means: Floats) -> float:
    """Calibrate the smaller p-value of the maximum and the mean of z squared, observed first."""
    ranks = np.minimum(count_at_least(np.sqrt(maxima)), count_at_least(np.sqrt(means)))
    return float(np.mean(ranks <= ranks[0]))
