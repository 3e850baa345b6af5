# The member that is Rosenblatt's first perceptron: weights on association units.

cimport cython
from libc.math cimport fabs, pow, sqrtf
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from stream_perceptron._core.features.vector cimport BIAS, Entry
from stream_perceptron._core.features.vocabulary cimport mix
from stream_perceptron._core.table cimport Table

from .blocks cimport BLOCK, padded
from .formulas cimport NO_COLUMN, best
from .softmax cimport Errors, clip, find_errors

from .declared import MEAN, MOST, Between, Positive, Record, Scalar, Setting, Share, Store, Whole
from .layout import Count, SingleSize

cdef enum:
    MAX_DEPTH = 8  # fields that a unit looks at
    MOST_CHOSEN = 512  # units of one sort
    SINGLE_CELLS = 4  # to a standard deviation, in a unit of one field
    # In events:
    PRUNE_EVERY = 256
    FIRST_REVIVAL = 8192
    LONGEST_PRUNED = 65536


cdef struct Wire:
    int32_t field  # its place among the fields
    float per_width, shift  # a number lies in cell number × per_width + shift of a grid
    uint64_t multiplier


cdef struct Unit:
    uint64_t key  # the same in every model that has this unit
    int32_t depth
    bint is_exact  # whether it takes a whole number as a category: it may be a code
    float gain  # 0 once it is pruned
    float squares  # the fading sum of the gain's squared gradients
    Wire[MAX_DEPTH] wires


cdef struct Firing:
    Unit* unit
    int32_t slot
    int32_t number  # of the slot's row, or -1
    float gradient  # of the unit's gain
    float step


cdef struct Choice:
    # The candidates with the lowest ranks, in order.
    int size, wanted
    uint64_t[MOST_CHOSEN] ranks
    int[MOST_CHOSEN] chosen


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
        "caution": Setting(0.1, Share),
        "gain_rate": Setting(0.2, Share),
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
    cdef float precision, most_precision, gain_rate, gain_keep, least_gain, most_gain
    cdef double variance, least_error, caution

    @classmethod
    def sized(cls, halvings):
        return {"bits": cls.settings["bits"].value - halvings}

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1:
        self.bits, self.variance = spec["bits"], spec["variance"]
        self.precision, self.most_precision = 1 / self.variance, spec["most_precision"]
        self.gain_rate, self.prune_after = spec["gain_rate"], spec["prune_after"]
        self.gain_keep = (1 - spec["gain_fading"]) ** PRUNE_EVERY
        self.least_gain, self.most_gain = spec["least_gain"], spec["most_gain"]
        self.least_error, self.caution = spec["least_error"], spec["caution"]
        self.fields = FieldValues(self.features, spec["frees_places"])
        self.units = Wiring(spec, self.fields)
        self.firings, self.sums = Table(sizeof(Firing)), Table(sizeof(float))
        self.rows, self.width = HashedRows(1 << self.bits, 2), 1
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
            unit.squares = unit.squares * <float>0.999 + g * g
            unit.gain += self.gain_rate * unit.gain * g / sqrtf(unit.squares + <float>1e-3)
            unit.gain = clip(unit.gain, 0.05, self.most_gain)
            firing += 1

    cdef void prune(self) noexcept:
        """Pruned units get another chance, at intervals that double up to a limit."""
        cdef Unit* units = self.units.first()
        cdef Py_ssize_t i
        cdef bint revives = self.steps >= self.revive_at
        if revives:
            self.revive_at = self.steps + min(self.steps, <int64_t>LONGEST_PRUNED)
        for i in range(1, self.units.size):
            units[i].gain *= self.gain_keep
            if units[i].gain < self.least_gain:
                units[i].gain = self.least_gain + 0.15 if revives else 0

    cdef int set_classes(self, int classes) except -1:
        if classes > 2 and padded(classes) > self.width:
            self.widen(classes)
        self.sums.reserve(self.width)
        return Member.set_classes(self, classes)

    cdef int widen(self, int classes) except -1:
        """Fits more classes in fewer slots. Where slots fall together the oldest stays."""
        cdef Py_ssize_t number, slot, width = padded(classes)
        cdef HashedRows old = self.rows, new = HashedRows(slots_for(self.bits, classes), 2 * width)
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

    def merge(self, list members, merging):
        return Member.merge(self, members, merging) | {
            "fields": unite_fields([member.fields for member in members]).dump(),
            "units": merge_gains([member.units.dump() for member in members], merging.parts),
            "rows": self.merge_rows(members, merging).dump(),
        }

    cdef HashedRows merge_rows(self, list members, merging):
        """Slots come from hashes of names, so they match. The surer model counts for more."""
        cdef int classes = merging.classes, width = width_for(classes)
        cdef HashedRows merged = HashedRows(slots_for(self.bits, classes), 2 * width)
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
        cdef Py_ssize_t number, slot, place, column, source, width = merged.width // 2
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


