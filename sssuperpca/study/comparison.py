"""What `compare` returns: the scores of every split, and the tables drawn from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats, Name, Seed
from sssuperpca._utils.validation import check_choice
from sssuperpca.models.summary import Summary
from sssuperpca.study.centres import combine_centres
from sssuperpca.study.checkpoint import RESULT_INDEPENDENT_PARAMETERS
from sssuperpca.study.comparison_summary import summarize_comparison
from sssuperpca.study.intervals import (
    MIN_EVENTS,
    Estimate,
    Interval,
    corrected_interval,
    estimate_from_bootstrap,
)
from sssuperpca.study.scoring import MEASURES, RESAMPLED_MEASURES, Evaluation, Evaluator
from sssuperpca.study.splits import Split, overlap

OMITTED_PARAMETERS = (*RESULT_INDEPENDENT_PARAMETERS, "estimator")
METRIC_RANGES = {"uno_c": (0, 1), "brier": (0, 1), "logrank": (0, None), "logrank_z": (None, None)}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. It prints as its summary, and renders in a notebook.

    Attributes
    ----------
    scores : DataFrame, one row per model and split
        `model`, `split`, `uno_c`, `brier` (integrated), `logrank`, `logrank_z` (positive if the
        high-risk group does worse), `n_stable`, `seconds` (of the fit), `error` and `warning`.
    stability : DataFrame, one row per model and feature that was ever stable
        `frequency` is the fraction of the model's fits in which the feature was stable, and
        `group_frequency` the fraction in which it belonged to a stable group.
    splits : list of Split
        The splits.
    design : str
        A description of the splits.
    tau : float
        The horizon.
    settings : dict
        Each model's parameters.
    """

    measures: ClassVar[dict[str, str]] = MEASURES

    scores: pd.DataFrame
    stability: pd.DataFrame
    splits: list[Split]
    design: str
    tau: float
    reference: str
    n_patients: int
    n_events: int
    n_features: int
    clinical: list[Name]
    seed: int | None
    settings: dict[str, dict[str, Any]]
    test_event_counts: list[int]
    """For each split, the test patients' events up to the horizon."""
    n_folds: int | None = None
    resampled: dict[str, list[dict[str, Floats] | None]] | None = None
    """When centres are left out, each model's bootstrap values in each centre."""

    @classmethod
    def collect(
        cls,
        study: Evaluator,
        evaluations: Sequence[Evaluation],
        design: str,
        clinical: Sequence[Name] | None = None,
        reference: str | None = None,
        seed: Seed = None,
        n_folds: int | None = None,
    ) -> Comparison:
        """Build the tables from an evaluator's results.

        Parameters
        ----------
        study : Evaluator
            The evaluator.
        evaluations : sequence of Evaluation
            Its results.
        design : str
            A description of the splits.
        clinical : list of columns, optional
            The clinical columns.
        reference : str, optional
            The label of the reference model; by default the first model with a successful fit.
        seed : int, optional
            The seed to record.
        n_folds : int, optional
            The number of folds, if the splits are repeated k-fold.

        Returns
        -------
        Comparison
            The result.
        """
        by_model: dict[str, list[Evaluation]] = {label: [] for label in study.models}
        for evaluation in evaluations:
            by_model[evaluation.model].append(evaluation)
        columns = [] if clinical is None else list(clinical)
        fitted = (label for label, own in by_model.items() if not all(e.error for e in own))
        is_counted = study.y["event"] & (study.y["time"] <= study.tau)
        resampled = {label: [e.resampled for e in own] for label, own in by_model.items()}
        return cls(
            scores=pd.DataFrame(
                _make_score_row(e, study.splits) for own in by_model.values() for e in own
            ),
            stability=_tabulate_stability(by_model),
            splits=study.splits,
            design=design,
            tau=study.tau,
            reference=next(fitted, next(iter(study.models))) if reference is None else reference,
            n_patients=len(study.y),
            n_events=int(study.y["event"].sum()),
            n_features=study.X.shape[1] - len(columns),
            clinical=columns,
            seed=int(seed) if isinstance(seed, Integral) else None,
            settings={label: get_model_settings(model) for label, model in study.models.items()},
            test_event_counts=[int(is_counted[split.test].sum()) for split in study.splits],
            n_folds=n_folds,
            resampled=resampled if study.bootstrap else None,
        )

    @property
    def models(self) -> list[str]:
        """The labels, in the order given."""
        return self.scores["model"].unique().tolist()

    @property
    def failures(self) -> pd.DataFrame:
        """The `model`, `split` and `error` of each fit that failed."""
        return self.scores.loc[self.scores["error"].notna(), ["model", "split", "error"]]

    def by_split(self, measure: str = "uno_c") -> pd.DataFrame:
        """Tabulate one metric by split and model.

        Parameters
        ----------
        measure : {"uno_c", "brier", "logrank", "logrank_z", "n_stable", "seconds"}
            The column of `scores`.

        Returns
        -------
        DataFrame of shape (n_splits, n_models)
            The values.
        """
        check_choice("measure", measure, [*MEASURES, "n_stable", "seconds"])
        return self.scores.pivot(index="split", columns="model", values=measure)[self.models]

    @property
    def means(self) -> pd.DataFrame:
        """By `model` and `measure`: the `mean` over `n` splits, and its 95% limits."""
        parts = []
        for measure in MEASURES:
            part = self._tabulate_intervals(measure, None).drop(columns="p_value")
            part[["lower", "upper"]] = part[["lower", "upper"]].clip(*METRIC_RANGES[measure])
            parts.append(part)
        return pd.concat(parts, ignore_index=True)

    def differences(self, reference: str | None = None) -> pd.DataFrame:
        """Estimate each model's paired difference from the reference on the same splits.

        Parameters
        ----------
        reference : str, optional
            The label of the reference model; by default `self.reference`.

        Returns
        -------
        DataFrame
            The columns of `means`, with `p_value` for one model, and `p_adjusted` for the number
            of models (Bonferroni).
        """
        base = self.reference if reference is None else reference
        check_choice("reference", base, self.models)
        parts = [self._tabulate_intervals(measure, base) for measure in MEASURES]
        table = pd.concat(parts, ignore_index=True)
        adjusted = table["p_value"].astype(float) * (len(self.models) - 1)
        return table.assign(p_adjusted=adjusted.clip(upper=1))

    def estimate_mean(
        self, model: str, measure: str = "uno_c", reference: str | None = None, level: float = 0.95
    ) -> Interval:
        """Estimate a model's mean score, or its paired difference from `reference`.

        Parameters
        ----------
        model : str
            The model's label.
        measure : str, default="uno_c"
            The metric, one of `measures`.
        reference : str, optional
            The label of the model to subtract.
        level : float
            The confidence level.

        Returns
        -------
        Interval
            The mean, its confidence limits and its p-value.
        """
        values = self._select_scores(model, check_choice("measure", measure, MEASURES), reference)
        if self.resampled is None:
            interval = corrected_interval(values, overlap(self.splits), level, n_folds=self.n_folds)
        elif measure in RESAMPLED_MEASURES:
            errors = [
                own.standard_error for own in self._estimate_centres(model, measure, reference)
            ]
            patient_counts = [len(split.test) for split in self.splits]
            counts = np.array([self.test_event_counts, patient_counts], np.float64)
            interval = combine_centres(values, np.array(errors), counts[0], counts[1], level)
        else:
            interval = corrected_interval(values, 0)
        # A centre's log-rank statistic grows with its size, so centres share no common value.
        is_undefined = self.resampled is not None and measure not in RESAMPLED_MEASURES
        if is_undefined or self.n_events < MIN_EVENTS:
            return interval._replace(lower=np.nan, upper=np.nan, p_value=np.nan)
        return interval

    def by_centre(self, reference: str | None = None) -> pd.DataFrame:
        """Each left-out centre's Uno's C and Brier score, with 95% bootstrap limits.

        Parameters
        ----------
        reference : label, optional
            Give each other model's paired difference from this one.

        Returns
        -------
        DataFrame
            `model`, `measure`, `centre`, `patients`, `events` (up to the horizon), `estimate`,
            `lower`, `upper` and `se`. A centre with fewer than 10 events has no limits.
        """
        if self.resampled is None:
            raise ValueError("by_centre needs the result of `compare` with `centres`.")
        if reference is not None:
            check_choice("reference", reference, self.models)
        rows = [
            (label, measure, split.name, len(split.test), event_count)
            + (own if event_count >= MIN_EVENTS else own.remove_limits())
            for label in self.models
            if label != reference
            for measure in RESAMPLED_MEASURES
            for split, event_count, own in zip(
                self.splits,
                self.test_event_counts,
                self._estimate_centres(label, measure, reference),
                strict=True,
            )
        ]
        names = ["model", "measure", "centre", "patients", "events"]
        return pd.DataFrame(rows, columns=[*names, "estimate", "lower", "upper", "se"])

    def summary(self) -> Summary:
        """Summarise the means, paired differences, stable features and failures.

        Returns
        -------
        Summary
            It prints as text, and renders in a notebook.
        """
        return summarize_comparison(self)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _select_scores(self, model: str, measure: str, reference: str | None) -> Floats:
        """Return one value per split, in the order of `splits`."""
        check_choice("model", model, self.models)
        scores, labels = self.scores[measure].to_numpy(), self.scores["model"].to_numpy()
        if reference is None:
            return scores[labels == model]
        check_choice("reference", reference, self.models)
        return scores[labels == model] - scores[labels == reference]

    def _estimate_centres(self, model: str, measure: str, reference: str | None) -> list[Estimate]:
        assert self.resampled is not None
        estimates = []
        for index, event_count in enumerate(self.test_event_counts):
            own = self.resampled[model][index]
            base = {measure: 0.0} if reference is None else self.resampled[reference][index]
            values = own[measure] - base[measure] if own and base else np.full(1, np.nan)
            is_fraction = reference is None
            estimates.append(estimate_from_bootstrap(values, event_count, is_fraction=is_fraction))
        return estimates

    def _tabulate_intervals(self, measure: str, reference: str | None) -> pd.DataFrame:
        rows = [
            (label, measure, *self.estimate_mean(label, measure, reference))
            for label in self.models
            if label != reference
        ]
        return pd.DataFrame(rows, columns=["model", "measure", *Interval._fields])


