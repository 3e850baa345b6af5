cimport cython

from .blend cimport MAX_INPUTS, Inputs


cdef enum:
    MOST_SERVED = 64  # columns


cdef bytes pack(const Inputs* inputs, int size, const double* scores)


@cython.final
cdef class Served:
    cdef Inputs inputs
    cdef int classes
    cdef float[MAX_INPUTS * MOST_SERVED] values
    cdef float[MOST_SERVED] columns

    cdef bint unpack(self, bytes packed, int size) except -1
    cdef int place(self, int label) noexcept
