"""Statistics of a model's inputs: stability, correlation with volume, imputation and shift."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sssuperpca._utils.scaling import invert_nonzero, standardize_columns
from sssuperpca._utils.types import Floats, Name
from sssuperpca.preprocessing.tables import Table
from sssuperpca.study.assessment.data import AssessmentData
from sssuperpca.study.fitted_model import FittedModel

MAX_MEAN_SHIFT = 0.5
MAX_SD_RATIO = 2.0
HEAVY_MISSING_FRACTION = 0.1
MIN_EFFECT_FRACTION = 0.05
"""Of the largest effect per standard deviation: a feature below it hardly shapes the score."""


def rank_score_columns(model: FittedModel) -> pd.Series:
    """Return the largest effect per standard deviation of each column in use, largest first."""
    formula = model.final.risk_model_
    effects = formula.compute_term_effects()
    order = np.argsort(-effects, kind="stable")
    largest: dict[Name, float] = {}
    for term, effect in zip(formula.terms[order].tolist(), effects[order], strict=True):
        for variable in term:
            if variable >= 0:
                largest.setdefault(formula.inputs.columns[variable], effect)
    return pd.Series(largest, dtype=np.float64)


def list_score_features(model: FittedModel, clinical: Sequence[Name]) -> list[Name]:
    """Return the features in the score, the largest effect per standard deviation first."""
    return [name for name in rank_score_columns(model).index.tolist() if name not in clinical]


def correlate_with_volume(data: AssessmentData, values: Floats) -> Floats:
    """Return Spearman's correlation of each column, over the patients who have both values."""
    if data.volume is None:
        return np.full(values.shape[1], np.nan)
    volume = data.volumes[:, np.newaxis]
    missing = np.isnan(values) | np.isnan(volume)
    ranks = (pd.DataFrame(np.where(missing, np.nan, side)).rank() for side in (values, volume))
    x, v = ((side - side.mean()).fillna(0).to_numpy() for side in ranks)
    norm = np.sqrt((x * x).sum(axis=0) * (v * v).sum(axis=0))
    return (x * v).sum(axis=0) / np.where(norm > 0, norm, np.nan)


def correlate_features_with_volume(data: AssessmentData, names: Sequence[Name]) -> Floats:
    """As `correlate_with_volume`, with NaN for a feature that a pipeline derived."""
    is_present = pd.Index(names).isin(data.X.columns)
    correlations = np.full(len(names), np.nan)
    if is_present.any() and data.volume is not None:
        values = data.read_numbers(pd.Index(names)[is_present].tolist())
        correlations[is_present] = correlate_with_volume(data, values)
    return correlations


def tabulate_stable_features(
    model: FittedModel, data: AssessmentData, grouped_by_fold: Sequence[Sequence[Name]]
) -> pd.DataFrame | None:
    selection, names = model.selection, model.stable_features
    if selection is None or names is None:
        return None
    table = selection.loc[names, ["group", "frequency", "group_frequency"]]
    fold_counts = Counter(name for grouped in grouped_by_fold for name in grouped)
    table = table.assign(
        group_size=table["group"].map(selection["group"].value_counts()),
        stable_in_folds=[fold_counts[name] / len(grouped_by_fold) for name in names],
    )
    if data.volume is not None:
        table["volume_correlation"] = correlate_features_with_volume(data, names)
    return table


def find_often_missing(model: FittedModel, data: AssessmentData) -> dict[Name, float]:
    """Return the missing fraction of each clinical or influential column where it is large."""
    effects = rank_score_columns(model)
    influential = effects.index[effects >= MIN_EFFECT_FRACTION * effects.max()].tolist()
    if model.transformers:
        influential = [name for name in influential if isinstance(name, str)]
    table = Table(data.X, has_text=True)
    columns = data.X.columns.intersection([*data.clinical, *influential]).tolist()
    fractions = data.X[columns].isna().mean().to_dict()
    for name in data.clinical:
        position = int(table.locate_columns([name], "clinical columns")[0])
        if table.is_categorical(position):
            fractions[name] = float(table.read_categories(position).isna().mean())
    ranked = sorted(fractions.items(), key=lambda item: -item[1])
    return {name: fraction for name, fraction in ranked if fraction >= HEAVY_MISSING_FRACTION}


def tabulate_shift(model: FittedModel, data: AssessmentData) -> pd.DataFrame:
    """Describe each variable in a new cohort, imputed and clipped; the most shifted first."""
    formula = model.final.risk_model_
    raw = formula.inputs.read_raw_values(model.transform(data.X))
    values, is_known = formula.inputs.impute_and_clip(raw), np.isfinite(raw)
    new, unit = standardize_columns(values), invert_nonzero(formula.scale)
    shift = (new.center - formula.center) * unit
    ratio = new.scale * unit
    is_shifted = (abs(shift) > MAX_MEAN_SHIFT) | (ratio > MAX_SD_RATIO) | (ratio < 1 / MAX_SD_RATIO)
    columns = {
        "training_mean": formula.center,
        "training_sd": formula.scale,
        "mean": new.center,
        "sd": new.scale,
        "mean_shift": shift,
        "sd_ratio": ratio,
        "clipped": (is_known & (values != raw)).mean(axis=0),
        "missing": 1 - is_known.mean(axis=0),
        "shifted": is_shifted,
    }
    table = pd.DataFrame(columns, pd.Index(formula.inputs.names, name="variable"))
    return table.iloc[np.lexsort((-abs(shift), ~is_shifted))]
