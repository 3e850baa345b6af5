# A weight for each member's scores, fitted by online Newton steps on the log loss.

cimport cython
from libc.math cimport fabs, log, pow, sqrt

from .softmax cimport clip

cdef enum:
    MAX_INPUTS = MAX_MEMBERS + 2  # with a bias, and the first stage's scores
    # The running means of `History` reach back about so many events.
    NOISE_EVENTS = 500
    RESIDUAL_EVENTS = 200
    LOSS_EVENTS = 128
    USUAL_LOSS_EVENTS = 4096

# A sharp boundary needs large weights. They drift in proportion to their size, since otherwise one
# member could never take over from another.
cdef double LARGE_DRIFT = 30
# Weights must remember for longer than corrections are late, or they chase the assumed labels. So
# the drift falls, down to this share, as corrections make up more of the loss.
cdef double DRIFT_IF_ALL_IS_CORRECTED = 0.01
cdef double FIRST_NOISE = 0.01, LEAST_NOISE = 1e-4, MOST_NOISE = 0.5
cdef double FIRST_NOISE_EVENTS = 20  # what the first guess at the noise counts for
cdef double LARGEST_NOISE_STEP = 0.1
cdef double MOST_AUTOCORRELATION = 0.95
cdef double NEGLIGIBLE = 1e-7  # a class with a lower probability is left out of a mean


cdef struct Inputs:
    float* values  # by input, and then by column
    int columns  # 1 for two classes
    double last_offset  # added to the last column's score, which may stand for several classes


cdef struct History:
    double count  # of labels
    double noise  # the share of labels that seem to be drawn at random
    double residual  # y − p, for the last label
    double residual_products, residual_squares  # running means, for the autocorrelation
    double loss, usual_loss  # the log loss over the last few events, and over many
    double corrected_loss  # how much corrections have changed `usual_loss`


