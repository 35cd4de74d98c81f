"""The assessment of a whole pipeline by cross-validation and a permutation test."""

import copy
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import clone

from sssuperpca._utils.parallel import count_workers
from sssuperpca._utils.types import Name, SurvArray
from sssuperpca._utils.validation import check_flag, check_integer
from sssuperpca.models.comparators.baselines import Baseline
from sssuperpca.models.development import MAX_GROUPS, Development, compute_cut_points
from sssuperpca.models.prepared import Prepared
from sssuperpca.models.protocols import WrappingModel
from sssuperpca.models.references import fit_reference_models
from sssuperpca.models.signature import SparseSignature
from sssuperpca.preprocessing.cohort_checks import check_cohort
from sssuperpca.study.assessment.characteristics import describe_patients
from sssuperpca.study.assessment.data import (
    AssessmentData,
    check_linear_model,
    is_training_cohort,
    prepare_data,
)
from sssuperpca.study.assessment.folds import CrossValidation, FoldCollector
from sssuperpca.study.assessment.performance import CrossValidatedPerformance
from sssuperpca.study.assessment.permutation import run_permutation_tests
from sssuperpca.study.assessment.result import Assessment
from sssuperpca.study.assessment.short_model import attach_signature
from sssuperpca.study.fitted_model import FittedModel, get_clinical_columns
from sssuperpca.study.splits import kfold_splits
from sssuperpca.study.warning_capture import capture_warnings

MIN_PERMUTATIONS = 99
DEFAULT_MAX_FEATURES = 10


def assess_fit(
    model: Any,
    X: Any,
    y: SurvArray,
    *,
    volume: Name | None = None,
    tau: float | None = None,
    times: ArrayLike | None = None,
    time_unit: str | None = None,
    keep: Collection[Name] = (),
    max_features: int = DEFAULT_MAX_FEATURES,
    n_groups: int = 2,
    n_permutations: int = 9999,
    n_folds: int = 5,
    n_repeats: int = 3,
    random_state: int = 0,
    n_jobs: int | None = -1,
    verbose: bool = False,
) -> Assessment:
    """Fit a model and its signature, cross-validate both, and test the features by permutation.

    Parameters
    ----------
    model : estimator
        One that can be saved, or a Pipeline that ends in one. Unfitted, and then a copy is fitted;
        or else fitted to this `X` and `y`, without weights or an offset. Its `clinical` columns
        make the clinical model that it is compared with.
    X : DataFrame or array
        Patients x columns, the clinical columns included.
    y : survival outcome
        The time and event of each patient.
    volume : column name, optional
        Tumour volume. By default it is looked for under its PyRadiomics and LIFEx names.
    tau : float, optional
        The horizon of Uno's C and the Brier score. The model keeps it, and validation reuses it.
        By default it is `metrics.horizon` of each cohort.
    times : array of float, optional
        Up to 6 times for calibration, ROC and decision curves and the nomogram, which validation
        reuses too. By default, a round time near the median event time.
    time_unit : str, optional
        The unit of `y`, `tau` and `times`, such as "days".
    keep : list of columns
        Columns that were known at the start of follow-up, although they resemble an outcome.
    max_features : int, default 10
        The maximum number of features in the signature.
    n_groups : int, default 2
        The number of risk groups, from 2 to 10, cut at quantiles of the training risk.
    n_permutations : int, default 9999
        The number of permutations in the test.
    n_folds, n_repeats : int
        The folds, which are stratified by event, and their repeats.
    random_state : int
        The seed of the folds, the permutations and the bootstrap.
    n_jobs : int, default -1
        How many folds are fitted at once; -1 uses all cores.
    verbose : bool
        Whether a progress bar shows.

    Returns
    -------
    Assessment
        The fitted model and signature, the verdict, and every table of the report.
    """
    check_linear_model("model", model)
    count_workers(n_jobs)
    check_flag("verbose", verbose)
    check_integer("max_features", max_features, 1)
    if isinstance(model, SparseSignature) and max_features not in (
        DEFAULT_MAX_FEATURES,
        model.max_features,
    ):
        raise ValueError(
            f"`model` is a signature with max_features={model.max_features}, but `max_features` "
            f"is {max_features}. Set it on the model."
        )
    check_integer("n_groups", n_groups, 2, MAX_GROUPS)
    check_integer("n_permutations", n_permutations, MIN_PERMUTATIONS)
    seed = check_integer("random_state", random_state, 0)
    data = prepare_data(X, y, get_clinical_columns(model), volume, tau, times, time_unit)
    duplicates = check_cohort(data.X, data.outcome, data.clinical, keep)
    splits = kfold_splits(data.y, n_folds, n_repeats, seed)

    fitted = _fit_all_patients(model, X, data)
    attach_signature(fitted, X, data.y, max_features)
    development = Development(
        tau=None if tau is None else data.grid.tau,
        times=None if times is None else data.times.tolist(),
        time_unit=data.time_unit,
        characteristics=describe_patients(data),
    )
    for own in filter(None, [fitted, fitted.signature]):
        cut_points = compute_cut_points(own.predict_training_risk(X), n_groups).tolist()
        own.final.development_ = replace(development, cut_points=cut_points if n_groups > 2 else [])

    collector = FoldCollector(
        data.clinical, data.grid.times, n_groups, max_features if fitted.signature else None
    )
    cross_validation = CrossValidation(data, splits, n_folds, n_jobs, verbose)
    predictions, fits = cross_validation.predict_out_of_fold(fitted, collector)
    return Assessment(
        CrossValidatedPerformance(predictions, seed),
        fitted=fitted,
        duplicates=duplicates,
        permutation_tests=run_permutation_tests(fitted, data, n_permutations, seed, n_jobs),
        clinical_model=_fit_clinical_model(data),
        fits=fits,
    )


def _fit_all_patients(model: Any, X: Any, data: AssessmentData) -> FittedModel:
    """Return a fitted copy of the model, with the reference models of this assessment."""
    given = FittedModel(model)
    if given.formula is None:
        fitted = FittedModel(clone(model).fit(X, data.y))
    elif type(model) is Prepared and not isinstance(model, WrappingModel):
        raise ValueError(
            "`model` was loaded from a file, which lacks the settings that cross-validation needs "
            "to refit it. Pass the estimator itself."
        )
    elif is_training_cohort(given, data):
        fitted = FittedModel(copy.deepcopy(model))
    else:
        raise ValueError(
            "`model` was fitted to other data, or with weights. Pass it unfitted, or use "
            "of_validation to assess it on new patients."
        )
    if not fitted.transformers and fitted.final.references_.volume != data.volume:
        fitted.final.references_ = fit_reference_models(data.X, data.y, data.clinical, data.volume)
    return fitted


def _fit_clinical_model(data: AssessmentData) -> Baseline | None:
    # The model itself has already warned of any clinical column that has no finite effect.
    with capture_warnings():
        return Baseline(clinical=data.clinical).fit(data.X, data.y) if data.clinical else None
