"""The member that is a perceptron with a soft threshold: logistic regression."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t
from libc.string cimport memset

from stream_perceptron._core.features.vector cimport BAND, BIAS, NUMBER, TOKEN, Entry
from stream_perceptron._core.features.vectorizer cimport Vectorizer
from stream_perceptron._core.learning.blocks cimport BLOCK, padded
from stream_perceptron._core.learning.cells cimport Cells
from stream_perceptron._core.learning.memory cimport Memory
from stream_perceptron._core.learning.softmax cimport Errors, find_errors
from stream_perceptron._core.table cimport Table

from .member cimport NO_COLUMN, Member, best

from stream_perceptron._core.learning import layout, specs

cdef enum:
    KINDS = 16


cdef struct Place:
    double* weight  # NULL if it is not to be written
    double* variance  # as a share of the prior's
    double sigma_x


@cython.final
cdef class Logistic(Member):
    """Each weight has a variance, as in AROW, and the loss is the log loss.

    With g its gradient and h its curvature:  w += g Σx̂ / (1 + h x̂ᵀΣx̂),  1/Σᵢ += h x̂ᵢ².
    That is a Newton step under a diagonal Gaussian belief about the weights.
    """

    cdef readonly Cells cells
    cdef Table places
    cdef double[KINDS] priors  # the variance that a weight starts from, by kind of entry
    cdef double[KINDS] least_variances
    cdef double least_error, caution

    def __init__(self, dict spec, Vectorizer features not None, memory, settings):
        spec = layout.checked(spec, specs.Logistic)
        self.name, self.features, self.is_linear = spec["name"], features, True
        for kind in range(KINDS):
            self.priors[kind] = spec["category_variance"]
        self.priors[<int>NUMBER] = spec["number_variance"]
        self.priors[<int>TOKEN] = spec["token_variance"]
        self.priors[<int>BAND] = spec["band_variance"]
        self.priors[<int>BIAS] = spec["bias_variance"]
        for kind in range(KINDS):
            self.least_variances[kind] = 1 / (1 + self.priors[kind] * spec["most_precision"])
        self.least_error, self.caution = spec["least_error"], spec["caution"]
        self.cells, self.places = Cells(memory, True, False), Table(sizeof(Place))
        self.set_classes(2)

    cdef int score(self) except -1:
        self.features.add_bands()
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i, start = 0, size = self.features.vector.size
        memset(self.scores, 0, padded(self.columns) * sizeof(double))
        for i in range(size if self.features.has_unseen else 0):
            if entries[i].row >= self.features.rows:
                self.cells.add_products(entries + start, i - start, 0, self.scores)
                start = i + 1
        self.cells.add_products(entries + start, size - start, 0, self.scores)
        return best(self.scores, self.columns, NO_COLUMN)

    cdef int learn(self, int label, double importance) except -1:
        cdef Errors errors
        cdef int k
        cdef double g, h
        find_errors(
            self.scores, self.columns, label, self.least_error, self.caution, self.scratch, &errors
        )
        if errors.size == 0:
            return False
        self.places.reserve(self.features.vector.size)
        cdef bint is_pair = self.columns > 1 and concerns_first_two(&errors, self.cells.memory)
        if is_pair:
            # By opposite amounts, so that a few stray classes leave the shared cells shared.
            g = (self.scratch[0] - self.scratch[1] + (1 if label else -1)) / 2
            self.move(0, True, -g * importance, errors.curvatures[0] * importance)
            self.move(1, True, g * importance, errors.curvatures[0] * importance)
        for k in range(errors.size):
            if not (is_pair and errors.columns[k] <= 1):
                g, h = errors.gradients[k] * importance, errors.curvatures[k] * importance
                self.move(errors.columns[k], False, g, h)
        self.cells.note_touched(self.features.vector.entries, self.features.vector.size)
        return True

    cdef int move(self, int column, bint is_mirrored, double g, double h) except -1:
        cdef const Entry* x = self.features.vector.entries
        cdef Py_ssize_t i, size = self.features.vector.size
        cdef Place* places = <Place*>self.places.data
        cdef Cells cells = self.cells
        cdef double x_sigma_x = 0, variance
        cdef double* cell
        for i in range(size):
            if cells.columns == 1 or (is_mirrored and cells.own_row(x[i].row) == NULL):
                cell = cells.shared_cell(x[i].row)
                places[i].weight = NULL if is_mirrored and column == 0 else cell
                places[i].variance = cell + 1
            else:
                cell = cells.own_cell(x[i].row, column) if x[i].value else NULL
                places[i].weight = cell
                if cell == NULL:
                    continue
                places[i].variance = cell + BLOCK
            places[i].sigma_x = self.priors[<int>x[i].kind] * places[i].variance[0] * x[i].value
            x_sigma_x += places[i].sigma_x * x[i].value
        g /= 1 + h * fabs(x_sigma_x)
        for i in range(size):
            if places[i].weight != NULL:
                places[i].weight[0] += g * places[i].sigma_x
                variance = places[i].variance[0] / (1 + h * places[i].sigma_x * x[i].value)
                places[i].variance[0] = max(variance, self.least_variances[<int>x[i].kind])
        return 0

    cdef int open_rows(self, const int32_t* rows, Py_ssize_t count) except -1:
        cdef Py_ssize_t i
        self.cells.grow(self.features.rows)
        for i in range(count):
            self.cells.clear_row(rows[i])
        return 0

    cdef int set_classes(self, int classes) except -1:
        self.cells.set_classes(classes)
        return Member.set_classes(self, classes)

    cdef int reset(self) except -1:
        self.cells.clear()
        return 0

    cdef Py_ssize_t row_bytes(self) noexcept:
        return self.cells.row_bytes()

    cdef Cells table(self):
        return self.cells

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        cdef double[2] cell = [0, 0]
        if row < self.features.rows:
            self.cells.read(row, column, cell)
        return cell[0]

    cdef dict dump(self):
        return {"cells": self.cells.dump()}

    cdef int restore(self, dict saved, int classes) except -1:
        saved = layout.checked(saved, layout.Logistic)
        self.cells.resize(self.features.rows, classes)
        if saved["cells"] is not None:
            self.cells.restore(saved["cells"])
        return self.set_classes(classes)


cdef inline bint concerns_first_two(const Errors* errors, Memory memory) noexcept:
    cdef int k
    for k in range(errors.size):
        if errors.columns[k] > 1 and not memory.is_stray(errors.columns[k]):
            return False
    return True
