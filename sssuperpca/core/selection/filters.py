"""Filter and stepwise feature selection, for the comparators."""

import numpy as np

from sssuperpca._utils.parallel import check_cancelled
from sssuperpca._utils.scaling import standardize_columns
from sssuperpca._utils.types import Floats, Indices
from sssuperpca.core.cox.regression import fit_cox, fit_univariate_cox
from sssuperpca.core.survival.concordance import Concordance
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget

# A correlation of exactly 1 would carry infinite information.
MAX_SQUARED_CORRELATION = 1 - 1e-12
# A column with a smaller relative residual standard deviation is collinear with the covariates.
COLLINEARITY_TOLERANCE = 1e-9


def select_top_k(strength: Floats, count: int) -> Indices:
    """The `count` columns of greatest positive strength, best first, and the first on ties."""
    # Rounding lets the first of two columns that differ only in unit win.
    best = np.argsort(-np.round(strength, 10), kind="stable")[:count]
    return best[strength[best] > 0]


def select_by_univariate_cox(X: Floats, sets: RiskSets, count: int) -> Indices:
    """The columns with the smallest Wald p-values in one-variable Cox models."""
    return select_top_k(np.abs(fit_univariate_cox(X, sets).z), count)


def compute_rank_correlations(X: Floats, outcome: SurvivalTarget) -> Floats:
    """|2 C - 1| for each column's Harrell's C, so that either direction counts; NaN as 0."""
    return np.nan_to_num(np.abs(2 * Concordance(outcome).compute_per_column(X) - 1))


def regress_out(X: Floats, covariates: Floats) -> tuple[Floats, Floats]:
    """Each column's least-squares residuals, and covariates x columns of slopes."""
    scaled_covariates = standardize_columns(covariates)
    scaled = standardize_columns(X)
    slopes = np.linalg.pinv(scaled_covariates.values, rtol=COLLINEARITY_TOLERANCE) @ scaled.values
    residuals = scaled.values - scaled_covariates.values @ slopes
    residuals *= scaled.scale * (residuals.std(axis=0) > COLLINEARITY_TOLERANCE)
    return residuals, scaled_covariates.unscale_coefficients(slopes.T).T * scaled.scale


def select_stepwise(X: Floats, sets: RiskSets) -> Indices:
    """From all columns, drop or add back one at a time while that lowers the AIC."""

    def compute_aic(columns: frozenset[int]) -> float:
        check_cancelled()
        fit = fit_cox(X[:, sorted(columns)], sets)
        return round(2 * (len(columns) - fit.log_likelihood), 8)

    current = frozenset(range(X.shape[1]))
    while True:
        # The last column comes first, so that the weaker of two equal ones is dropped.
        moves = [current ^ {column} for column in reversed(range(X.shape[1]))]
        best = min([current, *moves], key=compute_aic)
        if best == current:
            return np.array(sorted(current), dtype=np.intp)
        current = best


def select_mrmr(X: Floats, outcome: SurvivalTarget, count: int) -> Indices:
    """Minimum redundancy, maximum relevance: add the column with the largest difference.

    Both are the mutual information -log(1 - r^2) / 2. For relevance r is 2 C - 1; redundancy is
    the mean over the chosen columns, with Pearson's r.
    """
    scaled = standardize_columns(X, ddof=0)
    relevance = _compute_mutual_information(compute_rank_correlations(X, outcome))
    relevance[~scaled.varies] = -np.inf
    redundancy = np.zeros(X.shape[1])
    selected: list[int] = []
    while len(selected) < count and np.isfinite(relevance).any():
        best = int(np.argmax(np.round(relevance - redundancy / max(len(selected), 1), 10)))
        selected.append(best)
        correlation = scaled.values[:, best] @ scaled.values / len(X)
        redundancy += _compute_mutual_information(correlation)
        relevance[correlation**2 >= MAX_SQUARED_CORRELATION] = -np.inf
    return np.array(selected, dtype=np.intp)


def _compute_mutual_information(correlation: Floats) -> Floats:
    return -np.log1p(-np.minimum(correlation**2, MAX_SQUARED_CORRELATION)) / 2
