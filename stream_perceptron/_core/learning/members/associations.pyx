"""The member that is Rosenblatt's first perceptron: weights on association units."""

cimport cython
from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from stream_perceptron._core.features.vector cimport BIAS, Entry
from stream_perceptron._core.features.vectorizer cimport Vectorizer
from stream_perceptron._core.features.vocabulary cimport mix
from stream_perceptron._core.learning.blocks cimport BLOCK, padded
from stream_perceptron._core.learning.softmax cimport Errors, clip, find_errors
from stream_perceptron._core.table cimport Table

from .field_values cimport ABSENT, FieldValues, Value
from .member cimport NO_COLUMN, Member, best
from .stores cimport HashedRows
from .wiring cimport Unit, Wire, Wiring

from stream_perceptron._core.learning import layout, specs

cdef enum:
    PRUNE_EVERY = 256
    FIRST_REVIVAL = 8192
    LONGEST_PRUNED = 65536


cdef struct Firing:
    Unit* unit
    int32_t slot
    int32_t number  # of the slot's row, or -1
    float gradient  # of the unit's gain
    float step


def width_for(int classes):
    return 1 if classes == 2 else padded(classes)


def slots_for(int bits, int classes):
    """Past eight classes there are fewer slots, so that the weights take no more room."""
    slots = 1 << bits
    while slots > 1 and slots * padded(classes) > 8 << bits:
        slots //= 2
    return slots


