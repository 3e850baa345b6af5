cimport cython

from .ensemble cimport MAX_MEMBERS


cdef enum:
    MAX_INPUTS = MAX_MEMBERS + 1


cdef struct Inputs:
    float* values  # by input, and then by column
    int columns  # 1 for two classes
    double last_offset  # added to the last column's score, which may stand for several classes


cdef struct History:
    double count
    double noise  # the share of labels that seem to be drawn at random
    double residual, residual_products, residual_squares  # the last, and running means
    double loss, usual_loss  # the log loss over the last few events, and over many


@cython.final
cdef class Blend:
    cdef int size
    cdef double[MAX_INPUTS] weights
    cdef double[MAX_INPUTS][MAX_INPUTS] covariance
    cdef bint[MAX_INPUTS] stays_positive
    cdef History history
    cdef double variance, drift

    cdef void score(self, const Inputs* inputs, double* scores) noexcept
    cdef void learn(self, const Inputs* inputs, const double* p, int label,
                    double importance) noexcept
    cdef void move_to_zero(self, int index) noexcept
    cdef void drop(self, int index) noexcept
    cdef void admit(self, int index) noexcept
    cdef void loosen(self) noexcept
    cdef dict dump(self)
    cdef int restore(self, dict saved) except -1
