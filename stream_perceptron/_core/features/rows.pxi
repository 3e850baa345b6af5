# The row of each feature, within the model's limits, and the entries of the event at hand.

cimport cython
from libc.stdio cimport snprintf

from stream_perceptron._core.table cimport prefetch

from heapq import heappop, heappush

from stream_perceptron._errors import BadEvent

# A row's share of the index, which is at least a quarter full, and of the tables by row.
cdef Py_ssize_t OWN_ROW_BYTES = 64
cdef Py_ssize_t LARGE = 2**15  # rows, from which the vocabulary outgrows the processor's cache
cdef Py_ssize_t NAMES_PER_SLOT = 4, LEAST_SLOTS = 64
cdef Py_ssize_t SLOT_NAME_BYTES = 12
cdef bytes VACANT = b"\xff", VACANT_BAND = b"\xff@"


cdef Py_ssize_t power_of_two(Py_ssize_t most) noexcept:
    cdef Py_ssize_t power = 1
    while power <= most // 2:
        power *= 2
    return power


cdef object too_many_features():
    return BadEvent(f"the event has more than {<int>MAX_ENTRIES:,} features", "limit")


@cython.final
cdef class Features:
    """Gives each feature a row: its own while there is room, and then a shared, hashed one.

    Rows that an event adds are provisional until `keep`. The next `begin` takes them back, which
    is how a prediction or a rejected event leaves no trace.

    Names may fill seven eighths of the budget, so that the rest is there for the hashed slots.
    """

    def __cinit__(self, Py_ssize_t limit):
        self.limit, self.byte_budget = limit, 2**60
        self.vocabulary = Vocabulary()
        self.queue = LookupQueue(self.vocabulary)
        self.entries = Table(sizeof(Entry))
        self.entry_of_row, self.changed_rows = Table(sizeof(int32_t)), Table(sizeof(int32_t))
        self.digests = Table(sizeof(uint64_t))
        self.vacant, self.vacant_bands = [], []
        self.make_room(0)
        self.vocabulary.add(b"\xffbias", 5)
        self.keep()

    cdef int begin(self) except -1:
        if self.is_encoding:
            raise RuntimeError("the model is in the middle of another event")
        self.is_cached = False
        if self.vocabulary.size > self.kept:
            self.vocabulary.truncate(self.kept)
        self.provisional_named = self.provisional_hashed = 0
        self.provisional_bytes = self.provisional_slots = 0
        self.is_short, self.is_large = False, self.kept >= LARGE
        self.queue.size = self.queue.text_size = self.n_digests = 0
        self.vector.size = self.vector.features = self.vector.linear = 0
        return 0

    cdef int keep(self) except -1:
        """Makes the provisional rows final, moving them into vacant rows where there are such."""
        cdef Vocabulary vocabulary = self.vocabulary
        cdef int32_t* entry_of_row = <int32_t*>self.entry_of_row.data
        cdef int32_t row, last, index
        self.n_changed = 0
        while self.vacant and vocabulary.size > self.kept:
            row, last = heappop(self.vacant), vocabulary.size - 1
            vocabulary.move_last(row)
            index = entry_of_row[last]
            if index < self.vector.size and self.vector.entries[index].row == last:
                self.vector.entries[index].row = row
            self.note_changed(row)
        for row in range(self.kept, vocabulary.size):
            self.note_changed(row)
        self.kept, self.kept_text = vocabulary.size, vocabulary.text_size - vocabulary.waste
        self.slots = self.slots or self.provisional_slots
        self.named += self.provisional_named
        self.hashed += self.provisional_hashed
        self.provisional_named = self.provisional_hashed = 0
        self.provisional_bytes = self.provisional_slots = 0
        return 0

    cdef int note_changed(self, int32_t row) except -1:
        self.changed_rows.reserve(self.n_changed + 1)
        (<int32_t*>self.changed_rows.data)[self.n_changed] = row
        self.n_changed += 1
        return 0

    cdef Py_ssize_t used_bytes(self) noexcept:
        cdef Py_ssize_t rows = self.kept * (self.row_bytes + OWN_ROW_BYTES)
        return rows + self.kept_text + self.numbers * self.number_bytes

    cdef Py_ssize_t cost(self, Py_ssize_t size, Kind kind) noexcept:
        """What one more row would add to `used_bytes`."""
        if kind == NUMBER:
            size += self.number_bytes
        if self.vocabulary.size - self.kept < len(self.vacant):
            return size
        return size + self.row_bytes + OWN_ROW_BYTES

    cdef bint has_room(self, Py_ssize_t cost, Py_ssize_t rows) noexcept:
        """Whether that many more rows may be named, at that cost in bytes."""
        cdef Py_ssize_t after = self.used_bytes() + self.provisional_bytes + cost
        cdef Py_ssize_t for_names = self.byte_budget - self.byte_budget // 8
        if after <= for_names:
            return True
        # The tables never shrink, so vacant rows are the room that forgetting has made. The event's
        # own new rows are not held against it, or its last field would never get a name.
        cdef Py_ssize_t vacant = len(self.vacant) + BANDS * len(self.vacant_bands)
        cdef Py_ssize_t in_use = self.used_bytes() - vacant * (self.row_bytes + OWN_ROW_BYTES)
        if self.is_legacy and vacant < self.kept // 2:  # its answers stay, unless it is stuck
            return False
        cdef Py_ssize_t wanted = self.vocabulary.size - self.kept + rows
        return wanted <= vacant and in_use <= for_names and after <= self.byte_budget

    cdef int check_size(self) except -1:
        """Holds hashed features to the limit too, though many of them share one entry."""
        cdef uint64_t* digests = <uint64_t*>self.digests.data
        cdef Py_ssize_t i, size, count = len({digests[i] for i in range(self.n_digests)})
        for i in range(self.vector.size):
            name = self.vocabulary.name(self.vector.entries[i].row, &size)
            count += not is_internal(name, size)
        if count > MAX_ENTRIES:
            raise too_many_features()
        return 0

    cdef int flush(self) except -1:
        """Adds the features that wait in the queue, in their order."""
        cdef Py_ssize_t i, count = self.queue.size
        cdef Lookup* lookup
        cdef const char* name
        self.queue.prefetch_all(<int32_t*>self.entry_of_row.data)
        self.queue.size = self.queue.text_size = 0
        for i in range(count):
            lookup = self.queue.lookups + i
            if lookup.row == NO_ROW:
                name = self.queue.text.data + lookup.start
                lookup.row = self.vocabulary.cell(name, lookup.size, lookup.hash).row - 1
                if lookup.row == NO_ROW:
                    lookup.row = self.new_row(name, lookup.size, lookup.hash, lookup.kind)
            self.add_to_row(lookup.row, lookup.kind, lookup.field, lookup.value)
        return 0

    cdef int32_t new_row(self, const char* name, Py_ssize_t size, uint32_t hash,
                         Kind kind) except -2:
        if self.named + self.provisional_named >= self.limit:
            return self.slot_row(name, size, kind)
        cdef Py_ssize_t cost = self.cost(size, kind)
        if not self.has_room(cost, 1):
            self.is_short = True
            return self.slot_row(name, size, kind)
        self.entry_of_row.reserve(self.vocabulary.size + 1)
        self.provisional_named += 1
        self.provisional_bytes += cost
        return self.vocabulary.append(name, size, hash)

    cdef int32_t slot_row(self, const char* name, Py_ssize_t size, Kind kind) except -2:
        cdef Py_ssize_t wanted, room = self.byte_budget - self.used_bytes() - self.provisional_bytes
        cdef Py_ssize_t slot_bytes = SLOT_NAME_BYTES + OWN_ROW_BYTES
        slot_bytes += self.row_bytes + self.number_bytes
        if not self.slots and not self.provisional_slots:
            # The number of slots never changes, since that would change the meaning of each.
            wanted = min(self.limit // NAMES_PER_SLOT, power_of_two(room // slot_bytes))
            self.provisional_slots = max(wanted, LEAST_SLOTS)
        cdef char[32] slot
        cdef uint64_t digest = hash_name(name, size, 0)
        self.digests.reserve(self.n_digests + 1)
        (<uint64_t*>self.digests.data)[self.n_digests] = digest
        self.n_digests += 1
        if self.n_digests == 2 * MAX_ENTRIES:  # a quick refusal; the last word is at the end
            self.check_size()
        cdef int number = digest % (self.slots or self.provisional_slots)
        size = snprintf(slot, 32, "%c#%d", INTERNAL, number)
        cdef int32_t row = self.vocabulary.find(slot, size)
        if row >= 0:
            return row
        cdef Py_ssize_t cost = self.cost(size, kind)
        if cost > room:
            self.is_short = True
            return NO_ROW
        self.entry_of_row.reserve(self.vocabulary.size + 1)
        self.provisional_hashed += 1
        self.provisional_bytes += cost
        return self.vocabulary.add(slot, size)

    cdef int32_t open_bands(self, int32_t row, bint may_search) except -1:
        """Opens rows for a number's bands, and returns the first, or 0 if there is no room."""
        cdef Vocabulary vocabulary = self.vocabulary
        cdef Py_ssize_t size
        vocabulary.name(row, &size)
        cdef Py_ssize_t cost = BANDS * (size + len(b"\xff@0:"))
        cdef Py_ssize_t of_new_rows = BANDS * (self.row_bytes + OWN_ROW_BYTES)
        if may_search and not self.vacant_bands and self.has_room(cost, BANDS):
            if not self.has_room(cost + of_new_rows, BANDS):
                self.find_vacant_run()
        if not self.has_room(cost if self.vacant_bands else cost + of_new_rows, BANDS):
            return 0
        names = [b"\xff" + f"@{band}:{self.name(row)}".encode() for band in range(BANDS)]
        for name in names:
            if vocabulary.find(name, len(name)) >= 0:  # another number is shown by this name too
                return 0
        cdef int32_t first = heappop(self.vacant_bands) if self.vacant_bands else self.kept
        self.entry_of_row.reserve(self.kept + BANDS)
        for band, name in enumerate(names):
            vocabulary.add(name, len(name))
            if first < self.kept:
                vocabulary.move_last(first + band)
            self.note_changed(first + band)
        self.kept, self.kept_text = vocabulary.size, vocabulary.text_size - vocabulary.waste
        return first

    cdef int find_vacant_run(self) except -1:
        """Sets aside BANDS vacant rows that lie side by side, if there are such, for bands."""
        cdef int32_t first
        cdef Py_ssize_t i
        self.vacant.sort()  # a sorted list is a heap
        for i in reversed(range(len(self.vacant) - BANDS + 1)):
            first = self.vacant[i]
            if self.vacant[i + BANDS - 1] == first + BANDS - 1:
                del self.vacant[i:i + BANDS]
                return self.forget_bands(first)
        return 0

    cdef int forget(self, int32_t row) except -1:
        """Vacates a named or hashed row. No row may be provisional."""
        cdef Py_ssize_t size
        cdef const char* name = self.vocabulary.name(row, &size)
        if is_internal(name, size):
            self.hashed -= 1
        else:
            self.named -= 1
        self.vocabulary.vacate(row, VACANT)
        self.kept_text += len(VACANT) - size
        heappush(self.vacant, row)
        return self.note_changed(row)

    cdef int forget_bands(self, int32_t first) except -1:
        cdef int32_t row
        for row in range(first, first + BANDS):
            self.vocabulary.vacate(row, VACANT_BAND)
            self.note_changed(row)
        self.kept_text = self.vocabulary.text_size - self.vocabulary.waste
        heappush(self.vacant_bands, first)
        return 0

    cdef int make_room(self, Py_ssize_t more) except -1:
        """Makes room for `more` derived entries or, given 0, for one more of the event's own."""
        if not more and self.vector.size >= MAX_ENTRIES:
            raise too_many_features()
        self.entries.reserve(self.vector.size + more + 2)
        self.vector.entries = <Entry*>self.entries.data
        return 0

    cdef bint is_band(self, Py_ssize_t row) noexcept:
        cdef Py_ssize_t size
        cdef const char* name = self.vocabulary.name(row, &size)
        return size > 1 and is_internal(name, size) and name[1] == b"@"

    cdef bint is_vacant(self, Py_ssize_t row) noexcept:
        cdef Py_ssize_t size
        cdef const char* name = self.vocabulary.name(row, &size)
        return is_vacant_name(name, size)

    cdef str name(self, Py_ssize_t row):
        cdef Py_ssize_t size
        cdef const char* name = self.vocabulary.name(row, &size)
        return name[is_internal(name, size):size].decode("utf-8", "replace")

    cdef dict dump(self):
        self.begin()
        return {"names": self.vocabulary.dump(), "slots": self.slots}

    cdef int restore(self, dict saved) except -1:
        cdef Py_ssize_t row, size, run = 0
        cdef const char* name
        self.kept = self.named = self.hashed = 0
        self.vacant, self.vacant_bands = [], []
        self.vocabulary.restore(saved["names"])
        if self.vocabulary.find(b"\xffbias", 5) != 0:
            raise ValueError("the first feature is not the bias")
        self.entry_of_row.reserve(self.vocabulary.size)
        for row in range(self.vocabulary.size):
            name = self.vocabulary.name(row, &size)
            run = run + 1 if is_vacant_name(name, size) and size == len(VACANT_BAND) else 0
            if not is_internal(name, size):
                self.named += 1
            elif size == len(VACANT):
                self.vacant.append(row)
            elif run == BANDS:
                self.vacant_bands.append(row + 1 - BANDS)
                run = 0
            elif name[1] == b"#":
                self.hashed += 1
        self.kept, self.kept_text = self.vocabulary.size, self.vocabulary.text_size
        # Format 1 did not save the number of slots, since the limit could not change.
        in_format_1 = max(self.limit // NAMES_PER_SLOT, LEAST_SLOTS) if self.hashed else 0
        slots = saved["slots"] or in_format_1
        self.slots = min(slots, 2**30)
        return 0


@cython.final
cdef class LookupQueue:
    """Names that wait to be looked up in a large vocabulary, so that their cache misses overlap.

    A look-up reads a cell, then a span, then the text. Each step is prefetched for all names.
    """

    def __cinit__(self, Vocabulary vocabulary not None):
        self.vocabulary, self.text = vocabulary, Table(1)

    cdef bint put(self, const char* name, Py_ssize_t size, Kind kind, uint32_t field,
                  double value) except -1:
        """Returns whether the queue is now full."""
        cdef uint32_t hash = self.vocabulary.hash(name, size)
        prefetch(<Cell*>self.vocabulary.index.data + (hash & self.vocabulary.mask))
        if self.text_size + size > self.text.capacity:
            self.text.reserve(self.text_size + size)
        memcpy(self.text.data + self.text_size, name, size)
        self.lookups[self.size] = Lookup(NO_ROW, self.text_size, size, hash, field, kind, value)
        self.text_size += size
        self.size += 1
        return self.size == QUEUE_LENGTH

    cdef bint put_number(self, int32_t row, uint32_t field, double value) noexcept:
        """A number that needs no look-up, and only has to keep its place in the order."""
        self.lookups[self.size] = Lookup(row, 0, 0, 0, field, NUMBER, value)
        self.size += 1
        return self.size == QUEUE_LENGTH

    cdef void prefetch_all(self, const int32_t* entry_of_row) noexcept:
        cdef Cell* cells = <Cell*>self.vocabulary.index.data
        cdef Span* spans = self.vocabulary.span(0)
        cdef int32_t[QUEUE_LENGTH] likely
        cdef uint32_t at, mask = self.vocabulary.mask
        cdef Py_ssize_t i, count = 0
        for i in range(self.size):
            if self.lookups[i].row >= 0:
                continue
            at = self.lookups[i].hash & mask
            while cells[at].row and cells[at].hash != self.lookups[i].hash:
                at = (at + 1) & mask
            if cells[at].row:
                likely[count] = cells[at].row - 1
                prefetch(spans + likely[count])
                prefetch(entry_of_row + likely[count])
                count += 1
        for i in range(count):
            prefetch(self.vocabulary.text.data + spans[likely[i]].start)
