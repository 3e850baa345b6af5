cimport cython

from .features cimport Features
from .vector cimport Entry


@cython.final
cdef class Adviser:
    cdef Features features
    cdef tuple categorical
    cdef dict by_field, suspects
    cdef Py_ssize_t n_warnings

    cdef int examine(self, Py_ssize_t entries) except -1
    cdef int add_category(self, Entry entry) except -1
    cdef int add_repeat(self, Entry entry) except -1
    cdef int warn(self, str message) except -1
