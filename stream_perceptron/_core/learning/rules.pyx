"""One set of weights, moved by one of the rules in formulas.pxd."""

cimport cython
from libc.math cimport fabs
from libc.string cimport memset

from .blocks cimport padded
from .formulas cimport (
    AROW,
    PASSIVE_AGGRESSIVE,
    REFLECTION,
    ROSENBLATT,
    arow_alpha,
    arow_beta,
    arow_variance,
    passive_aggressive_step,
    reflection_step,
    rosenblatt_step,
)
from .tables cimport Memory

cdef dict RULES = {
    "rosenblatt": ROSENBLATT, "reflection": REFLECTION, "pa": PASSIVE_AGGRESSIVE, "arow": AROW,
}
cdef double TINY = 1e-150  # dividing by a smaller x̂·x̂ could overflow


cdef struct Side:
    # The cells that an update moves one way: entry i's is at cells + entries[i].row * lanes.
    double* cells
    const Entry* entries
    Py_ssize_t size
    double y


@cython.final
cdef class Weights:
    """Scores entries, and learns from them. It does not know what their rows stand for.

    Averaging is lazy. A lag sums each change times the steps before it, so that the average of
    all weights so far is weight − lag / steps, and only the features present cost anything
    (Daumé 2006).
    """

    def __cinit__(self, Memory memory not None, str rule, double setting, bint averaged):
        self.rule, self.setting = RULES[rule], setting
        self.cells = Cells(memory, self.rule == AROW, averaged)
        self.lags = self.cells.lanes - 1 if averaged else 0
        self.sums, self.copies = Doubles(), Table(sizeof(double))
        self.set_classes(2)

    cdef int set_classes(self, int classes) except -1:
        self.cells.set_classes(classes)
        self.sums.resize(2 * padded(classes))
        self.current = self.sums.values
        self.scores = self.current + padded(classes) if self.lags else self.current
        return 0

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        """The weight that predictions use."""
        cdef double[3] cell
        self.cells.read(row, column, cell)
        return cell[0] - cell[self.lags] / self.steps if self.lags and self.steps else cell[0]

    cdef void clear_scores(self) noexcept:
        """Starts a score: `add` entries, and end with `finish_scores`."""
        if self.cells.columns == 1:
            self.current[0] = self.scores[0] = 0
        else:
            memset(self.current, 0, 2 * padded(self.cells.columns) * sizeof(double))

    cdef void add(self, const Entry* entries, Py_ssize_t size) noexcept:
        self.cells.add_products(entries, size, 0, self.current)
        if self.lags:
            self.cells.add_products(entries, size, self.lags, self.scores)

    cdef int finish_scores(self) noexcept:
        """Returns the class with the highest score."""
        cdef int column
        if self.lags:
            for column in range(self.cells.columns):
                self.scores[column] = (
                    self.current[column] - self.scores[column] / max(self.steps, 1)
                )
        return best(self.scores, self.cells.columns, NO_COLUMN)

    cdef int learn(self, const Entry* entries, Py_ssize_t size, int label,
                   double importance) except -1:
        """Applies the rule to the entries last scored. Returns whether the weights moved."""
        cdef bint moved = False
        cdef Side side
        if importance > 0 and self.cells.columns > 1:
            moved = learn_against_rival(self, entries, size, label, importance)
        elif importance > 0 and self.is_due_for_two(self.current[0], label):
            side = Side(self.cells.shared_cell(0), entries, size, 2 * label - 1)
            moved = update(self, &side, 1, self.current[0] * side.y, importance)
        if moved:
            self.cells.note_touched(entries, size)
        self.steps += 1
        return moved


