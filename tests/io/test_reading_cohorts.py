"""Which patients and columns make the cohort, and what the account says of the others."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

from sssuperpca import Prepared
from sssuperpca.io import ReadError, read_cohort, read_features
from tests.files import (
    CLINICAL,
    FEATURES,
    make_tables,
    matches_reference_cohort,
    replace_time_with_dates,
    write_file,
)


@pytest.fixture
def features():
    return make_tables()[0]


@pytest.fixture
def outcomes():
    return make_tables()[1]


@pytest.fixture
def read_files(tmp_path):
    def read_files(*frames, reader=read_cohort, **options):
        return reader(
            *(write_file(tmp_path, *pair) for pair in zip("fo", frames, strict=False)), **options
        )

    return read_files


def replace_cell(table, row, column, value):
    table = table.astype({column: object})
    table.loc[row, column] = value
    return table


@pytest.mark.parametrize(
    "name",
    [
        *("diagnostics_Mask-original_VoxelNum", "general_info_VoxelNum", "CT_diagnostics_Mean"),
        *("INFO_Series", "PARAMS_BinSize", "CHECK_Cluster(s)ToSmall", "TimePosition", "Image"),
        *("Mask", "mask_path", "Unnamed: 0", "X", "MRN"),
    ],
)
def test_extraction_metadata_is_excluded_and_listed(read_files, features, outcomes, name):
    features[name] = np.arange(24) % 5
    cohort = read_files(features, outcomes, clinical=CLINICAL)
    assert matches_reference_cohort(cohort)
    assert cohort.account.to_frame()["name"].tolist() == [name]
    assert name in read_files(features, outcomes, keep=name).X


def test_account_lists_every_exclusion(read_files, features, outcomes):
    features.loc[1, FEATURES] = np.nan
    outcomes.loc[2, ["time", "event"]] = np.nan
    features = features.assign(path="/data/a.nii", blank=np.nan).drop(index=[0])
    account = read_files(features, outcomes.drop(index=[23]), where="id!=005", drop="glcm*").account
    assert account.patients.left_out == {
        "no row meets the filter": ["005"],
        "not in f": ["001"],
        "not in o": ["024"],
        "no outcome": ["003"],
        "no feature values, or hardly any": ["002"],
    }
    assert account.columns.left_out == {
        "dropped on request": ["glcm_Idm"],
        "text, not numbers": ["path"],
        "no values": ["blank"],
    }
    assert (account.patients.found, account.patients.kept, account.columns.found) == (24, 19, 6)
    assert "Patients: 19 kept of 24" in repr(account)


def test_missing_values_are_preserved_and_counted(read_files, features, outcomes):
    for row, missing_code in enumerate(["", "NA", "inf", "-999", "unknown"]):
        features = replace_cell(features, row, "volume", missing_code)
    cohort = read_files(features, outcomes, missing=[-999, "Unknown"])
    assert cohort.X["volume"].isna().tolist() == [True] * 5 + [False] * 19
    assert cohort.account.missing == {"volume": 5, "shape_Flatness": 1}


@pytest.mark.parametrize("cell", ["(12.5+0j)", "(12.5-1e-13j)", "12.5+0j", "1.25E1"])
def test_negligible_imaginary_part_is_dropped(read_files, features, outcomes, cell):
    assert (
        read_files(replace_cell(features, 4, "volume", cell), outcomes).X["volume"]["005"] == 12.5
    )


@pytest.mark.parametrize("cell", ["(12.5+3j)", "(1, 2)", "error", "<0.1", "1_0", "10²", "0x1F"])
def test_non_numeric_cell_error_names_its_location(read_files, features, outcomes, cell):
    with pytest.raises(ReadError, match=r"'volume' holds .* in row 6 of f,") as error:
        read_files(replace_cell(features, 4, "volume", cell), outcomes)
    assert repr(cell) in str(error.value)


@pytest.mark.parametrize("cell", ["12 mm", "45%", "(1+2j)"])
def test_column_of_numbers_with_units_raises(read_files, features, outcomes, cell):
    with pytest.raises(ReadError, match="'size' holds"):
        read_files(features.assign(size=cell), outcomes)


def test_ids_are_joined_as_strings_and_similar_ids_warn(read_files, features, outcomes):
    outcomes = replace_cell(outcomes, 6, "id", "7")
    with pytest.warns(UserWarning, match=r"\('007', '7'\)"):
        assert "007" not in read_files(features, outcomes).ids
    assert len(read_files(features, outcomes, id_pattern=r"0*(\d+)").ids) == 24
    with pytest.raises(ReadError, match="No id is in both tables"):
        read_files(features, outcomes.assign(id=range(100, 124)))


def test_id_column_is_detected_or_required(read_files, features, outcomes):
    renamed = features.rename(columns={"id": "Patient"}), outcomes.rename(columns={"id": "code"})
    assert matches_reference_cohort(read_files(*renamed, outcome_id="code", clinical=CLINICAL))
    with pytest.raises(ReadError, match="`outcome_id`"):
        read_files(*renamed)
    with pytest.raises(ReadError, match=r"`id`.* 'id', 'SampleID'"):
        read_files(features.assign(SampleID=1), outcomes)


@pytest.fixture
def lesions(features):
    second = features[:2].assign(volume=features["volume"][:2] * 3, glcm_Idm=[1.0, np.nan])
    table = pd.concat([features.assign(roi="a"), second.assign(roi="b")], ignore_index=True)
    return table.assign(id=table["id"] + "_" + table["roi"])


def test_lesion_errors_name_each_required_option(read_files, lesions, outcomes):
    options = {}
    for name, value in {
        "id_pattern": r"^\d+",
        "combine": "largest",
        "combine_by": "volume",
    }.items():
        with pytest.raises(ReadError, match=f"`{name}`"):
            read_files(lesions, outcomes, **options)
        options[name] = value
    assert len(read_files(lesions, outcomes, **options).ids) == 24
    assert matches_reference_cohort(
        read_files(lesions, outcomes, id_pattern=r"^\d+", where="roi=a", clinical=CLINICAL)
    )


@pytest.mark.parametrize(
    ("method", "size_column", "weight"),
    [
        ("first", None, 0),
        ("mean", None, 0.5),
        ("weighted", "volume", 0.75),
        ("largest", "volume", 1),
    ],
)
def test_combine_methods_match_manual_calculation(
    read_files, lesions, features, outcomes, method, size_column, weight
):
    X = read_files(lesions, outcomes, id_pattern=r"^\d+", combine=method, combine_by=size_column).X
    original = features["glcm_Idm"]
    expected = [
        original[0] * (1 - weight) + weight,
        np.nan if method == "largest" else original[1],
        *original[2:],
    ]
    np.testing.assert_allclose(X["glcm_Idm"], expected, rtol=1e-14)


def test_lesion_ids_with_shared_outcome_raise(read_files, lesions, outcomes):
    table = lesions.join(outcomes.set_index("id")[["time", "event"]], on=lesions["id"].str[:3])
    table = table.drop(columns="key_0", errors="ignore")
    with pytest.raises(ReadError, match=r"'001_a', '001_b'.* `id_pattern`"):
        read_files(table)
    assert len(read_files(table, id_pattern=".+").ids) == 26
    with pytest.raises(ReadError, match=r"different values of 'time' .*'001'; see rows 2, 26"):
        read_files(replace_cell(table, 0, "time", 1), id_pattern=r"^\d+", combine="mean")


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("age>=65", lambda t: t["age"] >= 65),
        ("site = zürich", lambda t: t["site"] == "Zürich"),
        ("site!~^Z", lambda t: t["site"] != "Zürich"),
        ("id=001|003", lambda t: t["id"].isin(["001", "003"])),
    ],
)
def test_row_filters(read_files, features, outcomes, condition, expected):
    assert (
        read_files(features, outcomes, where=condition).ids
        == outcomes["id"][expected(outcomes)].tolist()
    )


@pytest.mark.parametrize(
    ("name", "codes", "events"),
    [
        ("event", [1, 2, 2], ["2"]),
        ("event", [0, 1, 2], [1, 2.0]),
        ("event", ["alive", "dead", "lost"], "DEAD"),
        ("censored", [1, 0, 0], 0),
        ("alive", ["yes", "no", "no"], "no"),
    ],
)
def test_ambiguous_status_requires_event_value(read_files, features, outcomes, name, codes, events):
    outcomes[name] = codes * 8
    with pytest.raises(ReadError, match="which is the event with `event_value`"):
        read_files(features, outcomes, event=name)
    actual = read_files(features, outcomes, event=name, event_value=events).y["event"][:3].tolist()
    assert actual == [False, True, "lost" not in codes]


def test_invalid_outcome_error_names_its_rows(read_files, features, outcomes):
    with pytest.raises(ReadError, match="negative in row 4 of o"):
        read_files(features, replace_cell(outcomes, 2, "time", -5))
    with pytest.raises(ReadError, match=r"(?s)missing in row 4 of o.* `drop_incomplete`"):
        read_files(features, replace_cell(outcomes, 2, "time", ""))
    cohort = read_files(features, replace_cell(outcomes, 2, "event", "NA"), drop_incomplete=True)
    assert cohort.account.patients.left_out == {"no outcome": ["003"]}


@pytest.mark.parametrize(
    "date_format",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%Y%m%d", "%d %b %Y", "%d-%b-%y", None],
)
def test_times_from_dates(read_files, features, outcomes, date_format):
    dated = replace_time_with_dates(
        outcomes,
        lambda d: d.strftime(date_format) if date_format else (d - date(1899, 12, 30)).days,
    )
    cohort = read_files(features, dated, start="start", end="end", clinical=CLINICAL)
    assert matches_reference_cohort(cohort)
    assert cohort.time_unit == "days"


def test_ambiguous_dates_require_date_format(read_files):
    table = pd.DataFrame({"id": ["A", "B"], "start": "01/02/2020", "event": [1, 0], "a": [1, 2]})
    table = table.assign(died=["01/03/2020", ""], seen=["01/02/2020", "02/04/2020"])
    options = {"start": "start", "end": ["died", "seen"]}
    with pytest.raises(ReadError, match="`date_format`"):
        read_files(table, **options)
    assert read_files(table, date_format="%d/%m/%Y", **options).y["time"].tolist() == [29, 61]
    assert read_files(table, date_format="%m/%d/%Y", **options).y["time"].tolist() == [1, 33]
    with pytest.raises(ReadError, match=r"'31/31/2020', which is no date.* row 3"):
        read_files(replace_cell(table, 1, "seen", "31/31/2020"), **options)
    with pytest.raises(ReadError, match="add that to `end`"):
        read_files(table, start="start", end="died", date_format="%d/%m/%Y")


@pytest.mark.parametrize(
    "leak",
    [
        lambda t: 1e9 + 3 * t["time"],
        lambda t: (t["time"] / 30.44).round(1),
        lambda t: np.log(t["time"]),
        lambda t: 5 - 2 * t["event"],
        lambda t: t["time"].mask(t.index < 3),
    ],
)
def test_outcome_copy_raises(read_files, features, outcomes, leak):
    with pytest.raises(ReadError, match=r"Data leakage.*'f9'"):
        read_files(features.assign(f9=leak(outcomes)), outcomes)
    with pytest.raises(ReadError, match=r"Data leakage.*'f9'"):
        read_files(features, outcomes.assign(f9=leak(outcomes)), clinical="f9")


@pytest.mark.parametrize("name", ["PFS", "OS_months", "days_to_death", "Vital status", "dead_2y"])
def test_column_named_like_an_outcome_must_be_dropped_or_kept(read_files, features, outcomes, name):
    features[name] = np.arange(24) % 5
    with pytest.raises(ReadError, match=rf"(?s)'{name}'.* `drop`.* `keep`"):
        read_files(features, outcomes)
    assert name in read_files(features, outcomes, keep=name).X
    assert name not in read_files(features, outcomes, drop=name).X


def test_names_resembling_outcomes_or_metadata_are_features(read_files, features, outcomes):
    names = ["time_to_peak", "OS9", "FOS", "FUS", "ID1", "CHEK1", "ER_status", "glcm_Id", "iNOS"]
    features[names] = np.random.default_rng(1).random((24, len(names)))
    assert read_files(features, outcomes).X.columns.tolist() == FEATURES + names


def test_clinical_categories(read_files, features, outcomes):
    outcomes = outcomes.assign(stage=[2.0, 10.0, np.nan] * 8, er=["-", "None", "NA"] * 8)
    X = read_files(features, outcomes, clinical=["age", "er"], categorical="stage").X
    assert X["stage"].cat.categories.tolist() == ["2", "10"]
    assert X["er"].cat.categories.tolist() == ["-", "None"]
    assert X[["stage", "er"]].isna().sum().tolist() == [8, 8]
    assert read_files(features, outcomes, clinical="stage").X["stage"].dtype == np.float64
    with pytest.raises(ReadError, match=r"'3a' in row 2 .* `categorical`"):
        read_files(features, replace_cell(outcomes, 0, "stage", "3a"), clinical="stage")


def test_centres_are_aligned_with_ids(read_files, features, outcomes):
    features.loc[0, FEATURES] = np.nan
    cohort = read_files(features, outcomes[::-1], centre="site")
    assert cohort.centres.tolist() == outcomes["site"][1:].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "tim"}, "no column 'tim', for `time`. Did you mean 'time'"),
        ({"time": "event"}, "both the time"),
        ({"time": "time", "start": "a", "end": "b"}, "not both"),
        ({"start": "a"}, "go together"),
        ({"date_format": "%Y"}, "only with `start`"),
        ({"event_value": 7}, "takes only the values '0', '1'"),
        ({"drop": "nothing*"}, "`drop` names"),
        ({"where": "nothing=1"}, "for `where`"),
        ({"where": "site=Bern"}, "matches no value"),
        ({"where": "age"}, "must be like"),
        ({"id_pattern": "("}, "invalid regular expression"),
        ({"id_pattern": "Z"}, "finds no patient"),
        ({"combine": "biggest"}, "must be one of"),
        ({"combine_by": "volume"}, "applies only"),
        ({"sheet": "a"}, "not an xlsx file"),
        ({"encoding": "klingon"}, "not a known encoding"),
    ],
)
def test_invalid_or_unused_option_raises(read_files, features, outcomes, options, message):
    with pytest.raises(ValueError, match=message):
        read_files(features, outcomes, **options)


@pytest.fixture
def model(features, outcomes):
    cohort = read_cohort(features.drop(columns="glcm_Idm"), outcomes, clinical=CLINICAL)
    return Prepared(clinical=CLINICAL).fit(cohort.X, cohort.y)


def test_new_patients_need_only_the_columns_that_the_model_uses(
    read_files, features, outcomes, model
):
    expected = model.predict(read_cohort(features, outcomes, clinical=CLINICAL).X)
    invalid = replace_cell(features, 0, "glcm_Idm", "error").assign(OS=1, twice=1, again=2)
    invalid = invalid.rename(columns={"again": "twice", FEATURES[2]: FEATURES[2].replace("-", ".")})
    clinical = outcomes[["id", *CLINICAL]].assign(site=outcomes["site"].str.upper())
    X, _ = read_files(invalid, clinical, reader=read_features, model=model)
    assert np.array_equal(model.predict(X), expected)


def test_invalid_model_columns_raise(read_files, features, outcomes, model):
    for new, clinical, message in [
        (features.drop(columns="volume"), outcomes, "lacks 1 of the 3 .* 'volume'"),
        (replace_cell(features, 0, "volume", "x"), outcomes, "'volume' holds 'x' in row 2"),
        (features, replace_cell(outcomes, 1, "site", "Bern"), "'Bern' in row 3 .* not trained on"),
        (features, outcomes.drop(columns="age"), "no column 'age'"),
    ]:
        with pytest.raises(ReadError, match=message):
            read_files(new, clinical, reader=read_features, model=model)


def test_stored_read_options_are_defaults(read_files, lesions, outcomes):
    lesions = replace_cell(lesions, 5, "volume", -999)
    outcomes = outcomes.rename(columns={"time": "days", "event": "censored"})
    options = {"time": "days", "event": "censored", "event_value": 0, "missing": -999}
    cohort = read_files(lesions, outcomes, id_pattern=r"^\d+", combine="mean", **options)
    model = Prepared().fit(cohort.X, cohort.y)
    model.reading_ = cohort.reading
    for repeated in ({}, {"event": "Censored"}):
        again = read_files(lesions, outcomes, model=model, **repeated)
        assert again.X.equals(cohort.X)
        assert np.array_equal(again.y, cohort.y)
    other = read_files(
        lesions, outcomes.assign(dead=outcomes["censored"]), model=model, event="dead"
    )
    assert np.array_equal(other.y["event"], ~cohort.y["event"])


def test_prefixed_ids_with_shared_outcome_raise(read_files, features, outcomes):
    table = features.merge(outcomes[["id", "time", "event"]])
    twice = pd.concat([table.assign(id=tag + table["id"]) for tag in ("CT_P", "PET_P")])
    with pytest.raises(ReadError, match="end alike") as error:
        read_files(twice)
    assert len(read_files(twice, **error.value.options, combine="mean").X) == len(table)


def test_stored_options_do_not_merge_rows_implicitly(read_files, lesions, outcomes):
    cohort = read_files(lesions, outcomes, id_pattern=r"^\d+", combine="first", where="volume>0")
    model = Prepared().fit(cohort.X, cohort.y)
    model.reading_ = cohort.reading
    with pytest.raises(ReadError, match="`id_pattern`"):
        read_files(lesions, reader=read_features, model=model)
    with pytest.raises(ReadError, match="`where`"):
        read_files(lesions, outcomes, model=model)
    assert read_files(lesions, outcomes, model=model, where="volume>0").X.equals(cohort.X)


def test_last_visit_date_before_death_date_raises(read_files, features, outcomes):
    start = pd.Timestamp("2010-01-01")
    days = pd.to_timedelta(outcomes["time"], "D")
    dead = outcomes["event"] == 1
    dates = outcomes[["id", "event"]].assign(
        start=start, last=start + days - pd.to_timedelta(1 * dead, "D"), death=(start + days)[dead]
    )
    dates = dates.astype(str).replace("NaT", "")
    with pytest.raises(ReadError, match="Put it first in `end`"):
        read_files(features, dates, start="start", end=["last", "death"])
    actual = read_files(features, dates, start="start", end=["death", "last"])
    assert np.array_equal(actual.y, read_files(features, outcomes).y)


def test_workbook_may_hold_decimal_commas_as_text(tmp_path, features, outcomes):
    written = outcomes.assign(age=outcomes["age"].map(lambda age: f"{age}".replace(".", ",")))
    written.to_excel(tmp_path / "o.xlsx", index=False)
    actual, expected = (
        read_cohort(features, source, clinical=["age"])
        for source in (tmp_path / "o.xlsx", outcomes)
    )
    assert actual.X.equals(expected.X)
