"""What every estimator promises as a member of scikit-learn's family."""

import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import sssuperpca as ss
from sssuperpca.core.boosting.losses import SURVIVAL_LOSSES
from sssuperpca.core.cox.baselines import DISTRIBUTIONS
from tests.cohorts import make_cohort

pytestmark = pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")

SEEDED = {"random_state": 0, "n_jobs": 1}
MODELS = [
    ss.CoxPH(),
    ss.CoxNet(cv=3, **SEEDED),
    ss.CoxNet(l1_ratio=0, cv=3, **SEEDED),
    *(ss.ComponentwiseBoosting(loss) for loss in SURVIVAL_LOSSES),
    ss.SupervisedPCA(**SEEDED),
    ss.SSSuperPCA(n_pairs=2, **SEEDED),
    ss.BaggedSSSuperPCA(n_pairs=2, **SEEDED),
    ss.HDSI(**SEEDED),
    ss.SparseSignature(ss.BaggedSSSuperPCA(n_pairs=2), max_features=3, **SEEDED),
]
SELECTOR = ss.StabilitySelection(q=1, n_pairs=2, **SEEDED)


def get_model_name(model):
    return type(model).__name__ + str(getattr(model, "loss", getattr(model, "l1_ratio", "")))


every_model = pytest.mark.parametrize("model", MODELS, ids=get_model_name)


def convert_to_outcome(y):
    if y is None:
        return None
    time = np.asarray(y).real.astype(float).ravel()
    return ss.Surv(np.abs(time) + 1, np.ones(len(time)))


def wrap_for_numeric_targets(model):
    """scikit-learn's checks pass a numeric y, which this subclass turns into an outcome."""
    base = type(model)
    name = f"Numeric{base.__name__}"
    if name not in globals():
        methods = {
            "fit": lambda self, X, y: base.fit(self, X, convert_to_outcome(y)),
            "__module__": __name__,
        }
        if hasattr(base, "score"):
            methods["score"] = lambda self, X, y: base.score(self, X, convert_to_outcome(y))
        globals()[name] = type(name, (base,), methods)
    return globals()[name](**model.get_params(deep=False))


@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize("model", [*MODELS, SELECTOR], ids=get_model_name)
def test_scikit_learns_common_checks(model):
    for estimator, check in estimator_checks_generator(
        wrap_for_numeric_targets(model), legacy=True
    ):
        if "array_api" not in check.func.__name__:
            check(estimator)


@every_model
def test_risk_increases_with_a_harmful_feature(model):
    X = np.arange(8.0)[:, np.newaxis]
    fitted = clone(model).fit(X, ss.Surv(8 - X[:, 0], np.ones(8)))
    assert (np.diff(fitted.predict(X)) > 0).all()
    assert (np.diff(fitted.predict_survival(X, 4)[:, 0]) <= 0).all()


@every_model
def test_layouts_types_pickles_and_threads_give_one_result(model):
    X, y = make_cohort(0, 80, 8, effects=[1.5, -1])
    X = X.astype(np.float32).astype(np.float64)
    X.flags.writeable = y.flags.writeable = False
    expected = clone(model).fit(X, y).predict(X)
    forms = [np.asfortranarray(X), X.astype(np.float32), pd.DataFrame(X), X.repeat(2, 1)[:, ::2]]
    with ThreadPoolExecutor(4) as pool:
        fitted = list(pool.map(lambda form: clone(model).fit(form, y), forms))
    for other, form in zip(fitted, forms, strict=True):
        assert_allclose(pickle.loads(pickle.dumps(other)).predict(form), expected, atol=1e-7)
    assert_allclose(fitted[0].score(X, y), ss.metrics.uno_c(y, expected, ss.metrics.horizon(y)))


def test_pipelines_and_searches():
    X, y = make_cohort(0, 120, 30, effects=[1.5, -1.5])
    selector = ss.StabilitySelection(n_pairs=10, **SEEDED)
    pipeline = make_pipeline(StandardScaler(), selector, ss.ComponentwiseBoosting("cox"))
    search = GridSearchCV(pipeline, {"componentwiseboosting__n_steps": [0, 50]}, cv=3).fit(X, y)
    assert search.best_params_ == {"componentwiseboosting__n_steps": 50}
    assert search.cv_results_["mean_test_score"][0] == 0.5
    assert_array_equal(search.best_estimator_[1].get_support()[:2], True)


