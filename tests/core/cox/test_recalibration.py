"""Survival curves of models that select features are calibrated on held-out patients."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.optimize import minimize

from sssuperpca import (
    HDSI,
    BaggedSSSuperPCA,
    ComponentwiseBoosting,
    CoxNet,
    CoxPH,
    Prepared,
    SSSuperPCA,
    SupervisedPCA,
    load,
    metrics,
)
from sssuperpca.core.boosting.losses import SURVIVAL_LOSSES
from sssuperpca.core.cox.recalibration import (
    calibrate_cox,
    cross_fit_scores,
    fit_parametric_baseline,
)
from sssuperpca.core.superpc.cross_fitting import _make_vote_masks
from sssuperpca.core.survival.curves import estimate_survival_curve
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.models import boosting
from sssuperpca.models.comparators.cindex_superpc import CindexSuperPCA
from sssuperpca.models.comparators.leger import MRMRWeibull, UnivariateBoosting
from sssuperpca.models.comparators.stepwise import StepwiseCox
from tests.cohorts import make_cohort, simulate_outcome

SEEDED = {"random_state": 0, "n_jobs": 1}
TRAIN = slice(150)
TEST = slice(150, None)
TIMES = np.array([0.25, 0.5, 1.0])
COHORT_COUNT = 6
CLINICAL_INDEX = 149
PUBLISHED_HDSI = partial(HDSI, "ridge", screen=8, n_draws=8, alpha=0.05, **SEEDED)


def make_mrmr_weibull():
    pytest.importorskip("lifelines")
    return MRMRWeibull()


MODELS = {
    "sssuperpca": partial(SSSuperPCA, n_pairs=12, **SEEDED),
    "sssuperpca-subgroups": partial(SSSuperPCA, n_pairs=12, n_subgroups=2, **SEEDED),
    "cindex-superpc": partial(CindexSuperPCA, n_pairs=12, **SEEDED),
    "superpc": partial(SupervisedPCA, n_folds=2, **SEEDED),
    **{f"boosting-{loss}": partial(ComponentwiseBoosting, loss) for loss in SURVIVAL_LOSSES},
    "stepwise": StepwiseCox,
    "univariate-boosting": UnivariateBoosting,
    "mrmr-weibull": make_mrmr_weibull,
    "lasso": partial(CoxNet, **SEEDED),
    "lasso-fixed": partial(CoxNet, alpha=0.05, **SEEDED),
    "lasso-small-penalties": partial(CoxNet, alpha=[0.05, 0.04], **SEEDED),
    "hdsi": PUBLISHED_HDSI,
}
CLINICAL_MODELS = {
    "sssuperpca": MODELS["sssuperpca"],
    "hdsi": PUBLISHED_HDSI,
    "prepared-boosting": partial(Prepared, ComponentwiseBoosting("weibull")),
    "prepared-superpc": partial(Prepared, MODELS["superpc"]()),
    "prepared-stepwise": partial(Prepared, StepwiseCox()),
}


def simulate_cohorts(feature_effect, clinical_effect=0.0):
    """Ten of 150 columns measure a latent factor, whose log hazard ratio is `feature_effect`."""
    for seed in range(COHORT_COUNT):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1150, 150))
        factor = rng.normal(size=len(X))
        X[:, :10] += factor[:, np.newaxis]
        yield (
            X,
            simulate_outcome(feature_effect * factor + clinical_effect * X[:, CLINICAL_INDEX], rng),
        )


def compute_calibration_slope(model, X, y):
    log_hazard = np.log(-np.log(model.predict_survival(X, [0.5])))
    return CoxPH().fit(log_hazard, y).coef_[0]


@pytest.mark.parametrize("name", MODELS)
def test_curves_on_noise_are_near_kaplan_meier(name):
    errors = []
    for X, y in simulate_cohorts(0):
        actual = MODELS[name]().fit(X[TRAIN], y[TRAIN]).predict_survival(X[TEST], TIMES)
        errors.append(
            np.abs(
                actual - estimate_survival_curve(check_outcome(y[TRAIN])).evaluate_at(TIMES)
            ).mean()
        )
    # About one standard error of the Kaplan-Meier estimate itself.
    assert np.mean(errors) < 0.045


@pytest.mark.parametrize("name", [name for name in MODELS if name != "lasso"])
def test_calibration_slope_with_signal_is_near_one(name):
    slopes = [
        compute_calibration_slope(MODELS[name]().fit(X[TRAIN], y[TRAIN]), X[TEST], y[TEST])
        for X, y in simulate_cohorts(1)
    ]
    assert 0.8 < np.median(slopes) < 1.25


def test_two_fold_boosting_calibration_is_flat_on_noise(monkeypatch):
    monkeypatch.setattr(boosting, "MAX_FIVE_FOLD_WORK", 0)
    test_curves_on_noise_are_near_kaplan_meier("boosting-cox")


@pytest.mark.parametrize("name", CLINICAL_MODELS)
def test_noise_features_do_not_shrink_clinical_effect(name):
    differences = []
    for X, y in simulate_cohorts(0, clinical_effect=1):
        model = CLINICAL_MODELS[name](clinical=[CLINICAL_INDEX]).fit(X[TRAIN], y[TRAIN])
        clinical = X[:, [CLINICAL_INDEX]]
        reference = CoxPH().fit(clinical[TRAIN], y[TRAIN])
        assert model.coef_[CLINICAL_INDEX] == pytest.approx(reference.coef_[0], rel=0.15)
        actual = model.predict_survival(X[TEST], TIMES)
        expected = reference.predict_survival(clinical[TEST], TIMES)
        differences.append(
            metrics.integrated_brier_score(y[TEST], actual, TIMES)
            - metrics.integrated_brier_score(y[TEST], expected, TIMES)
        )
    assert np.mean(differences) < 0.004


@pytest.mark.parametrize("pair_count", [1, 2, 12])
def test_each_vote_fold_is_outside_half_sample_of_each_pair(pair_count):
    X, y = make_cohort(0, 81, 30)
    subsamples = SSSuperPCA(n_pairs=pair_count, **SEEDED).fit(X, y).subsamples_
    masks = _make_vote_masks(subsamples)
    assert set((~masks).sum(axis=0)) == {4 if pair_count == 12 else 1}
    for train in masks:
        assert (~subsamples[:, ~train].any(axis=1)).sum() >= min(pair_count, 3)


def make_held_out_scores(X, y):
    held_out = cross_fit_scores(lambda _: X[:, 0], check_outcome(y))
    assert_array_equal(np.sort(held_out.rows), np.arange(len(y)))
    return held_out, held_out.values[np.argsort(held_out.rows)]


def compute_log_prior(slope):
    return 0.25 * np.log(slope) - 2 * np.log1p(slope)


def test_cox_calibration_matches_direct_maximisation():
    X, y = make_cohort(0, 80, 2)
    held_out, values = make_held_out_scores(X, y)
    at_risk = y["time"] >= y["time"][y["event"], np.newaxis]

    def compute_loss(coef):
        risk = np.exp(coef[0]) * values + coef[1] * X[:, 1]
        log_likelihood = (risk[y["event"]] - np.log(at_risk @ np.exp(risk))).sum()
        return -log_likelihood - compute_log_prior(np.exp(coef[0]))

    log_slope, clinical_coef = minimize(compute_loss, np.zeros(2)).x
    actual = calibrate_cox(held_out, X[:, 0], X[:, 1:])
    assert_allclose(actual.slope, np.exp(log_slope) / X[:, 0].std(), rtol=1e-5)
    assert_allclose(actual.clinical.coef, clinical_coef, rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "law"),
    [("weibull", stats.gumbel_l), ("loglogistic", stats.logistic), ("lognormal", stats.norm)],
)
def test_parametric_calibration_matches_direct_maximisation(name, law):
    X, y = make_cohort(0, 80, 1)
    held_out, values = make_held_out_scores(X, y)

    def compute_loss(coef):
        residual = np.exp(coef[0]) * values + np.exp(coef[1]) * np.log(y["time"]) + coef[2]
        terms = np.where(y["event"], law.logpdf(residual) + coef[1], law.logsf(residual))
        return -terms.sum() - compute_log_prior(np.exp(coef[0]))

    log_slope, log_precision, location = minimize(compute_loss, np.zeros(3)).x
    score_term = np.exp(log_slope) * X / X.std()
    expected = law.sf(score_term + np.exp(log_precision) * np.log(TIMES) + location)
    baseline = fit_parametric_baseline(held_out, X[:, 0], 3.0, name)
    assert_allclose(baseline.compute_survival(X[:, 0] + 3.0, TIMES), expected, atol=1e-5)


@pytest.mark.parametrize("loss", ["cox", "weibull"])
def test_calibration_is_deterministic_and_saved(loss, tmp_path):
    X, y = make_cohort(0, 80, 20)
    model = ComponentwiseBoosting(loss).fit(X, y)
    model.save(tmp_path / "model.json")
    expected = model.predict_survival(X, TIMES)
    assert_array_equal(load(tmp_path / "model.json").predict_survival(X, TIMES), expected)
    reversed_model = ComponentwiseBoosting(loss).fit(X[::-1], y[::-1])
    assert_allclose(reversed_model.predict_survival(X, TIMES), expected, atol=1e-6)


@pytest.mark.parametrize(
    "make_model",
    [
        partial(BaggedSSSuperPCA, n_pairs=5, clinical=[1], **SEEDED),
        *(partial(make_model, clinical=[1]) for make_model in CLINICAL_MODELS.values()),
        StepwiseCox,
    ],
)
def test_summaries_of_selected_terms_have_no_intervals_or_p_values(make_model):
    summary = make_model().fit(*make_cohort(0, 100, 30)).summary()
    columns = {column for table in summary.tables.values() for column in table}
    assert "coef" in columns
    assert not columns & {"se", "p", "hazard_ratio", "lower", "upper", "lower_95", "upper_95"}
    assert "optimistic" not in str(summary)
