# When each feature was last learned, so that the stalest is found at a constant cost.

cimport cython
from libc.stdlib cimport qsort

cdef int64_t START = 2**60  # so that no age reaches back to 0


cdef inline void unlink(Age* ages, int32_t row) noexcept:
    ages[ages[row].older].newer = ages[row].newer
    ages[ages[row].newer].older = ages[row].older
    ages[row].seen_at = 0


cdef inline void link(Age* ages, int32_t row, int64_t seen_at) noexcept:
    """Makes the row the newest."""
    if ages[row].seen_at:
        unlink(ages, row)
    ages[row] = Age(ages[BIAS_ROW].older, BIAS_ROW, seen_at)
    ages[ages[row].older].newer = ages[BIAS_ROW].older = row


cdef int earlier_first(const void* a, const void* b) noexcept nogil:
    cdef int64_t one = (<Age*>a).seen_at, other = (<Age*>b).seen_at
    return (one > other) - (one < other)


@cython.final
cdef class Ages:
    """The named and hashed rows, in the order in which they were last seen."""

    def __cinit__(self, Features features not None):
        self.features = features
        self.restore(None)

    cdef int touch(self, int32_t row) except -1:
        self.table.reserve(row + 1)
        link(self.ages(), row, self.now)
        return 0

    cdef void drop(self, int32_t row) noexcept:
        unlink(self.ages(), row)

    cdef int learn(self) except -1:
        """Notes that the features of the event last kept were seen now."""
        cdef Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i
        self.table.reserve(self.features.kept)
        self.now += 1
        for i in range(self.features.vector.features):
            link(self.ages(), entries[i].row, self.now)
        return 0

    cdef list expire(self, int64_t limit):
        """Takes out the rows not seen in the last `limit` events. None if there are none."""
        cdef Age* ages = self.ages()
        cdef list rows = None
        cdef int32_t row = ages[BIAS_ROW].newer
        while row != BIAS_ROW and self.now - ages[row].seen_at >= limit:
            rows = rows or []
            rows.append(row)
            unlink(ages, row)
            row = ages[BIAS_ROW].newer
        if rows:
            rows.sort()  # the order among rows of one age is not saved, so it must not matter
        return rows

    cdef object dump(self):
        """For each row, how many events were learned since it was last seen."""
        cdef Table saved = Table(sizeof(int64_t))
        cdef Py_ssize_t row
        saved.reserve(self.features.kept)
        self.table.reserve(self.features.kept)
        cdef Age* ages = self.ages()
        for row in range(self.features.kept):
            if ages[row].seen_at:
                (<int64_t*>saved.data)[row] = self.now - ages[row].seen_at
        return saved.dump(self.features.kept)

    cdef int restore(self, object saved) except -1:
        """Takes what `dump` gave. Given None, every feature counts as just seen."""
        cdef Features features = self.features
        cdef Table given = Table(sizeof(int64_t)), order = Table(sizeof(Age))
        if saved is not None and given.restore(saved) != features.kept:
            raise ValueError("the ages do not match the features")
        given.reserve(features.kept)
        order.reserve(features.kept)
        cdef Age* by_age = <Age*>order.data
        cdef Py_ssize_t i, row, count = 0
        cdef int64_t age
        for row in range(BIAS_ROW + 1, features.kept):
            age = (<int64_t*>given.data)[row]
            if not 0 <= age < START:
                raise ValueError("a feature's age is out of range")
            if not features.is_band(row) and not features.is_vacant(row):
                by_age[count] = Age(row, row, START - age)
                count += 1
        qsort(by_age, count, sizeof(Age), earlier_first)
        self.table, self.now = Table(sizeof(Age)), START
        self.table.reserve(features.kept)
        for i in range(count):
            link(self.ages(), by_age[i].older, by_age[i].seen_at)
        return 0
