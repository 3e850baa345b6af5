# The table that holds the weights of association units.

cimport cython
from libc.stdint cimport int32_t
from libc.string cimport memset

from stream_perceptron._core.table cimport Table


@cython.final
cdef class HashedRows:
    """A row of `width` floats for each slot of a hash that was ever opened, and for no other."""

    cdef Table index, slots, values
    cdef Py_ssize_t n_slots, width, size

    def __cinit__(self, Py_ssize_t n_slots, Py_ssize_t width):
        self.n_slots, self.width = n_slots, width
        self.index, self.slots = Table(sizeof(int32_t)), Table(sizeof(int32_t))
        self.values = Table(width * sizeof(float))

    cdef inline float* row(self, Py_ssize_t number) noexcept:
        return <float*>self.values.data + number * self.width

    cdef inline int32_t find(self, Py_ssize_t slot) noexcept:
        """The number of the slot's row, or -1. Unlike a pointer, it outlasts `open`."""
        return (<int32_t*>self.index.data)[slot] - 1 if self.size else -1

    cdef inline int32_t slot(self, Py_ssize_t number) noexcept:
        return (<int32_t*>self.slots.data)[number]

    cdef float* open(self, Py_ssize_t slot) except NULL:
        """Adds a row of zeros, for a slot that has none. The other rows may move."""
        self.index.reserve(self.n_slots)
        self.slots.reserve(self.size + 1)
        self.values.reserve(self.size + 1)
        (<int32_t*>self.slots.data)[self.size] = slot
        self.size += 1
        (<int32_t*>self.index.data)[slot] = self.size
        return <float*>memset(self.row(self.size - 1), 0, self.values.row_size)

    cdef void clear(self) noexcept:
        cdef Py_ssize_t number
        for number in range(self.size):
            (<int32_t*>self.index.data)[self.slot(number)] = 0
        self.size = 0

    def dump(self):
        return {"slots": self.slots.dump(self.size), "values": self.values.dump(self.size)}

    def restore(self, dict saved, int classes):
        cdef Py_ssize_t number, size = self.slots.restore(saved["slots"])
        cdef int32_t slot
        if self.values.restore(saved["values"]) != size:
            raise ValueError("hashed rows do not match their slots")
        if size:
            self.index.reserve(self.n_slots)
        for number in range(size):
            slot = self.slot(number)
            if not 0 <= slot < self.n_slots or (<int32_t*>self.index.data)[slot]:
                raise ValueError("a hashed slot is out of range, or is given twice")
            (<int32_t*>self.index.data)[slot] = number + 1
        self.size = size
