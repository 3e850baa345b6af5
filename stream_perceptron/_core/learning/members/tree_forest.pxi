# A set of small trees, and the ways of sending events down them.

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.string cimport memcpy, memset

import numpy as np

from .declared import Record
from .layout import Count

cdef enum:
    MOST_TREES = 256
    MOST_LEAVES = 64
    NODES = 2 * MOST_LEAVES - 1  # in a tree, of which some may be unused


cdef struct Node:
    # An event passes if  low ≤ its field + slope × its other ≤ high.  A missing value fails.
    float low, high, slope
    uint8_t field, other  # places among the fields; a test of one field has it twice, and no slope
    int16_t step  # from here to the child of those that fail, which the other follows; 0 in a leaf


NODE = np.dtype(
    [("low", "f"), ("high", "f"), ("slope", "f"), ("field", "B"), ("other", "B"), ("step", "h")]
)
SavedForest = Record("Forest", nodes=memoryview, scores=memoryview, oldest=Count)


cdef inline bint passes(const Node* node, float field, float other) noexcept:
    cdef float value = field + node.slope * other
    return (value >= node.low) & (value <= node.high)


@cython.final
@cython.boundscheck(False)
@cython.wraparound(False)
@cython.initializedcheck(False)
cdef class Forest:
    """An event's score is the sum of those of the leaves that it reaches."""

    cdef Node[:, ::1] nodes  # by tree; a child comes after its parent
    cdef float[:, :, ::1] scores  # by tree, node and column; inner nodes' serve to explain
    cdef int size, columns
    cdef int oldest  # the tree to be replaced next

    def __cinit__(self):
        self.columns = 1
        self.clear()

    cdef int clear(self) except -1:
        self.oldest = 0
        return self.hold(np.zeros((0, NODES), NODE), np.zeros((0, NODES, self.columns)))

    cdef int hold(self, nodes, scores) except -1:
        """Replaces the trees with copies of these."""
        self.nodes, self.scores = np.array(nodes, order="C"), np.array(scores, "f", order="C")
        self.size, self.columns = scores.shape[0], scores.shape[2]
        return 0

    cdef tuple arrays(self):
        return self.nodes.base, self.scores.base

    cdef int fit(self, int classes) except -1:
        """Makes room for more classes."""
        nodes, scores = self.arrays()
        if classes > max(self.columns, 2):
            self.hold(nodes, move_classes(scores, range(max(self.columns, 2)), classes))
        return 0

    cdef int append(self) except -1:
        """Adds a tree that says nothing, and returns its index."""
        nodes, scores = self.arrays()
        self.hold(
            np.concatenate([nodes, np.zeros((1, NODES), NODE)]),
            np.concatenate([scores, np.zeros((1, NODES, self.columns), "f")]),
        )
        return self.size - 1

    cdef void score(self, const float* values, float* sums) noexcept:
        """All the trees take a step in turn, with no branch, so that their reads overlap."""
        cdef int[MOST_TREES] walking, leaves
        cdef int i, column, at, still_walking, n_walking = self.size, n_leaves = 0
        cdef const Node* nodes = &self.nodes[0, 0]
        cdef const Node* node
        cdef const float* scores
        for i in range(self.size):
            walking[i] = i * NODES
        while n_walking:
            still_walking = 0
            for i in range(n_walking):
                at = walking[i]
                node = nodes + at
                leaves[n_leaves] = at
                walking[still_walking] = (
                    at + node.step + passes(node, values[node.field], values[node.other])
                )
                n_leaves += node.step == 0
                still_walking += node.step != 0
            n_walking = still_walking
        memset(sums, 0, self.columns * sizeof(float))
        for i in range(self.size):
            scores = &self.scores[0, 0, 0] + leaves[i] * self.columns
            for column in range(self.columns):
                sums[column] += scores[column]

    cdef void explain(self, const float* values, int column, double* effects) noexcept:
        """Credits each change of score along an event's paths to the fields that were tested."""
        cdef int tree, at, child
        cdef const Node* node
        cdef double change
        for tree in range(self.size):
            at = 0
            while self.nodes[tree, at].step:
                node = &self.nodes[tree, at]
                child = at + node.step + passes(node, values[node.field], values[node.other])
                change = self.scores[tree, child, column] - self.scores[tree, at, column]
                effects[node.field] += change / 2
                effects[node.other] += change / 2
                at = child

    cdef int move_fields(self, list places) except -1:
        """Gives each field its new place. One whose place is −1 is missing from now on."""
        nodes = self.nodes.base
        table = np.array(places or [-1])
        fields, others = table[nodes["field"]], table[nodes["other"]]
        lost = (fields < 0) | (others < 0)
        nodes["field"], nodes["other"] = np.where(lost, 0, fields), np.where(lost, 0, others)
        for key, never in ("low", INFINITY), ("high", -INFINITY), ("slope", 0):
            nodes[key][lost] = never
        return 0

    cdef int add_to(self, Window window, float sign) except -1:
        """Adds all the trees to the window's scores, or with a sign of −1 takes them away."""
        cdef Routes routes = Routes(window)
        cdef int tree
        for tree in range(self.size):
            routes.follow(&self.nodes[tree, 0])
            routes.add_scores(&self.scores[tree, 0, 0], sign)
        return 0

    def dump(self):
        nodes, scores = self.arrays()
        return {"nodes": view_of(nodes), "scores": view_of(scores), "oldest": self.oldest}

    def restore(self, dict saved, int classes):
        nodes = np.frombuffer(saved["nodes"], NODE).reshape(-1, NODES)
        scores = np.frombuffer(saved["scores"], "f").reshape(len(nodes), NODES, self.columns)
        if len(nodes) > MOST_TREES or saved["oldest"] > len(nodes) or not is_bounded(scores):
            raise ValueError("the forest has a number that is out of range")
        steps = nodes["step"]
        if ((steps < 0) | (steps != 0) & (np.arange(NODES) + steps + 1 >= NODES)).any():
            raise ValueError("a node's children are outside its tree")
        self.hold(nodes, scores)
        self.oldest = saved["oldest"]


