"""The members' numbers by feature and class, and the budget that they share."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.stdint cimport int32_t
from libc.string cimport memcpy, memmove, memset

from stream_perceptron._core.features.vector cimport BIAS_ROW
from stream_perceptron._core.table cimport prefetch

from .blocks cimport (
    BLOCK,
    add_four_full_rows,
    add_row,
    are_four_full,
    block_at,
    count,
    padded,
    place_of,
)

import logging

from stream_perceptron._text import option

__all__ = ["Cells", "Memory"]

log = logging.getLogger("stream_perceptron")

cdef enum:
    UNKNOWN = -1  # as n_touched: any row may have been touched
    ROW_OVERHEAD = 24  # a row's count of blocks, and the allocator's own bytes


@cython.final
cdef class Memory:
    """Counts rows and blocks, and never asks the system, so that replays agree on any machine."""

    def __cinit__(self, int64_t limit):
        self.limit = limit

    cdef int count_short_event(self) except -1:
        """Counts the event just learned, some of which found no room. Warns once."""
        self.is_short = False
        self.short_events += 1
        if not self.has_warned:
            self.has_warned = True
            log.warning(
                "the model has reached its memory limit of %s bytes: the weights that it has go "
                "on learning, but it adds no more. Raise %s, or leave out ids with %s",
                f"{self.limit:,}", option("max_memory"), option("ignore"),
            )
        return 0


@cython.final
cdef class Doubles:
    """An array that can grow, such as a number for each class."""

    def __cinit__(self):
        self.table = Table(sizeof(double))

    cdef int resize(self, Py_ssize_t size) except -1:
        """New places hold zeros. `values` may move."""
        self.table.reserve(size)
        self.values, self.size = <double*>self.table.data, size
        return 0

    cdef void clear(self) noexcept:
        memset(self.values, 0, self.size * sizeof(double))

    def dump(self):
        return [self.values[i] for i in range(self.size)]

    def restore(self, list saved, int classes):
        if len(saved) != classes:
            raise ValueError("a list by class does not match the classes")
        self.resize(classes)
        for i in range(classes):
            self.values[i] = saved[i]


@cython.final
cdef class Cells:
    """A cell for each feature (a row) and class (a column), stored only where it was written.

    A cell has up to three lanes: a weight, its variance, and the lag of its average.

    With two classes a row is one shared cell. With more, that cell is class 1's, class 0's is its
    mirror image and the others' are blank. This stays exact until an update involves another
    class. Only then does the row get cells of its own, and only in the blocks of four classes
    that are written. So an id takes room for the classes that it met, and a stray label takes
    room for the features that it met.

    Counts are not mirrored: they have one lane, and the shared cell holds the first two classes'.
    """

    def __cinit__(self, Memory memory not None, bint with_variances, bint with_lags,
                  bint is_mirrored=True):
        self.memory, self.is_mirrored = memory, is_mirrored
        self.lanes = 1 + with_variances + with_lags if is_mirrored else 1
        self.has_variances, self.has_lags = with_variances, with_lags
        self.blank[1] = 1 if with_variances else 0
        self.block_size = 1 + BLOCK * self.lanes
        self.shared_size = self.lanes if is_mirrored else 2
        self.columns = 1 if is_mirrored else 2
        self.shared = Table(self.shared_size * sizeof(double))
        self.own = Table(sizeof(double*))
        self.touched = Table(sizeof(int32_t))
        self.n_touched = UNKNOWN

    def __dealloc__(self):
        cdef Py_ssize_t row
        if self.own is not None:
            for row in range(self.own.capacity):
                PyMem_Free((<double**>self.own.data)[row])

    cdef int grow(self, Py_ssize_t rows) except -1:
        """Adds blank rows, up to this many."""
        cdef Py_ssize_t row
        self.shared.reserve(rows)
        if self.columns > 2:
            self.own.reserve(rows)
        for row in range(self.rows, rows):
            self.clear_row(row)
        self.rows = max(self.rows, rows)
        return 0

    cdef int set_classes(self, int classes) except -1:
        """At a third class the shared w splits into −w/2 and w/2, which keeps every margin."""
        cdef Py_ssize_t row
        cdef int lane
        if classes == 2:
            return 0
        self.own.reserve(self.rows)
        if self.columns == 1:
            for row in range(self.rows):
                for lane in range(self.lanes):
                    if not is_variance(self, lane):
                        self.shared_cell(row)[lane] /= 2
        self.columns = classes
        return 0

    cdef void add_products(self, const Entry* entries, Py_ssize_t size, int lane,
                           double* sums) noexcept:
        """Adds lane × value to each column's sum, in the entries' order. For mirrored cells."""
        cdef const double* shared = self.shared_cell(0) + lane
        cdef double** own = <double**>self.own.data
        cdef Py_ssize_t i = 0, lanes = self.lanes, blocks = padded(self.columns) // BLOCK
        cdef double product, total = sums[0]
        if self.columns == 1:
            for i in range(size):
                total += shared[entries[i].row * lanes] * entries[i].value
            sums[0] = total
            return
        while i < size:
            if own[entries[i].row] == NULL:
                product = shared[entries[i].row * lanes] * entries[i].value
                sums[0] -= product
                sums[1] += product
                i += 1
            elif i + 4 <= size and are_four_full(own, entries + i, blocks):
                add_four_full_rows(own, self.block_size, lane, entries + i, sums)
                i += 4
            else:
                add_row(own[entries[i].row], self.block_size, lane, entries[i].value, sums)
                i += 1

    cdef void prefetch_rows(self, const Vector* vector) noexcept:
        """Starts to read from main memory the cells that scoring will need."""
        cdef Py_ssize_t i
        for i in range(vector.features):
            prefetch(self.shared_cell(min(<Py_ssize_t>vector.entries[i].row, self.rows)))

    cdef void read(self, Py_ssize_t row, int column, double* cell) noexcept:
        cdef int lane
        cdef double* found = find_cell(self.own_row(row), self.block_size, column)
        for lane in range(self.lanes):
            if found != NULL:
                cell[lane] = found[lane * BLOCK]
            elif column > 1 or self.own_row(row) != NULL:
                cell[lane] = self.blank[lane]
            else:
                cell[lane] = from_shared(self, self.shared_cell(row), column, lane)

    cdef int write(self, Py_ssize_t row, int column, const double* cell) except -1:
        """Does nothing if the cell is new and there is no room for it."""
        cdef double* own
        if self.columns == 1:
            memcpy(self.shared_cell(row), cell, self.lanes * sizeof(double))
        elif not self.is_mirrored and column <= 1 and self.own_row(row) == NULL:
            self.shared_cell(row)[column] = cell[0]
        else:
            own = self.own_cell(row, column)
            if own != NULL:
                self.give_back(own, cell)
        return 0

    cdef int write_rivals(self, Py_ssize_t row, int up, const double* up_cell, int down,
                          const double* down_cell) except -1:
        """Writes the mirrored cells of two classes that have moved by opposite amounts."""
        cdef int lane
        if up + down == 1 and self.own_row(row) == NULL:
            for lane in range(self.lanes):
                self.shared_cell(row)[lane] = up_cell[lane] if up == 1 else down_cell[lane]
            return 0
        if self.own_row(row) == NULL and row != BIAS_ROW and self.memory.is_stray(down):
            return 0
        self.write(row, up, up_cell)
        return self.write(row, down, down_cell)

    cdef double* open_cell(self, Py_ssize_t row, int column) except? NULL:
        """Adds the column's block, after one for the shared cell if that holds anything."""
        cdef double* shared = self.shared_cell(row)
        cdef double* block
        cdef int lane, side
        cdef Py_ssize_t most = ROW_OVERHEAD + 2 * self.block_size * sizeof(double)
        # The bias always has room, so that every class can be learned.
        if row != BIAS_ROW and (self.memory.is_stray(column) or not self.memory.has_room(most)):
            return NULL
        if self.own_row(row) == NULL and not is_blank(self, shared, self.shared_size):
            block = insert_block(self, row, 0)
            for lane in range(self.lanes):
                for side in range(2):
                    block[1 + lane * BLOCK + side] = from_shared(self, shared, side, lane)
            memcpy(shared, self.blank, self.shared_size * sizeof(double))
            if column < BLOCK:
                return block + 1 + column
        return insert_block(self, row, column) + 1 + column % BLOCK

    cdef int note_touched(self, const Entry* entries, Py_ssize_t size) except -1:
        """Lists the rows for `clear`, until there are so many that clearing all is as cheap."""
        cdef Py_ssize_t i
        if self.n_touched == UNKNOWN or self.n_touched + size > self.rows // 4:
            self.n_touched = UNKNOWN
            return 0
        self.touched.reserve(self.n_touched + size)
        for i in range(size):
            (<int32_t*>self.touched.data)[self.n_touched + i] = entries[i].row
        self.n_touched += size
        return 0

    cdef void clear_row(self, Py_ssize_t row) noexcept:
        cdef int i
        cdef double* own = self.own_row(row)
        for i in range(self.shared_size):
            self.shared_cell(row)[i] = self.blank[i]
        if own != NULL:
            self.memory.in_blocks -= ROW_OVERHEAD + count(own) * self.block_size * sizeof(double)
            (<double**>self.own.data)[row] = NULL
            PyMem_Free(own)

    cdef void clear(self) noexcept:
        cdef Py_ssize_t i
        if self.n_touched == UNKNOWN:
            for i in range(self.rows):
                self.clear_row(i)
        else:
            for i in range(self.n_touched):
                self.clear_row((<int32_t*>self.touched.data)[i])
        self.n_touched = 0

    cdef Py_ssize_t row_bytes(self) noexcept:
        """What a feature costs. The pointer to its blocks counts, so a third class always fits."""
        return self.shared.row_size + self.own.row_size

    def dump(self):
        """The shared cells as a view, and a copy of the blocks, each with its row."""
        cdef Table owners = Table(sizeof(int32_t)), blocks = Table(self.block_size * sizeof(double))
        cdef Py_ssize_t row, i, size = 0, at = 0
        cdef double* own
        cdef Py_ssize_t rows_with_blocks = self.rows if self.columns > 2 else 0
        for row in range(rows_with_blocks):
            size += count(self.own_row(row))
        owners.reserve(size)
        blocks.reserve(size)
        for row in range(rows_with_blocks):
            own = self.own_row(row)
            if own != NULL:
                memcpy(blocks.data + at * blocks.row_size, own + 1, count(own) * blocks.row_size)
                for i in range(count(own)):
                    (<int32_t*>owners.data)[at + i] = row
                at += count(own)
        return {
            "shared": self.shared.dump(self.rows),
            "block_rows": owners.dump(size),
            "blocks": blocks.dump(size),
        }

    def restore(self, dict saved, int classes):
        """Takes a dump whole, whatever the budget. These cells must be blank, and resized."""
        if self.shared.restore(saved["shared"]) != self.rows:
            raise ValueError("the weights do not match the features")
        cdef const unsigned char[::1] owners = saved["block_rows"], blocks = saved["blocks"]
        cdef Py_ssize_t i, size = self.block_size * sizeof(double)
        cdef Py_ssize_t n_blocks = len(owners) // sizeof(int32_t)
        cdef int32_t row
        cdef double first
        if len(blocks) != n_blocks * size or (n_blocks and classes == 2):
            raise ValueError("the weights do not match the classes")
        for i in range(n_blocks):
            memcpy(&row, &owners[i * sizeof(int32_t)], sizeof(int32_t))
            memcpy(&first, &blocks[i * size], sizeof(double))
            if not (0 <= row < self.rows and 0 <= first < self.columns and first % BLOCK == 0):
                raise ValueError("a weight has no feature or no class")
            if find_cell(self.own_row(row), self.block_size, <int>first) != NULL:
                raise ValueError("a weight is given twice")
            memcpy(insert_block(self, row, <int>first), &blocks[i * size], size)

    def resize(self, Py_ssize_t rows, int classes):
        """For new cells that `write_rows` will fill."""
        self.set_classes(classes)
        self.grow(rows)

    @property
    def shape(self):
        return self.rows, self.columns, self.lanes

    def read_rows(self, const int32_t[::1] rows not None, double[:, :, ::1] out not None):
        """Fills `out` by row, column and lane, however the cells are stored."""
        cdef Py_ssize_t i
        cdef int column
        check_shape(self, rows, out.shape)
        for i in range(rows.shape[0]):
            for column in range(self.columns):
                self.read(rows[i], column, &out[i, column, 0])

    def write_rows(self, const int32_t[::1] rows not None, const double[:, :, ::1] cells not None):
        """The reverse of `read_rows`, for blank rows. It takes no more room than they need."""
        cdef Py_ssize_t i
        cdef int column
        check_shape(self, rows, cells.shape)
        self.n_touched = UNKNOWN
        for i in range(rows.shape[0]):
            if self.is_mirrored and self.columns > 1 and can_share(self, &cells[i, 0, 0]):
                self.write_rivals(rows[i], 0, &cells[i, 0, 0], 1, &cells[i, 1, 0])
                continue
            for column in range(self.columns):
                if not is_blank(self, &cells[i, column, 0], self.lanes):
                    self.write(rows[i], column, &cells[i, column, 0])


