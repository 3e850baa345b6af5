"""Samples the events as they come, to tell when a field vanishes or its values move.

For each field, the values of 64 sampled events make a block. The latest whole block is compared
with a dozen earlier ones, which are spread evenly over the field's past.
"""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from stream_perceptron._core.table cimport Table
from stream_perceptron._events.event cimport ScannedEvent

from collections import namedtuple

cdef enum:
    MOST_FIELDS = 100
    LONGEST_NAME = 128
    DEEPEST_NESTING = 8
    MOST_PAST_BLOCKS = 12
    FEWEST_PAST_BLOCKS = 3  # for anything to be said of the past
    # A full past drops every other block, and so doubles its spacing. Once it keeps only one block
    # in this many, it drops its oldest instead.
    WIDEST_SPACING = 4096
    USUAL_GAP = 8  # events from one sample to the next, on average
    BLOCKS_SAMPLED_DENSELY = 128  # after these, the gaps are longer
    LATER_GAP_FACTOR = 4
    BLOCKS_TO_REMEMBER_A_SHIFT = 2048  # some millions of events
    UNWATCHED = -1  # in place of a field's index

cdef double ALARMING_SHIFT = 0.5  # as in the alert
# The past is read at its upper quartile, so that a change shows until it is most of the past.
cdef double UPPER_QUARTILE = 0.75, MEDIAN = 0.5


cdef struct FieldBlocks:
    Block filling, recent
    Block[MOST_PAST_BLOCKS] past

# `present` and `usually_present` are shares of the events. What is not known yet is None.
FieldHealth = namedtuple("FieldHealth", "name present usually_present shift median usual_median")


cdef inline uint64_t scrambled(uint64_t number) noexcept:
    """32 bits that look random, by two rounds of multiplying with an odd constant."""
    number *= 0x9E3779B97F4A7C15ULL
    return (number ^ number >> 32) * 0xD6E8FEB86659FD93ULL >> 32


cdef double quantile(list values, double share):
    return sorted(values)[<int>(share * len(values))]


