"""The report of a fit: its verdict and its numbers."""

import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from sssuperpca import HDSI, CoxPH, Surv, metrics, report
from sssuperpca.io.cohort import Account
from sssuperpca.models import catalog
from sssuperpca.models.prepared import Prepared
from sssuperpca.models.references import find_volume
from sssuperpca.study import corrected_interval, kfold_splits
from tests.cohorts import make_cohort
from tests.report.data import CLINICAL, QUICK_OPTIONS, SPECIAL_NAMES, make_patients, make_selector


def test_real_signal_is_called_prognostic(fit):
    assert fit.verdict.startswith("Prognostic, and better than the clinical model and tumour vol")
    assert "original_shape_MeshVolume, recognised by its name" in fit.sections[-1].blocks[0]
    assert (
        set(fit.tables["stable_features"].index)
        == set(fit.model.stable_features_)
        >= {SPECIAL_NAMES[2]}
    )


def test_estimates_come_from_models_refitted_without_test_patients(fit):
    X, y = make_patients(0)
    volume, splits = np.log(X[["original_shape_MeshVolume"]]), kfold_splits(y, 5, 2, 0)
    scores, predictions = [], fit.tables["predictions"]
    for split in splits:
        train, test = split.train, split.test
        model = make_selector(clinical=CLINICAL, q=5).fit(X.iloc[train], y[train])
        others = [
            (Prepared(), X[model.stable_features_]),
            (Prepared(clinical=CLINICAL), X[CLINICAL]),
            (Prepared(), volume),
            (Prepared(clinical=CLINICAL), X[CLINICAL].join(volume)),
        ]
        risks = [model.predict(X.iloc[test])]
        risks += [m.fit(Z.iloc[train], y[train]).predict(Z.iloc[test]) for m, Z in others]
        scores.append([metrics.uno_c(y[test], risk, metrics.horizon(y)) for risk in risks])
        if split.name < 5:
            own = predictions.iloc[test]
            assert own["group"].tolist() == model.predict_group(X.iloc[test]).tolist()
            survival = model.predict_survival(X.iloc[test], [0.5, 1])
            np.testing.assert_allclose(own[["survival_0.5", "survival_1"]], survival)
    np.testing.assert_allclose(fit.tables["folds"].iloc[:, 2:7], scores)
    gain = corrected_interval(np.array(scores) @ [1, 0, -1, 0, 0], 1 / 4, n_folds=5)[:3]
    row = fit.tables["performance"].loc["Clinical alone"]
    np.testing.assert_allclose(row[["c_gain", "c_gain_lower", "c_gain_upper"]], gain)


def test_descriptive_tables_equal_direct_calculations(fit):
    X, y = make_patients(0)
    for name, row in fit.tables["stable_features"].iterrows():
        expected = spearmanr(X[name], X["original_shape_MeshVolume"], nan_policy="omit")[0]
        assert row["volume_correlation"] == pytest.approx(expected)
    ratios = fit.tables["hazard_ratios"].set_index("term")
    stage = Prepared(clinical=["stage"]).fit(X[["stage"]], y)
    np.testing.assert_allclose(ratios["alone_hazard_ratio"].iloc[-2:], np.exp(stage.coef_))
    assert ratios["per"].iloc[-1] == "against <i>III"
    assert ratios.index.tolist() == ["age", "stage[I]", "stage[II]"]
    joint = Prepared(clinical=CLINICAL).fit(X[CLINICAL], y)
    np.testing.assert_allclose(ratios["joint_hazard_ratio"].iloc[-2:], np.exp(joint.coef_[-2:]))
    assert fit.tables["missing"].to_numpy().tolist() == [
        [SPECIAL_NAMES[1], 2],
        ["age", 1],
        ["stage", 1],
    ]
    assert fit.tables["flow"]["count"].tolist()[:6] == [151, 1, 150, 32, 1, 31]


def test_small_noise_cohort_gets_no_evidence_verdict():
    rng, settings = np.random.default_rng(0), dict(matplotlib.rcParams)
    y = Surv(rng.exponential(size=40), np.arange(40) < 10)
    result = report.of_fit(make_selector(), rng.normal(size=(40, 20)), y, **QUICK_OPTIONS)
    verdict = " ".join(result.verdict.split())
    assert verdict.startswith("No evidence that the model is prognostic.")
    assert "volume" not in re.sub(r'base64,[^"]*', "", result.to_html()).lower()
    assert re.fullmatch(r'<iframe [^<>]*srcdoc="[^"<>]+"[^<>]*></iframe>', result._repr_html_())
    assert not re.search(r"\bnan\b", re.sub(r'base64,[^"]*', "", result.to_html()))
    assert dict(matplotlib.rcParams) == settings


@pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")
def test_three_events_give_no_verdict_and_no_interval():
    time = np.arange(1.0, 31)
    X = np.where(time < 4, 9 - time, np.random.default_rng(0).random(30))[:, np.newaxis]
    result = report.of_fit(CoxPH(), X, Surv(time, time < 4), keep=[0], **QUICK_OPTIONS)
    assert result.tables["performance"].loc["Full model", "uno_c"] == 1
    assert result.tables["performance"].filter(regex="lower|upper").isna().all(axis=None)
    assert result.verdict.startswith("Too few events to judge the model.")
    assert "2 of the 5 test folds had no comparable pair" in result.verdict


