"""Scores predictions, beside two baselines, and charges mistakes to the budget."""

cimport cython
from libc.math cimport log

from stream_perceptron._core.learning.classes cimport NO_CLASS
from stream_perceptron._core.learning.learner cimport Learner

from collections import Counter, deque

from stream_perceptron._core.learning.classes import class_key


def class_name(label):
    """The label as a JSON key or a metric label has it."""
    label = label.item() if hasattr(label, "item") else label
    return ("true" if label else "false") if isinstance(label, bool) else str(label)


@cython.final
cdef class Tally:
    """Plain integers, which the monitor and the summary read when they need to."""

    def __cinit__(self, Learner learner not None, Py_ssize_t window):
        if not 1 <= window <= 1000000:
            raise ValueError(f"the window is from 1 to 1,000,000 events, not {window}")
        self.known, self.window = learner.known, window
        self.outcomes, self.classes = Table(sizeof(Outcome)), Table(sizeof(ClassCounts))
        self.outcomes.reserve(window)
        self.majority = self.last = NO_CLASS
        self.curve, self.next_point = [], 1
        self.others = Counter()  # rare things, by keys such as "rejected/label"
        self.charges = deque()

    cdef int score(self, int predicted, int label, double probability) except -1:
        """Takes the probability that was given to the label, or a negative number.

        The label is NO_CLASS when a model that is not learning has never met it.
        """
        if self.known.size() > self.classes.capacity:
            self.classes.reserve(self.known.size())
        cdef ClassCounts* classes = <ClassCounts*>self.classes.data
        cdef Outcome* outcome = <Outcome*>self.outcomes.data + self.cursor
        self.cursor = self.cursor + 1 if self.cursor + 1 < self.window else 0
        self.filled += self.filled < self.window
        outcome.mistake = predicted != label or label == NO_CLASS
        outcome.majority_mistake = self.majority != label or label == NO_CLASS
        outcome.repeat_mistake = self.last != label or label == NO_CLASS
        outcome.loss = -1
        if probability >= 0:
            # The floor is for a class not seen before, whose loss would be infinite.
            probability = -log(min(max(probability, 1e-6), 1.0))
            outcome.loss = probability
            self.loss += probability
            self.with_loss += 1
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
        return 0

    cdef int charge(self, bint mistake) except -1:
        """Called only while learning, so the window stands still and spent stays spent."""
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

    def recent(self):
        """The counts that rates need, over the window."""
        cdef Outcome* outcomes = <Outcome*>self.outcomes.data
        cdef Py_ssize_t i, mistakes = 0, majority = 0, repeat = 0, with_loss = 0
        cdef double loss = 0
        for i in range(self.filled):
            mistakes += outcomes[i].mistake
            majority += outcomes[i].majority_mistake
            repeat += outcomes[i].repeat_mistake
            if outcomes[i].loss >= 0:
                loss += outcomes[i].loss
                with_loss += 1
        return Counter({
            "labelled": self.filled, "mistakes": mistakes, "baseline/majority": majority,
            "baseline/last_label": repeat, "loss": loss, "with_loss": with_loss,
        })

    def latest_mistakes(self, Py_ssize_t count):
        """0 or 1 for up to `count` of the latest labelled events, oldest first."""
        cdef Outcome* outcomes = <Outcome*>self.outcomes.data
        cdef Py_ssize_t age
        return [
            outcomes[(self.cursor + self.window - age) % self.window].mistake
            for age in range(min(count, self.filled), 0, -1)
        ]

    def relabel(self, Learner learner not None, list old_labels not None):
        """Follows the learner's classes after they were replaced, perhaps in another order."""
        cdef Table old = self.classes
        cdef int i, index, majority = self.majority, last = self.last
        self.known = learner.known
        old.reserve(len(old_labels))
        self.classes = Table(sizeof(ClassCounts))
        self.classes.reserve(self.known.size())
        self.majority = self.last = NO_CLASS
        for i, label in enumerate(old_labels):
            index = self.known.by_key.get(class_key(label), NO_CLASS)
            if index != NO_CLASS:
                (<ClassCounts*>self.classes.data)[index] = (<ClassCounts*>old.data)[i]
                self.majority = index if i == majority else self.majority
                self.last = index if i == last else self.last

    def dump(self):
        self.classes.reserve(self.known.size())
        ring = bytes(self.outcomes.dump(self.filled))
        cdef Py_ssize_t oldest = self.cursor * sizeof(Outcome)
        self.budget_left()
        return {
            "counts": {key: n for key, n in self.counts().items() if not key.startswith("class_")},
            "classes": [(<ClassCounts*>self.classes.data)[i] for i in range(self.known.size())],
            "outcomes": ring[oldest:] + ring[:oldest],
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
        self.events, self.labelled = counts.pop("events"), counts.pop("labelled")
        self.mistakes, self.updates = counts.pop("mistakes"), counts.pop("updates")
        self.majority_mistakes = counts.pop("baseline/majority")
        self.repeat_mistakes = counts.pop("baseline/last_label")
        self.loss, self.with_loss = counts.pop("loss"), counts.pop("with_loss")
        self.charged = counts.pop("charged")
        self.others = Counter({str(key): int(count) for key, count in counts.items()})
        self.classes.reserve(size)
        for i in range(size):
            (<ClassCounts*>self.classes.data)[i] = saved["classes"][i]
        cdef Py_ssize_t kept = self.window * sizeof(Outcome)
        self.filled = self.outcomes.restore(saved["outcomes"][-kept:])
        self.cursor = self.filled % self.window
        self.majority, self.last = saved["majority"], saved["last"]
        self.curve = [[int(n), int(a), int(b), int(c)] for n, a, b, c in saved["curve"]]
        self.next_point = saved["next_point"]
        self.learned, self.charges = saved["clock"], deque(map(int, saved["charges"]))
