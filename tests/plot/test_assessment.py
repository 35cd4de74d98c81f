"""The figures of an assessment."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from sssuperpca import CoxPH, Prepared, Surv, metrics, plot
from tests.cohorts import make_cohort, simulate_outcome


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def test_kaplan_meier_draws_curves_and_numbers_at_risk(ax):
    y = Surv([1, 2, 3, 4, 5, 6], [1, 1, 1, 0, 1, 1])
    assert plot.kaplan_meier(y, ["$a_b$", "_b"] * 3, ax=ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0, 1], [1, 2 / 3], [3, 1 / 3], [5, 0]])
    texts = [text.get_text() for text in ax.texts]
    assert texts[1:9] == [r"\$a_b\$", "3", "3", "2", "2", "1", "1", "0"]
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$a_b\$", "\u200b_b"]


def test_long_names_neither_overlap_nor_leave_figure():
    names = [
        f"wavelet-LHH_gldm_LargeDependenceHighGrayLevelEmphasis_{'x' * n}" for n in (0, 40, 200)
    ]
    table = pd.DataFrame({"estimate": 1.0, "lower": 0.0, "upper": 2.0}, index=names)
    figure = Figure((4.7, plot.assessment.rows.compute_figure_height(names)), layout="constrained")
    ax = plot.intervals(table, "C", ax=figure.subplots())
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
    assert [box.count_overlaps(boxes) for box in boxes] == [1, 1, 1]


def test_roc_curve_encloses_cumulative_auc(ax):
    X, y = make_cohort(0, 120, tied=True)
    risk = X[:, 0].round(1)
    plot.roc_curve(y, risk, 20, ax=ax)
    [points] = [line.get_xydata() for line in ax.lines if len(line.get_xydata()) > 2]
    area = np.trapezoid(points[:, 1], points[:, 0])
    assert area == pytest.approx(metrics.cumulative_auc(y, risk, 20)[0])


@pytest.mark.parametrize("slope", [0.5, 1.0])
def test_smooth_calibration_curve_recovers_true_probabilities(slope, ax):
    rng = np.random.default_rng(0)
    risk = rng.normal(size=20_000)
    plot.calibration(
        simulate_outcome(slope * risk, rng, censored=0), np.exp(-np.exp(risk)), 1, ax=ax
    )
    [curve] = [line for line in ax.lines if line.get_label() == "Smooth curve"]
    predicted, observed = curve.get_xydata().T
    np.testing.assert_allclose(observed, 1 - np.exp(-((-np.log1p(-predicted)) ** slope)), atol=0.02)


def test_points_read_from_drawn_nomogram_reproduce_survival(ax):
    X, y = make_cohort(0, 300, 2)
    X = pd.DataFrame(X * [10, 0.01] + [60, 0], columns=["a", "b"])
    model = CoxPH().fit(X, y)
    plot.nomogram(model, [0.5], X, ax=ax)
    ticks = {}
    for text in ax.texts:
        if text.get_weight() == "bold":
            pairs = ticks[text.get_text()] = []
        else:
            pairs.append((float(text.get_text()), text.get_position()[0]))
    ticks = {name: np.array(sorted(pairs)).T for name, pairs in ticks.items()}
    total = sum(np.interp(np.interp(X[name], *ticks[name]), *ticks["Points"][::-1]) for name in X)
    probabilities, positions = ticks["Survival at time 0.5"]
    line = np.polyfit(positions, np.log(-np.log(probabilities)), 1)
    actual = np.exp(-np.exp(np.polyval(line, np.interp(total, *ticks["Total points"]))))
    np.testing.assert_allclose(actual, model.predict_survival(X, 0.5)[:, 0], atol=1e-8)


def test_nomogram_labels_every_level_at_its_tick_without_overlap():
    X, y = make_cohort(0, 300, 1, effects=[2])
    X = pd.DataFrame({"a": X[:, 0], "stage": np.resize(["I", "II", "III", "IV"], 300)})
    model = Prepared(clinical=["stage"]).fit(X, y)
    scales = plot.assessment.point_scales.build_scales(model, [0.5], X)
    figure = Figure(
        plot.assessment.point_scales.compute_nomogram_size(scales), layout="constrained"
    )
    ax = plot.nomogram(model, [0.5], X, ax=figure.subplots())
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert {box.count_overlaps(boxes) for box in boxes} == {1}
    positions = {text.get_text(): text.get_position()[0] for text in ax.texts}
    assert [100 * positions[level] for level in scales[2].values] == pytest.approx(scales[2].points)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda y, ax: plot.kaplan_meier(y, [0, 1], ax=ax), "`groups` has shape"),
        (lambda y, ax: plot.kaplan_meier(y, range(60), ax=ax), "`groups` may take 12"),
        (lambda y, ax: plot.calibration(y, np.full(60, 2.0), 1, ax=ax), "outside 0 to 1"),
        (lambda y, ax: plot.decision_curve(y, np.ones(3), 1, ax=ax), "survival has 3 values"),
        (lambda y, ax: plot.nomogram(CoxPH(), [1], ax=ax), "`model` must be a fitted"),
        (lambda y, ax: plot.stability(y, ax=ax), "`model` must be a fitted"),
    ],
)
def test_figures_reject_invalid_input(draw, message, ax):
    with pytest.raises(ValueError, match=message):
        draw(make_cohort(0)[1], ax)
