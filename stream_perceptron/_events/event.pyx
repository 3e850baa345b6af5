"""The one shape in which an event reaches the loop."""

cimport cython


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
