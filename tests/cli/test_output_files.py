"""What `--force` replaces and deletes, and the permissions of replaced files."""

import json
import os
import stat
import sys
from pathlib import Path

import click
import pandas as pd
import pytest
from click.testing import CliRunner

from sssuperpca import CoxPH, io
from sssuperpca._utils.files import write_atomically
from sssuperpca.cli import main
from sssuperpca.cli.messages import Command
from sssuperpca.cli.output import MANIFEST_FILE_NAME, stage_output_directory
from tests.cohorts import make_cohort

FIT_FILES = ["model.json", "report.html", "tables/features.csv", "figures/curves.svg"]
COMPARE_FILES = ["report.html", "tables/scores.csv"]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX file modes")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    original_umask = os.umask(0o022)
    yield
    os.umask(original_umask)


def run_mock_command(name, file_names, *arguments, inputs=()):
    """Run a command `name` that writes its name into each of `file_names` under run/."""

    @click.command(name, cls=Command)
    @click.option("--force", is_flag=True)
    @click.option("--no-report", is_flag=True)
    def command(force, no_report):
        top_level_names = [file_name for file_name in file_names if "/" not in file_name]
        with stage_output_directory(Path("run"), force, inputs, top_level_names) as directory:
            for file_name in file_names:
                (directory / file_name).parent.mkdir(exist_ok=True)
                (directory / file_name).write_text(name)

    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def read_output():
    paths = (
        path
        for path in Path("run").rglob("*")
        if path.is_file() and path.name != MANIFEST_FILE_NAME
    )
    return {path.relative_to("run").as_posix(): path.read_text() for path in paths}


def get_mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize("name", ["compare", "validate"])
@pytest.mark.parametrize("is_list_manifest", [False, True])
def test_force_keeps_the_files_of_another_command(name, is_list_manifest):
    run_mock_command("fit", FIT_FILES)
    if is_list_manifest:
        Path("run", MANIFEST_FILE_NAME).write_text(json.dumps(FIT_FILES))
    for _ in range(2):
        result = run_mock_command(name, COMPARE_FILES, "--force", inputs=[Path("run/model.json")])
        expected = dict.fromkeys(FIT_FILES, "fit") | dict.fromkeys(COMPARE_FILES, name)
        assert read_output() == expected == json.loads(Path("run", MANIFEST_FILE_NAME).read_text())
        assert "output of fit, which is not from this run: 'model.json', 1 file" in result.stderr


@pytest.mark.parametrize("is_list_manifest", [False, True])
def test_force_deletes_stale_files_of_the_same_command(is_list_manifest):
    run_mock_command("fit", FIT_FILES)
    if is_list_manifest:
        Path("run", MANIFEST_FILE_NAME).write_text(json.dumps(FIT_FILES))
    Path("run/tables/notes.txt").write_text("user")
    result = run_mock_command("fit", ["model.json"], "--no-report", "--force")
    assert read_output() == {"model.json": "fit", "tables/notes.txt": "user"}
    assert not Path("run/figures").exists()
    assert not result.stderr


@pytest.mark.parametrize("is_list_manifest", [False, True])
def test_fit_without_a_report_keeps_a_comparison(is_list_manifest):
    run_mock_command("compare", COMPARE_FILES)
    if is_list_manifest:
        Path("run", MANIFEST_FILE_NAME).write_text(json.dumps(COMPARE_FILES))
    run_mock_command("fit", ["model.json"], "--no-report", "--force")
    assert read_output() == dict.fromkeys(COMPARE_FILES, "compare") | {"model.json": "fit"}


def test_error_without_force_lists_what_would_be_replaced():
    run_mock_command("fit", FIT_FILES)
    message = run_mock_command("fit", ["model.json"], "--no-report").stderr
    assert "'model.json', 'report.html', 1 file in 'figures', 1 file in 'tables'" in message
    assert "--force" in message
    message = run_mock_command("compare", COMPARE_FILES).stderr
    assert "'report.html'" in message
    assert "model.json" not in message
    assert read_output() == dict.fromkeys(FIT_FILES, "fit")


def test_force_never_deletes_an_input():
    run_mock_command("fit", FIT_FILES)
    result = run_mock_command("fit", ["model.json"], "--force", inputs=[Path("run", FIT_FILES[2])])
    assert "is an input" in result.stderr
    assert read_output() == dict.fromkeys(FIT_FILES, "fit")


def test_compare_over_a_fit_keeps_the_model():
    X, y = make_cohort(0, 60, 3)
    table = pd.DataFrame(X, columns=list("abc")).assign(time=y["time"], event=y["event"])
    table.set_axis([f"P{index}" for index in table.index]).to_csv("cohort.csv", index_label="id")

    def run_command(line):
        result = CliRunner().invoke(main, f"{line} cohort.csv --jobs 1 --out run".split())
        assert result.exit_code == 0, result.output

    run_command("fit --model ridge --no-report")
    expected = Path("run/model.json").read_bytes()
    run_command("compare --models ridge --splits 2 --force")
    assert Path("run/model.json").read_bytes() == expected


@posix_only
def test_force_keeps_file_modes():
    run_mock_command("fit", FIT_FILES)
    modes = dict(
        zip([*FIT_FILES, MANIFEST_FILE_NAME], [0o600, 0o640, 0o400, 0o664, 0o600], strict=True)
    )
    for name, mode in modes.items():
        Path("run", name).chmod(mode)
    run_mock_command("compare", [*FIT_FILES, "new.csv"], "--force")
    assert set(read_output().values()) == {"compare"}
    assert {name: get_mode(Path("run", name)) for name in modes} == modes
    assert get_mode("run/new.csv") == 0o644


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400, 0o666])
def test_atomic_writes_keep_the_mode_and_never_expose_the_temporary_file(mode):
    path = Path("private")
    io.write_csv(pd.DataFrame({"risk": [1.0]}), path)
    assert get_mode(path) == 0o644
    path.chmod(mode)
    os.utime(path, (0, 0))
    with write_atomically(path) as temporary_path:
        assert get_mode(temporary_path) == 0o600
    assert path.stat().st_mtime > 0
    io.write_csv(pd.DataFrame({"risk": [2.0]}), path)
    assert get_mode(path) == mode
    CoxPH().fit(*make_cohort(0, 40, 2)).save(path)
    assert get_mode(path) == mode


@posix_only
def test_group_permissions_never_pass_to_another_group(monkeypatch):
    path = Path("shared")
    path.touch(0o640)
    other_group = max({*os.getgroups(), 1 if os.geteuid() == 0 else -1} - {path.stat().st_gid})
    if other_group < 0:
        pytest.skip("needs membership of a second group")
    os.chown(path, -1, other_group)
    io.write_csv(pd.DataFrame(), path)
    assert (path.stat().st_gid, get_mode(path)) == (other_group, 0o640)

    def deny_chown(*_, **__):
        raise PermissionError

    monkeypatch.setattr("shutil.chown", deny_chown)
    io.write_csv(pd.DataFrame(), path)
    assert get_mode(path) == 0o600
