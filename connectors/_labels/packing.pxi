"""The form in which an event's features wait."""

cimport cython

from stream_perceptron._events.event cimport ScannedEvent, ScannedValue

from msgspec.structs import replace

from stream_perceptron._state.waiting import pack_features, pack_plain_features, unpack_features

cdef int DEEPEST_NESTING = 1000  # that is looked into, since a dict may hold itself


@cython.final
cdef class Unpacked:
    """Stands in for a scanned event's packed features, and packs them when `bytes` asks.

    Most labels come while their event is still in memory, and packing and unpacking it would cost
    more than all the rest of the join.
    """

    cdef ScannedEvent event  # None once it is packed
    cdef bytes packed
    cdef Py_ssize_t size  # never changes, since a table adds it and later takes it off

    def __len__(self):
        return self.size

    def __bytes__(self):
        if self.event is not None:
            self.packed, self.event = pack_scanned(self.event), None
        return self.packed


cdef bytes pack_scanned(ScannedEvent event):
    features = event.as_dict()
    is_flat = event.nodes.decode is None
    return (pack_plain_features if is_flat or is_plain(features) else pack_features)(features)


cdef object pack_later(ScannedEvent event):
    if not event.record_size:  # a table's row, which would keep the text of all the others
        return pack_scanned(event)
    event.source = event.record[:event.record_size]  # or one event would keep its whole chunk
    event.record = event.source
    cdef Unpacked kept = Unpacked.__new__(Unpacked)
    kept.event, kept.size = event, event.record_size + event.size * sizeof(ScannedValue)
    return kept


cdef list with_packed_events(list entries):
    """For a checkpoint. The entries that change are copies."""
    return [
        (key, replace(entry, event=bytes(entry.event)) if type(entry.event) is Unpacked else entry)
        for key, entry in entries
    ]


cdef object features_of(waiting):
    """As a dict or a scanned event. Raises BadEvent."""
    kept = waiting.event
    if type(kept) is Unpacked and (<Unpacked>kept).event is not None:
        return (<Unpacked>kept).event
    return unpack_features(bytes(kept))


cdef inline object as_dict(features):
    return (<ScannedEvent>features).as_dict() if type(features) is ScannedEvent else features


cdef bint is_plain(value, int depth=0) except -1:
    """Whether the value is made only of JSON's types, which come back from packing unchanged."""
    if value is None or type(value) in (float, str, int, bool):
        return True
    if depth == DEEPEST_NESTING:
        return False
    if type(value) is dict:
        for key, item in (<dict>value).items():
            if type(key) is not str or not is_plain(item, depth + 1):
                return False
        return True
    if type(value) is not list:
        return False
    for item in <list>value:
        if not is_plain(item, depth + 1):
            return False
    return True


cdef bint has_same_keys(ScannedEvent one, ScannedEvent other) noexcept:
    cdef Py_ssize_t i
    if one.nodes is not other.nodes or one.size != other.size:
        return False
    for i in range(one.size):
        if one.values[i].node != other.values[i].node:
            return False
    return True
