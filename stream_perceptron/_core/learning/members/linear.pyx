"""The member that is a perceptron: one rule over the named features."""

cimport cython
from libc.stdint cimport int32_t

from stream_perceptron._core.features.vector cimport BIAS_ROW, Entry
from stream_perceptron._core.features.vectorizer cimport Vectorizer
from stream_perceptron._core.features.vocabulary cimport mix
from stream_perceptron._core.learning.cells cimport Cells
from stream_perceptron._core.learning.memory cimport Memory

from stream_perceptron._core.learning import layout, specs


@cython.final
cdef class Linear(Member):
    def __init__(self, dict spec not None, Vectorizer features not None, Memory memory, settings):
        spec = layout.checked(spec, specs.Linear)
        self.name, self.features = spec["name"], features
        self.weights = Weights(memory, spec["rule"], spec["setting"], spec["averaged"])
        self.is_linear, self.with_bands = True, spec["bands"]
        self.starts_uniform, self.seed = settings.uniform, settings.seed % 2**64
        self.has_bias = settings.fit_bias
        self.set_classes(2)

    cdef Py_ssize_t size(self) noexcept:
        """How many of the vector's entries it sees."""
        return self.features.vector.size if self.with_bands else self.features.vector.linear

    cdef int score(self) except -1:
        if self.with_bands:
            self.features.add_bands()
        self.weights.clear_scores()
        if self.features.has_unseen:
            add_around_unseen(self)
        else:
            self.weights.add(self.features.vector.entries, self.size())
        return self.weights.finish_scores()

    cdef int learn(self, int label, double importance) except -1:
        return self.weights.learn(self.features.vector.entries, self.size(), label, importance)

    cdef int open_rows(self, const int32_t* rows, Py_ssize_t count) except -1:
        cdef Py_ssize_t i
        self.weights.cells.grow(self.features.rows)
        for i in range(count):
            self.weights.cells.clear_row(rows[i])
            if self.starts_uniform:
                start_uniform(self, rows[i])
        return 0

    cdef int start_at(self, Py_ssize_t row, double weight) except -1:
        """Sets a starting weight. With more than two classes the first two share it."""
        cdef double[3] negative = self.weights.cells.blank, positive = self.weights.cells.blank
        if self.columns == 1:
            positive[0] = weight
            return self.weights.cells.write(row, 0, positive)
        negative[0], positive[0] = -weight / 2, weight / 2
        return self.weights.cells.write_rivals(row, 1, positive, 0, negative)

    cdef int set_classes(self, int classes) except -1:
        self.weights.set_classes(classes)
        self.columns, self.scores = self.weights.cells.columns, self.weights.scores
        return 0

    cdef int reset(self) except -1:
        self.weights.reset()
        return 0

    cdef Py_ssize_t row_bytes(self) noexcept:
        return self.weights.cells.row_bytes()

    cdef Cells table(self):
        return self.weights.cells

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        if row < self.features.rows:
            return self.weights.weight(row, column)
        return uniform_weight(self, row, column) if self.starts_uniform else 0

    cdef dict dump(self):
        return self.weights.dump()

    cdef int restore(self, dict saved, int classes) except -1:
        self.weights.restore(saved, classes, self.features.rows)
        return self.set_classes(classes)


cdef void add_around_unseen(Linear self) noexcept:
    """An unseen feature has no cells. It counts with the weights that it would start from."""
    cdef const Entry* entries = self.features.vector.entries
    cdef Py_ssize_t i, start = 0, size = self.size()
    cdef int column
    for i in range(size):
        if entries[i].row >= self.features.rows:
            self.weights.add(entries + start, i - start)
            start = i + 1
            for column in range(self.columns if self.starts_uniform else 0):
                self.weights.current[column] += (
                    uniform_weight(self, entries[i].row, column) * entries[i].value
                )
    self.weights.add(entries + start, size - start)


cdef double uniform_weight(Linear self, Py_ssize_t row, int column) noexcept:
    """In [−1, 1), and decided by the seed, the name and the column alone."""
    cdef uint64_t bits = self.features.hash_row(row, mix(mix(self.seed + 1) + column))
    return (bits >> 11) / 4503599627370496.0 - 1


cdef int start_uniform(Linear self, Py_ssize_t row) except -1:
    cdef double[3] cell = self.weights.cells.blank
    cdef int column
    if self.features.is_vacant(row) or (row == BIAS_ROW and not self.has_bias):
        return 0
    for column in range(self.columns):
        cell[0] = uniform_weight(self, row, column)
        self.weights.cells.write(row, column, cell)
    return 0
