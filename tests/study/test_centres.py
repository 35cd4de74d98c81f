"""Leave-one-centre-out comparison."""

import numpy as np
import pandas as pd
import pytest

from sssuperpca import CoxPH, compare, report
from sssuperpca.study.centres import combine_centres
from sssuperpca.study.comparison_verdict import judge_comparison
from tests.study.data import make_table


def test_centre_summary_matches_a_hand_calculation():
    # Equal variances 0.0004 and Q = 0.5, so no heterogeneity. Two centres are fully correlated,
    # which leaves the standard error at 0.02; t(199) = 1.97196.
    arguments = np.array([[0.6, 0.62], [0.02, 0.02], [100, 100], [150, 150]])
    assert combine_centres(*arguments)[:3] == pytest.approx((0.61, 0.570561, 0.649439), abs=1e-6)
    # Q = 50, so the between-centre variance is 49 / 2500 and the summary's is 0.0004 + 0.0098.
    arguments[0] = 0.5, 0.7
    assert combine_centres(*arguments).upper == pytest.approx(0.6 + 1.97196 * 0.0102**0.5, abs=1e-5)


@pytest.mark.parametrize("centre_count", [2, 4])
def test_leaving_out_few_centres_detects_a_clear_signal(centre_count, tmp_path):
    X, y = make_table(0, 320)
    centres = np.arange(320) % centre_count
    arguments = {"centres": centres, "checkpoint": tmp_path}
    result = compare(X, y, [CoxPH(), "feature:x3"], **arguments)
    assert judge_comparison(result).prognostic == ["CoxPH"]
    assert judge_comparison(result).find_models("worse") == ["feature:x3"]
    own = result.by_centre().query("model == 'CoxPH' and measure == 'uno_c'")
    assert own["estimate"].tolist() == pytest.approx(result.by_split()["CoxPH"].tolist())
    assert (own["lower"] > 0.5).all()
    assert {"centres_1", "centres_2"} <= set(report.of_comparison(result).figures)
    resumed = compare(X, y, [CoxPH(), "feature:x3"], **arguments)
    pd.testing.assert_frame_equal(resumed.means, result.means)


def test_tiny_centre_has_little_weight_and_no_interval():
    X, y = make_table(0, 303)
    result = compare(X, y, [CoxPH()], centres=np.repeat(["a", "b", "tiny"], [150, 147, 6]))
    scores = result.by_split()["CoxPH"]
    assert result.estimate_mean("CoxPH").mean == pytest.approx(scores[:2].mean(), abs=0.02)
    assert result.by_centre().query("centre == 'tiny'")["lower"].isna().all()