@cython.final
cdef class Associations(Member):
    """A unit looks at a few fields, and has a weight for each combination of their values.

    Numbers are cut on a grid that each unit shifts differently. The weights learn as in `Logistic`.
    Each unit also learns a gain, and one whose gain sinks is pruned, which saves its cost.
    A row holds a weight for each class, and then the precision that each has gained.
    """

    cdef FieldValues fields
    cdef Wiring wiring
    cdef HashedRows rows
    cdef Table firings, sums
    cdef Py_ssize_t n_firings, width
    cdef int bits
    cdef int64_t steps, prune_after, revive_at
    cdef float precision, most_precision, gain_rate, gain_keep, least_gain, most_gain
    cdef double least_error, caution

    def __init__(self, dict spec, Vectorizer features not None, memory, settings):
        spec = layout.checked(spec, specs.Associations)
        self.name, self.features, self.bits = spec["name"], features, spec["bits"]
        self.precision, self.most_precision = 1 / spec["variance"], spec["most_precision"]
        self.gain_rate, self.prune_after = spec["gain_rate"], spec["prune_after"]
        self.gain_keep = (1 - spec["gain_fading"]) ** PRUNE_EVERY
        self.least_gain, self.most_gain = spec["least_gain"], spec["most_gain"]
        self.least_error, self.caution = spec["least_error"], spec["caution"]
        self.fields, self.wiring = FieldValues(features), Wiring(spec)
        self.firings, self.sums = Table(sizeof(Firing)), Table(sizeof(float))
        self.rows, self.width = HashedRows(1 << self.bits, 2), 1
        self.reset()
        self.set_classes(2)

    cdef int score(self) except -1:
        self.fields.read()
        self.fire()
        cdef const Firing* firing = <Firing*>self.firings.data
        cdef float* sums = <float*>self.sums.data
        cdef const float* row
        cdef Py_ssize_t i, column
        cdef float gain, total = 0
        if self.columns == 1:
            for i in range(self.n_firings):
                if firing[i].number >= 0:
                    total += firing[i].unit.gain * self.rows.row(firing[i].number)[0]
            self.scores[0] = total
            return total >= 0
        for column in range(self.width):
            sums[column] = 0
        for i in range(self.n_firings):
            if firing[i].number >= 0:
                row, gain = self.rows.row(firing[i].number), firing[i].unit.gain
                for column in range(self.width):
                    sums[column] += gain * row[column]
        for column in range(self.columns):
            self.scores[column] = sums[column]
        return best(self.scores, self.columns, NO_COLUMN)

    cdef int fire(self) except -1:
        """Finds the slot of each unit's combination."""
        self.firings.reserve(self.wiring.size)
        cdef Firing* firings = <Firing*>self.firings.data
        cdef Unit* unit = self.wiring.units()
        cdef const Value* values = self.fields.values
        cdef Py_ssize_t i, size = 0
        for _ in range(self.wiring.size):
            if unit.gain:
                firings[size].unit = unit
                firings[size].slot = combination(unit, values) & (self.rows.n_slots - 1)
                size += 1
            unit += 1
        for i in range(size):  # a loop of its own, so that its cache misses overlap
            firings[i].number = self.rows.find(firings[i].slot)
        self.n_firings = size
        return 0

    cdef int learn(self, int label, double importance) except -1:
        if self.fields.has_new:
            self.fields.add_new()
            self.wiring.connect(self.fields)
            self.score()
        cdef Errors errors
        find_errors(
            self.scores, self.columns, label, self.least_error, self.caution, self.scratch, &errors
        )
        cdef int k
        if errors.size:
            self.open_slots()
            for k in range(errors.size):
                self.move(
                    errors.columns[k], errors.gradients[k] * importance,
                    errors.curvatures[k] * importance,
                )
            self.move_gains()
        self.steps += 1
        if self.steps % PRUNE_EVERY == 0 and self.steps >= self.prune_after:
            self.prune()
        return errors.size > 0

    cdef int open_slots(self) except -1:
        cdef Firing* firing = <Firing*>self.firings.data
        for _ in range(self.n_firings):
            if firing.number < 0:
                if self.rows.find(firing.slot) < 0:  # another unit may just have opened it
                    self.rows.open(firing.slot)
                firing.number = self.rows.find(firing.slot)
            firing.gradient = 0
            firing += 1
        return 0

    cdef void move(self, int column, float g, float h) noexcept:
        cdef Firing* firings = <Firing*>self.firings.data
        cdef float* cell
        cdef float gain, step, x_sigma_x = 0
        cdef Py_ssize_t i, width = self.width
        for i in range(self.n_firings):
            cell, gain = self.rows.row(firings[i].number) + column, firings[i].unit.gain
            firings[i].step = gain / (self.precision + cell[width])
            x_sigma_x += gain * firings[i].step
            firings[i].gradient += g * cell[0]
        step = g / (1 + h * x_sigma_x)
        for i in range(self.n_firings):
            cell, gain = self.rows.row(firings[i].number) + column, firings[i].unit.gain
            cell[0] += step * firings[i].step
            cell[width] = min(cell[width] + h * gain * gain, self.most_precision)

    cdef void move_gains(self) noexcept:
        """By AdaGrad on their logarithms."""
        cdef Firing* firing = <Firing*>self.firings.data
        cdef Unit* unit
        cdef float g
        for _ in range(self.n_firings):
            unit, g = firing.unit, firing.gradient
            unit.squares = unit.squares * <float>0.999 + g * g
            unit.gain += self.gain_rate * unit.gain * g / sqrtf(unit.squares + <float>1e-3)
            unit.gain = clip(unit.gain, 0.05, self.most_gain)
            firing += 1

    cdef void prune(self) noexcept:
        """Pruned units get another chance, at intervals that double up to a limit."""
        cdef Unit* units = self.wiring.units()
        cdef Py_ssize_t i
        cdef bint revives = self.steps >= self.revive_at
        if revives:
            self.revive_at = self.steps + min(self.steps, <int64_t>LONGEST_PRUNED)
        for i in range(1, self.wiring.size):
            units[i].gain *= self.gain_keep
            if units[i].gain < self.least_gain:
                units[i].gain = self.least_gain + 0.15 if revives else 0

    cdef int set_classes(self, int classes) except -1:
        if classes > 2 and padded(classes) > self.width:
            self.widen(classes)
        self.sums.reserve(self.width)
        return Member.set_classes(self, classes)

    cdef int widen(self, int classes) except -1:
        """Of the slots that now fall together, the oldest stays."""
        cdef Py_ssize_t number, slot, width = padded(classes)
        cdef HashedRows old = self.rows, new = HashedRows(slots_for(self.bits, classes), 2 * width)
        cdef float* source
        cdef float* row
        for number in range(old.size):
            slot = (<int32_t*>old.slots.data)[number] & (new.n_slots - 1)
            if new.find(slot) >= 0:
                continue
            source, row = old.row(number), new.open(slot)
            if self.width == 1:
                row[0], row[1] = -source[0] / 2, source[0] / 2
                row[width] = row[width + 1] = source[1]
            else:
                memcpy(row, source, self.width * sizeof(float))
                memcpy(row + width, source + self.width, self.width * sizeof(float))
        self.rows, self.width = new, width
        return 0

    cdef int reset(self) except -1:
        self.rows.clear()
        self.steps, self.revive_at = 0, FIRST_REVIVAL
        return self.wiring.restore([], self.fields)

    cdef Py_ssize_t fixed_bytes(self) noexcept:
        """As for many classes, so that a new class always fits."""
        return (2 * 2 * BLOCK * sizeof(float) + 8) << self.bits

    cdef int explain(self, int column, double* effects) except -1:
        """A unit's effect is shared evenly among those of its fields that are present."""
        cdef const Firing* firing = <Firing*>self.firings.data
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i, k, bias = self.features.vector.features
        for i in range(self.n_firings):
            if firing[i].number < 0:
                continue
            effect = firing[i].unit.gain * self.rows.row(firing[i].number)[column]
            present = [
                self.fields.values[firing[i].unit.wires[k].field].entry
                for k in range(firing[i].unit.depth)
            ]
            present = [entry for entry in present if entry != ABSENT]
            if not present and bias < self.features.vector.linear and entries[bias].kind == BIAS:
                present = [bias]
            for entry in present:
                effects[entry] += effect / len(present)
        return 0

    cdef dict dump(self):
        return {
            "steps": self.steps,
            "revive_at": self.revive_at,
            "fields": self.fields.dump(),
            "units": self.wiring.dump(),
            "rows": self.rows.dump(),
        }

    cdef int restore(self, dict saved, int classes) except -1:
        saved = layout.checked(saved, layout.Associations)
        self.steps, self.revive_at = saved["steps"], saved["revive_at"]
        self.fields.restore(saved["fields"])
        self.wiring.restore(saved["units"], self.fields)
        self.set_classes(classes)
        return self.rows.restore(saved["rows"])


cdef inline uint64_t combination(const Unit* unit, const Value* values) noexcept:
    """A hash of the unit and of its fields' values."""
    cdef uint64_t bits = unit.key
    cdef const Wire* wire = &unit.wires[0]
    cdef const Value* value
    for _ in range(unit.depth):
        value = values + wire.field
        if unit.is_exact and value.whole:
            bits += wire.multiplier * value.whole
        else:
            bits += wire.multiplier * (
                value.category + <int32_t>(value.number * wire.per_width + wire.shift)
            )
        wire += 1
    return mix(bits)
