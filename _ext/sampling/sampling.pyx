"""Draws that consume a NumPy Mersenne-Twister's outputs in the way that R's draws do."""

import numpy as np

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport exp, log, log1p
from libc.stdint cimport uint32_t, uint64_t


# The start of NumPy's public bitgen_t.
cdef struct BitGenerator:
    void *state
    uint64_t (*next_uint64)(void *) noexcept nogil
    uint32_t (*next_uint32)(void *) noexcept nogil


cdef BitGenerator *get_bit_generator(bit_generator) except NULL:
    return <BitGenerator *>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")


def draw_indices(bit_generator, Py_ssize_t n, Py_ssize_t size, bint replace):
    """`size` indices below n. Without replacement, the pool's last item replaces each draw."""
    cdef BitGenerator *source = get_bit_generator(bit_generator)
    cdef Py_ssize_t[::1] drawn = np.empty(size, np.intp)
    cdef Py_ssize_t[::1] pool = np.arange(0 if replace else n, dtype=np.intp)
    cdef Py_ssize_t k, index
    with bit_generator.lock:
        draw_bounded_integers(source, n, not replace, drawn)
    for k in range(0 if replace else size):
        index = drawn[k]
        drawn[k], pool[index] = pool[index], pool[n - k - 1]
    return np.asarray(drawn)


def draw_multinomial(bit_generator, Py_ssize_t size, const double[::1] probabilities):
    """Each item gets a binomial count of the draws that remain after the earlier items."""
    cdef BitGenerator *source = get_bit_generator(bit_generator)
    cdef Py_ssize_t[::1] counts = np.zeros(probabilities.shape[0], np.intp)
    cdef Py_ssize_t k, last = probabilities.shape[0] - 1
    # Rounding decides whether the last of equal probabilities exceeds 0.5, so it must match R's.
    cdef long double remaining_probability = 0
    for k in range(last + 1):
        remaining_probability += probabilities[k]
    with bit_generator.lock:
        for k in range(last):
            if size and probabilities[k]:
                counts[k] = draw_binomial(
                    source, size, probabilities[k] / max(remaining_probability, probabilities[k])
                )
                size, remaining_probability = (
                    size - counts[k], remaining_probability - probabilities[k]
                )
    counts[last] = size
    return np.asarray(counts)


cdef void draw_bounded_integers(
    BitGenerator *source, uint64_t limit, bint shrinking, Py_ssize_t[::1] out
) noexcept:
    """Join the top halves of outputs, keep just enough bits, and reject what is too large."""
    cdef uint64_t index
    cdef Py_ssize_t k = 0
    cdef int bits = 63, _
    while k < out.shape[0]:
        while bits and not (limit - 1) >> (bits - 1):
            bits -= 1
        index = 0
        for _ in range(bits // 16 + 1):
            index = index << 16 | source.next_uint32(source.state) >> 16
        index &= (<uint64_t>1 << bits) - 1
        # A branch on the rejection would be mispredicted often.
        out[k] = index
        k += index < limit
        limit -= (index < limit) & shrinking


cdef Py_ssize_t draw_binomial(BitGenerator *source, Py_ssize_t n, double probability) noexcept:
    """Invert the distribution at one uniform draw, as R does for a mean below 30."""
    if probability >= 1:
        return n
    if probability > 0.5:
        return n - draw_binomial(source, n, 1 - probability)
    cdef double remaining_mass = source.next_uint32(source.state) / 4294967296.0
    cdef double log_mass = n * log1p(-probability)
    cdef Py_ssize_t count = 0
    while count < n and remaining_mass >= exp(log_mass):
        remaining_mass -= exp(log_mass)
        log_mass += log((n - count) * probability / ((count + 1) * (1 - probability)))
        count += 1
    return count
