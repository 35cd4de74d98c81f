"""The simulation with interactions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sssuperpca import CoxPH
from sssuperpca.datasets import make_interactions


def test_simulation_has_stated_design():
    simulated = make_interactions(20_000, 6, random_state=0)
    X1, X2, X3, X4, X5, _ = simulated.X.to_numpy().T
    assert_allclose(simulated.X.corr()["X1"], [1, 0.3, 0.3, 0.6, 0.6, 0], atol=0.02)
    assert simulated.y["event"].mean() == pytest.approx(0.44, abs=0.02)
    fit = CoxPH().fit(np.column_stack([X1, X2, X3, X4, X5, X1 * X2, X3 * X4]), simulated.y)
    assert_allclose(fit.coef_, [1, 1, 0.75, -0.75, 0.75, 1, -1], atol=0.06)
    assert make_interactions(effect=0).informative == []
