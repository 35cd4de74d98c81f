# The column most correlated with the gradient, found exactly without scoring most columns.
#
# Take unit columns z and a unit gradient u = a u0 + d, where u0 is an earlier one. Then
# |z.u| <= |a| |z.u0| + |d|. Each level holds the columns of the level before it that were near
# the best at its own u0. Only the innermost is scored, for as long as that bound rules out
# the excluded columns; when it fails, the search moves out by one level and filters again.
#
# Levels are scored on 16-bit copies of z and u. Integer sums are exact in any order, and rounding
# moves a score by at most `margin`. Columns within that of the best are rescored in doubles.

from libc.stdint cimport int16_t, int32_t
from libc.stdlib cimport abs as magnitude

cdef enum:
    N_LEVELS = 5
    QUANTIZATION_SCALE = 32767
    SHORTS_PER_LINE = 32

# The fraction of the best score that keeps a column in each level.
cdef double KEEP_FRACTIONS[N_LEVELS]
KEEP_FRACTIONS[:] = [0, 0.55, 0.76, 0.89, 0.955]
# Scores this close are tied, so that of two proportional columns the first is selected.
cdef double TIE_TOLERANCE = 5e-13


cdef inline void quantize_values(
    Input values, double factor, int16_t* out, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = <int16_t>(
            <int32_t>(values[i] * factor + (QUANTIZATION_SCALE + 1.5)) - (QUANTIZATION_SCALE + 1)
        )


cdef inline void score_four_columns(
    const int16_t* table, const int32_t* members, const int16_t* u, Py_ssize_t n_lines,
    int32_t* scores,
) noexcept nogil:
    cdef Py_ssize_t width = n_lines * SHORTS_PER_LINE, i
    cdef const int16_t* a = table + members[0] * width
    cdef const int16_t* b = table + members[1] * width
    cdef const int16_t* c = table + members[2] * width
    cdef const int16_t* d = table + members[3] * width
    cdef int32_t a_sum = 0, b_sum = 0, c_sum = 0, d_sum = 0
    for i in range(width):
        a_sum += a[i] * u[i]
        b_sum += b[i] * u[i]
        c_sum += c[i] * u[i]
        d_sum += d[i] * u[i]
    scores[0], scores[1], scores[2], scores[3] = a_sum, b_sum, c_sum, d_sum


@cython.final
cdef class ScreenedSearch:
    cdef Columns columns
    cdef int16_t[:, ::1] table
    cdef int16_t[::1] quantized
    cdef int32_t[:, ::1] members, scores
    cdef double[:, ::1] snapshots
    cdef double[::1] exact_scores
    cdef Py_ssize_t size[N_LEVELS + 1]
    cdef double excluded_score_bounds[N_LEVELS]
    cdef double margin
    cdef Py_ssize_t n, innermost_level

    def __init__(self, Columns columns, bint screen):
        """Without `screen`, every column is scored exactly at every step."""
        self.columns, self.n = columns, columns.n
        self.table = allocate_aligned_rows(columns.p, self.n, np.int16)
        self.quantized = allocate_aligned_zeros(1, self.n, np.int16)[0]
        # One more level holds the columns to rescore. Each level is padded to a multiple of 4.
        self.members = np.empty((N_LEVELS + 1, columns.p + 4), dtype=np.int32)
        self.scores = np.empty((N_LEVELS + 1, columns.p + 4), dtype=np.int32)
        self.exact_scores = np.empty(columns.p)
        self.snapshots = allocate_aligned_zeros(N_LEVELS, self.n)
        rounding = 0.501 * sqrt(self.n) / QUANTIZATION_SCALE
        self.margin = 2 * rounding + rounding * rounding if screen else 2
        with nogil:
            self.fill_table()

    cdef void fill_table(self) noexcept nogil:
        cdef Output values = &self.snapshots[0, 0]
        cdef Py_ssize_t column, padded = self.snapshots.shape[1]
        cdef double norm
        for column in range(self.columns.p):
            norm = self.columns.gather_column(column, values)
            if norm > 1e-150:
                self.table[column, self.table.shape[1] - SHORTS_PER_LINE:] = 0
                quantize_values(values, QUANTIZATION_SCALE / norm, &self.table[column, 0], padded)
                self.members[0, self.size[0]] = <int32_t>column
                self.size[0] += 1

    cdef Py_ssize_t find_best_column(self, Input gradient) noexcept nogil:
        """The best column, the first of tied ones; -1 if there is nothing to fit."""
        cdef double norm = sqrt(dot(gradient, gradient, self.n)), best, inverse = 1 / norm
        cdef Py_ssize_t level = self.innermost_level, padded = self.snapshots.shape[1], i
        cdef Output u = &self.snapshots[0, 0]
        cdef double upper_bounds[N_LEVELS]
        if not (1e-150 < norm < INFINITY and self.size[0]):
            return -1
        for i in range(padded):
            u[i] = gradient[i] * inverse
        quantize_values(u, QUANTIZATION_SCALE, &self.quantized[0], padded)

        upper_bounds[0] = -INFINITY
        for i in range(1, level + 1):
            upper_bounds[i] = max(upper_bounds[i - 1], self.bound_excluded_scores(i))
        best = self.score_level(level)
        while best - self.margin <= upper_bounds[level]:
            level -= 1
            best = self.score_level(level)

        for i in range(level + 1, N_LEVELS):
            self.excluded_score_bounds[i] = min(KEEP_FRACTIONS[i] * best, best - 2 * self.margin)
            self.filter_level(i, self.excluded_score_bounds[i])
            self.snapshots[i, :] = self.snapshots[0, :]
        self.innermost_level = N_LEVELS - 1
        self.filter_level(N_LEVELS, best - 2 * self.margin)
        return self.select_by_exact_score(gradient)

    cdef inline double bound_excluded_scores(self, Py_ssize_t level) noexcept nogil:
        cdef double a = dot(
            &self.snapshots[0, 0], &self.snapshots[level, 0], self.snapshots.shape[1]
        )
        cdef double drift = sqrt(max(1 - a * a, 0.0) + 1e-15 * self.n)
        return fabs(a) * (self.excluded_score_bounds[level] + self.margin) + drift

    cdef double score_level(self, Py_ssize_t level) noexcept nogil:
        """Score the level's members, and return the largest absolute score."""
        cdef int32_t* members = &self.members[level, 0]
        cdef int32_t* scores = &self.scores[level, 0]
        cdef Py_ssize_t size = self.size[level], i
        cdef int32_t best = 0
        for i in range(4):
            members[size + i] = members[0]
        for i in range((size + 3) // 4):
            score_four_columns(
                &self.table[0, 0], members + 4 * i, &self.quantized[0],
                self.table.shape[1] // SHORTS_PER_LINE, scores + 4 * i,
            )
        for i in range(size):
            scores[i] = magnitude(scores[i])
            best = max(best, scores[i])
        return best * (1.0 / QUANTIZATION_SCALE / QUANTIZATION_SCALE)

    cdef void filter_level(self, Py_ssize_t level, double min_score) noexcept nogil:
        """Fill a level with the members of the one before that score at least `min_score`."""
        cdef const int32_t* members = &self.members[level - 1, 0]
        cdef const int32_t* scores = &self.scores[level - 1, 0]
        cdef int32_t* kept = &self.members[level, 0]
        cdef int32_t* kept_scores = &self.scores[level, 0]
        cdef int32_t threshold = <int32_t>(
            max(min_score, 0.0) * QUANTIZATION_SCALE * QUANTIZATION_SCALE
        )
        cdef Py_ssize_t size = 0, i
        for i in range(self.size[level - 1]):
            kept[size], kept_scores[size] = members[i], scores[i]
            size += scores[i] >= threshold
        self.size[level] = size

    cdef Py_ssize_t select_by_exact_score(self, Input gradient) noexcept nogil:
        cdef const int32_t* candidates = &self.members[N_LEVELS, 0]
        cdef const double* values
        cdef double best = 0
        cdef Py_ssize_t i
        if self.size[N_LEVELS] == 1:
            return candidates[0]
        for i in range(self.size[N_LEVELS]):
            values = self.columns.get_column(candidates[i])
            self.exact_scores[i] = (
                fabs(dot(values, gradient, self.n)) / self.columns.norm[candidates[i]]
            )
            best = max(best, self.exact_scores[i])
        i = 0
        while self.exact_scores[i] < best * (1 - TIE_TOLERANCE):
            i += 1
        return candidates[i]
