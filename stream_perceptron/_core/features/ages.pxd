cimport cython
from libc.stdint cimport int32_t, int64_t

from stream_perceptron._core.table cimport Table

from .features cimport Features


cdef struct Age:
    int32_t older, newer  # its neighbours in a ring that starts and ends at the bias's row
    int64_t seen_at  # 0 if it is not in the ring


@cython.final
cdef class Ages:
    cdef Features features
    cdef Table table
    cdef int64_t now

    cdef int touch(self, int32_t row) except -1
    cdef int learn(self) except -1
    cdef list expire(self, int64_t limit)
    cdef object dump(self)
    cdef int restore(self, object saved) except -1
