"""Headers, workbooks and the statistics packages' formats, from bytes to a Sheet."""

import errno
import gzip
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import rdata
from pyarrow import parquet

from sssuperpca._utils import extras
from sssuperpca.io import ReadError, ReadOptions, read_cohort
from sssuperpca.io.sheet import open_sheet
from tests.files import (
    CLINICAL,
    capture_file,
    make_dta,
    make_ods,
    make_rdata,
    make_rds,
    make_sav,
    make_tables,
    make_xls,
    make_xlsx,
    matches_reference_cohort,
    write_file,
)

each_workbook_format = pytest.mark.parametrize("make_workbook", [make_xlsx, make_xls, make_ods])
ROWS = [["id", "a", "b", "c"], ["A", 1, 2, 3], ["B", 4, 5, 6], ["C", 7, 8, 9]]


@pytest.fixture
def open_content(tmp_path):
    def open_content(content, **options):
        path = write_file(tmp_path, "table", content)
        return open_sheet(path, ReadOptions(**options), ["id", "time"], "features")

    return open_content


@pytest.fixture
def read_columns(open_content):
    def read_columns(content, **options):
        sheet = open_content(content, **options)
        return {name: sheet.get_cells(index) for index, name in enumerate(sheet.columns)}

    return read_columns


@pytest.mark.parametrize(
    "content",
    [
        "id,a,b\nA,1,2\nid,b,a\nB,4,3\nid,a,b\nC,5,6\n",
        "id,a,b\nA,1,2\nb,a,id\n4,3,B\na,id,b\n5,C,6\n",
        "id,a,b\nA,1,2\n\ufeffID, B ,A\nB,4,3\nC,6,5\n",
        "id,a,b,\nA,1,2,\nid,b,a,\nB,4,3,\nC,6,5,\n",
    ],
)
def test_repeated_header_is_matched_by_name(read_columns, content):
    columns = read_columns(content)
    assert [columns[name] for name in ("id", "a", "b")] == [list("ABC"), list("135"), list("246")]


def test_repeated_header_without_id_name_is_matched_by_name(read_columns):
    columns = read_columns("a,b\nA,1,2\nb,a\nB,4,3\n")
    assert columns == {"": ["A", "B"], "a": ["1", "3"], "b": ["2", "4"]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,a,b,c\nA,1,2,3\nid,b,a,d\nB,4,3,5\n", "Row 3 .* 'c', 'd'"),
        ("id,a,b,c\nA,1,2,3\nid,time,a,b\nB,4,3,5\n", "Row 3 .* 'c', 'time'"),
        ("id,a,b,b\nA,1,2,3\nid,b,a,b\nB,4,3,5\n", "Row 3 .* 'b'"),
    ],
)
def test_repeated_header_with_other_names_raises(read_columns, content, message):
    with pytest.raises(ReadError, match=message):
        read_columns(content)


def test_values_equal_to_column_names_are_not_a_header(read_columns):
    assert read_columns("id,male,smoker,time\nA,male,smoker,12\n")["time"] == ["12"]


def test_short_header_with_trailing_delimiters_names_the_last_columns(read_columns):
    columns = read_columns("a,b,\nA,1.5,2,\nB,3,4,\n")
    assert columns == {"": ["A", "B"], "a": ["1.5", "3"], "b": ["2", "4"]}


@pytest.mark.parametrize(
    "content",
    [
        "a,b,\nA,1,2\nB,3,4\n",
        "a,b,\nA,1,2,\nA,3,4,\n",
        "a,b,\n1001,1,2,\n1002,3,4,\n",
        "a,b\nA,1,\nB,3,\n",
        make_xlsx([["a", "b"], ["A", 1, 2], ["B", 3, 4]]),
    ],
    ids=["padded", "repeated ids", "integer ids", "empty last column", "xlsx"],
)
def test_ambiguous_short_header_raises_until_id_is_given(read_columns, content):
    with pytest.raises(ReadError, match="give `id` ''"):
        read_columns(content)
    assert read_columns(content, id="")["a"] == ["1", "3"]


def test_unnamed_last_column_does_not_shift_names(read_columns):
    assert read_columns("id,b,\nA,1,note\nB,3,\n")["b"] == ["1", "3"]
    assert read_columns("code,b,\nA,1,note\nB,3,\n", id="code")["b"] == ["1", "3"]
    assert read_columns("a,b,\n61,1,A\n70,3,B\n", id="")["b"] == ["1", "3"]
    with pytest.raises(ReadError, match="one more cell"):
        read_columns("id,b,\n1,A,5\n2,B,6\n")