def get_model_settings(model: Any) -> dict[str, Any]:
    own = model.get_params() if hasattr(model, "get_params") else {}
    parameters: dict[str, Any] = {}
    for path, value in own.items():
        if parameters.get(name := path.rpartition("__")[2]) is None:
            parameters[name] = value
    return {name: value for name, value in parameters.items() if name not in OMITTED_PARAMETERS}


def _make_score_row(evaluation: Evaluation, splits: Sequence[Split]) -> dict[str, Any]:
    return {
        "model": evaluation.model,
        "split": splits[evaluation.split].name,
        **evaluation.scores,
        "n_stable": np.nan if evaluation.stable is None else float(len(evaluation.stable)),
        "seconds": evaluation.seconds,
        "error": evaluation.error,
        "warning": " ".join(evaluation.warnings) or None,
    }


def _tabulate_stability(by_model: dict[str, list[Evaluation]]) -> pd.DataFrame:
    rows = []
    for label, evaluations in by_model.items():
        fits = [evaluation for evaluation in evaluations if evaluation.stable is not None]
        own = Counter(name for fit in fits for name in fit.stable or ())
        grouped = Counter(name for fit in fits for name in fit.grouped or ())
        for name in sorted(grouped, key=lambda name: (-own[name], -grouped[name])):
            rows.append((label, name, own[name] / len(fits), grouped[name] / len(fits)))
    return pd.DataFrame(rows, columns=["model", "feature", "frequency", "group_frequency"])
