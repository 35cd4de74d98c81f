"""One view of a fitted estimator, which sees through pipelines and hyperparameter searches."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from sssuperpca._utils.types import Floats, Name
from sssuperpca._utils.validation import check_vector
from sssuperpca.models.development import Development, get_development
from sssuperpca.models.prepared import Prepared
from sssuperpca.models.protocols import (
    ClinicalModel,
    LinearModel,
    SelectingModel,
    SurvivalCurveModel,
    WrappingModel,
)
from sssuperpca.preprocessing.mismatch import allow_input_mismatch
from sssuperpca.preprocessing.tables import check_clinical_columns
from sssuperpca.study.warning_capture import capture_warnings


def iterate_steps(estimator: Any) -> Iterator[Any]:
    """Yield the steps of nested pipelines in order. A search stands for its best estimator."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps:
            if step not in (None, "passthrough"):
                yield from iterate_steps(step)
    elif hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions"):
        yield from iterate_steps(getattr(estimator, "best_estimator_", estimator.estimator))
    else:
        yield estimator


def get_clinical_columns(model: Any) -> list[Name]:
    *_, final = iterate_steps(model)
    return check_clinical_columns(final.clinical) if isinstance(final, ClinicalModel) else []


class FittedModel:
    """A fitted estimator, split into its `transformers` and its `final` step."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        *self.transformers, self.final = iterate_steps(estimator)
        self.formula = self.final.risk_model_ if isinstance(self.final, LinearModel) else None

    def transform(self, X: Any) -> Any:
        """Return the table that the final step receives."""
        for step in self.transformers:
            X = step.transform(X)
        return X

    def predict_risk(self, X: Any) -> Floats:
        """Return a score that rises with risk, also for a model that predicts time."""
        values = check_vector("The predicted risk", self.estimator.predict(X), len(X))
        # This is the attribute by which scikit-survival's own `score` finds the direction.
        return values if getattr(self.final, "_predict_risk_score", True) else -values

    def predict_survival(self, X: Any, risk: Floats, times: Floats) -> Floats | None:
        """Return patients x times survival probabilities, or None if the model has no curves."""
        if self.formula is not None:
            return self.formula.baseline.compute_survival(risk, times)
        if isinstance(self.final, SurvivalCurveModel):
            return self.final.predict_survival(self.transform(X), times)
        return None

    def predict_feature_score(self, X: Any, clinical: list[Name]) -> Floats:
        """Return the part of a linear model's risk that involves no `clinical` column."""
        formula = self.formula
        assert formula is not None
        return formula.compute_feature_score(formula.inputs.transform(self.transform(X)), clinical)

    def predict_training_risk(self, X_train: Any) -> Floats:
        """As `predict_risk`, for a table that has been checked by the fit itself."""
        with allow_input_mismatch(), capture_warnings():
            return self.predict_risk(X_train)

    @property
    def inner_estimator(self) -> Any:
        """The estimator inside a fitted `Prepared`, or else the final step."""
        is_wrapped = isinstance(self.final, Prepared) and isinstance(self.final, WrappingModel)
        return self.final.estimator_ if is_wrapped else self.final

    @property
    def signature(self) -> FittedModel | None:
        """The signature that an assessment derived from the model."""
        signature = getattr(self.final, "signature_", None)
        return None if signature is None else FittedModel(signature)

    @property
    def development(self) -> Development:
        return get_development(self.final)

    def get_median_risk(self, X_train: Any) -> float:
        if self.formula is not None:
            return self.formula.cut
        return float(np.median(self.predict_risk(X_train)))

    @cached_property
    def selector(self) -> Any:
        """The last step that has stable features, or None."""
        steps = [*self.transformers, self.final]
        return next((step for step in reversed(steps) if isinstance(step, SelectingModel)), None)

    @cached_property
    def selection(self) -> pd.DataFrame | None:
        """The selector's table by feature, under the names of the pipeline's input."""
        table = getattr(self.selector, "selection_", None)
        if not isinstance(table, pd.DataFrame) or "group" not in table:
            return None
        return table.set_axis(pd.Index(self._restore_names(table.index.tolist()), name="feature"))

    @cached_property
    def stable_features(self) -> list[Name] | None:
        if self.selector is None:
            return None
        return self._restore_names(list(self.selector.stable_features_))

    @cached_property
    def grouped_features(self) -> list[Name] | None:
        """The stable features and the other members of their groups."""
        if self.selection is None:
            return self.stable_features
        groups = self.selection["group"]
        return groups.index[groups.isin(groups.loc[self.stable_features])].tolist()

    def _restore_names(self, names: list[Name]) -> list[Name]:
        """A transformer that outputs an array leaves the selector only column indices."""
        steps = [*self.transformers, self.final]
        earlier = steps[: steps.index(self.selector)]
        is_named = all(hasattr(step, "get_feature_names_out") for step in earlier)
        if not (earlier and is_named and hasattr(earlier[0], "feature_names_in_")):
            return names
        columns = None
        for step in earlier:
            columns = step.get_feature_names_out(columns)
        assert columns is not None
        return [name if isinstance(name, str) else str(columns[name]) for name in names]
