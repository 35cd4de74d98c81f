"""What a model remembers of its development study, for its validation to reuse."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from sssuperpca._utils.types import Floats

MAX_GROUPS = 10
GROUP_NAMES = {2: ("low", "high"), 3: ("low", "intermediate", "high")}


@dataclass(frozen=True)
class Characteristic:
    """One row of a table of patient characteristics.

    The `values` are a count for "patients", a count and a fraction for "events", "level" and
    "missing", a time for "follow_up" (none if not reached), and three quartiles for "quartiles".
    """

    kind: Literal["patients", "events", "follow_up", "level", "missing", "quartiles"]
    values: list[float]
    column: str | None = None
    level: str | None = None


@dataclass(frozen=True)
class Development:
    """The settings of a model's report, and summaries of its training cohort.

    `tau` and `times` are None unless the user chose them. `cut_points` are the risks that separate
    three or more risk groups; two groups are cut at the risk model's own `cut`.
    """

    tau: float | None = None
    times: list[float] | None = None
    time_unit: str | None = None
    display_unit: str | None = None
    endpoint: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    cut_points: list[float] = field(default_factory=list)
    characteristics: list[Characteristic] = field(default_factory=list)


def get_development(model: Any) -> Development:
    """Return the settings that a report left on a fitted model, or the defaults."""
    return getattr(model, "development_", Development())


def get_cut_points(model: Any) -> list[float]:
    """Return the risks that separate a fitted linear model's risk groups."""
    return get_development(model).cut_points or [model.risk_model_.cut]


def name_groups(group_count: int) -> tuple[str, ...]:
    """Return the names of the risk groups, from the lowest risk."""
    return GROUP_NAMES.get(group_count, tuple(str(index + 1) for index in range(group_count)))


def compute_cut_points(training_risk: Floats, group_count: int) -> Floats:
    """Return the quantiles that make equal groups. A risk at a cut point is in the lower one."""
    if group_count == 2:
        return np.median(training_risk, keepdims=True)
    return np.quantile(training_risk, np.arange(1, group_count) / group_count)
