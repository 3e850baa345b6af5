cdef class Table:
    cdef object entries
    cdef tuple first  # the oldest (key, entry), cached; or None
    cdef readonly Py_ssize_t nbytes

    cpdef get(self, str key)
    cpdef append(self, str key, entry)
    cpdef replace(self, str key, entry)
    cpdef pop(self, str key)
    cpdef tuple oldest(self)
