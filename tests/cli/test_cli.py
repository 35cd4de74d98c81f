"""The command line, end to end on a small simulated cohort."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sssuperpca
from sssuperpca import datasets, io, load, metrics
from sssuperpca.cli import main
from sssuperpca.cli.messages import override_signal_handlers, render_parameters
from sssuperpca.models import catalog

COHORT_ARGUMENTS = "features.csv --outcomes outcomes.csv --time days --event status --event-value 2"
NUMERIC_COLUMNS = ["risk", "survival_99", "survival_200.5", "feature_score"]
QUICK_FIT = f"fit {COHORT_ARGUMENTS} --model feature:volume --no-report --out run"


def run_command(command, expect_failure=False):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert bool(result.exit_code) == expect_failure, result.output
    return result


def read_directory(directory):
    return {path: path.is_file() and path.read_bytes() for path in Path(directory).rglob("*")}


@pytest.fixture(autouse=True)
def cohort(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulated = datasets.make_radiomics(70, 6, 3, 2, effect=1.0, random_state=0)
    ids = pd.Index(["=1+1", *(f"{k:03}" for k in range(1, 70))], name="code")
    outcomes = {
        "days": simulated.y["time"],
        "status": simulated.y["event"] + 1,
        "stage": np.resize([1, 2, 3], 70),
        "site": np.repeat(["north", "south"], 35),
    }
    io.write_csv(simulated.X.set_axis(ids), "features.csv")
    io.write_csv(pd.DataFrame(outcomes, ids), "outcomes.csv")
    return simulated


@pytest.fixture(autouse=True)
def default_interrupt_handler():
    """A shell starts background jobs, such as a test run, with Ctrl-C ignored."""
    with override_signal_handlers(signal.default_int_handler, signal.SIGINT):
        yield


def test_fit_predict_and_validate_with_clinical_columns():
    options = "--id code --categorical stage --pairs 3 --folds 2 --repeats 1 --jobs 1 --seed 4"
    result = run_command(f"fit {COHORT_ARGUMENTS} {options} --out run")
    assert "Patients: 70 kept of 70" in result.stdout
    assert "%|" in result.stderr
    assert {"model.json", "report.html", "left_out.csv", "tables", "figures"} < {*os.listdir("run")}
    model = load("run/model.json")
    assert type(model) is sssuperpca.BaggedSSSuperPCA

    error = run_command(
        "predict run/model.json features.csv --out r.csv", expect_failure=True
    ).stderr
    assert "'stage'" in error
    assert "--outcomes" in error
    run_command(
        "predict run/model.json features.csv --outcomes outcomes.csv --times 99,200.5 --out r.csv"
    )
    X = io.read_cohort("features.csv", "outcomes.csv", model=model, event_value=2).X
    risks = pd.read_csv("r.csv", dtype=str).astype(dict.fromkeys(NUMERIC_COLUMNS, float))
    assert risks.columns.tolist() == ["id", "risk", "group", *NUMERIC_COLUMNS[1:]]
    assert risks["id"][:2].tolist() == ["'=1+1", "001"]
    assert np.array_equal(risks["risk"], model.predict(X))
    assert np.array_equal(risks["feature_score"], model.predict_feature_score(X))
    assert np.array_equal(risks.iloc[:, 3:5], model.predict_survival(X, [99, 200.5]))

    validate = "validate run/model.json features.csv --outcomes outcomes.csv --out check"
    assert "--event-value" in run_command(validate, expect_failure=True).stderr
    validate += " --event-value 2"
    assert "cannot validate" in run_command(validate, expect_failure=True).stderr
    others = datasets.make_radiomics(70, 6, 3, 2, effect=1.0, random_state=1)
    rescaled = others.X * (X.median(numeric_only=True) / others.X.median())[others.X.columns]
    io.write_csv(rescaled.set_axis(X.index), "features.csv")
    outcomes = pd.read_csv("outcomes.csv", index_col=0).set_axis(X.index)
    outcomes = outcomes.assign(days=others.y["time"], status=others.y["event"] + 1)
    io.write_csv(outcomes, "outcomes.csv")
    assert "events are '2'" in run_command(validate).stdout
    cohort = io.read_cohort("features.csv", "outcomes.csv", model=model, event_value=2)
    clinical_risk = load("run/clinical_model.json").predict(cohort.X)
    expected = metrics.uno_c(cohort.y, clinical_risk, metrics.horizon(cohort.y))
    performance = pd.read_csv("check/tables/performance.csv", index_col="model")
    assert performance.loc["Clinical alone", "uno_c"] == pytest.approx(expected)
    assert "Clinical and volume" in performance.index

    Path("elsewhere").mkdir()
    Path("run/model.json").rename("elsewhere/model.json")
    sssuperpca.CoxPH().fit(X[["shape_01"]], cohort.y).save("elsewhere/clinical_model.json")
    io.write_csv(outcomes.rename(columns={"days": "pfs_days", "status": "pfs"}), "outcomes.csv")
    moved = validate.replace("run/", "elsewhere/").replace("check", "again")
    verdict = " ".join(run_command(f"{moved} --time pfs_days --event pfs").stdout.split())
    assert "endpoint status = 2 (time in days)" in verdict
    assert "endpoint pfs = 2 (time in pfs_days)" in verdict
    again = pd.read_csv("again/tables/performance.csv", index_col="model")
    pd.testing.assert_frame_equal(again, performance)


def test_fit_options_reach_report_and_signature(cohort):
    model = "--model ridge --max-features 2 --folds 2 --repeats 1 --permutations 99 --jobs 1"
    display = "--time-unit days --display-unit months --endpoint Relapse --label volume=Size"
    display += " --tau 300 --groups 4 --figure-format pdf"
    run_command(f"fit {COHORT_ARGUMENTS} {model} {display} --out run")
    signature = load("run/signature.json")
    assert len(signature.features_) == 2
    assert signature.development_.labels == {"volume": "Size"}
    assert signature.development_.tau == 300
    assert "9.86 months" in Path("run/report.html").read_text("utf-8")
    assert Path("run/figures/nomogram.pdf").exists()
    io.write_csv(pd.read_csv("features.csv", index_col=0)[signature.features_], "short.csv")
    assert "18 of 70" in run_command("predict run/signature.json short.csv --out r.csv").stdout
    assert set(pd.read_csv("r.csv")["group"]) == {1, 2, 3, 4}

    run_command(f"fit {COHORT_ARGUMENTS} --model ridge --max-features 2 --no-report --out quick")
    actual = load("quick/signature.json").predict(cohort.X)
    np.testing.assert_allclose(actual, signature.predict(cohort.X))


def test_fit_without_features_gives_clinical_model():
    outcome = "--time days --event status --event-value 2"
    result = run_command(f"fit outcomes.csv {outcome} --clinical stage,site --repeats 1 --out run")
    assert "The model has no features to assess" in result.stdout
    run_command("predict run/model.json outcomes.csv --out r.csv")
    assert pd.read_csv("r.csv")["feature_score"].eq(0).all()


def test_max_features_reaches_signature_model():
    run_command(
        f"fit {COHORT_ARGUMENTS} --model signature --pairs 3 --max-features 2 --no-report --out run"
    )
    assert load("run/model.json").max_features == 2


def test_fit_matches_python_api(cohort):
    settings = "--subgroups 2 --pairs 3 --cutoff 0.9 --set min_features=5 --seed 7 --jobs 1"
    result = run_command(
        f"fit {COHORT_ARGUMENTS} --model sssuperpca {settings} --no-report --quiet --out run"
    )
    assert not result.stdout
    expected = catalog.make(
        "sssuperpca", n_subgroups=2, n_pairs=3, cutoff=0.9, min_features=5, random_state=7, n_jobs=1
    ).fit(cohort.X, cohort.y)
    np.testing.assert_allclose(load("run/model.json").coef_, expected.coef_, rtol=1e-9)


def test_demo_writes_a_cohort_and_its_report(monkeypatch):
    small = datasets.make_radiomics(60, 4, 2, 2, random_state=0)
    make = catalog.make
    monkeypatch.setattr(datasets, "make_radiomics", lambda **_: small)
    monkeypatch.setattr(
        catalog, "make", lambda name, **parameters: make(name, n_pairs=2, **parameters)
    )
    assert "truly depends on volume" in run_command("demo --out demo --jobs 1").stdout
    run_command(
        "predict demo/model.json demo/features.csv --outcomes demo/outcomes.csv --out r.csv"
    )
    assert len(pd.read_csv("r.csv")) == 60


def test_compare_resumes_after_interrupt_and_rejects_other_study(monkeypatch):
    command = (
        f"compare {COHORT_ARGUMENTS} --models feature:volume,kaplan-meier --jobs 1 --out study"
    )
    with monkeypatch.context() as patch:
        patch.setattr("sssuperpca.report.of_comparison", lambda *_, **__: signal.raise_signal(2))
        assert run_command(f"{command} --splits 3", expect_failure=True).exit_code == 130
    assert os.listdir("study") == [".checkpoint"]
    assert "another study" in run_command(f"{command} --centre site", expect_failure=True).stderr
    monkeypatch.setattr("sssuperpca.study.Evaluator.__call__", None)
    run_command(f"{command} --splits 3")
    assert "report.html" in os.listdir("study")
    assert ".checkpoint" not in os.listdir("study")


def test_compare_gives_each_model_the_settings_that_it_has(monkeypatch):
    def check_models(X, y, models, centres, **_):
        assert (models["sssuperpca"].n_pairs, models["lasso"].estimator.cv) == (4, 3)
        assert sorted(set(centres)) == ["north", "south"]
        raise ValueError("`centres` determines the splits: leave out `n_splits`.")

    monkeypatch.setattr(sssuperpca, "compare", check_models, raising=False)
    command = (
        f"compare {COHORT_ARGUMENTS} --models sssuperpca,lasso --pairs 4 --set cv=3 --centre site"
    )
    assert "leave out --splits" in run_command(f"{command} --out study", expect_failure=True).stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit features.csv --outcomes outcomes.csv", "no column 'time', for --time"),
        ("fit features.csv --outcomes outcomes.csv --time days --event status", "--event-value"),
        (f"fit {COHORT_ARGUMENTS} --model laso", "Did you mean 'lasso'"),
        (f"fit {COHORT_ARGUMENTS} --model forest", "cannot be saved"),
        (f"fit {COHORT_ARGUMENTS} --model lasso --subgroups 2", "does not take --subgroups"),
        (f"fit {COHORT_ARGUMENTS} --model sssuperpca --cutoff 2", "--cutoff must be"),
        (f"fit {COHORT_ARGUMENTS} --folds 1", "--folds must be"),
        (f"fit {COHORT_ARGUMENTS} --no-report --folds 3", "does not go with --no-report"),
        (f"fit {COHORT_ARGUMENTS} --set n_jobs=2", "--jobs does that"),
        (f"fit {COHORT_ARGUMENTS} --clinical id_pattern", "no column 'id_pattern', for --clinical"),
        (f"compare {COHORT_ARGUMENTS} --models lasso --pairs 3", "takes the setting --pairs"),
        ("validate outcomes.csv features.csv", "Invalid model file outcomes.csv"),
    ],
)
def test_user_error_prints_one_message_and_writes_nothing(command, message):
    result = run_command(f"{command} --quiet --out new/run", expect_failure=True)
    assert result.stderr.startswith("Error: ")
    assert message in result.stderr
    assert result.stderr.count("Error: ") == 1
    assert not Path("new").exists()


def test_predict_rejects_newer_format_and_prints_warnings_as_lines():
    run_command(QUICK_FIT)
    error = run_command(
        "predict run/model.json features.csv --times 1e9 --out r.csv", expect_failure=True
    ).stderr
    assert "Time 1e+09 is beyond" in error
    Path("new.csv").write_text("code,volume,other\na,,1\nb,2,1\n")
    result = run_command("predict run/model.json new.csv --out r.csv")
    assert result.stderr.startswith("Warning: Patients who get no prediction")
    assert result.stderr.count("\n") == 1
    path = Path("run/model.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 99}))
    error = run_command(
        "predict run/model.json features.csv --out s.csv", expect_failure=True
    ).stderr
    assert "has format version 99" in error


def test_overwriting_requires_force_and_excludes_inputs(monkeypatch):
    run_command(QUICK_FIT)
    run_command("predict run/model.json features.csv --out r.csv")
    before = read_directory(".")
    monkeypatch.setattr(io, "read_cohort", None)
    for command, message in [
        (QUICK_FIT, "--force"),
        ("predict run/model.json features.csv --out r.csv", "--force"),
        ("predict run/model.json features.csv --out features.csv --force", "is an input"),
    ]:
        assert message in run_command(command, expect_failure=True).stderr
    assert read_directory(".") == before


def test_force_removes_the_last_runs_files_and_no_others():
    run_command(QUICK_FIT)
    Path("run/tables").mkdir()
    for name in ("notes.txt", "tables/mine.csv", "tables/stale.csv"):
        Path("run", name).write_text("text")
    manifest = Path("run/.sssuperpca.json")
    manifest.write_text(json.dumps(["tables/stale.csv", "../outcomes.csv", "model.json"]))
    run_command(f"{QUICK_FIT} --force")
    files = {path.name for path, content in read_directory(".").items() if content}
    assert {"notes.txt", "mine.csv", "outcomes.csv", "model.json"} < files
    assert "stale.csv" not in files


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_changes_nothing(monkeypatch, number):
    run_command(QUICK_FIT)
    before = read_directory(".")
    monkeypatch.setattr("os.fsync", lambda _: signal.raise_signal(number))
    result = run_command(f"{QUICK_FIT.replace('volume', 'shape_01')} --force", expect_failure=True)
    assert (result.exit_code, result.stderr.strip()) == (130, "Interrupted.")
    assert read_directory(".") == before


def test_failed_commit_is_rolled_back(monkeypatch):
    run_command(QUICK_FIT)
    before = read_directory(".")
    replace = Path.replace

    def replace_unless_locked(source, target):
        if source.parent.name == "new" and target == Path("run/model.json"):
            raise PermissionError(13, "Permission denied", str(target))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    assert "Permission denied" in run_command(f"{QUICK_FIT} --force", expect_failure=True).stderr
    assert read_directory(".") == before


def test_help_has_examples_and_imports_nothing_heavy():
    for name in main.commands:
        assert f"sssuperpca {name} " in run_command(f"{name} --help").stdout.partition("Example")[2]
    command = [sys.executable, "-X", "importtime", "-m", "sssuperpca", "fit", "--help"]
    root = Path(sssuperpca.__file__).parents[1]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=root)
    assert "bagged" in result.stdout
    assert "numpy" not in result.stderr


def test_each_option_of_the_reader_is_on_the_command_line():
    names = {parameter.name for parameter in main.commands["compare"].params}
    assert set(vars(io.ReadOptions())) <= names


@pytest.mark.parametrize(
    "user_text", [repr("`n_jobs`"), repr("it's `time`"), repr("'\"`time`"), "n_jobs", "`out`.csv"]
)
def test_render_parameters_leaves_user_text_unchanged(user_text):
    context = click.Context(main.commands["fit"])
    context.params = {"features": Path("data/`out`.csv")}
    actual = render_parameters(f"The model's {user_text} needs `n_jobs`, not `other`.", context)
    assert actual == f"The model's {user_text} needs --jobs, not `other`."
