"""stabsel and its error bounds against stabs."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parity.cohorts import simulate_cohort
from sssuperpca import r
from sssuperpca.core.selection.error_bounds import ASSUMPTIONS, ErrorControl
from tests.cohorts import seeds

pytestmark = pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")

FIELDS_CODE = """
fields <- function(s) c(s[setdiff(names(s), "call")], list(names = names(s$max)))
"""
BY_CORRELATION_CODE = """
by_correlation <- function(x, y, q, with_path = TRUE) {
    rank <- rank(-abs(cor(x, y)), ties.method = "first")
    list(selected = rank <= q, path = if (with_path) outer(rank, 1:q, "<="))
}
"""


def select_by_correlation(x, y, q, with_path=True):
    rank = np.argsort(np.argsort(-np.abs(np.corrcoef(x.T, y)[-1, :-1]), kind="stable"))
    return {"selected": rank < q, "path": rank[:, None] <= np.arange(q) if with_path else None}


def check_fields(R, function, reference, actual, expected):
    for name, expected_value in expected.items():
        if name == "specifiedPFER" and actual.assumption == "r-concave":
            # Both sides stop a coarse search, from roots that R finds only roughly.
            R.check(
                "r-concave bound, unrounded", "stabs::stabsel", actual[name], expected_value, 1e-6
            )
        elif expected_value is None:
            assert name == "names" or actual[name] is None
        elif name != "names":
            expected_value = expected_value - 1 if name == "selected" else expected_value
            R.check(function, reference, actual[name.replace(".", "_")], expected_value, 1e-12)


def check_boosted_stabsel(R, seed, family, X, y, weights=None, mstop=60, **arguments):
    y = np.log(y["time"]) if family == "Gaussian" else y
    expected = R(
        FIELDS_CODE
        + """
        set.seed(seed)
        fit <- glmboost(X, y, weights = w, family = get(family)(), control = boost_control(mstop))
        fields(do.call(stabsel, c(list(fit, papply = get(papply)), given)))
        """,
        X=X,
        y=y,
        w=weights,
        seed=seed,
        family=family,
        mstop=mstop,
        papply="mclapply" if family == "Weibull" else "lapply",
        given={name.replace("_", "."): value for name, value in arguments.items()},
    )
    r.set_seed(seed)
    control = r.boost_control(mstop)
    model = r.glmboost(X, y, weights=weights, family=getattr(r, family)(), control=control)
    actual = r.stabsel(model, n_jobs=1, **arguments)
    check_fields(R, "r.stabsel", "mboost::stabsel", actual, expected)
    R.check("r.stabsel", "mboost::stabsel", actual.max.index.tolist(), expected["names"])
    R.check("r.selected", "stabs::selected", r.selected(actual), expected["selected"] - 1)


def test_cindex_stabsel_with_same_seed(R):
    check_boosted_stabsel(
        R, 1, "Cindex", *simulate_cohort(1, 41, 20, tied=True), mstop=20, q=3, PFER=1
    )


@pytest.mark.parametrize(
    ("family", "arguments"),
    [
        ("CoxPH", {"q": 4, "cutoff": 0.75, "B": 6, "weights": np.resize([1.0, 2, 0, 1], 60)}),
        ("CoxPH", {"cutoff": 0.7, "PFER": 2, "B": 9, "sampling_type": "MB"}),
        ("Gaussian", {"q": 3, "PFER": 1, "B": 10, "assumption": "r-concave"}),
        ("Gaussian", {"q": 5, "cutoff": 0.9, "B": 5, "grid": np.arange(13.0)}),
        ("Gaussian", {"q": 3, "cutoff": 0.9, "folds": np.arange(60)[:, None] // [1, 2, 5] % 2}),
        ("Weibull", {"q": 3, "cutoff": 0.9, "B": 3}),
    ],
)
def test_boosted_models(R, family, arguments):
    check_boosted_stabsel(R, 2, family, *simulate_cohort(2, 60, 15), **arguments)


@settings(max_examples=6)
@given(
    seeds,
    st.sampled_from(["Cindex", "CoxPH"]),
    st.sampled_from([(41, 70), (80, 12)]),
    st.sampled_from([0.1, 0.6]),
    st.booleans(),
)
def test_random_boosted_models(R, seed, family, shape, censored, tied):
    X, y = simulate_cohort(seed, *shape, tied=tied, censored=censored)
    check_boosted_stabsel(R, seed // 2, family, X, y, mstop=40, q=3, cutoff=0.9, B=3)


@pytest.mark.parametrize("with_path", [True, False])
@pytest.mark.parametrize("as_frame", [False, True])
def test_custom_fitfun(R, with_path, as_frame):
    X, y = simulate_cohort(3, 45, 12)
    X = pd.DataFrame(X).add_prefix("x").assign(site=np.resize([*"abc"], 45)) if as_frame else X
    y = np.log(y["time"])
    options = {"with_path": with_path}
    expected = R(
        FIELDS_CODE
        + BY_CORRELATION_CODE
        + """
        set.seed(3)
        fields(stabsel(X, y, fitfun = by_correlation, args.fitfun = options, q = 3, PFER = 1,
                       papply = lapply))
        """,
        X=X,
        y=y,
        options=options,
    )
    r.set_seed(3)
    actual = r.stabsel(X, y, select_by_correlation, options, q=3, PFER=1, n_jobs=1)
    check_fields(R, "r.stabsel, with a fitfun", "stabs::stabsel", actual, expected)
    if as_frame:
        R.check("r.stabsel", "stabs::stabsel", actual.max.index.tolist(), expected["names"])


def test_update_bound_of_previous_result(R):
    X, y = simulate_cohort(4, 45, 20)
    y = np.log(y["time"])
    expected = R(
        FIELDS_CODE
        + BY_CORRELATION_CODE
        + """
        set.seed(4)
        first <- stabsel(X, y, by_correlation, q = 4, cutoff = 0.9, papply = lapply)
        lapply(list(stabsel(first, cutoff = 0.6), stabsel(first, PFER = 2),
                    stabsel(first, assumption = "none"), parameters(first),
                    stabsel(X, y, by_correlation, q = 4, PFER = 2, eval = FALSE)), fields)
        """,
        X=X,
        y=y,
    )
    r.set_seed(4)
    first = r.stabsel(X, y, select_by_correlation, q=4, cutoff=0.9, n_jobs=1)
    results = [
        r.stabsel(first, cutoff=0.6),
        r.stabsel(first, PFER=2),
        r.stabsel(first, assumption="none"),
        r.parameters(first),
        r.stabsel(X, y, select_by_correlation, q=4, PFER=2, eval=False),
    ]
    for actual, expected_value in zip(results, expected, strict=True):
        check_fields(R, "r.stabsel, with a new bound", "stabs::stabsel", actual, expected_value)


def check_parameters(R, **arguments):
    expected = R(
        "unclass(do.call(stabsel_parameters, given))",
        given={name.replace("_", "."): value for name, value in arguments.items()},
    )
    actual = r.stabsel_parameters(**arguments)
    check_fields(R, "r.stabsel_parameters", "stabs::stabsel_parameters", actual, expected)


@pytest.mark.parametrize("assumption", ASSUMPTIONS)
@pytest.mark.parametrize(
    "given",
    [
        {"p": 10_343, "cutoff": 0.6, "PFER": 1},
        {"p": 100, "cutoff": 0.777, "PFER": 1.2345, "B": 20},
        {"p": 100, "cutoff": 0.777, "q": 13},
        {"p": 100, "cutoff": 1, "q": 3},
        {"p": 1000, "q": 10, "PFER": 1.3, "B": 20},
        {"p": 100, "q": 30, "PFER": 1, "B": 20},
        {"p": 100, "q": 1, "PFER": 4, "B": 20},
    ],
    ids=lambda given: ",".join(f"{name}={value}" for name, value in given.items()),
)
def test_parameters(R, given, assumption):
    check_parameters(R, assumption=assumption, **given)


def test_parameters_for_mb_sampling_and_unattainable_pfer(R):
    check_parameters(R, p=100, q=10, PFER=1.3, sampling_type="MB")
    check_parameters(R, p=10, cutoff=0.6, PFER=0.01, assumption="none")
    check_parameters(R, p=10, cutoff=0.6, PFER=0.01, assumption="r-concave", B=10)
    check_parameters(R, p=100, cutoff=0.3, q=3, assumption="r-concave")


def test_parameters_when_bound_equals_pfer(R):
    check_parameters(R, p=200, q=10, PFER=1)
    check_parameters(R, p=200, q=10, PFER=5)
    check_parameters(R, p=200, cutoff=0.75, PFER=1)
    check_parameters(R, p=1000, cutoff=0.7, PFER=1, assumption="none")
    check_parameters(R, p=200, cutoff=0.75, PFER=1, assumption="none")


@settings(max_examples=40)
@given(
    st.integers(60, 20_000),
    st.integers(2, 12),
    st.integers(60, 100),
    st.integers(10, 25),
    st.sampled_from(ASSUMPTIONS),
    st.sampled_from(["cutoff", "q", "PFER"]),
)
def test_random_parameters(R, p, q, percent, B, assumption, unknown):
    given = {"q": q, "cutoff": percent / 100 + 0.003 * (percent < 100), "PFER": q / 2.1}
    del given[unknown]
    check_parameters(R, p=p, B=B, assumption=assumption, **given)


def test_estimator_r_concave_bound_is_at_least_stabs_bound(R):
    cases = np.array(list(itertools.product([100, 10_343], [5, 20], [0.6, 0.75, 0.9])))
    expected = R(
        """
        apply(cases, 1, function(x)
            stabsel_parameters(x[1], q = x[2], cutoff = x[3], assumption = "r")$specifiedPFER)
        """,
        cases=cases,
    )
    for (p, q, cutoff), expected_value in zip(cases.tolist(), expected, strict=True):
        tight = ErrorControl(int(p), 50, "r-concave").compute_pfer(int(q), cutoff)
        assert expected_value * (1 - 1e-6) <= tight <= expected_value * 1.1
