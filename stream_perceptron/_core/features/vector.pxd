from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef enum Kind:
    NUMBER, CATEGORY, TOKEN, CROSS, BIAS, BAND


cdef struct Entry:
    int32_t row
    uint32_t field  # a hash of its field's path, the same in every process; 0 for the bias
    double value
    double given  # for a number in a model that scales, its value before scaling
    Kind kind
    int32_t statistics  # and the row of its statistics + 1, or 0 if it has none yet


cdef struct Vector:
    Entry* entries
    Py_ssize_t features  # the entries that came from the event itself
    Py_ssize_t linear  # those, and then the bias
    Py_ssize_t size  # those, and then the scaler's bands


cdef enum:
    BIAS_ROW = 0


cdef inline bint is_sampled(uint64_t event) noexcept nogil:
    # An eighth of the events. Runs spare the branch predictor; a prime period evades cycles.
    return event % 127 < 16
