"""Fit a model on the training rows of a split, and measure it on the test rows."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from sssuperpca import metrics
from sssuperpca._utils.parallel import iterate_tasks
from sssuperpca._utils.types import Floats, Mask, Name, SurvArray
from sssuperpca._utils.validation import check_number, check_times, check_vector, convert_to_floats
from sssuperpca.core.survival import curves
from sssuperpca.core.survival.target import SurvivalTarget, check_outcome, check_training_outcome
from sssuperpca.preprocessing.mismatch import allow_input_mismatch
from sssuperpca.preprocessing.tables import Table, convert_table_data
from sssuperpca.study.fitted_model import FittedModel
from sssuperpca.study.held_out import (
    Prediction,
    TimeGrid,
    compute_metrics,
    draw_bootstrap_counts,
)
from sssuperpca.study.splits import Split
from sssuperpca.study.warning_capture import capture_warnings

MEASURES = {
    "uno_c": "Uno's C",
    "brier": "Integrated Brier score",
    "logrank": "Log-rank statistic",
    "logrank_z": "Signed log-rank z",
}
RESAMPLED_MEASURES = ("uno_c", "brier")

type SurvivalFunction = Callable[[Floats], Floats | None]


def measure(
    y: SurvArray, risk: Floats, high: Mask, survival: SurvivalFunction | None, tau: float
) -> dict[str, float]:
    """Compute the metrics of `compare` for one set of predictions.

    The censoring distribution is estimated from `y`.

    Parameters
    ----------
    y : survival outcome
        The test patients' outcomes.
    risk : ndarray of shape (n_patients,)
        The risk scores.
    high : ndarray of bool
        Whether each patient is in the high-risk group.
    survival : callable or None
        Maps times to survival probabilities of shape (n_patients, n_times).
    tau : float
        The horizon. The Brier score is averaged from 0 to `tau`, or to the end of follow-up if
        that comes first.

    Returns
    -------
    dict
        `uno_c`, `brier`, `logrank` and `logrank_z`. The last is positive if the high-risk group
        does worse, and 0 if there is one group. Without a comparable pair by `tau`, all are NaN.
    """
    outcome = check_outcome(y)
    first_event = outcome.time[outcome.event].min(initial=np.inf)
    if first_event > tau or not outcome.has_comparable_pair():
        return dict.fromkeys(MEASURES, np.nan)
    resampled = score_resamples(outcome, np.ones((1, len(outcome))), risk, survival, tau)
    has_two_groups = len(set(high[outcome.time >= first_event])) == 2
    z = metrics.logrank(y, high).z if has_two_groups else 0.0
    scores = {name: float(values[0]) for name, values in resampled.items()}
    return scores | {"logrank": z * z, "logrank_z": z}


def score_resamples(
    outcome: SurvivalTarget,
    counts: Floats,
    risk: Floats,
    survival: SurvivalFunction | None,
    tau: float,
) -> dict[str, Floats]:
    """Return each of RESAMPLED_MEASURES for each row of `counts`."""
    grid = TimeGrid(tau, min(tau, outcome.time.max()))
    probabilities = survival(grid.times) if survival is not None and grid.end > 0 else None
    if probabilities is not None:
        probabilities = _check_survival(probabilities, (len(outcome), len(grid.times)))
    prediction = Prediction(check_vector("risk", risk, len(outcome)), probabilities)
    (fields,) = compute_metrics(
        outcome, counts, {"": prediction}, grid, RESAMPLED_MEASURES
    ).values()
    return {"uno_c": fields["uno_c"], "brier": fields["integrated_brier"]}


def _check_survival(values: ArrayLike, shape: tuple[int, int]) -> Floats:
    survival = convert_to_floats("survival", values)
    if survival.shape != shape or not ((survival >= 0) & (survival <= 1)).all():
        raise ValueError(f"survival must be probabilities of shape {shape}: patients x times.")
    return survival


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The result of one model on one split.

    Attributes
    ----------
    model : str
        The model's label.
    scores : dict
        The metrics, as from `measure`. They are NaN if the fit failed.
    error : str or None
        The type and message of the exception, if the fit failed.
    warnings : list of str
        The messages of the warnings that were raised.
    stable : list or None
        The stable features, if the model selects any.
    risk, high : ndarray or None
        Each test patient's risk score, and whether it is above the median training risk.
    """

    model: str
    split: int
    """The split's index in the list of splits."""
    scores: dict[str, float] = field(default_factory=lambda: dict.fromkeys(MEASURES, np.nan))
    seconds: float = np.nan
    """How long the fit took."""
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    stable: list[Name] | None = None
    grouped: list[Name] | None = None
    """The stable features and the other members of their groups."""
    risk: Floats | None = None
    high: Mask | None = None
    survival: Floats | None = None
    """Test patients x the evaluator's `times`."""
    resampled: dict[str, Floats] | None = None
    """Uno's C and the Brier score of the test patients, and then of their bootstrap resamples."""
    taken: Any = None
    """What the evaluator's `hook` returned."""


