# Recent events with their labels, for the members that answer from similar ones.

cimport cython
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t
from libc.stdlib cimport abs
from libc.string cimport memcpy, memset

from stream_perceptron._core.features.vocabulary cimport hash_name, mix
from stream_perceptron._core.table cimport Table

from typing import Annotated

from msgspec import Meta

from .declared import Record
from .layout import Count

cdef enum:
    WIDTH_STEP = 32  # bytes


cdef struct Example:
    uint64_t stamp  # tells one event from another when models with a common past are mixed
    int32_t label
    float importance


cdef object saved_examples(int widest):
    """The shape of what `Examples` saves."""
    width = Annotated[int, Meta(ge=0, le=widest, multiple_of=<int>WIDTH_STEP)]
    return Record("Examples", width=width, next=Count, added=Count, table=memoryview)


cdef inline int8_t nearest_whole(double value) noexcept:
    """For a value within ±127. A cast rounds towards zero, so the value is made positive."""
    return <int>(value + 128.5) - 128


cdef inline Py_ssize_t padded_width(Py_ssize_t width) noexcept:
    return (width + WIDTH_STEP - 1) // WIDTH_STEP * WIDTH_STEP


@cython.final
cdef class Examples:
    """The last `capacity` events, each as a label and `width` bytes that are padded with zeros.

    If the first event is too wide for `most_bytes` to hold so many, the capacity is less.
    """

    cdef Table table
    cdef Py_ssize_t capacity, most_bytes, width, size
    cdef Py_ssize_t next  # the place of the next one, which is the oldest's when it is full
    cdef readonly int64_t added

    def __cinit__(self, Py_ssize_t capacity, Py_ssize_t most_bytes=2**30):
        self.capacity, self.most_bytes, self.table = capacity, most_bytes, Table(sizeof(Example))

    cdef inline Example* at(self, Py_ssize_t place) noexcept:
        return <Example*>(self.table.data + place * self.table.row_size)

    cdef inline int8_t* values(self, Py_ssize_t place) noexcept:
        return <int8_t*>(self.at(place) + 1)

    cdef int widen(self, Py_ssize_t width) except -1:
        if width <= self.width:
            return 0
        cdef Table old = self.table
        cdef Py_ssize_t place
        self.width = padded_width(width)
        self.table = Table(sizeof(Example) + self.width)
        if self.size == 0:
            self.capacity = min(self.capacity, max(self.most_bytes // self.table.row_size, 1))
        self.table.reserve(self.size)
        for place in range(self.size):
            memcpy(self.at(place), old.data + place * old.row_size, old.row_size)
        return 0

    cdef Py_ssize_t add(self, const int8_t* values, Py_ssize_t size, int label,
                        double importance) except -1:
        """Stores an event, and returns its place."""
        cdef Py_ssize_t place = self.next
        self.widen(size)
        self.table.reserve(place + 1)
        self.size = max(self.size, place + 1)
        self.next = place + 1 if place + 1 < self.capacity else 0
        self.added += 1
        cdef uint64_t stamp = hash_name(<const char*>values, size, mix(mix(self.added) + label))
        self.at(place)[0] = Example(stamp, label, importance)
        memcpy(self.values(place), values, size)
        memset(self.values(place) + size, 0, self.width - size)
        return place

    cdef int adopt(self, const Example* example, const int8_t* values, Py_ssize_t size,
                   list classes) except -1:
        """Stores another model's event. `classes` has our index of each of that model's classes."""
        cdef Py_ssize_t place = self.add(values, size, classes[example.label], example.importance)
        self.at(place).stamp = example.stamp
        return 0

    cdef void relabel(self, Py_ssize_t place, int label) noexcept:
        # With its old stamp, a merge could prefer another model's uncorrected copy.
        self.at(place).stamp += 1
        self.at(place).label = label

    cdef void clear(self) noexcept:
        self.size = self.next = 0

    cdef Py_ssize_t find(self, const int8_t* values, Py_ssize_t size, int label) noexcept:
        """The place of the event with this label and these values, or −1.

        The values may be a step off on average, since the scale moves as the model learns.
        """
        cdef Py_ssize_t place, i, found = -1
        cdef int distance, least = size + 1
        cdef const int8_t* stored
        for place in range(self.size):
            if self.at(place).label == label:
                stored, distance = self.values(place), 0
                for i in range(min(size, self.width)):
                    distance += abs(stored[i] - values[i])
                if distance < least:
                    found, least = place, distance
        return found

    cdef void blank(self, Py_ssize_t field) noexcept:
        cdef Py_ssize_t place
        if field < self.width:
            for place in range(self.size):
                self.values(place)[field] = 0

    def dump(self):
        table = self.table.dump(self.size)
        return {"width": self.width, "next": self.next, "added": self.added, "table": table}

    def restore(self, dict saved, int classes):
        cdef Py_ssize_t place
        self.widen(saved["width"])
        cdef Py_ssize_t size = self.table.restore(saved["table"])
        self.next, self.added = saved["next"], saved["added"]
        if size > self.capacity or self.next >= self.capacity or self.next > size:
            raise ValueError("more events are stored than there is room for")
        for place in range(size):
            if not 0 <= self.at(place).label < classes:
                raise ValueError("a stored event has no class")
        self.size = size


cdef list newest_examples(list stores, merging, Py_ssize_t capacity):
    """The events that a merge keeps, the oldest first, each as (index of its store, place).

    They are the newest of all the models, each event once, and more from a greater share.
    """
    cdef Examples store
    cdef Py_ssize_t index, age, place
    candidates = []
    for index, part in enumerate(merging.parts):
        store = stores[index]
        places = [(store.next + store.size - 1 - age) % store.size for age in range(store.size)]
        places = [place for place in places if part.classes[store.at(place).label] is not None]
        candidates += [(age / part.share, index, place) for age, place in enumerate(places)]
    by_stamp = {}
    for _, index, place in sorted(candidates):
        by_stamp.setdefault((<Examples>stores[index]).at(place).stamp, (index, place))
    return list(by_stamp.values())[:capacity][::-1]
