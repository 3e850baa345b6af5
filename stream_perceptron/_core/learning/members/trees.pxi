# The member that corrects the others: small trees, grown where they err.

cimport cython
from libc.float cimport FLT_MAX
from libc.math cimport NAN, isnan
from libc.stdint cimport int64_t

from stream_perceptron._core.features.vocabulary cimport mix

from .formulas cimport NO_COLUMN, best
from .softmax cimport clip, softmax

from .declared import MEAN, ByClass, Scalar, Setting, Share, Store, Whole
from .layout import Count

include "tree_window.pxi"
include "tree_forest.pxi"
include "tree_axes.pxi"
include "tree_residuals.pxi"
include "tree_growth.pxi"

cdef enum:
    EVENTS_BEFORE_TREES = 200  # trees that are grown on fewer fit mostly noise
    FIRST_TREES = 16  # which then come with no wait between them
    SHORTEST_WAIT = 12  # events between two trees
    LONGEST_WAIT = 2048
    WAIT_DIVISOR = 40  # between those two, the wait is the number of events so far over this
    FEWEST_TREES = 22  # more do worse, since the oldest were grown on few events
    EVENTS_FOR_A_TREE = 1024  # the forest holds one tree for so many, past FEWEST_TREES
    FOREST_DIVISOR = 2  # the forest may take the window's bytes over this
    CATEGORY_SHIFT = 40  # leaves the 24 bits of a hash that a float holds exactly
    HINDSIGHT_MEMORY = 8192  # events
    CORRECTIONS_MEMORY = 64  # labels of a class
    SLOW_WINDOW_BYTES = 1 << 21  # a tree takes about a millisecond for each MB

cdef double USUAL_MIX_WEIGHT = 0.8  # of this member, in the second blend
cdef double LEAST_MERIT = 0.25, MOST_MERIT = 2  # the mix's weight over its usual one
cdef double EASY_MISS = 0.1  # an event is easy if its label had all but this of the probability
cdef double LEAST_KEPT = 1.0 / 8  # the chance that the easiest event is kept
# The base's squared miss when a label comes, over that when its event was answered. At the first
# ratio the base has had no help from hindsight, and at the second too much to build on.
cdef double NO_HINDSIGHT = 0.98, FULL_HINDSIGHT = 0.85


