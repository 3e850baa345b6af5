"""The model's features, and the entries of the event at hand."""

cimport cython
from libc.stdio cimport snprintf

from .queue cimport Waiting
from .vocabulary cimport INTERNAL, hash_name, is_vacant_name

from heapq import heappop, heappush

from stream_perceptron._errors import BadEvent

# A row's share of the index, which is at least a quarter full, and of the tables by row.
cdef Py_ssize_t OWN_ROW_BYTES = 64
cdef Py_ssize_t LARGE = 2**15  # rows
cdef Py_ssize_t SLOT_NAME_BYTES = 12
cdef bytes VACANT = b"\xff", VACANT_BAND = b"\xff@"


cdef Py_ssize_t power_of_two(Py_ssize_t most) noexcept:
    cdef Py_ssize_t power = 1
    while power <= most // 2:
        power *= 2
    return power


@cython.final
cdef class Features:
    """Gives each feature a row: its own while there is room, and then a shared, hashed one.

    Rows that an event adds are provisional until `keep`. The next `begin` takes them back, which
    is how a prediction or a rejected event leaves no trace.

    Names may fill seven eighths of the budget, so that the rest is there for the hashed slots.
    """

    def __cinit__(self, Py_ssize_t limit):
        self.limit, self.budget = limit, 2**60
        self.vocabulary = Vocabulary()
        self.queue = Queue(self.vocabulary)
        self.entries = Table(sizeof(Entry))
        self.places, self.opened = Table(sizeof(int32_t)), Table(sizeof(int32_t))
        self.vacant, self.vacant_bands = [], []
        self.make_room(0)
        self.vocabulary.add(b"\xffbias", 5)
        self.keep()

    cdef int begin(self) except -1:
        if self.encoding:
            raise RuntimeError("the model is in the middle of another event")
        self.is_untouched = False
        if self.vocabulary.size > self.kept:
            self.vocabulary.truncate(self.kept)
        self.fresh_named = self.fresh_hashed = self.fresh_bytes = self.fresh_slots = 0
        self.is_short, self.is_large = False, self.kept >= LARGE
        self.queue.size = self.queue.text_size = 0
        self.vector.size = self.vector.features = self.vector.linear = 0
        return 0

    cdef int keep(self) except -1:
        """Makes the provisional rows final, in vacant rows first, and lists them in `opened`."""
        cdef Vocabulary vocabulary = self.vocabulary
        cdef int32_t* places = <int32_t*>self.places.data
        cdef int32_t row, last
        self.n_opened = 0
        while self.vacant and vocabulary.size > self.kept:
            row, last = heappop(self.vacant), vocabulary.size - 1
            vocabulary.move_last(row)
            if places[last] < self.vector.size and self.vector.entries[places[last]].row == last:
                self.vector.entries[places[last]].row = row
            self.note_opened(row)
        for row in range(self.kept, vocabulary.size):
            self.note_opened(row)
        self.kept, self.kept_text = vocabulary.size, vocabulary.text_size - vocabulary.waste
        self.slots = self.slots or self.fresh_slots
        self.named += self.fresh_named
        self.hashed += self.fresh_hashed
        self.fresh_named = self.fresh_hashed = self.fresh_bytes = self.fresh_slots = 0
        return 0

    cdef int note_opened(self, int32_t row) except -1:
        self.opened.reserve(self.n_opened + 1)
        (<int32_t*>self.opened.data)[self.n_opened] = row
        self.n_opened += 1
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

    cdef int flush(self) except -1:
        """Adds the features that wait in the queue, in their order."""
        cdef Py_ssize_t i, count = self.queue.size
        cdef Waiting* waiting
        cdef const char* name
        self.queue.prefetch(<int32_t*>self.places.data)
        self.queue.size = self.queue.text_size = 0
        for i in range(count):
            waiting = self.queue.waiting + i
            if waiting.row == NO_ROW:
                name = self.queue.text.data + waiting.start
                waiting.row = self.vocabulary.cell(name, waiting.size, waiting.hash).row - 1
                if waiting.row == NO_ROW:
                    waiting.row = self.new_row(name, waiting.size, waiting.hash, waiting.kind)
            self.add_to_row(waiting.row, waiting.kind, waiting.field, waiting.value)
        return 0

    cdef int32_t new_row(self, const char* name, Py_ssize_t size, uint32_t hash,
                         Kind kind) except -2:
        if self.named + self.fresh_named >= self.limit:
            return self.slot_row(name, size, kind)
        cdef Py_ssize_t cost = self.cost(size, kind)
        if self.used_bytes() + self.fresh_bytes + cost > self.budget - self.budget // 8:
            self.is_short = True
            return self.slot_row(name, size, kind)
        self.places.reserve(self.vocabulary.size + 1)
        self.fresh_named += 1
        self.fresh_bytes += cost
        return self.vocabulary.append(name, size, hash)

    cdef int32_t slot_row(self, const char* name, Py_ssize_t size, Kind kind) except -2:
        cdef Py_ssize_t room = self.budget - self.used_bytes() - self.fresh_bytes
        cdef Py_ssize_t slot_bytes = SLOT_NAME_BYTES + OWN_ROW_BYTES
        slot_bytes += self.row_bytes + self.number_bytes
        if not self.slots and not self.fresh_slots:
            # Their number never changes, since that would change the meaning of each.
            self.fresh_slots = max(min(self.limit // 4, power_of_two(room // slot_bytes)), 64)
        cdef char[32] slot
        cdef int number = hash_name(name, size, 0) % (self.slots or self.fresh_slots)
        size = snprintf(slot, 32, "%c#%d", INTERNAL, number)
        cdef int32_t row = self.vocabulary.find(slot, size)
        if row >= 0:
            return row
        cdef Py_ssize_t cost = self.cost(size, kind)
        if cost > room:
            self.is_short = True
            return NO_ROW
        self.places.reserve(self.vocabulary.size + 1)
        self.fresh_hashed += 1
        self.fresh_bytes += cost
        return self.vocabulary.add(slot, size)

    cdef int32_t open_bands(self, int32_t row) except -1:
        """The first of the rows for a number's bands, or 0. They do not count as named."""
        cdef Vocabulary vocabulary = self.vocabulary
        cdef Py_ssize_t size
        vocabulary.name(row, &size)
        cdef Py_ssize_t cost = BANDS * (size + 4)
        if not self.vacant_bands:
            cost += BANDS * (self.row_bytes + OWN_ROW_BYTES)
        if self.used_bytes() + cost > self.budget - self.budget // 8:
            return 0
        names = [b"\xff" + f"@{band}:{self.name(row)}".encode() for band in range(BANDS)]
        for name in names:
            if vocabulary.find(name, len(name)) >= 0:  # another number is shown by this name too
                return 0
        cdef int32_t first = heappop(self.vacant_bands) if self.vacant_bands else self.kept
        self.places.reserve(self.kept + BANDS)
        for band, name in enumerate(names):
            vocabulary.add(name, len(name))
            if first < self.kept:
                vocabulary.move_last(first + band)
            self.note_opened(first + band)
        self.kept, self.kept_text = vocabulary.size, vocabulary.text_size - vocabulary.waste
        return first

    cdef int forget(self, int32_t row) except -1:
        """Takes a named or hashed row, while none is provisional, and lists it in `opened`."""
        cdef Py_ssize_t size
        cdef const char* name = self.vocabulary.name(row, &size)
        if size and <unsigned char>name[0] == INTERNAL:
            self.hashed -= 1
        else:
            self.named -= 1
        self.vocabulary.vacate(row, VACANT)
        self.kept_text += len(VACANT) - size
        heappush(self.vacant, row)
        return self.note_opened(row)

    cdef int forget_bands(self, int32_t first) except -1:
        cdef int32_t row
        for row in range(first, first + BANDS):
            self.vocabulary.vacate(row, VACANT_BAND)
            self.note_opened(row)
        self.kept_text = self.vocabulary.text_size - self.vocabulary.waste
        heappush(self.vacant_bands, first)
        return 0

    cdef int make_room(self, Py_ssize_t more) except -1:
        """Room for `more` entries of our own or, given 0, for one of the event's."""
        if not more and self.vector.size >= MAX_ENTRIES:
            raise BadEvent(f"the event has more than {<int>MAX_ENTRIES:,} features", "limit")
        self.entries.reserve(self.vector.size + more + 2)
        self.vector.entries = <Entry*>self.entries.data
        return 0

    cdef bint is_band(self, Py_ssize_t row) noexcept:
        cdef Py_ssize_t size
        cdef const char* name = self.vocabulary.name(row, &size)
        return size > 1 and <unsigned char>name[0] == INTERNAL and name[1] == b"@"

    cdef bint is_vacant(self, Py_ssize_t row) noexcept:
        cdef Py_ssize_t size
        cdef const char* name = self.vocabulary.name(row, &size)
        return is_vacant_name(name, size)

    cdef str name(self, Py_ssize_t row):
        cdef Py_ssize_t size
        cdef const char* name = self.vocabulary.name(row, &size)
        cdef bint internal = size and <unsigned char>name[0] == INTERNAL
        return name[internal:size].decode("utf-8", "replace")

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
        self.places.reserve(self.vocabulary.size)
        for row in range(self.vocabulary.size):
            name = self.vocabulary.name(row, &size)
            run = run + 1 if is_vacant_name(name, size) and size == len(VACANT_BAND) else 0
            if not size or <unsigned char>name[0] != INTERNAL:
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
        slots = saved["slots"] or (max(self.limit // 4, 64) if self.hashed else 0)
        self.slots = min(slots, 2**30)
        return 0
