import os

import numpy as np
import pandas as pd
import pytest

import tests.conftest  # noqa: F401  (seeds hypothesis)
from benchmarks.cohorts import load_real_cohort
from benchmarks.harness import report_table
from benchmarks.pages import refresh_pages
from parity import recording
from parity.reference import MODE, RReference


@pytest.fixture(scope="module")
def new_recordings(request):
    """Collect a module's new recordings, and merge them with those of tests that did not run."""
    recordings = {}
    yield recordings
    if recordings:
        module = request.path.stem
        existing = {
            test: recorded
            for test, recorded in recording.read_recordings(module).items()
            if hasattr(request.module, test.partition("[")[0])
        }
        recording.write_recordings(module, existing | recordings)


@pytest.fixture
def R(request, new_recordings):
    """`R(code, **inputs)` returns R's result, and `R.check(...)` compares a value with it."""
    reference = RReference(request.path.stem, request.node.name)
    if hasattr(request.function, "hypothesis"):
        reference.require_live_r()
    yield reference
    rows = [(*row, difference) for row, difference in reference.differences.items()]
    request.node.user_properties.append(("differences", rows))
    if MODE == "record" and reference.recordable and reference.calls:
        new_recordings[reference.test] = {"versions": reference.versions, "calls": reference.calls}


@pytest.fixture
def lung1(R):
    """The real cohort, with `X`, `y` and `clinical`. Its results are never recorded."""
    R.require_live_r()
    if "SSSUPERPCA_DATA" not in os.environ:
        pytest.skip("needs the cohort lung1 in the directory SSSUPERPCA_DATA")
    return load_real_cohort("lung1")


def pytest_terminal_summary(terminalreporter, exitstatus):
    rows = [
        row
        for report in terminalreporter.getreports("")
        if report.when == "teardown"
        for row in dict(report.user_properties).get("differences", [])
    ]
    if MODE != "replay" and rows:
        publish = exitstatus == 0 and bool(os.environ.get("SSSUPERPCA_PARITY_PUBLISH"))
        report_table("validation", build_validation_table(rows), publish)
        if publish:
            refresh_pages()


def format_tolerance(tolerance):
    """Format without rounding: 0.15, 1e-03, 2.5e-06."""
    if tolerance == 0 or tolerance >= 0.01:
        return f"{tolerance:g}"
    return np.format_float_scientific(tolerance, trim="-")


def build_validation_table(rows):
    keys = ["function", "R reference", "version"]
    table = pd.DataFrame(rows, columns=[*keys, "tolerance", "largest difference"])
    table = table.groupby(keys, as_index=False).max()
    table["tolerance"] = table["tolerance"].map(format_tolerance)
    table["largest difference"] = [
        f"{value:.0e}" if value else "0" for value in table["largest difference"]
    ]
    return table
