# The member that is Rosenblatt's first perceptron: weights on association units.

cimport cython
from libc.math cimport fabs, sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from stream_perceptron._core.features.vector cimport BIAS, Entry
from stream_perceptron._core.table cimport Table

from .blocks cimport BLOCK, padded
from .formulas cimport NO_COLUMN, best
from .softmax cimport Errors, clip, find_errors

from .declared import MEAN, MOST, Between, Positive, Record, Scalar, Setting, Share, Store, Whole
from .layout import Count, SingleSize

include "wiring.pxi"
include "hashed_rows.pxi"

cdef enum:
    CLASSES_AT_FULL_SIZE = 2 * BLOCK  # with more, the table has fewer slots
    FLOATS_FOR_A_CLASS = 2  # in a row: a weight and its precision
    # In events:
    PRUNE_EVERY = 256
    FIRST_REVIVAL = 8192
    LONGEST_PRUNED = 65536

cdef double LEAST_LEARNED_GAIN = 0.05  # a gain is learned as a logarithm, and must not reach 0
cdef double REVIVAL_MARGIN = 0.15  # by which a revived unit's gain is above that of pruning
cdef float LEAST_GAIN_SQUARES = 1e-3  # added to AdaGrad's sum, to bound its first steps


cdef struct Firing:
    Unit* unit
    int32_t slot
    int32_t number  # of the slot's row, or -1
    float gradient  # of the unit's gain
    float step


cdef struct MergedWeight:
    # Sums over the models. A model's say is its share times its precision.
    double weighted, say, gained