def test_header_may_start_with_a_comment_sign(read_columns):
    assert read_columns("# version 2\n#id\ttime\nA\t1\nB\t2\n")["time"] == ["1", "2"]


def test_cbioportal_header_is_found_without_known_names(read_columns):
    content = "#Patient\tStage\n#Patient\tStage\n#STRING\tSTRING\n#1\t1\nCODE\tAJCC\nA\tII\n"
    assert read_columns(content) == {"CODE": ["A"], "AJCC": ["II"]}


def test_biotab_header_uses_the_row_with_the_requested_names(read_columns):
    content = "barcode\tdays\nbarcode\ttime\nCDE_ID:1\tCDE_ID:\nA\t5\n"
    assert read_columns(content) == {"barcode": ["A"], "time": ["5"]}
    assert read_columns(content, header_row=1) == {"barcode": ["A"], "days": ["5"]}


SERIES_MATRIX = """\
!Series_title\t"A "made-up" series; with commas, and quotes"

!Sample_title\t"first"\t"second"\t"third"
!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"
!Sample_characteristics_ch1\t"grade: 2"\t"os (days): 20"\t"grade: 3; os (days): 30"
!Sample_characteristics_ch1\t"os (days): 10"\t"dead (0: no): 0"\t"dead (0: no): 1"
!Sample_characteristics_ch1\t"dead (0: no): 1"\t""\t""
!Sample_characteristics_ch2\t"grade: pool"\t"grade: pool"\t"reference"
!Sample_contact_name\t"x"\t"x"\t"x"
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"
"1_at"\t1.5\t2.5\tnull
"2_at"\t4\t5\t6
!series_matrix_table_end
"""


def test_geo_characteristics_become_annotation_columns(open_content, read_columns):
    content = gzip.compress(SERIES_MATRIX.encode())
    assert read_columns(content) == {
        "": ["GSM1", "GSM2", "GSM3"],
        "title": ["first", "second", "third"],
        "grade": ["2", "", "3"],
        "os (days)": ["10", "20", "30"],
        "dead (0: no)": ["1", "0", "1"],
        "grade_ch2": ["pool", "pool", ""],
        "characteristics_ch2": ["", "", "reference"],
        "1_at": ["1.5", "2.5", "null"],
        "2_at": ["4", "5", "6"],
    }
    sheet = open_content(content)
    assert sheet.annotation_columns == set(range(1, 7))
    values, _ = sheet.parse_numbers(np.arange(3), np.array([7, 8]))
    np.testing.assert_array_equal(values, [[1.5, 4], [2.5, 5], [np.nan, 6]])


def test_geo_series_matrix_holds_both_features_and_outcomes(tmp_path):
    path = write_file(tmp_path, "series", SERIES_MATRIX)
    for paths in ([path], [path, path]):
        cohort = read_cohort(*paths, time="os (days)", event="dead (0: no)")
        assert cohort.X.columns.tolist() == ["1_at", "2_at"]
        assert cohort.y.tolist() == [(True, 10), (False, 20), (True, 30)]


def test_geo_series_matrix_without_probes_serves_as_outcomes(tmp_path):
    lines = [line for line in SERIES_MATRIX.splitlines(keepends=True) if "_at" not in line]
    outcomes = write_file(tmp_path, "series", "".join(lines))
    features = pd.DataFrame({"id": ["GSM3", "GSM1", "GSM2"], "a": [0.5, 0.1, 0.9]})
    cohort = read_cohort(features, outcomes, time="os (days)", event="dead (0: no)")
    assert cohort.y.tolist() == [(True, 30), (True, 10), (False, 20)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SERIES_MATRIX[:-30], "truncated"),
        (SERIES_MATRIX + SERIES_MATRIX.partition("\n")[2], "one GEO series matrix per file"),
        (SERIES_MATRIX.replace("\t5\t", "\t"), "Row 13 .* 2 values"),
        (SERIES_MATRIX.replace('"GSM1"\t"GSM2"', '"GSM2"\t"GSM1"', 1), "samples in row 4"),
    ],
    ids=["truncated", "concatenated", "short row", "other samples"],
)
def test_invalid_geo_series_matrix_raises(open_content, content, message):
    with pytest.raises(ReadError, match=message):
        open_content(content)


