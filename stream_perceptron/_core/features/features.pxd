cimport cython
from libc.stdint cimport int32_t, uint32_t

from .vector cimport NUMBER, Entry, Kind, Vector
from stream_perceptron._core.table cimport Table
from .vocabulary cimport Vocabulary


cdef enum:
    MAX_ENTRIES = 100000
    INTERNAL = 0xFF  # starts the names that we make up; no UTF-8 text has this byte


@cython.final
cdef class Features:
    cdef Vocabulary vocabulary
    cdef Table entries, places
    cdef Vector event
    cdef bint encoding, is_full
    cdef uint32_t field  # of the entries being added
    cdef Py_ssize_t budget, row_bytes
    cdef Py_ssize_t limit, slots
    cdef Py_ssize_t kept, named, hashed, fresh_named, fresh_hashed

    cdef int begin(self) except -1
    cdef Py_ssize_t used_bytes(self, Py_ssize_t rows) noexcept
    cdef int keep(self) except -1
    cdef int32_t row(self, const char* name, Py_ssize_t size) except -1
    cdef int32_t internal_row(self, bytes name) except -1
    cdef int make_room(self, Py_ssize_t more) except -1
    cdef bint is_band(self, Py_ssize_t row) noexcept
    cdef str name(self, Py_ssize_t row)
    cdef int restore(self, dict saved) except -1

    cdef inline Entry* entry(self, int32_t row, Kind kind) except NULL:
        """The event's one entry for the row: a sparse set, which needs no clearing."""
        cdef int32_t* place = <int32_t*>self.places.data + row
        cdef Entry* entry
        if place[0] < self.event.size and self.event.entries[place[0]].row == row:
            return self.event.entries + place[0]
        if self.event.size >= self.entries.capacity or self.event.size >= MAX_ENTRIES:
            self.make_room(0)
        place[0] = self.event.size
        entry = self.event.entries + self.event.size
        entry[0] = Entry(row, self.field, 0, kind, kind == NUMBER)
        self.event.size += 1
        return entry
