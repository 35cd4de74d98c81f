# An active-set quasi-Newton method for  log likelihood - penalty * sum(l1 |b| + l2 b^2 / 2).
#
# With the signs of the active coefficients fixed, the objective is smooth. Each iteration adds
# the columns whose score exceeds its threshold, maximises the quadratic model, dropping any column
# that reaches 0 on the way, and checks the step against the true objective. Unlike coordinate
# descent, it is not slowed by collinearity. Each penalty starts from a polynomial through the last
# few solutions. The Hessian is recomputed once the extra iterations have cost as much as doing so.
# A ridge path needs no Hessian while the penalty dominates the data.

from libc.math cimport copysign

cdef enum:
    HISTORY_SIZE = 4
    MAX_ITERATIONS = 500
    MAX_HALVINGS = 50
    # Iterations beyond these are attributed to a stale Hessian.
    EXPECTED_ITERATIONS = 2
# A score must exceed its threshold by this fraction, so that a copy of an active column stays out.
cdef double ENTRY_MARGIN = 1e-9


cdef class Solver:
    """Vectors with one value per active column are in the order of `columns.active`."""

    cdef Columns columns
    cdef Likelihood likelihood
    cdef Curvature curvature
    cdef SecantHistory secants
    cdef Screen screen
    cdef const double[::1] l1, l2, offset
    cdef double[::1] coef, sign, slope, old_slope, step, target, direction, remaining_slope, eta
    cdef double[:, ::1] history, past_eta
    cdef double penalty, value, tolerance, staleness_cost
    cdef Py_ssize_t n_solved, n_changes
    cdef bint smooth

    def __init__(self, Columns columns, sets, offset, l1, l2, std, start, double tolerance):
        self.columns, self.offset, self.l1, self.l2 = columns, offset, l1, l2
        self.likelihood = Likelihood(sets)
        self.curvature = Curvature(columns, sets, l2, std)
        self.secants = SecantHistory(columns.p, 8)
        self.screen = Screen(columns, sets, l1, std)
        self.coef, self.sign, self.slope, self.old_slope = np.empty((4, columns.p))
        self.step, self.target, self.direction, self.remaining_slope = np.empty((4, columns.p))
        self.eta = np.empty(columns.n)
        self.history = np.empty((HISTORY_SIZE, columns.p))
        self.past_eta = np.empty((HISTORY_SIZE, columns.n))
        self.tolerance = tolerance * sets.term_weight.sum()
        self.smooth = not l1.any()
        self.initialize_active_set(start, np.flatnonzero(((l1 == 0) | (start != 0)) & (std > 0)))

    cdef void initialize_active_set(
        self, const double[::1] start, const Py_ssize_t[::1] active
    ) noexcept:
        cdef Py_ssize_t k
        for k in range(active.shape[0]):
            self.activate_column(active[k], start[active[k]], start[active[k]])
        self.update_predictor(&self.coef[0])

    cdef void activate_column(self, Py_ssize_t j, double coef, double side) noexcept nogil:
        cdef Py_ssize_t a = self.columns.size
        self.columns.active[a], self.coef[a] = j, coef
        self.sign[a] = copysign(1, side) if self.l1[j] else 0
        self.screen.is_inactive[j] = False
        self.columns.size += 1
        self.n_changes += 1
        self.secants.count = 0

    cdef void update_predictor(self, const double* coef) noexcept nogil:
        memcpy(&self.eta[0], &self.offset[0], self.columns.n * sizeof(double))
        self.columns.add_linear_combination(coef, &self.eta[0])

    cdef inline double get_ridge(self, Py_ssize_t j) noexcept nogil:
        if self.l1[j] or self.l2[j]:
            return self.penalty * self.l2[j]
        return self.curvature.get_sum_of_squares(j) * UNPENALIZED_RIDGE

    cdef double compute_penalty(self, const double* coef) noexcept nogil:
        cdef Py_ssize_t a, j
        cdef double total = 0
        for a in range(self.columns.size):
            j = self.columns.active[a]
            total += self.penalty * self.l1[j] * fabs(coef[a])
            total += 0.5 * self.get_ridge(j) * coef[a] * coef[a]
        return total

    cdef double compute_objective(self, const double* coef) noexcept nogil:
        self.update_predictor(coef)
        return self.likelihood.evaluate_at(&self.eta[0]) - self.compute_penalty(coef)

    cdef int compute_gradient(self) except -1 nogil:
        cdef Py_ssize_t a, j
        self.columns.multiply_active(&self.likelihood.residual[0], &self.slope[0])
        for a in range(self.columns.size):
            j = self.columns.active[a]
            self.slope[a] -= (
                self.penalty * self.l1[j] * self.sign[a] + self.get_ridge(j) * self.coef[a]
            )
        return 0

    cdef int refresh_hessian(self) except -1 nogil:
        self.staleness_cost = self.secants.count = 0
        return self.curvature.refresh_hessian(self.likelihood, self.penalty)

    cdef int admit_violators(self, Py_ssize_t max_count) except -1 nogil:
        """Try up to `max_count` columns that violate optimality. Returns whether any remain."""
        cdef Py_ssize_t k = self.screen.find_worst_violator(self.penalty), count, batch_index
        cdef Py_ssize_t[CANDIDATE_BATCH_SIZE] columns
        cdef double[CANDIDATE_BATCH_SIZE] scores
        if k >= 0:
            self.curvature.set_gradient(&self.slope[0])
        while k >= 0 and max_count > 0:
            count = 0
            while k >= 0 and count < CANDIDATE_BATCH_SIZE:
                columns[count], scores[count] = self.screen.watched[k], self.screen.current_score[k]
                self.curvature.stage_candidate(count, columns[count])
                self.screen.current_score[k] = 0
                k = self.screen.find_worst_violator(self.penalty)
                count += 1
            for batch_index in range(count):
                self.try_candidate(batch_index, columns[batch_index], scores[batch_index])
            max_count -= count
        return k >= 0

    cdef int try_candidate(
        self, Py_ssize_t batch_index, Py_ssize_t j, double score
    ) except -1 nogil:
        cdef double threshold = self.penalty * self.l1[j]
        cdef double slope = score - copysign(threshold, score)
        if self.curvature.try_append_candidate(batch_index, j, slope, ENTRY_MARGIN * threshold):
            self.slope[self.columns.size] = slope
            self.activate_column(j, 0, score)
            if self.columns.size > self.curvature.limit and not self.curvature.in_row_space:
                self.refresh_hessian()
        return 0

    cdef Py_ssize_t find_first_zero_crossing(self, double* length) noexcept nogil:
        """The first coefficient that `direction` takes from `target` to 0, or -1, and how soon."""
        cdef Py_ssize_t a, found = -1
        length[0] = 1
        for a in range(self.columns.size):
            if self.sign[a] * (self.target[a] + length[0] * self.direction[a]) < 0:
                found, length[0] = a, -self.target[a] / self.direction[a]
        return found

    cdef double maximize_quadratic_model(self) except -1 nogil:
        """Set `target` to the maximum of the quadratic model, and return about twice the gain.

        The columns that reach 0 on the way are moved to the end of the active list.
        """
        cdef Py_ssize_t size = self.columns.size, index, a
        cdef double length, gain = 0
        cdef size_t n_bytes = size * sizeof(double)
        memcpy(&self.target[0], &self.coef[0], n_bytes)
        memcpy(&self.remaining_slope[0], &self.slope[0], n_bytes)
        while True:
            memcpy(&self.direction[0], &self.remaining_slope[0], n_bytes)
            self.secants.apply_inverse(self.curvature, &self.direction[0], self.columns.size)
            index = self.find_first_zero_crossing(&length)
            if index >= 0 and self.secants.count:
                self.secants.count = 0
                continue
            gain += length * dot(&self.remaining_slope[0], &self.direction[0], self.columns.size)
            for a in range(self.columns.size):
                self.target[a] += length * self.direction[a]
                self.remaining_slope[a] *= 1 - length
                if self.sign[a] * self.target[a] < 0:
                    self.target[a] = 0
            if index < 0:
                return fabs(gain)
            self.deactivate_column(index)

    cdef void deactivate_column(self, Py_ssize_t index) noexcept nogil:
        cdef Py_ssize_t j = self.columns.active[index], last = self.columns.size - 1, a
        cdef double coef = self.coef[index], sign = self.sign[index]
        self.curvature.remove_column(index)
        for a in range(index, last):
            self.columns.active[a] = self.columns.active[a + 1]
            self.coef[a], self.sign[a] = self.coef[a + 1], self.sign[a + 1]
            self.target[a], self.remaining_slope[a] = (
                self.target[a + 1], self.remaining_slope[a + 1]
            )
        self.columns.active[last], self.coef[last], self.sign[last] = j, coef, sign
        self.target[last] = 0
        self.columns.size = last
        self.n_changes += 1

    cdef int run_line_search(self, Py_ssize_t size_before) except -1 nogil:
        """Step to `target`, halving until the objective rises. Returns whether it did."""
        cdef Py_ssize_t size = self.columns.size, halvings = 0, a
        cdef double trial_value = self.compute_objective(&self.target[0])
        while not trial_value >= self.value - 1e-14 * fabs(self.value) * (1 + sqrt(self.columns.n)):
            halvings += 1
            if halvings > MAX_HALVINGS:
                return False
            self.columns.size = size_before
            for a in range(size_before):
                self.target[a] = 0.5 * (self.target[a] + self.coef[a])
            trial_value = self.compute_objective(&self.target[0])
        if halvings:
            self.staleness_cost = (
                1e300 if size < size_before else self.staleness_cost + 2 * halvings
            )
        self.accept_step(size_before)
        self.value = trial_value
        return True

    cdef void accept_step(self, Py_ssize_t size_before) noexcept nogil:
        cdef Py_ssize_t a
        for a in range(self.columns.size):
            self.step[a] = self.target[a] - self.coef[a]
            self.coef[a], self.old_slope[a] = self.target[a], self.slope[a]
        for a in range(self.columns.size, size_before):
            self.screen.release_column(self.columns.active[a])

    cdef int solve_penalty(self, double penalty, Py_ssize_t degree) except -1 nogil:
        """Find the optimum at one penalty. Returns whether it converged."""
        cdef const double* residual = &self.likelihood.residual[0]
        cdef Py_ssize_t iteration, size, changes
        cdef bint is_small_step = False, scanned = self.smooth, is_final_check, has_violators
        self.penalty = penalty
        self.secants.count = 0
        if not self.curvature.factored:
            if not (self.smooth and self.curvature.try_ridge_approximation(penalty)):
                self.staleness_cost = 1e300
        self.extrapolate_solution(degree)
        self.value = self.likelihood.evaluate_at(&self.eta[0]) - self.compute_penalty(&self.coef[0])
        self.compute_gradient()
        if not self.smooth:
            self.screen.scan_columns(residual, penalty, False)
        for iteration in range(MAX_ITERATIONS):
            self.staleness_cost += iteration >= EXPECTED_ITERATIONS
            if self.staleness_cost > self.curvature.estimate_refresh_cost():
                self.refresh_hessian()
            # After a small step, every violator is tried.
            is_final_check = is_small_step
            has_violators = self.admit_violators(
                self.columns.p if is_final_check else 4 + self.columns.size // 12
            )
            size, changes = self.columns.size, self.n_changes
            is_small_step = self.maximize_quadratic_model() <= self.tolerance
            if is_small_step and not scanned and self.n_changes == changes:
                self.screen.scan_columns(residual, penalty, True)
                scanned = True
                has_violators = self.screen.find_worst_violator(penalty) >= 0
                if has_violators:
                    continue
            if (
                is_small_step and scanned and not has_violators
                and (is_final_check or self.n_changes == changes)
            ):
                self.accept_step(size)
                self.record_solution()
                return True
            if not self.run_line_search(size):
                return False
            self.compute_gradient()
            scanned = self.smooth or is_small_step and is_final_check
            if scanned and not self.smooth:
                self.screen.scan_columns(residual, penalty, True)
            else:
                self.screen.rescore_watched(residual)
            if self.n_changes == changes:
                self.secants.store_pair(&self.step[0], &self.old_slope[0], &self.slope[0], size)
        return False

    cdef void record_solution(self) noexcept nogil:
        cdef double* solution = &self.history[self.n_solved % HISTORY_SIZE, 0]
        cdef Py_ssize_t a
        memset(solution, 0, self.columns.p * sizeof(double))
        for a in range(self.columns.size):
            solution[self.columns.active[a]] = self.coef[a]
        self.update_predictor(&self.coef[0])
        self.past_eta[self.n_solved % HISTORY_SIZE, :] = self.eta
        self.n_solved += 1

    cdef void extrapolate_solution(self, Py_ssize_t degree) noexcept nogil:
        """Continue a polynomial through the last degree + 1 solutions, which are evenly spaced."""
        cdef Py_ssize_t n = self.columns.n, p = self.columns.p, back, slot, a, j
        cdef double weight = -1
        cdef double* guess = &self.remaining_slope[0]
        # A lasso path has a knot wherever a column enters or leaves.
        degree = min(degree, HISTORY_SIZE - 1 if self.smooth else 1)
        if degree == 0:
            return
        self.remaining_slope[:] = 0
        self.eta[:] = 0
        for back in range(1, degree + 2):
            weight *= (back - degree - 2.0) / back
            slot = (self.n_solved - back) % HISTORY_SIZE
            add_scaled(guess, weight, &self.history[slot, 0], p)
            add_scaled(&self.eta[0], weight, &self.past_eta[slot, 0], n)
        for a in range(self.columns.size):
            j = self.columns.active[a]
            self.coef[a] = 0 if self.sign[a] * guess[j] < 0 else guess[j]
            guess[j] -= self.coef[a]
        # The linear predictor was extrapolated too; correct it where a coefficient was clipped.
        for j in range(p):
            if guess[j]:
                add_scaled(&self.eta[0], -guess[j], &self.columns.values[j, 0], n)


