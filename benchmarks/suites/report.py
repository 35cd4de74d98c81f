"""The whole `fit` command beside mboost, and the verdicts on real cohorts."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.cohorts import load_real_cohort, simulate_paper_size_cohort
from benchmarks.harness import TimingComparison, build_timing_table
from sssuperpca import report
from sssuperpca._utils.resampling import draw_half_samples, make_rng
from sssuperpca.models import catalog

Tables = Iterator[tuple[str, pd.DataFrame]]

TIMED_STEP_COUNTS = (50, 350)
STEPS_PER_HALF_SAMPLE = 2_500
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"
)


def run() -> Tables:
    yield from run_command()
    yield from run_cohorts()


def run_command() -> Tables:
    job = "`sssuperpca fit` on lung1: start-up, 31 fits, signatures, tests and report"
    reference = (
        f"mboost, two half-samples of 205 x 10,343 ({STEPS_PER_HALF_SAMPLE:,} steps each, "
        f"scaled up from {TIMED_STEP_COUNTS[1] - TIMED_STEP_COUNTS[0]})"
    )
    yield (
        "report_command",
        build_timing_table(
            [TimingComparison(job, reference, _time_mboost_half_samples(), _time_fit_command())]
        ),
    )


def _time_mboost_half_samples() -> float:
    """Only mboost's steps count: its set-up cancels in the difference of two runs."""
    from parity.bridge import time_r

    X, y = simulate_paper_size_cohort()
    half = draw_half_samples(y["event"], 1, make_rng(0))[0].astype(float)
    code = """mboost::glmboost(X, y, weights = w, center = TRUE, family = mboost::Cindex(),
        control = mboost::boost_control(mstop = steps, nu = 0.1))"""
    short_seconds, long_seconds = (
        time_r(code, result="0", seconds=0.1, X=X, y=y, w=half, steps=steps)[0]
        for steps in TIMED_STEP_COUNTS
    )
    return (
        (long_seconds - short_seconds)
        / (TIMED_STEP_COUNTS[1] - TIMED_STEP_COUNTS[0])
        * 2
        * STEPS_PER_HALF_SAMPLE
    )


def _time_fit_command() -> float:
    if "SSSUPERPCA_DATA" not in os.environ:
        raise SystemExit("Set SSSUPERPCA_DATA to the directory that contains the cohort lung1.")
    data = Path(os.environ["SSSUPERPCA_DATA"], "lung1")
    with TemporaryDirectory() as directory:
        arguments = [
            data / "features.csv.gz",
            "--outcomes",
            data / "outcomes.csv",
            "--out",
            directory,
        ]
        options = ["--clinical", "age,sex,stage", "--jobs", "1"]
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "sssuperpca", "fit", *arguments, *options],
            env=os.environ | SINGLE_THREAD_ENVIRONMENT,
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - start


def run_cohorts() -> Tables:
    lung1 = load_real_cohort("lung1")
    hn1 = load_real_cohort("hn1")
    clinical = ["age", "sex", "stage"]
    X = lung1.X.join(lung1.clinical[clinical])
    adjusted = report.of_fit(catalog.make("bagged", clinical=clinical, random_state=0), X, lung1.y)
    plain = report.of_fit(catalog.make("bagged", random_state=0), lung1.X, lung1.y)
    reports = {
        "lung1 with age, sex and stage, cross-validated": adjusted,
        "lung1, features alone, cross-validated": plain,
        "that model on hn1": report.of_validation(plain.model, hn1.X, hn1.y),
    }
    rows = [
        {"cohort": name, "verdict": result.lead.headline}
        | {label: f"{c} ({interval})" for label, c, interval in result.lead.tiles}
        for name, result in reports.items()
    ]
    yield "report_cohorts", pd.DataFrame(rows)
