cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t

cdef extern from "Python.h":
    ctypedef struct PyASCIIObject:
        pass


cdef inline const char* ascii_text(PyObject* text) noexcept:
    """Where a compact ASCII string has its characters."""
    return <const char*>text + sizeof(PyASCIIObject)


cdef enum:
    MOST_HELD = 512  # fields


cdef struct Item:
    PyObject* key
    PyObject* value


@cython.final
cdef class HeldEvent:
    cdef Item[MOST_HELD] items
    cdef Py_ssize_t size
    cdef uint64_t version

    cdef bint take(self, dict x) noexcept
    cdef void release(self) noexcept
    cdef bint is_same(self, dict x) noexcept
