"""From HDSI's pooled draws to a set of terms: by the published rules, or by joint pruning."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from sssuperpca._utils.parallel import check_cancelled
from sssuperpca._utils.types import Floats
from sssuperpca.core.cox.regression import CoxFit, compute_cox_z, fit_adjusted_cox
from sssuperpca.core.hdsi.sampling import TermPool, compute_term_values
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.terms import NO_INTERACTION_INDEX

Term = tuple[int, int]

# The joint model starts with one candidate for this many events, within these limits.
EVENTS_PER_CANDIDATE = 10
MIN_CANDIDATES = 3
MAX_CANDIDATES = 60


def find_parent_terms(terms: Iterable[Term]) -> set[Term]:
    """Return the main effects of the interactions in `terms`."""
    return {
        (feature, NO_INTERACTION_INDEX)
        for term in terms
        if term[1] != NO_INTERACTION_INDEX
        for feature in term
    }


def add_parent_terms(terms: list[Term]) -> list[Term]:
    """The terms and the main effects of each interaction, main effects first."""
    return sorted(
        {*terms, *find_parent_terms(terms)},
        key=lambda term: (term[1] != NO_INTERACTION_INDEX, term),
    )


def apply_published_rules(pool: TermPool, alpha: float, rf: float | None) -> list[Term]:
    """The terms whose interval excludes 0 and whose minimum C exceeds the mean by `rf` SDs."""
    passes = (pool.compute_quantile(alpha / 2) > 0) | (pool.compute_quantile(1 - alpha / 2) < 0)
    concordances = pool.min_concordance[~np.isnan(pool.min_concordance)]
    if rf is not None and len(concordances) > 1:
        passes &= pool.min_concordance > concordances.mean() + rf * concordances.std(ddof=1)
    return list(map(tuple, pool.terms[passes].tolist()))


@dataclass(frozen=True, eq=False)
class JointModel:
    """Cox models of the clinical columns, followed by terms of the centred features."""

    features: Floats
    clinical: Floats
    sets: RiskSets

    def fit(self, terms: list[Term], *, final: bool = False) -> CoxFit:
        """Fit the clinical columns and `terms`; if `final`, guard against clinical separation."""
        check_cancelled()
        used, local_indices = np.unique(
            [(NO_INTERACTION_INDEX, NO_INTERACTION_INDEX), *terms], return_inverse=True
        )
        values = compute_term_values(
            self.features[:, used[1:]], local_indices.reshape(-1, 2)[1:] - 1
        )
        # The likelihood-ratio tests of the pruning need unpenalised likelihoods.
        n_adjusted = self.clinical.shape[1] if final else 0
        return fit_adjusted_cox(np.hstack([self.clinical, values]), self.sets, n_adjusted)

    def select_candidates(self, pool: TermPool) -> list[Term]:
        """Select the terms with the largest pooled coefficients, one per 10 events.

        The lasso often omits a modest effect from every draw, so the best univariate main effects
        fill any remaining positions.
        """
        n_events = int(self.sets.event.sum())
        count = min(max(n_events // EVENTS_PER_CANDIDATE, MIN_CANDIDATES), MAX_CANDIDATES)
        ranked = np.argsort(-np.abs(pool.mean), kind="stable")[:count]
        pooled = map(tuple, pool.terms[ranked[pool.mean[ranked] != 0]].tolist())
        strength = np.abs(
            compute_cox_z(self.features, self.sets, self.fit([]).predict(self.clinical))
        )
        drawn = pool.terms[pool.terms[:, 1] == NO_INTERACTION_INDEX, 0]
        main_effects = drawn[np.argsort(-strength[drawn].round(10), kind="stable")].tolist()
        return list(dict.fromkeys([*pooled, *((k, NO_INTERACTION_INDEX) for k in main_effects)]))[
            :count
        ]

    def prune_terms(self, candidates: list[Term], levels: tuple[float, float]) -> list[Term]:
        """Drop the weakest term until all pass a likelihood-ratio test; return those that do.

        `levels` are the significance levels of a main effect and of an interaction. A main effect
        stays in the model while one of its interactions does.
        """

        def compute_critical_value(term: Term) -> float:
            return float(chdtri(1, levels[term[1] != NO_INTERACTION_INDEX]))

        def test_removal(term: Term) -> tuple[list[Term], CoxFit, bool]:
            remaining = [other for other in terms if other != term]
            reduced_fit = self.fit(remaining)
            return (
                remaining,
                reduced_fit,
                2 * (fit.log_likelihood - reduced_fit.log_likelihood)
                > compute_critical_value(term),
            )

        terms = add_parent_terms(candidates)
        fit = self.fit(terms)
        while True:
            wald = np.nan_to_num(fit.coef / fit.standard_errors)[self.clinical.shape[1] :] ** 2
            strength = {
                term: z / compute_critical_value(term) for term, z in zip(terms, wald, strict=True)
            }
            parent_terms = find_parent_terms(terms)
            for term in sorted(set(terms) - parent_terms, key=lambda term: (strength[term], term)):
                remaining, reduced_fit, passes = test_removal(term)
                if not passes:
                    terms = remaining
                    fit = reduced_fit
                    break
            else:
                return [term for term in terms if term not in parent_terms or test_removal(term)[2]]
