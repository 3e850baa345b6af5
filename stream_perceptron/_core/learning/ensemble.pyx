"""How a model's members come to one answer: a committee's leader, or a weighted mix."""

cimport cython

from .members import member_class

cdef double FAVOUR_FOR_AN_EVENT = 20  # the most that each of a rare class's events adds


cdef Ensemble assemble(dict design, Vectorizer features, Memory memory, model_settings):
    """Builds the members that a design names, and the ensemble that runs them."""
    members = [
        member_class(spec.get("kind"))(spec, features, memory, model_settings)
        for spec in design["members"]
    ]
    spec, kinds = design["ensemble"], {"leader": Committee, "mix": Mix}
    if str(spec.get("kind")) not in kinds:
        raise ValueError(f"this release has no ensemble of kind {spec.get('kind')!r:.40}")
    cdef Ensemble ensemble = kinds[spec["kind"]](spec, members, features)
    ensemble.memory = memory
    return ensemble


@cython.final
cdef class ClassWeights:
    """How much an event of each class counts."""

    def __cinit__(self):
        self.counts, self.factors = Doubles(), Doubles()

    cdef int set_classes(self, list factors) except -1:
        self.counts.resize(len(factors))
        self.factors.restore(factors, len(factors))
        return 0

    cdef double favour(self, int index) noexcept:
        """What a class's probability is multiplied by for a decision."""
        cdef double count = self.counts.values[index]
        if not self.is_balanced:
            return max(self.factors.values[index], 1e-100)  # its logarithm must be finite
        if count <= 0:
            return 1
        # Little is known of a class that has come once or twice, so it must not take over.
        return min(self.total / count, self.counts.size + FAVOUR_FOR_AN_EVENT * count)


cdef class Ensemble:
    """`score` the vector that `features` holds, then `estimate` and `learn` as needed."""

    def __init__(self, dict spec, list members not None, Vectorizer features not None):
        if not 1 <= len(members) <= MAX_MEMBERS:
            raise ValueError(f"a model has 1 to {<int>MAX_MEMBERS} members")
        self.members, self.size, self.features = members, len(members), features
        for i in range(self.size):
            self.borrowed[i] = <PyObject*><Member?>members[i]
        self.tables = [member.cells for member in members if member.cells is not None]
        self.class_weights = ClassWeights()

    cdef int score(self) except -1:
        """Fills `scores` and `answer`, which it returns. Nothing learned changes."""
        raise NotImplementedError

    cdef int estimate(self, double* out) except -1:
        """Writes a probability for each class."""
        raise NotImplementedError

    cdef int learn(self, const Lesson* lesson) except -1:
        """Learns the vector last scored. Returns whether any weight moved."""
        raise NotImplementedError

    cdef int correct(self, const Lesson* lesson, int old) except -1:
        """As `learn`, for an event that was learned earlier with the label `old`."""
        raise NotImplementedError

    cdef object served(self):
        """See `Learner.served`."""
        return None

    cdef int recall(self, object served) except -1:
        return 0

    cdef int open_rows(self, const int32_t* rows, Py_ssize_t count) except -1:
        cdef int i
        for i in range(self.size):
            (<Member>self.borrowed[i]).open_rows(rows, count)
        return 0

    cdef int set_classes(self, int classes) except -1:
        """The scores are void until the next `score`."""
        cdef int i
        for i in range(self.size):
            (<Member>self.borrowed[i]).set_classes(classes)
        self.columns = 1 if classes == 2 else classes
        return 0

    cdef Py_ssize_t row_bytes(self) noexcept:
        """What each feature costs."""
        cdef Py_ssize_t total = 0
        for table in self.tables:
            total += (<Cells>table).row_bytes()
        return total

    cdef Py_ssize_t fixed_bytes(self) noexcept:
        """The most that the members take beside their rows."""
        cdef Py_ssize_t i, total = 0
        for i in range(self.size):
            total += (<Member>self.borrowed[i]).fixed_bytes()
        return total

    cdef Cells plain_weights(self):
        """The weights, if one product with them can show that an event would move none."""
        return None

    cdef bint pass_over(self, const Lesson* lesson, double score) noexcept:
        """Given that product without the bias: does all that `learn` would, if no weight moves."""
        return False

    cdef str leader_name(self):
        raise NotImplementedError

    cdef list sleepers(self):
        """The names of the members that take no part for now."""
        return []

    cdef bint uses_bands(self) noexcept:
        """Whether bands have a part in the answer."""
        return False

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        """What one unit of the feature adds to the linear part of the column's score."""
        return 0

    cdef list terms(self, int column):
        """The `Term`s that add up to the column's last score."""
        raise NotImplementedError

    cdef dict dump(self, bint with_local):
        return {"members": [member.dump(with_local) for member in self.members]}

    cdef int restore(self, dict saved, int classes) except -1:
        """Takes what `dump` gave. The ensemble must be new, and `features` restored."""
        if len(saved["members"]) != self.size:
            raise ValueError("the members do not match their specs")
        for i in range(self.size):
            self.members[i].restore(saved["members"][i], classes)
        return self.set_classes(classes)


include "blend.pxi"
include "calibration.pxi"
include "committee.pxi"
include "served.pxi"
include "continuity.pxi"
include "roster.pxi"
include "last_scored.pxi"
include "mix.pxi"
include "blend_lessons.pxi"
include "effects.pxi"
