"""The result of `stabsel`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats, Indices
from sssuperpca._utils.validation import (
    check_memory,
)
from sssuperpca.r._stabs.parameters import StabselParameters

MAX_DISPLAYED_ROWS = 30


@dataclass(frozen=True, eq=False)
class SelectionPaths:
    """Sparse selection paths: the step and size of each change in a column's selection count."""

    columns: Indices
    steps: Indices
    changes: Floats
    n_steps: int
    n_subsamples: int

    def compute_frequencies(self, requested_columns: Indices) -> Floats:
        """Return frequencies by column and step, for a sorted superset of `self.columns`."""
        check_memory(8 * len(requested_columns) * self.n_steps, "phat")
        selected_columns, rows = np.unique(self.columns, return_inverse=True)
        counts = np.zeros((len(selected_columns), self.n_steps))
        frequencies = np.zeros((len(requested_columns), self.n_steps))
        np.add.at(counts, (rows, self.steps), self.changes)
        frequencies[np.searchsorted(requested_columns, selected_columns)] = (
            counts.cumsum(axis=1) / self.n_subsamples
        )
        return frequencies


@dataclass(frozen=True, eq=False, repr=False)
class Stabsel(StabselParameters):
    """Result of `stabsel`."""

    max: pd.Series
    selected: pd.Series
    _paths: SelectionPaths | None

    @property
    def phat(self) -> pd.DataFrame | None:
        """Selection frequencies by column and step; None if `fitfun` returned no paths."""
        if self._paths is None:
            return None
        return pd.DataFrame(
            self._paths.compute_frequencies(np.arange(self.p)), self.max.index, copy=False
        )

    def keys(self) -> list[str]:
        return [*super().keys(), "phat"]

    def __repr__(self) -> str:
        frequencies = self.max[self.max > 0].sort_values(ascending=False, kind="stable")
        return (
            f"Stability selection, assumption: {self.assumption}\n"
            f"Cutoff {self.cutoff:.4g}, q {self.q}, PFER at most {self.PFER:g} "
            "(the expected number of stable columns with a low selection probability)\n\n"
            f"Selected: {', '.join(map(str, self.selected.index)) or 'none'}\n\n"
            f"Highest selection frequencies\n{frequencies.head(MAX_DISPLAYED_ROWS).to_string()}"
        )
