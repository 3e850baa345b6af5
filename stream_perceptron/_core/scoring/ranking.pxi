"""How well probabilities put the positive class above the negative, in fixed memory."""

cimport cython
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport ldexp
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

import itertools
from collections import Counter

from .quality import RETRACTED


# Probabilities are counted in bins that get finer towards 0 and towards 1, where those of a rare
# class crowd. Each halving of the distance to the nearer end has 256 bins down to 2**-65, and one
# bin below that. So the bits of that distance give the bin, with no logarithm.
cdef enum:
    FRACTION_BITS = 52  # of a double
    EXPONENT_OF_ONE = 1023  # as a double's exponent field has it
    FINE_BITS = 8  # of the fraction, that choose a bin
    FINE_BINS = 1 << FINE_BITS
    FINE_HALVINGS = 64
    FINE_FROM = EXPONENT_OF_ONE - 1 - FINE_HALVINGS  # the lowest exponent with fine bins
    MIDDLE = FINE_FROM + FINE_HALVINGS * FINE_BINS  # the bin of a half
    BINS = 2 * MIDDLE + 1


cdef struct Bin:
    int64_t negatives, positives


cdef inline int bin_of(double probability) noexcept:
    cdef double distance = min(probability, 1 - probability)
    cdef uint64_t bits = 0
    if distance > 0:
        memcpy(&bits, &distance, sizeof(double))
    cdef int from_end = bits >> FRACTION_BITS
    if from_end >= FINE_FROM:
        from_end = FINE_FROM + <int>(bits >> (FRACTION_BITS - FINE_BITS)) - FINE_FROM * FINE_BINS
    return from_end if probability <= 0.5 else BINS - 1 - from_end


cdef double probability_of(int index) noexcept:
    """The edge of the bin that is nearer to 0 or 1."""
    cdef int from_end = min(index, BINS - 1 - index), fine = from_end - FINE_FROM
    cdef double fraction, distance = 0
    if fine >= 0:
        fraction = fine % FINE_BINS / <double>FINE_BINS
        distance = ldexp(1 + fraction, FINE_FROM + fine // FINE_BINS - EXPONENT_OF_ONE)
    elif from_end:
        distance = ldexp(1, from_end - EXPONENT_OF_ONE)
    return distance if index <= MIDDLE else 1 - distance


@cython.final
cdef class Ranking:
    """The events of each class, counted by the probability that they were given of being positive.

    Its packed form has, for each class by name, the bins of the probability given to that class.
    Packed rankings therefore add up over models that disagree about which class is positive.
    """

    cdef Bin* bins
    cdef readonly int64_t negatives, positives

    def __cinit__(self):
        self.bins = <Bin*>PyMem_Calloc(BINS, sizeof(Bin))
        if self.bins == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.bins)

    cdef inline void count(self, int index, bint is_positive, int64_t events) noexcept:
        if is_positive:
            self.bins[index].positives += events
            self.positives += events
        else:
            self.bins[index].negatives += events
            self.negatives += events

    def copy(self):
        cdef Ranking twin = Ranking()
        memcpy(twin.bins, self.bins, BINS * sizeof(Bin))
        twin.negatives, twin.positives = self.negatives, self.positives
        return twin

    cdef Ranking minus(self, Ranking other):
        cdef Ranking rest = self.copy()
        cdef int index
        for index in range(BINS):
            rest.count(index, False, -other.bins[index].negatives)
            rest.count(index, True, -other.bins[index].positives)
        return rest

    def auc(self):
        """The chance that a positive is ranked above a negative; None without one of each."""
        if not (self.negatives and self.positives):
            return None
        cdef double below = 0, right_pairs = 0
        cdef Bin here
        for here in self.bins[:BINS]:
            if here.positives | here.negatives:  # most bins are empty
                right_pairs += here.positives * (below + here.negatives / 2.0)
                below += here.negatives
        return right_pairs / self.negatives / self.positives

    def average_precision(self):
        """The mean, over the positives, of the precision of flagging all down to that one."""
        if not (self.negatives and self.positives):
            return None
        cdef int64_t caught = 0, flagged = 0
        cdef double total = 0
        cdef Bin here
        cdef int index
        for index in range(BINS - 1, -1, -1):
            here = self.bins[index]
            caught += here.positives
            flagged += here.positives + here.negatives
            if here.positives:
                total += here.positives * <double>caught / flagged
        return total / self.positives

    def at_or_above(self, double threshold):
        """(negatives, positives) from the threshold's bin up."""
        cdef int64_t negatives = 0, positives = 0
        cdef int index
        for index in range(bin_of(threshold), BINS):
            negatives += self.bins[index].negatives
            positives += self.bins[index].positives
        return negatives, positives

    def steps(self):
        """(probability, negatives, positives) for each bin in use, the highest first."""
        cdef int index
        return [
            (probability_of(index), self.bins[index].negatives, self.bins[index].positives)
            for index in range(BINS - 1, -1, -1)
            if self.bins[index].negatives or self.bins[index].positives
        ]

    def pack(self, list names not None, str prefix=""):
        """`names` are those of the negative and the positive class."""
        names = with_prefix(prefix, names)
        cdef dict negatives = {}, positives = {}
        cdef int index
        for index in range(BINS):
            if self.bins[BINS - 1 - index].negatives:
                negatives[index] = self.bins[BINS - 1 - index].negatives
            if self.bins[index].positives:
                positives[index] = self.bins[index].positives
        return {name: _packed(bins) for name, bins in zip(names, (negatives, positives)) if bins}

    @staticmethod
    def unpack(dict packed not None, list names not None, str prefix=""):
        """Leaves out what corrections have retracted. Empty unless there are just two `names`."""
        cdef Ranking ranking = Ranking()
        cdef int index
        if len(names) != 2:
            return ranking
        for sign, start in ((1, prefix), (-1, prefix + RETRACTED)):
            negative, positive = with_prefix(start, names)
            for index, events in _unpacked(packed.get(negative, [])).items():
                ranking.count(BINS - 1 - index, False, sign * events)
            for index, events in _unpacked(packed.get(positive, [])).items():
                ranking.count(index, True, sign * events)
        return ranking


cdef list with_prefix(str prefix, list names):
    return [f"{prefix}{name}" for name in names] if prefix else names


def sum_rankings(parts, minus=None):
    """Adds packed rankings."""
    totals = {}
    for part in parts:
        for name, packed in part.items():
            totals.setdefault(name, Counter()).update(_unpacked(packed))
    for name, packed in (minus or {}).items():
        totals.setdefault(name, Counter()).subtract(_unpacked(packed))
    return {name: _packed(bins) for name, bins in totals.items()}


cdef list _packed(bins):
    """For each bin in use, its distance from the one before and its count. Both are small."""
    cdef list packed = []
    cdef int index, previous = 0
    for index in sorted(bins):
        if bins[index] > 0:
            packed += index - previous, bins[index]
            previous = index
    return packed


cdef dict _unpacked(list packed):
    gaps, counts = packed[::2], packed[1::2]
    if len(gaps) != len(counts) or min(packed, default=0) < 0 or sum(gaps) >= BINS:
        raise ValueError("a ranking has a bin that does not exist")
    return dict(zip(itertools.accumulate(gaps), counts))