def test_scikit_survival_accepts_outcomes_and_predictions():
    sksurv_metrics = pytest.importorskip("sksurv.metrics")
    X, y = make_cohort(0, 100)
    model, times = ss.CoxPH().fit(X, y), np.quantile(y["time"], [0.2, 0.4, 0.6])
    risk, survival = model.predict(X), model.predict_survival(X, times)
    assert_allclose(sksurv_metrics.concordance_index_ipcw(y, y, risk)[0], ss.metrics.uno_c(y, risk))
    assert_allclose(
        sksurv_metrics.integrated_brier_score(y, y, survival, times),
        ss.metrics.integrated_brier_score(y, survival, times),
    )
    assert_allclose(
        sksurv_metrics.cumulative_dynamic_auc(y, y, risk, times)[0],
        ss.metrics.cumulative_auc(y, risk, times),
    )
    wrapped = sksurv_metrics.as_concordance_index_ipcw_scorer(ss.CoxPH()).fit(X, y)
    assert_allclose(wrapped.score(X, y), ss.metrics.uno_c(y, risk))


ENDLESS_FIT = """
import signal, sssuperpca as ss
signal.signal(signal.SIGINT, signal.default_int_handler)
cohort = ss.datasets.make_radiomics(400, 10, 50, random_state=0)
model = ss.{model}
print(flush=True)
model.fit(cohort.X, cohort.y)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C is not a signal there")
@pytest.mark.parametrize(
    "model", ["ComponentwiseBoosting(n_steps=10**8)", "SSSuperPCA(learning_rate=1e-9, n_jobs=2)"]
)
def test_keyboard_interrupt_stops_a_long_fit(model):
    command = [sys.executable, "-c", ENDLESS_FIT.format(model=model)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(0.5)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=20)[1]
        finally:
            process.kill()


def test_pipeline_scores_and_searches_with_metadata_routing():
    X, y = make_cohort(0, 90, 4, effects=[1.5])
    weights = np.random.default_rng(0).uniform(0.5, 2, 90)
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), ss.ComponentwiseBoosting("cox"))
        grid = {"componentwiseboosting__n_steps": [0, 20]}
        search = GridSearchCV(pipeline, grid, cv=GroupKFold(3), error_score="raise")
        search.fit(X, y, groups=np.arange(90) // 2)
        assert search.best_params_ == {"componentwiseboosting__n_steps": 20}
        pipeline[-1].set_score_request(sample_weight=True)
        pipeline[0].set_fit_request(sample_weight=False)
        actual = pipeline.fit(X, y).score(X, y, sample_weight=weights)
    tau = ss.metrics.horizon(y)
    assert actual == ss.metrics.uno_c(y, pipeline.predict(X), tau, sample_weight=weights)


@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("model", [*MODELS, ss.Prepared()], ids=get_model_name)
@pytest.mark.parametrize("steps", [[], [StandardScaler()]], ids=["direct", "scaled"])
def test_pipeline_without_stable_features_gives_the_null_model(steps, model, output):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 3)), columns=list("abc"))
    y = ss.Surv(np.arange(1, 9), [1, 0, 1, 1, 1, 0, 1, 0])
    selector = ss.StabilitySelection(lambda X, y, q: [], q=1, n_pairs=2, **SEEDED)
    pipeline = make_pipeline(selector, *map(clone, steps), clone(model))
    pipeline.set_output(transform=output).fit(X, y)
    assert selector.stable_features_ == []
    assert not selector.get_support().any()
    assert selector.get_feature_names_out().tolist() == ["(no stable feature)"]
    assert pipeline.score(X, y) == 0.5
    survival = pipeline[-1].predict_survival(pipeline[:-1].transform(X), [1, 3])
    if getattr(model, "loss", None) in DISTRIBUTIONS:
        assert_array_equal(survival, survival[[0] * 8])
    else:
        assert_allclose(survival, [[7 / 8, 7 / 8 * 5 / 6]] * 8)
