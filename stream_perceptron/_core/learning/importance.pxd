cimport cython

from stream_perceptron._core.table cimport Table

from .classes cimport Classes


@cython.final
cdef class Importance:
    cdef Classes known
    cdef dict given
    cdef Table counts, factors
    cdef double total
    cdef bint balanced

    cdef int configure(self, object class_weight) except -1
    cdef int fit_classes(self) except -1
    cdef double favour(self, int index) noexcept
    cdef dict dump(self)
    cdef int restore(self, dict saved) except -1

    cdef inline bint is_tilted(self) noexcept:
        return self.balanced or len(self.given) > 0

    cdef inline double count(self, int index, double weight) noexcept:
        """Counts an event, and returns its weight times its class's."""
        cdef double* counts = <double*>self.counts.data
        counts[index] += weight
        self.total += weight
        if self.balanced and weight:
            return min(weight / counts[index] * self.total / self.known.size(), 1e24)
        return weight * (<double*>self.factors.data)[index]
