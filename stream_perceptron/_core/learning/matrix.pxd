cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t

from .cells cimport Cells
from .classes cimport NO_CLASS, Classes


cdef enum:
    CACHED_LABELS = 61


cdef double score_row(Cells cells, const int32_t* rows, const double* values, Py_ssize_t width,
                      Py_ssize_t stride) noexcept


@cython.final
cdef class LabelCache:
    cdef Classes known
    cdef list labels
    cdef int[CACHED_LABELS] indices

    cdef int find(self, object label) except -2

    cdef inline int peek(self, object label) noexcept:
        """The class, if `find` has lately given it for this very object."""
        cdef size_t at = <size_t><PyObject*>label % CACHED_LABELS
        cdef bint cached = PyList_GET_ITEM(self.labels, at) == <PyObject*>label
        return self.indices[at] if cached else NO_CLASS
