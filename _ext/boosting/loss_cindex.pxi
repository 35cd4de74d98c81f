# Minus the smoothed C-index: the weighted sum over pairs of logistic((f_j - f_i) / sigma).
#
# Rows are in time order, and pairs come as terms: event `row[t]` with every row from `start[t]`
# on, weighted by term_weight[t] * weight[j]. So no m x m array exists. A pair's gradient
# is the logistic slope k(a - b) = e^a e^b / (e^a + e^b)^2.
#
# Small samples sum all pairs, with m exponentials and one division for two pairs. Large ones keep
# the running sum of slopes as a function of f, on Chebyshev nodes, and interpolate it: O(m).

cdef enum:
    NODE_COUNT = 32          # per panel; the slope's poles at +-i pi then leave an error near 1e-14
    PANEL_RADIUS = 8           # panels to each side, beyond which the slope is below 1e-17
    MAX_PANELS = 2048

cdef double PANEL_WIDTH = 5
# Over a wider range of f / sigma, a product of two exponentials could overflow.
cdef double MAX_PRODUCT_RANGE = 600


cdef inline double compute_logistic_slope(double ratio) noexcept nogil:
    return ratio / ((1 + ratio) * (1 + ratio))


cdef inline void accumulate_pair_gradients(
    Input power, Input weighted_power, Input first_mask, Input second_mask, Py_ssize_t n_blocks,
    Input event_power, Input event_weight, Output row_buffer, Output sums,
) noexcept nogil:
    """Add two terms' slopes to the later rows, and store each term's total in `sums`."""
    cdef double first_lane[LANES]
    cdef double second_lane[LANES]
    cdef double first, second, inverse_product, first_slope, second_slope
    cdef double first_power = event_power[0], second_power = event_power[1]
    cdef double first_weight = event_weight[0], second_weight = event_weight[1]
    cdef Py_ssize_t block, k, j
    for k in range(LANES):
        first_lane[k] = second_lane[k] = 0
    for block in range(n_blocks):
        for k in range(LANES):
            j = block * LANES + k
            first = first_power + power[j]
            second = second_power + power[j]
            inverse_product = 1 / (first * second)
            first_slope = (inverse_product * second) * (inverse_product * second) * first_mask[j]
            second_slope = (inverse_product * first) * (inverse_product * first) * second_mask[j]
            first_lane[k] += first_slope * weighted_power[j]
            second_lane[k] += second_slope * weighted_power[j]
            row_buffer[j] += first_slope * first_weight + second_slope * second_weight
    sums[0] = sum_lanes(first_lane)
    sums[1] = sum_lanes(second_lane)