class Evaluator:
    """The cross-validation engine. Nothing is learned from the test rows of a split.

    Parameters
    ----------
    X : data frame or array of shape (n_patients, n_columns)
        The table.
    y : survival outcome
        From `Surv`.
    models : dict
        Unfitted estimators, by label. Each fit is of a copy, in which every `random_state` that is
        None gets the split's seed.
    splits : sequence of Split
        The splits.
    tau : float, optional
        The horizon of the metrics; by default `metrics.horizon(y)`.
    predictions : bool, default=True
        Whether to keep each test patient's risk, group, and survival at `times`.
    times : array-like, optional
        The times of the survival probabilities to keep.
    scores : bool, default=True
        Whether to compute the metrics.
    bootstrap : bool, default=False
        Whether to also score bootstrap resamples of the test patients, the same for every model.
    hook : callable, optional
        Called as `hook(fitted_model, X_train, y_train, X_test)`. Its result is kept as `taken`.
    """

    def __init__(
        self,
        X: Any,
        y: SurvArray,
        models: Mapping[str, Any],
        splits: Sequence[Split],
        *,
        tau: float | None = None,
        predictions: bool = True,
        times: ArrayLike | None = None,
        scores: bool = True,
        bootstrap: bool = False,
        hook: Callable[[Any, Any, SurvArray, Any], Any] | None = None,
    ) -> None:
        outcome = check_training_outcome(y, X)
        self.X = _consolidate_frame(X)
        if any(len(split.train) + len(split.test) > len(outcome) for split in splits):
            raise ValueError(f"The splits have more rows than the {len(outcome):,} of X.")
        if times is not None and not predictions:
            raise ValueError("`times` needs `predictions=True`.")
        self.y = outcome.to_array()
        self.models = dict(models)
        self.splits = list(splits)
        self.tau = _check_tau(tau, outcome)
        self.times = None if times is None else check_times(times)
        self.predictions = predictions
        self.hook = hook
        self.scores = scores
        self.bootstrap = bootstrap
        self._categorical_positions = _find_categorical_columns(self.X)

    def tasks(self) -> list[tuple[str, int]]:
        """List the fits to run.

        Returns
        -------
        list of tuple
            Each (label, split index), split by split.
        """
        return [(label, k) for k in range(len(self.splits)) for label in self.models]

    def run(self, n_jobs: int | None = -1, progress: str | None = None) -> list[Evaluation]:
        """Evaluate every model on every split.

        Parameters
        ----------
        n_jobs : int or None, default=-1
            The split_index of workers; -1 uses all cores.
        progress : str, optional
            The label of a progress bar. By default there is none.

        Returns
        -------
        list of Evaluation
            In the order of `tasks`.
        """
        return list(iterate_tasks(self, self.tasks(), n_jobs, progress))

    def __call__(self, task: tuple[str, int]) -> Evaluation:
        label, split_index = task
        try:
            # The test rows come from the training table, so a mismatch can only be sampling noise.
            with capture_warnings() as warnings, allow_input_mismatch():
                fields = self._evaluate_split(self.models[label], self.splits[split_index])
        except CancelledError, MemoryError:
            raise
        except Exception as error:
            return Evaluation(label, split_index, error=f"{type(error).__name__}: {error}")
        return Evaluation(label, split_index, warnings=warnings, **fields)

    def _evaluate_split(self, estimator: Any, split: Split) -> dict[str, Any]:
        X_train, X_test = self.split_rows(split)
        y_train, y_test = self.y[split.train], self.y[split.test]
        estimator = clone_with_default(estimator, "random_state", None, split.seed)
        start = perf_counter()
        estimator.fit(X_train, y_train)
        fields: dict[str, Any] = {"seconds": perf_counter() - start}
        model = FittedModel(estimator)
        fields |= {"stable": model.stable_features, "grouped": model.grouped_features}
        risk = model.predict_risk(X_test)
        high = risk > model.get_median_risk(X_train)
        survival = partial(model.predict_survival, X_test, risk)
        if self.scores:
            fields["scores"] = measure(y_test, risk, high, survival, self.tau)
        if self.bootstrap and not np.isnan(fields["scores"]["uno_c"]):
            counts = draw_bootstrap_counts(len(risk), split.seed)
            outcome = check_outcome(y_test)
            fields["resampled"] = score_resamples(outcome, counts, risk, survival, self.tau)
        if self.predictions:
            fields |= {"risk": risk, "high": high}
        if self.times is not None:
            fields["survival"] = survival(self.times)
        if self.hook is not None:
            fields["taken"] = self.hook(estimator, X_train, y_train, X_test)
        return fields

    def split_rows(self, split: Split) -> tuple[Any, Any]:
        """Select the training and test rows of `X`.

        Parameters
        ----------
        split : Split
            The split.

        Returns
        -------
        X_train, X_test : data frame or array
            A category that no training row has is missing in `X_test`.
        """
        train, test = (self.X.take(rows, axis=0) for rows in (split.train, split.test))
        # A category too rare to be among the training rows is a missing value to the model.
        for position in self._categorical_positions:
            labels = test.iloc[:, position]
            known = labels.isin(train.iloc[:, position])
            if not known.all():
                test.isetitem(position, labels.where(known))
        return train, test


def _consolidate_frame(X: Any) -> Any:
    data = convert_table_data(X)
    # A copy joins the columns into blocks; read from a file, each is a block of its own.
    return data.copy() if isinstance(data, pd.DataFrame) else data


def _find_categorical_columns(X: Any) -> list[int]:
    if not isinstance(X, pd.DataFrame):
        return []
    table = Table(X)
    others = (k for k, dtype in enumerate(X.dtypes) if dtype.kind not in "biuf")
    return [k for k in others if table.is_categorical(k)]


def _check_tau(tau: float | None, outcome: SurvivalTarget) -> float:
    if tau is None:
        return curves.compute_horizon(outcome)
    return check_number("tau", tau, outcome.time[outcome.event].min(), outcome.time.max())


def clone_with_default(estimator: Any, parameter: str, unset: int | None, value: Any) -> Any:
    """Return a copy in which `parameter` is `value` wherever it was `unset`, also if nested."""
    model = clone(estimator, safe=False)
    if hasattr(model, "get_params"):
        for name, own in model.get_params().items():
            if name.rpartition("__")[2] == parameter and own == unset:
                model.set_params(**{name: value})
    return model
