# The member that corrects the others: small trees, grown where they err.

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t

from stream_perceptron._core.features.vocabulary cimport mix

from .formulas cimport NO_COLUMN, best
from .softmax cimport clip, softmax

import numpy as np

from .declared import MEAN, Scalar, Setting, Share, Store, Whole
from .layout import Count

include "tree_window.pxi"
include "tree_forest.pxi"
include "tree_growth.pxi"

cdef enum:
    FIRST_TREE = 32  # events
    FEWEST_BETWEEN = 8  # events between two trees
    MOST_BETWEEN = 2048
    YOUNG_FOREST = 48  # trees

cdef double USUAL_MIX_WEIGHT = 0.8
cdef double EASY = 0.1  # an event is easy if its label had all but this much of the probability
cdef double LEAST_KEPT = 1.0 / 8  # the chance that the easiest event is kept


@cython.final
cdef class Trees(Member):
    """Gradient boosting that never ends: now and then the oldest tree gives way to a new one.

    The score is  base_share × the other members' log odds + the forest.  A new tree is grown on
    what that sum still gets wrong in a window of recent events. So no event waits for more than one
    tree, and a checkpoint never finds one half grown.

    The mix's weight for this member shows how well the forest does on events that it has not met.
    Where that is low, trees are grown more seldom and count for less, so they fit less noise.
    """

    kind = "trees"
    settings = {
        "examples": Setting(60000, Whole(1, 2**20)),  # events in the window, at most
        "bytes": Setting(2**23, Whole(1, 2**30)),  # that the window takes, at most
        "trees": Setting(128, Whole(1, MOST_TREES)),  # at most
        "rate": Setting(0.15, Share),  # of a Newton step, that a tree takes
        "base_share": Setting(0.55, Share),
    }
    state = {
        "fields": Store(SavedFields),
        "forest": Store(SavedForest),
        "window": Store(SavedWindow, is_local=True),
        "events": Scalar(MEAN, Count),
        "wait": Scalar(MEAN, Count),
    }

    cdef readonly FieldValues fields
    cdef readonly Forest forest
    cdef readonly Window window
    cdef public int64_t events  # learned since the last reset
    cdef public int64_t wait  # events until the next tree
    cdef int most_trees
    cdef double rate, share
    cdef float[MAX_FIELDS] values  # of the event last scored
    cdef float[MOST_TREE_CLASSES] forest_scores

    @classmethod
    def sized(cls, halvings):
        return {
            "bytes": cls.settings["bytes"].value >> halvings,
            "trees": cls.settings["trees"].value >> max(halvings - 3, 0),
        }

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1:
        self.is_second_stage = self.keeps_events = True
        self.most_trees, self.rate, self.share = spec["trees"], spec["rate"], spec["base_share"]
        self.fields = FieldValues(self.features, frees_places=True)
        self.forest, self.window = Forest(), Window(spec["examples"], spec["bytes"])
        self.wait = FIRST_TREE
        return 0

    cdef inline bint has_too_many_classes(self) noexcept:
        return self.columns > MOST_TREE_CLASSES

    cdef int refresh(self) except -1:
        cdef int classes = max(self.columns, 2)
        nodes, _ = self.forest.arrays()
        if self.window.fields > self.fields.size or self.forest.size and (
            max(nodes["field"].max(), nodes["other"].max()) >= self.fields.size
        ):
            raise ValueError("the trees use a field that does not exist")
        if self.has_too_many_classes():
            # Both go back to two classes, so that their saved form does not tell when that was.
            self.forest = Forest()
            self.window = Window(self.window.most_events, self.window.most_bytes)
        else:
            self.forest.fit(classes)
            self.window.fit(self.fields.size, classes)
        return 0

    cdef int score(self) except -1:
        cdef int column
        self.read()
        self.base_share = self.share if self.forest.size else 1
        for column in range(self.columns):
            self.scores[column] = self.base_share * self.base[column]
        self.forest.score(self.values, self.forest_scores)
        if self.forest.size:
            for column in range(self.columns):
                self.scores[column] += self.forest_scores[column]
        return best(self.scores, self.columns, NO_COLUMN)

    cdef void read(self) noexcept:
        """Fills `values` with numbers as they were given, and with 24 bits of a category's hash."""
        cdef const FieldValue* value
        cdef int place
        self.fields.read()
        for place in range(self.fields.size):
            value = self.fields.values + place
            if value.entry == ABSENT or value.category and self.fields.are_numbers[place]:
                self.values[place] = NAN
            elif value.category:
                self.values[place] = mix(value.category) >> 40
            else:
                self.values[place] = clip(value.given, -1e38, 1e38)

    cdef int learn(self, int label, double importance) except -1:
        if self.has_too_many_classes():
            return False
        if self.fields.has_new:
            self.fields.add_new()
            self.window.fit(self.fields.size, max(self.columns, 2))
            self.read()
        if self.fields.taken:
            self.events += 1
            self.wait = max(self.wait - 1, 0)
            self.keep(label, importance, self.window.size >= self.window.capacity // 4)
        self.forget(self.fields.note_event())
        if self.wait or not self.window.size:
            return False
        self.grow()
        return True

    cdef int correct(self, int old, int label, double importance) except -1:
        if self.has_too_many_classes() or not self.fields.taken:
            return False
        cdef Py_ssize_t place = self.window.find(self.values, old)
        if place < 0:
            self.keep(label, importance, False)
        else:
            self.window.labels[place], self.window.weights[place] = label, importance
        return False

    cdef int keep(self, int label, double importance, bint may_skip) except -1:
        """Most easy events may be skipped, and the others count for them (Fithian and Hastie 2014).

        The window then reaches further back, which a rare class needs.
        """
        cdef double[MOST_TREE_CLASSES] scores
        cdef double chance = 1
        cdef int column
        for column in range(self.columns):
            scores[column] = self.share * self.base[column] + self.forest_scores[column]
        if may_skip:
            softmax(scores, self.columns, self.scratch)
            chance = clip((1 - self.scratch[label]) / EASY, LEAST_KEPT, 1)
        if share_of(mix(self.events)) < chance:
            self.window.add(self.values, scores, label, importance / chance)
        return 0

    cdef int forget(self, list places) except -1:
        """Clears the places of fields that have gone, since other fields will take them."""
        if places:
            self.window.arrays()[0][:, places] = np.nan
            self.forest.move_fields([-1 if i in places else i for i in range(self.fields.size)])
        return 0

    cdef int grow(self) except -1:
        """A tree comes each time the stream has grown by 1/64, and a long stream has more trees."""
        cdef double merit = clip(self.mix_weight / USUAL_MIX_WEIGHT, 0.25, 2)
        cdef int tree
        if self.forest.size < min(max(self.events // 1024, YOUNG_FOREST), self.most_trees):
            tree = self.forest.append()
        else:
            tree = self.forest.oldest % self.forest.size
            self.forest.oldest = tree + 1
        Growth(self.window, self.forest, self.fields, self.events).replace(tree, self.rate * merit)
        self.wait = <int64_t>(clip(self.events // 64, FEWEST_BETWEEN, MOST_BETWEEN) / min(merit, 1))
        return 0

    cdef int reset(self) except -1:
        self.events, self.wait = 0, FIRST_TREE
        self.forest.clear()
        return self.window.clear()

    cdef Py_ssize_t fixed_bytes(self) noexcept:
        cdef Py_ssize_t tree = NODES * (sizeof(Node) + self.forest.columns * sizeof(float))
        return self.window.most_bytes + self.most_trees * tree

    cdef int explain(self, int column, double* effects) except -1:
        """What a missing field does is left to the bias, since the event has no entry for it."""
        cdef double[MAX_FIELDS] by_place
        cdef int place
        for place in range(self.fields.size):
            by_place[place] = 0
        self.forest.explain(self.values, column, by_place)
        for place in range(self.fields.size):
            if self.fields.values[place].entry != ABSENT:
                effects[self.fields.values[place].entry] += by_place[place]
        return 0

    def keep_local(self, Trees own not None, list classes):
        """A worker also goes on with its own forest, since its window's scores include that."""
        if self.has_too_many_classes() or not own.window.size:
            return
        self.fields.restore(own.fields.dump(), self.columns)
        places = list(range(own.fields.size))
        self.forest = own.moved_forest(places, classes, max(self.columns, 2))
        events = moved_events(own.window, places, len(places), classes, self.columns)
        self.window.hold(*events)
        self.events, self.wait = own.events, own.wait

    def merge(self, list members, merging):
        """Each model gives its share of its trees, which comes to the mean of their forests."""
        cdef FieldValues fields = unite_fields([member.fields for member in members])
        cdef Forest forest = Forest()
        cdef Window window = Window(self.window.most_events, self.window.most_bytes)
        if merging.classes <= MOST_TREE_CLASSES:
            forest = merge_forests(members, merging, fields)
            if not merging.shared_past:
                events = merge_windows(members, merging, fields)
                window.hold(*events)
                forest.add_to(window, 1)
        return Member.merge(self, members, merging) | {
            "fields": fields.dump(),
            "forest": forest.dump(),
            "window": None if merging.shared_past else window.dump(),
        }

    cdef list places_in(self, FieldValues fields):
        return [self.fields.place_in(fields, place) for place in range(self.fields.size)]

    cdef Forest moved_forest(self, list places, list indexes, int classes):
        """A copy, for a model whose fields have these places and whose classes these indexes."""
        cdef Forest forest = Forest()
        nodes, scores = self.forest.arrays()
        forest.hold(nodes, move_classes(scores, indexes, classes))
        forest.move_fields(places)
        forest.oldest = self.forest.oldest
        return forest


cdef tuple moved_events(Window window, list places, int fields, list indexes, int columns):
    """The window's events, as `Trees.moved_forest` gives a forest."""
    values, scores, labels, weights = window.events()
    moved = np.full((fields, window.size), np.nan, "f")
    for own, place in enumerate(places):
        if place >= 0:
            moved[place] = values[own]
    scores = move_classes(scores, indexes, max(columns, 2), UNMET_CLASS)
    return moved, scores, np.array([index or 0 for index in indexes])[labels], weights


cdef Forest merge_forests(list members, merging, FieldValues fields):
    cdef Trees member
    cdef Forest own, merged = Forest()
    forests = []
    for member, part in zip(members, merging.parts):
        own = member.moved_forest(member.places_in(fields), part.classes, merging.classes)
        # The order of the models is to make no difference, so they are put in one of their own.
        forests.append((np.abs(member.forest.arrays()[1]).sum(), part.share, own))
    forests.sort(key=lambda entry: entry[:2])
    ends = np.cumsum([0] + [share for _, share, _ in forests])
    # Multiples of the golden ratio spread each model's turns evenly over old and new trees.
    turns = np.searchsorted(ends / ends[-1], np.arange(MOST_TREES) * 0.618034 % 1, "right") - 1
    nodes, scores, ranks = [], [], []
    for turn, (_, _, own) in enumerate(forests):
        taken = np.flatnonzero(turns[:own.size] == turn)
        nodes.append(own.arrays()[0][taken])
        scores.append(own.arrays()[1][taken])
        ranks.append(taken)
    order = np.argsort(np.concatenate(ranks))
    merged.hold(np.concatenate(nodes)[order], np.concatenate(scores)[order])
    merged.oldest = min(own.oldest, merged.size)
    return merged


cdef tuple merge_windows(list members, merging, FieldValues fields):
    """The events of all the models, without their forests' scores. The newest come last."""
    cdef Trees member
    cdef Window bare
    all_events, ages = [], []
    for member, part in zip(members, merging.parts):
        bare = Window(member.window.most_events, member.window.most_bytes)
        events = member.window.events()
        bare.hold(*events)
        member.forest.add_to(bare, -1)
        places = member.places_in(fields)
        all_events.append(moved_events(bare, places, fields.size, part.classes, merging.classes))
        ages.append(np.arange(bare.size, 0, -1) / part.share)
    order = np.argsort(-np.concatenate(ages), kind="stable")
    values, scores, labels, weights = zip(*all_events)
    by_event = [np.concatenate(arrays)[order] for arrays in (scores, labels, weights)]
    return np.hstack(values)[:, order], *by_event
