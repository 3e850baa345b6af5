from libc.stdint cimport int32_t

from stream_perceptron._core.features.vectorizer cimport Vectorizer


cdef class Member:
    cdef Vectorizer features
    cdef readonly str name
    cdef int columns  # 1 for two classes, which share a score
    cdef double* scores

    cdef int score(self) except -1
    cdef int learn(self, int label, double importance) except -1
    cdef int open_rows(self, const int32_t* rows, Py_ssize_t count) except -1
    cdef int set_classes(self, int classes) except -1
    cdef int reset(self) except -1
    cdef Py_ssize_t row_bytes(self) noexcept
    cdef double weight(self, Py_ssize_t row, int column) noexcept
    cdef dict dump(self)
    cdef int restore(self, dict saved, int classes) except -1


cdef enum:
    NO_COLUMN = -1


cdef inline int best(const double* scores, int columns, int excluded) noexcept nogil:
    """The class with the highest score. A tie is +1 among two classes, else the first."""
    if columns == 1:
        return scores[0] >= 0
    cdef int column, winner = 1 if excluded == 0 else 0
    for column in range(winner + 1, columns):
        if scores[column] > scores[winner] and column != excluded:
            winner = column
    return winner
