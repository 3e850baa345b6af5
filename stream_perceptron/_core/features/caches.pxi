# The encoder's caches: of fields, of rows, and of the last event. None of them changes a result.

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.string cimport memcpy, memset

from stream_perceptron._core.table cimport first_cache_line, prefetch

from .vocabulary cimport NO_ROW, hash_field

cdef Py_ssize_t MOST_CACHED_PATHS = 2**13, MOST_CACHED_BYTES = 2**20


@cython.final
cdef class FieldCache:
    """The role and the row of each field, by path. It is also where declared roles are kept."""

    def __cinit__(self, Features features not None):
        self.features, self.paths, self.table = features, Vocabulary(), Table(sizeof(Field))

    cdef int declare(self, const char* path, Py_ssize_t size, Role role) except -1:
        """Gives a field its role, in place of any earlier one."""
        self.table.reserve(self.paths.size + 1)
        cdef int32_t index = self.paths.add(path, size)
        cdef int32_t row = self.features.vocabulary.find(path, size)
        if row >= self.features.kept:
            row = NO_ROW
        self.at(index)[0] = Field(hash_field(path, size), row, index, role)
        return 0

    cdef int look_up(self, const char* path, Py_ssize_t size, Role inherited, Field* out) except -1:
        """Writes the path's Field to `out`. Without a role of its own, it has `inherited`."""
        cdef uint32_t hash = self.paths.hash(path, size)
        cdef int32_t row, index = self.paths.cell(path, size, hash).row - 1
        if index >= 0:
            out[0] = self.at(index)[0]
        elif self.paths.size < MOST_CACHED_PATHS and self.paths.text_size < MOST_CACHED_BYTES:
            self.declare(path, size, PLAIN)
            out[0] = self.at(self.paths.size - 1)[0]
        else:
            row = self.features.vocabulary.cell(path, size, hash).row - 1
            row = row if row < self.features.kept else NO_ROW
            out[0] = Field(hash_field(path, size), row, -1, PLAIN)
        if out.role == PLAIN:
            out.role = inherited
        return 0

    cdef void find_rows(self) noexcept:
        """To be called when the features have been replaced."""
        cdef Py_ssize_t index, size
        cdef const char* path
        for index in range(self.paths.size):
            path = self.paths.name(index, &size)
            self.at(index).row = self.features.vocabulary.find(path, size)

    cdef void set_row(self, int32_t named_row, int32_t new_row) noexcept:
        """Sets the row of the field that is named as `named_row` is, if that field is cached."""
        cdef Py_ssize_t size
        cdef const char* name = self.features.vocabulary.name(named_row, &size)
        cdef int32_t index = self.paths.find(name, size)
        if index >= 0:
            self.at(index).row = new_row


cdef inline uint64_t eight_bytes(const char* text, Py_ssize_t at, Py_ssize_t size) noexcept nogil:
    """Reads from a text of 4 bytes or more. Past the text's end, its last four bytes repeat."""
    cdef uint32_t one, other
    memcpy(&one, text + min(at, size - 4), 4)
    memcpy(&other, text + min(at + 4, size - 4), 4)
    return <uint64_t>one << 32 | other


cdef inline uint32_t tag_of(const Field* field, Py_ssize_t size) noexcept nogil:
    return <uint32_t>field.index << 8 | <uint32_t>field.role << 5 | size


cdef inline CacheKey key_of(const Field* field, const char* text, Py_ssize_t size) noexcept nogil:
    """Overlapping reads cover any size without a loop, whose end would be mispredicted."""
    cdef const unsigned char* codes = <const unsigned char*>text
    cdef uint32_t tag = tag_of(field, size)
    if not 0 < size <= LONGEST_KEY or field.index < 0:
        return CacheKey(0, 0, 0, 0, 0)
    if size < 4:
        return CacheKey(codes[0] | codes[size >> 1] << 8 | codes[size - 1] << 16, 0, 0, tag, 0)
    return CacheKey(
        eight_bytes(text, 0, size), eight_bytes(text, 8, size), eight_bytes(text, 16, size), tag, 0
    )


cdef char[2 * LONGEST_KEY] ONES_THEN_ZEROS
memset(ONES_THEN_ZEROS, 0xFF, LONGEST_KEY)


cdef inline CacheKey padded_key_of(const Field* field, const char* text,
                                   Py_ssize_t size) noexcept nogil:
    """As `key_of`, with no branch on the size. LONGEST_KEY bytes of `text` must be readable."""
    cdef uint64_t[3] words, masks
    if size > LONGEST_KEY or field.index < 0:
        return CacheKey(0, 0, 0, 0, 0)
    memcpy(words, text, LONGEST_KEY)
    memcpy(masks, &ONES_THEN_ZEROS[LONGEST_KEY - size], LONGEST_KEY)
    return CacheKey(
        words[0] & masks[0], words[1] & masks[1], words[2] & masks[2], tag_of(field, size), 0
    )


