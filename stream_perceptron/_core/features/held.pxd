cimport cython
from cpython.ref cimport PyObject


cdef enum:
    MOST_HELD = 512  # fields


cdef struct Item:
    PyObject* key
    PyObject* value


@cython.final
cdef class HeldEvent:
    cdef Item[MOST_HELD] items
    cdef Py_ssize_t size

    cdef bint take(self, dict x) noexcept
    cdef void release(self) noexcept
    cdef bint is_same(self, dict x) noexcept
