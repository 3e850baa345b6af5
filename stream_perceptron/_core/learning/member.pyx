"""What an ensemble needs of each of its members."""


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
        raise NotImplementedError

    cdef int reset(self) except -1:
        """Forgets all that it learned."""
        raise NotImplementedError

    cdef Py_ssize_t row_bytes(self) noexcept:
        """What each feature costs it."""
        return 0

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        """What one unit of the feature adds to the column's score, if that is a constant."""
        return 0

    cdef dict dump(self):
        raise NotImplementedError

    cdef int restore(self, dict saved, int classes) except -1:
        """Takes what `dump` gave. The member must be new, and `features` restored."""
        raise NotImplementedError
