from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t

from stream_perceptron._core.features.vectorizer cimport Vectorizer

from .importance cimport Importance
from .members.member cimport Member
from .memory cimport Memory


cdef enum:
    MAX_MEMBERS = 16


cdef struct Lesson:
    int label
    double weight  # the event's own
    double importance  # that, times its class's
    int64_t events  # learned before this one
    bint had_choice  # whether two classes were known when it was answered
    bint is_new_class


cdef class Ensemble:
    cdef list tables  # the members' cells
    cdef Vectorizer features
    cdef Importance importance
    cdef Memory memory
    cdef bint waits_for_a_label  # whether it has no answer until it has learned one
    cdef readonly list members
    cdef PyObject* borrowed[MAX_MEMBERS]  # the members again, to be reached with no checks
    cdef int size
    cdef int columns  # 1 for two classes, which share a score
    cdef double* scores
    cdef int answer

    cdef int score(self) except -1
    cdef int estimate(self, double* out) except -1
    cdef int learn(self, const Lesson* lesson) except -1
    cdef object served(self)
    cdef int recall(self, object served) except -1
    cdef int open_rows(self, const int32_t* rows, Py_ssize_t count) except -1
    cdef int set_classes(self, int classes) except -1
    cdef Py_ssize_t row_bytes(self) noexcept
    cdef Py_ssize_t fixed_bytes(self) noexcept

    cdef str leader_name(self)
    cdef list sleepers(self)
    cdef bint uses_bands(self) noexcept
    cdef double weight(self, Py_ssize_t row, int column) noexcept
    cdef list terms(self, int column)
    cdef dict dump(self)
    cdef int restore(self, dict saved, int classes) except -1
