import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sssuperpca import CoxNet, CoxPH, FitWarning, Surv, compare, metrics, study
from sssuperpca.models import catalog
from tests.cohorts import make_cohort, seeds


def make_table(seed=0, n=80, p=5):
    X, y = make_cohort(seed, n, p)
    return pd.DataFrame(X).add_prefix("x"), y


def get_results(comparison):
    return comparison.scores.drop(columns="seconds")


class FirstColumn(BaseEstimator):
    """Ranks by the first column, and has no curves. It fails where `fails` says so."""

    def __init__(self, sign=1, fails=None, random_state=None):
        self.sign, self.fails, self.random_state = sign, fails, random_state

    def fit(self, X, y):
        if self.fails and self.fails(X):
            raise ArithmeticError("<no> luck")
        return self

    def predict(self, X):
        return self.sign * np.asarray(X)[:, 0]


@given(seeds, st.integers(10, 60), st.floats(0.3, 0.8), st.floats(0, 0.9))
def test_holdout_splits_are_stratified_by_event(seed, n, share, censored):
    y = make_cohort(seed, n, censored=censored)[1]
    splits = study.holdout_splits(y, 3, share, seed)
    for split in splits:
        assert sorted([*split.train, *split.test]) == list(range(n))
        assert len(split.train) == round(share * n)
        assert abs(y["event"][split.train].sum() - y["event"].mean() * len(split.train)) <= 0.5001
    assert study.holdout_splits(y, 9, share, seed)[2].test.tolist() == splits[2].test.tolist()


def test_each_kfold_repeat_tests_every_patient_once():
    y = make_cohort(0, 53)[1]
    splits = study.kfold_splits(y, 5, 2)
    for repeat in (splits[:5], splits[5:]):
        assert sorted(np.concatenate([split.test for split in repeat])) == list(range(53))
        assert np.ptp([y["event"][split.test].sum() for split in repeat]) <= 1
    assert splits[0].test.tolist() != splits[5].test.tolist()
    assert study.overlap(splits) == pytest.approx(1 / 4)


def test_each_centre_is_left_out_once():
    X, y = make_table()
    centres = pd.Series(list("bcab") * 20, index=range(500, 580))
    result = compare(X, y, [CoxPH()], centres=centres)
    assert result.scores["split"].tolist() == ["a", "b", "c"]
    assert [set(centres.iloc[split.test]) for split in result.splits] == [{"a"}, {"b"}, {"c"}]
    assert [len(split.train) for split in result.splits] == [60, 40, 60]


def test_corrected_interval_matches_hand_calculation():
    # Mean 0.6 and variance 0.01, so the error is sqrt((1/3 + 1/2) / 100); t(2, 0.975) = 4.30265.
    found = study.corrected_interval([0.5, np.nan, 0.6, 0.7], 0.5)
    assert found[:3] == pytest.approx((0.6, 0.207223, 0.992777), abs=1e-6)
    assert found.n == 3
    assert np.isnan(study.corrected_interval([0.6], 0.5).lower)


def test_repeats_of_folds_do_not_count_as_new_splits():
    # The variance is 0.04 / 3, so the error is sqrt((1/2 + 1) * 0.04 / 3); t(3, 0.975) = 3.18245.
    found = study.corrected_interval([0.5, 0.7, 0.7, 0.5], 1, n_folds=2)
    assert found.upper == pytest.approx(0.6 + 3.18245 * 0.02**0.5, abs=1e-5)


def test_interval_without_overlap_equals_t_interval():
    values = np.random.default_rng(0).normal(size=9)
    found, test = study.corrected_interval(values, 0), stats.ttest_1samp(values, 0)
    assert found[1:4] == pytest.approx((*test.confidence_interval(), test.pvalue))


