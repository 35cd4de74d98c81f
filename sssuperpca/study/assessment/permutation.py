"""The permutation tests of an assessment: what the features add to what is already known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sssuperpca._utils.types import Name
from sssuperpca.models.comparators.baselines import Baseline
from sssuperpca.models.permutation import (
    PermutationTestResult,
    prepare_test_data,
    run_prepared_test,
)
from sssuperpca.study.assessment.data import AssessmentData
from sssuperpca.study.assessment.features import list_score_features
from sssuperpca.study.fitted_model import FittedModel
from sssuperpca.study.intervals import MIN_EVENTS

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True, eq=False)
class PermutationTests:
    """`features` adjusts for the clinical columns, and `beyond_volume` for the volume as well."""

    features: PermutationTestResult
    beyond_volume: PermutationTestResult | None
    permutation_count: int

    def tabulate_features(
        self, selection: pd.DataFrame | None, short_model_features: Sequence[Name]
    ) -> pd.DataFrame:
        """Return each feature's test, beside its selection frequency if the model has one."""
        table = self.features.table.rename_axis("feature")
        table = table.assign(
            non_redundant=table.index.isin(self.features.selected_features),
            in_signature=table.index.isin(short_model_features),
        )
        if selection is not None and selection.index.isin(table.index).all():
            table = table.join(selection[["frequency", "group_frequency", "stable"]])
        return table.sort_values("z", key=abs, ascending=False, kind="stable")


def run_permutation_tests(
    model: FittedModel, data: AssessmentData, permutation_count: int, seed: int, n_jobs: int | None
) -> PermutationTests | None:
    """Test the features that the model could use; None without any, or with too few events."""
    features = data.features
    if isinstance(model.final, Baseline):
        features = list_score_features(model, data.clinical)
    elif model.transformers:
        features = [name for name in features if data.X[name].dtype.kind in "biuf"]
    if not features or data.outcome.n_events < MIN_EVENTS:
        return None
    options: dict[str, Any] = {
        "n_permutations": permutation_count,
        "random_state": seed,
        "n_jobs": n_jobs,
    }
    table = data.X[[*features, *data.clinical]]
    result = run_prepared_test(prepare_test_data(table, data.y, data.clinical), **options)
    others = [name for name in features if name != data.volume]
    if data.volume is None or not others:
        return PermutationTests(result, None, permutation_count)
    table = pd.concat([data.X[others], data.covariates], axis=1)
    covariates = data.covariates.columns.tolist()
    beyond_volume = run_prepared_test(
        prepare_test_data(table, data.y, covariates), select=False, **options
    )
    return PermutationTests(result, beyond_volume, permutation_count)
