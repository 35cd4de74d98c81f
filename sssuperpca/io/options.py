"""The reader's options and errors."""

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sssuperpca._utils.validation import check_choice, check_flag, check_integer, format_items

COMBINE_METHODS = ("largest", "weighted", "mean", "first")
LIST_OPTIONS = (
    "clinical",
    "categorical",
    "time",
    "end",
    "event_value",
    "where",
    "drop",
    "keep",
    "missing",
)


class ReadError(ValueError):
    """A file cannot be read safely. The message names the cause and, in backticks, the option.

    Parameters
    ----------
    message : str
        The cause, and how to resolve it.
    options : mapping, optional
        The keywords that the message proposes, if any. `where` and `drop` add to those given.
    """

    def __init__(self, message: str, options: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.options = dict(options or {})


class BiasedExclusionError(ReadError):
    """Excluded patients are almost all of one status."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keywords of `read_cohort`. Each is an option of the command line too, with hyphens.

    Parameters
    ----------
    id, outcome_id : str
        The id column of the feature table, and of the outcome table if it is named otherwise.
        A column with a usual name, such as "PatientID", is found without them.
    id_pattern : str
        A regular expression that finds the patient in a longer id: its group, or all it matches.
    time : str or list of str
        The column of follow-up time. Of several, the first with a value counts for each patient.
    event : str
        The status column.
    event_value : list
        The values of `event` that are events. Any other is censoring.
    start : str
        The column of dates on which follow-up began, in place of `time`.
    end : list of str
        The columns of dates on which it ended. The first with a value counts for each patient.
    date_format : str
        As for `strptime`, such as "%d/%m/%Y".
    drop_incomplete : bool
        Leave out patients who lack either a time or a status, where otherwise reading stops. It
        still stops if they are nearly all of one status.
    clinical, categorical : list of str
        Clinical columns of either table; those in `categorical` are categories even if numeric.
    centre : str
        The column of each patient's centre.
    where : list of str
        Conditions that a row must meet, such as "ROI=GTV-1", with = != ~ !~ < <= > or >=.
    combine : {"largest", "weighted", "mean", "first"}
        How a patient's several rows become one. "first" also resolves rows that conflict in a
        clinical column, but never in the time or the status.
    combine_by : str
        The column of lesion sizes, for "largest" and "weighted".
    drop, keep : list of str
        Columns that are not features, and feature or clinical columns that are used although they
        look like metadata or an outcome. * is a wildcard.
    missing : list
        Further codes for a missing value, such as -999.
    features_in_rows : bool
        Patients are in columns. This is found by itself wherever ids or names show it.
    sheet, outcome_sheet : str
        The sheet of a workbook that has several.
    hidden : {"include", "exclude"}
        Whether to read a workbook's hidden rows, columns and sheets. Without it, they stop reading.
    header_row, outcome_header_row : int
        The row of column names, counting from 1.
    decimal : {".", ","}
        The decimal mark of a file whose numbers, such as 1,234, do not show it.
    delimiter, encoding : str
        In place of those detected.
    """

    id: str | None = None
    outcome_id: str | None = None
    id_pattern: str | None = None
    time: Sequence[str] = ()
    event: str | None = None
    event_value: Sequence[str] = ()
    start: str | None = None
    end: Sequence[str] = ()
    date_format: str | None = None
    drop_incomplete: bool = False
    clinical: Sequence[str] = ()
    categorical: Sequence[str] = ()
    centre: str | None = None
    where: Sequence[str] = ()
    combine: str | None = None
    combine_by: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    missing: Sequence[str] = ()
    features_in_rows: bool = False
    sheet: str | None = None
    outcome_sheet: str | None = None
    hidden: str | None = None
    header_row: int | None = None
    outcome_header_row: int | None = None
    decimal: str | None = None
    delimiter: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name in LIST_OPTIONS:
                is_scalar = isinstance(value, str) or not hasattr(value, "__iter__")
                values = [] if value is None else [value] if is_scalar else value
                object.__setattr__(self, name, list(dict.fromkeys(map(str, values))))
            elif name in ("drop_incomplete", "features_in_rows"):
                check_flag(name, value)
            elif name.endswith("header_row") and value is not None:
                check_integer(name, value, 1)
            elif not isinstance(value, str | None):
                raise ReadError(f"`{name}` must be a string; got {value!r}.")
        self._check_values()
        self._check_combinations()

    @property
    def outcome_columns(self) -> list[str]:
        """The names of the time, status and date columns."""
        return [name for name in (*self.time, self.event, self.start, *self.end) if name]

    def _check_values(self) -> None:
        check_choice("combine", self.combine, (*COMBINE_METHODS, None))
        check_choice("hidden", self.hidden, ("include", "exclude", None))
        check_choice("decimal", self.decimal, (".", ",", None))
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise ReadError(f"`delimiter` must be one character; got {self.delimiter!r}.")
        if (
            self.id_pattern is not None
            and compile_pattern("id_pattern", self.id_pattern).groups > 1
        ):
            raise ReadError("`id_pattern` may have one group in brackets; write others as (?:...).")
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except LookupError:
            raise ReadError(f"`encoding` {self.encoding!r} is not a known encoding.") from None

    def _check_combinations(self) -> None:
        if self.time and (self.start or self.end):
            raise ReadError("Give either `time`, or `start` and `end`; not both.")
        if bool(self.start) != bool(self.end):
            raise ReadError("`start` and `end` go together; one of them is missing.")
        if self.date_format and not self.start:
            raise ReadError("`date_format` applies only with `start` and `end`.")
        if self.combine_by and self.combine not in ("largest", "weighted"):
            raise ReadError("`combine_by` applies only when `combine` is largest or weighted.")
        if overlap := set(self.drop) & set(self.keep):
            raise ReadError(f"Both `drop` and `keep` name {format_items(sorted(overlap))}.")


def compile_pattern(option: str, pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ReadError(
            f"`{option}` has an invalid regular expression, {pattern}: {error}."
        ) from None
