"""Boosting steps, and the whole SSSuperPCA fit, beside mboost and stabs."""

import numpy as np

from benchmarks.cohorts import load_real_cohort, simulate_paper_size_cohort
from benchmarks.harness import TimingComparison, build_timing_table
from benchmarks.timing import time_call
from parity.bridge import time_r
from sssuperpca import ComponentwiseBoosting, SSSuperPCA, r
from sssuperpca._utils.resampling import draw_half_samples
from sssuperpca._utils.scaling import standardize_columns
from sssuperpca.core.boosting.losses import ConcordanceLoss, make_survival_loss
from sssuperpca.core.selection.stability import BoostingSelector, SelectionLimit
from sssuperpca.core.survival.target import check_outcome

C_INDEX_STEP_COUNT = 3000
COX_STEP_COUNT = 1000
TIMED_SUBSAMPLE_COUNT = 2
NAME_COLUMNS_CODE = "colnames(X) <- seq_len(ncol(X))"


def run():
    yield from run_steps()
    yield from run_other_data()
    yield from run_whole_fit()


def run_steps():
    X, y = simulate_paper_size_cohort()
    half = draw_half_sample(y)
    job = "C-index boosting, per step of 3,000, half of 205 x 10,343"
    weighted = time_weighted_boosting(job, X, y, half)
    Z = np.ascontiguousarray(X[half].T)
    u = np.ones(half.sum())
    product_seconds = time_call(lambda: Z @ u)[0]
    comparisons = [
        weighted,
        TimingComparison("the same", "one NumPy `Z @ u`", product_seconds, weighted.actual_seconds),
        time_estimator("the same, the half cut out first", X[half], y[half], "cindex"),
        time_estimator("Cox boosting, per step of 1,000, 205 x 10,343", X, y, "cox"),
    ]
    yield "speed-boosting", build_timing_table(comparisons)


def run_other_data():
    """Time boosting on data for which screening is less effective."""
    X, y = simulate_paper_size_cohort()
    noise = np.random.default_rng(0).normal(size=X.shape)
    genes = load_real_cohort("DBCD")
    tables = {
        "independent noise, half of 205 x 10,343": (noise, y),
        "DBCD, half of 295 x 4,919": (standardize_columns(genes.X.to_numpy()).values, genes.y),
    }
    comparisons = [
        time_weighted_boosting(
            f"C-index boosting, per step of 3,000, {name}", X, y, draw_half_sample(y)
        )
        for name, (X, y) in tables.items()
    ]
    yield "speed-boosting-other-data", build_timing_table(comparisons)


def run_whole_fit():
    X, y = simulate_paper_size_cohort()

    def fit(n_jobs):
        return SSSuperPCA(learning_rate=0.1, random_state=0, n_jobs=n_jobs).fit(X, y)

    one_thread, model = time_call(lambda: fit(1), 4)
    two_threads, threaded_model = time_call(lambda: fit(2), 4)
    scaled_up, n_different = time_selection_in_r(X, y, model)
    comparisons = [
        TimingComparison(
            "a whole `SSSuperPCA` fit, 205 x 10,343",
            f"mboost's selection alone, scaled up by steps from {TIMED_SUBSAMPLE_COUNT} "
            "half-samples",
            scaled_up,
            one_thread,
            n_different,
        ),
        TimingComparison(
            "the same, 2 threads",
            "1 thread",
            one_thread,
            two_threads,
            np.abs(model.coef_ - threaded_model.coef_).max(),
        ),
    ]
    yield "speed-whole-fit", build_timing_table(comparisons)


def draw_half_sample(y):
    return draw_half_samples(y["event"], 1, np.random.default_rng(0))[0]


def time_mboost(X, y, family, n_steps, half=None, result="c(fitted(value))"):
    code = f"glmboost(X, y, weights = w, family = {family}(), control = boost_control(mstop = n))"
    weights = np.ones(len(y)) if half is None else half.astype(float)
    return time_r(code, setup=NAME_COLUMNS_CODE, result=result, X=X, y=y, w=weights, n=n_steps)


def time_weighted_boosting(job, X, y, half):
    """The half is given as weights of 0 and 1, which is how stabs runs mboost."""
    control = r.boost_control(mstop=C_INDEX_STEP_COUNT)
    seconds, model = time_call(
        lambda: r.glmboost(X, y, weights=half.astype(float), family=r.Cindex(), control=control)
    )
    reference_seconds, fitted = time_mboost(X, y, "Cindex", C_INDEX_STEP_COUNT, half)
    difference = np.abs(np.ravel(r.fitted(model)) - fitted).max()
    return TimingComparison(
        job,
        "mboost",
        reference_seconds / C_INDEX_STEP_COUNT,
        seconds / C_INDEX_STEP_COUNT,
        difference,
        1e-9,
    )


def time_estimator(job, X, y, loss):
    family = "Cindex" if loss == "cindex" else "CoxPH"
    n_steps = C_INDEX_STEP_COUNT if loss == "cindex" else COX_STEP_COUNT
    seconds, model = time_call(lambda: ComponentwiseBoosting(loss, n_steps, 0.1).fit(X, y))
    reference_seconds, fitted = time_mboost(X, y, family, n_steps)
    difference = np.abs(make_survival_loss(loss).risk_sign * model.predict(X) - fitted).max()
    return TimingComparison(
        job, "mboost", reference_seconds / n_steps, seconds / n_steps, difference, 1e-9
    )


def time_selection_in_r(X, y, model):
    """R's time for all half-samples, and the number of selections that differ.

    R gets the exact step count of each half-sample, which a user of stabs must overestimate.
    """
    p = X.shape[1]
    selector = BoostingSelector(X, np.zeros(p), check_outcome(y), ConcordanceLoss(), 0.1)
    paths = [
        selector.compute_path(half, SelectionLimit(model.q_, np.arange(p)))
        for half in model.subsamples_
    ]
    seconds = n_different = 0
    for half, path in zip(model.subsamples_[:TIMED_SUBSAMPLE_COUNT], paths, strict=False):
        duration, selected = time_mboost(X, y, "Cindex", len(path), half, "selected(value) - 1")
        seconds += duration
        n_different += len(set(selected.tolist()) ^ set(path.columns.tolist()))
    return seconds * sum(map(len, paths)) / sum(
        map(len, paths[:TIMED_SUBSAMPLE_COUNT])
    ), n_different
