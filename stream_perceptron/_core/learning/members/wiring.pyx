"""Which fields each association unit looks at."""

cimport cython
from libc.math cimport pow

from stream_perceptron._core.features.vocabulary cimport mix

cdef enum:
    MOST_CHOSEN = 512
    SINGLE_CELLS = 4  # to a standard deviation


cdef struct Choice:
    # The candidates with the lowest ranks, in order.
    int size, wanted
    uint64_t[MOST_CHOSEN] ranks
    int[MOST_CHOSEN] chosen


@cython.final
cdef class Wiring:
    """The units are decided by hashes of the fields' names, and not by the order they came in.

    So models that have met the same fields have the same units, and a new field displaces few.
    """

    def __cinit__(self, dict spec not None):
        self.deep, self.shallowest, self.deepest = spec["deep"], spec["shallowest"], spec["deepest"]
        self.pairs, self.category_pairs = spec["pairs"], spec["category_pairs"]
        self.singles = spec["singles"]
        self.narrowest, self.widest = spec["narrowest"], spec["widest"]
        if self.shallowest > self.deepest:
            raise ValueError("the units' depths are the wrong way round")
        self.table = Table(sizeof(Unit))

    cdef int connect(self, FieldValues fields) except -1:
        """Wires the units for these fields. Those that stay keep their gains."""
        return self.restore(self.dump(), fields)

    cdef list dump(self):
        cdef Unit* units = self.units()
        return [[units[i].key, units[i].gain, units[i].squares] for i in range(self.size)]

    cdef int restore(self, list saved, FieldValues fields) except -1:
        gains = {key: (gain, squares) for key, gain, squares in saved}
        self.size = 0
        self.table.reserve(1 + self.deep + self.pairs + self.category_pairs + self.singles)
        add_unit(self, fields, 0, NULL, 0)  # always on: the bias
        add_singles(self, fields)
        add_pairs(self, fields)
        add_deep(self, fields)
        for i in range(self.size):
            if self.units()[i].key in gains:
                self.units()[i].gain, self.units()[i].squares = gains[self.units()[i].key]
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
        offer(&choice, i, mix(fields.hashes[i]))
    for i in range(choice.size):
        add_unit(wiring, fields, 1, choice.chosen + i, 1).wires[0].per_width = SINGLE_CELLS


cdef void add_pairs(Wiring wiring, FieldValues fields) noexcept:
    """Pairs of categories come first, and may be more: no other member finds them as quickly."""
    cdef Choice categories, others
    cdef int i, j
    cdef uint64_t rank
    categories.size, categories.wanted = 0, wiring.category_pairs
    others.size, others.wanted = 0, wiring.pairs
    for i in range(fields.size):
        for j in range(i):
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
    for unit in range(wiring.deep if fields.size > 1 else 0):
        choice.size = 0
        choice.wanted = wiring.shallowest + unit % (wiring.deepest - wiring.shallowest + 1)
        for i in range(fields.size):
            offer(&choice, i, mix(mix(unit + 3) + fields.hashes[i]))
        add_unit(wiring, fields, unit + 3, choice.chosen, choice.size)


cdef Unit* add_unit(Wiring wiring, FieldValues fields, uint64_t seed, const int* chosen,
                    int depth) noexcept:
    cdef Unit* unit = wiring.units() + wiring.size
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
