cimport cython
from cpython.ref cimport PyObject
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t

from stream_perceptron._core.table cimport Table

from .features cimport NO_ROW, Features
from .fields cimport CATEGORICAL, PLAIN, Field, Fields, Role
from .moments cimport Moment
from .pieces cimport Piece, Pieces, piece_of
from .tokens cimport Tokenizer
from .vector cimport Kind

cdef extern from "Python.h":
    long long PyLong_AsLongLongAndOverflow(PyObject* value, int* overflows)  # an int cannot fail


cdef enum:
    MAX_DEPTH = 32
    MAX_PIECE = 128  # a longer key, category or token is cut, and ends in a hash of the whole


@cython.final
cdef class Encoder:
    cdef Features features
    cdef Fields fields
    cdef Pieces pieces
    cdef bint reads_times, forgets
    cdef list last_keys  # of the last event, by position
    cdef Table last_fields
    cdef Tokenizer tokenizer
    cdef set integer_keys, warned
    cdef list fresh_integer_keys
    cdef dict given  # while an event is described: (path, values) by the field's hash
    cdef char[(MAX_DEPTH + 4) * (MAX_PIECE + 24)] name

    cdef int begin(self) except -1
    cdef int end(self) except -1
    cdef int add(self, Py_ssize_t size, Field* field, object value, int depth) except -1
    cdef int add_mapping(self, Py_ssize_t size, Role role, object mapping, int depth) except -1
    cdef int add_items(self, Py_ssize_t size, Field* field, object items, int depth) except -1
    cdef int add_number(self, Py_ssize_t size, Field* field, double value) except -1
    cdef int add_code(self, Py_ssize_t size, Field* field, long long value) except -1
    cdef int add_string(self, Py_ssize_t size, Field* field, str value) except -1
    cdef int add_utf8(self, Py_ssize_t size, Field* field, const char* value,
                      Py_ssize_t length) except -1
    cdef int add_text(self, Py_ssize_t size, Field* field, const char* value,
                      Py_ssize_t length) except -1
    cdef int add_category(self, Py_ssize_t size, Field* field, const char* value,
                          Py_ssize_t length) except -1
    cdef int add_piece(self, Py_ssize_t size, Kind kind, uint32_t field, Piece piece) except -1
    cdef int add_moment(self, Py_ssize_t size, Field* field, Moment moment) except -1
    cdef int add_part(self, Py_ssize_t size, Field* field, const char* part,
                      const char* value) except -1
    cdef int add_tokens(self, Py_ssize_t start, Field* field, Py_ssize_t count) except -1
    cdef bint add_written_number(self, Py_ssize_t size, Field* field, str value) except -1
    cdef int describe(self, Py_ssize_t size, Field* field, object value) except -1

    cdef Py_ssize_t append(self, Py_ssize_t at, const char* piece, Py_ssize_t size) noexcept
    cdef Py_ssize_t append_key(self, Py_ssize_t at, object key) except -1
    cdef Py_ssize_t append_position(self, Py_ssize_t at, Py_ssize_t position) noexcept
    cdef Py_ssize_t recall(self, Field* field) noexcept
    cdef bytes path_of(self, object key)
    cdef str path(self, Py_ssize_t size)
    cdef object key(self, Py_ssize_t row)

    cdef inline int32_t known_category(self, const Field* field, const char* value,
                                       Py_ssize_t length) noexcept:
        """The row of a string that came before as a category of this field, or 0."""
        cdef bint is_category = field.role == PLAIN and field.row == NO_ROW
        if self.features.is_large or not (is_category or field.role == CATEGORICAL):
            return 0
        return self.pieces.find(piece_of(field, value, length))


cdef inline bint in_range(double value) noexcept nogil:
    # With settings of at most 1e12, no score or update can overflow on such values.
    return fabs(value) <= 1e100
