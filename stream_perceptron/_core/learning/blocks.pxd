# A row of cells for some of the classes, as one array of doubles: the number of blocks, then the
# blocks in order. A block is its first class, and then four values for each lane. `size` is
# always the number of doubles in a block.

from stream_perceptron._core.features.vector cimport Entry


cdef enum:
    BLOCK = 4  # classes that get their cells together


cdef inline int padded(int columns) noexcept nogil:
    """The columns of all the blocks that these need."""
    return (columns + BLOCK - 1) // BLOCK * BLOCK


cdef inline Py_ssize_t count(const double* row) noexcept nogil:
    return 0 if row == NULL else <Py_ssize_t>row[0]


cdef inline double* block_at(double* row, Py_ssize_t size, Py_ssize_t place) noexcept nogil:
    return row + 1 + place * size


cdef inline Py_ssize_t place_of(double* row, Py_ssize_t size, int column) noexcept nogil:
    """Where the column's block is, or belongs."""
    cdef Py_ssize_t middle, low = 0, high = min(count(row), column // BLOCK + 1)
    while low < high:
        middle = (low + high) // 2
        if block_at(row, size, middle)[0] + BLOCK <= column:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline double* find_cell(double* row, Py_ssize_t size, int column) noexcept nogil:
    """The column's first lane, or NULL. The next lane is BLOCK further on."""
    cdef Py_ssize_t place = <unsigned int>column // BLOCK  # as in every full row
    if place < count(row) and <Py_ssize_t>block_at(row, size, place)[0] == place * BLOCK:
        return block_at(row, size, place) + 1 + <unsigned int>column % BLOCK
    place = place_of(row, size, column)
    if place < count(row) and block_at(row, size, place)[0] <= column:
        return block_at(row, size, place) + 1 + column % BLOCK
    return NULL


cdef inline void add_row(const double* row, Py_ssize_t size, int lane, double value,
                         double* sums) noexcept nogil:
    cdef const double* block = row + 1
    cdef double[BLOCK] products
    cdef double* out
    cdef int k
    for _ in range(count(row)):
        out = sums + <int>block[0]
        for k in range(BLOCK):
            products[k] = block[1 + lane * BLOCK + k] * value
        for k in range(BLOCK):
            out[k] += products[k]
        block += size


cdef inline bint are_four_full(double** rows, const Entry* entries,
                               Py_ssize_t blocks) noexcept nogil:
    cdef int i
    for i in range(4):
        if count(rows[entries[i].row]) != blocks:
            return False
    return True


cdef inline void add_four_full_rows(double** rows, Py_ssize_t size, int lane, const Entry* entries,
                                    double* sums) noexcept nogil:
    """The same bits as four calls of `add_row`, in one pass over the sums."""
    cdef const double* a = rows[entries[0].row]
    cdef const double* b = rows[entries[1].row]
    cdef const double* c = rows[entries[2].row]
    cdef const double* d = rows[entries[3].row]
    cdef double xa = entries[0].value, xb = entries[1].value
    cdef double xc = entries[2].value, xd = entries[3].value
    cdef double[BLOCK] new
    cdef Py_ssize_t k, at = 2 + lane * BLOCK
    for _ in range(count(a)):
        for k in range(BLOCK):
            new[k] = sums[k] + a[at + k] * xa + b[at + k] * xb + c[at + k] * xc + d[at + k] * xd
        for k in range(BLOCK):
            sums[k] = new[k]
        sums += BLOCK
        at += size
