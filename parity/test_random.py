import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sssuperpca import r
from tests.cohorts import seeds


@pytest.mark.parametrize("seed", [0, 1, 42, -7, 2**31 - 1])
def test_seeded_draw_sequence(R, seed):
    expected = R(
        """
        set.seed(seed)
        list(runif(5), sample(300) - 1, sample(1) - 1, sample(70000, 9) - 1, runif(2, 4, 4),
             sample(65536, 9, TRUE) - 1, sample(letters[1:6], 20, TRUE), sample(2e9, 5) - 1,
             runif(3, -2, 5))
        """,
        seed=seed,
    )
    r.set_seed(seed)
    R.check("r.runif", "base::runif", r.runif(5), expected[0])
    for index, arguments in enumerate([(300,), (1,), (70_000, 9)], 1):
        R.check("r.sample", "base::sample", r.sample(*arguments), expected[index])
    R.check("r.runif", "base::runif", r.runif(2, 4, 4), expected[4])
    for index, arguments in enumerate(
        [(65_536, 9, True), ([*"abcdef"], 20, True), (2 * 10**9, 5)], 5
    ):
        R.check("r.sample", "base::sample", r.sample(*arguments), expected[index])
    R.check("r.set_seed", "base::set.seed", r.runif(3, -2, 5), expected[8], 1e-15)


def check_folds(R, seed, weights, strata, B):
    expected = R(
        """
        set.seed(seed)
        if (!is.null(strata)) strata <- factor(strata)
        list(cv(w, B = B, strata = strata), cv(w, "kfold", B, strata = strata),
             cv(w, "subsampling", B, 0.7, strata), subsample(w, B, strata))
        """,
        seed=seed,
        w=weights,
        strata=strata,
        B=B,
    )
    r.set_seed(seed)
    R.check("r.cv", "mboost::cv", r.cv(weights, B=B, strata=strata), expected[0])
    R.check("r.cv", "mboost::cv", r.cv(weights, "kfold", B, strata=strata), expected[1])
    R.check("r.cv", "mboost::cv", r.cv(weights, "subsampling", B, 0.7, strata), expected[2])
    R.check("r.subsample", "stabs::subsample", r.subsample(weights, B, strata), expected[3])


@pytest.mark.parametrize("strata", [None, np.resize([*"bcab"], 47)], ids=["plain", "strata"])
@pytest.mark.parametrize("weights", [[1.0], [2.0, 0.0, 0.5, 1.0, 1.0]], ids=["ones", "weights"])
def test_folds(R, weights, strata):
    check_folds(R, 3, np.resize(weights, 47), strata, 4)


def test_default_fold_counts(R):
    expected = R('w <- rep(1, 20); sapply(list(cv(w), cv(w, "kfold"), subsample(w)), ncol)')
    actual = [r.cv(np.ones(20)), r.cv(np.ones(20), "kfold"), r.subsample(np.ones(20))]
    R.check("r.cv", "mboost::cv", [folds.shape[1] for folds in actual], expected)


@given(seeds, st.integers(30, 400), st.integers(2, 7), st.booleans(), st.booleans())
def test_random_folds(R, seed, n, B, weighted, stratified):
    rng = np.random.default_rng(seed)
    weights = rng.integers(0, 4, n) * rng.uniform(0.5, 1, n) if weighted else np.ones(n)
    check_folds(R, seed // 2, weights, rng.permutation(n) % 3 if stratified else None, B)
