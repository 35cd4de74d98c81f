"""The ports of mboost and stabs in sssuperpca.r, against the R packages."""

import warnings

import numpy as np
import pandas as pd

from benchmarks.cohorts import simulate_paper_size_cohort
from benchmarks.harness import TimingComparison, build_timing_table
from benchmarks.timing import time_call
from parity.bridge import time_r
from parity.reference import compute_max_difference
from sssuperpca import FitWarning, r
from sssuperpca.core.selection.error_bounds import compute_r_concave_tail
from tests.cohorts import make_cohort

TIMING_SECONDS = 0.3
NAME_COLUMNS_CODE = "colnames(X) <- paste0('V', seq_len(ncol(X)))"
ONE_STEP_CODE = "control = boost_control(1)"


def run():
    yield from run_fits()
    yield from run_resampling()
    yield from run_methods()


def time_against_r(job, call, code, *, extract=np.asarray, tolerance=1e-9, **r_options):
    actual_seconds, result = time_call(call, TIMING_SECONDS)
    seconds, expected = time_r(code, seconds=TIMING_SECONDS, **r_options)
    difference = compute_max_difference(extract(result), expected)
    return TimingComparison(job, "R", seconds, actual_seconds, difference, tolerance)


def run_fits():
    X, y = simulate_paper_size_cohort()
    y = r.Surv(365 * y["time"], y["event"])
    comparisons = [time_cindex_glmboost(X, y), time_glmboost(X, y, "CoxPH", 1000)]
    comparisons += [time_glmboost(X, y, family, 100) for family in ("CoxPH", "Gaussian")]
    comparisons += [
        time_glmboost(X, y, name, 100, tolerance=1e-3)
        for name in ("Weibull", "Loglog", "Lognormal")
    ]
    data = pd.DataFrame(X[:, :3000]).add_prefix("x").assign(time=y["time"], event=y["event"])
    formula = "Surv(time, event) ~ ."
    comparisons.append(
        time_against_r(
            "`glmboost`, CoxPH, 100 steps, a formula on 205 x 3,000",
            lambda: r.glmboost(formula, data, family=r.CoxPH()),
            f"glmboost({formula}, d, family = CoxPH())",
            result="fitted(value)",
            extract=r.fitted,
            d=data,
        )
    )
    yield "speed-r-glmboost", build_timing_table(comparisons)


def time_glmboost(X, y, family, mstop, **options):
    y = np.log(y["time"]) if family == "Gaussian" else y
    control = r.boost_control(mstop)
    return time_against_r(
        f"`glmboost`, {family}, {mstop:,} steps, 205 x 10,343",
        lambda: r.glmboost(X, y, family=getattr(r, family)(), control=control),
        f"glmboost(X, y, family = {family}(), control = boost_control({mstop}))",
        setup=NAME_COLUMNS_CODE,
        result="fitted(value)",
        extract=r.fitted,
        X=X,
        y=y,
        **options,
    )


def time_cindex_glmboost(X, y, mstop=3000, timed_steps=200):
    r.set_seed(1)
    half = r.subsample(np.ones(len(y)), 1)[:, 0]
    control = r.boost_control(mstop)
    actual_seconds, model = time_call(
        lambda: r.glmboost(X, y, weights=half, family=r.Cindex(), control=control)
    )
    seconds, expected = time_r(
        f"fit[{timed_steps + 1}]",
        setup=f"{NAME_COLUMNS_CODE}; "
        f"fit <- glmboost(X, y, weights = w, family = Cindex(), {ONE_STEP_CODE})",
        result="fitted(value)",
        seconds=1e-9,
        X=X,
        y=y,
        w=half,
    )
    return TimingComparison(
        "`glmboost`, Cindex, 3,000 steps, half of 205 x 10,343",
        f"R, scaled up from {timed_steps} steps, without its set-up",
        seconds * mstop / timed_steps,
        actual_seconds,
        compute_max_difference(r.fitted(model[timed_steps + 1]), expected),
        1e-9,
    )


def run_resampling():
    X, y = simulate_paper_size_cohort()
    r.set_seed(1)
    comparisons = [
        time_cvrisk(X, y, "CoxPH", r.cv(np.ones(len(y)))),
        time_cvrisk(X, y, "Cindex", r.cv(np.ones(len(y)), "kfold")),
        time_stabsel(X, y, "CoxPH", q=10, mstop=100),
        time_stabsel(X, y, "Cindex", q=10, mstop=200),
    ]
    for unknown, r_arguments in {
        "q": "cutoff = 0.6, PFER = 1",
        "cutoff": "q = 60, PFER = 1",
    }.items():
        arguments = {"cutoff": 0.6, "q": 60, "PFER": 1, unknown: None}

        def solve(arguments=arguments):
            compute_r_concave_tail.cache_clear()
            return r.stabsel_parameters(10_343, assumption="r-concave", **arguments)

        comparisons.append(
            time_against_r(
                f"`stabsel_parameters`, r-concave, solved for {unknown}",
                solve,
                f'stabsel_parameters(10343, {r_arguments}, assumption = "r-concave")',
                result="c(value$q, value$cutoff, value$PFER)",
                extract=lambda bound: [bound.q, bound.cutoff, bound.PFER],
            )
        )
    yield "speed-r-resampling", build_timing_table(comparisons)