@cython.final
cdef class FieldWatch:
    """Which events are sampled depends only on the stream, so a replay has the same blocks."""

    cdef list names
    cdef Table blocks  # a FieldBlocks for each name
    cdef dict index_by_name
    cdef frozenset ignored
    cdef frozenset identifiers  # fields of which only the presence is kept, such as a card number
    cdef int64_t events_to_next_sample, sample_count
    cdef int64_t spacing  # the past keeps one block in so many
    cdef int past_count  # of blocks
    # In time a shifted field's new values fill its past. So this keeps, by name, the sample count
    # when the shift was seen, and the field's median and one of its blocks from before.
    cdef dict before_shift

    def __cinit__(self):
        self.blocks, self.names, self.index_by_name = Table(sizeof(FieldBlocks)), [], {}
        self.ignored, self.spacing, self.before_shift = frozenset(), 1, {}
        self.identifiers = frozenset()

    cdef inline FieldBlocks* blocks_at(self, Py_ssize_t index) noexcept:
        return <FieldBlocks*>self.blocks.data + index

    def ignore(self, names):
        """Stops watching these fields and those within them, and forgets their values."""
        self.ignored = frozenset(names)
        prefixes = tuple([f"{name}." for name in self.ignored])
        cdef Py_ssize_t index, kept = 0
        for index, name in enumerate(self.names):
            if name in self.ignored or name.startswith(prefixes):
                self.before_shift.pop(name, None)
            else:
                self.blocks_at(kept)[0], self.names[kept] = self.blocks_at(index)[0], name
                kept += 1
        del self.names[kept:]
        self.index_by_name = {name: index for index, name in enumerate(self.names)}

    cdef inline int see(self, object x) except -1:
        self.events_to_next_sample -= 1
        return self.sample(x) if self.events_to_next_sample <= 0 else 0

    cdef int sample(self, object x) except -1:
        if type(x) is ScannedEvent:
            x = (<ScannedEvent>x).as_dict()
        cdef Py_ssize_t width = 0
        if hasattr(x, "items"):  # a river pipeline may take plain text
            for key, value in x.items():
                self.record(key, value, 1)
                width += 1
        self.sample_count += 1
        if self.sample_count % BLOCK == 0:
            self.end_block()
        # Wider events are sampled less often, so that the cost per event stays the same. The gaps
        # are uneven, or they could fall in step with a stream that repeats.
        cdef int64_t mean_gap = min(self.sample_count // BLOCK + 1, max(USUAL_GAP, width))
        if self.sample_count >= BLOCKS_SAMPLED_DENSELY * BLOCK:
            mean_gap *= LATER_GAP_FACTOR
        self.events_to_next_sample = 1 + scrambled(self.sample_count) % (2 * mean_gap - 1)
        return 0

    cdef int record(self, object key, object value, int depth) except -1:
        if type(value) is dict:
            if depth < DEEPEST_NESTING and str(key) not in self.ignored:
                for inner_key, item in (<dict>value).items():
                    self.record(f"{key}.{inner_key}", item, depth + 1)
            return 0
        if self.identifiers and key in self.identifiers and value not in (None, ""):
            value = True
        found = self.index_by_name.get(key)
        cdef int index = self.start_watching(key) if found is None else found
        if index != UNWATCHED:
            record_value(&self.blocks_at(index).filling, self.sample_count % BLOCK, value)
        return 0

    cdef int start_watching(self, object key) except -2:
        """Returns the field's index, or UNWATCHED."""
        name = str(key)
        if name in self.index_by_name:  # the key is a number
            return self.index_by_name[name]
        if len(self.names) == MOST_FIELDS or len(name) > LONGEST_NAME or name in self.ignored:
            return UNWATCHED
        if name.encode(errors="replace").decode() != name:  # a state could not hold the name
            return UNWATCHED
        self.blocks.reserve(len(self.names) + 1)
        memset(self.blocks_at(len(self.names)), 0, sizeof(FieldBlocks))
        self.index_by_name[name] = len(self.names)
        self.names.append(name)
        return self.index_by_name[name]

    cdef int end_block(self) except -1:
        """The filled block becomes the recent one, and the recent one may join the past."""
        cdef int64_t recent_number = self.sample_count // BLOCK - 2
        cdef FieldBlocks* blocks
        if recent_number >= 0 and recent_number % self.spacing == 0:
            if self.past_count >= FEWEST_PAST_BLOCKS:
                self.note_shifts()
            if self.past_count == MOST_PAST_BLOCKS:
                self.make_room_in_the_past()
            for index in range(len(self.names)):
                blocks = self.blocks_at(index)
                blocks.past[self.past_count] = blocks.recent
            self.past_count += 1
        for index in range(len(self.names)):
            blocks = self.blocks_at(index)
            blocks.recent = blocks.filling
            memset(&blocks.filling, 0, sizeof(Block))
        return 0

    cdef int make_room_in_the_past(self) except -1:
        cdef bint halves = self.spacing < WIDEST_SPACING
        cdef Block* past
        cdef int i
        if halves:
            self.past_count, self.spacing = MOST_PAST_BLOCKS // 2, 2 * self.spacing
        else:
            self.past_count -= 1
        for index in range(len(self.names)):
            past = self.blocks_at(index).past
            if halves:
                for i in range(self.past_count):
                    past[i] = past[2 * i]
            else:
                memmove(past, past + 1, self.past_count * sizeof(Block))
        return 0

    cdef int note_shifts(self) except -1:
        cdef FieldBlocks* blocks
        cdef int i
        self.sort_blocks()
        for index, name in enumerate(self.names):
            blocks = self.blocks_at(index)
            if name in self.before_shift:
                seen_at, _, _ = self.before_shift[name]
                if self.sample_count - seen_at > BLOCKS_TO_REMEMBER_A_SHIFT * BLOCK:
                    del self.before_shift[name]
            elif (shift_of(blocks, self.past_count) or 0) > ALARMING_SHIFT:
                distances = distances_to_the_past(blocks, self.past_count)
                i = distances.index(quantile(distances, UPPER_QUARTILE))
                block = (<char*>(blocks.past + i))[:sizeof(Block)]
                usual_median = usual_median_of(blocks, self.past_count)
                self.before_shift[name] = self.sample_count, usual_median, block
        return 0

    cdef void sort_blocks(self) noexcept:
        """This is left to whoever looks, or the loop would pay for blocks that nobody reads."""
        cdef FieldBlocks* blocks
        cdef int index, i
        for index in range(len(self.names)):
            blocks = self.blocks_at(index)
            sort_block(&blocks.filling, self.sample_count % BLOCK)
            sort_block(&blocks.recent, BLOCK)
            for i in range(MOST_PAST_BLOCKS):
                sort_block(blocks.past + i, BLOCK)

    def health(self):
        """A FieldHealth for each field that is watched."""
        self.sort_blocks()
        return [self.health_of(name, self.blocks_at(i)) for i, name in enumerate(self.names)]

    cdef object health_of(self, name, FieldBlocks* blocks):
        cdef Block* recent = &blocks.recent if self.sample_count >= BLOCK else &blocks.filling
        cdef Block old
        cdef int i
        present = count_present(recent) / <double>min(max(self.sample_count, 1), BLOCK)
        usually_present = shift = None
        if self.past_count >= FEWEST_PAST_BLOCKS:
            counts = [count_present(blocks.past + i) for i in range(self.past_count)]
            usually_present = quantile(counts, UPPER_QUARTILE) / BLOCK
            shift = shift_of(blocks, self.past_count)
        usual_median = usual_median_of(blocks, self.past_count)
        if name in self.before_shift:
            _, usual_median, block = self.before_shift[name]
            memcpy(&old, <char*>block, sizeof(Block))
            if shift is not None:  # a field that was put right has not shifted again
                shift = min(shift, max(distance_between(recent, &old), 0))
        return FieldHealth(name, present, usually_present, shift, median_of(recent), usual_median)

    cdef dict dump(self):
        self.sort_blocks()  # or the bytes would depend on whether a monitor had looked
        return {
            "names": list(self.names),
            "blocks": bytes(self.blocks.dump(len(self.names))),
            "wait": self.events_to_next_sample,
            "samples": self.sample_count,
            "stride": self.spacing,
            "past_size": self.past_count,
            "before": dict(self.before_shift),
        }

    cdef int restore(self, dict saved) except -1:
        self.names = []
        spacing, past_count, before = saved["stride"], saved["past_size"], saved.get("before", {})
        if not len(saved["names"]) == self.blocks.restore(saved["blocks"]) <= MOST_FIELDS:
            raise ValueError("the watched fields do not match their samples")
        if not (0 <= past_count <= MOST_PAST_BLOCKS and 1 <= spacing <= WIDEST_SPACING):
            raise ValueError("the past of the watched fields is out of range")
        if any([len(block) != sizeof(Block) for _, _, block in before.values()]):
            raise ValueError("a watched field has a block of the wrong size")
        self.events_to_next_sample, self.sample_count = saved["wait"], saved["samples"]
        self.spacing, self.past_count, self.before_shift = spacing, past_count, dict(before)
        self.names = list(saved["names"])
        self.ignore(self.ignored)  # the model may ignore more fields than when this was saved
        return 0


cdef list distances_to_the_past(FieldBlocks* blocks, int past_count):
    cdef int i
    return [distance_between(&blocks.recent, blocks.past + i) for i in range(past_count)]


cdef object usual_median_of(FieldBlocks* blocks, int past_count):
    cdef int i
    medians = [median_of(blocks.past + i) for i in range(past_count)]
    medians = [value for value in medians if value is not None]
    return quantile(medians, MEDIAN) if medians else None


cdef object shift_of(FieldBlocks* blocks, int past_count):
    """How much further the recent block is from the past than past blocks are from each other.

    That discounts the noise of sampling, and a field that always moves, such as a counter.
    """
    cdef int i
    distances = [d for d in distances_to_the_past(blocks, past_count) if d >= 0]
    steps = [distance_between(blocks.past + i - 1, blocks.past + i) for i in range(1, past_count)]
    steps = [step for step in steps if step >= 0]
    if not distances or len(steps) < FEWEST_PAST_BLOCKS - 1:
        return None
    cdef double noise = quantile(steps, MEDIAN)
    cdef double beyond_noise = max(quantile(distances, UPPER_QUARTILE) - noise, 0)
    return min(beyond_noise / max(1 - noise, 0.5), 1.0)  # of the room left, at most doubled
