# What the base and the forest still get wrong in a window's events.

cimport cython
from libc.math cimport copysignf, fabsf

cdef float LEAST_FAITH = 0.01  # in a label, so that a sure model still learns that it was wrong


cdef inline float curvature_at(float error) noexcept:
    """p (1 − p), from the error y − p."""
    return fabsf(error) - error * error


cdef inline float rough_exp(float x) noexcept:
    """exp(x) for x ≤ 0, as (1 + z + z² / 2)⁶⁴ at z = x / 64. Unlike libm's, it compiles to SIMD."""
    cdef float z = x * <float>(1.0 / 64), lowest = -0.3  # further down, the series is far off
    z = z if z > lowest else lowest
    x = <float>1 + z + <float>0.5 * z * z
    x *= x
    x *= x
    x *= x
    x *= x
    x *= x
    return x * x


@cython.final
cdef class Residuals:
    cdef Window window
    cdef float* errors  # by row and column: y − p, which is minus the gradient of the log loss
    cdef float* misses  # by row: 1 − the probability of the event's label
    cdef list buffers

    def __cinit__(self, Window window not None, double base_share):
        self.window, self.buffers = window, []
        self.errors = <float*>allocate(self.buffers, window.size * window.columns * sizeof(float))
        self.misses = <float*>allocate(self.buffers, window.size * sizeof(float))
        self.compute(base_share)

    cdef void compute(self, float base_share) noexcept:
        cdef int i, row, column, size = self.window.size, columns = self.window.columns
        cdef const float* base_scores = <float*>self.window.base_scores.data
        cdef const float* forest_scores = <float*>self.window.forest_scores.data
        cdef float* errors = self.errors  # each holds a score, then its exponential, then its error
        cdef float top, total, above_half
        for i in range(size * columns):
            errors[i] = base_share * base_scores[i] + forest_scores[i]
        if columns == 1:
            for row in range(size):
                self.misses[row] = <float>1 / (<float>1 + rough_exp(-fabsf(errors[row])))
            for row in range(size):
                above_half = copysignf(self.misses[row] - <float>0.5, errors[row])
                errors[row] = self.window.label(row) - <float>0.5 - above_half
                self.misses[row] = fabsf(errors[row])
            return
        for row in range(size):
            errors = self.errors + row * columns
            top, total = errors[0], 0
            for column in range(columns):
                top = max(top, errors[column])
            for column in range(columns):
                errors[column] = rough_exp(errors[column] - top)
            for column in range(columns):
                total += errors[column]
            total = -1 / total
            for column in range(columns):
                errors[column] *= total
            errors[self.window.label(row)] += 1
            self.misses[row] = errors[self.window.label(row)]

    cdef void doubt_young_labels(self, const double* corrected_shares, float usual_age) noexcept:
        """Gives each event the errors that it can expect once its corrections have come.

        This is the E step of Chapelle 2014, with delays that are exponential. Another class may
        still be the event's, in proportion to its probability × the share of its labels that come
        as corrections × the chance that a correction takes longer than the event's age.
        """
        cdef int row, column, label, columns = self.window.columns
        cdef float* errors
        cdef float pending, hidden, total
        for row in range(self.window.size):
            errors, label = self.errors + row * columns, self.window.label(row)
            pending = rough_exp(-self.window.age(row) / usual_age)
            total = max(1 - self.misses[row], LEAST_FAITH)
            if columns == 1:
                hidden = self.misses[row] * corrected_shares[1 - label] * pending
                self.misses[row] -= min(hidden / (total + hidden), self.misses[row])
                errors[0] = copysignf(self.misses[row], errors[0])
                continue
            errors[label] = 0  # each other class's error is minus its probability
            for column in range(columns):
                total -= errors[column] * corrected_shares[column] * pending
            self.misses[row] = 0
            for column in range(columns):
                errors[column] *= 1 - min(corrected_shares[column] * pending / total, 1)
                self.misses[row] -= errors[column]
            errors[label] = self.misses[row]
