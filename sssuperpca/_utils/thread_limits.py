"""Limit native thread pools to one thread, so that rounding does not depend on `n_jobs`."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Literal

from threadpoolctl import OpenBLASController, ThreadpoolController

type Scope = Literal["process", "thread", "thread_and_default"]


class ThreadLimit:
    """A reentrant limit on one library's thread count, which several threads may hold at once.

    Parameters
    ----------
    get_count, set_count : callable
        The library's accessors for its thread count.
    scope : {"process", "thread", "thread_and_default"}
        What `set_count` changes: one count for the process, which the last holder restores; the
        calling thread's count; or that and also the initial count of new threads, as in torch.
    """

    def __init__(
        self, get_count: Callable[[], int], set_count: Callable[[int], object], scope: Scope
    ) -> None:
        self.scope = scope
        self._get_count = get_count
        self._set_count = set_count
        self._lock = threading.Lock()
        self._original_counts: dict[int, int] = {}

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Set the thread count to 1 for the duration of the block."""
        thread_id = threading.get_ident()
        if thread_id in self._original_counts:
            yield
            return
        try:
            self._acquire(thread_id)
            yield
        finally:
            self._release(thread_id)

    def _acquire(self, thread_id: int) -> None:
        with self._lock:
            current_count = self._get_count()
            if self.scope == "thread":
                original_count = current_count
            else:
                # While another thread holds the limit, current_count may be that thread's 1.
                original_count = next(iter(self._original_counts.values()), current_count)
            self._original_counts[thread_id] = original_count
            if current_count != 1:
                self._set_count(1)

    def _release(self, thread_id: int) -> None:
        with self._lock:
            original_count = self._original_counts.pop(thread_id, 1)
            is_still_held = self.scope == "process" and self._original_counts
            if original_count != 1 and not is_still_held:
                self._set_count(original_count)


def _get_blas_scope(library: Any) -> Scope:
    """The scope of threadpoolctl's setter. Visual C++'s OpenMP has one count per process."""
    is_openmp = library.internal_api == "openblas" and library.threading_layer == "openmp"
    is_thread_local = library.internal_api == "mkl" or (is_openmp and sys.platform != "win32")
    return "thread" if is_thread_local else "process"


def _set_blas_thread_count(library: Any, thread_count: int) -> None:
    # threadpoolctl ignores every thread but the first that set OpenBLAS's count, whereas the last
    # holder of the limit can be any thread.
    OpenBLASController.clear_controlling_thread(force=True)
    library.set_num_threads(thread_count)
    OpenBLASController.clear_controlling_thread()


_blas_limits_lock = threading.Lock()


@cache
def _create_blas_limits() -> list[ThreadLimit]:
    import scipy.linalg  # noqa: F401  (the controller sees only the libraries already loaded)

    return [
        ThreadLimit(
            library.get_num_threads,
            partial(_set_blas_thread_count, library),
            _get_blas_scope(library),
        )
        for library in ThreadpoolController().select(user_api="blas").lib_controllers
    ]


def get_blas_limits() -> list[ThreadLimit]:
    """The `ThreadLimit` of each loaded BLAS library."""
    # `cache` alone would give two concurrent first callers separate limits.
    with _blas_limits_lock:
        return _create_blas_limits()
