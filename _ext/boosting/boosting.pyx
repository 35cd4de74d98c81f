"""Component-wise gradient boosting: one loop for every loss and every kind of base learner.

A step computes the negative gradient (loss.pxi), selects the base learner that fits it best
(base_learners.pxi), and adds a fraction of that fit to the score.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy

from vector cimport (
    LANES, Input, Output, add_scaled, dot, exp, find_signed_max, sum_lanes, sum_values
)

include "allocation.pxi"
include "loss.pxi"
include "loss_cindex.pxi"
include "loss_aft.pxi"
include "columns.pxi"
include "search.pxi"
include "base_learners.pxi"


cdef class Booster:
    """The state of one run. Each call of `take_steps` resumes it."""

    cdef BaseLearners learners
    cdef Loss loss
    cdef double learning_rate
    cdef double[::1] score, gradient, trial
    cdef const Py_ssize_t[::1] groups
    cdef unsigned char[::1] is_group_selected
    cdef Py_ssize_t group_count

    def __init__(
        self, BaseLearners learners not None, Loss loss not None, const double[::1] start,
        double learning_rate, const Py_ssize_t[::1] groups,
    ):
        self.learners = learners
        self.loss = loss
        self.learning_rate = learning_rate
        self.groups = groups
        self.score, self.gradient, self.trial = allocate_aligned_zeros(3, loss.n)
        self.score[:loss.n] = start
        self.is_group_selected = np.zeros(learners.count, dtype=np.uint8)
        with nogil:
            self.loss.update_scale(&self.score[0])

    def take_steps(self, Py_ssize_t max_steps, Py_ssize_t max_groups):
        """Step until a limit is reached, or no base learner can fit the gradient.

        Returns each step's base learner index, its length, and the scale when it was taken.
        """
        path = np.empty(max_steps, np.intp)
        changes = np.empty(max_steps)
        scales = np.empty(max_steps)
        cdef Py_ssize_t[::1] selected = path
        cdef double[::1] change = changes, scale = scales
        cdef Py_ssize_t step = 0, index
        with nogil:
            while step < max_steps and self.group_count < max_groups:
                self.loss.compute_negative_gradient(&self.score[0], &self.gradient[0])
                index = self.learners.select_learner(&self.gradient[0])
                if index < 0:
                    break
                selected[step] = index
                scale[step] = self.loss.scale
                change[step] = self.apply_step(index)
                self.group_count += not self.is_group_selected[self.groups[index]]
                self.is_group_selected[self.groups[index]] = True
                step += 1
        return path[:step], changes[:step], scales[:step]

    cdef double apply_step(self, Py_ssize_t index) except? -1e300 nogil:
        """Update the score and the scale, and return the step length."""
        cdef double change = self.learners.compute_step_length(
            index, &self.gradient[0], self.learning_rate
        )
        cdef double previous_value, norm
        if self.loss.needs_step_halving:
            previous_value = self.loss.compute_value(&self.score[0])
            norm = self.learners.get_direction_norm(index)
            while change != 0:
                self.trial[:] = self.score
                self.learners.add_step(&self.trial[0], change, index)
                if self.loss.compute_value(&self.trial[0]) <= previous_value:
                    break
                change = change / 2 if 1e-15 < fabs(change) * norm < INFINITY else 0
        self.learners.add_step(&self.score[0], change, index)
        self.loss.update_scale(&self.score[0])
        return change


def replay_linear_path(
    Columns columns, Loss loss, double[::1] score, const Py_ssize_t[::1] path,
    const double[::1] changes, const double[::1] scales,
):
    """Apply recorded steps to `score`, and return the loss after each."""
    result = np.empty(path.shape[0])
    cdef double[::1] values = result
    cdef Py_ssize_t step
    with nogil:
        for step in range(path.shape[0]):
            columns.add_column(&score[0], changes[step], path[step])
            loss.scale = scales[step]
            values[step] = loss.compute_value(&score[0])
    return result
