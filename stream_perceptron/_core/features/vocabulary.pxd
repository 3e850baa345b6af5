cimport cython
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from stream_perceptron._core.table cimport Table


cdef inline uint64_t mix(uint64_t bits) noexcept nogil:
    # The finaliser of SplitMix64 (Steele, Lea and Flood 2014).
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline uint64_t hash_name(const char* name, Py_ssize_t size, uint64_t seed) noexcept nogil:
    # Saved models depend on this function: it picks hashed slots and starting weights.
    cdef uint64_t word, state = seed + <uint64_t>size * 0x9E3779B97F4A7C15ULL
    cdef bint is_long = size >= 8
    while size >= 8:
        memcpy(&word, name, 8)
        state = mix(state ^ word)
        name += 8
        size -= 8
    if is_long:  # the same bytes as below, with no loop whose length is hard to guess
        memcpy(&word, name + size - 8, 8)
        return mix(state ^ (word >> 8 >> (56 - 8 * size)))
    word = 0
    while size:
        size -= 1
        word = word << 8 | <unsigned char>name[size]
    return mix(state ^ word)


cdef inline bint same_bytes(const char* a, const char* b, Py_ssize_t size) noexcept nogil:
    # Comparisons of a fixed size need no call, and most names are short.
    if size > 16:
        return not memcmp(a, b, size)
    if size >= 8:
        return not (memcmp(a, b, 8) or memcmp(a + size - 8, b + size - 8, 8))
    if size >= 4:
        return not (memcmp(a, b, 4) or memcmp(a + size - 4, b + size - 4, 4))
    return not size or (a[0] == b[0] and a[size >> 1] == b[size >> 1] and a[size-1] == b[size-1])


cdef inline uint32_t hash_field(const char* path, Py_ssize_t size) noexcept nogil:
    return <uint32_t>hash_name(path, size, 0)


cdef inline Py_ssize_t field_size(const char* name, Py_ssize_t size, uint32_t field) noexcept nogil:
    """How much of a feature's name is the path of the field with this hash; -1 if none is."""
    cdef Py_ssize_t at
    for at in range(size + 1):
        if (at == size or name[at] in b"=:") and hash_field(name, at) == field:
            return at
    return -1


cdef struct Span:
    uint32_t start, size


cdef struct Cell:
    uint32_t hash
    int32_t row  # plus one, so that an empty cell is zeros


cdef enum:
    INTERNAL = 0xFF  # starts the names that we make up; no UTF-8 text has this byte


cdef inline bint is_vacant_name(const char* name, Py_ssize_t size) noexcept nogil:
    """A vacant row is named by that byte alone or, if it was a band's, by that byte and `@`."""
    return 0 < size <= 2 and <unsigned char>name[0] == INTERNAL


@cython.final
cdef class Vocabulary:
    cdef Table text, spans, index
    cdef Py_ssize_t size
    cdef Py_ssize_t text_size, waste  # bytes of `text` in use, and those of them that are dead
    cdef bint in_order  # whether the names lie end to end, by row
    cdef uint64_t seed
    cdef uint32_t mask

    cdef int32_t add(self, const char* name, Py_ssize_t size) except -1
    cdef int32_t append(self, const char* name, Py_ssize_t size, uint32_t hash) except -1
    cdef void truncate(self, Py_ssize_t size) noexcept
    cdef int vacate(self, int32_t row, bytes mark) except -1
    cdef void move_last(self, int32_t row) noexcept
    cdef int compact(self) except -1
    cdef dict dump(self)
    cdef int restore(self, dict saved) except -1

    cdef Span store(self, const char* name, Py_ssize_t size) except *
    cdef Cell* cell_of(self, int32_t row) noexcept
    cdef void unindex(self, int32_t row) noexcept
    cdef int resize_index(self, Py_ssize_t names) except -1

    cdef inline const char* name(self, Py_ssize_t row, Py_ssize_t* size) noexcept:
        cdef Span* span = <Span*>self.spans.data + row
        size[0] = span.size
        return self.text.data + span.start

    cdef inline uint32_t hash(self, const char* name, Py_ssize_t size) noexcept nogil:
        """The same for every vocabulary of this process."""
        return <uint32_t>hash_name(name, size, self.seed)

    cdef inline Cell* cell(self, const char* name, Py_ssize_t size, uint32_t hash) noexcept nogil:
        """The cell that holds the name, or the empty one where it belongs."""
        cdef Cell* cells = <Cell*>self.index.data
        cdef uint32_t at = hash & self.mask
        cdef Span* span
        while cells[at].row:
            if cells[at].hash == hash:
                span = <Span*>self.spans.data + cells[at].row - 1
                if span.size == size and same_bytes(self.text.data + span.start, name, size):
                    break
            at = (at + 1) & self.mask
        return cells + at

    cdef inline int32_t find(self, const char* name, Py_ssize_t size) noexcept nogil:
        """The name's row, or -1."""
        return self.cell(name, size, self.hash(name, size)).row - 1
