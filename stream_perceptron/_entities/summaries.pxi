# What a row keeps of an entity's numbers, categories and labels.

cdef enum:
    MAX_SPANS = 8
    REMEMBERED_VALUES = 8  # of a category, for each entity


# Means in which each value weighs by its age: over the longest span, and over the one before it.
cdef struct Usual:
    double weight, mean, variance
    double recent_weight, recent_mean


# Short hashes of the values met, the latest first. 0 is no value.
cdef struct RecentValues:
    uint16_t[REMEMBERED_VALUES] values


# The events of one class. A run of them ends with a pause of the longest span.
cdef struct ClassPast:
    int64_t code  # of the class, or 0 for a column that no class has yet
    double run_start, run_end  # the times of the first and the last event of the latest run
    double[MAX_SPANS] sums  # a row has only as many of these as there are spans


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


cdef int position_of(const RecentValues* recent, uint16_t value) noexcept:
    """REMEMBERED_VALUES if the value is not there."""
    cdef int position = 0
    while position < REMEMBERED_VALUES and recent.values[position] != value:
        position += 1
    return position


cdef void add_category(RecentValues* recent, uint16_t value) noexcept:
    cdef int newer = min(position_of(recent, value), REMEMBERED_VALUES - 1)
    memmove(&recent.values[1], &recent.values[0], newer * sizeof(uint16_t))
    recent.values[0] = value


cdef void add_to_run(ClassPast* past, double time, double pause) noexcept:
    """Labels come in any order, so a run can grow at either end."""
    if time - past.run_end > pause:
        past.run_start = past.run_end = time
    elif past.run_start - time <= pause:
        past.run_start, past.run_end = min(past.run_start, time), max(past.run_end, time)
