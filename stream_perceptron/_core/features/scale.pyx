"""Online scaling that keeps sparse data sparse and shrugs off outliers."""

cimport cython
from libc.math cimport INFINITY, copysign, expm1, fabs, log1p, pow, sqrt
from libc.string cimport memset

from .vector cimport BAND, NUMBER, Entry, Vector, is_sampled
from .vocabulary cimport BANDS

cdef double CLIP = 4  # on scaled values
cdef double CLAMP = 10  # in standard deviations, on values that enter the statistics
cdef double WILD = 100  # in standard deviations; a value further out does not enter at all
cdef double WILD_RUN = 32  # so many of those in a row are a new level or unit
cdef double BLOCK = 16  # values
cdef double YOUNG = 256
cdef double MEMORY = 2000  # values; from then on a sample will do, and older ones fade
cdef double LONG_BLOCK = 512  # values, from then on
cdef double COLLAPSE = 4  # a standard deviation of so many times a long block's range is stale
cdef double SHRUNK = 20  # a run of values that are so many times below the mean is a new unit
cdef double DENSE_GAP = 1.8, SPARSE_GAP = 2.2  # events, on average, between a number's values
cdef double GAP_RATE = 0.01  # the least step of that average
cdef double ROUNDING = 1e-13  # a spread below this share of the mean is rounding noise
cdef double TINY = 1e-150  # a smaller scale could overflow the scaled value
cdef double HEAVY = 3  # standard deviation over geometric mean; a normal number has at most 1.9
cdef double KNEE = 1.0 / 16  # of the geometric mean

cdef double BAND_WIDTH = 0.5
cdef Py_ssize_t MOST_BANDED = 1000


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return low if value < low else high if value > high else value


cdef void refresh(Statistics* s) noexcept nogil:
    """Standardises a number present in most events; only divides any other by its size."""
    # Two thresholds, or a number present half of the time would keep changing its meaning.
    s.dense = s.gap < (SPARSE_GAP if s.dense else DENSE_GAP)
    cdef double spread = sqrt(s.variance)
    if s.dense and spread > ROUNDING * fabs(s.mean):
        s.center = s.mean
    else:
        s.center, spread = 0, sqrt(s.variance + s.mean * s.mean)
    s.factor = 1 / spread if spread > TINY else 0


cdef inline void restart(Statistics* s, double low, double high) noexcept nogil:
    """Starts again, as if the values had been spread evenly from `low` to `high`."""
    s.mean, s.variance = (low + high) / 2, (high - low) * (high - low) / 12
    s.count = 1 if low == high else BLOCK
    s.low = s.high = s.mean
    s.wild = 0
    refresh(s)


cdef inline void watch_first_blocks(Statistics* s, double value) noexcept nogil:
    """Restarts from the latest block of values, if an early outlier inflated the variance."""
    cdef int position = <int>s.count % <int>BLOCK
    s.low = value if position == 1 else min(s.low, value)
    s.high = value if position == 1 else max(s.high, value)
    if position == 0 and 0 < CLAMP * (s.high - s.low) < sqrt(s.variance):
        restart(s, s.low, s.high)


cdef inline void watch_collapse(Statistics* s, double value, double given,
                                double run_before) noexcept nogil:
    """Starts afresh once a glitch is over, whose variance would take long to fade.

    `absorb` notices values that become far larger. This is the other direction. A run of values
    far below the mean tells soon; around a mean of 0, only a long block's range can.
    """
    if 0 < SHRUNK * fabs(value) < fabs(s.mean):
        s.wild = min(run_before, 0) - 1
    cdef int64_t position = <int64_t>s.count % <int64_t>LONG_BLOCK
    s.low = value if position == 1 else min(s.low, value)
    s.high = value if position == 1 else max(s.high, value)
    cdef bint is_narrow = position == 0 and 0 < COLLAPSE * (s.high - s.low) < sqrt(s.variance)
    if is_narrow or s.wild <= -WILD_RUN:
        s.knee = s.size = 0
        restart(s, given, given)


cdef inline double tamed(const Statistics* s, double value) noexcept nogil:
    """With a heavy tail, sign(v) log(1 + |v| / knee): a line near 0, and a logarithm beyond."""
    return copysign(log1p(fabs(value) / s.knee), value) if s.knee else value


cdef inline double unscaled(const Statistics* s, double scaled) noexcept nogil:
    cdef double value = scaled / s.factor + s.center
    return copysign(s.knee * expm1(fabs(value)), value) if s.knee else value


