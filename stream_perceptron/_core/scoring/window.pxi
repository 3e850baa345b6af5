"""What became of the latest predictions."""

cimport cython
from libc.stdint cimport int16_t, int64_t, uint16_t, uint32_t
from libc.string cimport memcpy

from stream_perceptron._core.learning.model cimport NO_CLASS
from stream_perceptron._core.table cimport Table

from collections import Counter

from .quality import UNSEEN


cdef enum:
    UNRANKED = 0xFFFF


cdef struct Outcome:
    float loss  # negative if there were no probabilities
    unsigned char mistake, majority_mistake, repeat_mistake, unused


cdef struct Rank:
    int16_t label  # or NO_CLASS
    uint16_t bin  # of the probability of the positive class, or UNRANKED


cdef void copy_latest(Table ring, Window window, Table to, Py_ssize_t count) noexcept:
    cdef Py_ssize_t row = ring.row_size
    cdef Py_ssize_t newer = min(count, window.cursor), older = count - newer
    memcpy(to.data, ring.data + (window.size - older) * row, older * row)
    memcpy(to.data + older * row, ring.data + (window.cursor - newer) * row, newer * row)


@cython.final
cdef class Window:
    """A ring, which has an outcome and a rank for each labelled event."""

    cdef Table outcomes, ranks
    cdef Table weights  # how many events each labelled one stands for
    cdef Py_ssize_t size, cursor, filled
    cdef int64_t added  # in all, so it is the number of the newest entry

    def __cinit__(self, Py_ssize_t size):
        self.size = max(size, 1)
        self.outcomes, self.ranks = Table(sizeof(Outcome)), Table(sizeof(Rank))
        self.weights = Table(sizeof(uint32_t))
        self.outcomes.reserve(self.size)
        self.ranks.reserve(self.size)
        self.weights.reserve(self.size)

    cdef inline void put(self, Py_ssize_t at, Outcome outcome, Rank rank, uint32_t weight) noexcept:
        (<Outcome*>self.outcomes.data)[at] = outcome
        (<Rank*>self.ranks.data)[at] = rank
        (<uint32_t*>self.weights.data)[at] = weight

    cdef inline void add(self, Outcome outcome, Rank rank, uint32_t weight) noexcept:
        self.put(self.cursor, outcome, rank, weight)
        self.cursor = self.cursor + 1 if self.cursor + 1 < self.size else 0
        if self.filled < self.size:
            self.filled += 1
        self.added += 1

    cdef int64_t correct(self, int64_t number, Outcome outcome, Rank rank,
                         uint32_t weight) noexcept:
        """Replaces the entry of that number, and returns the number that it has now.

        One that has left the window comes back as the newest. Otherwise the recent figures would
        never show a class whose labels take longer to come than the window lasts.
        """
        cdef int64_t age = self.added - number
        if number == 0 or not 0 <= age < self.filled:
            self.add(outcome, rank, weight)
            return self.added
        self.put((self.cursor - 1 - age + self.size) % self.size, outcome, rank, weight)
        return number

    cdef Window latest(self, Py_ssize_t most):
        """A copy, in which the oldest comes first."""
        cdef Py_ssize_t count = max(min(most, self.filled), 0)
        cdef Window copy = Window(count)
        copy_latest(self.outcomes, self, copy.outcomes, count)
        copy_latest(self.ranks, self, copy.ranks, count)
        copy_latest(self.weights, self, copy.weights, count)
        copy.filled = count
        return copy

    def counts(self):
        """The counts that rates need."""
        counts, estimates = self.totals(False), self.totals(True)
        for key, estimate in estimates.items():
            if estimate != counts[key]:
                counts[UNSEEN + key] = estimate - counts[key]
        return Counter(counts)

    cdef dict totals(self, bint is_weighted):
        cdef Outcome outcome
        cdef Py_ssize_t i
        cdef int64_t weight, labelled = 0, mistakes = 0, majority = 0, repeat = 0, with_loss = 0
        cdef double loss = 0
        for i in range(self.filled):
            outcome = (<Outcome*>self.outcomes.data)[i]
            weight = (<uint32_t*>self.weights.data)[i] if is_weighted else 1
            labelled += weight
            mistakes += weight * outcome.mistake
            majority += weight * outcome.majority_mistake
            repeat += weight * outcome.repeat_mistake
            if outcome.loss >= 0:
                loss += weight * <double>outcome.loss
                with_loss += weight
        return {
            "labelled": labelled, "mistakes": mistakes, "baseline/majority": majority,
            "baseline/last_label": repeat, "loss": loss, "with_loss": with_loss,
        }

    def class_counts(self, int classes):
        """The events that the labels stand for, by the index of their class."""
        cdef Rank* ranks = <Rank*>self.ranks.data
        cdef Py_ssize_t i
        counts = [0] * classes
        for i in range(self.filled):
            if ranks[i].label != NO_CLASS:
                counts[ranks[i].label] += (<uint32_t*>self.weights.data)[i]
        return counts

    def mistakes(self, Py_ssize_t most):
        """0 or 1 for the latest events, oldest first."""
        cdef Window latest = self.latest(most)
        cdef Outcome outcome
        return [outcome.mistake for outcome in (<Outcome*>latest.outcomes.data)[:latest.filled]]

    def ranking(self):
        cdef Ranking ranking = Ranking()
        cdef Rank* ranks = <Rank*>self.ranks.data
        cdef Py_ssize_t i
        for i in range(self.filled):
            if ranks[i].bin != UNRANKED:
                ranking.count(ranks[i].bin, ranks[i].label == 1, (<uint32_t*>self.weights.data)[i])
        return ranking

    cdef int renumber_classes(self, list new_indices) except -1:
        cdef Rank* rank
        cdef Py_ssize_t i
        cdef int old
        for i in range(self.filled):
            rank = <Rank*>self.ranks.data + i
            old = rank.label
            rank.label = new_indices[old] if 0 <= old < len(new_indices) else NO_CLASS
            if rank.label != 0 and rank.label != 1:
                rank.bin = UNRANKED
            elif rank.label != old and rank.bin != UNRANKED:
                rank.bin = BINS - 1 - rank.bin
        return 0

    cdef dict dump(self):
        cdef Window ordered = self.latest(self.size)
        return {
            "outcomes": bytes(ordered.outcomes.dump(self.filled)),
            "ranks": bytes(ordered.ranks.dump(self.filled)),
            "weights": bytes(ordered.weights.dump(self.filled)),
            "added": self.added,
        }

    cdef int restore(self, dict saved, int classes) except -1:
        """The window may have had another size. Outcomes without a rank are left unranked."""
        cdef Py_ssize_t i, outcome_size = sizeof(Outcome), rank_size = sizeof(Rank)
        cdef Py_ssize_t weight_size = sizeof(uint32_t)
        self.filled = self.outcomes.restore(saved["outcomes"][-self.size * outcome_size:])
        self.cursor = self.filled % self.size
        ranked = self.ranks.restore(saved.get("ranks", b"")[-self.size * rank_size:])
        weighted = self.weights.restore(saved.get("weights", b"")[-self.size * weight_size:])
        self.added = saved.get("added", self.filled)
        cdef Rank* ranks = <Rank*>self.ranks.data
        for i in range(self.filled):
            if weighted != self.filled:
                (<uint32_t*>self.weights.data)[i] = 1
            if ranked != self.filled:
                ranks[i] = Rank(NO_CLASS, UNRANKED)
            elif not NO_CLASS <= ranks[i].label < classes or BINS <= ranks[i].bin < UNRANKED:
                self.filled = self.cursor = 0
                raise ValueError("a recent event has a class or a rank that does not exist")
        return 0
