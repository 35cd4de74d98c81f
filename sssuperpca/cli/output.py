"""Update an output directory atomically, deleting only files that the same command wrote."""

import json
import signal
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from sssuperpca._utils.files import copy_permissions
from sssuperpca.cli.messages import override_signal_handlers
from sssuperpca.cli.supervisor import register_cleanup

MANIFEST_FILE_NAME = ".sssuperpca.json"
"""Maps each output file to the command that wrote it."""
MODEL_FILE_NAME = "model.json"
CLINICAL_MODEL_FILE_NAME = "clinical_model.json"
SIGNATURE_FILE_NAME = "signature.json"
MODEL_FILE_NAMES = (MODEL_FILE_NAME, CLINICAL_MODEL_FILE_NAME, SIGNATURE_FILE_NAME)
REPORT_FILE_NAME = "report.html"
EXCLUSIONS_FILE_NAME = "left_out.csv"
REPORT_DIRECTORIES = ("tables", "figures")
UNKNOWN_COMMAND = "compare or validate"

type InputPaths = Collection[Path | None]


@contextmanager
def stage_output_directory(
    output_directory: Path, force: bool, inputs: InputPaths, extra_file_names: Collection[str] = ()
) -> Iterator[Path]:
    """Yield an empty staging directory. On success, move its files into `output_directory`.

    `extra_file_names` are what the command writes besides a report. Files from an earlier
    run of the current click command are deleted; any other file is at most replaced.
    """
    if output_directory.exists() and not output_directory.is_dir():
        raise FileExistsError(f"{output_directory} is a file, and `out` must be a directory.")
    context = click.get_current_context()
    command = str(context.command.name)
    writes_report = not context.params.get("no_report")
    _check_output_directory(
        output_directory, command, force, inputs, extra_file_names, writes_report
    )
    created = [path for path in (output_directory, *output_directory.parents) if not path.exists()]
    try:
        output_directory.mkdir(parents=True, exist_ok=True)
        # Its mode is 0700, so no staged file is more readable than the file that it replaces.
        with TemporaryDirectory(prefix=".unfinished-", dir=output_directory) as temporary:
            staging_directory = Path(temporary, "new")
            register_cleanup(staging_directory, [Path(temporary), *created])
            staging_directory.mkdir()
            yield staging_directory
            with override_signal_handlers(signal.SIG_IGN, signal.SIGINT, signal.SIGTERM):
                _commit_files(output_directory, staging_directory, command, force, inputs)
    finally:
        for path in created:
            with suppress(OSError):
                path.rmdir()


def check_output_file(path: Path, force: bool, inputs: InputPaths) -> None:
    if not path.exists():
        return
    if any(source and source.exists() and path.samefile(source) for source in inputs):
        raise FileExistsError(f"{path} is an input, and would be lost. Choose another `out`.")
    if not force:
        raise FileExistsError(f"{path} exists. Choose another `out`, or replace it with `force`.")


def write_report(
    report: Any, account: Any, staging_directory: Path, figure_formats: Collection[str] = ()
) -> None:
    from sssuperpca.io import write_csv

    if report is not None:
        report.write(staging_directory, figure_formats=figure_formats)
    write_csv(account.to_frame(), staging_directory / EXCLUSIONS_FILE_NAME)


def _check_output_directory(
    directory: Path,
    command: str,
    force: bool,
    inputs: InputPaths,
    extra_file_names: Collection[str],
    writes_report: bool,
) -> None:
    """Raise before any work starts if the run would overwrite an input, or needs `force`."""
    names = {EXCLUSIONS_FILE_NAME, *extra_file_names}
    names |= {name for name, writer in _read_manifest(directory).items() if writer == command}
    if writes_report:
        names.add(REPORT_FILE_NAME)
    names = {name for name in names if (directory / name).exists()}
    for name in sorted(names):
        check_output_file(directory / name, True, inputs)
    # The names of a report's tables and figures are known only after the run.
    report_names = {
        f"{subdirectory}/{path.name}"
        for subdirectory in REPORT_DIRECTORIES
        for path in (directory / subdirectory).glob("*")
        if writes_report
    } - names
    if force or not (names or report_names):
        return
    effects = [f"replace or delete {_format_file_names(names)}"] if names else []
    if report_names:
        effects.append(f"replace those of {_format_file_names(report_names)} that it also writes")
    raise FileExistsError(
        f"{directory} holds earlier results. This command would {', and '.join(effects)}. "
        "Choose another `out`, or allow that with `force`."
    )


