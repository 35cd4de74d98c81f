import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binom, chi2

from sssuperpca import HDSI, CoxNet, CoxPH, FitWarning, Surv, load, metrics, plot
from sssuperpca.core.hdsi import sampling
from sssuperpca.core.hdsi.sampling import (
    Draw,
    DrawSampler,
    TermPool,
    count_required_draws,
    list_terms,
)
from sssuperpca.core.hdsi.selection import apply_published_rules
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.core.terms import NO_INTERACTION_INDEX
from sssuperpca.datasets import make_interactions
from tests.cohorts import make_cohort, seeds, simulate_outcome

parametrize_penalty = pytest.mark.parametrize("penalty", ["lasso", "ridge"])


def make_hdsi(penalty="lasso", **parameters):
    return HDSI(penalty, **{"random_state": 0, "n_jobs": 1, **parameters})


@pytest.fixture(scope="module")
def data():
    return make_interactions(500, 8, random_state=0)


@pytest.fixture(scope="module")
def fitted(data):
    return make_hdsi().fit(data.X, data.y)


def test_binomial_rule():
    assert [count_required_draws(p, 15) for p in (10, 25, 50, 100)] == [13, 52, 224, 913]
    count = count_required_draws(100, 15, interactions=False)
    assert binom.sf(12, count - 1, 0.15) < 0.95 <= binom.sf(12, count, 0.15)


@parametrize_penalty
def test_finds_true_terms_and_no_others(penalty):
    simulated = make_interactions(random_state=1)
    model = make_hdsi(penalty).fit(simulated.X, simulated.y)
    assert model.terms_ == simulated.informative
    assert (model.n_draws_, len(model.term_table_)) == (52, 325)
    assert model.term_table_["n_draws"].sum() == 52 * 120


@parametrize_penalty
def test_draw_is_coxnet_on_weighted_bootstrap_sample(data, penalty):
    X = data.X.to_numpy()
    rows = np.arange(300)
    weights = 1.0 + rows % 2
    folds = rows % 3
    l1_ratio = float(penalty == "lasso")
    sampler = DrawSampler(X[:, :7], X[:, 7:], check_outcome(data.y), l1_ratio, 3)
    draw = sampler.fit(np.array([0, 1, 4]), rows, weights, folds)
    a, b, c, age = X[rows][:, [0, 1, 4, 7]].T
    terms = np.column_stack([a, b, c, a * b, a * c, b * c, age])
    y = data.y[rows]
    reference = CoxNet(l1_ratio, cv=folds, rule="1se", penalty_factor={6: 0}, n_jobs=1)
    reference.fit(terms, y, weights)
    deviations = np.repeat(terms, 1 + rows % 2, axis=0).std(axis=0)
    assert draw.terms.tolist() == [
        [0, NO_INTERACTION_INDEX],
        [1, NO_INTERACTION_INDEX],
        [4, NO_INTERACTION_INDEX],
        [0, 1],
        [0, 4],
        [1, 4],
    ]
    assert_allclose(draw.coef, (reference.coef_ * deviations)[:6], atol=1e-4)
    copies = np.repeat(rows, 1 + rows % 2)
    expected = metrics.harrell_c(y[copies], reference.predict(terms[copies]))
    assert draw.concordance == pytest.approx(expected, abs=1e-4)


def test_bootstrap_copies_stay_on_one_side_of_fold(monkeypatch, data):
    calls = []
    original = sampling.cross_validate_penalties

    def record_call(design, outcome, weights, folds, penalties):
        calls.append((outcome, weights, folds))
        return original(design, outcome, weights, folds, penalties)

    monkeypatch.setattr(sampling, "cross_validate_penalties", record_call)
    make_hdsi().fit(data.X, data.y)
    assert len(calls) == 13
    for outcome, weights, folds in calls:
        # No two patients share a time, so a time names a patient.
        assert (pd.Series(folds).groupby(outcome.time).nunique() == 1).all()
        assert set(folds) == {0, 1, 2}
        assert weights.max() > 1
        assert (weights.sum(), weights @ outcome.event) == (500, data.y["event"].sum())


