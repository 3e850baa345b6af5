"""Decodes a record when asked, so that it reuses the memory of the one before."""

cimport cython

from stream_perceptron._events.event cimport Event, EventSequence

from .ahead cimport ScanAhead

from stream_perceptron._errors import BadEvent
from stream_perceptron.connectors._batch import SKIPPED


@cython.final
cdef class LazyEvents(EventSequence):
    """What `ahead` leaves goes to `quickly`. If that fails, `carefully` decodes or names the cause.

    `beside` gives, by index, the fields that are in a record's key and headers.
    """

    cdef object records, quickly, carefully, extract, finish, beside
    cdef ScanAhead ahead

    def __cinit__(self, records, ScanAhead ahead, quickly, carefully, extractor, beside=None):
        self.records, self.quickly, self.carefully = records, quickly, carefully
        self.ahead, self.extract, self.beside = ahead, extractor.extract, beside
        self.finish = extractor.finish if extractor.checks_parts else None

    def __len__(self):
        return len(self.records)

    cdef object at(self, Py_ssize_t index):
        try:
            event = self.decode(index)
            if type(event) is dict:
                event = self.extract(event, None if self.beside is None else self.beside(index))
            elif self.finish is not None and event is not None:
                event = self.finish(event)
        except BadEvent as error:
            return error.with_traceback(None)
        return SKIPPED if event is None else event

    def all(self):
        return [self.at(index) for index in range(len(self.records))]

    cdef object decode(self, Py_ssize_t index):
        event = None if self.ahead is None else self.ahead.event(self.records, index)
        if event is not None:
            return event
        record = self.records[index]
        if self.quickly is not None and type(record) is bytes:
            try:
                return self.quickly(record)
            except (ValueError, RecursionError):
                pass
        return self.carefully(record)


def with_own_times(times, events):
    """The records' times, with each event's own in place of its record's."""
    cdef list own = list(times)
    cdef Py_ssize_t index
    for index, event in enumerate(events):
        if type(event) is Event and (<Event>event).time is not None:
            own[index] = (<Event>event).time
    return own
