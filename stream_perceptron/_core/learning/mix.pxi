# Members of several kinds, whose scores are weighted, added and turned into probabilities.

cimport cython
from libc.math cimport exp, fabs, log
from libc.stdint cimport uint64_t
from libc.string cimport memcmp, memcpy

from stream_perceptron._core.features.vector cimport BIAS, BIAS_ROW, Entry
from stream_perceptron._core.table cimport Table

from .formulas cimport NO_COLUMN, best
from .softmax cimport clip, softmax

from . import layout

cdef double MOST_IMPORTANCE = 50  # times the usual weight of an event
cdef double LARGEST_SCORE = 1e4

cdef enum:
    REVIEW_EVERY = 32
    SETTLED = 512  # the age from which a member's error means something
    MOST_DOUBLINGS = 4  # of a nap


cdef struct Record:
    double error  # recent
    double lowest_error  # the recent error at its best, slowly forgotten
    int64_t age  # events since the member was new, reset or woken
    int64_t sleep  # events until the member wakes; 0 if it is awake
    int64_t naps  # in a row, with no useful spell between


@cython.final
cdef class Mix(Ensemble):
    """The mix learns from scores that were made before the members learned the event.

    Class weights move the decision and nothing else, so the probabilities stay true.
    """

    cdef Blend blend
    cdef Roster roster
    cdef Served recalled
    cdef Inputs inputs
    cdef Table input_table, last_entries
    cdef Doubles score_buffer
    cdef double* blended  # the scores before class weights
    cdef double* probabilities
    cdef int[MAX_MEMBERS] answers
    cdef Py_ssize_t last_size  # of the vector that the members hold scores for, or -1
    cdef uint64_t last_unseen
    cdef bint has_probabilities, has_recalled
    cdef double reach, log_usual_weight

    def __init__(self, dict spec, list members, features):
        spec = layout.checked(spec, layout.MixSpec)
        Ensemble.__init__(self, spec, members, features)
        weights = [spec["weights"].get(member.name, 0) for member in members]
        self.blend = Blend([*weights, 0], spec["variance"], spec["drift"])  # the last is a bias
        for i, member in enumerate(members):
            self.blend.stays_positive[i] = not (<Member>member).is_featureless
        self.roster, self.recalled = Roster(spec, members, self.blend), Served()
        self.reach, self.waits_for_a_label = spec["reach"], True
        self.input_table, self.score_buffer = Table(sizeof(float)), Doubles()
        self.last_entries = Table(sizeof(Entry))
        self.set_classes(2)

    cdef int score(self) except -1:
        cdef int i
        self.features.add_bands()
        self.has_recalled = False
        # Most callers predict an event and then learn it, which need not score it twice.
        if self.note_new_vector():
            if self.features.features.is_large:
                for table in self.tables:
                    (<Cells>table).prefetch_rows(self.features.vector)
            for i in range(self.size):
                if not self.roster.records[i].sleep:
                    self.answers[i] = (<Member>self.borrowed[i]).score()
                self.take_scores(i)
            self.blend.score(&self.inputs, self.blended)
            self.has_probabilities = False
        for i in range(self.columns):
            self.scores[i] = self.blended[i] + self.tilt(i)
        self.answer = best(self.scores, self.columns, NO_COLUMN)
        return self.answer

    cdef inline int note_new_vector(self) except -1:
        """Notes the vector, and returns whether it differs from the one last scored."""
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i, size = self.features.vector.linear
        cdef uint64_t unseen = 0
        if self.features.has_unseen:
            for i in range(size):
                if entries[i].row >= self.features.rows:
                    unseen = self.features.hash_row(entries[i].row, unseen)
        if size == self.last_size and unseen == self.last_unseen:
            if memcmp(self.last_entries.data, entries, size * sizeof(Entry)) == 0:
                return False
        self.last_entries.reserve(size)
        memcpy(self.last_entries.data, entries, size * sizeof(Entry))
        self.last_size, self.last_unseen = size, unseen
        return True

    cdef inline void take_scores(self, int index) noexcept:
        """Limits how far one member can put a class behind another."""
        cdef float* values = <float*>self.input_table.data + index * self.columns
        cdef const double* scores = (<Member>self.borrowed[index]).scores
        cdef double top
        cdef int column
        if self.roster.records[index].sleep:
            for column in range(self.columns):
                values[column] = 0
        elif self.columns == 1:
            values[0] = clip(scores[0], -self.reach, self.reach)
        else:
            top = clip(scores[self.answers[index]], -LARGEST_SCORE, LARGEST_SCORE)
            for column in range(self.columns):
                values[column] = clip(scores[column], top - self.reach, top) - top

    cdef inline double tilt(self, int column) noexcept:
        if not self.class_weights.is_tilted:
            return 0
        if self.columns == 1:
            return log(self.class_weights.favour(1) / self.class_weights.favour(0))
        return log(self.class_weights.favour(column))

    cdef inline const double* estimates(self) noexcept:
        if not self.has_probabilities:
            softmax(self.blended, self.columns, self.probabilities)
            self.has_probabilities = True
        return self.probabilities

    cdef int estimate(self, double* out) except -1:
        cdef const double* p = self.estimates()
        cdef int i, classes = max(self.columns, 2)
        for i in range(classes):
            out[i] = p[i] + self.blend.history.noise * (1.0 / classes - p[i])
        return 0

    cdef object served(self):
        return pack(&self.inputs, self.blend.size, self.blended)

    cdef int recall(self, object served) except -1:
        self.has_recalled = type(served) is bytes and self.recalled.unpack(served, self.blend.size)
        return 0

    cdef int learn(self, const Lesson* lesson) except -1:
        self.last_size = -1
        if lesson.weight == 0:
            return False
        cdef double importance = self.against_usual(lesson.weight)
        cdef bint moved = False
        cdef int i
        if lesson.had_choice and not lesson.is_new_class:
            self.teach_blend(lesson.label, importance)
        self.mark_strays(lesson.label)
        for i in range(self.size):
            if self.roster.records[i].sleep:
                (<Member>self.borrowed[i]).doze(lesson.label, importance)
            else:
                self.roster.mark(i, self.answers[i] != lesson.label, importance)
                moved |= (<Member>self.borrowed[i]).learn(lesson.label, importance)
        self.memory.stray_below = 0
        self.roster.review()
        return moved

    cdef inline void mark_strays(self, int label) noexcept:
        """A stray has come under 100 times, and has under a twentieth of an even share."""
        self.memory.label, self.memory.counts = label, self.class_weights.counts.values
        self.memory.stray_below = min(self.class_weights.total / (20 * self.columns), 100.0)

    cdef inline double against_usual(self, double weight) noexcept:
        """The weight over the recent geometric mean of weights, so that their unit cancels out."""
        if weight == 1 and self.log_usual_weight == 0:
            return 1
        cdef double rate = max(1.0 / (self.roster.events + 2), 0.001)
        self.log_usual_weight += rate * (log(weight) - self.log_usual_weight)
        return clip(weight / exp(self.log_usual_weight), 1e-9, MOST_IMPORTANCE)

    cdef inline void teach_blend(self, int label, double importance) noexcept:
        cdef double[MOST_SERVED] scores, p
        cdef const Inputs* served = &self.recalled.inputs
        if not self.has_recalled:
            self.blend.learn(&self.inputs, self.estimates(), label, importance)
        elif self.recalled.place(label) >= 0:
            self.blend.score(served, scores)
            softmax(scores, served.columns, p)
            self.blend.learn(served, p, self.recalled.place(label), importance)

    cdef int open_rows(self, const int32_t* rows, Py_ssize_t count) except -1:
        self.last_size = -1
        return Ensemble.open_rows(self, rows, count)

    cdef int set_classes(self, int classes) except -1:
        cdef int column
        Ensemble.set_classes(self, classes)
        self.input_table.reserve(self.blend.size * self.columns)
        self.inputs = Inputs(<float*>self.input_table.data, self.columns, 0)
        for column in range(self.columns):  # with more classes, a common bias would change nothing
            (<float*>self.input_table.data)[self.size * self.columns + column] = classes == 2
        self.score_buffer.resize(3 * classes)
        self.scores = self.score_buffer.values
        self.blended, self.probabilities = self.scores + classes, self.scores + 2 * classes
        self.last_size = -1
        return 0

    cdef str leader_name(self):
        return self.members[self.roster.leading()].name

    cdef list sleepers(self):
        return [self.members[i].name for i in range(self.size) if self.roster.records[i].sleep]

    cdef bint uses_bands(self) noexcept:
        return True

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        cdef double total = 0
        cdef int i
        for i in range(self.size):
            total += self.blend.weights[i] * (<Member>self.borrowed[i]).weight(row, column)
        if row == BIAS_ROW and self.columns == 1:
            total += self.blend.weights[self.size]
        return total

    cdef list terms(self, int column):
        """Each feature's own effect and its effect with others, then what belongs to no feature."""
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t k, size = self.features.vector.size
        cdef Member member
        alone, jointly, others = [0.0] * size, [0.0] * size, []
        for i, member in enumerate(self.members):
            if self.roster.records[i].sleep:
                continue
            effects = self.member_effects(i, column)
            for k in range(size):
                (alone if member.is_linear else jointly)[k] += effects[k]
            if member.is_featureless:
                others.append((f"({member.name})", (), 1.0, effects[size]))
        if self.class_weights.is_tilted:
            others.append(("(class weight)", (), 1.0, self.tilt(column)))
        terms = []
        for k in range(size):
            name, value = self.features.key(entries[k].row), entries[k].value
            if entries[k].kind == BIAS:
                continue
            weight = alone[k] / value if value else self.weight(entries[k].row, column)
            terms.append((name, (entries[k].field,), value, weight))
            if fabs(jointly[k]) > 0:
                terms.append((f"{name} (jointly)", (entries[k].field,), 1.0, jointly[k]))
        terms += others
        rest = self.scores[column] - sum([value * weight for _, _, value, weight in terms])
        return [*terms, (self.features.key(BIAS_ROW), (), 1.0, rest)]

    cdef list member_effects(self, int index, int column):
        """What each entry adds to the column's score through this member, and then their sum."""
        cdef Member member = self.members[index]
        cdef Doubles effects = Doubles()
        effects.resize(self.features.vector.size)
        member.explain(column, effects.values)
        cdef double factor = self.blend.weights[index], score = member.scores[column]
        if self.columns == 1 and fabs(score) > self.reach:
            factor *= self.reach / fabs(score)
        return [*[factor * effect for effect in effects.dump()], factor * score]

    cdef dict dump(self):
        return {
            **Ensemble.dump(self),
            "blend": self.blend.dump(),
            "roster": self.roster.dump(),
            "log_usual_weight": self.log_usual_weight,
        }

    cdef int restore(self, dict saved, int classes) except -1:
        saved = layout.checked(saved, layout.Mix)
        Ensemble.restore(self, saved, classes)
        self.blend.restore(saved["blend"])
        self.log_usual_weight = saved["log_usual_weight"]
        return self.roster.restore(saved["roster"])


