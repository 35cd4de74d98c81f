"""Files as people save them: the clean file's result, or a message that names the cause."""

import gzip
import zipfile
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sssuperpca.io import ReadError, read_cohort, records, write_csv
from tests.files import (
    CLINICAL,
    FEATURES,
    VARIATIONS,
    format_csv,
    format_rows,
    make_multisheet_xlsx,
    make_tables,
    matches_reference_cohort,
    read_variation,
    write_file,
)
from tests.fuzzing import fuzz_reader, is_read_error

TRANSFORMS = {name: transform for kind in VARIATIONS.values() for name, transform in kind.items()}
# The outcome table's times, such as 1,485, do not show what their separator is.
AMBIGUOUS = {"1,234.5": ".", "1.234,5": ","}
HEAD = "id,time,event,a,b\n"


@pytest.fixture
def read_content(tmp_path):
    return lambda content, **options: read_cohort(write_file(tmp_path, "t.csv", content), **options)


@pytest.mark.filterwarnings("ignore:.*is not Unicode")
@pytest.mark.parametrize("name", [name for name in TRANSFORMS if name not in AMBIGUOUS])
def test_variation_matches_reference_cohort(tmp_path, name):
    assert matches_reference_cohort(read_variation(tmp_path, TRANSFORMS[name]))


@pytest.mark.parametrize(("name", "decimal_mark"), AMBIGUOUS.items())
def test_thousands_separators_that_could_be_decimal_marks_need_the_option(
    tmp_path, name, decimal_mark
):
    with pytest.raises(ReadError, match=r"'1[.,]485' in row 4 .* `decimal`"):
        read_variation(tmp_path, TRANSFORMS[name])
    paths = tmp_path / "0.csv", tmp_path / "1.csv"
    assert matches_reference_cohort(read_cohort(*paths, clinical=CLINICAL, decimal=decimal_mark))


@pytest.mark.parametrize(
    "code", ["'--", "--", "[Not Available]", "[Not Applicable]", "[Unknown]", ".", ".a", ".Z"]
)
def test_missing_codes_are_missing_in_columns_of_any_type(read_content, code):
    rows = f"A,1,1,2,{code},{code}\nB,2,0,4,5,-\nC,3,1,1,6,None\nD,4,1,7,2,+\nE,5,0,3,9,\n"
    X = read_content("id,time,event,a,b,receptor\n" + rows, clinical=["receptor"]).X
    assert X["b"].isna().tolist() == [True, False, False, False, False]
    assert X["receptor"].dropna().to_dict() == {"B": "-", "C": "None", "D": "+"}


def test_undetectable_decimal_mark_requires_option(read_content):
    content = "id;time;event;a\nA;1.300;1;2\nB;155;0;5\n"
    with pytest.raises(ReadError, match="`decimal`"):
        read_content(content)
    assert read_content(content, decimal=",").y["time"].tolist() == [1300, 155]
    assert read_content(content, decimal=".").y["time"].tolist() == [1.3, 155]


def test_decimal_option_never_overrides_detected_mark(tmp_path, read_content):
    features = write_file(tmp_path, "f.csv", "id,a\nA,1.234\nB,0.5\n")
    outcomes = write_file(tmp_path, "o.csv", "id;time;event\nA;1,234;1\nB;2;0\n")
    cohort = read_cohort(features, outcomes, decimal=",")
    assert cohort.X["a"]["A"] == cohort.y["time"][0] == 1.234
    with pytest.raises(ReadError, match="other mark"):
        read_content(HEAD + "A,1.5,1,2.5,3\n", decimal=",")


def test_data_frames_are_read_like_files_and_left_unchanged():
    features, outcomes = make_tables()
    assert matches_reference_cohort(
        read_cohort(features, outcomes.set_index("id"), clinical=CLINICAL)
    )
    assert matches_reference_cohort(
        read_cohort(features.set_index("id").T, outcomes, clinical=CLINICAL)
    )
    assert matches_reference_cohort(
        read_cohort(features.convert_dtypes(), outcomes, clinical=CLINICAL)
    )
    features.loc[0, "volume"] = np.inf
    assert read_cohort(features, outcomes).account.missing["volume"] == 1
    assert features.loc[0, "volume"] == np.inf


