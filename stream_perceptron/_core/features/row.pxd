cimport cython


@cython.final
cdef class Row:
    cdef tuple keys, values  # of one length; a key is None where the value is no feature

    cdef dict as_dict(self)
