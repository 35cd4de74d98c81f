"""Port of `stabsel`, for a boosted model, a selection function or a previous result."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sssuperpca._utils.parallel import run_tasks
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca._utils.validation import (
    FitWarning,
    check_flag,
    raise_for_invalid_rows,
)
from sssuperpca.core.boosting.booster import find_first_occurrence_indices
from sssuperpca.core.selection.error_bounds import CUTOFF_TOLERANCE
from sssuperpca.r._arguments import check_unsupported_arguments
from sssuperpca.r._folds import check_folds, subsample
from sssuperpca.r._formula.design import DesignMatrix
from sssuperpca.r._formula.terms import parse_formula
from sssuperpca.r._mboost.model import GlmBoost, check_model
from sssuperpca.r._mboost.tuning import check_grid
from sssuperpca.r._stabs.parameters import StabselParameters, parameters, stabsel_parameters
from sssuperpca.r._stabs.result import SelectionPaths, Stabsel


def stabsel(
    x: Any,
    y: Any = None,
    fitfun: Callable[..., Mapping[str, Any]] | None = None,
    args_fitfun: Mapping[str, Any] | None = None,
    *,
    cutoff: float | None = None,
    q: int | None = None,
    PFER: float | None = None,
    grid: ArrayLike | None = None,
    folds: ArrayLike | None = None,
    B: int | None = None,
    assumption: str | None = None,
    sampling_type: str | None = None,
    intercept: bool | None = None,
    verbose: bool = True,
    eval: bool = True,
    n_jobs: int | None = -1,
    **unsupported: Any,
) -> Any:
    """Run stability selection: keep the columns whose selection frequency reaches `cutoff`.

    Pass two of `cutoff`, `q` and `PFER`; the third is computed by `stabsel_parameters`.

    Parameters
    ----------
    x : GlmBoost, array-like, DataFrame or Stabsel
        A boosted model, a design matrix, or a previous result. A previous result accepts only a new
        `cutoff`, `PFER` or `assumption`.
    y : array-like of shape (n_rows,), optional
        The response, for a design matrix.
    fitfun : callable, optional
        Selection function for a design matrix, called as `fitfun(x, y, q, **args_fitfun)` on each
        subsample, possibly from several threads. It returns a dict of boolean arrays: "selected",
        of shape (n_columns,), and optionally "path", of shape (n_columns, n_steps).
    args_fitfun : dict, optional
        Keyword arguments of `fitfun`.
    cutoff : float, optional
        Minimum selection frequency of a stable column.
    q : int, optional
        Number of columns that each subsample selects.
    PFER : float, optional
        Per-family error rate: the upper bound on the expected number of stable columns among those
        with a low selection probability.
    grid : range, optional
        For a model, `range(m + 1)`: each subsample stops after `m` steps or at `q` columns. By
        default `m` is the model's `mstop`.
    folds : array-like of shape (n_rows, B), optional
        Case weights of each subsample; by default `subsample(weights, B)`. "SS" sampling adds their
        complements.
    B : int, optional
        Number of complementary pairs (default 50), or of "MB" subsamples (default 100).
    assumption : {"unimodal", "r-concave", "none"}, optional
        Distributional assumption of the error bound. The default is "unimodal"; "MB" sampling
        allows only "none".
    sampling_type : {"SS", "MB"}, optional
        Complementary pairs (the default) or independent subsamples.
    intercept : bool, optional
        Whether to add a column of ones to a data frame. By default none is added.
    verbose : bool, default=True
        Whether to warn if a subsample selects fewer than `q` columns.
    eval : bool, default=True
        If False, return only the parameters.
    n_jobs : int or None, default=-1
        Number of threads; -1 uses all cores. Replaces R's `papply` and `mc.cores`.
    **unsupported
        Arguments of the R function that are not implemented. Passing one raises `TypeError`.

    Returns
    -------
    Stabsel or StabselParameters
        The fields of `stabsel_parameters`. Unless `eval` is False, also `max`, the selection
        frequency of each column; `selected`, the indices of the stable columns (both Series by
        column name); and `phat`, a DataFrame of frequencies by column and step, or None if `fitfun`
        returned no paths.
    """
    check_unsupported_arguments("stabsel", unsupported)
    matrix_arguments = {
        "y": y,
        "fitfun": fitfun,
        "args_fitfun": args_fitfun,
        "intercept": intercept,
    }
    if isinstance(x, Stabsel):
        fixed_arguments = {
            "q": q,
            "grid": grid,
            "folds": folds,
            "B": B,
            "sampling_type": sampling_type,
        }
        _check_arguments_unset("a previous result", **matrix_arguments, **fixed_arguments)
        result = _update_bound(x, cutoff, PFER, assumption, verbose)
        return result if check_flag("eval", eval) else parameters(result)
    if isinstance(x, GlmBoost):
        _check_arguments_unset("a glmboost model", **matrix_arguments)
        design = x.design
        weights = x.weights
    else:
        _check_arguments_unset("a matrix", grid=grid)
        design = _build_design(x, intercept)
        weights = np.ones(design.shape[0])
    subsamples = None if folds is None else _check_subsamples(folds, len(weights), B)
    B = B if subsamples is None else len(subsamples)
    bound = stabsel_parameters(
        design.shape[1], cutoff, q, PFER, B, assumption, sampling_type or "SS", verbose
    )
    if not check_flag("eval", eval):
        return bound
    subsamples = subsample(weights, bound.B).T if subsamples is None else subsamples
    if bound.sampling_type == "SS":
        raise_for_invalid_rows(
            (subsamples > weights).any(axis=0), "folds exceeds the weight, leaving no complement,"
        )
        subsamples = np.vstack([subsamples, weights - subsamples])
    paths: SelectionPaths | None
    if isinstance(x, GlmBoost):
        counts, paths = _boost_subsamples(x, subsamples, bound.q, grid, verbose, n_jobs)
    else:
        counts, paths = _run_fitfun_on_subsamples(
            _bind_fitfun(fitfun, args_fitfun, design, y, bound.q), subsamples, n_jobs
        )
    return _apply_cutoff(bound, pd.Series(counts / len(subsamples), design.names), paths)


def selected(object: GlmBoost | Stabsel) -> Any:
    """Extract the indices of the selected columns.

    Parameters
    ----------
    object : GlmBoost or Stabsel
        A result of `glmboost` or `stabsel`.

    Returns
    -------
    ndarray or Series
        For a model, the column index of each step. For `stabsel`, the indices of the stable
        columns, by column name.
    """
    if isinstance(object, Stabsel):
        return object.selected
    return check_model(object).path.columns.copy()


def _apply_cutoff(
    bound: StabselParameters, frequencies: pd.Series, paths: SelectionPaths | None
) -> Stabsel:
    stable = np.flatnonzero(frequencies.to_numpy() >= bound.cutoff - CUTOFF_TOLERANCE)
    indices = pd.Series(stable, frequencies.index[stable])
    return Stabsel(**vars(bound), max=frequencies, selected=indices, _paths=paths)


def _update_bound(
    previous: Stabsel,
    cutoff: float | None,
    pfer: float | None,
    assumption: str | None,
    verbose: bool,
) -> Stabsel:
    if cutoff is not None and pfer is not None:
        raise ValueError("A previous result keeps its q; pass cutoff or PFER but not both.")
    bound = stabsel_parameters(
        previous.p,
        previous.cutoff if cutoff is None and pfer is None else cutoff,
        previous.q,
        pfer,
        previous.B,
        assumption or previous.assumption,
        previous.sampling_type,
        verbose,
    )
    return _apply_cutoff(bound, previous.max.copy(), previous._paths)


def _boost_subsamples(
    model: GlmBoost, subsamples: Floats, q: int, grid: Any, verbose: bool, n_jobs: int | None
) -> tuple[Indices, SelectionPaths]:
    n_steps = model.mstop if grid is None else len(steps := check_grid(grid)) - 1
    if grid is not None and (steps != np.arange(len(steps))).any():
        raise ValueError(f"grid must count up from 0, as range(m + 1) does; got {grid!r}.")
    task = partial(_find_entry_steps, model, model.design.get_values(), n_steps, q)
    entries = run_tasks(task, list(subsamples), n_jobs)
    if verbose and (n_incomplete := sum(len(columns) < q for columns, _ in entries)):
        warnings.warn(
            f"{n_incomplete} of the {len(subsamples)} subsamples chose fewer than q={q} columns in "
            f"{n_steps:,} steps. Raise mstop, or pass a longer grid.",
            FitWarning,
            stacklevel=3,
        )
    columns, steps = map(np.concatenate, zip(*entries, strict=True))
    paths = SelectionPaths(columns, steps, np.ones(len(steps)), n_steps, len(subsamples))
    return np.bincount(columns, minlength=model.design.shape[1]), paths


def _find_entry_steps(
    model: GlmBoost, X: Floats, n_steps: int, q: int, subsample_weights: Floats
) -> tuple[Indices, Indices]:
    """Return the first `q` selected columns, and the step at which each entered."""
    columns = model.copy_for_fold(subsample_weights, n_steps).compute_path(n_steps, X, q)[0].columns
    steps = find_first_occurrence_indices(columns)
    return columns[steps], steps


def _bind_fitfun(
    fitfun: Any, arguments: Any, design: DesignMatrix, y: Any, q: int
) -> Callable[[Floats], Any]:
    if not callable(fitfun) or y is None:
        raise ValueError("stabsel on a matrix needs y and a fitfun, such as r.glmnet_lasso.")
    if (response := np.asarray(y)).shape[:1] != design.shape[:1]:
        raise ValueError(f"x has {design.shape[0]:,} rows, but y has shape {response.shape}.")
    return partial(
        _call_fitfun, fitfun, arguments or {}, design.get_values(check_unchanged=False), response, q
    )


def _call_fitfun(
    fitfun: Any, arguments: Any, X: Floats, y: Any, q: int, subsample_weights: Floats
) -> tuple[Mask, SelectionPaths | None]:
    raise_for_invalid_rows(
        (subsample_weights != 0) & (subsample_weights != 1), "folds is neither 0 nor 1"
    )
    result = fitfun(X[subsample_weights == 1], y[subsample_weights == 1], q, **arguments)
    n_columns = X.shape[1]
    is_selected = np.asarray(result.get("selected") if isinstance(result, Mapping) else None)
    if is_selected.shape != (n_columns,) or is_selected.dtype != np.bool_:
        raise ValueError(
            f'fitfun must return a dict whose "selected" holds {n_columns:,} booleans.'
        )
    if is_selected.sum() > q:
        raise ValueError(
            f"fitfun selected {is_selected.sum()} columns, but the bound needs q={q} or less."
        )
    if result.get("path") is None:
        return is_selected, None
    if (
        (path := np.asarray(result["path"])).ndim != 2
        or len(path) != n_columns
        or path.dtype != np.bool_
    ):
        raise ValueError(
            f'The "path" of fitfun must be {n_columns:,} x steps booleans; got {path.shape}.'
        )
    columns, steps = np.nonzero(np.diff(path, prepend=False))
    return is_selected, SelectionPaths(
        columns, steps, 2.0 * path[columns, steps] - 1, path.shape[1], 1
    )


def _run_fitfun_on_subsamples(
    call: Callable[[Floats], Any], subsamples: Floats, n_jobs: int | None
) -> tuple[Indices, SelectionPaths | None]:
    is_selected, paths = zip(*run_tasks(call, list(subsamples), n_jobs), strict=True)
    if None in paths:
        return np.sum(is_selected, axis=0), None
    parts = zip(*((path.columns, path.steps, path.changes) for path in paths), strict=True)
    columns, steps, changes = map(np.concatenate, parts)
    n_steps = max(path.n_steps for path in paths)
    return np.sum(is_selected, axis=0), SelectionPaths(columns, steps, changes, n_steps, len(paths))


def _build_design(x: Any, intercept: bool | None) -> DesignMatrix:
    if not isinstance(x, pd.DataFrame):
        _check_arguments_unset("a matrix", intercept=intercept)
        return DesignMatrix.from_data(x)
    formula = "~ ." if intercept is not None and check_flag("intercept", intercept) else "~ . - 1"
    return DesignMatrix.from_data(x, "x", parse_formula(formula, x, drop_unused=False)[1])


def _check_subsamples(folds: ArrayLike, n_rows: int, B: int | None) -> Floats:
    subsamples = check_folds(folds, n_rows)
    if B is not None and len(subsamples) != B:
        raise ValueError(f"B is {B!r}, but folds has {len(subsamples)} columns.")
    return subsamples


def _check_arguments_unset(input_description: str, **arguments: Any) -> None:
    passed = {name: value for name, value in arguments.items() if value is not None}
    check_unsupported_arguments(f"stabsel on {input_description}", passed)
