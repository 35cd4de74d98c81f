"""The short model of an assessment, and how often its features recur across folds."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Name, SurvArray
from sssuperpca.core.selection.grouping import CORRELATION_THRESHOLD
from sssuperpca.models.comparators.baselines import Baseline
from sssuperpca.models.signature import SparseSignature
from sssuperpca.study.assessment.data import AssessmentData
from sssuperpca.study.assessment.features import list_score_features
from sssuperpca.study.fitted_model import FittedModel, get_clinical_columns


def attach_signature(model: FittedModel, X: Any, y: SurvArray, max_features: int) -> None:
    """Set `signature_`, except on a signature, a baseline model, a pipeline or without features."""
    vars(model.final).pop("signature_", None)
    has_features = np.shape(X)[1] > len(get_clinical_columns(model.final))
    if has_features and not (
        model.transformers or isinstance(model.final, SparseSignature | Baseline)
    ):
        # The copy keeps the signature's `estimator_` from referring back to the signature.
        dense = copy.copy(model.final)
        model.final.signature_ = SparseSignature.from_estimator(dense, X, y, max_features)


def tabulate_recurrence(
    model: Any, data: AssessmentData, features_by_fold: Sequence[Sequence[Name]]
) -> pd.DataFrame:
    """Return the fraction of folds whose short model has each feature, or a correlated one."""
    names = list_score_features(FittedModel(model), data.clinical)
    candidates = list(dict.fromkeys([*names, *(name for own in features_by_fold for name in own)]))
    correlations = pd.DataFrame(data.read_numbers(candidates), columns=candidates).corr("spearman")
    is_similar = correlations.loc[names].abs() >= CORRELATION_THRESHOLD
    columns = {
        "in_folds": [np.mean([name in own for own in features_by_fold]) for name in names],
        "group_in_folds": np.mean(
            [is_similar[list(own)].any(axis=1) for own in features_by_fold], axis=0
        ),
    }
    return pd.DataFrame(columns, index=pd.Index(names, name="feature"))
