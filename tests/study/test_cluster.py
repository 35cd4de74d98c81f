"""A real scheduler and two worker processes, started here on the loopback interface."""

import os
import socket

import joblib
import pandas as pd
import pytest

from sssuperpca import SSSuperPCA, compare
from sssuperpca._utils.parallel import count_workers, run_tasks
from sssuperpca.study import run
from tests.study.cluster_models import FitLoggingCoxNet, UnpickleCountingModel, make_table

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def shared_log_directory(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOG_DIRECTORY", str(directory := tmp_path_factory.mktemp("log_directory")))
        yield directory


@pytest.fixture
def log_directory(shared_log_directory):
    for path in shared_log_directory.iterdir():
        path.unlink()
    return lambda name: (shared_log_directory / name).read_text().split()


@pytest.fixture(scope="module")
def client(shared_log_directory):
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(2, threads_per_worker=1, scheduler_kwargs=http, **loopback) as own,
        distributed.Client(own, set_as_default=False) as client,
    ):
        yield client


def assert_same(first, second):
    first, second = (result.scores.drop(columns="seconds") for result in (first, second))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_cluster_matches_serial_scores_and_sends_data_once(client, log_directory):
    models = [FitLoggingCoxNet(), UnpickleCountingModel(), SSSuperPCA(n_pairs=3), "superpc"]
    remote = compare(*make_table(), models, 8, scheduler=client.scheduler.address)
    workers = sorted(map(str, client.run(os.getpid).values()))
    assert sorted(set(log_directory("fits"))) == sorted(log_directory("unpickled")) == workers
    assert_same(remote, compare(*make_table(), models, 8, n_jobs=1))
    plugins = client.run(lambda dask_worker: " ".join(dask_worker.plugins))
    assert "sssuperpca" not in "".join(plugins.values())


def test_joblib_backend_runs_one_fit_and_propagates_errors(client):
    serial = SSSuperPCA(n_pairs=5, random_state=0, n_jobs=1).fit(*make_table())
    with joblib.parallel_config(backend="dask", client=client):
        remote = SSSuperPCA(n_pairs=5, random_state=0).fit(*make_table())
        assert os.getpid() not in run_tasks(lambda _: os.getpid(), range(4))
        with pytest.raises(ZeroDivisionError):
            run_tasks(lambda k: 1 / k, range(4))
    assert remote.selection_.equals(serial.selection_)
    assert remote.coef_.tolist() == serial.coef_.tolist()


def test_killed_worker_does_not_change_result(client, shared_log_directory, log_directory):
    (shared_log_directory / "kill-5").touch()
    remote = compare(*make_table(), [FitLoggingCoxNet()], 12, scheduler=client.scheduler.address)
    assert not (shared_log_directory / "kill-5").exists()
    assert len(log_directory("fits")) > 12
    assert_same(remote, compare(*make_table(), [FitLoggingCoxNet()], 12, n_jobs=1))


def test_unreachable_scheduler_or_n_jobs_raises(monkeypatch):
    monkeypatch.setattr(run, "CONNECT_TIMEOUT", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ConnectionError, match="No Dask scheduler answers at tcp"):
            compare(*make_table(), ["lasso"], 2, scheduler=address)
        with pytest.raises(ValueError, match="leave out `n_jobs`"):
            compare(*make_table(), ["lasso"], 2, scheduler=address, n_jobs=2)


def test_n_jobs_none_uses_the_cluster_and_nested_tasks_run_serially(client):
    with joblib.parallel_config(backend="dask", client=client):
        assert os.getpid() not in run_tasks(lambda _: os.getpid(), range(4), None)
        assert joblib.Parallel()(joblib.delayed(count_workers)(-1) for _ in range(2)) == [1, 1]
