import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from sssuperpca import CoxPH, FitWarning, SupervisedPCA, Surv, load
from sssuperpca.core.survival.target import check_outcome
from tests.cohorts import make_cohort, simulate_outcome
from tests.core.superpc.reference import reference_scores


def fit_model(X, y, **options):
    return SupervisedPCA(**{"random_state": 0, "n_jobs": 1, **options}).fit(X, y)


@pytest.mark.parametrize("p", [20, 300])
def test_model_is_cox_model_of_kept_features_components(p):
    X, y = make_cohort(1, 70, p, tied=True)
    model = fit_model(X, y, threshold=0.2, n_components=2)
    Z = (X - X.mean(0)) / X.std(0, ddof=1)
    scores = reference_scores(Z, check_outcome(y), np.zeros(70))
    left, sizes, _ = np.linalg.svd(Z[:, np.abs(scores) >= 0.2], full_matrices=False)
    cox = CoxPH().fit((left * sizes)[:, :2], y)
    np.testing.assert_allclose(model.scores_, scores, atol=1e-12)
    np.testing.assert_allclose(model.transform(X), (left * sizes)[:, :2] * np.sign(cox.coef_))
    np.testing.assert_allclose(model.predict(X), model.transform(X) @ np.abs(cox.coef_))
    assert (model.folds_, len(model.cv_results_)) == ([], 0)


def test_tuning_finds_block_of_signal():
    rng = np.random.default_rng(0)
    latent_factor = rng.normal(size=300)
    X = rng.normal(size=(300, 400))
    X[:, :20] += latent_factor[:, np.newaxis]
    X[:, 20:120] += 2 * rng.normal(size=(300, 1))
    y = simulate_outcome(1.5 * latent_factor, rng)
    model = fit_model(X[:150], y[:150])
    table = model.cv_results_
    best = table.loc[(table["statistic"] - table["n_components"]).idxmax()]
    assert (model.threshold_, model.n_components_) == (best["threshold"], best["n_components"])
    assert model.support_.sum() == best["n_features"]
    assert model.support_[:20].sum() > model.support_[20:].sum()
    assert model.score(X[150:], y[150:]) > 0.7


def test_folds_are_stratified_in_each_repeat():
    X, y = make_cohort(2, 53, 8)
    for repeat in np.split(np.array(fit_model(X, y).folds_, dtype=object), 5):
        assert sorted(np.concatenate(repeat)) == list(range(53))
        assert np.ptp([y["event"][fold].sum() for fold in repeat]) <= 1


def test_neither_workers_nor_memory_order_change_result():
    X, y = make_cohort(3, 70, 200)
    first, *others = fit_model(X, y), fit_model(X, y, n_jobs=2), fit_model(np.asfortranarray(X), y)
    for other in others:
        np.testing.assert_array_equal(other.coef_, first.coef_)
        pd.testing.assert_frame_equal(other.cv_results_, first.cv_results_, check_exact=True)


def test_units_and_constant_columns_change_nothing():
    X, y = make_cohort(4, 60, 12)
    changed = np.c_[X * np.r_[1e12, np.ones(11)] + np.r_[0, 1e6, np.zeros(10)], np.ones((60, 30))]
    model = fit_model(X, y)
    other = fit_model(changed, y)
    assert other.support_.tolist() == [*model.support_, *[False] * 30]
    np.testing.assert_allclose(other.predict_survival(changed, 1), model.predict_survival(X, 1))


@pytest.mark.parametrize("p", [1, 2, 4, 5, 6])
def test_fit_handles_few_features_and_events(p):
    rng = np.random.default_rng(p)
    time = np.arange(1.0, 25)
    X = -time[:, np.newaxis] + 6 * rng.normal(size=(24, p))
    model = fit_model(X, Surv(time, time % 3 == 1))
    assert np.corrcoef(model.predict(X), X.mean(axis=1))[0, 1] > 0.5


def test_exactly_one_feature_passes():
    X, y = make_cohort(5, 60, 9)
    model = fit_model(X, y, threshold=np.abs(fit_model(X, y).scores_).max(), n_components=3)
    [column] = np.flatnonzero(model.coef_)
    assert model.coef_[column] == pytest.approx(CoxPH().fit(X[:, [column]], y).coef_[0])
    assert model.n_components_ == 1
    assert "fewer than the 3 components" in str(model.summary().notes)


def test_equal_columns_share_one_component():
    X, y = make_cohort(6, 50, 1)
    model = fit_model(np.tile(X, 70), y)
    assert model.n_components_ == 1
    np.testing.assert_allclose(model.coef_, CoxPH().fit(X, y).coef_[0] / 70)


def test_with_no_varying_feature_model_is_kaplan_meier():
    X = np.ones((4, 3))
    y = Surv([1, 2, 3, 4], [1, 1, 1, 0])
    model = fit_model(X, y)
    np.testing.assert_allclose(model.predict_survival(X, 2), 0.5)
    assert model.transform(X).shape == (4, 0)


@pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")
def test_folds_without_comparable_pairs_are_excluded():
    X = np.random.default_rng(0).normal(size=(20, 30))
    model = fit_model(X, Surv(np.arange(20), np.isin(np.arange(20), [3, 8, 19])), n_components=1)
    assert len(model.folds_) == 15
    assert model.cv_results_["n_folds"].max() == 10
    assert (model.cv_results_["statistic"].dropna() > 0).all()


def test_complete_separation_warns():
    time = np.arange(20)
    with pytest.warns(FitWarning, match="'component_1' has no finite maximum"):
        model = fit_model(1.0 * (time < 3)[:, np.newaxis], Surv(time, time >= 0))
    assert 0 < model.coef_[0] < np.inf


@pytest.mark.parametrize("shape", [(30, 30_000), (8_000, 3)])
def test_peak_memory_is_linear_in_input_size(shape):
    X, y = make_cohort(7, *shape)
    tracemalloc.start()
    fit_model(X, y, n_folds=2, n_components=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes + 10e6


def test_loaded_model_transforms_and_predicts_by_name(tmp_path):
    X, y = make_cohort(8, 60, 30)
    table = pd.DataFrame(X).add_prefix("f")
    model = fit_model(table, y)
    model.save(tmp_path / "model.json")
    loaded = load(tmp_path / "model.json")
    required = table.loc[:, model.support_].iloc[:, ::-1]
    np.testing.assert_array_equal(loaded.predict(required), model.predict(table))
    np.testing.assert_allclose(loaded.transform(required), model.transform(table))
    pd.testing.assert_frame_equal(loaded.cv_results_, model.cv_results_)
    assert (loaded.threshold_, repr(loaded.summary())) == (model.threshold_, repr(model.summary()))
    assert not hasattr(loaded, "folds_")


def test_transformer_works_in_pipeline():
    X, y = make_cohort(9, 60, 30)
    step = SupervisedPCA(0.3, 2).set_output(transform="pandas")
    pipeline = make_pipeline(step, CoxPH()).fit(X, y)
    assert list(pipeline[1].feature_names_in_) == ["component_1", "component_2"]
    np.testing.assert_allclose(pipeline.predict(X), step.predict(X), atol=1e-9)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("threshold", -1),
        ("threshold", 99),
        ("n_components", 0),
        ("n_components", 1.5),
        ("n_folds", 1),
        ("standardize", "yes"),
        ("n_jobs", 0),
    ],
)
def test_fit_rejects_invalid_parameters(name, value):
    with pytest.raises(ValueError, match=f"`{name}` must be"):
        fit_model(*make_cohort(0), **{name: value})
