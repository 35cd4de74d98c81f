"""adelie's lasso path, timed in a separate interpreter: it has no build for Python 3.13+."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import time_call

ADELIE_PYTHON = Path(__file__).parents[1] / ".venv-adelie/bin/python"


def time_adelie(X, y, alphas):
    with tempfile.TemporaryDirectory() as directory:
        exchange_path = Path(directory, "exchange.npz")
        np.savez(exchange_path, X=X, y=y, alphas=alphas)
        subprocess.run([ADELIE_PYTHON, "-W", "ignore", "-m", __name__, exchange_path], check=True)
        with np.load(exchange_path) as result:
            return float(result["seconds"]), result["coefs"]


def fit_path(X, y, alphas):
    import adelie

    outcome = adelie.glm.cox(np.zeros(len(y)), y["time"].copy(), y["event"].astype(float))
    options = {"intercept": False, "progress_bar": False}
    return adelie.grpnet(X, outcome, lmda_path=alphas, **options).betas.toarray()


def run_worker(exchange_path):
    with np.load(exchange_path) as inputs:
        X = inputs["X"]
        y = inputs["y"]
        alphas = inputs["alphas"]
    fit_path(np.asfortranarray(X[:, :5]), y, alphas[:2])  # Importing adelie is not counted.
    seconds, coefs = time_call(lambda: fit_path(X, y, alphas))
    np.savez(exchange_path, seconds=seconds, coefs=coefs)


if __name__ == "__main__":
    run_worker(sys.argv[1])
