"""The algorithms of supervised PCA, against reference implementations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sssuperpca.core.cox.regression import fit_cox
from sssuperpca.core.superpc import fit_supervised_pca
from sssuperpca.core.superpc.components import compute_top_eigenvectors
from sssuperpca.core.superpc.responses import Regression, ScoreRegularizer, Survival
from sssuperpca.core.superpc.tuning import cross_validate_thresholds
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.core.survival.target import check_outcome
from tests.cohorts import make_cohort, seeds, simulate_outcome
from tests.core.superpc.reference import reference_scores


def reference_fold(X, outcome, clinical, held_out, thresholds):
    """One singular value decomposition for each threshold."""
    train = np.setdiff1d(np.arange(len(X)), held_out)
    offset = fit_cox(clinical[train], RiskSets(outcome[train])).predict(clinical)
    scores = reference_scores(X[train], outcome[train], offset[train])
    sets = RiskSets(outcome[held_out])
    statistics = np.full((len(thresholds), 3), np.nan)
    for row, threshold in enumerate(thresholds):
        centred = (X - X[train].mean(axis=0))[:, np.abs(scores) > threshold]
        if centred.shape[1] >= 2:
            loadings = np.linalg.svd(centred[train], full_matrices=False)[2][:3]
            columns = np.c_[offset, centred @ loadings.T][held_out]
            fits = [fit_cox(columns[:, : k + 1], sets) for k in range(len(loadings) + 1)]
            ratios = np.array([fit.likelihood_ratio for fit in fits])
            statistics[row, : len(loadings)] = ratios[1:] - ratios[0]
    return scores, statistics


@settings(max_examples=15)
@given(
    seed=seeds,
    p=st.sampled_from([3, 45, 400]),
    tied=st.booleans(),
    correlation=st.sampled_from([0, 0.9]),
    n_clinical=st.sampled_from([0, 2]),
)
def test_fold_matches_reference_implementation(isa, seed, p, tied, correlation, n_clinical):
    X, y = make_cohort(seed, 90, p + n_clinical, tied, correlation=correlation)
    clinical = X[:, :n_clinical]
    X = X[:, n_clinical:] + 100
    outcome = check_outcome(y)
    held_out = np.random.default_rng(seed).permutation(90)[:35]
    thresholds = np.linspace(0, 2, 7)
    response = Survival(outcome, clinical if n_clinical else None)
    [fold] = cross_validate_thresholds(
        X, response, [held_out], thresholds, 3, ScoreRegularizer(), n_jobs=1
    )
    scores, statistics = reference_fold(X, outcome, clinical, held_out, thresholds)
    np.testing.assert_allclose(fold.scores, scores, atol=1e-9)
    np.testing.assert_allclose(fold.statistics, statistics, atol=1e-6)


SPECTRA = {
    "flat": lambda n: np.linspace(2, 1, n),
    "steep": lambda n: 10.0 ** -np.arange(n),
    "close pair": lambda n: np.r_[3, 3 - 1e-5, 2, np.linspace(1, 0, n - 3)],
    "equal pair": lambda n: np.r_[3, 3, 2, np.linspace(1.9, 0, n - 3)],
    "rank two": lambda n: np.r_[2, 1, np.zeros(n - 2)],
    "all equal": np.ones,
    "zero": np.zeros,
}


@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("size", [4, 40, 150])
def test_top_eigenvectors_of_known_spectrum(isa, spectrum, size):
    values = SPECTRA[spectrum](size)
    basis = np.linalg.qr(np.random.default_rng(size).normal(size=(size, size)))[0]
    matrix = basis * values @ basis.T
    padded = np.pad(np.tril(matrix), (0, 3), constant_values=np.nan)
    roots, vectors = compute_top_eigenvectors(padded, size, 3)
    np.testing.assert_allclose(roots**2, values[:3], atol=1e-12)
    np.testing.assert_allclose(vectors @ matrix, values[:3, np.newaxis] * vectors, atol=1e-10)
    np.testing.assert_allclose(vectors @ vectors.T, np.diag(values[:3] > 0), atol=1e-10)


def test_f_statistics_equal_those_of_least_squares():
    rng = np.random.default_rng(0)
    y = rng.normal(size=12)
    components = rng.normal(size=(3, 12))
    components[1] = 2 * components[0] + 1
    expected = []
    for k, rank in enumerate([1, 1, 2], 1):
        design = np.c_[np.ones(12), components[:k].T]
        left = np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2)
        expected.append((12 * y.var() - left) / rank / (left / (11 - rank)))
    np.testing.assert_allclose(Regression(y).compute_statistics(components[np.newaxis]), [expected])


def test_features_are_scored_for_what_they_add_to_clinical_columns():
    rng = np.random.default_rng(0)
    clinical = rng.normal(size=(200, 1))
    latent_factor = rng.normal(size=200)
    X = rng.normal(size=(200, 40))
    X[:, :6] += 2 * clinical
    X[:, 6:12] += latent_factor[:, np.newaxis]
    outcome = check_outcome(simulate_outcome(1.5 * clinical[:, 0] + 0.7 * latent_factor, rng))
    alone = fit_supervised_pca(X, outcome, rng=rng, n_jobs=1)
    fit = fit_supervised_pca(X, outcome, rng=rng, clinical=clinical, n_jobs=1)
    assert set(np.argsort(-alone.scores)[:6]) == set(range(6))
    assert set(np.argsort(-fit.scores)[:6]) == set(range(6, 12))
    joint = fit_cox(np.c_[clinical, X @ fit.coef], RiskSets(outcome))
    np.testing.assert_allclose(joint.coef, [*fit.clinical_coef, 1])
