"""The model's features, and the entries of the event at hand."""

cimport cython
from libc.stdio cimport snprintf

from .vocabulary cimport hash_name

import logging

from stream_perceptron._errors import BadEvent

log = logging.getLogger("stream_perceptron")

cdef Py_ssize_t OWN_ROW_BYTES = 32


@cython.final
cdef class Features:
    """Gives each feature a row: its own for the first `limit`, and then a shared, hashed one.

    Rows that an event adds are provisional until `keep`. The next `begin` takes them back, which
    is how a prediction or a rejected event leaves no trace.
    """

    def __cinit__(self, Py_ssize_t limit):
        self.limit = limit
        self.slots = max(limit // 4, 64)
        self.vocabulary = Vocabulary()
        self.entries = Table(sizeof(Entry))
        self.places = Table(sizeof(int32_t))
        self.make_room(0)
        self.internal_row(b"bias")
        self.keep()

    cdef int begin(self) except -1:
        if self.encoding:
            raise RuntimeError("the model is in the middle of another event")
        self.vocabulary.truncate(self.kept)
        self.fresh_named = self.fresh_hashed = 0
        self.event.size = self.event.features = self.event.linear = 0
        return 0

    cdef Py_ssize_t used_bytes(self, Py_ssize_t rows) noexcept:
        cdef Py_ssize_t text = (<uint32_t*>self.vocabulary.ends.data)[rows - 1]
        return text + rows * (self.row_bytes + OWN_ROW_BYTES)

    cdef int keep(self) except -1:
        cdef bint starts_hashing = self.fresh_hashed and not self.hashed
        self.kept = self.vocabulary.size
        self.named += self.fresh_named
        self.hashed += self.fresh_hashed
        self.fresh_named = self.fresh_hashed = 0
        if starts_hashing:
            log.warning("%d features are named; new ones now share hashed slots", self.limit)
        return 0

    cdef int32_t row(self, const char* name, Py_ssize_t size) except -1:
        cdef char[32] slot
        cdef int32_t row = self.vocabulary.find(name, size)
        if row >= 0:
            return row
        cdef Py_ssize_t before = self.vocabulary.size
        self.places.reserve(before + 1)
        if self.named + self.fresh_named < self.limit:
            row = self.vocabulary.add(name, size)
            self.fresh_named += 1
            return row
        size = snprintf(slot, 32, "%c#%d", INTERNAL, <int>(hash_name(name, size, 0) % self.slots))
        row = self.vocabulary.add(slot, size)
        self.fresh_hashed += row == before
        return row

    cdef int32_t internal_row(self, bytes name) except -1:
        """A row that is not counted against the limit."""
        name = b"\xff" + name
        self.places.reserve(self.vocabulary.size + 1)
        return self.vocabulary.add(name, len(name))

    cdef int make_room(self, Py_ssize_t more) except -1:
        """Room for `more` entries of our own or, given 0, for one of the event's."""
        if not more and self.event.size >= MAX_ENTRIES:
            raise BadEvent(f"the event has more than {<int>MAX_ENTRIES:,} features", "limit")
        self.entries.reserve(self.event.size + more + 1)
        self.event.entries = <Entry*>self.entries.data
        return 0

    cdef bint is_band(self, Py_ssize_t row) noexcept:
        cdef Py_ssize_t size
        cdef const char* name = self.vocabulary.name(row, &size)
        return size > 1 and <unsigned char>name[0] == INTERNAL and name[1] == b"@"

    cdef str name(self, Py_ssize_t row):
        cdef Py_ssize_t size
        cdef const char* name = self.vocabulary.name(row, &size)
        cdef bint internal = size and <unsigned char>name[0] == INTERNAL
        return name[internal:size].decode("utf-8", "replace")

    cdef int restore(self, dict saved) except -1:
        cdef Py_ssize_t row, size
        cdef const char* name
        self.kept = self.named = self.hashed = 0
        self.vocabulary.restore(saved)
        if self.vocabulary.find(b"\xffbias", 5) != 0:
            raise ValueError("the first feature is not the bias")
        self.places.reserve(self.vocabulary.size)
        for row in range(self.vocabulary.size):
            name = self.vocabulary.name(row, &size)
            if size < 2 or <unsigned char>name[0] != INTERNAL:
                self.named += 1
            elif name[1] == b"#":
                self.hashed += 1
        self.kept = self.vocabulary.size
        return 0