@cython.final
cdef class Associations(Member):
    """Weights on association units (Rosenblatt 1958), coded in tiles as in Albus's CMAC (1975).

    Unit u looks at a few fields, and has a weight for each combination cᵤ(x) of their values.
    Numbers are cut on a grid that each unit shifts differently. The score is

        z = Σᵤ aᵤ w[cᵤ(x)]

    The weights w learn as in `Logistic`. The gains aᵤ learn too, and a unit whose gain sinks is
    pruned, which saves its cost.
    """

    kind = "associations"
    settings = {
        "bits": Setting(18, Whole(4, 20)),  # of the hash that picks a combination's slot
        # How many units look at one field, at two categories, at any two, and at more.
        "singles": Setting(64, Whole(0, MOST_CHOSEN)),
        "category_pairs": Setting(96, Whole(0, MOST_CHOSEN)),
        "pairs": Setting(48, Whole(0, MOST_CHOSEN)),  # in all, unless there are more of categories
        "deep": Setting(32, Whole(0, MOST_CHOSEN)),
        # How many fields a deep unit looks at.
        "shallowest": Setting(4, Whole(2, MAX_DEPTH)),
        "deepest": Setting(8, Whole(2, MAX_DEPTH)),
        # The width of a grid's cell, in standard deviations.
        "narrowest": Setting(0.5, Between(0.01, 100)),
        "widest": Setting(1.5, Between(0.01, 100)),
        # As in `Logistic`.
        "variance": Setting(0.07, Positive),
        "most_precision": Setting(200.0, Positive),
        "least_error": Setting(0.005, Share),
        "caution": Setting(0.1, Share),  # shortens the step after a great surprise
        # The gains.
        "gain_rate": Setting(0.2, Share),  # at which log aᵤ learns
        "gain_fading": Setting(1e-4, Share),  # for each event
        "least_gain": Setting(0.55, Share),  # a unit below it is pruned
        "most_gain": Setting(6.0, Positive),
        "prune_after": Setting(1024, Whole(1, 2**16)),  # events
        "frees_places": Setting(True, bool, before=False),  # see `FieldValues`
    }
    state = {
        "steps": Scalar(MEAN, Count),
        "revive_at": Scalar(MOST, Count),
        "fields": Store(SavedFields),
        "units": Store(list[tuple[int, SingleSize, SingleSize]]),  # key, gain, squares
        "rows": Store(Record("HashedRows", slots=memoryview, values=memoryview)),
    }

    cdef public int64_t steps, revive_at
    cdef readonly FieldValues fields
    cdef readonly Wiring units
    cdef readonly HashedRows rows  # each has `width` weights, and then the precision of each
    cdef Table firings, sums
    cdef Py_ssize_t n_firings, width
    cdef int bits
    cdef int64_t prune_after
    cdef float precision, most_precision, gain_rate, least_gain, most_gain
    cdef float gain_kept  # the share of a gain that is left after fading between two prunings
    cdef double variance, least_error, caution

    @classmethod
    def sized(cls, halvings):
        return {"bits": cls.settings["bits"].value - halvings}

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1:
        self.bits, self.variance = spec["bits"], spec["variance"]
        self.precision, self.most_precision = 1 / self.variance, spec["most_precision"]
        self.gain_rate, self.prune_after = spec["gain_rate"], spec["prune_after"]
        self.gain_kept = (1 - spec["gain_fading"]) ** PRUNE_EVERY
        self.least_gain, self.most_gain = spec["least_gain"], spec["most_gain"]
        self.least_error, self.caution = spec["least_error"], spec["caution"]
        self.fields = FieldValues(self.features, spec["frees_places"])
        self.units = Wiring(spec, self.fields)
        self.firings, self.sums = Table(sizeof(Firing)), Table(sizeof(float))
        self.rows, self.width = HashedRows(1 << self.bits, FLOATS_FOR_A_CLASS), 1
        return self.reset()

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
        self.firings.reserve(self.units.size)
        cdef Firing* firings = <Firing*>self.firings.data
        cdef Unit* unit = self.units.first()
        cdef const FieldValue* values = self.fields.values
        cdef Py_ssize_t i, size = 0
        for _ in range(self.units.size):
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
            self.units.connect()
            self.score()
        cdef bint moved = self.step(self.scores, label, importance)
        self.steps += 1
        if self.steps % PRUNE_EVERY == 0 and self.steps >= self.prune_after:
            self.prune()
        if self.fields.note_event():
            self.units.connect()
        return moved

    cdef int correct(self, int old, int label, double importance) except -1:
        cdef bint moved = self.step(self.scores_then, old, -importance)
        return self.step(self.scores, label, importance) or moved

    cdef int step(self, const double* scores, int label, double importance) except -1:
        """As in `Logistic`."""
        cdef Errors errors
        cdef int k
        find_errors(
            scores, self.columns, label, self.least_error, self.caution, self.scratch, &errors
        )
        if errors.size == 0:
            return False
        self.open_slots()
        for k in range(errors.size):
            self.move(
                errors.columns[k], errors.gradients[k] * importance,
                errors.curvatures[k] * fabs(importance),
            )
        self.move_gains()
        return True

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
        """A step of AdaGrad on the logarithm of each gain."""
        cdef Firing* firing = <Firing*>self.firings.data
        cdef Unit* unit
        cdef float g
        for _ in range(self.n_firings):
            unit, g = firing.unit, firing.gradient
            unit.squares = unit.squares * SQUARES_KEPT + g * g
            unit.gain += self.gain_rate * unit.gain * g / sqrtf(unit.squares + LEAST_GAIN_SQUARES)
            unit.gain = clip(unit.gain, LEAST_LEARNED_GAIN, self.most_gain)
            firing += 1

    cdef void prune(self) noexcept:
        """Pruned units get another chance, at intervals that double up to a limit."""
        cdef Unit* units = self.units.first()
        cdef Py_ssize_t i
        cdef bint revives = self.steps >= self.revive_at
        if revives:
            self.revive_at = self.steps + min(self.steps, <int64_t>LONGEST_PRUNED)
        for i in range(1, self.units.size):  # the first unit is the bias, which stays
            units[i].gain *= self.gain_kept
            if units[i].gain < self.least_gain:
                units[i].gain = self.least_gain + REVIVAL_MARGIN if revives else 0

    cdef int set_classes(self, int classes) except -1:
        if classes > 2 and padded(classes) > self.width:
            self.widen(classes)
        self.sums.reserve(self.width)
        return Member.set_classes(self, classes)

    cdef int widen(self, int classes) except -1:
        """Fits more classes in fewer slots. Where slots fall together the oldest stays."""
        cdef Py_ssize_t number, slot, width = padded(classes)
        cdef HashedRows old = self.rows, new = rows_for(self.bits, classes)
        cdef float* source
        cdef float* row
        for number in range(old.size):
            slot = old.slot(number) & (new.n_slots - 1)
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
        return self.units.wire([])

    cdef Py_ssize_t fixed_bytes(self) noexcept:
        """The size for many classes, so that a new class always fits."""
        cdef Py_ssize_t row_bytes = CLASSES_AT_FULL_SIZE * FLOATS_FOR_A_CLASS * sizeof(float)
        cdef Py_ssize_t index_bytes = 2 * sizeof(int32_t)  # from a slot to its row, and back
        return (row_bytes + index_bytes) << self.bits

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

    def merge(self, list members, merging):
        return Member.merge(self, members, merging) | {
            "fields": unite_fields([member.fields for member in members]).dump(),
            "units": merge_gains([member.units.dump() for member in members], merging.parts),
            "rows": self.merge_rows(members, merging).dump(),
        }

    cdef HashedRows merge_rows(self, list members, merging):
        """Slots come from hashes of names, so they match. The surer model counts for more."""
        cdef int classes = merging.classes, width = width_for(classes)
        cdef HashedRows merged = rows_for(self.bits, classes)
        cdef Associations member
        cdef Py_ssize_t number, column, slot
        for member in members:
            for number in range(member.rows.size):
                # A slot of a smaller table stands for every slot with the same low bits.
                slot = member.rows.slot(number) & (merged.n_slots - 1)
                while slot < merged.n_slots:
                    if merged.find(slot) < 0:
                        merged.open(slot)
                    slot += member.rows.n_slots
        cdef Table table = Table(width * sizeof(MergedWeight))
        table.reserve(merged.size)
        cdef MergedWeight* sums = <MergedWeight*>table.data
        for member, part in zip(members, merging.parts):
            member.add_to_sums(merged, sums, part, merging)
        for number in range(merged.size):
            for column in range(1 if classes == 2 else classes):
                merged.row(number)[column] = sums[column].weighted / sums[column].say
                merged.row(number)[width + column] = min(sums[column].gained, self.most_precision)
            sums += width
        return merged

    cdef int add_to_sums(self, HashedRows merged, MergedWeight* sums, part, merging) except -1:
        """Adds this model's part to the sums for each of the merged rows."""
        cdef double share = part.share, weight, gained, say, factor
        cdef double gained_share = share if merging.shared_past else 1
        cdef Py_ssize_t number, slot, place, column, source, width = width_for(merging.classes)
        cdef MergedWeight* total
        # Where several of this model's rows fall on one merged row, the last is taken.
        cdef Table table = Table(sizeof(float*))
        table.reserve(merged.size)
        cdef float** rows = <float**>table.data
        for number in range(self.rows.size):
            slot = self.rows.slot(number) & (merged.n_slots - 1)
            while slot < merged.n_slots:
                rows[merged.find(slot)] = self.rows.row(number)
                slot += self.rows.n_slots
        for column, (source, factor) in enumerate(part.column_sources(merging.classes)):
            for place in range(merged.size):
                if rows[place] != NULL:
                    weight = rows[place][source] * factor
                    gained = rows[place][self.width + source] if factor else 0
                    say = share * (1 / self.variance + gained)
                    total = sums + place * width + column
                    total.weighted += weight * say
                    total.say += say
                    total.gained += gained * gained_share
        return 0


cdef list merge_gains(list dumps, list parts):
    """Each unit's gain is the mean over the models that have the unit."""
    sums = {}
    for units, part in zip(dumps, parts):
        for key, gain, squares in units:
            total = sums.setdefault(key, [0.0, 0.0, 0.0])
            total[0] += part.share * gain
            total[1] += part.share * squares
            total[2] += part.share
    return [(key, gain / share, squares / share) for key, (gain, squares, share) in sums.items()]


cdef inline int width_for(int classes) noexcept:
    return 1 if classes == 2 else padded(classes)


cdef HashedRows rows_for(int bits, int classes):
    """Many classes get fewer slots, so that their weights take no more room."""
    cdef Py_ssize_t slots = 1 << bits
    while slots > 1 and slots * padded(classes) > CLASSES_AT_FULL_SIZE << bits:
        slots //= 2
    return HashedRows(slots, FLOATS_FOR_A_CLASS * width_for(classes))
