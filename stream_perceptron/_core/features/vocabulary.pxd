cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

from stream_perceptron._core.table cimport Table

from .vector cimport BIAS_ROW, NUMBER, TOKEN, Entry, Kind, Vector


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
    if is_long:  # the same bytes as below, without a loop whose end would be mispredicted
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


cdef struct Span:  # where a name lies in the vocabulary's text
    uint32_t start, size


cdef struct Cell:  # of the hash index
    uint32_t hash
    int32_t row  # plus one, so that an empty cell is zeros


cdef enum:
    INTERNAL = 0xFF  # starts the names that we make up; no UTF-8 text has this byte


cdef inline bint is_internal(const char* name, Py_ssize_t size) noexcept nogil:
    return size and <unsigned char>name[0] == INTERNAL


cdef inline bint is_vacant_name(const char* name, Py_ssize_t size) noexcept nogil:
    """A vacant row is named INTERNAL alone or, if it was a band's, INTERNAL and `@`."""
    return size <= 2 and is_internal(name, size)


@cython.final
cdef class Vocabulary:
    # Names, each with its row.
    cdef Table text, spans, index
    cdef Py_ssize_t size  # the number of rows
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

    cdef inline Span* span(self, Py_ssize_t row) noexcept nogil:
        return <Span*>self.spans.data + row

    cdef inline const char* name(self, Py_ssize_t row, Py_ssize_t* size) noexcept:
        """The row's name, whose size in bytes is written to `size`."""
        cdef Span* span = self.span(row)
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
                span = self.span(cells[at].row - 1)
                if span.size == size and same_bytes(self.text.data + span.start, name, size):
                    break
            at = (at + 1) & self.mask
        return cells + at

    cdef inline int32_t find(self, const char* name, Py_ssize_t size) noexcept nogil:
        """The name's row, or -1."""
        return self.cell(name, size, self.hash(name, size)).row - 1


cdef enum:
    QUEUE_LENGTH = 32


cdef struct Lookup:  # a feature that waits to be added; its name lies in the queue's `text`
    int32_t row  # or NO_ROW, if the name is still to be looked up
    uint32_t start, size, hash, field
    Kind kind
    double value


@cython.final
cdef class LookupQueue:
    # Batches the look-ups in a large vocabulary, so that their cache misses overlap.
    cdef Vocabulary vocabulary
    cdef Lookup[QUEUE_LENGTH] lookups
    cdef Table text
    cdef Py_ssize_t size, text_size

    cdef bint put(self, const char* name, Py_ssize_t size, Kind kind, uint32_t field,
                  double value) except -1
    cdef bint put_number(self, int32_t row, uint32_t field, double value) noexcept
    cdef void prefetch_all(self, const int32_t* entry_of_row) noexcept


cdef enum:
    MAX_ENTRIES = 100000
    NO_ROW = -1  # for a feature that there is no room to learn
    BANDS = 8  # rows that a number's bands take, side by side


cdef struct Filling:  # a copy of the vector's state, which a tight loop keeps in registers
    Entry* entries
    int32_t* entry_of_row
    Py_ssize_t size, most


cdef inline bint append_entry(Filling* filling, int32_t row, Kind kind, uint32_t field,
                              double value) noexcept:
    """The usual case of `add_to_row`: there is room, and the row is known and not yet there."""
    cdef Py_ssize_t index, size = filling.size
    if row <= BIAS_ROW or size >= filling.most:
        return False
    index = filling.entry_of_row[row]
    if index != size:
        if index < size and filling.entries[index].row == row:
            return False
        filling.entry_of_row[row] = size
    cdef Entry* entry = filling.entries + size
    entry.row, entry.field, entry.kind, entry.value = row, field, kind, 0.0 + value  # no −0
    filling.size = size + 1
    return True


