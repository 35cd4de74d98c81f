"""A reference implementation of the regularised Cox scores."""

import numpy as np


def reference_scores(X, outcome, offset):
    score, information = np.zeros((2, X.shape[1]))
    for event_index in np.flatnonzero(outcome.event):
        at_risk = outcome.time >= outcome.time[event_index]
        mean = np.average(X[at_risk], 0, np.exp(offset[at_risk]))
        score += X[event_index] - mean
        information += np.average((X[at_risk] - mean) ** 2, 0, np.exp(offset[at_risk]))
    return score / (np.sqrt(information) + np.median(np.sqrt(information)))
