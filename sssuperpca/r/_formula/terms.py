"""R model formulas: formulaic expands the terms; columns are encoded and named as in R."""

import re
from dataclasses import dataclass
from itertools import product
from keyword import iskeyword
from typing import Any

import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.transforms.contrasts import PolyContrasts

from sssuperpca._utils.types import Floats
from sssuperpca._utils.validation import (
    check_memory,
    convert_to_floats,
    format_items,
    raise_for_invalid_rows,
)
from sssuperpca.preprocessing.categories import convert_to_categorical, encode_indicators
from sssuperpca.r._formula.expressions import (
    TOKEN_PATTERN,
    convert_to_python_operators,
    evaluate_expression,
    format_as_r,
)

INTERCEPT = "(Intercept)"
KEYWORD_ESCAPE_SUFFIX = ".not.a.keyword"
Term = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Terms:
    """Right-hand side of a formula, with the factor levels of the training data."""

    terms: list[Term]
    intercept: bool
    factors: dict[str, pd.CategoricalDtype]

    def build_matrix(self, data: pd.DataFrame) -> tuple[Floats, list[str]]:
        """Return R's model matrix for `data`, and its column names."""
        data = _check_data(data)
        numeric_terms = _find_numeric_columns(data).intersection(
            term[0] for term in self.terms if len(term) == 1
        )
        names = [INTERCEPT] if self.intercept else []
        numeric_indices = {}
        encoded_columns = {}
        for term, fully_coded in zip(self.terms, self._find_fully_coded_factors(), strict=True):
            if len(term) == 1 and term[0] in numeric_terms and term[0] not in self.factors:
                numeric_indices[term[0]] = len(names)
                names.append(term[0])
                continue
            encoded_variables = [
                self._encode_variable(variable, data, variable in fully_coded) for variable in term
            ]
            for combination in product(
                *(columns.items() for columns in reversed(encoded_variables))
            ):
                labels, values = zip(*reversed(combination), strict=True)
                encoded_columns[len(names)] = np.prod(values, axis=0)
                names.append(":".join(labels))
        matrix = np.ones((len(data), len(names)), order="F")
        matrix[:, list(numeric_indices.values())] = convert_to_floats(
            "data", data[list(numeric_indices)]
        )
        for index, column in encoded_columns.items():
            matrix[:, index] = column
        return matrix, names

    def _find_fully_coded_factors(self) -> list[set[str]]:
        """Return, for each term, the factors whose first level no earlier term spans."""
        fully_coded: list[set[str]] = []
        needs_constant = not self.intercept
        for index, term in enumerate(self.terms):
            factors = [variable for variable in term if variable in self.factors]
            fully_coded.append(
                {
                    factor
                    for factor in factors
                    if (other_variables := set(term) - {factor})
                    and not any(map(other_variables.issubset, self.terms[:index]))
                }
            )
            if factors and needs_constant:
                fully_coded[-1].add(factors[0])
                needs_constant = False
        return fully_coded

    def _encode_variable(
        self, variable: str, data: pd.DataFrame, fully_coded: bool
    ) -> dict[str, Floats]:
        values = evaluate_expression(variable, data)
        if variable not in self.factors:
            return {variable: convert_to_floats(repr(variable), values)}
        factor = self.factors[variable]
        values = pd.Series(values)
        raise_for_invalid_rows(values.isna().to_numpy(), f"{variable!r} is missing")
        codes = factor.categories.get_indexer(values.astype(object))
        if (codes < 0).any():
            raise ValueError(
                f"{variable!r} has new levels: {format_items(values[codes < 0].unique())}."
            )
        check_memory(16 * len(codes) * len(factor.categories), f"A column for each {variable!r}")
        if factor.ordered and not fully_coded:
            n_levels = len(factor.categories)
            coding = PolyContrasts().get_coding_matrix(range(n_levels)).to_numpy()
            labels = [".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, n_levels))]
            return {variable + k: c[codes] for k, c in zip(labels, coding.T, strict=False)}
        level_codes = range(0 if fully_coded else 1, len(factor.categories))
        levels = factor.categories.tolist()
        names = [variable + _format_level(levels[code]) for code in level_codes]
        return dict(zip(names, encode_indicators(codes, level_codes).T, strict=True))


def parse_formula(formula: str, data: Any, *, drop_unused: bool = True) -> tuple[Any, Terms]:
    """Return the response (None if the left-hand side is empty) and the terms."""
    data = _check_data(data)
    left, tilde, right = formula.partition("~")
    if not tilde or "~" in right:
        raise ValueError(f"A formula has one ~, as in 'Surv(time, event) ~ .'; got {formula!r}.")
    response_variables = {
        quoted or bare for _, quoted, bare, call in TOKEN_PATTERN.findall(left) if not call
    }
    terms, intercept = _expand_terms(
        right, [name for name in data.columns if name not in response_variables]
    )
    numeric = _find_numeric_columns(data)
    factors = {}
    for variable in dict.fromkeys(
        variable for term in terms for variable in term if variable not in numeric
    ):
        values = pd.Series(evaluate_expression(variable, data))
        if values.dtype.kind not in "iuf":
            factors[variable] = _infer_factor_dtype(variable, values, drop_unused)
    response = evaluate_expression(left.strip(), data) if left.strip() else None
    return response, Terms(terms, intercept, factors)


def _expand_terms(right: str, available: list[str]) -> tuple[list[Term], bool]:
    """Return the terms in R's order (by degree), and whether there is an intercept."""
    if "%in%" in TOKEN_PATTERN.sub(lambda token: token[3] or "", right):
        raise ValueError("A formula does not support %in%; write a:b, or b/a.")
    # formulaic parses calls as Python, where dotted names and keywords are not identifiers.
    right = convert_to_python_operators(TOKEN_PATTERN.sub(_quote_name, right))
    available = [name + KEYWORD_ESCAPE_SUFFIX if iskeyword(name) else name for name in available]
    parser = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE)
    try:
        parsed = parser.get_terms(right, context={"__formulaic_variables_available__": available})
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"Cannot read the formula: {error}") from None
    terms = [tuple(map(_format_variable_name, term.factors)) for term in parsed.root if term.degree]
    rank = {
        name: index
        for index, name in enumerate(dict.fromkeys(variable for term in terms for variable in term))
    }
    sorted_terms = [tuple(sorted(term, key=rank.__getitem__)) for term in terms]
    return sorted(sorted_terms, key=len), len(terms) < len(parsed.root)


