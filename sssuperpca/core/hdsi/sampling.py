"""HDSI's draws: penalised Cox models of a few features and their interactions, pooled by term.

A term is a pair of feature indices, the smaller first. The second index of a main effect is
`NO_INTERACTION_INDEX`.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from sssuperpca._utils.resampling import draw_stratified_folds
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.cox.penalized import DEFAULT_TOLERANCE, Design, PenalizedCoxProblem
from sssuperpca.core.cox.penalized_cv import cross_validate_penalties
from sssuperpca.core.survival.concordance import Concordance
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget
from sssuperpca.core.terms import NO_INTERACTION_INDEX

N_FOLDS = 3
N_PENALTIES = 100
# There are enough draws when a given term is in this many of them, with this probability.
MIN_DRAWS_PER_TERM = 13
COVERAGE_PROBABILITY = 0.95


def count_required_draws(n_features: int, draw_size: int, interactions: bool = True) -> int:
    """Return the minimum number of draws that covers a given term, by the binomial rule."""
    probability = min(draw_size / max(n_features, 1), 1.0)
    if interactions and probability < 1:
        probability *= (draw_size - 1) / (n_features - 1)
    low = MIN_DRAWS_PER_TERM
    high = int(2 * MIN_DRAWS_PER_TERM / probability)
    while low < high:
        middle = (low + high) // 2
        is_sufficient = (
            betainc(MIN_DRAWS_PER_TERM, middle - MIN_DRAWS_PER_TERM + 1, probability)
            >= COVERAGE_PROBABILITY
        )
        if is_sufficient:
            high = middle
        else:
            low = middle + 1
    return low


def compute_term_values(features: Floats, terms: Indices) -> Floats:
    """Patients x terms, from centred features."""
    padded = np.vstack([features.T, np.ones(len(features))])
    return (padded[terms[:, 0]] * padded[terms[:, 1]]).T


def draw_bootstrap_weights(event: Mask, rng: np.random.Generator) -> Indices:
    """Draw each patient's bootstrap count, stratified by `event`."""
    strata = (np.flatnonzero(event), np.flatnonzero(~event))
    drawn = np.concatenate([rng.choice(rows, len(rows)) for rows in strata])
    return np.bincount(drawn, minlength=len(event))


@dataclass(frozen=True, eq=False)
class Draw:
    """One model's terms, their coefficients per standard deviation, and its Harrell's C."""

    terms: Indices
    coef: Floats
    concordance: float


@dataclass(frozen=True, eq=False)
class DrawSampler:
    """Fits one draw for each seed. `features` and `clinical` are standardised."""

    features: Floats
    clinical: Floats
    outcome: SurvivalTarget
    l1_ratio: float
    draw_size: int
    interactions: bool = True

    def __call__(self, seed: int) -> Draw:
        rng = np.random.default_rng(seed)
        n_features = self.features.shape[1]
        feature_indices: Indices = np.sort(
            rng.choice(n_features, min(self.draw_size, n_features), replace=False)
        )
        copies = draw_bootstrap_weights(self.outcome.event, rng)
        # A patient is one weighted row, so their copies cannot fall on both sides of a fold.
        rows = np.flatnonzero(copies)
        folds = draw_stratified_folds(self.outcome.event[rows], N_FOLDS, rng)
        return self.fit(feature_indices, rows, copies[rows].astype(np.float64), folds)

    def fit(self, feature_indices: Indices, rows: Indices, weights: Floats, folds: Indices) -> Draw:
        """Fit the terms of `feature_indices` to `rows`, with the 1-SE penalty on `folds`."""
        local_terms = list_terms(len(feature_indices), self.interactions)
        values = compute_term_values(self.features[:, feature_indices][rows], local_terms)
        X = np.vstack([values.T, self.clinical[rows].T]).T
        factors = (np.arange(X.shape[1]) < len(local_terms)) * (X.shape[1] / len(local_terms))
        outcome = self.outcome[rows]
        design = Design(X, self.l1_ratio, factors)
        problem = PenalizedCoxProblem(design, RiskSets(outcome, weights))
        penalties = problem.make_penalty_grid(N_PENALTIES, n_rows=len(self.outcome))
        validation = cross_validate_penalties(design, outcome, weights, folds, penalties)
        solution = problem.solve_with_warm_starts(
            penalties[validation.select_index("1se")], DEFAULT_TOLERANCE
        )
        coef = problem.null_coef if solution is None else problem.expand_coefficients(solution)
        concordance = Concordance(outcome, weights=weights).compute_index(X @ coef)
        terms = np.append(feature_indices, NO_INTERACTION_INDEX)[local_terms]
        return Draw(terms, (coef * problem.deviations)[: len(local_terms)], concordance)


def list_terms(n_features: int, interactions: bool) -> Indices:
    """Return all main effects, followed by all pairs if `interactions` is True."""
    main_effects = np.column_stack(
        [np.arange(n_features), np.full(n_features, NO_INTERACTION_INDEX)]
    )
    pairs = np.column_stack(np.triu_indices(n_features if interactions else 0, 1))
    return np.vstack([main_effects, pairs])


class TermPool:
    """Each term's results over the draws that contain it, with main effects first."""

    def __init__(self, draws: list[Draw]) -> None:
        terms = np.concatenate([draw.terms for draw in draws])
        coef = np.concatenate([draw.coef for draw in draws])
        concordance = np.repeat([draw.concordance for draw in draws], len(draws[0].coef))
        order = np.lexsort((coef, terms[:, 1], terms[:, 0], terms[:, 1] != NO_INTERACTION_INDEX))
        terms = terms[order]
        self._coef = coef[order]
        self._starts = np.flatnonzero(
            np.diff(terms, axis=0, prepend=NO_INTERACTION_INDEX).any(axis=1)
        )
        self.terms = terms[self._starts]
        self.counts = np.diff(self._starts, append=len(terms))
        self.mean = np.add.reduceat(self._coef, self._starts) / self.counts
        self.min_concordance = np.fmin.reduceat(concordance[order], self._starts)

    def compute_quantile(self, level: float) -> Floats:
        """Return the quantile `level` of each term's coefficients."""
        position = level * (self.counts - 1)
        below = self._coef[self._starts + np.floor(position).astype(np.intp)]
        above = self._coef[self._starts + np.ceil(position).astype(np.intp)]
        return below + position % 1 * (above - below)
