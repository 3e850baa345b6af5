"""The one shape in which an event reaches the loop."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc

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
    """The keys that the scanned events of one stream share. `decode` makes a dict of a record."""

    def __cinit__(self, decode):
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
    """A JSON record's features as a flat run of values: a dict costs more to build than to learn.

    Nulls are left out, and the objects in a list share the list's key.
    """

    def __dealloc__(self):
        PyMem_Free(self.values)

    cpdef dict as_dict(self):
        return self.nodes.decode(self.record[:self.record_size])
