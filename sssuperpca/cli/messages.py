"""Terminal output: results on standard output; warnings and errors on standard error."""

import io
import math
import re
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import click

from sssuperpca._utils import memory

INTERRUPTED_EXIT_CODE = 130
DUPLICATE_SIGNAL_SECONDS = 1.0
PARAMETER_PATTERN = r"`(?P<parameter>\w+)`"
STRING_LITERAL_PATTERN = r"""(?<!\w)(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""


class Command(click.Command):
    """A command that reports a user error as one message, with parameters shown as options."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with _print_warnings(ctx), _interrupt_on_signals(), memory.guard_imports():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ImportError, MemoryError, OSError, ValueError) as error:
            raise click.ClickException(render_parameters(_describe_error(error), ctx)) from error
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(INTERRUPTED_EXIT_CODE)


def render_parameters(message: str, context: click.Context) -> str:
    """Replace each `parameter` in `message` by the command's option of that name.

    Backticks are the only markup. Messages include user data as a `repr` or as a path from the
    command line, and both are copied unchanged.
    """
    flags = {p.name: p.opts[0] for p in context.command.params if isinstance(p, click.Option)}
    paths = [value for value in context.params.values() if isinstance(value, Path)]
    path_texts = [text for path in paths for text in (str(path), path.name) if "`" in text]
    pattern = "|".join([*map(re.escape, path_texts), STRING_LITERAL_PATTERN, PARAMETER_PATTERN])
    return re.sub(pattern, lambda match: flags.get(match["parameter"], match[0]), message)


@contextmanager
def _print_warnings(context: click.Context) -> Iterator[None]:
    """Print each distinct warning once, as one line on standard error."""
    printed = set()

    def print_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        from tqdm import tqdm

        if str(message) not in printed:
            printed.add(str(message))
            tqdm.write(f"Warning: {render_parameters(str(message), context)}", sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = print_warning
        yield


def _describe_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}."
    # NumPy and Arrow raise subclasses, and Python a bare MemoryError; none of them names the limit.
    if isinstance(error, MemoryError) and (type(error) is not MemoryError or not str(error)):
        return memory.describe_memory_failure(memory.get_resource_limit(), error)
    return str(error) or type(error).__name__


def _interrupt_on_signals() -> AbstractContextManager[None]:
    """Raise KeyboardInterrupt on SIGINT and SIGTERM.

    A signal to the process group arrives a second time from the supervisor, which must not
    interrupt the cleanup.
    """
    last_signal_time = -math.inf

    def raise_interrupt(*_: object) -> None:
        nonlocal last_signal_time
        if time.monotonic() - last_signal_time > DUPLICATE_SIGNAL_SECONDS:
            last_signal_time = time.monotonic()
            raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        return override_signal_handlers(raise_interrupt, signal.SIGTERM)
    return override_signal_handlers(raise_interrupt, signal.SIGINT, signal.SIGTERM)


@contextmanager
def override_signal_handlers(
    handler: Callable[..., Any] | signal.Handlers, *numbers: int
) -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        number: signal.signal(number, handler) for number in numbers if in_main_thread
    }
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)


def print_result(*paragraphs: object) -> None:
    """Print results, unless the command has --quiet."""
    if not click.get_current_context().params.get("quiet"):
        click.echo("".join(f"{paragraph}\n\n" for paragraph in paragraphs), nl=False)
