cimport cython
from libc.stdint cimport int16_t, int32_t, uint32_t, uint64_t

from stream_perceptron._core.features.vectorizer cimport Vectorizer


cdef enum:
    MAX_FIELDS = 256
    INDEX_SIZE = 4 * MAX_FIELDS
    ABSENT = -1


cdef struct Value:
    int32_t entry  # its place in the vector, or ABSENT
    float number  # scaled; 0 for a category
    uint64_t category  # the hash of its name; 0 for a number, and 1 if absent
    uint64_t whole  # a hash of the number as given if it is whole, and otherwise 0


@cython.final
cdef class FieldValues:
    cdef Vectorizer features
    cdef int size
    cdef uint32_t[MAX_FIELDS] hashes
    cdef bint[MAX_FIELDS] are_numbers
    cdef Value[MAX_FIELDS] values
    cdef int16_t[INDEX_SIZE] index
    cdef bint has_new  # whether the event last read has a field that `add_new` would add

    cdef void read(self) noexcept
    cdef int add_new(self) except -1
    cdef list dump(self)
    cdef int restore(self, list saved) except -1
