"""What a model needs of the members that it runs, however they come to one answer."""


cdef class Ensemble:
    """`score` the vector that `features` holds, then `estimate` and `learn` as needed."""

    def __init__(self, dict spec, list members not None, Vectorizer features not None):
        if not 1 <= len(members) <= MAX_MEMBERS:
            raise ValueError(f"a model has 1 to {<int>MAX_MEMBERS} members")
        self.members, self.size, self.features = members, len(members), features
        for i in range(self.size):
            self.borrowed[i] = <PyObject*><Member?>members[i]
        tables = [(<Member>member).table() for member in members]
        self.tables = [table for table in tables if table is not None]

    cdef int score(self) except -1:
        """Fills `scores` and `answer`, which it returns. Nothing learned changes."""
        raise NotImplementedError

    cdef int estimate(self, double* out) except -1:
        """Writes a probability for each class."""
        raise NotImplementedError

    cdef int learn(self, const Lesson* lesson) except -1:
        """Learns the vector last scored. Returns whether any weight moved."""
        raise NotImplementedError

    cdef object served(self):
        """See `Learner.served`."""
        return None

    cdef int recall(self, object served) except -1:
        return 0

    cdef int open_rows(self, const int32_t* rows, Py_ssize_t count) except -1:
        cdef int i
        for i in range(self.size):
            (<Member>self.borrowed[i]).open_rows(rows, count)
        return 0

    cdef int set_classes(self, int classes) except -1:
        """The scores are void until the next `score`."""
        cdef int i
        for i in range(self.size):
            (<Member>self.borrowed[i]).set_classes(classes)
        self.columns = 1 if classes == 2 else classes
        return 0

    cdef Py_ssize_t row_bytes(self) noexcept:
        """What each feature costs."""
        cdef Py_ssize_t i, total = 0
        for i in range(self.size):
            total += (<Member>self.borrowed[i]).row_bytes()
        return total

    cdef Py_ssize_t fixed_bytes(self) noexcept:
        """What it takes beside its rows, at most."""
        cdef Py_ssize_t i, total = 0
        for i in range(self.size):
            total += (<Member>self.borrowed[i]).fixed_bytes()
        return total

    cdef str leader_name(self):
        raise NotImplementedError

    cdef list sleepers(self):
        """The names of the members that take no part for now."""
        return []

    cdef bint uses_bands(self) noexcept:
        """Whether bands have a part in the answer."""
        return False

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        """What one unit of the feature adds to the linear part of the column's score."""
        return 0

    cdef list terms(self, int column):
        """(name, hashes of fields, value, weight) for each term of the column's last score."""
        raise NotImplementedError

    cdef dict dump(self):
        return {"members": [(<Member>member).dump() for member in self.members]}

    cdef int restore(self, dict saved, int classes) except -1:
        """Takes what `dump` gave. The ensemble must be new, and `features` restored."""
        if len(saved["members"]) != self.size:
            raise ValueError("the members do not match their specs")
        for i in range(self.size):
            (<Member>self.borrowed[i]).restore(saved["members"][i], classes)
        return self.set_classes(classes)
