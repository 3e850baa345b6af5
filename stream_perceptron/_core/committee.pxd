from cpython.ref cimport PyObject

from .event cimport Event
from .weights cimport Weights


cdef enum:
    MAX_MEMBERS = 8


cdef struct Standing:
    double error  # recent, and weighted like the updates
    double quick_error  # the same over far fewer events
    double spread  # the recent size of its scores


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
