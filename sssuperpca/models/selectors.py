"""Selectors: what ranks the features on each half-sample of stability selection."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from sklearn.base import clone

from sssuperpca._utils.types import Floats, Indices, Mask, SurvArray
from sssuperpca.core.boosting.losses import ConcordanceLoss
from sssuperpca.core.selection.filters import compute_rank_correlations, regress_out, select_top_k
from sssuperpca.core.selection.stability import BoostingSelector, SelectionLimit, Selector
from sssuperpca.core.survival.target import SurvivalTarget, check_outcome
from sssuperpca.preprocessing.inputs import TrainingData


class FeatureSelector(Protocol):
    """A function `f(X, y, q)` that ranks the features of one half-sample.

    Pass one as `selector` to `SSSuperPCA` or `BaggedSSSuperPCA`, or as `estimator` to
    `StabilitySelection`. It is called from several threads at once.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import SSSuperPCA, Surv, univariate_cox
    >>> def rank_by_p_value(X, y, q):
    ...     return np.argsort(univariate_cox(X, y)["p"].to_numpy())
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 20))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 3])), rng.random(100) < 0.8)
    >>> model = SSSuperPCA(selector=rank_by_p_value, n_pairs=10, random_state=0).fit(X, y)
    >>> model.stable_features_[0]
    3
    """

    def __call__(self, X: Floats, y: SurvArray, q: int, /) -> Indices:
        """Rank the features.

        Parameters
        ----------
        X : ndarray of shape (n_patients, n_features)
            The half-sample's standardised features. With clinical columns, their residuals.
        y : survival outcome
            The half-sample's outcomes.
        q : int
            How many features, or groups of features, get a vote. Any further ones are ignored,
            so a selector that is used with groups should rank more than `q` features.

        Returns
        -------
        ndarray of int
            Column indices, best first.
        """


class SelectorFactory(Protocol):
    """An estimator that prepares the table once for all half-samples, as `CoxNet` does."""

    def selector(self, X: Floats, outcome: SurvivalTarget) -> Selector:
        """Return a function from an in-bag mask and a limit to the columns in order of entry."""


@runtime_checkable
class _Estimator(Protocol):
    def fit(self, X: Any, y: Any) -> Any: ...

    def get_params(self) -> dict[str, Any]: ...


def rank_by_concordance(X: Floats, y: SurvArray, q: int) -> Indices:
    """Rank features by the distance of their univariate Harrell's C from 0.5.

    Parameters
    ----------
    X : ndarray of shape (n_patients, n_features)
        The features.
    y : survival outcome
        The outcomes.
    q : int
        Unused: all the features are ranked.

    Returns
    -------
    ndarray of int
        Column indices, best first.
    """
    return select_top_k(compute_rank_correlations(X, check_outcome(y)), X.shape[1])


def bind_default_selector(
    training: TrainingData, learning_rate: float | None, X: Floats
) -> Selector:
    """Return C-index boosting of the standardised features X, adjusted for clinical columns."""
    center = np.zeros(X.shape[1])
    return BoostingSelector(
        X, center, training.outcome, ConcordanceLoss(), learning_rate, training.clinical_or_none
    )


def bind_selector(
    selector: Any, parameter: str, training: TrainingData, rng: np.random.Generator, X: Floats
) -> Selector:
    """Validate a user's `selector`, passed as `parameter`, and bind it to the features X."""
    if isinstance(selector, type) or not (
        callable(selector) or isinstance(selector, _Estimator) or _is_factory(selector)
    ):
        hint = " A model file keeps only a custom selector's name: set it again to refit."
        raise ValueError(
            f"`{parameter}` must be an estimator or a function; got {selector!r}."
            + (hint if isinstance(selector, str) else "")
        )
    if isinstance(selector, _Estimator) and not _is_factory(selector):
        selector = clone(selector)
        if selector.get_params().get("random_state", 0) is None:
            selector.set_params(random_state=int(rng.integers(2**31)))
    if training.has_clinical:
        return _AdjustedSelector(selector, parameter, X, training.outcome, training.clinical)
    return _bind_rows(selector, parameter, X, training.outcome)


def get_selector_name(selector: Any) -> str:
    """Return the name of a function, or the class name of any other selector."""
    return getattr(selector, "__name__", type(selector).__name__)


def _is_factory(selector: Any) -> bool:
    # The SSSuperPCA estimators have a parameter, not a method, called `selector`.
    return callable(getattr(type(selector), "selector", None))


def _bind_rows(selector: Any, parameter: str, X: Floats, outcome: SurvivalTarget) -> Selector:
    if _is_factory(selector):
        factory: SelectorFactory = selector
        return factory.selector(X, outcome)
    return _RankingSelector(selector, parameter, X, outcome.to_array())


@dataclass(frozen=True, eq=False)
class _RankingSelector:
    """Calls a `FeatureSelector`, or ranks an estimator's coefficients, on the in-bag rows."""

    selector: Any
    parameter: str
    X: Floats
    y: SurvArray

    def __call__(self, in_bag: Mask, limit: SelectionLimit) -> Indices:
        X = self.X[in_bag]
        y = self.y[in_bag]
        if isinstance(self.selector, _Estimator):
            coef = np.asarray(getattr(clone(self.selector).fit(X, y), "coef_", None))
            if coef.shape != X.shape[1:]:
                raise ValueError(
                    f"`{self.parameter}` must have a coef_ with one value for each column."
                )
            return np.argsort(-np.abs(coef), kind="stable")[: np.count_nonzero(coef)]
        columns = np.asarray(self.selector(X, y, limit.q))
        in_range = columns.dtype.kind in "iu" and ((columns >= 0) & (columns < X.shape[1])).all()
        if columns.ndim != 1 or (len(columns) and not in_range):
            raise ValueError(
                f"`{self.parameter}` must return column positions; it returned {columns!r}."
            )
        return columns


@dataclass(frozen=True, eq=False)
class _AdjustedSelector:
    """Runs a selector on the in-bag residuals of the features from the clinical columns."""

    selector: Any
    parameter: str
    X: Floats
    outcome: SurvivalTarget
    clinical: Floats

    def __call__(self, in_bag: Mask, limit: SelectionLimit) -> Indices:
        residuals = regress_out(self.X[in_bag], self.clinical[in_bag])[0]
        select = _bind_rows(self.selector, self.parameter, residuals, self.outcome[in_bag])
        return select(np.ones(len(residuals), dtype=np.bool_), limit)
