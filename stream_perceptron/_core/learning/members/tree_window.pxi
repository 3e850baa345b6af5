# The recent events that trees are grown on.

cimport cython
from libc.math cimport NAN, fabsf
from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from stream_perceptron._core.table cimport Table

from .declared import Record
from .layout import Count

SavedWindow = Record(
    "Window",
    values=list[memoryview],
    base_scores=memoryview,
    forest_scores=memoryview | None,  # None after a merge, for the member to compute
    labels=memoryview,
    weights=memoryview,
    next=Count,
)

# A class that came after an event has this base score in it, relative to the event's best.
cdef float LATER_CLASS = -12


@cython.final
cdef class Window:
    """A ring of events. The more fields and classes they have, the fewer it holds."""

    cdef list value_tables  # for each field, a float for each event; NaN is a missing value
    cdef Table base_scores  # by event and column: the other members' log odds when the event came
    cdef Table forest_scores  # likewise, what the forest says of the event now
    cdef Table labels, weights
    cdef float* values[MAX_FIELDS]  # the data of `value_tables`
    cdef int n_fields, columns
    cdef bint lacks_forest_scores  # since the forest was merged or cut: see `Forest.score_window`
    cdef Py_ssize_t size, most_events, most_bytes
    cdef Py_ssize_t reserved  # events that every table has room for
    cdef Py_ssize_t next  # the row of the next event, which is the oldest's in a full ring

    def __cinit__(self, Py_ssize_t most_events, Py_ssize_t most_bytes):
        self.most_events, self.most_bytes, self.columns = most_events, most_bytes, 1
        self.value_tables = []
        self.base_scores, self.forest_scores = Table(sizeof(float)), Table(sizeof(float))
        self.labels, self.weights = Table(sizeof(uint8_t)), Table(sizeof(float))

    cdef inline Py_ssize_t event_bytes(self) noexcept:
        # A column takes three floats: its two scores, and its error while a tree grows.
        return sizeof(float) * (self.n_fields + 3 * self.columns + 2)

    cdef inline Py_ssize_t capacity(self) noexcept:
        return max(min(self.most_events, self.most_bytes // self.event_bytes()), 1)

    cdef list tables(self):
        return [*self.value_tables, self.base_scores, self.forest_scores, self.labels, self.weights]

    cdef int reserve(self, Py_ssize_t events) except -1:
        cdef int field
        self.reserved = events
        for table in self.tables():
            (<Table>table).reserve(events)
        for field in range(self.n_fields):
            self.values[field] = <float*>(<Table>self.value_tables[field]).data
        return 0

    cdef int widen(self, int n_fields, int columns) except -1:
        """Makes room for more fields or classes, at the cost of the oldest events if need be."""
        if n_fields == self.n_fields and columns == self.columns:
            return 0
        cdef int old_fields = self.n_fields, old_columns = self.columns, field
        self.n_fields, self.columns = n_fields, columns
        self.keep_newest(min(self.size, self.capacity()))
        if columns != old_columns:
            self.base_scores = with_more_classes(self.base_scores, self.size, columns, LATER_CLASS)
            self.forest_scores = with_more_classes(self.forest_scores, self.size, columns, 0)
        self.value_tables += [Table(sizeof(float)) for _ in range(old_fields, n_fields)]
        self.reserve(self.size)
        for field in range(old_fields, n_fields):
            self.blank(field)
        return 0

    cdef int keep_newest(self, Py_ssize_t count) except -1:
        """Also puts the oldest first. Call `reserve` afterwards, since the tables move."""
        cdef Table table
        if count == self.size and self.next % max(count, 1) == 0:
            self.next = count % self.capacity()
            return 0
        kept = []
        for table in self.tables():
            rows, oldest = table.dump(self.size), self.next * table.row_size
            in_order = memoryview(b"".join([rows[oldest:], rows[:oldest]]))
            table = Table(table.row_size)
            table.restore(in_order[(self.size - count) * table.row_size:])
            kept.append(table)
        *self.value_tables, self.base_scores, self.forest_scores, self.labels, self.weights = kept
        self.size, self.next = count, count % self.capacity()
        return 0

    cdef void blank(self, int field) noexcept:
        """Makes the field missing in every event."""
        cdef Py_ssize_t row
        for row in range(self.size):
            self.values[field][row] = NAN

    cdef int add(self, const float* values, const double* base_scores, const float* forest_scores,
                 int label, double weight) except -1:
        cdef Py_ssize_t row = self.next
        cdef int i
        if row >= self.reserved:
            self.reserve(min(row + row // 8 + 64, self.capacity()))
        for i in range(self.n_fields):
            self.values[i][row] = values[i]
        for i in range(self.columns):
            (<float*>self.base_scores.data)[row * self.columns + i] = base_scores[i]
            (<float*>self.forest_scores.data)[row * self.columns + i] = forest_scores[i]
        self.set_label(row, label, weight)
        self.size, self.next = max(self.size, row + 1), (row + 1) % self.capacity()
        return 0

    cdef inline Py_ssize_t age(self, Py_ssize_t row) noexcept:
        """1 for the newest event, and `size` for the oldest."""
        return self.next - row if row < self.next else self.next - row + self.size

    cdef inline int label(self, Py_ssize_t row) noexcept:
        return (<uint8_t*>self.labels.data)[row]

    cdef inline float weight(self, Py_ssize_t row) noexcept:
        return (<float*>self.weights.data)[row]

    cdef inline void set_label(self, Py_ssize_t row, int label, double weight) noexcept:
        (<uint8_t*>self.labels.data)[row] = label
        (<float*>self.weights.data)[row] = weight

    cdef Py_ssize_t find(self, const float* values, int label) noexcept:
        """The row of the newest event with these values and this label, or −1."""
        cdef Py_ssize_t row = self.next, _
        cdef int field
        for _ in range(self.size):
            row = (row or self.size) - 1
            if self.label(row) != label:
                continue
            for field in range(self.n_fields):
                # Bits are compared, since NaN does not equal itself.
                if memcmp(self.values[field] + row, values + field, sizeof(float)):
                    break
            else:
                return row
        return -1

    def dump(self):
        return {
            "values": [(<Table>table).dump(self.size) for table in self.value_tables],
            "base_scores": self.base_scores.dump(self.size),
            "forest_scores": self.forest_scores.dump(self.size),
            "labels": self.labels.dump(self.size),
            "weights": self.weights.dump(self.size),
            "next": self.next,
        }

    def restore(self, dict saved, int classes):
        """The window must be empty, and as wide as the model's classes need."""
        cdef Py_ssize_t row
        if len(saved["values"]) > MAX_FIELDS:
            raise ValueError("the trees' window has too many fields")
        self.widen(len(saved["values"]), self.columns)
        self.lacks_forest_scores = saved["forest_scores"] is None  # as a merge leaves it
        forest_scores = saved["forest_scores"] or bytes(len(saved["base_scores"]))
        parts = *saved["values"], saved["base_scores"], forest_scores, saved["labels"]
        sizes = {
            (<Table>table).restore(part)
            for table, part in zip(self.tables(), [*parts, saved["weights"]])
        }
        self.size, self.next = min(sizes), saved["next"]
        self.reserve(self.size)
        if len(sizes) > 1 or self.size > self.capacity() or self.next >= self.capacity():
            raise ValueError("the trees' window does not match its size")
        if self.size < self.capacity() and self.next != self.size:
            raise ValueError("the trees' window has a gap")
        for table in self.base_scores, self.forest_scores, self.weights:
            check_floats(table, self.size)
        for row in range(self.size):
            if self.label(row) >= classes or self.weight(row) < 0:
                raise ValueError("an event in the trees' window has no class or no weight")


cdef int check_floats(Table table, Py_ssize_t rows) except -1:
    cdef Py_ssize_t i
    for i in range(rows * table.row_size // <Py_ssize_t>sizeof(float)):
        if not fabsf((<float*>table.data)[i]) < 1e30:
            raise ValueError("the trees hold a number that is out of range")
    return 0


cdef Table with_more_classes(Table scores, Py_ssize_t rows, int columns, float behind):
    """A wider copy. A new class scores the row's best + `behind`, or 0 if `behind` is 0.

    Two classes share one column s, which splits into −s/2 and s/2 beside a third.
    """
    cdef Table wider = Table(columns * sizeof(float))
    cdef int column, old_columns = scores.row_size // sizeof(float)
    cdef const float* old
    cdef float* new
    cdef float top
    cdef Py_ssize_t row
    wider.reserve(rows)
    for row in range(rows):
        old, new = <float*>scores.data + row * old_columns, <float*>wider.data + row * columns
        if old_columns == 1:
            new[0], new[1], top = -old[0] / 2, old[0] / 2, fabsf(old[0]) / 2
        else:
            top = old[0]
            for column in range(old_columns):
                new[column], top = old[column], max(top, old[column])
        if behind:
            for column in range(max(old_columns, 2), columns):
                new[column] = top + behind
    return wider
