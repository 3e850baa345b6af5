"""Scores predictions, beside two baselines."""

cimport cython
from libc.math cimport floor, log
from libc.stdint cimport int64_t

from stream_perceptron._core.learning.model cimport NO_CLASS, Classes, Learner
from stream_perceptron._core.table cimport Table

import time
from collections import Counter
from functools import partial

from .quality import (
    COMPARED,
    RETRACTED,
    UNSEEN,
    Moment,
    Quality,
    confidence_table,
    estimated_counts,
    loss_of_shares,
    quality,
    share,
)

cdef Py_ssize_t MOST_MOMENTS = 120
cdef Py_ssize_t EVENTS_IN_A_MOMENT = 5000  # at most, however wide the window
cdef int64_t FIRST_MOMENT = 100  # labelled events
cdef double DAY = 86400
cdef double LEAST_PROBABILITY = 1e-6  # in the loss, which a class not seen before makes infinite
cdef double CONFIDENCE_STEPS = 1000  # a confidence is rounded down, so that few bins are saved
cdef int CURVE_POINTS = 8  # to each doubling of the labelled events
cdef set OWN_COUNTS = {
    "events", "labelled", "mistakes", "updates", "charged", "baseline/majority",
    "baseline/last_label", "loss", "with_loss",
}
cdef list SIDES = ["wrong", "right"]  # of the ranking by confidence


cdef struct ClassCounts:
    int64_t labelled, predicted, correct


cdef struct Probabilities:
    # As they were served. All are negative if the classifier gave none.
    double of_label, of_positive, of_predicted


cdef Probabilities NO_PROBABILITIES = Probabilities(-1, -1, -1)


cdef struct Verdict:
    # A prediction beside its label. Classes are indices, or NO_CLASS.
    int predicted, label
    int majority, last  # what the two baselines answered
    Probabilities served
    int64_t stands_for  # how many events, where only some labels are seen


cdef inline Outcome outcome_of(Verdict* verdict) noexcept:
    cdef bint is_unknown = verdict.label == NO_CLASS
    return Outcome(
        loss=-1,
        mistake=verdict.predicted != verdict.label or is_unknown,
        majority_mistake=verdict.majority != verdict.label or is_unknown,
        repeat_mistake=verdict.last != verdict.label or is_unknown,
        unused=0,
    )


cdef inline double loss_of(Verdict* verdict) noexcept:
    return -log(min(max(verdict.served.of_label, LEAST_PROBABILITY), 1.0))


def class_name(label):
    """The label as a JSON key or a metric label has it."""
    label = label.item() if hasattr(label, "item") else label
    return ("true" if label else "false") if isinstance(label, bool) else str(label)


def quality_of(Window window, bint has_two_classes):
    return quality(window.counts(), window.ranking() if has_two_classes else None, None)


