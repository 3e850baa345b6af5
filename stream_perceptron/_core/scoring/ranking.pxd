cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy


# A probability's bin is cut from the bits of its distance to 0 or 1, whichever is nearer: 256 bins
# to each halving down to 2**-65, and then one. The scale is the same from both ends.
cdef enum:
    FINE_FROM = 1022 - 64  # as a double's exponent field, which is 1022 for a half
    MIDDLE = FINE_FROM + 64 * 256
    BINS = 2 * MIDDLE + 1


cdef struct Bin:
    int64_t negatives, positives


cdef inline int bin_of(double probability) noexcept:
    cdef double distance = min(probability, 1 - probability)
    cdef uint64_t bits = 0
    if distance > 0:
        memcpy(&bits, &distance, sizeof(double))
    cdef int from_end = bits >> 52
    if from_end >= FINE_FROM:
        from_end = FINE_FROM + <int>(bits >> 44) - FINE_FROM * 256
    return from_end if probability <= 0.5 else BINS - 1 - from_end


@cython.final
cdef class Ranking:
    cdef Bin* bins
    cdef readonly int64_t negatives, positives

    cdef inline void count(self, int index, bint is_positive, int64_t events) noexcept:
        if is_positive:
            self.bins[index].positives += events
            self.positives += events
        else:
            self.bins[index].negatives += events
            self.negatives += events