@cython.final
cdef class RowCache:
    """The rows of recent categories and tokens, so that their names need not be built again.

    The cache is two-way associative, and a new key may evict an old one.
    """

    cdef int put(self, CacheKey key, int32_t row) except -1:
        """Nothing is ever invalidated, so the row must keep its name for good."""
        if not key.tag:
            return 0
        if self.slots == NULL:
            self.table = Table(sizeof(CacheKey))
            self.table.reserve((1 << CACHE_BITS) + 2)
            self.slots = <CacheKey*>first_cache_line(self.table)
        key.row = row
        cdef bint goes_beside = self.slot(key, 0).tag and not self.slot(key, 1).tag
        self.slot(key, goes_beside)[0] = key
        return 0

    cdef inline CacheKey* slot(self, CacheKey key, int way) noexcept:
        cdef uint64_t bits = (key.first + key.tag) * 0x9E3779B97F4A7C15ULL
        bits = (bits ^ bits >> 32 ^ (key.middle + 3 * key.last)) * 0xD6E8FEB86659FD93ULL
        return self.slots + (bits >> (64 - CACHE_BITS) ^ way)

    cdef inline int32_t find_at(self, CacheKey key, int way) noexcept:
        if self.slots == NULL:
            return 0
        cdef CacheKey* cached = self.slot(key, way)
        cdef uint64_t differences = (cached.first ^ key.first) | (cached.middle ^ key.middle)
        differences |= (cached.last ^ key.last) | (cached.tag ^ key.tag)
        return cached.row * (differences == 0)

    cdef inline int32_t find(self, CacheKey key) noexcept:
        """The key's row, or 0 on a miss: row 0 is the bias, which is never cached."""
        return self.find_at(key, 0) or self.find_at(key, 1)

    cdef inline void find_all(self, CacheKey* keys, Py_ssize_t count) noexcept:
        """Sets each key's row. No branch depends on a result, so the memory reads overlap."""
        cdef Py_ssize_t i
        for i in range(count):
            keys[i].row = self.find_at(keys[i], 0) | self.find_at(keys[i], 1)


cdef extern from "Python.h":
    ctypedef struct PyASCIIObject:
        pass


cdef inline const char* ascii_text(PyObject* text) noexcept:
    """Where a compact ASCII string has its characters."""
    return <const char*>text + sizeof(PyASCIIObject)


cdef extern from *:
    """
    #if PY_VERSION_HEX < 0x030C0000
    #define version_of(x) (((PyDictObject*)(x))->ma_version_tag)
    #else
    #define version_of(x) 0
    #endif
    """
    # A number that is new for every dict and every change (PEP 509); always 0 from Python 3.12.
    uint64_t version_of(dict x) noexcept


cdef inline bint is_immutable(PyObject* item) noexcept:
    if type(<object>item) is float or type(<object>item) is str or type(<object>item) is int:
        return True
    return <object>item is None or <object>item is True or <object>item is False


@cython.final
cdef class EventCache:
    """The event last predicted, so that `learn_one` need not encode it a second time.

    Only immutable keys and values are cached, so identical objects mean an equal event.
    """

    def __dealloc__(self):
        self.release()

    cdef bint take(self, dict x) noexcept:
        """Caches the event if it is flat and of plain types, and returns whether it did."""
        cdef Py_ssize_t i, cursor = 0, size = len(x)
        cdef Item* items = self.items
        self.release()
        if size > MOST_CACHED_FIELDS:
            return False
        for i in range(size):
            PyDict_Next(x, &cursor, &items[i].key, &items[i].value)
            prefetch(items[i].key)
            prefetch(ascii_text(items[i].key))  # often in the next cache line
            prefetch(items[i].value)
        for i in range(size):
            if type(<object>items[i].key) is not str or not is_immutable(items[i].value):
                return False
        for i in range(size):
            Py_INCREF(<object>items[i].key)
            Py_INCREF(<object>items[i].value)
        self.size, self.version = size, version_of(x)
        return True

    cdef void release(self) noexcept:
        cdef Py_ssize_t i
        for i in range(self.size):
            Py_DECREF(<object>self.items[i].key)
            Py_DECREF(<object>self.items[i].value)
        self.size = self.version = 0

    cdef bint is_same(self, dict x) noexcept:
        cdef Py_ssize_t i, cursor = 0
        cdef PyObject* key
        cdef PyObject* value
        if self.version and version_of(x) == self.version:
            return True
        if len(x) != self.size:
            return False
        for i in range(self.size):
            PyDict_Next(x, &cursor, &key, &value)
            if key != self.items[i].key or value != self.items[i].value:
                return False
        return True