@cython.final
@cython.boundscheck(False)
@cython.wraparound(False)
@cython.initializedcheck(False)
cdef class Routes:
    """Which of a window's events reach each node of one tree."""

    cdef Window window
    cdef const Node* nodes
    cdef int32_t[::1] events, passing  # a node's events are side by side in `events`
    cdef int[NODES] starts, stops

    def __cinit__(self, Window window not None):
        self.window = window
        self.events, self.passing = np.empty((2, window.size + 1), np.int32)

    cdef void follow(self, const Node* nodes) noexcept:
        cdef int32_t* events = &self.events[0]
        cdef int32_t* passing = &self.passing[0]
        cdef const float* fields
        cdef const float* others
        cdef int i, at, event, failed, passed, does_pass
        cdef Node node
        self.nodes = nodes
        for i in range(self.window.size):
            events[i] = i
        for at in range(NODES):
            self.starts[at] = self.stops[at] = 0
        self.stops[0] = self.window.size
        for at in range(NODES):
            node = nodes[at]
            if not node.step:
                continue
            fields, others = &self.window.values[node.field, 0], &self.window.values[node.other, 0]
            failed, passed = self.starts[at], 0
            # Each event is written to both sides, since a branch would often be mispredicted.
            for i in range(self.starts[at], self.stops[at]):
                event = events[i]
                does_pass = passes(&node, fields[event], others[event])
                events[failed] = passing[passed] = event
                failed += 1 - does_pass
                passed += does_pass
            memcpy(events + failed, passing, passed * sizeof(int32_t))
            self.starts[at + node.step], self.stops[at + node.step] = self.starts[at], failed
            self.starts[at + node.step + 1], self.stops[at + node.step + 1] = failed, self.stops[at]

    cdef void add_scores(self, const float* scores, float sign) noexcept:
        """Adds to each event's scores those of its leaf. `scores` is by node and column."""
        cdef int i, at, column, columns = self.window.columns
        cdef float* sums
        for at in range(NODES):
            if self.nodes[at].step:
                continue
            for i in range(self.starts[at], self.stops[at]):
                sums = &self.window.scores[self.events[i], 0]
                for column in range(columns):
                    sums[column] += sign * scores[at * columns + column]
