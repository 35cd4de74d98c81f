"""Pair the rows of per-patient arguments by their pandas index labels."""

import weakref
import zlib
from typing import Any

import numpy as np

from sssuperpca._utils.types import SurvArray
from sssuperpca._utils.validation import format_items

# Labels are kept beside the array, not on a subclass, so that slices, copies and pickles have
# none: a deliberate permutation such as y[order] must not be undone or rejected.
_ARRAY_LABELS: dict[int, tuple[Any, int, weakref.ref[SurvArray]]] = {}
MAX_SEARCHED_ARRAYS = 8
MIN_SUBSEQUENCE_LENGTH = 15


def get_row_labels(values: Any) -> Any:
    """Return the index of a Series or DataFrame, or None for any other type."""
    return values.index if hasattr(values, "iloc") else None


def record_row_labels(array: SurvArray, labels: Any) -> None:
    """Associate `labels` with `array` until it is modified or garbage-collected."""
    _ARRAY_LABELS[id(array)] = (labels, zlib.crc32(array.tobytes()), weakref.ref(array))
    weakref.finalize(array, _ARRAY_LABELS.pop, id(array), None)


def check_recorded_order(name: str, array: Any, labels: Any, reference_name: str) -> None:
    """Raise if `array` was built from rows with the same `labels` in another order."""
    if labels is None or id(array) not in _ARRAY_LABELS:
        return
    recorded, checksum, _ = _ARRAY_LABELS[id(array)]
    is_reordered = (
        len(recorded) == len(labels)
        and not _are_equal(recorded, labels)
        and _has_same_labels(recorded, labels)
    )
    if is_reordered and checksum == zlib.crc32(array.tobytes()):
        raise ValueError(
            f"{name} was built from Series with the index labels of {reference_name} in a "
            f"different order. Reorder them before Surv, with .loc[{reference_name}.index], or "
            "give Surv their .to_numpy() to pair rows by position."
        )


def align_rows(name: str, values: Any, labels: Any, reference_name: str) -> Any:
    """Return `values` in the order of `labels`, the index of the argument `reference_name`.

    Rows are paired by position if either side has no labels. A default index (0 to n - 1) counts
    as no labels, unless the other index is a permutation of it, which is ambiguous and raises.
    """
    own_labels = get_row_labels(values)
    if own_labels is None or labels is None or len(own_labels) != len(labels):
        return values
    if _are_equal(own_labels, labels):
        return values
    has_default_index = _is_default(own_labels) or _is_default(labels)
    if not _has_same_labels(own_labels, labels):
        if has_default_index:
            return values
        unmatched = own_labels.symmetric_difference(labels, sort=False)
        problem = f"have different index labels: {format_items(unmatched)} occur in only one"
    elif has_default_index:
        problem = "have the same row numbers as index, in different orders"
    elif not labels.is_unique:
        repeated = labels[labels.duplicated()].unique()
        problem = f"are in different orders, with duplicate index labels {format_items(repeated)}"
    else:
        return values.iloc[own_labels.get_indexer(labels)]
    raise ValueError(
        f"{name} and {reference_name} {problem}. Give them the same index, as with "
        f"{name}.loc[{reference_name}.index], or pass arrays to pair rows by position."
    )


def check_transformed_order(X: Any, y: Any, transformed: Any) -> None:
    """Raise if y needs aligning to X, but a pipeline's next step would get no labels to do so."""
    if get_row_labels(transformed) is None and align_rows("y", y, get_row_labels(X), "X") is not y:
        raise ValueError(
            "y has the index labels of X in a different order, and the transformed X has no "
            "labels, so the next step would pair their rows by position. Pass y.loc[X.index]."
        )


def check_recorded_subset(name: str, array: Any, labels: Any, reference_name: str) -> None:
    """Raise if `array` is a fold of a labelled array, but holds other rows than `labels`.

    A splitter's fold keeps the row order, which distinguishes it from a deliberate permutation.
    Integer labels are not checked: they may be row numbers that were reset.
    """
    if labels is None or labels.dtype.kind != "O" or id(array) in _ARRAY_LABELS:
        return
    if not isinstance(array, np.ndarray) or array.shape != labels.shape:
        return
    is_misaligned = False
    for recorded, _, reference in list(_ARRAY_LABELS.values())[-MAX_SEARCHED_ARRAYS:]:
        source = reference()
        if source is None or source.dtype != array.dtype or len(source) <= len(array):
            continue
        if not recorded.is_unique or recorded.nlevels != labels.nlevels:
            continue
        rows = recorded.get_indexer(labels)
        if (rows < 0).any():
            continue
        if np.array_equal(source[rows], array):
            return
        is_misaligned = is_misaligned or _is_subsequence(array, source)
    if is_misaligned:
        raise ValueError(
            f"{name} holds the outcomes of other patients than {reference_name}: it is a subset of "
            f"an array that Surv built from Series in another row order. Reorder them before "
            f"Surv, with .loc[{reference_name}.index], or give Surv their .to_numpy() to pair "
            "rows by position."
        )


def _is_subsequence(array: SurvArray, source: SurvArray) -> bool:
    """Return False also if `array` has so few distinct rows that it could be one by chance."""
    rows = array.tolist()
    remaining = iter(source.tolist())
    is_informative = len(set(rows)) >= max(MIN_SUBSEQUENCE_LENGTH, len(rows) / 2)
    return is_informative and all(row in remaining for row in rows)


def _are_equal(first: Any, second: Any) -> bool:
    # Index.equals distinguishes some dtypes that hold the same labels.
    return bool(first.equals(second) or first.astype(object).equals(second.astype(object)))


def _has_same_labels(first: Any, second: Any) -> bool:
    return set(first) == set(second)


def _is_default(labels: Any) -> bool:
    return labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)))
