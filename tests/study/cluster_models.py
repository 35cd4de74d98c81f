"""Models that worker processes can import, which log or kill the process that fits them."""

import os
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from sssuperpca import CoxNet
from tests.cohorts import make_cohort


def make_table():
    X, y = make_cohort(0, 80, 10)
    return pd.DataFrame(X).add_prefix("x"), y


def log_process(name):
    """Append the process id to a file in LOG_DIRECTORY, and return the number of entries."""
    path = Path(os.environ["LOG_DIRECTORY"], name)
    with path.open("a") as file:
        print(os.getpid(), file=file)
    return len(path.read_text().split())


class FitLoggingCoxNet(CoxNet):
    """Logs each fit. Given a file `kill-N`, one fit from the N-th on kills its own process."""

    def fit(self, X, y):
        for count in range(log_process("fits") + 1):
            with suppress(FileNotFoundError):
                Path(os.environ["LOG_DIRECTORY"], f"kill-{count}").unlink()
                psutil.Process().kill()
        return super().fit(X, y)


class UnpickleCountingModel:
    """Logs each process that unpickles it."""

    def __reduce__(self):
        return unpickle_model, ()

    def __deepcopy__(self, memo):
        return self

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X["x0"]


def unpickle_model():
    log_process("unpickled")
    return UnpickleCountingModel()
