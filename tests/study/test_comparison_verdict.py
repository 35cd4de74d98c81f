"""The verdict of a comparison."""

import pytest

from sssuperpca import compare, study
from sssuperpca.study.comparison_verdict import judge_comparison
from tests.study.data import make_table


def test_comparison_verdict_allows_for_the_number_of_models():
    X, y = make_table(0)
    result = compare(X, y, [f"feature:x{index}" for index in range(4)], 10)
    differences = result.by_split()["feature:x1"] - result.by_split()["feature:x0"]
    expected = study.corrected_interval(differences, study.overlap(result.splits), 1 - 0.05 / 3)
    assert judge_comparison(result).differences["feature:x1"] == pytest.approx(expected)
    assert result.differences()["p_adjusted"][0] == pytest.approx(min(1, 3 * expected.p_value))
