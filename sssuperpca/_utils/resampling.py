"""Random generators, and folds and half-samples stratified by event."""

import numpy as np

from sssuperpca._utils.types import Indices, Mask, Seed
from sssuperpca._utils.validation import check_integer


def make_rng(random_state: Seed) -> np.random.Generator:
    """Convert a seed, Generator, RandomState or None to a Generator."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    return np.random.default_rng(check_integer("random_state", random_state, 0))


def draw_stratified_folds(event: Mask, n_folds: int, rng: np.random.Generator) -> Indices:
    """Draw each row's fold index. Folds differ by at most one row, and by at most one event."""
    shuffled = rng.permutation(len(event))
    events_first = shuffled[np.argsort(~event[shuffled], kind="stable")]
    folds = np.empty(len(event), dtype=np.intp)
    folds[events_first] = np.arange(len(event)) % n_folds
    return folds


def draw_half_samples(event: Mask, count: int, rng: np.random.Generator) -> Mask:
    """Draw `count` row masks, each of floor(n / 2) rows with half of the events."""
    return np.array([draw_stratified_folds(event, 2, rng) == 1 for _ in range(count)])
