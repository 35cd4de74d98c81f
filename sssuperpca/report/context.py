"""An assessment, with the names and the unit of time under which a report shows it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sssuperpca._utils.time_units import DAYS_PER_UNIT, get_conversion_factor, normalize_time_unit
from sssuperpca._utils.types import Name, SurvArray
from sssuperpca._utils.validation import format_items
from sssuperpca.io.cohort import Account
from sssuperpca.models.development import Development
from sssuperpca.plot.style import format_time
from sssuperpca.report.page import PLOT_SIZE, Plot
from sssuperpca.study.assessment import Assessment
from sssuperpca.study.assessment.data import AssessmentData


def configure_display(
    development: Development,
    X: Any,
    time_unit: str | None,
    endpoint: str | None,
    labels: Mapping[Any, str] | None,
    display_unit: str | None,
) -> Development:
    """Validate the display arguments, and return `development` with those that are given."""
    if not isinstance(endpoint, str | None):
        raise ValueError(f"`endpoint` must be text, such as 'Overall survival'; got {endpoint!r}.")
    if not isinstance(labels, Mapping | None):
        raise ValueError(f"`labels` must map columns to display names; got {labels!r}.")
    given_labels = {str(name): str(text) for name, text in (labels or {}).items()}
    if given_labels:
        columns = X.columns if hasattr(X, "columns") else range(np.shape(X)[1])
        if unknown := given_labels.keys() - set(map(str, columns)):
            raise ValueError(f"`labels` names unknown columns: {format_items(sorted(unknown))}.")
    time_unit = normalize_time_unit("time_unit", time_unit) or development.time_unit
    display_unit = normalize_time_unit("display_unit", display_unit)
    if display_unit is not None and time_unit is None:
        raise ValueError("`display_unit` needs `time_unit`, the unit of the follow-up times.")
    if display_unit is not None and get_conversion_factor(time_unit, display_unit) is None:
        raise ValueError(
            f"`display_unit` and `time_unit` must each be one of {format_items(DAYS_PER_UNIT)}; "
            "got "
            f"{display_unit!r} and {time_unit!r}."
        )
    return replace(
        development,
        endpoint=endpoint or development.endpoint,
        labels=development.labels | given_labels,
        display_unit=display_unit or development.display_unit,
    )


@dataclass(frozen=True, eq=False)
class ReportContext:
    assessment: Assessment
    display: Development
    account: Account | None

    @property
    def data(self) -> AssessmentData:
        return self.assessment.data

    @property
    def design(self) -> str:
        return "cross-validated" if self.assessment.is_cross_validated else "in the new cohort"

    @property
    def survival_name(self) -> str:
        return self.display.endpoint or "Survival"

    @cached_property
    def time_factor(self) -> float:
        return get_conversion_factor(self.data.time_unit, self.display.display_unit) or 1.0

    @property
    def time_unit(self) -> str | None:
        return self.data.time_unit if self.time_factor == 1 else self.display.display_unit

    @cached_property
    def y(self) -> SurvArray:
        """The outcome, in the display unit."""
        outcome = self.data.outcome
        return replace(outcome, time=outcome.time * self.time_factor).to_array()

    def format_title(self, title: str) -> str:
        return f"{title}: {self.display.endpoint}" if self.display.endpoint else title

    def format_time(self, time: float) -> str:
        """Format a time of the data in the display unit."""
        return format_time(time * self.time_factor, self.time_unit)

    def get_label(self, name: Name) -> str:
        """Return the display name of a column, or of a variable such as stage[III]."""
        labels = self.display.labels
        if str(name) in labels:
            return labels[str(name)]
        for column, label in labels.items():
            if str(name).startswith(f"{column}["):
                return label + str(name).removeprefix(column)
        return str(name)

    def get_labels(self, names: Iterable[Name]) -> list[str]:
        return [self.get_label(name) for name in names]

    def make_plot(
        self,
        name: str,
        caption: str,
        draw: Callable[..., object],
        size: tuple[float, float] = PLOT_SIZE,
        model_label: str | None = None,
    ) -> Plot:
        """Return a plot whose title is the endpoint and the model, as far as they are named."""
        title = ": ".join(filter(None, [self.display.endpoint, model_label]))
        return Plot(name, caption, draw, size, title)
