"""Imports that only a new interpreter can observe."""

import subprocess
import sys
from pathlib import Path

import sssuperpca

REPORT_SCRIPT = """
import sys
import numpy as np
from sssuperpca import CoxPH, Surv, report

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 2))
y = Surv(rng.exponential(np.exp(-X[:, 0])), rng.random(60) < 0.8)
report.of_fit(CoxPH(), X, y, n_folds=2, n_repeats=1, n_jobs=1).write(sys.argv[1])
print("matplotlib.figure" in sys.modules, "matplotlib.pyplot" in sys.modules)
"""


def test_report_draws_figures_without_importing_pyplot(tmp_path):
    result = subprocess.run(
        [sys.executable, "-c", REPORT_SCRIPT, str(tmp_path)],
        capture_output=True,
        text=True,
        cwd=Path(sssuperpca.__file__).parents[1],
    )
    assert result.stdout.split() == ["True", "False"], result.stderr
