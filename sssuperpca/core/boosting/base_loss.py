"""The interface between a loss function and the boosting loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from sssuperpca._utils.types import Floats, Indices
from sssuperpca._utils.validation import check_vector
from sssuperpca.core.survival.target import SurvivalTarget, check_training_outcome

BASE_LEARNING_RATE = 0.1
MAX_ALTERNATIONS = 500
INTERCEPT_TOLERANCE = 1e-11

type Response = SurvivalTarget | Floats


@dataclass(frozen=True, eq=False)
class InBagLoss:
    """A loss bound to a response and case weights. It holds state, so use it in one thread.

    Attributes
    ----------
    kernel : object
        The compiled loss that the boosting loop calls.
    rows : ndarray of int
        Indices of the in-bag rows, in the order in which `kernel` takes scores.
    weight : ndarray
        The positive case weight of each of `rows`.
    intercept_solver : callable, optional
        Implements `fit_intercept`. None if a constant added to the score leaves the loss unchanged.
    """

    kernel: Any
    rows: Indices
    weight: Floats
    intercept_solver: Callable[[Floats], float] | None = None

    @property
    def scale(self) -> float:
        """The current value of the nuisance parameter; meaningful only if the loss has one."""
        return float(self.kernel.scale)

    def set_scale(self, scale: float) -> None:
        """Set the nuisance parameter to `scale`."""
        self.kernel.scale = scale

    def compute_value(self, score: Floats) -> float:
        """Return the weighted loss at `score`, which has one value for each of `rows`."""
        return float(self.kernel.evaluate_value(self._check_score(score)))

    def compute_negative_gradient(self, score: Floats) -> Floats:
        """Return the weighted negative gradient at `score`; both are in the order of `rows`."""
        return np.asarray(self.kernel.evaluate_negative_gradient(self._check_score(score)))

    def fit_intercept(self, offset: Floats) -> float:
        """Return the constant that minimises the loss when added to `offset`.

        `offset` has one value for each row of the response, in-bag or not.
        """
        return 0.0 if self.intercept_solver is None else float(self.intercept_solver(offset))

    def fit_intercept_and_scale(self, offset: Floats) -> tuple[float, float]:
        """Minimise the loss jointly over the intercept and the scale, by alternation."""
        intercept = np.inf
        for _ in range(MAX_ALTERNATIONS):
            previous = intercept
            intercept = self.fit_intercept(offset)
            self.kernel.fit_scale(offset[self.rows] + intercept)
            if abs(intercept - previous) <= INTERCEPT_TOLERANCE:
                break
        return intercept, self.scale

    def _check_score(self, score: Floats) -> Floats:
        if score.shape != self.rows.shape:
            raise ValueError(f"score has shape {score.shape}; expected {self.rows.shape}.")
        return np.ascontiguousarray(score, np.float64)


class Loss(ABC):
    """Base class of boosting losses. Instances are immutable, picklable and hold no fitted state.

    Attributes
    ----------
    name : str
        The identifier in summaries, and the value of `loss=` if the class is registered.
    risk_sign : float
        1 if a larger score means an earlier event, and -1 if it means a later one.
    score_description : str
        A sentence for the model summary, about `risk_sign` times the score.
    takes_survival_target : bool
        Whether the response is a `SurvivalTarget` rather than a numeric vector.
    has_scale : bool
        Whether a nuisance parameter is re-estimated after each step.
    distribution : str or None
        If the score is the location of log time, the key of the error distribution in
        `core.cox.baselines.DISTRIBUTIONS`. If None, survival curves use a Cox baseline.
    inverse_link : callable or None
        Maps the score to the scale of the response. None if the score has no such scale.
    """

    name: ClassVar[str]
    risk_sign: ClassVar[float]
    score_description: ClassVar[str] = "The score ranks patients."
    takes_survival_target: ClassVar[bool] = True
    has_scale: ClassVar[bool] = False
    distribution: ClassVar[str | None] = None
    inverse_link: Callable[[Floats], Floats] | None = None

    def bind_response(self, response: Response, weights: Floats | None = None) -> InBagLoss:
        """Bind the loss to the rows with positive weight.

        Parameters
        ----------
        response : SurvivalTarget or ndarray
            As returned by `check_response`.
        weights : ndarray, optional
            One non-negative case weight per row. The default is 1.

        Returns
        -------
        InBagLoss
            A new object for one boosting run.
        """
        if isinstance(response, SurvivalTarget) != self.takes_survival_target:
            expected = "a survival outcome" if self.takes_survival_target else "a numeric response"
            raise ValueError(f"The {self.name} loss needs {expected}.")
        return self._bind_response(response, np.ones(len(response)) if weights is None else weights)

    @abstractmethod
    def _bind_response(self, response: Any, weights: Floats) -> InBagLoss:
        """Implement `bind_response` for a response of the declared type."""

    def check_response(self, y: Any, row_count: int) -> Response:
        """Validate and convert the user's response. Override to restrict its values.

        Parameters
        ----------
        y : array-like
            The response.
        row_count : int
            The expected number of rows.

        Returns
        -------
        SurvivalTarget or ndarray
            The response in the form that `bind_response` takes.
        """
        if self.takes_survival_target:
            return check_training_outcome(y, row_count)
        if isinstance(y, SurvivalTarget) or getattr(getattr(y, "dtype", None), "names", None):
            raise ValueError("A survival outcome needs a family such as CoxPH() or Cindex().")
        return check_vector("y", y, row_count).copy()

    def can_evaluate(self, response: Response, weights: Floats) -> bool:
        """Return whether the loss is defined on the rows of `response` with positive `weights`."""
        return bool(weights.any())

    def compute_default_learning_rate(self, row_count: int) -> float:
        """Return the value of `learning_rate="auto"` for `row_count` in-bag rows."""
        return BASE_LEARNING_RATE

    def compute_selection_rate_multiplier(self, row_count: int) -> float:
        """Return the factor on the default learning rate when only the order of entry matters."""
        return 1.0