cdef int check_shape(Cells cells, const int32_t[::1] rows, Py_ssize_t* shape) except -1:
    cdef Py_ssize_t i
    if (shape[0], shape[1], shape[2]) != (rows.shape[0], cells.columns, cells.lanes):
        raise ValueError("the array does not match the cells")
    for i in range(rows.shape[0]):
        if not 0 <= rows[i] < cells.rows:
            raise IndexError(f"there is no row {rows[i]}")
    return 0


cdef inline bint is_variance(Cells cells, int lane) noexcept:
    return lane == 1 and cells.has_variances


cdef inline double from_shared(Cells cells, const double* shared, int side, int lane) noexcept:
    if not cells.is_mirrored:
        return shared[side]
    if side == 1 or cells.columns == 1 or is_variance(cells, lane):
        return shared[lane]
    return 0 - shared[lane]


cdef bint is_blank(Cells cells, const double* cell, Py_ssize_t size) noexcept:
    cdef Py_ssize_t i
    for i in range(size):
        if cell[i] != cells.blank[i]:
            return False
    return True


cdef bint can_share(Cells cells, const double* row) noexcept:
    cdef int lane, column
    for lane in range(cells.lanes):
        if row[lane] != from_shared(cells, row + cells.lanes, 0, lane):
            return False
    for column in range(2, cells.columns):
        if not is_blank(cells, row + column * cells.lanes, cells.lanes):
            return False
    return True


cdef double* insert_block(Cells cells, Py_ssize_t row, int column) except NULL:
    cdef double* old = cells.own_row(row)
    cdef Py_ssize_t i, blocks = count(old), size = cells.block_size * sizeof(double)
    cdef Py_ssize_t place = place_of(old, cells.block_size, column)
    cdef double* own = <double*>PyMem_Realloc(old, sizeof(double) + (blocks + 1) * size)
    if own == NULL:
        raise MemoryError
    (<double**>cells.own.data)[row] = own
    cells.memory.in_blocks += size if blocks else size + ROW_OVERHEAD
    own[0] = blocks + 1
    cdef double* block = block_at(own, cells.block_size, place)
    memmove(block + cells.block_size, block, (blocks - place) * size)
    block[0] = column - column % BLOCK
    for i in range(BLOCK * cells.lanes):
        block[1 + i] = cells.blank[i // BLOCK]
    return block
