"""The step for each event: predict, score, learn."""

cimport cython
from libc.stdint cimport int64_t

from stream_perceptron._core.learning.model cimport (
    MAX_CLASSES,
    NO_CLASS,
    Classes,
    Learner,
    Model,
    checked_weight,
    is_missing,
)
from stream_perceptron._events.event cimport Event, event_at

import heapq
from operator import itemgetter

from msgspec.structs import replace

from stream_perceptron._core.learning.model import Foreign
from stream_perceptron._errors import BadEvent
from stream_perceptron._events.times import is_within
from stream_perceptron._text import option

from .quality import RETRACTED
from .scored import Scored
from .selection import AS_USUAL, Selection, marks_of

include "ranking.pxi"
include "window.pxi"
include "blocks.pxi"
include "fields.pxi"
include "budget.pxi"
include "tally.pxi"
include "compared.pxi"

__all__ = [
    "BudgetAccount", "FieldHealth", "FieldWatch", "Ranking", "Tally", "Trainer", "class_name",
    "is_missing_label", "sum_rankings",
]


def is_missing_label(label):
    return is_missing(label)


@cython.final
cdef class Trainer:
    """Drives any classifier, and keeps its tally."""

    cdef Learner learner
    cdef Classes classes
    cdef double[MAX_CLASSES] probabilities
    cdef bint has_probabilities, refuses_weights, is_compiled
    cdef dict named  # the probabilities by the classes' names, cached; or None
    cdef list names  # of the classes, cached
    cdef int named_classes  # how many classes there were when `names` was made
    cdef readonly Tally tally
    cdef readonly object model
    cdef readonly bint learns
    cdef public bint stops_when_spent
    cdef readonly Py_ssize_t top_k  # how many classes a prediction shows; 0 for all
    cdef public list skip  # the ranges of time whose events are only predicted
    cdef readonly object min_confidence  # below which a prediction is withheld; or None
    cdef object _entities
    cdef readonly object selection  # a Selection, or None if every label is seen alike
    cdef readonly object choice  # what `selection` made of the event predicted last
    cdef list predictions  # None if nobody wants them

    def __cinit__(self, model, Py_ssize_t window, bint learns=True, bint keeps_predictions=False,
                  top_k=None, min_confidence=None):
        if top_k is not None and top_k < 1:
            raise ValueError(f"{option('top_k')} is 1 or more, not {top_k}")
        if min_confidence is not None and not 0 <= min_confidence <= 1:
            raise ValueError(f"{option('min_confidence')} is from 0 to 1, not {min_confidence}")
        self.min_confidence = min_confidence
        self.attach(model)
        self.tally = Tally(self.learner, window)
        self.follow_ignored()
        self.learns, self.top_k, self.skip = learns, top_k or 0, []
        self.predictions = [] if keeps_predictions else None

    cdef int attach(self, model) except -1:
        # A subclass with its own methods has to be called through them.
        compiled = isinstance(model, Model) and all([
            getattr(type(model), name) is getattr(Model, name)
            for name in ("learn_one", "predict_one", "predict_proba_one")
        ])
        self.model, self.is_compiled = model, compiled
        self.learner = model if compiled else Foreign(model)
        self.refuses_weights = not (compiled or self.learner.takes_weight)
        self.classes = self.learner.known
        if self.classes is None:
            raise RuntimeError("the model's __init__ has not run")
        self.named_classes = -1
        return 0

    def switch_to(self, model, list old_labels not None):
        """Goes on with another model, or with the same one after it was overwritten."""
        self.attach(model)
        self.tally.follow_classes(self.learner, old_labels)
        self.follow_ignored()

    cdef int follow_ignored(self) except -1:
        if isinstance(self.model, Model):
            self.tally.fields.ignore((<Model>self.model).settings.ignore)
        return 0

    @property
    def entities(self):
        """The past of each card, shop or the like; or None."""
        return self._entities

    @entities.setter
    def entities(self, entities):
        self._entities = entities
        self.tally.fields.identifiers = frozenset(() if entities is None else entities.fields)

    def select(self, blocks, let_through, ask, bint has_default):
        """From now on, predictions say which events to let through and which to ask about."""
        self.check_label(blocks)
        is_needed = blocks is not None or ask is not None
        self.selection = Selection(blocks, let_through, ask, has_default) if is_needed else None

    def hand_over_predictions(self):
        """Those made since the last call."""
        if not self.predictions:
            return []
        made, self.predictions = self.predictions, []
        return made

    @property
    def counts_updates(self):
        return isinstance(self.learner, Model)

    @property
    def labels(self):
        return [label for label in self.classes.labels if label is not None]

    @property
    def model_version(self):
        return self.version()

    cdef inline int64_t version(self) noexcept:
        """The labelled events learned. A foreign classifier has only those that we taught it."""
        if self.is_compiled or isinstance(self.model, Model):
            return (<Model>self.model).events
        return self.tally.budget.learned

    @property
    def halted(self):
        return self.stops_when_spent and self.tally.budget.spent

    def take(self, batch, Py_ssize_t start, Py_ssize_t stop):
        """Takes the batch's events from `start` to `stop`, or until the budget halts it.

        Returns where it got to, and what stopped it there: a BadEvent, or what is not an event.
        """
        cdef Py_ssize_t i = start
        cdef Event event
        events, record_id = batch.events, batch.records.id
        times = batch.times if self.skip or self._entities is not None else None
        try:
            while i < stop and not (self.stops_when_spent and self.tally.budget.spent):
                decoded = event_at(events, i)
                if type(decoded) is not Event:
                    return i, decoded
                event = <Event>decoded
                id_ = event.id
                if id_ is None and self.predictions is not None:
                    id_ = record_id(i)
                if times is None and self._entities is None:
                    self.step(id_, event.features, event.label, event.weight, event.compared)
                else:
                    self.step_in_time(id_, event, times[i] if times else None)
                i += 1
        except BadEvent as error:
            return i, error
        return i, None

    cdef int step_in_time(self, id_, Event event, seconds) except -1:
        x = self.described(event.features, seconds)
        if self.skips(seconds):
            self.pass_over(id_, x, event.label)
            return 0
        self.step(id_, x, event.label, event.weight, event.compared)
        self.note_entities(event.features, seconds, event.label)
        return 0

    cpdef described(self, x, seconds):
        """The features, with those from the past of the event's entities."""
        return x if self._entities is None else self._entities.describe(x, seconds)

    cpdef note_entities(self, x, seconds, y=None):
        """Adds the event to its entities' past. Returns what they need with a late label."""
        if self._entities is None:
            return None
        self.tally.fields.see(x)
        if not self.learns:
            return None
        trace = self._entities.add_event(x, seconds)
        return trace if is_missing(y) else self._entities.add_label(trace, y)

    cpdef step(self, id_, x, y, w, compared=None):
        """Predicts and, if there is a label, scores and learns."""
        if is_missing(y):
            self.predict(id_, x, None, needs_probabilities=False)
            return
        cdef double weight = self.weight(w)
        cdef int index = self.classes.find(y)
        cdef int predicted = self.predict(id_, x, y, needs_probabilities=True)
        if index == NO_CLASS:
            index = self.classes.find(y)  # a foreign model's prediction may have just named it
        cdef Probabilities served = NO_PROBABILITIES
        if self.has_probabilities:
            served.of_label = 0 if index == NO_CLASS else self.probabilities[index]
            served.of_positive = self.probabilities[1]
            if self.classes.labels[1] is None:
                served.of_positive = max(1 - self.probabilities[0], 0)
            if predicted != NO_CLASS:
                served.of_predicted = self.probabilities[predicted]
        if self.learns and not self.tally.budget.spent:
            index = self.learn(predicted, index, y, weight)
        self.tally.score(self.tally.verdict(predicted, index, served, 1))
        if compared is not None:
            score_compared(self.tally.compared_tally(), compared, index, 1)

    cpdef bint skips(self, seconds) except -1:
        """Whether an event of that time, which may be None, is left unlearned."""
        return len(self.skip) > 0 and is_within(seconds, self.skip)

    def pass_over(self, id_, x, y):
        """Predicts an event that is skipped, and neither scores nor learns it."""
        self.predict(id_, x, None if is_missing(y) else y, needs_probabilities=False)
        self.tally.others["skipped"] += 1
        self.tally.others["skipped/in_range"] += 1

    def check_label(self, y):
        """Raises now what `settle` would raise later."""
        self.find(y)

    def check_weight(self, w):
        self.weight(w)

    def answer(self, x, id_=None):
        """The prediction for a question. Nothing is counted or written."""
        cdef int predicted = self.learner.see(x)
        self.estimate()
        answer = self.prediction(id_, self.label_at(predicted), self.by_name(), self.version())
        del answer["id"]
        if id_ is not None and self.is_flagged(predicted) and self.selection.lets_through(id_):
            answer["let_through"] = True
        return answer

    cpdef dict prediction(self, id_, answer, dict probabilities, version):
        """As users get it. `probabilities` are by the classes' names."""
        shown = probabilities
        if self.top_k:
            shown = dict(heapq.nlargest(self.top_k, probabilities.items(), key=itemgetter(1)))
        prediction = {
            "id": id_, "prediction": answer, "probabilities": shown, "model_version": version
        }
        if self.min_confidence is not None and self.abstains(answer, probabilities):
            prediction["prediction"], prediction["abstained"] = None, True
        return prediction

    cdef bint abstains(self, answer, dict probabilities) except -1:
        return answer is None or probabilities.get(class_name(answer), 1) < self.min_confidence

    # Late labels. `waiting` is the event's entry in the join, a `_state.waiting.Waiting`.

    def serve(self, id_, x, y):
        """Predicts, and returns what `settle` needs: the answer, the probabilities by name, and
        the bytes that the model wants back."""
        cdef int predicted = self.predict(id_, x, y, needs_probabilities=True)
        return self.label_at(predicted), self.by_name(), self.learner.served()

    def settle(self, waiting, x, y, bint may_be_corrected=True):
        """Scores the answer that was served, and learns. Returns what `correct` would need."""
        cdef Tally tally = self.tally
        cdef double weight = self.recall(waiting, x)
        cdef Verdict verdict = self.verdict_on(waiting, y)
        cdef int64_t learned_at = 0
        if self.learns and not tally.budget.spent:
            verdict.label = self.learn(verdict.predicted, verdict.label, y, weight)
            learned_at = tally.budget.learned
        tally.score(verdict)
        in_compared_window = None
        if waiting.compared is not None:
            in_compared_window = score_compared(
                tally.compared_tally(), waiting.compared, verdict.label, verdict.stands_for
            )
        if not may_be_corrected:
            return None
        majority, last = self.label_at(verdict.majority), self.label_at(verdict.last)
        return Scored(y, majority, last, learned_at, tally.recent_window.added, in_compared_window)

    def correct(self, waiting, x, y):
        """Puts `y` in place of the label under which the event was scored. Returns as `settle`."""
        cdef Tally tally = self.tally, compared
        scored = replace(waiting.scored, label=y)
        cdef double weight = self.recall(waiting, x)
        cdef Verdict old = self.verdict_on(waiting, waiting.scored.label)
        cdef Verdict new = self.verdict_on(waiting, y)
        old.majority = new.majority = self.find(scored.majority)
        old.last = new.last = self.find(scored.last_label)
        cdef bint may_learn = self.learns and not tally.budget.spent
        if may_learn and not scored.learned_at:  # the model was frozen then
            new.label = self.learn(new.predicted, new.label, y, weight)
            scored.learned_at = tally.budget.learned
        elif may_learn:
            tally.updates += self.learner.correct(old.label, new.label, y, weight)
            new.label = self.classes.find(y)
            if old.predicted == old.label:
                tally.budget.charge()
                scored.learned_at = tally.budget.learned
            elif new.predicted == new.label:
                tally.budget.refund(scored.learned_at)
                tally.others[RETRACTED + "charged"] += 1
        scored.in_window = tally.correct(old, new, scored.in_window)
        if scored.in_compared_window is not None:
            compared = tally.compared_tally()
            scored.in_compared_window = compared.correct(
                verdict_on_compared(compared, waiting.compared, old.label, old.stands_for),
                verdict_on_compared(compared, waiting.compared, new.label, new.stands_for),
                scored.in_compared_window,
            )
        return scored

    def is_same_class(self, one, other):
        return self.classes.key(one) == self.classes.key(other)

    cdef double recall(self, waiting, x) except -1:
        """Shows the model the event again, and returns the event's weight."""
        cdef double weight = self.weight(waiting.weight)
        self.learner.see(x)
        self.learner.recall(waiting.served)
        return weight

    cdef Verdict verdict_on(self, waiting, y) except *:
        cdef int index = self.classes.find(y), predicted = self.find(waiting.answer)
        names = self.class_names()
        name = class_name(y) if index == NO_CLASS else names[index]
        answer = None if predicted == NO_CLASS else names[predicted]
        served = read_served(waiting.probabilities, name, answer, names)
        return self.tally.verdict(predicted, index, served, waiting.stands_for)

    def observe(self, y, answer, probabilities):
        """Scores an answer that was made elsewhere."""
        cdef int index = self.index_of(y)
        cdef int predicted = NO_CLASS if answer is None else self.index_of(answer)
        self.tally.events += 1
        served = read_served(probabilities, y, answer, self.classes.labels)
        self.tally.score(self.tally.verdict(predicted, index, served, 1))

    # The steps that all these share

    cdef inline int find(self, label) except -2:
        return NO_CLASS if label is None else self.classes.find(label)

    cdef inline object label_at(self, int index):
        return None if index == NO_CLASS else self.classes.labels[index]

    cdef int index_of(self, label) except -1:
        cdef int index = self.classes.find(label)
        return self.classes.add(label) if index == NO_CLASS else index

    cdef inline double weight(self, w) except -1:
        if w is None or (is_missing(w) and w == w):  # NaN is no missing weight, but a bad one
            return 1
        cdef double weight = checked_weight(w)
        if weight != 1 and self.refuses_weights:
            raise BadEvent("the classifier's learn_one takes no weights", "weight")
        return weight

    cdef int predict(self, id_, x, y, bint needs_probabilities) except -2:
        cdef int predicted = self.learner.see(x)
        if needs_probabilities or self.predictions is not None or self.selection is not None:
            self.estimate()
        if self.selection is not None:
            probabilities = self.by_name().values()
            self.choice = self.selection.choose(id_, self.is_flagged(predicted), probabilities)
        if self.predictions is not None:
            answer = self.label_at(predicted)
            prediction = self.prediction(id_, answer, self.by_name(), self.version())
            if self.selection is not None and self.choice is not AS_USUAL:
                prediction.update(marks_of(self.choice))
            if y is not None:
                prediction["label"] = y
            self.predictions.append(prediction)
        self.tally.events += 1
        if self._entities is None:  # otherwise `note_entities` has the event as it came
            self.tally.fields.see(x)
        return predicted

    cdef bint is_flagged(self, int predicted) except -1:
        """Whether the prediction just made is one that users act on."""
        if self.selection is None or self.selection.blocks is None or predicted == NO_CLASS:
            return False
        if class_in(self.classes, self.selection.blocks) != predicted:
            return False
        answer = self.label_at(predicted)
        return self.min_confidence is None or not self.abstains(answer, self.by_name())

    cdef inline int estimate(self) except -1:
        self.has_probabilities, self.named = self.learner.estimate(self.probabilities), None
        return 0

    cdef dict by_name(self):
        """The last estimate. All who ask share one dict, which none may change."""
        cdef int i
        if self.named is None:
            self.named = {}
            for i, name in enumerate(self.class_names()):
                if self.has_probabilities and name is not None:
                    self.named[name] = self.probabilities[i]
        return self.named

    cdef list class_names(self):
        if self.named_classes != self.classes.seen:
            self.names, self.named_classes = self.tally.class_names(), self.classes.seen
        return self.names

    cdef inline int learn(self, int predicted, int index, y, double weight) except -1:
        """Teaches the event last seen, and returns the label's index, which may be new."""
        self.tally.updates += self.learner.teach(index, y, weight)
        if index == NO_CLASS:
            index = self.classes.find(y)
        self.tally.budget.learned += 1
        if predicted != index:
            self.tally.budget.charge()
        return index


cdef Probabilities read_served(probabilities, label, answer, list classes) except *:
    """`label`, `answer` and `classes` are spelled as the keys of the probabilities are."""
    if not probabilities:
        return NO_PROBABILITIES
    cdef Probabilities served = Probabilities(
        probabilities.get(label, 0), 0, probabilities.get(answer, -1)
    )
    if classes[1] in probabilities:
        served.of_positive = probabilities[classes[1]]
    else:  # no positive label had come yet, or it is not listed
        others = [probability for key, probability in probabilities.items() if key != classes[0]]
        served.of_positive = sum(others) if others else max(1 - probabilities[classes[0]], 0)
    return served
