"""The null model of the permutation test: residuals, exchangeable blocks and adjusted features."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orth
from scipy.optimize import minimize

from sssuperpca._utils.scaling import invert_nonzero, iterate_column_blocks, standardize_columns
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.cox.regression import compute_cox_residuals
from sssuperpca.core.survival.risk_sets import RiskSets, find_run_starts
from sssuperpca.core.survival.target import SurvivalTarget

type Floats32 = NDArray[np.float32]

BLOCK_SIZE = 10
# Per standardised coefficient: keeps the linear predictor finite under complete separation.
RIDGE = 0.1
# A column that retains less than this fraction of its sum of squares is constant or determined.
MIN_RESIDUAL_FRACTION = 1e-9
# Of the residual of a patient who was censored before the first event.
MIN_VARIANCE = 1e-6


class Projection:
    """Weighted least squares on the indicators of blocks and on covariates.

    `order` lists the rows block by block, and `starts` holds each block's first index in it.
    `weights` follow `order`, and are constant within a block.
    """

    def __init__(
        self, order: Indices, starts: Indices, covariates: Floats, weights: Floats
    ) -> None:
        self.order = order
        self.starts = starts
        self.sizes = np.diff(starts, append=len(order))
        self.root_weights = np.sqrt(weights)
        centered = self.center_blocks(standardize_columns(covariates[order]).values.T)
        varies = np.square(centered).mean(axis=1) > MIN_RESIDUAL_FRACTION
        self.basis = orth((centered[varies] * self.root_weights).T, rcond=1e-7)

    def compute_block_means(self, values: Floats) -> Floats:
        """Return each entry's block mean along the last axis, which follows `order`."""
        means = np.add.reduceat(values, self.starts, axis=-1) / self.sizes
        return np.repeat(means, self.sizes, axis=-1)

    def center_blocks(self, values: Floats) -> Floats:
        return values - self.compute_block_means(values)

    def draw_permutations(self, count: int, rng: np.random.Generator) -> Indices:
        """Return count x rows of indices into `order`, each permuted within every block."""
        indices = np.tile(np.arange(len(self.order)), (count, 1))
        for start, stop in pairwise([*self.starts.tolist(), len(self.order)]):
            block = indices[:, start:stop]
            rng.permuted(block, axis=1, out=block)
        return indices

    def compute_orthogonal_norms(self, values: Floats) -> Floats:
        """Return the norm of each row of values / root weights, orthogonal to the covariates."""
        scaled = values / self.root_weights
        total = np.vecdot(scaled, scaled)
        remaining = total - np.square(scaled @ self.basis).sum(axis=1)
        return np.sqrt(np.where(remaining > MIN_RESIDUAL_FRACTION * total, remaining, 0))

    def compute_unit_residuals(self, X: Floats) -> tuple[Floats32, Mask]:
        """Return columns x rows of residuals with weighted norm 1, and which columns have any.

        The columns of X must be centred. A constant or determined column has no row in the result.
        """
        residuals = np.empty((X.shape[1], len(self.order)), dtype=np.float32)
        has_residual = np.empty(X.shape[1], dtype=np.bool_)
        inverse_roots = 1 / self.root_weights
        row_count = 0
        for batch in iterate_column_blocks(X):
            values = X.T[batch].take(self.order, axis=1)
            values *= self.root_weights
            total = np.vecdot(values, values)
            values -= self.compute_block_means(values)
            if self.basis.size:
                values -= np.dot(values @ self.basis, self.basis.T)
            remaining = np.vecdot(values, values)
            kept = has_residual[batch] = remaining > MIN_RESIDUAL_FRACTION * total
            values *= inverse_roots
            values *= invert_nonzero(np.sqrt(remaining))[:, np.newaxis]
            start = row_count
            row_count += int(np.count_nonzero(kept))
            residuals[start:row_count] = values if kept.all() else values[kept]
        return residuals[:row_count], has_residual


