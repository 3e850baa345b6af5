cdef struct Moment:
    int weekday  # Monday is 0; -1 for a time without a date
    int hour  # -1 for a date without a time


cdef bint read_moment(const char* text, Py_ssize_t size, Moment* out) noexcept nogil
