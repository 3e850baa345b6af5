# An event as a row of a table, with one value for each field, for the members that combine fields.

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int16_t, int64_t, uint32_t
from libc.string cimport memset

from stream_perceptron._core.features.vector cimport CATEGORY, NUMBER, Entry
from stream_perceptron._core.features.vocabulary cimport mix

from .declared import Record, Whole
from .layout import Count

cdef enum:
    MAX_FIELDS = 256
    INDEX_SIZE = 4 * MAX_FIELDS
    ABSENT = -1
    # In events:
    REVIEW_FIELDS_EVERY = 64
    LONGEST_BETWEEN_ADMISSIONS = 64  # since each costs the members as much as a hundred events
    PATIENCE = 256  # that a field may stay away, for each time that it has come
    MOST_PATIENCE = 4096
    MOST_MISFITS = 16  # see `Presence`

SavedField = tuple[Whole(0, 2**32 - 1), bool]  # its hash, and whether it is a number
SavedFields = list[SavedField] | Record(
    "Fields",
    fields=list[SavedField],
    presence=list[Record("Presence", seen=Count, last_seen=Count, misfits=Count)],
    events=Count,
    admits_at=Count,
)


cdef struct FieldValue:
    int32_t entry  # its place in the vector, or ABSENT
    float number  # scaled; 0 for a category
    uint64_t category  # the hash of its name; 0 for a number, and 1 if absent
    uint64_t whole  # a hash of the number as given if it is whole, and otherwise 0
    double given  # the number before scaling; 0 for a category


cdef struct Presence:
    int64_t seen  # how many events had the field; 0 for a vacant place
    int64_t last_seen  # the last of those events
    int64_t misfits  # rises while a number's field holds categories, or the reverse


