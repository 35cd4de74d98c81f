"""Atomic file writes that keep the permissions of the file they replace."""

import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `path` only on success."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: directory {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it exists, and is not a regular file.")
    temporary_path = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        temporary_path.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield temporary_path
        with temporary_path.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            copy_permissions(target, temporary_path)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)


def copy_permissions(source: Path, destination: Path) -> None:
    """Give `destination` the group, mode and access control list of `source`.

    If the user may not assign that group, the group of `destination` gets no access.
    """
    source_status = source.stat()
    if destination.stat().st_gid != source_status.st_gid:
        try:
            shutil.chown(destination, group=source_status.st_gid)
        except OSError:
            destination.chmod(stat.S_IMODE(source_status.st_mode) & ~stat.S_IRWXG)
            return
    # Some network and FAT file systems reject chmod, and give all files the same mode.
    with suppress(PermissionError):
        # Unlike copymode, copystat copies the access control list, but also the timestamps.
        shutil.copystat(source, destination)
        os.utime(destination)
