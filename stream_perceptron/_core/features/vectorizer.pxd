cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from stream_perceptron._core.table cimport Table

from .encode cimport Encoder, EventCache
from .scale cimport Scaler
from .vector cimport Embedding, Entry, Vector
from .vocabulary cimport Ages, Features, Vocabulary


@cython.final
cdef class KnownFields:
    # The fields that the model has learned from.
    cdef Features features
    cdef Vocabulary paths
    cdef bytearray marks  # a bit for each field that was learned while features were hashed

    cdef bint has(self, bytes path) except -1
    cdef bint is_marked(self, uint32_t field) except -1
    cdef int add(self, int32_t row) except -1
    cdef int mark_entries(self) except -1
    cdef int restore(self, object marks) except -1


@cython.final
cdef class Witness:
    # Tells the judge of new categories and long lists.
    cdef Features features
    cdef dict by_field, suspects
    cdef bint scales  # whether a number's entry has the value as `given`
    cdef Py_ssize_t n_lists

    cdef int examine(self, object judge, Py_ssize_t entries) except -1
    cdef int add_category(self, object judge, Entry entry) except -1
    cdef int add_number(self, object judge, Entry entry, Py_ssize_t entries) except -1
    cdef int add_repeat(self, Entry entry) except -1


@cython.final
cdef class Vectorizer:
    cdef Vector* vector
    cdef Py_ssize_t rows  # rows from here on are unseen features, which have no weights yet
    cdef bint has_unseen  # whether the vector has such a row
    cdef bint is_short  # whether the budget turned away a feature of the event last kept
    cdef int32_t* blank  # after `keep` or `learn`, the rows that need their starting weights
    cdef int32_t* column_rows  # after `bind_columns`, the row of each column
    cdef int n_embeddings  # the `vector=` fields that have members of their own
    cdef readonly bint is_legacy  # whether values are read as they were up to state format 2
    cdef bint is_verbatim  # whether a row of numbers is its own vector, and `learn` does nothing

    cdef Features features
    cdef Encoder encoder
    cdef EventCache cache
    cdef bint lacks_bands  # whether the vector's bands have yet to be appended
    cdef Scaler scaler
    cdef list crosses
    cdef Ages ages
    cdef KnownFields known_fields
    cdef Witness witness
    cdef dict marks_by_field  # the names of features such as `v=NA`, by their field's hash
    cdef list stale_marks  # those of the fields in which the event last kept had the first number
    cdef Table column_table  # the row of each bound column, and then the hash of each
    cdef Py_ssize_t width  # the number of bound columns
    cdef Py_ssize_t n_direct_entries  # those that came from the event's values, and not a cross
    cdef int64_t forget_after
    cdef bint infers  # whether times and heavy tails are looked for
    cdef bint has_bias, has_forgotten

    cdef int configure(self, settings) except -1
    cdef int set_reading(self, bint infers, bint is_legacy) except -1
    cdef int set_budget(self, Py_ssize_t byte_budget, Py_ssize_t row_bytes) except -1
    cdef Py_ssize_t used_bytes(self) noexcept

    cdef int encode(self, object x) except -1
    cdef const Embedding* embedding(self, int index) noexcept
    cdef void add_bands(self) noexcept
    cdef Py_ssize_t keep(self) except -1
    cdef Py_ssize_t learn(self, double weight) except -1

    cdef bint bind_columns(self, list keys) except -1
    cdef bint encode_row(self, const double* numbers, Py_ssize_t stride) except -1
    cdef list encode_names(self, list keys)

    cdef object key(self, Py_ssize_t row)
    cdef uint64_t hash_row(self, Py_ssize_t row, uint64_t seed) noexcept
    cdef bint is_band(self, Py_ssize_t row) noexcept
    cdef bint is_vacant(self, Py_ssize_t row) noexcept
    cdef dict facts(self)
    cdef dict dump(self)
    cdef int restore(self, dict saved) except -1

    cdef int encode_and_cache(self, object x) except -1
    cdef int encode_unless_cached(self, object x) except -1
    cdef inline int read(self, object x) except -1
    cdef int finish(self) except -1
    cdef dict values_by_field(self, x)
    cdef int note_marks(self) except -1
    cdef int forget_marks(self) except -1
    cdef int forget(self, int32_t row) except -1
    cdef dict vector_sizes(self)
    cdef int set_vector_sizes(self, dict sizes) except -1
    cdef Py_ssize_t publish_rows(self) noexcept
