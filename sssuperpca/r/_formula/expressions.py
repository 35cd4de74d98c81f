"""Evaluation of formula expressions such as `Surv(time, status == 2)`, without `eval`."""

import ast
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.validation import convert_to_floats, raise_for_invalid_rows
from sssuperpca.preprocessing.categories import convert_to_categorical
from sssuperpca.r._mboost.families import Surv

# A string literal, a name in backticks, or a bare name with the opening parenthesis of a call.
TOKEN_PATTERN = re.compile(
    r"""("[^"]*"|'[^']*')|`([^`]+)`|(?<![\w.])((?:[^\W\d]|\.(?!\d))[\w.]*)(\s*\()?"""
)
R_OPERATOR_PATTERN = re.compile(r"""("[^"]*"|'[^']*'|`[^`]*`)|[&|^]|!(?!=)""")
# These Python operators have the precedence of R's; Python's ^, & and | do not.
R_TO_PYTHON_OPERATORS = {"^": "**", "&": " and ", "|": " or ", "!": " not "}
PYTHON_TO_R_OPERATORS = {" ** ": "^", " / ": "/", " and ": " & ", " or ": " | ", "not ": "!"}
PYTHON_OPERATOR_PATTERN = re.compile(r"""'([^']*)'|`([^`]*)`|"[^"]*"| (?:\*\*|/|and|or) |\bnot """)
CONSTANTS = {"TRUE": True, "FALSE": False}
MATH_FUNCTION_NAMES = ("abs", "exp", "log", "log10", "log1p", "log2", "sqrt")
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": lambda values: values,
    "factor": convert_to_categorical,
    "as.factor": convert_to_categorical,
    "Surv": Surv,
}
ARITHMETIC_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Not: np.logical_not,
}
COMPARISON_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def convert_to_python_operators(expression: str) -> str:
    return R_OPERATOR_PATTERN.sub(
        lambda match: match[1] or R_TO_PYTHON_OPERATORS[match[0]], expression
    )


def format_as_r(expression: str) -> str:
    """Format a Python expression with R's operators, spacing and quotes."""

    def replace_token(token: re.Match[str]) -> str:
        if token[1] is not None and '"' not in token[1]:
            return f'"{token[1]}"'
        if token[2] and token[2].replace(".", "_").isidentifier():
            return token[2]
        return PYTHON_TO_R_OPERATORS.get(token[0], token[0])

    return PYTHON_OPERATOR_PATTERN.sub(replace_token, expression)


def evaluate_expression(expression: str, data: pd.DataFrame) -> Any:
    """Evaluate a column name, or an expression of the columns of `data`."""
    if expression in data.columns:
        return data[expression]
    names: dict[str, str] = {}

    def replace_name(token: re.Match[str]) -> str:
        if token[1]:
            return token[0]
        names[f"_{len(names)}"] = token[2] or token[3]
        return f"_{len(names) - 1}{token[4] or ''}"

    code = convert_to_python_operators(TOKEN_PATTERN.sub(replace_name, expression))
    try:
        tree = ast.parse(code.strip(), mode="eval")
        with np.errstate(all="ignore"):
            return _evaluate_node(tree.body, names, data)
    except (SyntaxError, TypeError) as error:
        raise ValueError(f"Cannot evaluate {expression!r} in the formula: {error}.") from None


def _evaluate_node(tree: ast.expr, names: dict[str, str], data: pd.DataFrame) -> Any:
    def evaluate_child(node: ast.expr) -> Any:
        return _evaluate_node(node, names, data)

    def evaluate_numeric(node: ast.expr) -> Any:
        return convert_to_floats("The arithmetic in a formula", evaluate_child(node))

    match tree:
        case ast.Constant(int() | float() | str() as constant):
            return constant
        case ast.Name(alias):
            return _resolve_name(names[alias], data)
        case ast.BinOp(left, binary_operator, right) if (
            type(binary_operator) in ARITHMETIC_OPERATORS
        ):
            return ARITHMETIC_OPERATORS[type(binary_operator)](
                evaluate_numeric(left), evaluate_numeric(right)
            )
        case ast.UnaryOp(unary_operator, operand) if type(unary_operator) in ARITHMETIC_OPERATORS:
            return ARITHMETIC_OPERATORS[type(unary_operator)](evaluate_numeric(operand))
        case ast.BoolOp(boolean_operator, operands):
            return reduce(
                ARITHMETIC_OPERATORS[type(boolean_operator)], map(evaluate_numeric, operands)
            )
        case ast.Compare(left, [comparison], [right]) if type(comparison) in COMPARISON_OPERATORS:
            return COMPARISON_OPERATORS[type(comparison)](
                evaluate_child(left), evaluate_child(right)
            )
        case ast.Call(ast.Name(alias), [argument], []) if names[alias] in MATH_FUNCTION_NAMES:
            return getattr(np, names[alias])(evaluate_numeric(argument))
        case ast.Call(ast.Name(alias), arguments, keywords) if names[alias] in FUNCTIONS:
            keyword_values = {
                names[keyword.arg or ""]: evaluate_child(keyword.value) for keyword in keywords
            }
            return FUNCTIONS[names[alias]](*map(evaluate_child, arguments), **keyword_values)
        case ast.Call(ast.Name(alias)) if names[alias] not in MATH_FUNCTION_NAMES:
            supported = ", ".join([*FUNCTIONS, *MATH_FUNCTION_NAMES])
            raise ValueError(
                f"A formula does not support {names[alias]}(); choose from {supported}."
            )
    raise TypeError("unsupported syntax")


def _resolve_name(name: str, data: pd.DataFrame) -> Any:
    if name in data.columns:
        # A comparison would turn a missing value into False.
        raise_for_invalid_rows(data[name].isna().to_numpy(), f"{name!r} is missing")
        return data[name]
    if name not in CONSTANTS:
        raise ValueError(f"The formula uses {name!r}, which is not a column of the data.")
    return CONSTANTS[name]
