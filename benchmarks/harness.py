"""Formatting, printing and recording of benchmark tables."""

import json
import platform
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from sssuperpca._kernels import get_active_isa

RESULTS_DIRECTORY = Path(__file__).parent / "results"


def format_duration(seconds: float) -> str:
    for unit, size in (("min", 60), ("s", 1), ("ms", 1e-3)):
        if seconds >= size * (2 if unit == "min" else 1):
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def format_speedup(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.2f}x"


@dataclass(frozen=True)
class TimingComparison:
    """Durations of one job for a reference implementation and for sssuperpca, in the same run."""

    job: str
    reference: str
    reference_seconds: float
    actual_seconds: float

    difference: float | None = None
    """The maximum difference between the two results, if they can be compared."""
    tolerance: float = 0.0

    def format_row(self) -> dict[str, str]:
        if self.difference is not None and not self.difference <= self.tolerance:
            raise AssertionError(f"{self.job}: the results differ by {self.difference:g}")
        ratio = self.reference_seconds / self.actual_seconds
        return {
            "job": self.job,
            "reference": self.reference,
            "reference time": format_duration(self.reference_seconds),
            "sssuperpca time": format_duration(self.actual_seconds),
            "ratio": format_speedup(ratio),
            "difference": "" if self.difference is None else f"{self.difference:.0e}",
        }


def build_timing_table(comparisons: list[TimingComparison]) -> pd.DataFrame:
    return pd.DataFrame([comparison.format_row() for comparison in comparisons])


def format_markdown_table(columns: list[str], rows: list[list[Any]]) -> str:
    lines = [columns, ["---"] * len(columns), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def describe_hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    processor = model[1] if model else platform.processor()
    return f"{processor}, {psutil.cpu_count()} cores, {get_active_isa()}, {platform.system()}"


def report_table(name: str, table: pd.DataFrame, record: bool) -> None:
    """Print a table of formatted values; with `record`, also save it for the docs."""
    content = table.fillna("").astype(str).to_dict("split", index=False)
    print(f"\n{name}\n\n{format_markdown_table(content['columns'], content['data'])}", flush=True)
    if record:
        text = json.dumps({"hardware": describe_hardware(), **content}, ensure_ascii=False)
        (RESULTS_DIRECTORY / f"{name}.json").write_text(
            text.replace("], [", "],\n[") + "\n", "utf-8"
        )
