# The Hessian of the active columns at a recent point, as a Cholesky factor that is updated
# at quadratic cost when a column enters or leaves.
#
# A risk set's variance is a sum over its rows of squared distances from the mean of the later
# rows (Welford's identity). So the Hessian is A'A + D, where D is the ridge penalty and row i of A
# is that distance, scaled. This is exact for Breslow's ties and close for Efron's; an error here
# costs iterations, not accuracy. With over twice as many columns as rows, the factor is that of
# I + A D^-1 A' instead (Woodbury's identity).

from scipy.linalg.cython_blas cimport dsyrk
from scipy.linalg.cython_lapack cimport dpotrf

# Added to the diagonal, as a fraction of it. Along an exact dependence among the columns the step
# is then long but finite, and ends where one of them reaches 0.
cdef double DAMPING = 1e-11
# In the row space, the minimum ridge of a column, as a fraction of its sum of squares.
cdef double MIN_ROW_SPACE_RIDGE = 1e-8
# The same for an unpenalised column, which keeps it finite under separation.
cdef double UNPENALIZED_RIDGE = 1e-10
cdef Py_ssize_t BLOCK_SIZE = 256

cdef enum:
    CANDIDATE_BATCH_SIZE = 8


cdef class CholeskyFactor:
    """U in U'U, in the upper triangle."""

    cdef double[:, ::1] upper
    cdef Py_ssize_t size

    def __init__(self, Py_ssize_t capacity):
        self.upper = np.empty((capacity, capacity | 1))

    cdef void reset_matrix(self, Py_ssize_t size) noexcept nogil:
        cdef Py_ssize_t i
        self.size = size
        for i in range(size):
            memset(&self.upper[i, i], 0, (size - i) * sizeof(double))

    cdef void accumulate_block(self, double* block, int depth, bint transposed) noexcept nogil:
        """Add B B' for a block B of size x depth, or else for its transpose."""
        cdef int size = <int>self.size, stride = <int>self.upper.shape[1]
        cdef double one = 1
        cdef char* layout = "N" if transposed else "T"
        dsyrk(
            "L", layout, &size, &depth, &one, block, &size if transposed else &depth,
            &one, &self.upper[0, 0], &stride,
        )

    cdef bint factorize_matrix(self) noexcept nogil:
        cdef int size = <int>self.size, stride = <int>self.upper.shape[1], failed = 0
        dpotrf("L", &size, &self.upper[0, 0], &stride, &failed)
        return not failed

    cdef void solve_forward(self, double* x) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            x[i] *= 1 / self.upper[i, i]
            add_scaled(x + i + 1, -x[i], &self.upper[i, i] + 1, self.size - i - 1)

    cdef void solve_backward(self, double* x) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size - 1, -1, -1):
            x[i] -= dot(&self.upper[i, i] + 1, x + i + 1, self.size - i - 1)
            x[i] *= 1 / self.upper[i, i]

    cdef void append_column(self, const double* column, double pivot) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.size):
            self.upper[i, self.size] = column[i]
        self.upper[self.size, self.size] = pivot
        self.size += 1

    cdef void remove_column(self, Py_ssize_t index, double* workspace) noexcept nogil:
        cdef Py_ssize_t i
        self.size -= 1
        cdef size_t tail = (self.size - index) * sizeof(double)
        memcpy(workspace + index, &self.upper[index, index] + 1, tail)
        for i in range(index):
            memmove(&self.upper[i, index], &self.upper[i, index] + 1, tail)
        for i in range(index, self.size):
            memcpy(&self.upper[i, i], &self.upper[i + 1, i + 1], (self.size - i) * sizeof(double))
        self.add_outer(workspace, 1, index)

    cdef void add_outer(self, Output x, double sign, Py_ssize_t first) noexcept nogil:
        """Add sign * x x' to the matrix, from row `first` on. Overwrites x."""
        cdef Py_ssize_t i, j
        cdef double old, new, cosine, sine, secant
        cdef Output row
        for i in range(first, self.size):
            row = &self.upper[i, 0]
            old = row[i]
            new = sqrt(max(old * old + sign * x[i] * x[i], DAMPING * old * old))
            cosine, sine, secant = new / old, x[i] / old, old / new
            row[i] = new
            for j in range(i + 1, self.size):
                row[j] = (row[j] + sign * sine * x[j]) * secant
                x[j] = cosine * x[j] - sine * row[j]


