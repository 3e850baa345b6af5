cimport cython
from libc.stdint cimport int64_t

from .blend cimport Blend
from .ensemble cimport MAX_MEMBERS


cdef struct Record:
    double error  # recent
    double lowest_error  # what that has been at its best, slowly forgotten
    int64_t age  # events since it was new, reset or woken
    int64_t sleep  # events until it wakes; 0 if it is awake
    int64_t naps  # in a row, with no useful spell between


@cython.final
cdef class Roster:
    cdef list members
    cdef Blend blend
    cdef Record[MAX_MEMBERS] records
    cdef bint[MAX_MEMBERS] may_reset, may_sleep
    cdef int size
    cdef int64_t events, trial
    cdef double stale

    cdef int review(self) except -1
    cdef int leading(self) noexcept
    cdef dict dump(self)
    cdef int restore(self, dict saved) except -1

    cdef inline void mark(self, int index, bint wrong, double importance) noexcept:
        cdef Record* record = self.records + index
        record.age += 1
        cdef double rate = 0.001 if record.age >= 1000 else 1.0 / record.age
        # It fades to 1e-30 and not to 0, short of the tiny numbers on which processors are slow.
        record.error += min(rate * importance, max(rate, 0.05)) * (wrong + 1e-30 - record.error)
