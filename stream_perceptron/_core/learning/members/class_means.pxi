# The member that measures how far a vector is from the mean of each class.

cimport cython
from libc.math cimport INFINITY, exp, log, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memset

from stream_perceptron._core.features.vector cimport LONGEST_EMBEDDING, Embedding
from stream_perceptron._core.table cimport Table

from .formulas cimport NO_COLUMN, best
from .softmax cimport clip, softmax

from .declared import (
    ADD, MEAN, Between, ByClass, Positive, Record, Scalar, Setting, Share, Store, Whole
)
from .layout import Count, Finite

include "whitening.pxi"

# Shorter squared distances, between unit vectors and as a share of xᵀPx, are lost in rounding.
cdef double LEAST_DISTANCE = 1e-5
cdef double UNSEEN_CLASS_GAP = 4  # how far a class with no vector yet lies behind the last other
cdef double LEAST_LOG_GAIN = -1, MOST_LOG_GAIN = 4
cdef double LARGEST_GRADIENT = 2  # a wrong label must not blunt the scores of all the others
cdef double LEAST_SHARPNESS_SQUARES = 0.01  # added to AdaGrad's sum, to bound its first steps


@cython.final
cdef class ClassMeans(Member):
    """Linear discriminant analysis (Fisher 1936), on a stream of unit vectors.

    With μₖ the mean of class k's nₖ vectors, and P as in `Whitening`, the class's score is

        −s log((x − μₖ)ᵀP(x − μₖ) / (1 + 1/nₖ))

    A mean of few vectors is far from each new one, and the divisor makes up for that. Through the
    logarithm it does not matter how closely an encoder packs its vectors. The sharpness s is
    learned, since the best one ranges from 10 for text to hundreds where most numbers are noise.
    """

    kind = "class_means"
    settings = {
        "vector": Setting("", str),  # the field's path
        "sharpness": Setting(12.0, Positive),  # s, at first
        "rate": Setting(0.2, Share),  # at which log s learns
        "memory": Setting(512.0, Positive),  # a mean reaches back about so many of its vectors
        "ridge": Setting(3.0, Positive),  # see `Whitening`
        "bytes": Setting(2**21, Whole(2**14, 2**30)),  # that P takes, at most
    }
    state = {
        "whitening": Store(SavedWhitening),
        "means": Store(
            Record(
                "Means", size=Whole(0, LONGEST_EMBEDDING), table=memoryview,
                squares=list[Finite],
            )
        ),
        "counts": ByClass(ADD),
        "log_gain": Scalar(MEAN, Between(LEAST_LOG_GAIN, MOST_LOG_GAIN)),
        "gradient_squares": Scalar(MEAN),
        "absence": Scalar(MEAN, Count),
    }

    cdef readonly Whitening whitening
    cdef readonly Means means
    cdef readonly Doubles counts  # nₖ
    cdef public double log_gain  # log s, less what it was at first
    cdef public double gradient_squares  # the fading sum of that logarithm's squared gradients
    cdef public int64_t absence  # see `absence_after`
    cdef Memory memory
    cdef double first_sharpness, rate, most_count
    # Of the vector last scored: Px, x − μ for its label, and P(x − μ).
    cdef float[LONGEST_EMBEDDING] p_x, residual, p_residual

    @classmethod
    def sized(cls, halvings):
        return {"bytes": cls.settings["bytes"].value >> halvings}

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1:
        attach_to_vector(self, spec["vector"], model_settings)
        self.first_sharpness, self.rate = spec["sharpness"], spec["rate"]
        self.memory, self.most_count = memory, spec["memory"]
        self.whitening = Whitening(spec["ridge"], spec["bytes"])
        self.means, self.counts = Means(), Doubles()
        return 0

    cdef inline const float* vector(self) noexcept:
        """The event's vector, or NULL if it has none of the size that was learned."""
        cdef const Embedding* embedding = self.features.embedding(self.vector_index)
        return embedding.values if 0 < embedding.size == self.means.size else NULL

    cdef int score(self) except -1:
        cdef const float* x = self.vector()
        memset(self.scores, 0, self.columns * sizeof(double))
        if x == NULL:
            return best(self.scores, self.columns, NO_COLUMN)
        self.whitening.multiply(x, self.p_x)
        cdef double x_p_x = dot(x, self.p_x, self.means.size)
        cdef double* by_class = self.scratch
        cdef double sharpness = self.first_sharpness * exp(self.log_gain)
        cdef double lowest = INFINITY
        cdef int k, known = 0
        for k in range(self.means.rows):
            if self.counts.values[k]:
                by_class[k] = -sharpness * log(self.distance(k, x_p_x))
                lowest, known = min(lowest, by_class[k]), known + 1
        if known > 1 and self.columns == 1:
            self.scores[0] = by_class[1] - by_class[0]
        elif known > 1:
            for k in range(self.columns):
                has_mean = k < self.means.rows and self.counts.values[k] > 0
                self.scores[k] = by_class[k] if has_mean else lowest - UNSEEN_CLASS_GAP
        return best(self.scores, self.columns, NO_COLUMN)

    cdef inline double distance(self, int k, double x_p_x) noexcept:
        cdef double cross = dot(self.means.row(k), self.p_x, self.means.size)
        cdef double distance = x_p_x - 2 * cross + self.means.squares.values[k]
        distance = max(distance, LEAST_DISTANCE * max(x_p_x, LEAST_DISTANCE))
        return distance / (1 + 1 / max(self.counts.values[k], 1))

    cdef int learn(self, int label, double importance) except -1:
        self.absence = absence_after(self, self.absence)
        if 0 < self.features.forget_after <= self.absence and any(self.counts.dump()):
            self.reset()
        if not self.make_room(label):
            return False
        cdef const float* x = self.vector()
        cdef bint has_mean = self.counts.values[label] > 0
        self.add_to_mean(label, x, importance)
        if has_mean:
            self.whitening.learn(self.residual, self.p_residual, importance, self.means)
            self.move_sharpness(label, min(importance, 1.0))
        return True

    cdef void move_sharpness(self, int label, double importance) noexcept:
        """A step of AdaGrad on log s, for the log loss of the last scores."""
        cdef double* p = self.scratch
        cdef double g
        cdef int k
        softmax(self.scores, self.columns, p)
        if self.columns == 1:
            g = (label - p[1]) * self.scores[0]
        else:
            g = self.scores[label]
            for k in range(self.columns):
                g -= p[k] * self.scores[k]
        g = importance * clip(g, -LARGEST_GRADIENT, LARGEST_GRADIENT)
        # The last term keeps the sum from fading to slow, denormal numbers.
        self.gradient_squares = SQUARES_KEPT * self.gradient_squares + g * g + 1e-30
        g *= self.rate / sqrt(self.gradient_squares + LEAST_SHARPNESS_SQUARES)
        self.log_gain = clip(self.log_gain + g, LEAST_LOG_GAIN, MOST_LOG_GAIN)

    cdef int correct(self, int old, int label, double importance) except -1:
        """Moves the vector from one mean to the other. P hardly depends on a single label."""
        if not self.make_room(label):
            return False
        if old < self.means.rows:
            self.take_from_mean(old, self.vector(), importance)
        self.add_to_mean(label, self.vector(), importance)
        return True

    cdef bint make_room(self, int label) except -1:
        """Returns whether the event has a vector, and its class has a place for a mean."""
        cdef int size = self.features.embedding(self.vector_index).size
        if size == 0 or self.means.size not in (0, size):
            return False
        cdef int64_t more = max(label + 1 - self.means.rows, 0) * size * sizeof(float)
        if more and not self.memory.has_room(more):
            return False
        self.memory.fixed += more
        if self.means.size == 0:
            self.means.start(size)
            self.whitening.start(size)
            self.score()
        self.means.reserve(label + 1)
        return True

    cdef void add_to_mean(self, int label, const float* x, double importance) noexcept:
        cdef double count = min(self.counts.values[label], self.most_count)
        self.move_mean(label, x, importance / (count + importance))
        self.counts.values[label] += importance

    cdef void take_from_mean(self, int label, const float* x, double importance) noexcept:
        """A reset or a merge may have left less to take than was once added."""
        cdef double rest = self.counts.values[label] - importance
        if rest < importance / 2:
            self.counts.values[label] = 0
            return
        self.move_mean(label, x, -importance / rest)
        self.means.limit_length(label)
        self.counts.values[label] = rest

    cdef void move_mean(self, int label, const float* x, double rate) noexcept:
        """μ += rate × (x − μ)"""
        cdef float* mean = self.means.row(label)
        cdef int i, size = self.means.size
        for i in range(size):
            self.residual[i] = x[i] - mean[i]
        self.whitening.multiply(self.residual, self.p_residual)
        for i in range(size):
            mean[i] += <float>rate * self.residual[i]
        # The new mean is x − (1 − rate) × the residual, which gives Pμ with no further product.
        self.means.squares.values[label] = (
            dot(mean, self.p_x, size) - (1 - rate) * dot(mean, self.p_residual, size)
        )

    cdef int reset(self) except -1:
        self.whitening.start(self.means.size)
        self.log_gain = self.gradient_squares = 0
        return Member.reset(self)

    cdef int refresh(self) except -1:
        if self.whitening.size != self.means.size or self.means.rows > self.counts.size:
            raise ValueError("the means of a vector do not match its whitening, or the classes")
        return 0

    cdef Py_ssize_t fixed_bytes(self) noexcept:
        return self.whitening.most_bytes + self.means.rows * self.means.size * sizeof(float)

    def merge(self, list members, merging):
        cdef ClassMeans member
        cdef Whitening whitening = Whitening(self.whitening.ridge, self.whitening.most_bytes)
        whitening.merge([member.whitening for member in members], merging)
        cdef Means means = merge_means(members, merging, whitening.size)
        cdef int k
        for k in range(means.rows):
            means.squares.values[k] = whitening.square(means.row(k))
        merged = Member.merge(self, members, merging)
        return merged | {"whitening": whitening.dump(), "means": means.dump()}


