"""Lasso, elastic-net and ridge Cox regression along a path of penalties, as glmnet defines it.

The objective is  -log likelihood / total weight + penalty * sum(l1 |b| + l2 b^2 / 2).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dpstrf

from sssuperpca._kernels import load_kernel
from sssuperpca._utils.parallel import check_cancelled
from sssuperpca._utils.scaling import (
    Standardized,
    invert_nonzero,
    iterate_column_blocks,
    standardize_columns,
)
from sssuperpca._utils.types import Floats, Indices
from sssuperpca._utils.validation import check_memory, convert_to_floats
from sssuperpca.core.cox.regression import compute_cox_residuals, fit_cox
from sssuperpca.core.cox.regularization_path import RegularizationPath
from sssuperpca.core.survival.risk_sets import RiskSets

# Bounds on the remaining log likelihood gain per event, before a final unchecked step.
STRICT_TOLERANCE = 1e-17
DEFAULT_TOLERANCE = 1e-9
# A path ends once it explains this fraction of the deviance, or once its relative gain over
# GAIN_WINDOW penalties is below MIN_RELATIVE_GAIN.
SATURATION_FRACTION = 0.99
MIN_RELATIVE_GAIN = 1e-3
GAIN_WINDOW = 4
# No penalty zeroes a ridge model, so its path starts where that of this l1_ratio would.
MIN_L1_RATIO = 1e-3
GRAM_BLOCK_CELLS = 2**17
MAX_PENALTIES = 10_000


def prepare_columns(X: Floats, weights: Floats | None, rescale: bool) -> Standardized:
    """Centred, contiguous columns; without `rescale` they keep their units, and a scale of 1."""
    scaled = standardize_columns(X, weights, ddof=0)
    if rescale:
        return scaled
    np.multiply(scaled.values, scaled.scale, out=scaled.values)
    return Standardized(scaled.values, scaled.center, scaled.varies.astype(np.float64))


def check_penalty_factors(penalty_factor: Any, n_columns: int) -> Floats:
    """Penalty factors, scaled to a mean of 1."""
    factors = (
        np.ones(n_columns)
        if penalty_factor is None
        else convert_to_floats("penalty_factor", penalty_factor)
    )
    valid = factors.shape == (n_columns,) and np.isfinite(factors).all() and factors.min() >= 0
    if not (valid and factors.any()):
        raise ValueError(
            f"penalty_factor must hold one finite number of at least 0 for each of the "
            f"{n_columns:,} columns, and not only zeros; got {factors!r}."
        )
    return factors / factors.mean()


@dataclass(frozen=True, eq=False)
class Design:
    """The columns, preferably centred and contiguous, and their penalties.

    `factors` multiply the penalty, and 0 leaves a column unpenalised. With `standardize`, the
    penalty applies per standard deviation among the fitted rows.
    """

    X: Floats
    l1_ratio: float
    factors: Floats
    standardize: bool = True
    offset: Floats | None = None

    @cached_property
    def columns(self) -> Floats:
        """The transpose of `X`, C-contiguous."""
        return np.ascontiguousarray(self.X.T)

    @cached_property
    def offset_or_zeros(self) -> Floats:
        """A copy of `offset`, or zeros without one."""
        return np.zeros(len(self.X)) if self.offset is None else np.array(self.offset)

    @cached_property
    def unpenalized_indices(self) -> Indices:
        """The indices of the columns whose factor is 0."""
        return np.flatnonzero(self.factors == 0)


class PenalizedCoxProblem:
    """A design, fitted to the rows of `sets`."""

    def __init__(self, design: Design, sets: RiskSets) -> None:
        self.design = design
        self.sets = sets
        self.weight = float(sets.weight.sum())
        self.row_fractions = sets.restore_order(sets.weight / self.weight)
        self.deviations = load_kernel("coxnet").compute_standard_deviations(
            design.columns, self.row_fractions
        )
        scale = self.deviations if design.standardize else 1.0
        self.l1 = design.l1_ratio * design.factors * scale
        self.l2 = (1 - design.l1_ratio) * design.factors * scale * scale
        n, p = design.X.shape
        self.in_row_space = design.l1_ratio == 0 and p - len(design.unpenalized_indices) > 1.25 * n
        check_memory(8 * min(p, 2 * n) ** 2, "A penalised Cox model of this size")

    @cached_property
    def null_coef(self) -> Floats:
        """The coefficients at an infinite penalty."""
        design = self.design
        coef = np.zeros(len(self.deviations))
        if len(design.unpenalized_indices):
            coef[design.unpenalized_indices] = fit_cox(
                design.X[:, design.unpenalized_indices], self.sets, design.offset
            ).coef
        return coef

    @cached_property
    def largest_penalty(self) -> float:
        """The smallest penalty that keeps every penalised coefficient at 0."""
        design = self.design
        # glmnet starts a ridge path from the scores before the unpenalised columns are fitted.
        unpenalized = (
            design.unpenalized_indices if design.l1_ratio else design.unpenalized_indices[:0]
        )
        eta = design.offset_or_zeros + design.X[:, unpenalized] @ self.null_coef[unpenalized]
        scores = design.columns @ compute_cox_residuals(eta, self.sets).martingale
        scale = self.deviations if design.standardize else self.deviations > 0
        largest = np.abs(scores * invert_nonzero(design.factors * scale)).max()
        return float(largest / self.weight / max(design.l1_ratio, MIN_L1_RATIO))

    def make_penalty_grid(
        self, count: int, min_ratio: float | None = None, n_rows: int | None = None
    ) -> Floats:
        """Penalties evenly spaced in the logarithm, down from the largest."""
        if min_ratio is None:
            min_ratio = 1e-2 if (n_rows or len(self.sets)) < len(self.deviations) else 1e-4
        return (self.largest_penalty or 1.0) * min_ratio ** np.linspace(0, 1, count)

    @cached_property
    def null_log_likelihood(self) -> float:
        """The log partial likelihood of the offset alone."""
        return compute_cox_residuals(self.design.offset_or_zeros, self.sets).log_likelihood

    @cached_property
    def max_log_likelihood(self) -> float:
        """The log likelihood at which a model counts as saturated."""
        saturated = compute_saturated_log_likelihood(self.sets)
        return (
            SATURATION_FRACTION * saturated + (1 - SATURATION_FRACTION) * self.null_log_likelihood
        )

    def compute_explained_deviance(self, log_likelihood: Floats) -> Floats:
        """Return the fraction of the null model's deviance that a fit removes."""
        max_gain = compute_saturated_log_likelihood(self.sets) - self.null_log_likelihood
        return (log_likelihood - self.null_log_likelihood) / max(max_gain, 1e-12 * self.weight)

    def solve(
        self,
        penalties: Floats,
        start: Floats | None = None,
        *,
        tolerance: float = DEFAULT_TOLERANCE,
        evaluation_risk_sets: tuple[RiskSets, RiskSets] | None = None,
        max_log_likelihood: float = np.inf,
        max_size: int | None = None,
    ) -> RegularizationPath:
        """Solve at each penalty in turn, from the solution `start`, until one fails to converge.

        The log likelihoods are those of the two `evaluation_risk_sets`, by default the fitted rows.
        The path stops once the first exceeds `max_log_likelihood`, or more than `max_size`
        coefficients are non-zero.
        """
        columns = self.design.columns
        l1 = self.l1
        l2 = self.l2
        deviations = self.deviations
        if self.in_row_space:
            columns = self._row_space.columns
            l2 = self._row_space.l2
            l1 = np.zeros(len(l2))
            deviations = load_kernel("coxnet").compute_standard_deviations(
                columns, self.row_fractions
            )
        width = len(columns)
        sparse, log_likelihoods = load_kernel("coxnet").solve_path(
            columns,
            self.sets,
            evaluation_risk_sets or (self.sets,),
            self.design.offset_or_zeros,
            l1,
            l2,
            deviations,
            np.zeros(width) if start is None else start,
            self.weight * penalties,
            tolerance,
            max_log_likelihood,
            width if max_size is None else max_size,
            check_cancelled,
        )
        exceeded = max_size is not None and bool((np.diff(sparse[2]) > max_size).any())
        if self.design.l1_ratio:
            sparse = self._drop_unresolved(sparse, tolerance)
        return RegularizationPath(sparse, log_likelihoods, width, exceeded)

    def _drop_unresolved(
        self, sparse: tuple[Floats, Indices, Indices], tolerance: float
    ) -> tuple[Floats, Indices, Indices]:
        """Zero the L1-penalised coefficients that change the objective by less than `tolerance`.

        A column whose score equals its threshold, as at the largest penalty, can enter while the
        other coefficients converge, and its own then approaches 0 without reaching it.
        """
        values, columns, ends = sparse
        is_small = np.abs(values) * self.deviations[columns] < np.sqrt(tolerance)
        dropped = np.flatnonzero(is_small & (self.design.factors[columns] > 0))
        if not len(dropped):
            return sparse
        ends = ends - np.searchsorted(dropped, ends)
        return np.delete(values, dropped), np.delete(columns, dropped), ends

    def solve_until_saturation(
        self,
        penalties: Floats,
        tolerance: float = DEFAULT_TOLERANCE,
        *,
        trim: bool,
        max_size: int | None = None,
    ) -> RegularizationPath:
        """The path up to saturation; with `trim`, only for as long as it improves the fit."""
        path = self.solve(
            penalties,
            tolerance=tolerance,
            max_log_likelihood=self.max_log_likelihood,
            max_size=max_size,
        )
        explained = self.compute_explained_deviance(path.log_likelihoods[0])
        later = explained[GAIN_WINDOW:]
        earlier = explained[:-GAIN_WINDOW]
        plateau_steps = np.flatnonzero(later - earlier < MIN_RELATIVE_GAIN * later)
        return (
            path.truncate(int(plateau_steps[0]) + GAIN_WINDOW + 1)
            if trim and len(plateau_steps)
            else path
        )

    def expand_coefficients(self, solutions: Floats) -> Floats:
        """The design's coefficients for one solution, or for a row of each."""
        return self._row_space.expand_coefficients(solutions) if self.in_row_space else solutions

    def solve_with_warm_starts(
        self, penalty: float, tolerance: float = STRICT_TOLERANCE
    ) -> Floats | None:
        """Solve at `penalty` through a sequence of larger ones; None without convergence."""
        first_penalty = max(self.largest_penalty, penalty)
        warm_start_penalties = np.geomspace(
            first_penalty, penalty, 2 + int(np.log(first_penalty / penalty) / np.log(2))
        )[1:-1]
        path = (
            self.solve(warm_start_penalties)
            if len(warm_start_penalties) and self.design.l1_ratio
            else None
        )
        return self.solve_at_penalty(penalty, path[len(path) - 1] if path else None, tolerance)

    def solve_at_penalty(
        self, penalty: float, start: Floats | None, tolerance: float
    ) -> Floats | None:
        """Solve at `penalty` directly from the solution `start`; None without convergence."""
        path = self.solve(np.array([penalty]), start, tolerance=tolerance)
        return path[0] if path else None

    @cached_property
    def _row_space(self) -> RowSpace:
        return RowSpace(self)


