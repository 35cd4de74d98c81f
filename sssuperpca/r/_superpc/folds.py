"""Cross-validation folds of `superpc_cv`, drawn as in R."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from sssuperpca._utils.types import Indices, Mask
from sssuperpca._utils.validation import (
    check_integer,
    convert_to_floats,
)
from sssuperpca.core.superpc.responses import (
    Response,
    Survival,
)
from sssuperpca.core.superpc.tuning import (
    N_REPEATS,
)
from sssuperpca.r._random import runif, sample

DEFAULT_FOLD_COUNTS = {"survival": 2, "regression": 10}


def make_folds(
    requested_folds: Sequence[ArrayLike] | None,
    n_fold: int | None,
    response: Response,
    outcome_type: str,
) -> list[Indices]:
    n_samples = len(response)
    if requested_folds is not None:
        folds = [
            _check_fold(fold_index, fold, n_samples)
            for fold_index, fold in enumerate(requested_folds)
        ]
        if not folds or n_fold not in (None, len(folds)):
            expected = "at least one" if n_fold is None else f"n_fold = {n_fold!r}"
            raise ValueError(f"folds must list {expected} sets of samples; it has {len(folds)}.")
        return folds
    fold_count = (
        min(DEFAULT_FOLD_COUNTS[outcome_type], n_samples)
        if n_fold is None
        else check_integer("n_fold", n_fold, 2, n_samples)
    )
    if isinstance(response, Survival) and not response.outcome.event.all():
        event = response.outcome.event
        return [fold for _ in range(N_REPEATS) for fold in _draw_balanced_folds(event, fold_count)]
    shuffled = sample(n_samples)
    breaks = np.round(np.linspace(1, n_samples + 1, fold_count + 1)).astype(np.intp) - 1
    return [shuffled[start:stop] for start, stop in pairwise(breaks)]


def _check_fold(fold_index: int, fold: ArrayLike, n_samples: int) -> Indices:
    rows = convert_to_floats("folds", fold)
    is_mask = np.asarray(fold).dtype == np.bool_
    are_unique_indices = rows.ndim == 1 and len(np.intersect1d(rows, np.arange(n_samples))) == len(
        rows
    )
    if is_mask or not are_unique_indices or not 0 < len(rows) < n_samples:
        raise ValueError(
            f"folds[{fold_index}] must list some of the samples 0 to {n_samples - 1}, "
            "each once, and not all of them. Indices start at 0 here."
        )
    return rows.astype(np.intp)


def _draw_balanced_folds(event: Mask, fold_count: int) -> list[Indices]:
    """Shuffle censored samples and events separately; permute each block across the folds."""
    groups = [sample(np.flatnonzero(mask)) for mask in (~event, event)]
    max_group_size = max(map(len, groups))
    fold_count = max(2, min(fold_count, max_group_size))
    padded_groups = np.full((len(groups), -(-max_group_size // fold_count) * fold_count), -1)
    for padded_group, group in zip(padded_groups, groups, strict=True):
        padded_group[: len(group)] = group
    blocks = padded_groups.reshape(-1, fold_count)
    order = np.argsort(runif(blocks.size).reshape(blocks.shape), axis=1, kind="stable")
    folds = [fold[fold >= 0] for fold in np.take_along_axis(blocks, order, axis=1).T]
    return [fold for fold in folds if 0 < len(fold) < len(event)]
