"""What became of the latest predictions."""

cimport cython
from libc.stdint cimport int16_t, uint16_t
from libc.string cimport memcpy

from stream_perceptron._core.learning.model cimport NO_CLASS
from stream_perceptron._core.table cimport Table

from collections import Counter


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
    cdef Py_ssize_t size, cursor, filled

    def __cinit__(self, Py_ssize_t size):
        self.size = max(size, 1)
        self.outcomes, self.ranks = Table(sizeof(Outcome)), Table(sizeof(Rank))
        self.outcomes.reserve(self.size)
        self.ranks.reserve(self.size)

    cdef inline void add(self, Outcome outcome, Rank rank) noexcept:
        (<Outcome*>self.outcomes.data)[self.cursor] = outcome
        (<Rank*>self.ranks.data)[self.cursor] = rank
        self.cursor = self.cursor + 1 if self.cursor + 1 < self.size else 0
        if self.filled < self.size:
            self.filled += 1

    cdef Window latest(self, Py_ssize_t most):
        """A copy, in which the oldest comes first."""
        cdef Py_ssize_t count = max(min(most, self.filled), 0)
        cdef Window copy = Window(count)
        copy_latest(self.outcomes, self, copy.outcomes, count)
        copy_latest(self.ranks, self, copy.ranks, count)
        copy.filled = count
        return copy

    def counts(self):
        """The counts that rates need."""
        cdef Outcome outcome
        cdef Py_ssize_t mistakes = 0, majority = 0, repeat = 0, with_loss = 0
        cdef double loss = 0
        for outcome in (<Outcome*>self.outcomes.data)[:self.filled]:
            mistakes += outcome.mistake
            majority += outcome.majority_mistake
            repeat += outcome.repeat_mistake
            if outcome.loss >= 0:
                loss += outcome.loss
                with_loss += 1
        return Counter({
            "labelled": self.filled, "mistakes": mistakes, "baseline/majority": majority,
            "baseline/last_label": repeat, "loss": loss, "with_loss": with_loss,
        })

    def class_counts(self, int classes):
        """The labels, by the index of their class."""
        cdef Rank rank
        counts = [0] * classes
        for rank in (<Rank*>self.ranks.data)[:self.filled]:
            if rank.label != NO_CLASS:
                counts[rank.label] += 1
        return counts

    def mistakes(self, Py_ssize_t most):
        """0 or 1 for the latest events, oldest first."""
        cdef Window latest = self.latest(most)
        cdef Outcome outcome
        return [outcome.mistake for outcome in (<Outcome*>latest.outcomes.data)[:latest.filled]]

    def ranking(self):
        cdef Ranking ranking = Ranking()
        cdef Rank rank
        for rank in (<Rank*>self.ranks.data)[:self.filled]:
            if rank.bin != UNRANKED:
                ranking.count(rank.bin, rank.label == 1, 1)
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
        }

    cdef int restore(self, dict saved, int classes) except -1:
        """The window may have had another size. Outcomes without a rank are left unranked."""
        cdef Py_ssize_t i, outcome_size = sizeof(Outcome), rank_size = sizeof(Rank)
        self.filled = self.outcomes.restore(saved["outcomes"][-self.size * outcome_size:])
        self.cursor = self.filled % self.size
        ranked = self.ranks.restore(saved.get("ranks", b"")[-self.size * rank_size:])
        cdef Rank* ranks = <Rank*>self.ranks.data
        for i in range(self.filled):
            if ranked != self.filled:
                ranks[i] = Rank(NO_CLASS, UNRANKED)
            elif not NO_CLASS <= ranks[i].label < classes or BINS <= ranks[i].bin < UNRANKED:
                self.filled = self.cursor = 0
                raise ValueError("a recent event has a class or a rank that does not exist")
        return 0
