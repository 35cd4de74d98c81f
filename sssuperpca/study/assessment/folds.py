"""The out-of-fold predictions of a model, its signature and its references."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from sssuperpca._utils.scaling import standardize_columns
from sssuperpca._utils.types import Floats, Indices, Name, SurvArray
from sssuperpca.models.development import compute_cut_points
from sssuperpca.models.prepared import Prepared
from sssuperpca.models.references import ReferenceModels, fit_reference_models
from sssuperpca.models.signature import SparseSignature
from sssuperpca.preprocessing.mismatch import allow_input_mismatch
from sssuperpca.study.assessment.data import AssessmentData
from sssuperpca.study.assessment.features import list_score_features
from sssuperpca.study.assessment.predictions import (
    FEATURES_ALONE,
    FULL_MODEL,
    NULL_MODEL,
    REFERENCE_LABELS,
    SIGNATURE,
    STABLE_FEATURES,
    HeldOutPredictions,
    Score,
    predict_references,
    predict_without_predictors,
)
from sssuperpca.study.fitted_model import FittedModel
from sssuperpca.study.held_out import Prediction
from sssuperpca.study.scoring import Evaluation, Evaluator
from sssuperpca.study.splits import Split


@dataclass(frozen=True, eq=False)
class FoldOutputs:
    """What is kept of one fold's fit, besides the full model's predictions."""

    scores: dict[str, Score] = field(default_factory=dict)
    predictions: dict[str, Prediction] = field(default_factory=dict)
    references: ReferenceModels | None = None
    short_model_features: list[Name] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class FoldCollector:
    """The evaluator's hook. It derives a signature unless `max_features` is None."""

    clinical: list[Name]
    times: Floats
    group_count: int
    max_features: int | None

    def __call__(
        self, estimator: Any, X_train: pd.DataFrame, y_train: SurvArray, X_test: pd.DataFrame
    ) -> FoldOutputs:
        model = short_model = FittedModel(estimator)
        scores = {FULL_MODEL: self._score_patients(model, X_train, X_test)}
        predictions = {}
        stable = model.stable_features
        if stable and set(stable) <= set(X_train.columns):
            cox = FittedModel(Prepared().fit(X_train[stable], y_train))
            predictions[STABLE_FEATURES] = self._predict_patients(cox, X_test[stable])
        if self.max_features is not None:
            short_model = FittedModel(
                SparseSignature.from_estimator(model.final, X_train, y_train, self.max_features)
            )
            scores[SIGNATURE] = self._score_patients(short_model, X_train, X_test)
            predictions[SIGNATURE] = self._predict_patients(short_model, X_test)
        references = None if model.transformers else model.final.references_
        features = list_score_features(short_model, self.clinical)
        return FoldOutputs(scores, predictions, references, features)

    def _predict_patients(self, model: FittedModel, X: pd.DataFrame) -> Prediction:
        risk = model.predict_risk(X)
        return Prediction(risk, model.predict_survival(X, risk, self.times))

    def _score_patients(
        self, model: FittedModel, X_train: pd.DataFrame, X_test: pd.DataFrame
    ) -> Score:
        """Put the test scores on the scale of the training scores, which folds share."""
        training_risk, risk = model.predict_risk(X_train), model.predict_risk(X_test)
        values = feature_values = _scale_score(training_risk, risk)
        if self.clinical:
            feature_values = _scale_score(
                model.predict_feature_score(X_train, self.clinical),
                model.predict_feature_score(X_test, self.clinical),
            )
        groups = np.searchsorted(compute_cut_points(training_risk, self.group_count), risk)
        return Score(values, feature_values, groups)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Runs a model on `splits`, which are whole repeats of `fold_count` folds."""

    data: AssessmentData
    splits: list[Split]
    fold_count: int
    n_jobs: int | None
    verbose: bool

    def predict_out_of_fold(
        self, model: FittedModel, collector: FoldCollector
    ) -> tuple[HeldOutPredictions, list[Evaluation]]:
        """Refit the model in each fold. A failed fit predicts as if without predictors."""
        evaluator = self._make_evaluator(self.data.X, model.estimator, collector)
        fits = evaluator.run(self.n_jobs, "Cross-validation" if self.verbose else None)
        if all(fit.error for fit in fits):
            raise ValueError(f"The model could not be fitted in any fold. {fits[0].error}")
        selection = model.selection
        has_stable = selection is not None and selection.index.isin(self.data.X.columns).all()
        has_signature = collector.max_features is not None
        feature_fits = self._fit_features_alone(model)
        by_split = []
        for index, (split, fit) in enumerate(zip(self.splits, fits, strict=True)):
            outputs = fit.taken or FoldOutputs()
            null = predict_without_predictors(
                self.data.outcome[split.train], len(split.test), self.data.grid.times
            )
            predictions = {FULL_MODEL: _get_prediction(fit, null)}
            if has_stable:
                predictions[STABLE_FEATURES] = outputs.predictions.get(STABLE_FEATURES, null)
            predictions |= self._predict_references(evaluator, split, outputs.references, null)
            if feature_fits:
                predictions[FEATURES_ALONE] = _get_prediction(feature_fits[index], null)
            if has_signature:
                predictions[SIGNATURE] = outputs.predictions.get(SIGNATURE, null)
            by_split.append(predictions | {NULL_MODEL: null})
        labels = [FULL_MODEL, SIGNATURE] if has_signature else [FULL_MODEL]
        scores = {label: self._join_scores(fits, label) for label in labels}
        starts = range(0, len(self.splits), self.fold_count)
        repeats = [self._join_predictions(by_split, start) for start in starts]
        fold_indices = [
            np.full(len(split.test), index % self.fold_count)
            for index, split in enumerate(self.splits)
        ]
        folds = np.array([self._join_rows(fold_indices, start) for start in starts])
        return HeldOutPredictions(self.data, repeats, scores, collector.group_count, folds), fits

    def _make_evaluator(
        self, X: pd.DataFrame, estimator: Any, hook: FoldCollector | None = None
    ) -> Evaluator:
        grid = self.data.grid
        return Evaluator(
            X,
            self.data.y,
            {FULL_MODEL: _clone_with(estimator, "verbose", False)},
            self.splits,
            tau=grid.tau,
            times=grid.times,
            scores=False,
            hook=hook,
        )

    def _fit_features_alone(self, model: FittedModel) -> list[Evaluation]:
        """Refit the model without its clinical columns; empty if it has none, or needs them."""
        if not (self.data.clinical and self.data.features):
            return []
        estimator = _clone_with(model.estimator, "clinical", None)
        evaluator = self._make_evaluator(self.data.X[self.data.features], estimator)
        fits = evaluator.run(self.n_jobs, "Features alone" if self.verbose else None)
        return [] if all(fit.error for fit in fits) else fits

    def _predict_references(
        self,
        evaluator: Evaluator,
        split: Split,
        references: ReferenceModels | None,
        null: Prediction,
    ) -> dict[str, Prediction]:
        """Use the fold's own reference models, unless they are of another volume or are absent."""
        data = self.data
        if not data.clinical and data.volume is None:
            return {}
        X_train, X_test = evaluator.split_rows(split)
        if references is None or references.volume != data.volume:
            y_train = data.y[split.train]
            references = fit_reference_models(X_train, y_train, data.clinical, data.volume)
        predictions = {REFERENCE_LABELS[key]: null for key in references.models}
        with allow_input_mismatch():
            return predictions | predict_references(references, X_test, data.grid.times)

    def _join_rows(self, by_split: list[Any], start: int = 0) -> Any:
        """Concatenate the arrays of the repeat that begins at split `start`, in row order."""
        repeat = slice(start, start + self.fold_count)
        order: Indices = np.argsort(np.concatenate([split.test for split in self.splits[repeat]]))
        return np.concatenate(by_split[repeat])[order]

    def _join_predictions(
        self, by_split: list[dict[str, Prediction]], start: int
    ) -> dict[str, Prediction]:
        return {
            label: Prediction(
                self._join_rows([own[label].risk for own in by_split], start),
                self._join_rows([own[label].survival for own in by_split], start),
            )
            for label in by_split[0]
        }

    def _join_scores(self, fits: list[Evaluation], label: str) -> Score:
        scores = []
        for split, fit in zip(self.splits[: self.fold_count], fits, strict=False):
            zeros = np.zeros(len(split.test))
            constant = Score(zeros, zeros, zeros.astype(np.intp))
            scores.append(constant if fit.error else fit.taken.scores[label])
        return Score(
            self._join_rows([score.values for score in scores]),
            self._join_rows([score.feature_values for score in scores]),
            self._join_rows([score.groups for score in scores]),
        )


def _clone_with(estimator: Any, parameter: str, value: Any) -> Any:
    """Return an unfitted copy in which `parameter` is `value`, in nested estimators too."""
    model = clone(estimator)
    names = [name for name in model.get_params() if name.rpartition("__")[2] == parameter]
    return model.set_params(**dict.fromkeys(names, value))


def _scale_score(training_score: Floats, test_score: Floats) -> Floats:
    scale = standardize_columns(training_score[:, np.newaxis]).scale[0]
    return (test_score - np.median(training_score)) / (scale or np.inf)


def _get_prediction(fit: Evaluation, null: Prediction) -> Prediction:
    return null if fit.risk is None else Prediction(fit.risk, fit.survival)
