"""The step for each event: predict, score, learn."""

cimport cython
from cpython.dict cimport PyDict_DelItem, PyDict_GetItem
from cpython.ref cimport PyObject

from stream_perceptron._core.learning.classes cimport MAX_CLASSES, NO_CLASS, Classes, is_missing
from stream_perceptron._core.learning.learner cimport Learner, checked_weight
from stream_perceptron._core.learning.model cimport Model
from .tally cimport Tally

from stream_perceptron._errors import BadEvent
from stream_perceptron._core.learning.learner import Foreign
from .tally import class_name


cdef inline object take(dict event, object field):
    if field is None:
        return None
    cdef PyObject* found = PyDict_GetItem(event, field)
    if found == NULL:
        return None
    value = <object>found
    PyDict_DelItem(event, field)
    return value


@cython.final
cdef class Trainer:
    """Drives any classifier, and keeps its tally."""

    cdef Learner learner
    cdef Classes known
    cdef double[MAX_CLASSES] probabilities
    cdef bint has_probabilities, refuses_weights
    cdef list names
    cdef int named_classes
    cdef readonly Tally tally
    cdef public bint learns, stops_when_spent
    cdef public object label_field, id_field, weight_field, time_field, joiner
    cdef public list predictions  # None if nobody wants them

    def __cinit__(self, model, Py_ssize_t window):
        # A subclass with its own methods has to be called through them.
        compiled = isinstance(model, Model) and all([
            getattr(type(model), name) is getattr(Model, name)
            for name in ("learn_one", "predict_one", "predict_proba_one")
        ])
        self.learner = model if compiled else Foreign(model)
        self.refuses_weights = not (compiled or self.learner.takes_weight)
        self.known = self.learner.known
        if self.known is None:
            raise RuntimeError("the model's __init__ has not run")
        self.tally = Tally(self.learner, window)
        self.learns = True
        self.named_classes = -1

    @property
    def counts_updates(self):
        return isinstance(self.learner, Model)

    @property
    def labels(self):
        return [label for label in self.known.labels if label is not None]

    @property
    def halted(self):
        return self.stops_when_spent and self.tally.spent

    def run(self, events, Py_ssize_t start, Py_ssize_t stop, record_id):
        """Takes events[start:stop], each a record, an (x, y, w) or the error of its decoding.

        Returns where it got to, and the BadEvent if it was one that stopped it there.
        """
        cdef Py_ssize_t i = start
        try:
            while i < stop and not (self.stops_when_spent and self.tally.spent):
                # Before the record is touched: events that time out may spend the budget.
                if self.joiner is not None:
                    self.joiner.advance(i)
                    if self.stops_when_spent and self.tally.spent:
                        break
                event, id_ = events[i], None
                if type(event) is dict:
                    x, y, w = event, take(event, self.label_field), take(event, self.weight_field)
                    id_ = take(event, self.id_field)
                    take(event, self.time_field)
                    # Only a join needs an id: without one, the record's number stands in.
                    if (id_ is not None or self.joiner is not None) and (
                        type(id_) not in (str, int, float) or id_ == ""
                    ):
                        raise BadEvent(f"the record has no usable {self.id_field!r}", "id")
                elif type(event) is tuple:
                    x, y, w = event
                else:
                    raise event
                if self.joiner is not None:
                    self.joiner.take(id_, x, None if is_missing(y) else y, w, i)
                else:
                    if id_ is None and self.predictions is not None:
                        id_ = record_id(i)
                    self.step(id_, x, y, w)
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
        cdef double probability = -1
        if self.has_probabilities:
            probability = 0 if index == NO_CLASS else self.probabilities[index]
        self.conclude(predicted, index, y, weight, probability)

    def check(self, y, w):
        """Raises what `settle` would about this label and weight."""
        if y is not None:
            self.known.find(y)
        if w is not None:
            self.weight(w)

    def ask(self, x):
        """The answer and the probabilities by name. Nothing is counted or written."""
        cdef int predicted = self.learner.see(x)
        self.has_probabilities = self.learner.estimate(self.probabilities)
        return None if predicted == NO_CLASS else self.known.labels[predicted], self.by_name()

    def serve(self, id_, x, y):
        """Predicts, and returns the answer and the probabilities by name, for `settle`."""
        cdef int predicted = self.predict(id_, x, y, True)
        return None if predicted == NO_CLASS else self.known.labels[predicted], self.by_name()

    def settle(self, x, y, w, answer, dict probabilities not None):
        """Scores the answer that was served, and learns."""
        cdef double weight = 1 if w is None else self.weight(w)
        self.learner.see(x)
        cdef int index = self.known.find(y)
        cdef int predicted = NO_CLASS if answer is None else self.known.find(answer)
        name = class_name(y if index == NO_CLASS else self.known.labels[index])
        cdef double probability = probabilities.get(name, 0) if probabilities else -1
        self.conclude(predicted, index, y, weight, probability)

    def observe(self, y, answer, probabilities):
        """Scores an answer that was made elsewhere."""
        cdef int index = self.index_of(y)
        cdef int predicted = NO_CLASS if answer is None else self.index_of(answer)
        self.tally.events += 1
        self.tally.score(predicted, index, probabilities.get(y, 0) if probabilities else -1)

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
                "probabilities": self.by_name(),
            }
            if y is not None:
                prediction["label"] = y
            self.predictions.append(prediction)
        self.tally.events += 1
        return predicted

    cdef dict by_name(self):
        cdef int i
        if not self.has_probabilities:
            return {}
        if self.named_classes != self.known.seen:
            self.rename()
        return {
            name: self.probabilities[i] for i, name in enumerate(self.names) if name is not None
        }

    cpdef rename(self):
        """To be called after the learner's classes were replaced."""
        self.names = [None if label is None else class_name(label) for label in self.known.labels]
        self.named_classes = self.known.seen

    cdef int conclude(self, int predicted, int index, y, double weight,
                      double probability) except -1:
        cdef Tally tally = self.tally
        if self.learns and not tally.spent:
            tally.updates += self.learner.teach(index, y, weight)
            if index == NO_CLASS:
                index = self.known.find(y)
            tally.charge(predicted != index)
        tally.score(predicted, index, probability)
        return 0