@given(seeds)
def test_pooling_and_published_rules_match_group_by(seed):
    rng = np.random.default_rng(seed)
    draws = []
    for _ in range(12):
        terms = np.append(np.sort(rng.choice(6, 3, replace=False)), NO_INTERACTION_INDEX)[
            list_terms(3, True)
        ]
        draws.append(Draw(terms, rng.normal(1, 1, 6) * (rng.random(6) < 0.8), rng.random()))
    rows = [(*t, b, d.concordance) for d in draws for t, b in zip(d.terms, d.coef, strict=True)]
    groups = pd.DataFrame(rows, columns=["i", "j", "coef", "c"]).groupby(["i", "j"])
    pool = TermPool(draws)
    min_concordance = groups["c"].min()
    order = list(map(tuple, pool.terms))
    assert_array_equal(pool.counts, groups.size()[order])
    assert_allclose(pool.mean, groups["coef"].mean()[order])
    assert_allclose(pool.compute_quantile(0.1), groups["coef"].quantile(0.1)[order], atol=1e-12)
    one_sided = (groups["coef"].quantile(0.1) > 0) | (groups["coef"].quantile(0.9) < 0)
    assert set(apply_published_rules(pool, 0.2, None)) == set(min_concordance.index[one_sided])
    exceeds_threshold = min_concordance > min_concordance.mean() + 0.5 * min_concordance.std()
    assert set(apply_published_rules(pool, 0.2, 0.5)) == set(
        min_concordance.index[one_sided & exceeds_threshold]
    )


def test_final_model_is_unpenalized_cox_on_centred_winsorized_terms(data, fitted):
    clipped = data.X.clip(data.X.quantile(0.01), data.X.quantile(0.99), axis=1)
    centred = clipped - clipped.mean()
    terms = np.column_stack([centred[list(term)].prod(axis=1) for term in fitted.terms_])
    reference = CoxPH().fit(terms, data.y)
    assert_allclose(fitted.predict(data.X), reference.predict(terms), atol=1e-9)
    labels = [" * ".join(term) for term in fitted.terms_]
    assert_allclose(fitted.term_table_.loc[labels, "coef"], reference.coef_)
    assert_allclose(fitted.coef_, [*reference.coef_[:5], 0, 0, 0])
    assert_allclose(
        fitted.summary().tables["Final model: coefficients, per unit"]["coef"], reference.coef_
    )
    without_last = CoxPH().fit(terms[:, :-1], data.y).log_likelihood_
    assert chi2.sf(2 * (reference.log_likelihood_ - without_last), 1) < 0.05 / 28


@pytest.mark.parametrize("parameters", [{}, {"alpha": 0.05}])
def test_interaction_includes_its_main_effects(parameters):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 5))
    # Products are of centred features; about any other origin, each has an effect of its own.
    X -= X.mean(axis=0)
    model = make_hdsi(**parameters).fit(X, simulate_outcome(X[:, 0] * X[:, 3], rng))
    assert model.terms_ == [(0,), (3,), (0, 3)]
    assert model.term_table_["reason"][["0", "3"]].eq("part of a kept product").all()


@parametrize_penalty
def test_fit_is_invariant_to_scale_shift_and_n_jobs(data, penalty):
    rescaled = data.X * np.append(1e12, np.ones(7)) + np.append([0, 1e6], np.zeros(6))
    model = make_hdsi(penalty).fit(data.X, data.y)
    other = make_hdsi(penalty).fit(rescaled, data.y)
    assert other.terms_ == model.terms_
    assert_allclose(
        other.predict_survival(rescaled, [3]), model.predict_survival(data.X, [3]), 1e-6
    )
    assert make_hdsi(penalty, n_jobs=2).fit(data.X, data.y).term_table_.equals(model.term_table_)


