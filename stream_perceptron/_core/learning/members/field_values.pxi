# An event as a row of a table, with one value for each field, for the members that combine fields.

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int16_t, int64_t, uint32_t

from stream_perceptron._core.features.vector cimport CATEGORY, NUMBER, Entry
from stream_perceptron._core.features.vocabulary cimport mix

from .declared import Whole

SavedFields = list[tuple[Whole(0, 2**32 - 1), bool]]  # each one's hash, and whether it is a number

cdef enum:
    MAX_FIELDS = 256
    INDEX_SIZE = 4 * MAX_FIELDS
    ABSENT = -1


cdef struct FieldValue:
    int32_t entry  # its place in the vector, or ABSENT
    float number  # scaled; 0 for a category
    uint64_t category  # the hash of its name; 0 for a number, and 1 if absent
    uint64_t whole  # a hash of the number as given if it is whole, and otherwise 0


@cython.final
cdef class FieldValues:
    """The first 256 fields that held a number or a category. Text and crosses are left out."""

    cdef Vectorizer features
    cdef int size
    cdef uint32_t[MAX_FIELDS] hashes
    cdef bint[MAX_FIELDS] are_numbers
    cdef FieldValue[MAX_FIELDS] values
    cdef int16_t[INDEX_SIZE] index
    cdef bint has_new  # whether the event last read has a field that `add_new` would add

    def __cinit__(self, Vectorizer features not None):
        self.features = features

    cdef void read(self) noexcept:
        """Fills `values`. Several categories in one field count as one, their set."""
        cdef const Entry* entries = self.features.vector.entries
        cdef FieldValue* value
        cdef Py_ssize_t i
        cdef int place
        self.has_new = False
        for i in range(self.size):
            self.values[i] = FieldValue(ABSENT, 0, 1, 0)
        for i in range(self.features.vector.features):
            if not is_tabular(entries + i):
                continue
            place = self.place_of(entries[i].field)
            if place < 0:
                self.has_new = self.size < MAX_FIELDS
                continue
            value = self.values + place
            if value.entry == ABSENT:
                value.entry, value.category = i, 0
            if entries[i].kind == NUMBER:
                value.entry, value.number = i, entries[i].value
                value.whole = hash_whole(entries[i].given)
            else:
                value.category += self.features.hash_row(entries[i].row, 0)

    cdef int add_new(self) except -1:
        """Adds the event's new fields, in an order that does not depend on the event's own."""
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i
        new = [
            (entries[i].field, entries[i].kind != NUMBER)
            for i in range(self.features.vector.features) if is_tabular(entries + i)
        ]
        for field, is_category in sorted(new):
            self.add(field, not is_category)
        self.read()
        return 0

    cdef void add(self, uint32_t field, bint is_number) noexcept:
        if self.size < MAX_FIELDS and self.place_of(field) < 0:
            self.hashes[self.size], self.are_numbers[self.size] = field, is_number
            self.size += 1
            self.index_slot(field)[0] = self.size

    cdef inline int place_of(self, uint32_t field) noexcept:
        """The field's place, or −1."""
        return self.index_slot(field)[0] - 1

    cdef inline int16_t* index_slot(self, uint32_t field) noexcept:
        """The slot of the index that holds the field's place + 1, or the empty one for it."""
        cdef uint32_t at = field % <uint32_t>INDEX_SIZE
        while self.index[at] and self.hashes[self.index[at] - 1] != field:
            at = (at + 1) % <uint32_t>INDEX_SIZE
        return self.index + at

    def dump(self):
        return [[self.hashes[i], self.are_numbers[i]] for i in range(self.size)]

    def restore(self, list saved, int classes):
        for field, is_number in saved:
            self.add(field, is_number)
        if self.size != len(saved):
            raise ValueError("there are too many fields, or one is given twice")


cdef FieldValues unite_fields(list parts):
    """The fields of all these `FieldValues`, as far as there is room. The first's come first."""
    cdef FieldValues part, united = FieldValues((<FieldValues>parts[0]).features)
    cdef int i
    for part in parts:
        for i in range(part.size):
            united.add(part.hashes[i], part.are_numbers[i])
    return united


cdef inline uint64_t hash_whole(double number) noexcept:
    if fabs(number) < 1e18 and number == <int64_t>number:
        return mix(<uint64_t><int64_t>number + 1) | 1
    return 0


cdef inline bint is_tabular(const Entry* entry) noexcept:
    return entry.kind == NUMBER or entry.kind == CATEGORY
