# A set of small trees, and the ways of sending events down them.

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from libc.math cimport INFINITY
from libc.stdint cimport int16_t, int32_t, uint8_t
from libc.string cimport memcpy, memset

from stream_perceptron._core.table cimport Table

from .declared import Record, Whole
from .layout import Count

cdef enum:
    MOST_TREES = 256
    MOST_LEAVES = 128
    NODES = 2 * MOST_LEAVES - 1  # in a tree, of which the last may be unused


cdef enum Stage:  # of the newest tree, which scores 0 until it is whole
    WHOLE
    CLEARED
    SPLIT


cdef struct Node:
    # An event passes if  low ≤ its field + slope × its other field ≤ high.  A missing value fails.
    float low, high, slope
    uint8_t field, other  # places in `FieldValues`; a test of one field names it twice
    int16_t step  # to the child of the events that fail, which the other child follows; 0 in a leaf


SavedForest = Record(
    "Forest", nodes=memoryview, scores=memoryview, oldest=Count, newest=Count, stage=Whole(0, SPLIT)
)


cdef inline bint passes(const Node* node, float field, float other) noexcept:
    cdef float value = field + node.slope * other
    return (value >= node.low) & (value <= node.high)


cdef void* allocate(list buffers, Py_ssize_t size) except NULL:
    """Bytes that are not cleared, and that last as long as the list does."""
    buffers.append(PyByteArray_FromStringAndSize(NULL, max(size, 1)))
    return PyByteArray_AS_STRING(buffers[-1])


