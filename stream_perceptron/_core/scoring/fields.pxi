"""Samples the events as they come, to tell when a field vanishes or its values move."""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memmove, memset

from stream_perceptron._core.table cimport Table
from stream_perceptron._events.event cimport ScannedEvent

from collections import namedtuple

cdef enum:
    MOST_FIELDS = 100
    LONGEST_NAME = 128
    DEEPEST = 8
    MOST_PAST = 12  # blocks, evenly spaced
    FEWEST_PAST = 3
    WIDEST_STRIDE = 4096  # in blocks; from here on the oldest is dropped instead
    SHORTEST_GAP = 8  # the mean number of events from one sample to the next, once under way
    SETTLED = 128  # blocks; from here on the gaps are four times as long
    UNWATCHED = -1


cdef struct Samples:
    Block filling, recent
    Block[MOST_PAST] past

# `present` and `usually_present` are shares of the events. What is not known yet is None.
FieldHealth = namedtuple("FieldHealth", "name present usually_present shift median usual_median")


cdef inline uint64_t scrambled(uint64_t number) noexcept:
    number *= 0x9E3779B97F4A7C15ULL
    return (number ^ number >> 32) * 0xD6E8FEB86659FD93ULL >> 32


cdef double quantile(list values, double share):
    return sorted(values)[<int>(share * len(values))]


