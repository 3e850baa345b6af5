"""Short cuts for learning from a matrix, where a row costs less than a dict lookup."""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport NAN, fabs, isnan

from .classes cimport NO_CLASS
from stream_perceptron._core.features.encoder cimport in_range
from stream_perceptron._core.features.event cimport Entry


cdef bint read_row(Event* event, const int32_t* rows, const double* values, Py_ssize_t width,
                   Py_ssize_t stride) noexcept:
    """Makes the row the event. False if the encoder must see it, to reject it by name."""
    cdef Entry* entry = event.entries
    cdef Py_ssize_t i
    cdef double value
    for i in range(width):
        value = (<const double*>(<const char*>values + i * stride))[0]
        if in_range(value):
            entry.row, entry.is_number, entry.value = rows[i], True, value
            entry += 1
        elif not isnan(value):
            return False
    event.features = event.size = entry - event.entries
    return True


cdef double score_row(Weights member, const int32_t* rows, const double* values, Py_ssize_t width,
                      Py_ssize_t stride) noexcept:
    """w·x for two classes, summed in an event's order. NaN if a value is missing or too large."""
    cdef double* table = <double*>member.table.data
    cdef Py_ssize_t i, row_size = member.stride
    cdef double value, total = 0, largest = 0
    for i in range(width):
        value = (<const double*>(<const char*>values + i * stride))[0]
        total += table[rows[i] * row_size] * value
        largest = max(largest, fabs(value))
    return total if in_range(largest) else NAN


@cython.final
cdef class LabelCache:
    """Finds a label's class by its address, since a column repeats the same few objects."""

    def __cinit__(self, Classes known not None):
        self.known = known
        self.labels = [object()] * CACHED_LABELS

    cdef int find(self, object label) except -2:
        cdef size_t at = <size_t><PyObject*>label % CACHED_LABELS
        cdef int index = self.peek(label)
        if index == NO_CLASS:
            index = self.known.find(label)
        if index != NO_CLASS:
            self.labels[at], self.indices[at] = label, index
        return index
