"""Held-out scores for HDSI. In each fold, forward selection replaces the costly draws."""

from dataclasses import replace

import numpy as np

from sssuperpca._utils.parallel import check_cancelled
from sssuperpca._utils.types import Floats, Indices
from sssuperpca.core.cox.baselines import CoxBaseline
from sssuperpca.core.cox.recalibration import HeldOutScores, calibrate_cox
from sssuperpca.core.cox.regression import CoxFit, compute_cox_z
from sssuperpca.core.hdsi.sampling import compute_term_values
from sssuperpca.core.hdsi.selection import JointModel, Term, add_parent_terms

MAX_ROUNDS = 5
TERM_BATCH_SIZE = 256


def fit_forward_score(joint: JointModel, candidates: Indices, term_count: int) -> Floats:
    """All rows' centred scores from `term_count` of `candidates`, selected on `joint.sets`."""
    selected: list[Term] = []
    score = np.zeros(len(joint.features))
    offset = joint.fit([]).predict(joint.clinical)
    clinical_count = joint.clinical.shape[1]
    batches = np.split(candidates, range(TERM_BATCH_SIZE, len(candidates), TERM_BATCH_SIZE))
    for additions in np.array_split(np.arange(term_count), min(term_count, MAX_ROUNDS)):
        z_scores = np.concatenate([_score_terms(joint, batch, offset) for batch in batches])
        best = np.argsort(-z_scores.round(10), kind="stable")[: len(additions)]
        selected += map(tuple, candidates[best].tolist())
        terms = add_parent_terms(selected)
        coef = joint.fit(terms).coef
        score = compute_term_values(joint.features, np.array(terms)) @ coef[clinical_count:]
        offset = score + joint.clinical @ coef[:clinical_count]
    return score - score.mean()


def calibrate_terms(
    held_out: HeldOutScores, joint: JointModel, terms: list[Term], fit: CoxFit
) -> tuple[CoxFit, CoxBaseline]:
    """The final model `fit` with its calibrated coefficients, and its baseline."""
    term_coef = fit.coef[joint.clinical.shape[1] :]
    score = compute_term_values(joint.features, np.array(terms)) @ term_coef
    calibration = calibrate_cox(held_out, score, joint.clinical)
    multiplier, baseline = calibration.assign_slope()
    coef = np.append(calibration.clinical.coef, multiplier * term_coef)
    return replace(fit, coef=coef), baseline


def _score_terms(joint: JointModel, terms: Indices, offset: Floats) -> Floats:
    check_cancelled()
    return np.abs(compute_cox_z(compute_term_values(joint.features, terms), joint.sets, offset))
