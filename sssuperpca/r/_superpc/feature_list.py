"""Port of `superpc.listfeatures`."""

from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats, Indices
from sssuperpca._utils.validation import check_integer
from sssuperpca.r._superpc.data import (
    Data,
    check_result,
    get_entry,
)
from sssuperpca.r._superpc.reduction import (
    SuperpcReduced,
    SuperpcReducedCV,
)
from sssuperpca.r._superpc.training import (
    SuperpcFit,
)


def superpc_listfeatures(
    data: Data,
    train_obj: SuperpcFit,
    fit_red: SuperpcReduced,
    fitred_cv: SuperpcReducedCV | None = None,
    num_features: int | None = None,
    component_number: int = 1,
) -> pd.DataFrame:
    """List the retained features in descending order of absolute importance.

    Parameters
    ----------
    data : dict
        Training data. Names are taken from "featurenames", or else from the index of "x".
    train_obj : SuperpcFit
        A result of `superpc_train`.
    fit_red : SuperpcReduced
        A result of `superpc_predict_red`.
    fitred_cv : SuperpcReducedCV, optional
        A result of `superpc_predict_red_cv`.
    num_features : int, optional
        Number of features to list. The default is all retained features.
    component_number : int, default=1
        Component whose importance is used, counted from 1.

    Returns
    -------
    DataFrame
        "Importance-score" and "Raw-score", rounded to three decimals as in R, and "Name", indexed
        by row of "x". With `fitred_cv`, also "median-rank-in-CV" and "prop-selected-in-CV".
    """
    scores = check_result("train_obj", train_obj, SuperpcFit, "superpc_train").feature_scores
    check_result("fit_red", fit_red, SuperpcReduced, "superpc_predict_red")
    component = check_integer("component_number", component_number, 1, fit_red.n_components) - 1
    importance = fit_red.import_[:, component]
    names = _get_feature_names(data)
    if not len(scores) == len(importance) == len(names):
        raise ValueError("data, train_obj and fit_red must have the same number of features.")
    kept = np.flatnonzero(importance)
    n_listed = (
        None if num_features is None else check_integer("num_features", num_features, 1, len(kept))
    )
    listed_indices = kept[np.argsort(-np.abs(importance[kept]), kind="stable")][:n_listed]
    columns = {
        "Importance-score": importance[listed_indices].round(3),
        "Raw-score": scores[listed_indices].round(3),
        "Name": [names[row] for row in listed_indices.tolist()],
    }
    if fitred_cv is not None:
        check_result("fitred_cv", fitred_cv, SuperpcReducedCV, "superpc_predict_red_cv")
        if fitred_cv.import_cv.shape[::2] != fit_red.import_.shape:
            raise ValueError("fitred_cv was made from another result than fit_red.")
        by_fold = np.abs(fitred_cv.import_cv[:, :, component].T, order="C")
        ranks = [
            _rank_descending(importance_values, listed_indices) for importance_values in by_fold
        ]
        columns["median-rank-in-CV"] = np.median(ranks, axis=0)
        columns["prop-selected-in-CV"] = (by_fold[:, listed_indices] > 0).mean(axis=0)
    return pd.DataFrame(columns, index=listed_indices)


def _get_feature_names(data: Data) -> list[Any]:
    x = get_entry("data", data, "x")
    names = data.get("featurenames")
    if names is None:
        names = x.index if isinstance(x, pd.DataFrame) else range(len(x))
    return names.tolist() if hasattr(names, "tolist") else list(names)


def _rank_descending(importance_values: Floats, listed_indices: Indices) -> Floats:
    """Return ranks from 1 for the largest value; ties get their mean rank."""
    sorted_values = np.sort(importance_values)
    n_smaller = np.searchsorted(sorted_values, importance_values[listed_indices])
    return (
        len(sorted_values)
        - (
            n_smaller
            + np.searchsorted(sorted_values, importance_values[listed_indices], side="right")
            - 1
        )
        / 2
    )
