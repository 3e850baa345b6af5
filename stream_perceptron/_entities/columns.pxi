# Which fields and classes the rows have room for, and where.

cimport cython

cdef enum:
    MAX_COLUMNS = 8  # for numbers, and as many for categories
    CLASS_COLUMNS = 4
    NO_LABEL = 0  # as the code of a class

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

    cdef ClassPast* find_class(self, double* row, int64_t code) noexcept:
        cdef int column
        for column in range(self.class_count):
            if self.class_past(row, column).code == code:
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
cdef class KnownClass:
    cdef object label
    cdef int64_t code, count
    cdef list names  # of its features, for each entity field


@cython.final
cdef class LabelCounts:
    """The classes of all entities together.

    Rows and traces name a class by a hash, its code, on which a group's workers agree whichever
    class each of them met first.
    """

    cdef list entities, spans
    cdef dict by_key, by_code  # each KnownClass
    cdef int64_t total

    def __cinit__(self, list entities, list spans, saved):
        self.entities, self.spans, self.by_key, self.by_code = entities, spans, {}, {}
        for label, count in saved:
            self.add(self.class_of(label), count)

    cdef KnownClass class_of(self, label):
        """Makes a new class known."""
        key = label if label in self.by_key else class_key(label)  # most are their own keys
        cdef KnownClass known = self.by_key.get(key)
        if known is None:
            known = KnownClass()
            known.label = label.item() if hasattr(label, "item") else label
            name = class_name(label).strip()
            known.names = [class_names(entity, name, self.spans) for entity in self.entities]
            known.code = class_code(key)
            self.by_key[key] = self.by_code[known.code] = known
        return known

    cdef void add(self, KnownClass known, int64_t count) noexcept:
        """After a takeover in a group, a correction may take back a label that was not counted."""
        count = max(count, -known.count)
        known.count += count
        self.total += count

    cdef list feature_names(self, int64_t code, int entity):
        """None for the commonest class, since the shares of the others say as much."""
        cdef KnownClass known = self.by_code.get(code)
        if known is None or known.count > COMMON_CLASS * self.total:
            return None
        return known.names[entity]

    cdef list dump(self):
        return [((<KnownClass>k).label, (<KnownClass>k).count) for k in self.by_key.values()]


cdef int64_t class_code(key) except -1:
    """Above NO_LABEL. True, 1 and 1.0 are one class."""
    is_whole = isinstance(key, numbers.Real) and key % 1 == 0
    return 1 + (hash_of(str(int(key) if is_whole else key), 0) >> 2)