def test_scores_equal_reference_loop():
    X, y = make_table(n=160)
    result = compare(X, y, ["lasso", CoxPH()], 3)
    assert result.tau == metrics.horizon(y)
    for split, row in zip(result.splits, result.scores.itertuples(), strict=False):
        model = CoxNet(cv=5, random_state=split.seed).fit(X.iloc[split.train], y[split.train])
        X_test, y_test = X.iloc[split.test], y[split.test]
        times = np.linspace(0, min(result.tau, y_test["time"].max()), 101)
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            curves = model.predict_survival(X_test, times)
        assert row.uno_c == pytest.approx(metrics.uno_c(y_test, model.predict(X_test), result.tau))
        assert row.brier == pytest.approx(metrics.integrated_brier_score(y_test, curves, times))
        test = metrics.logrank(y_test, model.predict_group(X_test) == "high")
        assert (row.logrank, row.logrank_z) == pytest.approx((test.statistic, test.z))
    gaps = result.by_split()["CoxPH"] - result.by_split()["lasso"]
    found = result.differences().iloc[0]
    assert tuple(found[2:7]) == pytest.approx(study.corrected_interval(gaps, 28 / 52))


@pytest.mark.parametrize("name", ["lasso", "superpc", "stepwise-cox", "sssuperpca", "bagged"])
def test_test_patients_do_not_change_the_model(name):
    X, y = make_table(p=20)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    split = study.holdout_splits(y, 1)[0]
    other_X, other_y = X.copy(), y.copy()
    other_X.iloc[split.test[1:]] *= 100
    other_y[split.test] = y[split.test[::-1]]
    first, second = (
        study.Evaluator(*data, {name: catalog.make(name)}, [split], times=[0.5]).run(1)[0]
        for data in ((X, y), (other_X, other_y))
    )
    assert first.risk[0] == second.risk[0]
    assert first.survival[0] == second.survival[0]


def test_results_depend_only_on_seed():
    X, y = make_table(p=12)
    serial = compare(X, y, ["lasso", "superpc"], 4, n_jobs=1)
    pd.testing.assert_frame_equal(
        get_results(compare(X, y, ["lasso", "superpc"], 4, n_jobs=3)),
        get_results(serial),
        check_exact=True,
    )
    alone = compare(X.to_numpy(), y, ["superpc"], 2).by_split()["superpc"]
    assert alone.tolist() == serial.by_split()["superpc"][:2].tolist()
    assert not get_results(compare(X, y, ["lasso", "superpc"], 4, random_state=1)).equals(
        get_results(serial)
    )


def test_each_split_seeds_a_copy_of_any_model_without_a_seed():
    X, y = make_table()
    models = {"free": FirstColumn(), "own": FirstColumn(random_state=7)}
    splits = study.holdout_splits(y, 2)
    found = study.Evaluator(X, y, models, splits, hook=lambda model, *_: model.random_state).run()
    assert [e.taken for e in found] == [splits[0].seed, 7, splits[1].seed, 7]
    assert models["free"].random_state is None


def test_reversed_score_is_not_flipped():
    result = compare(*make_table(n=200), {"right": FirstColumn(), "reversed": FirstColumn(-1)}, 3)
    assert result.by_split().sum(axis=1).tolist() == pytest.approx([1, 1, 1])
    assert (result.by_split("logrank_z") * [1, -1] > 0).all(axis=None)
    assert result.scores["brier"].isna().all()
    assert "no Brier score for right, reversed" in repr(result)


def test_pipeline_has_survival_curves():
    result = compare(*make_table(), [make_pipeline(StandardScaler(), CoxPH()), CoxPH()], 2)
    brier = result.by_split("brier")
    assert brier["Pipeline"].tolist() == pytest.approx(brier["CoxPH"].tolist())


def test_failed_fits_are_reported_and_do_not_stop_others():
    X, y = make_table()
    models = {"cox": CoxPH(), "<b>odd</b>": FirstColumn(fails=lambda X: 0 in X.index)}
    with pytest.warns(FitWarning, match="odd</b> failed on . of 8 splits.*luck"):
        result = compare(X, y, models, 8)
    failing = [split.name for split in result.splits if 0 in split.train]
    assert 0 < len(failing) < 8
    assert result.failures["split"].tolist() == failing
    assert result.means.query("measure == 'uno_c'")["n"].tolist() == [8, 8 - len(failing)]
    assert "ArithmeticError: <no> luck" in repr(result)
    page = result._repr_html_()
    assert "&lt;no&gt; luck" in page
    assert "<b>" not in page


