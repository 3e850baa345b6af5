"""All that a model needs between an event and its scaled vector."""

cimport cython
from libc.math cimport isnan

from stream_perceptron._events.event cimport ScannedEvent

from .encode cimport NUMERIC, PLAIN, Field, VectorField, encode_cached, encode_dict, encode_scanned
from .vector cimport BIAS, BIAS_ROW, NUMBER, in_range
from .vocabulary cimport BANDS, MAX_ENTRIES, NO_ROW, Age, hash_field, hash_name, is_internal

from . import layout, values
from .judge import Judge

include "crosses.pxi"
include "witness.pxi"
include "alignment.pxi"

__all__ = [
    "BAND_MIDDLES",
    "STATISTICS_COLUMNS",
    "YOUNG_VALUES",
    "Union",
    "Vectorizer",
    "refresh_scales",
]


@cython.final
cdef class Vectorizer:
    """To predict, `encode`. To learn, go on with `keep`, move the weights, and end with `learn`.

    `encode` alone leaves no trace. At the start there is one row, the bias's.
    """

    def __cinit__(self, settings, bint with_bands):
        self.features = Features(settings.max_features)
        self.vector, self.rows = &self.features.vector, self.features.kept
        self.scaler = Scaler(self.features, with_bands) if settings.scale else None
        self.known_fields = KnownFields(self.features)
        self.witness = Witness(self.features, settings.scale)
        self.marks_by_field, self.stale_marks = {}, []
        self.has_bias, self.infers = settings.fit_bias, settings.infers
        self.column_table, self.cache = Table(sizeof(int32_t)), EventCache()
        self.configure(settings)

    cdef int configure(self, settings) except -1:
        """Takes new settings, and keeps what was learned. Call `set_budget` afterwards."""
        cdef Encoder old = self.encoder
        self.features.begin()
        sizes = {} if old is None else self.vector_sizes()
        self.encoder = Encoder(self.features, settings)
        self.encoder.judge = Judge() if old is None else old.judge
        self.encoder.judge.set_roles(settings)
        if old is not None:
            self.encoder.integer_keys = old.integer_keys
        self.set_reading(self.infers, self.is_legacy)
        self.set_vector_sizes(sizes)
        self.n_embeddings = 0 if self.encoder.spreads_vectors else len(self.encoder.vectors)
        self.crosses = [
            Cross(self.features, tuple([self.encoder.path_of(field) for field in cross]))
            for cross in settings.cross
        ]
        self.features.limit = settings.max_features
        self.forget_after = settings.forget_after or 0
        if not self.forget_after:
            self.ages = None
        elif self.ages is None:
            self.ages = Ages(self.features)
        self.is_verbatim = self.scaler is None and not self.crosses and self.ages is None
        return 0

    cdef int set_reading(self, bint infers, bint is_legacy) except -1:
        """A saved model keeps the reading that it was made with, so that its answers stay."""
        cdef Encoder encoder = self.encoder
        self.infers = encoder.reads_times = encoder.judge.reads_times = infers
        self.is_legacy = encoder.is_legacy = encoder.judge.is_legacy = is_legacy
        self.features.is_legacy = encoder.tokenizer.is_legacy = is_legacy
        if self.scaler is not None:
            self.scaler.tames_tails, self.scaler.is_legacy = infers, is_legacy
        return 0

    @property
    def judge(self):
        """A restored model has a new one. A run sets its own again, to say each thing once."""
        return self.encoder.judge

    @judge.setter
    def judge(self, judge):
        self.encoder.judge = judge

    cdef int set_budget(self, Py_ssize_t byte_budget, Py_ssize_t row_bytes) except -1:
        """Keeps `used_bytes` within `byte_budget`, where each row costs the model `row_bytes`."""
        if self.ages is not None:
            row_bytes += sizeof(Age)
        self.features.byte_budget, self.features.row_bytes = byte_budget, row_bytes
        return 0

    cdef Py_ssize_t used_bytes(self) noexcept:
        """What the rows cost, here and in the model. It is the same on every machine."""
        return self.features.used_bytes()

    cdef int encode(self, object x) except -1:
        """Makes the event the vector, without its bands."""
        self.read(x)
        return self.finish()

    cdef int encode_and_cache(self, object x) except -1:
        """As `encode`, for an event that is likely to come again at once."""
        if type(x) is not dict or self.features.is_encoding:
            return self.encode(x)
        if self.features.is_cached and self.cache.is_same(<dict>x):
            return 0
        if not self.cache.take(<dict>x):
            return self.encode(x)
        encode_cached(self.encoder, self.cache)
        self.finish()
        self.features.is_cached = True
        return 0

    cdef int encode_unless_cached(self, object x) except -1:
        if self.features.is_cached and type(x) is dict and self.cache.is_same(<dict>x):
            return 0
        return self.encode(x)

    cdef inline int read(self, object x) except -1:
        if type(x) is ScannedEvent:
            return encode_scanned(self.encoder, <ScannedEvent>x)
        return encode_dict(self.encoder, x)

    cdef int finish(self) except -1:
        """Scales the encoded entries, and appends those that follow from them."""
        cdef Vector* vector = self.vector
        cdef Py_ssize_t i, room = 1
        self.n_direct_entries = vector.size
        if self.scaler is not None:
            self.scaler.transform()
            room += vector.size  # for their bands
        for i in range(len(self.crosses)):
            (<Cross>self.crosses[i]).add(vector.features)
        if vector.size + self.features.n_digests > MAX_ENTRIES:
            self.features.check_size()
        if vector.size + room >= self.features.entries.capacity:
            self.features.make_room(room)
        vector.features = vector.size
        if self.has_bias:
            vector.entries[vector.size] = Entry(BIAS_ROW, 0, 1, 0, BIAS, 0)
            vector.size += 1
        vector.linear = vector.size
        self.lacks_bands = self.scaler is not None and self.scaler.with_bands
        self.has_unseen = self.features.vocabulary.size > self.rows
        return 0

    cdef const Embedding* embedding(self, int index) noexcept:
        """That of the event at hand, for the field at this index in the setting `vector`."""
        return &(<VectorField>self.encoder.vectors[index]).embedding

    cdef void add_bands(self) noexcept:
        """Appends the bands, if there are any. A second call changes nothing."""
        if self.lacks_bands:
            self.scaler.add_bands()
            self.lacks_bands = False

    cdef Py_ssize_t keep(self) except -1:
        """Gives the unseen features rows for good. Returns the number of `blank` rows."""
        cdef Py_ssize_t i
        cdef VectorField vector
        self.is_short, self.features.is_cached = self.features.is_short, False
        # The judge runs Python code, which Ctrl-C can end, so it goes before any change.
        if self.has_unseen or self.witness.suspects:
            self.witness.examine(self.encoder.judge, self.n_direct_entries)
        for vector in self.encoder.vectors:
            vector.learned_size = vector.learned_size or vector.event_size
        if not self.has_unseen:
            return 0
        if self.marks_by_field or self.encoder.provisional_marks:
            self.note_marks()
        self.features.keep()
        self.has_unseen = False
        self.encoder.integer_keys.update(self.encoder.provisional_integer_keys)
        cdef Py_ssize_t count = self.publish_rows()
        for i in range(count):
            self.encoder.fields.set_row(self.blank[i], self.blank[i])
            self.known_fields.add(self.blank[i])
            if self.ages is not None:
                self.ages.touch(self.blank[i])
        return count

    cdef Py_ssize_t learn(self, double weight) except -1:
        """Takes in the event last kept. Returns the number of `blank` rows."""
        self.features.n_changed = 0
        if self.scaler is not None and weight:
            self.scaler.learn()
        if self.features.slots:
            self.known_fields.mark_entries()
        if self.ages is not None:
            self.ages.learn()
            for row in self.ages.expire(self.forget_after) or ():
                self.forget(row)
        if self.stale_marks:
            self.forget_marks()
        return self.publish_rows()

    cdef int note_marks(self) except -1:
        """Follows features such as `v=NA`, which meant "missing" if a number comes in `v`."""
        cdef Entry* entries = self.vector.entries
        cdef Py_ssize_t i
        for field, name in self.encoder.provisional_marks:
            if self.features.vocabulary.find(name, len(name)) >= self.features.kept:
                if len(self.marks_by_field) < MOST_FIELDS:
                    self.marks_by_field.setdefault(field, set()).add(name)
        for i in range(self.n_direct_entries):
            if entries[i].kind == NUMBER and entries[i].row >= self.features.kept:
                self.stale_marks += self.marks_by_field.pop(entries[i].field, ())
        return 0

    cdef int forget_marks(self) except -1:
        cdef int32_t row
        for name in sorted(self.stale_marks):
            row = self.features.vocabulary.find(name, len(name))
            if row > BIAS_ROW:
                if self.ages is not None:
                    self.ages.drop(row)
                self.forget(row)
        self.stale_marks.clear()
        return 0

    cdef int forget(self, int32_t row) except -1:
        if self.encoder.integer_keys:
            self.encoder.integer_keys.discard(self.key(row))
        if self.scaler is not None:
            self.scaler.forget(row)
        self.encoder.fields.set_row(row, NO_ROW)
        self.features.forget(row)
        self.has_forgotten = True
        return 0

    cdef Py_ssize_t publish_rows(self) noexcept:
        """Updates `rows` and `blank`, and returns the number of blank rows."""
        self.rows, self.blank = self.features.kept, <int32_t*>self.features.changed_rows.data
        return self.features.n_changed

    cdef bint bind_columns(self, list keys) except -1:
        """Whether `encode_row` can take rows with these columns. Ask again after `blank` rows."""
        cdef Encoder encoder = self.encoder
        cdef Field field
        encoder.reset()
        self.width = len(keys)
        if encoder.vectors or not 0 < self.width <= MAX_ENTRIES:
            return False
        self.column_table.reserve(2 * self.width)
        self.column_rows = <int32_t*>self.column_table.data
        for i, key in enumerate(keys):
            encoder.fields.look_up(encoder.name, encoder.append_key(0, key), PLAIN, &field)
            if field.row == NO_ROW or field.role > NUMERIC:
                return False
            self.column_rows[i], self.column_rows[self.width + i] = field.row, field.hash
        self.features.make_room(self.width + 1)
        return len({self.column_rows[i] for i in range(self.width)}) == self.width

    cdef bint encode_row(self, const double* numbers, Py_ssize_t stride) except -1:
        """As `encode`, for numbers `stride` bytes apart. If False, `encode` must see the row."""
        self.features.begin()
        cdef Entry* entry = self.vector.entries
        cdef int32_t* fields = self.column_rows + self.width
        cdef Py_ssize_t i
        cdef double value
        for i in range(self.width):
            value = (<const double*>(<const char*>numbers + i * stride))[0]
            if in_range(value):
                entry.row, entry.field = self.column_rows[i], fields[i]
                entry.value, entry.kind = value, NUMBER
                entry += 1
            elif not isnan(value):
                return False
        self.vector.features = self.vector.size = entry - self.vector.entries
        self.finish()
        return True

    cdef list encode_names(self, list keys):
        """The row of each key, as an event with that one number would name it. `keep` them."""
        cdef Encoder encoder = self.encoder
        encoder.reset()
        rows = [self.features.row(encoder.name, encoder.append_key(0, key), NUMBER) for key in keys]
        encoder.provisional_integer_keys[:] = [key for key in keys if type(key) is int]
        self.has_unseen, self.n_direct_entries = self.features.vocabulary.size > self.rows, 0
        return rows

    cdef object key(self, Py_ssize_t row):
        """The name of a row, seen or unseen, as users know it."""
        return self.encoder.key(row)

    cdef uint64_t hash_row(self, Py_ssize_t row, uint64_t seed) noexcept:
        """A hash of the name of a row, seen or unseen, which is the same in every model."""
        cdef Py_ssize_t size
        cdef const char* name = self.features.vocabulary.name(row, &size)
        return hash_name(name, size, seed)

    cdef bint is_band(self, Py_ssize_t row) noexcept:
        return self.features.is_band(row)

    cdef bint is_vacant(self, Py_ssize_t row) noexcept:
        """Whether the row's feature was forgotten, and no other has taken its place."""
        return self.features.is_vacant(row)

    def has_field(self, key):
        """Whether the model has a feature from the field with this path, or from one inside it."""
        self.features.begin()
        if any([values.is_within(path, str(key)) for path in self.vector_sizes()]):
            return True
        return self.known_fields.has(self.encoder.path_of(key))

    def band_range(self, name):
        """For a band's name, such as `@3:amount`: its field, and its ends in that field's units.

        An open end is None. The result is None for any other name.
        """
        if type(name) is not str or not name.startswith("@"):
            return None
        self.features.begin()  # drops the provisional rows of the last prediction
        internal = b"\xff" + name.encode(errors="replace")
        if self.features.vocabulary.find(internal, len(internal)) < 0:
            return None
        band, _, field = name[1:].partition(":")
        path = field.encode()
        cdef int32_t row = self.features.vocabulary.find(path, len(path))
        if row < 0:  # a hashed slot
            path = b"\xff" + path
            row = self.features.vocabulary.find(path, len(path))
        ends = None if row < 0 else self.scaler.band_range(row, int(band))
        return None if ends is None else (field, *ends)

    def first_keys(self, Py_ssize_t count):
        """The names of a few features, for a message."""
        rows = [row for row in range(1, min(self.rows, 100 * count)) if not self.is_band(row)]
        return [self.key(row) for row in rows if not self.is_vacant(row)][:count]

    def describe(self, x):
        """The path and the value as given, for each hash in the `field` of the event's entries."""
        given = self.values_by_field(x)
        described = {
            field: (path, found[0] if len(found) == 1 else found)
            for field, (path, found) in given.items()
        }
        leaves = dict(described.values()).items()
        for cross in self.crosses:
            factors = [
                [value for path, value in leaves if values.is_within(path, field.decode())]
                for field in (<Cross>cross).paths
            ]
            described[(<Cross>cross).hash] = (
                " × ".join([field.decode() for field in (<Cross>cross).paths]),
                [found[0] if len(found) == 1 else found for found in factors],
            )
        return described

    def unseen_fields(self, x):
        """The paths of the event's values that come from no field the model knows."""
        given = self.values_by_field(x)
        marked = {path for field, (path, _) in given.items() if self.known_fields.is_marked(field)}
        paths = dict.fromkeys([path for path, _ in given.values() if path not in marked])
        return [path for path in paths if not self.has_field(path)]

    cdef dict values_by_field(self, x):
        """Each field's path and its values as they came, by the field's hash."""
        self.features.begin()
        self.encoder.described_values = given = {}
        try:
            self.read(x)
        finally:
            self.encoder.described_values = None
        return given

    cdef dict vector_sizes(self):
        """The length of each `vector=` field that the model has learned from."""
        cdef VectorField field
        sizes = {field.path: field.learned_size for field in self.encoder.vectors}
        return {path: size for path, size in sizes.items() if size}

    cdef int set_vector_sizes(self, dict sizes) except -1:
        cdef VectorField field
        for field in self.encoder.vectors:
            field.learned_size = sizes.get(field.path, 0)
        return 0

    cdef dict facts(self):
        return {
            "named": self.features.named,
            "hashed": self.features.hashed,
            # Whether every feature ever learned still has a weight of its own.
            "whole": not (self.features.slots or self.has_forgotten),
        }

    cdef dict dump(self):
        """The result holds views of live memory: copy or drop it before the next event."""
        return self.features.dump() | {
            "integer_keys": sorted(self.encoder.integer_keys),
            "scaler": None if self.scaler is None else self.scaler.dump(),
            "marks": None if self.known_fields.marks is None else bytes(self.known_fields.marks),
            "ages": None if self.ages is None else self.ages.dump(),
            "has_forgotten": self.has_forgotten,
            "infers": self.infers,
            "is_legacy": self.is_legacy,
            "mark_features": sorted(
                [name.decode() for names in self.marks_by_field.values() for name in names]
            ),
            "vector_sizes": self.vector_sizes(),
        }

    cdef int restore(self, dict saved) except -1:
        """Takes what `dump` gave, on a new vectorizer. Raises ValueError if it makes no sense."""
        saved = layout.checked(saved)
        if (saved["scaler"] is None) != (self.scaler is None):
            raise ValueError("the scaler does not match the settings")
        self.features.restore(saved)
        self.rows, self.has_unseen = self.features.kept, False
        self.encoder.fields.find_rows()
        self.encoder.integer_keys = set(saved["integer_keys"])
        self.known_fields.restore(saved["marks"])
        self.set_reading(self.infers and saved["infers"], saved["is_legacy"])
        self.set_vector_sizes(saved["vector_sizes"])
        for name in map(str.encode, saved["mark_features"]):
            path = name.rpartition(b"=")[0]
            self.marks_by_field.setdefault(hash_field(path, len(path)), set()).add(name)
        self.has_forgotten = saved["has_forgotten"]
        if self.scaler is not None:
            self.scaler.restore(saved["scaler"])
        if self.ages is not None:
            self.ages.restore(saved["ages"])
        return 0


