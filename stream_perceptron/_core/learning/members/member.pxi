# What an ensemble needs of each of its members, and all that follows from a member's declarations.

from libc.math cimport log
from libc.stdint cimport int64_t

from stream_perceptron._core.features.vector cimport Entry

from .blocks cimport padded
from .formulas cimport NO_COLUMN, best

from .declared import ByClass, ByFeature, Scalar, is_local, spec_shape, state_shape
from .layout import checked

cdef float SQUARES_KEPT = 0.999  # at each step, of AdaGrad's sum of squared gradients


cdef class Member:
    """Scores the vector that `features` holds, and learns from the one that it last scored.

    A subclass declares three things, in the terms of declared.py:

    - `kind`, its name in a saved design;
    - `settings`, a `Setting` for each key of its spec;
    - `state`, a part for each key that it saves. The key is also a readable attribute.
    """

    kind = ""
    settings = {}
    state = {}

    @classmethod
    def spec(cls, name, halvings=0, **changes):
        """What a new member is built from, and what is saved with the model that it joins."""
        values = {key: setting.value for key, setting in cls.settings.items()}
        return {"kind": cls.kind, "name": name} | values | cls.sized(halvings) | changes

    @classmethod
    def sized(cls, halvings):
        """The settings that differ under a budget of 128 MiB that is halved so many times."""
        return {}

    def __init__(self, dict spec not None, Vectorizer features not None, Memory memory not None,
                 model_settings):
        older = {key: setting.before for key, setting in self.settings.items()}
        spec = checked(older | spec, spec_shape(type(self)))
        self.name, self.features, self.score_buffer = spec["name"], features, Doubles()
        self.set_up(spec, memory, model_settings)
        self.set_classes(2)

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1:
        """Takes the checked settings, and makes each part of the state."""
        raise NotImplementedError

    cdef int score(self) except -1:
        """Fills `scores`, and returns the class with the highest. Nothing learned changes."""
        raise NotImplementedError

    cdef int learn(self, int label, double importance) except -1:
        """Returns whether any weight moved."""
        raise NotImplementedError

    cdef int correct(self, int old, int label, double importance) except -1:
        """As `learn`, for an event that was learned earlier with the label `old`.

        A member that cannot take the wrong lesson back learns the right one on top of it.
        """
        return self.learn(label, importance)

    cdef int doze(self, int label, double importance) except -1:
        """Replaces `score` and `learn` while the member sleeps, so it must cost almost nothing."""
        return 0

    cdef int open_rows(self, const int32_t* rows, Py_ssize_t n_rows) except -1:
        """Starts afresh on these features, which are new or were forgotten."""
        cdef Py_ssize_t i
        if self.cells is not None:
            self.cells.grow(self.features.rows)
            for i in range(n_rows):
                self.cells.clear_row(rows[i])
        return 0

    cdef int set_classes(self, int classes) except -1:
        """Takes a number of classes that is no smaller than the last."""
        self.columns = 1 if classes == 2 else classes
        self.score_buffer.resize(2 * padded(classes))
        self.scores = self.score_buffer.values
        self.scratch = self.scores + padded(classes)
        if self.cells is not None:
            self.cells.set_classes(classes)
        for numbers in parts_by_class(self):
            (<Doubles>numbers).resize(classes)
        return self.refresh()

    cdef int reset(self) except -1:
        """Forgets all that was learned. A member with a `Store` must clear that itself."""
        if self.cells is not None:
            self.cells.clear()
        for numbers in parts_by_class(self):
            (<Doubles>numbers).clear()
        return self.refresh()

    cdef int refresh(self) except -1:
        """Computes again whatever is derived from the state, and so is not saved."""
        return 0

    cdef Py_ssize_t fixed_bytes(self) noexcept:
        """The most that the member takes beside its `cells`."""
        return 0

    cdef double weight(self, Py_ssize_t row, int column) noexcept:
        """What one unit of the feature adds to the column's score, if that is a constant."""
        return 0

    cdef int explain(self, int column, double* effects) except -1:
        """Adds to each entry's effect its part in the column's last score."""
        cdef const Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i
        for i in range(self.features.vector.size):
            effects[i] += self.weight(entries[i].row, column) * entries[i].value
        return 0

    def dump(self, bint with_local=True):
        """The state, in plain values and views of live memory."""
        saved = {}
        for key, part in self.state.items():
            if type(part) is Scalar:
                saved[key] = getattr(self, key)
            elif with_local or not is_local(part):
                saved[key] = getattr(self, key).dump()
            else:
                saved[key] = None
        return saved

    def restore(self, saved, int classes):
        """Takes what `dump` or `merge` gave. The member must be new, and `features` restored."""
        saved = checked(saved, state_shape(type(self)))
        self.set_classes(classes)
        if self.cells is not None:
            self.cells.grow(self.features.rows)
        for key, part in self.state.items():
            if type(part) is Scalar:
                setattr(self, key, saved[key])
            elif saved[key] is not None:
                getattr(self, key).restore(saved[key], classes)
            elif is_local(part):
                self.lacks_local = True
        self.refresh()

    def keep_local(self, own, list classes):
        """Takes the local `Store` that `restore` was not given from the member that this replaces.

        `classes` has the new index of each of that member's classes, or None.
        """

    def merge(self, list members, merging):
        """What one member would save in place of `members`, with this one's settings.

        This is one of them. The others' settings differ at most in being `sized` smaller.

        The cells are left blank, to be filled once the features are united. A member with a
        `Store` overrides this method to add it.
        """
        merged = {}
        for key, part in self.state.items():
            values = [getattr(member, key) for member in members]
            if type(part) is Scalar:
                merged[key] = merging.combine(part.merge, values)
            elif type(part) is ByClass:
                merged[key] = merging.combine_by_class(part.merge, [one.dump() for one in values])
            elif type(part) is ByFeature:
                merged[key] = None
        return merged


cdef inline int score_votes(Member member, const double* votes, double floor) noexcept:
    """Scores each class by log(1 + its votes / floor), and returns the best."""
    cdef int column
    if member.columns == 1:
        member.scores[0] = log((votes[1] + floor) / (votes[0] + floor))
    else:
        for column in range(member.columns):
            member.scores[column] = log(1 + votes[column] / floor) if votes[column] else 0
    return best(member.scores, member.columns, NO_COLUMN)


cdef int attach_to_vector(Member member, str path, model_settings) except -1:
    """Makes the member one that looks only at this `vector` field."""
    if path not in model_settings.vector:
        raise ValueError(f"a member looks at {path!r:.60}, which is not among the model's vectors")
    member.vector_field, member.vector_index = path, model_settings.vector.index(path)
    return 0


cdef inline int64_t absence_after(Member member, int64_t absence) noexcept:
    """For how many events in a row the member's vector has stayed away, with the one at hand."""
    return 0 if member.features.embedding(member.vector_index).size else absence + 1


cdef list parts_by_class(Member member):
    return [getattr(member, key) for key, part in member.state.items() if type(part) is ByClass]
