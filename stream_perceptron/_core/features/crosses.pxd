cimport cython
from libc.stdint cimport uint32_t

from stream_perceptron._core.table cimport Table

from .features cimport Features


cdef enum:
    MOST_CROSSED = 8


@cython.final
cdef class Cross:
    cdef Features features
    cdef tuple paths
    cdef str name
    cdef uint32_t hash
    cdef uint32_t[MOST_CROSSED] hashes
    cdef Py_ssize_t[MOST_CROSSED + 1] starts  # where each field's entries begin in `members`
    cdef Table members, text

    cdef int add(self, Py_ssize_t entries) except -1
    cdef bint is_under(self, Py_ssize_t row, bytes path) noexcept
    cdef int multiply(self, Py_ssize_t factor, Py_ssize_t size, double product) except -1
