cimport cython
from libc.stdint cimport int32_t, uint64_t

from stream_perceptron._core.features.row cimport Nodes, Value
from stream_perceptron._core.features.vocabulary cimport Vocabulary
from stream_perceptron._core.table cimport Table
from stream_perceptron._events.event cimport Event

from .scanner_values cimport Cursor


cdef enum:
    LONGEST_RECORD = 65536  # bytes, so that no list has NOT_AN_ITEM items


cdef enum Part:
    LABEL, WEIGHT, ID, TIME, FEATURE


cdef struct Key:
    const char* literal  # the key, in quotes
    int32_t size
    int32_t next, first_inside  # the keys that came after it, and first inside it, the last time
    Part part
    uint64_t met_in  # the number of the last object that had it


cdef struct Scan:  # what was read of one record
    Cursor start, end
    Value* values
    char* unescaped
    int32_t n_values, n_unescaped
    unsigned int parts_found  # a bit for each
    Value[4] parts


cdef inline Py_ssize_t most_values(Py_ssize_t record_size) noexcept nogil:
    """A value and its comma take two bytes or more."""
    return record_size // 2 + 1


@cython.final
cdef class Scanner:
    cdef Nodes nodes
    cdef Vocabulary by_name  # of each node: its parent's number, and then its literal
    cdef Table key_table, value_table, text_table
    cdef Key* keys
    cdef list literals, part_names
    cdef uint64_t objects, misses
    # For the record at hand:
    cdef Cursor start, end
    cdef Scan* out
    cdef Value* value  # the next to be filled
    cdef char* text  # the next unescaped byte

    cdef bint read_record(self, Cursor start, Cursor end, Scan* out) noexcept nogil


cdef Event event_of(Nodes nodes, bytes source, const Scan* scan)
