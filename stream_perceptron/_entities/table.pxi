# The rows of the entities, found by the hash of their field and value.

cimport cython

cdef enum:
    INDEX_BYTES = 16  # for each row, at most: the index has up to four cells of 4 bytes for it
    MAX_ROWS = 1 << 29


# How a row starts. Doubles follow: the counts of events and of labels, one for each span, and then
# the columns. They are doubles because a busy entity's sums would stall in single precision.
cdef struct Header:
    uint64_t key
    double time  # of the entity's latest event; all sums in the row are decayed to this time
    double partition  # that the latest event came from, by which a group splits the rows
    double stale_events  # how many in a row were older than `time` by over the longest span


cdef inline Py_ssize_t row_bytes(Py_ssize_t width) noexcept:
    return width * sizeof(double) + INDEX_BYTES


@cython.final
cdef class EntityTable:
    """Rows of `width` doubles, in the order in which their entities first came."""

    cdef Table cells, index  # the index has row numbers from 1, and 0 where it is empty
    cdef Py_ssize_t width, size
    cdef uint64_t mask

    def __cinit__(self, Py_ssize_t width, saved=b""):
        self.cells, self.width = Table(sizeof(double)), width
        cdef Py_ssize_t cells = self.cells.restore(saved)
        if cells % width:
            raise ValueError("the entities end in the middle of a row")
        self.size = cells // width
        self.reindex()

    cdef inline double* row(self, Py_ssize_t number) noexcept:
        return <double*>self.cells.data + number * self.width

    cdef inline Header* header(self, Py_ssize_t number) noexcept:
        return <Header*>self.row(number)

    cdef inline int32_t* index_cell(self, uint64_t key) noexcept:
        """The cell that has the key, or the empty one where it belongs."""
        cdef int32_t* cells = <int32_t*>self.index.data
        cdef uint64_t at = key & self.mask
        while cells[at] and self.header(cells[at] - 1).key != key:
            at = (at + 1) & self.mask
        return &cells[at]

    cdef double* find(self, uint64_t key) noexcept:
        cdef int32_t number = self.index_cell(key)[0]
        return self.row(number - 1) if number else NULL

    cdef double* add(self, uint64_t key, double time) except NULL:
        """A new row of zeros. Other rows may move."""
        self.cells.reserve((self.size + 1) * self.width)
        cdef double* row = self.row(self.size)
        memset(row, 0, self.width * sizeof(double))
        (<Header*>row)[0] = Header(key=key, time=time, partition=0, stale_events=0)
        self.size += 1
        if <uint64_t>self.size * 2 > self.mask:
            self.reindex()
        else:
            self.index_cell(key)[0] = self.size
        return row

    cdef int reindex(self) except -1:
        cdef Py_ssize_t number, cells = 16
        while cells <= 2 * self.size:
            cells *= 2
        self.index, self.mask = Table(sizeof(int32_t)), cells - 1
        self.index.reserve(cells)
        for number in range(self.size):
            self.index_cell(self.header(number).key)[0] = number + 1
        return 0

    cdef int widen(self, Py_ssize_t more) except -1:
        """Adds that many zeros to the end of every row."""
        cdef Py_ssize_t number, old = self.width
        self.cells.reserve(self.size * (old + more))
        self.width = old + more
        cdef double* cells = <double*>self.cells.data
        for number in reversed(range(self.size)):
            memmove(self.row(number), cells + number * old, old * sizeof(double))
            memset(self.row(number) + old, 0, more * sizeof(double))
        return 0

    cdef int drop_stalest(self, Py_ssize_t count) except -1:
        """Drops the rows whose last events are oldest. Of equally old ones, the earlier go."""
        import numpy as np

        times = np.frombuffer(self.dump(), np.float64)[TIME::self.width].copy()
        times.partition(count - 1)
        cdef double cutoff = times[count - 1]
        cdef Py_ssize_t ties = count - np.count_nonzero(times < cutoff)
        cdef Py_ssize_t number, kept = 0
        for number in range(self.size):
            if self.header(number).time == cutoff and ties > 0:
                ties -= 1
            elif self.header(number).time >= cutoff:
                memmove(self.row(kept), self.row(number), self.width * sizeof(double))
                kept += 1
        self.size = kept
        return self.reindex()

    cdef object dump(self):
        return self.cells.dump(self.size * self.width)
