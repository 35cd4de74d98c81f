"""Run R code on Python values, for the parity tests and the benchmarks.

survival, stabs and mboost are attached. Dicts and tuples become lists, string and categorical
columns become factors, and a `Surv` array becomes a Surv object. In results, an R vector becomes
an unnamed array, a named list or data frame becomes a dict, and NA becomes NaN.
"""

import time
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

ATTACHED_PACKAGES = ("survival", "stabs", "mboost")


def run_r(code: str, /, **inputs: Any) -> Any:
    """Evaluate `code` in a new R environment that contains `inputs`; return its last value."""
    return _convert_from_r(_evaluate_code(code, _create_scope(inputs)))


def time_r(
    code: str, /, *, setup: str = "", result: str = "value", seconds: float = 1.0, **inputs: Any
) -> tuple[float, Any]:
    """Return the minimum duration of `code`, and the value of the R expression `result`.

    `code` is repeated until `seconds` have elapsed. `setup` runs once before it and is not timed.
    In `result`, the variable `value` holds the value of `code`.
    """
    scope = _create_scope(inputs)
    durations = []
    _evaluate_code(setup or "NULL", scope)
    parsed = _parse_code(code)
    evaluate = _get_interface().baseenv["eval"]
    while sum(durations) < seconds:
        start = time.perf_counter()
        value = evaluate(parsed, scope)
        durations.append(time.perf_counter() - start)
    scope["value"] = value
    return min(durations), _convert_from_r(_evaluate_code(result, scope))


@cache
def get_r_package_version(package: str) -> str | None:
    """Return the version string of an R package, or None if it is not installed."""
    code = "if (nzchar(system.file(package = name))) packageDescription(name)$Version"
    version = run_r(code, name=package)
    return None if version is None else str(version[0])


@cache
def _get_interface() -> Any:
    from rpy2 import rinterface

    rinterface.initr()
    for package in ATTACHED_PACKAGES:
        rinterface.evalr(f"suppressWarnings(suppressMessages(require({package})))")
    return rinterface


def _call_r_function(function: str, *arguments: Any, **keywords: Any) -> Any:
    return _get_interface().globalenv.find(function)(*arguments, **keywords)


def _create_scope(inputs: dict[str, Any]) -> Any:
    scope = _call_r_function("new.env", parent=_get_interface().globalenv)
    for name, value in inputs.items():
        scope[name] = _convert_to_r(value)
    return scope


def _evaluate_code(code: str, scope: Any) -> Any:
    return _call_r_function("eval", _parse_code(code), scope)


def _parse_code(code: str) -> Any:
    return _get_interface().parse(f"suppressWarnings({{\n{code}\n}})")


def _convert_to_r(value: Any) -> Any:
    interface = _get_interface()
    if value is None:
        return interface.NULL
    if isinstance(value, pd.DataFrame):
        columns = _convert_to_r({str(name): column for name, column in value.items()})
        return _call_r_function(
            "data.frame", columns, **{"check.names": False, "stringsAsFactors": True}
        )
    if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype):
        levels = [str(level) for level in value.dtype.categories]
        return _call_r_function(
            "factor", _convert_to_r(np.asarray(value)), levels=_convert_to_r(levels)
        )
    if isinstance(value, dict):
        return _call_r_function(
            "setNames", _convert_to_r(tuple(value.values())), _convert_to_r(list(value))
        )
    if isinstance(value, tuple):
        return interface.ListSexpVector([_convert_to_r(item) for item in value])
    array = np.asarray(value)
    if array.dtype.names:
        return _call_r_function("Surv", _convert_to_r(array["time"]), _convert_to_r(array["event"]))
    flat = array.ravel(order="F")
    if array.dtype.kind in "OUT":
        vector = interface.StrSexpVector([str(item) for item in flat])
    else:
        vector = interface.FloatSexpVector.from_memoryview(memoryview(flat.astype(np.float64)))
        vector = _call_r_function("as.logical", vector) if array.dtype == np.bool_ else vector
    return (
        _call_r_function("array", vector, _convert_to_r(list(array.shape)))
        if array.ndim > 1
        else vector
    )


def _convert_from_r(value: Any) -> Any:
    r_type = value.typeof.name
    if r_type == "NILSXP":
        return None
    if r_type == "VECSXP":
        items = [_convert_from_r(item) for item in value]
        names = _convert_from_r(_call_r_function("names", value))
        return items if names is None else dict(zip(names.tolist(), items, strict=True))
    if r_type == "STRSXP" or "factor" in value.rclass:
        array = np.array(
            [str(item) for item in _call_r_function("as.character", value)], dtype=np.str_
        )
    elif r_type in {"REALSXP", "INTSXP", "LGLSXP"}:
        numbers = _call_r_function("as.double", _call_r_function("unclass", value))
        array = np.array(numbers.memoryview() if len(numbers) else [])
        if r_type != "REALSXP" and not np.isnan(array).any():
            array = array.astype(np.int64 if r_type == "INTSXP" else np.bool_)
    else:
        raise TypeError(f"R returned a {r_type}; return vectors, arrays and lists of them.")
    shape = _convert_from_r(_call_r_function("dim", value))
    return array if shape is None else array.reshape(shape, order="F")
