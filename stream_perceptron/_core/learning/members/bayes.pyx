"""The member that counts: naive Bayes over tokens, categories and bands."""

cimport cython
from libc.math cimport log, sqrt
from libc.stdint cimport int32_t

from stream_perceptron._core.features.vector cimport BIAS, NUMBER, Entry
from stream_perceptron._core.features.vectorizer cimport Vectorizer
from stream_perceptron._core.learning.blocks cimport BLOCK, block_at, count, padded
from stream_perceptron._core.learning.cells cimport Cells
from stream_perceptron._core.table cimport Table

from .member cimport NO_COLUMN, Member, best

from stream_perceptron._core.learning import layout, specs

cdef enum:
    FACTORS = 16  # so many are multiplied for each logarithm, and cannot overflow
    STALE = -1


@cython.final
cdef class Bayes(Member):
    """A class's score is Σ log((count + α) / (its total + α × features)) / √(features present).

    Features are never independent, and the root keeps a long text from being sure for that reason.
    """

    cdef readonly Cells cells
    cdef Table totals, log_totals, products
    cdef Py_ssize_t vocabulary  # about the number of features
    cdef double per_alpha, grand_total
    cdef double usual_present  # the recent number of counted features in an event
    cdef Py_ssize_t present

    def __init__(self, dict spec, Vectorizer features not None, memory, settings):
        spec = layout.checked(spec, specs.Bayes)
        self.name, self.features, self.is_linear = spec["name"], features, True
        self.per_alpha = 1 / spec["smoothing"]
        self.cells = Cells(memory, False, False, False)
        self.totals, self.products = Table(sizeof(double)), Table(sizeof(double))
        self.log_totals = Table(sizeof(double))
        self.set_classes(2)

    cdef int score(self) except -1:
        self.features.add_bands()
        cdef const Entry* entries = self.features.vector.entries
        cdef double* products = <double*>self.products.data
        cdef Py_ssize_t i, present = 0
        cdef int column
        for column in range(self.columns):
            self.scores[column] = 0
        for column in range(padded(self.cells.columns)):
            products[column] = 1
        for i in range(self.features.vector.size):
            if is_counted(entries + i) and entries[i].row < self.features.rows:
                self.multiply(entries[i].row, products)
                present += 1
                if present % FACTORS == 0:
                    self.add_logarithms(products)
        if present % FACTORS:
            self.add_logarithms(products)
        cdef double per_root = 1 / sqrt(max(present, 1))
        for column in range(self.columns):
            self.scores[column] -= present * self.log_total(column)
            self.scores[column] *= per_root
        self.present = present
        return best(self.scores, self.columns, NO_COLUMN)

    cdef inline void multiply(self, Py_ssize_t row, double* products) noexcept:
        cdef double* own = self.cells.own_row(row)
        cdef double* block
        cdef double per_alpha = self.per_alpha
        cdef Py_ssize_t place, k
        if own == NULL:
            for k in range(2):
                products[k] *= 1 + self.cells.shared_cell(row)[k] * per_alpha
        for place in range(count(own)):
            block = block_at(own, 1 + BLOCK, place)
            for k in range(BLOCK):
                products[<Py_ssize_t>block[0] + k] *= 1 + block[1 + k] * per_alpha

    cdef inline void add_logarithms(self, double* products) noexcept:
        cdef int column
        if self.columns == 1:
            products[0], products[1] = products[1] / products[0], 1
        for column in range(self.columns):
            if products[column] != 1:
                self.scores[column] += log(products[column])
                products[column] = 1

    cdef inline double log_total(self, int column) noexcept:
        cdef double* logs = <double*>self.log_totals.data
        return logs[1] - logs[0] if self.columns == 1 else logs[column]

    cdef inline void take_total(self, int index) noexcept:
        cdef double total = (<double*>self.totals.data)[index]
        (<double*>self.log_totals.data)[index] = log(total * self.per_alpha + self.vocabulary)

    cdef void take_totals(self) noexcept:
        cdef int index
        self.vocabulary = rounded(self.features.rows)
        for index in range(self.cells.columns):
            self.take_total(index)
        self.grand_total = STALE

    cdef double log_likelihood(self, Py_ssize_t row, int column) noexcept:
        cdef double n, other = 0
        self.cells.read(row, 1 if self.columns == 1 else column, &n)
        if self.columns == 1:
            self.cells.read(row, 0, &other)
        return log((1 + n * self.per_alpha) / (1 + other * self.per_alpha)) - self.log_total(column)

    cdef int learn(self, int label, double importance) except -1:
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i, counted = 0, size = self.features.vector.size
        cdef double* cell
        for i in range(size):
            if not is_counted(entries + i):
                continue
            if label <= 1 and self.cells.own_row(entries[i].row) == NULL:
                cell = self.cells.shared_cell(entries[i].row) + label
            else:
                cell = self.cells.own_cell(entries[i].row, label)
            if cell != NULL:
                cell[0] += importance
                counted += 1
        (<double*>self.totals.data)[label] += counted * importance
        self.take_total(label)
        self.grand_total = STALE
        self.usual_present += (counted - self.usual_present) * (0.01 if self.usual_present else 1)
        self.cells.note_touched(entries, size)
        return counted > 0

    cdef int open_rows(self, const int32_t* rows, Py_ssize_t n_rows) except -1:
        cdef double* totals = <double*>self.totals.data
        cdef Py_ssize_t i, old_rows = self.cells.rows
        cdef int column
        cdef double forgotten
        self.cells.grow(self.features.rows)
        for i in range(n_rows):
            for column in range(self.cells.columns if rows[i] < old_rows else 0):
                self.cells.read(rows[i], column, &forgotten)
                totals[column] = max(totals[column] - forgotten, 0)
            self.cells.clear_row(rows[i])
        if self.cells.rows - old_rows < n_rows or rounded(self.features.rows) != self.vocabulary:
            self.take_totals()
        return 0

    cdef int set_classes(self, int classes) except -1:
        self.cells.set_classes(classes)
        self.totals.reserve(classes)
        self.log_totals.reserve(classes)
        self.take_totals()
        self.products.reserve(padded(classes))
        return Member.set_classes(self, classes)

    cdef int reset(self) except -1:
        cdef int column
        self.cells.clear()
        for column in range(self.cells.columns):
            (<double*>self.totals.data)[column] = 0
        self.take_totals()
        return 0

    cdef Py_ssize_t row_bytes(self) noexcept:
        return self.cells.row_bytes()

    cdef Cells table(self):
        return self.cells

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        """In an event of the usual length. A feature that was never counted has none."""
        if row >= self.features.rows:
            return 0
        cdef double* shared = self.cells.shared_cell(row)
        if self.cells.own_row(row) == NULL and shared[0] == shared[1] == 0:
            return 0
        return self.against_usual(row, column) / sqrt(max(self.usual_present, 1))

    cdef double against_usual(self, Py_ssize_t row, int column) noexcept:
        """Less a part that is the same for all classes, so that 0 says nothing for or against."""
        cdef double* own = self.cells.own_row(row)
        cdef double* shared = self.cells.shared_cell(row)
        cdef double n = shared[0] + shared[1]
        cdef Py_ssize_t k
        if self.columns == 1:
            return self.log_likelihood(row, column)
        for k in range(count(own) * BLOCK):
            n += block_at(own, 1 + BLOCK, k // BLOCK)[1 + k % BLOCK]
        if self.grand_total == STALE:
            self.grand_total = 0
            for k in range(self.columns):
                self.grand_total += (<double*>self.totals.data)[k]
        return self.log_likelihood(row, column) - log(
            (self.columns + n * self.per_alpha)
            / (self.columns * self.vocabulary + self.grand_total * self.per_alpha)
        )

    cdef int explain(self, int column, double* effects) except -1:
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i
        for i in range(self.features.vector.size):
            if is_counted(entries + i) and entries[i].row < self.features.rows:
                effects[i] += self.against_usual(entries[i].row, column) / sqrt(self.present)
        return 0

    cdef dict dump(self):
        return {
            "cells": self.cells.dump(),
            "totals": [(<double*>self.totals.data)[i] for i in range(self.cells.columns)],
            "usual_present": self.usual_present,
        }

    cdef int restore(self, dict saved, int classes) except -1:
        saved = layout.checked(saved, layout.Bayes)
        if len(saved["totals"]) != classes:
            raise ValueError("the totals do not match the classes")
        self.cells.resize(self.features.rows, classes)
        if saved["cells"] is not None:
            self.cells.restore(saved["cells"])
        self.set_classes(classes)
        for i in range(classes):
            (<double*>self.totals.data)[i] = saved["totals"][i]
        self.usual_present = saved["usual_present"]
        self.take_totals()
        return 0


cdef inline Py_ssize_t rounded(Py_ssize_t number) noexcept:
    """To its first six bits, so that a growing vocabulary seldom changes every class's total."""
    cdef int shift = 0
    while number >> shift >= 64:
        shift += 1
    return number >> shift << shift


cdef inline bint is_counted(const Entry* entry) noexcept:
    return entry.kind != NUMBER and entry.kind != BIAS
