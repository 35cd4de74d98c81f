"""The boosting estimators and their kernels against mboost and stabs."""

import numpy as np
import pytest

from parity.cohorts import (
    align_proportional_columns,
    load_cohort,
    parametrize_cohort_kind,
    simulate_cohort,
)
from sssuperpca import ComponentwiseBoosting, StabilitySelection
from sssuperpca.core.boosting.losses import ConcordanceLoss, make_survival_loss
from sssuperpca.core.selection.stability import BoostingSelector, SelectionLimit
from sssuperpca.core.survival.target import check_outcome

FAMILIES = {
    "cindex": "Cindex",
    "cox": "CoxPH",
    "weibull": "Weibull",
    "loglogistic": "Loglog",
    "lognormal": "Lognormal",
}
parametrize_distribution = pytest.mark.parametrize("loss", list(FAMILIES)[2:])


def fit_glmboost_in_r(R, X, y, loss, n_steps):
    return R(
        """
        fit <- glmboost(X, y, family = get(family)(), control = boost_control(n_steps))
        list(path = selected(fit) - 1, fitted = fitted(fit), coef = coef(fit, which = ""))
        """,
        X=X,
        y=y,
        family=FAMILIES[loss],
        n_steps=n_steps,
    )


@parametrize_cohort_kind
@pytest.mark.parametrize("loss", ["cindex", "cox"])
def test_path_and_risk_match_after_2000_steps(R, request, kind, loss):
    X, y = load_cohort(kind, request, n=50, p=150)
    if (kind, loss) == ("lung1", "cindex"):
        X = X[::3]
        y = y[::3]
    expected = fit_glmboost_in_r(R, X, y, loss, 2000)
    model = ComponentwiseBoosting(loss, n_steps=2000, learning_rate=0.1).fit(X, y)
    name = f"ComponentwiseBoosting, {loss}"
    path = align_proportional_columns(X, model.path_, expected["path"])
    R.check(f"{name}: path", "mboost::glmboost", path, expected["path"])
    risk = make_survival_loss(loss).risk_sign * expected["fitted"]
    R.check(f"{name}: risk", "mboost::glmboost", model.predict(X), risk, 1e-9)


@pytest.mark.parametrize(
    ("kind", "loss", "row_count", "expected_rate"),
    [
        ("untied", "cindex", 60, 0.1),
        ("untied", "cindex", 250, 0.25),
        ("tied", "cindex", 130, 0.13),
        ("lung1", "cindex", 388, 0.388),
        ("tied", "cox", 250, 0.1),
        ("untied", "weibull", 250, 0.1),
    ],
)
def test_default_learning_rate(R, request, kind, loss, row_count, expected_rate):
    X, y = load_cohort(kind, request, n=row_count, p=30)
    expected = R(
        """
        fit <- glmboost(X, y, family = get(family)(), control = boost_control(100, nu = rate))
        list(path = selected(fit) - 1, coef = coef(fit, which = ""))
        """,
        X=X,
        y=y,
        family=FAMILIES[loss],
        rate=expected_rate,
    )
    model = ComponentwiseBoosting(loss).fit(X, y)
    if loss == "weibull":
        name = "ComponentwiseBoosting, failure-time losses"
        R.check(name, "mboost::glmboost", model.coef_, -expected["coef"], 1e-3)
        return
    name = "ComponentwiseBoosting, default learning rate"
    path = align_proportional_columns(X, model.path_, expected["path"])
    R.check(f"{name}: path", "mboost::glmboost", path, expected["path"])
    expected_risk = make_survival_loss(loss).risk_sign * (X - X.mean(axis=0)) @ expected["coef"]
    R.check(f"{name}: risk", "mboost::glmboost", model.predict(X), expected_risk, 1e-9)


