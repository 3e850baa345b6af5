"""All that a model needs between an event and its scaled vector."""

cimport cython
from libc.math cimport isnan

from .encoder cimport in_range
from .features cimport MAX_ENTRIES
from .vector cimport BIAS, BIAS_ROW, NUMBER, Entry
from .vocabulary cimport hash_name


@cython.final
cdef class Vectorizer:
    """To predict, `encode`. To learn, go on with `keep`, move the weights, and end with `learn`.

    `encode` alone leaves no trace. At the start there is one row, the bias's.
    """

    def __cinit__(self, settings, bint with_bands):
        self.features = Features(settings.max_features)
        self.vector, self.rows = &self.features.event, self.features.kept
        self.scaler = Scaler(self.features, with_bands) if settings.scale else None
        self.has_bias = settings.fit_bias
        self.is_verbatim = self.scaler is None
        self.blank_table, self.column_table = Table(sizeof(int32_t)), Table(sizeof(int32_t))
        self.encoder = Encoder(self.features, settings.text, settings.categorical, settings.ignore)

    cdef int configure(self, settings) except -1:
        """Takes new settings, and keeps what was learned."""
        cdef Encoder old = self.encoder
        self.encoder = Encoder(self.features, settings.text, settings.categorical, settings.ignore)
        self.encoder.integer_keys = old.integer_keys
        self.features.limit = settings.max_features
        return 0

    cdef int set_budget(self, Py_ssize_t budget, Py_ssize_t row_bytes) except -1:
        """Keeps `used_bytes` within `budget`, where each row costs the model `row_bytes`."""
        self.features.budget, self.features.row_bytes = budget, row_bytes
        return 0

    cdef Py_ssize_t used_bytes(self) noexcept:
        """What the rows cost, here and in the model. It is the same on every machine."""
        return self.features.used_bytes(self.rows)

    cdef int encode(self, object x) except -1:
        """Makes the event the vector, without its bands."""
        self.encoder.encode(x)
        return self.finish()

    cdef int finish(self) except -1:
        cdef Vector* vector = self.vector
        self.has_unseen = self.features.vocabulary.size > self.rows
        if self.has_bias:
            if vector.size >= self.features.entries.capacity:
                self.features.make_room(1)
            vector.entries[vector.size] = Entry(BIAS_ROW, 0, 1, BIAS, False)
            vector.size += 1
        vector.linear = vector.size
        if self.scaler is not None:
            self.scaler.transform()
        return 0

    cdef void add_bands(self) noexcept:
        """Appends the bands, if there are any. A second call changes nothing."""
        if self.scaler is not None and self.scaler.with_bands:
            self.scaler.add_bands()

    cdef Py_ssize_t keep(self) except -1:
        """Gives the unseen features rows for good. Returns the number of `blank` rows."""
        if not self.has_unseen:
            return 0
        self.has_unseen = False
        return self.open_rows()

    cdef Py_ssize_t learn(self, double weight) except -1:
        """Takes in the event last kept. Returns the number of `blank` rows."""
        if self.scaler is not None and weight:
            self.scaler.learn()
        return self.open_rows() if self.features.vocabulary.size > self.rows else 0

    cdef Py_ssize_t open_rows(self) except -1:
        cdef Py_ssize_t i, count = self.features.vocabulary.size - self.rows
        self.blank_table.reserve(count)
        self.blank = <int32_t*>self.blank_table.data
        for i in range(count):
            self.blank[i] = self.rows + i
        self.rows += count
        self.encoder.keep()
        return count

    cdef bint bind_columns(self, list keys) except -1:
        """Whether `encode_row` can take rows with these columns. Ask again after `blank` rows."""
        self.features.begin()
        found = [self.encoder.number_row(key) for key in keys]
        self.width = len(keys)
        if -1 in found or len(set(found)) != self.width or not 0 < self.width <= MAX_ENTRIES:
            return False
        self.column_table.reserve(2 * self.width)
        self.column_rows = <int32_t*>self.column_table.data
        for i, row in enumerate(found):
            self.column_rows[i] = row
            self.column_rows[self.width + i] = <int32_t>self.hash_row(row, 0)
        self.features.make_room(self.width + 1)
        return True

    cdef bint encode_row(self, const double* values, Py_ssize_t stride) except -1:
        """As `encode`, for numbers `stride` bytes apart. If False, `encode` must see the row."""
        if self.features.vocabulary.size > self.rows:
            self.features.begin()
        cdef Entry* entry = self.vector.entries
        cdef int32_t* fields = self.column_rows + self.width
        cdef Py_ssize_t i
        cdef double value
        for i in range(self.width):
            value = (<const double*>(<const char*>values + i * stride))[0]
            if in_range(value):
                entry[0] = Entry(self.column_rows[i], fields[i], value, NUMBER, True)
                entry += 1
            elif not isnan(value):
                return False
        self.vector.features = self.vector.size = entry - self.vector.entries
        self.finish()
        return True

    cdef list encode_names(self, list keys):
        """The row of each key, as an event with that one number would name it. `keep` them."""
        cdef Encoder encoder = self.encoder
        self.features.begin()
        rows = [self.features.row(encoder.name, encoder.append_key(0, key)) for key in keys]
        encoder.integer_keys.update([key for key in keys if type(key) is int])
        self.has_unseen = self.features.vocabulary.size > self.rows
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
        return False

    cdef dict facts(self):
        features = self.features
        return {"named": features.named, "hashed": features.hashed, "full": features.is_full}

    cdef dict dump(self):
        """It holds views: copy or drop it before the next event."""
        self.features.begin()
        return {
            "names": self.features.vocabulary.dump(),
            "integer_keys": sorted(self.encoder.integer_keys),
            "scaler": None if self.scaler is None else self.scaler.dump(),
        }

    cdef int restore(self, dict saved) except -1:
        self.features.restore(saved["names"])
        self.rows, self.has_unseen = self.features.kept, False
        self.encoder.cached_keys.clear()
        self.encoder.integer_keys = set(saved["integer_keys"])
        if self.scaler is not None:
            self.scaler.restore(saved["scaler"])
        return 0
