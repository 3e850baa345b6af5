"""Turns scores into probabilities: Platt scaling for two classes, a temperature for more."""

cimport cython
from libc.math cimport exp

cdef double FADE = 0.998  # of the curvature, so that the fit follows the model as it changes
cdef double PRIOR = 1.0  # curvature that never fades, which bounds each step
cdef double REACH = 8  # in spreads; one wild score must not decide the fit
cdef double SURE = 1e-6  # no probability is smaller


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return low if value < low else high if value > high else value


cdef inline double relative(double score, double spread) noexcept nogil:
    return clip(score / spread, -REACH, REACH) if spread else 0


@cython.final
cdef class Calibration:
    """Fitted by online Newton steps on scores made before learning.

    Scores are divided by `spread`, their recent size, so the fit outlives growing weights and
    a change of leader.
    """

    def __cinit__(self):
        self.reset()

    cdef void reset(self) noexcept:
        self.slope = 1
        self.offset = self.count = 0
        self.slope_curvature = self.cross_curvature = self.offset_curvature = 0

    cdef void estimate(self, double* scores, int columns, double spread, double* out) noexcept:
        """Writes a probability for each class."""
        cdef int column
        cdef double top = scores[0], total = 0
        if columns == 1:
            out[1] = 1 / (1 + exp(-self.slope * relative(top, spread) - self.offset))
            out[1] = clip(out[1], SURE, 1 - SURE)
            out[0] = 1 - out[1]
            return
        for column in range(columns):
            top = max(top, scores[column])
        for column in range(columns):
            out[column] = exp(self.slope * relative(scores[column] - top, spread)) + SURE
            total += out[column]
        for column in range(columns):
            out[column] /= total

    cdef void learn(self, double* scores, int columns, double spread, int label, double importance,
                    double* scratch) noexcept:
        cdef int column
        cdef double score, error, bend, a, b, c, top = scores[0], mean = 0, square = 0
        self.estimate(scores, columns, spread, scratch)
        self.count += 1
        if columns == 1:
            score = relative(top, spread)
            error, bend = importance * (scratch[1] - label), importance * scratch[0] * scratch[1]
            self.slope_curvature = FADE * self.slope_curvature + bend * score * score
            self.cross_curvature = FADE * self.cross_curvature + bend * score
            self.offset_curvature = FADE * self.offset_curvature + bend
            a, b = self.slope_curvature + PRIOR, self.cross_curvature
            c = self.offset_curvature + PRIOR
            error /= a * c - b * b
            self.slope -= clip(error * (c * score - b), -1, 1)
            self.offset = clip(self.offset - clip(error * (a - b * score), -1, 1), -20, 20)
        else:
            for column in range(columns):
                top = max(top, scores[column])
            for column in range(columns):
                score = relative(scores[column] - top, spread)
                mean += scratch[column] * score
                square += scratch[column] * score * score
            bend = importance * max(square - mean * mean, 0.0)
            self.slope_curvature = FADE * self.slope_curvature + bend
            error = importance * (mean - relative(scores[label] - top, spread))
            self.slope -= clip(error / (self.slope_curvature + PRIOR), -1, 1)
        # A higher score never means a lower probability.
        self.slope = clip(self.slope, 1e-3, 50)

    cdef list dump(self):
        return [
            self.slope, self.offset, self.slope_curvature, self.cross_curvature,
            self.offset_curvature, self.count,
        ]

    cdef int restore(self, list saved) except -1:
        (
            self.slope, self.offset, self.slope_curvature, self.cross_curvature,
            self.offset_curvature, self.count,
        ) = saved
        return 0