@cython.final
cdef class Roster:
    """Decides which members must start afresh, and which may sleep.

    A member is stale when its error is well above both the leader's and its own past best.

    A member may sleep when the mix would do as well without it. It is tried again after
    ever longer naps, and at once if the mix's loss jumps.
    """

    cdef list members
    cdef Blend blend
    cdef Record[MAX_MEMBERS] records
    cdef bint[MAX_MEMBERS] may_reset, may_sleep
    cdef int size
    cdef int64_t events, trial
    cdef double stale

    def __cinit__(self, dict spec not None, list members not None, Blend blend not None):
        self.members, self.size, self.blend = members, len(members), blend
        self.stale, self.trial = spec["stale"], spec["trial"]
        for i, member in enumerate(members):
            self.may_reset[i] = member.name in spec["may_reset"]
            self.may_sleep[i] = member.name in spec["may_sleep"]

    cdef inline void mark(self, int index, bint wrong, double importance) noexcept:
        cdef Record* record = self.records + index
        record.age += 1
        cdef double rate = 0.001 if record.age >= 1000 else 1.0 / record.age
        # The error fades to 1e-30 and not to 0, since processors are slow on denormal numbers.
        record.error += min(rate * importance, max(rate, 0.05)) * (wrong + 1e-30 - record.error)

    cdef int review(self) except -1:
        """To be called after each event that the members learned."""
        self.events += 1
        if self.events % REVIEW_EVERY == 0:
            reset_stale(self)
            wake(self)
            send_to_sleep(self)
        return 0

    cdef int leading(self) noexcept:
        """Of the members that learn from features, the one with the lowest recent error."""
        cdef int i, leading = 0
        for i in range(self.size):
            if not ((<Member>self.members[i]).is_featureless or self.records[i].sleep):
                if self.records[i].age >= min(self.events, 4 * REVIEW_EVERY):
                    if self.records[i].error < self.records[leading].error:
                        leading = i
        return leading

    cdef dict dump(self):
        return {"events": self.events, "records": [self.records[i] for i in range(self.size)]}

    cdef int restore(self, dict saved) except -1:
        if len(saved["records"]) != self.size:
            raise ValueError("the records do not match the members")
        self.events = saved["events"]
        for i in range(self.size):
            self.records[i] = saved["records"][i]
        return 0


