"""The validated cohort, time grid and reference columns of an assessment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sssuperpca._utils.time_units import normalize_time_unit
from sssuperpca._utils.types import Floats, Name, SurvArray
from sssuperpca._utils.validation import check_number, check_times, format_items
from sssuperpca.core.survival import curves
from sssuperpca.core.survival.target import SurvivalTarget, align_outcome
from sssuperpca.models.base import LinearSurvivalModel
from sssuperpca.models.references import find_volume
from sssuperpca.preprocessing.tables import Table
from sssuperpca.study.fitted_model import FittedModel, iterate_steps
from sssuperpca.study.held_out import TimeGrid

MAX_TIMES = 6
RADIOMICS_PATTERN = re.compile(
    r"glcm|glrlm|glszm|gldm|ngtdm|first_?order|wavelet|texture|morph|(?<![a-z])shape(?![a-z])", re.I
)
ROUND_MULTIPLES = np.array([1, 2, 3, 5, 10])


@dataclass(frozen=True, eq=False)
class AssessmentData:
    """The patients of an assessment, with the roles of their columns."""

    X: pd.DataFrame
    outcome: SurvivalTarget
    clinical: list[Name]
    volume: Name | None
    volume_was_named: bool
    grid: TimeGrid
    time_unit: str | None

    @cached_property
    def y(self) -> SurvArray:
        return self.outcome.to_array()

    @property
    def times(self) -> Floats:
        return self.grid.report_times

    @cached_property
    def features(self) -> list[Name]:
        clinical = set(self.clinical)
        return [name for name in self.X.columns.tolist() if name not in clinical]

    @cached_property
    def is_radiomics(self) -> bool:
        """Whether a tenth of the features or more have the name of a radiomics family."""
        sample = self.features[:: 1 + len(self.features) // 1000]
        match_count = sum(bool(RADIOMICS_PATTERN.search(str(name))) for name in sample)
        return 10 * match_count >= max(len(sample), 1)

    @property
    def expects_volume(self) -> bool:
        return self.volume is not None or self.is_radiomics

    @cached_property
    def has_log_volume(self) -> bool:
        return self.volume is not None and not (self.read_numbers([self.volume]) <= 0).any()

    @cached_property
    def volumes(self) -> Floats:
        """The volume column, on the log scale if it is all positive, with NaN where missing."""
        assert self.volume is not None
        values = self.read_numbers([self.volume])[:, 0]
        return np.log(values) if self.has_log_volume else values

    @cached_property
    def covariates(self) -> pd.DataFrame:
        """The clinical columns and `volumes`."""
        covariates = self.X[self.clinical].copy()
        if self.volume is not None:
            covariates[self.volume] = self.volumes
        return covariates

    def read_numbers(self, columns: Sequence[Name]) -> Floats:
        table = Table(self.X)
        values = table.read_numbers(table.locate_columns(columns, "columns"))
        return np.where(np.isfinite(values), values, np.nan)

    def count_events(self, time: float) -> int:
        return int(np.count_nonzero(self.outcome.event & (self.outcome.time <= time)))


def check_linear_model(name: str, model: Any) -> None:
    *_, final = iterate_steps(model)
    if not isinstance(final, LinearSurvivalModel):
        raise ValueError(
            f"`{name}` must be a model of sssuperpca that can be saved, such as BaggedSSSuperPCA "
            "or "
            f"CoxNet, or a Pipeline that ends in one; got {type(final).__name__}. `compare` "
            "assesses any other."
        )


def prepare_data(
    X: Any,
    y: SurvArray,
    clinical: list[Name],
    volume: Name | None,
    tau: float | None,
    times: ArrayLike | None,
    time_unit: str | None,
    *,
    follow_up: float = np.inf,
    default_volume: Name | None = None,
) -> AssessmentData:
    """Validate the arguments. `follow_up` is the last time of a frozen model's curves."""
    time_unit = normalize_time_unit("time_unit", time_unit)
    table = Table(X, has_text=True)
    if clinical:
        table.locate_columns(clinical, "clinical columns")
    frame = table.to_frame()
    outcome = align_outcome(y, X)
    if (
        outcome.n_events < 2
        or not outcome.has_comparable_pair()
        or not curves.compute_horizon(outcome)
    ):
        raise ValueError(
            "A report needs at least 2 events, one after time 0, and a patient known to have "
            f"outlived another; y has {outcome.n_events} among {len(outcome):,} patients."
        )
    last_time = find_last_time(outcome)
    first_time = find_first_time(outcome)
    if tau is None:
        tau = curves.compute_horizon(outcome)
    else:
        tau = check_number("tau", tau)
        _check_time_range("tau", np.array([tau]), first_time, last_time, time_unit)
    end = min(tau, follow_up)
    if times is None:
        report_times = np.array([_choose_round_time(outcome, end, time_unit)])
    else:
        report_times = np.unique(check_times(times))
        if len(report_times) > MAX_TIMES:
            raise ValueError(f"`times` takes up to {MAX_TIMES} times; got {len(report_times)}.")
        _check_time_range("times", report_times, first_time, min(last_time, follow_up), time_unit)
    if volume is not None:
        volume_column: Name | None = _check_volume(frame, volume)
    elif default_volume in frame.columns and frame[default_volume].nunique() > 1:
        volume_column = default_volume
    else:
        volume_column = find_volume(table) if default_volume is None else None
    grid = TimeGrid(tau, end, report_times)
    return AssessmentData(
        frame, outcome, clinical, volume_column, volume is not None, grid, time_unit
    )


