"""R's default random number generator: Mersenne-Twister, with rejection sampling of indices."""

import math

import numpy as np

from sssuperpca._kernels import load_kernel
from sssuperpca._utils.types import Floats, Indices

STATE_WORD_COUNT = 624
SCRAMBLING_ROUND_COUNT = 51
# For a larger population, R samples with replacement and discards duplicates.
MAX_UNHASHED_POPULATION_SIZE = 10**7


class RRandomState:
    """Generator in the state of R after `set.seed(seed)`; seeded from the system if None."""

    def __init__(self, seed: int | None = None) -> None:
        self._bit_generator = np.random.MT19937()
        if seed is None:
            return
        word = seed
        words = []
        for _ in range(SCRAMBLING_ROUND_COUNT + STATE_WORD_COUNT):
            word = (69069 * word + 1) % 2**32
            words.append(word)
        key = np.array(words[SCRAMBLING_ROUND_COUNT:], dtype=np.uint32)
        self._bit_generator.state = {
            "bit_generator": "MT19937",
            "state": {"key": key, "pos": STATE_WORD_COUNT},
        }

    def draw_uniform(self, n: int) -> Floats:
        # R replaces 0 with half of the smallest positive value.
        return np.maximum(self._bit_generator.random_raw(n) / 2**32, 0.5 / (2**32 - 1))

    def draw_indices(self, population_size: int, size: int, replace: bool) -> Indices:
        if replace or population_size <= MAX_UNHASHED_POPULATION_SIZE or size > population_size / 2:
            return load_kernel("sampling").draw_indices(
                self._bit_generator, population_size, size, replace
            )
        unique_indices: dict[int, None] = {}
        while len(unique_indices) < size:
            unique_indices |= dict.fromkeys(
                self.draw_indices(population_size, size - len(unique_indices), True).tolist()
            )
        return np.array(list(unique_indices), dtype=np.intp)

    def draw_multinomial(self, size: int, weights: Floats) -> Indices:
        """Return each item's count in `size` draws, with probability proportional to `weights`."""
        probabilities = weights / math.fsum(weights)
        return load_kernel("sampling").draw_multinomial(
            self._bit_generator, size, probabilities / np.cumsum(probabilities)[-1]
        )
