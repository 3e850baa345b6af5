cimport cython
from libc.stdint cimport int32_t, int64_t

from stream_perceptron._core.table cimport Table

from .vocabulary cimport Features

# A band is an indicator of where a standardised number lies. It lets a linear rule bend.
cdef double BAND_WIDTH
cdef double YOUNG  # values; up to this count, the statistics are watched in short blocks


cdef struct Statistics:
    # All doubles, so that numpy can view the table as a matrix.
    double row, count, mean, variance
    double low, high  # of the current block of values
    double wild  # values in a row that were too far out to enter; if negative, that were tiny
    double seen_at, gap, dense  # when last present; the usual gap in events; whether that is small
    double center, factor  # scaled = (value - center) * factor
    double first_band  # the row of the number's first band, or 0
    double size  # the geometric mean of the early values that were not 0
    double knee  # if not 0, the tail is heavy, and the statistics are of `tamed` values


cdef void refresh(Statistics* s) noexcept nogil


@cython.final
cdef class Scaler:
    # The running statistics of each number, by which the number is scaled and banded.
    cdef Features features
    cdef Table statistics
    cdef Table statistics_of_row  # 1 + the index in `statistics`, or 0
    cdef Py_ssize_t size, n_banded  # how many numbers there are, and how many of them have bands
    cdef int64_t events
    cdef bint with_bands, tames_tails, is_legacy

    cdef void transform(self) noexcept
    cdef void add_bands(self) noexcept
    cdef int learn(self) except -1
    cdef int start(self, int32_t row, double value) except -1
    cdef tuple band_range(self, int32_t row, int band)
    cdef int forget(self, int32_t row) except -1
    cdef dict dump(self)
    cdef int restore(self, dict saved) except -1

    cdef inline Statistics* at(self, Py_ssize_t index) noexcept:
        return <Statistics*>self.statistics.data + index
