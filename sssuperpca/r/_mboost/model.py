"""The model that `glmboost` returns."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import (
    check_integer,
)
from sssuperpca.core.boosting.base_learners import LinearBaseLearners
from sssuperpca.core.boosting.booster import (
    MAX_STEPS,
    NO_LIMIT,
    Booster,
    compute_loss_path,
)
from sssuperpca.core.boosting.path import BoostingPath
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.r._formula.design import DesignMatrix
from sssuperpca.r._mboost.coefficients import CoefficientPath
from sssuperpca.r._mboost.control import BoostControl
from sssuperpca.r._mboost.families import Family


class GlmBoost:
    """Boosted linear model. As in R, `model[m]` and `model.mstop = m` modify it in place.

    Attributes
    ----------
    offset : float or ndarray of shape (n_rows,)
        Linear predictor before the first step.
    center : ndarray of shape (n_columns,)
        Value subtracted from each column.
    """

    __iter__ = None

    def __init__(
        self,
        design: DesignMatrix,
        center: Floats,
        response: SurvivalTarget | Floats,
        family: Family,
        control: BoostControl,
        fixed_offset: float | Floats | None,
    ) -> None:
        self.design = design
        self.center = center
        self.response = response
        self.family = family
        self.control = control
        self._fixed_offset = fixed_offset
        self._mstop = control.mstop

    @property
    def mstop(self) -> int:
        """Number of active boosting steps."""
        return self._mstop

    @mstop.setter
    def mstop(self, value: int) -> None:
        n_steps = check_integer("mstop", value, 0, MAX_STEPS)
        if n_steps > len(self._path):
            # Each extension restarts at step 0; doubling keeps a loop over mstop linear in time.
            self.extend_path(max(n_steps, 2 * len(self._path)), self.design.get_values())
        self._mstop = n_steps

    def __getitem__(self, mstop: int) -> Self:
        self.mstop = mstop
        return self

    @property
    def path(self) -> BoostingPath:
        """The active steps, each with the scale estimated after it."""
        return self._path[: self._mstop]

    @property
    def scale(self) -> float:
        """Scale parameter after the last active step."""
        return float(self._path.scales[self._mstop - 1]) if self._mstop else self._initial_scale

    def set_weights(self, weights: Floats, oobweights: Floats | None, scale: float = 1.0) -> None:
        """Set the case weights, and fit the offset for them unless it is fixed.

        Parameters
        ----------
        weights : ndarray of shape (n_rows,)
            Case weights.
        oobweights : ndarray of shape (n_rows,) or None
            Out-of-bag weights. None gives weight 1 to the rows whose case weight is 0.
        scale : float, default=1.0
            Scale parameter at which the offset is fitted.

        Returns
        -------
        None
        """
        self.weights = weights
        self.oobweights = 1.0 * (weights == 0) if oobweights is None else oobweights
        self.offset = self._fit_offset(scale) if self._fixed_offset is None else self._fixed_offset

    def copy_for_fold(self, weights: Floats, mstop: int) -> GlmBoost:
        """Copy the model with other case weights, starting at this model's scale.

        Parameters
        ----------
        weights : ndarray of shape (n_rows,)
            Case weights.
        mstop : int
            Number of steps of the copy.

        Returns
        -------
        GlmBoost
            The copy. Its path is invalid until `extend_path` is called.
        """
        model = copy(self)
        n_rows = len(weights)
        model._mstop = mstop
        model.control = replace(self.control, risk="oobag")
        model.set_weights(
            self.family.check_weights(weights, n_rows), self.weights * (weights == 0), self.scale
        )
        return model

    def compute_path(
        self, n_steps: int, X: Floats, q: int = NO_LIMIT
    ) -> tuple[BoostingPath, float]:
        """Run boosting from the offset, without modifying the model.

        Parameters
        ----------
        n_steps : int
            Maximum number of steps.
        X : ndarray of shape (n_rows, n_columns)
            The training design matrix.
        q : int, optional
            Stop when this many distinct columns have been selected.

        Returns
        -------
        path : BoostingPath
            The steps.
        scale : float
            Scale parameter after the last step.
        """
        loss = self.family.bind_response(self.response, self.weights)
        if isinstance(self.response, SurvivalTarget) and not self.response.event[loss.rows].any():
            n_steps = 0
        learners = LinearBaseLearners(X, self.center, skip_constant=False)
        booster = Booster(learners, loss, self.control.nu, self._initial_scores)
        return booster.take_steps(n_steps, max_groups=q), loss.scale

    def extend_path(self, n_steps: int, X: Floats) -> None:
        """Recompute and store the path.

        Parameters
        ----------
        n_steps : int
            Length of the new path.
        X : ndarray of shape (n_rows, n_columns)
            The training design matrix.

        Returns
        -------
        None
        """
        path, last_scale = self.compute_path(n_steps, X)
        # After the gradient reaches 0, R records steps of size 0 for the first column.
        padding = (0, n_steps - len(path))
        scales = np.append(path.scales, np.full(padding[1] + 1, last_scale))
        self._path = BoostingPath(
            np.pad(path.columns, padding), np.pad(path.changes, padding), scales[1:]
        )
        self._initial_scale = float(scales[0])

    def compute_risk_path(self, weights: Floats, X: Floats | None = None) -> Floats:
        """Evaluate the loss before the first step and after each active step.

        Parameters
        ----------
        weights : ndarray of shape (n_rows,)
            Case weights.
        X : ndarray of shape (n_rows, n_columns), optional
            The training design matrix, if it was already checked for modification.

        Returns
        -------
        ndarray of shape (mstop + 1,)
            The losses; NaN if the loss is undefined for `weights`.
        """
        if not self.family.can_score(self.response, weights):
            return np.full(self._mstop + 1, np.nan)
        loss = self.family.bind_response(self.response, weights)
        loss.set_scale(self._initial_scale)
        values = self.design.get_values() if X is None else X
        return compute_loss_path(
            self.path, LinearBaseLearners(values, self.center), loss, self._initial_scores
        )

    @property
    def coefficient_path(self) -> CoefficientPath:
        """Coefficients of the active steps."""
        return CoefficientPath(self.path, self.design, self.center)

    def __repr__(self) -> str:

        offset = "one for each row" if np.ndim(self.offset) else f"{self.offset:.7g}"
        table = self.coefficient_path.build_table(which=None, aggregate="sum")
        coefficients = table.to_string(max_rows=40) if self._mstop else "none"
        return (
            f"Linear model fitted by boosting\n  Family  {self.family.name}\n"
            f"  mstop   {self._mstop}\n  nu      {self.control.nu:g}\n  Offset  {offset}\n\n"
            f"Coefficients\n{coefficients}"
        )

    @property
    def _initial_scores(self) -> Floats:
        return np.zeros(len(self.weights)) + self.offset

    def _fit_offset(self, scale: float) -> float:
        loss = self.family.bind_response(self.response, self.weights)
        loss.set_scale(scale)
        return loss.fit_intercept(np.zeros(len(self.weights)))


def check_model(model: Any, name: str = "object") -> GlmBoost:
    if not isinstance(model, GlmBoost):
        raise ValueError(f"{name} must be a result of glmboost; got {type(model).__name__}.")
    return model