@cython.final
cdef class Blend:
    """An extended Kalman filter: the weights have a covariance, to which each event adds `drift`.

    An input with no variance is left out. A share of the labels is taken to be random, and is
    fitted by online EM, so that a few wrong labels do not make every answer timid.

    Inputs that resemble each other could take large weights of opposite signs, which fit the last
    few events and fail on the next. So a weight that `stays_positive` is moved back to 0.
    """

    cdef int size
    cdef double[MAX_INPUTS] weights
    cdef double[MAX_INPUTS][MAX_INPUTS] covariance
    cdef bint[MAX_INPUTS] stays_positive
    cdef History history
    cdef double variance, drift
    cdef double noise_speed  # lengthens EM's slow steps

    def __cinit__(self, list weights not None, double variance, double drift,
                  double scale_variance=0):
        """Under much noise, the share of random labels and all the weights must grow together.

        `scale_variance` lets the weights do so.
        """
        self.size, self.variance, self.drift = len(weights), variance, drift
        self.history.noise, self.noise_speed = FIRST_NOISE, 1
        for i in range(self.size):
            self.weights[i], self.covariance[i][i] = weights[i], variance
            for k in range(self.size):
                self.covariance[i][k] += scale_variance * weights[i] * weights[k]

    cdef void score(self, const Inputs* inputs, double* scores_out) noexcept:
        cdef int i, column, columns = inputs.columns
        cdef double weight
        for column in range(columns):
            scores_out[column] = 0
        for i in range(self.size):
            weight = self.weights[i]
            if weight:
                for column in range(columns):
                    scores_out[column] += weight * inputs.values[i * columns + column]
        scores_out[columns - 1] += inputs.last_offset

    cdef void learn(self, const Inputs* inputs, const double* p, int label,
                    double importance) noexcept:
        """`p` is the softmax of what `score` gives for these inputs."""
        cdef double trust = self.trust(inputs, p[label])
        self.history.count += 1
        self.history = self.history_after(inputs, p[label], importance)
        if inputs.columns == 1:
            add_residual(&self.history, label - p[1])
        self.step(inputs, p, label, trust, importance)

    cdef void correct(self, const Inputs* inputs, const double* p, int old, int label,
                      double importance) noexcept:
        """Takes back the step for the label `old`. The right label is never taken for noise."""
        self.step(inputs, p, old, self.trust(inputs, p[old]), -importance)
        self.step(inputs, p, label, 1, importance)
        cdef History wrong = self.history_after(inputs, p[old], importance)
        cdef History right = self.history_after(inputs, p[label], importance)
        cdef double noise = self.history.noise + right.noise - wrong.noise
        self.history.noise = clip(noise, LEAST_NOISE, MOST_NOISE)
        self.history.loss += right.loss - wrong.loss
        self.history.usual_loss += right.usual_loss - wrong.usual_loss
        self.history.corrected_loss += fabs(right.usual_loss - wrong.usual_loss)

    cdef inline double trust(self, const Inputs* inputs, double p_label) noexcept:
        """The probability that a label was not drawn at random."""
        cdef double p_random = self.history.noise / max(inputs.columns, 2)
        return 1 - p_random / (p_random + (1 - self.history.noise) * p_label)

    cdef inline History history_after(self, const Inputs* inputs, double p_label,
                                      double importance) noexcept:
        """The history, after this label's loss and one step of EM for the noise."""
        cdef History history = self.history
        cdef double p_random = history.noise / max(inputs.columns, 2)
        cdef double p_either = p_random + (1 - history.noise) * p_label
        cdef double rate = max(1 / (history.count + FIRST_NOISE_EVENTS), 1.0 / NOISE_EVENTS)
        rate = min(importance * self.noise_speed * rate, LARGEST_NOISE_STEP)
        history.noise += rate * (p_random / p_either - history.noise)
        history.noise = clip(history.noise, LEAST_NOISE, MOST_NOISE)
        cdef double loss = -log(p_either), per_label = 1 / max(history.count, 1)
        history.loss += (loss - history.loss) * max(per_label, 1.0 / LOSS_EVENTS)
        cdef double usual_rate = max(per_label, 1.0 / USUAL_LOSS_EVENTS)
        history.usual_loss += (loss - history.usual_loss) * usual_rate
        history.corrected_loss *= 1 - usual_rate
        return history

    cdef void step(self, const Inputs* inputs, const double* p, int label, double trust,
                   double importance) noexcept:
        """With P the covariance, g x the gradient and h x xᵀ the curvature:

            w += g P x / (1 + h xᵀPx),    P −= h (Px)(Px)ᵀ / (1 + h xᵀPx)

        A negative importance takes an earlier step back.
        """
        cdef double[MAX_INPUTS] x, px
        cdef double g, h, damping, shrink, x_p_x = 0
        cdef int i, k, size = self.size
        if inputs.columns == 1:
            g = label - p[1]
            h = (p[0] * p[1] + g * g) / 2
            trust *= effective_share(&self.history)
            for i in range(size):
                x[i] = inputs.values[i]
        else:
            g, h = 1, trust
            write_gradient(size, inputs, p, label, x)
        g, h = g * trust * importance, h * trust * fabs(importance)
        for i in range(size):
            px[i] = 0
        for k in range(size):
            for i in range(size):
                px[i] += self.covariance[k][i] * x[k]
        for i in range(size):
            x_p_x += px[i] * x[i]
        damping = 1 / (1 + h * max(x_p_x, 0))
        shrink = sqrt(h * damping)
        for i in range(size):
            self.weights[i] += g * damping * px[i]
            px[i] *= shrink
        for i in range(size):
            for k in range(size):
                self.covariance[i][k] -= px[i] * px[k]
        self.add_drift()
        for i in range(size):
            if self.weights[i] < 0 and self.stays_positive[i]:
                self.move_to_zero(i)

    cdef inline void add_drift(self) noexcept:
        """No variance grows past the one that it started from, times its weight's square."""
        cdef double scale, drift = self.drift, corrected = self.history.corrected_loss
        cdef int i
        if corrected > 0:
            corrected_share = corrected / max(self.history.usual_loss, corrected)
            drift *= pow(DRIFT_IF_ALL_IS_CORRECTED, corrected_share)
        for i in range(self.size):
            scale = max(self.weights[i] * self.weights[i], 1) if self.stays_positive[i] else 1
            if 0 < self.covariance[i][i] < self.variance * scale:
                self.covariance[i][i] += drift * (1 + LARGE_DRIFT * (scale - 1))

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
        cdef double[MAX_INPUTS] column = self.covariance[index]
        cdef int i, k
        self.move_to_zero(index)
        if column[index] > 0:
            for i in range(self.size):
                for k in range(self.size):
                    self.covariance[i][k] -= column[i] * column[k] / column[index]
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
        self.history = {"corrected_loss": 0} | saved["history"]
        return 0


cdef inline void add_residual(History* history, double residual) noexcept:
    cdef double rate = 1.0 / RESIDUAL_EVENTS
    history.residual_products += rate * (residual * history.residual - history.residual_products)
    history.residual_squares += rate * (residual * residual - history.residual_squares)
    history.residual = residual


cdef inline double effective_share(const History* history) noexcept:
    """n residuals with autocorrelation ρ tell as much as n (1 − ρ) / (1 + ρ) independent ones."""
    cdef double rho = history.residual_products / (history.residual_squares + 1e-30)
    rho = clip(rho, 0, MOST_AUTOCORRELATION)
    return (1 - rho) / (1 + rho)


cdef inline void write_gradient(int size, const Inputs* inputs, const double* p, int label,
                                double* gradient_out) noexcept:
    """The gradient of log p[label] is the label's inputs less their mean under p."""
    cdef int i, column, columns = inputs.columns
    for i in range(size):
        gradient_out[i] = inputs.values[i * columns + label]
    for column in range(columns):
        if p[column] > NEGLIGIBLE:
            for i in range(size):
                gradient_out[i] -= p[column] * inputs.values[i * columns + column]
