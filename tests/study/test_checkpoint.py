import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from sssuperpca import CoxNet, FitWarning, compare
from tests.study.cluster_models import FitLoggingCoxNet, make_table

KILLED_RUN = """
import sys
from sssuperpca import compare
from tests.study.cluster_models import FitLoggingCoxNet, make_table
compare(*make_table(), [FitLoggingCoxNet(), "cindex-superpc"], 6, n_jobs=1, checkpoint=sys.argv[1])
"""


@pytest.fixture
def n_fits(tmp_path, monkeypatch):
    monkeypatch.setenv("LOG_DIRECTORY", str(tmp_path))
    return lambda: len((tmp_path / "fits").read_text().split())


def test_killed_run_resumes_to_same_result(tmp_path, n_fits):
    (tmp_path / "kill-4").touch()
    command = [sys.executable, "-c", KILLED_RUN, tmp_path / "kept"]
    assert subprocess.run(command, cwd=Path(__file__).parents[2], env=os.environ).returncode != 0
    assert n_fits() == 4

    models = [FitLoggingCoxNet(), "cindex-superpc"]
    resumed = compare(*make_table(), models, 6, n_jobs=2, checkpoint=tmp_path / "kept")
    assert n_fits() == 4 + 3
    whole = compare(*make_table(), models, 6, n_jobs=1)
    pd.testing.assert_frame_equal(
        resumed.scores.drop(columns="seconds"),
        whole.scores.drop(columns="seconds"),
        check_exact=True,
    )
    pd.testing.assert_frame_equal(resumed.stability, whole.stability)


def test_corrupt_or_renamed_result_is_recomputed(tmp_path, n_fits):
    whole = compare(*make_table(), [FitLoggingCoxNet()], 4, checkpoint=tmp_path / "kept")
    first, second, third, _ = sorted((tmp_path / "kept").glob("model*"))
    third.write_bytes(second.read_bytes())
    second.write_text(second.read_text().replace("0.", "0.1", 1))
    first.write_text(first.read_text()[:50])
    again = compare(*make_table(), [FitLoggingCoxNet()], 4, checkpoint=tmp_path / "kept")
    assert n_fits() == 4 + 3
    assert again.by_split().equals(whole.by_split())


def test_failed_fit_is_retried(tmp_path, monkeypatch):
    monkeypatch.setenv("LOG_DIRECTORY", str(tmp_path / "log_directory"))
    with pytest.warns(FitWarning, match="FileNotFoundError"):
        compare(*make_table(), [FitLoggingCoxNet()], 2, checkpoint=tmp_path / "kept")
    (tmp_path / "log_directory").mkdir()
    assert compare(
        *make_table(), [FitLoggingCoxNet()], 2, checkpoint=tmp_path / "kept"
    ).failures.empty


def test_other_study_raises_and_leaves_checkpoint_unchanged(tmp_path):
    X, y = make_table()
    X["sex"] = ["f", "m"] * 40
    call = {"X": X, "y": y, "models": [CoxNet()], "n_splits": 2, "clinical": ["sex"]}
    first = compare(**call, checkpoint=tmp_path)
    later = y.copy()
    later["time"][0] *= 1.001
    for change, part in [
        ({"X": X.assign(x3=X["x3"] + 1e-9)}, "features"),
        ({"X": X.assign(sex=["m", "f"] * 40)}, "features"),
        ({"X": X.rename(columns={"x3": "size"})}, "features"),
        ({"y": later}, "outcome"),
        ({"n_splits": 3}, "splits"),
        ({"random_state": 1}, "splits"),
        ({"tau": first.tau / 2}, "horizon"),
        ({"models": [CoxNet(l1_ratio=0.5)]}, "models"),
        ({"clinical": ["sex", "x1"]}, "models"),
    ]:
        with pytest.raises(ValueError, match=f"another study, which differs in its {part}"):
            compare(**call | change, checkpoint=tmp_path)
    same = {"X": pd.concat([X[name] for name in X], axis=1), "models": [CoxNet(n_jobs=1)]}
    assert compare(**call | same, checkpoint=tmp_path).scores.equals(first.scores)


def test_nonempty_directory_or_unseeded_study_raises(tmp_path):
    (tmp_path / "thesis.txt").write_text("draft")
    with pytest.raises(ValueError, match="holds other files"):
        compare(*make_table(), ["lasso"], 2, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="fixed `random_state`"):
        compare(*make_table(), ["lasso"], 2, checkpoint=tmp_path / "new", random_state=None)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]
