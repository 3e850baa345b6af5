"""An event as a row of a table: one value for each field."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int64_t

from stream_perceptron._core.features.vector cimport CATEGORY, NUMBER, Entry
from stream_perceptron._core.features.vocabulary cimport mix

MOST_FIELDS = <int>MAX_FIELDS  # for Python


@cython.final
cdef class FieldValues:
    """The first 256 fields that held a number or a category. Text and crosses are left out."""

    def __cinit__(self, Vectorizer features not None):
        self.features = features

    cdef void read(self) noexcept:
        """Fills `values`. Several categories in one field count as one, their set."""
        cdef const Entry* entries = self.features.vector.entries
        cdef Value* value
        cdef Py_ssize_t i
        cdef int place
        self.has_new = False
        for i in range(self.size):
            self.values[i] = Value(ABSENT, 0, 1, 0)
        for i in range(self.features.vector.features):
            if not is_tabular(entries + i):
                continue
            place = cell(self, entries[i].field)[0] - 1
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
            add(self, field, not is_category)
        self.read()
        return 0

    cdef list dump(self):
        return [[self.hashes[i], self.are_numbers[i]] for i in range(self.size)]

    cdef int restore(self, list saved) except -1:
        for field, is_number in saved:
            add(self, field, is_number)
        if self.size != len(saved):
            raise ValueError("there are too many fields, or one is given twice")
        return 0


cdef inline uint64_t hash_whole(double number) noexcept:
    if fabs(number) < 1e18 and number == <int64_t>number:
        return mix(<uint64_t><int64_t>number + 1) | 1
    return 0


cdef inline bint is_tabular(const Entry* entry) noexcept:
    return entry.kind == NUMBER or entry.kind == CATEGORY


cdef inline int16_t* cell(FieldValues fields, uint32_t field) noexcept:
    """The cell of the index that holds the field's place + 1, or the empty one where it belongs."""
    cdef uint32_t at = field % <uint32_t>INDEX_SIZE
    while fields.index[at] and fields.hashes[fields.index[at] - 1] != field:
        at = (at + 1) % <uint32_t>INDEX_SIZE
    return fields.index + at


cdef void add(FieldValues fields, uint32_t field, bint is_number) noexcept:
    if fields.size < MAX_FIELDS and not cell(fields, field)[0]:
        fields.hashes[fields.size], fields.are_numbers[fields.size] = field, is_number
        fields.size += 1
        cell(fields, field)[0] = fields.size
