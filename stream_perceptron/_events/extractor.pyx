"""Takes the label, id, weight and time out of a decoded record. Nothing else does."""

cimport cython
from cpython.dict cimport PyDict_DelItem, PyDict_GetItem
from cpython.ref cimport PyObject

from .event cimport Event, new_event

from stream_perceptron._errors import BadEvent

from .times import to_seconds


cdef inline object take(dict document, object field):
    if field is None:
        return None
    cdef PyObject* found = PyDict_GetItem(document, field)
    if found == NULL:
        return None
    value = <object>found
    PyDict_DelItem(document, field)
    return value


@cython.final
cdef class Extractor:
    """A document is a decoded record. Both methods use it up: what is left are the features."""

    cdef object label, id, weight, time
    cdef bint needs_id, needs_time

    def __cinit__(self, fields, bint needs_id=False, bint needs_time=False):
        self.label, self.id = fields.label, fields.id
        self.weight, self.time = fields.weight, fields.time
        self.needs_id, self.needs_time = needs_id, needs_time

    cpdef Event split(self, dict document):
        """The event with its parts as they were given, which is enough to answer a question."""
        cdef Event event = new_event(
            document, take(document, self.label), take(document, self.weight)
        )
        event.id, event.time = take(document, self.id), take(document, self.time)
        return event

    def extract(self, dict document not None):
        """The event for the loop: its id is checked, and its time is in seconds if needed."""
        cdef Event event = self.split(document)
        if self.needs_time and event.time is not None:
            try:
                event.time = to_seconds(event.time)
            except (ValueError, TypeError, OverflowError):
                raise BadEvent(f"{self.time!r} is {event.time!r:.40}, not a time") from None
        # Only a join needs an id: without one, the record's number stands in.
        if event.id is not None or self.needs_id:
            if type(event.id) not in (str, int, float) or event.id == "":
                raise BadEvent(f"the record has no usable {self.id!r}", "id")
        return event