@cython.final
cdef class Forest:
    """An event's score is the sum of the scores of the leaves that it reaches."""

    cdef Table node_table  # by tree; a child comes after its parent
    cdef Table score_table  # by tree, node and column; the scores of inner nodes serve to explain
    cdef int size, columns
    cdef int oldest  # the tree to be replaced next, modulo `size`
    cdef int newest
    cdef Stage stage

    def __cinit__(self):
        self.node_table, self.score_table = Table(sizeof(Node)), Table(sizeof(float))
        self.columns = 1

    cdef inline Node* nodes(self, int tree) noexcept:
        return <Node*>self.node_table.data + tree * NODES

    cdef inline float* scores(self, int tree) noexcept:
        return <float*>self.score_table.data + tree * NODES * self.columns

    cdef int widen(self, int columns) except -1:
        if columns != self.columns:
            self.score_table = with_more_classes(self.score_table, self.size * NODES, columns, 0)
            self.columns = columns
        return 0

    cdef int truncate(self, int size) except -1:
        """Keeps the first trees, and gives up the one that is under way."""
        cdef Table nodes = Table(sizeof(Node)), scores = Table(self.columns * sizeof(float))
        nodes.restore(self.node_table.dump(size * NODES))
        scores.restore(self.score_table.dump(size * NODES))
        self.node_table, self.score_table = nodes, scores
        self.size, self.newest, self.stage = size, 0, WHOLE
        return 0

    cdef int append(self) except -1:
        """Adds a tree that says nothing, as the newest."""
        self.newest, self.size = self.size, self.size + 1
        self.node_table.reserve(self.size * NODES)
        self.score_table.reserve(self.size * NODES)
        return 0

    cdef int clear_oldest(self, Window window) except -1:
        """Takes the oldest tree out of the window's scores, and leaves it blank as the newest."""
        cdef Routes routes = Routes(window)
        self.newest = self.oldest % self.size
        self.oldest = self.newest + 1
        routes.follow(self.nodes(self.newest))
        routes.add_scores(self.scores(self.newest), -1)
        memset(self.nodes(self.newest), 0, NODES * sizeof(Node))
        memset(self.scores(self.newest), 0, NODES * self.columns * sizeof(float))
        return 0

    cdef void score(self, const float* values, float* out) noexcept:
        """All the trees take a step in turn, with no branch, so that their reads overlap."""
        cdef int[MOST_TREES] walking, leaves  # nodes, counted from the first tree's root
        cdef int i, column, at, still_walking, n_walking = self.size, n_leaves = 0
        cdef const Node* nodes = self.nodes(0)
        cdef const Node* node
        cdef const float* scores = self.scores(0)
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
        memset(out, 0, self.columns * sizeof(float))
        for i in range(self.size):
            for column in range(self.columns):
                out[column] += scores[leaves[i] * self.columns + column]

    cdef int score_window(self, Window window) except -1:
        """Computes the window's `forest_scores` afresh."""
        cdef Routes routes = Routes(window)
        cdef int tree
        memset(window.forest_scores.data, 0, window.size * window.forest_scores.row_size)
        for tree in range(self.size):
            routes.follow(self.nodes(tree))
            routes.add_scores(self.scores(tree), 1)
        window.lacks_forest_scores = False
        return 0

    cdef void explain(self, const float* values, int column, double* effects) noexcept:
        """Adds each change of score along the event's paths to the effects of the tested fields."""
        cdef int tree, at, child
        cdef const Node* node
        cdef const float* scores
        cdef double change
        for tree in range(self.size):
            at, node, scores = 0, self.nodes(tree), self.scores(tree) + column
            while node.step:
                child = at + node.step + passes(node, values[node.field], values[node.other])
                change = scores[child * self.columns] - scores[at * self.columns]
                effects[node.field] += change / 2
                effects[node.other] += change / 2
                at, node = child, self.nodes(tree) + child

    cdef void blank(self, int field) noexcept:
        """Makes every test of the field fail, as it does where the field is missing."""
        cdef Node* nodes = self.nodes(0)
        cdef int i
        for i in range(self.size * NODES):
            if nodes[i].step and field in (nodes[i].field, nodes[i].other):
                nodes[i] = Node(INFINITY, -INFINITY, 0, 0, 0, nodes[i].step)

    cdef int check_fields(self, int n_fields) except -1:
        cdef const Node* nodes = self.nodes(0)
        cdef int i
        for i in range(self.size * NODES):
            if max(nodes[i].field, nodes[i].other) >= n_fields:
                raise ValueError("a tree tests a field that does not exist")
        return 0

    def dump(self):
        return {
            "nodes": self.node_table.dump(self.size * NODES),
            "scores": self.score_table.dump(self.size * NODES),
            "oldest": self.oldest,
            "newest": self.newest,
            "stage": <int>self.stage,
        }

    def restore(self, dict saved, int classes):
        """The forest must be empty, and as wide as the model's classes need."""
        cdef Py_ssize_t i, step, n_nodes = self.node_table.restore(saved["nodes"])
        if self.score_table.restore(saved["scores"]) != n_nodes or n_nodes % NODES:
            raise ValueError("the forest's scores do not match its trees")
        if n_nodes > MOST_TREES * NODES or saved["oldest"] > MOST_TREES:
            raise ValueError("the forest has too many trees")
        if saved["newest"] >= max(n_nodes // NODES, 1) or saved["stage"] != WHOLE and not n_nodes:
            raise ValueError("the forest lacks its newest tree")
        check_floats(self.score_table, n_nodes)
        for i in range(n_nodes):
            step = self.nodes(0)[i].step
            if step < 0 or step and i % NODES + step + 1 >= NODES:
                raise ValueError("a node's children are outside its tree")
        self.size, self.oldest = n_nodes // NODES, saved["oldest"]
        self.newest, self.stage = saved["newest"], saved["stage"]


@cython.final
cdef class Routes:
    """Which of a window's events reach each node of one tree."""

    cdef Window window
    cdef const Node* nodes
    cdef int32_t* rows  # of the window; those that reach a node lie from its start to its stop
    cdef int32_t* passing_rows
    cdef int[NODES] starts, stops
    cdef list buffers

    def __cinit__(self, Window window not None):
        self.window, self.buffers = window, []
        self.rows = <int32_t*>allocate(self.buffers, window.size * sizeof(int32_t))
        self.passing_rows = <int32_t*>allocate(self.buffers, window.size * sizeof(int32_t))

    cdef void follow(self, const Node* nodes) noexcept:
        cdef int32_t* rows = self.rows
        cdef int32_t* passing_rows = self.passing_rows
        cdef const float* field
        cdef const float* other
        cdef int i, at, row, child, middle, n_passing, does_pass
        cdef Node node
        self.nodes = nodes
        for i in range(self.window.size):
            rows[i] = i
        for at in range(NODES):
            self.starts[at] = self.stops[at] = 0
        self.stops[0] = self.window.size
        for at in range(NODES):
            node = nodes[at]
            if not node.step:
                continue
            field, other = self.window.values[node.field], self.window.values[node.other]
            middle, n_passing = self.starts[at], 0
            # Each row is written to both sides, since a branch would often be mispredicted.
            for i in range(self.starts[at], self.stops[at]):
                row = rows[i]
                does_pass = passes(&node, field[row], other[row])
                rows[middle] = passing_rows[n_passing] = row
                middle += 1 - does_pass
                n_passing += does_pass
            memcpy(rows + middle, passing_rows, n_passing * sizeof(int32_t))
            child = at + node.step
            self.starts[child], self.stops[child] = self.starts[at], middle
            self.starts[child + 1], self.stops[child + 1] = middle, self.stops[at]

    cdef void add_scores(self, const float* node_scores, float sign) noexcept:
        """Adds each leaf's scores to its events' `forest_scores`. A sign of −1 takes them away."""
        cdef int i, at, column, columns = self.window.columns
        cdef float* sums = <float*>self.window.forest_scores.data
        for at in range(NODES):
            if self.nodes[at].step:
                continue
            if columns == 1:  # the usual case, which is spared the inner loop
                for i in range(self.starts[at], self.stops[at]):
                    sums[self.rows[i]] += sign * node_scores[at]
                continue
            for i in range(self.starts[at], self.stops[at]):
                for column in range(columns):
                    sums[self.rows[i] * columns + column] += (
                        sign * node_scores[at * columns + column]
                    )
