"""Timing of a call. It does not import sssuperpca, so that adelie's interpreter can load it."""

import time
from collections.abc import Callable
from typing import Any


def time_call(call: Callable[[], Any], seconds: float = 1.0) -> tuple[float, Any]:
    """Repeat `call` until `seconds` have elapsed; return the minimum duration and the result."""
    durations: list[float] = []
    while sum(durations) < seconds:
        start = time.perf_counter()
        result = call()
        durations.append(time.perf_counter() - start)
    return min(durations), result
