# Tells the judge of the categories and long lists that a model learns, at next to no other cost.

cimport cython

from .vector cimport CATEGORY, NUMBER
from .vocabulary cimport field_size

import logging

from .doubts import LONG_LIST

log = logging.getLogger("stream_perceptron")

cdef Py_ssize_t MOST_FIELDS = 4096
cdef Py_ssize_t MOST_LISTS = 8  # each costs a walk over the event, and a matrix has many
cdef Py_ssize_t MANY_CATEGORIES = 2000
cdef bytes LONG_LIST_POSITION = b"[%d]" % (LONG_LIST - 1)  # which a shorter list lacks


@cython.final
cdef class Witness:
    """Passes on each field's first MANY_CATEGORIES different values, and whether they repeat.

    Nothing here is saved, or changes what is learned.
    """

    def __cinit__(self, Features features not None, bint scales):
        self.features, self.scales = features, scales
        self.by_field = {}  # the field's Profile, or False once enough is known
        self.suspects = {}  # the profiles that are halfway there, and have hardly any repeat

    cdef int examine(self, object judge, Py_ssize_t entries) except -1:
        """Looks at the vector's first `entries`, before their new rows are kept."""
        cdef Features features = self.features
        cdef Py_ssize_t i
        cdef Entry entry
        features.is_encoding = True  # a log handler may call the model
        try:
            for i in range(entries):
                entry = features.vector.entries[i]
                if entry.kind == CATEGORY and entry.row >= features.kept:
                    self.add_category(judge, entry)
                elif entry.kind == CATEGORY and self.suspects:
                    self.add_repeat(entry)
                elif entry.kind == NUMBER and entry.row >= features.kept:
                    self.add_number(judge, entry, entries)
            # The model has a warning of its own for hashing that the budget brings about.
            if features.provisional_hashed and not (features.slots or features.is_short):
                named = features.named + features.provisional_named
                log.warning("%s features are named; new ones now share hashed slots", named)
        finally:
            features.is_encoding = False
        return 0

    cdef int add_category(self, object judge, Entry entry) except -1:
        profile = self.by_field.get(entry.field)
        if profile is False or (profile is None and len(self.by_field) >= MOST_FIELDS):
            return 0
        cdef Py_ssize_t size, many = min(MANY_CATEGORIES, max(self.features.limit // 2, 50))
        cdef const char* name = self.features.vocabulary.name(entry.row, &size)
        cdef Py_ssize_t cut = field_size(name, size, entry.field)
        if not 0 <= cut < size or name[cut] != b"=":
            return 0
        if profile is None:
            profile = self.by_field[entry.field] = judge.new_profile(name[:cut].decode())
        judge.hear_of_category(profile, name[cut + 1:size].decode())
        if profile.different == many // 2:
            self.suspects[entry.field] = profile
        elif profile.different >= many:
            self.by_field[entry.field] = False
            if self.suspects.pop(entry.field, None):
                profile.repeats_are_known = True
                judge.weigh(profile)
        return 0

    cdef int add_number(self, object judge, Entry entry, Py_ssize_t entries) except -1:
        """If the new number makes a list a long one, passes on that list."""
        cdef Py_ssize_t i, size
        cdef const char* name = self.features.vocabulary.name(entry.row, &size)
        if size == 0 or name[size - 1] != b"]" or not name[:size].endswith(LONG_LIST_POSITION):
            return 0
        if self.n_lists == MOST_LISTS:
            return 0
        self.n_lists += 1
        path, numbers = name[:size - len(LONG_LIST_POSITION)].decode(), []
        for i in range(entries):
            entry = self.features.vector.entries[i]
            if self.features.name(entry.row) == f"{path}[{len(numbers)}]":
                numbers.append(entry.given if self.scales else entry.value)
        judge.hear_of_list(path, numbers)
        return 0

    cdef int add_repeat(self, Entry entry) except -1:
        profile = self.suspects.get(entry.field)
        if profile is not None:
            profile.repeats += 1
            if profile.has_repeats():
                del self.suspects[entry.field]
        return 0
