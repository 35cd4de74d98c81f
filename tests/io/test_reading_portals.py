"""Portal downloads are read unedited, by the documented commands and by following the errors."""

import re
import shlex
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from sssuperpca.cli import main, options
from sssuperpca.io import ReadError, ReadOptions, read_cohort
from tests import portal_files

PAGE = (Path(__file__).parents[2] / "docs/user-guide/gene-expression.md").read_text("utf-8")
COMMANDS = {
    arguments[-1]: arguments[2:]
    for block in re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1:]
    if (arguments := shlex.split(block.replace("\\\n", " ")))
}
# Each layout's writer, its documented command, and the patients who have no usable outcome.
LAYOUTS = {
    "gdc": (partial(portal_files.write_gdc, prefixed=True), "gdc", [7, 8, 9]),
    "gdc_unprefixed": (partial(portal_files.write_gdc, prefixed=False), "gdc", [7, 8, 9]),
    "cbioportal": (portal_files.write_cbioportal, "cbioportal", [7]),
    "xena": (portal_files.write_xena_legacy, "xena", []),
    "xena_gdc": (portal_files.write_xena_gdc, "xena_gdc", []),
    "geo": (portal_files.write_geo, "geo", []),
}
TRUTH = portal_files.simulate_cohort()


@pytest.fixture(params=LAYOUTS)
def layout(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LAYOUTS[request.param][0](tmp_path, TRUTH)
    return request.param


def read_with_arguments(arguments):
    parameters = main.commands["fit"].make_context("fit", list(arguments)).params
    names = {field.name for field in fields(ReadOptions)}
    keywords = options.select_read_options({k: v for k, v in parameters.items() if k in names})
    return read_cohort(parameters["features"], parameters["outcomes"], **keywords)


def assert_matches_truth(cohort, layout):
    expected = np.setdiff1d(np.arange(len(TRUTH.patients)), LAYOUTS[layout][2])
    if layout == "geo":
        actual = np.array([int(sample[3:]) - 773540 for sample in cohort.ids])
    else:
        actual = np.array([TRUTH.patients.index(sample[:12]) for sample in cohort.ids])
    assert sorted(actual) == expected.tolist()
    scale = portal_files.DAYS_PER_MONTH if layout == "cbioportal" else 1
    np.testing.assert_allclose(cohort.y["time"] * scale, TRUTH.days[actual], rtol=1e-12)
    assert np.array_equal(cohort.y["event"], TRUTH.dead[actual])
    assert np.array_equal(cohort.X.drop(columns=cohort.clinical), TRUTH.expression[actual])
    assert cohort.X.columns.is_unique
    if cohort.clinical:
        age, stage = cohort.clinical
        assert np.array_equal(cohort.X[age], TRUTH.age[actual])
        assert cohort.X[stage].str.lower().tolist() == np.char.lower(TRUTH.stage[actual]).tolist()


def test_documented_command_reads_the_cohort(layout):
    arguments = COMMANDS[LAYOUTS[layout][1]]
    if layout.startswith("gdc"):
        with pytest.raises(ReadError, match="negative") as error:
            read_with_arguments(arguments if layout == "gdc" else remove_prefixes(arguments))
        arguments = [*arguments, "--where", *error.value.options["where"]]
    if layout == "gdc_unprefixed":
        arguments = remove_prefixes(arguments)
    assert_matches_truth(read_with_arguments(arguments), layout)


def remove_prefixes(arguments):
    index = arguments.index("diagnoses.diagnosis_is_primary_disease=true")
    arguments = arguments[: index - 1] + arguments[index + 1 :]
    return [re.sub(r"(demographic|diagnoses)\.", "", argument) for argument in arguments]


def test_first_error_proposes_options_that_a_shell_accepts(layout):
    documented = COMMANDS[LAYOUTS[layout][1]]
    arguments = [*documented[: 1 if layout == "geo" else 3], "--out", "run"]
    result = CliRunner().invoke(main, ["fit", *arguments])
    assert result.exit_code == 1
    proposed = re.search(r"can be read with these options: (.*)", result.output)
    assert proposed, result.output
    assert_matches_truth(read_with_arguments([*arguments, *shlex.split(proposed[1])]), layout)


def test_repeated_and_blank_symbols_are_named_by_gene_id(tmp_path):
    portal_files.write_cbioportal(tmp_path, TRUTH)
    files = tmp_path / "data_mrna_seq_v2_rsem.txt", tmp_path / "data_clinical_patient.txt"
    with pytest.raises(
        ReadError, match=r"Other endpoints: \('PFS_MONTHS', 'PFS_STATUS'\)"
    ) as error:
        read_cohort(*files)
    names = read_cohort(*files, **error.value.options).X.columns.tolist()
    assert names[:3] == ["?|1000", "?|1001", "TTR"]
    assert [names[8], names[-1]] == ["SLC35E2|1008", "SLC35E2|1029"]


def test_tumour_and_normal_samples_are_never_averaged(tmp_path):
    portal_files.write_xena_legacy(tmp_path, TRUTH)
    files = tmp_path / "HiSeqV2.gz", tmp_path / "LUAD_survival.txt"
    with pytest.raises(ReadError, match="60 of type 01, 5 of type 11"):
        read_cohort(*files, time="OS.time", event="OS", id_pattern="^.{12}", combine="mean")


def test_conflicting_gdc_diagnoses_propose_the_primary_disease(tmp_path):
    portal_files.write_gdc(tmp_path, TRUTH, prefixed=True)
    files = tmp_path / "expression.tsv", tmp_path / "clinical.tsv"
    clinical = ["demographic.age_at_index", "diagnoses.ajcc_pathologic_stage"]
    with pytest.raises(ReadError) as error:
        read_cohort(*files, clinical=clinical)
    assert_matches_truth(read_cohort(*files, clinical=clinical, **error.value.options), "gdc")


def test_geo_samples_of_one_patient_are_not_separate_patients(tmp_path):
    portal_files.write_geo(tmp_path, TRUTH, paired=True)
    path = tmp_path / "GSE00000_series_matrix.txt.gz"
    endpoint = {"time": "days before death/censor", "event": "death"}
    with pytest.raises(ReadError, match="several samples of 'LU0', 'LU1', 'LU2'"):
        read_cohort(path, **endpoint)
    assert_matches_truth(read_cohort(path, where="tissue=tumor", **endpoint), "geo")
