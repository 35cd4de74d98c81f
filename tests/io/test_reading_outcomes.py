"""Times, statuses, dates and exclusions, and what the reader records about them."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

from sssuperpca import Prepared, load
from sssuperpca.io import Account, Flow, ReadError, read_cohort, read_features
from sssuperpca.models.references import fit_reference_models
from tests.files import CLINICAL, FEATURES, make_tables

START = pd.Timestamp("2010-01-20")


@pytest.fixture
def features():
    return make_tables(60)[0]


@pytest.fixture
def outcomes():
    return make_tables(60)[1]


@pytest.fixture
def split_times(outcomes):
    dead = outcomes["event"] == 1
    return outcomes[["id"]].assign(
        vital_status=np.where(dead, "Dead", "Alive"),
        days_to_death=outcomes["time"][dead],
        days_to_last_follow_up=outcomes["time"][~dead],
    )


@pytest.mark.parametrize("drop_incomplete", [False, True])
@pytest.mark.parametrize("time", ["days_to_death", "days_to_last_follow_up"])
def test_two_time_columns_are_proposed(features, outcomes, split_times, time, drop_incomplete):
    options = {"event": "vital_status", "drop_incomplete": drop_incomplete}
    with pytest.raises(ReadError) as error:
        read_cohort(features, split_times, time=time, **options)
    assert error.value.options == {"time": ["days_to_death", "days_to_last_follow_up"]}
    cohort = read_cohort(features, split_times, **options, **error.value.options)
    assert np.array_equal(cohort.y, read_cohort(features, outcomes).y)
    assert cohort.reading["time"] == error.value.options["time"]


@pytest.mark.parametrize(
    "time", [["days_to_last_follow_up"], ["days_to_last_follow_up", "days_to_death"]]
)
def test_last_visit_does_not_replace_a_later_death(features, outcomes, split_times, time):
    split_times["days_to_last_follow_up"] = outcomes["time"] - outcomes["event"]
    with pytest.raises(ReadError, match="later than") as error:
        read_cohort(features, split_times, time=time, event="vital_status")
    assert error.value.options == {"time": ["days_to_death", "days_to_last_follow_up"]}


def test_time_name_may_contain_a_comma(features, outcomes):
    renamed = outcomes.rename(columns={"time": "Survival, days"})
    cohort = read_cohort(features, renamed, time=["Survival", "days"])
    assert cohort.y["time"].tolist() == outcomes["time"].tolist()


def test_drop_incomplete_is_not_proposed_where_it_removes_one_status(features, outcomes):
    outcomes["time"] = outcomes["time"].mask((outcomes["event"] == 0) & (outcomes.index > 5))
    for drop_incomplete in (False, True):
        with pytest.raises(ReadError, match="18 of 20 censored patients and 0 of 40") as error:
            read_cohort(features, outcomes, drop_incomplete=drop_incomplete)
        assert "`drop_incomplete`" not in str(error.value)


def test_every_kind_of_exclusion_is_checked_for_bias(features, outcomes):
    censored = outcomes["event"] == 0
    outcomes["hpv"] = pd.Series("positive", outcomes.index).mask(censored & (outcomes.index > 30))
    failed = features.copy()
    failed.loc[censored, FEATURES] = np.nan
    for table, options, cause in [
        (features, {"where": "event=1"}, "fail `where`"),
        (features, {"where": "event=0"}, "fail `where`"),
        (features, {"where": "hpv!="}, "lack a value"),
        (features[~censored], {}, "in one table only"),
        (failed, {}, "without feature values"),
    ]:
        with pytest.raises(ReadError, match=f"{cause}.* selected by its outcome"):
            read_cohort(table, outcomes, **options)


def test_survivors_without_a_status_are_not_excluded(features, outcomes):
    dead = outcomes["event"] == 1
    without_status = outcomes.assign(event=outcomes["event"][dead])
    for table, options in [
        (without_status, {}),
        (without_status, {"drop_incomplete": True}),
        (without_status, {"where": "event!="}),
        (without_status.assign(time=outcomes["time"][dead]), {}),
        (outcomes[dead], {}),
    ]:
        with pytest.raises(ReadError, match="is an event, and 20 others have none") as error:
            read_cohort(features, table, **options)
        assert error.value.options == {}


def test_small_exclusions_and_subgroups_pass(features, outcomes):
    low_risk = (outcomes["event"] == 0) & (outcomes.index > 20)
    outcomes["stage"] = np.where(low_risk, "I", "III")
    assert len(read_cohort(features, outcomes, where="stage=III").ids) == 60 - low_risk.sum()
    outcomes.loc[[2, 5, 8], "time"] = np.nan
    assert len(read_cohort(features, outcomes, drop_incomplete=True).ids) == 57


@pytest.mark.parametrize(
    "name", ["Survival", "surviving", "event_free", "disease_free", "OS", "Survival status"]
)
def test_yes_and_no_under_a_survival_name_ask_for_the_event(features, outcomes, name):
    outcomes[name] = np.where(outcomes["event"], "No", "Yes")
    with pytest.raises(ReadError, match="which is the event"):
        read_cohort(features, outcomes, event=name)
    cohort = read_cohort(features, outcomes, event=name, event_value="No")
    assert np.array_equal(cohort.y["event"], outcomes["event"])


@pytest.mark.parametrize(
    ("name", "censored", "event"),
    [
        ("OS", 0, 1),
        ("survival_status", 0, 1),
        ("disease_free_survival_event", "no", "yes"),
        ("DFS_STATUS", "0:DiseaseFree", "1:Recurred/Progressed"),
    ],
)
def test_unambiguous_status_needs_no_option(features, outcomes, name, censored, event):
    outcomes[name] = np.where(outcomes["event"], event, censored)
    assert np.array_equal(read_cohort(features, outcomes, event=name).y["event"], outcomes["event"])


def test_unknown_status_is_missing_and_not_censored(features, split_times):
    split_times.loc[0, "vital_status"] = "Unknown"
    options = {"time": ["days_to_death", "days_to_last_follow_up"], "event": "vital_status"}
    with pytest.raises(ReadError, match="status is missing in row 1 "):
        read_cohort(features, split_times, event_value="Dead", **options)


@pytest.fixture
def dates(outcomes):
    end = START + pd.to_timedelta(outcomes["time"], "D")
    dead = outcomes["event"] == 1
    last_visit = end - pd.to_timedelta(10 * dead, "D")
    return outcomes[["id", "event"]].assign(start=START, last_visit=last_visit, death=end[dead])


@pytest.mark.parametrize("end", [["last_visit", "death"], ["death", "last_visit"]])
def test_censored_patient_with_a_death_date_raises_in_either_order(features, dates, end):
    dates.loc[2, "death"] = dates["last_visit"][2] + pd.Timedelta(days=5)
    with pytest.raises(ReadError, match="'death' has a value, in row 3 ") as error:
        read_cohort(features, dates, start="start", end=end)
    assert "first in `end`" not in str(error.value).splitlines()[0]


def test_cause_specific_and_non_fatal_endpoints_are_censored_at_death(features, outcomes, dates):
    dates.loc[[2, 5], "death"] = dates["last_visit"]
    dates["dss_event"] = dates["event"]
    cohort = read_cohort(
        features, dates, start="start", end=["death", "last_visit"], event="dss_event"
    )
    assert np.array_equal(cohort.y["time"], outcomes["time"])
    assert any(note.startswith("Censored patients whose") for note in cohort.account.public_notes)
    dates["relapse"] = (dates["death"] - pd.Timedelta(days=20)).where(dates["event"] == 1)
    cohort = read_cohort(features, dates, start="start", end=["relapse", "death", "last_visit"])
    assert np.array_equal(cohort.y["time"], outcomes["time"] - 20 * outcomes["event"])


@pytest.mark.parametrize("name", ["no_event", "NoRecurrence", "NED", "NED_status", "LRC", "FFDM"])
@pytest.mark.parametrize(("event", "censored"), [("No", "Yes"), (0, 1)])
def test_negated_status_name_requires_event_value(features, outcomes, name, event, censored):
    outcomes[name] = np.where(outcomes["event"], event, censored)
    with pytest.raises(ReadError, match="which is the event"):
        read_cohort(features, outcomes, event=name)


def test_drop_incomplete_raises_for_a_tenth_of_one_status():
    features, outcomes = make_tables(300)
    outcomes.loc[np.flatnonzero(outcomes["event"] == 0)[:10], "time"] = np.nan
    with pytest.raises(ReadError, match="10 of 100 censored patients and 0 of 200"):
        read_cohort(features, outcomes, drop_incomplete=True)
    outcomes.loc[np.flatnonzero(outcomes["event"])[:17], "time"] = np.nan
    assert len(read_cohort(features, outcomes, drop_incomplete=True).ids) == 273


def test_delay_column_is_proposed_as_the_time(features, outcomes):
    renamed = outcomes.rename(columns={"time": "os.delay (months)", "event": "os.event"})
    with pytest.raises(ReadError) as error:
        read_cohort(features, renamed)
    assert error.value.options == {"time": ["os.delay (months)"], "event": "os.event"}


def test_account_accepts_notes_and_redacts_only_diagnostics():
    account = Account({}, Flow(), Flow(), {}, ["Checked against the registry."])
    account.add_diagnostic("empty_rows", count=1, ids=["P1"])
    assert "P1" in account.notes[1]
    assert account.public_notes == [account.notes[0], account.notes[1].replace(" ('P1')", "")]


def test_alive_patient_with_a_death_time_raises(features, split_times):
    split_times.loc[2, "days_to_death"] = 5
    options = {"time": ["days_to_death", "days_to_last_follow_up"], "event": "vital_status"}
    with pytest.raises(ReadError, match="says alive") as error:
        read_cohort(features, split_times, **options)
    assert error.value.options == {"where": ["id!=003"]}


@pytest.mark.parametrize("date_format", [None, "%d/%m/%Y"])
def test_partly_converted_spreadsheet_dates_raise(tmp_path, features, dates, date_format):
    def import_month_first(date):
        return (
            pd.Timestamp(date.year, date.day, date.month) if date.day <= 12 else f"{date:%d/%m/%Y}"
        )

    for name in ("start", "last_visit"):
        dates[name] = dates[name].map(import_month_first)
    dates.to_excel(tmp_path / "o.xlsx", index=False)
    with pytest.raises(ReadError, match="swapped day and month"):
        read_cohort(
            features, tmp_path / "o.xlsx", start="start", end="last_visit", date_format=date_format
        )


def test_correct_date_cells_among_strings_need_the_format(features, outcomes, dates):
    end = START + pd.to_timedelta(outcomes["time"], "D")
    dates["end"] = [date if k % 2 else f"{date:%d/%m/%Y}" for k, date in enumerate(end)]
    with pytest.raises(ReadError, match=r"mixed with strings.*`date_format`"):
        read_cohort(features, dates, start="start", end="end")
    cohort = read_cohort(features, dates, start="start", end="end", date_format="%d/%m/%Y")
    assert cohort.y["time"].tolist() == outcomes["time"].tolist()


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        ("2020-03-01T18:00:00+05:00", 29.75),
        ("March 1, 2020", 29),
        ("01MAR2020", 29),
        ("43891.5", 29.5),
    ],
)
def test_date_spellings(end, expected):
    table = pd.DataFrame({"id": ["A"], "start": "2020-02-01", "end": end, "event": 1, "a": 0.5})
    assert read_cohort(table, start="start", end="end").y["time"].tolist() == [expected]


@pytest.mark.parametrize("end", ["March 2020", "2020", "2020-02-30", "2020-03-01 25:61", "1 2 3 4"])
def test_incomplete_or_impossible_dates_raise(end):
    table = pd.DataFrame({"id": ["A"], "start": "2020-02-01", "end": end, "event": 1, "a": 0.5})
    with pytest.raises(ReadError, match="is no date"):
        read_cohort(table, start="start", end="end")


def test_keep_covers_clinical_columns_and_is_stored_in_attrs(features, outcomes):
    rng = np.random.default_rng(0)
    features["PFS"] = rng.random(60)
    outcomes["time_to_recurrence"] = rng.random(60)
    with pytest.raises(ReadError, match=r"(?s)'PFS'.*'time_to_recurrence'"):
        read_cohort(features, outcomes, clinical="time_to_recurrence")
    cohort = read_cohort(
        features, outcomes, clinical="time_to_recurrence", keep=["pfs", "time_to_*"]
    )
    assert cohort.X.attrs["keep"] == ["PFS", "time_to_recurrence"]


@pytest.fixture
def model(features, outcomes):
    cohort = read_cohort(features, outcomes, clinical=CLINICAL, where="id!=007")
    fitted = Prepared(clinical=CLINICAL).fit(cohort.X, cohort.y)
    fitted.reading_ = cohort.reading
    return fitted


def test_duplicated_patients_stop_training_and_validation(features, outcomes, model):
    frames = [pd.concat([t, t[:12].assign(id=list("ABCDEFGHIJKL"))]) for t in (features, outcomes)]
    for options in ({}, {"model": model}):
        with pytest.raises(ReadError, match="'001' = 'A'") as error:
            read_cohort(*frames, **options)
        assert read_cohort(*frames, **options, **error.value.options).ids == features["id"].tolist()


def test_identical_features_with_different_outcomes_are_listed(features, outcomes):
    features.loc[1, FEATURES] = features.loc[0, FEATURES]
    account = read_cohort(features, outcomes).account
    assert "('001', '002')" in repr(account)
    assert account.public_notes == [
        "2 patients have the same feature values as another patient, but another outcome."
    ]


def test_ids_and_filter_values_stay_private(tmp_path, features, outcomes, model):
    lesions = pd.concat([features, features[:1]])
    cohort = read_cohort(
        lesions, outcomes, combine="mean", where=["id!=007", "site=Zürich|Montréal, QC"]
    )
    assert all(value in " ".join(cohort.account.notes) for value in ("'001'", "007", "Zürich"))
    public = json.dumps([cohort.account.public_notes, cohort.reading], ensure_ascii=False)
    assert not any(value in public for value in ("001", "007", "Zürich"))
    model.save(tmp_path / "model.json")
    reading = load(tmp_path / "model.json").reading_
    assert (reading["filtered"], reading["time"], reading["event"]) == (True, "time", "event")
    assert reading["event_value"] == ["1"]


def test_inferred_event_values_are_inferred_again(features, outcomes, model):
    words = outcomes.assign(event=np.where(outcomes["event"], "dead", "alive"))
    model.reading_ = read_cohort(features, words).reading
    assert model.reading_["event_value"] == ["dead"]
    assert np.array_equal(
        read_cohort(features, outcomes, model=model).y["event"], outcomes["event"]
    )


def test_missing_values_in_unused_columns_exclude_no_patient(features, outcomes, model):
    unused = pd.DataFrame(np.random.default_rng(0).random((60, 50))).add_prefix("unused_")
    unused.iloc[0] = np.nan
    with warnings.catch_warnings(action="error"):
        X, _ = read_features(features.join(unused), outcomes, model=model)
    assert X.index.tolist() == features["id"].tolist()


def test_patients_without_a_prediction_are_named_in_warnings(features, outcomes, model):
    features.loc[0, FEATURES] = np.nan
    with pytest.warns(UserWarning, match="no prediction") as caught:
        X, _ = read_features(features.assign(unused=1.5), outcomes[:-1], model=model)
    assert len(X) == 58
    assert [str(warning.message)[-6:] for warning in caught] == ["'060'.", "'001'."]


def test_reference_columns_are_optional_and_read_as_in_training(features, outcomes):
    outcomes["stage"] = [1, 2, 3, 2] * 15
    cohort = read_cohort(features, outcomes, categorical="stage")
    model = Prepared().fit(cohort.X[FEATURES[1:]], cohort.y)
    model.references_ = fit_reference_models(cohort.X, cohort.y, ["stage"], "volume")
    X = read_cohort(features.rename(columns={"volume": "Volume"}), outcomes, model=model).X
    assert X[cohort.X.columns].equals(cohort.X)
    without = read_cohort(features.drop(columns="volume"), outcomes, model=model)
    assert list(model.references_.predict(without.X)) == ["clinical"]
    assert "'volume' are not assessed" in without.account.public_notes[0]
    assert read_features(features.drop(columns="volume"), model=model)[0].shape == (60, 3)
    with pytest.raises(ReadError, match="'volume' holds 'x'"):
        read_cohort(features.assign(volume=["x", *features["volume"][1:]]), outcomes, model=model)
