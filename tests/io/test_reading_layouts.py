"""Ids, joins, orientation, long tables and repeated rows."""

import numpy as np
import pandas as pd
import pytest

from sssuperpca.io import ReadError, read_cohort
from tests.files import CLINICAL, FEATURES, make_tables, matches_reference_cohort, write_file

BARCODES = [
    f"TCGA-{'9Q' if k % 2 else '77'}-" + (f"A{k:02}W" if k % 3 else f"90{k:02}") for k in range(24)
]


@pytest.fixture
def features():
    return make_tables()[0]


@pytest.fixture
def outcomes():
    return make_tables()[1]


@pytest.fixture
def read_files(tmp_path):
    def read_files(*frames, **options):
        paths = (write_file(tmp_path, *pair) for pair in zip("fo", frames, strict=False))
        return read_cohort(*paths, **options)

    return read_files


def transpose_table(table):
    return table.set_index("id").astype(object).T.rename_axis("attribute").reset_index()


@pytest.mark.parametrize(
    ("feature_format", "outcome_format"),
    [("{}-01", "{}"), ("{}-01A-11R", "{}"), ("{}_GTV-1", "{}"), ("CT_{}", "{}"), ("{}", "{}-01")],
)
@pytest.mark.parametrize("ids", [BARCODES, [f"{'ab'[k % 2] * (k % 3 + 1)}{k}" for k in range(24)]])
def test_proposed_id_pattern_joins_every_id(
    read_files, features, outcomes, ids, feature_format, outcome_format
):
    features["id"] = [feature_format.format(patient) for patient in ids]
    outcomes["id"] = [outcome_format.format(patient) for patient in ids]
    with pytest.raises(ReadError) as error:
        read_files(features, outcomes)
    cohort = read_files(features, outcomes, **error.value.options)
    assert cohort.ids == ids
    assert cohort.y["time"].tolist() == outcomes["time"].tolist()


def test_no_pattern_is_proposed_where_none_fits(read_files, features, outcomes):
    outcomes["id"] = ["A_1", "A", *(f"B{k}_{k}" for k in range(22))]
    features["id"] = ["A_1_x", "A_y", *(f"B{k}_{k}{'-.'[k % 2]}z" for k in range(22))]
    with pytest.raises(ReadError, match="with a suffix") as error:
        read_files(features, outcomes)
    assert error.value.options == {}


def test_ids_dotted_by_r_are_joined(read_files, features, outcomes):
    features["id"] = [patient.replace("-", ".") for patient in BARCODES]
    cohort = read_files(transpose_table(features), outcomes.assign(id=BARCODES)[::-1])
    assert cohort.y["time"].tolist() == outcomes["time"].tolist()
    assert "Ids joined despite different punctuation: 24." in cohort.account.public_notes


def test_punctuation_that_tells_ids_apart_is_not_ignored(read_files, features, outcomes):
    features.loc[:1, "id"] = ["A-1", "A_1"]
    outcomes.loc[:1, "id"] = ["A.1", "B"]
    with pytest.warns(UserWarning, match="left out though alike"):
        assert read_files(features, outcomes).ids == features["id"][2:].tolist()


def test_outcome_id_is_not_guessed_among_unrelated_columns(read_files, features, outcomes):
    outcomes["PatientID"] = outcomes["id"].to_numpy()[::-1]
    with pytest.raises(ReadError, match=r"`outcome_id`.* 'id', 'PatientID'"):
        read_files(features, outcomes)


@pytest.mark.parametrize("transposes_features", [False, True])
def test_outcome_table_with_patients_in_columns(
    read_files, features, outcomes, transposes_features
):
    features = transpose_table(features) if transposes_features else features
    assert matches_reference_cohort(
        read_files(features, transpose_table(outcomes), clinical=CLINICAL)
    )
    renamed = outcomes.rename(columns={"time": "os_days", "event": "os_status"})
    with pytest.raises(ReadError) as error:
        read_files(features, transpose_table(renamed))
    assert error.value.options == {"time": ["os_days"], "event": "os_status"}


def test_status_words_in_a_transposed_table_are_not_its_header(read_files, features, outcomes):
    outcomes["event"] = np.where(outcomes["event"], "dead", "alive")
    assert matches_reference_cohort(
        read_files(features, transpose_table(outcomes), clinical=CLINICAL)
    )


def test_repeated_symbols_without_gene_ids_are_numbered(read_files, features, outcomes):
    matrix = transpose_table(features).assign(attribute=["TP53", "MET", "TP53", ""])
    cohort = read_files(matrix, outcomes)
    assert cohort.X.columns.tolist() == ["TP53|#1", "MET", "TP53|#2"]
    assert np.array_equal(cohort.X["TP53|#2"], features[FEATURES[2]])


