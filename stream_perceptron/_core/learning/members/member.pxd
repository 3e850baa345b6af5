from libc.stdint cimport int32_t

from stream_perceptron._core.features.vectorizer cimport Vectorizer
from stream_perceptron._core.learning.cells cimport Cells
from stream_perceptron._core.table cimport Table


cdef class Member:
    cdef Vectorizer features
    cdef readonly str name
    cdef bint is_linear  # whether each feature's effect is its own, whatever the others are
    cdef bint is_featureless  # whether it looks at no feature at all
    cdef int columns  # 1 for two classes, which share a score
    cdef double* scores
    cdef double* scratch  # as long as `scores`, and at least two
    cdef Table score_table

    cdef int score(self) except -1
    cdef int learn(self, int label, double importance) except -1
    cdef int open_rows(self, const int32_t* rows, Py_ssize_t count) except -1
    cdef int set_classes(self, int classes) except -1
    cdef int reset(self) except -1
    cdef int doze(self, int label, double importance) except -1
    cdef Py_ssize_t row_bytes(self) noexcept
    cdef Py_ssize_t fixed_bytes(self) noexcept
    cdef Cells table(self)
    cdef double weight(self, Py_ssize_t row, int column) noexcept
    cdef int explain(self, int column, double* effects) except -1
    cdef dict dump(self)
    cdef int restore(self, dict saved, int classes) except -1


cdef enum:
    NO_COLUMN = -1


cdef inline int best(const double* scores, int columns, int excluded) noexcept nogil:
    """The class with the highest score. A tie is +1 among two classes, else the first."""
    if columns == 1:
        return scores[0] >= 0
    cdef int column, winner = 1 if excluded == 0 else 0
    cdef double top = scores[winner]
    for column in range(winner + 1, columns):
        if scores[column] > top and column != excluded:
            winner, top = column, scores[column]
    return winner
