"""Cubic smoothing spline with given degrees of freedom, like R's `smooth.spline`."""

import numpy as np
from scipy.interpolate import CubicSpline, make_smoothing_spline
from scipy.optimize import brentq

from sssuperpca._utils.types import Floats

MIN_SMOOTHING_POINTS = 5


def smooth_curve(x: Floats, curve: Floats, df: float | None) -> Floats:
    """Fit a cubic smoothing spline to the finite values, if there are enough of them."""
    is_finite = np.isfinite(curve)
    smoothed = curve.copy()
    n_knots = len(np.unique(x[is_finite]))
    if n_knots < MIN_SMOOTHING_POINTS or (df is not None and df >= n_knots):
        return curve
    knots = (x[is_finite] - x[0]) / np.ptp(x)
    if df is None:
        smoothed[is_finite] = make_smoothing_spline(knots, curve[is_finite])(knots)
        return smoothed
    # The penalty on the natural spline through given values is a quadratic form in them.
    spline = CubicSpline(knots, np.eye(n_knots), bc_type="natural")
    jumps = np.diff(spline((knots[1:] + knots[:-1]) / 2, 3), axis=0, prepend=0, append=0)
    roughness, eigenvectors = np.linalg.eigh(jumps)
    roughness[:2] = 0

    def compute_shrinkage_factors(log_penalty: float) -> Floats:
        return 1 / (1 + np.exp(log_penalty) * roughness)

    factors = compute_shrinkage_factors(
        brentq(lambda penalty: compute_shrinkage_factors(penalty).sum() - df, -100, 100)
    )
    smoothed[is_finite] = eigenvectors @ (factors * (curve[is_finite] @ eigenvectors))
    return smoothed
