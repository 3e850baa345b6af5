# What a row keeps of an entity's numbers and categories.

cdef enum:
    REMEMBERED_VALUES = 8  # of a category, for each entity


# Means in which each value weighs by its age: over the longest span, and over the one before it.
cdef struct Usual:
    double weight, mean, variance
    double recent_weight, recent_mean


# Short hashes of the values met, the latest first. 0 is no value.
cdef struct Met:
    uint16_t[REMEMBERED_VALUES] values


cdef void add_number(Usual* usual, double value, double weight, double recent_weight) noexcept:
    """West's (1979) update of a weighted mean and variance."""
    cdef double share, difference = value - usual.mean
    if weight > 0:
        usual.weight += weight
        share = weight / usual.weight
        usual.mean += share * difference
        usual.variance = (1 - share) * (usual.variance + share * difference * difference)
    if recent_weight > 0:
        usual.recent_weight += recent_weight
        usual.recent_mean += recent_weight / usual.recent_weight * (value - usual.recent_mean)


cdef int position_of(const Met* met, uint16_t value) noexcept:
    """REMEMBERED_VALUES if the value is not there."""
    cdef int position = 0
    while position < REMEMBERED_VALUES and met.values[position] != value:
        position += 1
    return position


cdef void add_category(Met* met, uint16_t value) noexcept:
    cdef int newer = min(position_of(met, value), REMEMBERED_VALUES - 1)
    memmove(&met.values[1], &met.values[0], newer * sizeof(uint16_t))
    met.values[0] = value
