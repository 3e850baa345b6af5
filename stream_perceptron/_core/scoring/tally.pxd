from libc.stdint cimport int64_t

from stream_perceptron._core.learning.classes cimport Classes
from stream_perceptron._core.table cimport Table


cdef struct Outcome:
    float loss  # negative if there were no probabilities
    unsigned char mistake, majority_mistake, repeat_mistake, unused


cdef struct ClassCounts:
    int64_t labelled, predicted, correct


cdef class Tally:
    cdef Classes known
    cdef Table outcomes, classes
    cdef Py_ssize_t cursor, filled
    cdef int majority, last
    cdef int64_t majority_mistakes, repeat_mistakes, with_loss, next_point
    cdef double loss
    cdef object charges
    cdef int64_t limit, per, learned
    cdef readonly Py_ssize_t window
    cdef readonly int64_t labelled, mistakes
    cdef readonly list curve
    cdef readonly object others
    cdef public bint spent
    cdef public int64_t events, updates, charged

    cdef int score(self, int predicted, int label, double probability) except -1
    cdef int charge(self, bint mistake) except -1