def _quote_name(token: re.Match[str]) -> str:
    name = token[3] or ""
    if iskeyword(token[2] or name):
        return f"`{token[2] or name}{KEYWORD_ESCAPE_SUFFIX}`"
    return f"`{name}`" if "." in name and name != "." and not token[4] else token[0]


def _format_variable_name(factor: Any) -> str:
    expression = factor.expr.replace(KEYWORD_ESCAPE_SUFFIX, "")
    return expression if factor.eval_method.value == "lookup" else format_as_r(expression)


def _infer_factor_dtype(variable: str, values: pd.Series, drop_unused: bool) -> pd.CategoricalDtype:
    if values.dtype.kind == "b":
        return pd.CategoricalDtype([False, True])
    if values.dtype.kind != "O":
        raise ValueError(f"{variable!r} holds {values.dtype}; make it numeric or a category.")
    factor = convert_to_categorical(values)
    factor = factor.remove_unused_categories() if drop_unused else factor
    if len(factor.categories) < 2:
        raise ValueError(f"{variable!r} is a factor with one level; leave it out of the formula.")
    return factor.dtype


def _format_level(level: Any) -> str:
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    return f"{level:.15g}" if isinstance(level, float) else str(level)


def _find_numeric_columns(data: pd.DataFrame) -> set[str]:
    column_dtypes = zip(data.columns.tolist(), data.dtypes.tolist(), strict=True)
    return {name for name, dtype in column_dtypes if dtype.kind in "iuf"}


def _check_data(data: Any) -> pd.DataFrame:
    if not isinstance(data, pd.DataFrame | dict):
        raise ValueError(f"A formula needs a data frame or a dict; got {type(data).__name__}.")
    frame = pd.DataFrame(data)
    if frame.columns.inferred_type != "string":
        frame = frame.set_axis(frame.columns.map(str), axis=1)
    if frame.columns.has_duplicates:
        duplicates = frame.columns[frame.columns.duplicated()]
        raise ValueError(f"The data have more than one column named {format_items(duplicates)}.")
    return frame