cdef class Curvature:
    cdef Columns columns
    cdef CholeskyFactor factor
    cdef const Py_ssize_t[::1] order
    cdef const double[::1] l2, std
    cdef double[::1] risk, mean_factor, root, whitened, by_row, by_column, reduced, block
    cdef double[:, ::1] candidates, products
    cdef double[CANDIDATE_BATCH_SIZE] squares
    cdef Py_ssize_t n, limit, n_products, n_candidates
    cdef double penalty, weight
    cdef bint in_row_space, factored

    def __init__(self, Columns columns, sets, const double[::1] l2, const double[::1] std):
        self.columns, self.order, self.l2, self.std = columns, sets.order, l2, std
        self.n, self.weight = len(sets), sets.weight.sum()
        self.limit = min(columns.p, 2 * self.n + 16)
        self.factor = CholeskyFactor(self.limit)
        self.risk, self.mean_factor, self.root, self.whitened = np.empty((4, self.n))
        self.by_row, self.candidates = (
            np.empty(columns.n), np.zeros((CANDIDATE_BATCH_SIZE, columns.n))
        )
        self.products = np.empty((self.limit + 1, CANDIDATE_BATCH_SIZE))
        self.by_column, self.reduced = np.empty((2, columns.p + 1))
        self.block = np.empty(BLOCK_SIZE * self.limit)

    cdef inline double get_sum_of_squares(self, Py_ssize_t j) noexcept nogil:
        return self.weight * self.std[j] * self.std[j]

    cdef inline double get_ridge(self, Py_ssize_t j) noexcept nogil:
        cdef double min_ridge = MIN_ROW_SPACE_RIDGE if self.in_row_space else UNPENALIZED_RIDGE
        return max(self.penalty * self.l2[j], min_ridge * self.get_sum_of_squares(j))

    cdef inline double estimate_refresh_cost(self) noexcept nogil:
        """About how many iterations take as long as one refresh."""
        return 4 + 0.1 * min(self.columns.size, self.limit)

    cdef bint try_ridge_approximation(self, double penalty) noexcept nogil:
        """Approximate the Hessian by the ridge, if that dominates the data in every column."""
        cdef Py_ssize_t a, j
        self.penalty = penalty
        for a in range(self.columns.size):
            j = self.columns.active[a]
            if penalty * self.l2[j] < self.get_sum_of_squares(j):
                return False
        return True

    cdef double whiten_column(
        self, Input x, Output out, Py_ssize_t start, Py_ssize_t end, double later_sum
    ) noexcept nogil:
        """Some rows of the column of A. `later_sum` carries the sum of risk * x over later rows."""
        cdef Input risk = &self.risk[0], mean_factor = &self.mean_factor[0], root = &self.root[0]
        cdef const Py_ssize_t* order = &self.order[0]
        cdef Py_ssize_t i
        cdef double value
        for i in range(end - 1, start - 1, -1):
            value = x[order[i]]
            out[i - start] = root[i] * value - mean_factor[i] * later_sum
            later_sum += risk[i] * value
        return later_sum

    cdef void apply_whitening_transpose(self, double* by_row) noexcept nogil:
        """The vector whose products with the columns are A' times `whitened`."""
        cdef Py_ssize_t i
        cdef double earlier_sum = 0
        memset(by_row, 0, self.columns.n * sizeof(double))
        for i in range(self.n):
            by_row[self.order[i]] = self.root[i] * self.whitened[i] - self.risk[i] * earlier_sum
            earlier_sum += self.mean_factor[i] * self.whitened[i]

    cdef int refresh_hessian(self, Likelihood likelihood, double penalty) except -1 nogil:
        """Recompute the Hessian at the likelihood's current point."""
        cdef Py_ssize_t i
        cdef double later_sum = 0, damping = DAMPING
        self.penalty, self.factored = penalty, True
        for i in range(self.n - 1, -1, -1):
            self.risk[i] = likelihood.risk[i]
            self.root[i] = sqrt(likelihood.expected[i] * (later_sum / (later_sum + self.risk[i])))
            self.mean_factor[i] = self.root[i] / later_sum if later_sum > 0 else 0
            later_sum += self.risk[i]
        self.in_row_space = self.columns.size > self.limit
        while damping < 1:
            if self.in_row_space:
                self.sum_over_columns(damping)
            else:
                self.sum_over_rows(damping)
            if self.factor.factorize_matrix():
                break
            damping *= 100
        return 0

    cdef int sum_over_rows(self, double damping) except -1 nogil:
        cdef Py_ssize_t size = self.columns.size, end = self.n, depth, a
        self.factor.reset_matrix(size)
        self.by_column[:size] = 0
        while end > 0 and size > 0:
            depth = min(end, BLOCK_SIZE)
            for a in range(size):
                self.by_column[a] = self.whiten_column(
                    self.columns.get_active_column(a), &self.block[a * depth], end - depth, end,
                    self.by_column[a]
                )
            self.factor.accumulate_block(&self.block[0], <int>depth, False)
            self.columns.record_work(0.1 * size * size * depth)
            end -= depth
        for a in range(size):
            self.factor.upper[a, a] *= 1 + damping
            self.factor.upper[a, a] += self.get_ridge(self.columns.active[a])
        return 0

    cdef int sum_over_columns(self, double damping) except -1 nogil:
        cdef Py_ssize_t a
        self.factor.reset_matrix(self.n)
        for a in range(self.columns.size):
            self.whiten_over_ridge(self.columns.active[a], &self.block[a % BLOCK_SIZE * self.n])
            if (a + 1) % BLOCK_SIZE == 0 or a + 1 == self.columns.size:
                self.factor.accumulate_block(&self.block[0], <int>(a % BLOCK_SIZE + 1), True)
                self.columns.record_work(0.1 * self.n * self.n * BLOCK_SIZE)
        for a in range(self.n):
            self.factor.upper[a, a] = self.factor.upper[a, a] * (1 + damping) + 1
        return 0

    cdef void whiten_over_ridge(self, Py_ssize_t j, double* out) noexcept nogil:
        cdef double scale = 1 / sqrt(self.get_ridge(j))
        cdef Py_ssize_t i
        self.whiten_column(&self.columns.values[j, 0], out, 0, self.n, 0)
        for i in range(self.n):
            out[i] *= scale

    cdef void set_gradient(self, const double* slope) noexcept nogil:
        """Store the gradient from which `try_append_candidate` predicts the Newton step."""
        if not self.in_row_space:
            memcpy(&self.reduced[0], slope, self.columns.size * sizeof(double))
            self.factor.solve_forward(&self.reduced[0])

    cdef void stage_candidate(self, Py_ssize_t batch_index, Py_ssize_t j) noexcept nogil:
        """Put column j in the batch of candidates, which share one pass over the active columns."""
        self.n_products, self.n_candidates = 0, batch_index + 1
        if not self.in_row_space:
            self.whiten_column(&self.columns.values[j, 0], &self.whitened[0], 0, self.n, 0)
            self.squares[batch_index] = dot(&self.whitened[0], &self.whitened[0], self.n)
            self.apply_whitening_transpose(&self.candidates[batch_index, 0])

    cdef int multiply_candidates(self, Py_ssize_t first) except -1 nogil:
        """Bring `products` up to date, by blocks of rows that keep the candidates in the cache."""
        cdef Py_ssize_t n = self.columns.n, size = self.columns.size, start = 0, a, batch_index
        self.products[self.n_products:size, :] = 0
        while start < n:
            for a in range(self.n_products, size):
                for batch_index in range(first, self.n_candidates):
                    self.products[a, batch_index] += dot(
                        self.columns.get_active_column(a) + start,
                        &self.candidates[batch_index, start],
                        min(n - start, 2 * BLOCK_SIZE),
                    )
            start += 2 * BLOCK_SIZE
        self.n_products = size
        return self.columns.record_work(<double>size * n)

    cdef int try_append_candidate(
        self, Py_ssize_t batch_index, Py_ssize_t j, double slope, double margin
    ) except -1 nogil:
        """Add column j to the factor, unless the Newton step would remove its violation."""
        cdef Py_ssize_t size = self.columns.size, a
        cdef double* column = &self.by_column[0]
        cdef double diagonal, remaining_slope, pivot
        if self.in_row_space:
            self.whiten_over_ridge(j, &self.whitened[0])
            self.factor.add_outer(&self.whitened[0], 1, 0)
            self.columns.record_work(self.n * self.n)
            return True
        self.multiply_candidates(batch_index)
        for a in range(size):
            column[a] = self.products[a, batch_index]
        self.factor.solve_forward(column)
        remaining_slope = slope - dot(column, &self.reduced[0], size)
        if (remaining_slope if slope > 0 else -remaining_slope) <= margin:
            return False
        if size < self.limit:
            diagonal = self.squares[batch_index] + self.get_ridge(j)
            pivot = sqrt(max(diagonal - dot(column, column, size), DAMPING * diagonal))
            self.factor.append_column(column, pivot)
            self.reduced[size] = remaining_slope / pivot
        return True

    cdef void remove_column(self, Py_ssize_t index) noexcept nogil:
        if self.in_row_space:
            self.whiten_over_ridge(self.columns.active[index], &self.whitened[0])
            self.factor.add_outer(&self.whitened[0], -1, 0)
        else:
            self.factor.remove_column(index, &self.by_column[0])

    cdef int apply_inverse(self, double* x) except -1 nogil:
        """Multiply x by the inverse of the Hessian."""
        cdef Py_ssize_t a
        if self.factored and not self.in_row_space:
            self.factor.solve_forward(x)
            self.factor.solve_backward(x)
            return self.columns.record_work(self.factor.size * self.factor.size)
        for a in range(self.columns.size):
            x[a] /= self.get_ridge(self.columns.active[a])
        if not self.factored:
            return 0
        self.by_row[:] = 0
        self.columns.add_linear_combination(x, &self.by_row[0])
        self.whiten_column(&self.by_row[0], &self.whitened[0], 0, self.n, 0)
        self.factor.solve_forward(&self.whitened[0])
        self.factor.solve_backward(&self.whitened[0])
        self.apply_whitening_transpose(&self.by_row[0])
        self.columns.multiply_active(&self.by_row[0], &self.by_column[0])
        for a in range(self.columns.size):
            x[a] -= self.by_column[a] / self.get_ridge(self.columns.active[a])
        return 0


