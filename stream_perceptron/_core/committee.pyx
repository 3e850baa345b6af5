"""The members that all learn each event, and the choice of the one that answers."""

cimport cython
from libc.math cimport fabs

cdef double RATE = 0.001
cdef double QUICK_RATE = 0.01
cdef double SPREAD_RATE = 0.01
cdef double STALE = 0.25  # a quick error this far above the best means that the world has changed


cdef inline void track_spread(Standing* standing, Weights member) noexcept:
    cdef int column
    cdef double size = fabs(member.scores[0]), low = member.scores[0], high = low
    if member.columns > 1:
        for column in range(member.columns):
            low, high = min(low, member.scores[column]), max(high, member.scores[column])
        size = (high - low) / 2
    if standing.spread < 1e-150:
        standing.spread = size if size >= 1e-150 else 0
    else:
        standing.spread += (min(size, 10 * standing.spread) - standing.spread) * (
            SPREAD_RATE if member.steps >= 100 else 1.0 / (member.steps + 1)
        )


@cython.final
cdef class Committee:
    """A plain perceptron is a committee of one."""

    def __cinit__(self, members):
        self.members = [Weights(rule, averaged, banded) for rule, averaged, banded in members]
        self.size = len(self.members)
        if not 1 <= self.size <= MAX_MEMBERS:
            raise ValueError(f"a committee has 1 to {<int>MAX_MEMBERS} members")
        for i in range(self.size):
            self.borrowed[i] = <PyObject*>self.members[i]
        self.leader = self.members[0]

    cdef int learn(self, Event* event, int answer, int label, double importance,
                   Py_ssize_t rows) except -1:
        """Takes the event for which the leader's answer was `answer`. Returns whether any moved."""
        cdef int i
        cdef bint moved = False, wrong
        cdef Standing* standing
        for i in range(self.size):
            standing = self.standings + i
            wrong = label != (
                answer if i == self.leading else (<Weights>self.borrowed[i]).score(event)
            )
            standing.error += min(RATE * importance, 0.5) * (wrong - standing.error)
            standing.quick_error += (
                min(QUICK_RATE * importance, 0.1) * (wrong - standing.quick_error)
            )
            track_spread(standing, <Weights>self.borrowed[i])
            moved |= (<Weights>self.borrowed[i]).learn(event, label, importance)
        if self.size > 1:
            self.elect(rows)
        return moved

    cdef int elect(self, Py_ssize_t rows) except -1:
        cdef int i, quickest = 0
        cdef Standing* standings = self.standings
        cdef Weights member
        for i in range(self.size):
            if standings[i].quick_error < standings[quickest].quick_error:
                quickest = i
        for i in range(self.size):
            if standings[i].quick_error > standings[quickest].quick_error + STALE:
                member = self.members[i]
                member.clear_rows(0, rows)
                member.steps = 0
                standings[i].quick_error = standings[quickest].quick_error
                standings[i].error = standings[quickest].error + RATE
                standings[i].spread = 0
        for i in range(self.size):
            if standings[i].error < standings[self.leading].error:
                self.leading = i
        self.leader = <Weights>self.borrowed[self.leading]
        return 0

    cdef dict dump(self, Py_ssize_t rows):
        members = [
            {**(<Weights>self.members[i]).dump(rows), **<dict>self.standings[i]}
            for i in range(self.size)
        ]
        return {"leading": self.leading, "members": members}

    cdef int restore(self, dict saved, Py_ssize_t classes, Py_ssize_t rows) except -1:
        if len(saved["members"]) != self.size or not 0 <= saved["leading"] < self.size:
            raise ValueError("the members do not match the settings")
        for i, member in enumerate(saved["members"]):
            (<Weights>self.members[i]).restore(member, classes, rows)
            self.standings[i] = member
        self.leading = saved["leading"]
        self.leader = self.members[self.leading]
        return 0