def time_cvrisk(X, y, family, folds, n_timed=2):
    model = r.glmboost(X, y, family=getattr(r, family)())
    actual_seconds, risk = time_call(lambda: r.cvrisk(model, folds, n_jobs=1), TIMING_SECONDS)
    seconds, expected = time_r(
        "cvrisk(fit, folds, grid = 0:100, papply = lapply)",
        setup=f"{NAME_COLUMNS_CODE}; fit <- glmboost(X, y, family = {family}(), {ONE_STEP_CODE})",
        result="value[, ]",
        seconds=1e-9,
        X=X,
        y=y,
        folds=folds[:, :n_timed],
    )
    return TimingComparison(
        f"`cvrisk`, {family}, {folds.shape[1]} folds of 100 steps, 205 x 10,343",
        f"R, scaled up from {n_timed} folds",
        seconds * folds.shape[1] / n_timed,
        actual_seconds,
        compute_max_difference(risk.risk[:n_timed], expected),
        1e-9,
    )


def time_stabsel(X, y, family, q, mstop):
    model = r.glmboost(X, y, family=getattr(r, family)(), control=r.boost_control(mstop))
    folds = r.subsample(np.ones(len(y)), 50)
    options = {"q": q, "cutoff": 0.9, "assumption": "none"}
    with warnings.catch_warnings(action="ignore", category=FitWarning):
        actual_seconds = time_call(
            lambda: r.stabsel(model, folds=folds, n_jobs=1, **options), TIMING_SECONDS
        )[0]
        one_pair = r.stabsel(model, folds=folds[:, :1], **options)
    seconds, expected = time_r(
        "do.call(stabsel, c(list(fit, folds = folds, grid = 0:mstop, papply = lapply), options))",
        setup=f"{NAME_COLUMNS_CODE}; fit <- glmboost(X, y, family = {family}(), {ONE_STEP_CODE})",
        result="value$max",
        seconds=1e-9,
        X=X,
        y=y,
        folds=folds[:, :1],
        mstop=mstop,
        options=options,
    )
    return TimingComparison(
        f"`stabsel`, {family}, q = {q}, 50 pairs of {mstop} steps, 205 x 10,343",
        "R, scaled up from 1 pair",
        seconds * 50,
        actual_seconds,
        compute_max_difference(one_pair.max, expected),
    )


def run_methods():
    """On tables large enough that R needs about a tenth of a second."""
    X, y = simulate_paper_size_cohort()
    model = r.glmboost(X, y, family=r.CoxPH(), control=r.boost_control(300))
    fit_code = "fit <- glmboost(X, y, family = CoxPH(), control = boost_control(300))"
    setup = f"{NAME_COLUMNS_CODE}; {fit_code}"
    wide = {"setup": setup, "X": X, "y": y}
    X_tall, y_tall = make_cohort(0, 3000, 20)
    tall = r.glmboost(X_tall, y_tall, family=r.CoxPH(), control=r.boost_control(10))
    y_large = make_cohort(0, 20_000, 1, tied=True)[1]
    ones = np.ones(50_000)

    def draw_subsamples():
        r.set_seed(1)
        return r.subsample(ones)

    comparisons = [
        time_against_r(
            "`predict`, 205 x 10,343", lambda: r.predict(model, X), "predict(fit, X)", **wide
        ),
        time_against_r(
            "`varimp`, 300 steps, 205 x 10,343",
            lambda: r.varimp(model).reduction,
            "c(varimp(fit))",
            **wide,
        ),
        time_against_r(
            "`survFit`, 3,000 patients",
            lambda: r.survFit(tall).surv,
            "survFit(fit)$surv",
            setup="fit <- glmboost(X, y, family = CoxPH(), control = boost_control(10))",
            X=X_tall,
            y=y_tall,
        ),
        time_against_r(
            "`IPCweights`, 20,000 patients",
            lambda: r.IPCweights(y_large),
            "IPCweights(y)",
            y=y_large,
        ),
        time_against_r(
            "`subsample`, 50,000 rows, 100 folds",
            draw_subsamples,
            "set.seed(1); subsample(w)",
            w=ones,
        ),
    ]
    yield "speed-r-methods", build_timing_table(comparisons)