@cython.final
cdef class Features:
    # The row of each feature, and the vector of the event at hand. An event's new rows are
    # provisional until it is learned.
    cdef Vocabulary vocabulary
    cdef Vector vector
    cdef Table entries
    cdef Table entry_of_row  # for each row, the index of its entry in the vector, if it has one
    cdef Table changed_rows  # the rows that were just named or vacated, which need starting weights
    cdef Py_ssize_t n_changed
    cdef Entry discarded  # takes the value of a feature that has no row
    cdef LookupQueue queue
    cdef bint is_large  # whether the vocabulary is too large for the processor's cache
    cdef bint is_encoding  # whether an event is in the middle of being encoded
    cdef bint is_cached  # whether the vector is still that of the event in the `EventCache`
    cdef Py_ssize_t limit  # on named features
    cdef Py_ssize_t slots  # how many hashed rows there may be; 0 until one is needed
    cdef Py_ssize_t byte_budget
    cdef Py_ssize_t row_bytes  # what each row costs the model
    cdef Py_ssize_t number_bytes, numbers  # what a scaled number costs on top; how many there are
    cdef Py_ssize_t kept, kept_text  # the rows that are final, and the bytes of their names
    cdef Py_ssize_t named, hashed  # how many of those rows are of each sort
    cdef Py_ssize_t provisional_named, provisional_hashed, provisional_bytes, provisional_slots
    cdef Table digests  # of the names of the event's hashed features, repeats included
    cdef Py_ssize_t n_digests
    cdef bint is_legacy  # see Vectorizer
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
    cdef bint has_room(self, Py_ssize_t cost, Py_ssize_t rows) noexcept
    cdef int check_size(self) except -1
    cdef int32_t open_bands(self, int32_t row, bint may_search) except -1
    cdef int find_vacant_run(self) except -1
    cdef int note_changed(self, int32_t row) except -1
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

    cdef inline int add_number_at(self, int32_t row, uint32_t field, double value) except -1:
        """As `add`, for a number that has its row."""
        if self.is_large and self.queue.size:
            return self.flush() if self.queue.put_number(row, field, value) else 0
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
        """The caller writes `size` back to the vector. There is no room while look-ups wait."""
        cdef Py_ssize_t most = min(self.entries.capacity - 1, <Py_ssize_t>MAX_ENTRIES)
        return Filling(
            self.vector.entries, <int32_t*>self.entry_of_row.data, self.vector.size,
            0 if self.queue.size else most,
        )

    cdef inline Entry* entry(self, int32_t row, Kind kind, uint32_t field) except NULL:
        """The row's entry, appended if it is new. `entry_of_row` is a sparse set, never cleared."""
        if row == NO_ROW:
            return &self.discarded
        cdef int32_t* index = <int32_t*>self.entry_of_row.data + row
        cdef Py_ssize_t size = self.vector.size
        # Most fields keep their place from event to event, and a store here holds up later loads.
        if kind == TOKEN or index[0] != size:
            if self.vector.entries[min(<Py_ssize_t>index[0], size)].row == row and index[0] < size:
                return self.vector.entries + index[0]
            index[0] = size
        if size + 1 >= self.entries.capacity or size >= MAX_ENTRIES:
            self.make_room(0)
        cdef Entry* entry = self.vector.entries + size
        entry.row, entry.field, entry.value, entry.kind = row, field, 0, kind
        self.vector.size = size + 1
        return entry


cdef struct Age:
    int32_t older, newer  # the row's neighbours in a ring that starts and ends at the bias's row
    int64_t seen_at  # 0 if the row is not in the ring


@cython.final
cdef class Ages:
    # The rows in the order in which they were last learned, for `forget_after`.
    cdef Features features
    cdef Table table
    cdef int64_t now  # counts learned events

    cdef int touch(self, int32_t row) except -1
    cdef void drop(self, int32_t row) noexcept
    cdef int learn(self) except -1
    cdef list expire(self, int64_t limit)
    cdef object dump(self)
    cdef int restore(self, object saved) except -1

    cdef inline Age* ages(self) noexcept:
        return <Age*>self.table.data
