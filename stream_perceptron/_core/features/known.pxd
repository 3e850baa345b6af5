cimport cython
from libc.stdint cimport int32_t, uint32_t

from .features cimport Features
from .vocabulary cimport Vocabulary


@cython.final
cdef class KnownFields:
    cdef Features features
    cdef Vocabulary paths
    cdef bytearray marks

    cdef bint has(self, bytes path) except -1
    cdef bint is_marked(self, uint32_t field) except -1
    cdef int add(self, int32_t row) except -1
    cdef int mark_entries(self) except -1
    cdef int restore(self, object marks) except -1
