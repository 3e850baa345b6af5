"""An event as a flat run of values, since building a dict costs more than learning it."""

cimport cython
from cpython.mem cimport PyMem_Free


@cython.final
cdef class Nodes:
    """The keys that the rows of one stream share, as a tree. `decode` turns a record to a dict."""

    def __cinit__(self, decode):
        self.keys, self.table, self.decode = [], Table(sizeof(Node)), decode
        self.add(TOP, "")

    cdef int32_t add(self, int32_t parent, str key) except -1:
        self.table.reserve(len(self.keys) + 1)
        (<Node*>self.table.data)[len(self.keys)] = Node(parent, UNRESOLVED, 0)
        self.keys.append(key)
        return len(self.keys) - 1

    cdef void resolve_in(self, object fields) noexcept:
        """Starts afresh, for another model or other settings."""
        cdef Py_ssize_t i
        self.fields = fields
        for i in range(len(self.keys)):
            (<Node*>self.table.data)[i].field = UNRESOLVED


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class Row:
    """A record's values that are not null, in order. A list's objects share the list's node."""

    def __dealloc__(self):
        PyMem_Free(self.values)

    cpdef dict as_dict(self):
        return self.nodes.decode(self.record[:self.record_size])
