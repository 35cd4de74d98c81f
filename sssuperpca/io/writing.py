"""CSV files that a spreadsheet cannot mistake for formulas."""

import os
import re
from typing import Any

import pandas as pd

from sssuperpca._utils.files import write_atomically

# A string that already begins with apostrophes gains one more, so that reading can always undo it.
FORMULA_PATTERN = re.compile(r"'*\s*(?!-[\d.]+(?:[eE][+-]?\d+)?\Z)[=+\-@]")


def escape_csv_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and FORMULA_PATTERN.match(value) else value


def unescape_csv_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA_PATTERN.match(text) else text


def write_csv(
    table: pd.DataFrame, path: str | os.PathLike[str], *, index: bool | None = None
) -> None:
    """Write a table as UTF-8 CSV, atomically, with every digit of its numbers.

    A string that a spreadsheet would evaluate as a formula, such as `=1+1`, gains a leading
    apostrophe, which `read_cohort` removes.

    Parameters
    ----------
    table : DataFrame
        The table to write.
    path : path
        The file to create or replace.
    index : bool, optional
        Whether to write the index. By default it is written unless it only numbers the rows.

    Returns
    -------
    None
    """
    if index is None:
        index = any(table.index.names) or not pd.api.types.is_integer_dtype(table.index)
    escaped = table.reset_index(allow_duplicates=True) if index else table.copy(deep=False)
    for k, dtype in enumerate(escaped.dtypes):
        if dtype.kind not in "biufmM":
            escaped.isetitem(k, escaped.iloc[:, k].astype(object).map(escape_csv_formula))
    escaped.columns = [escape_csv_formula(str(name)) for name in escaped.columns]
    with write_atomically(path) as temporary_path:
        # With CRLF as the line end, a cell that holds either character is quoted.
        escaped.to_csv(temporary_path, index=False, lineterminator="\r\n")
