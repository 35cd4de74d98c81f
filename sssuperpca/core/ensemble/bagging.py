"""Linear scores averaged over subsamples, and stacked by their out-of-bag predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import minimize

from sssuperpca._utils.parallel import run_tasks
from sssuperpca._utils.scaling import invert_nonzero
from sssuperpca._utils.types import Floats, Indices, Mask
from sssuperpca.core.cox.penalized import Design, PenalizedCoxProblem, RowSpace
from sssuperpca.core.cox.regression import CoxFit, compute_cox_residuals, fit_adjusted_cox, fit_cox
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import SurvivalTarget

RIDGE_PER_FEATURE = 0.1
LASSO_FOLDS = 10
# As fractions of the penalty at which the first feature enters.
LASSO_PENALTIES = np.geomspace(0.4, 0.02, 20)
LASSO_MAX_FEATURES = 250
# Far finer than the differences between subsamples.
TOLERANCE = 1e-9
# The prior on the weights: a log barrier at 0, stronger for the dense scores, and a shrinkage
# term whose gradient decays as the weights grow.
DENSE_PRIOR_STRENGTH = 1.0
SPARSE_PRIOR_STRENGTH = 0.1
PRIOR_SHRINKAGE = 5.0
# Clinical terms already rank the patients, so there is less reason to keep a weak score.
CLINICAL_PRIOR_SCALE = 0.5


@dataclass(frozen=True, eq=False)
class BaggedScore:
    """Coefficients averaged over subsamples, and each row's mean score from those without it."""

    coef: Floats
    out_of_bag: Floats
    prior_strength: float


@dataclass(frozen=True, eq=False)
class Bagger:
    """Standardised features Z, fitted with the log hazards `offset` held fixed."""

    Z: Floats
    outcome: SurvivalTarget
    offset: Floats
    n_jobs: int | None

    def fit_scores(
        self, halves: Mask, voted: Sequence[Indices], folds: Indices
    ) -> dict[str, BaggedScore]:
        """Fit the four bagged linear scores.

        Parameters
        ----------
        halves : ndarray of shape (n_subsamples, n_samples)
            The row masks of the half-samples.
        voted : sequence of ndarray
            The columns that each half-sample selected.
        folds : ndarray of shape (n_samples,)
            Each row's fold index, for the lasso.

        Returns
        -------
        dict of str to BaggedScore
            The scores "voted", "marginal", "ridge" and "lasso".
        """
        n_features = self.Z.shape[1]
        # Scores on all features lie in the span of the rows, so a wide table is rotated onto it.
        full_problem = PenalizedCoxProblem(self._make_design(self.Z, 0.0), RiskSets(self.outcome))
        space = RowSpace(full_problem) if full_problem.in_row_space else None
        basis = self.Z if space is None else space.columns.T
        ridge = RIDGE_PER_FEATURE * np.count_nonzero(full_problem.deviations)
        task = partial(self._fit_half_sample, self._make_design(basis, 0.0), ridge)
        fits = run_tasks(task, list(zip(halves, voted, strict=True)), self.n_jobs)
        voted_scores, marginal, ridge_coef = zip(*fits, strict=True)

        def average_dense_scores(coefs: Sequence[Floats]) -> BaggedScore:
            mean = np.mean(coefs, axis=0)
            predictions = np.array(coefs) @ basis.T
            coef = mean if space is None else space.expand_coefficients(mean)
            return BaggedScore(coef, _average_out_of_bag(predictions, halves), DENSE_PRIOR_STRENGTH)

        votes = np.bincount(np.concatenate(voted), np.concatenate(voted_scores), n_features) / len(
            halves
        )
        predictions = [
            self.Z[:, columns] @ u for columns, u in zip(voted, voted_scores, strict=True)
        ]
        return {
            "voted": BaggedScore(
                votes, _average_out_of_bag(np.array(predictions), halves), SPARSE_PRIOR_STRENGTH
            ),
            "marginal": average_dense_scores(marginal),
            "ridge": average_dense_scores(ridge_coef),
            "lasso": self._fit_lasso_score(folds),
        }

    def _make_design(self, X: Floats, l1_ratio: float) -> Design:
        return Design(X, l1_ratio, np.ones(X.shape[1]), standardize=False, offset=self.offset)

    def _fit_half_sample(
        self, design: Design, ridge: float, half: tuple[Mask, Indices]
    ) -> tuple[Floats, Floats, Floats]:
        """Cox scores of the voted columns and of the design's, and a ridge Cox model."""
        in_bag, voted = half
        residuals = np.zeros(len(in_bag))
        ridge_coef = np.zeros(design.X.shape[1])
        if self.outcome[in_bag].has_comparable_pair():
            sets = RiskSets(self.outcome, in_bag, "breslow")
            residuals = compute_cox_residuals(self.offset, sets).martingale
            problem = PenalizedCoxProblem(design, sets)
            solution = problem.solve_at_penalty(ridge / problem.weight, None, TOLERANCE)
            ridge_coef = ridge_coef if solution is None else problem.expand_coefficients(solution)
        return residuals @ self.Z[:, voted], residuals @ design.X, ridge_coef

    def _fit_lasso_score(self, folds: Indices) -> BaggedScore:
        """The folds' lasso models, at the penalty with the best out-of-fold likelihood.

        Half of a cohort is often too few patients to find a sparse signal; nine tenths do.
        """
        design = self._make_design(self.Z, 1.0)
        sets = RiskSets(self.outcome, ties="breslow")
        penalties = (PenalizedCoxProblem(design, sets).largest_penalty or 1.0) * LASSO_PENALTIES
        bags = np.unique(folds)[:, np.newaxis] != folds
        paths = run_tasks(partial(self._fit_lasso_path, design, penalties), list(bags), self.n_jobs)
        out_of_fold = np.zeros((len(penalties), len(folds)))
        coef = np.zeros(self.Z.shape[1])
        for in_bag, (columns, path) in zip(bags, paths, strict=True):
            out_of_fold[:, ~in_bag] = path @ self.Z[np.ix_(~in_bag, columns)].T
        best = np.argmax(
            [
                compute_cox_residuals(self.offset + score, sets).log_likelihood
                for score in out_of_fold
            ]
        )
        for columns, path in paths:
            coef[columns] += path[best] / len(paths)
        return BaggedScore(coef, out_of_fold[best], SPARSE_PRIOR_STRENGTH)

    def _fit_lasso_path(
        self, design: Design, penalties: Floats, in_bag: Mask
    ) -> tuple[Indices, Floats]:
        """The columns in use, and their coefficients. A short path repeats its last step."""
        if self.outcome[in_bag].has_comparable_pair():
            problem = PenalizedCoxProblem(design, RiskSets(self.outcome, in_bag, "breslow"))
            path = problem.solve(penalties, tolerance=TOLERANCE, max_size=LASSO_MAX_FEATURES)
            if len(path):
                steps = np.minimum(np.arange(len(penalties)), len(path) - 1)
                columns = np.unique(path.to_sparse_matrix().indices)
                return columns, path.to_sparse_matrix()[:, columns].toarray()[steps]
        return np.arange(0), np.zeros((len(penalties), 0))


