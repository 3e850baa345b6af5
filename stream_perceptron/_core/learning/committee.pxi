# Linear members, of which the one with the lowest recent error answers.

cimport cython
from libc.math cimport fabs, isnan

from stream_perceptron._core.features.vector cimport BIAS, BIAS_ROW, TOKEN, Entry, is_sampled

from .members cimport Linear
from .softmax cimport clip

from . import layout

cdef double ERROR_RATE = 0.001  # at which a member's recent error follows its mistakes
cdef double LARGEST_ERROR_STEP = 0.05  # for an event of great weight
cdef double HANDICAP = 0.01  # so that a blank member cannot lead by the luck of a few events
# To err this much more than the leader takes over 100 more mistakes: a change, and not a burst.
cdef double STALE = 0.1
# Calibrating costs as much as a rule, so past this many events it is done on a sample.
cdef int CALIBRATE_ALL = 4096
cdef double MOST_CALIBRATION_WEIGHT = 100  # of one event
cdef int SPREAD_EVENTS = 100  # over which the size of a member's scores is averaged
cdef double MOST_SPREAD_GROWTH = 10  # a larger score, in spreads, counts as this
cdef double LEAST_SPREAD = 1e-150  # dividing by less could overflow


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
        cdef double rate = min(ERROR_RATE * lesson.importance, LARGEST_ERROR_STEP)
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
            weight = clip(lesson.weight, -MOST_CALIBRATION_WEIGHT, MOST_CALIBRATION_WEIGHT)
            self.calibration.learn(
                self.leader.scores, self.columns, self.standings[self.leading].spread,
                lesson.label, weight, self.scratch.values,
            )


cdef inline void track_spread(Standing* standing, Linear member) noexcept:
    cdef int column
    cdef double size = fabs(member.scores[0]), low = member.scores[0], high = low
    cdef double rate = 1.0 / min(member.weights.steps + 1, SPREAD_EVENTS)
    if member.columns > 1:
        for column in range(member.columns):
            low, high = min(low, member.scores[column]), max(high, member.scores[column])
        size = (high - low) / 2
    if standing.spread < LEAST_SPREAD:
        standing.spread = size if size >= LEAST_SPREAD else 0
    else:
        size = min(size, MOST_SPREAD_GROWTH * standing.spread)
        standing.spread += (size - standing.spread) * rate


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
