"""Scores predictions, beside two baselines, and charges mistakes to the budget."""

cimport cython
from libc.math cimport log
from libc.stdint cimport int64_t

from stream_perceptron._core.learning.model cimport NO_CLASS, Classes, Learner
from stream_perceptron._core.table cimport Table

import time
from collections import Counter, deque

from .quality import Moment, loss_of_shares, quality, share

cdef Py_ssize_t MOST_MOMENTS = 120
cdef Py_ssize_t EVENTS_IN_A_MOMENT = 5000  # at most, however wide the window
cdef double DAY = 86400
cdef set OWN_COUNTS = {
    "events", "labelled", "mistakes", "updates", "charged", "baseline/majority",
    "baseline/last_label", "loss", "with_loss",
}


cdef struct ClassCounts:
    int64_t labelled, predicted, correct


cdef struct Probabilities:
    # As they were served. Both are negative if the classifier gave none.
    double of_label, of_positive


def class_name(label):
    """The label as a JSON key or a metric label has it."""
    label = label.item() if hasattr(label, "item") else label
    return ("true" if label else "false") if isinstance(label, bool) else str(label)


@cython.final
cdef class Tally:
    """Plain integers, which the monitor and the summary read when they need to."""

    cdef Classes known
    cdef Table classes  # of ClassCounts
    cdef public int64_t events, updates
    cdef readonly int64_t labelled, mistakes
    cdef double loss
    cdef int64_t with_loss  # the labelled events that had probabilities
    cdef Ranking ranked
    cdef readonly object others  # rare things, by keys such as "rejected/label"
    cdef readonly FieldWatch fields

    # The two baselines: the class that each would answer now, and its mistakes.
    cdef int majority, last
    cdef int64_t majority_mistakes, repeat_mistakes

    # The recent events, and the history.
    cdef readonly Py_ssize_t window
    cdef Window latest
    cdef readonly list curve, moments
    cdef int64_t next_point, next_moment, moment_gap

    # The budget allows `limit` mistakes in all, or within the last `per` events learned.
    cdef int64_t limit, per, learned
    cdef public int64_t charged
    cdef object charges  # with `per`, the value of `learned` at each recent mistake
    cdef public bint spent

    def __cinit__(self, Learner learner not None, Py_ssize_t window):
        if not 1 <= window <= 1000000:
            raise ValueError(f"the window is from 1 to 1,000,000 events, not {window}")
        self.known, self.window = learner.known, window
        self.latest, self.ranked, self.fields = Window(window), Ranking(), FieldWatch()
        self.classes = Table(sizeof(ClassCounts))
        self.moments = []  # of this process only
        self.next_moment = self.moment_gap = 100
        self.majority = self.last = NO_CLASS
        self.curve, self.next_point = [], 1
        self.others = Counter()
        self.charges = deque()

    cdef int score(self, int predicted, int label, Probabilities served) except -1:
        """The label is NO_CLASS when a model that is not learning has never met it."""
        if self.known.size() > self.classes.capacity:
            self.classes.reserve(self.known.size())
        cdef ClassCounts* classes = <ClassCounts*>self.classes.data
        cdef Outcome outcome = Outcome(
            loss=-1,
            mistake=predicted != label or label == NO_CLASS,
            majority_mistake=self.majority != label or label == NO_CLASS,
            repeat_mistake=self.last != label or label == NO_CLASS,
            unused=0,
        )
        cdef Rank rank = Rank(label, UNRANKED)
        cdef double loss
        if served.of_label >= 0:
            # The floor is for a class not seen before, whose loss would be infinite.
            outcome.loss = loss = -log(min(max(served.of_label, 1e-6), 1.0))
            self.loss += loss
            self.with_loss += 1
        if served.of_positive >= 0 and label != NO_CLASS and self.known.seen <= 2:
            rank.bin = bin_of(served.of_positive)
            self.ranked.count(rank.bin, label == 1, 1)
        self.latest.add(outcome, rank)
        self.labelled += 1
        self.mistakes += outcome.mistake
        self.majority_mistakes += outcome.majority_mistake
        self.repeat_mistakes += outcome.repeat_mistake
        if predicted != NO_CLASS:
            classes[predicted].predicted += 1
        if label != NO_CLASS:
            classes[label].labelled += 1
            classes[label].correct += predicted == label
            if self.majority < 0 or classes[label].labelled > classes[self.majority].labelled:
                self.majority = label
        self.last = label
        if self.labelled >= self.next_point:
            self.curve.append(
                [self.labelled, self.mistakes, self.majority_mistakes, self.repeat_mistakes]
            )
            # Eight points to each doubling.
            self.next_point += <int64_t>1 << <int>max(int(self.labelled).bit_length() - 4, 0)
        if self.labelled >= self.next_moment:
            self.keep_moment()
        return 0

    cdef int keep_moment(self) except -1:
        """Moments grow sparser until they span a day, and from then on the oldest is dropped."""
        now, window = time.time(), self.latest.latest(EVENTS_IN_A_MOMENT)
        self.moments.append(Moment(now, self.labelled, window, self.known.seen <= 2))
        if len(self.moments) > MOST_MOMENTS:
            if now - self.moments[0].time < DAY:
                self.moments, self.moment_gap = self.moments[::2], 2 * self.moment_gap
            else:
                del self.moments[0]
        self.next_moment = self.labelled + self.moment_gap
        return 0

    cdef int charge(self, bint mistake) except -1:
        """Only learned events count towards `per`, so a frozen model's budget stays spent."""
        self.learned += 1
        if mistake:
            self.charged += 1
            if self.per:
                self.charges.append(self.learned)
            self.spent = self.limit and self.budget_left() == 0
        return 0

    def set_budget(self, max_mistakes, per):
        self.limit, self.per = max_mistakes or 0, per or 0
        self.spent = self.budget_left() == 0

    def budget_left(self):
        if not self.limit:
            return None
        if not self.per:
            return max(self.limit - self.charged, 0)
        while self.charges and self.charges[0] <= self.learned - self.per:
            self.charges.popleft()
        return max(self.limit - len(self.charges), 0)

    def counts(self):
        """Everything that adds up, over restarts and over workers."""
        counts = Counter(self.others)
        counts.update({
            "events": self.events,
            "labelled": self.labelled,
            "mistakes": self.mistakes,
            "updates": self.updates,
            "charged": self.charged,
            "baseline/majority": self.majority_mistakes,
            "baseline/last_label": self.repeat_mistakes,
            "loss": self.loss,
            "with_loss": self.with_loss,
        })
        self.classes.reserve(self.known.size())
        for i, label in enumerate(self.known.labels):
            if label is not None:
                for kind, count in (<dict>(<ClassCounts*>self.classes.data)[i]).items():
                    counts[f"class_{kind}/{class_name(label)}"] += count
        return counts

    def class_names(self):
        """By index, with None for a side not yet taken."""
        return [None if label is None else class_name(label) for label in self.known.labels]

    def ranking(self):
        """A copy. It is empty past two classes."""
        return self.ranked.copy() if self.known.seen <= 2 else Ranking()

    def packed_ranking(self):
        """As it is saved, and added up over workers."""
        return self.ranked.pack(self.class_names()) if self.known.seen <= 2 else {}

    def recent(self):
        """The counts that rates need, over the window."""
        return self.latest.counts()

    def recent_quality(self):
        cdef int i, size = self.known.size()
        self.classes.reserve(size)
        now = [(<ClassCounts*>self.classes.data)[i].labelled for i in range(size)]
        recent = self.latest.class_counts(size)
        before = [max(total - count, 0) for total, count in zip(now, recent) if total]
        loss = loss_of_shares([total for total in now if total]) - loss_of_shares(before)
        ranking = self.latest.ranking() if self.known.seen <= 2 else Ranking()
        return quality(self.recent(), ranking, share(loss, sum(recent)))

    def latest_mistakes(self, Py_ssize_t count):
        """0 or 1 for up to `count` of the latest labelled events, oldest first."""
        return self.latest.mistakes(count)

    cdef int follow_classes(self, Learner learner, list old_labels) except -1:
        """Follows the learner's classes after they were replaced, perhaps in another order."""
        cdef Table old = self.classes
        cdef int i, index, majority = self.majority, last = self.last
        self.known = learner.known
        old.reserve(len(old_labels))
        self.classes = Table(sizeof(ClassCounts))
        self.classes.reserve(self.known.size())
        self.majority = self.last = NO_CLASS
        indices = [
            NO_CLASS if label is None else self.known.by_key.get(self.known.key(label), NO_CLASS)
            for label in old_labels
        ]
        for i, index in enumerate(indices):
            if index != NO_CLASS:
                (<ClassCounts*>self.classes.data)[index] = (<ClassCounts*>old.data)[i]
                self.majority = index if i == majority else self.majority
                self.last = index if i == last else self.last
        if any([label is not None and indices[i] != i for i, label in enumerate(old_labels)]):
            self.latest.renumber_classes(indices)
            self.ranked = Ranking.unpack(self.ranked.pack(indices), list(range(self.known.size())))
        return 0

    def dump(self):
        self.classes.reserve(self.known.size())
        self.budget_left()  # drops the charges that have run out
        return {
            "counts": {key: n for key, n in self.counts().items() if not key.startswith("class_")},
            "classes": [(<ClassCounts*>self.classes.data)[i] for i in range(self.known.size())],
            **self.latest.dump(),
            "ranking": self.packed_ranking(),
            "fields": self.fields.dump(),
            "majority": self.majority,
            "last": self.last,
            "curve": self.curve,
            "next_point": self.next_point,
            "clock": self.learned,
            "charges": list(self.charges),
        }

    def restore(self, dict saved not None):
        """Takes what `dump` gave, once the learner has its classes back."""
        cdef int i, size = self.known.size()
        if not all([-1 <= saved[key] < size for key in ("majority", "last")]):
            raise ValueError("the counters name a class that does not exist")
        counts = Counter(saved["counts"])
        if len(saved["classes"]) > size or not counts.keys() >= OWN_COUNTS:
            raise ValueError("the counters are incomplete, or do not match the classes")
        self.events, self.labelled = counts.pop("events"), counts.pop("labelled")
        self.mistakes, self.updates = counts.pop("mistakes"), counts.pop("updates")
        self.majority_mistakes = counts.pop("baseline/majority")
        self.repeat_mistakes = counts.pop("baseline/last_label")
        self.loss, self.with_loss = counts.pop("loss"), counts.pop("with_loss")
        self.charged = counts.pop("charged")
        self.others = Counter({str(key): int(count) for key, count in counts.items()})
        self.classes.reserve(size)
        for i, of_class in enumerate(saved["classes"]):
            (<ClassCounts*>self.classes.data)[i] = of_class
        self.latest.restore(saved, size)
        self.ranked = Ranking.unpack(saved.get("ranking", {}), self.class_names())
        if "fields" in saved:
            self.fields.restore(saved["fields"])
        self.majority, self.last = saved["majority"], saved["last"]
        self.curve = [[int(n), int(a), int(b), int(c)] for n, a, b, c in saved["curve"]]
        self.next_point = saved["next_point"]
        self.learned, self.charges = saved["clock"], deque(map(int, saved["charges"]))
