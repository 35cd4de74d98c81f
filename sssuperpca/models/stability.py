"""Stability selection as a scikit-learn feature selector."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from sssuperpca._utils.resampling import make_rng
from sssuperpca._utils.types import Mask, Seed, SurvArray
from sssuperpca._utils.validation import FitWarning, check_choice
from sssuperpca.models.base import (
    BaseSurvivalEstimator,
    SupervisedTransformerMixin,
    describe_training_data,
)
from sssuperpca.models.boosting import ComponentwiseBoosting
from sssuperpca.models.selection import (
    SelectionMixin,
    check_stability_parameters,
    find_groups,
    run_selection,
)
from sssuperpca.models.selectors import bind_selector
from sssuperpca.models.summary import Summary
from sssuperpca.preprocessing.guards import read_checked_variables
from sssuperpca.preprocessing.profiles import compute_profile, sample_rows

PLACEHOLDER_COLUMN = "(no stable feature)"


class StabilitySelection(
    SelectionMixin, SupervisedTransformerMixin, SelectorMixin, BaseSurvivalEstimator
):
    """Keep the features that most half-samples select, with a bound on false selections.

    Parameters
    ----------
    estimator : estimator or function, optional
        The selector that runs on each half-sample: C-index boosting by default.
        `ComponentwiseBoosting` and `CoxNet` run until q features have entered. Any other
        estimator votes for its q largest coefficients on standardised features. For a function
        `f(X, y, q)`, see `FeatureSelector`.
    q : int, optional
        How many features, or groups, each half-sample votes for.
    cutoff : float in (0.5, 1], optional
        The fraction of votes that makes a feature stable.
    pfer : float, optional
        The bound on the expected number of false selections. Any two of `q`, `cutoff` and
        `pfer` fix the third. Where fewer are given, `cutoff` is 0.6 and then `pfer` is 1.
    assumption : "auto", "none", "unimodal" or "r-concave"
        What the bound assumes of the votes of noise. "auto" is "unimodal" with at least 10
        complementary pairs, and otherwise "none".
    n_pairs : int
        The number of half-samples drawn. Each has half of the events.
    sampling : "complementary" or "plain"
        Whether the complement of each half-sample votes too.
    groups : None, "correlation", a label per feature, or a mapping from feature to label
        Count votes, q and the bound by group. The most frequent member stands for its group.
    random_state : int, Generator or None, default None
        The seed.
    n_jobs : int, default -1
        The number of workers; -1 uses all cores.
    verbose : bool, default False
        Whether to show a progress bar.

    Attributes
    ----------
    frequencies_ : array, one value per column
        Each feature's own fraction of the votes.
    stable_features_ : list
        The names of the stable features, the most stable first.
    selection_ : DataFrame, one row per feature
        `frequency`, `group`, `group_frequency`, `stable_group` and `stable`.
    q_ : int
        The q used; 0 if no q met the bound.
    cutoff_, pfer_ : float
        The cutoff used, and the bound that it reaches.
    n_short_ : int
        How many half-samples stopped before they had q.
    subsamples_ : array of bool, half-samples x patients
        The rows of each half-sample.

    References
    ----------
    Meinshausen and Buehlmann (2010). Stability selection. Journal of the Royal Statistical
    Society B, 72, 417-473.

    Shah and Samworth (2013). Variable selection with error control: another look at stability
    selection. Journal of the Royal Statistical Society B, 75, 55-80.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import StabilitySelection, Surv
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 20))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> selector = StabilitySelection(q=1, cutoff=0.8, n_pairs=10, random_state=0).fit(X, y)
    >>> selector.stable_features_
    [0]
    >>> selector.transform(X).shape
    (100, 1)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        q: int | None = None,
        cutoff: float | None = None,
        pfer: float | None = None,
        assumption: str = "auto",
        n_pairs: int = 50,
        sampling: str = "complementary",
        groups: Any = None,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.q = q
        self.cutoff = cutoff
        self.pfer = pfer
        self.assumption = assumption
        self.n_pairs = n_pairs
        self.sampling = sampling
        self.groups = groups
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: SurvArray) -> Self:
        """Run the selector on each half-sample, and count the votes.

        Parameters
        ----------
        X : data frame or array of shape (n_patients, n_columns)
            The training table.
        y : survival outcome
            From `Surv`, or a data frame with a time and an event column.

        Returns
        -------
        self
            The fitted estimator.
        """
        sampling = check_choice("sampling", self.sampling, ["complementary", "plain"])
        parameters = check_stability_parameters(self, complementary=sampling == "complementary")
        training = self._read_training(X, y)
        scaled = training.standardize_features()
        rng = make_rng(self.random_state)
        groups = find_groups(self.groups, training, scaled, self.n_jobs)
        selector = ComponentwiseBoosting() if self.estimator is None else self.estimator
        result = run_selection(
            partial(bind_selector, selector, "estimator", training, rng),
            training,
            scaled,
            parameters,
            groups,
            rng,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        self._set_selection(result)
        summary = result.build_summary()
        self.summary_ = replace(summary, facts=describe_training_data(training) | summary.facts)
        self.frequencies_ = result.votes.frequency
        stable = np.flatnonzero(result.votes.stable)
        self.inputs_ = training.inputs.select_variables(stable)
        self.profile_ = compute_profile(sample_rows(training.X)[:, stable])
        return self

    def transform(self, X: Any) -> Any:
        """Return the stable columns of X.

        With none, the result is one column of zeros, since scikit-learn's transformers reject a
        table without columns. This package's models fit a Kaplan-Meier curve to it.

        Parameters
        ----------
        X : data frame or array
            A table with the training columns.

        Returns
        -------
        ndarray or DataFrame
            The stable columns; a data frame after `set_output`.
        """
        check_is_fitted(self, "frequencies_")
        if not len(self.inputs_):
            row_count = len(validate_data(self, X, reset=False))
            message = f"No features were selected: the output is the column {PLACEHOLDER_COLUMN!r}."
            warnings.warn(message, FitWarning, stacklevel=3)
            return np.zeros((row_count, 1))
        # scikit-learn checks the names and the shape, and converts the table.
        selected = super().transform(X)
        effects = np.ones(len(self.inputs_))
        read_checked_variables(X, self.inputs_, self.profile_, effects, owner=type(self).__name__)
        return selected

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the column names of the output of `transform`.

        Parameters
        ----------
        input_features : array-like of str, optional
            If given, it must equal the column names seen in `fit`.

        Returns
        -------
        ndarray of str
            The stable features in the order of X, or only "(no stable feature)".
        """
        names = super().get_feature_names_out(input_features)
        return names if len(names) else np.array([PLACEHOLDER_COLUMN], dtype=object)

    def summary(self) -> Summary:
        """Summarise the selection.

        Returns
        -------
        Summary
            The stable features, the error bound and its assumption.
        """
        check_is_fitted(self, "frequencies_")
        return self.summary_

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self, "frequencies_")
        return self.selection_["stable"].to_numpy(copy=True)