cdef Means merge_means(list members, merging, int size):
    """Each class's mean over the models, by their counts, as `Merging.total` combines those."""
    cdef Means merged = Means()
    if size == 0:
        return merged
    merged.start(size)
    merged.reserve(merging.classes)
    cdef ClassMeans member
    cdef int own, i
    cdef float rate
    cdef float* mean
    totals = [0.0] * merging.classes
    for member, part in zip(members, merging.parts):
        for own in range(member.means.rows):
            label = part.classes[own]
            weight = member.counts.values[own] * (part.share if merging.shared_past else 1)
            if label is not None and weight:
                totals[label] += weight
                mean, rate = merged.row(label), weight / totals[label]
                for i in range(size):
                    mean[i] += rate * (member.means.row(own)[i] - mean[i])
    return merged


@cython.final
cdef class Means:
    """A row for each of the first classes: its mean μ. A row counts only while its class does."""

    cdef int size  # of a vector; 0 until the first has come
    cdef int rows
    cdef Table table
    cdef Doubles squares  # μᵀPμ, which is too dear to compute for each event

    def __cinit__(self):
        self.table, self.squares = Table(1), Doubles()

    cdef int start(self, int size) except -1:
        self.size, self.table = size, Table(size * sizeof(float))
        return 0

    cdef int reserve(self, int rows) except -1:
        self.rows = max(self.rows, rows)
        self.table.reserve(self.rows)
        return self.squares.resize(self.rows)

    cdef inline float* row(self, Py_ssize_t label) noexcept:
        return <float*>self.table.data + label * self.size

    cdef void limit_length(self, int label) noexcept:
        """A mean of unit vectors is no longer than 1, but taking back a faded one overshoots."""
        cdef float* mean = self.row(label)
        cdef double square = dot(mean, mean, self.size)
        cdef int i
        if square > 1:
            for i in range(self.size):
                mean[i] /= sqrt(square)
            self.squares.values[label] /= square

    def dump(self):
        table = self.table.dump(self.rows)
        return {"size": self.size, "table": table, "squares": self.squares.dump()}

    def restore(self, dict saved, int classes):
        if saved["size"]:
            self.start(saved["size"])
            self.rows = self.table.restore(saved["table"])
        self.squares.restore(saved["squares"], self.rows)