@cython.final
cdef class FieldValues:
    """A place for each of up to 256 fields of numbers or categories. Text and crosses have none.

    With `frees_places`, a field gets its place once one of its features comes a second time, so
    ids and one-off keys get none. It loses the place when it stays away, or mostly holds the other
    kind of value. Without, the first 256 fields keep their places for ever.
    """

    cdef Vectorizer features
    cdef bint frees_places
    cdef int size  # the places that were ever taken
    cdef int taken  # those that are not vacant
    cdef uint32_t[MAX_FIELDS] hashes
    cdef bint[MAX_FIELDS] are_numbers
    cdef Presence[MAX_FIELDS] presence
    cdef int16_t[INDEX_SIZE] index
    cdef int64_t events, admits_at
    # Of the event last read:
    cdef FieldValue[MAX_FIELDS] values
    cdef bint has_new  # whether `add_new` would add a field
    cdef Py_ssize_t known_rows  # the rows of the features that had come before

    def __cinit__(self, Vectorizer features not None, bint frees_places):
        self.features, self.frees_places = features, frees_places

    cdef void read(self) noexcept:
        """Fills `values`. Several categories in one field count as one, their set."""
        cdef const Entry* entries = self.features.vector.entries
        cdef FieldValue* value
        cdef Py_ssize_t i
        cdef int place
        self.has_new, self.known_rows = False, self.features.rows
        for i in range(self.size):
            self.values[i] = FieldValue(ABSENT, 0, 1, 0, 0)
        for i in range(self.features.vector.features):
            if not is_tabular(entries + i):
                continue
            place = self.place_of(entries[i].field)
            if place < 0:
                self.has_new |= self.admits(entries + i)
                continue
            value = self.values + place
            if value.entry == ABSENT:
                value.entry, value.category = i, 0
            if entries[i].kind == NUMBER:
                value.entry, value.number, value.given = i, entries[i].value, entries[i].given
                value.whole = hash_whole(entries[i].given)
            else:
                value.category += self.features.hash_row(entries[i].row, 0)

    cdef inline bint admits(self, const Entry* entry) noexcept:
        if self.taken == MAX_FIELDS:
            return False
        if not self.frees_places:
            return True
        return entry.row < self.known_rows and self.events >= self.admits_at

    cdef int add_new(self) except -1:
        """Adds the event's new fields, in an order that does not depend on the event's own."""
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i
        new = [
            (entries[i].field, entries[i].kind != NUMBER)
            for i in range(self.features.vector.features)
            if is_tabular(entries + i) and self.admits(entries + i)
        ]
        for field, is_category in sorted(new):
            self.add(field, not is_category)
        self.admits_at = self.events + min(self.events // 8, <int64_t>LONGEST_BETWEEN_ADMISSIONS)
        self.read()
        return 0

    cdef void add(self, uint32_t field, bint is_number) noexcept:
        """Gives the field the first vacant place, if it has none and there is one."""
        cdef int place = 0
        if self.place_of(field) >= 0 or self.taken == MAX_FIELDS:
            return
        while not self.is_vacant(place):
            place += 1
        self.hashes[place], self.are_numbers[place] = field, is_number
        self.presence[place] = Presence(1, self.events, 0)
        self.index_slot(field)[0] = place + 1
        self.size, self.taken = max(self.size, place + 1), self.taken + 1

    cdef list note_event(self):
        """Counts the event last read as learned. Returns the places that this frees, or None."""
        cdef const Entry* entries = self.features.vector.entries
        cdef Presence* presence
        cdef int place
        if not self.frees_places:
            return None
        self.events += 1
        for place in range(self.size):
            if self.values[place].entry != ABSENT:
                presence = self.presence + place
                presence.seen, presence.last_seen = presence.seen + 1, self.events
                if (entries[self.values[place].entry].kind == NUMBER) != self.are_numbers[place]:
                    presence.misfits += 1
                elif presence.misfits:
                    presence.misfits = max(presence.misfits - 2, 0)
        if self.events % REVIEW_FIELDS_EVERY:
            return None
        freed = [place for place in range(self.size) if self.must_leave(place)]
        for place in freed:
            self.presence[place] = Presence(0, 0, 0)
        if freed:
            self.reindex()
        return freed or None

    cdef bint must_leave(self, int place) noexcept:
        cdef const Presence* presence = self.presence + place
        cdef int64_t patience = min(presence.seen, MOST_PATIENCE // PATIENCE) * PATIENCE
        if self.is_vacant(place):
            return False
        if self.features.forget_after:
            patience = min(patience, self.features.forget_after)
        return self.events - presence.last_seen > patience or presence.misfits >= MOST_MISFITS

    cdef void reindex(self) noexcept:
        cdef int place
        memset(self.index, 0, sizeof(self.index))
        self.taken = 0
        for place in range(self.size):
            if not self.is_vacant(place):
                self.index_slot(self.hashes[place])[0] = place + 1
                self.taken += 1

    cdef inline bint is_vacant(self, int place) noexcept:
        return self.presence[place].seen == 0

    cdef inline int place_of(self, uint32_t field) noexcept:
        """The field's place, or −1."""
        return self.index_slot(field)[0] - 1

    cdef inline int place_in(self, FieldValues other, int place) noexcept:
        """Where `other` has the field that is in this place here, or −1."""
        return -1 if self.is_vacant(place) else other.place_of(self.hashes[place])

    cdef inline int16_t* index_slot(self, uint32_t field) noexcept:
        """The slot of the index that holds the field's place + 1, or the empty one for it."""
        cdef uint32_t at = field % <uint32_t>INDEX_SIZE
        while self.index[at] and self.hashes[self.index[at] - 1] != field:
            at = (at + 1) % <uint32_t>INDEX_SIZE
        return self.index + at

    def dump(self):
        fields = [[self.hashes[i], self.are_numbers[i]] for i in range(self.size)]
        if not self.frees_places:
            return fields
        return {
            "fields": fields,
            "presence": [self.presence[i] for i in range(self.size)],
            "events": self.events,
            "admits_at": self.admits_at,
        }

    def restore(self, saved, int classes):
        if type(saved) is list:  # without `frees_places`, as in format 2
            presence = [Presence(1, 0, 0)] * len(saved)
            saved = {"fields": saved, "presence": presence, "events": 0, "admits_at": 0}
        if not len(saved["presence"]) == len(saved["fields"]) <= MAX_FIELDS:
            raise ValueError("there are too many fields, or their presence does not match them")
        self.size = len(saved["fields"])
        self.events, self.admits_at = saved["events"], saved["admits_at"]
        for i in range(self.size):
            self.hashes[i], self.are_numbers[i] = saved["fields"][i]
            self.presence[i] = saved["presence"][i]
        self.reindex()
        if any([self.place_in(self, i) not in (i, -1) for i in range(self.size)]):
            raise ValueError("a field is given twice")


cdef FieldValues unite_fields(list parts):
    """The fields of all these `FieldValues`, as far as there is room. The first's come first."""
    cdef FieldValues part = parts[0], united = FieldValues(part.features, part.frees_places)
    cdef Presence* presence
    cdef int own, place
    united.events = max([(<FieldValues>one).events for one in parts])
    for part in parts:
        for own in range(part.size):
            if not part.is_vacant(own):
                united.add(part.hashes[own], part.are_numbers[own])
    for place in range(united.size):
        united.presence[place].last_seen = 0
    for part in parts:
        for own in range(part.size):
            place = part.place_in(united, own)
            if place >= 0:
                presence = united.presence + place
                presence.seen = max(presence.seen, part.presence[own].seen)
                absence = part.events - part.presence[own].last_seen
                presence.last_seen = max(presence.last_seen, united.events - absence)
    return united


cdef inline uint64_t hash_whole(double number) noexcept:
    if fabs(number) < 1e18 and number == <int64_t>number:
        return mix(<uint64_t><int64_t>number + 1) | 1
    return 0


cdef inline bint is_tabular(const Entry* entry) noexcept:
    return entry.kind == NUMBER or entry.kind == CATEGORY
