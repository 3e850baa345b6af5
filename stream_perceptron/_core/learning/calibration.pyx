"""Turns scores into probabilities: Platt scaling for two classes, a softmax for more."""

cimport cython
from libc.math cimport INFINITY, exp

cdef double FADE = 0.998  # of the curvature, so that the fit follows the model as it changes
cdef double PRIOR = 1.0  # curvature that never fades, which bounds each step
cdef double REACH = 8  # in spreads; one wild score must not decide the fit
cdef double LEAST_NOISE = 1e-4


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return low if value < low else high if value > high else value


cdef inline double relative(double score, double spread) noexcept nogil:
    return clip(score / spread, -REACH, REACH) if spread else 0


cdef inline double lead(double* scores, int columns, double spread, double* top) noexcept nogil:
    """How far the highest score, which goes to `top`, is ahead of the next."""
    cdef int column
    cdef double second = -INFINITY
    top[0] = scores[0]
    for column in range(1, columns):
        second = max(second, min(top[0], scores[column]))
        top[0] = max(top[0], scores[column])
    return relative(top[0] - second, spread)


@cython.final
cdef class Calibration:
    """Fitted by online Newton steps on scores made before learning.

    Scores are divided by `spread`, their recent size, so the fit outlives growing weights and
    a change of leader. A share of the labels, `noise`, is taken to be drawn at random, since
    no slope alone can be both steep near the boundary and modest far from it.

    With more than two classes `offset` adds to the slope between the best class and the next,
    whose gap the rules shape differently from the others.
    """

    def __cinit__(self):
        self.reset()

    cdef void reset(self) noexcept:
        self.slope, self.noise = 1, 0.05
        self.offset = self.count = 0
        self.slope_curvature = self.cross_curvature = self.offset_curvature = 0

    cdef void estimate(self, double* scores, int columns, double spread, double* out) noexcept:
        """Writes a probability for each class."""
        cdef int column, classes = max(columns, 2)
        self.curve(scores, columns, spread, out)
        for column in range(classes):
            out[column] += self.noise * (1.0 / classes - out[column])

    cdef void curve(self, double* scores, int columns, double spread, double* out) noexcept:
        cdef int column
        cdef double gap, top = scores[0], total = 0
        if columns == 1:
            out[1] = 1 / (1 + exp(-self.slope * relative(top, spread) - self.offset))
            out[0] = 1 - out[1]
            return
        cdef double ahead = lead(scores, columns, spread, &top)
        for column in range(columns):
            gap = relative(scores[column] - top, spread)
            out[column] = exp(self.slope * gap + self.offset * max(gap, -ahead))
            total += out[column]
        for column in range(columns):
            out[column] /= total

    cdef void learn(self, double* scores, int columns, double spread, int label, double importance,
                    double* scratch) noexcept:
        cdef int column
        cdef double top = scores[0]
        self.curve(scores, columns, spread, scratch)
        self.count += 1
        # One step of EM: the curve learns from the label as far as it is likely to be no noise.
        cdef double chance = self.noise / max(columns, 2)
        chance /= chance + (1 - self.noise) * scratch[label]
        cdef double rate = min(importance * max(1 / (self.count + 20), 1 - FADE), 0.1)
        self.noise = clip(self.noise + rate * (chance - self.noise), LEAST_NOISE, 0.5)
        importance *= 1 - chance
        # The gradient and the curvature of the log loss, for the slope u and the offset v.
        cdef double ahead, u, v, du = 0, dv = 0, uu = 0, uv = 0, vv = 0
        if columns == 1:
            u, dv, vv = relative(top, spread), scratch[1] - label, scratch[0] * scratch[1]
            du, uv, uu = dv * u, vv * u, vv * u * u
        else:
            ahead = lead(scores, columns, spread, &top)
            for column in range(columns):
                u = relative(scores[column] - top, spread)
                v = max(u, -ahead)
                du += scratch[column] * u
                dv += scratch[column] * v
                uu += scratch[column] * u * u
                uv += scratch[column] * u * v
                vv += scratch[column] * v * v
            uu, uv, vv = uu - du * du, uv - du * dv, vv - dv * dv
            u = relative(scores[label] - top, spread)
            du, dv = du - u, dv - max(u, -ahead)
        self.slope_curvature = FADE * self.slope_curvature + importance * uu
        self.cross_curvature = FADE * self.cross_curvature + importance * uv
        self.offset_curvature = FADE * self.offset_curvature + importance * vv
        uu, vv = self.slope_curvature + PRIOR, self.offset_curvature + PRIOR
        uv = self.cross_curvature
        rate = importance / (uu * vv - uv * uv)
        # The bounds see to it that a higher score never means a lower probability.
        self.slope = clip(self.slope - clip(rate * (vv * du - uv * dv), -1, 1), 1e-3, 50)
        self.offset = clip(
            self.offset - clip(rate * (uu * dv - uv * du), -1, 1),
            -20 if columns == 1 else -0.9 * self.slope, 20,
        )

    cdef list dump(self):
        return [
            self.slope, self.offset, self.slope_curvature, self.cross_curvature,
            self.offset_curvature, self.count, self.noise,
        ]

    cdef int restore(self, list saved) except -1:
        (
            self.slope, self.offset, self.slope_curvature, self.cross_curvature,
            self.offset_curvature, self.count, self.noise,
        ) = saved
        return 0
