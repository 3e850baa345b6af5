cimport cython
from libc.stdint cimport int32_t, uint32_t

from stream_perceptron._core.table cimport Table

from .queue cimport Queue
from .vector cimport BIAS_ROW, NUMBER, TOKEN, Entry, Kind, Vector
from .vocabulary cimport Vocabulary


cdef enum:
    MAX_ENTRIES = 100000
    NO_ROW = -1  # for a feature that there is no room to learn
    BANDS = 8  # rows that a number's bands take, side by side


cdef struct Filling:  # the vector, as a tight loop holds it in local variables
    Entry* entries
    int32_t* places
    Py_ssize_t size, most


cdef inline bint append_entry(Filling* filling, int32_t row, Kind kind, uint32_t field,
                              double value) noexcept:
    """The usual case of `add_to_row`: there is room, and the row is known and not yet there."""
    cdef Py_ssize_t place, size = filling.size
    if row <= BIAS_ROW or size >= filling.most:
        return False
    place = filling.places[row]
    if place != size:
        if place < size and filling.entries[place].row == row:
            return False
        filling.places[row] = size
    cdef Entry* entry = filling.entries + size
    entry.row, entry.field, entry.kind, entry.value = row, field, kind, 0.0 + value  # no −0
    filling.size = size + 1
    return True


@cython.final
cdef class Features:
    cdef Vocabulary vocabulary
    cdef Vector vector
    cdef Table entries, places, opened
    cdef Py_ssize_t n_opened
    cdef Entry discarded
    cdef Queue queue
    cdef bint is_large  # whether its index is too large for the processor's cache
    cdef bint encoding
    cdef bint is_untouched  # whether the vector is still that of the event which is held
    cdef Py_ssize_t limit, slots
    cdef Py_ssize_t budget, row_bytes, number_bytes, numbers
    cdef Py_ssize_t kept, kept_text, named, hashed
    cdef Py_ssize_t fresh_named, fresh_hashed, fresh_bytes, fresh_slots
    cdef bint is_short  # whether the budget has turned away one of the event's features
    cdef list vacant, vacant_bands  # heaps of rows, and of the first rows of blocks of bands

    cdef int begin(self) except -1
    cdef int keep(self) except -1
    cdef int flush(self) except -1
    cdef int32_t new_row(self, const char* name, Py_ssize_t size, uint32_t hash,
                         Kind kind) except -2
    cdef int32_t slot_row(self, const char* name, Py_ssize_t size, Kind kind) except -2
    cdef Py_ssize_t cost(self, Py_ssize_t size, Kind kind) noexcept
    cdef Py_ssize_t used_bytes(self) noexcept
    cdef int32_t open_bands(self, int32_t row) except -1
    cdef int note_opened(self, int32_t row) except -1
    cdef int forget(self, int32_t row) except -1
    cdef int forget_bands(self, int32_t first) except -1
    cdef int make_room(self, Py_ssize_t more) except -1
    cdef bint is_band(self, Py_ssize_t row) noexcept
    cdef bint is_vacant(self, Py_ssize_t row) noexcept
    cdef str name(self, Py_ssize_t row)
    cdef dict dump(self)
    cdef int restore(self, dict saved) except -1

    cdef inline int add(self, const char* name, Py_ssize_t size, Kind kind, uint32_t field,
                        double value) except -1:
        """Adds to the feature's value in the vector, by the next `flush` at the latest."""
        if self.is_large:
            return self.flush() if self.queue.put(name, size, kind, field, value) else 0
        return self.add_to_row(self.row(name, size, kind), kind, field, value)

    cdef inline int add_known(self, int32_t row, uint32_t field, double value) except -1:
        """As `add`, for a number that has its row."""
        if self.is_large and self.queue.size:
            return self.flush() if self.queue.put_known(row, field, value) else 0
        self.entry(row, NUMBER, field).value += value
        return 0

    cdef inline int add_to_row(self, int32_t row, Kind kind, uint32_t field,
                               double value) except -1:
        cdef Entry* entry = self.entry(row, kind, field)
        entry.value = 1 if kind == TOKEN else entry.value + value
        return 0

    cdef inline int32_t row(self, const char* name, Py_ssize_t size, Kind kind) except -2:
        """The feature's row, which may be provisional, or NO_ROW."""
        cdef uint32_t hash = self.vocabulary.hash(name, size)
        cdef int32_t row = self.vocabulary.cell(name, size, hash).row - 1
        return row if row >= 0 else self.new_row(name, size, hash, kind)

    cdef inline Filling filling(self) noexcept:
        """Write its `size` back to the vector. It has no room while other features are queued."""
        cdef Py_ssize_t most = min(self.entries.capacity - 1, <Py_ssize_t>MAX_ENTRIES)
        return Filling(
            self.vector.entries, <int32_t*>self.places.data, self.vector.size,
            0 if self.queue.size else most,
        )

    cdef inline Entry* entry(self, int32_t row, Kind kind, uint32_t field) except NULL:
        """The vector's one entry for the row: a sparse set, which needs no clearing."""
        if row == NO_ROW:
            return &self.discarded
        cdef int32_t* place = <int32_t*>self.places.data + row
        cdef Py_ssize_t size = self.vector.size
        # Most fields keep their place from event to event, and a store here holds up later loads.
        if kind == TOKEN or place[0] != size:
            if self.vector.entries[min(<Py_ssize_t>place[0], size)].row == row and place[0] < size:
                return self.vector.entries + place[0]
            place[0] = size
        if size + 1 >= self.entries.capacity or size >= MAX_ENTRIES:
            self.make_room(0)
        cdef Entry* entry = self.vector.entries + size
        entry.row, entry.field, entry.value, entry.kind = row, field, 0, kind
        self.vector.size = size + 1
        return entry