def test_stable_feature_is_shown_with_its_group():
    X, y = make_patients(0)
    X["copy"] = 2 * X[SPECIAL_NAMES[2]] + np.random.default_rng(0).normal(
        0, X[SPECIAL_NAMES[2]].std() / 9, len(X)
    )
    groups = {
        name: SPECIAL_NAMES[2] if name == "copy" else name for name in X.columns.drop(CLINICAL)
    }
    result = report.of_fit(
        make_selector(clinical=CLINICAL, groups=groups, q=5), X, y, n_folds=2, **QUICK_OPTIONS
    )
    members = result.tables["stable_groups"]
    assert set(members.index[members["group"] == SPECIAL_NAMES[2]]) == {SPECIAL_NAMES[2], "copy"}
    assert (
        result.tables["stable_features"].set_index("group").loc[SPECIAL_NAMES[2], "group_size"] == 2
    )
    bars = result.figures["stability"].axes[0].containers[0].datavalues
    assert bars[0] == result.model.selection_["group_frequency"].max()


def test_volume_only_signal_does_not_beat_volume():
    X, y = make_patients(0, 200, effect=0, volume_effect=1.2)
    X = X.rename(columns={"original_shape_MeshVolume": "size"})
    model = catalog.make("lasso", clinical=CLINICAL, random_state=0, n_jobs=1)
    headline = report.of_fit(model, X, y, volume="size", **QUICK_OPTIONS).lead.headline
    assert re.fullmatch("Prognostic, but (not shown to beat|worse than) tumour volume", headline)


class FailingModel(CoxPH):
    def fit(self, X, y):
        if len(y) < 60 and 0 not in X.index:
            raise RuntimeError("simulated failure")
        return super().fit(X, y)


def test_failed_fit_counts_as_chance_and_is_reported():
    result = report.of_fit(FailingModel(), *make_cohort(0), **QUICK_OPTIONS)
    [failed_fold] = [fit.split for fit in result.result.fits if fit.error]
    assert result.tables["folds"]["Full model"][failed_fold] == 0.5
    assert "1 of the 5 fits failed" in result.verdict
    assert "simulated failure" in result.verdict


def test_result_is_independent_of_threads_and_earlier_fit():
    X, y = make_cohort(0)
    one = report.of_fit(CoxPH(), X, y, **QUICK_OPTIONS)
    two = report.of_fit(CoxPH().fit(X, y), X, y, n_repeats=1, n_jobs=2, n_permutations=199)
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, two.tables[name])


@pytest.mark.parametrize(
    ("columns", "found"),
    [
        (["original_shape_VoxelVolume", "original_shape_MeshVolume"], 1),
        (["original_shape_SurfaceVolumeRatio", "CT_original_shape_VoxelVolume"], 1),
        (["MORPHOLOGICAL_SurfaceToVolumeRatio[mm]", "MORPHOLOGICAL_Volume(IBSI:RNU0)[mm3]"], 1),
        (["SHAPE_Volume(mL)", "volume"], 0),
        (["lung_volume", "Tumor volume (ml)"], 1),
        (["diagnostics_Mask-original_VolumeNum", "stroke_volume", 3], None),
    ],
)
def test_volume_is_recognised_by_name(columns, found):
    X = pd.DataFrame(np.eye(len(columns)), columns=columns)
    assert find_volume(X) == (None if found is None else columns[found])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"volume": "size"}, "`volume` must name a column of X; got 'size'"),
        ({"times": [1e6]}, "`times` must be from"),
        ({"times": [1e-6], "time_unit": "days"}, "the first event.* in days; got"),
        ({"n_folds": 1}, "n_folds"),
        ({"n_repeats": 0}, "n_repeats"),
        ({"time_unit": 1}, "`time_unit` must be text"),
        ({"account": Account()}, "`account` is of 0 patients"),
        ({"model": "bagged"}, "`model` must be a model of sssuperpca"),
        ({"model": CoxPH().fit(*make_cohort(1))}, "fitted to other data"),
        ({"y": Surv(np.arange(60), np.arange(60) == 5)}, "at least 2 events"),
    ],
)
def test_invalid_arguments_are_named(options, message):
    X, y = make_cohort(0)
    with pytest.raises(ValueError, match=message):
        report.of_fit(**{"model": CoxPH(), "X": X, "y": y, **options})


def test_methods_name_a_custom_selector():
    model = catalog.make("cindex-superpc", n_pairs=3, random_state=0, n_jobs=1)
    methods = (
        report.of_fit(model, *make_cohort(0), n_folds=2, **QUICK_OPTIONS).sections[-1].blocks[0]
    )
    assert "rank_by_concordance" in methods
    assert "boosting" not in methods


def test_hdsi_report_lists_selected_terms_without_hazard_ratios():
    X, y = make_patients(0, p=6)
    X = X.iloc[:, :6] / X.iloc[:, :6].std()
    result = report.of_fit(HDSI(random_state=0), X, y, n_folds=2, **QUICK_OPTIONS)
    assert result.tables["terms"].equals(result.model.term_table_)
    assert "hazard_ratios" not in result.tables
