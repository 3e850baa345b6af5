cimport cython


@cython.final
cdef class Event:
    cdef readonly object features, label, weight, id, time


cdef inline Event new_event(features, label, weight):
    cdef Event event = Event.__new__(Event)
    event.features, event.label, event.weight = features, label, weight
    return event