@each_workbook_format
def test_merged_cells_have_their_visible_value(read_columns, make_workbook):
    rows = [
        ["Cohort"],
        ["code", "shape", None, "site"],
        [None, "a", "b", "centre"],
        ["A", 1, None, "X"],
        [None, 2, 3, None],
        ["B", 4, 5, None],
        ["C", 6, 7, None],
    ]
    header_ranges = [(0, 0, 0, 3), (1, 2, 0, 0), (1, 1, 1, 2)]
    content = make_workbook(rows, [*header_ranges, (3, 4, 0, 0), (3, 3, 1, 2), (3, 5, 3, 3)])
    assert read_columns(content, header_row=3) == {
        "code": list("AABC"),
        "a": list("1246"),
        "b": list("1357"),
        "centre": ["X", "X", "X", ""],
    }
    assert read_columns(content) == read_columns(content, header_row=3)


@each_workbook_format
def test_hidden_rows_and_columns_need_the_option(open_content, read_columns, make_workbook):
    content = make_workbook(ROWS, hidden_rows=[2], hidden_columns=[1, 2])
    with pytest.raises(ReadError, match=r"rows 3; columns 'B', 'C'.* `hidden`"):
        read_columns(content)
    assert read_columns(content, hidden="exclude") == {"id": ["A", "C"], "c": ["3", "9"]}
    assert read_columns(content, hidden="include") == read_columns(make_workbook(ROWS))
    assert "excluded: rows 3" in str(open_content(content, hidden="exclude").notes)


@each_workbook_format
def test_hidden_parts_without_values_are_ignored(read_columns, make_workbook):
    content = make_workbook([*ROWS, []], hidden_rows=[4], hidden_columns=[6], hidden_sheet=[["x"]])
    assert read_columns(content)["id"] == ["A", "B", "C"]


@each_workbook_format
def test_hidden_sheet_needs_an_option(read_columns, make_workbook):
    content = make_workbook(ROWS, hidden_sheet=ROWS[:2])
    with pytest.raises(ReadError, match=r"hidden sheets .* 'old'.* `sheet`.* `hidden`"):
        read_columns(content)
    assert read_columns(content, hidden="exclude")["id"] == ["A", "B", "C"]
    assert read_columns(content, sheet="old")["id"] == ["A"]
    with pytest.raises(ReadError, match="hidden sheets"):
        read_columns(make_workbook([["Read me"]], hidden_sheet=ROWS))


@each_workbook_format
def test_header_only_workbook_has_no_rows(read_columns, make_workbook):
    with pytest.raises(ReadError, match="no rows"):
        read_columns(make_workbook(ROWS[:1]))


@each_workbook_format
def test_date_cells_are_iso_and_text_dates_are_unchanged(read_columns, make_workbook):
    content = make_workbook([["id", "start"], ["A", datetime(2020, 2, 1)], ["B", "01/02/2020"]])
    assert read_columns(content)["start"] == ["2020-02-01 00:00:00", "01/02/2020"]


CODED = pd.DataFrame(
    {
        "id": ["A", "B", "C"],
        "status": [1, 2, 2],
        "age": [61.5, 999, 70],
        "start": [date(2020, 2, 1), None, date(1959, 12, 31)],
    }
)
LABELS = {"status": {1: "Alive", 2: "Dead"}, "age": {999: "Not measured"}}


@pytest.mark.parametrize("make_file", [make_sav, make_dta])
def test_value_labels_replace_codes(open_content, read_columns, make_file):
    content = make_file(CODED, variable_value_labels=LABELS)
    columns = read_columns(content)
    assert columns["status"] == ["Alive", "Dead", "Dead"]
    assert columns["age"] == ["61.5", "Not measured", "70.0"]
    assert columns["start"][::2] == ["2020-02-01", "1959-12-31"]
    for code in (999, "not measured"):
        values, invalid = open_content(content, missing=code).parse_numbers(
            np.arange(3), np.array([2])
        )
        np.testing.assert_array_equal(values[:, 0], [61.5, np.nan, 70])
        assert not invalid.any()


def test_user_missing_values_are_missing(open_content):
    ranges = {"age": [{"lo": 900, "hi": 999}], "id": ["B"]}
    spss = make_sav(CODED, missing_ranges=ranges, variable_value_labels=LABELS)
    stata = make_dta(CODED.assign(age=[61.5, "a", 70.0]), missing_user_values={"age": ["a"]})
    for content in (spss, stata):
        assert open_content(content).frame["age"].isna().tolist() == [False, True, False]
    assert open_content(spss).frame["id"].isna().tolist() == [False, True, False]


