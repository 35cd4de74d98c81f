"""One report of a fit, which several tests inspect."""

import pytest

from sssuperpca import report
from sssuperpca.io.cohort import Account, Flow
from sssuperpca.io.diagnostics import Diagnostic
from tests.report.data import CLINICAL, make_patients, make_selector


@pytest.fixture(scope="module")
def fit():
    X, y = make_patients(0)
    account = Account(
        {"features": "<b>f</b>.csv"},
        Flow(150, {"no outcome": ["secret-id"]}),
        Flow(31, {"diagnostics": ["diagnostics_Hash"]}),
        diagnostics=[
            Diagnostic("combined_rows", {"method": "mean", "count": 1, "ids": ["patient-3"]})
        ],
    )
    model = make_selector(clinical=CLINICAL, q=5)
    return report.of_fit(
        model, X, y, times=[0.5, 1], n_repeats=2, n_jobs=1, n_permutations=199, account=account
    )


@pytest.fixture(scope="module")
def output_directory(fit, tmp_path_factory):
    return fit.write(tmp_path_factory.mktemp("report")).parent
