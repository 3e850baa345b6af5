from libc.stdint cimport int64_t, uint64_t

from .calibration cimport Calibration
from .committee cimport Committee
from stream_perceptron._core.features.encoder cimport Encoder
from stream_perceptron._core.features.features cimport Features
from .learner cimport Learner
from stream_perceptron._core.features.scaler cimport Scaler
from stream_perceptron._core.table cimport Table


cdef class Model(Learner):
    cdef Features features
    cdef Encoder encoder
    cdef Scaler scaler
    cdef Committee committee
    cdef Calibration calibration
    cdef Table counts, importances, probabilities
    cdef dict importance_by_key
    cdef bint has_bias, balanced, starts_uniform, merged, weighted
    cdef uint64_t start_seed
    cdef double cutoff, total_count
    cdef int answer
    cdef int64_t events
    cdef readonly int64_t n_mistakes, n_updates

    cdef int check_ready(self) except -1
    cdef int open_rows(self, Py_ssize_t first) except -1
    cdef int fit_classes(self) except -1
    cdef int answer_event(self) except -2
    cdef int prediction(self) except -2
    cdef inline void record(self, int index, double weight, bint comparable) noexcept
    cdef inline bint passes_over(self, int index, double score) noexcept
