# What lets a model learn the rows of a matrix with no Python object for each.

cimport cython
from cpython.list cimport PyList_GET_ITEM
from cpython.ref cimport PyObject
from libc.math cimport NAN, fabs
from libc.stdint cimport int32_t

from stream_perceptron._core.features.vector cimport in_range

from .tables cimport Cells

cdef enum:
    CACHED_LABELS = 61  # a prime, since addresses are multiples of 16


cdef inline double score_row(Cells cells, const int32_t* rows, const double* values,
                             Py_ssize_t width, Py_ssize_t stride) noexcept:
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

    cdef Classes known
    cdef list labels
    cdef int[CACHED_LABELS] indices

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

    cdef inline int peek(self, object label) noexcept:
        """The class, if `find` has lately given it for this very object."""
        cdef size_t at = <size_t><PyObject*>label % CACHED_LABELS
        cdef bint cached = PyList_GET_ITEM(self.labels, at) == <PyObject*>label
        return self.indices[at] if cached else NO_CLASS