def test_slicer_table_is_transposed(tmp_path):
    content = (
        "Image type\tFeature Class\tFeature Name\tA\tB\n"
        "diagnostics\tVersions\tPyRadiomics\tv3.0\tv3.0\n"
        "diagnostics\tMask-original\tVoxelNum\t10\t20\n"
        "original\tshape\tMeshVolume\t1.5\t2.5\n"
    )
    outcomes = pd.DataFrame({"id": ["B", "A"], "time": [5, 7], "event": [1, 0]})
    cohort = read_cohort(write_file(tmp_path, "s.tsv", content), outcomes)
    assert cohort.X.to_dict() == {"original_shape_MeshVolume": {"A": 1.5, "B": 2.5}}
    assert cohort.y["time"].tolist() == [7, 5]


def test_transposed_table_with_annotations_and_outcome_is_read(read_content):
    cohort = read_content("Hugo,Entrez_Gene_Id,A,B\ntime,,3,4\nevent,,1,0\nTP53,7157,0.5,2\n")
    assert cohort.X.to_dict() == {"TP53": {"A": 0.5, "B": 2}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", r"is empty\.$"),
        (HEAD, "has no rows"),
        ("just some words\nand more\n", "`delimiter`"),
        (HEAD + "A,1,1,2,3\nB,2,0,4\nC,3,1,5,6\n", "Row 3 of t.csv has 4 cells"),
        (HEAD + "A,1,1,2,3\nB,2,0,4,5\nC,3,1,5", "Row 4 .* cut short"),
        (HEAD + "A,1,1,2,3\nB,2,0,4,5,6\nC,3,1,5,6\n", "Row 3 of t.csv has 6 cells"),
        (HEAD + "A,1,1,2,3\nB,2,0,4,5,\nC,3,1,5,6\n", "Row 3 of t.csv has 6 cells"),
        (HEAD + 'A,1,1,2,3\nB,2,0,"4,5\nC,3,1,5,6\n', "Row 3 .* quotes"),
        ("id,time,event,a,a\nA,1,1,2,3\nB,2,0,4,5\n", "2 columns named 'a'"),
        ("id,time,time,event,a\nA,1,1,1,3\nB,2,0,0,5\n", "2 columns named 'time'"),
        ("id,time,event,a\n1,11,1,0,5\n2,21,0,1,5\n", "has 5 cells, but the header has 4"),
        ("A,1.5,1,2,3\nB,2.5,0,4,5\n", "Row 1 .* `header_row`"),
        (HEAD + ",days,,mm,mm\nA,1,1,2,3\n", "no id in row 2 .* `where` 'id!='"),
        (HEAD + 'A,1.5,1,2.5,3\nB,2,0,"4,5",5\n', "'4,5' in row 3 .* another decimal mark"),
        (gzip.compress(HEAD.encode() * 9)[:-9], "cannot be read as a table"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "cannot be read as a table"),
        (b"PAR1 and no more", "cannot be read as a table"),
    ],
)
def test_invalid_file_error_names_the_cause(read_content, content, message):
    with pytest.raises(ReadError, match=message):
        read_content(content)


