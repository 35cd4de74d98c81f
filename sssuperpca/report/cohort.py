"""The section on the patients and columns of the analysis. It names no patient."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from sssuperpca.io.cohort import Account, Flow
from sssuperpca.models.development import Characteristic
from sssuperpca.report.context import ReportContext
from sssuperpca.report.formatting import (
    MISSING,
    format_count,
    format_list,
    format_measurement,
    format_numbers,
)
from sssuperpca.report.page import Block, Section, Table

MAX_SHOWN_MISSING = 8
MAX_SHOWN_CHARACTERISTICS = 60


def check_account(account: Any, X: Any = None) -> None:
    if not isinstance(account, Account | None):
        raise ValueError(f"`account` must be a cohort's account; got {type(account).__name__}.")
    if account is not None and X is not None and account.patients.kept != len(X):
        raise ValueError(
            f"`account` is of {account.patients.kept:,} patients, but X has {len(X):,} rows."
        )


def build_cohort_section(context: ReportContext, feature_counts: dict[str, int]) -> Section:
    """`feature_counts` are the features at each stage after reading."""
    assessment, data = context.assessment, context.data
    blocks = describe_flow(context.account, len(data.X), len(data.features), feature_counts)
    # The reader's account has already listed them.
    if context.account is None and (groups := assessment.duplicates.different_outcome):
        patients = format_count(sum(map(len, groups)), "patient")
        blocks.append(
            f"Identical features but different outcomes: {patients}, in "
            f"{format_count(len(groups), 'group')}."
        )
    if assessment.is_cross_validated:
        blocks.append(tabulate_characteristics(context))
    return Section(
        "Patients and features", [*blocks, *_describe_missing(context)], is_appendix=True
    )


def describe_flow(
    account: Account | None, patient_count: int, feature_count: int, later_counts: dict[str, int]
) -> list[Block]:
    rows = [
        *(_list_exclusions(account.patients, "Patients", has_examples=False) if account else []),
        ("Patients analysed", patient_count),
        *(_list_exclusions(account.columns, "Columns", has_examples=True) if account else []),
        ("Features", feature_count),
        *later_counts.items(),
    ]
    table = pd.DataFrame(rows, columns=["step", "count"])
    shown = pd.DataFrame({"Step": table["step"], "Number": format_numbers(table["count"], ",d")})
    blocks: list[Block] = [Table("flow", table, "Patient and feature flow.", shown, len(rows))]
    if account and account.files:
        blocks.insert(
            0, {f"{role.capitalize()} file": name for role, name in account.files.items()}
        )
    if account and account.public_notes:
        blocks.append(" ".join(account.public_notes))
    return blocks


def _list_exclusions(flow: Flow, noun: str, *, has_examples: bool) -> Iterator[tuple[str, int]]:
    if flow.left_out:
        yield f"{noun} in the files", flow.found
    for reason, names in flow.left_out.items():
        examples = f" ({format_list(names, 2)})" if has_examples else ""
        yield f"{noun} left out: {reason}{examples}", len(names)


def tabulate_characteristics(context: ReportContext) -> Table:
    """Describe the patients; in a validation, beside the training cohort if the model has it."""
    assessment = context.assessment
    cohorts = {"Value": assessment.characteristics}
    training = assessment.fitted.development.characteristics
    if training and not assessment.is_cross_validated:
        cohorts = {"Training": training, "Validation": assessment.characteristics}
    keys = [(row.kind, row.column, row.level) for rows in cohorts.values() for row in rows]
    columns = list(dict.fromkeys(column for _, column, _ in keys))
    ordered = sorted(
        dict.fromkeys(keys), key=lambda key: (columns.index(key[1]), key[0] == "missing")
    )
    table = pd.DataFrame(
        {"Characteristic": [_name_characteristic(context, *key) for key in ordered]}
    )
    for heading, rows in cohorts.items():
        texts = {(row.kind, row.column, row.level): _format_values(context, row) for row in rows}
        known_columns = {row.column for row in rows}
        table[heading] = [
            texts.get(key, "0" if key[0] != "quartiles" and key[1] in known_columns else MISSING)
            for key in ordered
        ]
    return Table("characteristics", table, "The patients.", table, MAX_SHOWN_CHARACTERISTICS)


def _name_characteristic(
    context: ReportContext, kind: str, column: str | None, level: str | None
) -> str:
    label = context.get_label(column or "")
    names = {
        "patients": "Patients",
        "events": "Events",
        "follow_up": "Median follow-up (reverse Kaplan-Meier)",
        "level": f"{label}: {level}",
        "missing": f"{label}: missing",
        "quartiles": f"{label}, median (quartiles)",
    }
    return names[kind]


def _format_values(context: ReportContext, row: Characteristic) -> str:
    if row.kind == "patients":
        return f"{row.values[0]:,.0f}"
    if row.kind == "follow_up":
        return context.format_time(row.values[0]) if row.values else "not reached"
    if row.kind == "quartiles":
        lower, median, upper = map(format_measurement, row.values)
        return f"{median} ({lower} to {upper})"
    return f"{row.values[0]:,.0f} ({row.values[1]:.1%})"


def _describe_missing(context: ReportContext) -> list[Block]:
    is_missing = context.assessment.missing_values
    counts = is_missing.sum().sort_values(ascending=False, kind="stable")
    counts = counts[counts > 0]
    table = pd.DataFrame({"column": counts.index, "missing": counts.to_numpy()})
    if not len(table):
        return ["No value is missing.", Table("missing", table)]
    text = (
        f"Missing data: {format_count(counts.sum(), 'value')}, in "
        f"{format_count(len(counts), 'column')} and "
        f"{format_count(is_missing.any(axis=1).sum(), 'patient')}. Where the score needs one, it "
        "takes the "
        "median or the most common category of the patients that it was fitted to, or the level "
        "for missing values if a category has one."
    )
    shown = {
        "Column": context.get_labels(counts.index),
        "Missing": [f"{count:,} ({count / len(is_missing):.1%})" for count in counts],
    }
    return [
        text,
        Table("missing", table, "Missing values.", pd.DataFrame(shown), MAX_SHOWN_MISSING),
    ]