@cython.final
cdef class Tally:
    """Plain integers, which the monitor and the summary read when they need to.

    A correction takes a verdict back and counts another. The integers here then fall, but `counts`
    must only grow, since Prometheus and a group's workers take differences of it. So it adds back
    what was retracted, and lists that too.
    """

    cdef Classes classes
    cdef Table by_class  # of ClassCounts
    cdef public int64_t events, updates
    cdef readonly int64_t labelled, mistakes
    cdef double loss  # with what was retracted still in it, lest rounding make a count fall
    cdef int64_t with_loss  # the labelled events that had probabilities
    cdef Ranking ranked, retracted  # the second is None until a correction
    cdef Ranking by_confidence  # of the predicted class's probability; a right answer is positive
    cdef dict confused  # mistakes by (label, predicted), except those between classes 0 and 1
    cdef int64_t[2] swapped  # those, by label
    cdef readonly Tally compared  # another model's, on the same labels; or None
    cdef Learner learner
    cdef readonly object others  # rare things, by keys such as "rejected/label"
    cdef readonly FieldWatch fields
    cdef readonly BudgetAccount budget

    # The two baselines: the class that each would answer now, and its mistakes.
    cdef int majority, last
    cdef int64_t majority_mistakes, repeat_mistakes

    # The recent events, and the history.
    cdef readonly Py_ssize_t window
    cdef Window recent_window
    cdef readonly list curve, moments
    cdef int64_t next_point, next_moment, moment_gap

    def __cinit__(self, Learner learner not None, Py_ssize_t window):
        if not 1 <= window <= 1000000:
            raise ValueError(f"the window is from 1 to 1,000,000 events, not {window}")
        self.learner, self.classes, self.window = learner, learner.known, window
        self.recent_window, self.ranked, self.fields = Window(window), Ranking(), FieldWatch()
        self.by_class = Table(sizeof(ClassCounts))
        self.by_confidence, self.confused, self.moments = Ranking(), {}, []
        self.next_moment = self.moment_gap = FIRST_MOMENT
        self.majority = self.last = NO_CLASS
        self.curve, self.next_point = [], 1
        self.others, self.budget = Counter(), BudgetAccount()

    cdef inline Verdict verdict(self, int predicted, int label, Probabilities served,
                                int64_t stands_for) noexcept:
        """The label is NO_CLASS when a model that is not learning has never met it."""
        return Verdict(predicted, label, self.majority, self.last, served, stands_for)

    cdef int score(self, Verdict verdict) except -1:
        cdef Outcome outcome
        cdef Rank rank
        self.count(&verdict, 1, &outcome, &rank)
        self.recent_window.add(outcome, rank, verdict.stands_for)
        self.last = verdict.label
        if self.labelled >= self.next_point:
            self.curve.append(
                [self.labelled, self.mistakes, self.majority_mistakes, self.repeat_mistakes]
            )
            last_doubling = 2 ** (int(self.labelled).bit_length() - 1)
            self.next_point += max(int(last_doubling) // CURVE_POINTS, 1)
        if self.labelled >= self.next_moment:
            self.keep_moment()
        return 0

    cdef int64_t correct(self, Verdict old, Verdict new, int64_t number) except -1:
        """Takes and returns the event's number in the window, which is 0 if it is not known."""
        cdef Outcome outcome
        cdef Rank rank
        if self.retracted is None:
            self.retracted = Ranking()
        self.count(&old, -1, &outcome, &rank)
        self.count(&new, 1, &outcome, &rank)
        before, after = self.counts_of(&old), self.counts_of(&new)
        for key, count in before.items():
            fall = count if key == "loss" else count - after.get(key, 0)
            if fall > 0:
                self.others[RETRACTED + key] += fall
        return self.recent_window.correct(number, outcome, rank, new.stands_for)

    cdef inline int count(self, Verdict* verdict, int sign, Outcome* outcome, Rank* rank) except -1:
        """Adds a verdict, or with a sign of -1 takes it back.

        `outcome` and `rank` are outputs: the verdict's entry for the window.
        """
        cdef int predicted = verdict.predicted, label = verdict.label
        cdef double loss, confidence
        cdef bint is_right
        outcome[0], rank[0] = outcome_of(verdict), Rank(label, UNRANKED)
        self.labelled += sign
        self.mistakes += sign * outcome.mistake
        self.majority_mistakes += sign * outcome.majority_mistake
        self.repeat_mistakes += sign * outcome.repeat_mistake
        if verdict.served.of_label >= 0:
            outcome.loss = loss = loss_of(verdict)
            self.with_loss += sign
            if sign > 0:
                self.loss += loss
        if verdict.served.of_positive >= 0 and label != NO_CLASS and self.classes.seen <= 2:
            rank.bin = bin_of(verdict.served.of_positive)
            if sign > 0:
                self.ranked.count(rank.bin, label == 1, verdict.stands_for)
            else:
                self.retracted.count(rank.bin, label == 1, verdict.stands_for)
        if verdict.served.of_predicted >= 0:
            confidence = floor(CONFIDENCE_STEPS * verdict.served.of_predicted) / CONFIDENCE_STEPS
            is_right = not outcome.mistake
            self.by_confidence.count(bin_of(confidence), is_right, sign * verdict.stands_for)
        self.count_classes(predicted, label, sign)
        if verdict.stands_for != 1:
            self.count_unseen(verdict, sign)
        return 0

    cdef inline int count_classes(self, int predicted, int label, int sign) except -1:
        if self.classes.size() > self.by_class.capacity:
            self.by_class.reserve(self.classes.size())
        cdef ClassCounts* by_class = <ClassCounts*>self.by_class.data
        if predicted != NO_CLASS:
            by_class[predicted].predicted += sign
        if label == NO_CLASS:
            return 0
        by_class[label].labelled += sign
        by_class[label].correct += sign * (predicted == label)
        if self.majority < 0 or by_class[label].labelled > by_class[self.majority].labelled:
            self.majority = label
        if predicted != label and predicted != NO_CLASS:
            self.count_confusion(label, predicted, sign)
        return 0

    cdef inline int count_confusion(self, int label, int predicted, int64_t count) except -1:
        if label + predicted == 1:  # the usual two classes, for which a dict would be slow
            self.swapped[label] += count
        else:
            self.confused[label, predicted] = self.confused.get((label, predicted), 0) + count
        return 0

    cdef int count_unseen(self, Verdict* verdict, int sign) except -1:
        """The other events that a labelled one stands for. One that stands for none has -1."""
        cdef int64_t others = sign * (verdict.stands_for - 1)
        prefix = UNSEEN if others > 0 else RETRACTED + UNSEEN
        for key, count in self.counts_of(verdict).items():
            if count:
                self.others[prefix + key] += count * abs(others)
        return 0

    cdef dict counts_of(self, Verdict* verdict):
        """What one verdict adds to `counts`."""
        cdef Outcome outcome = outcome_of(verdict)
        counts = {
            "labelled": 1,
            "mistakes": outcome.mistake,
            "baseline/majority": outcome.majority_mistake,
            "baseline/last_label": outcome.repeat_mistake,
        }
        if verdict.served.of_label >= 0:
            counts["loss"], counts["with_loss"] = loss_of(verdict), 1
        if verdict.predicted != NO_CLASS:
            counts[f"class_predicted/{class_name(self.classes.labels[verdict.predicted])}"] = 1
        if verdict.label != NO_CLASS:
            name = class_name(self.classes.labels[verdict.label])
            counts[f"class_labelled/{name}"] = 1
            counts[f"class_correct/{name}"] = 1 - outcome.mistake
        return counts

    cdef Tally compared_tally(self):
        """Made when it is first needed."""
        if self.compared is None:
            self.compared = Tally(self.learner, self.window)
        return self.compared

    cdef int keep_moment(self) except -1:
        """Moments grow sparser until they span a day, and from then on the oldest is dropped."""
        now, window = time.time(), self.recent_window.latest(EVENTS_IN_A_MOMENT)
        has_two = self.classes.seen <= 2
        self.moments.append(Moment(now, self.labelled, partial(quality_of, window, has_two)))
        if len(self.moments) > MOST_MOMENTS:
            if now - self.moments[0].time < DAY:
                self.moments, self.moment_gap = self.moments[::2], 2 * self.moment_gap
            else:
                del self.moments[0]
        self.next_moment = self.labelled + self.moment_gap
        return 0

    def counts(self):
        """Everything that adds up, over restarts and over workers. See `final_counts`."""
        counts = self.own_counts()
        self.by_class.reserve(self.classes.size())
        for i, label in enumerate(self.classes.labels):
            if label is not None:
                for kind, count in (<dict>(<ClassCounts*>self.by_class.data)[i]).items():
                    key = f"class_{kind}/{class_name(label)}"
                    counts[key] = counts.get(key, 0) + count
        for key in counts:
            if key != "loss":
                counts[key] += self.others[RETRACTED + key]
        counts.update(self.others)
        if self.compared is not None:
            counts.update({COMPARED + key: n for key, n in self.compared.counts().items()})
        return Counter(counts)

    cdef dict own_counts(self):
        return {
            "events": self.events,
            "labelled": self.labelled,
            "mistakes": self.mistakes,
            "updates": self.updates,
            "charged": self.budget.charged,
            "baseline/majority": self.majority_mistakes,
            "baseline/last_label": self.repeat_mistakes,
            "loss": self.loss,
            "with_loss": self.with_loss,
        }

    def confusions(self):
        """The mistakes, by the names of the label and of the predicted class."""
        names = self.class_names()
        return Counter({
            (names[label], names[predicted]): count
            for label, predicted, count in self.confusions_by_index()
        })

    cdef list confusions_by_index(self):
        pairs = self.confused | {(0, 1): self.swapped[0], (1, 0): self.swapped[1]}
        return sorted([(*pair, count) for pair, count in pairs.items() if count > 0])

    cdef int set_confusions(self, list confusions) except -1:
        self.confused, self.swapped = {}, [0, 0]
        for label, predicted, count in confusions:
            if label != NO_CLASS and predicted != NO_CLASS:
                self.count_confusion(label, predicted, count)
        return 0

    def confidence_table(self, also=None):
        """What answering only from each confidence up would have done."""
        return confidence_table(self.by_confidence, also)

    def class_names(self):
        """By index, with None for a side not yet taken."""
        return [None if label is None else class_name(label) for label in self.classes.labels]

    def ranking(self):
        """A copy. It is empty past two classes."""
        if self.classes.seen > 2:
            return Ranking()
        return self.ranked.copy() if self.retracted is None else self.ranked.minus(self.retracted)

    def packed_ranking(self, str prefix=""):
        """As it is added up over workers. Like `counts`, it only grows."""
        if self.classes.seen > 2:
            return {}
        names = self.class_names()
        packed = self.ranked.pack(names, prefix)
        if self.retracted is not None:
            packed |= self.retracted.pack(names, prefix + RETRACTED)
        if self.compared is not None:
            packed |= self.compared.packed_ranking(COMPARED)
        return packed

    def recent(self):
        """The counts that rates need, over the window."""
        return self.recent_window.counts()

    def recent_quality(self):
        counts = estimated_counts(self.counts())
        now = [counts[f"class_labelled/{name}"] for name in self.class_names()]
        recent = self.recent_window.class_counts(self.classes.size())
        before = [max(total - count, 0) for total, count in zip(now, recent) if total]
        loss = loss_of_shares([total for total in now if total > 0]) - loss_of_shares(before)
        ranking = self.recent_window.ranking() if self.classes.seen <= 2 else None
        return quality(self.recent(), ranking, share(loss, sum(recent)))

    def latest_mistakes(self, Py_ssize_t count):
        """0 or 1 for up to `count` of the latest labelled events, oldest first."""
        return self.recent_window.mistakes(count)

    cdef int follow_classes(self, Learner learner, list old_labels) except -1:
        """Follows the learner's classes after they were replaced, perhaps in another order."""
        cdef Table old = self.by_class
        cdef int i, index, majority = self.majority, last = self.last
        self.learner, self.classes = learner, learner.known
        if self.compared is not None:
            self.compared.follow_classes(learner, old_labels)
        old.reserve(len(old_labels))
        self.by_class = Table(sizeof(ClassCounts))
        self.by_class.reserve(self.classes.size())
        self.majority = self.last = NO_CLASS
        by_key = self.classes.by_key
        indices = [
            NO_CLASS if label is None else by_key.get(self.classes.key(label), NO_CLASS)
            for label in old_labels
        ]
        for i, index in enumerate(indices):
            if index != NO_CLASS:
                (<ClassCounts*>self.by_class.data)[index] = (<ClassCounts*>old.data)[i]
                self.majority = index if i == majority else self.majority
                self.last = index if i == last else self.last
        if any([label is not None and indices[i] != i for i, label in enumerate(old_labels)]):
            self.recent_window.renumber_classes(indices)
            sides = list(range(self.classes.size()))
            self.ranked = Ranking.unpack(self.ranked.pack(indices), sides)
            if self.retracted is not None:
                self.retracted = Ranking.unpack(self.retracted.pack(indices), sides)
            self.set_confusions([
                (indices[label], indices[predicted], count)
                for label, predicted, count in self.confusions_by_index()
            ])
        return 0

    # Checkpoints

    def dump(self):
        self.by_class.reserve(self.classes.size())
        return {
            "counts": dict(self.others) | self.own_counts(),
            "classes": [(<ClassCounts*>self.by_class.data)[i] for i in range(self.classes.size())],
            **self.recent_window.dump(),
            "ranking": self.ranking().pack(self.class_names()),
            "by_confidence": self.by_confidence.pack(SIDES),
            "confusions": self.confusions_by_index(),
            "compared": None if self.compared is None else self.compared.dump(),
            "fields": self.fields.dump(),
            "majority": self.majority,
            "last": self.last,
            "curve": self.curve,
            "next_point": self.next_point,
            **self.budget.dump(),
        }

    def restore(self, dict saved not None):
        """Takes what `dump` gave, once the learner has its classes back."""
        cdef int i, size = self.classes.size()
        confusions = saved.get("confusions", [])
        indices = [saved["majority"], saved["last"], *[max(row[:2]) for row in confusions]]
        if not all([NO_CLASS <= index < size for index in indices]):
            raise ValueError("the counters name a class that does not exist")
        counts = Counter(saved["counts"])
        if len(saved["classes"]) > size or not counts.keys() >= OWN_COUNTS:
            raise ValueError("the counters are incomplete, or do not match the classes")
        self.events, self.labelled = counts.pop("events"), counts.pop("labelled")
        self.mistakes, self.updates = counts.pop("mistakes"), counts.pop("updates")
        self.majority_mistakes = counts.pop("baseline/majority")
        self.repeat_mistakes = counts.pop("baseline/last_label")
        self.loss, self.with_loss = counts.pop("loss"), counts.pop("with_loss")
        del counts["charged"]
        self.budget.restore(saved)
        self.others = counts
        self.by_class.reserve(size)
        for i, of_class in enumerate(saved["classes"]):
            (<ClassCounts*>self.by_class.data)[i] = of_class
        self.recent_window.restore(saved, size)
        self.ranked = Ranking.unpack(saved.get("ranking", {}), self.class_names())
        self.retracted = self.compared = None
        self.by_confidence = Ranking.unpack(saved.get("by_confidence", {}), SIDES)
        self.set_confusions(confusions)
        if saved.get("compared") is not None:
            self.compared_tally().restore(saved["compared"])
        if "fields" in saved:
            self.fields.restore(saved["fields"])
        self.majority, self.last = saved["majority"], saved["last"]
        self.curve = [[int(n), int(a), int(b), int(c)] for n, a, b, c in saved["curve"]]
        self.next_point = saved["next_point"]

    def dump_moments(self):
        """Apart from `dump`, since they hold the wall clock's times, which no replay repeats."""
        return [(moment.time, moment.labelled, *moment.quality) for moment in self.moments]

    def restore_moments(self, list saved not None):
        self.moments = [
            Moment(when, labelled, partial(Quality, *figures)) for when, labelled, *figures in saved
        ]
        if len(saved) > 1:
            self.moment_gap = max(saved[-1][1] - saved[-2][1], self.moment_gap)
            self.next_moment = saved[-1][1] + self.moment_gap
