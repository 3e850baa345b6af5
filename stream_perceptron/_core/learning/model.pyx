"""The classifier's compiled half: one path from an event to a prediction and an update."""

cimport cython
from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t

from .classes cimport NO_CLASS, Classes
from .committee cimport track_spread
from stream_perceptron._core.features.event cimport BIAS_ROW, Entry, Event, is_sampled
from stream_perceptron._core.features.features cimport MAX_ENTRIES
from .learner cimport checked_weight
from .matrix cimport LabelCache, read_row, score_row
from stream_perceptron._core.features.vocabulary cimport hash_name, mix
from .weights cimport AROW, PASSIVE_AGGRESSIVE, Weights

from .classes import class_key

# Past this many events a sample is enough to calibrate on, which costs as much as a rule.
cdef int64_t CALIBRATE_ALL = 4096


cdef class Model(Learner):
    """Names with an underscore serve the Python half, in `_model.py`."""

    def _build(self, *, members, classes, fit_bias, uniform, seed, scale, class_weight, threshold,
               max_features, text, categorical, ignore):
        self.known = Classes(classes)
        self.features = Features(max_features)
        self.encoder = Encoder(self.features, text, categorical, ignore)
        self.scaler = Scaler(self.features, any([m[2] for m in members])) if scale else None
        self.calibration = Calibration()
        self.has_bias, self.starts_uniform, self.start_seed = fit_bias, uniform, seed % 2**64
        self.cutoff = threshold or 0
        self.balanced = class_weight == "balanced"
        given = class_weight if isinstance(class_weight, dict) else {}
        self.importance_by_key = {class_key(k): checked_weight(v) for k, v in given.items()}
        self.counts = Table(sizeof(double))
        self.importances = Table(sizeof(double))
        self.probabilities = Table(sizeof(double))
        self.committee = Committee(members)
        for member in self.committee.members:
            (<Weights>member).widen(self.known.size(), 0)
        self.fit_classes()
        self.open_rows(BIAS_ROW)

    def _start_from(self, dict weights, bias):
        """Sets the given starting weights, each as an event with that one number would name it."""
        self.check_ready()
        cdef Weights member = self.committee.leader
        cdef Encoder encoder = self.encoder
        cdef Py_ssize_t first, row
        starts = {} if bias is None else {BIAS_ROW: bias}
        self.features.begin()
        first = self.features.kept
        for key, weight in weights.items():
            row = self.features.row(encoder.name, encoder.append_key(0, key))
            starts[row] = starts.get(row, 0) + weight
            if type(key) is int:
                encoder.integer_keys.add(key)
        self.open_rows(first)
        self.features.keep()
        for row, weight in starts.items():
            if member.columns == 1:
                member.row(row)[0] = weight
            else:
                member.row(row)[0], member.row(row)[1] = -weight / 2, weight / 2

    cdef int check_ready(self) except -1:
        if self.committee is None:
            raise RuntimeError("the model's __init__ has not run")
        return 0

    cdef int open_rows(self, Py_ssize_t first) except -1:
        """Gives new rows their starting weights, which depend on the seed and the name alone."""
        cdef Py_ssize_t row, column, size, end = self.features.vocabulary.size
        cdef const char* name
        cdef uint64_t bits
        cdef Weights member
        for member in self.committee.members:
            member.clear_rows(first, end)
            if self.starts_uniform:
                for row in range(first if self.has_bias else max(first, 1), end):
                    name = self.features.vocabulary.name(row, &size)
                    for column in range(member.columns):
                        bits = hash_name(name, size, mix(mix(self.start_seed + 1) + column))
                        member.row(row)[column] = (bits >> 11) / 4503599627370496.0 - 1
        return 0

    cdef int fit_classes(self) except -1:
        cdef int index, size = self.known.size()
        self.counts.reserve(size)
        self.importances.reserve(size)
        self.probabilities.reserve(size)
        for index in range(size):
            key = class_key(self.known.labels[index])
            (<double*>self.importances.data)[index] = self.importance_by_key.get(key, 1)
        return 0

    cdef int see(self, object x) except -2:
        self.check_ready()
        self.encoder.encode(x)
        return self.answer_event()

    cdef int answer_event(self) except -2:
        cdef Event* event = &self.features.event
        cdef Entry* bias
        if self.features.vocabulary.size > self.features.kept:
            self.open_rows(self.features.kept)
        if self.has_bias:
            if event.size >= self.features.entries.capacity:
                self.features.make_room(1)
            bias = event.entries + event.size
            bias.row, bias.is_number, bias.value = BIAS_ROW, False, 1
            event.size += 1
        event.linear = event.size
        if self.scaler is not None:
            self.scaler.transform()
            if self.committee.leader.banded:
                self.scaler.add_bands()
        self.answer = self.committee.leader.score(event)
        return self.prediction()

    cdef int prediction(self) except -2:
        if self.known.seen < 2:
            return self.known.labels[1] is not None if self.known.seen else NO_CLASS
        if self.cutoff and self.known.seen == 2:
            self.estimate(<double*>self.probabilities.data)
            return (<double*>self.probabilities.data)[1] >= self.cutoff
        return self.answer

    cdef int estimate(self, double* out) except -1:
        cdef Committee committee = self.committee
        if self.known.seen < 2:
            out[0], out[1] = self.known.labels[0] is not None, self.known.labels[1] is not None
            return self.known.seen
        self.calibration.estimate(
            committee.leader.scores, committee.leader.columns,
            committee.standings[committee.leading].spread, out,
        )
        # The likeliest class is the predicted one, unless the user has asked for a tilt.
        if self.known.seen == 2 and out[self.answer] <= 0.5:
            if not (self.cutoff or self.balanced or self.importance_by_key):
                out[self.answer], out[1 - self.answer] = 0.5 + 1e-9, 0.5 - 1e-9
        return True

    cdef int teach(self, int index, object label, double weight) except -1:
        cdef Features features = self.features
        cdef Committee committee = self.committee
        cdef bint mistake = index == NO_CLASS or self.prediction() != index
        cdef bint comparable = self.known.seen >= 2
        if index == NO_CLASS:
            index = self.known.add(label)
            self.fit_classes()
            for member in committee.members:
                (<Weights>member).widen(self.known.size(), features.vocabulary.size)
            if self.known.seen == 3:
                self.calibration.reset()
            self.answer = committee.leader.score(&features.event)
        self.record(index, weight, comparable)
        cdef double* counts = <double*>self.counts.data
        cdef double importance = weight * (<double*>self.importances.data)[index]
        if self.balanced and weight:
            importance = min(weight / counts[index] * self.total_count / self.known.size(), 1e24)
        self.weighted |= importance != 1
        if self.scaler is not None and self.scaler.with_bands and not committee.leader.banded:
            self.scaler.add_bands()
        cdef bint moved = committee.learn(
            &features.event, self.answer, index, importance, features.vocabulary.size
        )
        cdef Py_ssize_t rows = features.vocabulary.size
        if self.scaler is not None and weight:
            self.scaler.learn()
            if features.vocabulary.size > rows:
                self.open_rows(rows)
        self.n_mistakes += mistake
        self.n_updates += moved
        if features.vocabulary.size > features.kept:
            self.encoder.keep()
        return moved

    cdef inline void record(self, int index, double weight, bint comparable) noexcept:
        """Counts the event last scored, and calibrates on it."""
        if comparable and weight and (self.events < CALIBRATE_ALL or is_sampled(self.events)):
            self.calibration.learn(
                self.committee.leader.scores, self.committee.leader.columns,
                self.committee.standings[self.committee.leading].spread, index,
                min(weight, 100.0), <double*>self.probabilities.data,
            )
        (<double*>self.counts.data)[index] += weight
        self.total_count += weight
        self.events += 1

    cdef inline bint passes_over(self, int index, double score) noexcept:
        """Does all that `see` and `teach` would in a plain model, if its rule would not move."""
        cdef double wanted = self.committee.leader.rule in (PASSIVE_AGGRESSIVE, AROW)  # as a margin
        if not score * (2 * index - 1) > wanted:
            return False
        self.committee.leader.scores[0] = score
        self.record(index, 1, True)
        track_spread(self.committee.standings, self.committee.leader)
        self.committee.leader.steps += 1
        return True

    def learn_one(self, x, y, w=1.0):
        """Learns from one event, with sample weight `w`. `BadEvent` leaves the model unchanged."""
        self.check_ready()
        cdef double weight = checked_weight(w)
        cdef int index = self.known.find(y)
        self.see(x)
        self.teach(index, y, weight)

    def predict_one(self, x, **kwargs):
        """The predicted label, or None until one is known."""
        cdef int index = self.see(x)
        return None if index == NO_CLASS else self.known.labels[index]

    def predict_proba_one(self, x, **kwargs):
        """A calibrated probability for each known label."""
        self.see(x)
        cdef double* out = <double*>self.probabilities.data
        self.estimate(out)
        return {label: out[i] for i, label in enumerate(self.known.labels) if label is not None}

    def score_one(self, x):
        """The raw score w·x̂; with more than two classes, a dict of scores by label."""
        self.see(x)
        cdef Weights leader = self.committee.leader
        if leader.columns == 1:
            return leader.scores[0]
        return {label: leader.scores[i] for i, label in enumerate(self.known.labels)}

    @cython.boundscheck(False)
    @cython.wraparound(False)
    def _run_matrix(self, const double[:, :] matrix not None, list keys not None, list labels=None,
                    const double[::1] weights=None):
        """Learns the rows, or without labels predicts them. Skips the dicts where it can."""
        self.check_ready()
        cdef Py_ssize_t i, j, width = len(keys), resolved_at = -1
        if matrix.shape[1] != width or (labels is not None and len(labels) != matrix.shape[0]):
            raise ValueError("the columns or labels do not match the matrix")
        if weights is not None and weights.shape[0] != matrix.shape[0]:
            raise ValueError("the weights do not match the matrix")
        cdef Features features = self.features
        cdef Table table = Table(sizeof(int32_t))
        table.reserve(width)
        cdef int32_t* rows = <int32_t*>table.data
        cdef bint direct = False
        cdef int index
        cdef LabelCache cache = LabelCache(self.known)
        cdef Weights leader = self.committee.leader
        cdef bint plain = labels is not None and self.committee.size == 1 and not (
            self.scaler is not None or leader.averaged or self.cutoff
            or self.balanced or self.importance_by_key
        )
        cdef double score
        predictions = []
        features.begin()
        for i in range(matrix.shape[0]):
            if plain and direct and self.known.seen == 2 and (weights is None or weights[i] == 1):
                index = cache.peek(labels[i])
                score = score_row(leader, rows, &matrix[i, 0], width, matrix.strides[1])
                if self.has_bias:
                    score += (<double*>leader.table.data)[BIAS_ROW]
                if index != NO_CLASS and self.passes_over(index, score):
                    continue
            if features.vocabulary.size > features.kept:
                features.begin()
            if not direct and resolved_at != features.kept:
                resolved_at = features.kept
                features.begin()
                found = [self.encoder.number_row(key) for key in keys]
                direct = -1 not in found and len(set(found)) == width and 0 < width <= MAX_ENTRIES
                for j in range(width):
                    rows[j] = found[j]
                features.make_room(width + 1)
            if direct and read_row(&features.event, rows, &matrix[i, 0], width, matrix.strides[1]):
                index = self.answer_event()
            else:
                index = self.see({keys[j]: matrix[i, j] for j in range(width)})
            if labels is None:
                predictions.append(None if index == NO_CLASS else self.known.labels[index])
            else:
                label = labels[i]
                self.teach(cache.find(label), label, 1 if weights is None else weights[i])
        return predictions

    def _labels(self):
        """By index, with None for a side not yet taken."""
        self.check_ready()
        return list(self.known.labels)

    def _columns(self):
        """The leader's weights by name and its bias, for each column."""
        self.check_ready()
        cdef Weights leader = self.committee.leader
        cdef Py_ssize_t row, column
        keys = {
            row: self.encoder.key(row) for row in range(1, self.features.kept)
            if leader.banded or not self.features.is_band(row)
        }
        return [
            (
                {key: leader.weight(row, column) for row, key in keys.items()},
                leader.weight(BIAS_ROW, column),
            )
            for column in range(leader.columns)
        ]

    def _biases(self):
        self.check_ready()
        cdef Weights leader = self.committee.leader
        return [leader.weight(BIAS_ROW, column) for column in range(leader.columns)]

    def _terms(self, x):
        """(name, value, weight) for each term of the predicted class's score."""
        self.see(x)
        cdef Weights leader = self.committee.leader
        cdef Event* event = &self.features.event
        cdef int column = self.answer if leader.columns > 1 else 0
        return [
            (
                self.encoder.key(event.entries[i].row),
                event.entries[i].value,
                leader.weight(event.entries[i].row, column),
            )
            for i in range(event.size if leader.banded else event.linear)
        ]

    def _norm(self):
        """‖w‖, bias included."""
        self.check_ready()
        cdef Weights leader = self.committee.leader
        cdef Py_ssize_t row, column
        cdef double weight, largest = 0, total = 0
        for row in range(self.features.kept):
            for column in range(leader.columns):
                weight = fabs(leader.weight(row, column))
                # Summed relative to the largest, since the squares of huge weights overflow.
                if weight > largest:
                    total, largest = 1 + total * (largest / weight) ** 2, weight
                elif weight:
                    total += (weight / largest) ** 2
        return largest * sqrt(total)

    def _facts(self):
        self.check_ready()
        return {
            "events": self.events,
            "named": self.features.named,
            "hashed": self.features.hashed,
            "leading": self.committee.leading,
            "textbook": not (self.merged or self.weighted),
        }

    def _dump(self):
        """All that was learned. It holds views: copy or drop it before the next event."""
        self.check_ready()
        self.features.begin()
        return {
            "events": self.events,
            "mistakes": self.n_mistakes,
            "updates": self.n_updates,
            "merged": self.merged,
            "weighted": self.weighted,
            "labels": list(self.known.labels),
            "counts": [(<double*>self.counts.data)[i] for i in range(self.known.size())],
            "total_count": self.total_count,
            "names": self.features.vocabulary.dump(),
            "integer_keys": sorted(self.encoder.integer_keys),
            "scaler": None if self.scaler is None else self.scaler.dump(),
            "committee": self.committee.dump(self.features.kept),
            "calibration": self.calibration.dump(),
        }

    def _restore(self, dict saved not None):
        """Takes what `_dump` gave on a model with the same settings. Unusable if it fails."""
        self.check_ready()
        cdef Committee committee = self.committee
        self.committee = None
        self.events, self.merged = saved["events"], saved["merged"]
        self.weighted, self.total_count = saved["weighted"], saved["total_count"]
        self.n_mistakes, self.n_updates = saved["mistakes"], saved["updates"]
        self.known.restore(saved["labels"])
        self.fit_classes()
        for i in range(self.known.size()):
            (<double*>self.counts.data)[i] = saved["counts"][i]
        self.features.restore(saved["names"])
        self.encoder.cached_keys.clear()
        self.encoder.integer_keys = set(saved["integer_keys"])
        if self.scaler is not None:
            self.scaler.restore(saved["scaler"])
        committee.restore(saved["committee"], self.known.size(), self.features.kept)
        self.calibration.restore(saved["calibration"])
        self.committee = committee
