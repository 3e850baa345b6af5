# Which fields and classes the rows have room for, and where.

cimport cython

cdef enum:
    MAX_COLUMNS = 8  # for numbers, and as many for categories
    CLASS_COLUMNS = 4

cdef double COMMON_CLASS = 0.75  # a class with over this share of all labels gets no features


@cython.final
cdef class Column:
    """Where the rows keep one field, and the names of its features for each entity field."""

    cdef Py_ssize_t start
    cdef list names

    def __cinit__(self, Py_ssize_t start, list names):
        self.start, self.names = start, names


@cython.final
cdef class Columns:
    cdef list entities  # the fields
    cdef double recent_span
    cdef list in_order  # (kind, field)
    cdef dict numbers, categories  # the Column of each field
    cdef Py_ssize_t[CLASS_COLUMNS] class_starts  # each row gives these to classes of its own
    cdef int class_count

    def __cinit__(self, list entities, double recent_span):
        self.entities, self.recent_span = entities, recent_span
        self.in_order, self.numbers, self.categories = [], {}, {}

    cdef int add(self, str kind, str field, Py_ssize_t start) except -1:
        if kind == "number":
            names = [number_names(entity, field, self.recent_span) for entity in self.entities]
            self.numbers[field] = Column(start, names)
        elif kind == "category":
            names = [category_name(entity, field) for entity in self.entities]
            self.categories[field] = Column(start, names)
        elif self.class_count < CLASS_COLUMNS:
            self.class_starts[self.class_count] = start
            self.class_count += 1
        else:
            raise ValueError("the entities have too many columns for classes")
        self.in_order.append((kind, field))
        return 0

    cdef inline ClassPast* class_past(self, double* row, int column) noexcept:
        return <ClassPast*>(row + self.class_starts[column])

    cdef ClassPast* find_class(self, double* row, int64_t index) noexcept:
        cdef int column
        for column in range(self.class_count):
            if self.class_past(row, column).number == index + 1:
                return self.class_past(row, column)
        return NULL

    cdef ClassPast* rarest_class(self, double* row, int span) noexcept:
        cdef ClassPast* rarest = self.class_past(row, 0)
        cdef int column
        for column in range(1, self.class_count):
            if self.class_past(row, column).sums[span] < rarest.sums[span]:
                rarest = self.class_past(row, column)
        return rarest


@cython.final
cdef class LabelCounts:
    """The classes of all entities together, in the order in which they came."""

    cdef list entities, spans
    cdef list labels, counts
    cdef list names  # of each class's features, for each entity field
    cdef dict indexes  # by class_key
    cdef int64_t total

    def __cinit__(self, list entities, list spans, saved):
        self.entities, self.spans = entities, spans
        self.labels, self.counts, self.names, self.indexes = [], [], [], {}
        for label, count in saved:
            self.add(self.index_of(label), count)

    cdef Py_ssize_t index_of(self, label) except -1:
        """A new label gets the next index."""
        key = label if label in self.indexes else class_key(label)  # most are their own keys
        if key not in self.indexes:
            self.indexes[key] = len(self.labels)
            self.labels.append(label.item() if hasattr(label, "item") else label)
            self.counts.append(0)
            name = class_name(label).strip()
            self.names.append([class_names(entity, name, self.spans) for entity in self.entities])
        return self.indexes[key]

    cdef int add(self, Py_ssize_t index, int64_t count) except -1:
        """After a takeover in a group, a correction may take back a label that was not counted."""
        count = max(count, -<int64_t>self.counts[index])
        self.counts[index] += count
        self.total += count
        return 0

    cdef bint has_features(self, Py_ssize_t index) except -1:
        """The commonest class needs none, since the shares of the others say as much."""
        return 0 <= index < len(self.labels) and self.counts[index] <= COMMON_CLASS * self.total