cdef class SlopeSum:
    """The sum of weight * k(x - x_i) over the rows added so far, for x at any of the rows."""

    cdef double[:, ::1] at_nodes
    cdef double[::1] node, node_power, node_weight, panel_power, position, power
    cdef Py_ssize_t[::1] panel
    cdef unsigned char[::1] occupied
    cdef Py_ssize_t n_panels

    def __init__(self, Py_ssize_t n):
        angles = (np.arange(NODE_COUNT) + 0.5) * np.pi / NODE_COUNT
        self.node = PANEL_WIDTH / 2 * np.cos(angles)
        self.node_weight = np.sin(angles) * (-1.0) ** np.arange(NODE_COUNT)
        self.node_power = np.exp(self.node)
        self.panel_power = np.exp(PANEL_WIDTH * np.arange(-PANEL_RADIUS, PANEL_RADIUS + 1.0))
        self.at_nodes = allocate_aligned_rows(MAX_PANELS, NODE_COUNT, np.float64)
        self.occupied = np.empty(MAX_PANELS, dtype=np.uint8)
        self.position, self.power = np.empty((2, n))
        self.panel = np.empty(n, dtype=np.intp)

    cdef void locate_rows(self, Input x, double half_range) noexcept nogil:
        """Find each row's panel, and its position relative to that panel's midpoint."""
        cdef Output position = &self.position[0], power = &self.power[0]
        cdef Py_ssize_t i, n = self.position.shape[0]
        self.n_panels = <Py_ssize_t>(2 * half_range / PANEL_WIDTH) + 1
        self.occupied[:self.n_panels] = False
        for i in range(n):
            self.panel[i] = min(<Py_ssize_t>((x[i] + half_range) / PANEL_WIDTH), self.n_panels - 1)
            self.occupied[self.panel[i]] = True
            position[i] = x[i] + half_range - (self.panel[i] + 0.5) * PANEL_WIDTH
        for i in range(n):
            power[i] = exp(-position[i])

    cdef void clear_sums(self) noexcept nogil:
        self.at_nodes[:self.n_panels] = 0

    @cython.final
    cdef inline void add_row(self, Py_ssize_t row, double weight) noexcept nogil:
        cdef Py_ssize_t origin = self.panel[row], panel, k
        cdef Input node_power = &self.node_power[0]
        cdef Output sums
        cdef double power
        for panel in range(
            max(origin - PANEL_RADIUS, 0), min(origin + PANEL_RADIUS + 1, self.n_panels)
        ):
            if self.occupied[panel]:
                power = self.power[row] * self.panel_power[panel - origin + PANEL_RADIUS]
                sums = &self.at_nodes[panel, 0]
                for k in range(NODE_COUNT):
                    sums[k] += weight * compute_logistic_slope(power * node_power[k])

    @cython.final
    cdef inline double interpolate_at(self, Py_ssize_t row) noexcept nogil:
        """The barycentric formula, perturbed where the row falls on a node."""
        cdef double fraction[NODE_COUNT]
        cdef Input node = &self.node[0], node_weight = &self.node_weight[0]
        cdef double position = self.position[row]
        cdef Py_ssize_t k
        for k in range(NODE_COUNT):
            fraction[k] = node_weight[k] / ((position - node[k]) + 1e-100)
        return (
            dot(fraction, &self.at_nodes[self.panel[row], 0], NODE_COUNT)
            / sum_values(fraction, NODE_COUNT)
        )


