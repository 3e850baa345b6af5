"""Turns an event, as it comes, into named features."""

cimport cython
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport isinf, isnan
from libc.stdio cimport snprintf
from libc.string cimport memcpy, strlen

from .text cimport MOST_TOKENS, Token, is_space
from .vector cimport CATEGORY, CROSS, NUMBER, TOKEN, in_range
from .vocabulary cimport NO_ROW, hash_field, hash_name

import datetime
import unicodedata

from stream_perceptron._errors import BadEvent
from stream_perceptron._events import times
from stream_perceptron._text import option

from . import values

cdef extern from "Python.h":
    long long PyLong_AsLongLongAndOverflow(PyObject* value, int* overflows)  # an int cannot fail

include "caches.pxi"
include "strings.pxi"
include "embeddings.pxi"
include "from_dict.pxi"
include "from_scan.pxi"

__all__ = ["is_read_as_time"]

cdef Py_ssize_t HASH_ROOM = 20  # bytes, for the hash that ends a name which was cut
cdef tuple WEEKDAYS = (b"Mon", b"Tue", b"Wed", b"Thu", b"Fri", b"Sat", b"Sun")


@cython.final
cdef class Encoder:
    """Builds each feature's name in the buffer `name`, and adds the feature to the vector.

    The names are `amount`, `city=Oslo`, `user.age`, `vector[0]` and `body:word`.
    """

    def __cinit__(self, Features features not None, settings):
        self.features, self.fields = features, FieldCache(features)
        patterns = times.patterns_of(settings.datetime)
        for role, paths in (
            (NUMERIC, settings.numeric),
            (TEXT, settings.text),
            (CATEGORICAL, settings.categorical),
            (DATETIME, patterns),
            (VECTOR, settings.vector),
            (IGNORED, settings.ignore),  # last, so that it overrides the others
        ):
            for path in paths:
                self.fields.declare(self.name, self.append_key(0, path), role)
        self.last_keys, self.last_fields, self.tokenizer = [], Table(sizeof(int32_t)), Tokenizer()
        self.integer_keys, self.provisional_integer_keys, self.provisional_marks = set(), [], []
        self.row_cache, self.forgets = RowCache(), settings.forget_after is not None
        self.patterns = {hash_of(self.path_of(path)): patterns[path] for path in patterns}
        self.vectors = [VectorField(path, hash_of(self.path_of(path))) for path in settings.vector]
        self.spreads_vectors = settings.rule is not None  # `AutoPerceptron` has members for them

    cdef int reset(self) except -1:
        """Drops all that is known of the last event."""
        cdef VectorField vector
        self.features.begin()
        if self.provisional_integer_keys:
            self.provisional_integer_keys.clear()
        if self.provisional_marks:
            self.provisional_marks.clear()
        for vector in self.vectors:
            vector.embedding.size = vector.event_size = 0
        return 0

    cdef int begin(self) except -1:
        self.reset()
        # Rare types and log handlers run Python code, which may call the model or switch threads.
        self.features.is_encoding = True
        return 0

    cdef int end(self) except -1:
        if self.features.queue.size:
            self.features.flush()
        self.features.vector.features = self.features.vector.size
        return 0

    cdef int add(self, Py_ssize_t name_size, Field* field, object value, int depth) except -1:
        cdef int overflows
        if value is None or field.role == IGNORED:
            return 0
        if field.role == VECTOR:
            return self.add_vector(name_size, field, value)
        if self.described_values is not None:
            self.describe(name_size, field, value)
        if type(value) is str:
            return self.add_string(name_size, field, value)
        if isinstance(value, (float, int)):
            if field.role > NUMERIC and type(value) is int:  # the quick way to spell a code
                whole = PyLong_AsLongLongAndOverflow(<PyObject*>value, &overflows)
                if not overflows:
                    return self.add_integer(name_size, field, whole)
            try:
                if field.role > NUMERIC:
                    return self.add_string(name_size, field, values.spell_number(value))
                return self.add_number(name_size, field, value)
            except OverflowError:
                raise BadEvent(f"{self.path(name_size)!r} is beyond ±1e100") from None
        if depth >= MAX_DEPTH:
            raise BadEvent(f"the event is nested more than {<int>MAX_DEPTH} deep", "limit")
        if isinstance(value, (list, tuple)):
            return self.add_items(name_size, field, value, depth)
        if isinstance(value, dict) or values.is_mapping(value):
            return self.add_mapping(name_size, field.role, value, depth)
        simple = values.simplify(value, self.path(name_size))
        if field.role == DATETIME and simple is not None and isinstance(value, datetime.date):
            if self.described_values is not None:
                self.describe(name_size, field, simple)
            return self.add_datetime(name_size, field, value)  # which needs no pattern
        return self.add(name_size, field, simple, depth + 1)

    cdef int add_mapping(self, Py_ssize_t name_size, Role role, object mapping,
                         int depth) except -1:
        cdef Py_ssize_t inner_size
        cdef Field field
        if not self.is_legacy and role <= NUMERIC and "values" in mapping:
            items = values.spark_items(mapping, self.path(name_size))
            if items is not None:
                for position, item in items:
                    self.add_at(name_size, role, position, item, depth)
                return 0
        for key, item in mapping.items():
            self.name[name_size] = b"."
            inner_size = self.append_key(name_size + 1, key)
            self.fields.look_up(self.name, inner_size, role, &field)
            self.add(inner_size, &field, item, depth + 1)
        return 0

    cdef int add_items(self, Py_ssize_t name_size, Field* field, object items, int depth) except -1:
        """Numbers and lists are named by their position, as in `v[0]`. Other items are not."""
        cdef Py_ssize_t position = 0
        for item in items:
            if has_position(item, field.role):
                self.add_at(name_size, field.role, position, item, depth)
            else:
                self.add(name_size, field, item, depth + 1)
            position += 1
        return 0

    cdef int add_at(self, Py_ssize_t name_size, Role role, Py_ssize_t position, object item,
                    int depth) except -1:
        cdef Field item_field
        name_size = self.append_position(name_size, position)
        self.fields.look_up(self.name, name_size, role, &item_field)
        return self.add(name_size, &item_field, item, depth + 1)

    cdef int add_vector(self, Py_ssize_t name_size, Field* field, object value) except -1:
        cdef VectorField vector
        cdef Py_ssize_t i
        for vector in self.vectors:
            if vector.embedding.field == field.hash:
                break
        vector.read(value)
        if self.described_values is not None and vector.event_size:
            self.describe(name_size, field, f"{vector.event_size:,} numbers")
        if self.spreads_vectors:
            for i in range(vector.embedding.size):
                self.features.add(
                    self.name, self.append_position(name_size, i), CROSS, field.hash,
                    vector.embedding.values[i],
                )
        return 0

    cdef int add_number(self, Py_ssize_t name_size, Field* field, double value) except -1:
        if isnan(value):
            return 0
        if not in_range(value):
            message = f"{self.path(name_size)!r} is {value}, which is beyond ±1e100"
            if isinf(value):  # as a CSV cell such as 12e456 is
                message += f"; if it is a code, say {option('categorical', self.path(name_size))}"
            raise BadEvent(message)
        if field.row != NO_ROW:
            return self.features.add_number_at(field.row, field.hash, value)
        return self.features.add(self.name, name_size, NUMBER, field.hash, value)

    cdef int add_integer(self, Py_ssize_t name_size, Field* field, long long value) except -1:
        """Adds a whole number to a field of categories or text."""
        cdef char[24] digits
        cdef int start = 24
        cdef unsigned long long rest = 0 - <unsigned long long>value if value < 0 else value
        while rest or start == 24:
            start -= 1
            digits[start], rest = ord("0") + rest % 10, rest // 10
        if value < 0:
            start -= 1
            digits[start] = b"-"
        return self.add_utf8(name_size, field, digits + start, 24 - start)

    cdef int add_string(self, Py_ssize_t name_size, Field* field, str value) except -1:
        cdef Py_ssize_t length
        cdef const char* data
        try:
            data = PyUnicode_AsUTF8AndSize(value, &length)
        except UnicodeEncodeError:
            value = values.without_surrogates(value, " " if field.role == TEXT else "\ufffd")
            data = PyUnicode_AsUTF8AndSize(value, &length)
        return self.add_utf8(name_size, field, data, length)

    cdef int add_utf8(self, Py_ssize_t name_size, Field* field, const char* value,
                      Py_ssize_t length) except -1:
        """Adds a string: as text, as a missing value, as a number, as a time, or as a category."""
        if field.role == TEXT:
            if not self.is_legacy and mark_of(value, length) == SURE_MARK:
                return 0
            return self.add_text(name_size, field, value, length)
        cdef int32_t row = self.cached_category_row(field, value, length)
        if row:
            return self.features.add_to_row(row, CATEGORY, field.hash, 1)

        while length and is_space(value[0]):
            value, length = value + 1, length - 1
        while length and is_space(value[length - 1]):
            length -= 1
        if not is_ascii(value, length):  # Unicode has more spaces, and two ways to write an ö
            text = value[:length].decode().strip()
            tidy = (text if self.is_legacy else unicodedata.normalize("NFC", text)).encode()
            value, length = tidy, len(tidy)
        if not length or (length == 1 and value[0] == b"?"):
            return 0

        cdef bint holds_numbers = field.role == NUMERIC
        holds_numbers |= field.role == PLAIN and field.row != NO_ROW
        cdef Mark mark = mark_of(value, length)
        if field.role == DATETIME:
            return 0 if mark else self.add_datetime(name_size, field, value[:length].decode())
        if mark and not self.is_legacy:
            if mark == SURE_MARK or holds_numbers:
                return 0
            if field.role == PLAIN:  # not cached, since the row goes if a number follows
                self.name[name_size] = b"="
                name_size = self.append(name_size + 1, value, length)
                self.provisional_marks.append((field.hash, self.name[:name_size]))
                return self.features.add(self.name, name_size, CATEGORY, field.hash, 1)

        if holds_numbers and self.add_written_number(name_size, field, value[:length].decode()):
            return 0
        cdef TimeParts parts
        if self.reads_times and field.role == PLAIN:
            if find_time(value, length, self.is_legacy, &parts):
                return self.add_time_parts(name_size, field, parts)
        return self.add_category(name_size, field, value, length)

    cdef inline int32_t cached_category_row(self, const Field* field, const char* value,
                                            Py_ssize_t length) noexcept:
        """The row of a string that came before as a category of this field, or 0."""
        cdef bint is_category = field.role == PLAIN and field.row == NO_ROW
        if self.features.is_large or not (is_category or field.role == CATEGORICAL):
            return 0
        return self.row_cache.find(key_of(field, value, length))

    cdef int add_category(self, Py_ssize_t name_size, Field* field, const char* value,
                          Py_ssize_t length) except -1:
        self.name[name_size] = b"="
        name_size = self.append(name_size + 1, value, length)
        return self.add_and_cache(name_size, CATEGORY, field.hash, key_of(field, value, length))

    cdef int add_and_cache(self, Py_ssize_t name_size, Kind kind, uint32_t field,
                           CacheKey key) except -1:
        """Adds the category or token in `name`, and caches its row if the row cannot change."""
        cdef Features features = self.features
        if features.is_large or features.slots or self.forgets:
            return features.add(self.name, name_size, kind, field, 1)
        cdef int32_t row = features.row(self.name, name_size, kind)
        if 0 < row < features.kept:
            self.row_cache.put(key, row)
        return features.add_to_row(row, kind, field, 1)

    cdef int add_datetime(self, Py_ssize_t name_size, Field* field, object value) except -1:
        cdef TimeParts parts
        pattern = self.patterns.get(field.hash)
        if pattern is None and type(value) is str:
            text = (<str>value).encode()
            if read_iso(text, len(text), &parts):
                return self.add_time_parts(name_size, field, parts)
        try:
            parts.hour, parts.weekday = times.hour_and_weekday(value, pattern)
        except (ValueError, OverflowError):
            raise BadEvent(times.not_a_time(self.path(name_size), value, pattern)) from None
        return self.add_time_parts(name_size, field, parts)

    cdef int add_time_parts(self, Py_ssize_t name_size, Field* field, TimeParts parts) except -1:
        cdef char[3] hour = [ord("0") + parts.hour // 10, ord("0") + parts.hour % 10, 0]
        if parts.hour >= 0:
            self.add_time_part(name_size, field, b".hour", hour)
        if parts.weekday >= 0:
            self.add_time_part(name_size, field, b".weekday", <bytes>WEEKDAYS[parts.weekday])
        return 0

    cdef int add_time_part(self, Py_ssize_t name_size, Field* field, const char* part,
                           const char* value) except -1:
        """Adds a category of a made-up field inside the given one, such as `at.hour=07`."""
        cdef Field inner
        name_size = self.append(name_size, part, strlen(part))
        self.fields.look_up(self.name, name_size, PLAIN, &inner)
        if inner.role == IGNORED:
            return 0
        if self.described_values is not None:
            self.described_values[inner.hash] = self.described_values[field.hash]
        inner.index = -1  # keeps the part out of the row cache, where it might pass for a token
        return self.add_category(name_size, &inner, value, strlen(value))

    cdef int add_text(self, Py_ssize_t name_size, Field* field, const char* value,
                      Py_ssize_t length) except -1:
        self.name[name_size] = b":"
        self.tokenizer.begin(value, length)
        while self.tokenizer.has_more():
            self.add_tokens(name_size + 1, field, self.tokenizer.split_next())
        return 0

    cdef int add_tokens(self, Py_ssize_t start, Field* field, Py_ssize_t count) except -1:
        cdef const Token* tokens = self.tokenizer.tokens
        cdef CacheKey[MOST_TOKENS] keys
        cdef Py_ssize_t i, name_size
        cdef int32_t row
        for i in range(count):
            keys[i] = padded_key_of(field, tokens[i].text, tokens[i].size)
        if not self.features.is_large:
            self.row_cache.find_all(keys, count)
        for i in range(count):
            row = keys[i].row
            if row:
                self.features.add_to_row(row, TOKEN, field.hash, 1)
            else:
                name_size = self.append(start, tokens[i].text, tokens[i].size)
                self.add_and_cache(name_size, TOKEN, field.hash, keys[i])
        return 0

    cdef bint add_written_number(self, Py_ssize_t name_size, Field* field, str value) except -1:
        """Takes a string in a field of numbers. Returns False if it is a category after all."""
        try:
            number = float(value)
        except ValueError:
            if self.is_legacy and value.lower() in values.LEGACY_MARKS:
                return True
            read = values.read_number if self.is_legacy else values.read_amount
            number = read(value) if field.role == NUMERIC else None
        if number is not None:
            self.add_number(name_size, field, number)
            return True
        self.judge.hear_of_text_among_numbers(self.path(name_size), value)
        return False

    cdef int describe(self, Py_ssize_t name_size, Field* field, object value) except -1:
        if isinstance(value, (float, int)) or type(value) is str:
            _, found = self.described_values.setdefault(field.hash, (self.path(name_size), []))
            found.append(value)
        return 0

    cdef Py_ssize_t append(self, Py_ssize_t at, const char* part, Py_ssize_t size) noexcept:
        """Writes a key, category or token into `name`, and returns the name's new size."""
        if size <= LONGEST_PART:
            memcpy(self.name + at, part, size)
            return at + size
        cdef Py_ssize_t cut = LONGEST_PART - HASH_ROOM
        while part[cut] & 0xC0 == 0x80:  # inside a UTF-8 character
            cut -= 1
        memcpy(self.name + at, part, cut)
        cdef unsigned long long digest = hash_name(part, size, 0)
        return at + cut + snprintf(self.name + at + cut, HASH_ROOM, "~%016llx", digest)

    cdef Py_ssize_t append_key(self, Py_ssize_t at, object key) except -1:
        cdef Py_ssize_t size
        cdef const char* data
        text = key if type(key) is str else str(key)
        try:
            data = PyUnicode_AsUTF8AndSize(text, &size)
        except UnicodeEncodeError:
            return self.append_key(at, values.without_surrogates(text, "\ufffd"))
        return self.append(at, data, size)

    cdef Py_ssize_t append_position(self, Py_ssize_t at, Py_ssize_t position) noexcept:
        cdef Py_ssize_t i, digits = 1, rest = position // 10
        while rest:
            digits, rest = digits + 1, rest // 10
        self.name[at], self.name[at + digits + 1] = b"[", b"]"
        for i in range(digits):
            self.name[at + digits - i] = ord("0") + position % 10
            position //= 10
        return at + digits + 2

    cdef Py_ssize_t start_name(self, Field* field) noexcept:
        """Starts `name` with the path of a cached field."""
        cdef Py_ssize_t size
        cdef const char* path = self.fields.paths.name(field.index, &size)
        memcpy(self.name, path, size)
        return size

    cdef bytes path_of(self, object key):
        """How the names of a top-level field's features begin."""
        return self.name[:self.append_key(0, key)]

    cdef str path(self, Py_ssize_t name_size):
        return self.name[:name_size].decode("utf-8", "replace")

    cdef object key(self, Py_ssize_t row):
        """The feature's name as users know it: an int, if that is how it came."""
        name = self.features.name(row)
        if self.integer_keys and name.removeprefix("-").isdecimal():
            if int(name) in self.integer_keys and str(int(name)) == name:
                return int(name)
        return name


cdef inline bint has_position(item, Role role) except -1:
    if role > NUMERIC or type(item) is dict:
        return False
    if role == NUMERIC or type(item) is float or type(item) is int:
        return True
    return type(item) is not str and values.has_position(item)


cdef uint32_t hash_of(bytes path):
    return hash_field(path, len(path))
