cimport cython
from cpython.ref cimport PyObject
from libc.stdint cimport int32_t, uint32_t, uint64_t

from stream_perceptron._core.table cimport Table
from stream_perceptron._events.event cimport ScannedEvent

from .text cimport Tokenizer
from .vector cimport Embedding, Kind
from .vocabulary cimport Features, Vocabulary


cdef enum Role:  # in PLAIN and NUMERIC, and in no later one, a number is read as a number
    PLAIN, NUMERIC, TEXT, CATEGORICAL, DATETIME, VECTOR, IGNORED


cdef struct Field:  # what is known of one path in the events
    uint32_t hash  # of the path
    int32_t row  # of the field's number, which is the feature named by the path alone; or NO_ROW
    int32_t index  # in the field cache, or -1 if that is full
    Role role


@cython.final
cdef class FieldCache:
    # Each path's Field, so that a path met before costs one look-up.
    cdef Features features
    cdef Vocabulary paths
    cdef Table table

    cdef int declare(self, const char* path, Py_ssize_t size, Role role) except -1
    cdef int look_up(self, const char* path, Py_ssize_t size, Role inherited, Field* out) except -1
    cdef void find_rows(self) noexcept
    cdef void set_row(self, int32_t named_row, int32_t new_row) noexcept

    cdef inline Field* at(self, Py_ssize_t index) noexcept:
        return <Field*>self.table.data + index


cdef enum:
    CACHE_BITS = 14
    LONGEST_KEY = 24


cdef struct CacheKey:  # a category or token of up to LONGEST_KEY bytes, and its field
    uint64_t first, middle, last  # the text's bytes, eight in each
    uint32_t tag  # the field, its role and the text's size; 0 if the text cannot be cached
    int32_t row  # the feature's row, once the key is in the cache or has been found


@cython.final
cdef class RowCache:
    # A two-way associative cache from CacheKey to row: `way`, 0 or 1, picks one of a key's slots.
    cdef Table table
    cdef CacheKey* slots  # NULL until the first `put`

    cdef int put(self, CacheKey key, int32_t row) except -1
    cdef inline CacheKey* slot(self, CacheKey key, int way) noexcept
    cdef inline int32_t find_at(self, CacheKey key, int way) noexcept
    cdef inline int32_t find(self, CacheKey key) noexcept
    cdef inline void find_all(self, CacheKey* keys, Py_ssize_t count) noexcept


cdef enum:
    MOST_CACHED_FIELDS = 512


cdef struct Item:  # of a dict
    PyObject* key
    PyObject* value


@cython.final
cdef class EventCache:
    # The items of the dict last predicted, so that learning it next needs no second encoding.
    cdef Item[MOST_CACHED_FIELDS] items
    cdef Py_ssize_t size
    cdef uint64_t version  # of the dict, where Python has such a thing

    cdef bint take(self, dict x) noexcept
    cdef void release(self) noexcept
    cdef bint is_same(self, dict x) noexcept


cdef struct TimeParts:
    int weekday  # Monday is 0; -1 for a time without a date
    int hour  # -1 for a date without a time


@cython.final
cdef class VectorField:
    # One field that `vector=` names.
    cdef str path
    cdef Table numbers, unit  # room for the value as doubles, and for the unit vector as floats
    cdef Embedding embedding  # that of the event at hand
    cdef int event_size, learned_size  # in the event at hand, and in the first one learned; or 0

    cdef int read(self, object value) except -1


cdef enum:
    MAX_DEPTH = 32
    LONGEST_PART = 128  # a longer key, category or token is cut, and ends in a hash of the whole


@cython.final
cdef class Encoder:
    # Each add_* method gets `name_size`: how many bytes of `name` hold the field's path so far.
    # A string comes as `value` and its `length` in bytes.
    cdef Features features
    cdef FieldCache fields
    cdef RowCache row_cache
    cdef bint reads_times  # whether a string that spells a time is read as one unasked
    cdef bint forgets  # whether rows may lose their names, and so must not be cached
    cdef bint is_legacy  # see Vectorizer
    cdef dict patterns  # of the `datetime=` fields, by the field's hash
    cdef list vectors  # a VectorField for each `vector=` field
    cdef bint spreads_vectors  # whether their components become entries
    cdef list last_keys  # of the last event, by position
    cdef Table last_fields  # the index in `fields` of each of those keys
    cdef Tokenizer tokenizer
    cdef set integer_keys  # keys that came as an int, and are shown as one
    cdef list provisional_integer_keys  # those of the event at hand, until it is learned
    cdef list provisional_marks  # the event's categories, such as NA, that may mean "missing"
    cdef object judge  # hears of text in a field of numbers
    cdef dict described_values  # while an event is described: (path, values) by field hash
    cdef char[(MAX_DEPTH + 4) * (LONGEST_PART + 24)] name

    cdef int reset(self) except -1
    cdef int begin(self) except -1
    cdef int end(self) except -1
    cdef int add(self, Py_ssize_t name_size, Field* field, object value, int depth) except -1
    cdef int add_mapping(self, Py_ssize_t name_size, Role role, object mapping, int depth) except -1
    cdef int add_items(self, Py_ssize_t name_size, Field* field, object items, int depth) except -1
    cdef int add_at(self, Py_ssize_t name_size, Role role, Py_ssize_t position, object item,
                    int depth) except -1
    cdef int add_vector(self, Py_ssize_t name_size, Field* field, object value) except -1
    cdef int add_number(self, Py_ssize_t name_size, Field* field, double value) except -1
    cdef int add_integer(self, Py_ssize_t name_size, Field* field, long long value) except -1
    cdef int add_string(self, Py_ssize_t name_size, Field* field, str value) except -1
    cdef int add_utf8(self, Py_ssize_t name_size, Field* field, const char* value,
                      Py_ssize_t length) except -1
    cdef int add_text(self, Py_ssize_t name_size, Field* field, const char* value,
                      Py_ssize_t length) except -1
    cdef int add_category(self, Py_ssize_t name_size, Field* field, const char* value,
                          Py_ssize_t length) except -1
    cdef int add_and_cache(self, Py_ssize_t name_size, Kind kind, uint32_t field,
                           CacheKey key) except -1
    cdef int add_datetime(self, Py_ssize_t name_size, Field* field, object value) except -1
    cdef int add_time_parts(self, Py_ssize_t name_size, Field* field, TimeParts parts) except -1
    cdef int add_time_part(self, Py_ssize_t name_size, Field* field, const char* part,
                           const char* value) except -1
    cdef int add_tokens(self, Py_ssize_t start, Field* field, Py_ssize_t count) except -1
    cdef bint add_written_number(self, Py_ssize_t name_size, Field* field, str value) except -1
    cdef int describe(self, Py_ssize_t name_size, Field* field, object value) except -1

    cdef Py_ssize_t append(self, Py_ssize_t at, const char* part, Py_ssize_t size) noexcept
    cdef Py_ssize_t append_key(self, Py_ssize_t at, object key) except -1
    cdef Py_ssize_t append_position(self, Py_ssize_t at, Py_ssize_t position) noexcept
    cdef Py_ssize_t start_name(self, Field* field) noexcept
    cdef bytes path_of(self, object key)
    cdef str path(self, Py_ssize_t name_size)
    cdef object key(self, Py_ssize_t row)

    cdef inline int32_t cached_category_row(self, const Field* field, const char* value,
                                            Py_ssize_t length) noexcept


cdef int encode_dict(Encoder encoder, object x) except -1
cdef int encode_cached(Encoder encoder, EventCache event) except -1
cdef int encode_scanned(Encoder encoder, ScannedEvent event) except -1
