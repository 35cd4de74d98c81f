"""Read SPSS, Stata and SAS files, in which numeric codes can have value labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import pandas as pd

from sssuperpca.io.cells import convert_to_label
from sssuperpca.io.options import ReadOptions
from sssuperpca.io.records import require_formats_extra, wrap_library_errors

READSTAT_FUNCTIONS = {
    "SPSS": "read_sav",
    "Stata": "read_dta",
    "SAS": "read_sas7bdat",
    "SAS transport": "read_xport",
}


def read_labelled_table(
    stream: IO[bytes], path: Path, format_name: str, options: ReadOptions
) -> pd.DataFrame:
    """Read a file with its labels in place of codes, its dates, and user-missing values as NaN."""
    require_formats_extra(path, format_name)
    import pyreadstat

    read_table = getattr(pyreadstat, READSTAT_FUNCTIONS[format_name])
    with wrap_library_errors(path):
        frame, metadata = read_table(stream, encoding=options.encoding)
    for name, labels in metadata.variable_value_labels.items():
        if name in frame:
            frame[name] = apply_value_labels(frame[name], labels, options.missing)
    return frame


def apply_value_labels(
    codes: pd.Series, labels: Mapping[Any, str], missing: Sequence[str]
) -> pd.Series:
    """Replace each labelled code, so that 999 for "not measured" is never read as a number.

    A code that is in `missing` becomes a missing value, whatever its label.
    """
    replacements = {
        code: None if convert_to_label(str(code)) in missing else label
        for code, label in labels.items()
        if label
    }
    if not codes.isin(list(replacements)).any():
        return codes
    values = [replacements.get(code, code) for code in codes.tolist()]
    return pd.Series(values, codes.index, dtype=object)