def test_archive_directory_and_missing_file_raise(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("t.csv", HEAD)
    for name, message in (("a.zip", "Unpack it"), (".", "not a file"), ("x.csv", "no file")):
        with pytest.raises(ReadError, match=message):
            read_cohort(tmp_path / name)


def test_several_sheets_need_the_option(tmp_path):
    features, outcomes = map(format_rows, make_tables())
    path = write_file(
        tmp_path, "b.xlsx", make_multisheet_xlsx(notes=[["Read me"]], CT=features, Clinic=outcomes)
    )
    with pytest.raises(ReadError, match=r"'CT', 'Clinic'.* `sheet`"):
        read_cohort(path, path)
    with pytest.raises(ReadError, match="`outcome_sheet`"):
        read_cohort(path, path, sheet="CT")
    options = {"sheet": "ct", "outcome_sheet": "Clinic", "clinical": CLINICAL}
    assert matches_reference_cohort(read_cohort(path, path, **options))


def test_format_options_override_detection(read_content):
    assert read_content(",time,event,a\n0,1,1,2\n1,2,0,3\n", id="").ids == ["0", "1"]
    assert read_content("id time event a\nA 1 1 2\n", delimiter=" ").X["a"].tolist() == [2]
    assert read_content("id,time,event,400.5\nA,1,1,2\n", header_row=1).X.columns.tolist() == [
        "400.5"
    ]
    content = "id,time,event,объём\nA,1,1,2\n".encode("cp1251")
    assert read_content(content, encoding="cp1251").X.columns.tolist() == ["объём"]
    with pytest.warns(UserWarning, match="`encoding`"):
        read_content(content)


def test_file_above_size_limit_raises(read_content, monkeypatch):
    monkeypatch.setattr(records, "MAX_BYTES", 1000)
    for compress in (bytes, gzip.compress):
        with pytest.raises(ReadError, match="limit"):
            read_content(compress((HEAD + "A,1,1,2,3\n" * 200).encode()))


def test_wide_table_with_strings_and_missing_values_is_read(tmp_path):
    rng = np.random.default_rng(0)
    X = (
        pd.DataFrame(rng.normal(size=(40, 5000)))
        .add_prefix("f")
        .mask(rng.random((40, 5000)) < 0.01)
    )
    table = X.assign(note="none, so far", time=rng.random(40), event=1, id=range(40))
    cohort = read_cohort(
        write_file(tmp_path, "t.csv", format_csv(format_rows(table, missing_code="n/a")))
    )
    assert np.array_equal(cohort.X, X, equal_nan=True)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4))
def test_numbers_round_trip_exactly(tmp_path, values):
    table = pd.DataFrame({"id": range(len(values)), "time": 1, "event": 1, "a": values})
    write_csv(table, tmp_path / "t.csv")
    assert read_cohort(tmp_path / "t.csv").X["a"].to_numpy().tobytes() == np.array(values).tobytes()


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-A1", "@SUM(1)", "'=1", "<b>x</b>", "$a_b$", 'a "b", c', "a\nb", "'a"]
)
def test_names_and_ids_are_escaped_and_round_trip(tmp_path, text):
    table = pd.DataFrame(
        {"time": [1, 2], "event": 1, text: [-1.5, 2]}, pd.Index([text, "B"], name="id")
    )
    write_csv(table, tmp_path / "t.csv")
    written = pd.read_csv(tmp_path / "t.csv")
    assert not any(cell[0] in "=+-@" for cell in [*written.columns, *written["id"]])
    assert read_cohort(tmp_path / "t.csv").X.to_dict() == {text: {text: -1.5, "B": 2}}


def test_failed_write_preserves_existing_file(tmp_path):
    path = write_file(tmp_path, "t.csv", "earlier")
    with pytest.raises(UnicodeError):
        write_csv(pd.DataFrame({FEATURES[0]: np.array(["\ud800"], object)}, dtype=object), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_corrupt_tables_give_a_result_or_a_clear_error(tmp_path):
    counts = fuzz_reader(tmp_path, range(60))
    assert counts["result"] > 0
    assert counts["clear error"] > 0


@pytest.mark.parametrize("wrap", [records.wrap_library_errors, lambda path: nullcontext()])
def test_fuzzer_rejects_an_internal_exception_however_it_is_wrapped(tmp_path, wrap):
    def raise_wrapped():
        try:
            with wrap(tmp_path):
                records.Records("table").add_row(1, None)
        except AttributeError:
            raise ReadError("The table is invalid.") from None

    with pytest.raises(ReadError) as caught:
        raise_wrapped()
    assert not is_read_error(caught.value)
