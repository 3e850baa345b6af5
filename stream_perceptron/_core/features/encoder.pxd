from libc.math cimport fabs
from libc.stdint cimport int32_t

from .features cimport Features
from stream_perceptron._core.table cimport Table
from .vocabulary cimport Vocabulary


cdef enum Role:
    PLAIN, TEXT, CATEGORICAL, IGNORED


cdef enum:
    MAX_DEPTH = 32
    MAX_PIECE = 128  # a longer key, category or token is cut, and ends in a hash of the whole


cdef class Encoder:
    cdef Features features
    cdef Vocabulary role_fields
    cdef list roles
    cdef list cached_keys
    cdef Table cached_rows
    cdef set integer_keys, warned
    cdef list fresh_integer_keys, fresh_category_fields
    cdef dict category_counts
    cdef char[(MAX_DEPTH + 4) * (MAX_PIECE + 24)] name
    cdef Py_ssize_t token_start

    cdef int encode(self, object x) except -1
    cdef int add_fields(self, dict x) except -1
    cdef int keep(self) except -1
    cdef int count_categories(self) except -1
    cdef int32_t number_row(self, object key) except -2
    cdef int add_field(self, Py_ssize_t position, object key, object value) except -1
    cdef Py_ssize_t append(self, Py_ssize_t at, const char* piece, Py_ssize_t size) noexcept
    cdef Py_ssize_t append_text(self, Py_ssize_t at, str text) except -1
    cdef Py_ssize_t append_key(self, Py_ssize_t at, object key) except -1
    cdef Role role(self, Py_ssize_t size, Role inherited) noexcept
    cdef int add(self, Py_ssize_t size, object value, Role role, int depth) except -1
    cdef int add_items(self, Py_ssize_t size, object items, Role role, int depth) except -1
    cdef int add_number(self, Py_ssize_t size, double value) except -1
    cdef int add_string(self, Py_ssize_t size, str value, Role role) except -1
    cdef str field(self, Py_ssize_t size)
    cdef object key(self, Py_ssize_t row)


cdef inline bint in_range(double value) noexcept nogil:
    # With settings of at most 1e12, no score or update can overflow on such values.
    return fabs(value) <= 1e100
