# The member that is a perceptron with a soft threshold: logistic regression.

cimport cython
from libc.math cimport fabs
from libc.string cimport memset

from stream_perceptron._core.features.vector cimport BAND, BIAS, NUMBER, TOKEN, Entry
from stream_perceptron._core.table cimport Table

from .blocks cimport BLOCK, padded
from .formulas cimport NO_COLUMN, best
from .softmax cimport Errors, find_errors

from .declared import MEAN, ByFeature, Positive, Setting, Share

cdef enum:
    ENTRY_KINDS = 16


cdef struct CellToMove:
    double* weight  # NULL if the cell is not to be written
    double* variance  # as a share of the prior's
    double sigma_x


@cython.final
cdef class Logistic(Member):
    """A Newton step on the log loss, under a diagonal Gaussian belief about the weights.

    Each weight has a variance Σᵢ, as in AROW. With g = y − p and h = p (1 − p):

        w += g Σx̂ / (1 + h x̂ᵀΣx̂),    1/Σᵢ += h x̂ᵢ²

    Spiegelhalter and Lauritzen 1990 give the update, and Chapelle and Li 2011 its diagonal form.
    """

    kind = "logistic"
    settings = {
        # The Σᵢ that a weight starts from.
        "number_variance": Setting(1.0, Positive),
        "category_variance": Setting(0.2, Positive),
        "token_variance": Setting(1.0, Positive),
        "band_variance": Setting(0.05, Positive),
        "bias_variance": Setting(4.0, Positive),
        "most_precision": Setting(2000.0, Positive),  # that 1/Σᵢ gains, so that no weight freezes
        "least_error": Setting(0.005, Share),  # a smaller g is not worth an update
        "caution": Setting(0.1, Share),  # shortens the step after a surprise: see `find_errors`
    }
    state = {"cells": ByFeature(MEAN)}

    cdef Table places
    cdef double[ENTRY_KINDS] priors  # the variance that a weight starts from, by kind of entry
    cdef double[ENTRY_KINDS] least_variances
    cdef double least_error, caution

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1:
        for kind in range(ENTRY_KINDS):
            self.priors[kind] = spec["category_variance"]
        self.priors[<int>NUMBER] = spec["number_variance"]
        self.priors[<int>TOKEN] = spec["token_variance"]
        self.priors[<int>BAND] = spec["band_variance"]
        self.priors[<int>BIAS] = spec["bias_variance"]
        for kind in range(ENTRY_KINDS):
            self.least_variances[kind] = 1 / (1 + self.priors[kind] * spec["most_precision"])
        self.least_error, self.caution = spec["least_error"], spec["caution"]
        self.cells, self.places = Cells(memory, True, False), Table(sizeof(CellToMove))
        self.is_linear = True
        return 0

    cdef int score(self) except -1:
        self.features.add_bands()
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i, start = 0, size = self.features.vector.size
        memset(self.scores, 0, padded(self.columns) * sizeof(double))
        if self.features.has_unseen:
            for i in range(size):
                if entries[i].row >= self.features.rows:  # an unseen feature has no cells
                    self.cells.add_products(entries + start, i - start, 0, self.scores)
                    start = i + 1
        self.cells.add_products(entries + start, size - start, 0, self.scores)
        return best(self.scores, self.columns, NO_COLUMN)

    cdef int learn(self, int label, double importance) except -1:
        return self.step(self.scores, label, importance)

    cdef int correct(self, int old, int label, double importance) except -1:
        cdef bint moved = self.step(self.scores_then, old, -importance)
        return self.step(self.scores, label, importance) or moved

    cdef int step(self, const double* scores, int label, double importance) except -1:
        """With a negative importance, this takes back the step that the scores once caused."""
        cdef Errors errors
        cdef int k
        cdef double g, h
        find_errors(
            scores, self.columns, label, self.least_error, self.caution, self.scratch, &errors
        )
        if errors.size == 0:
            return False
        self.places.reserve(self.features.vector.size)
        self.cells.note_touched(self.features.vector.entries, self.features.vector.size)
        if self.columns == 1:
            g, h = errors.gradients[0] * importance, errors.curvatures[0] * fabs(importance)
            self.move_for_two(g, h)
            return True
        cdef bint is_pair = concerns_first_two(&errors, self.cells.memory)
        if is_pair:
            # The first two classes move by opposite amounts, so that they can go on sharing a
            # cell although a few stray classes have come.
            g = (self.scratch[0] - self.scratch[1] + (1 if label else -1)) / 2
            self.move(0, True, -g * importance, errors.curvatures[0] * fabs(importance))
            self.move(1, True, g * importance, errors.curvatures[0] * fabs(importance))
        for k in range(errors.size):
            if not (is_pair and errors.columns[k] <= 1):
                g, h = errors.gradients[k] * importance, errors.curvatures[k] * fabs(importance)
                self.move(errors.columns[k], False, g, h)
        return True

    cdef void move_for_two(self, double g, double h) noexcept:
        """As `move`, where every row is one cell of a weight and its variance."""
        cdef const Entry* x = self.features.vector.entries
        cdef Py_ssize_t i, size = self.features.vector.size
        cdef double* cells = self.cells.shared_cell(0)
        cdef double* sigma_x = <double*>self.places.data
        cdef double* cell
        cdef double x_sigma_x = 0
        for i in range(size):
            cell = cells + 2 * <Py_ssize_t>x[i].row
            sigma_x[i] = self.priors[<int>x[i].kind] * cell[1] * x[i].value
            x_sigma_x += sigma_x[i] * x[i].value
        g /= 1 + h * fabs(x_sigma_x)
        for i in range(size):
            cell = cells + 2 * <Py_ssize_t>x[i].row
            cell[1] = self.shrunk(cell[1], h * sigma_x[i], x + i)
            cell[0] += g * sigma_x[i]

    cdef inline double shrunk(self, double variance, double h_sigma_x, const Entry* x) noexcept:
        return max(variance / (1 + h_sigma_x * x.value), self.least_variances[<int>x.kind])

    cdef int move(self, int column, bint is_mirrored, double g, double h) except -1:
        cdef const Entry* x = self.features.vector.entries
        cdef Py_ssize_t i, size = self.features.vector.size
        cdef CellToMove* places = <CellToMove*>self.places.data
        cdef Cells cells = self.cells
        cdef double x_sigma_x = 0, variance
        cdef double* cell
        for i in range(size):
            if is_mirrored and cells.own_row(x[i].row) == NULL:
                cell = cells.shared_cell(x[i].row)
                places[i].weight = NULL if column == 0 else cell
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
                variance = self.shrunk(places[i].variance[0], h * places[i].sigma_x, x + i)
                places[i].variance[0] = variance
        return 0

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        cdef double[2] cell = [0, 0]
        if row < self.features.rows:
            self.cells.read(row, column, cell)
        return cell[0]


cdef inline bint concerns_first_two(const Errors* errors, Memory memory) noexcept:
    """Whether every class that is to move, but for the first two, is a stray."""
    cdef int k
    for k in range(errors.size):
        if errors.columns[k] > 1 and not memory.is_stray(errors.columns[k]):
            return False
    return True
