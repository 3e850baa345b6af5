"""One set of weights, and the four rules that move them."""

cimport cython
from libc.math cimport fabs
from libc.string cimport memset

from stream_perceptron._core.features.event cimport Entry

from stream_perceptron import rules

cdef int NONE = -1
cdef double NUDGE = 1e-9  # Reflection's least step, relative to the terms of the score
cdef double TINY = 1e-150  # dividing by a smaller x̂·x̂ could overflow


cdef inline int best(double* scores, Py_ssize_t columns, int excluded) noexcept nogil:
    """The class with the highest score. A tie is +1 among two classes, else the first."""
    if columns == 1:
        return scores[0] >= 0
    cdef int column, winner = excluded == 0
    for column in range(winner + 1, columns):
        if scores[column] > scores[winner] and column != excluded:
            winner = column
    return winner


@cython.final
cdef class Weights:
    """A row per feature, with a column per class; two classes share a single column.

    A row is up to three lanes of `width` doubles: the weights, AROW's variances, and the lags.
    A lag sums each change times the steps before it, so that the average of all weights so far
    is weight − lag / steps, and only the features present cost anything (Daumé 2006).
    """

    def __cinit__(self, rule, bint averaged, bint banded):
        if isinstance(rule, rules.Rosenblatt):
            self.rule, self.setting = ROSENBLATT, rule.learning_rate
        elif isinstance(rule, rules.Reflection):
            self.rule, self.setting = REFLECTION, rule.relaxation
        elif isinstance(rule, rules.PassiveAggressive):
            self.rule, self.setting = PASSIVE_AGGRESSIVE, rule.C
        elif isinstance(rule, rules.AROW):
            self.rule, self.setting = AROW, rule.r
        else:
            raise TypeError(f"rule must be like rules.Rosenblatt() or rules.AROW(), not {rule!r}")
        self.averaged, self.banded = averaged, banded
        self.lay_out(1)

    cdef int lay_out(self, Py_ssize_t columns) except -1:
        """Starts an empty table. Spare columns let most new classes come without a copy."""
        self.columns = columns
        self.width = 1 if columns == 1 else (columns + 3) // 4 * 4
        self.variances = self.width if self.rule == AROW else 0
        self.lags = self.variances + self.width if self.averaged else 0
        self.stride = self.width * (1 + (self.rule == AROW) + self.averaged)
        self.table = Table(self.stride * sizeof(double))
        self.scratch = Table(self.width * sizeof(double))
        self.current = <double*>self.scratch.data
        self.scores = self.current + self.width if self.averaged else self.current
        return 0

    cdef int clear_rows(self, Py_ssize_t first, Py_ssize_t end) except -1:
        cdef Py_ssize_t row, column
        self.table.reserve(end)
        memset(self.row(first), 0, (end - first) * self.table.row_size)
        if self.variances:
            for row in range(first, end):
                for column in range(self.width):
                    self.row(row)[self.variances + column] = 1
        return 0

    cdef int widen(self, Py_ssize_t classes, Py_ssize_t rows) except -1:
        """Adds columns. The shared column splits into −w/2 and w/2, which keeps every margin."""
        if classes <= 2 or classes <= self.width:
            self.columns = 1 if classes <= 2 else classes
            return 0
        cdef Table old = self.table
        cdef Py_ssize_t row, lane, column, old_width = self.width, old_stride = self.stride
        cdef double* source
        cdef double* target
        self.lay_out(classes)
        self.clear_rows(0, rows)
        for row in range(rows):
            for lane in range(old_stride // old_width):
                source = <double*>old.data + row * old_stride + lane * old_width
                target = self.row(row) + lane * self.width
                if old_width > 1:
                    for column in range(old_width):
                        target[column] = source[column]
                elif lane == 1 and self.variances:
                    target[0] = target[1] = source[0]
                else:
                    target[0], target[1] = 0 - source[0] / 2, source[0] / 2
        return 0

    cdef double* row(self, Py_ssize_t row) noexcept:
        return <double*>self.table.data + row * self.stride

    cdef double weight(self, Py_ssize_t row, Py_ssize_t column) noexcept:
        """The weight that predictions use."""
        cdef double* cell = self.row(row) + column
        return cell[0] - cell[self.lags] / self.steps if self.lags and self.steps else cell[0]

    cdef int score(self, Event* event) noexcept:
        """Fills `scores`, which predict, and `current`, which the rule sees. Returns the class."""
        cdef Py_ssize_t i, column, size = event.size if self.banded else event.linear
        cdef Py_ssize_t width = self.width, lags = self.lags, stride = self.stride
        cdef Entry* entries = event.entries
        cdef double* table = <double*>self.table.data
        cdef double* current = self.current
        cdef double* scores = self.scores
        cdef double* row
        cdef double value, total = 0, lag = 0
        if width == 1 and not lags:
            for i in range(size):
                total += table[entries[i].row * stride] * entries[i].value
            current[0] = total
            return total >= 0
        if width == 1:
            for i in range(size):
                row = table + entries[i].row * stride
                total += row[0] * entries[i].value
                lag += row[lags] * entries[i].value
            current[0], scores[0] = total, lag
        else:
            memset(current, 0, 2 * width * sizeof(double))
            for i in range(size):
                row, value = table + entries[i].row * stride, entries[i].value
                for column in range(width):
                    current[column] += row[column] * value
                if lags:
                    for column in range(width):
                        scores[column] += row[lags + column] * value
        if lags:
            for column in range(self.columns):
                scores[column] = current[column] - scores[column] / max(self.steps, 1)
        return best(scores, self.columns, NONE)

    cdef bint learn(self, Event* event, int label, double importance) noexcept:
        """Applies the rule to the event last scored. Returns whether the weights moved."""
        cdef Py_ssize_t size = event.size if self.banded else event.linear
        cdef int up, down
        cdef double margin, step
        cdef bint due, moved = False
        if self.columns == 1:
            # One of the two is NONE. Arithmetic, since no branch predictor can guess a label.
            up, down = label - 1, -label
            margin = self.current[0] * (2 * label - 1)
        else:
            up, down = label, best(self.current, self.columns, label)
            margin = self.current[up] - self.current[down]
        if self.rule == ROSENBLATT or self.rule == REFLECTION:
            due = margin <= 0 and best(self.current, self.columns, NONE) != label
        else:
            due = margin < 1
        if due and importance > 0:
            if self.rule == AROW:
                moved = self.move_by_confidence(event, size, up, down, margin, importance)
            else:
                step = self.step(event, size, up, down, margin, importance)
                moved = step > 0
                self.move(event, size, up, step)
                self.move(event, size, down, -step)
        self.steps += 1
        return moved

    cdef double step(self, Event* event, Py_ssize_t size, int up, int down, double margin,
                     double importance) noexcept:
        """How many times x̂ to add to the true class and to take from its rival."""
        cdef Entry* entries = event.entries
        cdef Py_ssize_t i
        cdef double norm = 0, terms = 0
        if self.rule == ROSENBLATT:
            for i in range(size):
                if entries[i].value:
                    return 2 * self.setting * importance
            return 0
        for i in range(size):
            norm += entries[i].value * entries[i].value
        if norm < TINY:
            return 0
        if self.columns > 1:
            norm *= 2
        if self.rule == PASSIVE_AGGRESSIVE:
            return min(self.setting * importance, (1 - margin) / norm)
        # On the plane, or within rounding of it, a reflection would move nothing for ever.
        for i in range(size):
            terms += fabs(self.row(entries[i].row)[max(up, down)] * entries[i].value)
        return max(
            -margin * self.setting * min(importance, 1.0),
            NUDGE * (terms if terms or margin else 1),
        ) / norm

    cdef void move(self, Event* event, Py_ssize_t size, int column, double step) noexcept:
        if column == NONE:
            return
        cdef Entry* entries = event.entries
        cdef double* table = <double*>self.table.data + column
        cdef Py_ssize_t i, lags = self.lags, stride = self.stride
        cdef double change, steps = self.steps
        cdef double* cell
        for i in range(size):
            cell, change = table + entries[i].row * stride, step * entries[i].value
            cell[0] += change
            if lags:
                cell[lags] += steps * change

    cdef bint move_by_confidence(self, Event* event, Py_ssize_t size, int up, int down,
                                 double margin, double importance) noexcept:
        """AROW: β = 1 / (x̂ᵀΣx̂ + r), w += (1 − margin) β y Σx̂, Σ −= β (Σx̂)², on the diagonal."""
        cdef Entry* entries = event.entries
        cdef double* table = <double*>self.table.data
        cdef Py_ssize_t i, lags = self.lags, stride = self.stride, variances = self.variances
        cdef double beta, alpha, direction, confidence = 0, steps = self.steps
        cdef int column
        cdef int[2] sides = [up, down]
        cdef double* cell
        for column in sides:
            if column != NONE:
                for i in range(size):
                    cell = table + entries[i].row * stride + column
                    confidence += cell[variances] * entries[i].value * entries[i].value
        if confidence < TINY:
            return False
        beta = 1 / (confidence + self.setting / importance)
        for column in sides:
            if column != NONE:
                alpha = (1 - margin) * (beta if column == up else -beta)
                for i in range(size):
                    cell = table + entries[i].row * stride + column
                    direction = cell[variances] * entries[i].value
                    cell[0] += alpha * direction
                    if lags:
                        cell[lags] += steps * alpha * direction
                    # Rounding on a huge value must not freeze the feature, or turn it round.
                    cell[variances] = max(
                        cell[variances] - beta * direction * direction, cell[variances] * 1e-16
                    )
        return True

    cdef dict dump(self, Py_ssize_t rows):
        return {"steps": self.steps, "table": self.table.dump(rows)}

    cdef int restore(self, dict saved, Py_ssize_t classes, Py_ssize_t rows) except -1:
        self.lay_out(1 if classes == 2 else classes)
        self.steps = saved["steps"]
        if self.table.restore(saved["table"]) != rows or self.steps < 0:
            raise ValueError("the weights do not match the features")
        return 0
