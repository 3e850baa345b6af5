# A weight for each member's scores, fitted by online Newton steps on the log loss.

cimport cython
from libc.math cimport fabs, log, sqrt
from libc.string cimport memcpy

from .softmax cimport clip

# A sharp boundary needs large weights. They drift in proportion to their size, since otherwise one
# member could never take over from another.
cdef double LARGE_DRIFT = 30


cdef enum:
    MAX_INPUTS = MAX_MEMBERS + 2  # with a bias, and the first stage's answer
    MOST_SERVED = 64  # columns


cdef struct Inputs:
    float* values  # by input, and then by column
    int columns  # 1 for two classes
    double last_offset  # added to the last column's score, which may stand for several classes


cdef struct History:
    double count
    double noise  # the share of labels that seem to be drawn at random
    double residual, residual_products, residual_squares  # the last, and running means
    double loss, usual_loss  # the log loss over the last few events, and over many


@cython.final
cdef class Blend:
    """An extended Kalman filter: the weights have a covariance, to which each event adds `drift`.

    An input with no variance is left out. A share of the labels is taken to be random, as in
    `Calibration`, so that a few wrong ones do not make every answer timid.

    Inputs that resemble each other could take large weights of opposite signs, which fit the last
    few events and fail on the next. So a weight that `stays_positive` is moved back to 0.
    """

    cdef int size
    cdef double[MAX_INPUTS] weights
    cdef double[MAX_INPUTS][MAX_INPUTS] covariance
    cdef bint[MAX_INPUTS] stays_positive
    cdef History history
    cdef double variance, drift

    def __cinit__(self, list weights not None, double variance, double drift):
        self.size, self.variance, self.drift = len(weights), variance, drift
        self.history.noise = 0.01
        for i in range(self.size):
            self.weights[i], self.covariance[i][i] = weights[i], variance

    cdef void score(self, const Inputs* inputs, double* scores) noexcept:
        cdef int i, column, columns = inputs.columns
        cdef double weight
        for column in range(columns):
            scores[column] = 0
        for i in range(self.size):
            weight = self.weights[i]
            if weight:
                for column in range(columns):
                    scores[column] += weight * inputs.values[i * columns + column]
        scores[columns - 1] += inputs.last_offset

    cdef void learn(self, const Inputs* inputs, const double* p, int label,
                    double importance) noexcept:
        """`p` is the softmax of what `score` gives for these inputs."""
        cdef History* history = &self.history
        history.count += 1
        cdef double trust = take_label(history, p[label], max(inputs.columns, 2), importance)
        if inputs.columns == 1:
            take_residual(history, label - p[1])
        self.step(inputs, p, label, trust, importance)

    cdef void correct(self, const Inputs* inputs, const double* p, int old, int label,
                      double importance) noexcept:
        """Takes back the step for the label `old`, and makes the one for the right label."""
        cdef int classes = max(inputs.columns, 2)
        self.history.count = max(self.history.count, 1)
        cdef History wrong = self.history, right = self.history
        self.step(inputs, p, old, take_label(&wrong, p[old], classes, importance), -importance)
        self.step(inputs, p, label, take_label(&right, p[label], classes, importance), importance)
        self.history.noise = clip(self.history.noise + right.noise - wrong.noise, 1e-4, 0.5)
        self.history.loss += right.loss - wrong.loss
        self.history.usual_loss += right.usual_loss - wrong.usual_loss

    cdef void step(self, const Inputs* inputs, const double* p, int label, double trust,
                   double importance) noexcept:
        cdef double[MAX_INPUTS] x, px
        cdef double gradient, curvature, step, shrink, scale, x_p_x = 0
        cdef int i, k, size = self.size
        # The gradient lies along x and the curvature along x xᵀ, so one product serves both.
        if inputs.columns == 1:
            gradient = label - p[1]
            trust *= independence(&self.history)
            curvature = (p[0] * p[1] + gradient * gradient) / 2
            for i in range(size):
                x[i] = inputs.values[i]
        else:
            gradient, curvature = 1, trust
            subtract_expected(size, inputs, p, label, x)
        gradient, curvature = gradient * trust * importance, curvature * trust * fabs(importance)
        for i in range(size):
            px[i] = 0
        for k in range(size):
            for i in range(size):
                px[i] += self.covariance[k][i] * x[k]
        for i in range(size):
            x_p_x += px[i] * x[i]
        step = 1 / (1 + curvature * max(x_p_x, 0))
        shrink = sqrt(curvature * step)
        for i in range(size):
            self.weights[i] += gradient * step * px[i]
            px[i] *= shrink
        for i in range(size):
            for k in range(size):
                self.covariance[i][k] -= px[i] * px[k]
        for i in range(size):
            scale = max(self.weights[i] * self.weights[i], 1) if self.stays_positive[i] else 1
            if 0 < self.covariance[i][i] < self.variance * scale:
                self.covariance[i][i] += self.drift * (1 + LARGE_DRIFT * (scale - 1))
        for i in range(size):
            if self.weights[i] < 0 and self.stays_positive[i]:
                self.move_to_zero(i)

    cdef void move_to_zero(self, int index) noexcept:
        """The other inputs take over this one's weight, as far as they resemble it."""
        cdef double variance = self.covariance[index][index], weight = self.weights[index]
        cdef int i
        if variance > 0:
            for i in range(self.size):
                self.weights[i] -= self.covariance[index][i] * weight / variance
        self.weights[index] = 0

    cdef void drop(self, int index) noexcept:
        """Leaves an input out."""
        cdef double[MAX_INPUTS] own = self.covariance[index]
        cdef int i, k
        self.move_to_zero(index)
        if own[index] > 0:
            for i in range(self.size):
                for k in range(self.size):
                    self.covariance[i][k] -= own[i] * own[k] / own[index]
        for i in range(self.size):
            self.covariance[i][index] = self.covariance[index][i] = 0

    cdef void admit(self, int index) noexcept:
        """Takes in an input that was left out, with no weight yet."""
        self.covariance[index][index] = self.variance

    cdef void loosen(self) noexcept:
        """Makes every weight free to move again."""
        cdef int i
        for i in range(self.size):
            if self.covariance[i][i] > 0:
                self.covariance[i][i] += self.variance / 10

    cdef dict dump(self):
        cdef int i, k
        return {
            "weights": [self.weights[i] for i in range(self.size)],
            "covariance": [
                [self.covariance[i][k] for k in range(self.size)] for i in range(self.size)
            ],
            "history": self.history,
        }

    cdef int restore(self, dict saved) except -1:
        lists = [saved["weights"], saved["covariance"], *saved["covariance"]]
        if any([len(values) != self.size for values in lists]):
            raise ValueError("the mix's weights do not match its members")
        for i in range(self.size):
            self.weights[i] = saved["weights"][i]
            for k in range(self.size):
                self.covariance[i][k] = saved["covariance"][i][k]
        self.history = saved["history"]
        return 0


