# Grows one tree on a window's errors: a step of gradient boosting (Friedman 2001).

cimport cython
from libc.float cimport FLT_MAX
from libc.math cimport ceil, exp, fabs, sqrt
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from stream_perceptron._core.features.vocabulary cimport mix

from .softmax cimport clip

cdef enum:
    MOST_TREE_CLASSES = 128
    CLASS_GROUPS = 3  # the gradients in `Sums`
    FEWEST_SINGLES = 4  # axes that are one field
    MOST_SINGLES = 40
    MOST_PAIRS = 24  # axes that are a weighted sum of two numbers
    MOST_AXES = MOST_SINGLES + MOST_PAIRS
    NODES_NEAR_ROOT = 15  # the first nodes of a tree, where pairs are looked for
    SPREAD_DRAWS = 32  # pairs of events, from which a number's spread is judged
    MOST_SAMPLED = 32768  # events
    MOST_BINNED = 400000  # sampled events × axes, which bounds the time that a tree takes
    USUAL_LEAVES = 32
    SAMPLED_FOR_A_LEAF = 256  # events, for each leaf past USUAL_LEAVES

cdef double SINGLES_SHARE = 0.7  # of the fields, which one tree may test alone
cdef double SAMPLED_SHARE = 0.7  # of the window, at most
cdef double PAIR_REUSE = 0.7  # the chance that a pair which is found in the forest is tried again
# The logarithm of the most by which a pair's slope differs from its last, or from an even one.
cdef double SLOPE_NUDGE = 0.25, SLOPE_RANGE = 1
cdef float RIDGE = 1  # λ
cdef float PARENT_PULL = 5  # μ with two classes; with more, each class has less curvature
cdef float LEAST_GAIN = 1  # of a split
cdef float GAIN_JITTER = 0.4  # the most by which chance raises an axis's gain, to vary the trees
cdef float PAIR_DISCOUNT = 0.65  # of a pair's gain, since the best of many slopes fits more noise
cdef float LEAST_CURVATURE = 0.5  # H, in each child of a split
cdef double LONGEST_STEP = 4  # in log odds


cdef struct Sums:  # over some events
    float[CLASS_GROUPS] gradients  # G
    float curvature  # H


cdef struct Leaf:
    int node
    int start, stop  # of its events in `Growth.by_leaf`
    float gain  # of its best split, which is at this axis and edge
    int axis, edge


cdef inline Sums plus(Sums a, Sums b, float factor) noexcept:
    """a + factor × b, written out so that it compiles to one SIMD step."""
    a.gradients[0] += factor * b.gradients[0]
    a.gradients[1] += factor * b.gradients[1]
    a.gradients[2] += factor * b.gradients[2]
    a.curvature += factor * b.curvature
    return a


cdef inline float newton_gain(Sums sums) noexcept:
    cdef const float* g = sums.gradients
    return (g[0] * g[0] + g[1] * g[1] + g[2] * g[2]) / (sums.curvature + RIDGE)


cdef inline double uniform(uint64_t bits) noexcept:
    """Random bits as a number from 0 up to 1."""
    return <int32_t>(bits >> 33) / 2147483648.0


