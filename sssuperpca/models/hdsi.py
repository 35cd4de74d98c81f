"""High-dimensional selection with interactions, for survival times."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from sssuperpca._utils.parallel import count_workers, limit_blas_threads, run_tasks
from sssuperpca._utils.resampling import make_rng
from sssuperpca._utils.scaling import invert_nonzero, standardize_columns
from sssuperpca._utils.types import Floats, Indices, Mask, Name, Seed, SurvArray
from sssuperpca._utils.validation import (
    check_choice,
    check_flag,
    check_integer,
    check_memory,
    check_number,
)
from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.core.cox.recalibration import HeldOutScores, cross_fit_scores
from sssuperpca.core.cox.regression import CoxFit, compute_cox_z
from sssuperpca.core.hdsi.cross_fitting import calibrate_terms, fit_forward_score
from sssuperpca.core.hdsi.sampling import DrawSampler, TermPool, count_required_draws
from sssuperpca.core.hdsi.selection import JointModel, Term, add_parent_terms, apply_published_rules
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.terms import NO_INTERACTION_INDEX
from sssuperpca.models.base import LinearSurvivalModel, describe_training_data
from sssuperpca.models.hdsi_summary import build_summary, tabulate_terms
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.summary import Summary
from sssuperpca.preprocessing.inputs import TrainingData

L1_RATIOS = {"lasso": 1.0, "ridge": 0.0}
DEFAULT_PFER = 0.1
MAX_AUTOMATIC_DRAWS = 10_000
MAX_DRAWS = 1_000_000
MAX_DRAW_SIZE = 100


class HDSI(LinearSurvivalModel):
    """Selection of features and their pairwise interactions (Jain and Xu 2021; Yu 2024).

    Each draw fits a cross-validated penalised Cox model to a bootstrap sample of a few features
    and all their interactions. The coefficients are pooled by term, terms are selected, and an
    unpenalised Cox model is fitted to them and to both features of each interaction. Features are
    centred first, so neither a column's unit nor its origin matters. The survival curves are
    calibrated on held-out patients; with `clinical`, the terms' coefficients include that slope.

    Parameters
    ----------
    penalty : {"lasso", "ridge"}
        The penalty of each draw's model.
    clinical : list of columns, or None
        Columns that every model adjusts for, unpenalised and without interactions.
    screen : int or None
        First keep only this many features, the best by the univariate Cox score test.
    n_draws : int or None
        By default, the minimum that draws a given pair 13 times with probability 0.95. Where that
        is over 10,000, from about 330 features on, `fit` asks for `screen`.
    draw_size : int
        The number of features in a draw.
    pfer : float or None
        By default the terms with the largest pooled coefficients are pruned in one joint Cox
        model. Its tests are set to pass about this many terms by chance; None means 0.1.
    alpha, rf : float or None
        Give `alpha` to select by the published rules instead. The alpha / 2 and 1 - alpha / 2
        quantiles of a term's coefficients must lie on one side of 0; with `rf`, its smallest C must
        also be rf standard deviations above the mean of all terms'. The published settings are
        `n_draws=100, alpha=0.05`, and `rf=1` for the lasso or `rf=2` for ridge.
    interactions : bool
        False omits all interaction terms, for comparison.
    clip : float or None
        Winsorise each feature at its training quantiles `clip` and 1 - `clip`, since an
        interaction magnifies an outlier. Missing values get the training median.
    random_state : int, Generator, RandomState or None
        The seed of the resampling.
    n_jobs : int or None
        The number of parallel workers; -1 uses all cores. It does not change the result.
    verbose : bool
        Whether to show a progress bar.

    Attributes
    ----------
    terms_ : list of tuples of one or two columns
        The final model's terms, apart from the clinical columns.
    term_table_ : DataFrame
        One row for each term drawn, the kept ones first: its columns `first` and `second`, the
        `pooled` coefficient per standard deviation with its quantiles `lower` and `upper` (95%,
        or as `alpha` says), `min_c`, `n_draws`, `kept`, the `reason`, and the final model's `coef`.
    coef_ : array, one value per column
        A column's own coefficient per unit, where the other columns are at their means.
        The coefficients of the interaction terms are in `term_table_`.
    screened_ : list of columns
        The features that the draws chose from.
    n_draws_ : int
        The number of draws fitted.

    References
    ----------
    Jain and Xu (2021). HDSI: High dimensional selection with interactions algorithm on feature
    selection and testing. PLOS ONE 16(2), e0246159.

    Examples
    --------
    >>> from sssuperpca import HDSI
    >>> from sssuperpca.datasets import make_interactions
    >>> data = make_interactions(500, 8, random_state=0)
    >>> model = HDSI(random_state=0, n_jobs=1).fit(data.X, data.y)
    >>> [term for term in model.terms_ if len(term) == 2]
    [('X1', 'X2'), ('X3', 'X4')]
    """

    _imputes = True
    _saved = ("terms_", "term_table_", "screened_", "n_draws_")

    def __init__(
        self,
        penalty: str = "lasso",
        *,
        clinical: Sequence[Name] | None = None,
        screen: int | None = None,
        n_draws: int | None = None,
        draw_size: int = 15,
        pfer: float | None = None,
        alpha: float | None = None,
        rf: float | None = None,
        interactions: bool = True,
        clip: float | None = 0.01,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.penalty = penalty
        self.clinical = clinical
        self.screen = screen
        self.n_draws = n_draws
        self.draw_size = draw_size
        self.pfer = pfer
        self.alpha = alpha
        self.rf = rf
        self.interactions = interactions
        self.clip = clip
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @limit_blas_threads()
    def fit(self, X: Any, y: SurvArray) -> Self:
        """Screen the features, fit and pool the draws, select terms, and fit the final model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The features.
        y : structured array of shape (n_samples,)
            The survival target, from `Surv`.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        training = self._read_training(X, y, clip=self.clip, clinical=self.clinical)
        if training.is_empty:
            return self._fit_null_model(training)
        sets = RiskSets(training.outcome)
        features = self._screen_features(training, sets)
        self.n_draws_ = self._count_draws(len(features))
        variables = np.append(features, training.clinical_index)
        joint, scale = _make_joint_model(training, features, sets)

        pool = self._run_draws(joint, training)
        passed = self._select_terms(pool, joint, len(training.feature_index))
        terms = add_parent_terms(passed)
        fit = joint.fit(terms, final=True)
        baseline = None
        if terms:
            held_out = self._cross_fit(training, pool, len(passed))
            fit, baseline = calibrate_terms(held_out, joint, terms, fit)

        # The clinical variables lead the final model, as terms of their own.
        local_terms = np.array(
            [*((k, NO_INTERACTION_INDEX) for k in range(len(features), len(variables))), *terms],
            int,
        )
        local_terms = local_terms.reshape(-1, 2)
        inverse_scale = np.append(invert_nonzero(scale), 1.0)[local_terms].prod(axis=1)
        self._build_risk_model(
            training,
            np.append(variables, NO_INTERACTION_INDEX)[local_terms],
            fit,
            inverse_scale,
            baseline,
        )
        names = [training.inputs.names[k] for k in features.tolist()]
        self.screened_ = names
        self.terms_ = [tuple(names[k] for k in term if k != NO_INTERACTION_INDEX) for term in terms]
        final = dict(
            zip(terms, (fit.coef * inverse_scale)[len(local_terms) - len(terms) :], strict=True)
        )
        self.term_table_ = tabulate_terms(self, pool, passed, final)
        pfer = self.pfer or DEFAULT_PFER
        self.summary_ = build_summary(self, training, fit, inverse_scale, pool, pfer)
        return self

    def _fit_null_model(self, training: TrainingData) -> Self:
        """Fit the Kaplan-Meier curve, after a selector that kept no column."""
        self.coef_ = np.zeros(len(training.inputs))
        self.terms_ = []
        self.summary_ = Summary("Kaplan-Meier curve", describe_training_data(training))
        self.risk_model_ = RiskModel.build(training, self.coef_, self.coef_)
        return self

    def _check_parameters(self) -> None:
        check_choice("penalty", self.penalty, L1_RATIOS)
        check_integer("draw_size", self.draw_size, 2, MAX_DRAW_SIZE)
        check_flag("interactions", self.interactions)
        check_flag("verbose", self.verbose)
        count_workers(self.n_jobs)
        if self.screen is not None:
            check_integer("screen", self.screen, 1)
        if self.n_draws is not None:
            check_integer("n_draws", self.n_draws, 1, MAX_DRAWS)
        if self.clip is not None:
            check_number("clip", self.clip, 0, 0.5, below=True)
        if self.pfer is not None:
            check_number("pfer", self.pfer, 0, above=True)
        if self.alpha is not None:
            check_number("alpha", self.alpha, 0, 1, above=True)
            if self.pfer is not None:
                raise ValueError("Give pfer for joint pruning or alpha for the published rules.")
        if self.rf is not None:
            check_number("rf", self.rf)
            if self.alpha is None:
                raise ValueError("rf belongs to the published rules: give alpha too, such as 0.05.")

    def _screen_features(self, training: TrainingData, sets: RiskSets) -> Indices:
        """The variables that the draws choose from."""
        X = training.features
        varying = np.flatnonzero(X.max(axis=0) > X.min(axis=0))
        if not len(varying):
            raise ValueError("HDSI needs a feature that varies, besides the clinical columns.")
        if self.screen is not None:
            z_scores = np.abs(compute_cox_z(X, sets))[varying].round(10)
            varying = np.sort(varying[np.argsort(-z_scores, kind="stable")[: self.screen]])
        return training.feature_index[varying]

    def _count_draws(self, n_features: int) -> int:
        count = self.n_draws or count_required_draws(n_features, self.draw_size, self.interactions)
        if self.n_draws is None and count > MAX_AUTOMATIC_DRAWS:
            raise ValueError(
                f"HDSI would need {count:,} draws to cover {n_features:,} features, and its limit "
                f"is {MAX_AUTOMATIC_DRAWS:,}. Keep only the best features by univariate Cox, with "
                "screen=50 or 100 (--screen 50 on the command line)."
            )
        check_memory(50 * count * min(self.draw_size, n_features) ** 2, f"Keeping {count:,} draws")
        return int(count)

    def _run_draws(self, joint: JointModel, training: TrainingData) -> TermPool:
        sampler = DrawSampler(
            joint.features,
            joint.clinical,
            training.outcome,
            L1_RATIOS[self.penalty],
            self.draw_size,
            self.interactions,
        )
        seeds = make_rng(self.random_state).integers(2**63, size=self.n_draws_).tolist()
        return TermPool(run_tasks(sampler, seeds, self.n_jobs, "Draws" if self.verbose else None))

    def _select_terms(
        self, pool: TermPool, joint: JointModel, n_before_screening: int
    ) -> list[Term]:
        if self.alpha is not None:
            passed = apply_published_rules(pool, self.alpha, self.rf)
            if len(passed) >= len(joint.sets):
                raise ValueError(
                    f"{len(passed):,} terms pass the rules, too many for a Cox model of "
                    f"{len(joint.sets):,} patients. Lower alpha, raise rf, or leave both out."
                )
            return passed
        # The features and the pairs each get half of the errors allowed.
        n_pairs = math.comb(joint.features.shape[1], 2) if self.interactions else 0
        allowed = (self.pfer or DEFAULT_PFER) / (2 if n_pairs else 1)
        levels = min(allowed / n_before_screening, 0.5), min(allowed / max(n_pairs, 1), 0.5)
        return joint.prune_terms(joint.select_candidates(pool), levels)

    def _cross_fit(self, training: TrainingData, pool: TermPool, term_count: int) -> HeldOutScores:
        def fit_score(train: Mask) -> Floats:
            sets = RiskSets(training.outcome, train)
            joint, _ = _make_joint_model(training, self._screen_features(training, sets), sets)
            return fit_forward_score(joint, pool.terms, term_count)

        return cross_fit_scores(fit_score, training.outcome, n_jobs=self.n_jobs)

    def _build_risk_model(
        self,
        training: TrainingData,
        terms: Indices,
        fit: CoxFit,
        inverse_scale: Floats,
        baseline: CoxBaseline | None,
    ) -> None:
        """Set `coef_` and `risk_model_`, for terms that number the training variables."""
        coef = fit.coef * inverse_scale
        is_main_effect = terms[:, 1] == NO_INTERACTION_INDEX
        self.coef_ = np.zeros(len(training.inputs))
        self.coef_[terms[is_main_effect, 0]] = coef[is_main_effect]
        center = training.X.mean(axis=0)
        intercept = -float(fit.center @ fit.coef)
        self.risk_model_ = RiskModel.build(
            training, coef, center, terms=terms, intercept=intercept, baseline=baseline
        )


def _make_joint_model(
    training: TrainingData, features: Indices, sets: RiskSets
) -> tuple[JointModel, Floats]:
    """The model of the standardised `features` and clinical variables, and their scales."""
    scaled = standardize_columns(training.X[:, np.append(features, training.clinical_index)])
    candidates, clinical = np.hsplit(scaled.values, [len(features)])
    return JointModel(candidates, clinical, sets), scaled.scale
