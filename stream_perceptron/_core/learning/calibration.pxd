cdef class Calibration:
    cdef double slope, offset
    cdef double slope_curvature, cross_curvature, offset_curvature
    cdef double count, noise

    cdef void reset(self) noexcept
    cdef void curve(self, double* scores, int columns, double spread, double* out) noexcept
    cdef void estimate(self, double* scores, int columns, double spread, double* out) noexcept
    cdef void learn(self, double* scores, int columns, double spread, int label, double importance,
                    double* scratch) noexcept
    cdef list dump(self)
    cdef int restore(self, list saved) except -1