def _format_file_names(names: Collection[str]) -> str:
    """Every top-level file name, and the number of files in each subdirectory."""
    parts = [repr(name) for name in sorted(names) if "/" not in name]
    file_counts = Counter(name.partition("/")[0] for name in sorted(names) if "/" in name)
    for subdirectory, count in file_counts.items():
        parts.append(f"{count} {'file' if count == 1 else 'files'} in {subdirectory!r}")
    return ", ".join(parts)


def _read_manifest(directory: Path) -> dict[str, str]:
    """The command that wrote each file that still exists. Paths outside `directory` are ignored."""
    with suppress(OSError, TypeError, ValueError):
        manifest = json.loads((directory / MANIFEST_FILE_NAME).read_bytes())
        if isinstance(manifest, list):
            manifest = dict.fromkeys(manifest, _infer_command(manifest))
        return {
            name: str(command)
            for name, command in dict(manifest).items()
            if directory.resolve() in (directory / name).resolve().parents
            and (directory / name).is_file()
        }
    return {}


def _infer_command(names: list[str]) -> str:
    """The command that wrote a manifest of version 0.1, which lists only file names."""
    if MODEL_FILE_NAME not in names:
        return UNKNOWN_COMMAND
    return "demo" if "features.csv" in names else "fit"


def _commit_files(
    directory: Path, staging_directory: Path, command: str, force: bool, inputs: InputPaths
) -> None:
    staged_paths = (path for path in staging_directory.rglob("*") if path.is_file())
    names = sorted(path.relative_to(staging_directory).as_posix() for path in staged_paths)
    earlier = {n: writer for n, writer in _read_manifest(directory).items() if n not in names}
    retained = {name: writer for name, writer in earlier.items() if writer != command}
    deleted = [name for name in earlier if name not in retained]
    manifest = retained | dict.fromkeys(names, command)
    (staging_directory / MANIFEST_FILE_NAME).write_text(
        json.dumps(manifest) + "\n", encoding="utf-8"
    )
    names.append(MANIFEST_FILE_NAME)
    replaced = [name for name in names if (directory / name).is_file()]
    for name in [*replaced, *deleted]:
        check_output_file(directory / name, force or name == MANIFEST_FILE_NAME, inputs)
    for name in replaced:
        copy_permissions(directory / name, staging_directory / name)
    backup_directory = staging_directory.with_name("old")
    moves = [(directory / n, backup_directory / str(k)) for k, n in enumerate(replaced + deleted)]
    _move_files(moves + [(staging_directory / name, directory / name) for name in names])
    for subdirectory in {(directory / name).parent for name in deleted}:
        with suppress(OSError):
            subdirectory.rmdir()
    for writer in sorted(set(retained.values())):
        file_names = _format_file_names([name for name in retained if retained[name] == writer])
        warnings.warn(
            f"{directory} also holds output of {writer}, which is not from this run: {file_names}. "
            f"{MANIFEST_FILE_NAME} records the command that wrote each file.",
            stacklevel=1,
        )


def _move_files(moves: list[tuple[Path, Path]]) -> None:
    """Rename each (source, target) pair, and roll all of them back if one fails."""
    for index, (source, target) in enumerate(moves):
        try:
            target.parent.mkdir(exist_ok=True)
            source.replace(target)
        except OSError, MemoryError:
            for original_path, moved_path in reversed(moves[:index]):
                moved_path.replace(original_path)
            raise
