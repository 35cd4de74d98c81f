"""The signature, the permutation test and the display options in a report."""

import re
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from sssuperpca import (
    BaggedSSSuperPCA,
    CoxNet,
    CoxPH,
    SparseSignature,
    Surv,
    load,
    metrics,
    permutation_test,
    report,
)
from sssuperpca.study import kfold_splits
from tests.cohorts import make_cohort, simulate_outcome
from tests.report.data import CLINICAL, QUICK_OPTIONS, make_patients, make_selector

DAYS_PER_YEAR = 365.25


def make_model(**parameters):
    return BaggedSSSuperPCA(n_pairs=5, random_state=0, n_jobs=1, **parameters)


def make_days_cohort(seed):
    X, y = make_patients(seed, p=12)
    return X, Surv(1000 * y["time"], y["event"])


def get_text(result):
    return re.sub(r'base64,[^"]*|<wbr>', "", result.to_html())


@pytest.fixture(scope="module")
def configured():
    return report.of_fit(
        make_model(clinical=CLINICAL),
        *make_days_cohort(0),
        endpoint="Overall <survival> $x$",
        labels={"age": "Age at diagnosis", "stage": "Stage"},
        time_unit="days",
        display_unit="years",
        tau=2 * DAYS_PER_YEAR,
        times=[DAYS_PER_YEAR],
        max_features=3,
        n_groups=3,
        n_folds=3,
        **QUICK_OPTIONS,
    )


def test_main_sections_answer_three_questions(fit):
    titles = [section.title for section in fit.sections if not section.is_appendix]
    assert titles == ["Is there signal?", "Which features?", "What is the model?"]
    expected = {"Clinical alone", "Features alone", "Full model", "Signature"}
    assert expected <= set(fit.tables["performance"].dropna(subset="harrell_c_lower").index)
    assert not fit.tables["signature_formula"].filter(regex="lower|upper|^p_").size


def test_signature_and_features_alone_are_refitted_in_every_fold(fit):
    X, y = make_patients(0)
    uno, harrell, features_alone, features_by_fold = [], [], [], []
    for split in kfold_splits(y, 5, 2, 0):
        X_train, X_test, y_test = X.iloc[split.train], X.iloc[split.test], y[split.test]
        signature = SparseSignature(make_selector(clinical=CLINICAL, q=5)).fit(
            X_train, y[split.train]
        )
        uno.append(metrics.uno_c(y_test, signature.predict(X_test), metrics.horizon(y)))
        harrell.append(metrics.harrell_c(y_test, signature.predict(X_test)))
        features_by_fold.append(signature.features_)
        alone = make_selector(q=5).fit(X_train.drop(columns=CLINICAL), y[split.train])
        features_alone.append(metrics.uno_c(y_test, alone.predict(X_test), metrics.horizon(y)))
    np.testing.assert_allclose(fit.tables["folds"]["Signature"], uno)
    np.testing.assert_allclose(fit.tables["folds"]["Features alone"], features_alone)
    assert fit.tables["performance"].loc["Signature", "harrell_c"] == pytest.approx(
        np.mean(harrell)
    )
    gain = fit.tables["performance"].loc["Clinical alone", "signature_c_gain"]
    assert gain == pytest.approx(np.mean(uno - fit.tables["folds"]["Clinical alone"]))
    recurrence = fit.tables["signature_recurrence"]["in_folds"]
    assert set(recurrence.index) == set(fit.signature.features_)
    for name, fraction in recurrence.items():
        assert fraction == np.mean([name in features for features in features_by_fold])


def test_feature_table_equals_permutation_test(fit):
    expected = permutation_test(
        *make_patients(0), clinical=CLINICAL, n_permutations=199, random_state=0
    )
    actual = fit.tables["features"].loc[expected.table.index]
    pd.testing.assert_frame_equal(actual[expected.table.columns], expected.table)
    assert fit.tables["permutation_tests"]["p_value"][0] == expected.global_p_value
    assert actual["frequency"].tolist() == fit.model.selection_["frequency"].tolist()