def test_single_table_without_id_uses_row_numbers(read_files, features, outcomes):
    table = features.merge(outcomes).drop(columns="id")
    for cohort in (read_files(table, clinical=CLINICAL), read_cohort(table, clinical=CLINICAL)):
        assert cohort.ids == [str(number) for number in range(1, 25)]
        assert cohort.X.columns.tolist() == FEATURES + CLINICAL
    assert "3" not in read_files(table, where="id!=3").ids
    table.insert(0, "", range(1, 25))
    assert read_files(table, clinical=CLINICAL).X.equals(cohort.X)


@pytest.mark.parametrize(
    ("name", "values"),
    [("hospital_code", np.arange(24) // 2 + 7000), ("who", [f"N{k // 2}" for k in range(24)])],
)
def test_row_numbers_do_not_replace_a_possible_id(read_files, features, outcomes, name, values):
    table = features.merge(outcomes).drop(columns="id").assign(**{name: values})
    with pytest.raises(ReadError, match=f"`id`. It may be '{name}'"):
        read_files(table)


@pytest.mark.parametrize("numbers", [range(1, 25), range(24, 0, -1), range(1, 48, 2)])
def test_two_tables_are_joined_on_row_numbers_only_on_request(
    read_files, features, outcomes, numbers
):
    frames = [t.assign(id=numbers).rename(columns={"id": ""}) for t in (features, outcomes)]
    with pytest.raises(ReadError, match="looks like row numbers"):
        read_files(*frames)
    assert len(read_files(*frames, id="").ids) == 24
    with pytest.raises(ReadError, match="which column is the id"):
        read_files(features.drop(columns="id"), outcomes.drop(columns="id"))


def test_long_table_is_pivoted(read_files, features, outcomes):
    long = features.melt("id", var_name="Feature", value_name="Value").dropna()
    long = long.assign(Modality="CT", unit=long["Feature"].str[:2])
    assert matches_reference_cohort(read_files(long, outcomes, clinical=CLINICAL))
    assert matches_reference_cohort(read_files(long.merge(outcomes), clinical=CLINICAL))
    both = pd.concat([long, long.assign(Modality="PET", Value=long["Value"] * 2)])
    X = read_files(both, outcomes).X
    assert np.array_equal(X["PET_volume"], 2 * features["volume"])
    lesions = pd.concat([long.assign(roi="a"), long.assign(roi="b", Value=long["Value"] * 3)])
    actual = read_files(lesions, outcomes, combine="mean").X["volume"]
    np.testing.assert_allclose(actual, 2 * features["volume"], rtol=1e-14)


@pytest.mark.parametrize("options", [{}, {"combine": "mean"}])
def test_long_table_that_cannot_be_pivoted_is_named(read_files, features, outcomes, options):
    unnamed = features.melt("id", var_name="what", value_name="amount")
    repeated = pd.concat([features.melt("id", var_name="feature")] * 2)
    for table in (unnamed, repeated):
        with pytest.raises(ReadError, match="is a long table") as error:
            read_files(table, outcomes, **options)
        assert "`combine`" not in str(error.value)


@pytest.mark.parametrize(
    ("id_name", "metadata"),
    [
        ("sample_name", ["image_study_date", "image_voxel_size_z", "image_mask_adapt_size"]),
        ("General_PatientID", ["General_StudyDate", "General_SliceThickness"]),
    ],
)
def test_extractor_metadata_is_left_out(read_files, features, outcomes, id_name, metadata):
    table = features.rename(columns={"id": id_name}).assign(**dict.fromkeys(metadata, 2.0))
    cohort = read_files(table.iloc[:, ::-1].assign(image_embedding_1=features["volume"]), outcomes)
    assert set(cohort.X.columns) == {*FEATURES, "image_embedding_1"}
    assert cohort.account.columns.left_out == {"extraction details": metadata[::-1]}


@pytest.mark.parametrize(("code", "missing"), [("'--", []), ("?", []), ("None", []), ("-9", [-9])])
def test_missing_code_in_a_repeated_row_is_no_conflict(
    read_files, features, outcomes, code, missing
):
    repeated = pd.concat(
        [outcomes.assign(time=code, age=code, drug="a"), outcomes.assign(drug="b")]
    )
    assert matches_reference_cohort(
        read_files(features, repeated, clinical=CLINICAL, missing=missing)
    )


def test_combine_first_resolves_clinical_conflicts_without_losing_outcomes(
    read_files, features, outcomes
):
    repeated = pd.concat([outcomes, outcomes.loc[[3, 5, 20]].assign(age=1.0)], ignore_index=True)
    repeated.loc[3, ["time", "event"]] = np.nan
    with pytest.raises(ReadError, match=r"'age' in their rows: '004', '006', '021';") as error:
        read_files(features, repeated, clinical="age")
    assert error.value.options == {"combine": "first"}
    cohort = read_files(features, repeated, clinical="age", combine="first")
    assert cohort.y["time"].tolist() == outcomes["time"].tolist()
    np.testing.assert_array_equal(cohort.X["age"], outcomes["age"].mask(outcomes.index == 3, 1))


@pytest.mark.parametrize("options", [{}, {"combine": "first"}])
def test_conflicting_or_split_outcomes_are_never_combined(features, outcomes, options):
    visits = pd.concat([outcomes[:9].assign(time=1, event=0), outcomes])
    split = pd.concat([outcomes.assign(event=np.nan), outcomes.assign(time=np.nan)])
    for table, cause in [(visits, "values of 'time', 'event'"), (split, "no row with both")]:
        with pytest.raises(ReadError, match=cause) as error:
            read_cohort(features, table, **options)
        assert error.value.options == {}
        assert "`combine`" not in str(error.value)


def test_none_beside_counts_is_not_imputed(features, outcomes):
    counts = ["None", *map(str, range(1, 24))]
    with pytest.raises(ReadError, match=r"'nodes' holds 'None' .* may be zero"):
        read_cohort(features, outcomes.assign(nodes=counts), clinical="nodes")
    with pytest.raises(ReadError, match=r"'nodes' holds 'None' .* may be zero"):
        read_cohort(features.assign(nodes=counts), outcomes)
    cohort = read_cohort(features.assign(nodes=counts), outcomes, missing="None")
    assert cohort.account.missing["nodes"] == 1


def test_only_normal_barcodes_require_an_explicit_selection(features, outcomes):
    features["id"] = outcomes["id"] = [f"{patient}-11A" for patient in BARCODES]
    with pytest.raises(ReadError, match=r"normal tissue .* 'id~\.'"):
        read_cohort(features, outcomes)
    assert len(read_cohort(features, outcomes, where="id~.").ids) == 24


def test_normal_tissue_with_an_outcome_is_not_a_patient(features, outcomes):
    outcomes["tissue"] = ["Adjacent normal"] * 4 + ["tumour, normal-like"] * 20
    with pytest.raises(ReadError, match="4 of the 24 samples") as error:
        read_cohort(features, outcomes)
    assert read_cohort(features, outcomes, **error.value.options).ids == features["id"][4:].tolist()
    assert len(read_cohort(features, outcomes, where="tissue~Adjacent").ids) == 4


def test_errors_list_every_problem_of_their_kind(read_files, features, outcomes):
    invalid = features.astype(object)
    invalid.loc[[1, 2], "volume"] = ["error", "<1"]
    invalid.loc[5, "glcm_Idm"] = "failed"
    with pytest.raises(ReadError, match=r"'volume': 'error', '<1' in rows 3, 4 .*\n.*'glcm_Idm'"):
        read_files(invalid, outcomes)
    with pytest.raises(ReadError, match=r"no column 'weight'.* no column 'height'"):
        read_files(features, outcomes, clinical=["weight", "age", "height"])
    with pytest.raises(ReadError, match=r"(?s)'a' holds 'x'.*'b' holds 'y'"):
        read_files(features, outcomes.assign(a=[1, "x"] * 12, b=[1, "y"] * 12), clinical=["a", "b"])
    with pytest.raises(ReadError, match="4 columns named 'a', 'b'"):
        read_files(features.set_axis(["id", "a", "b", "a", "b"], axis=1), outcomes)


def test_none_beside_small_integers_is_not_imputed(read_files, features, outcomes):
    outcomes["lines"] = ["None", "1", "2", "2"] * 6
    with pytest.raises(ReadError, match=r"'None' .* `missing`.* `categorical`"):
        read_files(features, outcomes, clinical="lines")
    categories = read_files(features, outcomes, categorical="lines").X["lines"].cat.categories
    assert categories.tolist() == ["1", "2", "None"]
    assert (
        read_files(features, outcomes, clinical="lines", missing="None").account.missing["lines"]
        == 6
    )
    outcomes["age"] = ["None", *outcomes["age"][1:]]
    assert read_files(features, outcomes, clinical="age").account.missing["age"] == 1