@dataclass(frozen=True, eq=False)
class NullModel:
    """Per-row values in the order of `projection`.

    `martingale` holds the residuals, centred within blocks. `variances` holds an estimate of each
    one's variance that is valid whatever the censoring depends on: the mean of its square and of
    the row's expected number of events.
    """

    martingale: Floats
    variances: Floats
    projection: Projection

    def permute_martingale(self, permutations: Indices) -> Floats32:
        """Return the permuted residuals, rescaled as in Freedman and Lane's procedure.

        The observed residuals are orthogonal to the covariates. Permuted ones are not, so the
        part that adjusted features can detect is smaller, unless it is restored to the same norm.
        """
        permuted = self.martingale[permutations]
        if self.projection.basis.size:
            observed_norm = self.projection.compute_orthogonal_norms(self.martingale[np.newaxis])
            norms = self.projection.compute_orthogonal_norms(permuted)
            permuted *= (observed_norm * invert_nonzero(norms))[:, np.newaxis]
        return permuted.astype(np.float32)


def fit_null_model(outcome: SurvivalTarget, covariates: Floats, centres: Indices) -> NullModel:
    """Fit the Cox model of the covariates, stratified by centre, and form the blocks."""
    predictor, martingale = fit_stratified_residuals(outcome, covariates, centres)
    order = np.lexsort((predictor, centres))
    bounds = [*find_run_starts(centres[order]).tolist(), len(order)]
    starts = np.concatenate(
        [
            start + find_block_starts(predictor[order[start:stop]])
            for start, stop in pairwise(bounds)
        ]
    )
    blocks = Projection(order, starts, covariates[:, :0], np.ones(len(order)))
    martingale = martingale[order]
    squares = np.square(martingale)
    weights = (blocks.compute_block_means(squares) + (squares.mean() or 1.0)) / 2
    centered = blocks.center_blocks(martingale)
    expected_events = outcome.event[order] - martingale
    variances = np.maximum((np.square(centered) + expected_events) / 2, MIN_VARIANCE)
    return NullModel(centered, variances, Projection(order, starts, covariates, weights))


def fit_stratified_residuals(
    outcome: SurvivalTarget, covariates: Floats, centres: Indices
) -> tuple[Floats, Floats]:
    """Return the linear predictor and the martingale residuals, with a baseline per centre."""
    scaled = standardize_columns(covariates).values
    members = [np.flatnonzero(centres == centre) for centre in np.unique(centres[outcome.event])]
    strata = [(rows, RiskSets(outcome[rows])) for rows in members]

    def compute_residuals(predictor: Floats) -> tuple[float, Floats]:
        log_likelihood = 0.0
        martingale = np.zeros(len(outcome))
        for rows, sets in strata:
            residuals = compute_cox_residuals(predictor[rows], sets)
            log_likelihood += residuals.log_likelihood
            martingale[rows] = residuals.martingale
        return log_likelihood, martingale

    def compute_loss(coef: Floats) -> tuple[float, Floats]:
        log_likelihood, martingale = compute_residuals(scaled @ coef)
        return RIDGE / 2 * (coef @ coef) - log_likelihood, RIDGE * coef - martingale @ scaled

    coef = np.zeros(scaled.shape[1])
    if len(coef):
        coef = minimize(compute_loss, coef, jac=True, method="L-BFGS-B", tol=1e-12).x
    # Unlike a BLAS product, this gives identical rows identical predictors.
    predictor = (scaled * coef).sum(axis=1)
    return predictor, compute_residuals(predictor)[1]


def find_block_starts(predictor: Floats) -> Indices:
    """Cut a sorted linear predictor into blocks of about `BLOCK_SIZE` rows.

    Tied rows are exchangeable, and their order in the table may depend on the outcome, so a tie
    is never split. A tie of `BLOCK_SIZE` rows or more is a block of its own.
    """
    run_starts = find_run_starts(predictor)
    is_large = np.diff(run_starts, append=len(predictor)) >= BLOCK_SIZE
    begins_segment = is_large | np.append(True, is_large[:-1])
    segment = np.cumsum(begins_segment) - 1
    segment_starts = run_starts[begins_segment]
    sizes = np.diff(segment_starts, append=len(predictor))[segment]
    block_counts = np.maximum(1, (sizes + BLOCK_SIZE // 2) // BLOCK_SIZE)
    block = (run_starts - segment_starts[segment]) * block_counts // sizes
    return run_starts[begins_segment | (np.diff(block, prepend=0) > 0)]


def find_undetermined_columns(X: Floats, covariates: Floats, centres: Indices) -> Mask:
    """Return which centred columns are not linear functions of the covariates and the centre."""
    order = np.argsort(centres, kind="stable")
    projection = Projection(order, find_run_starts(centres[order]), covariates, np.ones(len(order)))
    return projection.compute_unit_residuals(X)[1]
