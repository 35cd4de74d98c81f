"""Splits of the patients into training and test rows.

With one seed, a shorter list of splits is the beginning of a longer one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sssuperpca._utils.resampling import draw_stratified_folds, make_rng
from sssuperpca._utils.types import Indices, Mask, Seed, SurvArray
from sssuperpca._utils.validation import (
    check_integer,
    check_memory,
    check_number,
    raise_for_invalid_rows,
)
from sssuperpca.core.survival.target import check_outcome

MAX_SPLITS = 100_000


@dataclass(frozen=True, eq=False)
class Split:
    """The training and test rows of one split.

    Parameters
    ----------
    name : object
        The split's number, or the centre that it leaves out.
    train, test : ndarray of int
        Row indices.
    seed : int
        The seed of the models fitted to `train`.
    """

    name: Any
    train: Indices
    test: Indices
    seed: int


def holdout_splits(
    y: SurvArray, n_splits: int = 100, train_size: float = 0.65, random_state: Seed = 0
) -> list[Split]:
    """Draw random train-test splits, stratified by event.

    Parameters
    ----------
    y : survival outcome
        From `Surv`.
    n_splits : int, default=100
        The number of splits.
    train_size : float in (0, 1), default=0.65
        The fraction of the patients, and of the events, in each training set.
    random_state : int, Generator or None, default=0
        The seed of the splits, and of the models fitted to them.

    Returns
    -------
    list of Split
        The splits, named by their index.
    """
    event, rng = check_outcome(y).event, make_rng(random_state)
    train_fraction = check_number("train_size", train_size, 0, 1, above=True, below=True)
    n_train, n_events = round(train_fraction * len(event)), int(event.sum())
    if not 2 <= n_train <= len(event) - 2:
        raise ValueError(
            f"train_size={train_fraction:g} trains on {n_train} of {len(event)} patients; "
            "each side of a split needs at least 2."
        )
    train_events = round(n_train * n_events / len(event))
    splits = []
    for index in range(_check_split_count(n_splits, len(event))):
        is_test = np.ones(len(event), dtype=np.bool_)
        is_test[rng.permutation(np.flatnonzero(event))[:train_events]] = False
        is_test[rng.permutation(np.flatnonzero(~event))[: n_train - train_events]] = False
        splits.append(_make_split(index, is_test, rng))
    return splits


def kfold_splits(
    y: SurvArray, n_folds: int = 5, n_repeats: int = 1, random_state: Seed = 0
) -> list[Split]:
    """Draw repeated k-fold splits, stratified by event.

    Parameters
    ----------
    y : survival outcome
        From `Surv`.
    n_folds : int, default=5
        The number of folds in each repeat.
    n_repeats : int, default=1
        The number of repeats.
    random_state : int, Generator or None, default=0
        The seed of the splits, and of the models fitted to them.

    Returns
    -------
    list of Split
        Split k is fold `k % n_folds` of repeat `k // n_folds`.
    """
    event, rng = check_outcome(y).event, make_rng(random_state)
    n_folds = check_integer("n_folds", n_folds, 2, len(event) // 2)
    _check_split_count(n_folds * check_integer("n_repeats", n_repeats, 1), len(event))
    splits = []
    for repeat in range(n_repeats):
        folds = draw_stratified_folds(event, n_folds, rng)
        splits += [_make_split(repeat * n_folds + k, folds == k, rng) for k in range(n_folds)]
    return splits


def centre_splits(centres: ArrayLike, random_state: Seed = 0) -> list[Split]:
    """Make leave-one-centre-out splits.

    Parameters
    ----------
    centres : array-like of shape (n_patients,)
        Each patient's centre.
    random_state : int, Generator or None, default=0
        The seed of the models fitted to the splits.

    Returns
    -------
    list of Split
        One per centre, in sorted order, named by the centre that it tests on.
    """
    if np.ndim(centres) != 1:
        raise ValueError(
            f"centres must hold one label per patient; its shape is {np.shape(centres)}."
        )
    codes, labels = pd.factorize(pd.Series(centres), sort=True)
    raise_for_invalid_rows(codes < 0, "centres is missing")
    if not 2 <= len(labels) <= len(codes) // 2:
        raise ValueError(
            f"centres has {len(labels):,} different labels for {len(codes):,} patients. Leaving "
            "one out needs at least 2 centres, with at least 2 patients each on average."
        )
    _check_split_count(len(labels), len(codes))
    rng = make_rng(random_state)
    return [_make_split(label, codes == k, rng) for k, label in enumerate(labels.tolist())]


def overlap(splits: Sequence[Split]) -> float:
    """Compute the ratio of test rows to training rows.

    Parameters
    ----------
    splits : sequence of Split
        The splits.

    Returns
    -------
    float
        The ratio over all the splits, for `corrected_interval`.
    """
    return sum(len(split.test) for split in splits) / sum(len(split.train) for split in splits)


def _check_split_count(n_splits: int, n_rows: int) -> int:
    n_splits = check_integer("n_splits", n_splits, 1, MAX_SPLITS)
    check_memory(8 * n_splits * n_rows, f"Listing {n_splits:,} splits")
    return n_splits


def _make_split(name: Any, is_test: Mask, rng: np.random.Generator) -> Split:
    return Split(name, np.flatnonzero(~is_test), np.flatnonzero(is_test), int(rng.integers(2**31)))