cdef uint32_t MARKS = 2**15  # bits


@cython.final
cdef class KnownFields:
    """The fields that the model has learned from, read from the features' names on first use.

    A hashed feature has no name to read, so from then on each field also sets a bit in `marks`.
    """

    def __cinit__(self, Features features not None):
        self.features = features

    cdef bint has(self, bytes path) except -1:
        """Whether a feature came from this field, or from one inside it."""
        cdef Py_ssize_t row
        if 0 <= self.features.vocabulary.find(path, len(path)) < self.features.kept:
            return True
        if self.is_marked(hash_field(path, len(path))):
            return True
        if self.paths is None:
            self.paths = Vocabulary()
            for row in range(self.features.kept):
                self.add(row)
        path = path.partition(b"=")[0]  # as far as `add` reads a name
        return self.paths.find(path, len(path)) >= 0

    cdef bint is_marked(self, uint32_t field) except -1:
        cdef uint32_t bit = field % MARKS
        return self.marks is not None and self.marks[bit // 8] & (1 << bit % 8) != 0

    cdef int add(self, int32_t row) except -1:
        """Notes each path that the row's name may begin with: a key can hold any character."""
        cdef Py_ssize_t at, size
        cdef const char* name = self.features.vocabulary.name(row, &size)
        if self.paths is None or is_internal(name, size):
            return 0
        for at in range(size):
            if name[at] in b"=:.[":
                self.paths.add(name, at)
            if name[at] == b"=":
                break
        return 0

    cdef int mark_entries(self) except -1:
        if self.marks is None:
            self.marks = bytearray(MARKS // 8)
        cdef unsigned char* marks = self.marks
        cdef Entry* entries = self.features.vector.entries
        cdef Py_ssize_t i
        cdef uint32_t bit
        for i in range(self.features.vector.features):
            bit = entries[i].field % MARKS
            marks[bit // 8] |= 1 << bit % 8
        return 0

    cdef int restore(self, object marks) except -1:
        if marks is not None and len(marks) != MARKS // 8:
            raise ValueError("the marks of the hashed fields have the wrong size")
        self.paths, self.marks = None, None if marks is None else bytearray(marks)
        return 0
