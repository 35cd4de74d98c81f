# The loss interface of the boosting loop. Values and gradients include the case weights.

from risk_sets cimport (
    RiskSetsView, compute_expected_events, compute_log_likelihood, compute_relative_risks,
    sum_over_risk_sets, borrow_risk_sets
)


cdef class Loss:
    cdef readonly Py_ssize_t n
    cdef public double scale      # a nuisance parameter, which `update_scale` solves for
    cdef bint needs_step_halving       # whether the loop must halve a step that raises the loss

    cdef double compute_value(self, Input f) except? -1e300 nogil:
        return 0

    cdef int compute_negative_gradient(self, Input f, Output negative_gradient) except -1 nogil:
        return 0

    cdef int update_scale(self, Input f) except -1 nogil:
        return 0

    def evaluate_value(self, const double[::1] f):
        return self.compute_value(&f[0])

    def evaluate_negative_gradient(self, const double[::1] f):
        cdef double[::1] gradient = np.empty(self.n)
        self.compute_negative_gradient(&f[0], &gradient[0])
        return np.asarray(gradient)

    def fit_scale(self, const double[::1] f):
        self.update_scale(&f[0])


cdef class SquaredErrorLoss(Loss):
    """The sum of squared residuals. As in mboost, steps follow the residuals themselves."""

    cdef const double[::1] response, weight

    def __init__(self, const double[::1] response, const double[::1] weight):
        self.n, self.response, self.weight = response.shape[0], response, weight

    cdef double compute_value(self, Input f) except? -1e300 nogil:
        cdef double squares = 0
        cdef Py_ssize_t i
        for i in range(self.n):
            squares += self.weight[i] * (self.response[i] - f[i]) * (self.response[i] - f[i])
        return squares

    cdef int compute_negative_gradient(self, Input f, Output negative_gradient) except -1 nogil:
        cdef Input response = &self.response[0], weight = &self.weight[0]
        cdef Py_ssize_t i
        for i in range(self.n):
            negative_gradient[i] = weight[i] * (response[i] - f[i])
        return 0


cdef class CoxLoss(Loss):
    """Minus the log partial likelihood, whose negative gradient is the martingale residual."""

    cdef object owner
    cdef RiskSetsView sets
    cdef double[::1] risk, at_risk, hazard

    def __init__(self, sets):
        self.owner, self.sets, self.n = sets, borrow_risk_sets(sets), len(sets)
        self.risk, self.at_risk, self.hazard = allocate_aligned_zeros(3, self.n)

    cdef double compute_value(self, Input f) except? -1e300 nogil:
        cdef double shift = compute_relative_risks(&self.sets, f, &self.risk[0])
        sum_over_risk_sets(&self.sets, &self.risk[0], &self.at_risk[0])
        return -compute_log_likelihood(&self.sets, f, shift, &self.at_risk[0])

    cdef int compute_negative_gradient(self, Input f, Output negative_gradient) except -1 nogil:
        cdef Input observed = self.sets.event_weight
        cdef Py_ssize_t i
        compute_relative_risks(&self.sets, f, &self.risk[0])
        compute_expected_events(
            &self.sets, &self.risk[0], &self.at_risk[0], &self.hazard[0], negative_gradient
        )
        for i in range(self.n):
            negative_gradient[i] = observed[i] - negative_gradient[i]
        return 0


cdef class CallbackLoss(Loss):
    """A loss of three Python functions, which each take a copy of the score, and the scale."""

    cdef object value_function, gradient_function, scale_function

    def __init__(self, n, value_function, gradient_function, scale_function, needs_step_halving):
        self.n = n
        self.value_function = value_function
        self.gradient_function = gradient_function
        self.scale_function = scale_function
        self.needs_step_halving = needs_step_halving
        self.scale = 1

    cdef double compute_value(self, Input f) except? -1e300 nogil:
        with gil:
            return self.value_function(copy_to_array(f, self.n), self.scale)

    cdef int compute_negative_gradient(self, Input f, Output negative_gradient) except -1 nogil:
        with gil:
            gradient = self.gradient_function(copy_to_array(f, self.n), self.scale)
            copy_from_array(gradient, negative_gradient, self.n)
        return 0

    cdef int update_scale(self, Input f) except -1 nogil:
        with gil:
            self.scale = self.scale_function(copy_to_array(f, self.n), self.scale)
        return 0
