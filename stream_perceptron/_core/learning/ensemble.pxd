cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, int64_t

from stream_perceptron._core.features.vectorizer cimport Vectorizer

from .members cimport Member
from .tables cimport Cells, Doubles, Memory


cdef enum:
    MAX_MEMBERS = 20


cdef struct Lesson:
    int label
    double weight  # the event's own
    double importance  # the event's weight times its class's
    int64_t events  # learned before this one
    bint had_choice  # whether two classes were known when the event was answered
    bint is_new_class


@cython.final
cdef class ClassWeights:
    cdef Doubles counts  # the weight of each class's events so far
    cdef Doubles factors  # the weight that the user gave each class
    cdef double total
    cdef bint is_balanced, is_tilted

    cdef int set_classes(self, list factors) except -1
    cdef double favour(self, int index) noexcept

    cdef inline double count(self, int index, double weight) noexcept:
        """Counts an event, and returns its weight times its class's."""
        self.counts.values[index] += weight
        self.total += weight
        if self.is_balanced and weight:
            return min(weight / self.counts.values[index] * self.total / self.counts.size, 1e24)
        return weight * self.factors.values[index]

    cdef inline void uncount(self, int index, double weight) noexcept:
        cdef double taken = min(weight, self.counts.values[index])
        self.counts.values[index] -= taken
        self.total -= taken


cdef class Ensemble:
    cdef list tables  # the members' cells
    cdef Vectorizer features
    cdef ClassWeights class_weights
    cdef Memory memory
    cdef bint waits_for_a_label  # whether there is no answer until a label has been learned
    cdef list members
    cdef PyObject* borrowed[MAX_MEMBERS]  # the members again, to be reached with no checks
    cdef int size
    cdef int columns  # 1 for two classes, which share a score
    cdef double* scores
    cdef int answer

    cdef int score(self) except -1
    cdef int estimate(self, double* out) except -1
    cdef int learn(self, const Lesson* lesson) except -1
    cdef int correct(self, const Lesson* lesson, int old) except -1
    cdef object served(self)
    cdef int recall(self, object served) except -1
    cdef int open_rows(self, const int32_t* rows, Py_ssize_t count) except -1
    cdef int set_classes(self, int classes) except -1
    cdef Py_ssize_t row_bytes(self) noexcept
    cdef Py_ssize_t fixed_bytes(self) noexcept

    cdef Cells plain_weights(self)
    cdef bint pass_over(self, const Lesson* lesson, double score) noexcept

    cdef str leader_name(self)
    cdef list sleepers(self)
    cdef bint uses_bands(self) noexcept
    cdef double weight(self, Py_ssize_t row, int column) noexcept
    cdef list terms(self, int column)
    cdef dict dump(self, bint with_local)
    cdef int restore(self, dict saved, int classes) except -1


cdef Ensemble assemble(dict design, Vectorizer features, Memory memory, model_settings)
