# Members of several kinds, whose scores are weighted, added and turned into probabilities.

cimport cython
from libc.math cimport exp, log
from libc.string cimport memset

from stream_perceptron._core.features.vector cimport BIAS_ROW
from stream_perceptron._core.table cimport Table

from .formulas cimport NO_COLUMN, best
from .softmax cimport clip, softmax

from . import layout

cdef double LEAST_IMPORTANCE = 1e-9, MOST_IMPORTANCE = 50  # times the usual weight of an event
cdef double USUAL_WEIGHT_RATE = 0.001  # at which that usual weight follows the events
# A class is a stray while it has come so few times, and under an even share over this divisor.
cdef double MOST_STRAY_COUNT = 100, STRAY_DIVISOR = 20
cdef double LARGEST_SCORE = 1e4  # of a member; past it, a float would lose the gaps between classes
cdef double SECOND_REACH = 16  # the second blend's inputs are log odds, so they are cut far out


@cython.final
cdef class Mix(Ensemble):
    """A blend of the members' scores, which learns from those made before they saw the label.

    Members of the second stage come last. They start from the first blend's scores, and a second
    blend weighs those against theirs. The inputs are in one table, of which each blend has a span:

        first stage's members, bias, first blend, second stage's members
        └────── first blend ──────┘  └───────── second blend ──────────┘

    Class weights move the decision and nothing else, so the probabilities stay true.
    """

    cdef Blend blend
    cdef Blend second  # or None
    cdef Roster roster
    cdef Continuity continuity  # or None
    cdef Served recalled
    cdef Inputs inputs
    cdef int first_stage  # how many members it has
    cdef int n_inputs
    cdef Table input_table
    cdef Doubles score_buffer
    cdef double* base  # the first blend's scores
    cdef double* blended  # the last blend's, which are `scores` before class weights
    cdef double* probabilities
    cdef double* scratch
    cdef int[MAX_MEMBERS] answers
    cdef LastScored last_scored
    cdef bint has_probabilities
    cdef bint is_late  # whether the event last scored was answered earlier, and has waited
    cdef bint has_recalled  # whether `recalled` holds the inputs behind that answer
    cdef bint is_turned  # flips when the two classes change sides, which `Served` must know
    cdef double reach  # the furthest that a member may put a class behind its answer
    cdef double log_usual_weight
    cdef double late_importance  # what a late label counts for in the blends
    cdef double noise_speed, late_noise_speed  # the second blend's

    def __init__(self, dict spec, list members, features):
        spec = layout.checked(spec, layout.MixSpec)
        Ensemble.__init__(self, spec, members, features)
        first = [member for member in members if not (<Member>member).is_second_stage]
        self.first_stage, self.n_inputs = len(first), len(first) + 1
        if not first or first != members[:len(first)]:
            raise ValueError("the members of the first stage come first")
        weights = [spec["weights"].get(member.name, 0) for member in members]
        self.blend = Blend([*weights[:len(first)], 0], spec["variance"], spec["drift"])
        for i, member in enumerate(first):
            self.blend.stays_positive[i] = not (<Member>member).is_featureless
        self.late_importance = 1
        if len(first) < len(members):
            self.add_second_stage(spec.get("second_stage"), weights[len(first):])
        if "short_memory" in spec:
            self.continuity = Continuity(
                [i for i, member in enumerate(first) if member.name in spec["short_memory"]]
            )
        self.roster, self.recalled = Roster(spec, first, self.blend), Served()
        self.reach, self.waits_for_a_label = spec["reach"], True
        self.input_table, self.score_buffer = Table(sizeof(float)), Doubles()
        self.last_scored = LastScored()
        self.set_classes(2)

    cdef int add_second_stage(self, dict spec, list weights) except -1:
        if spec is None:
            raise ValueError("the mix has no second stage for its last members")
        self.second = Blend(
            [spec["base_weight"], *weights], spec["variance"], spec["drift"], spec["scale_variance"]
        )
        self.noise_speed, self.late_noise_speed = spec["noise_speed"], spec["late_noise_speed"]
        for i in range(self.second.size):
            self.second.stays_positive[i] = True
        self.n_inputs, self.late_importance = self.size + 2, spec["late_importance"]
        return 0

    cdef int score(self) except -1:
        cdef int column
        self.features.add_bands()
        self.is_late = self.has_recalled = False
        # Most callers predict an event and then learn it, which need not score it twice.
        if self.last_scored.replace(self.features):
            self.score_first_stage()
            if self.second is not None:
                self.score_second_stage()
            self.has_probabilities = False
        for column in range(self.columns):
            self.scores[column] = self.blended[column] + self.tilt(column)
        self.answer = best(self.scores, self.columns, NO_COLUMN)
        return self.answer

    cdef inline int score_first_stage(self) except -1:
        cdef int i
        if self.features.features.is_large:
            for table in self.tables:
                (<Cells>table).prefetch_rows(self.features.vector)
        for i in range(self.first_stage):
            if self.is_asleep(i):
                memset(self.input(i), 0, self.columns * sizeof(float))
            else:
                self.answers[i] = (<Member>self.borrowed[i]).score()
                self.set_input(i, (<Member>self.borrowed[i]).scores, self.answers[i], self.reach)
        if self.continuity is not None:
            self.continuity.discount(self.features, &self.inputs)
        self.blend.score(&self.inputs, self.base)
        return 0

    cdef inline int score_second_stage(self) except -1:
        cdef int i, answer = best(self.base, self.columns, NO_COLUMN)
        cdef Member member
        self.set_input(self.first_stage + 1, self.base, answer, SECOND_REACH)
        for i in range(self.first_stage, self.size):
            member = <Member>self.borrowed[i]
            member.mix_weight = self.member_weight(i)
            self.set_input(self.input_of(i), member.scores, member.score(), SECOND_REACH)
        cdef Inputs inputs = self.second_span(&self.inputs)
        self.second.score(&inputs, self.blended)
        if self.columns > 1:  # or the best class's score would always be 0, and explain nothing
            subtract_mean(self.blended, self.columns)
        return 0

    cdef inline Inputs second_span(self, const Inputs* inputs) noexcept:
        cdef float* values = inputs.values + (self.first_stage + 1) * inputs.columns
        return Inputs(values, inputs.columns, inputs.last_offset)

    cdef inline float* input(self, int index) noexcept:
        return self.inputs.values + index * self.columns

    cdef inline int input_of(self, int member) noexcept:
        """The bias and the first blend lie between the two stages' inputs."""
        return member if member < self.first_stage else member + 2

    cdef inline bint is_asleep(self, int member) noexcept:
        return member < self.first_stage and self.roster.records[member].sleep

    cdef inline bint has_answered(self, int index) noexcept:
        """Whether the member is of the first stage, is awake, and has its vector in this event."""
        if index >= self.first_stage or self.is_asleep(index):
            return False
        if (<Member>self.borrowed[index]).vector_field is None:
            return True
        return self.features.embedding((<Member>self.borrowed[index]).vector_index).size > 0

    cdef inline void set_input(self, int index, const double* scores, int answer,
                               double reach) noexcept:
        """No class is put further than `reach` behind the answer."""
        cdef float* values = self.input(index)
        cdef double top
        cdef int column
        if self.columns == 1:
            values[0] = clip(scores[0], -reach, reach)
        else:
            top = clip(scores[answer], -LARGEST_SCORE, LARGEST_SCORE)
            for column in range(self.columns):
                values[column] = clip(scores[column], top - reach, top) - top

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
        cdef double noise = (self.blend if self.second is None else self.second).history.noise
        for i in range(classes):
            out[i] = p[i] + noise * (1.0 / classes - p[i])
        return 0

    cdef object served(self):
        return pack(&self.inputs, self.n_inputs, self.blended, self.is_turned)

    cdef int recall(self, object served) except -1:
        cdef int i
        self.is_late = True
        self.has_recalled = type(served) is bytes and self.recalled.unpack(served, self.n_inputs)
        if self.has_recalled and self.recalled.classes == 2:
            if self.recalled.is_turned != self.is_turned:
                for i in range(self.n_inputs):
                    if i != self.first_stage:  # the bias is 1 for either side
                        self.recalled.values[i] *= -1
        return 0

    cdef int learn(self, const Lesson* lesson) except -1:
        self.last_scored.forget()
        if lesson.weight == 0:
            return False
        self.follow_usual_weight(lesson.weight)
        cdef double importance = self.importance_of(lesson.weight)
        cdef bint moved = False
        cdef int i
        if lesson.had_choice and not lesson.is_new_class:
            teach_blends(self, lesson.label, importance)
        if self.continuity is not None:
            self.continuity.learn(&self.inputs)
        for i in range(self.first_stage, self.size):
            (<Member>self.borrowed[i]).base_miss_then = base_miss_then(self, lesson.label)
        self.mark_strays(lesson.label)
        for i in range(self.size):
            if self.is_asleep(i):
                (<Member>self.borrowed[i]).doze(lesson.label, importance)
                continue
            if self.has_answered(i):
                self.roster.mark(i, self.answers[i] != lesson.label, importance)
            moved |= (<Member>self.borrowed[i]).learn(lesson.label, importance)
        self.memory.stray_below = 0
        if self.roster.review() and self.second is not None:
            for i in range(self.first_stage, self.size):
                (<Member>self.borrowed[i]).reset()
            self.second.loosen()
        return moved

    cdef int correct(self, const Lesson* lesson, int old) except -1:
        self.last_scored.forget()
        if lesson.weight == 0:
            return False
        cdef double importance = self.importance_of(lesson.weight)
        cdef bint moved = False
        cdef int i, change
        cdef Member member
        if not lesson.is_new_class:
            correct_blends(self, old, lesson.label, importance)
        self.mark_strays(lesson.label)
        for i, member in enumerate(self.members):
            if self.is_asleep(i) and not member.keeps_events:
                continue
            member.scores_then = scores_then(self, i)
            if self.has_answered(i):
                answer = best(member.scores_then, self.columns, NO_COLUMN)
                change = (answer != lesson.label) - (answer != old)
                self.roster.correct(i, change, importance)
            moved |= member.correct(old, lesson.label, importance)
        self.memory.stray_below = 0
        return moved

    cdef inline void mark_strays(self, int label) noexcept:
        """Tells the members' tables which classes are too rare to take room on this event."""
        cdef double rare = self.class_weights.total / (STRAY_DIVISOR * self.columns)
        self.memory.label, self.memory.counts = label, self.class_weights.counts.values
        self.memory.stray_below = min(rare, MOST_STRAY_COUNT)

    cdef inline void follow_usual_weight(self, double weight) noexcept:
        if weight == 1 and self.log_usual_weight == 0:  # spares most streams a logarithm
            return
        cdef double rate = max(1.0 / (self.roster.events + 2), USUAL_WEIGHT_RATE)
        self.log_usual_weight += rate * (log(weight) - self.log_usual_weight)

    cdef inline double importance_of(self, double weight) noexcept:
        """The weight over the recent geometric mean of weights, so that their unit cancels out."""
        cdef double usual = exp(self.log_usual_weight) if self.log_usual_weight else 1
        return clip(weight / usual, LEAST_IMPORTANCE, MOST_IMPORTANCE)

    cdef int open_rows(self, const int32_t* rows, Py_ssize_t count) except -1:
        self.last_scored.forget()
        return Ensemble.open_rows(self, rows, count)

    cdef int set_classes(self, int classes) except -1:
        cdef int column
        Ensemble.set_classes(self, classes)
        self.input_table.reserve(self.n_inputs * self.columns)
        self.inputs = Inputs(<float*>self.input_table.data, self.columns, 0)
        for column in range(self.columns):  # with more classes, a common bias would change nothing
            self.input(self.first_stage)[column] = classes == 2
        self.score_buffer.resize(4 * classes + max(classes, <int>MOST_SERVED))
        self.scores = self.score_buffer.values
        self.blended, self.probabilities = self.scores + classes, self.scores + 2 * classes
        self.base = self.blended if self.second is None else self.scores + 3 * classes
        self.scratch = self.scores + 4 * classes
        for member in self.members:
            (<Member>member).base = self.base
        self.last_scored.forget()
        return 0

    cdef str leader_name(self):
        return self.members[self.roster.leading()].name

    cdef list sleepers(self):
        return [self.members[i].name for i in range(self.size) if self.is_asleep(i)]

    cdef bint uses_bands(self) noexcept:
        return True

    cdef double member_weight(self, int member) noexcept:
        """What the score that a member explains is multiplied by. `size` stands for the bias."""
        cdef double base_weight = 1
        cdef int i
        if self.first_stage <= member < self.size:
            return self.second.weights[1 + member - self.first_stage]
        if self.second is not None:
            base_weight = self.second.weights[0]
            for i in range(self.first_stage, self.size):
                base_weight += self.member_weight(i) * (<Member>self.borrowed[i]).base_share
        return base_weight * self.blend.weights[min(member, self.first_stage)]

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        cdef double total = 0
        cdef int i
        for i in range(self.first_stage):
            total += self.member_weight(i) * (<Member>self.borrowed[i]).weight(row, column)
        if row == BIAS_ROW and self.columns == 1:
            total += self.member_weight(self.size)
        return total

    cdef list terms(self, int column):
        return mix_terms(self, column)

    cdef dict dump(self, bint with_local):
        saved = Ensemble.dump(self, with_local) | {
            "blend": self.blend.dump(),
            "roster": self.roster.dump(),
            "log_usual_weight": self.log_usual_weight,
        }
        if self.second is not None:
            saved["second_blend"] = self.second.dump()
        if self.continuity is not None:
            saved["continuity"] = self.continuity.past
        if self.is_turned:
            saved["is_turned"] = True
        return saved

    cdef int restore(self, dict saved, int classes) except -1:
        saved = layout.checked(saved, layout.Mix)
        if ("second_blend" in saved) != (self.second is not None):
            raise ValueError("the mix's stages do not match its members")
        Ensemble.restore(self, saved, classes)
        self.blend.restore(saved["blend"])
        if self.second is not None:
            self.second.restore(saved["second_blend"])
        if self.continuity is not None and "continuity" in saved:
            self.continuity.restore(saved["continuity"])
        self.log_usual_weight = saved["log_usual_weight"]
        self.is_turned = saved.get("is_turned", False)
        return self.roster.restore(saved["roster"])


cdef inline void subtract_mean(double* scores, int columns) noexcept:
    cdef double total = 0
    cdef int column
    for column in range(columns):
        total += scores[column]
    for column in range(columns):
        scores[column] -= total / columns
