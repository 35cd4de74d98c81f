"""A short linear model that approximates the score of a dense one."""

import os
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from sssuperpca._utils.parallel import limit_blas_threads
from sssuperpca._utils.types import Floats, Name, Seed, SurvArray
from sssuperpca._utils.validation import check_integer, format_items
from sssuperpca.core.ensemble.signature import approximate_score, marginalize_residual
from sssuperpca.core.survival.target import check_training_outcome
from sssuperpca.core.terms import NO_INTERACTION_INDEX
from sssuperpca.models.bagged import BaggedSSSuperPCA
from sssuperpca.models.base import LinearSurvivalModel
from sssuperpca.models.prepared import Prepared
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.models.signature_summary import summarize_signature
from sssuperpca.preprocessing.inputs import ColumnRole, TrainingData, prepare_training_data
from sssuperpca.preprocessing.tables import convert_to_table

INHERITED_ATTRIBUTES = ("n_features_in_", "feature_names_in_", "references_")
CENTER_TOLERANCE = 1e-6


class SparseSignature(LinearSurvivalModel):
    """A linear model on a few features and the clinical columns, derived from a dense model.

    The features are chosen to reproduce the dense model's risk score, which is far less noisy
    than the outcome. No coefficient is refitted to the outcome, so the signature inherits the
    dense model's calibration, and its imputation and winsorising.

    Parameters
    ----------
    estimator : linear model of sssuperpca, optional
        The dense model, unfitted. The default is `BaggedSSSuperPCA()`.
    max_features : int, default 10
        The maximum number of features, not counting clinical columns. Fewer are used if they
        reproduce 99% of the variance of the dense score.
    clinical : list of columns, optional
        Numeric or categorical columns that are always in the model. The default is those of
        `estimator`. An `estimator` without this parameter is wrapped in `Prepared`.
    random_state : int or numpy.random.Generator, optional
        The seed of `estimator`, unless that has its own. The derivation is deterministic.
    n_jobs : int or None, default -1
        The number of workers of `estimator`, unless that has its own; -1 for all cores.
    verbose : bool, default False
        Whether `estimator` shows a progress bar.

    Attributes
    ----------
    features_ : list
        The features in the formula, the largest effect per standard deviation first. Membership
        is no evidence that a feature is prognostic: `permutation_test` gives that.
    coef_ : ndarray
        Log hazard ratios per unit of the imputed and winsorised inputs, in the order of
        `variables_`, and 0 for unused ones. If the dense model is parametric, they are decreases
        in log survival time.
    variables_ : list
        The column names, with a categorical column replaced by one name for each level but its
        first.
    explained_variance_ : float
        The fraction of the variance of the dense feature score that the signature reproduces in
        the training rows, after the clinical columns are regressed out of both. It is 1 if that
        score is constant.
    estimator_ : estimator
        The fitted dense model. It is not saved.

    References
    ----------
    Paul D, Bair E, Hastie T, Tibshirani R (2008). "Preconditioning" for feature selection and
    regression in high-dimensional problems. Annals of Statistics 36(4):1595-1618.

    Examples
    --------
    >>> from sssuperpca import BaggedSSSuperPCA, SparseSignature
    >>> from sssuperpca.datasets import make_paper_simulation
    >>> cohort = make_paper_simulation(n_samples=120, n_features=50, random_state=0)
    >>> dense = BaggedSSSuperPCA(n_pairs=5)
    >>> model = SparseSignature(dense, max_features=3, random_state=0).fit(cohort.X, cohort.y)
    >>> len(model.features_)
    3
    >>> model.predict(cohort.X[model.features_]).shape
    (120,)
    """

    _imputes = True
    _saved = ("variables_", "features_", "explained_variance_")

    def __init__(
        self,
        estimator: Any = None,
        *,
        max_features: int = 10,
        clinical: Sequence[Name] | None = None,
        random_state: Seed = None,
        n_jobs: int | None = -1,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.max_features = max_features
        self.clinical = clinical
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def clinical(self) -> Sequence[Name] | None:
        """The clinical columns: the parameter, or else those of `estimator`."""
        if self._clinical is None:
            return getattr(self.estimator, "clinical", None)
        return self._clinical

    @clinical.setter
    def clinical(self, columns: Sequence[Name] | None) -> None:
        self._clinical = columns

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.estimator is not None and self.clinical is None:
            tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags

    def fit(self, X: Any, y: SurvArray) -> Self:
        """Fit the dense model, and derive the signature from its score.

        Parameters
        ----------
        X : data frame or array
            Patients x columns.
        y : survival outcome
            The time and event of each patient.

        Returns
        -------
        SparseSignature
            This estimator, fitted.
        """
        check_integer("max_features", self.max_features, 1)
        return self._derive_signature(self._make_dense_model().fit(X, y), X, y)

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, y: SurvArray, max_features: int = 10) -> Self:
        """Derive the signature of a fitted model, without refitting it.

        Parameters
        ----------
        estimator : fitted linear model of sssuperpca
            The dense model, fitted without `sample_weight`. It is not changed.
        X : data frame or array
            The table that `estimator` was fitted to.
        y : survival outcome
            The outcome that `estimator` was fitted to.
        max_features : int, default 10
            The maximum number of features.

        Returns
        -------
        SparseSignature
            A fitted model, equal to the one that `fit` gives with the same dense model.
        """
        check_integer("max_features", max_features, 1)
        _check_linear_model(estimator)
        check_is_fitted(estimator)
        return cls(clone(estimator), max_features=max_features)._derive_signature(estimator, X, y)

    def save(self, path: str | os.PathLike[str], *, exact_baseline: bool = False) -> None:
        """Write the signature and its reference models as JSON, for `sssuperpca.load`.

        The file has neither the dense model nor the unused columns, so `variables_` and `coef_`
        of the loaded model cover only the terms of the formula.

        Parameters
        ----------
        path : path
            The file to write.
        exact_baseline : bool, default False
            Has no effect: the baseline of a signature is rounded when it is fitted.
        """
        check_is_fitted(self)
        reduced = copy(self)
        reduced.variables_ = self.risk_model_.inputs.names
        reduced.coef_ = self.risk_model_.coef
        reduced.__dict__.pop("feature_names_in_", None)
        LinearSurvivalModel.save(reduced, path, exact_baseline=exact_baseline)

    def _make_dense_model(self) -> Any:
        """Return an unfitted copy of `estimator`, with the shared parameters that it lacks."""
        if self.estimator is not None:
            _check_linear_model(self.estimator)
        model = BaggedSSSuperPCA() if self.estimator is None else clone(self.estimator)
        defaults = {"random_state": None, "n_jobs": -1, "verbose": False}
        for path, value in model.get_params().items():
            name = path.rpartition("__")[2]
            if name in defaults and value == defaults[name]:
                model.set_params(**{path: getattr(self, name)})
        if self.clinical is None:
            return model
        if not hasattr(model, "clinical"):
            return Prepared(model, clinical=self.clinical)
        if model.clinical is not None and list(model.clinical) != list(self.clinical):
            raise ValueError(
                f"`clinical` is {list(self.clinical)}, but that of `estimator` is "
                f"{list(model.clinical)}. Set only one of them."
            )
        return model.set_params(clinical=self.clinical)

    @limit_blas_threads()
    def _derive_signature(self, dense: Any, X: Any, y: SurvArray) -> Self:
        training = _read_dense_variables(dense, X, y)
        dense_model = dense.risk_model_
        # The held-out slope converts the dense risk to the scale of its baseline.
        slope = dense_model.baseline.slope
        score = slope * dense_model.compute_risk(training.X)
        approximation = approximate_score(
            training.X,
            score,
            slope * _get_main_effects(dense_model),
            training.roles == ColumnRole.CLINICAL,
            self.max_features,
        )
        coef, baseline = marginalize_residual(approximation, dense_model.baseline, score.mean())
        model = RiskModel.build(training, coef, dense_model.center, baseline=baseline)

        self._inherit_attributes(dense, model)
        self.estimator_ = dense
        self.variables_ = _list_variables(dense, X, training)
        self.coef_ = _expand_coefficients(model, self.variables_)
        effects = np.abs(coef * dense_model.scale)[training.feature_index]
        order = np.argsort(-effects, kind="stable")[: np.count_nonzero(effects)]
        self.features_ = [training.feature_names[k] for k in order.tolist()]
        self.explained_variance_ = approximation.explained_variance
        self.risk_model_ = model
        self.summary_ = summarize_signature(
            model,
            dense.summary_,
            len(self.features_),
            self.explained_variance_,
            training.outcome.n_events,
        )
        return self

    def _inherit_attributes(self, dense: Any, model: RiskModel) -> None:
        """Replace all fitted attributes by those of `dense` that describe the training data."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        for name in INHERITED_ATTRIBUTES:
            if hasattr(dense, name):
                setattr(self, name, getattr(dense, name))
        used = {*model.inputs.columns, *dense.references_.clinical, dense.references_.volume}
        fractions = dense.training_.imputed_fractions
        self.training_ = replace(
            dense.training_, imputed_fractions={k: v for k, v in fractions.items() if k in used}
        )


def _check_linear_model(estimator: Any) -> None:
    if not isinstance(estimator, LinearSurvivalModel):
        raise ValueError(
            "`estimator` must be a linear model of sssuperpca, such as BaggedSSSuperPCA() or "
            f"CoxNet(); got {type(estimator).__name__}."
        )


def _read_dense_variables(dense: Any, X: Any, y: SurvArray) -> TrainingData:
    """Return the variables that `dense` uses, imputed and clipped as in its own fit."""
    outcome = check_training_outcome(y, X)
    expected = dense.training_
    if (len(outcome), outcome.n_events) != (expected.patient_count, expected.event_count):
        raise ValueError(
            f"X and y have {len(outcome):,} patients and {outcome.n_events:,} events, but "
            f"`estimator` was fitted to {expected.patient_count:,} and {expected.event_count:,}. "
            "Pass its training data."
        )
    model = dense.risk_model_
    table = convert_to_table(X, has_text=bool(dense.references_.clinical))
    values = model.inputs.transform(table)
    tolerance = CENTER_TOLERANCE * (model.scale + np.abs(model.center))
    if len(differing := np.flatnonzero(np.abs(values.mean(axis=0) - model.center) > tolerance)):
        raise ValueError(
            "X has another mean than the training data of `estimator` in column "
            f"{format_items(model.inputs.columns[k] for k in differing.tolist())}. Pass the "
            "training data of a model that was fitted without `sample_weight`."
        )
    clinical = set(dense.references_.clinical)
    is_clinical = np.array([column in clinical for column in model.inputs.columns], np.bool_)
    roles = np.where(is_clinical, ColumnRole.CLINICAL, ColumnRole.FEATURE).astype(np.int8)
    return TrainingData(model.inputs, values, outcome, roles, 0, table.names)


def _get_main_effects(model: RiskModel) -> Floats:
    """Return one coefficient per variable of `model`, without the interaction terms."""
    is_main_effect = model.terms[:, 1] == NO_INTERACTION_INDEX
    coef = np.zeros(len(model.inputs))
    coef[model.terms[is_main_effect, 0]] = model.coef[is_main_effect]
    return coef


def _list_variables(dense: Any, X: Any, training: TrainingData) -> list[Name]:
    """Return the name of each element of `dense.coef_`."""
    if hasattr(dense, "variables_"):
        return list(dense.variables_)
    if not (clinical := dense.references_.clinical):
        return list(training.column_names)
    return prepare_training_data(X, training.outcome, impute=True, clinical=clinical).inputs.names


def _expand_coefficients(model: RiskModel, variables: list[Name]) -> Floats:
    coef = np.zeros(len(variables))
    coef[[variables.index(name) for name in model.inputs.names]] = model.coef
    return coef