@pytest.mark.parametrize(("row_count", "expected_rate"), [(300, 0.15), (1200, 0.72)])
def test_default_learning_rate_on_half_sample(R, row_count, expected_rate):
    # The rate is 0.1 * rows / 100, and above 500 rows it is also multiplied by rows / 500.
    X, y = simulate_cohort(1, row_count, 8, correlation=0.3)
    in_bag = np.arange(row_count) % 2 == 0
    selector = BoostingSelector(X, X.mean(axis=0), check_outcome(y), ConcordanceLoss())
    path = selector.compute_path(in_bag, SelectionLimit(2, np.arange(8))).columns
    expected = R(
        """
        fit <- glmboost(X, y, family = Cindex(), center = FALSE,
                        control = boost_control(1, nu = rate))
        while (length(unique(selected(fit))) < 2) fit[mstop(fit) + 1]
        selected(fit) - 1
        """,
        X=(X - X.mean(axis=0))[in_bag],
        y=y[in_bag],
        rate=expected_rate,
    )
    R.check("StabilitySelection, default learning rate: path", "mboost::glmboost", path, expected)


@parametrize_cohort_kind
@parametrize_distribution
def test_aft_step_matches_from_r_state(R, request, kind, loss):
    X, y = load_cohort(kind, request, p=20)
    expected = R(
        """
        fit <- glmboost(X, y, family = get(family)(), control = boost_control(10))
        f <- fitted(fit)
        s <- unlist(nuisance(fit))
        risk <- risk(fit)[11]
        list(f = f, s = s, risk = risk, stepped = fitted(fit[11]))
        """,
        X=X,
        y=y,
        family=FAMILIES[loss],
    )
    in_bag = make_survival_loss(loss).bind_response(check_outcome(y))
    in_bag.set_scale(expected["s"][0])
    centered = X - X.mean(axis=0)
    scores = in_bag.compute_negative_gradient(expected["f"]) @ centered
    squares = (centered**2).sum(axis=0)
    best = np.argmax(scores**2 / squares)
    stepped = expected["f"] + 0.1 * scores[best] / squares[best] * centered[:, best]
    name = "failure-time losses: one step from R's state"
    R.check(name, "mboost::glmboost", stepped, expected["stepped"], 1e-9)
    R.check(name, "mboost::glmboost", in_bag.compute_value(expected["f"]), expected["risk"], 1e-9)


@pytest.mark.parametrize("kind", ["untied", "tied"])
@parametrize_distribution
def test_aft_coefficients_match_after_100_steps(R, request, kind, loss):
    X, y = load_cohort(kind, request, n=100)
    expected = fit_glmboost_in_r(R, X, y, loss, 100)
    model = ComponentwiseBoosting(loss, n_steps=100, learning_rate=0.1).fit(X, y)
    # mboost solves for the start and the scale only to about 1e-4.
    name = "ComponentwiseBoosting, failure-time losses"
    R.check(name, "mboost::glmboost", model.coef_, -expected["coef"], 1e-3)


@parametrize_cohort_kind
@pytest.mark.parametrize(
    ("loss", "sampling", "assumption"),
    [("cindex", "SS", "unimodal"), ("cox", "SS", "r-concave"), ("cox", "MB", "none")],
)
def test_stability_selection(R, request, kind, loss, sampling, assumption):
    X, y = load_cohort(kind, request, n=61, p=60)
    X, y, n_pairs = (X[::5], y[::5], 3) if kind == "lung1" else (X, y, 4)
    selector = StabilitySelection(
        ComponentwiseBoosting(loss, learning_rate=0.1),
        q=4,
        cutoff=0.9,
        assumption=assumption,
        n_pairs=n_pairs,
        sampling="complementary" if sampling == "SS" else "plain",
        random_state=0,
        n_jobs=1,
    ).fit(X, y)
    expected = R(
        """
        fit <- glmboost(X, y, family = get(family)(), control = boost_control(1))
        stabsel(fit, q = 4, cutoff = 0.9, grid = 0:100, folds = 1 * folds, papply = lapply,
                assumption = assumption, sampling.type = sampling)[c("max", "selected")]
        """,
        X=X,
        y=y,
        family=FAMILIES[loss],
        folds=selector.subsamples_[:n_pairs].T,
        assumption=assumption,
        sampling=sampling,
    )
    assert expected["max"].sum() == pytest.approx(4), "R needs more steps to reach q"
    R.check("StabilitySelection", "mboost::stabsel", selector.frequencies_, expected["max"])
    stable = selector.get_support(indices=True)
    R.check("StabilitySelection", "mboost::stabsel", stable, expected["selected"] - 1)