@cython.final
cdef class Trees(Member):
    """Gradient boosting that never ends: now and then the oldest tree gives way to a new one.

    The score is  base_share × the base + the forest,  where the base is the first stage's log odds.
    A new tree is grown on what that sum still gets wrong in a window of recent events. So no event
    waits for more than one tree.
    """

    kind = "trees"
    settings = {
        "examples": Setting(2**17, Whole(1, 2**20)),  # events in the window, at most
        "bytes": Setting(6 * 2**20, Whole(1, 2**30)),  # that the window takes, at most
        "trees": Setting(128, Whole(1, MOST_TREES)),  # at most
        "rate": Setting(0.28, Share),  # of a Newton step, that a tree takes
        "base_share": Setting(0.65, Share),  # at most
    }
    state = {
        "fields": Store(SavedFields),
        "forest": Store(SavedForest),
        "window": Store(SavedWindow, is_local=True),
        "events": Scalar(MEAN, Count),
        "wait": Scalar(MEAN, Count),
        "miss_now": Scalar(MEAN, Share),
        "miss_then": Scalar(MEAN, Share),
        "corrected_shares": ByClass(MEAN, list[Share]),
        "correction_age": Scalar(MEAN),
    }

    cdef readonly FieldValues fields
    cdef readonly Forest forest
    cdef readonly Window window
    cdef public int64_t events  # learned since the last reset
    cdef public int64_t wait  # events until the next tree
    cdef public double miss_now, miss_then  # running means: see NO_HINDSIGHT
    cdef readonly Doubles corrected_shares  # of each class's labels, that came as corrections
    cdef public double correction_age  # a running mean: how far back in the window they reach
    cdef readonly Py_ssize_t most_events, most_bytes, most_trees
    cdef double rate, most_base_share
    cdef float[MAX_FIELDS] values  # of the event last scored
    cdef float[MOST_TREE_CLASSES] forest_scores

    @classmethod
    def sized(cls, halvings):
        return {"bytes": cls.settings["bytes"].value >> halvings}

    cdef int set_up(self, dict spec, Memory memory, model_settings) except -1:
        self.is_second_stage = self.keeps_events = True
        self.most_events, self.most_bytes = spec["examples"], spec["bytes"]
        self.most_trees, self.rate = spec["trees"], spec["rate"]
        self.most_base_share, self.corrected_shares = spec["base_share"], Doubles()
        self.fields = FieldValues(self.features, frees_places=True)
        return self.clear()

    cdef int clear(self) except -1:
        self.forest, self.window = Forest(), Window(self.most_events, self.most_bytes)
        self.events, self.wait, self.base_share = 0, EVENTS_BEFORE_TREES, 1
        return 0

    cdef int reset(self) except -1:
        self.clear()
        return self.refresh()

    cdef inline bint has_too_many_classes(self) noexcept:
        return self.columns > MOST_TREE_CLASSES

    cdef int refresh(self) except -1:
        if self.has_too_many_classes():
            return self.clear()
        if self.window.n_fields > self.fields.size:
            raise ValueError("the trees' window has a field that does not exist")
        self.forest.check_fields(self.fields.size)
        if self.forest.size > self.room():
            self.forest.truncate(self.room())
            self.window.lacks_forest_scores = True
        self.forest.widen(self.columns)
        self.window.widen(self.fields.size, self.columns)
        if self.window.lacks_forest_scores:
            self.forest.score_window(self.window)
        self.base_share = self.share_to_build_on()
        return 0

    cdef double share_to_build_on(self) noexcept:
        """When a late label comes, the base has learned what happened up to its event's time.

        In a stream that drifts, the base then looks better than any answer that was served. Trees
        that were grown on those scores would leave too much to it, so they build on less of it.
        """
        if not self.forest.size:
            return 1
        if self.miss_now >= self.miss_then:
            return self.most_base_share
        cdef double ratio = self.miss_now / self.miss_then
        return self.most_base_share * clip(
            (ratio - FULL_HINDSIGHT) / (NO_HINDSIGHT - FULL_HINDSIGHT), 0, 1
        )

    cdef int score(self) except -1:
        cdef int column
        self.read()
        for column in range(self.columns):
            self.scores[column] = self.base_share * self.base[column]
        self.forest.score(self.values, self.forest_scores)
        for column in range(self.forest.columns):
            self.scores[column] += self.forest_scores[column]
        return best(self.scores, self.columns, NO_COLUMN)

    cdef void read(self) noexcept:
        """Fills `values` with unscaled numbers, and with hashes of categories."""
        cdef const FieldValue* value
        cdef int place
        self.fields.read()
        for place in range(self.fields.size):
            value = self.fields.values + place
            if value.entry == ABSENT or value.category and self.fields.are_numbers[place]:
                self.values[place] = NAN
            elif value.category:
                self.values[place] = mix(value.category) >> CATEGORY_SHIFT
            else:
                self.values[place] = clip(value.given, -FLT_MAX, FLT_MAX)

    cdef int learn(self, int label, double importance) except -1:
        if self.has_too_many_classes():
            return False
        if self.fields.has_new:
            self.fields.add_new()
            self.window.widen(self.fields.size, self.columns)
            self.read()
        if self.fields.taken:
            self.events += 1
            self.wait = max(self.wait - 1, 0)
            self.measure_hindsight(label)
            self.corrected_shares.values[label] *= 1 - 1.0 / CORRECTIONS_MEMORY
            self.keep_or_skip(label, importance)
        for place in self.fields.note_event() or ():
            self.window.blank(place)
            self.forest.blank(place)
        cdef bint is_tree_due = self.wait == 0 and self.window.size > 0 and self.room() > 0
        if is_tree_due:
            self.grow()
        self.base_share = self.share_to_build_on()
        return is_tree_due

    cdef int correct(self, int old, int label, double importance) except -1:
        """An event that was skipped or has left the window is added, to keep the classes' rates."""
        if self.has_too_many_classes() or not self.fields.taken:
            return False
        cdef Py_ssize_t row = self.window.find(self.values, old)
        cdef double* shares = self.corrected_shares.values
        shares[label] += (1 - shares[label]) / CORRECTIONS_MEMORY
        if row < 0:
            self.window.add(self.values, self.base, self.forest_scores, label, importance)
        else:
            self.window.set_label(row, label, importance)
            self.correction_age += (self.window.age(row) - self.correction_age) / CORRECTIONS_MEMORY
        return False

    cdef inline double miss(self, const double* scores, int label) noexcept:
        """1 − the probability of the label."""
        softmax(scores, self.columns, self.scratch)
        return clip(1 - self.scratch[label], 0, 1)

    cdef void measure_hindsight(self, int label) noexcept:
        cdef bint is_late = not isnan(self.base_miss_then)
        if not is_late and self.miss_then == 0:
            return  # no label has been late
        cdef double now = self.miss(self.base, label)
        cdef double then = self.base_miss_then if is_late else now
        # The means reach back over the last quarter of a short stream.
        cdef double rate = 1 / clip(self.events / 4.0, 1, HINDSIGHT_MEMORY)
        self.miss_now += rate * (now * now - self.miss_now)
        self.miss_then += rate * (then * then - self.miss_then)

    cdef int keep_or_skip(self, int label, double importance) except -1:
        """Once the window is a quarter full, most easy events are skipped, and the rest count more.

        The window then reaches further back, which a rare class needs.
        """
        cdef double chance = 1
        if self.window.size >= self.window.capacity() // 4:
            chance = clip(self.miss(self.scores, label) / EASY_MISS, LEAST_KEPT, 1)
        if uniform(mix(self.events)) < chance:
            self.window.add(self.values, self.base, self.forest_scores, label, importance / chance)
        return 0

    cdef int grow(self) except -1:
        """Takes the newest tree through its stages: in a large window, through one for each event.

        The mix's weight for this member shows how the forest does on events that it has not met.
        Where that is low, trees take shorter steps and come more seldom, so they fit less noise.
        """
        cdef Forest forest = self.forest
        cdef bint is_slow = self.window.size * self.window.event_bytes() > SLOW_WINDOW_BYTES
        if forest.stage == WHOLE:
            if forest.size < min(max(self.events // EVENTS_FOR_A_TREE, FEWEST_TREES), self.room()):
                forest.append()
            else:
                forest.clear_oldest(self.window)
            forest.stage = CLEARED
            if is_slow:
                return 0
        cdef Residuals residuals = Residuals(self.window, self.share_to_build_on())
        if self.correction_age:
            residuals.doubt_young_labels(self.corrected_shares.values, self.correction_age)
        cdef Growth growth = Growth(residuals, forest, self.fields, self.events)
        if forest.stage == CLEARED:
            growth.split(forest.nodes(forest.newest))
            forest.stage = SPLIT
            if is_slow:
                return 0
        cdef double merit = clip(self.mix_weight / USUAL_MIX_WEIGHT, LEAST_MERIT, MOST_MERIT)
        growth.score(forest.nodes(forest.newest), self.rate * merit, forest.scores(forest.newest))
        forest.stage = WHOLE
        cdef double wait = clip(self.events // WAIT_DIVISOR, SHORTEST_WAIT, LONGEST_WAIT)
        if forest.size >= min(<int>FIRST_TREES, self.room()):
            self.wait = <int64_t>(wait / min(merit, 1))
        return 0

    cdef inline Py_ssize_t room(self) noexcept:
        """How many trees the forest may hold, which is fewer with many classes."""
        cdef Py_ssize_t tree_bytes = NODES * (sizeof(Node) + self.columns * sizeof(float))
        return min(self.most_trees, self.most_bytes // FOREST_DIVISOR // tree_bytes)

    cdef Py_ssize_t fixed_bytes(self) noexcept:
        return self.most_bytes + self.most_bytes // FOREST_DIVISOR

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
        from .tree_merging import with_classes_moved

        if own.window.size and not self.has_too_many_classes():
            saved = own.dump() | {"corrected_shares": self.corrected_shares.dump()}
            if own.columns != self.columns or classes != list(range(len(classes))):
                capacity = self.capacity_at(own.fields.size, self.columns)
                saved = with_classes_moved(saved, classes, max(self.columns, 2), capacity)
            self.fields = FieldValues(self.features, frees_places=True)
            self.clear()
            self.restore(saved, max(self.columns, 2))

    def capacity_at(self, int n_fields, int columns):
        """How many events the window holds, of so many fields and columns."""
        cdef Window window = Window(self.most_events, self.most_bytes)
        window.n_fields, window.columns = n_fields, columns
        return window.capacity()

    def merge(self, list members, merging):
        from .tree_merging import merge_forests, merge_windows

        cdef FieldValues fields = unite_fields([member.fields for member in members])
        cdef Trees member
        merged = Member.merge(self, members, merging) | {"fields": fields.dump()}
        if merging.classes > MOST_TREE_CLASSES or not fields.size:
            return merged | {"forest": Forest().dump(), "window": Window(1, 1).dump()}
        places = [
            [member.fields.place_in(fields, place) for place in range(member.fields.size)]
            for member in members
        ]
        merged["forest"] = merge_forests([one.forest.dump() for one in members], places, merging)
        merged["window"] = None
        if not merging.shared_past:
            windows = [one.window.dump() for one in members]
            capacity = self.capacity_at(fields.size, 1 if merging.classes == 2 else merging.classes)
            merged["window"] = merge_windows(windows, places, merging, fields.size, capacity)
        return merged