def test_noise_beside_prognostic_clinical_column_is_not_prognostic():
    X, _ = make_patients(0, 200, effect=0)
    y = simulate_outcome(1.5 * (X["stage"] == "II").to_numpy(), np.random.default_rng(0))
    result = report.of_fit(make_model(clinical=CLINICAL), X, y, **QUICK_OPTIONS)
    verdict = result.result.verdict
    assert verdict.discrimination == "better"
    assert verdict.headline == "No evidence that the features add to the clinical model"
    assert not verdict.is_prognostic
    X, _ = make_patients(1, 200, effect=0)
    y = simulate_outcome(1.5 * (X["stage"] == "II").to_numpy(), np.random.default_rng(1))
    verdict = report.of_validation(result.model, X, y).result.verdict
    assert verdict.discrimination == "better"
    assert not verdict.is_prognostic


def test_nomogram_table_reproduces_survival(configured):
    X, _ = make_days_cohort(1)
    X, signature = X.dropna().query("age < 75 and age > 45"), configured.signature
    axes = dict(list(configured.tables["nomogram"].groupby("axis", sort=False)))
    stage_points = axes["Stage"].set_index("value")["points"]
    total = stage_points[X["stage"]].to_numpy()
    for name, label in {
        "age": "Age at diagnosis",
        **{name: name for name in signature.features_},
    }.items():
        total = total + np.interp(
            X[name], axes[label]["value"].astype(float), axes[label]["points"]
        )
    scale = axes["Overall <survival> $x$ at 1 year"]
    # Total points are linear in the complementary log-log of survival.
    line = np.polyfit(scale["points"], np.log(-np.log(scale["value"].astype(float))), 1)
    expected = signature.predict_survival(X, DAYS_PER_YEAR)[:, 0]
    np.testing.assert_allclose(np.exp(-np.exp(np.polyval(line, total))), expected, atol=1e-8)


def test_display_options_reach_page_and_figures(configured):
    text = get_text(configured)
    assert "Model report: Overall &lt;survival&gt; $x$" in text
    assert "Stage[II]" in text
    assert not re.search(r"\d days", text)
    methods = configured.sections[-1].blocks[0]
    assert all(part in methods for part in ("Overall <survival>", "2 years", "Age at diagnosis"))
    for figure in configured.figures.values():
        assert figure.get_suptitle().startswith("Overall <survival> $x$")
    axes = configured.figures["risk_groups"].axes[0]
    assert "years" in axes.get_xlabel()
    assert axes.get_xlim()[1] < 2.5


def test_three_risk_groups_are_tertiles_of_training_risk(configured):
    X, _ = make_days_cohort(0)
    for model in (configured.model, configured.signature):
        expected = pd.qcut(model.predict(X), 3, ["low", "intermediate", "high"])
        assert model.predict_group(X).tolist() == expected.tolist()
    assert configured.tables["risk_groups"]["patients"].sum() == len(X)
    assert len(configured.tables["signature_risk_groups"]) == 3


def test_saved_model_carries_signature_and_settings_into_validation(configured, tmp_path):
    configured.model.save(tmp_path / "model.json")
    model, (X, y) = load(tmp_path / "model.json"), make_days_cohort(1)
    assert model.development_ == configured.model.development_
    np.testing.assert_array_equal(model.signature_.predict(X), configured.signature.predict(X))
    result = report.of_validation(model, X, y)
    risk = configured.signature.predict(X)
    row = result.tables["performance"].loc["Signature"]
    assert row["uno_c"] == pytest.approx(metrics.uno_c(y, risk, 2 * DAYS_PER_YEAR))
    assert row["harrell_c"] == pytest.approx(metrics.harrell_c(y, risk))
    assert result.tables["predictions"]["group"].tolist() == model.predict_group(X).tolist()
    assert result.title == "Validation report: Overall <survival> $x$"
    table = result.tables["characteristics"].set_index("Characteristic")
    event_counts = [
        int(text.split()[0]) for text in table.loc["Events", ["Training", "Validation"]]
    ]
    assert event_counts == [make_days_cohort(0)[1]["event"].sum(), y["event"].sum()]
    in_years = report.of_validation(
        model, X, Surv(y["time"] / DAYS_PER_YEAR, y["event"]), time_unit="years"
    )
    pd.testing.assert_frame_equal(in_years.tables["performance"], result.tables["performance"])


