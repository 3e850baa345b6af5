# The member that remembers: a vote of the nearest recent events.

cimport cython
from libc.math cimport exp, sqrt, sqrtf
from libc.stdint cimport int8_t, int16_t, uint8_t
from libc.stdlib cimport abs
from libc.string cimport memcpy, memset

from stream_perceptron._core.features.vocabulary cimport mix
from stream_perceptron._core.table cimport Table, first_cache_line

from .softmax cimport clip

from typing import Annotated

from msgspec import Meta

from .declared import MEAN, Between, Positive, Setting, Share, Store, Whole
from .layout import SingleSize

include "neighbour_search.pxi"

cdef enum:
    AXES = 32  # more fields than these share axes
    MOST_NEAR = 32
    # How a field becomes a byte:
    MOST_DEVIATIONS = 4
    STEPS_TO_A_DEVIATION = 31
    CATEGORY_REACH = 32  # a category is hashed to within so many steps of 0
    DISTANCE_OFFSET = 2  # added to each distance, so that an exact match does not take every vote
    SHORTEST_INTERVAL = 32  # events

cdef double USUAL_SHRINKAGE = 1.5  # of the stretches, at which most points fit in a byte
cdef double MOST_LOG_STRETCH = 3
cdef float LEAST_STRETCH_SQUARES = 0.01  # added to AdaGrad's sum, to bound its first steps


