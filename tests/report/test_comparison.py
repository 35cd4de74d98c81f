"""The report of a comparison."""

import pandas as pd
import pytest

import sssuperpca
from sssuperpca import compare, report
from sssuperpca.models.prepared import Prepared
from tests.report.data import CLINICAL, make_patients, make_selector


def test_verdict_follows_paired_intervals(tmp_path):
    X, y = make_patients(0, p=5)
    models = {"<b>all</b>": Prepared(clinical=CLINICAL), "$none$": "kaplan-meier"}
    study = compare(X, y, models, 6, reference="$none$", n_jobs=1)
    result = report.of_comparison(study)
    assert result.verdict.startswith("Better than $none$: <b>all</b>.")
    pd.testing.assert_frame_equal(result.tables["scores"], study.scores)
    assert "<b>" not in result.write(tmp_path).read_text("utf-8")
    with pytest.raises(ValueError, match="`result` must come from"):
        report.of_comparison(study.scores)


def test_only_scored_models_are_judged():
    X, y = make_patients(0)
    X, centres = X.iloc[:, :30], ["a", "b"] * 75
    with pytest.warns(sssuperpca.FitWarning, match="failed"):
        result = compare(X, y, {"broken": make_selector(cutoff=7), "works": make_selector()}, 3)
    page = report.of_comparison(result, by_centre=(X, y, centres))
    assert result.reference == "works"
    assert "Not assessed, for want of scored splits: broken" in str(page.verdict).replace("\n", " ")
    assert {"survival_by_centre", "feature_by_centre_1", "densities_brier"} <= set(page.figures)
    assert "n_pairs" in set(page.tables["settings"]["name"])
    assert "Too few" in report.of_comparison(compare(X, y, ["ridge"], 1)).verdict