def test_refit_discards_signature_and_settings(configured):
    model = deepcopy(configured.model).fit(*make_days_cohort(1))
    assert not hasattr(model, "signature_")
    assert set(model.predict_group(make_days_cohort(1)[0])) == {"low", "high"}


def test_figures_are_written_as_pdf_and_600_dpi_png(tmp_path):
    image = pytest.importorskip("PIL.Image")
    result = report.of_fit(CoxPH(), *make_cohort(0), **QUICK_OPTIONS)
    first = report.Report(result.title, result.subtitle, result.lead, result.sections[:1])
    first.write(tmp_path, figure_formats=["pdf", "png"])
    assert (tmp_path / "figures/concordance.pdf").read_bytes().startswith(b"%PDF")
    with image.open(tmp_path / "figures/concordance.png") as png:
        assert png.info["dpi"] == pytest.approx((600, 600), abs=0.1)
    with pytest.raises(ValueError, match="`figure_formats` must be among"):
        result.write(tmp_path / "other", figure_formats=["jpg"])


def test_checklist_names_only_existing_sections(fit):
    table = fit.tables["checklist"]
    assert set(table["Section"]) <= {section.title for section in fit.sections}
    assert table.columns[-2:].tolist() == ["TRIPOD+AI items", "CLEAR items"]


@pytest.mark.filterwarnings("ignore::sssuperpca.FitWarning")
@pytest.mark.parametrize(
    ("case", "statement"),
    [
        ("few events", "Too few events to judge the model"),
        ("no feature", "The model has no features"),
        ("constant features", "the model has only the clinical columns"),
        ("zero score", "it gives every patient the same Kaplan-Meier curve"),
    ],
)
def test_degenerate_fit_gives_working_model_and_statement(case, statement, tmp_path):
    X, y = make_patients(0, 60, p=6, effect=0)
    model = make_model(clinical=CLINICAL)
    if case == "few events":
        y = Surv(y["time"], np.arange(60) < 4)
    elif case == "no feature":
        X = X[CLINICAL]
    elif case == "constant features":
        X = X[CLINICAL].assign(a=1.0, b=2.0)
    else:
        model, X = CoxNet(alpha=100.0), X.iloc[:, 3:6]
    result = report.of_fit(model, X, y, n_folds=3, **QUICK_OPTIONS)
    assert statement in get_text(result)
    assert not result.result.verdict.is_prognostic
    (result.signature or result.model).save(tmp_path / "model.json")
    survival = load(tmp_path / "model.json").predict_survival(X, np.median(y["time"]))
    assert ((survival > 0) & (survival <= 1)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tau": 1e6}, "`tau` must be from"),
        ({"model": SparseSignature(), "max_features": 3}, "Set it on the model"),
        ({"n_groups": 1}, "n_groups"),
        ({"max_features": 0}, "max_features"),
        ({"n_permutations": 5}, "n_permutations"),
        ({"labels": {"size": "Size"}}, "`labels` names unknown columns"),
        ({"display_unit": "years"}, "`display_unit` needs `time_unit`"),
        ({"endpoint": 1}, "`endpoint` must be text"),
    ],
)
def test_invalid_options_are_named(options, message):
    X, y = make_cohort(0)
    with pytest.raises(ValueError, match=message):
        report.of_fit(**{"model": CoxPH(), "X": X, "y": y, **options})
