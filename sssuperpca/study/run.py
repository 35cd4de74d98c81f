"""`compare`: fit and test several models on the same splits."""

import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np
from joblib import parallel_config
from numpy.typing import ArrayLike
from sklearn.base import clone

from sssuperpca._utils.alignment import align_rows, get_row_labels
from sssuperpca._utils.parallel import iterate_tasks
from sssuperpca._utils.types import Name, Seed, SurvArray
from sssuperpca._utils.validation import (
    FitWarning,
    check_choice,
    check_flag,
    check_integer,
    format_items,
)
from sssuperpca.core.survival.target import check_training_outcome
from sssuperpca.models import catalog
from sssuperpca.models.base import LinearSurvivalModel
from sssuperpca.models.comparators.baselines import Baseline
from sssuperpca.models.prepared import Prepared
from sssuperpca.models.protocols import ClinicalModel
from sssuperpca.preprocessing.cohort_checks import check_cohort
from sssuperpca.preprocessing.inputs import prepare_training_data
from sssuperpca.preprocessing.tables import Table, check_clinical_columns
from sssuperpca.study.checkpoint import Checkpoint
from sssuperpca.study.comparison import Comparison
from sssuperpca.study.fitted_model import get_clinical_columns
from sssuperpca.study.scoring import Evaluation, Evaluator, clone_with_default
from sssuperpca.study.splits import Split, centre_splits, holdout_splits, kfold_splits
from sssuperpca.study.warning_capture import capture_warnings

DEFAULT_MODELS = ("bagged", "sssuperpca", "superpc", "lasso", "ridge")
DEFAULT_SPLIT_COUNT = 100
# In seconds.
CONNECT_TIMEOUT = 10
FIRST_WORKER_TIMEOUT = 600


