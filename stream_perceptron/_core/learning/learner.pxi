# What the loop needs of a classifier, and the adapter for those that are not ours.

from libc.math cimport NAN
from libc.string cimport memset

from stream_perceptron._events.event cimport ScannedEvent

import inspect

from stream_perceptron._errors import BadEvent


cdef double checked_weight(object weight) except -1:
    cdef double value
    try:
        value = weight
    except (TypeError, ValueError, OverflowError):
        value = NAN
    if not 0 <= value <= 1e12:
        raise BadEvent(f"a weight is a number from 0 to 1e12, not {weight!r:.40}", "weight")
    return value


cdef class Learner:
    """`see` an event, then `estimate` and `teach` as needed. Classes are indices in `known`."""

    cdef int see(self, object x) except -2:
        """Returns the prediction, or NO_CLASS."""
        raise NotImplementedError

    cdef int estimate(self, double* out) except -1:
        """Writes a probability for each class, and returns whether there are any."""
        raise NotImplementedError

    cdef int teach(self, int index, object label, double weight) except -1:
        """Learns the label, whose index `known.find` gave. Returns whether weights moved."""
        raise NotImplementedError

    cdef int correct(self, int old, int index, object label, double weight) except -1:
        """As `teach`, for an event that was taught earlier as the class `old`.

        A classifier that cannot take the wrong lesson back learns the right one on top of it.
        """
        return self.teach(index, label, weight)

    cdef object served(self):
        """Bytes to keep beside the answer last seen until its label comes, or None."""
        return None

    cdef int recall(self, object served) except -1:
        """Takes back what `served` gave, or None, between `see` and `teach` of that event."""
        return 0


cdef class Foreign(Learner):
    """Any river classifier or pipeline."""

    cdef object model, x
    cdef bint has_probabilities
    cdef readonly bint takes_weight

    def __cinit__(self, model):
        self.model, self.known, self.has_probabilities = model, Classes(), True
        parameters = inspect.signature(model.learn_one).parameters.values()
        self.takes_weight = any([p.name == "w" or p.kind == p.VAR_KEYWORD for p in parameters])

    cdef int see(self, object x) except -2:
        self.x = (<ScannedEvent>x).as_dict() if type(x) is ScannedEvent else x
        label = self.model.predict_one(self.x)
        if label is None:
            return NO_CLASS
        # river's binary classifiers answer False before they have met it.
        cdef int index = self.known.find(label)
        return self.known.add(label) if index == NO_CLASS else index

    cdef int estimate(self, double* out) except -1:
        if not self.has_probabilities:
            return False
        try:
            probabilities = self.model.predict_proba_one(self.x)
        except (NotImplementedError, AttributeError):
            self.has_probabilities = False
            return False
        memset(out, 0, self.known.size() * sizeof(double))
        cdef int index
        for label, probability in probabilities.items():
            index = self.known.find(label)
            if index != NO_CLASS:
                out[index] = probability
        return bool(probabilities)

    cdef int teach(self, int index, object label, double weight) except -1:
        # The model would take each spelling for a class of its own.
        if index == NO_CLASS:
            index = self.known.find(label)
        if index != NO_CLASS:
            label = self.known.labels[index]
        elif type(label) is str:
            label = label.strip()
        self.model.learn_one(self.x, label, **({} if weight == 1 else {"w": weight}))
        if index == NO_CLASS:
            self.known.add(label)
        return False