def test_clinical_columns_screening_and_missing_values(data, tmp_path):
    noise = pd.DataFrame(make_cohort(0, 500, 900)[0]).add_prefix("gene")
    X = pd.concat([noise, data.X], axis=1).assign(sex=["f", "m"] * 250, flat=1.0)
    X.loc[::50, "X1"] = np.nan
    with pytest.raises(ValueError, match=r"76,\d{3} draws.*screen=50"):
        make_hdsi(clinical=["sex"]).fit(X, data.y)
    model = make_hdsi(clinical=["X5", "sex"], screen=6).fit(X, data.y)
    assert len(model.screened_) == 6
    assert {("X1",), ("X2",), ("X1", "X2")} <= set(model.terms_)
    assert {"X5", "sex[m]"} <= set(model.risk_model_.get_term_names())
    assert not model.term_table_.index.str.contains("X5|sex").any()

    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    assert loaded.terms_ == model.terms_
    assert_array_equal(loaded.predict(X.iloc[:, ::-1]), model.predict(X))
    assert loaded.term_table_.to_csv() == model.term_table_.to_csv()


@parametrize_penalty
def test_noise_gives_kaplan_meier_with_summary_note(penalty):
    X, y = make_cohort(0, 40, 20, effects=(0,))
    model = make_hdsi(penalty).fit(X, y)
    assert model.terms_ == []
    assert not model.predict(X).any()
    assert "No term was selected" in str(model.summary())


@parametrize_penalty
def test_risk_increases_with_single_separating_feature(penalty):
    X = np.arange(8.0)[:, np.newaxis]
    with pytest.warns(FitWarning, match="no finite maximum"):
        model = make_hdsi(penalty).fit(X, Surv(9 - X[:, 0], np.ones(8)))
    assert (np.diff(model.predict(X)) > 0).all()


@parametrize_penalty
@pytest.mark.parametrize("n_events", [1, 3, 10])
def test_few_events_rare_flags_and_equal_columns(penalty, n_events):
    X, y = make_cohort(1, 40, 3)
    X = np.column_stack([X, X[:, 0], np.arange(40) == 5])
    y = Surv(y["time"], np.arange(40) < n_events)
    model = make_hdsi(penalty).fit(X, y)
    assert np.isfinite(model.predict(X)).all()
    assert (3,) not in model.terms_


def test_first_duplicate_column_is_selected(data):
    for penalty in ("lasso", "ridge"):
        model = make_hdsi(penalty).fit(data.X.assign(copy=data.X["X1"]), data.y)
        assert model.terms_ == data.informative


def test_undrawn_terms_warn_and_interactions_can_be_disabled(data):
    with pytest.warns(FitWarning, match="30 of the 36 terms were never drawn"):
        make_hdsi(n_draws=1, draw_size=3).fit(data.X, data.y)
    model = make_hdsi(interactions=False).fit(data.X, data.y)
    assert sorted(model.term_table_.index) == list(data.X)


@pytest.mark.parametrize(
    "parameters",
    [
        {"penalty": "net"},
        {"screen": 0},
        {"n_draws": 2.5},
        {"draw_size": 1},
        {"rf": 1},
        {"alpha": 2},
        {"pfer": 1, "alpha": 0.05},
        {"clip": 0.5},
    ],
)
def test_fit_rejects_invalid_parameters(data, parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        make_hdsi(**parameters).fit(data.X, data.y)


def test_figure_shows_kept_terms_first_with_names_as_text(data):
    model = make_hdsi().fit(data.X.rename(columns={"X1": "$a_b$"}), data.y)
    ax = Figure().subplots()
    assert plot.hdsi_terms(model, ax, top=10) is ax
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert len(labels) == 10
    assert r"\$a_b\$ * X2" in labels[:7]


def test_modest_effect_that_lasso_draws_miss_is_still_tested():
    found = 0
    for seed in range(10):
        X, y = make_cohort(seed, 300, 15, effects=[0.4])
        found += (0,) in HDSI(random_state=seed, n_jobs=1).fit(X, y).terms_
    assert found >= 9


def test_lasso_draws_with_clinical_columns_have_no_rounding_error_coefficients():
    for seed in range(6):
        model = HDSI(
            n_draws=5, draw_size=6, interactions=False, clinical=[0, 1], random_state=0, n_jobs=1
        )
        pooled = model.fit(*make_cohort(seed, 80, 8, effects=[0])).term_table_["pooled"].abs()
        assert (pooled == 0).any()
        assert not pooled.between(0, 1e-6, inclusive="neither").any()
