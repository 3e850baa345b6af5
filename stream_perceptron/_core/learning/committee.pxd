from cpython.ref cimport PyObject
from libc.math cimport fabs

from stream_perceptron._core.features.event cimport Event
from .weights cimport Weights


cdef enum:
    MAX_MEMBERS = 8


cdef struct Standing:
    double error  # recent, and weighted like the updates
    double spread  # the recent size of its scores


cdef inline void track_spread(Standing* standing, Weights member) noexcept:
    cdef int column
    cdef double size = fabs(member.scores[0]), low = member.scores[0], high = low
    if member.columns > 1:
        for column in range(member.columns):
            low, high = min(low, member.scores[column]), max(high, member.scores[column])
        size = (high - low) / 2
    if standing.spread < 1e-150:
        standing.spread = size if size >= 1e-150 else 0
    else:
        standing.spread += (min(size, 10 * standing.spread) - standing.spread) * (
            0.01 if member.steps >= 100 else 1.0 / (member.steps + 1)
        )


cdef class Committee:
    cdef list members
    cdef PyObject* borrowed[MAX_MEMBERS]
    cdef Standing[MAX_MEMBERS] standings
    cdef int size, leading
    cdef Weights leader

    cdef int learn(self, Event* event, int answer, int label, double importance,
                   Py_ssize_t rows) except -1
    cdef int elect(self, Py_ssize_t rows) except -1
    cdef dict dump(self, Py_ssize_t rows)
    cdef int restore(self, dict saved, Py_ssize_t classes, Py_ssize_t rows) except -1
