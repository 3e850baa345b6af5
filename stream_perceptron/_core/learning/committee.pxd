cimport cython

from stream_perceptron._core.table cimport Table

from .calibration cimport Calibration
from .ensemble cimport MAX_MEMBERS, Ensemble, Lesson
from .members.linear cimport Linear


cdef struct Standing:
    double error  # recent, and weighted like the updates
    double spread  # the recent size of its scores


@cython.final
cdef class Committee(Ensemble):
    cdef Standing[MAX_MEMBERS] standings
    cdef int leading
    cdef Linear leader
    cdef Calibration calibration
    cdef Table scratch

    cdef void pass_over(self, const Lesson* lesson, double score) noexcept