cdef class ConcordanceLoss(Loss):
    cdef const Py_ssize_t[::1] row, start
    cdef const double[::1] term_weight, weight
    cdef double sigma, tied_fraction, n_pairs
    cdef double[::1] x, power, weighted_power, row_buffer, step_mask
    cdef SlopeSum slopes
    cdef public double interpolation_cost

    def __init__(self, row, start, term_weight, weight, double tied_fraction, double sigma):
        """`start` must ascend. `tied_fraction` is the part of the index that no f can change."""
        self.n = len(weight)
        self.row, self.start, self.term_weight, self.weight = row, start, term_weight, weight
        self.tied_fraction, self.sigma = tied_fraction, sigma
        self.n_pairs = np.sum(self.n - start)
        self.x, self.power, self.weighted_power, self.row_buffer = allocate_aligned_zeros(4, self.n)
        self.power[:] = 1
        self.step_mask = np.repeat([0.0, 1.0], self.power.shape[0])
        self.slopes = SlopeSum(self.n)
        # One row on one panel takes as long as this many pairs.
        self.interpolation_cost = 32

    cdef double rescale_scores(self, Input f) noexcept nogil:
        """Fill x with f / sigma about the middle of its range, and return half that range."""
        cdef double high = find_signed_max(f, self.n, 1), low = -find_signed_max(f, self.n, -1)
        cdef double middle = (high + low) / 2, inverse = 1 / self.sigma
        cdef Output x = &self.x[0], power = &self.power[0], weighted = &self.weighted_power[0]
        cdef Input weight = &self.weight[0]
        cdef Py_ssize_t i
        for i in range(self.n):
            x[i] = (f[i] - middle) * inverse
        for i in range(self.x.shape[0]):
            power[i] = exp(x[i])
        for i in range(self.n):
            weighted[i] = weight[i] * power[i]
        return max(high - middle, middle - low) * inverse

    cdef double compute_value(self, Input f) except? -1e300 nogil:
        cdef bint safe = 2 * self.rescale_scores(f) <= MAX_PRODUCT_RANGE
        cdef Input x = &self.x[0], power = &self.power[0]
        cdef Output fraction = &self.row_buffer[0]
        cdef double index = self.tied_fraction, origin
        cdef Py_ssize_t term, start, j
        for term in range(self.row.shape[0]):
            start = self.start[term]
            if safe:
                origin = power[self.row[term]]
                for j in range(start, self.n):
                    fraction[j] = power[j] / (power[j] + origin)
            else:
                origin = x[self.row[term]]
                for j in range(start, self.n):
                    fraction[j] = 1 / (1 + exp(origin - x[j]))
            index += self.term_weight[term] * dot(
                fraction + start, &self.weight[start], self.n - start
            )
        return -index

    cdef int compute_negative_gradient(self, Input f, Output negative_gradient) except -1 nogil:
        cdef double half_range = self.rescale_scores(f), inverse = 1 / self.sigma
        cdef double n_panels = 2 * half_range / PANEL_WIDTH + 1
        cdef double per_row = self.interpolation_cost * (2 + min(n_panels, 2.0 * PANEL_RADIUS + 1))
        cdef Py_ssize_t i
        for i in range(self.n):
            negative_gradient[i] = 0
        if n_panels < MAX_PANELS and per_row * (self.n + self.row.shape[0]) < self.n_pairs:
            self.slopes.locate_rows(&self.x[0], half_range)
            self.sum_interpolated(negative_gradient)
        elif 2 * half_range <= MAX_PRODUCT_RANGE:
            self.sum_pairs(negative_gradient)
        else:
            self.sum_distant_pairs(negative_gradient)
        for i in range(self.n):
            negative_gradient[i] *= inverse
        return 0

    cdef void sum_pairs(self, Output gradient) noexcept nogil:
        cdef Py_ssize_t padded = self.power.shape[0], n_terms = self.row.shape[0]
        cdef Py_ssize_t term_pair, first, second, begin, j
        cdef Input power = &self.power[0], weighted = &self.weighted_power[0]
        cdef Input mask_start = &self.step_mask[padded]
        cdef Output row_buffer = &self.row_buffer[0]
        cdef double event_power[2]
        cdef double event_weight[2]
        cdef double sums[2]
        for j in range(padded):
            row_buffer[j] = 0
        for term_pair in range((n_terms + 1) // 2):
            first = 2 * term_pair
            second = min(first + 1, n_terms - 1)
            event_power[0], event_power[1] = power[self.row[first]], power[self.row[second]]
            event_weight[0] = self.term_weight[first] * event_power[0]
            event_weight[1] = self.term_weight[second] * event_power[1] * (second > first)
            begin = self.start[first] // LANES * LANES
            accumulate_pair_gradients(
                power + begin, weighted + begin,
                mask_start + begin - self.start[first], mask_start + begin - self.start[second],
                (padded - begin) // LANES, event_power, event_weight, row_buffer + begin, sums,
            )
            gradient[self.row[first]] -= event_weight[0] * sums[0]
            gradient[self.row[second]] -= event_weight[1] * sums[1]
        for j in range(self.n):
            gradient[j] += weighted[j] * row_buffer[j]

    cdef void sum_distant_pairs(self, Output gradient) noexcept nogil:
        cdef Input x = &self.x[0], weight = &self.weight[0]
        cdef Output row_buffer = &self.row_buffer[0]
        cdef Py_ssize_t term, start, j
        cdef double origin, event_weight
        for term in range(self.row.shape[0]):
            start = self.start[term]
            origin, event_weight = x[self.row[term]], self.term_weight[term]
            for j in range(start, self.n):
                row_buffer[j] = weight[j] * compute_logistic_slope(
                    exp(-min(fabs(x[j] - origin), MAX_PRODUCT_RANGE))
                )
            add_scaled(gradient + start, event_weight, row_buffer + start, self.n - start)
            gradient[self.row[term]] -= (
                event_weight * sum_values(row_buffer + start, self.n - start)
            )

    cdef void sum_interpolated(self, Output gradient) noexcept nogil:
        cdef Py_ssize_t term, j = self.n, n_terms = self.row.shape[0]
        self.slopes.clear_sums()
        for term in range(n_terms - 1, -1, -1):
            while j > self.start[term]:
                j -= 1
                self.slopes.add_row(j, self.weight[j])
            gradient[self.row[term]] -= (
                self.term_weight[term] * self.slopes.interpolate_at(self.row[term])
            )
        self.slopes.clear_sums()
        term = 0
        for j in range(self.n):
            while term < n_terms and self.start[term] <= j:
                self.slopes.add_row(self.row[term], self.term_weight[term])
                term += 1
            gradient[j] += self.weight[j] * self.slopes.interpolate_at(j)
