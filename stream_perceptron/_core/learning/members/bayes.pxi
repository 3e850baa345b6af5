# The member that counts: naive Bayes over tokens, categories and bands.

cimport cython
from libc.math cimport log, sqrt

from stream_perceptron._core.features.vector cimport BIAS, NUMBER, Entry

from .blocks cimport BLOCK, block_at, count, padded
from .formulas cimport NO_COLUMN, best

from .declared import ADD, MEAN, Between, ByClass, ByFeature, Scalar, Setting

cdef enum:
    FACTORS = 16  # so many ratios share one logarithm; their product cannot overflow


@cython.final
cdef class Bayes(Member):
    """Multinomial naive Bayes (McCallum and Nigam 1998).

    With Nₖᵢ the count of feature i in class k, Nₖ their sum, V the number of features and n the
    number in the event, class k's score is

        Σᵢ log((Nₖᵢ + α) / (Nₖ + αV)) / √n

    Features are never independent, and the root keeps a long text from seeming sure.
    """

    kind = "bayes"
    settings = {"smoothing": Setting(0.05, Between(1e-3, 1e3))}  # α
    state = {"cells": ByFeature(ADD), "totals": ByClass(ADD), "usual_present": Scalar(MEAN)}

    cdef readonly Doubles totals  # Nₖ
    cdef public double usual_present  # the recent mean of n
    cdef Doubles log_totals  # log(Nₖ / α + V)
    cdef Doubles products
    cdef Py_ssize_t vocabulary  # V, rounded
    cdef Py_ssize_t present  # n, in the event last scored
    cdef double per_alpha
    cdef double grand_total  # the sum of `totals`, if `has_grand_total`
    cdef bint has_grand_total

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1:
        self.per_alpha, self.is_linear = 1 / spec["smoothing"], True
        self.cells = Cells(memory, with_variances=False, with_lags=False, is_mirrored=False)
        self.totals, self.log_totals, self.products = Doubles(), Doubles(), Doubles()
        return 0

    cdef int score(self) except -1:
        self.features.add_bands()
        self.present = self.sum_for_two() if self.columns == 1 else self.sum_by_class()
        cdef double per_root = 1 / sqrt(max(self.present, 1))
        cdef int column
        for column in range(self.columns):
            self.scores[column] -= self.present * self.log_total(column)
            self.scores[column] *= per_root
        return best(self.scores, self.columns, NO_COLUMN)

    cdef inline Py_ssize_t sum_for_two(self) noexcept:
        """As `sum_by_class`, for the positive class less the negative."""
        cdef const Entry* entries = self.features.vector.entries
        cdef const double* counts = self.cells.shared_cell(0)
        cdef double negative = 1, positive = 1, total = 0
        cdef size_t present = 0
        cdef Py_ssize_t i
        for i in range(self.features.vector.size):
            if is_counted(entries + i) and entries[i].row < self.features.rows:
                negative *= 1 + counts[2 * <Py_ssize_t>entries[i].row] * self.per_alpha
                positive *= 1 + counts[2 * <Py_ssize_t>entries[i].row + 1] * self.per_alpha
                present += 1
                if present % FACTORS == 0:
                    total += log(positive / negative)
                    negative = positive = 1
        self.scores[0] = total + log(positive / negative) if present % FACTORS else total
        return present

    cdef Py_ssize_t sum_by_class(self) noexcept:
        """Sets each score to Σᵢ log(Nₖᵢ / α + 1), and returns n."""
        cdef const Entry* entries = self.features.vector.entries
        cdef double* products = self.products.values
        cdef Py_ssize_t i, present = 0
        cdef int column
        for column in range(self.columns):
            self.scores[column] = 0
        for column in range(padded(self.columns)):
            products[column] = 1
        for i in range(self.features.vector.size):
            if is_counted(entries + i) and entries[i].row < self.features.rows:
                self.multiply(entries[i].row, products)
                present += 1
                if present % FACTORS == 0:
                    self.add_logarithms(products)
        if present % FACTORS:
            self.add_logarithms(products)
        return present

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
        for column in range(self.columns):
            if products[column] != 1:
                self.scores[column] += log(products[column])
                products[column] = 1

    cdef inline double log_total(self, int column) noexcept:
        cdef double* logs = self.log_totals.values
        return logs[1] - logs[0] if self.columns == 1 else logs[column]

    cdef inline void refresh_total(self, int index) noexcept:
        cdef double total = self.totals.values[index]
        self.log_totals.values[index] = log(total * self.per_alpha + self.vocabulary)
        self.has_grand_total = False

    cdef int refresh(self) except -1:
        cdef int index
        self.vocabulary = rounded(self.features.rows)
        self.log_totals.resize(self.totals.size)
        self.products.resize(padded(self.totals.size))
        for index in range(self.totals.size):
            self.refresh_total(index)
        return 0

    cdef double log_likelihood(self, Py_ssize_t row, int column) noexcept:
        cdef double n, other = 0
        self.cells.read(row, 1 if self.columns == 1 else column, &n)
        if self.columns == 1:
            self.cells.read(row, 0, &other)
        return log((1 + n * self.per_alpha) / (1 + other * self.per_alpha)) - self.log_total(column)

    cdef int learn(self, int label, double importance) except -1:
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i, counted = 0, size = self.features.vector.size
        cdef double* counts = self.cells.shared_cell(0)
        cdef double* cell
        cdef bint has_two_classes = self.columns == 1
        for i in range(size):
            if not is_counted(entries + i):
                continue
            if has_two_classes or (label <= 1 and self.cells.own_row(entries[i].row) == NULL):
                cell = counts + 2 * <Py_ssize_t>entries[i].row + label
            else:
                cell = self.cells.own_cell(entries[i].row, label)
            if cell != NULL:
                cell[0] += importance
                counted += 1
        self.totals.values[label] += counted * importance
        self.refresh_total(label)
        self.usual_present += (counted - self.usual_present) * (0.01 if self.usual_present else 1)
        self.cells.note_touched(entries, size)
        return counted > 0

    cdef int correct(self, int old, int label, double importance) except -1:
        """Moves the event's counts. A reset or a changed band may have left fewer to take."""
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i
        cdef double n, taken
        for i in range(self.features.vector.size):
            if is_counted(entries + i):
                self.cells.read(entries[i].row, old, &n)
                taken = min(n, importance)
                if taken:
                    n -= taken
                    self.cells.write(entries[i].row, old, &n)
                    self.totals.values[old] = max(self.totals.values[old] - taken, 0)
        self.refresh_total(old)
        return self.learn(label, importance)

    cdef int open_rows(self, const int32_t* rows, Py_ssize_t n_rows) except -1:
        """A forgotten feature's counts leave the totals too."""
        cdef Py_ssize_t i
        cdef int column
        cdef double forgotten
        cdef bint has_forgotten = False
        for i in range(n_rows):
            if rows[i] < self.cells.rows:
                has_forgotten = True
                for column in range(self.cells.columns):
                    self.cells.read(rows[i], column, &forgotten)
                    self.totals.values[column] = max(self.totals.values[column] - forgotten, 0)
                self.cells.clear_row(rows[i])
        self.cells.grow(self.features.rows)
        if has_forgotten or rounded(self.features.rows) != self.vocabulary:
            self.refresh()
        return 0

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        """The feature's effect in an event of the usual length; 0 if it was never counted."""
        if row >= self.features.rows:
            return 0
        cdef double* shared = self.cells.shared_cell(row)
        if self.cells.own_row(row) == NULL and shared[0] == shared[1] == 0:
            return 0
        return self.against_usual(row, column) / sqrt(max(self.usual_present, 1))

    cdef double against_usual(self, Py_ssize_t row, int column) noexcept:
        """The log likelihood in this class less that in all, so that 0 is no evidence."""
        cdef double* own = self.cells.own_row(row)
        cdef double* shared = self.cells.shared_cell(row)
        cdef double n = shared[0] + shared[1]
        cdef Py_ssize_t k
        if self.columns == 1:
            return self.log_likelihood(row, column)
        for k in range(count(own) * BLOCK):
            n += block_at(own, 1 + BLOCK, k // BLOCK)[1 + k % BLOCK]
        if not self.has_grand_total:
            self.grand_total, self.has_grand_total = 0, True
            for k in range(self.columns):
                self.grand_total += self.totals.values[k]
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


cdef inline Py_ssize_t rounded(Py_ssize_t number) noexcept:
    """Keeps six significant bits, so that a new feature seldom changes every class's total."""
    cdef int shift = 0
    while number >> shift >= 64:
        shift += 1
    return number >> shift << shift


cdef inline bint is_counted(const Entry* entry) noexcept:
    return entry.kind != NUMBER and entry.kind != BIAS
