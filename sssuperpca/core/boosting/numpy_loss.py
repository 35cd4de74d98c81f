"""The base class of losses that are written in Python and need no compilation."""

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.optimize import brentq

from sssuperpca._kernels import load_kernel
from sssuperpca._utils.types import Floats
from sssuperpca.core.boosting.base_loss import InBagLoss, Loss

MAX_INTERCEPT = 2.0**60
ROOT_TOLERANCE = 1e-13


class NumpyLoss(Loss):
    """A loss defined by `compute_value` and `compute_negative_gradient`.

    A subclass also sets `name` and `risk_sign`, and any other attribute of `Loss` whose default
    does not fit. Every method receives the in-bag rows only, in their original order:

    - `response`: a `SurvivalTarget`, or a vector if `takes_survival_target` is False;
    - `score`: the current score;
    - `weights`: the positive case weights, which the method must apply;
    - `scale`: the nuisance parameter, which starts at 1 and is updated by `fit_scale`.

    Attributes
    ----------
    needs_step_halving : bool
        Whether to halve a step until it does not increase the loss. Set it if the second
        derivative is unbounded.
    is_shift_invariant : bool
        Whether a constant added to the score leaves the loss unchanged, as for ranking losses.
        The intercept is then 0.
    """

    needs_step_halving: ClassVar[bool] = False
    is_shift_invariant: ClassVar[bool] = False

    @abstractmethod
    def compute_value(self, response: Any, score: Floats, weights: Floats, scale: float) -> float:
        """Return the weighted loss, summed over the rows."""

    @abstractmethod
    def compute_negative_gradient(
        self, response: Any, score: Floats, weights: Floats, scale: float
    ) -> Floats:
        """Return minus the derivative of `compute_value` with respect to each row's score."""

    def fit_scale(self, response: Any, score: Floats, weights: Floats, scale: float) -> float:
        """Return the scale that minimises the loss at `score`. Override it if `has_scale`."""
        return scale

    def fit_intercept(self, response: Any, score: Floats, weights: Floats, scale: float) -> float:
        """Return the constant that minimises the loss when added to `score`.

        The default finds a root of the summed gradient, so it assumes a single minimum.
        """

        def sum_gradient(intercept: float) -> float:
            return float(self._check_gradient(response, weights, score + intercept, scale).sum())

        direction = float(np.sign(sum_gradient(0.0)))
        if direction == 0:
            return 0.0
        bound = direction
        while direction * sum_gradient(bound) > 0:
            bound *= 2
            if abs(bound) > MAX_INTERCEPT:
                raise ValueError(
                    f"The {self.name} loss has no finite intercept for this response. Override "
                    "fit_intercept, or set is_shift_invariant if the loss ignores a constant."
                )
        return float(brentq(sum_gradient, 0.0, bound, xtol=ROOT_TOLERANCE, maxiter=500))

    def _bind_response(self, response: Any, weights: Floats) -> InBagLoss:
        rows = np.flatnonzero(weights)
        in_bag = response[rows]
        weight = weights[rows]
        kernel = load_kernel("boosting").CallbackLoss(
            len(rows),
            lambda score, scale: self.compute_value(in_bag, score, weight, scale),
            partial(self._check_gradient, in_bag, weight),
            lambda score, scale: self.fit_scale(in_bag, score, weight, scale),
            self.needs_step_halving,
        )

        def fit_intercept(offset: Floats) -> float:
            return self.fit_intercept(in_bag, offset[rows], weight, kernel.scale)

        return InBagLoss(kernel, rows, weight, None if self.is_shift_invariant else fit_intercept)

    def _check_gradient(
        self, response: Any, weights: Floats, score: Floats, scale: float
    ) -> Floats:
        """Compute and validate the gradient: the loop would take NaN for convergence."""
        gradient = np.ascontiguousarray(
            self.compute_negative_gradient(response, score, weights, scale), np.float64
        )
        source = f"{type(self).__name__}.compute_negative_gradient"
        if gradient.shape != score.shape:
            raise ValueError(f"{source} returned shape {gradient.shape}; expected {score.shape}.")
        if not np.isfinite(gradient).all():
            raise ValueError(
                f"{source} returned a value that is not finite. If the score diverged, lower the "
                "learning rate or set needs_step_halving."
            )
        return gradient
