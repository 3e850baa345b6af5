cimport cython


@cython.final
cdef class Event:
    cdef readonly object features, label, weight, id, time


cdef class EventSequence:
    cdef object at(self, Py_ssize_t index)


cdef inline object event_at(events, Py_ssize_t index):
    return (<EventSequence>events).at(index) if isinstance(events, EventSequence) else events[index]


cdef inline Event new_event(features, label, weight):
    cdef Event event = Event.__new__(Event)
    event.features, event.label, event.weight = features, label, weight
    return event
