cimport cython
from libc.stdint cimport int32_t

from stream_perceptron._core.features.vector cimport Entry
from stream_perceptron._core.table cimport Table

from .memory cimport Memory


cdef enum:
    BLOCK = 4  # classes that get their cells together
    MAX_LANES = 3


@cython.final
cdef class Cells:
    cdef Memory memory
    cdef Table shared, own, touched
    cdef int lanes, variances
    cdef int columns  # 1 for two classes
    cdef Py_ssize_t rows, block_size, n_touched
    cdef double[MAX_LANES] blank

    cdef int grow(self, Py_ssize_t rows) except -1
    cdef int set_classes(self, int classes) except -1
    cdef void add_products(self, const Entry* entries, Py_ssize_t size, int lane,
                           double* sums) noexcept
    cdef void read(self, Py_ssize_t row, int column, double* cell) noexcept
    cdef int write(self, Py_ssize_t row, int column, const double* cell) except -1
    cdef int write_rivals(self, Py_ssize_t row, int up, const double* up_cell, int down,
                          const double* down_cell) except -1
    cdef int note_touched(self, const Entry* entries, Py_ssize_t size) except -1
    cdef void clear_row(self, Py_ssize_t row) noexcept
    cdef void clear(self) noexcept
    cdef Py_ssize_t row_bytes(self) noexcept
    cpdef dict dump(self)
    cdef int restore(self, dict saved) except -1

    cdef inline double* shared_cell(self, Py_ssize_t row) noexcept:
        return <double*>self.shared.data + row * self.lanes


cdef inline int padded(int columns) noexcept nogil:
    """How many sums `add_products` may write."""
    return (columns + BLOCK - 1) // BLOCK * BLOCK