def solve_path(
    const double[:, ::1] values, sets, evaluation_sets, offset, l1, l2, std, start,
    const double[::1] penalties, double tolerance, double max_log_likelihood, Py_ssize_t max_size,
    check_cancelled,
):
    """Solve at each penalty in turn, until one fails to converge.

    Returns the coefficients as the three arrays of a CSR matrix, and their log likelihoods under
    the one or two risk sets in `evaluation_sets`. It stops once the first is above
    `max_log_likelihood`, or the model has over `max_size` columns.
    """
    cdef Columns columns = Columns(values, check_cancelled)
    cdef Solver solver = Solver(columns, sets, offset, l1, l2, std, start, tolerance)
    cdef Likelihood first = Likelihood(evaluation_sets[0])
    cdef Likelihood second = Likelihood(evaluation_sets[1]) if len(evaluation_sets) > 1 else None
    cdef Py_ssize_t m = penalties.shape[0], solved_count = 0, degree = 0, filled = 0, a
    # Only the pages that are written take up memory.
    data, indices = np.empty(m * columns.p), np.empty(m * columns.p, dtype=np.intc)
    ends, fits = np.zeros(m + 1, dtype=np.intp), np.zeros((len(evaluation_sets), m))
    cdef double[::1] coef = data
    cdef int[::1] column = indices
    cdef Py_ssize_t[::1] end = ends
    cdef double[:, ::1] fit = fits
    with nogil:
        while solved_count < m and solver.solve_penalty(penalties[solved_count], degree):
            for a in range(columns.size):
                if solver.coef[a]:
                    coef[filled], column[filled] = solver.coef[a], <int>columns.active[a]
                    filled += 1
            fit[0, solved_count] = first.compute_value(&solver.eta[0])
            if second is not None:
                fit[1, solved_count] = second.compute_value(&solver.eta[0])
            solved_count += 1
            end[solved_count] = filled
            if (
                fit[0, solved_count - 1] > max_log_likelihood
                or filled - end[solved_count - 1] > max_size
            ):
                break
            degree = (
                degree + 1 if 1 < solved_count < m
                and is_geometric(&penalties[solved_count - 2]) else 0
            )
    return (
        (data[:filled].copy(), indices[:filled].copy(), ends[:solved_count + 1]),
        fits[:, :solved_count]
    )


cdef inline bint is_geometric(const double* penalties) noexcept nogil:
    return (
        fabs(penalties[0] * penalties[2] - penalties[1] * penalties[1])
        < 1e-6 * penalties[1] * penalties[1]
    )
