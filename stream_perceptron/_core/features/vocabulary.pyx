"""Feature names, interned to rows. A dict of str would take three times the memory."""

cimport cython
from libc.string cimport memcmp

# Differs in each process, so that no stream of names is slow in all of them.
cdef uint64_t INDEX_SEED = <uint64_t><Py_ssize_t>hash("vocabulary")


@cython.final
cdef class Vocabulary:
    """Names laid end to end, under an open-addressing index whose cells hold row + 1."""

    def __cinit__(self):
        self.text = Table(1)
        self.ends = Table(sizeof(uint32_t))
        self.reindex()

    cdef const char* name(self, Py_ssize_t row, Py_ssize_t* size) noexcept:
        cdef uint32_t* ends = <uint32_t*>self.ends.data
        cdef uint32_t start = ends[row - 1] if row else 0
        size[0] = ends[row] - start
        return self.text.data + start

    cdef int32_t* cell(self, const char* name, Py_ssize_t size) noexcept:
        """The cell that holds the name, or the empty one where it belongs."""
        cdef int32_t* cells = <int32_t*>self.index.data
        cdef uint64_t at = hash_name(name, size, INDEX_SEED) & self.mask
        cdef Py_ssize_t held_size
        cdef const char* held
        while cells[at]:
            held = self.name(cells[at] - 1, &held_size)
            if held_size == size and memcmp(held, name, size) == 0:
                break
            at = (at + 1) & self.mask
        return cells + at

    cdef int32_t find(self, const char* name, Py_ssize_t size) noexcept:
        """The name's row, or -1."""
        return self.cell(name, size)[0] - 1

    cdef int32_t add(self, const char* name, Py_ssize_t size) except -1:
        """The name's row, which is the next one if the name is new."""
        cdef int32_t* cell = self.cell(name, size)
        if cell[0]:
            return cell[0] - 1
        cdef Py_ssize_t start = (<uint32_t*>self.ends.data)[self.size - 1] if self.size else 0
        if start + size > 0x7FFFFFFF:
            raise MemoryError("feature names take 2 GiB: lower max_features")
        self.text.reserve(start + size)
        self.ends.reserve(self.size + 1)
        memcpy(self.text.data + start, name, size)
        (<uint32_t*>self.ends.data)[self.size] = start + size
        self.size += 1
        cell[0] = self.size
        if 2 * <uint64_t>self.size > self.mask:
            self.reindex()
        return self.size - 1

    cdef void truncate(self, Py_ssize_t size) noexcept:
        """Forgets the newest names. No older name's probe can have passed over their cells."""
        cdef Py_ssize_t name_size
        cdef const char* name
        while self.size > size:
            name = self.name(self.size - 1, &name_size)
            self.cell(name, name_size)[0] = 0
            self.size -= 1

    cdef int reindex(self) except -1:
        cdef Py_ssize_t row, size, cells = 64
        cdef const char* name
        cdef int32_t* cell
        while cells <= 2 * self.size:
            cells *= 2
        cdef Table index = Table(sizeof(int32_t))
        index.reserve(cells)
        self.index, self.mask = index, cells - 1
        for row in range(self.size):
            name = self.name(row, &size)
            cell = self.cell(name, size)
            if cell[0]:
                raise ValueError("a feature is named twice")
            cell[0] = row + 1
        return 0

    cdef dict dump(self):
        cdef Py_ssize_t used = (<uint32_t*>self.ends.data)[self.size - 1] if self.size else 0
        return {"text": self.text.dump(used), "ends": self.ends.dump(self.size)}

    cdef int restore(self, dict saved) except -1:
        self.size = 0
        cdef Py_ssize_t used = self.text.restore(saved["text"])
        cdef Py_ssize_t row, rows = self.ends.restore(saved["ends"])
        cdef uint32_t* ends = <uint32_t*>self.ends.data
        for row in range(rows):
            if ends[row] > used or (row and ends[row] < ends[row - 1]):
                raise ValueError("the feature names are out of order")
        self.size = rows
        return self.reindex()
