"""Cox models of the clinical columns and tumour volume, which a model is compared with."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sssuperpca._utils.types import Floats, Name
from sssuperpca.core.cox.baselines import Baseline
from sssuperpca.core.cox.regression import fit_adjusted_cox
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.preprocessing.guards import check_units
from sssuperpca.preprocessing.inputs import prepare_training_data
from sssuperpca.preprocessing.mismatch import is_mismatch_allowed
from sssuperpca.preprocessing.profiles import compute_profile, sample_rows
from sssuperpca.preprocessing.tables import (
    Table,
    check_clinical_columns,
    convert_to_table,
    normalize_name,
)

CLINICAL = "clinical"
VOLUME = "volume"
CLINICAL_AND_VOLUME = "clinical_and_volume"
_UNIT_PATTERN = r"([\W_]*(in[\W_])?(ml|cc|ccm|[cm]m\W?3|vx|voxels?)[\W_]*)?"
# PyRadiomics, LIFEx, MIRP and plain names, in order of preference. R replaces punctuation by dots.
VOLUME_PATTERNS = (
    rf"(.*[\W_])?shape[\W_]MeshVolume{_UNIT_PATTERN}",
    rf"(.*[\W_])?shape[\W_](Voxel)?Volume( ?\(.*\)|{_UNIT_PATTERN})",
    rf"(.*[\W_])?morph(ological)?[\W_](Approximate)?Volume( ?[(\[].*|\.IBSI.*|{_UNIT_PATTERN})",
    rf"((tumou?r|lesion|gtv|roi|mesh|voxel)[\W_]?)?volume{_UNIT_PATTERN}",
)


@dataclass(frozen=True, eq=False)
class ReferencePrediction:
    """One reference model's linear predictor for new patients, and its baseline."""

    risk: Floats
    baseline: Baseline


@dataclass(frozen=True, eq=False)
class ReferenceModels:
    """The reference models that were fitted to a model's training rows.

    Attributes
    ----------
    clinical : list of columns
        The clinical columns.
    volume : column or None
        The column of tumour volume.
    log_volume : bool
        Whether the volume models take the logarithm of `volume`.
    models : dict
        Risk models under those of "clinical", "volume" and "clinical_and_volume" that apply.
    """

    clinical: list[Name] = field(default_factory=list)
    volume: Name | None = None
    log_volume: bool = False
    models: dict[str, RiskModel] = field(default_factory=dict)

    def get_required_columns(self, key: str) -> dict[Name, list[str]]:
        """Return the columns that the model `key` uses, each with its levels (none if numeric)."""
        inputs = self.models[key].inputs
        return {column: inputs.levels.get(column, []) for column in inputs.columns}

    def predict(self, X: Any) -> dict[str, ReferencePrediction]:
        """Predict with each model whose columns are all in X and not entirely missing.

        Parameters
        ----------
        X : data frame or array
            The raw table: the logarithm of the volume is taken here.

        Returns
        -------
        dict of ReferencePrediction
            The predictions, under the keys of `models`.
        """
        table = convert_to_table(X, has_text=True)
        required = self.clinical if self.volume is None else [*self.clinical, self.volume]
        columns = [name for name in dict.fromkeys(required) if name in table.names]
        selected = table.select_columns(columns)
        available = {name for k, name in enumerate(columns) if selected.get_column(k).notna().any()}
        predictions = {}
        for key, model in self.models.items():
            if not available.issuperset(model.inputs.columns):
                continue
            risk = self._predict_risk(key, selected) if len(model.coef) else np.zeros(table.n_rows)
            predictions[key] = ReferencePrediction(risk, model.baseline)
        return predictions

    def _predict_risk(self, key: str, table: Table) -> Floats:
        model = self.models[key]
        raw = model.inputs.read_raw_values(table)
        if not is_mismatch_allowed():
            check_units(raw, model.inputs, model.profile)
        if key != CLINICAL and self.log_volume and self.volume in model.inputs.columns:
            raw = model.inputs.read_raw_values(_log_transform_column(table, self.volume))
        return model.compute_risk(model.inputs.impute_and_clip(raw))


