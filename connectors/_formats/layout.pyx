"""Decodes JSON records that repeat the same keys, in half the time that dicts take."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.ref cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.string cimport memchr, memcmp

from stream_perceptron._core.features.row cimport Row
from stream_perceptron._events.event cimport Event, new_event

from typing import Any

import msgspec

cdef object astuple = msgspec.structs.astuple
cdef object as_dict = msgspec.json.Decoder(dict).decode
cdef Py_ssize_t MOST_KEYS = 1000


cdef inline bint is_same(const char* a, const char* b, Py_ssize_t size) noexcept:
    if 4 <= size <= 8:  # a fixed size needs no call
        return not (memcmp(a, b, 4) or memcmp(a + size - 4, b + size - 4, 4))
    return not memcmp(a, b, size)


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

    cdef bint fits(self, bytes record) except -1:
        """Whether each colon follows the next key.

        The typed decoder takes keys in any order, but the order decides how a score is rounded,
        and a restart has to repeat that exactly.
        """
        cdef const char* at = record
        cdef const char* end = at + len(record)
        cdef const char* colon
        cdef PyObject* key
        cdef Py_ssize_t i, size
        for i in range(len(self.quoted)):
            key = PyTuple_GET_ITEM(self.quoted, i)
            size = PyBytes_GET_SIZE(<object>key)
            colon = <const char*>memchr(at, b":", end - at)
            if colon == NULL or colon - at < size:
                return False
            if not is_same(colon - size, PyBytes_AS_STRING(<object>key), size):
                return False
            at = colon + 1
        return memchr(at, b":", end - at) == NULL

    cdef Event event(self, bytes record):
        cdef tuple values = astuple(self.typed(record))
        cdef Row row = Row.__new__(Row)
        row.keys, row.values = self.feature_keys, values
        return new_event(
            row,
            None if self.label_at < 0 else values[self.label_at],
            None if self.weight_at < 0 else values[self.weight_at],
        )


@cython.final
cdef class LayoutDecoder:
    """Takes a new layout from the latest record whenever `patience` records have not fitted."""

    cdef object label, weight
    cdef Layout layout
    cdef Py_ssize_t patience, misfits

    def __cinit__(self, label, weight, Py_ssize_t patience):
        self.label, self.weight, self.patience = label, weight, patience

    def decode(self, bytes record not None):
        """An Event if the record fits, and else a dict."""
        if self.layout is not None and self.layout.fits(record):
            return self.layout.event(record)
        cdef dict event = as_dict(record)
        self.misfits += 1
        if self.misfits >= self.patience and len(event) <= MOST_KEYS:
            self.misfits = 0
            try:
                self.layout = Layout([*event], self.label, self.weight)
            except ValueError:  # a key that needs escaping
                pass
        return event
