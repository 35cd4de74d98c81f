"""The simulation of Yan et al. (2020)."""

import numpy as np
import pytest

from sssuperpca import CoxPH
from sssuperpca.datasets import make_paper_simulation
from tests.cohorts import make_cohort


@pytest.mark.parametrize("rows", [3, 50])
def test_simulation_has_independent_copies_of_tables_correlations(rows):
    table = make_cohort(0, rows, 4, correlation=0.7)[0] * [1, -100, 0.01, 1] + 9
    padded = np.column_stack([table, np.ones(rows), np.full(rows, np.nan)])
    simulated = make_paper_simulation(padded, 20_000, n_features=10, random_state=0)
    expected = np.kron(np.eye(3), np.corrcoef(table.T))[:10, :10]
    assert simulated.X.cov().to_numpy() == pytest.approx(expected, abs=0.04)
    assert simulated.y["event"].mean() == pytest.approx(0.65, abs=0.02)


def test_simulated_hazard_is_that_of_informative_features():
    table = np.random.default_rng(0).normal(size=(20, 100_000))
    simulated = make_paper_simulation(table, 1500, 3, n_features=30, random_state=0)
    true = simulated.X[simulated.informative]
    assert true.to_numpy() @ np.linalg.lstsq(true, simulated.risk)[0] == pytest.approx(
        simulated.risk
    )
    assert CoxPH().fit(simulated.risk[:, None], simulated.y).coef_ == pytest.approx(1, abs=0.1)
    null = make_paper_simulation(n_samples=50, n_informative=0, random_state=0)
    assert (null.X.shape, null.informative, np.ptp(null.risk)) == ((50, 3000), [], 0)
