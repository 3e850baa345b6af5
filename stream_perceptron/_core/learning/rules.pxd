cimport cython
from libc.stdint cimport int64_t

from stream_perceptron._core.features.vector cimport Entry
from stream_perceptron._core.table cimport Table

from .formulas cimport NO_COLUMN, Rule, best, is_due
from .tables cimport Cells, Doubles


@cython.final
cdef class Weights:
    cdef Rule rule
    cdef double setting  # η, λ, C or r
    cdef Cells cells
    cdef int64_t steps
    cdef int lags  # the lane of the lags, or 0 if the weights are not averaged
    cdef Doubles sums
    cdef Table copies
    cdef double* current  # the scores that the rule sees
    cdef double* scores  # those that predict, which differ if the weights are averaged

    cdef int set_classes(self, int classes) except -1
    cdef double weight(self, Py_ssize_t row, int column) noexcept
    cdef void clear_scores(self) noexcept
    cdef void add(self, const Entry* entries, Py_ssize_t size) noexcept
    cdef int finish_scores(self) noexcept
    cdef int learn(self, const Entry* entries, Py_ssize_t size, int label,
                   double importance) except -1

    cdef inline bint is_due_for_two(self, double z, int label) noexcept:
        """Whether the rule updates at this score, with two classes."""
        # Arithmetic, since no branch predictor can guess a label.
        return is_due(self.rule, best(&z, 1, NO_COLUMN) != label, z * (2 * label - 1))
