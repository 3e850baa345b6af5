# Grows one tree on a window's errors: a step of gradient boosting (Friedman 2001).

cimport cython
from libc.math cimport INFINITY, NAN, ceil, exp, fabs, fabsf, isnan
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from stream_perceptron._core.features.vocabulary cimport mix

from .softmax cimport clip

import numpy as np

cdef enum:
    MOST_TREE_CLASSES = 128
    BINS = 24
    MOST_SINGLES = 40  # axes that are one field
    MOST_PAIRS = 24  # axes that are a weighted sum of two numbers
    MOST_AXES = MOST_SINGLES + MOST_PAIRS
    MOST_DRAWN = 32768  # events
    MOST_BINNED = 400000  # events × axes, which bounds the time that a tree takes
    EDGE_EVENTS = 256
    GROUPS = 3  # of classes

cdef double FIELD_SHARE = 0.7  # of the fields, which one tree may test
cdef double REUSED_PAIRS = 0.7  # the chance that a pair is sought in the forest before it is drawn
cdef float RIDGE = 1  # λ
cdef float LEAST_CURVATURE = 0.5  # in a child
cdef double LONGEST_STEP = 4


cdef struct Axis:  # what a node may test
    int field, other
    float slope
    bint is_category
    int n_edges
    float[BINS] edges  # ascending, and then NaN


cdef struct Sums:
    float[GROUPS] gradients  # G
    float curvature  # H


cdef struct Leaf:
    int node
    int start, stop  # of its events in `order`
    float gain  # of its best split, which is at this axis and edge
    int axis, edge


cdef inline Sums plus(Sums a, Sums b, float sign) noexcept:
    cdef int k
    for k in range(GROUPS):
        a.gradients[k] += sign * b.gradients[k]
    a.curvature += sign * b.curvature
    return a


cdef inline float newton_gain(Sums sums) noexcept:
    cdef const float* g = sums.gradients
    return (g[0] * g[0] + g[1] * g[1] + g[2] * g[2]) / (sums.curvature + RIDGE)


cdef inline float rough_exp(float x) noexcept:
    """exp(x) for x ≤ 0, within 3% above −10. Unlike the library's, it is compiled to SIMD."""
    x = x * <float>(1.0 / 64)
    x = x if x > <float>-0.3 else <float>-0.3
    x = <float>1 + x + <float>0.5 * x * x
    x *= x
    x *= x
    x *= x
    x *= x
    x *= x
    return x * x


cdef inline double share_of(uint64_t bits) noexcept:
    """Random bits as a number from 0 up to 1."""
    return <int32_t>(bits >> 33) / 2147483648.0


