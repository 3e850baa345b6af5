"""Decodes JSON records that repeat the same keys, in half the time that dicts take."""

cimport cython
from libc.string cimport memchr, memcmp

from stream_perceptron._core.row cimport Row

from typing import Any

import msgspec

cdef object astuple = msgspec.structs.astuple


@cython.final
cdef class Layout:
    """One sequence of keys, and msgspec's typed decoder for it. ValueError if it can have none."""

    cdef object typed
    cdef tuple quoted, feature_keys
    cdef Py_ssize_t label_at, weight_at

    def __cinit__(self, list keys not None, label, weight):
        names = {f"f{i}": key for i, key in enumerate(keys)}
        struct = msgspec.defstruct("Record", [(n, Any) for n in names], rename=names, gc=False)
        self.typed = msgspec.json.Decoder(struct).decode
        self.quoted = tuple([f'"{key}"'.encode() for key in keys])
        self.feature_keys = tuple([None if key in (label, weight) else key for key in keys])
        self.label_at = keys.index(label) if label in keys else -1
        self.weight_at = keys.index(weight) if weight in keys else -1

    def decode(self, records, otherwise):
        """An (x, y, w) for each record that fits, and what `otherwise` makes of any other."""
        return [self.sample(r) if self.fits(r) else otherwise(r) for r in records]

    cdef bint fits(self, bytes record) except -1:
        """Whether each colon follows the next key.

        The typed decoder takes keys in any order, but the order decides how a score is rounded,
        and a restart has to repeat that exactly.
        """
        if record is None:
            return False
        cdef const char* at = record
        cdef const char* end = at + len(record)
        cdef const char* colon
        cdef bytes key
        for key in self.quoted:
            colon = <const char*>memchr(at, b":", end - at)
            if colon == NULL or colon - at < len(key):
                return False
            if memcmp(colon - len(key), <const char*>key, len(key)):
                return False
            at = colon + 1
        return memchr(at, b":", end - at) == NULL

    cdef tuple sample(self, bytes record):
        cdef tuple values = astuple(self.typed(record))
        cdef Row row = Row.__new__(Row)
        row.keys, row.values = self.feature_keys, values
        return (
            row,
            None if self.label_at < 0 else values[self.label_at],
            None if self.weight_at < 0 else values[self.weight_at],
        )
