# What merging needs of the features: rows matched by name, and the scaler's own arithmetic.

from .scale cimport BAND_WIDTH, YOUNG, Statistics, refresh
from .vector cimport CATEGORY
from .vocabulary cimport is_vacant_name

from array import array

YOUNG_VALUES = YOUNG
BAND_MIDDLES = [(band - (BANDS - 1) / 2.0) * BAND_WIDTH for band in range(BANDS)]
cdef Statistics blank_statistics
STATISTICS_COLUMNS = list(<dict>blank_statistics)


cdef class Union:
    """The features of several models, as one model with the same limits would hold them."""

    cdef Features united
    cdef readonly Py_ssize_t folded  # names that went to hashed slots, or were left out
    cdef readonly int32_t vacant  # the row for whatever is left out or forgotten, or -1

    def __cinit__(self, list vectorizers not None):
        cdef Features own, united = Features(0)
        united.byte_budget = 0
        for vectorizer in vectorizers:
            own = (<Vectorizer?>vectorizer).features
            # A model that is past a limit already loses nothing by being merged.
            united.limit = max(united.limit, own.limit, own.named)
            united.byte_budget = max(united.byte_budget, own.byte_budget, own.used_bytes())
            united.row_bytes = max(united.row_bytes, own.row_bytes)
            united.numbers, united.number_bytes = max(united.numbers, own.numbers), own.number_bytes
            if own.slots:
                united.slots = min(united.slots or own.slots, own.slots)
        self.united, self.vacant = united, NO_ROW

    def add(self, Vectorizer vectorizer not None, bint is_first):
        """Returns the united row for each of a model's rows. The first model keeps every name."""
        cdef Features own = vectorizer.features, united = self.united
        cdef Py_ssize_t row, size, byte_budget = united.byte_budget
        cdef const char* name
        targets = array("i", [NO_ROW]) * own.kept
        cdef int32_t[::1] rows = targets
        if is_first:
            united.byte_budget = 2**60
        for row in range(own.kept):
            name = own.vocabulary.name(row, &size)
            rows[row] = NO_ROW if is_vacant_name(name, size) else self.row_for(name, size)
            if rows[row] == NO_ROW:
                if self.vacant == NO_ROW:
                    self.vacant = united.vocabulary.add(b"\xff", 1)
                rows[row] = self.vacant
        united.byte_budget = byte_budget
        united.keep()
        return targets

    cdef int32_t row_for(self, const char* name, Py_ssize_t size) except -2:
        cdef Features united = self.united
        cdef Py_ssize_t rows = united.vocabulary.size
        cdef int32_t row
        if not is_internal(name, size):
            row = united.row(name, size, CATEGORY)
            if row != NO_ROW:
                name = united.vocabulary.name(row, &size)
            self.folded += row == NO_ROW or is_internal(name, size)
            return row
        if name[1] == b"#":
            # Slots come in powers of two where the budget sets their number, so this is exact.
            slot = b"\xff#%d" % (int(name[2:size]) % united.slots)
            name, size = slot, len(slot)
        row = united.vocabulary.add(name, size)
        if row == rows:
            united.provisional_bytes += united.cost(size, CATEGORY)
        return row

    def rows_in(self, Vectorizer vectorizer not None):
        """For each united name, the row (its own or a hashed one) that a model uses, or -1."""
        cdef Features own = vectorizer.features
        cdef Py_ssize_t row, size
        cdef const char* name
        found = array("i", [NO_ROW]) * self.united.kept
        cdef int32_t[::1] rows = found
        for row in range(self.united.kept):
            name = self.united.vocabulary.name(row, &size)
            if not is_internal(name, size):
                own.begin()
                rows[row] = own.row(name, size, CATEGORY)
                if rows[row] >= own.kept:
                    rows[row] = NO_ROW
        own.begin()
        return found

    def dump(self):
        return self.united.dump()


def refresh_scales(Statistics[::1] statistics not None):
    """Sets each center and factor from the statistics beside it."""
    cdef Py_ssize_t i
    for i in range(statistics.shape[0]):
        refresh(&statistics[i])
