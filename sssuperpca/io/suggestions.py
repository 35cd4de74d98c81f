"""Check the options that an error proposes by reading the files again with them."""

import csv
import io
import shlex
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from sssuperpca.io.options import BiasedExclusionError, ReadError, ReadOptions

MAX_ATTEMPTS = 10
CUMULATIVE_OPTIONS = ("where", "drop")


def read_with_suggestions[T](read: Callable[[ReadOptions], T], options: ReadOptions) -> T:
    """Call `read`. If its error proposes options, raise one error with every later problem too."""
    try:
        return read(options)
    except ReadError as error:
        if not error.options:
            raise
        first_error = error
    with warnings.catch_warnings(action="ignore"):
        raise _follow_suggestions(read, options, first_error)


def _follow_suggestions(
    read: Callable[[ReadOptions], Any], options: ReadOptions, error: ReadError
) -> ReadError:
    messages = [str(error)]
    accepted: dict[str, Any] = {}
    for _ in range(MAX_ATTEMPTS):
        candidate = _merge_options(accepted, error.options)
        if candidate == accepted:
            break
        try:
            read(ReadOptions(**_merge_options(vars(options), candidate)))
        except ReadError as next_error:
            if isinstance(next_error, BiasedExclusionError) and not next_error.options:
                messages.append(str(next_error))
                break
            if str(next_error) == str(error):
                break
            error = next_error
            messages.append(str(error))
            accepted = candidate
        else:
            messages += [
                f"The `{name}` below replaces any that you gave."
                for name in ("time", "end")
                if name in candidate and getattr(options, name) != ["time"]
            ]
            advice = f"The files can be read with these options: {format_options(candidate)}"
            return ReadError("\n".join([*messages, advice]), candidate)
    if accepted:
        messages.append(f"These options resolve all but the last: {format_options(accepted)}")
    return ReadError("\n".join(messages), accepted)


def _merge_options(options: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**options, **changes}
    for name in CUMULATIVE_OPTIONS:
        if name in changes:
            merged[name] = list(dict.fromkeys([*options.get(name, ()), *changes[name]]))
    return merged


def format_options(options: Mapping[str, Any]) -> str:
    """Format options so that, once the command line has renamed them, a shell accepts them."""
    parts = []
    for name, value in options.items():
        if value is True:
            parts.append(f"`{name}`")
        elif name == "where":
            parts += [f"`where` {_quote_argument(condition)}" for condition in value]
        else:
            argument = _join_items(value) if isinstance(value, list) else value
            parts.append(f"`{name}` {_quote_argument(argument)}")
    return " ".join(parts)


def _join_items(items: list[str]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow(items)
    return buffer.getvalue()


def _quote_argument(argument: str) -> str:
    return shlex.quote(argument) if "'" in argument else f"'{argument}'"
