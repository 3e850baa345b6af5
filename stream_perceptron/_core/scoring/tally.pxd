from libc.stdint cimport int64_t

from stream_perceptron._core.learning.classes cimport Classes
from stream_perceptron._core.table cimport Table
from .fields cimport FieldWatch
from .ranking cimport Ranking
from .window cimport Window


cdef struct ClassCounts:
    int64_t labelled, predicted, correct


cdef struct Given:
    # The probabilities that were served, or negative numbers if there were none.
    double to_label, to_positive


cdef class Tally:
    cdef Classes known
    cdef Table classes
    cdef Window latest
    cdef Ranking ranked
    cdef int64_t next_moment, moment_gap
    cdef int majority, last
    cdef int64_t majority_mistakes, repeat_mistakes, with_loss, next_point
    cdef double loss
    cdef object charges
    cdef int64_t limit, per, learned
    cdef readonly Py_ssize_t window
    cdef readonly int64_t labelled, mistakes
    cdef readonly list curve, moments
    cdef readonly FieldWatch fields
    cdef readonly object others
    cdef public bint spent
    cdef public int64_t events, updates, charged

    cdef int score(self, int predicted, int label, Given given) except -1
    cdef int keep_moment(self) except -1
    cdef int charge(self, bint mistake) except -1
