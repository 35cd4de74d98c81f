# The base-learner interface of the boosting loop, and its two implementations.

cdef class BaseLearners:
    cdef readonly Py_ssize_t count

    cdef Py_ssize_t select_learner(self, Output gradient) except -2 nogil:
        """Return the index of the best fit to the weighted negative gradient, or -1 if none.

        `gradient` may be overwritten; `compute_step_length` receives the overwritten values.
        """
        return -1

    cdef double compute_step_length(
        self, Py_ssize_t index, Input gradient, double learning_rate
    ) noexcept nogil:
        """Return the multiple of the selected direction that the step adds."""
        return 0

    cdef double get_direction_norm(self, Py_ssize_t index) noexcept nogil:
        return 0

    cdef void add_step(self, Output score, double step_length, Py_ssize_t index) noexcept nogil:
        pass


@cython.final
cdef class LinearBaseLearners(BaseLearners):
    """One least-squares slope per column. The direction of a step is the column."""

    cdef Columns columns
    cdef ScreenedSearch search
    cdef const double[::1] inverse_root_weight

    def __init__(self, Columns columns, bint screen):
        self.count = columns.p
        self.columns = columns
        self.search = ScreenedSearch(columns, screen)
        self.inverse_root_weight = 1 / np.asarray(columns.root_weight)

    cdef Py_ssize_t select_learner(self, Output gradient) except -2 nogil:
        cdef Input factor = &self.inverse_root_weight[0]
        cdef Py_ssize_t i
        for i in range(self.columns.n):
            gradient[i] *= factor[i]
        return self.search.find_best_column(gradient)

    cdef double compute_step_length(
        self, Py_ssize_t index, Input gradient, double learning_rate
    ) noexcept nogil:
        cdef Input weighted = self.columns.get_column(index)
        cdef double norm = self.columns.norm[index]
        return learning_rate * dot(weighted, gradient, self.columns.n) / norm / norm

    cdef double get_direction_norm(self, Py_ssize_t index) noexcept nogil:
        return self.columns.norm[index]

    cdef void add_step(self, Output score, double step_length, Py_ssize_t index) noexcept nogil:
        self.columns.add_column(score, step_length, index)


@cython.final
cdef class CallbackBaseLearners(BaseLearners):
    """Base learners fitted by a Python function. The direction of a step is the fitted values.

    `fit_function` maps the gradient to an index and the fitted values, or to None.
    """

    cdef object fit_function
    cdef double[::1] direction

    def __init__(self, Py_ssize_t count, Py_ssize_t n, fit_function):
        self.count = count
        self.fit_function = fit_function
        self.direction = np.empty(n)

    cdef Py_ssize_t select_learner(self, Output gradient) except -2 nogil:
        cdef Py_ssize_t n = self.direction.shape[0]
        with gil:
            fit = self.fit_function(copy_to_array(gradient, n))
            if fit is None:
                return -1
            if not 0 <= fit[0] < self.count:
                raise ValueError(
                    f"The base learner index is {fit[0]}; expected 0 to {self.count - 1}."
                )
            copy_from_array(fit[1], &self.direction[0], n)
            return fit[0]

    cdef double compute_step_length(
        self, Py_ssize_t index, Input gradient, double learning_rate
    ) noexcept nogil:
        return learning_rate

    cdef double get_direction_norm(self, Py_ssize_t index) noexcept nogil:
        return sqrt(dot(&self.direction[0], &self.direction[0], self.direction.shape[0]))

    cdef void add_step(self, Output score, double step_length, Py_ssize_t index) noexcept nogil:
        add_scaled(score, step_length, &self.direction[0], self.direction.shape[0])
