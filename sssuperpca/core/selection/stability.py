"""Stability selection: each half-sample votes for the first q groups that a selector selects.

Without grouping, every column is a group of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sssuperpca._utils.parallel import run_tasks
from sssuperpca._utils.resampling import draw_half_samples
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.boosting.base_learners import LinearBaseLearners
from sssuperpca.core.boosting.base_loss import Loss
from sssuperpca.core.boosting.booster import (
    Booster,
    find_first_occurrence_indices,
)
from sssuperpca.core.boosting.path import BoostingPath
from sssuperpca.core.selection.error_bounds import CUTOFF_TOLERANCE, Bound, ErrorControl
from sssuperpca.core.selection.grouping import renumber_groups
from sssuperpca.core.survival.target import SurvivalTarget

# With few events a half-sample may never reach q, so it stops after this many steps.
MAX_SELECTION_STEPS = 20_000


@dataclass(frozen=True, eq=False)
class SelectionLimit:
    """A selector continues until it has selected columns from q of the `groups`."""

    q: int
    groups: Indices

    def truncate_entries(self, entered: Indices) -> Indices:
        """Return `entered` up to and including the first column of the q-th group."""
        first_entries = find_first_occurrence_indices(self.groups[entered])
        return entered[: first_entries[self.q - 1] + 1] if len(first_entries) >= self.q else entered


Selector = Callable[[Mask, SelectionLimit], Indices]
"""Maps an in-bag mask to the columns in their order of entry. Any past the limit are ignored.

It is called from several threads at once, and may be pickled.
"""


@dataclass(frozen=True, eq=False)
class BoostingSelector:
    """Boosting on columns centred over all rows, or on their in-bag residuals from `clinical`."""

    X: Floats
    center: Floats
    outcome: SurvivalTarget
    loss: Loss
    learning_rate: float | None = None
    clinical: Floats | None = None

    def __call__(self, in_bag: Mask, limit: SelectionLimit) -> Indices:
        if not self.outcome[in_bag].has_comparable_pair():
            return np.arange(0)
        columns = self.compute_path(in_bag, limit).columns
        return columns[find_first_occurrence_indices(columns)]

    def compute_path(self, in_bag: Mask, limit: SelectionLimit) -> BoostingPath:
        n_rows = int(in_bag.sum())
        default_rate = self.loss.compute_default_learning_rate(n_rows)
        rate = self.learning_rate or default_rate * self.loss.compute_selection_rate_multiplier(
            n_rows
        )
        loss = self.loss.bind_response(self.outcome, in_bag.astype(np.float64))
        start = np.full(len(in_bag), loss.fit_intercept(np.zeros(len(in_bag))))
        learners = LinearBaseLearners(self.X, self.center, adjust_for=self.clinical)
        booster = Booster(learners, loss, rate, start, groups=limit.groups)
        max_steps = int(MAX_SELECTION_STEPS * min(max(default_rate / rate, 1), 1000))
        return booster.take_steps(max_steps, max_groups=limit.q)


@dataclass(frozen=True)
class StabilityParameters:
    """Two of q, cutoff and pfer. Without `complementary`, `n_pairs` counts single subsamples."""

    q: int | None
    cutoff: float | None
    pfer: float | None
    assumption: str
    n_pairs: int
    complementary: bool = True

    def solve_bound(self, n_groups: int) -> Bound:
        control = ErrorControl(max(n_groups, 1), self.n_pairs, self.assumption)
        return control.solve(self.q, self.cutoff, self.pfer)

    def draw_subsamples(self, event: Mask, rng: np.random.Generator) -> Mask:
        halves = draw_half_samples(event, self.n_pairs, rng)
        return np.vstack([halves, ~halves]) if self.complementary else halves


@dataclass(frozen=True, eq=False)
class Selection:
    """The result, by column. A stable group's most frequent member is its one `stable` column.

    A subgroup whose bound has q = 0 is too small for a vote: see `excluded_from_selection`.
    """

    frequency: Floats
    group_frequency: Floats
    stable_group: Mask
    stable: Mask
    excluded_from_selection: Mask
    bounds: list[Bound]
    n_candidates: int
    n_short: int
    voted: list[list[Indices]]
    """For each subgroup that voted, the columns that each subsample voted for."""


def select_stable(
    make_selector: Callable[[Indices | slice], Selector],
    subsamples: Mask,
    parameters: StabilityParameters,
    groups: Indices,
    varies: Mask,
    *,
    subgroups: Sequence[Indices] | None = None,
    n_jobs: int | None = -1,
    progress: str | None = None,
) -> Selection:
    """Run the selector that `make_selector` makes for each subgroup of columns, and count votes."""
    column_count = len(groups)
    frequency = np.zeros(column_count)
    group_frequency = np.zeros(column_count)
    stable_group = np.zeros(column_count, dtype=np.bool_)
    excluded_from_selection = np.zeros(column_count, dtype=np.bool_)
    partitions = [np.arange(column_count)] if subgroups is None else subgroups
    sizes = [len(np.unique(groups[columns][varies[columns]])) for columns in partitions]
    bounds = [parameters.solve_bound(size) for size in sizes]
    voted = []
    n_short = 0
    for columns, bound in zip(partitions, bounds, strict=True):
        if bound.q == 0:
            excluded_from_selection[columns] = varies[columns]
            continue
        limit = SelectionLimit(bound.q, renumber_groups(groups[columns]))
        selector = make_selector(slice(None) if subgroups is None else columns)
        task = partial(_collect_votes, selector, limit, varies[columns])
        selected = run_tasks(task, list(subsamples), n_jobs, progress)
        frequency[columns], group_frequency[columns], short_count = count_votes(selected, limit)
        stable_group[columns] = group_frequency[columns] >= bound.cutoff - CUTOFF_TOLERANCE
        voted.append([columns[indices] for indices in selected])
        n_short += short_count
    stable_group &= varies
    members = np.flatnonzero(stable_group)
    members = members[np.argsort(-frequency[members], kind="stable")]
    stable = np.isin(
        np.arange(column_count), members[find_first_occurrence_indices(groups[members])]
    )
    return Selection(
        frequency,
        group_frequency,
        stable_group,
        stable,
        excluded_from_selection,
        bounds,
        sum(sizes),
        n_short,
        voted,
    )


def count_votes(entered: Sequence[Indices], limit: SelectionLimit) -> tuple[Floats, Floats, int]:
    """Return each column's and its group's frequency, and the number of runs with fewer than q."""
    voting = [limit.truncate_entries(columns) for columns in entered]
    selected_groups = [np.unique(limit.groups[columns]) for columns in voting]
    by_column, by_group = (
        np.bincount(np.concatenate(votes), minlength=len(limit.groups)) / len(entered)
        for votes in (voting, selected_groups)
    )
    return by_column, by_group[limit.groups], sum(len(votes) < limit.q for votes in selected_groups)


def _collect_votes(
    selector: Selector, limit: SelectionLimit, varies: Mask, in_bag: Mask
) -> Indices:
    columns = np.asarray(selector(in_bag, limit), dtype=np.intp)
    columns = columns[find_first_occurrence_indices(columns)]
    return limit.truncate_entries(columns[varies[columns]])