def _average_out_of_bag(predictions: Floats, in_bag: Mask) -> Floats:
    return (predictions * ~in_bag).sum(axis=0) / (~in_bag).sum(axis=0)


@dataclass(frozen=True, eq=False)
class StackingFit:
    """The weighted sum of the scores, and the Cox model of the clinical terms adjusted for it."""

    weights: Floats  # log hazard ratios, per standard deviation of each out-of-bag score
    coef: Floats
    out_of_bag: Floats
    clinical: CoxFit


def fit_stacking_weights(
    scores: Sequence[BaggedScore], clinical: Floats, sets: RiskSets
) -> StackingFit:
    """Fit positive, mildly shrunk Cox weights to the out-of-bag scores.

    Positive weights keep a ranking where the evidence is weak, with curves near Kaplan-Meier's.

    Parameters
    ----------
    scores : sequence of BaggedScore
        The scores to combine.
    clinical : ndarray of shape (n_samples, n_clinical)
        The clinical columns, possibly none.
    sets : RiskSets
        The risk sets of all rows.

    Returns
    -------
    StackingFit
        The weights, the combined score and the clinical model.
    """
    columns = np.column_stack([score.out_of_bag for score in scores])
    inverse_scale = invert_nonzero(columns.std(axis=0))
    columns = columns * inverse_scale
    prior_strength = np.array([score.prior_strength for score in scores]) * (
        CLINICAL_PRIOR_SCALE if clinical.size else 1
    )

    def compute_objective(log_weights: Floats) -> tuple[float, Floats]:
        weights = np.exp(log_weights)
        risk = columns @ weights
        total = 1 + weights.sum()
        if clinical.size:
            risk += fit_cox(clinical, sets, risk).predict(clinical)
        state = compute_cox_residuals(risk, sets)
        value = (
            state.log_likelihood + prior_strength @ log_weights - PRIOR_SHRINKAGE * np.log(total)
        )
        return -value, -(
            state.martingale @ columns - PRIOR_SHRINKAGE / total
        ) * weights - prior_strength

    bounds = [(-20, 3)] * len(prior_strength)
    options = {"ftol": 1e-15, "gtol": 1e-8}
    search = minimize(
        compute_objective,
        np.full(len(prior_strength), -2.0),
        jac=True,
        bounds=bounds,
        options=options,
    )
    weights = np.exp(search.x) * (inverse_scale > 0)
    coef = (weights * inverse_scale) @ [score.coef for score in scores]
    risk = columns @ weights
    return StackingFit(
        weights, coef, risk, fit_adjusted_cox(clinical, sets, clinical.shape[1], risk)
    )