cdef class SecantHistory:
    """The last few steps and the changes of gradient along them, which correct a stale
    Hessian (limited-memory BFGS)."""

    cdef double[:, ::1] step, change
    cdef double[::1] product, alpha
    cdef Py_ssize_t count, depth

    def __init__(self, Py_ssize_t p, Py_ssize_t depth):
        self.step, self.change = np.empty((2, depth, p))
        self.product, self.alpha = np.empty((2, depth))
        self.depth = depth

    cdef void store_pair(
        self, const double* step, const double* old, const double* new, Py_ssize_t size
    ) noexcept nogil:
        cdef Py_ssize_t slot = self.count % self.depth, a
        for a in range(size):
            self.step[slot, a] = step[a]
            self.change[slot, a] = old[a] - new[a]
        self.product[slot] = dot(step, &self.change[slot, 0], size)
        self.count = self.count + 1 if self.product[slot] > 0 else 0

    cdef int apply_inverse(self, Curvature curvature, double* x, Py_ssize_t size) except -1 nogil:
        cdef Py_ssize_t oldest = max(0, self.count - self.depth), k, slot
        cdef double beta
        for k in range(self.count - 1, oldest - 1, -1):
            slot = k % self.depth
            self.alpha[slot] = dot(&self.step[slot, 0], x, size) / self.product[slot]
            add_scaled(x, -self.alpha[slot], &self.change[slot, 0], size)
        curvature.apply_inverse(x)
        for k in range(oldest, self.count):
            slot = k % self.depth
            beta = dot(&self.change[slot, 0], x, size) / self.product[slot]
            add_scaled(x, self.alpha[slot] - beta, &self.step[slot, 0], size)
        return 0
