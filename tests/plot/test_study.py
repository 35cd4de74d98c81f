import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import ks_2samp

from sssuperpca import CoxPH, compare, metrics, plot
from tests.cohorts import make_cohort


@pytest.fixture
def ax():
    figure = Figure()
    yield figure.subplots()
    figure.draw_without_rendering()


@pytest.fixture(scope="module")
def result():
    return compare(*make_cohort(0), {"_$a^$": CoxPH(), "one": "feature:0", "km": "kaplan-meier"}, 8)


def test_paired_scores_plots_reference_on_vertical_axis(result, ax):
    plot.paired_scores(result, "one", ax=ax)
    scores = result.by_split()[["one", "_$a^$"]].to_numpy()
    assert ax.collections[0].get_offsets().tolist() == scores.tolist()
    assert f"{(scores[:, 1] > scores[:, 0]).sum()} of 8" in ax.get_title()
    assert ax.get_xlim() == ax.get_ylim()


@pytest.mark.parametrize("measure", ["uno_c", "logrank", "logrank_z"])
def test_densities_have_unit_area_and_constant_is_line(result, measure, ax):
    *curves, constant = plot.score_densities(result, measure, ax=ax).lines
    for x, density in (curve.get_data() for curve in curves):
        assert np.trapezoid(density, x) == pytest.approx(1, abs=0.01)
    assert np.ptp(constant.get_xdata()) == 0
    assert len(ax.get_legend().get_texts()) == 3


def test_two_centres_have_uncorrected_p_values(ax):
    X, y = make_cohort(0)
    values = pd.Series([np.nan, *X[1:, 0]], name="$x^$")
    centres = np.arange(60) % 2
    plot.feature_by_centre(values, centres, ax=ax)
    assert ax.get_title().endswith(f"{ks_2samp(X[2::2, 0], X[1::2, 0]).pvalue:.2g}")
    texts = plot.survival_by_centre(y, centres, ax=Figure().subplots()).texts
    assert texts[-1].get_text().endswith(f"{metrics.logrank(y, centres).p_value:.2g}")


def test_one_shifted_centre_among_many_is_found_though_not_drawn(ax):
    centres = np.arange(410) % 20
    values = np.random.default_rng(0).normal(size=410) + 3 * (centres == 19)
    plot.feature_by_centre(values, centres, ax=ax)
    assert len(ax.patches) == 6
    assert float(ax.get_title().split()[-1]) < 1e-6
