import signal
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from sssuperpca._utils.parallel import (
    check_cancelled,
    count_workers,
    iterate_tasks,
    limit_blas_threads,
    run_tasks,
)
from sssuperpca._utils.thread_limits import ThreadLimit, get_blas_limits

TIMEOUT = 30


def get_blas_thread_counts(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("backend", ["threading", "loky", "sequential"])
def test_results_come_in_order_on_any_back_end(backend):
    with joblib.parallel_config(backend=backend):
        assert run_tasks(abs, range(0, -9, -1), 2) == list(range(9))
        assert sorted(iterate_tasks(abs, [-2, 1], 2, ordered=False)) == [1, 2]
        assert run_tasks(abs, [], 2) == []


def test_unordered_results_do_not_wait_for_slow_task():
    seen = threading.Event()
    results = iterate_tasks(lambda slow: slow and seen.wait(30), [True, False], 2, ordered=False)
    assert next(results) is False
    seen.set()
    assert list(results) == [True]


def test_nested_tasks_are_serial_and_blas_limit_is_restored():
    assert run_tasks(lambda _: count_workers(4), range(2), 2) == [1, 1]
    run_tasks(abs, [0])
    with threadpool_limits(2, "blas"):
        before = get_blas_thread_counts()
        assert all(found <= {1} for found in run_tasks(get_blas_thread_counts, range(2), 2))
        assert get_blas_thread_counts() == before


def test_error_reaches_caller_and_stops_other_tasks():
    started = threading.Event()
    stopped = threading.Event()

    def run_task(k):
        if k == 0:
            started.wait(30)
            raise KeyError("first")
        started.set()
        try:
            while not stopped.wait(0.01):
                check_cancelled()
        except CancelledError:
            stopped.set()

    with pytest.raises(KeyError, match="first"):
        run_tasks(run_task, range(2), 2)
    assert stopped.wait(30)


@pytest.fixture
def two_blas_threads():
    get_blas_limits()
    with threadpool_limits(2, "blas"):
        if get_blas_thread_counts() != {2}:
            pytest.skip("needs a multithreaded BLAS that threadpoolctl controls")
        yield


def test_blas_limit_is_restored_when_first_holder_exits_first(two_blas_threads):
    second_holder = limit_blas_threads()
    with ThreadPoolExecutor(1) as other_thread:
        with limit_blas_threads():
            other_thread.submit(second_holder.__enter__).result()
        assert other_thread.submit(get_blas_thread_counts).result() == {1}
        other_thread.submit(second_holder.__exit__, None, None, None).result()
        assert get_blas_thread_counts() == {2}
        # threadpoolctl must still obey this thread while the last holder is alive.
        with threadpool_limits(1, "blas"):
            assert get_blas_thread_counts() == {1}


def test_blas_limit_is_restored_when_worker_outlives_interrupt(two_blas_threads):
    workers = []
    all_started = threading.Barrier(2, timeout=TIMEOUT)
    caller_returned = threading.Event()

    def interrupt_caller(index):
        workers.append(threading.current_thread())
        all_started.wait()
        if index == 0:
            raise KeyboardInterrupt
        caller_returned.wait(TIMEOUT)

    with pytest.raises(KeyboardInterrupt):
        run_tasks(interrupt_caller, range(2), 2)
    caller_returned.set()
    for worker in workers:
        worker.join(TIMEOUT)
    assert get_blas_thread_counts() == {2}


def test_blas_limit_is_restored_after_sigint_in_serial_task(two_blas_threads):
    with pytest.raises(KeyboardInterrupt):
        run_tasks(lambda _: signal.default_int_handler(signal.SIGINT, None), range(2), 1)
    assert get_blas_thread_counts() == {2}


def test_suspended_iterator_does_not_hold_blas_limit(two_blas_threads):
    results = iterate_tasks(get_blas_thread_counts, range(2), 1)
    assert next(results) == {1}
    assert get_blas_thread_counts() == {2}


class MockLibrary:
    """A thread count with one of the scopes of `ThreadLimit`, initially 4."""

    def __init__(self, scope):
        self.scope = scope
        self.default_count = 4
        self.local = threading.local()

    def get_count(self):
        if self.scope == "process":
            return self.default_count
        return vars(self.local).setdefault("count", self.default_count)

    def set_count(self, count):
        self.local.count = count
        if self.scope != "thread":
            self.default_count = count


@pytest.mark.parametrize("scope", ["process", "thread", "thread_and_default"])
def test_overlapping_holders_are_each_limited_and_restored(scope):
    library = MockLibrary(scope)
    limit = ThreadLimit(library.get_count, library.set_count, scope)
    second_holder = limit.hold()
    with ThreadPoolExecutor(1) as other_thread:
        with limit.hold():
            with limit.hold():
                other_thread.submit(second_holder.__enter__).result()
            assert library.get_count() == 1
        assert other_thread.submit(library.get_count).result() == 1
        other_thread.submit(second_holder.__exit__, None, None, None).result()
        assert other_thread.submit(library.get_count).result() == 4
    assert library.get_count() == library.default_count == 4


def test_n_jobs_none_is_one_or_configured_value():
    assert count_workers(None) == 1
    assert run_tasks(lambda _: threading.get_ident(), [0, 1], None) == [threading.get_ident()] * 2
    assert count_workers(-1) == joblib.cpu_count()
    for backend in ({}, {"backend": "threading"}, {"backend": "loky"}):
        with joblib.parallel_config(**backend):
            assert count_workers(None) == 1
        with joblib.parallel_config(n_jobs=3, **backend):
            assert count_workers(None) == 3
            assert count_workers(2) == 2


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_joblib_worker_uses_one_core_unless_n_jobs_is_positive(backend):
    with joblib.parallel_config(backend=backend, n_jobs=2):
        calls = (joblib.delayed(count_workers)(n_jobs) for n_jobs in (-1, None, 3))
        assert joblib.Parallel()(calls) == [1, 1, 3]


def test_sequential_joblib_loop_keeps_all_cores():
    assert joblib.Parallel(1)([joblib.delayed(count_workers)(-1)]) == [joblib.cpu_count()]
