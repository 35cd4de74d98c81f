"""The seven steps of Yan and others (2020)."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from sssuperpca._utils.parallel import limit_blas_threads
from sssuperpca._utils.resampling import draw_stratified_folds, make_rng
from sssuperpca._utils.scaling import Standardized
from sssuperpca._utils.types import Floats, Indices, Mask, Name, Seed, SurvArray
from sssuperpca._utils.validation import check_integer
from sssuperpca.core.cox.recalibration import CoxCalibration, calibrate_cox
from sssuperpca.core.cox.regression import CoxFit, compute_cox_z, fit_adjusted_cox, fit_cox
from sssuperpca.core.selection.stability import (
    Selection,
    Selector,
)
from sssuperpca.core.selection.subgroups import (
    RANKING_FOLDS,
    cross_validate_concordance,
    split_ranking,
)
from sssuperpca.core.superpc import fit_supervised_pca
from sssuperpca.core.superpc.cross_fitting import cross_fit_from_votes
from sssuperpca.core.superpc.responses import Survival
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.models.base import LinearSurvivalModel, describe_training_data
from sssuperpca.models.boosting import check_learning_rate
from sssuperpca.models.diagnostics import warn_of_separation
from sssuperpca.models.joint_model import summarize_clinical_terms
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.selection import (
    SAVED_ATTRIBUTES,
    Groups,
    SelectionMixin,
    SelectionResult,
    check_stability_parameters,
    find_groups,
    run_selection,
)
from sssuperpca.models.selectors import bind_default_selector, bind_selector, get_selector_name
from sssuperpca.models.summary import Summary
from sssuperpca.preprocessing.inputs import TrainingData


class SSSuperPCA(SelectionMixin, LinearSurvivalModel):
    """Stability selection by C-index boosting, then supervised principal components and Cox.

    It takes a raw table: medians for imputation, and scales, come from the training rows.
    Its survival curves are calibrated on held-out patients. The published method is
    `min_features=0`; the default pads a small stable set.

    Parameters
    ----------
    n_subgroups : int
        Rank the features by cross-validated univariate C, cut the ranking into this many
        parts, and select within each. `pfer` is then per subgroup, and only nominal.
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
    groups : None, "correlation", a label per feature, or a mapping from feature to label
        The groups that votes, `q` and the error bound count.
    learning_rate : "auto" or float
        As in `ComponentwiseBoosting`.
    min_features : int, optional
        If fewer features are stable, the most frequent others pad the input of supervised
        PCA to this number: by default the square root of the feature count. With 0, the published
        method, a fit with nothing stable is the Kaplan-Meier curve.
    selector : FeatureSelector or estimator, optional
        What ranks the features on each half-sample: C-index boosting by default, or anything that
        `StabilitySelection` accepts as `estimator`. A model file keeps only the name of a
        selector that is not an estimator of this package.
    clinical : list of columns, optional
        Numeric or categorical columns that are always in the model. Features are selected for
        what they add to these.
    random_state : int, Generator or None, default None
        The seed.
    n_jobs : int, default -1
        The number of workers; -1 uses all cores.
    verbose : bool, default False
        Whether to show a progress bar.

    Attributes
    ----------
    stable_features_ : list
        The names of the stable features, the most stable first. Padding is never among them.
    selection_ : DataFrame, one row per feature
        As in `StabilitySelection`, and `subgroup` (from 0, best first), `topped_up`,
        `cox_score` and `coef`.
    coef_ : array
        Coefficients per unit of the imputed inputs, in the order of `variables_`. Without
        `clinical` they are those of step 7, and the curves multiply the risk by a held-out slope.
        With `clinical` the features' coefficients already include that slope.
    variables_ : list
        The columns' names, with a categorical column replaced by one name for each level but
        its first.
    threshold_ : float
        The cross-validated score threshold of supervised PCA.
    n_components_ : int
        The cross-validated number of components.
    q_, n_short_ : int
        As in `StabilitySelection`.
    subsamples_ : ndarray of bool
        As in `StabilitySelection`.
    cutoff_, pfer_ : float
        As in `StabilitySelection`; `pfer_` is the total over the subgroups.
    ranking_folds_, folds_ : array
        Each patient's fold in the ranking, and the held-out rows of each fold of supervised PCA.

    References
    ----------
    Yan, Wang, Lam and others (2020). Radiomics analysis using stability selection supervised
    component analysis for right-censored survival data. Computers in Biology and Medicine, 124,
    103959.

    Examples
    --------
    >>> import numpy as np
    >>> from sssuperpca import SSSuperPCA, Surv
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 20))
    >>> y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(100) < 0.8)
    >>> model = SSSuperPCA(min_features=0, n_pairs=10, random_state=0).fit(X, y)
    >>> model.stable_features_[0]
    0
    """

    _title = "SSSuperPCA"
    _imputes = True
    _saved = (*SAVED_ATTRIBUTES, "variables_", "threshold_", "n_components_")

    def __init__(
        self,
        *,
        n_subgroups: int = 1,
        q: int | None = None,
        cutoff: float | None = None,
        pfer: float | None = None,
        assumption: str = "auto",
        n_pairs: int = 50,
        groups: Any = None,
        learning_rate: float | str = "auto",
        min_features: int | None = None,
        selector: Any = None,
        clinical: Sequence[Name] | None = None,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.n_subgroups = n_subgroups
        self.q = q
        self.cutoff = cutoff
        self.pfer = pfer
        self.assumption = assumption
        self.n_pairs = n_pairs
        self.groups = groups
        self.learning_rate = learning_rate
        self.min_features = min_features
        self.selector = selector
        self.clinical = clinical
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @limit_blas_threads()
    def fit(self, X: Any, y: SurvArray) -> Self:
        """Select stable features, and fit supervised PCA and a Cox model to them.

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
        if self.min_features is not None:
            check_integer("min_features", self.min_features, 0)
        training = self._read_training(X, y, clinical=self.clinical)
        scaled = training.standardize_features()
        sets = RiskSets(training.outcome, ties="breslow")
        offset = fit_cox(training.clinical, sets).predict(training.clinical)
        groups = find_groups(self.groups, training, scaled, self.n_jobs)

        subgroups = self._form_subgroups(training, scaled, groups, offset, rng)
        selection = run_selection(
            self._prepare_selector(training, rng),
            training,
            scaled,
            parameters,
            groups,
            rng,
            subgroups=subgroups,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        scores = compute_cox_z(scaled.values, sets, offset)
        topped_up = self._pad_to_min_features(selection.votes, scores, scaled.varies)
        coef = self._fit_supervised_pca(training, scaled, selection.votes.stable | topped_up, rng)
        if coef.any():
            calibration = self._calibrate_score(training, scaled, selection, topped_up, coef)
            multiplier, baseline = calibration.assign_slope()
            coef *= multiplier
            clinical_fit = calibration.clinical
        else:
            clinical = training.clinical
            clinical_fit = fit_adjusted_cox(clinical, RiskSets(training.outcome), clinical.shape[1])
            baseline = None

        feature_coef = scaled.unscale_coefficients(coef)
        subgroup = np.zeros(len(coef), dtype=np.intp)
        for index, columns in enumerate(subgroups or []):
            subgroup[columns] = index
        self._set_selection(
            selection, subgroup=subgroup, topped_up=topped_up, cox_score=scores, coef=feature_coef
        )
        self.variables_ = training.inputs.names
        self.coef_ = training.merge_by_role(feature_coef, clinical_fit.coef)
        self.summary_ = self._build_summary(
            training, clinical_fit, coef, topped_up, selection.build_summary()
        )
        center = training.merge_by_role(scaled.center, training.clinical.mean(axis=0))
        self.risk_model_ = RiskModel.build(training, self.coef_, center, baseline=baseline)
        self.summary_.notes.extend(warn_of_separation(training, self.risk_model_))
        return self

    def _form_subgroups(
        self,
        training: TrainingData,
        scaled: Standardized,
        groups: Groups,
        offset: Floats,
        rng: np.random.Generator,
    ) -> list[Indices] | None:
        """Run step 1. With one subgroup it has no effect, and None is returned."""
        count = check_integer("n_subgroups", self.n_subgroups, 1)
        if count == 1:
            return None
        outcome = training.outcome
        self.ranking_folds_ = draw_stratified_folds(outcome.event, RANKING_FOLDS, rng)
        concordance = cross_validate_concordance(
            scaled.values, outcome, self.ranking_folds_, offset, self.n_jobs
        )
        return split_ranking(concordance, groups.codes, scaled.varies, count)

    def _get_selector(self) -> Any:
        return self.selector

    def _prepare_selector(
        self, training: TrainingData, rng: np.random.Generator
    ) -> Callable[[Floats], Selector]:
        """Return the function that binds the selector of steps 2 and 3 to a subgroup's features."""
        selector = self._get_selector()
        if selector is None:
            return partial(bind_default_selector, training, check_learning_rate(self.learning_rate))
        if self.learning_rate != "auto":
            raise ValueError(
                "This model does not boost with the default selector: omit `learning_rate`."
            )
        return partial(bind_selector, selector, "selector", training, rng)

    def _pad_to_min_features(self, selection: Selection, scores: Floats, varies: Mask) -> Mask:
        """Return the most frequent unstable features, and all that were excluded from selection."""
        min_count = round(varies.sum() ** 0.5) if self.min_features is None else self.min_features
        others = np.flatnonzero((selection.frequency > 0) & ~selection.stable)
        ranked = others[np.lexsort((-np.abs(scores[others]), -selection.frequency[others]))]
        topped_up = selection.excluded_from_selection.copy()
        topped_up[ranked[: max(min_count - selection.stable.sum(), 0)]] = True
        return topped_up

    def _fit_supervised_pca(
        self,
        training: TrainingData,
        scaled: Standardized,
        is_included: Mask,
        rng: np.random.Generator,
    ) -> Floats:
        """Run steps 4 to 7, and return the standardised features' coefficients."""
        fit = fit_supervised_pca(
            scaled.values[:, is_included],
            training.outcome,
            rng=rng,
            clinical=training.clinical_or_none,
            n_jobs=self.n_jobs,
        )
        self.threshold_ = fit.threshold
        self.n_components_ = fit.n_components
        self.folds_ = fit.folds
        coef = np.zeros(len(is_included))
        coef[is_included] = fit.coef
        return coef

    def _calibrate_score(
        self,
        training: TrainingData,
        scaled: Standardized,
        selection: SelectionResult,
        topped_up: Mask,
        coef: Floats,
    ) -> CoxCalibration:
        clinical = training.clinical_or_none
        votes = selection.votes
        used = np.flatnonzero(coef)
        held_out = cross_fit_from_votes(
            scaled.values,
            Survival(training.outcome, clinical),
            selection.subsamples,
            votes,
            pool_size=int(
                np.count_nonzero((votes.stable | topped_up) & ~votes.excluded_from_selection)
            ),
            feature_count=len(used),
            component_count=self.n_components_,
            n_jobs=self.n_jobs,
        )
        return calibrate_cox(held_out, scaled.values[:, used] @ coef[used], clinical)

    def _build_summary(
        self,
        training: TrainingData,
        clinical_fit: CoxFit,
        coef: Floats,
        topped_up: Mask,
        selection_summary: Summary,
    ) -> Summary:
        used = coef != 0
        padded_count = np.count_nonzero(used & topped_up)
        facts = describe_training_data(training) | selection_summary.facts
        facts["Features in the score"] = f"{used.sum():,}, of which {padded_count:,} are not stable"
        if (selector := self._get_selector()) is not None:
            facts["Selector"] = get_selector_name(selector)
        if used.any():
            facts["Components"] = f"{self.n_components_}, at a threshold of {self.threshold_:.3g}"
            scope_note = "The score's performance belongs to all of its features, stable or not."
        else:
            fallback = "the clinical Cox model" if training.has_clinical else "Kaplan-Meier's"
            scope_note = f"No feature is in the score, so the model is {fallback}."
        tables, notes = summarize_clinical_terms(training, self.coef_, clinical_fit)
        return Summary(
            self._title,
            facts,
            selection_summary.tables | tables,
            [*selection_summary.notes, scope_note, *notes],
        )
