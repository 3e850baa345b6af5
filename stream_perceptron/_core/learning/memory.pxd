cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Memory:
    cdef int64_t limit
    cdef int64_t fixed  # what the members take with no features
    cdef int64_t in_rows  # what every feature takes, whatever the number of classes
    cdef int64_t in_blocks  # what single classes take beyond that
    cdef int64_t short_events  # how many events were not learned in full
    cdef bint is_short, has_warned
    # While an event is learned: its class, each class's count, and the count of a stray.
    cdef int label
    cdef const double* counts
    cdef double stray_below

    cdef int count_short_event(self) except -1

    cdef inline int64_t used(self) noexcept:
        return self.fixed + self.in_rows + self.in_blocks

    cdef inline bint is_stray(self, int column) noexcept:
        """Whether the class is too rare to take new room on the events of other classes."""
        if self.stray_below == 0 or column <= 1 or column == self.label:
            return False
        return self.counts[column] < self.stray_below

    cdef inline bint has_room(self, int64_t size) noexcept:
        """Whether `size` more bytes fit. If not, the event at hand counts as short of memory."""
        if self.used() + size <= self.limit:
            return True
        self.is_short = True
        return False
