"""Class weights: how much an event of each class counts."""

cimport cython

from .learner cimport checked_weight

from collections.abc import Mapping


@cython.final
cdef class Importance:
    def __cinit__(self, Classes known not None):
        self.known, self.given = known, {}
        self.counts, self.factors = Table(sizeof(double)), Table(sizeof(double))

    cdef int configure(self, object class_weight) except -1:
        """Takes "balanced", weights by label, or None."""
        given = class_weight if isinstance(class_weight, Mapping) else {}
        self.given = {self.known.key(y): checked_weight(weight) for y, weight in given.items()}
        self.balanced = class_weight == "balanced"
        return self.fit_classes()

    cdef int fit_classes(self) except -1:
        cdef int index, size = self.known.size()
        self.counts.reserve(size)
        self.factors.reserve(size)
        for index in range(size):
            key = self.known.key(self.known.labels[index])
            (<double*>self.factors.data)[index] = self.given.get(key, 1)
        return 0

    cdef double favour(self, int index) noexcept:
        """What a class's probability is multiplied by for a decision."""
        cdef double count = (<double*>self.counts.data)[index]
        if not self.balanced:
            return max((<double*>self.factors.data)[index], 1e-100)
        if count <= 0:
            return 1
        # Little is known of a class that has come once or twice, so it must not take over.
        return min(self.total / count, self.known.size() + 20 * count)

    cdef dict dump(self):
        counts = [(<double*>self.counts.data)[i] for i in range(self.known.size())]
        return {"counts": counts, "total_count": self.total}

    cdef int restore(self, dict saved) except -1:
        if len(saved["counts"]) != self.known.size():
            raise ValueError("the counts do not match the classes")
        self.fit_classes()
        for i in range(self.known.size()):
            (<double*>self.counts.data)[i] = saved["counts"][i]
        self.total = saved["total_count"]
        return 0