def compare(
    X: Any,
    y: SurvArray,
    models: Sequence[Any] | Mapping[str, Any] = DEFAULT_MODELS,
    n_splits: int | None = None,
    *,
    train_size: float | None = None,
    n_folds: int | None = None,
    centres: ArrayLike | None = None,
    clinical: Sequence[Name] | None = None,
    keep: Collection[Name] = (),
    tau: float | None = None,
    reference: str | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = -1,
    verbose: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Fit and test every model on the same splits. All learning happens inside each split.

    Parameters
    ----------
    X : DataFrame or array of shape (n_patients, n_columns)
        The features and the clinical columns.
    y : survival outcome
        From `Surv`.
    models : list of names and estimators, or a dict of them by label
        The names are in `sssuperpca.models.catalog.MODELS`. An estimator needs `fit`, and a
        `predict` that rises with risk; without `predict_survival` it gets no Brier score.
    n_splits : int, 100 by default
        The number of random splits, stratified by event, or of folds in all with `n_folds`.
    train_size : number, 0.65 by default
        The fraction of the patients in each training set.
    n_folds : int, optional
        Use repeated k-fold cross-validation.
    centres : one label per patient, optional
        Leave out each centre in turn. Each gets its own interval, and the means are weighted.
    clinical : list of columns of X, numeric or categorical
        They are in every model but "kaplan-meier", "feature:NAME", and an estimator with its
        own `clinical` list. Estimators from other libraries get X as it is.
    keep : list of columns
        Columns that were known at the start of follow-up, although they resemble an outcome.
    tau : number, optional
        The horizon of Uno's C and the Brier score; by default `metrics.horizon(y)`.
    reference : label, optional
        The model that the others are compared with; by default the first that could be fitted.
    random_state : int
        Decides the splits, and in each the seed of every model that has none of its own.
    n_jobs : int or None, default=-1
        The number of cores; -1 uses all.
    verbose : bool, default=False
        Whether to show a progress bar.
    checkpoint : directory, optional
        Keeps each finished fit. The same call then resumes; a different one raises an error.
    scheduler : address, optional
        Run on this Dask cluster. `joblib.parallel_config(backend="dask")` does the same.

    Returns
    -------
    Comparison
        With `scores`, `means`, `differences()`, `stability`, `failures` and `summary()`.
    """
    estimators = _make_estimators(models, clinical, n_jobs)
    if reference is not None:
        check_choice("reference", reference, estimators)
    if checkpoint is not None and random_state is None:
        raise ValueError("A checkpoint needs a fixed `random_state`, or it could never be resumed.")
    outcome = check_training_outcome(y, X)
    y = outcome.to_array()
    centres = align_rows("centres", centres, get_row_labels(X), "X")
    splits, design = _make_splits(y, n_splits, train_size, n_folds, centres, random_state)
    study = Evaluator(
        X, y, estimators, splits, tau=tau, predictions=False, bootstrap=centres is not None
    )
    check_cohort(study.X, outcome, _check_columns(study, clinical), keep)
    progress = "Fits" if check_flag("verbose", verbose) else None
    with _connect_cluster(scheduler, n_jobs):
        evaluations = _run_with_checkpoint(study, checkpoint, n_jobs, progress)
    result = Comparison.collect(
        study, evaluations, design, clinical, reference, random_state, n_folds
    )
    for label, failures in result.failures.groupby("model", sort=False):
        warnings.warn(
            f"{label} failed on {len(failures)} of {len(splits)} splits, first with "
            f"{failures['error'].iloc[0]}",
            FitWarning,
            stacklevel=2,
        )
    return result


def _make_estimators(
    models: Sequence[Any] | Mapping[str, Any], clinical: Sequence[Name] | None, n_jobs: int | None
) -> dict[str, Any]:
    columns = check_clinical_columns(clinical) or None
    if isinstance(models, str) or hasattr(models, "fit"):
        models = [models]
    if not isinstance(models, Mapping):
        labels = [model if isinstance(model, str) else type(model).__name__ for model in models]
        if repeated := [label for label, count in Counter(labels).items() if count > 1]:
            raise ValueError(
                f"`models` holds {format_items(repeated)} more than once. Pass a dict, to label "
                "each."
            )
        models = dict(zip(labels, models, strict=True))
    if not models:
        raise ValueError("`models` is empty; name at least one.")
    catalog.require_extras(model for model in models.values() if isinstance(model, str))
    return {str(label): _make_estimator(model, columns, n_jobs) for label, model in models.items()}


def _make_estimator(model: Any, clinical: list[Name] | None, n_jobs: int | None) -> Any:
    if isinstance(model, str):
        own = None if catalog.get_model_spec(model).clinical == "never" else clinical
        return catalog.make(model, clinical=own, n_jobs=n_jobs)
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise ValueError(
            f"`models` must hold names, or estimator objects with fit and predict; got {model!r}."
        )
    model = clone_with_default(model, "n_jobs", -1, n_jobs)
    if clinical is None or isinstance(model, Baseline):
        return model
    if isinstance(model, ClinicalModel) and hasattr(model, "set_params"):
        return model.set_params(clinical=clinical) if model.clinical is None else model
    return Prepared(model, clinical=clinical) if isinstance(model, LinearSurvivalModel) else model


def _make_splits(
    y: SurvArray,
    n_splits: int | None,
    train_size: float | None,
    n_folds: int | None,
    centres: Any,
    seed: Seed,
) -> tuple[list[Split], str]:
    """Return the splits, and their description."""
    if centres is not None:
        if not (n_splits is None and train_size is None and n_folds is None):
            raise ValueError(
                "`centres` decides the splits: leave out `n_splits`, `train_size`, `n_folds`."
            )
        if np.shape(centres) != np.shape(y):
            raise ValueError(
                f"centres must hold one label per patient; its shape is {np.shape(centres)}, "
                f"and that of y is {np.shape(y)}."
            )
        splits = centre_splits(centres, seed)
        return splits, f"each of {len(splits)} centres left out in turn"
    count = DEFAULT_SPLIT_COUNT if n_splits is None else check_integer("n_splits", n_splits, 1)
    if n_folds is None:
        train_fraction = 0.65 if train_size is None else train_size
        splits = holdout_splits(y, count, train_fraction, seed)
        return (
            splits,
            f"{count:,} at random, stratified by event, {train_fraction:.0%} for training",
        )
    if train_size is not None:
        raise ValueError("`n_folds` decides the size of the training set: leave out `train_size`.")
    n_repeats = -(-count // check_integer("n_folds", n_folds, 2))
    if n_splits is not None and n_splits % n_folds:
        raise ValueError(
            "`n_splits` counts the folds of all repeats, so it must be a multiple of "
            f"`n_folds`={n_folds}, such as {n_repeats * n_folds}; got {n_splits}."
        )
    splits = kfold_splits(y, n_folds, n_repeats, seed)
    return splits, f"{n_repeats:,} x {n_folds}-fold cross-validation, stratified by event"


def _check_columns(study: Evaluator, clinical: Sequence[Name] | None) -> list[Name]:
    """Raise for a table that would fail on every split, and return all the clinical columns."""
    models = study.models.values()
    table = Table(study.X, has_text=True)
    with capture_warnings():
        for model in models:
            if isinstance(model, Baseline):
                clone(model).fit(table, study.y)
    named = [*([] if clinical is None else clinical)]
    named += [name for model in models for name in get_clinical_columns(model)]
    columns = list(dict.fromkeys(named))
    if any(
        not isinstance(model, Baseline) and getattr(model, "_imputes", False) for model in models
    ):
        prepare_training_data(table, study.y, impute=True, clinical=columns)
    elif clinical is not None and len(clinical):
        table.locate_columns(list(clinical), "clinical columns")
    return columns


@contextmanager
def _connect_cluster(address: str | None, n_jobs: int | None) -> Iterator[None]:
    if address is None:
        yield
        return
    if n_jobs not in (-1, None):
        raise ValueError(
            "With a scheduler, its workers decide how many fits run: leave out `n_jobs`."
        )
    catalog.require_extra("dask", "A scheduler")
    dask = import_module("distributed")
    try:
        dask.comm.resolve_address(address)
        client = dask.Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"No Dask scheduler answers at {address}: {error}") from None
    timeout = FIRST_WORKER_TIMEOUT
    with (
        client,
        parallel_config(backend="dask", n_jobs=-1, client=client, wait_for_workers_timeout=timeout),
    ):
        try:
            yield
        except CancelledError:
            raise ConnectionError(
                f"The Dask scheduler at {address} was lost. With a checkpoint, the same call "
                "resumes from the finished fits."
            ) from None


def _run_with_checkpoint(
    study: Evaluator,
    directory: str | os.PathLike[str] | None,
    n_jobs: int | None,
    label: str | None,
) -> list[Evaluation]:
    store = None if directory is None else Checkpoint(directory, study)
    done = {task: found for task in study.tasks() if store and (found := store.read_result(task))}
    pending = [task for task in study.tasks() if task not in done]
    for evaluation in iterate_tasks(study, pending, n_jobs, label, ordered=False):
        done[evaluation.model, evaluation.split] = evaluation
        if store:
            store.write_result(evaluation)
    return [done[task] for task in study.tasks()]
