"""The options that several commands share. Each has the name of its Python argument."""

import csv
import json
import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import click

import sssuperpca
from sssuperpca.models import catalog

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _parse_list(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> list[str]:
    """A,B or the option repeated. An item with a comma goes in double quotes, as in CSV."""
    rows = csv.reader((value.replace("\n", " ") for value in values), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def _parse_times(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> Any:
    times = [click.FLOAT(item, option, context) for item in _parse_list(context, option, values)]
    if not all(0 <= time < math.inf for time in times):
        raise click.BadParameter("each time must be a finite number, 0 or more.")
    return list(dict.fromkeys(times)) or None


def _parse_assignments(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> Any:
    settings: dict[str, Any] = {}
    for name, separator, text in (value.partition("=") for value in values):
        if not separator or name in settings:
            raise click.BadParameter("give each setting once, as NAME=VALUE.")
        try:
            settings[name] = json.loads(
                {"True": "true", "False": "false", "None": "null"}.get(text, text)
            )
        except ValueError:
            settings[name] = text
    return settings


def _parse_labels(
    _context: click.Context, _option: click.Parameter, values: tuple[str, ...]
) -> dict[str, str]:
    labels = {name: text for name, _, text in (value.partition("=") for value in values)}
    if len(labels) < len(values) or not all(labels.values()):
        raise click.BadParameter("give each column once, as COL=TEXT.")
    return labels


def _parse_figure_formats(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> list[str]:
    choice = click.Choice(["svg", "pdf", "png"], case_sensitive=False)
    return [choice(item, option, context) for item in _parse_list(context, option, values)]


def make_option(
    flag: str, metavar: str | None, help_text: str, *names: str, **attributes: Any
) -> Decorator:
    """A flag if there is no `metavar`, and a list if that ends in ",..."."""
    if metavar is None:
        attributes["is_flag"] = True
    elif metavar.endswith(",..."):
        attributes = {"multiple": True, "callback": _parse_list} | attributes
    return click.option(
        flag, *names, metavar=metavar, help=help_text, show_default=True, **attributes
    )


def _compose_decorators(*decorators: Decorator) -> Decorator:
    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def make_output_options(metavar: str, help_text: str) -> Decorator:
    return _compose_decorators(
        make_option("--out", metavar, help_text, required=True, type=click.Path(path_type=Path)),
        make_option("--force", None, "Replace earlier results. No other file is touched."),
        make_option("--quiet", None, "Print only warnings and errors."),
    )


report_output_options = make_output_options(
    "DIR", "The directory for the report, its tables and its figures."
)
seed_option = make_option(
    "--seed",
    "N",
    "The same seed gives the same result.",
    "random_state",
    default=0,
    type=click.IntRange(0, 2**32 - 1),
)
jobs_option = make_option("--jobs", "N", "Cores to use; -1 is all.", "n_jobs", default=-1)
times_option = make_option(
    "--times",
    "T,...",
    "Times at which to give survival, in the unit of the data.",
    callback=_parse_times,
)
time_unit_option = make_option("--time-unit", "TEXT", "The unit of the follow-up times.")
allow_mismatch_option = make_option(
    "--allow-mismatch", None, "Proceed although a column is empty or seems to be in another unit."
)
assessment_options = _compose_decorators(
    make_option("--volume", "COL", "The tumour volume, if its name does not show it."),
    make_option(
        "--tau",
        "T",
        "The horizon of Uno's C and the Brier score, in the unit of the data.",
        type=float,
    ),
    times_option,
    time_unit_option,
    make_option("--display-unit", "UNIT", "Show times in days, weeks, months or years."),
    make_option("--endpoint", "TEXT", "The outcome's name, such as 'Overall survival'."),
    make_option(
        "--label",
        "COL=TEXT",
        "A column's display name.",
        "labels",
        multiple=True,
        callback=_parse_labels,
    ),
)
ASSESSMENT_OPTION_NAMES = (
    "volume",
    "tau",
    "times",
    "time_unit",
    "display_unit",
    "endpoint",
    "labels",
)
figure_format_option = make_option(
    "--figure-format",
    "FORMAT,...",
    "Also write each figure as pdf, or png at 600 dpi.",
    "figure_formats",
    callback=_parse_figure_formats,
)
outcome_options = _compose_decorators(
    make_option(
        "--outcomes",
        "TABLE",
        "The table of outcomes, if they are not in FEATURES.",
        type=EXISTING_FILE,
    ),
    make_option(
        "--time", "COL,...", "Follow-up time: the first of these that is filled.  [default: time]"
    ),
    make_option("--event", "COL", "Status: 0/1, yes/no or dead/alive.  [default: event]"),
    make_option(
        "--event-value", "V,...", "The status values that are events; others are censored."
    ),
    make_option("--start", "COL", "The date on which follow-up began, in place of --time."),
    make_option(
        "--end", "COL,...", "The date on which it ended: the first of these that is filled."
    ),
    make_option("--date-format", "FORMAT", "Such as %d/%m/%Y."),
    make_option("--drop-incomplete", None, "Leave out patients who lack a time or a status."),
)
column_options = _compose_decorators(
    make_option("--clinical", "COL,...", "Clinical columns, which are always in the model."),
    make_option(
        "--categorical", "COL,...", "Clinical columns to take as categories, even if numeric."
    ),
    make_option("--drop", "COL,...", "Columns that are not features; * is a wildcard."),
    make_option(
        "--keep", "COL,...", "Columns to use although they look like metadata or an outcome."
    ),
)
file_options = _compose_decorators(
    make_option("--id", "COL", "The patient id, if its name does not show it."),
    make_option("--outcome-id", "COL", "The id in the outcome table, if it is named otherwise."),
    make_option("--id-pattern", "REGEX", r"The patient within a longer id, such as '^LUNG1-\d+'."),
    make_option(
        "--where", "CONDITION", "Keep only rows such as 'ROI=GTV-1' or 'age>=18'.", multiple=True
    ),
    make_option(
        "--combine", "METHOD", "One row from a patient's several: largest, weighted, mean, first."
    ),
    make_option("--combine-by", "COL", "The lesion size, for largest and weighted."),
    make_option("--missing", "CODE,...", "Further codes for a missing value, such as -999."),
    make_option("--features-in-rows", None, "FEATURES has a column for each patient."),
    make_option("--sheet", "NAME", "The sheet of FEATURES, in a workbook with several."),
    make_option("--outcome-sheet", "NAME", "The same for the outcome table."),
    make_option(
        "--hidden", "METHOD", "A workbook's hidden rows, columns and sheets: include or exclude."
    ),
    make_option("--header-row", "N", "The row of column names in FEATURES, from 1.", type=int),
    make_option("--outcome-header-row", "N", "The same for the outcome table.", type=int),
    make_option(
        "--decimal", "MARK", "The decimal mark, . or , where numbers such as 1,234 hide it."
    ),
    make_option("--delimiter", "CHAR", "The separator, if not a comma, semicolon, tab or bar."),
    make_option("--encoding", "NAME", "The encoding, in place of the one detected."),
)
MODEL_OPTIONS = {
    "cutoff": ("--cutoff", float, "The selection frequency at which a feature is stable."),
    "pfer": ("--pfer", float, "The bound on the expected number of false selections."),
    "q": ("--q", int, "The features, or groups, chosen in each half-sample."),
    "n_pairs": ("--pairs", int, "Pairs of half-samples."),
    "n_subgroups": ("--subgroups", int, "For sssuperpca: subgroups of features."),
    "min_features": (
        "--min-features",
        int,
        "For sssuperpca: pad the selection to this size; 0 as published.",
    ),
    "screen": ("--screen", int, "For HDSI: how many features pass a univariate Cox screen."),
}
model_options = _compose_decorators(
    *(
        make_option(flag, "N" if kind is int else "X", text, name, type=kind)
        for name, (flag, kind, text) in MODEL_OPTIONS.items()
    ),
    make_option(
        "--set",
        "NAME=VALUE",
        "Any other parameter of the model's Python class.",
        "extra_parameters",
        multiple=True,
        callback=_parse_assignments,
    ),
)


def pop_model_parameters(arguments: dict[str, Any]) -> dict[str, Any]:
    """Remove the model's settings from a command's arguments, which leaves the reader's."""
    extra_parameters = arguments.pop("extra_parameters")
    named = {name: value for name in MODEL_OPTIONS if (value := arguments.pop(name)) is not None}
    for name in extra_parameters:
        if name in named or name in ("clinical", "random_state", "n_jobs", "verbose"):
            replacement = "`quiet`" if name == "verbose" else f"`{name}`"
            raise ValueError(f"--set cannot change {name!r} here; {replacement} does that.")
    return named | extra_parameters


def select_read_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """The reader's options that the user gave, so that a model's own can fill in the rest."""
    return {name: value for name, value in arguments.items() if value not in (None, [], ())}


def format_model_list(*, saved_only: bool) -> str:
    rows = [
        f"  {name:<22} {spec.description}" + (f" (extra: {spec.extra})" if spec.extra else "")
        for name, spec in catalog.MODELS.items()
        if spec.can_save or not saved_only
    ]
    return "\n".join(["\b", "Models:", *rows])


def resolve_time_unit(cohort: Any, requested: str | None) -> str | None:
    if cohort.time_unit and requested not in (None, cohort.time_unit):
        raise ValueError(f"Times from dates are in days, so `time_unit` cannot be {requested!r}.")
    return cohort.time_unit or requested


def get_clinical_columns(arguments: dict[str, Any]) -> list[str] | None:
    """The columns of --clinical and --categorical, without duplicates."""
    return list(dict.fromkeys(arguments["clinical"] + arguments["categorical"])) or None


def configure_input_checks(allow_mismatch: bool) -> AbstractContextManager[None]:
    return sssuperpca.allow_input_mismatch() if allow_mismatch else nullcontext()
