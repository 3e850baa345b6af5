"""An event that shares its keys with others, since building a dict costs more than learning it."""

cimport cython


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Row:
    cdef dict as_dict(self):
        return {key: value for key, value in zip(self.keys, self.values) if key is not None}