cdef Py_ssize_t slots_for(int bits, int classes) noexcept:
    """Past eight classes there are fewer slots, so that the weights take no more room."""
    cdef Py_ssize_t slots = 1 << bits
    while slots > 1 and slots * padded(classes) > 8 << bits:
        slots //= 2
    return slots


cdef inline uint64_t combination(const Unit* unit, const FieldValue* values) noexcept:
    """A hash of the unit and of its fields' values."""
    cdef uint64_t bits = unit.key
    cdef const Wire* wire = &unit.wires[0]
    cdef const FieldValue* value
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


@cython.final
cdef class Wiring:
    """Which fields each unit looks at: decided by hashes of their names, not by their order.

    So models that have met the same fields have the same units, and a new field displaces few.
    """

    cdef FieldValues fields
    cdef Table table
    cdef Py_ssize_t size
    cdef int deep, shallowest, deepest, pairs, category_pairs, singles
    cdef double narrowest, widest

    def __cinit__(self, dict spec not None, FieldValues fields not None):
        self.deep, self.shallowest, self.deepest = spec["deep"], spec["shallowest"], spec["deepest"]
        self.pairs, self.category_pairs = spec["pairs"], spec["category_pairs"]
        self.singles = spec["singles"]
        self.narrowest, self.widest = spec["narrowest"], spec["widest"]
        if self.shallowest > self.deepest:
            raise ValueError("the units' depths are the wrong way round")
        self.fields, self.table = fields, Table(sizeof(Unit))

    cdef inline Unit* first(self) noexcept:
        return <Unit*>self.table.data

    def dump(self):
        cdef Unit* units = self.first()
        return [[units[i].key, units[i].gain, units[i].squares] for i in range(self.size)]

    def restore(self, list saved, int classes):
        self.wire(saved)

    cdef int connect(self) except -1:
        """Follows a change in the fields. The units that stay keep their gains."""
        return self.wire(self.dump())

    cdef int wire(self, list saved) except -1:
        """Chooses the units for the present fields, with the gains that `saved` has for them."""
        cdef FieldValues fields = self.fields
        gains = {key: (gain, squares) for key, gain, squares in saved}
        self.size = 0
        self.table.reserve(1 + self.deep + self.pairs + self.category_pairs + self.singles)
        add_unit(self, fields, 0, NULL, 0)  # always on: the bias
        add_singles(self, fields)
        add_pairs(self, fields)
        add_deep(self, fields)
        for i in range(self.size):
            if self.first()[i].key in gains:
                self.first()[i].gain, self.first()[i].squares = gains[self.first()[i].key]
        return 0


cdef void offer(Choice* choice, int candidate, uint64_t rank) noexcept:
    cdef int at = choice.size
    if at == choice.wanted:
        if at == 0 or rank >= choice.ranks[at - 1]:
            return
        at -= 1
    else:
        choice.size += 1
    while at and choice.ranks[at - 1] > rank:
        choice.ranks[at], choice.chosen[at] = choice.ranks[at - 1], choice.chosen[at - 1]
        at -= 1
    choice.ranks[at], choice.chosen[at] = rank, candidate


cdef void add_singles(Wiring wiring, FieldValues fields) noexcept:
    cdef Choice choice
    cdef int i
    choice.size, choice.wanted = 0, wiring.singles
    for i in range(fields.size):
        if not fields.is_vacant(i):
            offer(&choice, i, mix(fields.hashes[i]))
    for i in range(choice.size):
        add_unit(wiring, fields, 1, choice.chosen + i, 1).wires[0].per_width = SINGLE_CELLS


cdef void add_pairs(Wiring wiring, FieldValues fields) noexcept:
    """Pairs of categories come first and have more units: no other member finds them so soon."""
    cdef Choice categories, others
    cdef int i, j
    cdef uint64_t rank
    categories.size, categories.wanted = 0, wiring.category_pairs
    others.size, others.wanted = 0, wiring.pairs
    for i in range(fields.size):
        for j in range(i):
            if fields.is_vacant(i) or fields.is_vacant(j):
                continue
            rank = mix(mix(fields.hashes[i]) + mix(fields.hashes[j])) >> 1
            if fields.are_numbers[i] and fields.are_numbers[j]:
                rank += 1ULL << 63
            if fields.are_numbers[i] or fields.are_numbers[j]:
                offer(&others, i * fields.size + j, rank)
            else:
                offer(&categories, i * fields.size + j, rank)
    others.size = min(others.size, max(wiring.pairs - categories.size, 0))
    add_chosen_pairs(wiring, fields, &categories)
    add_chosen_pairs(wiring, fields, &others)


