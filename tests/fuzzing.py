"""Corrupt tables. Each must give a result, or an error that names its cause.

The tests run a few seeds; `benchmarks/run files:fuzz` runs for minutes.
"""

import io
import random
import traceback
import warnings
import zipfile
from collections import Counter
from contextlib import contextmanager

import numpy as np

from sssuperpca.io import ReadError, read_cohort
from tests.files import (
    CLINICAL,
    VARIATIONS,
    format_csv,
    format_rows,
    make_tables,
    replace_time_with_dates,
    write_file,
)

PIECES = [*b"\",;\t\n\r\0\x1f\xff'-.e(j", *b"0123456789"]
CELLS = ["", "NA", "x", "-1", "1e999", "1e308", "-0", "1,234", "1.234,5", "(1+1j)", "=1", "Total"]
CELLS += ["id", "time", "001", "001_b", "2020-02-30", "99999", "9" * 400, "\u0663", "\n", "yes"]
OPTIONS = [
    {"combine": "mean"},
    {"combine": "weighted", "combine_by": "volume"},
    {"id_pattern": r"\d\d"},
    {"where": "age>60"},
    {"categorical": "age"},
    {"centre": "site"},
    {"drop_incomplete": True},
    {"features_in_rows": True},
    {"decimal": ","},
    {"header_row": 2},
    {"missing": ["x", "1"]},
    {"event_value": "1"},
    {"hidden": "exclude"},
    {"id": ""},
]


def is_read_error(error):
    """Whether it is a ReadError that wraps no bug: a built-in exception from the package's code.

    Compiled parsers add no frame, so their exceptions are recognised by their own types.
    """
    if not isinstance(error, ReadError):
        return False
    while error := error.__cause__ or error.__context__:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        is_internal = frames and frames[-1].f_globals.get("__name__", "").startswith("sssuperpca")
        is_builtin = type(error).__module__ == "builtins" and not isinstance(error, UnicodeError)
        if is_internal and is_builtin:
            return False
    return True


@contextmanager
def _count_outcome(counts, seed):
    """Any other error, and any warning from arithmetic, ends the run and names the seed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            warnings.simplefilter("error", RuntimeWarning)
            yield
        counts["result"] += 1
    except Exception as error:
        if not is_read_error(error):
            error.add_note(f"The seed was {seed}.")
            raise
        counts["clear error"] += 1


def _corrupt_bytes(content, rng):
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(data) + 1)
        source = rng.randrange(len(data) + 1)
        replacement = rng.choice(
            [[], [rng.choice(PIECES)], [rng.randrange(256)], data[source : source + 40]]
        )
        data[start : start + rng.choice([0, 1, 1, 1, 30, 10**6])] = replacement
    return bytes(data)


def _corrupt_cells(table, rng):
    rows = format_rows(table)
    for _ in range(rng.choice([1, 1, 2, 5])):
        column = rng.randrange(len(rows[0]))
        cell = rng.choice(CELLS)
        for row in rng.choice([[rng.choice(rows)], [rng.choice(rows)], rows[1:]]):
            row[column] = cell
    return format_csv(rows[: rng.choice([2, 3, 99, 99, 99])], delimiter=rng.choice(",;\t"))


def _corrupt_archive_member(content, rng):
    """Corrupt a workbook's XML under a valid checksum, so that the change reaches its parser."""
    source = zipfile.ZipFile(io.BytesIO(content))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in source.namelist():
            data = source.read(name)
            is_sheet = name.endswith(("sheet1.xml", "content.xml"))
            archive.writestr(name, _corrupt_bytes(data, rng) if is_sheet else data)
    return buffer.getvalue()


def fuzz_reader(directory, seeds):
    counts = Counter()
    tables = make_tables()
    dated = replace_time_with_dates(tables[1], lambda day: day.strftime("%d/%m/%Y"))
    clean_paths = [write_file(directory, f"clean-{k}.csv", table) for k, table in enumerate(tables)]
    samples = [
        [
            write_file(directory, "sample", transform(table)).read_bytes()
            for transform in kind.values()
        ]
        for table in tables
        for kind in VARIATIONS.values()
    ]
    for seed in seeds:
        rng = random.Random(seed)
        paths = list(clean_paths)
        options = {"clinical": CLINICAL}
        table_index = rng.randrange(2)
        if rng.random() < 0.6:
            kind = samples[table_index * len(VARIATIONS) + rng.randrange(len(VARIATIONS))]
            content = rng.choice(kind)
            is_member_corrupted = content.startswith(b"PK") and rng.random() < 0.7
            content = (_corrupt_archive_member if is_member_corrupted else _corrupt_bytes)(
                content, rng
            )
        elif table_index and rng.random() < 0.3:
            content = _corrupt_cells(dated, rng)
            options = {"start": "start", "end": "end"}
        else:
            content = _corrupt_cells(tables[table_index], rng)
        paths[table_index] = write_file(directory, "corrupt.csv", content)
        for extra in rng.sample(OPTIONS, rng.choice([0, 0, 1, 2])):
            options |= extra
        with _count_outcome(counts, seed):
            cohort = read_cohort(*paths, **options)
            assert len(cohort.X) == len(cohort.y) == cohort.account.patients.kept
            assert cohort.X.index.is_unique
            assert not np.isinf(cohort.X.select_dtypes("number").to_numpy()).any()
            assert repr(cohort)
    return counts
