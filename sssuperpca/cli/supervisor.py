"""Under a memory limit, run the command in a child process and report it if that aborts.

Arrow and OpenBLAS terminate the process when some allocations fail, and a cgroup limit is enforced
with SIGKILL. No exception handler runs in either case, so a parent process does the cleanup.
"""

import json
import os
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from sssuperpca._utils.memory import (
    MemoryLimit,
    describe_memory_failure,
    get_cgroup_limit,
    get_resource_limit,
)

LOW_ADDRESS_SPACE_ENVIRONMENT = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # mimalloc reserves 1 GiB at its first allocation
    "OPENBLAS_NUM_THREADS": "1",  # 80 MiB per core, for threads that no fit uses
}
PR_SET_PDEATHSIG = 1
FINISHED = "finished"

_pipe_descriptor: int | None = None


def register_cleanup(temporary_directory: Path, created_directories: Iterable[Path]) -> None:
    """After an abort, delete `temporary_directory`, then each empty `created_directories`."""
    paths = (temporary_directory, *created_directories)
    _send_to_parent([str(path.absolute()) for path in paths])


@contextmanager
def supervise_memory() -> Iterator[None]:
    """Run the block in a child process if memory is limited. The parent exits with its status."""
    global _pipe_descriptor
    resource_limit = get_resource_limit()
    limit = resource_limit or get_cgroup_limit()
    if limit is None:
        yield
        return
    if resource_limit is not None:
        os.environ.update(LOW_ADDRESS_SPACE_ENVIRONMENT | dict(os.environ))
    import ctypes

    read_descriptor, write_descriptor = os.pipe()
    child_pid = os.fork()
    if child_pid:
        os.close(write_descriptor)
        sys.exit(_wait_for_child(child_pid, read_descriptor, limit, resource_limit is not None))
    os.close(read_descriptor)
    _pipe_descriptor = write_descriptor
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    try:
        yield
    finally:
        _send_to_parent(FINISHED)


def _send_to_parent(message: object) -> None:
    if _pipe_descriptor is not None:
        os.write(_pipe_descriptor, json.dumps(message).encode() + b"\n")


def _wait_for_child(
    child_pid: int, read_descriptor: int, limit: MemoryLimit, is_resource_limit: bool
) -> int:
    def forward_signal(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(child_pid, number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, forward_signal)
    exit_code = os.waitstatus_to_exitcode(os.waitpid(child_pid, 0)[1])
    shell_status = exit_code if exit_code >= 0 else 128 - exit_code
    os.set_blocking(read_descriptor, False)
    with open(read_descriptor, "rb") as pipe:
        messages = [json.loads(line) for line in (pipe.read() or b"").splitlines()]
    for temporary_directory, *created_directories in (m for m in messages if m != FINISHED):
        shutil.rmtree(temporary_directory, ignore_errors=True)
        for directory in created_directories:
            with suppress(OSError):
                os.rmdir(directory)
    if FINISHED in messages:
        return shell_status
    is_crash = exit_code > 0 or -exit_code in (signal.SIGABRT, signal.SIGBUS, signal.SIGSEGV)
    if exit_code != -signal.SIGKILL and not (is_resource_limit and is_crash):
        return shell_status
    ending = signal.Signals(-exit_code).name if exit_code < 0 else f"exit status {exit_code}"
    error = click.ClickException(describe_memory_failure(limit, f"it ended with {ending}"))
    error.show()
    return error.exit_code
