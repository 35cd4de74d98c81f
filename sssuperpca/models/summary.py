"""A model's summary, kept as data and rendered as text or HTML."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from textwrap import fill

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from sssuperpca._utils.types import Floats, Mask, Name

MAX_SHOWN_ROWS = 30
Z_95 = float(ndtri(0.975))


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """The summary of a fitted model. It prints as text, and renders as HTML in a notebook.

    Parameters
    ----------
    title : str
        The name of the model.
    facts : dict of str
        Formatted values, by label.
    tables : dict of DataFrame
        Tables, by caption.
    notes : list of str
        Paragraphs that interpret them.
    """

    title: str
    facts: dict[str, str] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __repr__(self) -> str:
        width = max(map(len, self.facts), default=0)
        facts = [f"  {label:<{width}}  {value}" for label, value in self.facts.items()]
        tables = [
            f"{caption}\n{table.to_string(float_format=_format_float)}"
            for caption, table in self._list_shown_tables()
        ]
        notes = [fill(note, 100, break_on_hyphens=False) for note in self.notes]
        return "\n\n".join(["\n".join([self.title, *facts]), *tables, *notes])

    def _repr_html_(self) -> str:
        facts = "".join(
            f'<tr><th style="text-align:left">{escape(label)}</th>'
            f'<td style="text-align:left">{escape(value)}</td></tr>'
            for label, value in self.facts.items()
        )
        with pd.option_context("display.max_colwidth", None):
            tables = "".join(
                f"<h5>{escape(caption)}</h5>{table.to_html(float_format=_format_float, border=0)}"
                for caption, table in self._list_shown_tables()
            )
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        # The classes stop a notebook from reading a name such as $a_b$ as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><h4>{escape(self.title)}</h4>'
            f"<table>{facts}</table>{tables}{notes}</div>"
        )

    def _list_shown_tables(self) -> list[tuple[str, pd.DataFrame]]:
        shown = []
        for caption, table in self.tables.items():
            is_truncated = len(table) > MAX_SHOWN_ROWS
            suffix = f" (first {MAX_SHOWN_ROWS} of {len(table):,})" if is_truncated else ""
            if len(table):
                shown.append((caption + suffix, table.head(MAX_SHOWN_ROWS)))
        return shown


def tabulate_hazard_ratios(
    names: Sequence[Name], coef: Floats, errors: Floats, diverging: Mask | None = None
) -> pd.DataFrame:
    """Tabulate hazard ratios with Wald statistics; a `diverging` row has only `coef`."""
    with np.errstate(over="ignore"):
        columns = {
            "coef": coef,
            "se": errors,
            "hazard_ratio": np.exp(coef),
            "lower_95": np.exp(coef - Z_95 * errors),
            "upper_95": np.exp(coef + Z_95 * errors),
            "p": 2 * ndtr(-np.abs(coef / errors)),
        }
    table = pd.DataFrame(columns, index=pd.Index(names))
    if diverging is not None:
        table.iloc[diverging, 1:] = np.nan
    return table


def tabulate_coefficients(names: Sequence[Name], coef: Floats, scale: Floats) -> pd.DataFrame:
    """Tabulate the nonzero coefficients, the largest per standard deviation first."""
    used = np.flatnonzero(coef)
    used = used[np.argsort(-np.abs(coef * scale)[used], kind="stable")]
    columns = {"coef": coef[used], "per_sd": (coef * scale)[used]}
    return pd.DataFrame(columns, index=[names[k] for k in used.tolist()])


def _format_float(value: float) -> str:
    return f"{value:.4g}"
