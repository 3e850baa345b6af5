"""Which members of a mix must start afresh, and which may sleep."""

cimport cython

from .members.member cimport Member

cdef enum:
    REVIEW_EVERY = 32
    SETTLED = 512  # the age from which a member's error means something
    MOST_DOUBLINGS = 4  # of a nap


@cython.final
cdef class Roster:
    """A member is stale when its error is well above both the leader's and its own past best.

    A member may sleep when the mix would do as well without it. It is tried again after
    ever longer naps, and at once if the mix's loss jumps.
    """

    def __cinit__(self, dict spec not None, list members not None, Blend blend not None):
        self.members, self.size, self.blend = members, len(members), blend
        self.stale, self.trial = spec["stale"], spec["trial"]
        for i, member in enumerate(members):
            self.may_reset[i] = member.name in spec["may_reset"]
            self.may_sleep[i] = member.name in spec["may_sleep"]

    cdef int review(self) except -1:
        """To be called after each event that the members learned."""
        self.events += 1
        if self.events % REVIEW_EVERY == 0:
            reset_stale(self)
            wake(self)
            send_to_sleep(self)
        return 0

    cdef int leading(self) noexcept:
        """Of those that learn from features, the one with the lowest recent error."""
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
