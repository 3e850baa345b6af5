cimport cython
from libc.stdint cimport int64_t

from stream_perceptron._core.features.vector cimport Entry, Vector
from stream_perceptron._core.table cimport Table

from .blocks cimport BLOCK, find_cell


cdef enum:
    MAX_LANES = 3


@cython.final
cdef class Memory:
    cdef int64_t limit
    cdef int64_t fixed  # what the members take with no features
    cdef int64_t in_rows  # what every feature takes, whatever the number of classes
    cdef int64_t in_blocks  # what single classes take beyond that
    cdef int64_t short_events  # how many events were not learned in full
    cdef bint is_short, has_warned
    # While a mix learns an event: its class, each class's count, and the count below which a
    # class is a stray. At other times `stray_below` is 0.
    cdef int label
    cdef const double* counts
    cdef double stray_below

    cdef int count_short_event(self) except -1

    cdef inline int64_t used(self) noexcept:
        return self.fixed + self.in_rows + self.in_blocks

    cdef inline bint is_stray(self, int column) noexcept:
        """Whether the class is too rare to take new room on the events of other classes."""
        if self.stray_below == 0 or column <= 1 or column == self.label:
            return False
        return self.counts[column] < self.stray_below

    cdef inline bint has_room(self, int64_t size) noexcept:
        """Whether `size` more bytes fit. If not, the event at hand counts as short of memory."""
        if self.used() + size <= self.limit:
            return True
        self.is_short = True
        return False


@cython.final
cdef class Doubles:
    cdef Table table
    cdef double* values
    cdef Py_ssize_t size

    cdef int resize(self, Py_ssize_t size) except -1
    cdef void clear(self) noexcept


@cython.final
cdef class Cells:
    cdef Memory memory
    cdef Table shared, own, touched
    cdef int lanes
    cdef readonly bint has_variances, has_lags
    cdef bint is_mirrored
    cdef int columns  # 1 for two classes, if mirrored
    cdef Py_ssize_t rows, shared_size, block_size, n_touched
    cdef double[MAX_LANES] blank

    cdef int grow(self, Py_ssize_t rows) except -1
    cdef int set_classes(self, int classes) except -1
    cdef void add_products(self, const Entry* entries, Py_ssize_t size, int lane,
                           double* sums) noexcept
    cdef void prefetch_rows(self, const Vector* vector) noexcept
    cdef void read(self, Py_ssize_t row, int column, double* cell) noexcept
    cdef int write(self, Py_ssize_t row, int column, const double* cell) except -1
    cdef int write_rivals(self, Py_ssize_t row, int up, const double* up_cell, int down,
                          const double* down_cell) except -1
    cdef double* open_cell(self, Py_ssize_t row, int column) except? NULL
    cdef int note_touched(self, const Entry* entries, Py_ssize_t size) except -1
    cdef void clear_row(self, Py_ssize_t row) noexcept
    cdef void clear(self) noexcept
    cdef Py_ssize_t row_bytes(self) noexcept

    cdef inline double* shared_cell(self, Py_ssize_t row) noexcept:
        return <double*>self.shared.data + row * self.shared_size

    cdef inline double* own_row(self, Py_ssize_t row) noexcept:
        """The row's blocks, or NULL."""
        return NULL if self.columns <= 2 else (<double**>self.own.data)[row]

    cdef inline double* borrow(self, Py_ssize_t row, int column, double* copy) noexcept:
        """As `read`. Returns the cell's home for `give_back`, or NULL if it is in no block."""
        cdef double* home = find_cell(self.own_row(row), self.block_size, column)
        cdef int lane
        if home == NULL:
            self.read(row, column, copy)
            return NULL
        for lane in range(MAX_LANES):
            if lane < self.lanes:
                copy[lane] = home[lane * BLOCK]
        return home

    cdef inline void give_back(self, double* home, const double* copy) noexcept:
        cdef int lane
        for lane in range(MAX_LANES):
            if lane < self.lanes:
                home[lane * BLOCK] = copy[lane]

    cdef inline double* own_cell(self, Py_ssize_t row, int column) except? NULL:
        """The cell in its block, which is opened if need be. NULL if there is no room."""
        cdef double* cell = find_cell(self.own_row(row), self.block_size, column)
        return cell if cell != NULL else self.open_cell(row, column)
