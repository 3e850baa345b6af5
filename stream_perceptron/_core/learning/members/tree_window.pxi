# The recent events that trees are grown on.

cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcmp

import numpy as np

from .declared import Record
from .layout import Count

SavedWindow = Record(
    "Window", values=list[memoryview], scores=memoryview, labels=memoryview, weights=memoryview,
    next=Count,
)

cdef double UNMET_CLASS = -8  # the score of a class that came later, relative to an event's best


@cython.final
@cython.boundscheck(False)
@cython.wraparound(False)
@cython.initializedcheck(False)
cdef class Window:
    """A ring of events. The more fields and classes they have, the fewer it holds.

    An event's `scores` are its log odds from when it came, plus what the forest says of it now.
    Whoever adds a tree or takes one away keeps them so.
    """

    cdef float[:, ::1] values  # by field, and then by event; NaN is a missing value
    cdef float[:, ::1] scores  # by event, and then by column
    cdef uint8_t[::1] labels
    cdef float[::1] weights
    cdef int fields, columns
    cdef Py_ssize_t size, capacity
    cdef Py_ssize_t next  # the place of the next event, which is the oldest's in a full ring
    cdef Py_ssize_t most_events, most_bytes

    def __cinit__(self, Py_ssize_t most_events, Py_ssize_t most_bytes):
        self.most_events, self.most_bytes, self.columns = most_events, most_bytes, 1
        self.clear()

    cdef int clear(self) except -1:
        self.hold(np.empty((self.fields, 0)), np.empty((0, self.columns)), [], [])
        return 0

    def hold(self, values, scores, labels, weights):
        """Replaces the events with the last of these, and leaves room for as many again."""
        self.fields, self.columns = values.shape[0], scores.shape[1]
        # A class counts thrice, since growing a tree takes time and room for each.
        cdef Py_ssize_t event_bytes = 4 * (self.fields + 3 * self.columns + 2)
        self.capacity = max(min(self.most_events, self.most_bytes // event_bytes), 1)
        self.size = min(len(labels), self.capacity)
        self.next = self.size % self.capacity
        room, first = min(2 * self.size + 250, self.capacity), len(labels) - self.size
        self.values = np.empty((self.fields, room), np.float32)
        self.scores = np.empty((room, self.columns), np.float32)
        self.labels, self.weights = np.empty(room, np.uint8), np.empty(room, np.float32)
        for held, given in zip(self.arrays(), (values.T, scores, labels, weights)):
            held[:] = given[first:]

    cdef tuple arrays(self):
        """Views of the values, scores, labels and weights, each by event first."""
        whole = np.asarray(self.values).T, self.scores, self.labels, self.weights
        return tuple([np.asarray(array)[:self.size] for array in whole])

    cdef tuple events(self):
        """Copies of the arrays as `hold` takes them, with the oldest event first."""
        values, scores, labels, weights = self.arrays()
        return (
            np.roll(values.T, -self.next, 1), np.roll(scores, -self.next, 0),
            np.roll(labels, -self.next), np.roll(weights, -self.next),
        )

    cdef int fit(self, int fields, int classes) except -1:
        """Makes room for more fields or classes."""
        cdef int columns = 1 if classes == 2 else classes
        if fields == self.fields and columns == self.columns:
            return 0
        values, scores, labels, weights = self.events()
        values = np.concatenate([values, np.full((fields - self.fields, self.size), np.nan, "f")])
        if columns != self.columns:
            scores = move_classes(scores, range(max(self.columns, 2)), classes, UNMET_CLASS)
        self.hold(values, scores, labels, weights)
        return 0

    cdef int add(self, const float* values, const double* scores, int label,
                 double weight) except -1:
        cdef int i
        if self.next == self.labels.shape[0]:
            old_values, old_scores, labels, weights = self.arrays()
            self.hold(old_values.T, old_scores, labels, weights)
        for i in range(self.fields):
            self.values[i, self.next] = values[i]
        for i in range(self.columns):
            self.scores[self.next, i] = scores[i]
        self.labels[self.next], self.weights[self.next] = label, weight
        self.size = max(self.size, self.next + 1)
        self.next = (self.next + 1) % self.capacity
        return 0

    cdef Py_ssize_t find(self, const float* values, int label) noexcept:
        """The place of the newest event with these values and this label, or −1."""
        cdef Py_ssize_t place = self.next, _
        cdef int i
        for _ in range(self.size):
            place = (place or self.size) - 1
            if self.labels[place] != label:
                continue
            i = 0
            # Bits are compared, since NaN does not equal itself.
            while i < self.fields and not memcmp(&self.values[i, place], values + i, sizeof(float)):
                i += 1
            if i == self.fields:
                return place
        return -1

    def dump(self):
        values, scores, labels, weights = self.arrays()
        return {
            "values": [view_of(field) for field in values.T],
            "scores": view_of(scores),
            "labels": view_of(labels),
            "weights": view_of(weights),
            "next": self.next,
        }

    def restore(self, dict saved, int classes):
        labels, weights = np.frombuffer(saved["labels"], "B"), np.frombuffer(saved["weights"], "f")
        size, fields = len(labels), [np.frombuffer(field, "f") for field in saved["values"]]
        if any([len(array) != size for array in [weights, *fields]]):
            raise ValueError("the trees' window has columns of different lengths")
        scores = np.frombuffer(saved["scores"], "f").reshape(size, self.columns)
        if not (is_bounded(scores) and is_bounded(weights) and (weights >= 0).all()):
            raise ValueError("the trees' window has a number that is out of range")
        if size and labels.max() >= classes:
            raise ValueError("an event in the trees' window has no class")
        self.hold(np.array(fields).reshape(len(fields), size), scores, labels, weights)
        is_in_step = saved["next"] < size if size == self.capacity else saved["next"] == size
        if size > self.capacity or not is_in_step:
            raise ValueError("the trees' window does not match its size")
        self.next = saved["next"]


cdef object view_of(array):
    """The bytes of a contiguous array, not copied."""
    return memoryview(array.reshape(-1).view(np.uint8))


cdef bint is_bounded(array) except -1:
    return (np.abs(array) < 1e9).all()


cdef object move_classes(scores, indexes, int classes, behind=None):
    """Scores whose last axis is by class, for a model in which the classes have these indexes.

    A class that they lack scores 0, or else `behind` more than the best. Two classes share one
    column s, which splits into −s/2 and s/2 beside a third.
    """
    if scores.shape[-1] == 1:
        scores = np.concatenate([-scores / 2, scores / 2], axis=-1)
    moved = np.zeros((*scores.shape[:-1], classes), np.float32)
    if behind is not None:
        moved += scores.max(axis=-1, keepdims=True) + behind
    own = [i for i, index in enumerate(indexes) if index is not None]
    moved[..., [indexes[i] for i in own]] = scores[..., own]
    return moved[..., 1:] - moved[..., :1] if classes == 2 else moved