class RowSpace:
    """A wide ridge problem, rotated onto at most one penalised column per row.

    With each column divided by the root of its penalty, X X' = L L' gives X = L Q' for an
    orthonormal Q. Ridge on L, with coefficients t, is then ridge on X with coefficients Q t.
    """

    def __init__(self, problem: PenalizedCoxProblem) -> None:
        design = problem.design
        self.design = design
        self.center = design.columns @ problem.row_fractions
        self.scale = invert_nonzero(np.sqrt(problem.l2)) * (problem.deviations > 0)
        gram = np.zeros((len(design.X),) * 2, order="F")
        for block in iterate_column_blocks(design.X, max(GRAM_BLOCK_CELLS, 256 * len(gram))):
            gram = dsyrk(1.0, self._scale_block(block).T, 1.0, gram, lower=True, overwrite_c=True)
        # At unit length, an outlying row cannot hide the others from the rank test.
        length = np.sqrt(np.diagonal(gram))
        gram *= invert_nonzero(length)
        gram *= invert_nonzero(length)[:, np.newaxis]
        factor, pivots, rank, _ = dpstrf(gram, lower=True, overwrite_a=True)
        self.basis = pivots[:rank] - 1
        self.n_unpenalized = len(design.unpenalized_indices)
        self.columns = np.zeros((self.n_unpenalized + max(rank, 1), len(gram)))
        self.columns[: self.n_unpenalized] = design.columns[design.unpenalized_indices]
        self.columns[self.n_unpenalized :][:rank, pivots - 1] = (
            np.triu(factor.T[:rank]) * length[pivots - 1]
        )
        self.l2 = (np.arange(len(self.columns)) >= self.n_unpenalized).astype(np.float64)

    def _scale_block(self, block: slice) -> Floats:
        scaled = self.design.columns[block] - self.center[block, np.newaxis]
        scaled *= self.scale[block, np.newaxis]
        return scaled

    def expand_coefficients(self, solutions: Floats) -> Floats:
        """Map `solutions` in the rotated basis to coefficients of the design's columns."""
        rotated = slice(self.n_unpenalized, self.n_unpenalized + len(self.basis))
        dual_coef = np.zeros((*solutions.shape[:-1], len(self.design.X)))
        if len(self.basis):
            triangle = self.columns[rotated, self.basis]
            dual_coef[..., self.basis] = solve_triangular(triangle, solutions[..., rotated].T).T
        coef = dual_coef @ self.design.X - dual_coef.sum(axis=-1, keepdims=True) * self.center
        coef *= self.scale**2
        coef[..., self.design.unpenalized_indices] = solutions[..., : self.n_unpenalized]
        return coef


def compute_saturated_log_likelihood(sets: RiskSets) -> float:
    """The supremum, at which each event's risk set effectively contains only its ties."""
    tied_weight = np.bincount(sets.first, sets.term_weight)[sets.first]
    return -float(sets.term_weight @ np.log(tied_weight * (1 - sets.fraction)))