@pytest.mark.parametrize("version", [5, 8])
def test_sas_transport_file_is_read(read_columns, version):
    content = capture_file(
        lambda path: pyreadstat.write_xport(CODED, path, file_format_version=version)
    )
    assert read_columns(content)["age"] == ["61.5", "999.0", "70.0"]


def test_stata_file_before_version_13_is_read(read_columns):
    content = capture_file(lambda path: CODED[["id", "age"]].to_stata(path, version=114))
    assert read_columns(content)["id"] == ["A", "B", "C"]


def test_r_row_names_and_factors_are_read(read_columns):
    table = pd.DataFrame({"stage": pd.Categorical(["II", "I"]), "a": [1.5, 2]}, ["P1", "P2"])
    columns = read_columns(make_rds(table))
    assert list(columns) == ["", "stage", "a"]
    assert columns[""] == ["P1", "P2"]
    assert columns["stage"] == ["II", "I"]


def make_r_column(values, **attributes):
    """An .rds data frame whose column `x` has the given R attributes."""
    table = rdata.conversion.convert_python_to_r_data(pd.DataFrame({"id": [1, 2], "x": values}))
    column = table.object.value[1]
    converter = rdata.conversion.ConverterFromPythonToR()
    column.attributes = converter.convert_to_r_attributes(attributes)
    column.info.attributes = column.info.object = True
    return rdata.unparser.unparse_data(table)


@pytest.mark.parametrize(
    ("values", "attributes", "expected"),
    [
        (
            pd.array([2, None], "Int32"),
            {"class": "factor", "levels": np.array(["a", "b"])},
            ["b", "nan"],
        ),
        ([18293, np.nan], {"class": "Date"}, ["2020-02-01 00:00:00", ""]),
        ([0, np.nan], {"class": "POSIXct", "tzone": "Asia/Tokyo"}, ["1970-01-01 09:00:00", ""]),
        (np.array([7, -(2**63)]).view(float), {"class": "integer64"}, ["7", ""]),
        ([1.5, 9], {"class": "haven_labelled", "na_values": 9.0}, ["1.5", "nan"]),
    ],
)
def test_r_column_classes_are_converted(read_columns, values, attributes, expected):
    assert read_columns(make_r_column(values, **attributes))["x"] == expected


def test_rdata_with_several_tables_needs_the_sheet_option(read_columns):
    content = make_rdata(first=CODED[["id", "age"]], second=CODED[["id", "status"]])
    with pytest.raises(ReadError, match=r"'first', 'second'.* `sheet`"):
        read_columns(content)
    assert read_columns(content, sheet="second")["status"] == ["1", "2", "2"]
    with pytest.raises(ReadError, match="no data frame"):
        read_columns(make_rdata(seed=1))


@pytest.mark.parametrize(
    ("name", "make_file", "table"),
    [
        ("SPSS", make_sav, CODED),
        ("Stata", make_dta, CODED),
        ("R", make_rds, CODED[["id", "age"]]),
        ("xls", make_xls, ROWS),
        ("ods", make_ods, ROWS),
    ],
)
def test_missing_extra_is_named(open_content, monkeypatch, name, make_file, table):
    content = make_file(table)
    monkeypatch.setattr(extras, "find_spec", lambda module: None)
    with pytest.raises(ReadError, match=rf'{name} format.* pip install ".\[formats\]"'):
        open_content(content)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_polars_frames_and_arrow_tables_are_read(convert):
    assert matches_reference_cohort(read_cohort(*map(convert, make_tables()), clinical=CLINICAL))


@pytest.mark.parametrize(
    "error",
    [
        pa.ArrowMemoryError("malloc of size 64 failed"),
        OSError("Couldn't deserialize thrift: std::bad_alloc"),
        OSError(errno.ENOMEM, "Not enough space"),
    ],
)
def test_allocation_failure_is_a_memory_error(open_content, monkeypatch, error):
    def fail(*args, **kwargs):
        raise error

    content = make_tables()[0].to_parquet()
    monkeypatch.setattr(parquet, "ParquetFile", fail)
    with pytest.raises(MemoryError):
        open_content(content)
