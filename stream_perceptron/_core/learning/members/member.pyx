"""What an ensemble needs of each of its members."""

from stream_perceptron._core.features.vector cimport Entry
from stream_perceptron._core.learning.blocks cimport padded


cdef class Member:
    """Scores the vector that `features` holds, and learns from the one that it last scored."""

    cdef int score(self) except -1:
        """Fills `scores`, and returns the class with the highest. Nothing learned changes."""
        raise NotImplementedError

    cdef int learn(self, int label, double importance) except -1:
        """Returns whether anything moved."""
        raise NotImplementedError

    cdef int open_rows(self, const int32_t* rows, Py_ssize_t count) except -1:
        """Starts afresh on these features, which are new or were forgotten."""
        return 0

    cdef int set_classes(self, int classes) except -1:
        """Takes a number of classes that is no smaller than the last."""
        if self.score_table is None:
            self.score_table = Table(sizeof(double))
        self.score_table.reserve(2 * padded(classes))
        self.scores = <double*>self.score_table.data
        self.scratch = self.scores + padded(classes)
        self.columns = 1 if classes == 2 else classes
        return 0

    cdef int reset(self) except -1:
        """Forgets all that it learned."""
        raise NotImplementedError

    cdef int doze(self, int label, double importance) except -1:
        """In place of `score` and `learn` while it sleeps: what it can do for almost nothing."""
        return 0

    cdef Py_ssize_t fixed_bytes(self) noexcept:
        """The most that it takes beside its rows."""
        return 0

    cdef Py_ssize_t row_bytes(self) noexcept:
        """What each feature costs it."""
        return 0

    cdef Cells table(self):
        """Its cells by feature and class, or None if it has no such thing."""
        return None

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        """What one unit of the feature adds to the column's score, if that is a constant."""
        return 0

    cdef int explain(self, int column, double* effects) except -1:
        """Adds to each entry's effect its part in the column's last score."""
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i
        for i in range(self.features.vector.size):
            effects[i] += self.weight(entries[i].row, column) * entries[i].value
        return 0

    cdef dict dump(self):
        raise NotImplementedError

    cdef int restore(self, dict saved, int classes) except -1:
        """Takes what `dump` gave. The member must be new, and `features` restored."""
        raise NotImplementedError
