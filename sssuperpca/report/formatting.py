"""Numbers and names as they stand in a report."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

MISSING = "\N{EN DASH}"


def format_number(value: float, spec: str = ".3f") -> str:
    return MISSING if np.isnan(value) else format(value, spec)


def format_measurement(value: float) -> str:
    """A measurement in any unit: three digits, or all of those before the point."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def format_range(lower: float, upper: float, spec: str = ".3f") -> str:
    return "no interval" if np.isnan([lower, upper]).any() else f"{lower:{spec}} to {upper:{spec}}"


def format_estimate(row: Iterable[float], spec: str = ".3f", prefix: str = "") -> str:
    """An estimate and its limits, as "0.612 (0.570 to 0.654)"."""
    estimate, lower, upper = row
    if np.isnan(estimate):
        return MISSING
    return f"{estimate:{spec}} ({prefix * (not np.isnan(lower))}{format_range(lower, upper, spec)})"


def format_estimates(table: pd.DataFrame, name: str, spec: str = ".3f") -> list[str]:
    """The columns NAME, NAME_lower and NAME_upper as text."""
    rows = table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy()
    return [format_estimate(row, spec) for row in rows]


def format_numbers(values: Iterable[float], spec: str = ".3f") -> list[str]:
    return [format_number(value, spec) for value in values]


def format_p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else format_number(p)


def format_p_phrase(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def format_permutation_p(p: float) -> str:
    """Format a permutation p-value, which is never 0, with two significant digits."""
    return f"p = {np.format_float_positional(p, 2, fractional=False, trim='-')}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Sequence[Any], limit: int = 8) -> str:
    """The first few, as "a, b and c"."""
    names = [str(item) for item in items[:limit]]
    names += [f"{len(items) - limit:,} more"] * (len(items) > limit)
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def insert_break_points(text: Any) -> Markup:
    """Escaped text, in which a long name may wrap after an underscore, or between its words."""
    joints = r"(?<=_)(?=[^_])|(?<=[a-z]{3})(?=[A-Z][a-z]+[A-Z])"
    return Markup("<wbr>").join(re.split(joints, str(text)))
