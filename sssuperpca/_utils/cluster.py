"""Run tasks on joblib's Dask back end, sending their data to each worker once."""

import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from typing import Any

from distributed import WorkerPlugin, get_worker


class _TaskWorkerPlugin(WorkerPlugin):
    """Unlike scattered data, a plugin outlives a worker, and reaches those that join later."""

    def __init__(self, task: Any) -> None:
        self.task = task

    def teardown(self, worker: Any) -> None:
        self.task.cancelled.set()


def _run_plugin_task(name: str, item: Any) -> Any:
    plugin: Any = get_worker().plugins[name]
    return plugin.task(item)


def is_dask_task() -> bool:
    """Whether the calling thread is running a task on a Dask worker."""
    try:
        get_worker()
    except ValueError:
        return False
    return True


@contextmanager
def register_on_workers(task: Any, backend: Any) -> Iterator[tuple[Executor, Callable[[Any], Any]]]:
    """Yield the back end's executor, and a lightweight proxy for `task` to submit to it.

    joblib's own loop would block indefinitely on a task that keeps killing its worker.
    """
    client = backend.client
    name = f"sssuperpca-{uuid.uuid4().hex}"
    try:
        client.register_plugin(_TaskWorkerPlugin(task), name=name)
        executor = client.get_executor(**{"pure": False} | backend.submit_kwargs)
        yield executor, partial(_run_plugin_task, name)
    finally:
        if client.status == "running":
            client.unregister_worker_plugin(name)
