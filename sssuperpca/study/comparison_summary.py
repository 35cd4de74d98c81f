"""The printed summary of a `Comparison`, which imports this module."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca.models.summary import Summary
from sssuperpca.study.scoring import MEASURES

MAX_SHOWN_FEATURES = 5
DECIMALS = {"uno_c": 3, "brier": 3, "logrank": 2, "logrank_z": 2}


def summarize_comparison(result: Any) -> Summary:
    facts = {
        "Patients": f"{result.n_patients:,}, with {result.n_events:,} events",
        "Features": f"{result.n_features:,}",
        "Clinical": ", ".join(map(str, result.clinical)),
        "Splits": result.design,
        "Horizon": f"{result.tau:g}",
        "Seed": "" if result.seed is None else str(result.seed),
    }
    frequent = result.stability[result.stability["frequency"] > 0]
    tables = {
        "Means on the test patients (95% intervals)": _format_intervals(result.means, ""),
        f"Paired differences: each model less {result.reference}": _format_intervals(
            result.differences(), "+"
        ),
        "Uno's C in each centre (95% intervals)": _format_centres(result),
        "Fits": _tabulate_fits(result),
        "Most often stable (fraction of splits)": (
            frequent.groupby("model", sort=False).head(MAX_SHOWN_FEATURES).set_index("model")
        ).rename_axis(None),
        "Failures": _count_messages(result, "error"),
        "Warnings": _count_messages(result, "warning").groupby(level=0, sort=False).head(1),
    }
    return Summary(
        "Comparison of survival models",
        {label: value for label, value in facts.items() if value},
        {caption: table for caption, table in tables.items() if len(table)},
        _list_notes(result),
    )


def _format_centres(result: Any) -> pd.DataFrame:
    if result.resampled is None:
        return pd.DataFrame()
    cells: dict[str, dict[str, str]] = {}
    for row in result.by_centre().query("measure == 'uno_c'").itertuples():
        text = _format_interval(row.estimate, row.lower, row.upper, ".3f")
        cells.setdefault(row.model, {})[f"{row.centre} ({row.events} events)"] = text
    return pd.DataFrame(cells)


def _tabulate_fits(result: Any) -> pd.DataFrame:
    fits = result.scores.groupby("model", sort=False)
    failed = fits["error"].count()
    columns = {
        "scored": fits["uno_c"].count(),
        "no comparable pair": fits.size() - fits["uno_c"].count() - failed,
        "failed": failed,
        "warned": fits["warning"].count(),
        "mean stable features": fits["n_stable"]
        .mean()
        .map(lambda mean: _format_number(mean, ".1f")),
        "seconds per fit": fits["seconds"].mean().map(lambda mean: _format_number(mean, ".3g")),
    }
    return pd.DataFrame(columns).rename_axis(None)


def _count_messages(result: Any, column: str) -> pd.DataFrame:
    """Count each model's messages, the most frequent first."""
    counts = Counter(result.scores[["model", column]].dropna().itertuples(index=False))
    rows = [(label, count, text) for (label, text), count in counts.most_common()]
    return pd.DataFrame(rows, columns=["", "splits", column]).set_index("").rename_axis(None)


def _list_notes(result: Any) -> list[str]:
    notes = [
        "A higher C and a lower Brier score are better. The log-rank statistic compares test "
        "patients above and below the median training risk; its z is negative where the "
        "high-risk group did better.",
        "Each interval is for one model, and allows for the patients that splits share "
        "(Nadeau and Bengio)."
        if result.resampled is None
        else "Each centre's interval is from the bootstrap of its patients. The means weight "
        "the centres by a random-effects model.",
    ]
    if len(result.failures):
        notes.append(
            "A mean leaves out the splits on which its model failed. A paired difference uses "
            "the splits on which both models have a score."
        )
    no_curves = result.by_split("brier").isna().all() & result.by_split("uno_c").notna().any()
    if no_curves.any():
        labels = ", ".join(no_curves.index[no_curves])
        notes.append(f"There is no Brier score for {labels}, which lacks predict_survival.")
    return notes


def _format_intervals(intervals: pd.DataFrame, sign: str) -> pd.DataFrame:
    cells: dict[str, dict[str, str]] = {}
    for row in intervals.itertuples():
        spec = f"{sign}.{DECIMALS[row.measure]}f"
        text = _format_interval(row.mean, row.lower, row.upper, spec)
        cells.setdefault(MEASURES[row.measure], {})[row.model] = text
    return pd.DataFrame(cells)


def _format_interval(estimate: float, lower: float, upper: float, spec: str) -> str:
    limits = "" if np.isnan(lower) else f" ({lower:{spec}} to {upper:{spec}})"
    return _format_number(estimate, spec) + limits


def _format_number(value: float, spec: str) -> str:
    return "-" if np.isnan(value) else format(value, spec)
