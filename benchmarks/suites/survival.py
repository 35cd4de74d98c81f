"""Univariate Cox fits and concordance, beside R's survival package."""

import numpy as np

from benchmarks.cohorts import simulate_paper_size_cohort
from benchmarks.harness import TimingComparison, build_timing_table
from benchmarks.timing import time_call
from parity.bridge import time_r
from sssuperpca import metrics, univariate_cox
from sssuperpca.datasets.cohort import simulate_exponential_outcome

UNIVARIATE_COX_CODE = """
control <- coxph.control()
vapply(seq_len(ncol(X)), function(j) coxph.fit(
    X[, j, drop = FALSE], y, NULL, NULL, NULL, control, NULL, "efron", NULL, resid = FALSE
)$coefficients, 0)
"""
UNO_C_CODE = """
concordancefit(y, risk, timewt = "n/G2", reverse = TRUE, std.err = FALSE, timefix = FALSE)
"""


def run():
    yield (
        "speed-survival",
        build_timing_table([time_univariate_cox(), time_uno_c(1000), time_uno_c(1_000_000)]),
    )


def time_univariate_cox():
    X, y = simulate_paper_size_cohort()
    seconds, table = time_call(lambda: univariate_cox(X, y))
    reference_seconds, coef = time_r(UNIVARIATE_COX_CODE, X=X, y=y)
    job = "a univariate Cox fit, in a batch of 10,343"
    p = X.shape[1]
    difference = np.abs(table["coef"] - coef).max()
    return TimingComparison(
        job, "`coxph.fit`", reference_seconds / p, seconds / p, difference, 1e-6
    )


def time_uno_c(n):
    rng = np.random.default_rng(0)
    risk = rng.normal(size=n)
    y = simulate_exponential_outcome(risk, 0.35, rng)
    seconds, value = time_call(lambda: metrics.uno_c(y, risk), 2)
    reference_seconds, expected = time_r(
        UNO_C_CODE, result="value$concordance", seconds=2, y=y, risk=risk
    )
    difference = abs(value - expected[0])
    return TimingComparison(
        f"Uno's C, n = {n:,}", "`concordancefit`", reference_seconds, seconds, difference, 1e-12
    )
