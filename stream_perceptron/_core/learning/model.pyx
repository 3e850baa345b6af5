"""The classifier's compiled half: one path from an event to a prediction and an update."""

cimport cython
from libc.stdint cimport int32_t

from stream_perceptron._core.features.vector cimport BIAS_ROW

from .ensemble cimport ClassWeights, Lesson, assemble
from .tables cimport Cells

from . import format_1, layout

include "classes.pxi"
include "learner.pxi"
include "inspection.pxi"
include "matrix.pxi"

__all__ = ["MOST_CLASSES", "Classes", "Foreign", "Learner", "Model", "class_key", "class_keys"]

cdef double LEAST_LEAD = 1e-9  # of the predicted class's probability over a half


cdef class Model(Learner):
    """Names with an underscore serve the rest of the package, and are no promise to users."""

    def _build(self, settings, dict design not None):
        cdef int32_t bias_row = BIAS_ROW
        self.settings, self.known = settings, Classes(settings.classes)
        self.ensemble = self.start(design)
        self.fit_classes()
        self.ensemble.open_rows(&bias_row, 1)
        self._apply(settings)

    cdef Ensemble start(self, dict design):
        """Makes all the parts anew, with nothing learned."""
        self._design, self.memory = design, Memory(self.settings.max_memory)
        cdef bint with_bands = len(design["members"]) > 1
        self._vectorizer, self.probabilities = Vectorizer(self.settings, with_bands), Doubles()
        return assemble(design, self._vectorizer, self.memory, self.settings)

    def _apply(self, settings):
        """Takes the settings that may change on a live model, and keeps what was learned."""
        self.check_ready()
        self.known.declare(settings.classes)
        self.threshold, self.memory.limit = settings.threshold or 0, settings.max_memory
        if settings is not self.settings:
            self._vectorizer.configure(settings)
        self.settings = settings
        self.fit_classes()

    def _set_memory_limit(self, int64_t limit):
        """For merging, which writes the members' weights itself."""
        self.check_ready()
        self.memory.limit, self.memory.is_short = limit, False
        self.share_budget()

    def _start_from(self, dict weights, bias):
        """Sets the given starting weights, each as an event with that one number would name it."""
        self.check_ready()
        member = self.ensemble.members[0]
        self._vectorizer.encode_names(list(weights))
        self.open_rows(self._vectorizer.keep())
        starts = {} if bias is None else {BIAS_ROW: bias}
        for row, weight in zip(self._vectorizer.encode_names(list(weights)), weights.values()):
            starts[row] = starts.get(row, 0) + weight
        for row, weight in starts.items():
            if 0 <= row < self._vectorizer.rows:
                member.start_at(row, weight)
        self.share_budget()

    cdef int check_ready(self) except -1:
        if self.ensemble is None:
            raise RuntimeError("the model's __init__ has not run")
        return 0

    cdef int fit_classes(self) except -1:
        """Follows a change in the classes, or in their weights."""
        cdef ClassWeights class_weights = self.ensemble.class_weights
        setting = self.settings.class_weight
        given = setting if isinstance(setting, dict) else {}
        by_key = {self.known.key(label): weight for label, weight in given.items()}
        class_weights.set_classes([by_key.get(self.known.key(y), 1) for y in self.known.labels])
        class_weights.is_balanced, class_weights.is_tilted = setting == "balanced", bool(setting)
        self.probabilities.resize(self.known.size())
        self.ensemble.set_classes(self.known.size())
        return self.share_budget()

    cdef int open_rows(self, Py_ssize_t count) except -1:
        """Gives the members the rows that the vectorizer has just opened or freed."""
        self.memory.in_rows = self._vectorizer.used_bytes()
        if count:
            self.openings += 1
            self.ensemble.open_rows(self._vectorizer.blank, count)
        return 0

    cdef int share_budget(self) except -1:
        """Leaves to new features what the members have not taken."""
        cdef Memory memory = self.memory
        memory.fixed = self.ensemble.fixed_bytes()
        self._vectorizer.set_budget(
            memory.limit - memory.fixed - memory.in_blocks, self.ensemble.row_bytes()
        )
        memory.in_rows = self._vectorizer.used_bytes()
        return 0

    cdef int see(self, object x) except -2:
        self.check_ready()
        self._vectorizer.encode(x)
        return self.answer()

    cdef int see_and_cache(self, object x) except -2:
        self.check_ready()
        self._vectorizer.encode_and_cache(x)
        return self.answer()

    cdef int answer(self) except -2:
        self.ensemble.score()
        return self.prediction()

    cdef inline bint is_blank(self) noexcept:
        if self.events == 0 and self.ensemble.waits_for_a_label:
            return True
        return self.known.seen == 0

    cdef int prediction(self) except -2:
        if self.is_blank():
            return NO_CLASS
        if self.known.seen == 1:
            return 0 if self.known.labels[1] is None else 1
        if self.threshold and self.known.seen == 2:
            self.estimate(self.probabilities.values)
            return 1 if self.probabilities.values[1] >= self.threshold else 0
        return self.ensemble.answer

    cdef int estimate(self, double* out) except -1:
        cdef int answer = self.ensemble.answer
        if self.is_blank():
            return False
        if self.known.seen == 1:
            out[0], out[1] = self.known.labels[0] is not None, self.known.labels[1] is not None
            return True
        self.ensemble.estimate(out)
        # The likeliest class is the predicted one, unless the user has asked for a tilt.
        if self.known.seen == 2 and out[answer] <= 0.5:
            if not (self.threshold or self.ensemble.class_weights.is_tilted):
                out[answer], out[1 - answer] = 0.5 + LEAST_LEAD, 0.5 - LEAST_LEAD
        return True

    cdef object served(self):
        return None if self.is_blank() else self.ensemble.served()

    cdef int recall(self, object served) except -1:
        return self.ensemble.recall(served)

    cdef int teach(self, int index, object label, double weight) except -1:
        cdef bint mistake = index == NO_CLASS or self.prediction() != index
        cdef bint had_choice = self.known.seen >= 2, is_new = index == NO_CLASS
        cdef int64_t taken = self.memory.fixed + self.memory.in_blocks
        index = self.take_event(index, label)
        cdef double importance = self.ensemble.class_weights.count(index, weight)
        cdef Lesson lesson = Lesson(index, weight, importance, self.events, had_choice, is_new)
        cdef bint moved = self.ensemble.learn(&lesson)
        self.weighted |= importance != 1
        self.events += 1
        self.n_mistakes += mistake
        self.n_updates += moved
        self.finish_event(weight, taken)
        return moved

    cdef int correct(self, int old, int index, object label, double weight) except -1:
        """The event is not counted again, and does not enter the statistics of its numbers."""
        if old == index:
            return False
        cdef bint is_new = index == NO_CLASS
        cdef int64_t taken = self.memory.fixed + self.memory.in_blocks
        index = self.take_event(index, label)
        self.ensemble.class_weights.uncount(old, weight)
        cdef double importance = self.ensemble.class_weights.count(index, weight)
        cdef Lesson lesson = Lesson(index, weight, importance, self.events, True, is_new)
        cdef bint moved = self.ensemble.correct(&lesson, old)
        self.weighted = True  # Novikoff's bound does not hold for labels that change
        self.n_updates += moved
        self.finish_event(0, taken)
        return moved

    cdef int take_event(self, int index, object label) except -1:
        """Gives room to the new features of the event last seen, and returns its class."""
        self.open_rows(self._vectorizer.keep())
        if index == NO_CLASS:
            index = self.known.add(label)
            self.fit_classes()
            self.ensemble.score()
        return index

    cdef int finish_event(self, double weight, int64_t taken) except -1:
        """`taken` is what the members took of the budget before the event."""
        self.open_rows(self._vectorizer.learn(weight))
        if self.memory.fixed + self.memory.in_blocks != taken:
            self.share_budget()
        if self.memory.is_short or self._vectorizer.is_short:
            self.memory.count_short_event()
        return 0

    def learn_one(self, x, y, w=1.0):
        """Learns from one event, with sample weight `w`. `BadEvent` leaves the model unchanged."""
        self.check_ready()
        cdef double weight = checked_weight(w)
        cdef int index = self.known.find(y)
        self._vectorizer.encode_unless_cached(x)
        self.answer()
        self.teach(index, y, weight)

    def predict_one(self, x, **kwargs):
        """The predicted label, or None until one is known."""
        cdef int index = self.see_and_cache(x)
        return None if index == NO_CLASS else self.known.labels[index]

    def predict_proba_one(self, x, **kwargs):
        """A calibrated probability for each known label."""
        self.see_and_cache(x)
        cdef double* out = self.probabilities.values
        if not self.estimate(out):
            return {}
        return {label: out[i] for i, label in enumerate(self.known.labels) if label is not None}

    def score_one(self, x):
        """The raw score w·x̂; with more than two classes, a dict of scores by label."""
        self.see(x)
        if self.ensemble.columns == 1:
            return self.ensemble.scores[0]
        return {label: self.ensemble.scores[i] for i, label in enumerate(self.known.labels)}

    @cython.boundscheck(False)
    @cython.wraparound(False)
    def _run_matrix(self, const double[:, :] matrix not None, list keys not None, list labels=None,
                    const double[::1] weights=None):
        """Learns the rows, or without labels predicts them. Skips the dicts where it can."""
        self.check_ready()
        cdef Py_ssize_t i, j, width = len(keys), stride = matrix.strides[1]
        if matrix.shape[1] != width or (labels is not None and len(labels) != matrix.shape[0]):
            raise ValueError("the columns or labels do not match the matrix")
        if weights is not None and weights.shape[0] != matrix.shape[0]:
            raise ValueError("the weights do not match the matrix")
        cdef Vectorizer vectorizer = self._vectorizer
        cdef LabelCache cache = LabelCache(self.known)
        # Most rows move no weight of a single rule. Skipping their encoding saves up to two thirds.
        cdef Cells plain = None
        if labels is not None and vectorizer.is_verbatim:
            if not (self.threshold or self.ensemble.class_weights.is_tilted):
                plain = self.ensemble.plain_weights()
        cdef Lesson lesson
        cdef bint is_bound = vectorizer.bind_columns(keys)
        cdef int64_t openings = self.openings
        cdef int index
        cdef double score, weight
        predictions = []
        for i in range(matrix.shape[0]):
            weight = 1 if weights is None else weights[i]
            if openings != self.openings:
                is_bound, openings = vectorizer.bind_columns(keys), self.openings
            if plain is not None and is_bound and self.known.seen == 2 and weight == 1:
                index = cache.peek(labels[i])
                score = score_row(plain, vectorizer.column_rows, &matrix[i, 0], width, stride)
                lesson = Lesson(index, 1, 1, self.events, had_choice=True, is_new_class=False)
                if index != NO_CLASS and self.ensemble.pass_over(&lesson, score):
                    self.ensemble.class_weights.count(index, 1)
                    self.events += 1
                    continue
            if not (is_bound and vectorizer.encode_row(&matrix[i, 0], stride)):
                vectorizer.encode({keys[j]: matrix[i, j] for j in range(width)})
            index = self.answer()
            if labels is None:
                predictions.append(None if index == NO_CLASS else self.known.labels[index])
            else:
                self.teach(cache.find(labels[i]), labels[i], weight)
        return predictions

    @property
    def _members(self):
        self.check_ready()
        return self.ensemble.members

    def _labels(self):
        """By index, with None for a side not yet taken."""
        self.check_ready()
        return list(self.known.labels)

    def _columns(self):
        self.check_ready()
        return weights_by_column(self.ensemble)

    def _names(self):
        self.check_ready()
        return list(names_by_row(self.ensemble).values())

    def _biases(self):
        self.check_ready()
        return biases(self.ensemble)

    def _strongest(self, top, positive_only=False):
        self.check_ready()
        return strongest_weights(self.ensemble, top, positive_only)

    def _norm(self):
        self.check_ready()
        return weight_norm(self.ensemble)

    def _explain(self, x, towards=None):
        """The terms of the score of the class with the index `towards`; by default the likeliest.

        Two classes have one score, the positive one's.
        """
        self.see(x)
        if self.ensemble.columns == 1:
            return self.ensemble.terms(0)
        if towards is not None and not 0 <= towards < self.ensemble.columns:
            raise IndexError(f"there is no class {towards}")
        return self.ensemble.terms(self.ensemble.answer if towards is None else towards)

    def _facts(self):
        self.check_ready()
        facts = self._vectorizer.facts()
        return facts | {
            "events": self.events,
            "leader": self.ensemble.leader_name(),
            "members": [member.name for member in self.ensemble.members],
            "sleepers": self.ensemble.sleepers(),
            "textbook": not (self.merged or self.weighted or self.memory.short_events),
            "memory": self.memory.used(),
            "max_memory": self.memory.limit,
            "short_events": self.memory.short_events,
        }

    def _dump(self, bint with_local=True):
        """All that was learned. It holds views: copy or drop it before the next event.

        A group sends a dump without the local stores. A model that restores one keeps its own.
        """
        self.check_ready()
        return {
            "events": self.events,
            "mistakes": self.n_mistakes,
            "updates": self.n_updates,
            "short_events": self.memory.short_events,
            "merged": self.merged,
            "weighted": self.weighted,
            "labels": list(self.known.labels),
            "counts": self.ensemble.class_weights.counts.dump(),
            "total_count": self.ensemble.class_weights.total,
            # A single rule is a setting, and is not saved twice.
            "design": self._design if self.ensemble.size > 1 else None,
            "features": self._vectorizer.dump(),
            "ensemble": self.ensemble.dump(with_local),
        }

    def _restore(self, dict saved not None):
        """Takes what `_dump` gave on a model with the same settings. Unusable if it fails."""
        self.check_ready()
        cdef bint is_single = self.ensemble.size == 1, has_warned = self.memory.has_warned
        self._vectorizer.encode_names([])  # raises if an event is being encoded
        own_members, own_labels = self.ensemble.members, list(self.known.labels)
        self.ensemble = None
        if format_1.is_format_1(saved):
            saved = format_1.upgrade(saved, self._design["members"][0].get("rule") == "arow")
        saved = layout.checked(saved, layout.Learned)
        if is_single != (saved["design"] is None):
            raise ValueError("the members do not match the settings")
        self.known.restore(saved["labels"])
        design = self._design if is_single else layout.checked(saved["design"], layout.SavedDesign)
        cdef Ensemble ensemble = self.start(design)
        self._vectorizer.restore(saved["features"])
        ensemble.restore(saved["ensemble"], self.known.size())
        keep_local_stores(ensemble.members, own_members, self.known, own_labels)
        ensemble.class_weights.counts.restore(saved["counts"], self.known.size())
        ensemble.class_weights.total = saved["total_count"]
        self.events = saved["events"]
        self.merged, self.weighted = saved["merged"], saved["weighted"]
        self.n_mistakes, self.n_updates = saved["mistakes"], saved["updates"]
        self.memory.short_events, self.memory.has_warned = saved["short_events"], has_warned
        self.ensemble = ensemble
        try:
            self._apply(self.settings)
        except BaseException:
            self.ensemble = None
            raise


cdef int keep_local_stores(list members, list own_members, Classes known,
                           list own_labels) except -1:
    """Members that were restored without a local store take it from those that they replace."""
    own = {(type(member), member.name): member for member in own_members}
    for member in members:
        if member.lacks_local and (type(member), member.name) in own:
            classes = [known.by_key.get(known.key(label)) for label in own_labels]
            member.keep_local(own[type(member), member.name], classes)
    return 0
