cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t

from stream_perceptron._core.table cimport Table


@cython.final
cdef class HashedRows:
    cdef Table index, slots, values
    cdef Py_ssize_t n_slots, width, size

    cdef float* open(self, Py_ssize_t slot) except NULL
    cdef void clear(self) noexcept
    cdef dict dump(self)
    cdef int restore(self, dict saved) except -1

    cdef inline float* row(self, Py_ssize_t number) noexcept:
        return <float*>self.values.data + number * self.width

    cdef inline int32_t find(self, Py_ssize_t slot) noexcept:
        """The number of the slot's row, or -1. Unlike a pointer, it outlasts `open`."""
        return (<int32_t*>self.index.data)[slot] - 1 if self.size else -1


cdef struct Example:
    uint64_t stamp  # tells one event from another when models with a common past are mixed
    int32_t label
    float importance


@cython.final
cdef class Examples:
    cdef Table table
    cdef Py_ssize_t capacity, width, size
    cdef Py_ssize_t next  # the place of the next one, which is the oldest's when it is full
    cdef int64_t added

    cdef int widen(self, Py_ssize_t width) except -1
    cdef Py_ssize_t add(self, const void* payload, Py_ssize_t size, int label,
                        double importance) except -1
    cdef dict dump(self)
    cdef int restore(self, dict saved, int classes) except -1

    cdef inline Example* at(self, Py_ssize_t place) noexcept:
        return <Example*>(self.table.data + place * self.table.row_size)

    cdef inline void* payload(self, Py_ssize_t place) noexcept:
        return self.at(place) + 1
