"""Overhead and core utilisation of `compare`, at the paper's data size."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from joblib import cpu_count

from benchmarks.harness import format_duration
from sssuperpca import SSSuperPCA, compare
from sssuperpca.datasets import make_radiomics


def run(n_splits: int = 100) -> Iterator[tuple[str, pd.DataFrame]]:
    cohort = make_radiomics(random_state=0)
    X = cohort.X
    y = cohort.y
    compare(X.iloc[:, :200], y, ["sssuperpca"], 2)  # loads the libraries
    wall, cpu, result = _measure_wall_and_cpu_time(lambda: compare(X, y, ["sssuperpca"], n_splits))

    separate_wall = separate_cpu = 0.0
    for split, n_stable in zip(result.splits, result.scores["n_stable"], strict=True):
        model = SSSuperPCA(random_state=split.seed)
        training_data = (X.iloc[split.train], y[split.train])
        seconds, cpu_seconds, _ = _measure_wall_and_cpu_time(
            lambda model=model, data=training_data: model.fit(*data)
        )
        separate_wall = separate_wall + seconds
        separate_cpu = separate_cpu + cpu_seconds
        assert len(model.stable_features_) == n_stable

    def format_row(job: str, seconds: float, cpu_seconds: float) -> dict[str, str]:
        return {
            "job": job,
            "elapsed": format_duration(seconds),
            "processor time": format_duration(cpu_seconds),
            "cores busy": f"{cpu_seconds / seconds:.2f} of {cpu_count()}",
            "elapsed, relative": f"{seconds / separate_wall:.2f}",
            "processor time, relative": f"{cpu_seconds / separate_cpu:.2f}",
        }

    rows = [
        format_row(f"{n_splits} separate fits", separate_wall, separate_cpu),
        format_row(f"`compare`, {n_splits} splits", wall, cpu),
    ]
    yield "compare-throughput", pd.DataFrame(rows)


def _measure_wall_and_cpu_time(call: Callable[[], Any]) -> tuple[float, float, Any]:
    wall = time.perf_counter()
    cpu = time.process_time()
    result = call()
    return time.perf_counter() - wall, time.process_time() - cpu, result
