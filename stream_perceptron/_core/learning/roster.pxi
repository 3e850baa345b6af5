# Which members of a mix's first stage must start afresh, and which may sleep.

cimport cython

from .softmax cimport clip

cdef enum:
    REVIEW_EVERY = 32
    SETTLED = 512  # the age from which a member's error means something
    LEADING_AGE = 4 * REVIEW_EVERY  # that a member must have reached, to lead
    MOST_DOUBLINGS = 4  # of a nap, which is one spell of sleep
    USEFUL_TRIALS = 4  # a member that stays awake for so many has had a useful spell

cdef double FORGETTING_OF_BEST = 1e-5  # by which `lowest_error` rises for each event
# The loss has jumped when it is above the usual one times this factor, plus this margin.
cdef double JUMP_FACTOR = 1.5, JUMP_MARGIN = 0.15
# No quick learner sees a vector, so after a change there may be no better member to compare with.
cdef double FURTHEST_VECTOR_FALL = 0.3  # in error, from the member's own best


cdef struct MemberRecord:
    double error  # recent
    double lowest_error  # the recent error at its best, slowly forgotten
    int64_t age  # events since the member was new, reset or woken
    int64_t sleep  # events until the member wakes; 0 if it is awake
    int64_t naps  # in a row, with no useful spell between


@cython.final
cdef class Roster:
    """A member is stale when its error is well above both the leader's and its own past best.

    A member may sleep when the mix would do as well without it. It is tried again after
    ever longer naps, and at once if the mix's loss jumps.
    """

    cdef list members
    cdef Blend blend
    cdef MemberRecord[MAX_MEMBERS] records
    cdef bint[MAX_MEMBERS] may_reset, may_sleep, resets_second
    cdef int size
    cdef int64_t events, trial
    cdef double stale

    def __cinit__(self, dict spec not None, list members not None, Blend blend not None):
        self.members, self.size, self.blend = members, len(members), blend
        self.stale, self.trial = spec["stale"], spec["trial"]
        resetting = spec["second_stage"]["reset_with"] if "second_stage" in spec else ()
        for i, member in enumerate(members):
            self.may_reset[i] = member.name in spec["may_reset"]
            self.may_sleep[i] = member.name in spec["may_sleep"]
            self.resets_second[i] = member.name in resetting

    cdef inline void mark(self, int index, bint wrong, double importance) noexcept:
        cdef MemberRecord* record = self.records + index
        record.age += 1
        # The error fades to 1e-30 and not to 0, since processors are slow on denormal numbers.
        record.error += error_rate(record, importance) * (wrong + 1e-30 - record.error)

    cdef inline void correct(self, int index, int change, double importance) noexcept:
        """`change` is 1 if an answer turns out to have been wrong, and −1 if right."""
        cdef MemberRecord* record = self.records + index
        record.error = clip(record.error + error_rate(record, importance) * change, 1e-30, 1)

    cdef int review(self) except -1:
        """Follows each event learned. Returns whether the second stage must start afresh too."""
        self.events += 1
        if self.events % REVIEW_EVERY:
            return False
        cdef bint resets_second = reset_stale(self)
        wake(self)
        send_to_sleep(self)
        return resets_second

    cdef int leading(self) noexcept:
        """Of the members that learn from features, the one with the lowest recent error."""
        cdef int i, leading = 0
        for i in range(self.size):
            if not ((<Member>self.members[i]).is_featureless or self.records[i].sleep):
                if self.records[i].age >= min(self.events, <int>LEADING_AGE):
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


cdef inline double error_rate(const MemberRecord* record, double importance) noexcept:
    """How far one event moves a recent error, which is the mean over about 1,000 events."""
    cdef double rate = max(1.0 / max(record.age, 1), ERROR_RATE)
    return min(rate * importance, max(rate, LARGEST_ERROR_STEP))


cdef int reset_stale(Roster self) except -1:
    """Returns whether the second stage must start afresh too."""
    cdef bint resets_second = False
    cdef double attainable, best_error = self.records[self.leading()].error
    cdef MemberRecord* record
    cdef int i
    for i in range(self.size):
        record = self.records + i
        if record.age < SETTLED:
            record.lowest_error = record.error
        record.lowest_error += FORGETTING_OF_BEST * REVIEW_EVERY
        record.lowest_error = min(record.lowest_error, record.error)
        attainable = max(best_error, record.lowest_error)
        if (<Member>self.members[i]).vector_field is not None:
            attainable = min(attainable, record.lowest_error + FURTHEST_VECTOR_FALL)
        if self.may_reset[i] and record.error > attainable + self.stale:
            (<Member>self.members[i]).reset()
            record.age = 0
            self.blend.drop(i)
            self.blend.admit(i)
            self.blend.loosen()
            resets_second |= self.resets_second[i]
    return resets_second


cdef void wake(Roster self) noexcept:
    cdef const History* history = &self.blend.history
    cdef bint has_changed = history.loss > JUMP_FACTOR * history.usual_loss + JUMP_MARGIN
    cdef MemberRecord* record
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
    cdef MemberRecord* record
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
        elif record.age > USEFUL_TRIALS * self.trial:
            record.naps = 0
