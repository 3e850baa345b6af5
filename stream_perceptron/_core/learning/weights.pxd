from libc.stdint cimport int64_t

from stream_perceptron._core.features.event cimport Event
from stream_perceptron._core.table cimport Table


cdef enum Rule:
    ROSENBLATT, REFLECTION, PASSIVE_AGGRESSIVE, AROW


cdef class Weights:
    cdef Rule rule
    cdef double setting
    cdef bint averaged, banded
    cdef Table table, scratch
    cdef Py_ssize_t columns, width, stride, variances, lags
    cdef int64_t steps
    cdef double* current
    cdef double* scores

    cdef int lay_out(self, Py_ssize_t columns) except -1
    cdef int clear_rows(self, Py_ssize_t first, Py_ssize_t end) except -1
    cdef int widen(self, Py_ssize_t classes, Py_ssize_t rows) except -1
    cdef double* row(self, Py_ssize_t row) noexcept
    cdef double weight(self, Py_ssize_t row, Py_ssize_t column) noexcept
    cdef int score(self, Event* event) noexcept
    cdef bint learn(self, Event* event, int label, double importance) noexcept
    cdef double step(self, Event* event, Py_ssize_t size, int up, int down, double margin,
                     double importance) noexcept
    cdef void move(self, Event* event, Py_ssize_t size, int column, double step) noexcept
    cdef bint move_by_confidence(self, Event* event, Py_ssize_t size, int up, int down,
                                 double margin, double importance) noexcept
    cdef dict dump(self, Py_ssize_t rows)
    cdef int restore(self, dict saved, Py_ssize_t classes, Py_ssize_t rows) except -1
