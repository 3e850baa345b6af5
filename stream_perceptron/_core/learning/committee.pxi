# Linear members, of which the one with the lowest recent error answers.

cimport cython
from libc.math cimport INFINITY, exp, fabs, isnan

from stream_perceptron._core.features.vector cimport BIAS, BIAS_ROW, TOKEN, Entry, is_sampled

from .members cimport Linear
from .softmax cimport clip

from . import layout

cdef double ERROR_RATE = 0.001  # at which a member's recent error follows its mistakes
cdef double HANDICAP = 0.01  # so that a blank member cannot lead by the luck of a few events
# To err this much more than the leader takes over 100 more mistakes: a change, and not a burst.
cdef double STALE = 0.1
# Calibrating costs as much as a rule, so past this many events it is done on a sample.
cdef int CALIBRATE_ALL = 4096

cdef double FADE = 0.998  # of the curvature, so that the fit follows the model as it changes
cdef double PRIOR = 1.0  # curvature that never fades, which bounds each step
cdef double REACH = 8  # in spreads; one wild score must not decide the fit


cdef struct Standing:
    double error  # recent, and weighted like the updates
    double spread  # the recent size of the member's scores


@cython.final
cdef class Committee(Ensemble):
    """A `Perceptron` is a committee of one. An `AutoPerceptron` saved in format 1 has four."""

    cdef Standing[MAX_MEMBERS] standings
    cdef int leading
    cdef Linear leader
    cdef Calibration calibration
    cdef Doubles scratch

    def __init__(self, dict spec, list members, features):
        if not all([type(member) is Linear for member in members]):
            raise ValueError("a committee's members are linear")
        Ensemble.__init__(self, spec, members, features)
        self.leader = members[0]
        self.calibration, self.scratch = Calibration(), Doubles()
        self.set_classes(2)

    cdef int score(self) except -1:
        self.answer = self.leader.score()
        self.scores = self.leader.scores
        return self.answer

    cdef int estimate(self, double* out) except -1:
        self.calibration.estimate(
            self.leader.scores, self.columns, self.standings[self.leading].spread, out
        )
        return 0

    cdef int learn(self, const Lesson* lesson) except -1:
        calibrate(self, lesson)
        if self.size == 1:
            track_spread(self.standings, self.leader)
            return self.leader.learn(lesson.label, lesson.importance)
        cdef int i, answer
        cdef bint moved = False
        cdef double rate = min(ERROR_RATE * lesson.importance, 0.05)
        cdef Linear member
        for i in range(self.size):
            member = <Linear>self.borrowed[i]
            answer = self.answer if i == self.leading else member.score()
            self.standings[i].error += rate * ((answer != lesson.label) - self.standings[i].error)
            track_spread(self.standings + i, member)
            moved |= member.learn(lesson.label, lesson.importance)
        elect(self)
        return moved

    cdef int correct(self, const Lesson* lesson, int old) except -1:
        """The rules learn the right label on top. Only the calibration takes the wrong one back."""
        cdef Lesson wrong = lesson[0]
        wrong.label, wrong.weight = old, -lesson.weight
        calibrate(self, &wrong)
        return self.learn(lesson)

    cdef Cells plain_weights(self):
        return self.leader.cells if self.size == 1 and not self.leader.cells.has_lags else None

    cdef bint pass_over(self, const Lesson* lesson, double score) noexcept:
        if self.leader.has_bias:
            score += self.leader.cells.shared_cell(BIAS_ROW)[0]
        if isnan(score) or self.leader.weights.is_due_for_two(score, lesson.label):
            return False
        self.leader.scores[0] = score
        calibrate(self, lesson)
        track_spread(self.standings, self.leader)
        self.leader.weights.steps += 1
        return True

    cdef int set_classes(self, int classes) except -1:
        if self.columns == 1 and classes > 2:
            self.calibration.reset()
        self.scratch.resize(classes)
        return Ensemble.set_classes(self, classes)

    cdef str leader_name(self):
        return self.leader.name

    cdef bint uses_bands(self) noexcept:
        return self.leader.with_bands

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        return self.leader.weight(row, column)

    cdef list terms(self, int column):
        cdef const Entry* entry = self.features.vector.entries
        terms = []
        for _ in range(self.leader.size()):
            name, field = self.features.key(entry.row), None if entry.kind == BIAS else entry.field
            weight = self.weight(entry.row, column)
            terms.append(layout.Term(name, field, entry.value, weight, entry.kind == TOKEN))
            entry += 1
        return terms

    cdef dict dump(self, bint with_local):
        return {
            **Ensemble.dump(self, with_local),
            "standings": [self.standings[i] for i in range(self.size)],
            "leading": self.leading,
            "calibration": self.calibration.dump(),
        }

    cdef int restore(self, dict saved, int classes) except -1:
        saved = layout.checked(saved, layout.Committee)
        Ensemble.restore(self, saved, classes)
        if saved["leading"] >= self.size or len(saved["standings"]) != self.size:
            raise ValueError("the standings do not match the members")
        for i in range(self.size):
            self.standings[i] = saved["standings"][i]
        self.leading = saved["leading"]
        self.leader = self.members[self.leading]
        if saved["calibration"] is not None:
            self.calibration.restore(saved["calibration"])
        return 0


cdef inline void calibrate(Committee self, const Lesson* lesson) noexcept:
    if lesson.had_choice and lesson.weight:
        if lesson.events < CALIBRATE_ALL or is_sampled(lesson.events):
            self.calibration.learn(
                self.leader.scores, self.columns, self.standings[self.leading].spread,
                lesson.label, clip(lesson.weight, -100, 100), self.scratch.values,
            )


cdef inline void track_spread(Standing* standing, Linear member) noexcept:
    cdef int column
    cdef double size = fabs(member.scores[0]), low = member.scores[0], high = low
    cdef double rate = 0.01 if member.weights.steps >= 100 else 1.0 / (member.weights.steps + 1)
    if member.columns > 1:
        for column in range(member.columns):
            low, high = min(low, member.scores[column]), max(high, member.scores[column])
        size = (high - low) / 2
    if standing.spread < 1e-150:
        standing.spread = size if size >= 1e-150 else 0
    else:
        standing.spread += (min(size, 10 * standing.spread) - standing.spread) * rate


cdef int elect(Committee self) except -1:
    """Lets the best member lead, and starts afresh any that has fallen far behind it."""
    cdef int i
    cdef Standing* standings = self.standings
    for i in range(self.size):
        if standings[i].error < standings[self.leading].error:
            self.leading = i
            self.leader = <Linear>self.borrowed[i]
    for i in range(self.size):
        if standings[i].error > standings[self.leading].error + STALE:
            (<Linear>self.borrowed[i]).reset()
            standings[i] = Standing(standings[self.leading].error + HANDICAP, 0)
    return 0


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
        """A negative importance takes an earlier step back."""
        cdef int column
        cdef double top = scores[0]
        self.curve(scores, columns, spread, scratch)
        self.count += 1
        # One step of EM: the curve learns from the label as far as it is likely to be no noise.
        cdef double chance = self.noise / max(columns, 2)
        chance /= chance + (1 - self.noise) * scratch[label]
        cdef double rate = clip(importance * max(1 / (self.count + 20), 1 - FADE), -0.1, 0.1)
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
        self.slope_curvature = FADE * self.slope_curvature + fabs(importance) * uu
        self.cross_curvature = FADE * self.cross_curvature + fabs(importance) * uv
        self.offset_curvature = FADE * self.offset_curvature + fabs(importance) * vv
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
