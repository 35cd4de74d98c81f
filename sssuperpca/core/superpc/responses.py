"""Survival and quantitative responses: feature scores, and test statistics of components."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sssuperpca._kernels import load_kernel
from sssuperpca._utils.scaling import (
    compute_column_quantiles,
    invert_nonzero,
    iterate_column_blocks,
)
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.cox.regression import (
    MAX_ITERATIONS,
    TOLERANCE,
    CoxFit,
    compute_cox_residuals,
    compute_cox_scores,
    fit_adjusted_cox,
    fit_cox,
)
from sssuperpca.core.superpc.least_squares import orthonormalize_rows
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget

ALL_ROWS = slice(None)


@dataclass(frozen=True)
class ScoreRegularizer:
    """A score is effect / (deviation + s0), where s0 is `quantile` of the features' deviations."""

    quantile: float = 0.5
    counts_constant: bool = False

    def compute_scores(self, effect: Floats, deviation: Floats) -> Floats:
        """Return effect / (deviation + s0), or 0 where the denominator is 0."""
        counted = deviation if self.counts_constant else deviation[deviation > 0]
        s0 = (
            compute_column_quantiles(counted[:, np.newaxis], [self.quantile])
            if len(counted)
            else 0.0
        )
        return effect * invert_nonzero(deviation + np.squeeze(s0))


@dataclass(frozen=True, eq=False)
class Survival:
    """A censored outcome, with the linear predictor of any clinical variables as `offset`."""

    outcome: SurvivalTarget
    clinical: Floats | None = None
    offset: Floats | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    def __getitem__(self, rows: Indices | Mask) -> Survival:
        return Survival(self.outcome[rows], None if self.clinical is None else self.clinical[rows])

    @cached_property
    def sets(self) -> RiskSets:
        """The risk sets of all rows."""
        return RiskSets(self.outcome)

    def select_rows(self, rows: Mask) -> Survival:
        """The same outcome, with the clinical predictor learned from these rows alone."""
        if self.clinical is None or not self.outcome.event[rows].any():
            return self
        offset = fit_cox(self.clinical, RiskSets(self.outcome, rows)).predict(self.clinical)
        return Survival(self.outcome, self.clinical, offset)

    def compute_effects(self, X: Floats, rows: Mask) -> tuple[Floats, Floats]:
        """Each column's Cox score and root information on these rows."""
        return compute_cox_scores(X, RiskSets(self.outcome, rows, "breslow"), self.offset)

    def compute_residuals(self, rows: Mask) -> Floats:
        """Return the martingale residuals of the offset on `rows`."""
        offset = np.zeros(len(self)) if self.offset is None else self.offset
        return compute_cox_residuals(offset, RiskSets(self.outcome, rows, "breslow")).martingale[
            rows
        ]

    def fit(self, components: Floats) -> CoxFit:
        """The Cox model of any clinical variables and then the components."""
        columns = components if self.clinical is None else np.hstack([self.clinical, components])
        return fit_adjusted_cox(columns, self.sets, columns.shape[1] - components.shape[1])

    def fit_coefficients(self, components: Floats) -> Floats:
        """Return the Cox coefficients of `components`, adjusted for any clinical variables."""
        coef = self.fit(components).coef
        return coef[len(coef) - components.shape[1] :]

    def compute_statistics(self, candidates: Floats, rows: Indices | slice = ALL_ROWS) -> Floats:
        """Likelihood ratios of the first 1, 2, ... components of each candidate, beyond `offset`.

        `candidates` is candidates x components x the given rows. A ratio is NaN if one of its
        components is, or if no two of those patients can be ranked.
        """
        outcome = self.outcome[rows]
        defined = _find_defined_components(candidates)
        ratios = np.full(defined.shape, np.nan)
        if not outcome.has_comparable_pair():
            return ratios
        sets = RiskSets(outcome)
        if self.offset is not None:
            offset = np.broadcast_to(self.offset[rows], (len(candidates), 1, len(outcome)))
            candidates = np.concatenate([offset, candidates], axis=1)
        columns = _normalize_rows(candidates.take(sets.order, axis=2)) * np.sqrt(len(outcome))
        fit_model = load_kernel("cox").fit_model
        n_offsets = columns.shape[1] - defined.shape[1]
        solver_arguments = (
            np.zeros(len(outcome)),
            np.zeros(columns.shape[1]),
            MAX_ITERATIONS,
            TOLERANCE,
        )

        def fit_log_likelihood(model: Floats) -> float:
            return fit_model(model, sets, *solver_arguments)["log_likelihood"]

        for candidate, k in np.argwhere(defined).tolist():
            ratios[candidate, k] = fit_log_likelihood(columns[candidate, : n_offsets + k + 1])
        offset_log_likelihood = fit_log_likelihood(columns[0, :n_offsets])
        return 2 * np.maximum(ratios - offset_log_likelihood, 0)