@cython.final
@cython.boundscheck(False)
@cython.wraparound(False)
@cython.initializedcheck(False)
cdef class Growth:
    """With g the gradient of an event's log loss and h its curvature, and G and H their sums:

    1. Events are drawn in proportion to |g| + h, and weighted to make up for that.
    2. Axes are drawn, and each is cut into bins at the values of events with a large g². So the
       bins are finest where the model errs, as at a sharp threshold or in a rare class's tail.
    3. The leaf with the greatest gain in G² / (H + λ) is split, again and again. With many
       classes, G is summed in three random groups with random signs (Iosipoi and Vakhrushev 2022).
    4. Each node scores  rate × G / (H + λ)  for each class, over the whole window.

    All that is random follows from the seed.
    """

    cdef Window window
    cdef Forest forest
    cdef FieldValues fields
    cdef uint64_t seed
    cdef float[:, ::1] errors  # −g, by event and column, before the event's weight
    cdef float[::1] misses  # by event, 1 − the probability of its label
    cdef int n_axes, n_drawn
    cdef Axis[MOST_AXES] axes
    # The rest is by drawn event.
    cdef int32_t[::1] drawn, order, passing
    cdef float[::1] weights, numbers
    cdef Sums* sums
    cdef uint8_t[:, ::1] bins  # and then by axis
    cdef Sums* histograms  # by leaf, axis and bin
    cdef float[:, ::1] sums_memory

    def __cinit__(self, Window window, Forest forest, FieldValues fields, uint64_t seed):
        self.window, self.forest, self.fields, self.seed = window, forest, fields, mix(seed)
        self.errors = np.empty((window.size, window.columns), "f")
        self.misses, self.weights, self.numbers = np.empty((3, window.size + 1), "f")
        self.drawn, self.order, self.passing = np.empty((3, window.size + 1), np.int32)

    cdef inline double random(self) noexcept:
        self.seed += 0x9E3779B97F4A7C15ULL
        return share_of(mix(self.seed))

    cdef inline int below(self, Py_ssize_t limit) noexcept:
        return <int>(self.random() * limit)

    cdef void shuffle(self, int* items, int size) noexcept:
        cdef int i, other
        for i in range(size - 1):
            other = i + self.below(size - i)
            items[i], items[other] = items[other], items[i]

    cdef int replace(self, int tree, double rate) except -1:
        """Takes the tree out of the forest and the window's scores, and puts a new one in."""
        cdef Node* nodes = &self.forest.nodes[tree, 0]
        cdef float* scores = &self.forest.scores[tree, 0, 0]
        cdef Routes routes = Routes(self.window)
        routes.follow(nodes)
        routes.add_scores(scores, -1)
        self.find_errors()
        self.draw_axes()
        self.draw_events()
        memset(nodes, 0, NODES * sizeof(Node))
        if self.n_drawn and self.n_axes:
            self.bins = np.empty((self.n_drawn, self.n_axes), np.uint8)
            self.sums_memory = np.empty((self.n_drawn + MOST_LEAVES * self.n_axes * BINS, 4), "f")
            self.sums = <Sums*>&self.sums_memory[0, 0]
            self.histograms = self.sums + self.n_drawn
            self.sum_classes()
            self.cut_axes()
            self.split_leaves(nodes)
        routes.follow(nodes)
        self.score_nodes(routes, scores, rate)
        routes.add_scores(scores, 1)
        return 0

    cdef void find_errors(self) noexcept:
        cdef int event, column, columns = self.window.columns
        cdef const float* scores = &self.window.scores[0, 0]
        cdef float* errors = &self.errors[0, 0]
        cdef float top, total
        if columns == 1:
            for event in range(self.window.size):
                errors[event] = rough_exp(-fabsf(scores[event]))
            for event in range(self.window.size):
                top = 1 / (<float>1 + errors[event])
                errors[event] = self.window.labels[event] - (top if scores[event] > 0 else 1 - top)
                self.misses[event] = fabsf(errors[event])
            return
        for event in range(self.window.size):
            top, total = scores[0], 0
            for column in range(columns):
                top = max(top, scores[column])
            for column in range(columns):
                errors[column] = rough_exp(scores[column] - top)
            for column in range(columns):
                total += errors[column]
            total = -1 / total
            for column in range(columns):
                errors[column] *= total
            errors[self.window.labels[event]] += 1
            self.misses[event] = errors[self.window.labels[event]]
            scores += columns
            errors += columns

    cdef void draw_axes(self) noexcept:
        cdef int[MAX_FIELDS] places, numbers
        cdef double[MAX_FIELDS] spreads
        cdef int i, place, first, second, n_places = 0, n_numbers = 0
        cdef double slope
        cdef Node node
        for place in range(self.window.fields):
            if self.fields.is_vacant(place):
                continue
            places[n_places] = numbers[n_numbers] = place
            n_places += 1
            spreads[place] = self.spread_of(place) if self.fields.are_numbers[place] else 0
            n_numbers += spreads[place] > 0
        self.shuffle(places, n_places)
        for i in range(min(max(<int>ceil(FIELD_SHARE * n_places), 4), n_places, MOST_SINGLES)):
            self.add_axis(places[i], places[i], 0)
        if n_numbers < 2:
            return
        for i in range(min(n_numbers, <int>MOST_PAIRS)):
            # A pair near some tree's root has proved itself, so it is tried again, turned a little.
            node = self.forest.nodes[self.below(self.forest.size), self.below(15)]
            if node.slope and self.random() < REUSED_PAIRS:
                self.add_axis(node.field, node.other, node.slope * exp(self.random() / 2 - 0.25))
                continue
            first = self.below(n_numbers)
            second = (first + 1 + self.below(n_numbers - 1)) % n_numbers
            first, second = numbers[first], numbers[second]
            slope = spreads[first] / spreads[second] * exp(2 * self.random() - 1)
            self.add_axis(first, second, slope if self.random() < 0.5 else -slope)

    cdef double spread_of(self, int place) noexcept:
        """The mean gap between two events' numbers, or 0 if they are mostly the same or missing."""
        cdef const float* values = &self.window.values[place, 0]
        cdef double first, gap, total = 0
        cdef int _, count = 0
        for _ in range(32):
            first = values[self.below(self.window.size)]
            gap = fabs(first - values[self.below(self.window.size)])
            if gap > 0:
                total, count = total + gap, count + 1
        return total / count if count > 16 else 0

    cdef void add_axis(self, int field, int other, double slope) noexcept:
        cdef Axis* axis = self.axes + self.n_axes
        axis.field, axis.other, axis.slope = field, other, clip(slope, -1e30, 1e30)
        axis.is_category = not self.fields.are_numbers[field]
        self.n_axes += 1

    cdef void draw_events(self) noexcept:
        cdef int event, size = self.window.size
        cdef int wanted = min((size + 1) // 2, MOST_DRAWN, MOST_BINNED // max(self.n_axes, 1))
        cdef float miss, chance
        cdef double total = 1e-30
        for event in range(size):
            miss = self.misses[event]
            self.numbers[event] = self.window.weights[event] * miss * (2 - miss)  # |g| + h
            total += self.numbers[event]
        cdef float factor = wanted / total
        for event in range(size):
            chance = min(self.numbers[event] * factor, <float>1)
            self.drawn[self.n_drawn], self.weights[self.n_drawn] = event, chance
            self.n_drawn += self.random() < chance
        for event in range(self.n_drawn):
            self.weights[event] = self.window.weights[self.drawn[event]] / self.weights[event]
            self.order[event] = event

    cdef void sum_classes(self) noexcept:
        """Gives each drawn event its `Sums`."""
        cdef int[MOST_TREE_CLASSES] ranks
        cdef Sums[MOST_TREE_CLASSES] signs
        cdef int i, column, columns = self.window.columns
        cdef const float* errors
        cdef float curvature
        cdef Sums sums, zero = Sums([0, 0, 0], 0)
        for column in range(columns):
            ranks[column] = column
        self.shuffle(ranks, columns)
        for column in range(columns):
            signs[column] = zero
            signs[column].gradients[ranks[column] % GROUPS] = 1 if self.random() < 0.5 else -1
        for i in range(self.n_drawn):
            errors, sums, curvature = &self.errors[self.drawn[i], 0], zero, 0
            for column in range(columns):
                sums = plus(sums, signs[column], errors[column])
                curvature += fabsf(errors[column]) - errors[column] * errors[column]
            # Halved, the sum over the classes is on the scale of two classes in one column.
            sums.curvature = curvature if columns == 1 else curvature / 2
            self.sums[i] = plus(zero, sums, self.weights[i])

    cdef void cut_axes(self) noexcept:
        """Chooses each axis's edges, and finds each drawn event's bin on it.

        A number's bin counts the edges that it reaches. So does a category's if it is one of the
        edges, and otherwise its bin is 0.
        """
        cdef int[EDGE_EVENTS] edge_events
        cdef float* numbers = &self.numbers[0]
        cdef const int32_t* drawn = &self.drawn[0]
        cdef const float* fields
        cdef const float* others
        cdef int i, k, index, reached
        cdef Axis axis
        self.draw_edge_events(edge_events)
        for index in range(self.n_axes):
            axis = self.axes[index]
            fields, others = &self.window.values[axis.field, 0], &self.window.values[axis.other, 0]
            for i in range(self.n_drawn):
                numbers[i] = fields[drawn[i]] + axis.slope * others[drawn[i]]
            choose_edges(&axis, numbers, edge_events + self.below(EDGE_EVENTS // 2))
            self.axes[index] = axis
            for i in range(self.n_drawn):
                reached = 0
                for k in range(BINS):
                    reached += numbers[i] >= axis.edges[k]
                if axis.is_category:
                    reached *= numbers[i] == axis.edges[max(reached - 1, 0)]
                self.bins[i, index] = reached

    cdef void draw_edge_events(self, int* chosen) noexcept:
        """Draws among the drawn events, in proportion to their squared misses."""
        cdef int i, count = 0
        cdef double total = 0, offset = self.random()
        cdef float* running = &self.numbers[0]
        for i in range(self.n_drawn):
            total += self.weights[i] * self.misses[self.drawn[i]] * self.misses[self.drawn[i]]
            running[i] = total
        i = 0
        for count in range(EDGE_EVENTS):
            while i < self.n_drawn - 1 and running[i] < (count + offset) * total / EDGE_EVENTS:
                i += 1
            chosen[count] = i
        self.shuffle(chosen, EDGE_EVENTS)

    cdef void split_leaves(self, Node* nodes) noexcept:
        cdef Leaf[MOST_LEAVES] leaves
        cdef Leaf parent, small, large
        cdef int i, best, middle, child, size
        cdef int most = min(max(self.n_drawn // 256, MOST_LEAVES // 2), MOST_LEAVES)
        leaves[0] = Leaf(0, 0, self.n_drawn, 0, 0, 0)
        self.fill(self.histogram(0), leaves)
        self.search(self.histogram(0), leaves)
        for size in range(1, most):
            best = 0
            for i in range(size):
                if leaves[i].gain > leaves[best].gain:
                    best = i
            parent = leaves[best]
            if parent.gain <= 0:
                return
            child, middle = 2 * size - 1, self.divide(&parent)
            nodes[parent.node] = test_at(self.axes + parent.axis, parent.edge, child - parent.node)
            small = Leaf(child, parent.start, middle, 0, 0, 0)
            large = Leaf(child + 1, middle, parent.stop, 0, 0, 0)
            if middle - parent.start > parent.stop - middle:
                small, large = large, small
            # The larger child takes its parent's place, and what is left of its histogram.
            leaves[best], leaves[size] = large, small
            self.fill(self.histogram(size), leaves + size)
            subtract(self.histogram(best), self.histogram(size), self.n_axes * BINS)
            self.search(self.histogram(best), leaves + best)
            self.search(self.histogram(size), leaves + size)

    cdef inline Sums* histogram(self, int leaf) noexcept:
        return self.histograms + leaf * self.n_axes * BINS

    cdef void fill(self, Sums* histogram, const Leaf* leaf) noexcept:
        cdef int i, axis, n_axes = self.n_axes
        cdef const uint8_t* bins
        cdef Sums sums
        cdef Sums* cell
        memset(histogram, 0, n_axes * BINS * sizeof(Sums))
        for i in range(leaf.start, leaf.stop):
            sums, bins = self.sums[self.order[i]], &self.bins[self.order[i], 0]
            for axis in range(n_axes):
                cell = histogram + axis * BINS + bins[axis]
                cell[0] = plus(cell[0], sums, 1)

    cdef void search(self, const Sums* histogram, Leaf* leaf) noexcept:
        """Finds the leaf's best split, if any gains."""
        cdef Sums passing, failing, whole = Sums([0, 0, 0], 0)
        cdef int axis, edge
        cdef float gain
        for edge in range(BINS):
            whole = plus(whole, histogram[edge], 1)
        if whole.curvature < 2 * LEAST_CURVATURE:
            return
        cdef float best = newton_gain(whole)
        for axis in range(self.n_axes):
            failing = Sums([0, 0, 0], 0)
            for edge in range(self.axes[axis].n_edges):
                if self.axes[axis].is_category:
                    failing = plus(whole, histogram[edge + 1], -1)
                else:
                    failing = plus(failing, histogram[edge], 1)
                passing = plus(whole, failing, -1)
                gain = newton_gain(failing) + newton_gain(passing)
                if gain > best and min(failing.curvature, passing.curvature) >= LEAST_CURVATURE:
                    best, leaf.axis, leaf.edge = gain, axis, edge
            histogram += BINS
        leaf.gain = best - newton_gain(whole)

    cdef int divide(self, const Leaf* leaf) noexcept:
        """Puts the leaf's events that fail its split first, and returns where the rest start."""
        cdef int lowest = leaf.edge + 1, i, event, does_pass, failed = leaf.start, passed = 0
        cdef int highest = lowest if self.axes[leaf.axis].is_category else BINS
        for i in range(leaf.start, leaf.stop):
            event = self.order[i]
            does_pass = (self.bins[event, leaf.axis] >= lowest) & (
                self.bins[event, leaf.axis] <= highest
            )
            self.order[failed] = self.passing[passed] = event
            failed += 1 - does_pass
            passed += does_pass
        memcpy(&self.order[failed], &self.passing[0], passed * sizeof(int32_t))
        return failed

    cdef int score_nodes(self, Routes routes, float* scores, double rate) except -1:
        cdef int i, at, child, column, columns = self.window.columns
        cdef float[:, ::1] gradients, curvatures
        cdef float* G
        cdef float* H
        cdef const float* errors
        cdef float weight
        gradients, curvatures = np.zeros((2, NODES, columns), "f")
        for at in reversed(range(NODES)):
            G, H = &gradients[at, 0], &curvatures[at, 0]
            child = at + routes.nodes[at].step
            if child != at:
                for column in range(columns):
                    G[column] = gradients[child, column] + gradients[child + 1, column]
                    H[column] = curvatures[child, column] + curvatures[child + 1, column]
            else:
                for i in range(routes.starts[at], routes.stops[at]):
                    errors = &self.errors[routes.events[i], 0]
                    weight = self.window.weights[routes.events[i]]
                    for column in range(columns):
                        G[column] += weight * errors[column]
                        H[column] += weight * (
                            fabsf(errors[column]) - errors[column] * errors[column]
                        )
            for column in range(columns):
                scores[at * columns + column] = rate * clip(
                    G[column] / (H[column] + RIDGE), -LONGEST_STEP, LONGEST_STEP
                )
        return 0


cdef void choose_edges(Axis* axis, const float* numbers, const int* events) noexcept:
    """Takes the first different values among half of EDGE_EVENTS events."""
    cdef int i, k, at
    cdef float value
    axis.n_edges = 0
    for k in range(BINS):
        axis.edges[k] = NAN
    for i in range(EDGE_EVENTS // 2):
        value = numbers[events[i]]
        if isnan(value):
            if axis.is_category:
                continue
            value = -INFINITY  # which parts the missing from all the rest
        at = 0
        for k in range(BINS):
            at += axis.edges[k] < value
        if axis.edges[at] != value:
            memmove(axis.edges + at + 1, axis.edges + at, (axis.n_edges - at) * sizeof(float))
            axis.edges[at] = value
            axis.n_edges += 1
            if axis.n_edges == BINS - 1:
                return


cdef inline Node test_at(const Axis* axis, int edge, int step) noexcept:
    cdef float low = axis.edges[edge], high = low if axis.is_category else INFINITY
    return Node(low, high, axis.slope, axis.field, axis.other, step)


cdef inline void subtract(Sums* sums, const Sums* parts, int count) noexcept:
    cdef int i
    for i in range(count):
        sums[i] = plus(sums[i], parts[i], -1)
