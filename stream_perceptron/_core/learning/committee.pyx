"""Linear members, of which the one with the lowest recent error answers."""

cimport cython
from libc.math cimport fabs

from stream_perceptron._core.features.vector cimport BIAS, Entry, is_sampled

from . import layout

cdef double RATE = 0.001
cdef double HANDICAP = 0.01  # so that a blank member cannot lead by the luck of a few events
# An error this far above the leader's takes over 100 more mistakes: a new world, not a burst.
cdef double STALE = 0.1
# Past this many events a sample is enough to calibrate on, which costs as much as a rule.
cdef int CALIBRATE_ALL = 4096


@cython.final
cdef class Committee(Ensemble):
    """A `Perceptron` is a committee of one. An `AutoPerceptron` saved in format 1 has four."""

    def __init__(self, dict spec, list members, features):
        if not all([type(member) is Linear for member in members]):
            raise ValueError("a committee's members are linear")
        Ensemble.__init__(self, spec, members, features)
        self.leader = members[0]
        self.calibration, self.scratch = Calibration(), Table(sizeof(double))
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
        cdef double rate = min(RATE * lesson.importance, 0.05)
        cdef Linear member
        for i in range(self.size):
            member = <Linear>self.borrowed[i]
            answer = self.answer if i == self.leading else member.score()
            self.standings[i].error += rate * ((answer != lesson.label) - self.standings[i].error)
            track_spread(self.standings + i, member)
            moved |= member.learn(lesson.label, lesson.importance)
        elect(self)
        return moved

    cdef void pass_over(self, const Lesson* lesson, double score) noexcept:
        """What `learn` does in a committee of one, at a score where its rule is not due."""
        self.leader.scores[0] = score
        calibrate(self, lesson)
        track_spread(self.standings, self.leader)
        self.leader.weights.steps += 1

    cdef int set_classes(self, int classes) except -1:
        if self.columns == 1 and classes > 2:
            self.calibration.reset()
        self.scratch.reserve(classes)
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
            fields = () if entry.kind == BIAS else (entry.field,)
            weight = self.weight(entry.row, column)
            terms.append((self.features.key(entry.row), fields, entry.value, weight))
            entry += 1
        return terms

    cdef dict dump(self):
        return {
            **Ensemble.dump(self),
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
                lesson.label, min(lesson.weight, 100.0), <double*>self.scratch.data,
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
