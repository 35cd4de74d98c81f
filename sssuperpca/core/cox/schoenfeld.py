"""Grambsch and Therneau's check of proportional hazards, equal to R's survival::cox.zph.

Each coefficient b becomes b + c g(t), where g is one minus the Kaplan-Meier curve just before t,
and c = 0 is tested by a score test. Ties use Efron's method.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from sssuperpca._utils.scaling import standardize_columns
from sssuperpca._utils.types import Floats
from sssuperpca.core.cox.regression import CoxFit
from sssuperpca.core.survival.curves import estimate_survival_curve
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget

MIN_VARIANCE = 1e-9
# Beyond this range of log hazards, the last risk sets would underflow.
MAX_PREDICTOR_RANGE = 600.0


@dataclass(frozen=True, eq=False)
class HazardCheck:
    """One test per column and one of all together; NaN where the data allow none."""

    statistics: Floats
    global_statistic: float
    df: int
    times: Floats
    """The time of each event, in order."""
    axis: Floats
    """g at those times."""
    residuals: Floats
    """Events x columns: scaled Schoenfeld residuals, which scatter about the coefficient."""

    @property
    def p_values(self) -> Floats:
        return chdtrc(1, self.statistics)

    @property
    def trends(self) -> Floats:
        """Positive for a column whose coefficient rises with time."""
        return (self.axis - self.axis.mean()) @ self.residuals

    @property
    def global_p_value(self) -> float:
        return float(chdtrc(self.df, self.global_statistic))


def check_proportional_hazards(X: Floats, outcome: SurvivalTarget, fit: CoxFit) -> HazardCheck:
    """Test the proportional-hazards assumption of a Cox model.

    Parameters
    ----------
    X : ndarray of shape (row_count, column_count)
        The columns of the model.
    outcome : SurvivalTarget
        The outcome that it was fitted to.
    fit : CoxFit
        The unweighted fit. Its aliased columns are skipped.

    Returns
    -------
    HazardCheck
        The test statistics and the scaled Schoenfeld residuals.
    """
    sets = RiskSets(outcome)
    is_used = ~fit.aliased
    df = int(is_used.sum())
    times = sets.time[sets.event]
    axis = 1 - estimate_survival_curve(outcome).evaluate_before(times)
    statistics = np.full(len(is_used), np.nan)
    residuals = np.full((len(times), len(is_used)), np.nan)
    predictor = fit.predict(X)[sets.order]
    if df == 0 or fit.diverging.any() or np.ptp(predictor) > MAX_PREDICTOR_RANGE:
        return HazardCheck(statistics, np.nan, df, times, axis, residuals)

    scaled = standardize_columns(X[sets.order][:, is_used])
    moments = _RiskSetMoments(scaled.values, predictor, sets)
    g = axis - axis.mean()
    unscaled_residuals = scaled.values[sets.event] - moments.average_tied_means()
    main, cross, interaction = (moments.compute_information(g**power) for power in range(3))
    score = g @ unscaled_residuals
    variance = interaction - cross @ np.linalg.pinv(main, hermitian=True) @ cross
    diagonal = np.diagonal(variance)
    statistics[is_used] = score**2 / np.where(diagonal > MIN_VARIANCE, diagonal, np.nan)
    is_invertible = np.linalg.eigvalsh(variance)[0] > MIN_VARIANCE
    global_statistic = score @ np.linalg.solve(variance, score) if is_invertible else np.nan
    covariance = fit.covariance[np.ix_(is_used, is_used)]
    residuals[:, is_used] = (
        fit.coef[is_used] + len(times) * (unscaled_residuals * scaled.scale) @ covariance
    )
    return HazardCheck(statistics, float(global_statistic), df, times, axis, residuals)


class _RiskSetMoments:
    """Means and covariances of the columns over the risk set of each event."""

    def __init__(self, X: Floats, predictor: Floats, sets: RiskSets) -> None:
        self.X = X
        self.sets = sets
        self.risk = np.exp(predictor - predictor.max())
        sums = sets.sum_rows_by_term(np.column_stack([self.risk, X * self.risk[:, np.newaxis]]))
        self.total_risk = sums[:, 0]
        self.means = sums[:, 1:] / sums[:, :1]

    def average_tied_means(self) -> Floats:
        """Average the means over events at the same time, whose order is unknown."""
        starts = np.flatnonzero(self.sets.fraction == 0)
        sizes = self.sets.n_tied[starts]
        return np.repeat(np.add.reduceat(self.means, starts) / sizes[:, np.newaxis], sizes, axis=0)

    def compute_information(self, weights: Floats) -> Floats:
        """Sum the covariances with one of `weights` per event, accumulating by row."""
        exposure = self.risk * self.sets.sum_terms_by_row(weights / self.total_risk)
        return (self.X.T * exposure) @ self.X - (self.means.T * weights) @ self.means
