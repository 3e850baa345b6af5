"""A weight for each member's scores, fitted by online Newton steps on the log loss."""

cimport cython
from libc.math cimport log, sqrt

from .softmax cimport clip

# A sharp boundary needs large weights, which drift in proportion or could never change places.
cdef double LARGE_DRIFT = 30


@cython.final
cdef class Blend:
    """An extended Kalman filter: the weights have a covariance, to which each event adds `drift`.

    An input with no variance is left out. A share of the labels is taken to be random, as in
    `Calibration`, so that a few wrong ones do not make every answer timid.

    Inputs that resemble each other could take large weights of opposite signs, which fit the last
    few events and fail on the next. So a weight that `stays_positive` is moved back to 0.
    """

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
            for column in range(columns if weight else 0):
                scores[column] += weight * inputs.values[i * columns + column]
        scores[columns - 1] += inputs.last_offset

    cdef void learn(self, const Inputs* inputs, const double* p, int label,
                    double importance) noexcept:
        """`p` is the softmax of what `score` gives for these inputs."""
        cdef double[MAX_INPUTS] x, px
        cdef double gradient, curvature, step, shrink, scale, x_p_x = 0
        cdef int i, k, size = self.size
        cdef double trust = take_label(&self.history, p[label], max(inputs.columns, 2), importance)
        # The gradient lies along x and the curvature along x xᵀ, so one product serves both.
        if inputs.columns == 1:
            gradient = label - p[1]
            trust *= independence(&self.history, gradient)
            curvature = (p[0] * p[1] + gradient * gradient) / 2
            for i in range(size):
                x[i] = inputs.values[i]
        else:
            gradient, curvature = 1, trust
            subtract_expected(size, inputs, p, label, x)
        gradient, curvature = gradient * trust * importance, curvature * trust * importance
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
        """The others take over the weight, as far as they resemble its input."""
        cdef double variance = self.covariance[index][index], weight = self.weights[index]
        cdef int i
        for i in range(self.size if variance > 0 else 0):
            self.weights[i] -= self.covariance[index][i] * weight / variance
        self.weights[index] = 0

    cdef void drop(self, int index) noexcept:
        """Leaves an input out."""
        cdef double[MAX_INPUTS] own = self.covariance[index]
        cdef int i, k
        self.move_to_zero(index)
        for i in range(self.size if own[index] > 0 else 0):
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
    """One step of EM for the noise. Returns the chance that this label is none of it."""
    cdef double by_noise = history.noise / classes
    cdef double in_all = by_noise + (1 - history.noise) * p, loss = -log(in_all)
    history.count += 1
    cdef double rate = min(importance * max(1 / (history.count + 20), 0.002), 0.1)
    history.noise = clip(history.noise + rate * (by_noise / in_all - history.noise), 1e-4, 0.5)
    history.loss += (loss - history.loss) * max(1 / history.count, 1.0 / 128)
    history.usual_loss += (loss - history.usual_loss) * max(1 / history.count, 1.0 / 4096)
    return 1 - by_noise / in_all


cdef inline double independence(History* history, double residual) noexcept:
    """(1 − ρ) / (1 + ρ) for errors with autocorrelation ρ: a run of them is one piece of news."""
    history.residual_products += 0.005 * (residual * history.residual - history.residual_products)
    history.residual_squares += 0.005 * (residual * residual - history.residual_squares)
    history.residual = residual
    cdef double rho = clip(history.residual_products / (history.residual_squares + 1e-30), 0, 0.95)
    return (1 - rho) / (1 + rho)


cdef inline void subtract_expected(int size, const Inputs* inputs, const double* p, int label,
                                   double* x) noexcept:
    """The label's inputs less their mean under p, which is the gradient of its log probability."""
    cdef int i, column, columns = inputs.columns
    for i in range(size):
        x[i] = inputs.values[i * columns + label]
    for column in range(columns):
        for i in range(size if p[column] > 1e-7 else 0):
            x[i] -= p[column] * inputs.values[i * columns + column]
