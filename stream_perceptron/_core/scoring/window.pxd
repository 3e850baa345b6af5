cimport cython
from libc.stdint cimport int16_t, uint16_t

from stream_perceptron._core.table cimport Table


cdef enum:
    UNRANKED = 0xFFFF


cdef struct Outcome:
    float loss  # negative if there were no probabilities
    unsigned char mistake, majority_mistake, repeat_mistake, unused


cdef struct Rank:
    int16_t label  # or NO_CLASS
    uint16_t bin  # of the probability of the positive class, or UNRANKED


@cython.final
cdef class Window:
    cdef Table outcomes, ranks
    cdef Py_ssize_t size, cursor, filled

    cdef inline void add(self, Outcome outcome, Rank rank) noexcept:
        (<Outcome*>self.outcomes.data)[self.cursor] = outcome
        (<Rank*>self.ranks.data)[self.cursor] = rank
        self.cursor = self.cursor + 1 if self.cursor + 1 < self.size else 0
        if self.filled < self.size:
            self.filled += 1

    cdef Window latest(self, Py_ssize_t most)
    cdef int relabel(self, list new_indices) except -1
    cdef dict dump(self)
    cdef int restore(self, dict saved, int classes) except -1
