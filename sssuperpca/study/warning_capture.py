"""Capture each fit's FitWarnings, so that a study counts them instead of printing each one."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sssuperpca._utils.parallel import SharedSetting
from sssuperpca._utils.validation import FitWarning

_thread_state = threading.local()


@contextmanager
def _route_warnings() -> Iterator[None]:
    def route_warning(message: Warning | str, category: type[Warning], *location: Any) -> None:
        messages = getattr(_thread_state, "messages", None)
        if messages is None or not issubclass(category, FitWarning):
            show_warning(message, category, *location)
        elif str(message) not in messages:
            messages.append(str(message))

    with warnings.catch_warnings(action="always", category=FitWarning):
        show_warning, warnings.showwarning = warnings.showwarning, route_warning  # type: ignore[assignment]
        yield


# `catch_warnings` in each thread would restore one another's filters.
_warning_router = SharedSetting(_route_warnings)


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Yield a list that receives this thread's FitWarnings instead of stderr."""
    outer = getattr(_thread_state, "messages", None)
    _thread_state.messages = []
    try:
        with _warning_router:
            yield _thread_state.messages
    finally:
        _thread_state.messages = outer
