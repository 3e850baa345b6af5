"""Storage of a bounded size, for the members that have no row for each feature."""

cimport cython
from libc.string cimport memcpy, memset

from stream_perceptron._core.features.vocabulary cimport hash_name


@cython.final
cdef class HashedRows:
    """A row of `width` floats for each slot of a hash that was ever opened, and for no other."""

    def __cinit__(self, Py_ssize_t n_slots, Py_ssize_t width):
        self.n_slots, self.width = n_slots, width
        self.index, self.slots = Table(sizeof(int32_t)), Table(sizeof(int32_t))
        self.values = Table(width * sizeof(float))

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
            (<int32_t*>self.index.data)[(<int32_t*>self.slots.data)[number]] = 0
        self.size = 0

    cdef dict dump(self):
        return {"slots": self.slots.dump(self.size), "values": self.values.dump(self.size)}

    cdef int restore(self, dict saved) except -1:
        cdef Py_ssize_t number, size = self.slots.restore(saved["slots"])
        cdef int32_t slot
        if self.values.restore(saved["values"]) != size:
            raise ValueError("hashed rows do not match their slots")
        self.index.reserve(self.n_slots if size else 0)
        for number in range(size):
            slot = (<int32_t*>self.slots.data)[number]
            if not 0 <= slot < self.n_slots or (<int32_t*>self.index.data)[slot]:
                raise ValueError("a hashed slot is out of range, or is given twice")
            (<int32_t*>self.index.data)[slot] = number + 1
        self.size = size
        return 0


@cython.final
cdef class Examples:
    """The last `capacity` events, each as a label and `width` bytes that are padded with zeros."""

    def __cinit__(self, Py_ssize_t capacity):
        self.capacity, self.table = capacity, Table(sizeof(Example))

    cdef int widen(self, Py_ssize_t width) except -1:
        if width <= self.width:
            return 0
        cdef Table old = self.table
        cdef Py_ssize_t place
        self.width = (width + 31) // 32 * 32
        self.table = Table(sizeof(Example) + self.width)
        self.table.reserve(self.size)
        for place in range(self.size):
            memcpy(self.at(place), old.data + place * old.row_size, old.row_size)
        return 0

    cdef Py_ssize_t add(self, const void* payload, Py_ssize_t size, int label,
                        double importance) except -1:
        """Returns its place."""
        cdef Py_ssize_t place = self.next
        self.widen(size)
        self.table.reserve(place + 1)
        self.size = max(self.size, place + 1)
        self.next = place + 1 if place + 1 < self.capacity else 0
        self.added += 1
        self.at(place)[0] = Example(
            hash_name(<const char*>payload, size, self.added * 1024 + label), label, importance
        )
        memcpy(self.payload(place), payload, size)
        memset(<char*>self.payload(place) + size, 0, self.width - size)
        return place

    cdef dict dump(self):
        table = self.table.dump(self.size)
        return {"width": self.width, "next": self.next, "added": self.added, "table": table}

    cdef int restore(self, dict saved, int classes) except -1:
        cdef Py_ssize_t place
        self.widen(saved["width"])
        cdef Py_ssize_t size = self.table.restore(saved["table"])
        self.next, self.added = saved["next"], saved["added"]
        if size > self.capacity or self.next >= self.capacity or self.next > size:
            raise ValueError("more events are stored than there is room for")
        for place in range(size):
            if not 0 <= self.at(place).label < classes:
                raise ValueError("a stored event has no class")
        self.size = size
        return 0
