# Vector arithmetic that gives the same bits under every instruction set.
#
# Sums run in LANES explicit partial sums, joined in one fixed order. The compiler may widen
# the lanes but not reorder them. `exp` is a polynomial because libm's neither vectorises nor
# rounds alike on all platforms.

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef extern from *:
    ctypedef const double* Input "const double* __restrict"
    ctypedef double* Output "double* __restrict"

cdef enum:
    LANES = 8


cdef inline double sum_lanes(Input lane) noexcept nogil:
    cdef double even = (lane[0] + lane[4]) + (lane[2] + lane[6])
    return even + ((lane[1] + lane[5]) + (lane[3] + lane[7]))


cdef inline double dot(Input a, Input b, Py_ssize_t n) noexcept nogil:
    cdef double lane[LANES]
    cdef double remainder = 0
    cdef Py_ssize_t i, k
    for k in range(LANES):
        lane[k] = 0
    for i in range(n // LANES):
        for k in range(LANES):
            lane[k] += a[i * LANES + k] * b[i * LANES + k]
    for i in range(n - n % LANES, n):
        remainder += a[i] * b[i]
    return sum_lanes(lane) + remainder


cdef inline void dot_four(
    Input a, Input b, Input c, Input d, Input shared, Py_ssize_t n, Output out
) noexcept nogil:
    """Bit-identical to four calls of `dot`, with independent additions that pipeline."""
    cdef double a_lane[LANES]
    cdef double b_lane[LANES]
    cdef double c_lane[LANES]
    cdef double d_lane[LANES]
    cdef double a_remainder = 0, b_remainder = 0, c_remainder = 0, d_remainder = 0
    cdef Py_ssize_t i, k, j
    for k in range(LANES):
        a_lane[k] = b_lane[k] = c_lane[k] = d_lane[k] = 0
    for i in range(n // LANES):
        for k in range(LANES):
            j = i * LANES + k
            a_lane[k] += a[j] * shared[j]
            b_lane[k] += b[j] * shared[j]
            c_lane[k] += c[j] * shared[j]
            d_lane[k] += d[j] * shared[j]
    for j in range(n - n % LANES, n):
        a_remainder += a[j] * shared[j]
        b_remainder += b[j] * shared[j]
        c_remainder += c[j] * shared[j]
        d_remainder += d[j] * shared[j]
    out[0], out[1] = sum_lanes(a_lane) + a_remainder, sum_lanes(b_lane) + b_remainder
    out[2], out[3] = sum_lanes(c_lane) + c_remainder, sum_lanes(d_lane) + d_remainder


cdef inline double sum_values(Input a, Py_ssize_t n) noexcept nogil:
    cdef double lane[LANES]
    cdef double remainder = 0
    cdef Py_ssize_t i, k
    for k in range(LANES):
        lane[k] = 0
    for i in range(n // LANES):
        for k in range(LANES):
            lane[k] += a[i * LANES + k]
    for i in range(n - n % LANES, n):
        remainder += a[i]
    return sum_lanes(lane) + remainder


cdef inline double find_signed_max(Input a, Py_ssize_t n, double sign) noexcept nogil:
    """The largest of sign * a, for n >= 1."""
    cdef double lane[LANES]
    cdef double best = sign * a[0]
    cdef Py_ssize_t i, k
    for k in range(LANES):
        lane[k] = best
    for i in range(n // LANES):
        for k in range(LANES):
            lane[k] = max(lane[k], sign * a[i * LANES + k])
    for i in range(n - n % LANES, n):
        best = max(best, sign * a[i])
    for k in range(LANES):
        best = max(best, lane[k])
    return best


cdef inline void add_scaled(Output out, double factor, Input a, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] += factor * a[i]


@cython.cdivision(True)
cdef inline double exp(double x) noexcept nogil:
    """e^x to about one unit in the last place, with x clipped to [-700, 700]."""
    # Adding 1.5 * 2^52 leaves the nearest integer in the low bits.
    cdef double rounder = 6755399441055744.0
    cdef uint64_t bits
    cdef double power_of_two
    x = min(max(x, -700.0), 700.0)
    cdef double shifted = x * 1.4426950408889634 + rounder
    cdef double k = shifted - rounder
    cdef double r = (x - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    cdef double r2 = r * r
    cdef double r4 = r2 * r2
    cdef double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120))
    cdef double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880))
    cdef double high = (
        (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1 / 6227020800.0))
    )
    memcpy(&bits, &shifted, sizeof(double))
    bits = (bits + 1023) << 52
    memcpy(&power_of_two, &bits, sizeof(double))
    return (1 + (r + r2 * (low + r4 * (middle + r4 * high)))) * power_of_two
