"""Repeated trials and their tables, shared by the accuracy benchmarks."""

import os
import re
from pathlib import Path
from typing import Any

import pandas as pd

from sssuperpca import compare
from sssuperpca._utils.parallel import run_tasks
from sssuperpca.study import Comparison


def evaluate_model(
    name: str, X: Any, y: Any, label: str, model: Any, n_splits: int, **options
) -> Comparison:
    """Run `compare` for one model, with checkpoints under SSSUPERPCA_CHECKPOINTS if it is set."""
    root = os.environ.get("SSSUPERPCA_CHECKPOINTS")
    directory = Path(root, re.sub(r"\W+", "-", label), name) if root else None
    return compare(X, y, {label: model}, n_splits, checkpoint=directory, **options)


def average_trials(trial, trial_count):
    return pd.DataFrame(run_tasks(trial, range(trial_count))).astype(float).mean()


def format_table(table, label, digits):
    return table.map(f"{{:.{digits}f}}".format).rename_axis(index=label, columns=None).reset_index()
