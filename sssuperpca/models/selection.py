"""The stability selection routine that `StabilitySelection` and both SSSuperPCAs share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.scaling import Standardized
from sssuperpca._utils.types import Floats, Indices, Mask, Name
from sssuperpca._utils.validation import (
    check_choice,
    check_flag,
    check_integer,
    check_number,
    format_items,
    select_names,
)
from sssuperpca.core.selection.error_bounds import ASSUMPTIONS
from sssuperpca.core.selection.grouping import CORRELATION_THRESHOLD, find_correlation_groups
from sssuperpca.core.selection.stability import (
    Selection,
    Selector,
    StabilityParameters,
    select_stable,
)
from sssuperpca.models.summary import Summary
from sssuperpca.preprocessing.inputs import TrainingData

DEFAULT_CUTOFF = 0.6
DEFAULT_PFER = 1.0
MAX_PAIRS = 100_000
# With fewer pairs, the unimodal bound does not reach down to the default cutoff.
MIN_UNIMODAL_PAIRS = 10
SAVED_ATTRIBUTES = ("stable_features_", "selection_", "q_", "cutoff_", "pfer_", "n_short_")
ASSUMPTION_DESCRIPTIONS = {
    "none": "with no assumption on the votes",
    "unimodal": "if the votes of noise are unimodal",
    "r-concave": "if the votes of noise are r-concave",
}


def check_stability_parameters(
    estimator: Any, *, complementary: bool = True
) -> StabilityParameters:
    """Read q, cutoff, pfer, assumption and n_pairs, filling in the defaults."""
    q = estimator.q
    cutoff = estimator.cutoff
    pfer = estimator.pfer
    if q is not None and cutoff is not None and pfer is not None:
        raise ValueError("Give at most two of q, cutoff and pfer: any two fix the third.")
    if cutoff is None and (q is None or pfer is None):
        cutoff = DEFAULT_CUTOFF
    if q is None and pfer is None:
        pfer = DEFAULT_PFER
    n_pairs = check_integer("n_pairs", estimator.n_pairs, 1, MAX_PAIRS)
    assumption = check_choice("assumption", estimator.assumption, ("auto", *ASSUMPTIONS))
    if assumption == "auto":
        assumption = "unimodal" if complementary and n_pairs >= MIN_UNIMODAL_PAIRS else "none"
    if assumption != "none" and not (complementary and n_pairs > 1):
        raise ValueError(f"assumption={assumption!r} needs at least two complementary pairs.")
    return StabilityParameters(
        q=None if q is None else check_integer("q", q, 1),
        cutoff=None if cutoff is None else check_number("cutoff", cutoff, 0.5, 1, above=True),
        pfer=None if pfer is None else check_number("pfer", pfer, 0, above=True),
        assumption=assumption,
        n_pairs=n_pairs,
        complementary=complementary,
    )


@dataclass(frozen=True, eq=False)
class Groups:
    """Each feature's group, as a code from 0 and as the label that is displayed."""

    codes: Indices
    labels: Any
    description: str | None


def find_groups(groups: Any, training: TrainingData, scaled: Standardized, n_jobs: Any) -> Groups:
    """Resolve `groups`: None, "correlation", a label per feature, or a mapping to labels."""
    names = training.feature_names
    if groups is None:
        return Groups(np.arange(len(names)), np.arange(len(names)), None)
    if isinstance(groups, str):
        check_choice("groups, unless None or labels,", groups, ["correlation"])
        codes = find_correlation_groups(scaled, n_jobs=n_jobs)
        return Groups(
            codes, codes, f"correlated with a leading member at |r| >= {CORRELATION_THRESHOLD}"
        )
    labels = pd.Series(_order_group_labels(groups, training))
    codes = labels.factorize()[0]
    if (codes < 0).any():
        raise ValueError(f"groups has no label for {format_items(select_names(names, codes < 0))}.")
    displayed = labels.to_numpy() if labels.dtype.kind in "iu" else labels.map(str).to_numpy(object)
    return Groups(codes, displayed, "as given")


def _order_group_labels(groups: Any, training: TrainingData) -> list[Any]:
    names = training.feature_names
    is_by_name = isinstance(groups, pd.Series) and not isinstance(groups.index, pd.RangeIndex)
    if isinstance(groups, Mapping) or is_by_name:
        known = set(training.column_names)
        if unknown := [name for name in groups.keys() if name not in known]:  # noqa: SIM118
            raise ValueError(f"groups names columns that X lacks: {format_items(unknown)}.")
        return [groups.get(name) for name in names]
    labels = np.asarray(groups, dtype=object)
    if labels.shape == (training.inputs.width,):
        return list(labels[training.inputs.positions[training.feature_index]])
    if labels.shape != (len(names),):
        raise ValueError(
            f"groups needs one label for each of {len(names):,} features; "
            f"its shape is {labels.shape}."
        )
    return list(labels)


