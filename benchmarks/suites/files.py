"""The reader: its speed beside pandas, the variations of a file that it reads, and fuzzing."""

import itertools
import os
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.cohorts import SHAPES
from benchmarks.harness import TimingComparison, build_timing_table
from benchmarks.timing import time_call
from sssuperpca.io import ReadError, read_cohort
from tests.files import VARIATIONS, matches_reference_cohort, read_variation
from tests.fuzzing import fuzz_reader
from tests.fuzzing_models import fuzz_loader

Tables = Iterator[tuple[str, pd.DataFrame]]


def run() -> Tables:
    yield from run_variations()
    yield from run_speed()


def run_speed() -> Tables:
    """Time `read_cohort`, with all its checks, against `pandas.read_csv`; values must be exact."""
    comparisons = []
    with TemporaryDirectory() as directory:
        path = Path(directory, "cohort.csv")
        for n, p in SHAPES[1:]:
            X = _write_cohort(path, n, p)
            seconds, cohort = time_call(partial(read_cohort, path))
            difference = float(np.abs(cohort.X.to_numpy() - X).max())
            del cohort, X
            job = f"{n:,} x {p:,}, {path.stat().st_size / 1e6:,.0f} MB of CSV"
            reference_seconds = time_call(partial(pd.read_csv, path))[0]
            comparisons.append(
                TimingComparison(
                    job, f"pandas {pd.__version__} read_csv", reference_seconds, seconds, difference
                )
            )
    yield "reading-speed", build_timing_table(comparisons)


def _write_cohort(path: Path, n: int, p: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    with path.open("w") as file:
        print(
            "id", "time", "event", *(f"feature_{index}" for index in range(p)), sep=",", file=file
        )
        for index, row in enumerate(X):
            cells = pa.ListArray.from_arrays([0, p], pa.array(row).cast(pa.string()))
            print(
                f"P{index}",
                rng.random(),
                index % 2,
                pc.binary_join(cells, ",")[0],
                sep=",",
                file=file,
            )
    return X


def run_variations() -> Tables:
    """Count the file variations of one cohort that are read exactly, with default options."""
    verdicts = ["same result", "stops, naming the option", "misread"]
    counts = {kind: Counter(dict.fromkeys(verdicts, 0)) for kind in [*VARIATIONS, "all"]}
    with TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        for kind, changes in VARIATIONS.items():
            for change in changes.values():
                try:
                    same = matches_reference_cohort(read_variation(Path(directory), change))
                    verdict = verdicts[0 if same else 2]
                except ReadError:
                    verdict = verdicts[1]
                counts[kind][verdict] += 1
                counts["all"][verdict] += 1
    rows = [{"kind": kind, "variations": count.total(), **count} for kind, count in counts.items()]
    yield "file-variations", pd.DataFrame(rows)


def run_fuzz() -> Tables:
    """Fuzz each target for FUZZ_SECONDS (default 180); stop at the first unexpected exception."""
    seconds = float(os.environ.get("FUZZ_SECONDS", 180))
    rows = []
    for target, fuzzer in (("table reader", fuzz_reader), ("model loader", fuzz_loader)):
        with TemporaryDirectory() as directory:
            counts = fuzzer(Path(directory), _generate_seeds(seconds))
        rows.append(
            {
                "target": target,
                "seconds": f"{seconds:g}",
                "inputs": f"{counts.total():,}",
                "results": f"{counts['result']:,}",
                "clear errors": f"{counts['clear error']:,}",
            }
        )
    yield "fuzzing", pd.DataFrame(rows)


def _generate_seeds(seconds: float) -> Iterator[int]:
    end = time.process_time() + seconds
    return itertools.takewhile(lambda _: time.process_time() < end, itertools.count())
