"""The bagged variant of SSSuperPCA: votes by group, and a score from all the half-samples."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from sssuperpca._utils.parallel import limit_blas_threads
from sssuperpca._utils.resampling import draw_stratified_folds, make_rng
from sssuperpca._utils.scaling import Standardized
from sssuperpca._utils.types import Name, Seed, SurvArray
from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.core.cox.regression import fit_cox
from sssuperpca.core.ensemble.bagging import (
    LASSO_FOLDS,
    BaggedScore,
    Bagger,
    StackingFit,
    fit_stacking_weights,
)
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.models.base import LinearSurvivalModel, describe_training_data
from sssuperpca.models.diagnostics import warn_of_separation
from sssuperpca.models.joint_model import summarize_clinical_terms
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.selection import (
    SAVED_ATTRIBUTES,
    SelectionMixin,
    SelectionResult,
    check_stability_parameters,
    find_groups,
    run_selection,
)
from sssuperpca.models.selectors import bind_default_selector, bind_selector, get_selector_name
from sssuperpca.models.summary import Summary
from sssuperpca.preprocessing.inputs import TrainingData

NO_FEATURE_NOTE = "No feature is in the score."
CLIP_QUANTILE = 0.02
# Keeps the clinical predictor finite when a level has no events; the final terms are unpenalised.
OFFSET_RIDGE = 1.0
SCORE_DESCRIPTIONS = {
    "voted": "voted features, by Cox score",
    "marginal": "all features, by Cox score",
    "ridge": "all features, ridge Cox",
    "lasso": "lasso Cox",
}


class BaggedSSSuperPCA(SelectionMixin, LinearSurvivalModel):
    """Stable groups of features, and a bagged risk score that is calibrated out of bag.

    This is the recommended model. It is this package's own, not the paper's. Its score uses all
    the features, not only the stable ones. It takes a raw table: it imputes medians, and winsorises
    features at their 2nd and 98th percentiles, both from the training rows.

    Parameters
    ----------
    groups : "correlation", None, a label per feature, or a mapping from feature to label
        The groups that votes, `q` and the error bound count.
    q : int, optional
        How many features, or groups, each half-sample votes for.
    cutoff : float in (0.5, 1], optional
        The fraction of votes that makes a feature stable; 0.6 unless `q` and `pfer` are given.
    pfer : float, optional
        The bound on the per-family error rate; 1 unless `q` is given.
    assumption : {"auto", "none", "unimodal", "r-concave"}, default "auto"
        What the bound assumes, as in `StabilitySelection`.
    n_pairs : int, default 50
        The number of complementary pairs of half-samples.
    selector : FeatureSelector or estimator, optional
        What ranks the features on each half-sample: C-index boosting by default, or anything that
        `StabilitySelection` accepts as `estimator`. A model file keeps only the name of a
        selector that is not an estimator of this package.
    clinical : list of columns, optional
        Numeric or categorical columns that are always in the model. Features are selected and
        weighted for what they add to these.
    random_state : int, Generator or None, default None
        The seed.
    n_jobs : int, default -1
        The number of workers; -1 uses all cores.
    verbose : bool, default False
        Whether to show a progress bar.

    Attributes
    ----------
    stable_features_ : list
        The most frequent member of each stable group, the most stable first.
    selection_ : DataFrame, one row per feature
        As in `StabilitySelection`, and `coef`.
    coef_ : array
        Log hazard ratios per unit of the imputed and clipped inputs, in the order of `variables_`.
    variables_ : list
        The columns' names, with a categorical column replaced by one name for each level but
        its first.
    weights_ : dict
        The log hazard ratio per standard deviation of each of the four stacked scores.
    q_, n_short_ : int
        As in `StabilitySelection`.
    subsamples_ : ndarray of bool
        As in `StabilitySelection`.
    cutoff_, pfer_ : float
        As in `StabilitySelection`.

    References
    ----------
    Yan, Wang, Lam and others (2020). Radiomics analysis using stability selection supervised
    component analysis for right-censored survival data. Computers in Biology and Medicine, 124,
    103959.

    Breiman (1996). Bagging predictors. Machine Learning, 24, 123-140.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import BaggedSSSuperPCA, Surv
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 20))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> model = BaggedSSSuperPCA(n_pairs=10, random_state=0).fit(X, y)
    >>> model.stable_features_[0]
    0
    >>> model.predict_survival(X[:2], [0.5, 1.0]).shape
    (2, 2)
    """

    _imputes = True
    _saved = (*SAVED_ATTRIBUTES, "variables_", "weights_")

    def __init__(
        self,
        *,
        groups: Any = "correlation",
        q: int | None = None,
        cutoff: float | None = None,
        pfer: float | None = None,
        assumption: str = "auto",
        n_pairs: int = 50,
        selector: Any = None,
        clinical: Sequence[Name] | None = None,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.groups = groups
        self.q = q
        self.cutoff = cutoff
        self.pfer = pfer
        self.assumption = assumption
        self.n_pairs = n_pairs
        self.selector = selector
        self.clinical = clinical
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @limit_blas_threads()
    def fit(self, X: Any, y: SurvArray) -> Self:
        """Group the features, select stable groups, and bag and stack four scores.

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
        parameters = check_stability_parameters(self)
        rng = make_rng(self.random_state)
        training = self._read_training(X, y, clip=CLIP_QUANTILE, clinical=self.clinical)
        scaled = training.standardize_features()
        sets = RiskSets(training.outcome)
        groups = find_groups(self.groups, training, scaled, self.n_jobs)

        if self.selector is None:
            make_selector = partial(bind_default_selector, training, None)
        else:
            make_selector = partial(bind_selector, self.selector, "selector", training, rng)
        selection = run_selection(
            make_selector,
            training,
            scaled,
            parameters,
            groups,
            rng,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        scores = self._fit_bagged_scores(training, scaled, selection, rng)
        stacking = fit_stacking_weights(list(scores.values()), training.clinical, sets)

        feature_coef = scaled.unscale_coefficients(stacking.coef)
        self._set_selection(selection, coef=feature_coef)
        self.weights_ = dict(zip(scores, stacking.weights.tolist(), strict=True))
        self.variables_ = training.inputs.names
        self.coef_ = training.merge_by_role(feature_coef, stacking.clinical.coef)
        self.summary_ = self._build_summary(training, stacking, selection.build_summary())
        held_out_risk = stacking.out_of_bag + stacking.clinical.predict(training.clinical)
        self.risk_model_ = RiskModel.build(
            training,
            self.coef_,
            training.merge_by_role(scaled.center, stacking.clinical.center),
            baseline=CoxBaseline.from_log_hazard(held_out_risk, sets) if self.coef_.any() else None,
        )
        self.summary_.notes.extend(warn_of_separation(training, self.risk_model_))
        return self

    def _fit_bagged_scores(
        self,
        training: TrainingData,
        scaled: Standardized,
        selection: SelectionResult,
        rng: np.random.Generator,
    ) -> dict[str, BaggedScore]:
        if not scaled.varies.any():
            null_score = BaggedScore(np.zeros(len(scaled.scale)), np.zeros(len(scaled.values)), 1.0)
            return dict.fromkeys(SCORE_DESCRIPTIONS, null_score)
        outcome = training.outcome
        clinical = training.clinical
        offset = fit_cox(clinical, RiskSets(outcome), ridge=OFFSET_RIDGE).predict(clinical)
        voted = (
            selection.votes.voted[0]
            if selection.votes.voted
            else [np.arange(0)] * len(selection.subsamples)
        )
        folds = draw_stratified_folds(outcome.event, LASSO_FOLDS, rng)
        bagger = Bagger(scaled.values, outcome, offset, self.n_jobs)
        return bagger.fit_scores(selection.subsamples, voted, folds)

    def _build_summary(
        self, training: TrainingData, stacking: StackingFit, selection_summary: Summary
    ) -> Summary:
        used_count = np.count_nonzero(stacking.coef)
        facts = (
            describe_training_data(training)
            | selection_summary.facts
            | {"Features in the score": f"{used_count:,}"}
        )
        if self.selector is not None:
            facts["Selector"] = get_selector_name(self.selector)
        parts = pd.DataFrame(
            {"weight": stacking.weights}, index=[SCORE_DESCRIPTIONS[name] for name in self.weights_]
        )
        tables, notes = summarize_clinical_terms(training, self.coef_, stacking.clinical)
        scope_note = (
            f"The score uses {used_count:,} features, not only the stable ones, and its "
            "performance belongs to all of them. Its weights and baseline come from out-of-bag "
            "predictions. This bagged model is not the published SSSuperPCA."
        )
        return Summary(
            "Bagged SSSuperPCA",
            facts,
            selection_summary.tables | {"Parts of the score, per SD": parts} | tables,
            [*selection_summary.notes, scope_note if used_count else NO_FEATURE_NOTE, *notes],
        )
