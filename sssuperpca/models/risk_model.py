"""The risk model that every linear estimator predicts with, and saves."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from sssuperpca._utils.types import Floats, Indices, Name
from sssuperpca._utils.validation import FitWarning, check_times
from sssuperpca.core.cox.baseline_rounding import round_baseline
from sssuperpca.core.cox.baselines import Baseline, CoxBaseline
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.terms import NO_INTERACTION_INDEX
from sssuperpca.preprocessing.guards import read_checked_variables
from sssuperpca.preprocessing.inputs import FeaturePreprocessor, TrainingData
from sssuperpca.preprocessing.mismatch import InputMismatchError, is_mismatch_allowed
from sssuperpca.preprocessing.profiles import Profile, compute_profile, sample_rows

TERM_BATCH_SIZE = 128


@dataclass(frozen=True, eq=False)
class RiskModel:
    """risk = intercept + the sum of coef x term, over one centred variable or an interaction.

    `inputs`, `center` and `scale` (the training standard deviations) cover only the variables in
    use, and `terms` (terms x 2) indexes them.
    Patients above `cut`, the median training risk, form the high-risk group.
    `rounded_baseline` is set only where `baseline` discloses outcomes, and is saved instead.
    """

    inputs: FeaturePreprocessor
    center: Floats
    scale: Floats
    terms: Indices
    coef: Floats
    intercept: float
    cut: float
    baseline: Baseline
    profile: Profile
    rounded_baseline: CoxBaseline | None = None

    @classmethod
    def build(
        cls,
        training: TrainingData,
        coef: Floats,
        center: Floats,
        *,
        terms: Indices | None = None,
        intercept: float = 0.0,
        baseline: Baseline | Callable[[Floats], Baseline] | None = None,
    ) -> RiskModel:
        """Keep the terms whose coefficient is not 0; without `terms`, one per variable.

        `baseline` may be a function of the training risks. By default those are taken as log
        relative hazards, and a model with no terms is Kaplan-Meier's. Any other Cox baseline is
        rounded: even held-out risks can be close enough to the final ones to disclose outcomes.
        """
        if terms is None:
            terms = np.column_stack(
                [np.arange(len(coef)), np.full(len(coef), NO_INTERACTION_INDEX)]
            )
        terms = terms[coef != 0]
        coef = coef[coef != 0]
        risk = _sum_terms(training.X, center, terms, coef) + intercept
        if callable(baseline):
            baseline = baseline(risk)
        elif baseline is None and len(coef):
            baseline = CoxBaseline.from_log_hazard(risk, RiskSets(training.outcome))
        elif baseline is None:
            baseline = CoxBaseline.from_kaplan_meier(training.outcome)
        rounded = None
        if len(coef) and isinstance(baseline, CoxBaseline) and baseline.slope:
            # Copies of a row count once, as a row with an integer weight does.
            distinct_events = np.unique((training.outcome.time + 1j * risk)[training.outcome.event])
            rounded = round_baseline(baseline, distinct_events.real)
            if not training.keeps_exact_baseline:
                baseline = rounded
        used = np.unique(terms[terms != NO_INTERACTION_INDEX])
        return cls(
            inputs=training.inputs.select_variables(used),
            center=center[used],
            scale=_compute_standard_deviations(training.X, used),
            terms=np.where(
                terms == NO_INTERACTION_INDEX, NO_INTERACTION_INDEX, np.searchsorted(used, terms)
            ),
            coef=coef,
            intercept=float(intercept),
            cut=float(np.median(risk)),
            baseline=baseline,
            profile=compute_profile(sample_rows(training.X)[:, used]),
            rounded_baseline=None if rounded is baseline else rounded,
        )

    def predict(self, X: Any, owner: str = "the model", clinical: Collection[Name] = ()) -> Floats:
        return self.compute_risk(self.read_variables(X, owner, clinical))

    def read_variables(
        self, X: Any, owner: str = "the model", clinical: Collection[Name] = ()
    ) -> Floats:
        """Return the imputed and clipped variables, or raise `InputMismatchError`."""
        effects = np.zeros(len(self.inputs) + 1)
        np.add.at(effects, self.terms, self.compute_term_effects()[:, np.newaxis])
        return read_checked_variables(
            X, self.inputs, self.profile, effects[:-1], clinical, owner, (self.center, self.scale)
        )

    def compute_term_effects(self) -> Floats:
        """Return each term's absolute effect per standard deviation of its variables."""
        return np.abs(self.coef) * np.append(self.scale, 1.0)[self.terms].prod(axis=1)

    def compute_risk(self, values: Floats) -> Floats:
        """Return the linear predictor for imputed and clipped variables."""
        return _sum_terms(values, self.center, self.terms, self.coef) + self.intercept

    def compute_feature_score(self, values: Floats, clinical: Collection[Name]) -> Floats:
        """Return `compute_risk(values)` without the terms that involve a `clinical` column."""
        excluded = set(clinical)
        # The last entry is for NO_INTERACTION_INDEX.
        is_excluded = np.array([*(name in excluded for name in self.inputs.columns), False])
        coef = np.where(is_excluded[self.terms].any(axis=1), 0.0, self.coef)
        return replace(self, coef=coef).compute_risk(values)

    def predict_survival(self, risk: Floats, times: Any) -> Floats:
        checked_times = check_times(times)
        if checked_times.max() > self.baseline.follow_up:
            problem = (
                f"Time {checked_times.max():g} is beyond the training follow-up of "
                f"{self.baseline.follow_up:g}"
            )
            is_cox = isinstance(self.baseline, CoxBaseline)
            if is_cox and not is_mismatch_allowed():
                raise InputMismatchError(
                    f"{problem}, where survival cannot be estimated. Give `times` up to "
                    f"{self.baseline.follow_up!r}, in the unit of the training times."
                )
            behaviour = "are held constant" if is_cox else "are extrapolated"
            warnings.warn(
                f"{problem}; the curves {behaviour} from there.", FitWarning, stacklevel=3
            )
        return self.baseline.compute_survival(risk, checked_times)

    def get_term_names(self) -> list[str]:
        names = self.inputs.names
        return [
            " * ".join(str(names[k]) for k in term if k != NO_INTERACTION_INDEX)
            for term in self.terms
        ]

    def tabulate_variables(self) -> pd.DataFrame:
        """Tabulate how each variable is derived: it is imputed, then clipped, then centred.

        A variable with a `level` is 1 for that level, 0 for any other, and `fill` if missing.
        """
        inputs = self.inputs
        return pd.DataFrame(
            {
                "variable": inputs.names,
                "column": list(inputs.columns),
                "level": [inputs.indicators.get(k) for k in range(len(inputs))],
                "fill": np.nan if inputs.fill is None else inputs.fill,
                "low": -np.inf if inputs.low is None else inputs.low,
                "high": np.inf if inputs.high is None else inputs.high,
                "center": self.center,
                "imputed_fraction": inputs.imputed_fraction,
            }
        )


def _compute_standard_deviations(X: Floats, used: Indices) -> Floats:
    blocks = np.split(used, range(TERM_BATCH_SIZE, len(used), TERM_BATCH_SIZE))
    return np.concatenate([X[:, block].std(axis=0, ddof=1) for block in blocks])


def _sum_terms(values: Floats, center: Floats, terms: Indices, coef: Floats) -> Floats:
    """Sum each row separately, so that a risk depends neither on the other rows nor on BLAS."""
    risk = np.zeros(len(values))
    for start in range(0, len(coef), TERM_BATCH_SIZE):
        block = slice(start, start + TERM_BATCH_SIZE)
        first, second = terms[block].T
        parts = np.subtract(values[:, first], center[first], order="C")
        if (is_interaction := second != NO_INTERACTION_INDEX).any():
            parts[:, is_interaction] *= (
                values[:, second[is_interaction]] - center[second[is_interaction]]
            )
        parts *= coef[block]
        risk += parts.sum(axis=1)
    return risk
