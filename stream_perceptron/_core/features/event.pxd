from libc.stdint cimport int32_t, uint64_t


cdef struct Entry:
    int32_t row
    bint is_number  # False for categories, tokens and the bias, which are never scaled
    double value


cdef struct Event:
    Entry* entries
    Py_ssize_t features  # the entries that came from the event itself
    Py_ssize_t linear  # those, and then the bias
    Py_ssize_t size  # those, and then the scaler's bands


cdef enum:
    BIAS_ROW = 0


cdef inline bint is_sampled(uint64_t event) noexcept nogil:
    # An eighth of the events. Runs spare the branch predictor; a prime period evades cycles.
    return event % 127 < 16
