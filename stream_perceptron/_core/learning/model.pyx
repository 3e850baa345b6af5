"""The classifier's compiled half: one path from an event to a prediction and an update."""

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int32_t

from stream_perceptron._core.features.vector cimport BIAS_ROW

from .cells cimport Cells
from .classes cimport NO_CLASS, Classes
from .ensemble cimport Lesson
from .learner cimport checked_weight
from .members.linear cimport Linear
from .matrix cimport LabelCache, score_row

from . import format_1, inspection, layout
from .assembly import assemble, needs_bands


cdef class Model(Learner):
    """Names with an underscore serve the Python half, in `_model/`."""

    def _build(self, settings, dict design not None):
        cdef int32_t bias_row = BIAS_ROW
        self.settings, self.known = settings, Classes(settings.classes)
        self._ensemble = self.start(design)
        self.fit_classes()
        self._ensemble.open_rows(&bias_row, 1)
        self._apply(settings)

    cdef Ensemble start(self, dict design):
        """Makes all the parts anew, with nothing learned."""
        self._design, self.memory = design, Memory(self.settings.max_memory)
        self._vectorizer = Vectorizer(self.settings, needs_bands(design))
        self.importance, self.probabilities = Importance(self.known), Table(sizeof(double))
        cdef Ensemble ensemble = assemble(design, self._vectorizer, self.memory, self.settings)
        ensemble.importance, ensemble.memory = self.importance, self.memory
        return ensemble

    def _apply(self, settings):
        """Takes the settings that may change on a live model, and keeps what was learned."""
        self.check_ready()
        self.known.declare(settings.classes)
        self.importance.configure(settings.class_weight)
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
        cdef Linear member = self._ensemble.members[0]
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
        if self._ensemble is None:
            raise RuntimeError("the model's __init__ has not run")
        return 0

    cdef int fit_classes(self) except -1:
        self.importance.fit_classes()
        self.probabilities.reserve(self.known.size())
        self._ensemble.set_classes(self.known.size())
        return self.share_budget()

    cdef int open_rows(self, Py_ssize_t count) except -1:
        """Takes the vectorizer's blank rows."""
        self.memory.in_rows = self._vectorizer.used_bytes()
        if count:
            self.openings += 1
            self._ensemble.open_rows(self._vectorizer.blank, count)
        return 0

    cdef int share_budget(self) except -1:
        """Leaves to new features what the members have not taken."""
        cdef Memory memory = self.memory
        memory.fixed = self._ensemble.fixed_bytes()
        self._vectorizer.set_budget(
            memory.limit - memory.fixed - memory.in_blocks, self._ensemble.row_bytes()
        )
        memory.in_rows = self._vectorizer.used_bytes()
        return 0

    cdef int see(self, object x) except -2:
        self.check_ready()
        self._vectorizer.encode(x)
        return self.answer()

    cdef int see_and_hold(self, object x) except -2:
        self.check_ready()
        self._vectorizer.encode_and_hold(x)
        return self.answer()

    cdef int answer(self) except -2:
        self._ensemble.score()
        return self.prediction()

    cdef inline bint is_blank(self) noexcept:
        if self.events == 0 and self._ensemble.waits_for_a_label:
            return True
        return self.known.seen == 0

    cdef int prediction(self) except -2:
        if self.is_blank():
            return NO_CLASS
        if self.known.seen == 1:
            return 0 if self.known.labels[1] is None else 1
        if self.threshold and self.known.seen == 2:
            self.estimate(<double*>self.probabilities.data)
            return 1 if (<double*>self.probabilities.data)[1] >= self.threshold else 0
        return self._ensemble.answer

    cdef int estimate(self, double* out) except -1:
        cdef int answer = self._ensemble.answer
        if self.is_blank():
            return False
        if self.known.seen == 1:
            out[0], out[1] = self.known.labels[0] is not None, self.known.labels[1] is not None
            return True
        self._ensemble.estimate(out)
        # The likeliest class is the predicted one, unless the user has asked for a tilt.
        if self.known.seen == 2 and out[answer] <= 0.5:
            if not (self.threshold or self.importance.is_tilted()):
                out[answer], out[1 - answer] = 0.5 + 1e-9, 0.5 - 1e-9
        return True

    cdef object served(self):
        return None if self.is_blank() else self._ensemble.served()

    cdef int recall(self, object served) except -1:
        return self._ensemble.recall(served)

    cdef int teach(self, int index, object label, double weight) except -1:
        cdef bint mistake = index == NO_CLASS or self.prediction() != index
        cdef bint had_choice = self.known.seen >= 2, is_new = index == NO_CLASS
        cdef int64_t taken = self.memory.fixed + self.memory.in_blocks
        self.open_rows(self._vectorizer.keep())
        if is_new:
            index = self.known.add(label)
            self.fit_classes()
            self._ensemble.score()
        cdef double importance = self.importance.count(index, weight)
        cdef Lesson lesson = Lesson(index, weight, importance, self.events, had_choice, is_new)
        cdef bint moved = self._ensemble.learn(&lesson)
        self.open_rows(self._vectorizer.learn(weight))
        self.weighted |= importance != 1
        self.events += 1
        self.n_mistakes += mistake
        self.n_updates += moved
        if self.memory.fixed + self.memory.in_blocks != taken:
            self.share_budget()
        if self.memory.is_short or self._vectorizer.is_short:
            self.memory.count_short_event()
        return moved

    def learn_one(self, x, y, w=1.0):
        """Learns from one event, with sample weight `w`. `BadEvent` leaves the model unchanged."""
        self.check_ready()
        cdef double weight = checked_weight(w)
        cdef int index = self.known.find(y)
        self._vectorizer.encode_unless_held(x)
        self.answer()
        self.teach(index, y, weight)

    def predict_one(self, x, **kwargs):
        """The predicted label, or None until one is known."""
        cdef int index = self.see_and_hold(x)
        return None if index == NO_CLASS else self.known.labels[index]

    def predict_proba_one(self, x, **kwargs):
        """A calibrated probability for each known label."""
        self.see_and_hold(x)
        cdef double* out = <double*>self.probabilities.data
        if not self.estimate(out):
            return {}
        return {label: out[i] for i, label in enumerate(self.known.labels) if label is not None}

    def score_one(self, x):
        """The raw score w·x̂; with more than two classes, a dict of scores by label."""
        self.see(x)
        if self._ensemble.columns == 1:
            return self._ensemble.scores[0]
        return {label: self._ensemble.scores[i] for i, label in enumerate(self.known.labels)}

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
        cdef Committee plain = None if labels is None else self.plain_committee()
        cdef Cells cells = None if plain is None else plain.leader.weights.cells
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
                score = score_row(cells, vectorizer.column_rows, &matrix[i, 0], width, stride)
                if index != NO_CLASS and self.passes_over(plain, index, score):
                    continue
            if not (is_bound and vectorizer.encode_row(&matrix[i, 0], stride)):
                vectorizer.encode({keys[j]: matrix[i, j] for j in range(width)})
            index = self.answer()
            if labels is None:
                predictions.append(None if index == NO_CLASS else self.known.labels[index])
            else:
                self.teach(cache.find(labels[i]), labels[i], weight)
        return predictions

    cdef Committee plain_committee(self):
        """The ensemble, if a row's score alone can show that there is nothing to learn from it."""
        if type(self._ensemble) is not Committee or self._ensemble.size > 1:
            return None
        if self.threshold or self.importance.is_tilted() or not self._vectorizer.is_verbatim:
            return None
        return None if (<Committee>self._ensemble).leader.weights.lags else self._ensemble

    cdef inline bint passes_over(self, Committee committee, int index, double score) noexcept:
        """Does all that `see` and `teach` would, if the rule is not due. `score` lacks the bias."""
        if committee.leader.has_bias:
            score += committee.leader.weights.cells.shared_cell(BIAS_ROW)[0]
        if isnan(score) or committee.leader.weights.is_due_for_two(score, index):
            return False
        cdef double importance = self.importance.count(index, 1)
        cdef Lesson lesson = Lesson(index, 1, importance, self.events, True, False)
        committee.pass_over(&lesson, score)
        self.events += 1
        return True

    def _labels(self):
        """By index, with None for a side not yet taken."""
        self.check_ready()
        return list(self.known.labels)

    def _columns(self):
        self.check_ready()
        return inspection.columns(self._ensemble)

    def _names(self):
        self.check_ready()
        return list(inspection.names(self._ensemble).values())

    def _biases(self):
        self.check_ready()
        return inspection.biases(self._ensemble)

    def _strongest(self, top):
        self.check_ready()
        return inspection.strongest(self._ensemble, top)

    def _norm(self):
        self.check_ready()
        return inspection.norm(self._ensemble)

    def _terms(self, x):
        """(name, value, weight) for each term of the predicted class's score."""
        return [(name, value, weight) for name, _, value, weight in explain(self, x)]

    def _effects(self, x):
        """The same terms, as (the hashes of its fields, what it adds)."""
        return [(fields, value * weight) for _, fields, value, weight in explain(self, x)]

    def _facts(self):
        self.check_ready()
        facts = self._vectorizer.facts()
        return facts | {
            "events": self.events,
            "leader": self._ensemble.leader_name(),
            "members": [member.name for member in self._ensemble.members],
            "sleepers": self._ensemble.sleepers(),
            "textbook": not (self.merged or self.weighted or self.memory.short_events),
            "memory": self.memory.used(),
            "max_memory": self.memory.limit,
            "short_events": self.memory.short_events,
        }

    def _dump(self):
        """All that was learned. It holds views: copy or drop it before the next event."""
        self.check_ready()
        return {
            "events": self.events,
            "mistakes": self.n_mistakes,
            "updates": self.n_updates,
            "short_events": self.memory.short_events,
            "merged": self.merged,
            "weighted": self.weighted,
            "labels": list(self.known.labels),
            **self.importance.dump(),
            # A single rule is a setting, and is not saved twice.
            "design": self._design if self._ensemble.size > 1 else None,
            "features": self._vectorizer.dump(),
            "ensemble": self._ensemble.dump(),
        }

    def _restore(self, dict saved not None):
        """Takes what `_dump` gave on a model with the same settings. Unusable if it fails."""
        self.check_ready()
        cdef bint is_single = self._ensemble.size == 1, has_warned = self.memory.has_warned
        self._vectorizer.encode_names([])  # refused in the middle of an event
        self._ensemble = None
        if format_1.is_format_1(saved):
            saved = format_1.upgrade(saved, self._design["members"][0].get("rule") == "arow")
        saved = layout.checked(saved, layout.Learned)
        if is_single != (saved["design"] is None):
            raise ValueError("the members do not match the settings")
        self.known.restore(saved["labels"])
        design = self._design if is_single else layout.checked(saved["design"], layout.Design)
        cdef Ensemble ensemble = self.start(design)
        self._vectorizer.restore(saved["features"])
        ensemble.restore(saved["ensemble"], self.known.size())
        self.importance.restore(saved)
        self.events = saved["events"]
        self.merged, self.weighted = saved["merged"], saved["weighted"]
        self.n_mistakes, self.n_updates = saved["mistakes"], saved["updates"]
        self.memory.short_events, self.memory.has_warned = saved["short_events"], has_warned
        self._ensemble = ensemble
        try:
            self._apply(self.settings)
        except BaseException:
            self._ensemble = None
            raise


cdef list explain(Model model, x):
    model.see(x)
    cdef Ensemble ensemble = model._ensemble
    return ensemble.terms(ensemble.answer if ensemble.columns > 1 else 0)
