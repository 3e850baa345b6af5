from .classes cimport Classes


cdef class Learner:
    cdef Classes known

    cdef int see(self, object x) except -2
    cdef int estimate(self, double* out) except -1
    cdef int teach(self, int index, object label, double weight) except -1
    cdef object served(self)
    cdef int recall(self, object served) except -1


cdef double checked_weight(object weight) except -1