cdef int learn_against_rival(Weights self, const Entry* entries, Py_ssize_t size, int label,
                             double importance) except -1:
    """Moves the true class up and its best rival down, on copies of their cells."""
    cdef Cells cells = self.cells
    cdef int lanes = cells.lanes, rival = best(self.current, cells.columns, label)
    cdef double margin = self.current[label] - self.current[rival]
    cdef bint mistaken = margin < 0 or (margin == 0 and rival < label)
    if not is_due(self.rule, mistaken, margin):
        return False
    self.copies.reserve(size * (2 * lanes + sizeof(Entry) // sizeof(double) + 3))
    cdef double* ups = <double*>self.copies.data
    cdef double* downs = ups + size * lanes
    cdef Entry* numbered = <Entry*>(downs + size * lanes)
    cdef double** homes = <double**>(numbered + size)
    cdef Py_ssize_t i
    for i in range(size):
        homes[2 * i] = cells.borrow(entries[i].row, label, ups + i * lanes)
        homes[2 * i + 1] = cells.borrow(entries[i].row, rival, downs + i * lanes)
        numbered[i].row, numbered[i].value = i, entries[i].value
    cdef Side[2] sides
    sides[0], sides[1] = Side(ups, numbered, size, 1), Side(downs, numbered, size, -1)
    if self.rule == REFLECTION and rival > label:
        # Its least step is measured on the first side, which is to be the later class.
        sides[0], sides[1] = sides[1], sides[0]
    if not update(self, sides, 2, margin, importance):
        return False
    for i in range(size):
        if homes[2 * i] != NULL and homes[2 * i + 1] != NULL:
            cells.give_back(homes[2 * i], ups + i * lanes)
            cells.give_back(homes[2 * i + 1], downs + i * lanes)
        elif entries[i].value:
            cells.write_rivals(entries[i].row, label, ups + i * lanes, rival, downs + i * lanes)
    return True


cdef inline bint update(Weights self, const Side* sides, int n_sides, double yz,
                        double s) noexcept:
    """Applies a rule that is due. Returns whether the weights moved."""
    cdef int k
    cdef double x_sigma_x = 0, beta, tau
    if self.rule == AROW:
        for k in range(n_sides):
            x_sigma_x = add_variance(self, sides + k, x_sigma_x)
        if x_sigma_x < TINY:
            return False
        beta = arow_beta(self.setting, s, x_sigma_x)
        for k in range(n_sides):
            move_by_variance(self, sides + k, arow_alpha(beta, yz) * sides[k].y, beta)
        return True
    tau = step(self, sides, n_sides, yz, s)
    for k in range(n_sides):
        move(self, sides + k, tau * sides[k].y)
    return tau > 0


cdef inline double step(Weights self, const Side* side, int n_sides, double yz, double s) noexcept:
    """τ, for the rules that add τ y x̂."""
    cdef const Entry* x = side.entries
    cdef Py_ssize_t i
    cdef double xx = 0, terms = 0
    if self.rule == ROSENBLATT:
        for i in range(side.size):
            if x[i].value:
                return rosenblatt_step(self.setting, s)
        return 0
    for i in range(side.size):
        xx += x[i].value * x[i].value
    if xx < TINY:
        return 0
    if self.rule == PASSIVE_AGGRESSIVE:
        return passive_aggressive_step(self.setting, s, yz, xx * n_sides)
    for i in range(side.size):
        terms += fabs(side.cells[<Py_ssize_t>x[i].row * self.cells.lanes] * x[i].value)
    return reflection_step(self.setting, s, yz, xx * n_sides, terms)


cdef inline void move(Weights self, const Side* side, double tau_y) noexcept:
    """w += τ y x̂"""
    cdef const Entry* x = side.entries
    cdef Py_ssize_t i, lanes = self.cells.lanes, lags = self.lags
    cdef double change, steps = self.steps
    cdef double* cell
    for i in range(side.size):
        cell, change = side.cells + x[i].row * lanes, tau_y * x[i].value
        cell[0] += change
        if lags:
            cell[lags] += steps * change


cdef inline double add_variance(Weights self, const Side* side, double total) noexcept:
    """Adds x̂ᵀΣx̂."""
    cdef const Entry* x = side.entries
    cdef Py_ssize_t i, lanes = self.cells.lanes
    for i in range(side.size):
        total += side.cells[x[i].row * lanes + 1] * x[i].value * x[i].value
    return total


cdef inline void move_by_variance(Weights self, const Side* side, double alpha_y,
                                  double beta) noexcept:
    """w += α y Σx̂, and then Σ shrinks."""
    cdef const Entry* x = side.entries
    cdef Py_ssize_t i, lanes = self.cells.lanes, lags = self.lags
    cdef double sigma_x, steps = self.steps
    cdef double* cell
    for i in range(side.size):
        cell = side.cells + x[i].row * lanes
        sigma_x = cell[1] * x[i].value
        cell[0] += alpha_y * sigma_x
        if lags:
            cell[lags] += steps * alpha_y * sigma_x
        cell[1] = arow_variance(beta, cell[1], sigma_x)