@cython.final
cdef class Neighbours(Member):
    """The k nearest of the last events vote, each with the weight ((d₁ + 2) / (d + 2))⁵.

    An event is stored as a byte for each field, and searched for as a point on up to 32 axes.
    The distance is  d = Σᵢ aᵢ |xᵢ − x′ᵢ|,  and d₁ is the nearest's. Each field's stretch aᵢ is
    learned, so as to bring neighbours of the right class closer (Goldberger et al. 2004). The
    stretches take effect at intervals, since every point must then be placed anew.
    """

    kind = "neighbours"
    settings = {
        "examples": Setting(4096, Whole(1, 2**16)),  # events stored
        "neighbours": Setting(8, Whole(1, MOST_NEAR)),  # k
        "floor": Setting(0.1, Positive),  # a vote that every class gets
        "rate": Setting(0.2, Share),  # at which log aᵢ learns
        "interval": Setting(1024, Whole(1, 2**16)),  # events
        "frees_places": Setting(True, bool, before=False),  # see `FieldValues`
    }
    state = {
        "fields": Store(SavedFields),
        "stretches": Store(
            list[tuple[Between(-10, 10), SingleSize, Annotated[float, Meta(gt=0, le=20)]]]
        ),
        "examples": Store(saved_examples(MAX_FIELDS)),
    }

    cdef readonly FieldValues fields
    cdef readonly Stretches stretches
    cdef readonly Examples examples
    cdef Table groups, all_distances
    cdef char* points  # in `groups`, laid out for `measure_groups`
    cdef bint is_placed  # whether `points` is up to date
    cdef int planes, wanted, n_near, interval
    cdef int8_t[MAX_FIELDS] query
    cdef int[MOST_NEAR] near, distances
    cdef float[MOST_NEAR] votes
    cdef double rate, floor

    @classmethod
    def sized(cls, halvings):
        return {"examples": cls.settings["examples"].value >> max(halvings - 3, 0)}

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1:
        self.wanted, self.interval = spec["neighbours"], spec["interval"]
        self.rate, self.floor = spec["rate"], spec["floor"]
        self.fields, self.keeps_events = FieldValues(self.features, spec["frees_places"]), True
        self.stretches, self.examples = Stretches(self.fields), Examples(spec["examples"])
        self.groups, self.all_distances = Table(PLANE), Table(sizeof(int16_t))
        return 0

    cdef int score(self) except -1:
        cdef int k, column
        cdef double* votes = self.scratch
        cdef const Example* example
        cdef float closeness, square
        self.read()
        self.search()
        for column in range(max(self.columns, 2)):
            votes[column] = 0
        for k in range(self.n_near):
            example = self.examples.at(self.near[k])
            closeness = self.distances[0] + DISTANCE_OFFSET
            closeness /= self.distances[k] + DISTANCE_OFFSET
            square = closeness * closeness
            self.votes[k] = closeness * square * square * example.importance
            votes[example.label] += self.votes[k]
        return score_votes(self, votes, self.floor)

    cdef void read(self) noexcept:
        """Makes the event `query`."""
        cdef const FieldValue* value = self.fields.values
        cdef uint64_t n_categories = 2 * CATEGORY_REACH + 1
        cdef int i
        self.fields.read()
        for i in range(self.fields.size):
            if value[i].entry == ABSENT:
                self.query[i] = 0
            elif value[i].category and not self.fields.are_numbers[i]:
                self.query[i] = <int>(mix(value[i].category) % n_categories) - CATEGORY_REACH
            else:
                deviations = clip(value[i].number, -MOST_DEVIATIONS, MOST_DEVIATIONS)
                self.query[i] = nearest_whole(deviations * STEPS_TO_A_DEVIATION)

    cdef int search(self) except -1:
        cdef uint8_t[AXES] point
        cdef Py_ssize_t place, size = self.examples.size, groups = (size + GROUP - 1) // GROUP
        self.n_near = 0
        if self.fields.size == 0:
            return 0
        if not self.is_placed:
            self.place_all()
        self.project(self.query, point)
        cdef int16_t* distances = <int16_t*>self.all_distances.data
        measure_groups(<uint8_t*>self.points, groups, self.planes, point, distances)
        for place in range(size, size + GROUP):
            distances[place] = FAR
        # Each point below the limit costs a mispredicted branch, so the limit starts low.
        cdef int limit = limit_for(distances, groups, self.wanted)
        place = find_below(distances, 0, size, limit)
        while place < size:
            limit = min(limit, self.admit(place, distances[place]))
            place = find_below(distances, place + 1, size, limit)
        return 0

    cdef inline int admit(self, int place, int distance) noexcept:
        """Lists a neighbour, and returns the distance that the next one must beat."""
        cdef int at = min(self.n_near, self.wanted - 1)
        self.n_near = at + 1
        while at and self.distances[at - 1] > distance:
            self.near[at], self.distances[at] = self.near[at - 1], self.distances[at - 1]
            at -= 1
        self.near[at], self.distances[at] = place, distance
        return self.distances[self.n_near - 1] if self.n_near == self.wanted else FAR

    cdef inline void project(self, const int8_t* values, uint8_t* point) noexcept:
        cdef const float* stretches = self.stretches.applied
        cdef float[AXES] sums
        cdef int axis, first = 0
        cdef int16_t whole
        for axis in range(AXES):
            sums[axis] = 128.5  # the middle of a byte, and a half to round by
        while first < self.fields.size:
            for axis in range(AXES):
                sums[axis] += values[first + axis] * stretches[first + axis]
            first += AXES
        for axis in range(AXES):
            whole = <int16_t><int>sums[axis]
            whole = whole if whole > 0 else 0
            point[axis] = whole if whole < 255 else 255

    cdef inline void place(self, Py_ssize_t place) noexcept:
        cdef uint8_t[AXES] point
        cdef char* at = self.points + place // GROUP * self.planes * PLANE
        cdef int plane
        self.project(self.examples.values(place), point)
        for plane in range(self.planes):
            memcpy(at + plane * PLANE + place_in_plane(place % GROUP), point + 8 * plane, 8)

    cdef int place_all(self) except -1:
        cdef Py_ssize_t place
        self.planes = (min(self.fields.size, <int>AXES) + 7) // 8
        self.examples.widen(self.fields.size)
        self.groups.reserve((self.examples.capacity // GROUP + 2) * self.planes)
        self.points = first_cache_line(self.groups)
        self.all_distances.reserve(self.examples.capacity + GROUP)
        for place in range(self.examples.size):
            self.place(place)
        self.is_placed = True
        return 0

    cdef int learn(self, int label, double importance) except -1:
        self.move_stretches(label, min(importance, 1.0))
        self.store(label, importance)
        if self.examples.added % self.present_interval() == 0:
            self.stretches.apply()
            self.is_placed = False
        return False

    cdef inline int present_interval(self) noexcept:
        """While the examples are few, placing them is cheap, and the stretches change fastest."""
        cdef int interval = self.interval
        while interval > SHORTEST_INTERVAL and interval > self.examples.size // 4:
            interval //= 2
        return interval

    cdef int doze(self, int label, double importance) except -1:
        self.is_placed = False
        self.read()
        return self.store(label, importance)

    cdef int store(self, int label, double importance) except -1:
        if self.fields.has_new:
            self.fields.add_new()
            self.read()
            self.is_placed = False
        self.add_example(label, importance)
        for field in self.fields.note_event() or ():
            self.examples.blank(field)
            self.stretches.clear_one(field)
            self.is_placed = False
        return 0

    cdef int add_example(self, int label, double importance) except -1:
        if self.fields.size == 0:
            return 0
        cdef Py_ssize_t place = self.examples.add(self.query, self.fields.size, label, importance)
        if self.is_placed:
            self.place(place)
        return 0

    cdef int correct(self, int old, int label, double importance) except -1:
        """Changes the stored event's label. One that has left the store comes back."""
        self.read()
        cdef Py_ssize_t place = self.examples.find(self.query, self.fields.size, old)
        if place < 0:
            self.add_example(label, importance)
        else:
            self.examples.relabel(place, label)
        return False

    cdef void move_stretches(self, int label, float importance) noexcept:
        """Follows the gradient of the logarithm of the label's share of the vote."""
        cdef float[MAX_FIELDS] gradients
        cdef float g, right = 0, total = 0
        cdef const int8_t* values
        cdef int i, k, size = self.fields.size
        for k in range(self.n_near):
            total += self.votes[k]
            if self.examples.at(self.near[k]).label == label:
                right += self.votes[k]
        if not 0 < right < total:
            return
        memset(gradients, 0, size * sizeof(float))
        for k in range(self.n_near):
            g = self.votes[k] / total
            if self.examples.at(self.near[k]).label == label:
                g -= self.votes[k] / right
            g *= importance / (self.distances[k] + DISTANCE_OFFSET)
            values = self.examples.values(self.near[k])
            for i in range(size):
                gradients[i] += g * abs(values[i] - self.query[i])
        self.stretches.move(gradients, self.rate)

    cdef int reset(self) except -1:
        self.examples.clear()
        self.stretches.clear()
        self.is_placed = False
        return 0

    cdef Py_ssize_t fixed_bytes(self) noexcept:
        return self.examples.capacity * (sizeof(Example) + MAX_FIELDS + AXES)

    cdef int explain(self, int column, double* effects) except -1:
        """The score is shared among the fields that are present, by their squared stretch."""
        cdef int i
        shares = {
            self.fields.values[i].entry: self.stretches.applied[i] ** 2
            for i in range(self.fields.size) if self.fields.values[i].entry != ABSENT
        }
        total = sum(shares.values())
        for entry, share in shares.items():
            effects[entry] += self.scores[column] * share / total
        return 0

    def merge(self, list members, merging):
        cdef FieldValues fields = unite_fields([member.fields for member in members])
        return {
            "fields": fields.dump(),
            "stretches": merge_stretches(members, merging.parts, fields),
            "examples": merge_examples(members, merging, fields, self.examples.capacity).dump(),
        }


cdef list merge_stretches(list members, list parts, FieldValues fields):
    """For each of the united fields, the mean over the models that have it."""
    cdef Neighbours member
    cdef int own, place
    sums, shares = [[0.0, 0.0, 0.0] for _ in range(fields.size)], [0.0] * fields.size
    for member, part in zip(members, parts):
        for own, values in enumerate(member.stretches.dump()):
            place = member.fields.place_in(fields, own)
            if place >= 0:
                sums[place] = [a + part.share * b for a, b in zip(sums[place], values)]
                shares[place] += part.share
    return [[value / share for value in values] for values, share in zip(sums, shares)]


cdef Examples merge_examples(list members, merging, FieldValues fields, Py_ssize_t capacity):
    """The newest events of all the models, with their values in the places of the united fields."""
    cdef Neighbours member
    cdef Examples merged = Examples(capacity)
    cdef Py_ssize_t index, place
    cdef int8_t[MAX_FIELDS] values
    cdef int i, target
    merged.widen(fields.size)
    for index, place in newest_examples([one.examples for one in members], merging, capacity):
        member = members[index]
        memset(values, 0, fields.size)
        for i in range(min(member.fields.size, member.examples.width)):
            target = member.fields.place_in(fields, i)
            if target >= 0:
                values[target] = member.examples.values(place)[i]
        merged.adopt(member.examples.at(place), values, fields.size, merging.parts[index].classes)
    merged.added = merging.combine(MEAN, [one.examples.added for one in members])
    return merged


@cython.final
cdef class Stretches:
    """How much each field counts in a distance."""

    cdef FieldValues fields
    cdef float[MAX_FIELDS] logs  # as learned so far
    cdef float[MAX_FIELDS] squares  # the fading sum of each one's squared gradients
    cdef float[MAX_FIELDS] applied  # those by which the points are placed

    def __cinit__(self, FieldValues fields not None):
        self.fields = fields
        self.clear()

    cdef void clear(self) noexcept:
        cdef int i
        for i in range(MAX_FIELDS):
            self.clear_one(i)

    cdef void clear_one(self, int i) noexcept:
        self.logs[i], self.squares[i], self.applied[i] = 0, 0, 1 / USUAL_SHRINKAGE

    cdef void move(self, const float* gradients, double rate) noexcept:
        """A step of AdaGrad on the logarithms, given the gradients of the stretches themselves."""
        cdef float g
        cdef double step
        cdef int i
        for i in range(self.fields.size):
            g = gradients[i] * self.applied[i]
            # The last term keeps a field that has gone quiet from fading to slow, denormal numbers.
            self.squares[i] = self.squares[i] * SQUARES_KEPT + g * g + <float>1e-30
            step = rate * g / sqrtf(self.squares[i] + LEAST_STRETCH_SQUARES)
            self.logs[i] = clip(self.logs[i] + step, -MOST_LOG_STRETCH, MOST_LOG_STRETCH)

    cdef void apply(self) noexcept:
        """Takes up what was learned, scaled so that most points fit in a byte on each axis."""
        cdef double total = 0
        cdef int i
        for i in range(self.fields.size):
            if not self.fields.is_vacant(i):
                total += exp(2 * self.logs[i])
        for i in range(self.fields.size):
            if not self.fields.is_vacant(i):
                usual = sqrt(total / self.fields.taken)
                self.applied[i] = exp(self.logs[i]) / (USUAL_SHRINKAGE * usual)

    def dump(self):
        return [[self.logs[i], self.squares[i], self.applied[i]] for i in range(self.fields.size)]

    def restore(self, list saved, int classes):
        if len(saved) != self.fields.size:
            raise ValueError("the stretches do not match the fields")
        for i in range(self.fields.size):
            self.logs[i], self.squares[i], self.applied[i] = saved[i]
