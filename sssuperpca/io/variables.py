"""Assemble X: the features, and then the clinical columns."""

from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Indices
from sssuperpca._utils.validation import format_items
from sssuperpca.io.clinical import (
    NON_NUMERIC_ADVICE,
    check_absence_labels,
    read_categories,
    read_clinical,
    read_numeric,
)
from sssuperpca.io.columns import find_feature_candidates, match_clinical_names, match_columns
from sssuperpca.io.features import Matrix, read_matrix
from sssuperpca.io.input_schema import InputSchema
from sssuperpca.io.options import ReadError
from sssuperpca.io.patients import Column
from sssuperpca.io.tables import Tables

MAX_CHECKED_COUNT_COLUMNS = 50


def list_clinical_names(tables: Tables, schema: InputSchema | None) -> list[str]:
    """Return the columns that are read by name from either table. Raise if any is absent."""
    options = tables.options
    requested = dict.fromkeys(options.clinical, "clinical")
    requested |= dict.fromkeys(options.categorical, "categorical")
    if schema:
        requested |= {name: "clinical" for name in schema.clinical if name in schema.columns}
        for name in schema.reference_columns:
            if not tables.has_column(name):
                tables.account.add_diagnostic("absent_reference_column", column=name)
            elif name in schema.clinical or not tables.features.sheet.has_column(name):
                requested.setdefault(name, "clinical")
    centre = {} if options.centre is None else {options.centre: "centre"}
    if message := tables.describe_absent_columns(requested | centre):
        raise ReadError(message)
    columns = [tables.get_column(name) for name in requested]
    if len({(column.patients, column.index) for column in columns}) < len(columns):
        raise ReadError(f"`clinical` names one column in two spellings: {format_items(requested)}.")
    return list(requested)


def read_variables(tables: Tables, clinical: list[str], schema: InputSchema | None) -> pd.DataFrame:
    """Return X. Patients without feature values leave `tables.ids`."""
    options = tables.options
    account = tables.account
    sheet = tables.features.sheet
    kept = match_columns(sheet, options.keep, "keep", clinical)
    columns = find_feature_candidates(
        sheet, tables.reserved_columns, kept, options, account.columns
    )
    names_by_index: dict[int, str] = {}
    if schema is None:
        matrix = read_matrix(tables, columns)
    else:
        required = _locate_features(tables, [k for k in schema.columns if k not in clinical])
        optional = {
            index: name
            for name in schema.reference_columns
            if name not in clinical and (index := sheet.find_column(name)) is not None
        }
        names_by_index = optional | required
        columns = np.union1d(columns, np.array(list(names_by_index), dtype=np.intp))
        matrix = read_matrix(tables, columns, np.array(list(required), np.intp), list(optional))
    tables.ids = matrix.ids

    names = [names_by_index.get(k) or sheet.columns[k] for k in matrix.columns.tolist()]
    X = pd.DataFrame(matrix.values, pd.Index(matrix.ids, name="id"), names, copy=False)
    account.patients.kept, account.columns.kept = X.shape
    counts = np.isnan(matrix.values).sum(axis=0)
    account.missing = {names[k]: int(counts[k]) for k in np.flatnonzero(counts).tolist()}
    if schema is None:
        _check_count_features(tables, matrix, np.flatnonzero(counts))
    problems = []
    for name in clinical:
        try:
            X[name] = _read_clinical(tables.get_column(name), name, tables, schema)
        except ReadError as error:
            problems.append(str(error))
        else:
            account.missing |= {name: count} if (count := int(X[name].isna().sum())) else {}
    if problems:
        raise ReadError("\n".join(problems))
    kept_names = {names[k] for k in np.flatnonzero(np.isin(matrix.columns, list(kept))).tolist()}
    kept_names |= {name for item in options.keep for name in match_clinical_names(clinical, item)}
    X.attrs["keep"] = [name for name in (*names, *clinical) if name in kept_names]
    return X


def _check_count_features(tables: Tables, matrix: Matrix, incomplete: Indices) -> None:
    """Raise if "None" is among counts from 1, in the columns `incomplete` of `matrix`."""
    values = matrix.values[:, incomplete]
    starts_at_one = np.fmin.reduce(values, axis=0) == 1
    is_integer = ~(values[:, starts_at_one] % 1 > 0).any(axis=0)
    for index in incomplete[starts_at_one][is_integer][:MAX_CHECKED_COUNT_COLUMNS].tolist():
        column = Column(tables.features, int(matrix.columns[index]), matrix.ids)
        check_absence_labels(column, matrix.values[:, index], NON_NUMERIC_ADVICE)


def _read_clinical(column: Column, name: str, tables: Tables, schema: InputSchema | None) -> Any:
    categories = schema.get_categories(name) if schema else None
    if categories is None:
        return read_clinical(column, name in tables.options.categorical, tables.account)
    if categories:
        return read_categories(column, tables.account, categories)
    return read_numeric(
        column, "The model takes it as a number: correct it, or declare it `missing`."
    )


def _locate_features(tables: Tables, names: list[str]) -> dict[int, str]:
    """Map column indices to the model's features. One column never serves two of them."""
    sheet = tables.features.sheet
    indices = {name: sheet.find_column(name) for name in names}
    exact = {k: name for name, k in indices.items() if k is not None and sheet.columns[k] == name}
    located = {k: name for name, k in indices.items() if k is not None} | exact
    if absent := [name for name, k in indices.items() if k is None or located[k] != name]:
        raise ReadError(
            f"{sheet.name} lacks {len(absent):,} of the {len(names):,} features that the model "
            f"uses: {format_items(absent)}. {sheet.suggest_columns(absent[0])}"
        )
    if respelled := [(sheet.columns[k], name) for k, name in located.items() if k not in exact]:
        tables.account.add_diagnostic(
            "respelled_columns", count=len(respelled), pairs=respelled[:2]
        )
    return located