cdef inline double take_label(History* history, double p, int classes, double importance) noexcept:
    """One step of EM for the noise. Returns the chance that this label is not random."""
    cdef double by_noise = history.noise / classes
    cdef double in_all = by_noise + (1 - history.noise) * p, loss = -log(in_all)
    cdef double rate = min(importance * max(1 / (history.count + 20), 0.002), 0.1)
    history.noise = clip(history.noise + rate * (by_noise / in_all - history.noise), 1e-4, 0.5)
    history.loss += (loss - history.loss) * max(1 / history.count, 1.0 / 128)
    history.usual_loss += (loss - history.usual_loss) * max(1 / history.count, 1.0 / 4096)
    return 1 - by_noise / in_all


cdef inline void take_residual(History* history, double residual) noexcept:
    history.residual_products += 0.005 * (residual * history.residual - history.residual_products)
    history.residual_squares += 0.005 * (residual * residual - history.residual_squares)
    history.residual = residual


cdef inline double independence(const History* history) noexcept:
    """(1 − ρ) / (1 + ρ) for errors with autocorrelation ρ: a run of them is one piece of news."""
    cdef double rho = clip(history.residual_products / (history.residual_squares + 1e-30), 0, 0.95)
    return (1 - rho) / (1 + rho)


cdef inline void subtract_expected(int size, const Inputs* inputs, const double* p, int label,
                                   double* x) noexcept:
    """The label's inputs less their mean under p, which is the gradient of its log probability."""
    cdef int i, column, columns = inputs.columns
    for i in range(size):
        x[i] = inputs.values[i * columns + label]
    for column in range(columns):
        if p[column] > 1e-7:
            for i in range(size):
                x[i] -= p[column] * inputs.values[i * columns + column]


