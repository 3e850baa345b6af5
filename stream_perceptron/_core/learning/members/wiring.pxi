# Which fields each association unit looks at, and how it cuts their values.

cimport cython
from libc.math cimport pow
from libc.stdint cimport int32_t, uint64_t

from stream_perceptron._core.features.vocabulary cimport mix
from stream_perceptron._core.table cimport Table

cdef enum:
    MAX_DEPTH = 8  # fields that a unit looks at
    MOST_CHOSEN = 512  # units of one sort
    SINGLE_CELLS = 4  # to a standard deviation, in a unit of one field
    EXACT_PAIR_EVERY = 3  # one pair in so many takes whole numbers as categories
    GRID_BITS = 10  # of a wire's hash that pick its grid's width, and as many that pick its shift
    GRID_ORIGIN = 1024  # the number of the cell at 0, so that every cell's number is positive
    # What makes the keys of each sort of unit differ. Deep units count up from theirs.
    BIAS_SEED = 0
    SINGLE_SEED = 1
    PAIR_SEED = 2
    DEEP_SEED = 3

cdef uint64_t RANKED_LAST = 1ULL << 63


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


cdef struct Choice:
    # The candidates with the lowest ranks, in order.
    int size, wanted
    uint64_t[MOST_CHOSEN] ranks
    int[MOST_CHOSEN] chosen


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
        add_unit(self, fields, BIAS_SEED, NULL, 0)  # looks at no field, and so is always on
        add_singles(self, fields)
        add_pairs(self, fields)
        add_deep(self, fields)
        for i in range(self.size):
            if self.first()[i].key in gains:
                self.first()[i].gain, self.first()[i].squares = gains[self.first()[i].key]
        return 0


cdef void offer(Choice* choice, int candidate, uint64_t rank) noexcept:
    """Adds the candidate to `choice`, if its rank is among the lowest."""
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
        unit = add_unit(wiring, fields, SINGLE_SEED, choice.chosen + i, 1)
        unit.wires[0].per_width = SINGLE_CELLS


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
                rank += RANKED_LAST  # trees and neighbours also combine two numbers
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
        add_unit(wiring, fields, PAIR_SEED, pair, 2)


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
                offer(&choice, i, mix(mix(DEEP_SEED + unit) + fields.hashes[i]))
        add_unit(wiring, fields, DEEP_SEED + unit, choice.chosen, choice.size)


cdef Unit* add_unit(Wiring wiring, FieldValues fields, uint64_t seed, const int* chosen,
                    int depth) noexcept:
    cdef Unit* unit = wiring.first() + wiring.size
    cdef uint64_t bits
    cdef double coarseness, width, shift
    cdef int i
    wiring.size += 1
    unit.key, unit.depth = mix(seed), depth
    for i in range(depth):
        unit.key += mix(fields.hashes[chosen[i]])
    unit.key = mix(unit.key) >> 1  # a saved whole number has 63 bits
    unit.is_exact = depth == 1 or (depth == 2 and unit.key % EXACT_PAIR_EVERY == 0)
    unit.gain, unit.squares = 2 if depth == 1 else 1, 0
    for i in range(depth):
        bits = mix(unit.key + fields.hashes[chosen[i]])
        coarseness = bits % (1 << GRID_BITS) / <double>(1 << GRID_BITS)
        width = wiring.narrowest * pow(wiring.widest / wiring.narrowest, coarseness)
        shift = (bits >> 64 - GRID_BITS) / <double>(1 << GRID_BITS)
        unit.wires[i] = Wire(chosen[i], 1 / width, GRID_ORIGIN + shift, multiplier=mix(bits) | 1)
    return unit
