"""Short cuts for learning from a matrix, where a row costs less than a dict lookup."""

cimport cython
from cpython.ref cimport PyObject
from libc.math cimport NAN, fabs

from .classes cimport NO_CLASS
from stream_perceptron._core.features.encoder cimport in_range


cdef double score_row(Cells cells, const int32_t* rows, const double* values, Py_ssize_t width,
                      Py_ssize_t stride) noexcept:
    """w·x for two classes, summed in an event's order. NaN if a value is missing or too large."""
    cdef double* table = cells.shared_cell(0)
    cdef Py_ssize_t i, row_size = cells.lanes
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
