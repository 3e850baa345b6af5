"""The step for each event: predict, score, learn."""

cimport cython
from libc.stdint cimport int64_t

from stream_perceptron._core.learning.model cimport (
    MAX_CLASSES,
    NO_CLASS,
    Classes,
    is_missing,
    Learner,
    checked_weight,
    Model,
)
from stream_perceptron._events.event cimport Event, event_at

import heapq
from operator import itemgetter

from stream_perceptron._errors import BadEvent
from stream_perceptron._core.learning.model import Foreign
from stream_perceptron._events.times import is_within
from stream_perceptron._text import option

include "ranking.pxi"
include "window.pxi"
include "blocks.pxi"
include "fields.pxi"
include "tally.pxi"

cdef Probabilities NO_PROBABILITIES = Probabilities(-1, -1)


def is_missing_label(label):
    return is_missing(label)


@cython.final
cdef class Trainer:
    """Drives any classifier, and keeps its tally."""

    cdef Learner learner
    cdef Classes known
    cdef double[MAX_CLASSES] probabilities
    cdef bint has_probabilities, refuses_weights, is_compiled
    cdef list names  # of the classes, cached
    cdef int named_classes  # how many classes there were when `names` was made
    cdef readonly Tally tally
    cdef readonly object model
    cdef readonly bint learns
    cdef public bint stops_when_spent
    cdef readonly Py_ssize_t top_k  # how many classes a prediction shows; 0 for all
    cdef public list skip  # the ranges of time whose events are only predicted
    cdef list predictions  # None if nobody wants them

    def __cinit__(self, model, Py_ssize_t window, bint learns=True, bint keeps_predictions=False,
                  top_k=None):
        if top_k is not None and top_k < 1:
            raise ValueError(f"{option('top_k')} is 1 or more, not {top_k}")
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
        self.known = self.learner.known
        if self.known is None:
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
        return [label for label in self.known.labels if label is not None]

    @property
    def model_version(self):
        return self.version()

    cdef inline int64_t version(self) noexcept:
        """The labelled events learned. A foreign classifier has only those that we taught it."""
        if self.is_compiled or isinstance(self.model, Model):
            return (<Model>self.model).events
        return self.tally.learned

    @property
    def halted(self):
        return self.stops_when_spent and self.tally.spent

    def take(self, batch, Py_ssize_t start, Py_ssize_t stop):
        """Takes the batch's events from `start` to `stop`, or until the budget halts it.

        Returns where it got to, and what stopped it there: a BadEvent, or what is not an event.
        """
        cdef Py_ssize_t i = start
        cdef Event event
        events, record_id = batch.events, batch.records.id
        times = batch.times if self.skip else None
        try:
            while i < stop and not (self.stops_when_spent and self.tally.spent):
                decoded = event_at(events, i)
                if type(decoded) is not Event:
                    return i, decoded
                event = <Event>decoded
                id_ = event.id
                if id_ is None and self.predictions is not None:
                    id_ = record_id(i)
                if times is not None and self.skips(times[i]):
                    self.pass_over(id_, event.features, event.label)
                else:
                    self.step(id_, event.features, event.label, event.weight)
                i += 1
        except BadEvent as error:
            return i, error
        return i, None

    cpdef step(self, id_, x, y, w):
        """Predicts and, if there is a label, scores and learns."""
        if is_missing(y):
            self.predict(id_, x, None, False)
            return
        cdef double weight = 1 if w is None else self.weight(w)
        cdef int index = self.known.find(y)
        cdef int predicted = self.predict(id_, x, y, True)
        if index == NO_CLASS:
            index = self.known.find(y)  # a foreign model's prediction may have just named it
        cdef Probabilities given = NO_PROBABILITIES
        if self.has_probabilities:
            given.of_label = 0 if index == NO_CLASS else self.probabilities[index]
            given.of_positive = self.probabilities[1]
            if self.known.labels[1] is None:
                given.of_positive = max(1 - self.probabilities[0], 0)
        self.learn_and_score(predicted, index, y, weight, given)

    cpdef bint skips(self, seconds) except -1:
        """Whether an event of that time, which may be None, is left unlearned."""
        return len(self.skip) > 0 and is_within(seconds, self.skip)

    def pass_over(self, id_, x, y):
        """Predicts an event that is skipped, and neither scores nor learns it."""
        self.predict(id_, x, None if is_missing(y) else y, False)
        self.tally.others["skipped"] += 1

    def check(self, y, w):
        """Raises what `settle` would about this label and weight."""
        if y is not None:
            self.known.find(y)
        if w is not None:
            self.weight(w)

    def ask(self, x):
        """The answer and the probabilities to show. Nothing is counted or written."""
        cdef int predicted = self.learner.see(x)
        self.has_probabilities = self.learner.estimate(self.probabilities)
        return None if predicted == NO_CLASS else self.known.labels[predicted], self.shown()

    def serve(self, id_, x, y):
        """Predicts, and returns the answer and the probabilities by name, for `settle`."""
        cdef int predicted = self.predict(id_, x, y, True)
        return None if predicted == NO_CLASS else self.known.labels[predicted], self.by_name()

    def served(self):
        """Right after `serve`: what else the model wants back at `settle`, as bytes or None."""
        return self.learner.served()

    def settle(self, x, y, w, answer, dict probabilities not None, served=None):
        """Scores the answer that was served, and learns."""
        cdef double weight = 1 if w is None else self.weight(w)
        self.learner.see(x)
        self.learner.recall(served)
        cdef int index = self.known.find(y)
        cdef int predicted = NO_CLASS if answer is None else self.known.find(answer)
        name = class_name(y if index == NO_CLASS else self.known.labels[index])
        given = look_up(probabilities, name, self.class_names())
        self.learn_and_score(predicted, index, y, weight, given)

    def observe(self, y, answer, probabilities):
        """Scores an answer that was made elsewhere."""
        cdef int index = self.index_of(y)
        cdef int predicted = NO_CLASS if answer is None else self.index_of(answer)
        self.tally.events += 1
        self.tally.score(predicted, index, look_up(probabilities, y, self.known.labels))

    cdef int index_of(self, label) except -1:
        cdef int index = self.known.find(label)
        return self.known.add(label) if index == NO_CLASS else index

    cdef double weight(self, w) except -1:
        cdef double weight = 1 if is_missing(w) and w == w else checked_weight(w)
        if weight != 1 and self.refuses_weights:
            raise BadEvent("the classifier's learn_one takes no weights", "weight")
        return weight

    cdef int predict(self, id_, x, y, bint estimate) except -2:
        cdef int predicted = self.learner.see(x)
        if estimate or self.predictions is not None:
            self.has_probabilities = self.learner.estimate(self.probabilities)
        if self.predictions is not None:
            prediction = {
                "id": id_,
                "prediction": None if predicted == NO_CLASS else self.known.labels[predicted],
                "probabilities": self.shown(),
                "model_version": self.version(),
            }
            if y is not None:
                prediction["label"] = y
            self.predictions.append(prediction)
        self.tally.events += 1
        self.tally.fields.see(x)
        return predicted

    cdef dict shown(self):
        cdef dict probabilities = self.by_name()
        if not self.top_k:
            return probabilities
        return dict(heapq.nlargest(self.top_k, probabilities.items(), key=itemgetter(1)))

    cdef dict by_name(self):
        cdef int i
        if not self.has_probabilities:
            return {}
        names = self.class_names()
        return {name: self.probabilities[i] for i, name in enumerate(names) if name is not None}

    cdef list class_names(self):
        if self.named_classes != self.known.seen:
            self.names, self.named_classes = self.tally.class_names(), self.known.seen
        return self.names

    cdef int learn_and_score(self, int predicted, int index, y, double weight,
                             Probabilities given) except -1:
        cdef Tally tally = self.tally
        if self.learns and not tally.spent:
            tally.updates += self.learner.teach(index, y, weight)
            if index == NO_CLASS:
                index = self.known.find(y)
            tally.charge(predicted != index)
        tally.score(predicted, index, given)
        return 0


cdef Probabilities look_up(probabilities, label, list classes) except *:
    """`label` and `classes` are spelled as the keys of the probabilities are."""
    if not probabilities:
        return NO_PROBABILITIES
    cdef double of_label = probabilities.get(label, 0)
    if classes[1] in probabilities:
        return Probabilities(of_label, probabilities[classes[1]])
    # No positive label had come yet, or it is not listed.
    others = [probability for key, probability in probabilities.items() if key != classes[0]]
    return Probabilities(of_label, sum(others) if others else max(1 - probabilities[classes[0]], 0))