def fit_reference_models(
    X: Any, y: Any, clinical: Sequence[Name] | None = None, volume: Name | None = None
) -> ReferenceModels:
    """Fit Cox models of the clinical columns, of the volume, and of both.

    Parameters
    ----------
    X : data frame or array
        The training table.
    y : survival outcome
        The training outcomes.
    clinical : list of columns, optional
        The clinical columns.
    volume : column, optional
        It enters on the log scale if all its values are positive. See `find_volume`.

    Returns
    -------
    ReferenceModels
        The models that apply.
    """
    clinical = check_clinical_columns(clinical)
    if not clinical and volume is None:
        return ReferenceModels()
    table = convert_to_table(X, has_text=True)
    outcome = table.check_outcome(y)
    models = {}
    if clinical:
        models[CLINICAL] = _fit_cox_model(table.select_columns(clinical), outcome, clinical)
    if volume is None:
        return ReferenceModels(clinical, models=models)
    volume = normalize_name(volume)
    volume_table = table.select_columns([volume])
    volumes = _read_column(volume_table, volume)
    log_volume = not (volumes[np.isfinite(volumes)] <= 0).any()
    log_column = volume if log_volume else None
    models[VOLUME] = _fit_cox_model(volume_table, outcome, [], log_column)
    columns = list(dict.fromkeys([*clinical, volume]))
    if len(columns) > 1:
        combined = table.select_columns(columns)
        models[CLINICAL_AND_VOLUME] = _fit_cox_model(combined, outcome, clinical, log_column)
    return ReferenceModels(clinical, volume, log_volume, models)


def find_volume(X: Any) -> Name | None:
    """Return the first varying numeric column that has a usual name for tumour volume.

    Parameters
    ----------
    X : data frame or array
        The table to search.

    Returns
    -------
    str or None
        The column name, or None if there is no such column.
    """
    table = convert_to_table(X, has_text=True)
    if not table.named:
        return None
    # NFKC turns superscripts and unit ligatures into plain characters.
    candidates = {
        name: unicodedata.normalize("NFKC", name).strip()
        for name in table.names
        if isinstance(name, str) and "volume" in name.lower()
    }
    for pattern in VOLUME_PATTERNS:
        for name, normalized in candidates.items():
            if re.fullmatch(pattern, normalized, re.IGNORECASE) and table.names.count(name) == 1:
                column = table.get_column(table.names.index(name))
                if column.dtype.kind in "iuf" and column.nunique() > 1:
                    return name
    return None


def _fit_cox_model(
    table: Table,
    outcome: SurvivalTarget,
    clinical: list[Name],
    log_column: Name | None = None,
) -> RiskModel:
    """Fit to the logarithm of `log_column`. The profile stays on the raw scale, to check units."""
    transformed = table if log_column is None else _log_transform_column(table, log_column)
    training = prepare_training_data(transformed, outcome, impute=True, clinical=clinical)
    variable_count = len(training.inputs)
    if not variable_count:
        return RiskModel.build(training, np.zeros(0), np.zeros(0))
    fit = fit_adjusted_cox(training.X, RiskSets(outcome), variable_count)
    model = RiskModel.build(training, fit.coef, fit.center)
    if log_column not in model.inputs.columns:
        return model
    raw = sample_rows(model.inputs.read_raw_values(table))
    return replace(model, profile=compute_profile(np.where(np.isfinite(raw), raw, np.nan)))


def _read_column(table: Table, name: Any) -> Floats:
    return table.read_numbers(table.locate_columns([name], "columns"))[:, 0]


def _log_transform_column(table: Table, name: Any) -> Table:
    """Return a copy with the logarithm of one column; values that are not positive are missing."""
    values = _read_column(table, name)
    return table.select_columns(table.names, {name: np.log(np.where(values > 0, values, np.nan))})
