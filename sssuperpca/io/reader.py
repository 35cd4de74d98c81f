"""Read cohorts and new patients, for the Python API and the command line."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from sssuperpca._utils.validation import format_items
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.io.clinical import read_categories
from sssuperpca.io.cohort import Account, Cohort
from sssuperpca.io.conflicts import resolve_conflicts
from sssuperpca.io.exclusions import check_exclusion
from sssuperpca.io.id_patterns import check_shared_affixes
from sssuperpca.io.input_schema import InputSchema, collect_remembered_options
from sssuperpca.io.options import ReadError, ReadOptions
from sssuperpca.io.outcomes import check_outcome_columns, read_outcome
from sssuperpca.io.patients import MAX_LISTED_PATIENTS
from sssuperpca.io.samples import check_normal_tissue
from sssuperpca.io.sheet import Sheet, Source
from sssuperpca.io.suggestions import read_with_suggestions
from sssuperpca.io.tables import Tables, join_tables, open_sheets
from sssuperpca.io.variables import list_clinical_names, read_variables
from sssuperpca.preprocessing.duplicates import DuplicatePatientsError, check_duplicate_patients
from sssuperpca.preprocessing.target_leakage import TargetLeakageError, check_target_leakage

OUTCOME_OPTIONS = ("time", "event", "event_value", "start", "end", "date_format", "drop_incomplete")


def read_cohort(
    features: Source, outcomes: Source | None = None, *, model: Any = None, **options: Any
) -> Cohort:
    """Read a cohort: features, outcome and clinical columns, joined by id.

    Parameters
    ----------
    features, outcomes : path or DataFrame
        Delimited text, optionally compressed, xlsx, Parquet or a GEO series matrix; with the extra
        `formats` also xls, ods, SPSS, Stata, SAS and R files. A data frame can be from pandas,
        polars or Arrow. Without `outcomes`, the outcome and clinical columns are in `features`.
    model : fitted estimator or list of fitted estimators, optional
        The model to validate. Its columns are required and read as in training; any other column
        with an invalid value is excluded. The options that it stores are the defaults.
    **options : dict
        See `ReadOptions`. `time` and `event` default to columns of those names.

    Returns
    -------
    Cohort
        One row per patient, and the account of all exclusions.

    Raises
    ------
    ReadError
        A ValueError, wherever a file is invalid or ambiguous. It names the cause, and any options
        that it proposes have been checked against the files.
    """
    schema = None if model is None else InputSchema.from_models(model, with_references=True)
    merged = (schema or InputSchema()).apply_outcome_defaults(options)
    merged.setdefault("event", "event")
    if not (merged.get("start") or merged.get("end") or merged.get("time")):
        merged["time"] = "time"
    read_options = ReadOptions(**merged)
    sheets = open_sheets(features, outcomes, read_options, schema.columns if schema else ())
    # The command line splits a name such as "Survival, days" at its comma.
    time_name = ", ".join(read_options.time)
    if len(read_options.time) > 1 and any(sheet.has_column(time_name) for sheet in sheets):
        read_options = replace(read_options, time=time_name)
    return read_with_suggestions(partial(_build_cohort, sheets, schema), read_options)


def read_features(
    features: Source, outcomes: Source | None = None, *, model: Any, **options: Any
) -> tuple[pd.DataFrame, Account]:
    """Read new patients for `model.predict`.

    No outcome is read, and only invalid values in the model's own columns raise `ReadError`.
    A warning lists every patient who is excluded, other than by `where`.

    Parameters
    ----------
    features : path or DataFrame
        The feature table, in any format that `read_cohort` accepts.
    outcomes : path or DataFrame, optional
        A second table, for clinical columns that `features` lacks.
    model : fitted estimator or list of fitted estimators
        Determines the required columns and the default options.
    **options : dict
        See `ReadOptions`. Options for the outcome do not apply.

    Returns
    -------
    X : DataFrame
        One row per patient, indexed by id.
    account : Account
        The patients and columns that were excluded, and why.
    """
    schema = InputSchema.from_models(model, with_references=False)
    if unused := [f"`{name}`" for name in (*OUTCOME_OPTIONS, "centre") if options.get(name)]:
        raise ReadError(f"{' or '.join(unused)} does not apply where no outcome is read.")
    merged = {k: v for k, v in schema.apply_defaults(options).items() if k not in OUTCOME_OPTIONS}
    read_options = ReadOptions(**merged)
    sheets = open_sheets(features, outcomes, read_options, schema.columns)
    X, tables = read_with_suggestions(partial(_build_features, sheets, schema), read_options)
    for reason, excluded in tables.account.patients.left_out.items():
        if ids := [patient for patient in excluded if patient not in tables.filtered_ids]:
            listed = format_items(ids, MAX_LISTED_PATIENTS)
            warnings.warn(f"Patients who get no prediction ({reason}): {listed}.", stacklevel=2)
    return X, tables.account


def _build_features(
    sheets: Sequence[Sheet], schema: InputSchema, options: ReadOptions
) -> tuple[pd.DataFrame, Tables]:
    tables = join_tables(sheets, options, schema.options, has_outcome=False)
    clinical = list_clinical_names(tables, schema)
    tables.reserve_columns(clinical)
    resolve_conflicts(tables, clinical)
    return read_variables(tables, clinical, schema), tables


def _build_cohort(
    sheets: Sequence[Sheet], schema: InputSchema | None, options: ReadOptions
) -> Cohort:
    tables = join_tables(sheets, options, schema.options if schema else {}, has_outcome=True)
    check_outcome_columns(tables, is_validation=schema is not None)
    clinical = list_clinical_names(tables, schema)
    covariates = [*clinical, *filter(None, [options.centre])]
    tables.reserve_columns([*options.outcome_columns, *covariates])
    resolve_conflicts(tables, covariates)
    y, status = read_outcome(tables)
    for patients in filter(None, (tables.features, tables.outcomes)):
        check_normal_tissue(patients, tables.ids, options)
    ids_with_outcome = pd.Index(tables.ids)
    X = read_variables(tables, clinical, schema)
    y = y[ids_with_outcome.get_indexer(X.index)]
    failed = ids_with_outcome.difference(X.index).tolist()
    check_exclusion(status, tables.ids, failed, "without feature values")
    if tables.options.id_pattern is None and tables.features.id_column is not None:
        check_shared_affixes(tables.ids, y)
    outcome = SurvivalTarget(y["time"], y["event"])
    _check_duplicates(tables, X, outcome, clinical)
    if schema is None:
        _check_leakage(X, outcome, clinical)
    return Cohort(
        X=X,
        y=y,
        clinical=clinical,
        account=tables.account,
        centres=_read_centres(tables),
        time_unit="days" if options.start else None,
        reading=collect_remembered_options(tables, status),
    )


def _read_centres(tables: Tables) -> pd.Series | None:
    if tables.options.centre is None:
        return None
    column = tables.get_column(tables.options.centre)
    centres = read_categories(column, tables.account)
    if centres.isna().any():
        raise ReadError(
            f"The centre is missing in {column.format_location(centres.isna())}. Fill it in, or "
            "leave out those rows with `where`.",
            {"where": [f"{column.name}!="]},
        )
    return pd.Series(centres, pd.Index(tables.ids, name="id"), name=column.name).astype(str)


def _check_duplicates(
    tables: Tables, X: pd.DataFrame, outcome: SurvivalTarget, clinical: list[str]
) -> None:
    try:
        duplicates = check_duplicate_patients(X, outcome, clinical=clinical)
    except DuplicatePatientsError as error:
        copies = [str(patient) for group in error.groups for patient in group[1:]]
        raise ReadError(str(error), tables.features.suggest_exclusion(copies)) from None
    if groups := [tuple(tables.ids[k] for k in rows) for rows in duplicates.different_outcome]:
        count = sum(map(len, groups))
        tables.account.add_diagnostic("identical_features", count=count, groups=groups)


def _check_leakage(X: pd.DataFrame, outcome: SurvivalTarget, clinical: list[str]) -> None:
    try:
        check_target_leakage(X, outcome, keep=X.attrs["keep"])
    except TargetLeakageError as error:
        names = list(dict.fromkeys(str(finding.column) for finding in error.findings))
        are_features = set(names).isdisjoint(clinical)
        raise ReadError(str(error), {"drop": names} if are_features else None) from None
