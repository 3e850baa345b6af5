cimport cython
from libc.stdint cimport int32_t, uint64_t

from stream_perceptron._core.table cimport Table

from .field_values cimport FieldValues


cdef enum:
    MAX_DEPTH = 8


cdef struct Wire:
    int32_t field  # its place among the fields
    float per_width, shift  # a number lies in cell number × per_width + shift of a grid
    uint64_t multiplier


cdef struct Unit:
    uint64_t key  # the same in every model that has this unit
    int32_t depth
    bint is_exact  # whether it takes a whole number as a category: it may be a code
    float gain  # 0 once it is pruned
    float squares  # the fading sum of the gain's squared gradients
    Wire[MAX_DEPTH] wires


@cython.final
cdef class Wiring:
    cdef Table table
    cdef Py_ssize_t size
    cdef int deep, shallowest, deepest, pairs, category_pairs, singles
    cdef double narrowest, widest

    cdef int connect(self, FieldValues fields) except -1
    cdef list dump(self)
    cdef int restore(self, list saved, FieldValues fields) except -1

    cdef inline Unit* units(self) noexcept:
        return <Unit*>self.table.data
