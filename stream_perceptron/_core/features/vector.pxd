# An event as the rules see it: a sparse vector, with an entry for each feature that is present.

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t, uint64_t


cdef enum Kind:
    NUMBER, CATEGORY, TOKEN
    CROSS  # a number that is scaled already: a product, or a component of a unit vector
    BIAS, BAND


cdef struct Entry:
    int32_t row  # the feature's row in every table of the model
    uint32_t field  # a hash of the field's path, the same in every process; 0 for the bias
    double value
    double given  # a number's value before scaling; set only in a model that scales
    Kind kind
    int32_t statistics  # 1 + the index of that number's statistics, or 0 if it has none yet


cdef struct Vector:
    # The entries are the event's own features, then the bias, then the bands.
    Entry* entries
    Py_ssize_t features  # where the event's own features end
    Py_ssize_t linear  # where the bias ends
    Py_ssize_t size  # where the bands end


cdef struct Embedding:  # the value of a `vector=` field, which makes no entries
    const float* values  # of unit length
    int size  # 0 if the event lacks the field, or all its numbers are 0
    uint32_t field  # as in Entry


cdef enum:
    BIAS_ROW = 0
    MOST_EMBEDDINGS = 3
    LONGEST_EMBEDDING = 4096


cdef inline bint in_range(double value) noexcept nogil:
    # With settings of at most 1e12, no score or update can overflow on such values.
    return fabs(value) <= 1e100


cdef inline bint is_sampled(uint64_t event) noexcept nogil:
    # Picks an eighth of the events. They come in runs, which spares the branch predictor, and the
    # period is prime, so that it does not fall in step with a cycle in the data.
    return event % 127 < 16
