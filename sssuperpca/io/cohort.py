"""A cohort as read from files, with the account of what was kept and left out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from textwrap import TextWrapper
from typing import Any

import pandas as pd

from sssuperpca._utils.types import SurvArray
from sssuperpca._utils.validation import format_items
from sssuperpca.io.diagnostics import Diagnostic


@dataclass(eq=False)
class Flow:
    """The patients or columns that were kept and excluded.

    Parameters
    ----------
    kept : int
        The number kept.
    left_out : dict of str to list of str
        The excluded names by reason, in the order of the reading steps.
    """

    kept: int = 0
    left_out: dict[str, list[str]] = field(default_factory=dict)

    @property
    def found(self) -> int:
        """The number kept plus the number excluded."""
        return self.kept + sum(map(len, self.left_out.values()))

    def record_exclusion(self, reason: str, names: Iterable[str]) -> None:
        """Add names to `left_out`.

        Parameters
        ----------
        reason : str
            Why they were excluded.
        names : iterable of str
            Patient ids or column names. Nothing is recorded if there are none.

        Returns
        -------
        None
        """
        if names := list(names):
            self.left_out.setdefault(reason, []).extend(names)


@dataclass(eq=False, repr=False)
class Account:
    """What the reader kept and left out, and why. It prints as text.

    Parameters
    ----------
    files : dict
        The name of the file in each role: "features" and, if there is one, "outcomes".
    patients : Flow
        The distinct ids in either table.
    columns : Flow
        The feature table's columns, except the id, outcome, clinical and centre columns.
    missing : dict
        The number of missing values in each column of `X` that has any.
    notes : list of str
        How the files were interpreted: which value is the event, how lesions were combined.
    diagnostics : list of Diagnostic
        The structured form of the reader's notes. Each one's message is added to `notes`.
    """

    files: dict[str, str] = field(default_factory=dict)
    patients: Flow = field(default_factory=Flow)
    columns: Flow = field(default_factory=Flow)
    missing: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def __post_init__(self) -> None:
        messages = [diagnostic.format_message() for diagnostic in self.diagnostics]
        self.notes = [*self.notes, *(message for message in messages if message not in self.notes)]

    @property
    def public_notes(self) -> list[str]:
        """The notes for a report: the reader's have no patient id or filter value."""
        redacted = {d.format_message(): d.format_message(public=True) for d in self.diagnostics}
        return [redacted.get(note, note) for note in self.notes]

    def add_diagnostic(self, code: str, **fields: Any) -> None:
        """Record a `Diagnostic`, and its message as a note.

        Parameters
        ----------
        code : str
            The kind of diagnostic, such as "combined_rows".
        **fields : dict
            The values in its message.

        Returns
        -------
        None
        """
        diagnostic = Diagnostic(code, fields)
        self.diagnostics.append(diagnostic)
        self.notes.append(diagnostic.format_message())

    def to_frame(self) -> pd.DataFrame:
        """List the exclusions.

        Returns
        -------
        DataFrame
            One row for each excluded patient or column: `kind`, `name` and `reason`.
        """
        rows = [
            (kind, name, reason)
            for kind, flow in (("patient", self.patients), ("column", self.columns))
            for reason, names in flow.left_out.items()
            for name in names
        ]
        return pd.DataFrame(rows, columns=["kind", "name", "reason"])

    def __repr__(self) -> str:
        lines = []
        for label, flow in (("Patients", self.patients), ("Features", self.columns)):
            lines.append(f"{label}: {flow.kept:,} kept of {flow.found:,}")
            lines += [
                f"  {len(names):,} left out ({reason}): {format_items(names, 3)}"
                for reason, names in flow.left_out.items()
            ]
        if self.missing:
            total = sum(self.missing.values())
            lines.append(f"Missing values: {total:,}, in {format_items(self.missing, 3)}")
        wrapper = TextWrapper(100, "", "    ", break_long_words=False, break_on_hyphens=False)
        return "\n".join(map(wrapper.fill, lines + self.notes))


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """One row per patient, ready for `fit(cohort.X, cohort.y)`.

    Parameters
    ----------
    X : DataFrame
        Indexed by id: the features as floats, then the clinical columns as floats or categories.
        NaN is missing.
    y : structured array
        The outcome, as `Surv` makes it.
    clinical : list of str
        The columns of `X` that are clinical, for an estimator's `clinical`.
    account : Account
        The patients and columns that were excluded, and why.
    centres : Series or None
        Each patient's centre, if a column was named for it.
    time_unit : str or None
        "days" if the times were computed from dates; otherwise unknown.
    reading : dict
        The options that a model stores. A model whose `reading_` is set to this saves them, and
        they are the defaults when new files are read for it. It always has the endpoint: `time`
        (a name, or a list of several) or `start` and `end`, `event` and `event_value`. Of `where`
        it has only `filtered`, since a condition can hold a patient id.
    """

    X: pd.DataFrame
    y: SurvArray
    clinical: list[str] = field(default_factory=list)
    account: Account = field(default_factory=Account)
    centres: pd.Series | None = None
    time_unit: str | None = None
    reading: dict[str, Any] = field(default_factory=dict)

    @property
    def ids(self) -> list[str]:
        """The patient ids, in the order of the rows."""
        return self.X.index.tolist()

    def __repr__(self) -> str:
        events = int(self.y["event"].sum())
        return f"Cohort of {len(self.y):,} patients, with {events:,} events\n{self.account!r}"