@dataclass(frozen=True, eq=False)
class Regression:
    """A quantitative outcome."""

    y: Floats

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices | Mask) -> Regression:
        return Regression(self.y[rows])

    def select_rows(self, rows: Mask) -> Regression:
        """Return self: there is no clinical predictor to fit on `rows`."""
        return self

    def compute_effects(self, X: Floats, rows: Mask) -> tuple[Floats, Floats]:
        """Each column's least-squares slope and its standard error on these rows.

        A constant column has the slope 0, and counts as the least precise.
        """
        y = self.compute_residuals(rows)
        (products, squares) = np.empty((2, X.shape[1]))
        row_selection = ALL_ROWS if rows.all() else rows
        for block in iterate_column_blocks(X):
            columns = X[row_selection, block] - X[np.argmax(rows), block]
            products[block], sums = np.array([y, np.ones(len(y))]) @ columns
            squares[block] = np.einsum("ij,ij->j", columns, columns) - sums * sums / len(y)
        slope = products * invert_nonzero(squares)
        unexplained = np.maximum(y @ y - slope * products, 0)
        errors = np.sqrt(unexplained * invert_nonzero(squares * (len(y) - 2)))
        return slope, np.where(squares == 0, errors.max(), errors)

    def compute_residuals(self, rows: Indices | Mask | slice) -> Floats:
        """Return the response on `rows`, minus its mean there."""
        return self.y[rows] - self.y[rows].mean()

    def fit_coefficients(self, components: Floats) -> Floats:
        """Return the least-squares slopes of `components`."""
        return np.linalg.lstsq(
            components - components.mean(axis=0), self.compute_residuals(ALL_ROWS)
        )[0]

    def compute_statistics(self, candidates: Floats, rows: Indices | slice = ALL_ROWS) -> Floats:
        """F statistics, shaped as in `Survival.compute_statistics`; NaN without residual df."""
        y = self.compute_residuals(rows)
        basis = orthonormalize_rows(_normalize_rows(candidates))
        rank = np.cumsum(basis.any(axis=2), axis=1)
        explained = np.cumsum((basis @ y) ** 2, axis=1)
        residual_df = len(y) - 1 - rank
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = explained * residual_df / (rank * np.maximum(y @ y - explained, 0))
        return np.where(residual_df > 0, ratios, np.nan)


type Response = Survival | Regression


def compute_feature_scores(X: Floats, response: Response, regularizer: ScoreRegularizer) -> Floats:
    """Compute each column's regularised univariate score on all rows."""
    all_rows = np.ones(len(X), dtype=np.bool_)
    return regularizer.compute_scores(*response.select_rows(all_rows).compute_effects(X, all_rows))


def _find_defined_components(candidates: Floats) -> Mask:
    return np.logical_and.accumulate(~np.isnan(candidates).any(axis=2), axis=1)


def _normalize_rows(values: Floats) -> Floats:
    """Centred and of length 1 along the last axis, or exactly 0 where constant."""
    centred = np.subtract(values, values[..., :1], order="C")
    centred -= centred.mean(axis=-1, keepdims=True)
    return centred * invert_nonzero(np.linalg.norm(centred, axis=-1, keepdims=True))
