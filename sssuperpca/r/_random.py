"""Ports of `set.seed` and of the random number functions that depend on it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import check_flag, check_integer, check_number
from sssuperpca.r._rng import RRandomState

MAX_INTEGER = 2**31 - 1

_seeded_state: RRandomState | None = None


def set_seed(seed: int | None) -> None:
    """Seed the random number generator, so that it reproduces R after `set.seed(seed)`.

    Only the functions of `sssuperpca.r` use this generator.

    Parameters
    ----------
    seed : int or None
        A 32-bit signed integer. None restores non-reproducible draws.

    Returns
    -------
    None
    """
    global _seeded_state
    seed_range = -MAX_INTEGER, MAX_INTEGER
    _seeded_state = None if seed is None else RRandomState(check_integer("seed", seed, *seed_range))


def runif(n: int, min: float = 0.0, max: float = 1.0) -> Floats:
    """Draw from the uniform distribution.

    Parameters
    ----------
    n : int
        Number of values.
    min, max : float, default=0.0, 1.0
        Lower and upper bound.

    Returns
    -------
    ndarray of shape (n,)
        The random values.
    """
    n = check_integer("n", n, 0)
    low = check_number("min", min)
    width = check_number("max", max, low) - low
    return low + width * get_random_state().draw_uniform(n) if width else np.full(n, low)


def sample(x: int | ArrayLike, size: int | None = None, replace: bool = False) -> NDArray[Any]:
    """Draw a random sample or permutation.

    Parameters
    ----------
    x : int or array-like
        The population. An integer stands for the indices 0 to `x - 1`.
    size : int, optional
        Sample size. The default is the population size.
    replace : bool, default=False
        Whether to sample with replacement.

    Returns
    -------
    ndarray of shape (size,)
        The sampled items.
    """
    items = None if np.ndim(x) == 0 else np.asarray(x)
    population_size = check_integer("x", x, 0, MAX_INTEGER) if items is None else len(items)
    replace = check_flag("replace", replace)
    max_size = MAX_INTEGER if replace and population_size else population_size
    size = population_size if size is None else check_integer("size", size, 0, max_size)
    indices = get_random_state().draw_indices(population_size, size, replace)
    return indices if items is None else items[indices]


def get_random_state() -> RRandomState:
    """Return the seeded generator, or else a new one, so that forked processes differ."""
    return _seeded_state or RRandomState()