@cython.final
cdef class Served:
    """The members' scores behind an answer, kept until its label comes.

    They are packed as floats: the number of classes, then the scores by member and column. Past 64
    classes only the best have a column, the last column stands for the rest, and a list of the
    columns' classes follows. Two classes are given as −2 by a mix that `is_turned`.
    """

    cdef Inputs inputs
    cdef int classes
    cdef bint is_turned
    cdef float[MAX_INPUTS * MOST_SERVED] values
    cdef float[MOST_SERVED] columns

    cdef bint unpack(self, bytes packed, int size) except -1:
        """Takes the bytes. Returns False unless `pack` could have given them for `size` inputs."""
        cdef const char* data = packed
        cdef float classes = 0
        cdef int i
        memcpy(&classes, data, min(len(packed), <Py_ssize_t>sizeof(float)))
        self.is_turned, classes = classes == -2, fabs(classes)
        if not 2 <= classes <= 1e6:
            return False
        self.classes = <int>classes
        cdef int columns = 1 if self.classes == 2 else min(self.classes, <int>MOST_SERVED)
        cdef int listed = MOST_SERVED if self.classes > MOST_SERVED else 0
        if len(packed) != (1 + size * columns + listed) * <Py_ssize_t>sizeof(float):
            return False
        memcpy(self.values, data + sizeof(float), size * columns * sizeof(float))
        memcpy(self.columns, data + (1 + size * columns) * sizeof(float), listed * sizeof(float))
        self.inputs.values, self.inputs.columns = &self.values[0], columns
        self.inputs.last_offset = log(self.classes - listed + 1) if listed else 0
        for i in range(size * columns):
            if not fabs(self.values[i]) <= 1e6:
                return False
        return True

    cdef int place(self, int label) noexcept:
        """The label as the inputs know it, or -1 for a class that came after them."""
        cdef int k
        if label >= self.classes:
            return -1
        if self.classes <= MOST_SERVED:
            return label
        for k in range(MOST_SERVED - 1):
            if self.columns[k] == label:
                return k
        return MOST_SERVED - 1


cdef bytes pack(const Inputs* inputs, int size, const double* scores, bint is_turned):
    cdef float[1 + (MAX_INPUTS + 1) * MOST_SERVED] packed
    cdef int i, k, columns = inputs.columns
    packed[0] = -2 if is_turned and columns == 1 else max(columns, 2)
    if columns <= MOST_SERVED:
        memcpy(packed + 1, inputs.values, size * columns * sizeof(float))
        return (<char*>packed)[:(1 + size * columns) * sizeof(float)]
    ranked = sorted([(-scores[k], k) for k in range(columns)])
    cdef float* row
    for i in range(size + 1):
        row = packed + 1 + i * MOST_SERVED
        row[MOST_SERVED - 1] = 0
        for k in range(columns):
            column = ranked[k][1]
            if k < MOST_SERVED - 1:
                row[k] = column if i == size else inputs.values[i * columns + <int>column]
            elif i < size:
                row[MOST_SERVED - 1] += (
                    inputs.values[i * columns + <int>column] / (columns - MOST_SERVED + 1)
                )
    return (<char*>packed)[:(1 + (size + 1) * MOST_SERVED) * sizeof(float)]