cdef int reset_stale(Roster self) except -1:
    cdef double best_error = self.records[self.leading()].error
    cdef Record* record
    cdef int i
    for i in range(self.size):
        record = self.records + i
        if record.age < SETTLED:
            record.lowest_error = record.error
        record.lowest_error = min(record.lowest_error + 1e-5 * REVIEW_EVERY, record.error)
        if self.may_reset[i] and record.error > max(best_error, record.lowest_error) + self.stale:
            (<Member>self.members[i]).reset()
            record.age = 0
            self.blend.drop(i)
            self.blend.admit(i)
            self.blend.loosen()
    return 0


cdef void wake(Roster self) noexcept:
    cdef bint has_changed = self.blend.history.loss > 1.5 * self.blend.history.usual_loss + 0.15
    cdef Record* record
    cdef int i
    for i in range(self.size):
        record = self.records + i
        if record.sleep:
            record.sleep = 0 if has_changed else max(record.sleep - REVIEW_EVERY, 0)
            if not record.sleep:
                record.age = 0
                self.blend.admit(i)


cdef void send_to_sleep(Roster self) noexcept:
    """After a trial, a member must keep a weight that is two of its deviations from zero."""
    cdef Record* record
    cdef int i
    for i in range(self.size):
        record = self.records + i
        if not self.may_sleep[i] or record.sleep:
            continue
        if record.age < self.trial or self.events < 2 * self.trial:
            continue
        if self.blend.weights[i] ** 2 < 4 * self.blend.covariance[i][i]:
            record.sleep = 2 * self.trial << min(record.naps, <int>MOST_DOUBLINGS)
            record.naps += 1
            self.blend.drop(i)
        elif record.age > 4 * self.trial:
            record.naps = 0
