cimport cython
from libc.stdint cimport int32_t, uint64_t

from stream_perceptron._core.features.vectorizer cimport Vectorizer

from .rules cimport Weights
from .tables cimport Cells, Doubles, Memory


cdef class Member:
    cdef Vectorizer features
    cdef readonly str name
    cdef readonly Cells cells  # its numbers by feature and class, or None
    cdef bint is_linear  # whether each feature's effect is its own, whatever the others are
    cdef bint is_featureless  # whether it looks at no feature at all
    cdef str vector_field  # the path of the one `vector` field that it looks at, or None
    cdef int vector_index  # that field's index among the model's vectors
    cdef int columns  # 1 for two classes, which share a score
    cdef double* scores
    cdef double* scratch  # room for a number for each class
    cdef Doubles score_buffer
    cdef bint keeps_events  # whether it stores events, and so takes corrections while it sleeps
    cdef readonly bint lacks_local  # whether it was restored without a local `Store`
    cdef const double* scores_then  # in `correct`: its scores when the wrong label was learned
    # A member of the second stage improves on the mix of the first, whose scores are `base`.
    # Its own scores are base_share × base, and then what `explain` accounts for.
    cdef bint is_second_stage
    cdef const double* base
    cdef double base_share
    # In `learn`: 1 − the probability that the base gave the label when the event was answered.
    # It is NaN unless the label came late, with the scores that were served.
    cdef double base_miss_then
    cdef double mix_weight  # its weight in the second blend, as of the last score

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1
    cdef int score(self) except -1
    cdef int learn(self, int label, double importance) except -1
    cdef int correct(self, int old, int label, double importance) except -1
    cdef int doze(self, int label, double importance) except -1
    cdef int open_rows(self, const int32_t* rows, Py_ssize_t n_rows) except -1
    cdef int set_classes(self, int classes) except -1
    cdef int reset(self) except -1
    cdef int refresh(self) except -1
    cdef Py_ssize_t fixed_bytes(self) noexcept
    cdef double weight(self, Py_ssize_t row, int column) noexcept
    cdef int explain(self, int column, double* effects) except -1


@cython.final
cdef class Linear(Member):
    cdef Weights weights
    cdef bint with_bands, starts_uniform, has_bias
    cdef uint64_t seed

    cdef Py_ssize_t size(self) noexcept
