# Follows what each learned event adds, to tell when one of the warnings in `advice` is due.

cimport cython

from .vector cimport CATEGORY
from .vocabulary cimport field_size

import logging

from . import advice

log = logging.getLogger("stream_perceptron")

cdef Py_ssize_t MOST_FIELDS = 4096, MOST_WARNINGS = 20
cdef Py_ssize_t MANY_CATEGORIES = 2000
cdef double MOST_REPEATS = 0.005  # as a share of an id's values


@cython.final
cdef class Adviser:
    """A field with half of MANY_CATEGORIES is suspected of being an id, until its values repeat.

    Nothing here is saved, or changes what is learned.
    """

    def __cinit__(self, Features features not None):
        self.features, self.categorical, self.by_field, self.suspects = features, (), {}, {}

    cdef int examine(self, Py_ssize_t entries) except -1:
        """Looks at the vector's first `entries`, before their new rows are kept."""
        cdef Features features = self.features
        cdef Py_ssize_t i
        cdef Entry entry
        features.encoding = True  # a log handler may call the model
        try:
            for i in range(entries):
                entry = features.vector.entries[i]
                if entry.kind == CATEGORY and entry.row >= features.kept:
                    self.add_category(entry)
                elif entry.kind == CATEGORY and self.suspects:
                    self.add_repeat(entry)
            # The model has a warning of its own for hashing that the budget brings about.
            if features.fresh_hashed and not (features.slots or features.is_short):
                log.warning("%s", advice.for_hashing(features.named + features.fresh_named))
        finally:
            features.encoding = False
        return 0

    cdef int add_category(self, Entry entry) except -1:
        categories = self.by_field.get(entry.field)
        if categories is False or (categories is None and len(self.by_field) >= MOST_FIELDS):
            return 0
        cdef Py_ssize_t size, many = min(MANY_CATEGORIES, max(self.features.limit // 2, 50))
        cdef const char* name = self.features.vocabulary.name(entry.row, &size)
        cdef Py_ssize_t cut = field_size(name, size, entry.field)
        if not 0 <= cut < size or name[cut] != b"=":
            return 0
        if categories is None:
            categories = advice.Categories(name[:cut].decode(), self.categorical)
            self.by_field[entry.field] = categories
        self.warn(categories.add(name[cut + 1:size].decode()))
        if categories.count == many // 2:
            self.suspects[entry.field] = categories
        elif categories.count >= many:
            self.by_field[entry.field] = False
            if self.suspects.pop(entry.field, None) and not categories.has_other_advice:
                self.warn(advice.for_values_that_never_repeat(categories.path, categories.count))
        return 0

    cdef int add_repeat(self, Entry entry) except -1:
        categories = self.suspects.get(entry.field)
        if categories is not None:
            categories.repeats += 1
            if categories.repeats > MOST_REPEATS * categories.count:
                del self.suspects[entry.field]
        return 0

    cdef int warn(self, str message) except -1:
        if message is None:
            return 0
        self.n_warnings += 1
        if self.n_warnings <= MOST_WARNINGS:
            log.warning("%s", message)
        elif self.n_warnings == MOST_WARNINGS + 1:
            log.warning("there are more such fields, which are not named here")
        return 0
