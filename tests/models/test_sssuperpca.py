"""What both SSSuperPCA estimators promise, and the steps of the published one."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sssuperpca import BaggedSSSuperPCA, CoxPH, SSSuperPCA, Surv, metrics
from sssuperpca.core.survival.curves import estimate_survival_curve
from sssuperpca.core.survival.target import check_outcome
from tests.cohorts import make_cohort, simulate_outcome

both = pytest.mark.parametrize("estimator", [SSSuperPCA, BaggedSSSuperPCA])
QUICK_PARAMETERS = {"n_pairs": 10, "random_state": 0, "n_jobs": 1}


def make_table(seed=0, n=120, p=60, effects=(1.2, -1.2)):
    X, y = make_cohort(seed, n, p, effects=effects)
    return pd.DataFrame(X).add_prefix("x"), y


def add_clinical_columns(seed=0, n=160):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 50))).add_prefix("x")
    X.insert(3, "stage", rng.choice(["I", "II", "III"], n))
    X["age"] = rng.normal(65, 10, n)
    X["age again"] = X["age"] + rng.normal(0, 2, n)
    X["age in months"] = 12 * X["age"]
    risk = X["x0"] + 0.12 * (X["age"] - 65) + (X["stage"] == "III")
    return X, simulate_outcome(risk.to_numpy(), rng)


@both
def test_true_features_are_stable_and_predict_new_patients(estimator):
    X, y = make_table(n=400)
    model = estimator(**QUICK_PARAMETERS).fit(X[:150], y[:150])
    assert {"x0", "x1"} <= set(model.stable_features_)
    assert set(model.stable_features_) == set(model.selection_.query("stable").index)
    assert model.score(X[150:], y[150:]) > 0.74


@both
def test_results_are_independent_of_n_jobs(estimator):
    X, y = make_table()
    one, three = (estimator(**QUICK_PARAMETERS | {"n_jobs": n_jobs}).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(one.predict(X), three.predict(X))
    pd.testing.assert_frame_equal(one.selection_, three.selection_, check_exact=True)


@both
def test_results_are_invariant_to_scale_shift_and_constant_columns(estimator):
    X, y = make_table()
    moved = X.assign(
        x0=X["x0"] * 1e12, x1=X["x1"] + 1e6, x2=X["x2"] * -1e-9, flat=0.1, blank=np.nan
    )
    plain, model = (
        estimator(**QUICK_PARAMETERS).fit(X, y),
        estimator(**QUICK_PARAMETERS).fit(moved, y),
    )
    assert_array_equal(model.selection_["frequency"], [*plain.selection_["frequency"], 0, 0])
    assert_allclose(model.predict_survival(moved, 1), plain.predict_survival(X, 1), atol=1e-6)
    assert "'flat', 'blank'" in model.summary().facts["Constant, set aside"]


@both
def test_missing_values_are_imputed_from_training_rows(estimator):
    X, y = make_table()
    X.loc[:9, "x0"], X.loc[10, "x1"] = np.nan, np.inf
    model = estimator(**QUICK_PARAMETERS).fit(X, y)
    assert model.summary().facts["Imputed"].startswith("11 values")
    new = make_table(seed=1)[0]
    new.loc[:9, "x0"] = np.nan
    assert_allclose(model.predict(new), model.predict(new.fillna(X["x0"].median())))
    assert X["x0"].isna().sum() == 10


@both
def test_new_columns_are_matched_by_name(estimator):
    X, y = make_table()
    model = estimator(**QUICK_PARAMETERS).fit(X, y)
    assert_array_equal(model.predict(X.iloc[:, ::-1].assign(note="text")), model.predict(X))
    with pytest.raises(ValueError, match="lacks columns that the model uses: 'x0'"):
        model.predict(X.drop(columns="x0"))


@both
def test_too_few_features_to_vote_on_still_give_a_model(estimator):
    X, y = make_table(p=2)
    model = estimator(**QUICK_PARAMETERS).fit(X, y)
    assert model.stable_features_ == []
    assert model.coef_[0] > 0 > model.coef_[1]
    assert "no q meets" in " ".join(model.summary().notes)


@both
def test_clinical_columns_stay_in_and_their_copies_add_nothing(estimator):
    X, y = add_clinical_columns()
    X.loc[0, "stage"] = None
    model = estimator(clinical=["age", "stage"], **QUICK_PARAMETERS).fit(X, y)
    coef = pd.Series(model.coef_, model.variables_)
    assert "x0" in model.stable_features_
    assert not {"age again", "age in months"} & set(model.stable_features_)
    assert coef["stage[III]"] > 0.3
    shown = model.summary().tables["Clinical coefficients"]["coef"]
    assert shown.to_dict() == coef[["age", "stage[II]", "stage[III]"]].to_dict()
    first_stage = X.query("stage == 'I'")
    assert_array_equal(model.predict(first_stage), model.predict(X)[first_stage.index])
    with pytest.raises(ValueError, match="category that the training rows lack: 'IV'"):
        model.predict(X.assign(stage="IV"))


@both
def test_clinical_columns_alone_give_the_cox_model(estimator):
    X, y = make_table(p=2)
    model = estimator(clinical=["x0", "x1"], **QUICK_PARAMETERS).fit(X, y)
    assert_allclose(model.coef_, CoxPH().fit(X, y).coef_, atol=1e-6)


def test_published_method_without_stable_features_is_kaplan_meier():
    X, y = make_table(n=40, p=20, effects=[0])
    model = SSSuperPCA(min_features=0, cutoff=1, **QUICK_PARAMETERS).fit(X, y)
    times = np.sort(y["time"])
    assert model.stable_features_ == []
    assert_allclose(
        model.predict_survival(X, times)[0],
        estimate_survival_curve(check_outcome(y)).evaluate_at(times),
    )
    assert model.score(X, y) == 0.5
    assert "Kaplan-Meier" in str(model.summary())


def test_one_stable_feature_gives_its_cox_model():
    X, y = make_table(effects=[1.5])
    model = SSSuperPCA(min_features=0, cutoff=0.95, **QUICK_PARAMETERS).fit(X, y)
    assert model.stable_features_ == ["x0"]
    assert_allclose(model.coef_, np.eye(60)[0] * CoxPH().fit(X[["x0"]], y).coef_, atol=1e-8)


def test_padding_uses_the_most_frequent_voted_features():
    X, y = make_table()
    rows = SSSuperPCA(min_features=9, **QUICK_PARAMETERS).fit(X, y).selection_
    ranked = rows.assign(size=rows["cox_score"].abs()).sort_values(["frequency", "size"])
    assert set(ranked.index[-9:]) == set(rows.query("stable or topped_up").index)
    assert rows.query("stable and topped_up").empty
    assert rows.query("not stable and not topped_up")["coef"].eq(0).all()
    rows = SSSuperPCA(min_features=60, **QUICK_PARAMETERS).fit(X, y).selection_
    assert_array_equal(rows["stable"] | rows["topped_up"], rows["frequency"] > 0)


def test_subgroups_partition_the_cross_validated_cox_ranking():
    X, y = make_table(p=31)
    model = SSSuperPCA(n_subgroups=3, **QUICK_PARAMETERS).fit(X, y)
    held_out = [model.ranking_folds_ == fold for fold in range(5)]
    merit = [
        np.mean(
            [
                metrics.uno_c(y[h], CoxPH().fit(x[~h], y[~h]).predict(x[h]), metrics.horizon(y))
                for h in held_out
            ]
        )
        for x in X.to_numpy().T[:, :, np.newaxis]
    ]
    by_merit = model.selection_["subgroup"].to_numpy()[np.argsort(merit)[::-1]]
    assert by_merit.tolist() == [0] * 11 + [1] * 10 + [2] * 10
    assert_allclose(model.selection_.groupby("subgroup")["frequency"].sum(), model.q_)
    assert "nominal" in model.summary().facts["Error bound"]


@both
@pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")
@pytest.mark.parametrize("n_events", [1, 2, 10, 40])
def test_few_events_and_times_of_zero_work(estimator, n_events):
    X, _ = make_table(n=40, p=20)
    y = Surv(np.arange(40) // 2, np.arange(40) < n_events)
    curves = estimator(**QUICK_PARAMETERS).fit(X, y).predict_survival(X, [0, 5, 19])
    assert ((curves >= 0) & (curves <= 1)).all()
    assert (np.diff(curves) <= 0).all()


@both
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X, y: (X, Surv(y["time"], y["time"] < 0)), "rows 0 to 119 are all censored"),
        (lambda X, y: (X, Surv(np.ones(120), np.ones(120))), "same time"),
        (lambda X, y: (X[:100], y), "X has 100 rows"),
        (lambda X, y: (X, y["time"]), r"Surv\(time, event\)"),
        (lambda X, y: (X.assign(site="A"), y), "Column 'site' of X holds 'A' in row 0"),
        (lambda X, y: (X.rename(columns={"x1": "x0"}), y), "more than one column named 'x0'"),
        (lambda X, y: (X.assign(x5=1e300), y), "beyond 1e.100 in column 'x5'"),
    ],
)
def test_fit_rejects_invalid_data(estimator, change, message):
    with pytest.raises(ValueError, match=message):
        estimator(**QUICK_PARAMETERS).fit(*change(*make_table()))