def test_fold_without_comparable_pairs_scores_nan():
    X, y = make_table(n=40)
    y = Surv(y["time"], np.isin(np.arange(40), np.argsort(y["time"])[[1, 4, 9]]))
    result = compare(X, y, ["feature:x2", "kaplan-meier"], 5, n_folds=5)
    assert result.by_split().isna().sum().tolist() == [2, 2]
    assert result.by_split("logrank")["kaplan-meier"].dropna().tolist() == [0, 0, 0]
    assert result.summary().tables["Fits"]["no comparable pair"].tolist() == [2, 2]


def test_warnings_are_kept_with_their_fit_and_not_repeated():
    X, y = make_table()
    X["flag"] = y["event"] & (y["time"] < np.quantile(y["time"], 0.2))
    with warnings.catch_warnings(action="error"):
        before = list(warnings.filters), warnings.showwarning
        result = compare(X, y, [CoxPH(), "feature:x0"], 6, n_jobs=3)
        assert (warnings.filters, warnings.showwarning) == before
    assert result.summary().tables["Fits"]["warned"].tolist() == [6, 0]
    assert "'flag' has no finite maximum" in repr(result)


@pytest.mark.parametrize("kind", [object, "category", "string"])
def test_unseen_category_is_imputed(kind):
    X, y = make_table()
    X["stage"] = pd.Series(["IV", None, *["I", "II"] * 39], dtype=kind)
    result = compare(X, y, ["clinical", "lasso", CoxPH()], 4, n_folds=4, clinical=["stage"])
    assert result.scores["uno_c"].notna().all()
    assert X["stage"][0] == "IV"


def test_stable_features_are_counted_alone_and_by_group():
    X, y = make_table(n=200, p=40)
    X["copy"] = X["x0"] + 0.05 * np.random.default_rng(0).normal(size=200)
    result = compare(X, y, [catalog.make("bagged", n_pairs=10), "lasso"], 6)
    found = result.stability.set_index("feature").loc[["x0", "copy"]]
    assert found["frequency"].sum() == pytest.approx(1)
    assert found["group_frequency"].tolist() == [1, 1]
    assert result.stability["frequency"].sum() == pytest.approx(result.scores["n_stable"].mean())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["laso"]}, "Did you mean 'lasso'"),
        ({"models": []}, "empty"),
        ({"models": [CoxPH]}, "estimator objects"),
        ({"models": [CoxPH(), CoxPH()]}, "more than once"),
        ({"models": ["clinical"]}, "needs clinical"),
        ({"models": ["feature:size"]}, "lacks.*'size'"),
        ({"clinical": ["age"]}, "lacks clinical.*'age'"),
        ({"models": [FirstColumn()], "clinical": ["age"]}, "lacks clinical.*'age'"),
        ({"clinical": "x0"}, "list of columns"),
        ({"n_splits": 0}, "n_splits"),
        ({"n_splits": 7, "n_folds": 5}, "multiple of `n_folds`=5, such as 10"),
        ({"n_folds": 5, "train_size": 0.5}, "leave out `train_size`"),
        ({"train_size": 0.999}, "at least 2"),
        ({"centres": [0, 1] * 40, "n_splits": 2}, "leave out `n_splits`"),
        ({"centres": [0, 1]}, "one label per patient"),
        ({"centres": [0] * 80}, "at least 2 centres"),
        ({"centres": [None, *[0, 1] * 39, 0]}, "missing in row 0"),
        ({"tau": 1e9}, "tau"),
        ({"reference": "ridge"}, "reference"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_invalid_arguments_raise_before_fitting(options, message):
    with pytest.raises(ValueError, match=message):
        compare(*make_table(), **{"models": ["lasso"]} | options)


def test_string_feature_raises_before_fitting():
    X, y = make_table()
    with pytest.raises(ValueError, match="Column 'site' of X holds 'a'"):
        compare(X.assign(site="a"), y, ["lasso"])


def test_outcome_column_in_table_raises():
    X, y = make_table()
    with pytest.raises(ValueError, match=r"Data leakage.*'days'"):
        compare(X.assign(days=np.log(y["time"])), y, ["lasso"], 2)


def test_centre_without_events_has_no_score():
    X, y = make_table()
    centres = np.where(y["event"], np.arange(len(y)) % 2, np.arange(len(y)) % 3)
    scores = compare(X, y, ["kaplan-meier"], centres=centres).scores
    assert scores[["uno_c", "brier"]].isna().sum().tolist() == [1, 1]
