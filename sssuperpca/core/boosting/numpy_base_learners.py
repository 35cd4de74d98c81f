"""The base class of base learners that are written in Python and need no compilation."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from sssuperpca._kernels import load_kernel
from sssuperpca._utils.parallel import check_cancelled
from sssuperpca._utils.types import Floats, Indices
from sssuperpca.core.boosting.base_learners import BaseLearners, InBagLearners
from sssuperpca.core.boosting.base_loss import InBagLoss
from sssuperpca.core.boosting.path import BoostingPath

type GradientFitter = Callable[[Floats], tuple[int, Floats] | None]


class NumpyBaseLearners(BaseLearners):
    """Base learners that are each linear in a coefficient vector, such as penalised splines.

    A subclass implements `__len__`, `make_fitter` and `predict`.
    """

    @abstractmethod
    def make_fitter(self, rows: Indices, weights: Floats) -> GradientFitter:
        """Precompute what one run needs, such as matrix factorisations.

        Parameters
        ----------
        rows : ndarray of int
            The in-bag rows, in the order of the gradient. They need not ascend.
        weights : ndarray
            The case weight of each of `rows`.

        Returns
        -------
        callable
            Takes the unweighted negative gradient. Returns the index of the base learner with
            the best weighted fit to it and that fit's coefficients, or None to end the run.
        """

    @abstractmethod
    def predict(self, index: int, coef: Floats, rows: Indices) -> Floats:
        """Return the values at `rows` of base learner `index` with coefficients `coef`."""

    def bind_rows(self, loss: InBagLoss) -> InBagLearners:
        fitter = self.make_fitter(loss.rows, loss.weight)
        directions: list[Floats] = []

        def fit_gradient(weighted_gradient: Floats) -> tuple[int, Floats] | None:
            check_cancelled()
            fit = fitter(weighted_gradient / loss.weight)
            if fit is None:
                return None
            index, coef = fit
            fitted = np.ascontiguousarray(self.predict(index, coef, loss.rows), np.float64)
            if not np.isfinite(fitted).all():
                raise ValueError(f"Base learner {index} has fitted values that are not finite.")
            directions.append(np.array(coef, np.float64))
            return index, fitted

        kernel = load_kernel("boosting").CallbackBaseLearners(
            len(self), len(loss.rows), fit_gradient
        )
        return InBagLearners(kernel, directions)

    def replay_path(self, path: BoostingPath, loss: InBagLoss, score: Floats) -> Floats:
        values = np.empty(len(path))
        for step, direction in enumerate(path.directions):
            check_cancelled()
            score += path.changes[step] * self.predict(path.columns[step], direction, loss.rows)
            loss.set_scale(path.scales[step])
            values[step] = loss.compute_value(score)
        return values