@cython.final
cdef class FieldWatch:
    """Keeps, for each field, its latest whole block of samples and some from all over its past.

    Which events are sampled depends only on the stream, so a replay ends with the same blocks.
    """

    cdef Table fields
    cdef list names
    cdef dict places  # by name, the index in `names` and `fields`
    cdef frozenset ignored
    cdef int64_t wait  # events until the next sample
    cdef int64_t samples
    cdef int64_t stride  # the past keeps one block in so many
    cdef int past_size

    def __cinit__(self):
        self.fields, self.names, self.places = Table(sizeof(Samples)), [], {}
        self.ignored, self.stride = frozenset(), 1

    def ignore(self, names):
        """Stops watching these fields and those within them, and forgets their values."""
        self.ignored = frozenset(names)
        within = tuple([f"{name}." for name in self.ignored])
        cdef Samples* fields = <Samples*>self.fields.data
        cdef Py_ssize_t place, kept = 0
        for place, name in enumerate(self.names):
            if name not in self.ignored and not name.startswith(within):
                fields[kept], self.names[kept] = fields[place], name
                kept += 1
        del self.names[kept:]
        self.places = {name: place for place, name in enumerate(self.names)}

    cdef inline int see(self, object x) except -1:
        self.wait -= 1
        return self.sample(x) if self.wait <= 0 else 0

    cdef int sample(self, object x) except -1:
        if type(x) is ScannedEvent:
            x = (<ScannedEvent>x).as_dict()
        cdef Py_ssize_t width = 0
        if hasattr(x, "items"):  # a river pipeline may take plain text
            for key, value in x.items():
                self.take(key, value, 1)
                width += 1
        self.samples += 1
        if self.samples % BLOCK == 0:
            self.end_block()
        # Wider events are sampled less often, so that the cost per event stays the same. The gaps
        # are uneven, or they could fall in step with a stream that repeats.
        cdef int64_t mean_gap = min(self.samples // BLOCK + 1, max(SHORTEST_GAP, width))
        if self.samples >= SETTLED * BLOCK:
            mean_gap *= 4
        self.wait = 1 + scrambled(self.samples) % (2 * mean_gap - 1)
        return 0

    cdef int take(self, object key, object value, int depth) except -1:
        if type(value) is dict:
            if depth < DEEPEST and str(key) not in self.ignored:
                for inner, item in (<dict>value).items():
                    self.take(f"{key}.{inner}", item, depth + 1)
            return 0
        known = self.places.get(key)
        cdef int place = self.new_place(key) if known is None else known
        if place != UNWATCHED:
            record_value(&(<Samples*>self.fields.data)[place].filling, self.samples % BLOCK, value)
        return 0

    cdef int new_place(self, object key) except -2:
        if type(key) is str and len(self.names) == MOST_FIELDS:
            return UNWATCHED
        name = str(key)
        if name not in self.places:
            if len(self.names) == MOST_FIELDS or len(name) > LONGEST_NAME or name in self.ignored:
                return UNWATCHED
            if name.encode(errors="replace").decode() != name:  # it could not be saved
                return UNWATCHED
            self.fields.reserve(len(self.names) + 1)
            memset(<Samples*>self.fields.data + len(self.names), 0, sizeof(Samples))
            self.places[name] = len(self.names)
            self.names.append(name)
        return self.places[name]

    cdef int end_block(self) except -1:
        cdef int64_t retiring = self.samples // BLOCK - 2  # the number of the recent block
        cdef bint is_kept = retiring >= 0 and retiring % self.stride == 0
        cdef bint is_full = is_kept and self.past_size == MOST_PAST
        cdef bint halves = is_full and self.stride < WIDEST_STRIDE
        cdef Samples* field
        cdef int place, i
        if halves:
            self.past_size, self.stride = MOST_PAST // 2, 2 * self.stride
        elif is_full:
            self.past_size -= 1
        for place in range(len(self.names)):
            field = <Samples*>self.fields.data + place
            if halves:
                for i in range(self.past_size):
                    field.past[i] = field.past[2 * i]
            elif is_full:
                memmove(field.past, field.past + 1, self.past_size * sizeof(Block))
            if is_kept:
                field.past[self.past_size] = field.recent
            field.recent = field.filling
            memset(&field.filling, 0, sizeof(Block))
        if is_kept:
            self.past_size += 1
        return 0

    def health(self):
        """A FieldHealth for each field that is watched."""
        cdef Samples* field
        cdef Block* recent
        cdef int place, i
        found = []
        for place, name in enumerate(self.names):
            field = sorted_samples(self, place)
            recent = &field.recent if self.samples >= BLOCK else &field.filling
            share = count_present(recent) / <double>min(max(self.samples, 1), BLOCK)
            usual = shift = None
            if self.past_size >= FEWEST_PAST:
                # The upper quartile, so that a change shows until it is most of the past.
                counts = [count_present(field.past + i) for i in range(self.past_size)]
                usual, shift = quantile(counts, 0.75) / BLOCK, shift_of(field, self.past_size)
            medians = [median_of(field.past + i) for i in range(self.past_size)]
            medians = [value for value in medians if value is not None]
            usual_median = quantile(medians, 0.5) if medians else None
            found.append(FieldHealth(name, share, usual, shift, median_of(recent), usual_median))
        return found

    cdef dict dump(self):
        for place in range(len(self.names)):
            sorted_samples(self, place)
        return {
            "names": list(self.names),
            "blocks": bytes(self.fields.dump(len(self.names))),
            "wait": self.wait,
            "samples": self.samples,
            "stride": self.stride,
            "past_size": self.past_size,
        }

    cdef int restore(self, dict saved) except -1:
        self.names = []
        if not len(saved["names"]) == self.fields.restore(saved["blocks"]) <= MOST_FIELDS:
            raise ValueError("the watched fields do not match their samples")
        if not (0 <= saved["past_size"] <= MOST_PAST and 1 <= saved["stride"] <= WIDEST_STRIDE):
            raise ValueError("the past of the watched fields is out of range")
        self.wait, self.samples = saved["wait"], saved["samples"]
        self.stride, self.past_size = saved["stride"], saved["past_size"]
        self.names = list(saved["names"])
        self.ignore(self.ignored)
        return 0


cdef Samples* sorted_samples(FieldWatch watch, int place) noexcept:
    """Sorting is left to whoever looks, since the loop would pay for blocks that nobody reads."""
    cdef Samples* field = <Samples*>watch.fields.data + place
    cdef int i
    sort_block(&field.filling, watch.samples % BLOCK)
    sort_block(&field.recent, BLOCK)
    for i in range(MOST_PAST):
        sort_block(field.past + i, BLOCK)
    return field


cdef object shift_of(Samples* field, int past_size):
    """How much further the recent block is from the past than past blocks are from each other.

    That discounts the noise of sampling, and a field that always moves, such as a counter.
    """
    cdef int i
    now = [distance_between(&field.recent, field.past + i) for i in range(past_size)]
    steps = [distance_between(field.past + i - 1, field.past + i) for i in range(1, past_size)]
    now, steps = [d for d in now if d >= 0], [d for d in steps if d >= 0]
    if not now or len(steps) < FEWEST_PAST - 1:
        return None
    cdef double usual = quantile(steps, 0.5)
    return min(max(quantile(now, 0.75) - usual, 0) / max(1 - usual, 0.5), 1.0)
