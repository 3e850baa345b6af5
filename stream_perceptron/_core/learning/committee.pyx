"""The members that all learn each event, and the choice of the one that answers."""

cimport cython

cdef double RATE = 0.001
cdef double HANDICAP = 0.01  # so that a blank member cannot lead by the luck of a few events
# An error this far above the leader's takes over 100 more mistakes: a new world, not a burst.
cdef double STALE = 0.1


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
        if self.size == 1:
            track_spread(self.standings, self.leader)
            return self.leader.learn(event, label, importance)
        cdef int i
        cdef bint moved = False, wrong
        cdef double rate = min(RATE * importance, 0.05)
        for i in range(self.size):
            wrong = label != (
                answer if i == self.leading else (<Weights>self.borrowed[i]).score(event)
            )
            self.standings[i].error += rate * (wrong - self.standings[i].error)
            track_spread(self.standings + i, <Weights>self.borrowed[i])
            moved |= (<Weights>self.borrowed[i]).learn(event, label, importance)
        self.elect(rows)
        return moved

    cdef int elect(self, Py_ssize_t rows) except -1:
        """Lets the best member lead, and starts afresh any that has fallen far behind it."""
        cdef int i
        cdef Standing* standings = self.standings
        for i in range(self.size):
            if standings[i].error < standings[self.leading].error:
                self.leading = i
                self.leader = <Weights>self.borrowed[i]
        for i in range(self.size):
            if standings[i].error > standings[self.leading].error + STALE:
                (<Weights>self.borrowed[i]).clear_rows(0, rows)
                (<Weights>self.borrowed[i]).steps = 0
                standings[i].error = standings[self.leading].error + HANDICAP
                standings[i].spread = 0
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
