# Probabilities for a rule that gives only scores.

cimport cython
from libc.math cimport INFINITY, exp, fabs

from .softmax cimport clip

cdef double FADE = 0.998  # of the curvature, so that the fit follows the model as it changes
cdef double PRIOR = 1.0  # curvature that never fades, which bounds each step
cdef double REACH = 8  # in spreads; one wild score must not decide the fit
cdef double FIRST_RULE_NOISE = 0.05
# Within these bounds a higher score never means a lower probability.
cdef double LEAST_SLOPE = 1e-3, MOST_SLOPE = 50, MOST_OFFSET = 20
cdef double MOST_SLOPE_CANCELLED = 0.9  # by the offset, with more than two classes


@cython.final
cdef class Calibration:
    """Turns scores into probabilities: Platt scaling for two classes, a softmax for more.

    The curve is fitted by online Newton steps on scores made before learning.

    Scores are divided by `spread`, their recent size, so the fit outlives growing weights and
    a change of leader. A share of the labels, `noise`, is taken to be drawn at random, since
    no slope alone can be both steep near the boundary and modest far from it.

    With more than two classes `offset` adds to the slope between the best class and the next,
    whose gap the rules shape differently from the others.
    """

    cdef double slope, offset
    cdef double slope_curvature, cross_curvature, offset_curvature
    cdef double count, noise

    def __cinit__(self):
        self.reset()

    cdef void reset(self) noexcept:
        self.slope, self.noise = 1, FIRST_RULE_NOISE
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
        """A negative importance takes an earlier step back."""
        cdef int column
        cdef double top = scores[0]
        self.curve(scores, columns, spread, scratch)
        self.count += 1
        # One step of EM: the curve learns from the label as far as it is likely to be no noise.
        cdef double chance = self.noise / max(columns, 2)
        chance /= chance + (1 - self.noise) * scratch[label]
        cdef double rate = importance * max(1 / (self.count + FIRST_NOISE_EVENTS), 1 - FADE)
        rate = clip(rate, -LARGEST_NOISE_STEP, LARGEST_NOISE_STEP)
        self.noise = clip(self.noise + rate * (chance - self.noise), LEAST_NOISE, MOST_NOISE)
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
        self.slope_curvature = FADE * self.slope_curvature + fabs(importance) * uu
        self.cross_curvature = FADE * self.cross_curvature + fabs(importance) * uv
        self.offset_curvature = FADE * self.offset_curvature + fabs(importance) * vv
        uu, vv = self.slope_curvature + PRIOR, self.offset_curvature + PRIOR
        uv = self.cross_curvature
        rate = importance / (uu * vv - uv * uv)
        self.slope -= clip(rate * (vv * du - uv * dv), -1, 1)
        self.slope = clip(self.slope, LEAST_SLOPE, MOST_SLOPE)
        self.offset -= clip(rate * (uu * dv - uv * du), -1, 1)
        least_offset = -MOST_OFFSET if columns == 1 else -MOST_SLOPE_CANCELLED * self.slope
        self.offset = clip(self.offset, least_offset, MOST_OFFSET)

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


cdef inline double relative(double score, double spread) noexcept nogil:
    return clip(score / spread, -REACH, REACH) if spread else 0


cdef inline double lead(double* scores, int columns, double spread,
                        double* top_out) noexcept nogil:
    """How far the highest score, which goes to `top_out`, is ahead of the next."""
    cdef int column
    cdef double second = -INFINITY
    top_out[0] = scores[0]
    for column in range(1, columns):
        second = max(second, min(top_out[0], scores[column]))
        top_out[0] = max(top_out[0], scores[column])
    return relative(top_out[0] - second, spread)
