# Work arrays that are aligned to cache lines.

cdef enum:
    CACHE_LINE = 64


def allocate_aligned_rows(Py_ssize_t n_rows, Py_ssize_t length, dtype):
    """Uninitialised rows, each padded to whole cache lines and starting on one."""
    width = (length * np.dtype(dtype).itemsize + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE
    raw = np.empty(n_rows * width + CACHE_LINE, dtype=np.uint8)
    cdef unsigned char[::1] view = raw
    skip = (CACHE_LINE - <size_t>&view[0] % CACHE_LINE) % CACHE_LINE
    return raw[skip:skip + n_rows * width].reshape(n_rows, width).view(dtype)


def allocate_aligned_zeros(Py_ssize_t n_rows, Py_ssize_t length, dtype=np.float64):
    rows = allocate_aligned_rows(n_rows, length, dtype)
    rows.fill(0)
    return rows


cdef object copy_to_array(const double* values, Py_ssize_t n):
    cdef double[::1] result = np.empty(n)
    memcpy(&result[0], values, n * sizeof(double))
    return np.asarray(result)


cdef int copy_from_array(const double[::1] values, double* out, Py_ssize_t n) except -1:
    if values.shape[0] != n:
        raise ValueError(f"A callback returned {values.shape[0]} values; expected {n}.")
    memcpy(out, &values[0], n * sizeof(double))
    return 0
