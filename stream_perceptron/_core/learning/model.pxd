from libc.stdint cimport int64_t

from stream_perceptron._core.features.vectorizer cimport Vectorizer
from stream_perceptron._core.table cimport Table

from .committee cimport Committee
from .ensemble cimport Ensemble
from .importance cimport Importance
from .learner cimport Learner
from .memory cimport Memory


cdef class Model(Learner):
    cdef readonly Vectorizer _vectorizer
    cdef readonly Ensemble _ensemble
    cdef readonly dict _design
    cdef object settings
    cdef Memory memory
    cdef Importance importance
    cdef Table probabilities
    cdef double threshold  # or 0
    cdef bint merged, weighted
    cdef int64_t events
    cdef int64_t openings  # how often rows were opened, after which names may have other rows
    cdef readonly int64_t n_mistakes, n_updates

    cdef int check_ready(self) except -1
    cdef Ensemble start(self, dict design)
    cdef int fit_classes(self) except -1
    cdef int open_rows(self, Py_ssize_t count) except -1
    cdef int share_budget(self) except -1
    cdef int see_and_hold(self, object x) except -2
    cdef int answer(self) except -2
    cdef inline bint is_blank(self) noexcept
    cdef int prediction(self) except -2
    cdef Committee plain_committee(self)
    cdef inline bint passes_over(self, Committee committee, int index, double score) noexcept
