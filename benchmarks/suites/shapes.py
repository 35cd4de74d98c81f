"""Every model and interface on shapes that nothing was tuned to, with growth and peak memory."""

import multiprocessing
import resource
import subprocess
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

import sssuperpca as s
from benchmarks.cohorts import SHAPES, simulate_cohort
from benchmarks.harness import format_duration
from benchmarks.timing import time_call
from sssuperpca import r

MAX_MEMORY_BYTES = 8 * 10**9
GROWTH_STEP_COUNT = 1000
GROWTH_SHAPES = [(n, 100) for n in (200, 2_000, 20_000, 200_000)]
GROWTH_SHAPES += [(200, p) for p in (1_000, 10_000, 100_000)]
MODELS = {
    "`ComponentwiseBoosting`": s.ComponentwiseBoosting,
    "`SSSuperPCA`": partial(s.SSSuperPCA, random_state=0),
    "`BaggedSSSuperPCA`": partial(s.BaggedSSSuperPCA, random_state=0),
    "`SupervisedPCA`": partial(s.SupervisedPCA, random_state=0),
    "`CoxNet`, lasso": partial(s.CoxNet, random_state=0),
    "`CoxNet`, ridge": partial(s.CoxNet, 0.0, random_state=0),
    "`HDSI(screen=25)`": partial(s.HDSI, screen=25, random_state=0),
}


def run():
    for part in (run_estimators, run_forms, run_growth, run_memory):
        yield from part()


def tabulate_by_shape(measure_shape, label):
    table = pd.DataFrame({f"{n:,} x {p:,}": measure_shape(n, p) for n, p in SHAPES})
    return table.rename_axis(label).reset_index()


def time_and_format(call, *arguments):
    with warnings.catch_warnings(action="ignore", category=s.FitWarning):
        return format_duration(time_call(partial(call, *arguments), 0.2)[0])


def run_estimators():
    def measure_shape(n, p):
        cohorts = [simulate_cohort(n, p, correlated) for correlated in (False, True)]
        return {
            name: ", ".join(time_and_format(make_model().fit, *cohort) for cohort in cohorts)
            for name, make_model in MODELS.items()
        }

    yield "shapes-estimators", tabulate_by_shape(measure_shape, "fit, on two threads")


def run_forms():
    """Cox boosting is the shortest fit, so any cost of checking and copying shows most."""

    def measure_shape(n, p):
        X, y = simulate_cohort(n, p, correlated=True)
        frame = pd.DataFrame(X).add_prefix("x")
        model = s.ComponentwiseBoosting("cox")
        tables = {"rows contiguous": X, "columns contiguous": np.asfortranarray(X)}
        tables |= {"float32": X.astype(np.float32), "a data frame": frame}
        times = {name: time_and_format(model.fit, table, y) for name, table in tables.items()}
        return times | {
            "`predict`": time_and_format(model.predict, frame),
            "`r.glmboost`": time_and_format(partial(r.glmboost, family=r.CoxPH()), frame, y),
            "`sssuperpca fit --model univariate-boosting --no-report`": time_fit_command(frame, y),
        }

    yield "shapes-forms", tabulate_by_shape(measure_shape, "100 steps of Cox boosting")


def time_fit_command(frame, y):
    with TemporaryDirectory() as directory:
        path = Path(directory, "cohort.csv")
        table = pd.concat([pd.DataFrame(y), frame], axis=1).rename(index="P{}".format)
        rows = (",".join(map(str, row)) for row in table.itertuples(name=None))
        path.write_text("\n".join([",".join(["id", *table.columns]), *rows]))
        options = f"--model univariate-boosting --no-report --quiet --force --out {directory}/run"
        call = [sys.executable, "-m", "sssuperpca", "fit", path, *options.split()]
        return time_and_format(subprocess.check_call, call)


def run_growth():
    rows = []
    for n, p in GROWTH_SHAPES:
        model = s.ComponentwiseBoosting(n_steps=GROWTH_STEP_COUNT)
        steps = [
            time_call(partial(model.fit, *simulate_cohort(n, p, correlated)))[0] / GROWTH_STEP_COUNT
            for correlated in (False, True)
        ]
        rows.append([f"{n:,}", f"{p:,}", *map(format_duration, steps)])
    columns = ["patients", "features", "independent", "correlated"]
    yield "shapes-growth", pd.DataFrame(rows, columns=columns)


def run_memory():
    def measure_shape(n, p):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            seconds, peak = process.submit(fit_with_memory_limit, n, p).result()
        size = 8 * n * p / 1e6
        return {
            "time": format_duration(seconds),
            "the table, MB": f"{size:,.1f}",
            "peak, MB": f"{peak / 1e6:,.0f}",
            "4 tables + 100 MB": f"{4 * size + 100:,.0f}",
        }

    yield "shapes-memory", tabulate_by_shape(measure_shape, "")


def fit_with_memory_limit(n, p):
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    model = s.BaggedSSSuperPCA(random_state=0, n_jobs=2)
    model.fit(*simulate_cohort(60, 30, correlated=True))
    X, y = simulate_cohort(n, p, correlated=True)
    # Linux's record of the peak would otherwise include the parent's.
    Path("/proc/self/clear_refs").write_text("5")
    before = psutil.Process().memory_info().rss
    seconds = time_call(lambda: model.fit(X, y), 1e-9)[0]
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return seconds, 1024 * int(peak) - before
