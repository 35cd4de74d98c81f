"""Reduced predictors: weighted means of the features that matter most to each component."""

from dataclasses import dataclass

import numpy as np

from sssuperpca._utils.types import Floats
from sssuperpca.core.superpc.components import Components


@dataclass(frozen=True, eq=False)
class ReducedPredictor:
    """`importance` is kept features x components: inner products with each component."""

    components: Components
    importance: Floats

    @classmethod
    def from_components(cls, components: Components, X: Floats) -> ReducedPredictor:
        """Compute each kept feature's importance on the training rows `X`."""
        return cls(
            components, components.center_columns(X).T @ components.compute_weighted_means(X)
        )

    def make_shrinkage_grid(self, count: int) -> Floats:
        """Even steps from 0 to below the largest importance."""
        return np.linspace(0, np.abs(self.importance).max(), count + 1)[:-1]

    def compute_weights(self, shrinkages: Floats, sign: int = 0) -> Floats:
        """Shrinkages x components x kept features; a `sign` of 1 or -1 drops the other one."""
        importance = self.importance.T
        soft_thresholded = np.maximum(np.abs(importance) - shrinkages[:, np.newaxis, np.newaxis], 0)
        return soft_thresholded * (np.sign(importance) * (sign * importance >= 0))

    def predict(self, X: Floats, weights: Floats) -> Floats:
        """Shrinkages x components x patients, and NaN where no feature is left."""
        sums = np.tensordot(weights, self.components.center_columns(X), (2, 1))
        counts = np.count_nonzero(weights, axis=2, keepdims=True)
        return sums / np.where(counts, counts, np.nan)
