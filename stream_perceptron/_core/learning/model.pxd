cimport cython
from libc.stdint cimport int64_t

from stream_perceptron._core.features.vectorizer cimport Vectorizer

from .ensemble cimport Ensemble
from .tables cimport Doubles, Memory


cdef enum:
    MAX_CLASSES = 1000
    NO_CLASS = -1


@cython.final
cdef class Classes:
    cdef list labels
    cdef dict by_key, by_spelling
    cdef set by_text, warned
    cdef bint declared
    cdef int seen

    cdef object key(self, object label)
    cdef int declare(self, object declared) except -1
    cdef int find(self, object label) except -2
    cdef int add(self, object label) except -1
    cdef int size(self) noexcept
    cdef int restore(self, list labels) except -1


cdef inline bint is_missing(object label) except -1:
    if type(label) is int or type(label) is bool:
        return False
    if isinstance(label, str):
        return not label or label == "?" or label.isspace()
    return label is None or (isinstance(label, float) and label != label)


cdef class Learner:
    cdef Classes known

    cdef int see(self, object x) except -2
    cdef int estimate(self, double* out) except -1
    cdef int teach(self, int index, object label, double weight) except -1
    cdef int correct(self, int old, int index, object label, double weight) except -1
    cdef object served(self)
    cdef int recall(self, object served) except -1


cdef double checked_weight(object weight) except -1


cdef class Model(Learner):
    cdef readonly Vectorizer _vectorizer
    cdef Ensemble ensemble
    cdef readonly dict _design
    cdef object settings
    cdef Memory memory
    cdef Doubles probabilities
    cdef double threshold  # 0 if there is none
    cdef bint merged, weighted
    cdef int64_t events
    cdef int64_t openings  # how often rows were opened, after which names may have other rows
    cdef readonly int64_t n_mistakes, n_updates

    cdef int check_ready(self) except -1
    cdef Ensemble start(self, dict design)
    cdef int fit_classes(self) except -1
    cdef int open_rows(self, Py_ssize_t count) except -1
    cdef int share_budget(self) except -1
    cdef int see_and_cache(self, object x) except -2
    cdef int take_event(self, int index, object label) except -1
    cdef int finish_event(self, double weight, int64_t taken) except -1
    cdef int answer(self) except -2
    cdef inline bint is_blank(self) noexcept
    cdef int prediction(self) except -2
