import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sssuperpca import CoxPH, compare, metrics
from sssuperpca.core.survival.target import check_outcome
from sssuperpca.models import catalog
from tests.cohorts import make_cohort

torch = pytest.importorskip("torch")

NETWORKS = ["deepsurv", "deephit", "dnnsurv"]


@pytest.mark.parametrize("name", NETWORKS)
def test_learns_a_simple_signal_nearly_as_well_as_cox(name):
    X, y = make_cohort(0, 2400, 5)
    fitted, fresh = (X[:400], y[:400]), (X[400:], y[400:])
    model, cox = catalog.make(name, random_state=0, n_jobs=1).fit(*fitted), CoxPH().fit(*fitted)
    assert model.score(*fresh) > cox.score(*fresh) - 0.05
    times = np.quantile(y["time"], np.linspace(0.1, 0.8, 8))
    actual, flat = (
        metrics.integrated_brier_score(fresh[1], m.predict_survival(fresh[0], times), times)
        for m in (model, catalog.make("kaplan-meier").fit(*fitted))
    )
    assert actual < flat
    assert pickle.loads(pickle.dumps(model)).predict(X).tolist() == model.predict(X).tolist()


def test_deepsurvs_loss_is_breslows_partial_likelihood():
    X, y = make_cohort(0, tied=True)
    cox = CoxPH(ties="breslow").fit(X, y)
    output = torch.tensor(cox.predict(X)[:, None], dtype=torch.float32)
    loss = catalog.make("deepsurv")._build_head(check_outcome(y)).loss(output, torch.arange(len(y)))
    assert -loss.item() * y["event"].sum() == pytest.approx(cox.log_likelihood_, rel=1e-5)


def test_thread_count_changes_neither_results_nor_torch_settings():
    def settings():
        with ThreadPoolExecutor(1) as new_thread:
            elsewhere = new_thread.submit(torch.get_num_threads).result()
        return torch.get_num_threads(), elsewhere, torch.get_rng_state().tolist()

    X, y = make_cohort(0, 80, 300)
    models = {name: catalog.make(name, n_trials=2, max_epochs=5) for name in NETWORKS}
    original = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        before = settings()
        threaded = compare(X, y, models, 3, n_jobs=4)
        with torch.no_grad():
            serial = compare(X, y, models, 3, n_jobs=1)
        assert settings() == before
    finally:
        torch.set_num_threads(original)
    assert threaded.failures.empty
    assert threaded.by_split("brier").equals(serial.by_split("brier"))


def test_deepsurv_curves_on_noise_are_near_kaplan_meier():
    errors = []
    for seed in range(4):
        X, y = make_cohort(seed, 450, 200, effects=[0])
        model = catalog.make("deepsurv", n_trials=2, random_state=0, n_jobs=1)
        actual, expected = (
            m.fit(X[:150], y[:150]).predict_survival(X[150:], [0.25, 0.5, 1])
            for m in (model, catalog.make("kaplan-meier"))
        )
        errors.append(np.abs(actual - expected).mean())
    assert np.mean(errors) < 0.045
