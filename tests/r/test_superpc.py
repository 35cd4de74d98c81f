"""Differences from superpc, input validation and plots, which parity/ does not cover."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from sssuperpca import FitWarning, SupervisedPCA, plot, r
from sssuperpca.core.survival.target import make_outcome
from sssuperpca.r._superpc.plots import _impute_censored_times
from tests.cohorts import make_cohort
from tests.superpc_data import make_competing_predictors, make_data_list


def run_analysis(kind):
    data = make_data_list(0, kind)
    test = make_data_list(1, kind)
    fit = r.superpc_train(data, kind)
    cv = r.superpc_cv(fit, data, folds=np.arange(48).reshape(3, 16), min_features=10, n_jobs=1)
    red = r.superpc_predict_red(fit, data, test, 0.5)
    redcv = r.superpc_predict_red_cv(red, cv, data, 0.5, n_jobs=1)
    return SimpleNamespace(data=data, test=test, fit=fit, cv=cv, red=red, redcv=redcv)


@pytest.fixture(scope="module", params=["survival", "regression"])
def analysis(request):
    return run_analysis(request.param)


@pytest.fixture(scope="module")
def survival():
    return run_analysis("survival")


def create_axes(count=1):
    return Figure(layout="constrained").subplots(count)


def test_prevalidation_is_invariant_to_feature_order(analysis):
    data = {**analysis.data, "x": analysis.data["x"][::-1]}
    fit = r.superpc_train(data, analysis.fit.type)
    cv = r.superpc_cv(fit, data, folds=analysis.cv.folds, min_features=10, n_jobs=2)
    np.testing.assert_allclose(cv.v_preval, analysis.cv.v_preval, atol=1e-9)
    np.testing.assert_allclose(cv.scor_preval, analysis.cv.scor_preval, atol=1e-9)


def test_predict_red_cv_matches_per_fold_predict_red(analysis):
    def select_samples(rows):
        keys = analysis.data.keys() - {"featurenames"}
        return {key: analysis.data[key][..., rows] for key in keys}

    statistics = []
    for fold in analysis.cv.folds:
        train = select_samples(np.setdiff1d(np.arange(48), fold))
        fit = r.superpc_train(train, analysis.fit.type)
        red = r.superpc_predict_red(
            fit, train, select_samples(fold), 0.5, shrinkages=analysis.red.shrinkages
        )
        statistics.append(red.lrtest_reduced[0])
    np.testing.assert_allclose(
        analysis.redcv.lrtest_reduced[0], np.prod(statistics, axis=0) ** (1 / 3)
    )


def test_unshrunk_reduced_predictor_correlates_with_full_predictor(analysis):
    red = r.superpc_predict_red(analysis.fit, analysis.data, analysis.data, 0.5, 1)
    full = r.superpc_predict(analysis.fit, analysis.data, analysis.data, 0.5, 1)
    assert np.corrcoef(red.v_test_1df[0], full.v_pred_1df)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize(("sign_wt", "sign"), [("pos", 1), ("neg", -1)])
def test_sign_wt_keeps_weights_of_one_sign(survival, sign_wt, sign):
    red = r.superpc_predict_red(survival.fit, survival.data, survival.test, 0.5, sign_wt=sign_wt)
    np.testing.assert_array_equal(
        red.feature_list[0][1], np.flatnonzero(sign * red["import"][:, 1] > 0)
    )


def test_threshold_retaining_one_or_zero_features(analysis):
    max_score = np.abs(analysis.fit.feature_scores).max()
    with pytest.warns(FitWarning, match="span 1 components, not 3"):
        prediction = r.superpc_predict(analysis.fit, analysis.data, analysis.test, max_score)
    [row] = np.flatnonzero(prediction.which_features)
    centered = analysis.test["x"][row] - analysis.data["x"][row].mean()
    np.testing.assert_allclose(
        prediction.v_pred[:, 0], centered * np.sign(analysis.fit.feature_scores[row])
    )
    with pytest.raises(ValueError, match="keeps no feature"):
        r.superpc_predict(analysis.fit, analysis.data, analysis.test, 2 * max_score)
    curve = r.superpc_lrtest_curv(
        analysis.fit, analysis.data, analysis.test, threshold=[max_score, 2 * max_score]
    )
    assert (curve.num_features.tolist(), np.isnan(curve.lrtest).tolist()) == ([1, 0], [False, True])
    redcv = r.superpc_predict_red_cv(analysis.red, analysis.cv, analysis.data, 10 * max_score)
    assert np.isnan(redcv.lrtest_reduced).all()


def test_nonzero_and_discrete_prediction_types(survival):
    kept = r.superpc_predict(
        survival.fit, survival.data, survival.test, 0.5, prediction_type="nonzero"
    ).v_pred
    np.testing.assert_array_equal(kept, np.flatnonzero(np.abs(survival.fit.feature_scores) >= 0.5))
    classes = r.superpc_predict(survival.fit, survival.data, survival.data, 0.5, 2, "discrete", 3)
    for column in (*classes.v_pred.T, classes.v_pred_1df):
        assert np.bincount(column.astype(int)).tolist() == [0, 16, 16, 16]


def test_constant_features_score_zero(analysis):
    data = {**analysis.data, "x": np.vstack([np.full((70, 48), 0.1), analysis.data["x"]])}
    scores = r.superpc_train(data, analysis.fit.type).feature_scores
    assert (scores != 0).tolist() == [False] * 70 + [True] * 60


def test_folds_cover_all_samples_with_one_censored_sample(survival):
    data = {**survival.data, "censoring_status": np.arange(48) != 30}
    folds = r.superpc_cv(r.superpc_train(data), data, 2).folds
    assert np.bincount(np.concatenate(folds)).tolist() == [5] * 48


def test_feature_names_come_from_data_frame_index(survival):
    data = {"x": pd.DataFrame(survival.data["x"], survival.data["featurenames"])}
    table = r.superpc_listfeatures(data, survival.fit, survival.red)
    assert table["Name"].tolist() == [f"feature{row}" for row in table.index]
    with pytest.raises(ValueError, match="differ in name or order"):
        r.superpc_predict(survival.fit, survival.data | data, {"x": data["x"][::-1]}, 0.5)


def test_repr_lists_fields(analysis, capsys):
    for result in (analysis.fit, analysis.cv, analysis.red, analysis.redcv):
        assert all(name in repr(result) for name in result.keys())  # noqa: SIM118
    r.superpc_fit_to_outcome(
        analysis.fit, analysis.test, analysis.red.v_test[0], {"arm": ["a", "b"] * 24}
    )
    assert {"score_3", "armb", "p-value"} <= set(capsys.readouterr().out.split())


def insert_missing_row(data):
    return {**data, "x": np.where(np.arange(60)[:, np.newaxis] == 7, np.nan, data["x"])}


INVALID_CALLS = {
    "features by samples": lambda survival: r.superpc_train(
        {**survival.data, "x": survival.data["x"].T}
    ),
    "infinite or beyond .* in row 7": lambda survival: r.superpc_train(
        insert_missing_row(survival.data)
    ),
    "lacks 'censoring_status'": lambda survival: r.superpc_train(make_data_list(0, "regression")),
    "Rename 'censoring.status'": lambda survival: r.superpc_train({"censoring.status": 1}),
    "but data has a 'censoring_status'": lambda survival: r.superpc_train(
        survival.data, "regression"
    ),
    "`s0_perc` must be": lambda survival: r.superpc_train(survival.data, s0_perc=50),
    "must be a result of superpc_train": lambda survival: r.superpc_cv(survival.data, survival.fit),
    "does not support the argument 'xl_mode'": lambda survival: r.superpc_cv(
        survival.fit, survival.data, xl_mode="x"
    ),
    "Indices start at 0": lambda survival: r.superpc_cv(
        survival.fit, survival.data, folds=[range(25, 49)]
    ),
    r"folds\[1\] must list": lambda survival: r.superpc_cv(
        survival.fit, survival.data, folds=[[1, 2], [3, 3]]
    ),
    "n_fold = 3": lambda survival: r.superpc_cv(
        survival.fit, survival.data, n_fold=3, folds=[[1, 2]]
    ),
    "`min_features` must be": lambda survival: r.superpc_cv(
        survival.fit, survival.data, min_features=61
    ),
    "for a fit to 60 features": lambda survival: r.superpc_predict(
        survival.fit, survival.data, make_data_list(0, p=9), 0
    ),
    "n_class applies only": lambda survival: r.superpc_predict(
        survival.fit, survival.data, survival.test, 0, n_class=3
    ),
    "n_threshold is 3": lambda survival: r.superpc_lrtest_curv(
        survival.fit, survival.data, survival.test, 1, [0, 1], 3
    ),
    "n_shrinkage is 3": lambda survival: r.superpc_predict_red(
        survival.fit, survival.data, survival.test, 0, 1, 3, [0, 1]
    ),
    "other data": lambda survival: r.superpc_predict_red_cv(
        survival.red, survival.cv, make_data_list(0, n=50), 0.5
    ),
    "`num_features` must be": lambda survival: r.superpc_listfeatures(
        survival.data, survival.fit, survival.red, None, 61
    ),
    r"\['arm'\] is missing": lambda survival: r.superpc_decorrelate(
        survival.data["x"], {"arm": ["a", None] * 24}
    ),
    "smooth_df applies only": lambda survival: r.superpc_plotcv(survival.cv, smooth_df=4),
    "'call_win_metafile'": lambda survival: r.superpc_plotred_lrtest(
        survival.red, call_win_metafile=True
    ),
}


@pytest.mark.parametrize("message", INVALID_CALLS)
def test_invalid_input_raises(survival, message):
    with pytest.raises((TypeError, ValueError), match=message):
        INVALID_CALLS[message](survival)


def get_curve_values(ax):
    return [line.get_ydata() for line in ax.lines if "component" in line.get_label()]


def test_curves_contain_result_values(analysis):
    curve = r.superpc_lrtest_curv(analysis.fit, analysis.data, analysis.test, 2)
    for ax, values in [
        (r.superpc_plotcv(analysis.cv, ax=create_axes()), analysis.cv.scor),
        (r.superpc_plotcv(analysis.cv, "preval", False, ax=create_axes()), analysis.cv.scor_preval),
        (r.superpc_plot_lrtest(curve, ax=create_axes()), [curve.lrtest]),
        (r.superpc_plotred_lrtest(analysis.red, ax=create_axes()), analysis.red.lrtest_reduced.T),
        (
            r.superpc_plotred_lrtest(analysis.redcv, ax=create_axes()),
            analysis.redcv.lrtest_reduced.T,
        ),
    ]:
        np.testing.assert_array_equal(get_curve_values(ax), values)


@pytest.mark.parametrize("smooth_df", [4, None])
def test_smoothing_preserves_mean_and_reduces_curvature(survival, smooth_df):
    smooth = np.array(
        get_curve_values(r.superpc_plotcv(survival.cv, "preval", True, smooth_df, ax=create_axes()))
    )
    np.testing.assert_allclose(smooth.mean(axis=1), survival.cv.scor_preval.mean(axis=1))
    assert np.abs(np.diff(smooth, 2)).sum() < np.abs(np.diff(survival.cv.scor_preval, 2)).sum()


def test_predictionplot_titles_contain_test_statistics(survival):
    panels = r.superpc_predictionplot(
        survival.fit, survival.data, survival.test, 0.5, 2, 3, ax=create_axes(3)
    )
    classes = r.superpc_predict(
        survival.fit, survival.data, survival.test, 0.5, 2, "discrete", 3
    ).v_pred[:, 0]
    test = r.superpc_fit_to_outcome(
        survival.fit, survival.test, pd.Categorical(classes), print=False
    )
    assert (
        f"Component 1: likelihood ratio {test.teststat_table.iloc[0, 0]:.3g}"
        in panels[0].get_title()
    )
    names = [text.get_text() for text in panels[2].get_legend().get_texts()]
    assert names == ["low score", "medium score", "high score"]


def test_predictionplot_of_reduced_regression():
    survival = run_analysis("regression")
    [ax] = r.superpc_predictionplot(
        survival.fit, survival.data, survival.test, 0.5, shrinkage=0, ax=create_axes()
    )
    np.testing.assert_allclose(
        ax.lines[0].get_data(), [survival.test["y"], survival.red.v_test_1df[0]]
    )


def test_rainbowplot_sorts_labels_with_samples(analysis):
    score = -np.arange(48.0)
    labels = [f"$p_{index}$" for index in range(48)]
    ax = r.superpc_rainbowplot(
        analysis.data, score, labels, make_competing_predictors(0), ax=create_axes()
    )
    assert ax.get_xticklabels()[0].get_text() == r"\$p_47\$"
    assert ax.images[0].get_array().shape == (4, 48, 4)
    assert (np.diff(ax.images[0].get_array()[1].sum(axis=1)) < 0).all()


def test_censored_time_is_imputed_by_conditional_mean():
    outcome = make_outcome([4, 1, 2, 8, 3], [1, 1, 0, 0, 1])
    np.testing.assert_allclose(_impute_censored_times(outcome), [4, 1, (3 + 4 + 8) / 3, 8, 3])


def test_threshold_search_plots_cv_results():
    model = SupervisedPCA(n_components=2, n_jobs=1).fit(*make_cohort(0, 60, 20))
    ax = plot.threshold_search(model, ax=create_axes())
    np.testing.assert_array_equal(get_curve_values(ax), [model.cv_results_["statistic"]])
    assert ax.lines[-1].get_xdata()[0] == model.threshold_
