"""Checks of the training table for data leakage and complete separation."""

import warnings

import numpy as np

from sssuperpca._utils.validation import FitWarning, format_items
from sssuperpca.core.cox.regression import fit_univariate_cox
from sssuperpca.core.survival.risk_sets import RiskSets
from sssuperpca.models.risk_model import RiskModel
from sssuperpca.preprocessing.inputs import ColumnRole, TrainingData
from sssuperpca.preprocessing.leakage_evidence import compute_table_evidence

MIN_LEAKAGE_ROW_COUNT = 20
MAX_PROBE_ROW_COUNT = 24
# A column with fewer levels may be a real predictor that separates the outcomes.
MIN_MONOTONIC_LEVEL_COUNT = 4
# Minus the log probability that any column is in time order by chance.
MIN_MONOTONIC_EVIDENCE = 20.0
# The log hazard ratio per standard deviation above which a column is checked for separation.
MIN_INFLUENTIAL_EFFECT = 0.2


def check_outcome_not_in_table(training: TrainingData) -> None:
    """Raise if a column is the event, or monotonic in the time. Assessments test further."""
    X = training.X
    outcome = training.outcome
    if len(X) < MIN_LEAKAGE_ROW_COUNT:
        return
    # Clipping alters the extreme times, so only the central ones are compared.
    central_rows = np.argsort(outcome.time)[len(X) // 10 : -(len(X) // 10)]
    targets = (
        ("time", outcome.time, central_rows),
        ("event", outcome.event, np.argsort(~outcome.event)),
    )
    problems = []
    copies: set[int] = set()
    for kind, target, rows in targets:
        candidates = np.flatnonzero(X[rows[0]] == target[rows[0]])
        is_equal = (target[rows] == X[np.ix_(rows, candidates)].T).all(axis=1)
        if is_equal.any() and np.ptp(target[rows].astype(np.float64)):
            names = format_items(training.inputs.names[k] for k in candidates[is_equal])
            problems.append(f"column {names} is the {kind} itself")
            copies.update(candidates[is_equal].tolist())
    if monotonic := [k for k in _find_monotonic_columns(training) if k not in copies]:
        names = format_items(training.inputs.names[k] for k in monotonic)
        problems.append(f"column {names} is a monotonic function of the time")
    if problems:
        raise ValueError(f"Data leakage: {' and '.join(problems)}. Remove it from X.")


def _find_monotonic_columns(training: TrainingData) -> list[int]:
    """Screen all columns on a few rows in time order, and verify the candidates on every row."""
    time = training.outcome.time
    fill = training.inputs.fill
    distinct_rows = np.unique(time, return_index=True)[1]
    probe = training.X[distinct_rows[:: -(-len(distinct_rows) // MAX_PROBE_ROW_COUNT)]]
    if fill is not None:
        # An imputed value is out of order, so values that equal the median are ignored.
        probe = np.where(probe == fill, np.nan, probe)
    is_rising = (probe[1:] > np.fmin.accumulate(probe)[:-1]).any(axis=0)
    is_falling = (probe[1:] < np.fmax.accumulate(probe)[:-1]).any(axis=0)
    min_evidence = MIN_MONOTONIC_EVIDENCE + np.log(probe.shape[1])
    columns = []
    for column in np.flatnonzero(is_rising != is_falling).tolist():
        values = training.X[:, column]
        rows = slice(None) if fill is None else values != fill[column]
        signed = values[rows] if is_rising[column] else -values[rows]
        ordered = signed[np.lexsort((signed, time[rows]))]
        steps = np.diff(ordered)
        if (
            (steps >= 0).all()
            and np.count_nonzero(steps) + 1 >= MIN_MONOTONIC_LEVEL_COUNT
            and compute_table_evidence(signed, time[rows]) > min_evidence
        ):
            columns.append(column)
    return columns


def warn_of_separation(training: TrainingData, model: RiskModel) -> list[str]:
    """Warn of influential features whose univariate Cox coefficient diverges; return the note."""
    influential = np.abs(model.coef) * model.scale > MIN_INFLUENTIAL_EFFECT
    positions = np.isin(training.inputs.positions, model.inputs.positions[influential])
    columns = np.flatnonzero(positions & (training.roles == ColumnRole.FEATURE))
    if not len(columns):
        return []
    diverging = fit_univariate_cox(training.X[:, columns], RiskSets(training.outcome)).diverging
    if not diverging.any():
        return []
    names = format_items(training.inputs.names[k] for k in np.compress(diverging, columns))
    message = f"Complete separation in column {names}: its Cox coefficient diverges."
    warnings.warn(message, FitWarning, stacklevel=3)
    return [message]
