"""Argument checks whose errors name the argument, its range and the value given."""

import math
from collections.abc import Collection, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import psutil

from sssuperpca._utils import memory
from sssuperpca._utils.types import Floats, Mask, Name


class FitWarning(UserWarning):
    """Warning that a result was computed, but that the data limit its validity."""


def format_items(items: Iterable[Any], limit: int = 8) -> str:
    """Format the first `limit` items, and the count of the rest, for a message."""
    values = list(items)
    shown = [repr(item.item() if isinstance(item, np.generic) else item) for item in values[:limit]]
    return ", ".join(shown) + (f" and {len(values) - limit:,} more" if len(values) > limit else "")


def select_names(names: Sequence[Name], mask: Mask) -> list[Name]:
    """Return the `names` where `mask` is True."""
    return [names[k] for k in np.flatnonzero(mask).tolist()]


def raise_for_invalid_rows(is_invalid: Mask | np.bool_, problem: str) -> None:
    """Raise ValueError with `problem` and the row indices, if any row `is_invalid`."""
    if is_invalid.any():
        rows = np.flatnonzero(is_invalid)
        plural = "s" if len(rows) > 1 else ""
        raise ValueError(f"{problem} in row{plural} {format_items(rows)} (counting from 0).")


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """Return `value` as an integer in [low, high]. Booleans are rejected."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        range_description = (
            f"of at least {low}" if high == math.inf else f"from {low} to {int(high):,}"
        )
        raise ValueError(f"`{name}` must be an integer {range_description}; got {value!r}.")
    return int(value)


def check_number(
    name: str,
    value: Any,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    above: bool = False,
    below: bool = False,
) -> float:
    """A finite number in [low, high]; `above` and `below` exclude those endpoints."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    at_open_end = (above and number == low) or (below and number == high)
    if not (math.isfinite(number) and low <= number <= high) or at_open_end:
        conditions = [f"{'above' if above else 'at least'} {low:g}"] if low > -math.inf else []
        conditions += [f"{'below' if below else 'at most'} {high:g}"] if high < math.inf else []
        range_description = f" that is {' and '.join(conditions)}" if conditions else ""
        raise ValueError(f"`{name}` must be a finite number{range_description}; got {value!r}.")
    return number


def check_choice[Choice](name: str, value: Any, choices: Collection[Choice]) -> Choice:
    """Return the element of `choices` that has the type and value of `value`."""
    for choice in choices:
        if isinstance(value, type(choice)) and value == choice:
            return choice
    raise ValueError(
        f"`{name}` must be one of {format_items(choices, len(choices))}; got {value!r}."
    )


def check_flag(name: str, value: Any) -> bool:
    """Return `value` if it is a Python or NumPy boolean."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"`{name}` must be True or False; got {value!r}.")
    return bool(value)


def convert_to_floats(name: str, values: Any) -> Floats:
    """Real numbers of any shape, with NaN wherever a value is missing or masked."""
    if np.ma.isMaskedArray(values):
        return np.where(values.mask, np.nan, convert_to_floats(name, values.data))
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmMV":
            raise TypeError(f"its type is {array.dtype}")
        if array.dtype == object and hasattr(values, "isna"):
            array = np.where(values.isna(), np.nan, array)
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}.") from None


def check_vector(name: str, values: Any, length: int | None = None) -> Floats:
    """Return `values` as a finite one-dimensional array, of `length` if given."""
    vector = convert_to_floats(name, values)
    if vector.ndim != 1:
        raise ValueError(f"{name} must be one-dimensional; its shape is {vector.shape}.")
    if length is not None and len(vector) != length:
        raise ValueError(f"{name} has {len(vector):,} values, for {length:,} patients.")
    raise_for_invalid_rows(~np.isfinite(vector), f"{name} is missing or infinite")
    return vector


def check_weights(name: str, values: Any, length: int) -> Floats | None:
    """Return `length` non-negative weights that are not all 0, or None for None."""
    if values is None:
        return None
    weights = check_vector(name, values, length)
    raise_for_invalid_rows(weights < 0, f"{name} is negative")
    if not weights.any():
        raise ValueError(f"{name} is zero for every patient; some weight must be non-zero.")
    return weights


def check_times(times: Any, name: str = "times") -> Floats:
    """Return one or more non-negative `times` as a one-dimensional array."""
    values = check_vector(name, np.atleast_1d(convert_to_floats(name, times)))
    if not len(values) or (values < 0).any():
        raise ValueError(f"`{name}` must hold at least one time, and none negative; got {times!r}.")
    return values


def check_memory(n_bytes: float, task: str) -> None:
    """Raise MemoryError if `n_bytes` exceed the free memory, a resource limit or a cgroup limit."""
    if memory.get_resource_limit() is not None:
        memory.allocate_blas_buffers()
        memory.check_limit(memory.get_resource_limit(), n_bytes, task)
    # Reading the cgroup files costs more than a smaller allocation does.
    if n_bytes > 2**24:
        memory.check_limit(memory.get_cgroup_limit(), n_bytes, task)
    if n_bytes > 2**28 and n_bytes > (free_bytes := psutil.virtual_memory().available):
        raise MemoryError(
            f"{task} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free_bytes / 1e9:,.1f} GB "
            "is free. Use fewer features or patients, or a larger machine."
        )
