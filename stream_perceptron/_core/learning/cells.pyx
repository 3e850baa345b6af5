"""A number, or a few, for each feature and class: stored only where something was learned."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.string cimport memcpy, memmove

from stream_perceptron._core.features.vector cimport BIAS_ROW

cdef enum:
    UNKNOWN = -1  # for n_touched: any row may have been
    ROW_OVERHEAD = 24  # a row's count of blocks, and the allocator's own bytes


@cython.final
cdef class Cells:
    """A cell has up to three lanes: a weight, AROW's variance, and the lag of the average.

    With two classes a row is one shared cell. With more, that cell is class 1's, class 0's is its
    mirror image and the others' are blank. This stays exact until an update involves another
    class. Only then does the row get cells of its own, and only in the blocks of four classes
    that are written. So an id takes room for the classes that it met, and a stray label takes
    room for the features that it met.

    A row of its own is an array of doubles: the number of blocks, then the blocks in order. A
    block is its first class, then four values for each lane.
    """

    def __cinit__(self, Memory memory not None, bint with_variances, bint with_lags):
        self.memory = memory
        self.lanes = 1 + with_variances + with_lags
        self.variances = 1 if with_variances else 0
        self.blank[1] = 1 if with_variances else 0
        self.block_size = 1 + BLOCK * self.lanes
        self.columns = 1
        self.shared = Table(self.lanes * sizeof(double))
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
        if self.columns > 1:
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
        if self.columns == 1:
            self.own.reserve(self.rows)
            for row in range(self.rows):
                for lane in range(self.lanes):
                    if not is_variance(self, lane):
                        self.shared_cell(row)[lane] /= 2
        self.columns = classes
        return 0

    cdef void add_products(self, const Entry* entries, Py_ssize_t size, int lane,
                           double* sums) noexcept:
        """Adds lane × value to each column's sum, in the entries' order."""
        if self.columns == 1:
            sums[0] = add_shared(self.shared_cell(0) + lane, self.lanes, entries, size, sums[0])
            return
        cdef double** own = <double**>self.own.data
        cdef Py_ssize_t i = 0, blocks = padded(self.columns) // BLOCK
        cdef double product
        while i < size:
            if own[entries[i].row] == NULL:
                product = self.shared_cell(entries[i].row)[lane] * entries[i].value
                sums[0] -= product
                sums[1] += product
                i += 1
            elif i + 4 <= size and are_four_full(own, entries + i, blocks):
                add_four_full_rows(own, entries + i, blocks, self.block_size, lane, sums)
                i += 4
            else:
                add_row(own[entries[i].row], entries[i].value, self.block_size, lane, sums)
                i += 1

    cdef void read(self, Py_ssize_t row, int column, double* cell) noexcept:
        cdef int lane
        cdef double* own = own_row(self, row)
        cdef double* block = NULL if own == NULL else find_block(self, own, column)
        for lane in range(self.lanes):
            if block != NULL:
                cell[lane] = block[1 + lane * BLOCK + column % BLOCK]
            elif own != NULL or column > 1:
                cell[lane] = self.blank[lane]
            elif column == 0 and self.columns > 1:
                cell[lane] = mirrored(self, self.shared_cell(row), lane)
            else:
                cell[lane] = self.shared_cell(row)[lane]

    cdef int write(self, Py_ssize_t row, int column, const double* cell) except -1:
        """Does nothing if the cell is new and there is no room for it."""
        cdef int lane
        if self.columns == 1:
            memcpy(self.shared_cell(row), cell, self.lanes * sizeof(double))
            return 0
        cdef double* own = own_row(self, row)
        cdef double* block = NULL if own == NULL else find_block(self, own, column)
        if block == NULL:
            block = open_block(self, row, column) if has_room(self, row) else NULL
        if block != NULL:
            for lane in range(self.lanes):
                block[1 + lane * BLOCK + column % BLOCK] = cell[lane]
        return 0

    cdef int write_rivals(self, Py_ssize_t row, int up, const double* up_cell, int down,
                          const double* down_cell) except -1:
        """Writes the cells of two classes that have moved by opposite amounts."""
        if up + down == 1 and own_row(self, row) == NULL:
            memcpy(
                self.shared_cell(row), up_cell if up == 1 else down_cell,
                self.lanes * sizeof(double),
            )
            return 0
        self.write(row, up, up_cell)
        return self.write(row, down, down_cell)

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
        cdef int lane
        cdef double* own = own_row(self, row)
        for lane in range(self.lanes):
            self.shared_cell(row)[lane] = self.blank[lane]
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
        """With the place for cells of its own, so that a third class always fits."""
        return self.shared.row_size + self.own.row_size

    cpdef dict dump(self):
        """The shared cells as a view, and a copy of the blocks, each with its row."""
        cdef Table owners = Table(sizeof(int32_t)), blocks = Table(self.block_size * sizeof(double))
        cdef Py_ssize_t row, i, size = 0, at = 0, rows = self.rows
        cdef double* own
        for row in range(rows if self.columns > 1 else 0):
            size += count(own_row(self, row))
        owners.reserve(size)
        blocks.reserve(size)
        for row in range(rows if size else 0):
            own = own_row(self, row)
            for i in range(count(own)):
                (<int32_t*>owners.data)[at] = row
                memcpy(blocks.data + at * blocks.row_size, block_at(self, own, i), blocks.row_size)
                at += 1
        return {
            "shared": self.shared.dump(rows),
            "block_rows": owners.dump(size),
            "blocks": blocks.dump(size),
        }

    cdef int restore(self, dict saved) except -1:
        """Takes a dump whole, whatever the budget. These cells must be blank, and resized."""
        cdef Py_ssize_t rows = self.rows, classes = max(self.columns, 2)
        if self.shared.restore(saved["shared"]) != rows:
            raise ValueError("the weights do not match the features")
        cdef const unsigned char[::1] owners = saved["block_rows"], blocks = saved["blocks"]
        cdef Py_ssize_t i, size = self.block_size * sizeof(double)
        cdef Py_ssize_t n_blocks = len(owners) // sizeof(int32_t)
        cdef int32_t row
        cdef double first
        cdef double* block
        if len(blocks) != n_blocks * size or (n_blocks and classes == 2):
            raise ValueError("the weights do not match the classes")
        for i in range(n_blocks):
            memcpy(&row, &owners[i * sizeof(int32_t)], sizeof(int32_t))
            memcpy(&first, &blocks[i * size], sizeof(double))
            if not (0 <= row < rows and 0 <= first < classes and first % BLOCK == 0):
                raise ValueError("a weight has no feature or no class")
            block = NULL if own_row(self, row) == NULL else find_block(
                self, own_row(self, row), <int>first
            )
            if block != NULL:
                raise ValueError("a weight is given twice")
            memcpy(insert_block(self, row, <int>first), &blocks[i * size], size)
        return 0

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
            if self.columns == 1:
                self.write(rows[i], 0, &cells[i, 0, 0])
            elif can_share(self, &cells[i, 0, 0]):
                self.write_rivals(rows[i], 0, &cells[i, 0, 0], 1, &cells[i, 1, 0])
            else:
                for column in range(self.columns):
                    if not is_blank(self, &cells[i, column, 0]):
                        self.write(rows[i], column, &cells[i, column, 0])

    def resize(self, Py_ssize_t rows, int classes):
        """For new cells that `restore` or `write_rows` will fill."""
        self.set_classes(classes)
        self.grow(rows)

    @property
    def shape(self):
        return self.rows, self.columns, self.lanes


cdef int check_shape(Cells cells, const int32_t[::1] rows, Py_ssize_t* shape) except -1:
    cdef Py_ssize_t i
    if (shape[0], shape[1], shape[2]) != (rows.shape[0], cells.columns, cells.lanes):
        raise ValueError("the array does not match the cells")
    for i in range(rows.shape[0]):
        if not 0 <= rows[i] < cells.rows:
            raise IndexError(f"there is no row {rows[i]}")
    return 0


cdef inline bint is_variance(Cells cells, int lane) noexcept:
    return lane != 0 and lane == cells.variances


cdef inline double mirrored(Cells cells, const double* cell, int lane) noexcept:
    return cell[lane] if is_variance(cells, lane) else 0 - cell[lane]


cdef bint is_blank(Cells cells, const double* cell) noexcept:
    cdef int lane
    for lane in range(cells.lanes):
        if cell[lane] != cells.blank[lane]:
            return False
    return True


cdef bint can_share(Cells cells, const double* row) noexcept:
    cdef int lane, column
    for lane in range(cells.lanes):
        if row[lane] != mirrored(cells, row + cells.lanes, lane):
            return False
    for column in range(2, cells.columns):
        if not is_blank(cells, row + column * cells.lanes):
            return False
    return True


cdef inline double* own_row(Cells cells, Py_ssize_t row) noexcept:
    return NULL if cells.columns == 1 else (<double**>cells.own.data)[row]


cdef inline Py_ssize_t count(const double* own) noexcept nogil:
    return 0 if own == NULL else <Py_ssize_t>own[0]


cdef inline double* block_at(Cells cells, double* own, Py_ssize_t place) noexcept:
    return own + 1 + place * cells.block_size


cdef inline Py_ssize_t place_of(Cells cells, double* own, int column) noexcept:
    """Where the column's block is, or belongs."""
    cdef Py_ssize_t middle, low = 0, high = min(count(own), column // BLOCK + 1)
    if high and block_at(cells, own, high - 1)[0] == column - column % BLOCK:
        return high - 1  # as in every full row
    while low < high:
        middle = (low + high) // 2
        if block_at(cells, own, middle)[0] + BLOCK <= column:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline double* find_block(Cells cells, double* own, int column) noexcept:
    cdef Py_ssize_t place = place_of(cells, own, column)
    if place < count(own) and block_at(cells, own, place)[0] <= column:
        return block_at(cells, own, place)
    return NULL


cdef bint has_room(Cells cells, Py_ssize_t row) noexcept:
    """For the most that `open_block` takes. The bias always has room, so every class has one."""
    return row == BIAS_ROW or cells.memory.has_room(
        ROW_OVERHEAD + 2 * cells.block_size * sizeof(double)
    )


cdef double* open_block(Cells cells, Py_ssize_t row, int column) except NULL:
    """Adds the column's block, after one for the shared cell if that holds anything."""
    cdef double* shared = cells.shared_cell(row)
    cdef double* block
    cdef int lane
    if own_row(cells, row) == NULL and not is_blank(cells, shared):
        block = insert_block(cells, row, 0)
        for lane in range(cells.lanes):
            block[1 + lane * BLOCK] = mirrored(cells, shared, lane)
            block[2 + lane * BLOCK] = shared[lane]
            shared[lane] = cells.blank[lane]
        if column < BLOCK:
            return block
    return insert_block(cells, row, column)


cdef double* insert_block(Cells cells, Py_ssize_t row, int column) except NULL:
    cdef double* old = own_row(cells, row)
    cdef Py_ssize_t i, blocks = count(old), size = cells.block_size * sizeof(double)
    cdef Py_ssize_t place = place_of(cells, old, column)
    cdef double* own = <double*>PyMem_Realloc(old, sizeof(double) + (blocks + 1) * size)
    if own == NULL:
        raise MemoryError
    (<double**>cells.own.data)[row] = own
    cells.memory.in_blocks += size if blocks else size + ROW_OVERHEAD
    own[0] = blocks + 1
    cdef double* block = block_at(cells, own, place)
    memmove(block + cells.block_size, block, (blocks - place) * size)
    block[0] = column - column % BLOCK
    for i in range(BLOCK * cells.lanes):
        block[1 + i] = cells.blank[i // BLOCK]
    return block


cdef inline double add_shared(const double* lane, Py_ssize_t lanes, const Entry* entries,
                              Py_ssize_t size, double total) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        total += lane[entries[i].row * lanes] * entries[i].value
    return total


cdef inline void add_row(const double* own, double value, Py_ssize_t block_size, int lane,
                         double* sums) noexcept nogil:
    cdef const double* block = own + 1
    cdef double[BLOCK] products
    cdef double* out
    cdef int k
    for _ in range(count(own)):
        out = sums + <int>block[0]
        for k in range(BLOCK):
            products[k] = block[1 + lane * BLOCK + k] * value
        for k in range(BLOCK):
            out[k] += products[k]
        block += block_size


cdef inline bint are_four_full(double** own, const Entry* entries,
                               Py_ssize_t blocks) noexcept nogil:
    cdef int i
    for i in range(4):
        if count(own[entries[i].row]) != blocks:
            return False
    return True


cdef inline void add_four_full_rows(double** own, const Entry* entries, Py_ssize_t blocks,
                                    Py_ssize_t block_size, int lane, double* sums) noexcept nogil:
    """The same bits as four calls of `add_row`, in one pass over the sums."""
    cdef const double* a = own[entries[0].row]
    cdef const double* b = own[entries[1].row]
    cdef const double* c = own[entries[2].row]
    cdef const double* d = own[entries[3].row]
    cdef double xa = entries[0].value, xb = entries[1].value
    cdef double xc = entries[2].value, xd = entries[3].value
    cdef double[BLOCK] new
    cdef Py_ssize_t k, at = 2 + lane * BLOCK
    for _ in range(blocks):
        for k in range(BLOCK):
            new[k] = sums[k] + a[at + k] * xa + b[at + k] * xb + c[at + k] * xc + d[at + k] * xd
        for k in range(BLOCK):
            sums[k] = new[k]
        sums += BLOCK
        at += block_size
