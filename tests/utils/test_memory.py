"""Resource limits, set in subprocesses, and cgroup limits, read from mock files."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import sssuperpca
from sssuperpca._utils import memory
from sssuperpca._utils.parallel import run_tasks
from sssuperpca._utils.validation import check_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")

MB = 10**6
TIMEOUT = 120
CGROUP_LAYOUTS = {
    "v1": ("4:memory", "cgroup cgroup rw,memory", "limit_in_bytes", "usage_in_bytes", "total_"),
    "v2": ("0:", "cgroup2 cgroup2 rw", "max", "current", ""),
}
UNLIMITED = {"v1": 2**63 - 4096, "v2": "max"}
MOCK_PROGRAM = """
import os, resource, signal, sys, time
from pathlib import Path
from sssuperpca.cli import main
from sssuperpca.cli.messages import Command
from sssuperpca.cli.output import stage_output_directory
from sssuperpca._utils import memory

@main.command("mock", cls=Command)
def run_mock_command():
    with stage_output_directory(Path("parent/run"), False, []) as directory:
        (directory / "model.json").write_text("content")
        {action}

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
{setup}
sys.argv[1:] = ["mock"]
main()
"""
SET_RESOURCE_LIMIT = "resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)"


def write_mock_cgroup(directory, version, limits, mount_root="/"):
    """A process in /job/step. Each cgroup in `limits` uses 300 MB, 100 MB of it page cache."""
    membership, mount, limit_name, usage_name, prefix = CGROUP_LAYOUTS[version]
    (directory / "cgroup").write_text(f"1:cpu:/other\n{membership}:/job/step\n")
    (directory / "mountinfo").write_text(
        f"37 36 0:33 / {directory}/cpu rw - cgroup cgroup rw,cpu\n"
        f"40 36 0:36 {mount_root} {directory}/memory rw shared:9 - {mount}\n"
    )
    for name, limit in limits.items():
        cgroup = directory / "memory" / name
        cgroup.mkdir(parents=True, exist_ok=True)
        (cgroup / f"memory.{limit_name}").write_text(f"{limit}\n")
        (cgroup / f"memory.{usage_name}").write_text(f"{300 * MB}\n")
        (cgroup / "memory.stat").write_text(
            f"anon 5\n{prefix}active_file {40 * MB}\n{prefix}inactive_file {60 * MB}\n"
        )


def run_python(script, directory):
    return subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        text=True,
        cwd=directory,
        env=os.environ | {"PYTHONPATH": str(Path(sssuperpca.__file__).parents[1])},
        timeout=TIMEOUT,
        start_new_session=True,
    )


@pytest.mark.parametrize("version", CGROUP_LAYOUTS)
@pytest.mark.parametrize("layout", ["own", "ancestor", "container"])
def test_check_memory_honours_cgroup_limit(tmp_path, monkeypatch, version, layout):
    limits = {
        "own": {"job": UNLIMITED[version], "job/step": 250 * MB},
        "ancestor": {"job": 250 * MB, "job/step": 900 * MB},
        "container": {".": 250 * MB},
    }[layout]
    write_mock_cgroup(tmp_path, version, limits, "/job/step" if layout == "container" else "/")
    monkeypatch.setattr(memory, "PROC_DIRECTORY", tmp_path)
    check_memory(49 * MB, "The task")
    with pytest.raises(MemoryError, match=r"51 MB .* 50 MB is free under the cgroup .* 250 MB"):
        check_memory(51 * MB, "The task")


@pytest.mark.parametrize("version", CGROUP_LAYOUTS)
def test_unlimited_or_missing_cgroup_has_no_limit(tmp_path, monkeypatch, version):
    write_mock_cgroup(tmp_path, version, {"job/step": UNLIMITED[version]})
    for directory in (tmp_path, tmp_path / "missing"):
        monkeypatch.setattr(memory, "PROC_DIRECTORY", directory)
        assert memory.get_cgroup_limit() is None


@pytest.mark.parametrize(("kind", "field", "flag"), [("AS", "vms", "-v"), ("DATA", "data", "-d")])
def test_python_raises_memory_error_under_resource_limit(tmp_path, kind, field, flag):
    script = f"""
import resource, psutil, sssuperpca

