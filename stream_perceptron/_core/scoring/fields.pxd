cimport cython
from libc.stdint cimport int64_t

from stream_perceptron._core.table cimport Table


@cython.final
cdef class FieldWatch:
    cdef Table fields
    cdef list names
    cdef dict places
    cdef frozenset ignored
    cdef int64_t wait, samples, stride
    cdef int past_size

    cdef inline int see(self, object x) except -1:
        self.wait -= 1
        return self.sample(x) if self.wait <= 0 else 0

    cdef int sample(self, object x) except -1
    cdef int take(self, object key, object value, int depth) except -1
    cdef int new_place(self, object key) except -2
    cdef int end_block(self) except -1
    cdef dict dump(self)
    cdef int restore(self, dict saved) except -1
