"""Cox regression with a lasso, elastic-net or ridge penalty."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sssuperpca._utils.parallel import count_workers, limit_blas_threads
from sssuperpca._utils.scaling import Standardized, invert_nonzero
from sssuperpca._utils.types import Floats, Mask, Seed, SurvArray
from sssuperpca._utils.validation import (
    check_choice,
    check_flag,
    check_integer,
    check_number,
    check_weights,
    convert_to_floats,
)
from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.core.cox.penalized import (
    DEFAULT_TOLERANCE,
    MAX_PENALTIES,
    STRICT_TOLERANCE,
    Design,
    PenalizedCoxProblem,
    check_penalty_factors,
    prepare_columns,
)
from sssuperpca.core.cox.penalized_cv import RULES, cross_validate_penalties
from sssuperpca.core.cox.recalibration import cross_fit_scores, fit_cox_baseline
from sssuperpca.core.selection.path_selector import PathSelector
from sssuperpca.core.selection.stability import Selector
from sssuperpca.core.survival.risk_sets import TIES, RiskSets
from sssuperpca.core.survival.target import SurvivalTarget, check_has_comparable_pairs
from sssuperpca.models.base import LinearSurvivalModel
from sssuperpca.models.coxnet_arguments import (
    check_unpenalized_columns,
    resolve_folds,
    resolve_penalty_factors,
)
from sssuperpca.models.coxnet_summary import build_summary, describe_path
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.preprocessing.inputs import TrainingData, prepare_training_data


class CoxNet(LinearSurvivalModel):
    """Penalised Cox regression, with the penalty chosen by cross-validation as in `cv.glmnet`.

    It minimises minus the log partial likelihood per patient, plus
    alpha * sum(factor * (l1_ratio * abs(b) + (1 - l1_ratio) * b^2 / 2)).

    Parameters
    ----------
    l1_ratio : float from 0 to 1
        1 is the lasso and 0 is ridge. glmnet calls it `alpha`.
    alpha : None, a positive number, or a decreasing sequence of them
        The penalty, which glmnet calls `lambda`. A number is used as it is. Otherwise
        cross-validation chooses from the sequence, by default from glmnet's. If no larger penalty
        was tried, the survival curves are calibrated on held-out patients.
    n_alphas, alpha_min_ratio : int, and float or None
        The length of the default sequence, and its last value over its first: by default 0.01
        with more columns than patients, and otherwise 0.0001.
    cv : int, one fold label per patient, a scikit-learn splitter, or a list of its splits
        A number of folds is stratified by event, and is capped at the number of patients.
        For a splitter that needs groups, give the list.
    rule : "min" or "1se"
        Take the minimum held-out deviance, or the largest penalty within one standard error of it.
    stop_early : bool
        Skip the rest of a lasso or elastic-net path once the held-out deviance has risen for ten
        penalties in a row, to 40 above its minimum.
    penalty_factor : None, one number per column, or a dict from column to number
        0 leaves a column unpenalised; columns that a dict omits have 1. As in glmnet, the
        factors are scaled to a mean of 1.
    standardize : bool
        Penalise effects per standard deviation, so that units do not matter.
    ties : {"efron", "breslow"}
        The approximation for tied event times.
    random_state : int, Generator, RandomState or None
        The seed of the resampling.
    n_jobs : int or None
        The number of parallel workers; -1 uses all cores. It does not change the result.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    coef_ : array, one value per column
        Log hazard ratios per unit.
    alpha_ : float
        The penalty in use.
    cv_results_ : DataFrame
        One row per penalty tried: `alpha`, the held-out `deviance` per patient and its `se`, and
        the full fit's `n_nonzero` and fraction of deviance `explained`. Empty for a single `alpha`.

    References
    ----------
    Simon, Friedman, Hastie and Tibshirani (2011). Regularization paths for Cox's proportional
    hazards model via coordinate descent. Journal of Statistical Software 39(5), 1-13.

    Examples
    --------
    >>> from sssuperpca import CoxNet
    >>> from sssuperpca.datasets import make_interactions
    >>> data = make_interactions(200, 10, random_state=0)
    >>> model = CoxNet(cv=5, random_state=0, n_jobs=1).fit(data.X, data.y)
    >>> model.predict_survival(data.X, [1, 2]).shape
    (200, 2)
    """

    _saved = ("alpha_", "cv_results_")

    def __init__(
        self,
        l1_ratio: float = 1.0,
        *,
        alpha: float | ArrayLike | None = None,
        n_alphas: int = 100,
        alpha_min_ratio: float | None = None,
        cv: Any = 10,
        rule: str = "min",
        stop_early: bool = True,
        penalty_factor: Any = None,
        standardize: bool = True,
        ties: str = "efron",
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.alpha = alpha
        self.n_alphas = n_alphas
        self.alpha_min_ratio = alpha_min_ratio
        self.cv = cv
        self.rule = rule
        self.stop_early = stop_early
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.ties = ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @limit_blas_threads()
    def fit(self, X: Any, y: SurvArray, sample_weight: ArrayLike | None = None) -> Self:
        """Select the penalty, unless `alpha` is one number, and fit all patients with it.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features.
        y : structured array of shape (n_samples,)
            The survival target, from `Surv`.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative case weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        training = self._read_training(X, y)
        problem, scaled = self._build_problem(training, sample_weight)
        diverging = check_unpenalized_columns(problem, training)
        notes = list(diverging)
        if self._has_one_alpha():
            self.alpha_ = float(self._resolve_penalties(problem)[0])
            self.cv_results_ = pd.DataFrame()
            solution = problem.solve_with_warm_starts(self.alpha_)
        else:
            solution = self._tune_alpha(problem, training, notes)
        if solution is None and not diverging:
            raise ValueError(f"The fit did not converge at alpha={self.alpha_:g}. Raise alpha.")

        coef = problem.null_coef if solution is None else problem.expand_coefficients(solution)
        baseline = self._make_baseline(problem, training.outcome, coef)
        self.coef_ = scaled.unscale_coefficients(coef)
        self.summary_ = build_summary(self, training, scaled, notes)
        self.risk_model_ = RiskModel.build(training, self.coef_, scaled.center, baseline=baseline)
        return self

    @limit_blas_threads()
    def path(self, X: Any, y: SurvArray, sample_weight: ArrayLike | None = None) -> pd.DataFrame:
        """Compute the regularisation path, without changing the estimator.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features.
        y : structured array of shape (n_samples,)
            The survival target, from `Surv`.
        sample_weight : array-like of shape (n_samples,), optional
            Non-negative case weights.

        Returns
        -------
        DataFrame of shape (n_penalties, n_features)
            The coefficients at each penalty. The table ends early where the model saturates, or
            where smaller penalties no longer improve the fit.
        """
        self._check_parameters()
        training = prepare_training_data(X, y)
        problem, scaled = self._build_problem(training, sample_weight)
        penalties = self._resolve_penalties(problem)
        path = problem.solve_until_saturation(penalties, STRICT_TOLERANCE, trim=self.alpha is None)
        coef = problem.expand_coefficients(path.to_sparse_matrix().toarray())
        coef *= invert_nonzero(scaled.scale)
        index = pd.Index(penalties[: len(path)], name="alpha")
        return pd.DataFrame(coef, index, training.inputs.names, copy=False)

    def selector(self, X: Floats, outcome: SurvivalTarget) -> Selector:
        """Build the selector for `StabilitySelection`, which follows each half-sample's path.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            The standardised features.
        outcome : SurvivalTarget
            The validated target.

        Returns
        -------
        callable
            Maps a row mask and a selection limit to column indices, in order of entry.
        """
        self._check_parameters()
        if self.l1_ratio == 0:
            raise ValueError("Ridge keeps every column, so it cannot select. Raise l1_ratio.")
        if isinstance(self.penalty_factor, dict | pd.Series):
            raise ValueError("In StabilitySelection, give penalty_factor as one number per column.")
        factors = check_penalty_factors(self.penalty_factor, X.shape[1])
        design = Design(X, self.l1_ratio, factors, self.standardize)
        return PathSelector(design, outcome, self.ties, self._resolve_penalties)

    def _make_baseline(
        self, problem: PenalizedCoxProblem, outcome: SurvivalTarget, coef: Floats
    ) -> CoxBaseline | Callable[[Floats], CoxBaseline]:
        """Held-out calibration, unless cross-validation preferred `alpha_` to a larger penalty."""
        design = problem.design
        is_tuned = len(self.cv_results_) and self.alpha_ < self.cv_results_["alpha"].iloc[0]
        if not coef.any():
            return lambda _: CoxBaseline.from_kaplan_meier(outcome, problem.row_fractions)
        if self.alpha is None or is_tuned or not coef[design.factors > 0].any():
            return lambda risk: CoxBaseline.from_log_hazard(risk, problem.sets)
        weights = problem.sets.restore_order(problem.sets.weight)

        def fit_score(train: Mask) -> Floats:
            fold = PenalizedCoxProblem(design, RiskSets(outcome, weights * train, self.ties))
            solution = fold.solve_with_warm_starts(self.alpha_, DEFAULT_TOLERANCE)
            return design.X @ (
                fold.null_coef if solution is None else fold.expand_coefficients(solution)
            )

        held_out = cross_fit_scores(fit_score, outcome, weights=weights, n_jobs=self.n_jobs)
        return fit_cox_baseline(held_out, design.X @ coef, weights)

    def _check_parameters(self) -> None:
        check_number("l1_ratio", self.l1_ratio, 0, 1)
        check_integer("n_alphas", self.n_alphas, 2, MAX_PENALTIES)
        if self.alpha_min_ratio is not None:
            check_number("alpha_min_ratio", self.alpha_min_ratio, 0, 1, above=True, below=True)
        check_choice("rule", self.rule, RULES)
        check_choice("ties", self.ties, TIES)
        for flag in ("stop_early", "standardize", "verbose"):
            check_flag(flag, getattr(self, flag))
        count_workers(self.n_jobs)
        if self.alpha is not None and (self.n_alphas != 100 or self.alpha_min_ratio is not None):
            raise ValueError("Give either alpha, or n_alphas and alpha_min_ratio; not both.")
        if self._has_one_alpha() and self.rule != "min":
            raise ValueError("A single alpha leaves rule nothing to choose from.")

    def _has_one_alpha(self) -> bool:
        return self.alpha is not None and np.ndim(self.alpha) == 0

    def _build_problem(
        self, training: TrainingData, sample_weight: Any
    ) -> tuple[PenalizedCoxProblem, Standardized]:
        sample_weight = training.align_rows("sample_weight", sample_weight)
        weights = check_weights("sample_weight", sample_weight, len(training.X))
        sets = RiskSets(training.outcome, weights, self.ties)
        check_has_comparable_pairs(training.outcome[sets.order])
        scaled = prepare_columns(training.X, weights, self.standardize)
        factors = resolve_penalty_factors(self.penalty_factor, training)
        design = Design(scaled.values, self.l1_ratio, factors, self.standardize)
        return PenalizedCoxProblem(design, sets), scaled

    def _resolve_penalties(self, problem: PenalizedCoxProblem) -> Floats:
        if self.alpha is None:
            return problem.make_penalty_grid(self.n_alphas, self.alpha_min_ratio)
        values = np.atleast_1d(convert_to_floats("alpha", self.alpha))
        valid = values.ndim == 1 and 0 < len(values) <= MAX_PENALTIES and np.isfinite(values).all()
        if not (valid and values[-1] > 0 and (np.diff(values) < 0).all()):
            raise ValueError(
                f"alpha must be a positive number, or a decreasing sequence of up to "
                f"{MAX_PENALTIES:,}; got {self.alpha!r}. CoxPH fits without a penalty."
            )
        return values

    def _tune_alpha(
        self, problem: PenalizedCoxProblem, training: TrainingData, notes: list[str]
    ) -> Floats | None:
        """Set `alpha_` and `cv_results_`, and return the solution there."""
        penalties = self._resolve_penalties(problem)
        weights = problem.sets.restore_order(problem.sets.weight)
        validation = cross_validate_penalties(
            problem.design,
            training.outcome,
            weights,
            resolve_folds(self.cv, training, weights > 0, self.random_state),
            penalties,
            ties=self.ties,
            stop_early=self.stop_early,
            n_jobs=self.n_jobs,
            progress="Folds" if self.verbose else None,
        )
        path = problem.solve_until_saturation(validation.penalties, trim=self.alpha is None)
        length = len(path)
        explained = problem.compute_explained_deviance(path.log_likelihoods[0])
        if not length:
            self.alpha_ = float(penalties[0])
            self.cv_results_ = pd.DataFrame()
            return None
        notes += describe_path(validation, length, explained, len(penalties))
        validation = validation.truncate(length)
        chosen = validation.select_index(self.rule)
        self.alpha_ = float(penalties[chosen])
        varying = np.count_nonzero(problem.deviations)
        self.cv_results_ = pd.DataFrame(
            {
                "alpha": validation.penalties,
                "deviance": validation.deviance,
                "se": validation.errors,
                "n_nonzero": path.sizes if self.l1_ratio else varying,
                "explained": explained,
            }
        )
        return problem.solve_at_penalty(self.alpha_, path[chosen], STRICT_TOLERANCE)