@dataclass(frozen=True, eq=False)
class SelectionResult:
    """The votes of a stability selection, with the names and parameters that interpret them."""

    votes: Selection
    parameters: StabilityParameters
    groups: Groups
    subsamples: Mask
    feature_names: list[Name]
    constant_features: list[Name]

    @property
    def q(self) -> int:
        return max(bound.q for bound in self.votes.bounds)

    @property
    def cutoff(self) -> float:
        return max(bound.cutoff for bound in self.votes.bounds)

    @property
    def pfer(self) -> float:
        return sum(bound.pfer for bound in self.votes.bounds)

    @cached_property
    def stable_indices(self) -> Indices:
        """The indices of the stable features, the most stable first."""
        stable = np.flatnonzero(self.votes.stable)
        return stable[np.argsort(-self.votes.group_frequency[stable], kind="stable")]

    @property
    def stable_features(self) -> list[Name]:
        return [self.feature_names[k] for k in self.stable_indices.tolist()]

    @property
    def _unit(self) -> str:
        return "groups" if self.groups.description else "features"

    @property
    def _subsample_count(self) -> int:
        return len(self.subsamples)

    def to_frame(self, **extra_columns: Any) -> pd.DataFrame:
        """Return the table `selection_`, with one row per feature."""
        columns = {
            "frequency": self.votes.frequency,
            "group": self.groups.labels,
            "group_frequency": self.votes.group_frequency,
            "stable_group": self.votes.stable_group,
            "stable": self.votes.stable,
            **extra_columns,
        }
        return pd.DataFrame(columns, index=pd.Index(self.feature_names, name="feature"))

    def build_summary(self) -> Summary:
        """Return the facts, the table and the notes that describe the selection."""
        tables = {"Stable features": self._tabulate_stable_features()}
        return Summary("Stability selection", self._list_facts(), tables, self._list_notes())

    def _list_facts(self) -> dict[str, str]:
        unit = self._unit
        subgroup_count = len(self.votes.bounds)
        facts = {}
        if constant := self.constant_features:
            facts["Constant, set aside"] = f"{len(constant):,}: {format_items(constant, 3)}"
        if self.groups.description:
            facts["Groups"] = f"{self.votes.n_candidates:,}, {self.groups.description}"
        if self.votes.voted:
            assumption = ASSUMPTION_DESCRIPTIONS[self.parameters.assumption]
            facts["Votes"] = f"{self._subsample_count} half-samples, for {self.q} {unit}"
            facts["Cutoff"] = f"{self.cutoff:.3g} of the votes"
            facts["Error bound"] = f"{self.pfer:.3g} false {unit} expected at most, {assumption}"
            if subgroup_count > 1:
                facts["Votes"] += f" in each of {subgroup_count} subgroups"
                facts["Error bound"] += " (nominal, in total: the subgroups depend on the outcome)"
        facts[f"Stable {unit}"] = f"{len(self.stable_indices):,}"
        return facts

    def _list_notes(self) -> list[str]:
        votes = self.votes
        subgroup_count = len(votes.bounds)
        notes = [self._describe_bound()] if votes.voted else []
        if votes.n_candidates and len(votes.voted) < subgroup_count:
            scope = " in a subgroup" if subgroup_count > 1 else ""
            notes.append(
                f"With {votes.n_candidates // subgroup_count} {self._unit}{scope}, no q meets "
                f"pfer={self.parameters.pfer:g} at cutoff {self.parameters.cutoff:g}. No vote was "
                "held among them, and none is called stable."
            )
        if votes.n_short:
            notes.append(
                f"{votes.n_short} of {self._subsample_count * len(votes.voted)} half-samples "
                f"stopped short of {self.q} {self._unit}, having little left to fit. The bound "
                "still holds."
            )
        return notes

    def _describe_bound(self) -> str:
        if not len(self.stable_indices):
            return "Nothing is stable at this cutoff."
        condition = f"the noise {self._unit} are exchangeable"
        if self.groups.description:
            condition += (
                ", which groups of unequal size are not; and it covers each group, not the feature "
                "that represents it"
            )
        return (
            f"The bound limits how many rarely selected {self._unit} are expected to pass. Those "
            f"are the false ones only if {condition}. Stable features also arise from pure noise, "
            "so they are no proof of signal: evaluate the model on held-out patients."
        )

    def _tabulate_stable_features(self) -> pd.DataFrame:
        columns: dict[str, Any] = {"frequency": self.votes.frequency}
        if self.groups.description:
            columns = {
                "group_frequency": self.votes.group_frequency,
                **columns,
                "group": self.groups.labels,
                "group_size": np.bincount(self.groups.codes)[self.groups.codes],
            }
        stable_rows = {name: values[self.stable_indices] for name, values in columns.items()}
        return pd.DataFrame(stable_rows, index=self.stable_features)


def run_selection(
    make_selector: Callable[[Floats], Selector],
    training: TrainingData,
    scaled: Standardized,
    parameters: StabilityParameters,
    groups: Groups,
    rng: np.random.Generator,
    *,
    subgroups: Sequence[Indices] | None = None,
    n_jobs: int | None,
    verbose: Any,
) -> SelectionResult:
    """Draw half-samples and count their votes. `make_selector` gets each subgroup's features."""
    is_verbose = verbose > 0 if isinstance(verbose, int) else check_flag("verbose", verbose)
    subsamples = parameters.draw_subsamples(training.outcome.event, rng)
    votes = select_stable(
        lambda columns: make_selector(scaled.values[:, columns]),
        subsamples,
        parameters,
        groups.codes,
        scaled.varies,
        subgroups=subgroups,
        n_jobs=n_jobs,
        progress="Half-samples" if is_verbose else None,
    )
    names = training.feature_names
    constant = select_names(names, ~scaled.varies)
    return SelectionResult(votes, parameters, groups, subsamples, names, constant)


class SelectionMixin:
    """Publishes a `SelectionResult` as an estimator's fitted attributes."""

    def _set_selection(self, result: SelectionResult, **extra_columns: Any) -> None:
        self.selection_ = result.to_frame(**extra_columns)
        self.stable_features_ = result.stable_features
        self.q_ = result.q
        self.cutoff_ = result.cutoff
        self.pfer_ = result.pfer
        self.n_short_ = result.votes.n_short
        self.subsamples_ = result.subsamples
