# Accelerated failure time: log T = f + scale * W. The loss is minus the log likelihood of log T.
#
# With w = (log t - f - shift) / scale, each row's loss is convex in w. The sum is then convex
# in the shift and in 1 / scale, and one bracketed Newton search solves for either.

from libc.math cimport erfc, log, log1p

cdef enum Distribution:
    EXTREME_VALUE
    LOGISTIC
    NORMAL

DISTRIBUTIONS = {"weibull": EXTREME_VALUE, "loglogistic": LOGISTIC, "lognormal": NORMAL}

cdef double LOG_ROOT_TWO_PI = 0.9189385332046727
cdef double MIN_SCALE = 1e-6, MAX_SCALE = 1e6


cdef struct Derivatives:
    double value, first, second


cdef inline Derivatives compute_row_loss(
    Distribution distribution, double w, double event, bint with_value
) noexcept nogil:
    cdef double power, probability, tail, hazard
    if distribution == EXTREME_VALUE:
        power = exp(min(w, 300.0))
        return Derivatives(power - event * w, power - event, power)
    if distribution == LOGISTIC:
        power = exp(-fabs(w))
        probability = (1 if w > 0 else power) / (1 + power)
        tail = max(w, 0.0) + log1p(power) if with_value else 0
        return Derivatives(
            (1 + event) * tail - event * w, (1 + event) * probability - event,
            (1 + event) * compute_logistic_slope(power)
        )
    if event:
        return Derivatives(w * w / 2 + LOG_ROOT_TWO_PI, w, 1)
    if w < 25:
        tail = erfc(w * 0.7071067811865476) / 2
        hazard = exp(-w * w / 2 - LOG_ROOT_TWO_PI) / tail
        return Derivatives(-log(tail) if with_value else 0, hazard, hazard * (hazard - w))
    # The continued fraction of the normal hazard, where the tail itself would underflow.
    tail = 1 / (w + 2 / (w + 3 / (w + 4 / (w + 5 / (w + 6 / w)))))
    return Derivatives(w * w / 2 + LOG_ROOT_TWO_PI + log(w + tail), w + tail, (w + tail) * tail)


cdef class FailureTimeLoss(Loss):
    cdef Distribution distribution
    cdef const double[::1] log_time, event, weight
    cdef double event_total

    def __init__(self, str distribution, log_time, event, weight):
        self.distribution = DISTRIBUTIONS[distribution]
        self.n, self.log_time, self.event, self.weight = len(weight), log_time, event, weight
        self.event_total = dot(&self.event[0], &self.weight[0], self.n)
        self.scale, self.needs_step_halving = 1, True

    cdef double compute_value(self, Input f) except? -1e300 nogil:
        cdef double value = self.event_total * log(self.scale), w
        cdef Py_ssize_t i
        for i in range(self.n):
            w = (self.log_time[i] - f[i]) / self.scale
            value += (
                self.weight[i] * compute_row_loss(self.distribution, w, self.event[i], True).value
            )
        return value

    cdef int compute_negative_gradient(self, Input f, Output negative_gradient) except -1 nogil:
        cdef double inverse = 1 / self.scale
        cdef Py_ssize_t i
        for i in range(self.n):
            negative_gradient[i] = self.weight[i] * inverse * compute_row_loss(
                self.distribution, (self.log_time[i] - f[i]) * inverse, self.event[i], False
            ).first
        return 0

    cdef int update_scale(self, Input f) except -1 nogil:
        self.scale = 1 / self.minimize_loss(
            f, False, 1 / self.scale, 1 / MAX_SCALE, 1 / MIN_SCALE
        )
        return 0

    def fit_intercept(self, const double[::1] f):
        """The constant that, added to f, minimises the loss at the present scale."""
        residuals = np.subtract(self.log_time, f)
        half_width = 50 * self.scale
        return self.minimize_loss(
            &f[0], True, residuals.mean(), residuals.min() - half_width,
            residuals.max() + half_width
        )

    cdef double minimize_loss(
        self, Input f, bint fits_intercept, double x, double low, double high
    ) noexcept nogil:
        """Solve for the intercept, or else for 1 / scale. Bisect when Newton's steps stall."""
        cdef double slope, curvature, w, w_derivative, step, last_step = INFINITY
        cdef Derivatives row
        cdef Py_ssize_t i
        for _ in range(200):
            slope = 0 if fits_intercept else -self.event_total / x
            curvature = -slope / x if slope else 0
            for i in range(self.n):
                w = self.log_time[i] - f[i]
                w_derivative = -1 / self.scale if fits_intercept else w
                w = (x - w) * w_derivative if fits_intercept else x * w
                row = compute_row_loss(self.distribution, w, self.event[i], False)
                slope += self.weight[i] * row.first * w_derivative
                curvature += self.weight[i] * row.second * w_derivative * w_derivative
            step = -slope / curvature
            if fabs(step) <= 1e-8 * (self.scale if fits_intercept else x):
                return x + step
            low, high = (low, x) if slope > 0 else (x, high)
            if not (low < x + step < high and fabs(step) < 0.7 * last_step):
                step = ((low + high) / 2 if fits_intercept else sqrt(low * high)) - x
            if x + step == x:
                break
            x, last_step = x + step, fabs(step)
        return x
