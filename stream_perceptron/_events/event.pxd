cimport cython
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t


@cython.final
cdef class Event:
    cdef readonly object features, label, weight, id, time
    cdef readonly object compared  # another model's answer
    cdef readonly bint is_update  # whether the record changes a row that came before


cdef class EventSequence:
    cdef object at(self, Py_ssize_t index)


cdef inline object event_at(events, Py_ssize_t index):
    return (<EventSequence>events).at(index) if isinstance(events, EventSequence) else events[index]


cdef inline Event new_event(features, label, weight):
    cdef Event event = Event.__new__(Event)
    event.features, event.label, event.weight = features, label, weight
    return event


cdef enum ValueType:
    FLOAT, INTEGER, BOOLEAN, STRING, ESCAPED_STRING


cdef enum:
    TOP = 0  # the node of the event itself
    NOT_AN_ITEM = 0xFFFF
    UNRESOLVED = -2


cdef struct Text:
    uint32_t start, size  # in the record; if it had escapes, in the event's `unescaped`


cdef union Content:
    double number
    int64_t whole  # also for a boolean
    Text text


cdef struct ScannedValue:
    uint16_t node
    uint16_t position  # in its list, or NOT_AN_ITEM
    ValueType type
    Content content


cdef struct KeyNode:
    int32_t parent
    int32_t field  # the index in the encoder's field cache; -1 if that is full; or UNRESOLVED
    int role


@cython.final
cdef class KeyTree:
    cdef list keys
    cdef KeyNode* items  # one for each key
    cdef object fields  # the encoder's cache that the nodes were resolved in
    cdef object decode

    cdef int32_t add(self, int32_t parent, str key) except -1
    cdef void resolve_in(self, object fields) noexcept


@cython.final
cdef class ScannedEvent:
    cdef bytes source  # the record, or the chunk that it lies in
    cdef const char* record
    cdef Py_ssize_t record_size
    cdef KeyTree nodes  # the keys, which `values` name by their index
    cdef ScannedValue* values
    cdef Py_ssize_t size
    cdef char* unescaped  # in the same block of memory as `values`

    cpdef dict as_dict(self)