cdef void add_chosen_pairs(Wiring wiring, FieldValues fields, const Choice* choice) noexcept:
    cdef int[2] pair
    cdef int i
    for i in range(choice.size):
        pair[0], pair[1] = choice.chosen[i] // fields.size, choice.chosen[i] % fields.size
        add_unit(wiring, fields, 2, pair, 2)


cdef void add_deep(Wiring wiring, FieldValues fields) noexcept:
    cdef Choice choice
    cdef int unit, i
    if fields.taken < 2:
        return
    for unit in range(wiring.deep):
        choice.size = 0
        choice.wanted = wiring.shallowest + unit % (wiring.deepest - wiring.shallowest + 1)
        for i in range(fields.size):
            if not fields.is_vacant(i):
                offer(&choice, i, mix(mix(unit + 3) + fields.hashes[i]))
        add_unit(wiring, fields, unit + 3, choice.chosen, choice.size)


cdef Unit* add_unit(Wiring wiring, FieldValues fields, uint64_t seed, const int* chosen,
                    int depth) noexcept:
    cdef Unit* unit = wiring.first() + wiring.size
    cdef uint64_t bits
    cdef int i
    wiring.size += 1
    unit.key, unit.depth = mix(seed), depth
    for i in range(depth):
        unit.key += mix(fields.hashes[chosen[i]])
    unit.key = mix(unit.key) >> 1
    unit.is_exact = depth == 1 or (depth == 2 and unit.key % 3 == 0)
    unit.gain, unit.squares = 2 if depth == 1 else 1, 0
    for i in range(depth):
        bits = mix(unit.key + fields.hashes[chosen[i]])
        unit.wires[i] = Wire(
            chosen[i],
            1 / (wiring.narrowest * pow(wiring.widest / wiring.narrowest, (bits & 1023) / 1024.0)),
            1024 + (bits >> 54) / 1024.0,  # so that every cell's number is positive
            mix(bits) | 1,
        )
    return unit


@cython.final
cdef class HashedRows:
    """A row of `width` floats for each slot of a hash that was ever opened, and for no other."""

    cdef Table index, slots, values
    cdef Py_ssize_t n_slots, width, size

    def __cinit__(self, Py_ssize_t n_slots, Py_ssize_t width):
        self.n_slots, self.width = n_slots, width
        self.index, self.slots = Table(sizeof(int32_t)), Table(sizeof(int32_t))
        self.values = Table(width * sizeof(float))

    cdef inline float* row(self, Py_ssize_t number) noexcept:
        return <float*>self.values.data + number * self.width

    cdef inline int32_t find(self, Py_ssize_t slot) noexcept:
        """The number of the slot's row, or -1. Unlike a pointer, it outlasts `open`."""
        return (<int32_t*>self.index.data)[slot] - 1 if self.size else -1

    cdef inline int32_t slot(self, Py_ssize_t number) noexcept:
        return (<int32_t*>self.slots.data)[number]

    cdef float* open(self, Py_ssize_t slot) except NULL:
        """Adds a row of zeros, for a slot that has none. The other rows may move."""
        self.index.reserve(self.n_slots)
        self.slots.reserve(self.size + 1)
        self.values.reserve(self.size + 1)
        (<int32_t*>self.slots.data)[self.size] = slot
        self.size += 1
        (<int32_t*>self.index.data)[slot] = self.size
        return <float*>memset(self.row(self.size - 1), 0, self.values.row_size)

    cdef void clear(self) noexcept:
        cdef Py_ssize_t number
        for number in range(self.size):
            (<int32_t*>self.index.data)[self.slot(number)] = 0
        self.size = 0

    def dump(self):
        return {"slots": self.slots.dump(self.size), "values": self.values.dump(self.size)}

    def restore(self, dict saved, int classes):
        cdef Py_ssize_t number, size = self.slots.restore(saved["slots"])
        cdef int32_t slot
        if self.values.restore(saved["values"]) != size:
            raise ValueError("hashed rows do not match their slots")
        if size:
            self.index.reserve(self.n_slots)
        for number in range(size):
            slot = self.slot(number)
            if not 0 <= slot < self.n_slots or (<int32_t*>self.index.data)[slot]:
                raise ValueError("a hashed slot is out of range, or is given twice")
            (<int32_t*>self.index.data)[slot] = number + 1
        self.size = size
