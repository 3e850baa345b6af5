# The member that is a perceptron.

cimport cython

from stream_perceptron._core.features.vector cimport BIAS_ROW, Entry
from stream_perceptron._core.features.vocabulary cimport mix

from typing import Annotated, Literal

from msgspec import Meta

from .declared import ADD, MEAN, ByFeature, Scalar, Setting
from .layout import Count


def linear_spec(name, rule, setting, *, averaged=False, bands=False):
    return Linear.spec(
        name, rule=rule, setting=float(setting), averaged=bool(averaged), bands=bands
    )


@cython.final
cdef class Linear(Member):
    """One of the rules in formulas.pxd, over the named features."""

    kind = "linear"
    settings = {
        "rule": Setting("rosenblatt", Literal["rosenblatt", "reflection", "pa", "arow"]),
        "setting": Setting(1.0, Annotated[float, Meta(gt=0, le=1e12)]),  # η, λ, C or r
        "averaged": Setting(False, bool),
        "bands": Setting(False, bool),
    }
    state = {"steps": Scalar(ADD, Count), "cells": ByFeature(MEAN)}

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1:
        self.weights = Weights(memory, spec["rule"], spec["setting"], spec["averaged"])
        self.cells, self.is_linear, self.with_bands = self.weights.cells, True, spec["bands"]
        self.starts_uniform, self.seed = model_settings.uniform, model_settings.seed % 2**64
        self.has_bias = model_settings.fit_bias
        return 0

    @property
    def steps(self):
        return self.weights.steps

    @steps.setter
    def steps(self, steps):
        self.weights.steps = steps

    cdef Py_ssize_t size(self) noexcept:
        """How many of the vector's entries the rule sees."""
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

    cdef int open_rows(self, const int32_t* rows, Py_ssize_t n_rows) except -1:
        cdef Py_ssize_t i
        self.cells.grow(self.features.rows)
        for i in range(n_rows):
            self.cells.clear_row(rows[i])
            if self.starts_uniform:
                start_uniform(self, rows[i])
        return 0

    def start_at(self, Py_ssize_t row, double weight):
        """Sets a starting weight. With more than two classes the first two share it."""
        cdef double[3] negative = self.cells.blank, positive = self.cells.blank
        if self.columns == 1:
            positive[0] = weight
            self.cells.write(row, 0, positive)
        else:
            negative[0], positive[0] = -weight / 2, weight / 2
            self.cells.write_rivals(row, 1, positive, 0, negative)

    cdef int set_classes(self, int classes) except -1:
        self.weights.set_classes(classes)
        self.columns, self.scores = self.cells.columns, self.weights.scores
        return 0

    cdef int reset(self) except -1:
        self.weights.steps = 0
        return Member.reset(self)

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        if row < self.features.rows:
            return self.weights.weight(row, column)
        return uniform_weight(self, row, column) if self.starts_uniform else 0


cdef void add_around_unseen(Linear self) noexcept:
    """An unseen feature has no cells. It counts with the weights that it would start from."""
    cdef const Entry* entries = self.features.vector.entries
    cdef Py_ssize_t i, start = 0, size = self.size()
    cdef int column
    for i in range(size):
        if entries[i].row >= self.features.rows:
            self.weights.add(entries + start, i - start)
            start = i + 1
            if self.starts_uniform:
                for column in range(self.columns):
                    self.weights.current[column] += (
                        uniform_weight(self, entries[i].row, column) * entries[i].value
                    )
    self.weights.add(entries + start, size - start)


cdef double uniform_weight(Linear self, Py_ssize_t row, int column) noexcept:
    """In [−1, 1), and decided by the seed, the name and the column alone."""
    cdef uint64_t bits = self.features.hash_row(row, mix(mix(self.seed + 1) + column))
    return (bits >> 11) / 4503599627370496.0 - 1


cdef int start_uniform(Linear self, Py_ssize_t row) except -1:
    cdef double[3] cell = self.cells.blank
    cdef int column
    if self.features.is_vacant(row) or (row == BIAS_ROW and not self.has_bias):
        return 0
    for column in range(self.columns):
        cell[0] = uniform_weight(self, row, column)
        self.cells.write(row, column, cell)
    return 0
