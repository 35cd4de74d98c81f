"""Memory limits of the process: resource limits (`ulimit -v`, `ulimit -d`) and Linux cgroups.

The command line imports this module before NumPy, so it has no heavy top-level import.
"""

import errno
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

PROC_DIRECTORY = Path("/proc/self")
BLAS_BUFFER_BYTES = 80 * 2**20
"""NumPy's and SciPy's OpenBLAS each map 32 MiB per concurrent caller, and exit if that fails."""
IMPORT_BYTES = 200 * 2**20
"""A lower bound on what the imports from SciPy onwards map."""
CGROUP_FILE_NAMES = {
    "cgroup": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    "cgroup2": ("memory.max", "memory.current", ""),
}
"""By file system type: the limit file, the usage file, and the key prefix in memory.stat."""


@dataclass(frozen=True)
class MemoryLimit:
    """A limit on the memory of this process, and the bytes that can still be allocated."""

    name: str
    limit_bytes: int
    free_bytes: int

    def __str__(self) -> str:
        return f"the {self.name} of {format_bytes(self.limit_bytes)}"


def format_bytes(byte_count: float) -> str:
    """Format `byte_count` in MB or GB."""
    return f"{byte_count / 1e9:,.1f} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.0f} MB"


def get_resource_limit() -> MemoryLimit | None:
    """The one of RLIMIT_AS and RLIMIT_DATA with the fewest free bytes, if either is set."""
    limits = []
    if sys.platform == "linux":
        import resource

        for kind, name, usage_field in (
            (resource.RLIMIT_AS, "address-space limit (ulimit -v)", "vms"),
            (resource.RLIMIT_DATA, "data-segment limit (ulimit -d)", "data"),
        ):
            limit_bytes = resource.getrlimit(kind)[0]
            if limit_bytes != resource.RLIM_INFINITY:
                used_bytes = getattr(psutil.Process().memory_info(), usage_field)
                limits.append(MemoryLimit(name, limit_bytes, max(limit_bytes - used_bytes, 0)))
    return select_tightest_limit(*limits)


def get_cgroup_limit() -> MemoryLimit | None:
    """The limit with the fewest free bytes among this process's cgroup and its ancestors."""
    limits = []
    for directory, file_system in _find_cgroup_directories(PROC_DIRECTORY):
        limit_file, usage_file, prefix = CGROUP_FILE_NAMES[file_system]
        # A cgroup without a limit has no limit file, or "max" in it, or about 2**63.
        with suppress(OSError, ValueError):
            limit_bytes = int((directory / limit_file).read_text())
            if limit_bytes < 2**62:
                lines = (directory / "memory.stat").read_text().splitlines()
                statistics = dict(line.split() for line in lines)
                # The usage includes the page cache, which the kernel reclaims before it kills.
                cache_bytes = sum(
                    int(statistics.get(prefix + key, 0)) for key in ("active_file", "inactive_file")
                )
                used_bytes = int((directory / usage_file).read_text()) - cache_bytes
                free_bytes = max(limit_bytes - used_bytes, 0)
                limits.append(MemoryLimit("cgroup memory limit", limit_bytes, free_bytes))
    return select_tightest_limit(*limits)


def select_tightest_limit(*limits: MemoryLimit | None) -> MemoryLimit | None:
    """Return the limit with the fewest free bytes, ignoring None."""
    return min(filter(None, limits), key=lambda limit: limit.free_bytes, default=None)


@cache
def _find_cgroup_directories(proc_directory: Path) -> list[tuple[Path, str]]:
    """The directories of this process's memory cgroups and their ancestors, with their types."""
    try:
        memberships = (proc_directory / "cgroup").read_text(errors="replace").splitlines()
        mounts = (proc_directory / "mountinfo").read_text(errors="replace").splitlines()
    except OSError:
        return []
    cgroup_paths = {}
    for _, controllers, path in (line.split(":", 2) for line in memberships):
        if not controllers or "memory" in controllers.split(","):
            cgroup_paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    directories = []
    for fields in (line.split(" ") for line in mounts):
        mount_root, mount_point = fields[3:5]
        file_system, _, options = fields[-3:]
        has_memory = file_system == "cgroup2" or "memory" in options.split(",")
        cgroup_path = cgroup_paths.get(file_system)
        # A container may mount only its own subtree of the hierarchy.
        if has_memory and cgroup_path and cgroup_path.is_relative_to(mount_root):
            relative_path = cgroup_path.relative_to(mount_root)
            for ancestor in (relative_path, *relative_path.parents):
                directories.append((Path(mount_point, ancestor), file_system))
    return directories


def check_limit(limit: MemoryLimit | None, required_bytes: float, task: str) -> None:
    """Raise MemoryError if `task` needs more than the free bytes of `limit`."""
    if limit is not None and required_bytes > limit.free_bytes:
        raise MemoryError(
            f"{task} needs about {format_bytes(required_bytes)} of memory, and "
            f"{format_bytes(limit.free_bytes)} is free under {limit}. "
            "Raise the limit, or use fewer features or patients."
        )


def describe_memory_failure(limit: MemoryLimit | None, detail: object) -> str:
    """The message for an allocation that failed, with the library's own `detail`."""
    location = f" under {limit}" if limit else ""
    cause = f" ({str(detail).rstrip('.')})" if str(detail) else ""
    remedy = "Raise the limit" if limit else "Use a larger machine"
    return (
        f"There is not enough memory for this job{location}{cause}. "
        f"{remedy}, or use fewer features or patients."
    )


@cache
def allocate_blas_buffers() -> None:
    """Make OpenBLAS map its buffers now, while a lack of memory can still be an exception."""
    import numpy as np
    from scipy.linalg.blas import dgemm

    check_limit(get_resource_limit(), BLAS_BUFFER_BYTES, "Initialising BLAS")
    # Smaller products use kernels that need no buffer.
    matrix = np.ones((256, 256))
    dgemm(1.0, matrix, matrix @ matrix)


def count_affordable_threads() -> float:
    """How many worker threads fit under the resource limits; infinite without a limit."""
    limit = get_resource_limit()
    if limit is None:
        return math.inf
    # A thread maps a stack, a malloc arena and BLAS buffers. Three quarters stay free for arrays.
    return max(limit.free_bytes // (4 * 2 * BLAS_BUFFER_BYTES), 1)


@contextmanager
def translate_allocation_errors() -> Iterator[None]:
    """Raise MemoryError for the other exceptions by which a failed allocation is reported.

    Near a resource limit, loading a shared library raises ImportError or OSError, starting a
    thread raises RuntimeError, and an extension module may raise SystemError.
    """
    try:
        yield
    except (ImportError, OSError, RuntimeError, SystemError) as error:
        limit = get_resource_limit()
        error_number = getattr(error, "errno", None)
        is_near_limit = limit is not None and limit.free_bytes < BLAS_BUFFER_BYTES
        is_generic = type(error) in (ImportError, OSError, RuntimeError, SystemError)
        if error_number == errno.ENOMEM or (is_near_limit and is_generic and not error_number):
            # The message may blame the installation or a circular import, so it is left out.
            raise MemoryError(describe_memory_failure(limit, type(error).__name__)) from error
        raise


@contextmanager
def guard_imports() -> Iterator[None]:
    """Raise MemoryError if the imports in the block do not fit under the resource limits."""
    if "scipy.linalg" not in sys.modules:
        # OpenBLAS exits the process, or retries indefinitely, if it fails to initialise.
        check_limit(get_resource_limit(), IMPORT_BYTES, "Importing sssuperpca")
    with translate_allocation_errors():
        yield