def is_training_cohort(model: FittedModel, data: AssessmentData) -> bool:
    """Whether the counts, the follow-up and the variables' means are those of the model's fit."""
    formula, facts, outcome = model.final.risk_model_, model.final.training_, data.outcome
    if (facts.patient_count, facts.event_count) != (len(outcome), outcome.n_events):
        return False
    means = formula.inputs.transform(model.transform(data.X)).mean(axis=0)
    is_equal = np.abs(means - formula.center) <= 1e-6 * formula.scale + 1e-12 * np.abs(means)
    return bool(is_equal.all()) and formula.baseline.follow_up == outcome.time.max()


def _check_volume(X: pd.DataFrame, volume: Any) -> Name:
    if not isinstance(volume, str | int | np.integer) or volume not in X.columns:
        similar = [name for name in X.columns if "vol" in str(name).lower()]
        hint = f" Perhaps {format_items(similar, 4)}?" if similar else ""
        raise ValueError(f"`volume` must name a column of X; got {volume!r}.{hint}")
    column = X[volume]
    if column.ndim != 1 or column.dtype.kind not in "iuf" or column.nunique() < 2:
        raise ValueError(f"`volume` must be one column of numbers that vary; {volume!r} is not.")
    return volume if isinstance(volume, str) else int(volume)


def _choose_round_time(outcome: SurvivalTarget, end: float, unit: str | None) -> float:
    """Return a round time near the median of the event times up to `end`."""
    event_times = outcome.time[outcome.event & (outcome.time > 0) & (outcome.time <= end)]
    median = float(np.median(event_times)) if len(event_times) else end
    for scale in (curves.YEAR_LENGTHS.get(unit or "", np.inf), 10 ** np.floor(np.log10(median))):
        candidates = ROUND_MULTIPLES * scale
        distance = np.where(candidates <= end, np.abs(np.log(candidates / median)), np.inf)
        if distance.min() <= np.log(2):
            return float(f"{candidates[distance.argmin()]:.6g}")
    return median


def find_first_time(outcome: SurvivalTarget) -> float:
    """Return the first event time above 0."""
    return float(outcome.time[outcome.event & (outcome.time > 0)].min(initial=np.inf))


def find_last_time(outcome: SurvivalTarget) -> float:
    """Return the last time to which a fifth of patients could be followed."""
    supported = (
        curves.estimate_censoring_curve(outcome).evaluate_before(outcome.time)
        >= curves.MIN_UNCENSORED_FRACTION
    )
    return max(float(outcome.time[supported].max()), curves.compute_horizon(outcome))


def _check_time_range(
    name: str, values: Floats, first_time: float, last_time: float, unit: str | None
) -> None:
    if values[0] < first_time or values[-1] > last_time:
        raise ValueError(
            f"`{name}` must be from {first_time:g}, the first event, to {last_time:g}, beyond "
            "which "
            f"there is too little follow-up, in {unit or 'the unit of the follow-up times'}; got "
            f"{format_items(values)}."
        )
