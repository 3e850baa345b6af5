"""The member that remembers: a vote of the nearest recent events."""

cimport cython
from libc.math cimport exp, log, sqrt, sqrtf
from libc.stdint cimport int8_t, int16_t, uint8_t
from libc.stdlib cimport abs
from libc.string cimport memcpy, memset

from stream_perceptron._core.features.vectorizer cimport Vectorizer
from stream_perceptron._core.features.vocabulary cimport mix
from stream_perceptron._core.learning.softmax cimport clip
from stream_perceptron._core.table cimport Table, first_cache_line

from .distances cimport FAR, GROUP, PLANE, find_below, limit_for, measure_groups, place_in_plane
from .field_values cimport ABSENT, MAX_FIELDS, FieldValues, Value
from .member cimport NO_COLUMN, Member, best
from .stores cimport Example, Examples

from stream_perceptron._core.learning import layout, specs

cdef enum:
    AXES = 32  # more fields than these share axes
    MOST_NEAR = 32


@cython.final
cdef class Neighbours(Member):
    """An event is stored as a byte for each field, and searched for as a point on up to 32 axes.

    Each field's stretch along its axis is learned, so as to bring neighbours of the right class
    closer and send the others away (Goldberger et al. 2004). It takes effect at intervals, since
    every point must then be placed anew.
    """

    cdef FieldValues fields
    cdef Examples examples
    cdef Table groups, all_distances
    cdef char* points  # in `groups`, laid out for `measure_groups`
    cdef bint is_placed  # whether `points` is up to date
    cdef int planes, wanted, n_near, interval
    cdef int8_t[MAX_FIELDS] query
    cdef float[MAX_FIELDS] log_stretches, squares, stretches
    cdef int[MOST_NEAR] near, distances
    cdef float[MOST_NEAR] votes
    cdef double rate, floor

    def __init__(self, dict spec, Vectorizer features not None, memory, settings):
        spec = layout.checked(spec, specs.Neighbours)
        self.name, self.features, self.fields = spec["name"], features, FieldValues(features)
        self.wanted, self.interval = spec["neighbours"], spec["interval"]
        self.rate, self.floor = spec["rate"], spec["floor"]
        self.examples, self.groups = Examples(spec["examples"]), Table(PLANE)
        self.all_distances = Table(sizeof(int16_t))
        self.reset()
        self.set_classes(2)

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
            closeness = <float>(self.distances[0] + 2) / (self.distances[k] + 2)
            square = closeness * closeness
            self.votes[k] = closeness * square * square * example.importance
            votes[example.label] += self.votes[k]
        if self.columns == 1:
            self.scores[0] = log((votes[1] + self.floor) / (votes[0] + self.floor))
        else:
            for column in range(self.columns):
                self.scores[column] = log(1 + votes[column] / self.floor) if votes[column] else 0
        return best(self.scores, self.columns, NO_COLUMN)

    cdef void read(self) noexcept:
        """A deviation is 31 steps, and a category lies at random within one of the middle."""
        cdef const Value* value = self.fields.values
        cdef int i
        self.fields.read()
        for i in range(self.fields.size):
            if value[i].entry == ABSENT:
                self.query[i] = 0
            elif value[i].category and not self.fields.are_numbers[i]:
                self.query[i] = <int>(mix(value[i].category) % 65) - 32
            else:
                self.query[i] = <int>(clip(value[i].number, -4, 4) * 31 + 128.5) - 128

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
        # Each point that is listed costs a wrong guess at a branch, so the limit starts low.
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
        cdef float[AXES] sums
        cdef int axis, first = 0
        cdef int16_t whole
        for axis in range(AXES):
            sums[axis] = 128.5
        while first < self.fields.size:
            for axis in range(AXES):
                sums[axis] += values[first + axis] * self.stretches[first + axis]
            first += AXES
        for axis in range(AXES):
            whole = <int16_t><int>sums[axis]
            whole = whole if whole > 0 else 0
            point[axis] = whole if whole < 255 else 255

    cdef inline void place(self, Py_ssize_t place) noexcept:
        cdef uint8_t[AXES] point
        cdef char* at = self.points + place // GROUP * self.planes * PLANE
        cdef int plane
        self.project(<int8_t*>self.examples.payload(place), point)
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
        if self.examples.added % self.pause() == 0:
            self.apply_stretches()
        return False

    cdef inline int pause(self) noexcept:
        """While the examples are few, placing them is cheap, and the stretches change fastest."""
        cdef int pause = self.interval
        while pause > 32 and pause > self.examples.size // 4:
            pause //= 2
        return pause

    cdef int doze(self, int label, double importance) except -1:
        self.is_placed = False
        self.read()
        return self.store(label, importance)

    cdef int store(self, int label, double importance) except -1:
        if self.fields.has_new:
            self.fields.add_new()
            self.read()
            self.is_placed = False
        if self.fields.size == 0:
            return 0
        cdef Py_ssize_t place = self.examples.add(self.query, self.fields.size, label, importance)
        if self.is_placed:
            self.place(place)
        return 0

    cdef void move_stretches(self, int label, float importance) noexcept:
        """A step of AdaGrad on the logarithm of the label's share of the vote."""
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
            g *= importance / (self.distances[k] + 2)
            values = <int8_t*>self.examples.payload(self.near[k])
            for i in range(size):
                gradients[i] += g * abs(values[i] - self.query[i])
        for i in range(size):
            g = gradients[i] * self.stretches[i]
            # The last term keeps a field that has gone quiet from fading to slow, denormal numbers.
            self.squares[i] = self.squares[i] * <float>0.999 + g * g + <float>1e-30
            self.log_stretches[i] = clip(
                self.log_stretches[i] + self.rate * g / sqrtf(self.squares[i] + <float>0.01), -3, 3
            )

    cdef void apply_stretches(self) noexcept:
        """Scaled so that most points still fit in a byte on each axis."""
        cdef double total = 0
        cdef int i
        for i in range(self.fields.size):
            total += exp(2 * self.log_stretches[i])
        for i in range(self.fields.size):
            self.stretches[i] = exp(self.log_stretches[i]) / (1.5 * sqrt(total / self.fields.size))
        self.is_placed = False

    cdef int reset(self) except -1:
        cdef int i
        self.examples.size = self.examples.next = 0
        self.is_placed = False
        for i in range(MAX_FIELDS):
            self.log_stretches[i], self.squares[i], self.stretches[i] = 0, 0, 1 / 1.5
        return 0

    cdef Py_ssize_t fixed_bytes(self) noexcept:
        return self.examples.capacity * (sizeof(Example) + MAX_FIELDS + AXES)

    cdef int explain(self, int column, double* effects) except -1:
        """The score is shared among the fields that are present, by their squared stretch."""
        cdef int i
        shares = {
            self.fields.values[i].entry: self.stretches[i] ** 2
            for i in range(self.fields.size) if self.fields.values[i].entry != ABSENT
        }
        total = sum(shares.values())
        for entry, share in shares.items():
            effects[entry] += self.scores[column] * share / total
        return 0

    cdef dict dump(self):
        cdef int i
        return {
            "fields": self.fields.dump(),
            "stretches": [
                [self.log_stretches[i], self.squares[i], self.stretches[i]]
                for i in range(self.fields.size)
            ],
            "examples": self.examples.dump(),
        }

    cdef int restore(self, dict saved, int classes) except -1:
        saved = layout.checked(saved, layout.Neighbours)
        self.fields.restore(saved["fields"])
        if len(saved["stretches"]) != self.fields.size:
            raise ValueError("the stretches do not match the fields")
        for i, stretch in enumerate(saved["stretches"]):
            self.log_stretches[i], self.squares[i], self.stretches[i] = stretch
        self.examples.restore(saved["examples"], classes)
        return self.set_classes(classes)