def run_with_free_memory(megabytes, function):
    limit = psutil.Process().memory_info().{field} + megabytes * 10**6
    resource.setrlimit(resource.RLIMIT_{kind}, (limit, -1))
    try:
        print(function())
    except MemoryError as error:
        print(error)
    resource.setrlimit(resource.RLIMIT_{kind}, (-1, -1))

run_with_free_memory(100, lambda: sssuperpca.CoxPH)
cohort = sssuperpca.datasets.make_radiomics(60, 3, 2, random_state=0)
model = sssuperpca.CoxNet(0.0, n_jobs=4)
run_with_free_memory(20, lambda: model.fit(cohort.X, cohort.y))
run_with_free_memory(120, lambda: len(model.fit(cohort.X, cohort.y).predict(cohort.X)))
run_with_free_memory(120, lambda: sssuperpca.datasets.make_radiomics(10_000, 100, 10))
"""
    result = run_python(script, tmp_path)
    assert result.returncode == 0, result.stderr
    importing, initialising, prediction_count, simulating = result.stdout.splitlines()
    assert importing.startswith("Importing sssuperpca needs")
    assert initialising.startswith("Initialising BLAS needs")
    assert prediction_count == "60"
    assert simulating.startswith("This simulation needs")
    assert f"(ulimit {flag})" in simulating


def test_failure_to_start_thread_near_limit_is_memory_error(monkeypatch):
    limits = [memory.MemoryLimit("mock limit", 4000 * MB, 3000 * MB)]

    def fail_to_start(_):
        limits.append(memory.MemoryLimit("mock limit", 4000 * MB, MB))
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(memory, "get_resource_limit", lambda: limits[-1])
    monkeypatch.setattr(threading.Thread, "start", fail_to_start)
    with pytest.raises(MemoryError, match=r"mock limit of 4\.0 GB"):
        run_tasks(abs, range(2), 2)


@pytest.mark.parametrize(
    ("error", "free_bytes"),
    [(ImportError(), 900 * MB), (ModuleNotFoundError(), MB), (OSError(28, "No space"), MB)],
)
def test_unrelated_errors_are_not_reported_as_memory_errors(monkeypatch, error, free_bytes):
    limit = memory.MemoryLimit("mock limit", 4000 * MB, free_bytes)
    monkeypatch.setattr(memory, "get_resource_limit", lambda: limit)
    with pytest.raises(type(error)), memory.translate_allocation_errors():
        raise error


@pytest.mark.parametrize("action", ["os.abort()", "os._exit(1)", "bytearray(3 * 10**9)"])
def test_command_reports_abort_under_resource_limit(tmp_path, action):
    result = run_python(MOCK_PROGRAM.format(setup=SET_RESOURCE_LIMIT, action=action), tmp_path)
    assert result.returncode == 1
    assert result.stderr.startswith("Error: There is not enough memory")
    assert "(ulimit -v) of 2.0 GB" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, 1), (signal.SIGABRT, 134)])
def test_only_sigkill_is_attributed_to_cgroup_limit(tmp_path, number, status):
    write_mock_cgroup(tmp_path, "v2", {"job": 900 * MB})
    setup = "memory.PROC_DIRECTORY = Path.cwd()"
    action = f"signal.raise_signal({number})"
    result = run_python(MOCK_PROGRAM.format(setup=setup, action=action), tmp_path)
    assert result.returncode == status
    assert ("cgroup memory limit of 900 MB" in result.stderr) == (status == 1)
    assert not (tmp_path / "parent").exists()


@pytest.mark.parametrize(
    ("action", "status", "message"),
    [
        ("pass", 0, ""),
        ("raise ValueError('Invalid input.')", 1, "Error: Invalid input."),
        ("os.kill(os.getppid(), signal.SIGTERM); time.sleep(60)", 130, "Interrupted."),
        ("os.killpg(0, signal.SIGTERM); time.sleep(60)", 130, "Interrupted."),
    ],
)
def test_supervisor_preserves_exit_status_and_signals(tmp_path, action, status, message):
    result = run_python(MOCK_PROGRAM.format(setup=SET_RESOURCE_LIMIT, action=action), tmp_path)
    assert (result.returncode, result.stderr.strip()) == (status, message)
    assert (tmp_path / "parent").exists() == (status == 0)
