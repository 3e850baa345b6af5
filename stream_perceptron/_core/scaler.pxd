from libc.stdint cimport int32_t, int64_t

from .features cimport Features
from .table cimport Table


# A band is an indicator of where a standardised number lies. It lets a linear rule bend.
cdef enum:
    BANDS = 8

cdef double BAND_WIDTH


cdef struct Statistics:
    # All doubles, so that numpy can view the table as a matrix.
    double row, count, mean, variance
    double held  # the most extreme value so far, kept out of the mean and variance
    double last, wiggle  # the latest value, and the recent size of a change
    double seen_at, gap, dense  # when it was last present, and how many events usually pass
    double center, factor  # scaled = (value - center) * factor
    double first_band  # the row of its first band, or 0


cdef struct Reading:
    int32_t row
    double value


cdef void refresh(Statistics* s) noexcept nogil


cdef class Scaler:
    cdef Features features
    cdef Table statistics, places, readings
    cdef Py_ssize_t size, n_readings
    cdef int64_t events
    cdef bint with_bands

    cdef Statistics* find(self, int32_t row) noexcept
    cdef int transform(self) except -1
    cdef int learn(self) except -1
    cdef int start(self, int32_t row, double value) except -1
    cdef dict dump(self)
    cdef int restore(self, dict saved) except -1