cdef inline bint is_due(double count) noexcept nogil:
    """Whether the count is a power of two, so that costly work is tried ever more rarely."""
    return not <int64_t>count & (<int64_t>count - 1)


cdef inline void watch_tail(Statistics* s, double value) noexcept nogil:
    """A tail is heavy if the spread is far above the size of a usual value."""
    if value and s.size:
        s.size *= pow(fabs(value) / s.size, 1 / min(s.count, 4 * BLOCK))
    elif value:
        s.size = fabs(value)
    if s.count < 2 * BLOCK or <int>s.count % <int>BLOCK:
        return
    if s.size > TINY and sqrt(s.variance) > HEAVY * s.size:
        s.knee = KNEE * s.size
        restart(s, tamed(s, value), tamed(s, value))


cdef inline bint is_indicator(const Statistics* s, double value) noexcept nogil:
    """Whether the number has only been 0 and one other value, which needs no bands."""
    return s.size != 0 and (value == 0 or value == s.size)


cdef inline void absorb(Statistics* s, double value, double gap) noexcept nogil:
    """Updates the mean and variance with a value that came `gap` events after the last."""
    cdef double rate, reach, deviation = value - s.mean
    if deviation * deviation > CLAMP * CLAMP * s.variance and s.count >= BLOCK / 2:
        reach = sqrt(s.variance)
        if reach == 0:  # a constant until now, so nothing is known of its spread
            s.count = min(s.count, BLOCK)
        elif fabs(deviation) <= WILD * reach:
            deviation = clip(deviation, -CLAMP * reach, CLAMP * reach)
        else:
            s.wild = max(s.wild, 0) + 1
            if s.wild >= WILD_RUN:
                restart(s, value, value)
            return
    s.wild = 0
    s.count += 1
    rate = 1 / min(s.count, MEMORY)
    s.mean += rate * deviation
    s.variance = (1 - rate) * (s.variance + rate * deviation * deviation)
    s.gap += (gap - s.gap) * max(rate, GAP_RATE)
    if s.count <= YOUNG:
        watch_first_blocks(s, value)
    if s.count <= YOUNG or <int64_t>s.count % <int64_t>BLOCK == 0:
        refresh(s)


