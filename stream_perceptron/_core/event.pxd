from libc.stdint cimport int32_t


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
