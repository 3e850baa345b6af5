"""Online scaling that keeps sparse data sparse and shrugs off outliers."""

cimport cython
from libc.math cimport fabs, sqrt
from libc.string cimport memset

from .event cimport Entry, Event

cdef double CLIP = 6  # on scaled values
cdef double CLAMP = 10  # in standard deviations, on values that enter the statistics
cdef double MEMORY = 10000  # values; older ones fade, so the scale follows drift
cdef double TINY = 1e-150  # a smaller scale could overflow the scaled value

cdef double BAND_WIDTH = 0.5
cdef Py_ssize_t MOST_BANDED = 1000


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return low if value < low else high if value > high else value


cdef void refresh(Statistics* s) noexcept nogil:
    """Standardises a number present in most events; only divides any other by its size."""
    # Two thresholds, or a number present half of the time would keep changing its meaning.
    s.dense = s.gap < (2.2 if s.dense else 1.8)
    cdef double spread = sqrt(s.variance)
    if s.dense and spread > 1e-13 * fabs(s.mean):
        s.center = s.mean
    else:
        s.center, spread = 0, sqrt(s.variance + s.mean * s.mean)
    s.factor = 1 / spread if spread > TINY else 0


cdef inline void absorb(Statistics* s, double value, double gap) noexcept nogil:
    cdef double reach, rate, deviation
    if value != s.last:
        s.wiggle += (fabs(value - s.last) - s.wiggle) * (0.0625 if s.wiggle else 1)
        s.last = value
        # Early outliers have blown up the variance: all that moves now is invisible beside it.
        if s.wiggle * s.wiggle < 1e-11 * s.variance:
            s.count = s.mean = s.variance = s.wiggle = 0
            s.held = value
    if fabs(value - s.mean) > fabs(s.held - s.mean):
        value, s.held = s.held, value
    deviation = value - s.mean
    if s.count >= 8 and 0 < CLAMP * CLAMP * s.variance < deviation * deviation:
        reach = CLAMP * sqrt(s.variance)
        deviation = clip(deviation, -reach, reach)
    s.count += 1
    rate = 1 / s.count if s.count < MEMORY else 1 / MEMORY
    s.mean += rate * deviation
    s.variance = (1 - rate) * (s.variance + rate * deviation * deviation)
    s.gap += (gap - s.gap) * (rate if rate > 0.01 else 0.01)
    if s.count < 256 or <int64_t>s.count % 16 == 0:
        refresh(s)


@cython.final
cdef class Scaler:
    """Scales an event by the statistics of the events before it."""

    def __cinit__(self, Features features not None, bint with_bands):
        self.features, self.with_bands = features, with_bands
        self.statistics = Table(sizeof(Statistics))
        self.places = Table(sizeof(int32_t))  # for each feature, its row of statistics + 1
        self.readings = Table(sizeof(Reading))

    cdef Statistics* find(self, int32_t row) noexcept:
        cdef int32_t place = (<int32_t*>self.places.data)[row] if row < self.places.capacity else 0
        return <Statistics*>self.statistics.data + place - 1 if place else NULL

    cdef int transform(self) except -1:
        """Scales the event in place, and appends its bands."""
        cdef Event* event = &self.features.event
        self.features.make_room(event.features + 1)
        self.readings.reserve(event.features)
        cdef Reading* reading = <Reading*>self.readings.data
        cdef Entry* band = event.entries + event.size
        cdef Entry* entry
        cdef Statistics* s
        cdef Py_ssize_t i
        cdef double scaled
        for i in range(event.features):
            entry = event.entries + i
            if not entry.is_number:
                continue
            reading.row, reading.value = entry.row, entry.value
            reading += 1
            s = self.find(entry.row)
            if s == NULL or s.factor == 0:
                entry.value = (entry.value > 0) - (entry.value < 0)
                continue
            scaled = entry.value = clip((entry.value - s.center) * s.factor, -CLIP, CLIP)
            if s.first_band and s.dense and s.variance:
                band.row = <int32_t>(
                    s.first_band + clip(scaled / BAND_WIDTH + BANDS / 2.0, 0, BANDS - 1)
                )
                band.is_number, band.value = False, 1
                band += 1
        self.n_readings = reading - <Reading*>self.readings.data
        event.size = band - event.entries
        return 0

    cdef int learn(self) except -1:
        """Takes in the raw values of the event last transformed. May add rows, for bands."""
        cdef Reading* readings = <Reading*>self.readings.data
        cdef Statistics* s
        cdef Py_ssize_t i
        self.events += 1
        for i in range(self.n_readings):
            s = self.find(readings[i].row)
            if s == NULL:
                self.start(readings[i].row, readings[i].value)
            else:
                absorb(s, readings[i].value, self.events - s.seen_at)
                s.seen_at = self.events
        return 0

    cdef int start(self, int32_t row, double value) except -1:
        self.statistics.reserve(self.size + 1)
        self.places.reserve(row + 1)
        cdef Statistics* s = <Statistics*>self.statistics.data + self.size
        memset(s, 0, sizeof(Statistics))
        s.row, s.seen_at = row, self.events
        s.held = s.last = value
        if self.with_bands and self.size < MOST_BANDED:
            name = self.features.name(row)
            rows = [self.features.internal_row(f"@{k}:{name}".encode()) for k in range(BANDS)]
            if rows[BANDS - 1] - rows[0] == BANDS - 1:
                s.first_band = rows[0]
        self.size += 1
        (<int32_t*>self.places.data)[row] = self.size
        return 0

    cdef dict dump(self):
        return {"events": self.events, "statistics": self.statistics.dump(self.size)}

    cdef int restore(self, dict saved) except -1:
        cdef Py_ssize_t i, rows = self.features.kept
        cdef Statistics* s
        self.events = saved["events"]
        self.size = self.statistics.restore(saved["statistics"])
        self.places = Table(sizeof(int32_t))
        for i in range(self.size):
            s = <Statistics*>self.statistics.data + i
            if not (0 < s.row < rows and (s.first_band == 0 or 0 < s.first_band <= rows - BANDS)):
                raise ValueError("the scaler names a feature that does not exist")
            if not (0 <= s.count < 1e18 and in_bounds(s.center) and in_bounds(s.factor)):
                raise ValueError("the scaler's statistics are out of range")
            self.places.reserve(<int32_t>s.row + 1)
            (<int32_t*>self.places.data)[<int32_t>s.row] = i + 1
        return 0


cdef inline bint in_bounds(double value) noexcept nogil:
    return fabs(value) <= 1 / TINY
