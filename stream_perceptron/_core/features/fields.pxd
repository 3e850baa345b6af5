cimport cython
from libc.stdint cimport int32_t, uint32_t

from stream_perceptron._core.table cimport Table

from .features cimport Features
from .vocabulary cimport Vocabulary


cdef enum Role:
    PLAIN, NUMERIC, TEXT, CATEGORICAL, IGNORED


cdef struct Field:
    uint32_t hash
    int32_t row  # of the feature with this very name, which is its number; or NO_ROW
    int32_t index  # in the cache, or -1
    Role role


@cython.final
cdef class Fields:
    cdef Features features
    cdef Vocabulary paths
    cdef Table table

    cdef int declare(self, const char* path, Py_ssize_t size, Role role) except -1
    cdef int look_up(self, const char* path, Py_ssize_t size, Role inherited, Field* out) except -1
    cdef void find_rows(self) noexcept
    cdef void set_row(self, int32_t row, int32_t value) noexcept

    cdef inline Field* at(self, Py_ssize_t index) noexcept:
        return <Field*>self.table.data + index
