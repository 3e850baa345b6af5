cimport cython


@cython.final
cdef class Path:
    cdef readonly str name
    cdef list steps  # for each dot in the name, the key before it and the Path after it

    cpdef object find(self, dict document, object default)
    cpdef object take(self, dict document, object default)
