cimport cython
from libc.stdint cimport int32_t, uint32_t

from stream_perceptron._core.table cimport Table

from .vector cimport Kind
from .vocabulary cimport Vocabulary


cdef enum:
    QUEUE_LENGTH = 32


cdef struct Waiting:
    int32_t row  # or -1, if its name is still to be looked up
    uint32_t start, size, hash, field
    Kind kind
    double value


@cython.final
cdef class Queue:
    cdef Vocabulary vocabulary
    cdef Waiting[QUEUE_LENGTH] waiting
    cdef Table text
    cdef Py_ssize_t size, text_size

    cdef bint put(self, const char* name, Py_ssize_t size, Kind kind, uint32_t field,
                  double value) except -1
    cdef bint put_known(self, int32_t row, uint32_t field, double value) noexcept
    cdef void prefetch(self, const int32_t* places) noexcept
