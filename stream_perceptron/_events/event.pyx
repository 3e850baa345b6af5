"""The one shape in which an event reaches the loop."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.math cimport isnan

__all__ = ["Event", "EventSequence", "Extractor", "Path", "ScannedEvent"]

include "extractor.pxi"


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Event:
    """Each part but the features is None where the record has none."""

    def __init__(self, features, label=None, weight=None):
        self.features, self.label, self.weight = features, label, weight


cdef class EventSequence:
    """A base for sequences that compiled code reads by `at`, with no Python int for an index."""

    cdef object at(self, Py_ssize_t index):
        raise NotImplementedError

    def __getitem__(self, Py_ssize_t index):
        return self.at(index)


@cython.final
cdef class KeyTree:
    """The keys that the scanned events of one stream share.

    `decode` makes a dict of a record. It is None while each event's values are its whole record.
    """

    def __cinit__(self, decode=None):
        self.keys, self.decode = [], decode
        self.add(TOP, "")

    def __dealloc__(self):
        PyMem_Free(self.items)

    cdef int32_t add(self, int32_t parent, str key) except -1:
        cdef void* grown = PyMem_Realloc(self.items, (len(self.keys) + 1) * sizeof(KeyNode))
        if grown == NULL:
            raise MemoryError
        self.items = <KeyNode*>grown
        self.items[len(self.keys)] = KeyNode(parent, UNRESOLVED, 0)
        self.keys.append(key)
        return len(self.keys) - 1

    cdef void resolve_in(self, object fields) noexcept:
        """Forgets each key's field, when the events go to another model or its settings change."""
        cdef Py_ssize_t i
        self.fields = fields
        for i in range(len(self.keys)):
            self.items[i].field = UNRESOLVED


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class ScannedEvent:
    """A record's features as a flat run of values: a dict costs more to build than to learn.

    A table's null is a NaN. JSON's nulls are left out, and objects in a list share the list's key.
    """

    def __dealloc__(self):
        PyMem_Free(self.values)

    cpdef dict as_dict(self):
        if self.nodes.decode is not None:
            return self.nodes.decode(self.record[:self.record_size])
        cdef Py_ssize_t i
        cdef dict row = {}
        for i in range(self.size):
            row[self.nodes.keys[self.values[i].node]] = python_value(self, self.values + i)
        return row


cdef inline object python_value(ScannedEvent event, const ScannedValue* value):
    if value.type == FLOAT:
        return None if isnan(value.content.number) else value.content.number
    if value.type == INTEGER:
        return value.content.whole
    if value.type == BOOLEAN:
        return value.content.whole != 0
    cdef const char* text = event.record if value.type == STRING else event.unescaped
    return PyUnicode_DecodeUTF8(text + value.content.text.start, value.content.text.size, NULL)
