cimport cython
from libc.stdint cimport uint64_t

from .member cimport Member
from stream_perceptron._core.learning.weights cimport Weights


@cython.final
cdef class Linear(Member):
    cdef readonly Weights weights
    cdef bint with_bands, starts_uniform, has_bias
    cdef uint64_t seed

    cdef Py_ssize_t size(self) noexcept
    cdef int start_at(self, Py_ssize_t row, double weight) except -1
