"""The README's chart, drawn from the recorded speed table."""

import json
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.harness import RESULTS_DIRECTORY
from sssuperpca.plot.style import BLUE

# Label -> (recorded table, row index).
BARS = {
    "A whole SSSuperPCA fit\nagainst mboost and stabs": ("speed-whole-fit", 0),
    "A C-index boosting step\nagainst mboost": ("speed-boosting", 0),
    "A Cox boosting step\nagainst mboost": ("speed-boosting", 3),
    "Cox scores\nagainst superpc": ("speed-superpc", 0),
    "Threshold cross-validation\nagainst superpc": ("speed-superpc", 2),
    "Univariate Cox fits\nagainst survival": ("speed-survival", 0),
    "Cross-validated lasso Cox\nagainst the fastest of four packages": ("speed-coxnet", 0),
}


def read_ratio(name: str, row: int) -> str:
    table = json.loads((RESULTS_DIRECTORY / f"{name}.json").read_text("utf-8"))
    return table["data"][row][table["columns"].index("ratio")]


def draw_chart(path: Path) -> None:
    ratios = [read_ratio(*location) for location in BARS.values()]
    figure = Figure((7.5, 3.8), layout="constrained")
    ax = figure.subplots()
    lengths = [float(ratio.rstrip("x").replace(",", "")) for ratio in ratios]
    ax.bar_label(ax.barh(list(BARS), lengths, 0.6, color=BLUE), ratios, padding=4)
    ax.set(xscale="log", xlim=(1, 4 * max(lengths)))
    ax.set_xlabel("Times faster, at 205 x 10,343 on one thread (log scale)")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.tick_params("y", labelsize=9, length=0)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.hashsalt": "speed", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
