# A measure of distance in which the directions that vary within a class count for little.

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from stream_perceptron._core.features.vector cimport LONGEST_EMBEDDING
from stream_perceptron._core.table cimport Table

from .declared import MEAN, Record, Whole
from .layout import Count

cdef enum:
    LANES = 8  # partial sums, which the compiler can add side by side
    RELAX_EVERY = 1024  # residuals

cdef double RELAXATION = 0.01  # the share of the way back to its start that P then goes
cdef double LEAST_RESIDUAL = 1e-6  # a shorter one, squared, has only rounding for a direction

SavedWhitening = Record(
    "Whitening", size=Whole(0, LONGEST_EMBEDDING), steps=Count, table=memoryview
)


@cython.final
cdef class Whitening:
    """P = (λI + Σ r rᵀ)⁻¹, where r is the direction from a class's mean to one of its vectors.

    Each r changes P by the formula of Sherman and Morrison (1950). Now and then P relaxes towards
    I / λ, so that old residuals fade and rounding errors do not build up.

    A long vector is cut into blocks, and P has only the square of each. Row i of the table holds
    the columns of the block that i is in.
    """

    cdef double ridge  # λ
    cdef Py_ssize_t most_bytes
    cdef int size, block
    cdef int64_t steps
    cdef Table table

    def __cinit__(self, double ridge, Py_ssize_t most_bytes):
        self.ridge, self.most_bytes = ridge, most_bytes
        self.start(0)

    cdef int start(self, int size) except -1:
        """Blocks are powers of two, so that those of a smaller budget lie within these."""
        cdef Py_ssize_t i, block = LONGEST_EMBEDDING
        while size * min(block, size) * <Py_ssize_t>sizeof(float) > self.most_bytes:
            block //= 2
        self.size, self.block, self.steps = size, max(min(block, size), 1), 0
        self.table = Table(self.block * sizeof(float))
        self.table.reserve(size)
        for i in range(size):
            self.row(i)[i % self.block] = 1 / self.ridge
        return 0

    cdef inline float* row(self, Py_ssize_t i) noexcept:
        return <float*>self.table.data + i * self.block

    cdef inline int block_start(self, int i) noexcept:
        return i - i % self.block

    cdef inline int block_size(self, int i) noexcept:
        return min(self.block, self.size - self.block_start(i))

    cdef void multiply(self, const float* x, float* p_x_out) noexcept:
        """P is symmetric, so Px is a weighted sum of its rows, which is quicker than their dots."""
        cdef int first = 0, size
        memset(p_x_out, 0, self.size * sizeof(float))
        while first < self.size:
            size = self.block_size(first)
            add_rows(self.row(first), self.block, x + first, size, p_x_out + first)
            first += size

    cdef double square(self, const float* x) noexcept:
        """xᵀPx"""
        cdef float[LONGEST_EMBEDDING] p_x
        self.multiply(x, p_x)
        return dot(x, p_x, self.size)

    cdef void learn(self, const float* r, const float* p_r, double importance,
                    Means means) noexcept:
        """Takes in a residual r, given with Pr, and keeps the means' squares true."""
        cdef double r_r = dot(r, r, self.size), r_p_r
        cdef int first = 0, size
        if r_r < LEAST_RESIDUAL:
            return
        while first < self.size:
            size = self.block_size(first)
            r_p_r = max(dot(r + first, p_r + first, size), 0)
            self.subtract(first, p_r + first, importance / (r_r + importance * r_p_r), means)
            first += size
        self.steps += 1
        if self.steps % RELAX_EVERY == 0:
            self.relax(means)

    cdef void subtract(self, int first, const float* v, double factor, Means means) noexcept:
        """P −= factor × v vᵀ, in the block that starts at `first`."""
        cdef float[LONGEST_EMBEDDING] scaled  # both factors alike, so that P stays symmetric
        cdef Py_ssize_t i, k, size = self.block_size(first)
        cdef float own, root = sqrt(factor)
        cdef float* row
        for i in range(size):
            scaled[i] = root * v[i]
        for i in range(size):
            row, own = self.row(first + i), scaled[i]
            for k in range(size):
                row[k] -= own * scaled[k]
        for k in range(means.rows):
            means.squares.values[k] -= dot(means.row(k) + first, scaled, size) ** 2

    cdef void relax(self, Means means) noexcept:
        cdef float kept = 1 - RELAXATION, added = RELAXATION / self.ridge
        cdef float* table = self.row(0)
        cdef int i
        for i in range(self.size * self.block):
            table[i] *= kept
        for i in range(self.size):
            self.row(i)[i % self.block] += added
        for i in range(means.rows):
            means.squares.values[i] *= kept
            means.squares.values[i] += added * dot(means.row(i), means.row(i), self.size)

    cdef int merge(self, list whitenings, merging) except -1:
        """Becomes the mean of those that have met a vector. Their blocks are no larger."""
        cdef Whitening own
        cdef int i, k
        cdef float share
        cdef float* row
        self.start(max([own.size for own in whitenings]))
        self.steps = merging.combine(MEAN, [own.steps for own in whitenings])
        pairs = [(own, part.share) for own, part in zip(whitenings, merging.parts) if own.size]
        total = sum([own_share for _, own_share in pairs])
        memset(self.row(0), 0, self.size * self.table.row_size)
        for own, own_share in pairs:
            if own.size != self.size or own.block > self.block:
                raise ValueError("the models differ in the size of a vector")
            share = own_share / total
            for i in range(self.size):
                row = self.row(i) + own.block_start(i) - self.block_start(i)
                for k in range(own.block_size(i)):
                    row[k] += share * own.row(i)[k]
        return 0

    def dump(self):
        return {"size": self.size, "steps": self.steps, "table": self.table.dump(self.size)}

    def restore(self, dict saved, int classes):
        self.start(saved["size"])
        self.steps = saved["steps"]
        if self.table.restore(saved["table"]) != self.size:
            raise ValueError("a vector's whitening does not match its size")


cdef inline void add_rows(const float* rows, Py_ssize_t stride, const float* factors, int size,
                          float* sum_out) noexcept nogil:
    """Adds each row of a square times its factor. Four at a time make fewer passes over the sum."""
    cdef float a, b, c, d
    cdef Py_ssize_t k
    for _ in range(size // 4):
        a, b, c, d = factors[0], factors[1], factors[2], factors[3]
        for k in range(size):
            sum_out[k] += (
                (a * rows[k] + b * rows[stride + k])
                + (c * rows[2 * stride + k] + d * rows[3 * stride + k])
            )
        rows, factors = rows + 4 * stride, factors + 4
    for _ in range(size % 4):
        for k in range(size):
            sum_out[k] += factors[0] * rows[k]
        rows, factors = rows + stride, factors + 1


cdef inline double dot(const float* a, const float* b, int size) noexcept nogil:
    """The order of the sum is fixed, so every processor gives the same bits."""
    cdef float[LANES] sums
    cdef float total = 0
    cdef int k
    for k in range(LANES):
        sums[k] = 0
    for _ in range(size // LANES):
        for k in range(LANES):
            sums[k] += a[k] * b[k]
        a, b = a + LANES, b + LANES
    for k in range(size % LANES):
        total += a[k] * b[k]
    for k in range(LANES):
        total += sums[k]
    return total
