"""The member that looks only at the labels before: they often come in runs."""

cimport cython
from libc.math cimport log

from stream_perceptron._core.table cimport Table

from .member cimport NO_COLUMN, Member, best

from stream_perceptron._core.learning import layout, specs


@cython.final
cdef class Recent(Member):
    """A class's score is log(1 + its recent share / floor). At rate 1 that marks the last label."""

    cdef Table shares
    cdef double rate, floor

    def __init__(self, dict spec, features, memory, settings):
        spec = layout.checked(spec, specs.Recent)
        self.name, self.features, self.is_featureless = spec["name"], features, True
        self.rate, self.floor = spec["rate"], spec["floor"]
        self.shares = Table(sizeof(double))
        self.set_classes(2)

    cdef int score(self) except -1:
        cdef double* shares = <double*>self.shares.data
        cdef int column
        if self.columns == 1:
            self.scores[0] = log((shares[1] + self.floor) / (shares[0] + self.floor))
        else:
            for column in range(self.columns):
                self.scores[column] = log(1 + shares[column] / self.floor) if shares[column] else 0
        return best(self.scores, self.columns, NO_COLUMN)

    cdef int learn(self, int label, double importance) except -1:
        cdef double* shares = <double*>self.shares.data
        cdef double rate = 1 if self.rate == 1 else min(self.rate * importance, 0.5)
        cdef int column
        for column in range(max(self.columns, 2)):
            shares[column] = shares[column] * (1 - rate) if shares[column] > 1e-5 else 0
        shares[label] += rate
        return False

    cdef int set_classes(self, int classes) except -1:
        self.shares.reserve(classes)
        return Member.set_classes(self, classes)

    cdef int explain(self, int column, double* effects) except -1:
        return 0

    cdef dict dump(self):
        return {"shares": [(<double*>self.shares.data)[i] for i in range(max(self.columns, 2))]}

    cdef int restore(self, dict saved, int classes) except -1:
        shares = layout.checked(saved, layout.Recent)["shares"]
        if len(shares) != classes:
            raise ValueError("the recent shares do not match the classes")
        self.set_classes(classes)
        for i in range(classes):
            (<double*>self.shares.data)[i] = shares[i]
        return 0
