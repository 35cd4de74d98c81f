"""Run independent tasks on joblib's active back end, with cancellation and no nesting."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from numbers import Integral
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from tqdm.auto import tqdm

from sssuperpca._utils.memory import count_affordable_threads, translate_allocation_errors
from sssuperpca._utils.thread_limits import get_blas_limits

_worker_state = threading.local()


class SharedSetting:
    """A process-wide context, entered by the first holding thread and exited by the last."""

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting = setting
        self._exit_stack = ExitStack()
        self._lock = threading.Lock()
        self._holder_count = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._holder_count == 0:
                self._exit_stack.enter_context(self._setting())
            self._holder_count += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._holder_count -= 1
            if self._holder_count == 0:
                self._exit_stack.close()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, so that its rounding does not depend on `n_jobs`."""
    with ExitStack() as stack:
        for limit in get_blas_limits():
            stack.enter_context(limit.hold())
        yield


def check_cancelled() -> None:
    """Raise CancelledError in a cancelled task. Worker threads do not receive SIGINT."""
    cancelled = getattr(_worker_state, "cancelled", None)
    if cancelled is not None and cancelled.is_set():
        raise CancelledError


class _Task[Item, Result]:
    def __init__(self, function: Callable[[Item], Result]) -> None:
        self.function = function
        self.cancelled = threading.Event()

    def __reduce__(self) -> tuple[Any, ...]:
        # An Event cannot be pickled; joblib stops other processes itself.
        return _Task, (self.function,)

    def __call__(self, item: Item) -> Result:
        outer_event = getattr(_worker_state, "cancelled", None)
        _worker_state.cancelled = self.cancelled
        try:
            check_cancelled()
            with limit_blas_threads():
                return self.function(item)
        finally:
            _worker_state.cancelled = outer_event


def count_workers(n_jobs: Any) -> int:
    """The number of tasks that may run concurrently.

    None is the `n_jobs` of `joblib.parallel_config`, or else 1. A negative `n_jobs` counts from
    the number of cores, but is 1 in a joblib worker. Inside another task, the result is always 1.
    """
    resolved_n_jobs = _resolve_n_jobs(n_jobs)
    return 1 if resolved_n_jobs == 1 else int(_get_backend().effective_n_jobs(resolved_n_jobs))


def _resolve_n_jobs(n_jobs: Any) -> int:
    """Validate `n_jobs`, and apply joblib's configuration and nesting level. 1 means serial."""
    is_integer = isinstance(n_jobs, Integral) and not isinstance(n_jobs, bool)
    if n_jobs is not None and not (is_integer and n_jobs != 0):
        raise ValueError(f"`n_jobs` must be a number of workers, or -1 for all; got {n_jobs!r}.")
    if n_jobs == 1 or getattr(_worker_state, "cancelled", None) is not None:
        return 1
    # With prefer="threads", joblib would discard the configured n_jobs.
    backend, configured_n_jobs = get_active_backend()
    resolved_n_jobs = int(n_jobs or configured_n_jobs or backend.default_n_jobs)
    if hasattr(backend, "client"):
        from sssuperpca._utils.cluster import is_dask_task

        # A Dask task that waits for further tasks can deadlock the cluster.
        return 1 if is_dask_task() else resolved_n_jobs
    return 1 if resolved_n_jobs < 0 and backend.nesting_level else resolved_n_jobs


def _get_backend() -> Any:
    """Threads, unless the user has chosen another back end with `joblib.parallel_config`."""
    return get_active_backend(prefer="threads")[0]


def iterate_tasks[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None = -1,
    progress: str | None = None,
    *,
    ordered: bool = True,
) -> Iterator[Result]:
    """Yield function(item) for each item. A task's exception reaches the caller unchanged.

    Parameters
    ----------
    function : callable
        The task. Large data belong here, not in `items`, so that they are sent once.
    items : sequence
        The arguments. Draw any random numbers beforehand.
    n_jobs : int or None
        The number of parallel workers; -1 uses all cores.
    progress : str, optional
        The label of a progress bar; by default there is none.
    ordered : bool, default=True
        Whether to yield in the order of `items`, or else in order of completion.

    Returns
    -------
    iterator
        The results.
    """
    with closing(_generate_results(function, items, n_jobs, ordered)) as results:
        yield from tqdm(results, progress, len(items), leave=False) if progress else results


def _generate_results[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None, ordered: bool
) -> Generator[Result]:
    n_workers = min(count_workers(n_jobs), len(items))
    backend = None if _resolve_n_jobs(n_jobs) == 1 else _get_backend()
    uses_threads = getattr(backend, "uses_threads", False)
    if uses_threads:
        n_workers = int(min(n_workers, count_affordable_threads()))
    task = _Task(function)
    try:
        if hasattr(backend, "client") and len(items):
            from sssuperpca._utils.cluster import register_on_workers

            with register_on_workers(task, backend) as (executor, remote_task):
                yield from _submit_tasks(executor, remote_task, items, ordered)
        elif n_workers <= 1:
            for item in items:
                check_cancelled()
                # A suspended generator must not hold the limit: it may never be resumed.
                with limit_blas_threads():
                    result = function(item)
                yield result
        elif uses_threads:
            # joblib polls for results every 10 ms, which is longer than many fits take.
            yield from _submit_tasks(ThreadPoolExecutor(n_workers), task, items, ordered)
        else:
            pool = Parallel(n_workers, return_as="generator" if ordered else "generator_unordered")
            yield from pool(delayed(task)(item) for item in items)
    finally:
        task.cancelled.set()


def _submit_tasks[Item, Result](
    executor: Executor, task: Callable[[Item], Result], items: Sequence[Item], ordered: bool
) -> Iterator[Result]:
    futures: deque[Future[Result]] = deque()
    try:
        with translate_allocation_errors():
            futures.extend(executor.submit(task, item) for item in items)
        if not ordered:
            yield from (future.result() for future in as_completed(futures))
        while ordered and futures:
            yield futures.popleft().result()
    finally:
        for future in futures:
            future.cancel()
        executor.shutdown(wait=False)


def run_tasks[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None = -1,
    progress: str | None = None,
) -> list[Result]:
    """Return the results of `iterate_tasks` as a list, in the order of `items`."""
    with limit_blas_threads():
        return list(iterate_tasks(function, items, n_jobs, progress))