@cython.final
cdef class Scaler:
    """Scales an event by the statistics of the events before it."""

    def __cinit__(self, Features features not None, bint with_bands):
        self.features, self.with_bands = features, with_bands
        self.statistics = Table(sizeof(Statistics))
        self.statistics_of_row = Table(sizeof(int32_t))
        features.number_bytes = sizeof(Statistics)

    cdef void transform(self) noexcept:
        """Scales the vector's numbers in place."""
        cdef Statistics* statistics = self.at(0)
        cdef int32_t* statistics_of_row = <int32_t*>self.statistics_of_row.data
        cdef Py_ssize_t i, known = self.statistics_of_row.capacity
        cdef Entry* entry
        cdef Statistics* s
        cdef double value
        for i in range(self.features.vector.features):
            entry = self.features.vector.entries + i
            if entry.kind != NUMBER:
                continue
            entry.given = value = entry.value
            entry.statistics = statistics_of_row[entry.row] if entry.row < known else 0
            s = statistics + entry.statistics - 1
            if entry.statistics and s.factor > 0:
                value = (tamed(s, value) - s.center) * s.factor
                entry.value = value if fabs(value) <= CLIP else copysign(CLIP, value)
            else:
                entry.value = (value > 0) - (value < 0)

    cdef void add_bands(self) noexcept:
        """Appends the bands, for which there must be room. Most predictions need none."""
        cdef Vector* vector = &self.features.vector
        cdef Entry* band = vector.entries + vector.linear
        cdef Entry* entry
        cdef Statistics* s
        cdef Py_ssize_t i
        cdef int index
        cdef double per_width = 1 / BAND_WIDTH
        for i in range(vector.features):
            entry = vector.entries + i
            if entry.kind != NUMBER or not entry.statistics:
                continue
            s = self.at(entry.statistics - 1)
            if s.first_band > 0 and s.dense > 0:
                index = <int>(entry.value * per_width + BANDS / 2.0)
                band.row = <int32_t>s.first_band + min(max(index, 0), <int>BANDS - 1)
                band.field, band.value, band.kind = entry.field, 1, BAND
                band += 1
        vector.size = band - vector.entries

    cdef int learn(self) except -1:
        """Updates the statistics from the vector last kept. May open rows, for bands."""
        cdef Entry* entry
        cdef Statistics* s
        cdef Py_ssize_t i
        cdef double value, run_before
        self.events += 1
        cdef double now = self.events
        cdef double most_count = INFINITY if is_sampled(self.events) else MEMORY
        for i in range(self.features.vector.features):
            entry = self.features.vector.entries + i
            if entry.kind != NUMBER:
                continue
            if not entry.statistics:
                self.start(entry.row, entry.given)
                continue
            s = self.at(entry.statistics - 1)
            if s.count < most_count or s.wild > 0:
                value, run_before = tamed(s, entry.given), s.wild
                absorb(s, value, now - s.seen_at)
                if s.count > YOUNG and not s.wild and not self.is_legacy:
                    watch_collapse(s, value, entry.given, run_before)
                if self.tames_tails and s.count <= YOUNG and not s.knee:
                    watch_tail(s, entry.given)
                if self.with_bands and not s.first_band and s.dense and s.variance:
                    if self.n_banded < MOST_BANDED and not is_indicator(s, entry.given):
                        s.first_band = self.features.open_bands(entry.row, is_due(s.count))
                        self.n_banded += s.first_band > 0
            s.seen_at = now
        return 0

    cdef int start(self, int32_t row, double value) except -1:
        self.statistics.reserve(self.size + 1)
        self.statistics_of_row.reserve(row + 1)
        cdef Statistics* s = self.at(self.size)
        memset(s, 0, sizeof(Statistics))
        s.row, s.seen_at, s.gap = row, self.events, 2
        restart(s, value, value)
        self.features.numbers = self.size = self.size + 1
        (<int32_t*>self.statistics_of_row.data)[row] = self.size
        return 0

    cdef tuple band_range(self, int32_t row, int band):
        """The band's ends in the number's own units, with None for an open end."""
        if row >= self.statistics_of_row.capacity:
            return None
        cdef int32_t index = (<int32_t*>self.statistics_of_row.data)[row]
        if not index or not self.at(index - 1).factor:
            return None
        cdef Statistics* s = self.at(index - 1)
        return (
            unscaled(s, (band - BANDS / 2.0) * BAND_WIDTH) if band > 0 else None,
            unscaled(s, (band + 1 - BANDS / 2.0) * BAND_WIDTH) if band < BANDS - 1 else None,
        )

    cdef int forget(self, int32_t row) except -1:
        """Drops the row's statistics and bands, if it has any."""
        cdef int32_t* statistics_of_row = <int32_t*>self.statistics_of_row.data
        if row >= self.statistics_of_row.capacity or not statistics_of_row[row]:
            return 0
        cdef Statistics* s = self.at(statistics_of_row[row] - 1)
        if s.first_band:
            self.features.forget_bands(<int32_t>s.first_band)
            self.n_banded -= 1
        self.features.numbers = self.size = self.size - 1
        s[0] = self.at(self.size)[0]
        statistics_of_row[<int32_t>s.row] = statistics_of_row[row]
        statistics_of_row[row] = 0
        return 0

    cdef dict dump(self):
        return {"events": self.events, "statistics": self.statistics.dump(self.size)}

    cdef int restore(self, dict saved) except -1:
        cdef Py_ssize_t i, rows = self.features.kept
        cdef Statistics* s
        self.events = saved["events"]
        self.features.numbers = self.size = self.statistics.restore(saved["statistics"])
        self.statistics_of_row, self.n_banded = Table(sizeof(int32_t)), 0
        for i in range(self.size):
            s = self.at(i)
            if not (0 < s.row < rows and (s.first_band == 0 or 0 < s.first_band <= rows - BANDS)):
                raise ValueError("the scaler names a feature that does not exist")
            if not (0 <= s.count < 1e18 and in_bounds(s.center) and in_bounds(s.factor)):
                raise ValueError("the scaler's statistics are out of range")
            if not (s.knee == 0 or s.knee >= KNEE * TINY):
                raise ValueError("the scaler has a knee that is out of range")
            self.statistics_of_row.reserve(<int32_t>s.row + 1)
            (<int32_t*>self.statistics_of_row.data)[<int32_t>s.row] = i + 1
            self.n_banded += s.first_band > 0
        return 0


cdef inline bint in_bounds(double value) noexcept nogil:
    return fabs(value) <= 1 / TINY