@cython.final
cdef class Growth:
    """The work on one tree. With g the gradient of an event's log loss and h its curvature:

    1. Axes are drawn: single fields, and weighted sums of two numbers.
    2. Events are sampled in proportion to |g| + h, and weighted to make up for that.
    3. Each axis is cut into bins at the values of events with a large g². So the bins are finest
       where the model errs, as at a sharp threshold or in the tail that holds a rare class.
    4. The leaf with the greatest gain in G² / (H + λ) is split, again and again. With many
       classes, G is summed in three random groups of them, with random signs.
    5. Each node takes the step  (μ × its parent's step − G) / (H + λ + μ)  for each class, with
       sums over the whole window. So a small leaf stays near its parent. The score is rate × step.

    All that is random follows from the seed.
    """

    cdef Window window
    cdef Residuals residuals
    cdef Forest forest
    cdef FieldValues fields
    cdef uint64_t seed
    cdef list buffers
    cdef int n_axes, n_sampled
    cdef Axis[MOST_AXES] axes
    cdef float* scratch  # a number for each row
    cdef int32_t* sampled_rows
    cdef float* sampled_weights
    cdef Sums* sampled_sums
    cdef uint8_t* bins  # by sampled event and axis
    cdef int32_t* by_leaf  # the sampled events, with each leaf's side by side

    def __cinit__(self, Residuals residuals not None, Forest forest not None,
                  FieldValues fields not None, uint64_t seed):
        cdef Window window = residuals.window
        self.window, self.forest, self.fields, self.seed = window, forest, fields, mix(seed)
        self.residuals, self.buffers = residuals, []
        self.scratch = <float*>allocate(self.buffers, window.size * sizeof(float))
        self.sampled_rows = <int32_t*>allocate(self.buffers, window.size * sizeof(int32_t))
        self.sampled_weights = <float*>allocate(self.buffers, window.size * sizeof(float))

    cdef inline double random(self) noexcept:
        self.seed += 0x9E3779B97F4A7C15ULL  # as in SplitMix64
        return uniform(mix(self.seed))

    cdef inline int random_below(self, Py_ssize_t limit) noexcept:
        return <int>(self.random() * limit)

    cdef void shuffle(self, int* items, int size) noexcept:
        cdef int i, other
        for i in range(size - 1):
            other = i + self.random_below(size - i)
            items[i], items[other] = items[other], items[i]

    cdef int split(self, Node* nodes) except -1:
        """Steps 1 to 4, on a blank tree."""
        self.draw_axes()
        self.sample_events()
        if self.n_sampled and self.n_axes:
            self.sum_classes()
            self.cut_axes()
            self.split_leaves(nodes)
        return 0

    cdef int score(self, const Node* nodes, double rate, float* scores_out) except -1:
        """Step 5. The tree's scores are also added to the window's."""
        cdef Routes routes = Routes(self.window)
        routes.follow(nodes)
        self.score_nodes(routes, rate, scores_out)
        routes.add_scores(scores_out, 1)
        return 0

    cdef void draw_axes(self) noexcept:
        cdef int[MAX_FIELDS] fields, numbers
        cdef double[MAX_FIELDS] spreads
        cdef int i, field, other, first, tree, n_fields = 0, n_numbers = 0
        cdef double slope
        cdef Node node
        for field in range(self.window.n_fields):
            if self.fields.is_vacant(field):
                continue
            fields[n_fields] = field
            n_fields += 1
            spreads[field] = self.spread_of(field) if self.fields.are_numbers[field] else 0
            if spreads[field] > 0:
                numbers[n_numbers] = field
                n_numbers += 1
        self.shuffle(fields, n_fields)
        cdef int singles = <int>clip(ceil(SINGLES_SHARE * n_fields), FEWEST_SINGLES, MOST_SINGLES)
        for i in range(min(singles, n_fields)):
            self.add_axis(fields[i], fields[i], 0)
        if n_numbers < 2:
            return
        for i in range(min(n_numbers, <int>MOST_PAIRS)):
            # A pair near some tree's root has proved itself, so it is tried with a nearby slope.
            tree = self.random_below(self.forest.size)
            node = self.forest.nodes(tree)[self.random_below(NODES_NEAR_ROOT)]
            if node.slope and self.random() < PAIR_REUSE:
                slope = node.slope * self.random_factor(SLOPE_NUDGE)
                self.add_axis(node.field, node.other, slope)
                continue
            first = self.random_below(n_numbers)
            field = numbers[first]
            other = numbers[(first + 1 + self.random_below(n_numbers - 1)) % n_numbers]
            slope = spreads[field] / spreads[other] * self.random_factor(SLOPE_RANGE)
            self.add_axis(field, other, slope if self.random() < 0.5 else -slope)

    cdef inline double random_factor(self, double most_logarithm) noexcept:
        return exp(most_logarithm * (2 * self.random() - 1))

    cdef double spread_of(self, int field) noexcept:
        """The mean gap between two events' numbers, or 0 if most are the same or missing."""
        cdef const float* values = self.window.values[field]
        cdef double first, gap, total = 0
        cdef int _, count = 0
        for _ in range(SPREAD_DRAWS):
            first = values[self.random_below(self.window.size)]
            gap = fabs(first - values[self.random_below(self.window.size)])
            if gap > 0:
                total, count = total + gap, count + 1
        return total / count if count > SPREAD_DRAWS // 2 else 0

    cdef void add_axis(self, int field, int other, double slope) noexcept:
        cdef Axis* axis = self.axes + self.n_axes
        axis.field, axis.other, axis.slope = field, other, clip(slope, -FLT_MAX, FLT_MAX)
        axis.is_category = not self.fields.are_numbers[field]
        self.n_axes += 1

    cdef void sample_events(self) noexcept:
        cdef int row, i, count = 0, size = self.window.size
        cdef int most = min(<int>MOST_SAMPLED, MOST_BINNED // max(self.n_axes, 1))
        cdef double wanted = min(SAMPLED_SHARE * size, most)
        cdef const float* misses = self.residuals.misses
        cdef float* priorities = self.scratch
        cdef float* chances = self.sampled_weights
        cdef double total = 0
        for row in range(size):
            priorities[row] = self.window.weight(row) * (misses[row] + curvature_at(misses[row]))
            total += priorities[row]
        if total == 0:
            return
        cdef float factor = wanted / total
        for row in range(size):
            self.sampled_rows[count], chances[count] = row, min(priorities[row] * factor, <float>1)
            count += self.random() < chances[count]
        for i in range(count):
            self.sampled_weights[i] = self.window.weight(self.sampled_rows[i]) / chances[i]
        self.n_sampled = count

    cdef int sum_classes(self) except -1:
        """Fills `sampled_sums`."""
        cdef int[MOST_TREE_CLASSES] ranks
        cdef Sums[MOST_TREE_CLASSES] signs  # for each class, ±1 in the gradient of its group
        cdef int i, column, columns = self.window.columns
        cdef const float* errors
        cdef float curvature
        cdef Sums sums, zero = Sums([0, 0, 0], 0)
        self.sampled_sums = <Sums*>allocate(self.buffers, self.n_sampled * sizeof(Sums))
        for column in range(columns):
            ranks[column] = column
        self.shuffle(ranks, columns)
        for column in range(columns):
            signs[column] = zero
            signs[column].gradients[ranks[column] % CLASS_GROUPS] = 2 * self.random_below(2) - 1
        for i in range(self.n_sampled):
            errors = self.residuals.errors + self.sampled_rows[i] * columns
            sums, curvature = zero, 0
            for column in range(columns):
                sums = plus(sums, signs[column], errors[column])
                curvature += curvature_at(errors[column])
            # Halved, the sum over the classes is on the scale of two classes in one column.
            sums.curvature = curvature if columns == 1 else curvature / 2
            self.sampled_sums[i] = plus(zero, sums, self.sampled_weights[i])
        return 0

    cdef int cut_axes(self) except -1:
        """Chooses each axis's edges, and fills `bins`."""
        cdef int[EDGE_DRAWS] edge_events
        cdef float* values = self.scratch
        cdef const int32_t* rows = self.sampled_rows
        cdef const float* field
        cdef const float* other
        cdef int i, index, n_sampled = self.n_sampled, n_axes = self.n_axes
        cdef uint8_t* bins = <uint8_t*>allocate(self.buffers, n_sampled * n_axes)
        cdef int32_t* own_bins = <int32_t*>allocate(self.buffers, n_sampled * sizeof(int32_t))
        cdef float slope
        cdef Axis* axis
        self.bins = bins
        self.draw_edge_events(edge_events)
        for index in range(n_axes):
            axis, slope = self.axes + index, self.axes[index].slope
            field, other = self.window.values[axis.field], self.window.values[axis.other]
            for i in range(n_sampled):
                values[i] = field[rows[i]] + slope * other[rows[i]]
            choose_edges(axis, values, edge_events + self.random_below(EDGE_DRAWS // 2))
            find_bins(axis, values, n_sampled, own_bins)
            for i in range(n_sampled):
                bins[i * n_axes + index] = own_bins[i]
        return 0

    cdef void draw_edge_events(self, int* out) noexcept:
        """Draws EDGE_DRAWS of the sampled events, in proportion to their squared misses."""
        cdef float* running_totals = self.scratch
        cdef double miss, target, total = 0, offset = self.random()
        cdef int i, draw
        for i in range(self.n_sampled):
            miss = self.residuals.misses[self.sampled_rows[i]]
            total += self.sampled_weights[i] * miss * miss
            running_totals[i] = total
        i = 0
        for draw in range(EDGE_DRAWS):
            target = (draw + offset) * total / EDGE_DRAWS
            while i < self.n_sampled - 1 and running_totals[i] < target:
                i += 1
            out[draw] = i
        self.shuffle(out, EDGE_DRAWS)

    cdef int split_leaves(self, Node* nodes) except -1:
        cdef Leaf[MOST_LEAVES] leaves
        cdef Leaf parent, small, large
        cdef int i, chosen, middle, child, n_leaves, n_cells = self.n_axes * BINS
        cdef int affordable = self.n_sampled // SAMPLED_FOR_A_LEAF
        cdef int most = <int>clip(affordable, USUAL_LEAVES, MOST_LEAVES)
        cdef Sums* histograms = <Sums*>allocate(self.buffers, most * n_cells * sizeof(Sums))
        cdef Sums* of_small
        cdef Sums* of_large
        self.by_leaf = <int32_t*>allocate(self.buffers, self.n_sampled * sizeof(int32_t))
        for i in range(self.n_sampled):
            self.by_leaf[i] = i
        leaves[0] = Leaf(0, 0, self.n_sampled, 0, 0, 0)
        self.fill_histogram(leaves, histograms)
        self.find_split(leaves, histograms)
        for n_leaves in range(1, most):
            chosen = 0
            for i in range(n_leaves):
                if leaves[i].gain > leaves[chosen].gain:
                    chosen = i
            parent = leaves[chosen]
            if parent.gain <= LEAST_GAIN:
                break
            child, middle = 2 * n_leaves - 1, self.divide(&parent)
            nodes[parent.node] = test_at(self.axes + parent.axis, parent.edge, child - parent.node)
            small = Leaf(child, parent.start, middle, 0, 0, 0)
            large = Leaf(child + 1, middle, parent.stop, 0, 0, 0)
            if middle - parent.start > parent.stop - middle:
                small, large = large, small
            # The large child's histogram is what the small one's leaves of their parent's.
            of_small, of_large = histograms + n_leaves * n_cells, histograms + chosen * n_cells
            self.fill_histogram(&small, of_small)
            for i in range(n_cells):
                of_large[i] = plus(of_large[i], of_small[i], -1)
            self.find_split(&small, of_small)
            self.find_split(&large, of_large)
            leaves[n_leaves], leaves[chosen] = small, large
        return 0

    cdef void fill_histogram(self, const Leaf* leaf, Sums* out) noexcept:
        """Sums the leaf's events by axis and bin."""
        cdef int i, axis, n_axes = self.n_axes
        cdef const uint8_t* bins
        cdef Sums sums
        cdef Sums* cell
        memset(out, 0, n_axes * BINS * sizeof(Sums))
        for i in range(leaf.start, leaf.stop):
            sums, bins = self.sampled_sums[self.by_leaf[i]], self.bins + self.by_leaf[i] * n_axes
            for axis in range(n_axes):
                cell = out + axis * BINS + bins[axis]
                cell[0] = plus(cell[0], sums, 1)

    cdef void find_split(self, Leaf* leaf, const Sums* histogram) noexcept:
        """Writes the leaf's best split into it, if any gains."""
        cdef Sums passing, failing, whole = Sums([0, 0, 0], 0)
        cdef int axis, edge
        cdef float gain, factor
        for edge in range(BINS):
            whole = plus(whole, histogram[edge], 1)
        if whole.curvature < 2 * LEAST_CURVATURE:
            return
        cdef float unsplit = newton_gain(whole), top = 0
        for axis in range(self.n_axes):
            factor = 1 + GAIN_JITTER * self.random()
            if self.axes[axis].slope:
                factor *= PAIR_DISCOUNT
            failing = Sums([0, 0, 0], 0)
            for edge in range(self.axes[axis].n_edges):
                if self.axes[axis].is_category:
                    failing = plus(whole, histogram[axis * BINS + edge + 1], -1)
                else:
                    failing = plus(failing, histogram[axis * BINS + edge], 1)
                passing = plus(whole, failing, -1)
                if min(failing.curvature, passing.curvature) < LEAST_CURVATURE:
                    continue
                gain = factor * (newton_gain(failing) + newton_gain(passing) - unsplit)
                if gain > top:
                    top, leaf.axis, leaf.edge = gain, axis, edge
        leaf.gain = top

    cdef int divide(self, const Leaf* leaf) noexcept:
        """Puts the leaf's events that fail its split first, and returns where the rest start."""
        cdef int32_t* passing_events = <int32_t*>self.scratch
        cdef int i, event, own_bin, does_pass, middle = leaf.start, n_passing = 0
        cdef int lowest_bin = leaf.edge + 1
        cdef int highest_bin = lowest_bin if self.axes[leaf.axis].is_category else BINS
        for i in range(leaf.start, leaf.stop):
            event = self.by_leaf[i]
            own_bin = self.bins[event * self.n_axes + leaf.axis]
            does_pass = (own_bin >= lowest_bin) & (own_bin <= highest_bin)
            self.by_leaf[middle] = passing_events[n_passing] = event
            middle += 1 - does_pass
            n_passing += does_pass
        memcpy(self.by_leaf + middle, passing_events, n_passing * sizeof(int32_t))
        return middle

    cdef int score_nodes(self, Routes routes, double rate, float* scores_out) except -1:
        cdef int i, at, columns = self.window.columns, size = NODES * columns
        cdef float* pulls = <float*>allocate(self.buffers, size * sizeof(float))
        cdef float* curvatures = <float*>allocate(self.buffers, size * sizeof(float))
        cdef float step, parent_pull = PARENT_PULL / sqrt(columns)
        self.sum_nodes(routes, pulls, curvatures)
        for at in range(NODES):
            for i in range(at * columns, (at + 1) * columns):
                step = pulls[i] / (curvatures[i] + RIDGE + parent_pull)
                step = clip(step, -LONGEST_STEP, LONGEST_STEP)
                scores_out[i] = rate * step
                if routes.nodes[at].step:
                    pulls[i + routes.nodes[at].step * columns] += parent_pull * step
                    pulls[i + (routes.nodes[at].step + 1) * columns] += parent_pull * step
        return 0

    cdef void sum_nodes(self, Routes routes, float* pulls_out, float* curvatures_out) noexcept:
        """Writes −G and H, by node and column. Children come first, for their parent to add up."""
        cdef int i, at, child, column, columns = self.window.columns
        cdef float[MOST_TREE_CLASSES] pull, curvature
        cdef const float* errors
        cdef float weight
        for at in reversed(range(NODES)):
            memset(pull, 0, columns * sizeof(float))
            memset(curvature, 0, columns * sizeof(float))
            if routes.nodes[at].step:
                for child in range(at + routes.nodes[at].step, at + routes.nodes[at].step + 2):
                    for column in range(columns):
                        pull[column] += pulls_out[child * columns + column]
                        curvature[column] += curvatures_out[child * columns + column]
            else:
                for i in range(routes.starts[at], routes.stops[at]):
                    errors = self.residuals.errors + routes.rows[i] * columns
                    weight = self.window.weight(routes.rows[i])
                    for column in range(columns):
                        pull[column] += weight * errors[column]
                        curvature[column] += weight * curvature_at(errors[column])
            memcpy(pulls_out + at * columns, pull, columns * sizeof(float))
            memcpy(curvatures_out + at * columns, curvature, columns * sizeof(float))
