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

cdef tuple WEEKDAYS = (b"Mon", b"Tue", b"Wed", b"Thu", b"Fri", b"Sat", b"Sun")


@cython.final
cdef class Encoder:
    """Builds each feature's name in the buffer `name`, of which `size` bytes are in use.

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
        self.integer_keys, self.fresh_integer_keys, self.fresh_marks = set(), [], []
        self.row_cache, self.forgets = RowCache(), settings.forget_after is not None
        self.patterns = {hash_of(self.path_of(path)): patterns[path] for path in patterns}
        self.vectors = [VectorField(path, hash_of(self.path_of(path))) for path in settings.vector]
        self.spreads_vectors = settings.linear

    cdef int reset(self) except -1:
        """Drops all that is known of the last event."""
        cdef VectorField vector
        self.features.begin()
        if self.fresh_integer_keys:
            self.fresh_integer_keys.clear()
        if self.fresh_marks:
            self.fresh_marks.clear()
        for vector in self.vectors:
            vector.embedding.size = vector.given_size = 0
        return 0

    cdef int begin(self) except -1:
        self.reset()
        # Rare types and log handlers run Python code, which may call the model or switch threads.
        self.features.encoding = True
        return 0

    cdef int end(self) except -1:
        if self.features.queue.size:
            self.features.flush()
        self.features.vector.features = self.features.vector.size
        return 0

    cdef int add(self, Py_ssize_t size, Field* field, object value, int depth) except -1:
        cdef int overflows
        if value is None or field.role == IGNORED:
            return 0
        if field.role == VECTOR:
            return self.add_vector(size, field, value)
        if self.given is not None:
            self.describe(size, field, value)
        if type(value) is str:
            return self.add_string(size, field, value)
        if isinstance(value, (float, int)):
            if field.role > NUMERIC and type(value) is int:
                whole = PyLong_AsLongLongAndOverflow(<PyObject*>value, &overflows)
                if not overflows:
                    return self.add_code(size, field, whole)
            try:
                if field.role > NUMERIC:
                    return self.add_string(size, field, values.spell_number(value))
                return self.add_number(size, field, value)
            except OverflowError:
                raise BadEvent(f"{self.path(size)!r} is beyond ±1e100") from None
        if depth >= MAX_DEPTH:
            raise BadEvent(f"the event is nested more than {<int>MAX_DEPTH} deep", "limit")
        if isinstance(value, (list, tuple)):
            return self.add_items(size, field, value, depth)
        if isinstance(value, dict) or values.is_mapping(value):
            return self.add_mapping(size, field.role, value, depth)
        simple = values.simplify(value, self.path(size))
        if field.role == DATETIME and simple is not None and isinstance(value, datetime.date):
            if self.given is not None:
                self.describe(size, field, simple)
            return self.add_datetime(size, field, value)  # which needs no pattern
        return self.add(size, field, simple, depth + 1)

    cdef int add_mapping(self, Py_ssize_t size, Role role, object mapping, int depth) except -1:
        cdef Py_ssize_t inner
        cdef Field field
        if not self.is_legacy and role <= NUMERIC and "values" in mapping:
            items = values.spark_items(mapping, self.path(size))
            if items is not None:
                for position, item in items:
                    self.add_at(size, role, position, item, depth)
                return 0
        for key, item in mapping.items():
            self.name[size] = b"."
            inner = self.append_key(size + 1, key)
            self.fields.look_up(self.name, inner, role, &field)
            self.add(inner, &field, item, depth + 1)
        return 0

    cdef int add_items(self, Py_ssize_t size, Field* field, object items, int depth) except -1:
        """Numbers and lists are named by their position, as in `v[0]`. Other items are not."""
        cdef Py_ssize_t position = 0
        for item in items:
            if has_position(item, field.role):
                self.add_at(size, field.role, position, item, depth)
            else:
                self.add(size, field, item, depth + 1)
            position += 1
        return 0

    cdef int add_at(self, Py_ssize_t size, Role role, Py_ssize_t position, object item,
                    int depth) except -1:
        cdef Field placed
        size = self.append_position(size, position)
        self.fields.look_up(self.name, size, role, &placed)
        return self.add(size, &placed, item, depth + 1)

    cdef int add_vector(self, Py_ssize_t size, Field* field, object value) except -1:
        cdef VectorField vector
        cdef Py_ssize_t i
        for vector in self.vectors:
            if vector.embedding.field == field.hash:
                break
        vector.read(value)
        if self.given is not None and vector.given_size:
            self.describe(size, field, f"{vector.given_size:,} numbers")
        if self.spreads_vectors:
            for i in range(vector.embedding.size):
                self.features.add(
                    self.name, self.append_position(size, i), CROSS, field.hash,
                    vector.embedding.values[i],
                )
        return 0

    cdef int add_number(self, Py_ssize_t size, Field* field, double value) except -1:
        if isnan(value):
            return 0
        if not in_range(value):
            message = f"{self.path(size)!r} is {value}, which is beyond ±1e100"
            if isinf(value):  # as a CSV cell such as 12e456 is
                message += f"; if it is a code, say {option('categorical', self.path(size))}"
            raise BadEvent(message)
        if field.row != NO_ROW:
            return self.features.add_known(field.row, field.hash, value)
        return self.features.add(self.name, size, NUMBER, field.hash, value)

    cdef int add_code(self, Py_ssize_t size, Field* field, long long value) except -1:
        """Adds a whole number to a field of categories or text."""
        cdef char[24] digits
        cdef int start = 24
        cdef unsigned long long rest = 0 - <unsigned long long>value if value < 0 else value
        while rest or start == 24:
            start -= 1
            digits[start], rest = 48 + rest % 10, rest // 10
        if value < 0:
            start -= 1
            digits[start] = b"-"
        return self.add_utf8(size, field, digits + start, 24 - start)

    cdef int add_string(self, Py_ssize_t size, Field* field, str value) except -1:
        cdef Py_ssize_t length
        cdef const char* data
        try:
            data = PyUnicode_AsUTF8AndSize(value, &length)
        except UnicodeEncodeError:
            value = values.without_surrogates(value, " " if field.role == TEXT else "\ufffd")
            data = PyUnicode_AsUTF8AndSize(value, &length)
        return self.add_utf8(size, field, data, length)

    cdef int add_utf8(self, Py_ssize_t size, Field* field, const char* value,
                      Py_ssize_t length) except -1:
        """Adds a string: as text, as a missing value, as a number, as a time, or as a category."""
        if field.role == TEXT:
            if not self.is_legacy and mark_of(value, length) == SURE_MARK:
                return 0
            return self.add_text(size, field, value, length)
        cdef int32_t row = self.known_category(field, value, length)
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
            return 0 if mark else self.add_datetime(size, field, value[:length].decode())
        if mark and not self.is_legacy:
            if mark == SURE_MARK or holds_numbers:
                return 0
            if field.role == PLAIN:  # not cached, since the row goes if a number follows
                self.name[size] = b"="
                size = self.append(size + 1, value, length)
                self.fresh_marks.append((field.hash, self.name[:size]))
                return self.features.add(self.name, size, CATEGORY, field.hash, 1)

        if holds_numbers and self.add_written_number(size, field, value[:length].decode()):
            return 0
        cdef Moment moment
        if self.reads_times and field.role == PLAIN:
            if find_moment(value, length, self.is_legacy, &moment):
                return self.add_moment(size, field, moment)
        return self.add_category(size, field, value, length)

    cdef inline int32_t known_category(self, const Field* field, const char* value,
                                       Py_ssize_t length) noexcept:
        """The row of a string that came before as a category of this field, or 0."""
        cdef bint is_category = field.role == PLAIN and field.row == NO_ROW
        if self.features.is_large or not (is_category or field.role == CATEGORICAL):
            return 0
        return self.row_cache.find(key_of(field, value, length))

    cdef int add_category(self, Py_ssize_t size, Field* field, const char* value,
                          Py_ssize_t length) except -1:
        self.name[size] = b"="
        size = self.append(size + 1, value, length)
        return self.add_and_cache(size, CATEGORY, field.hash, key_of(field, value, length))

    cdef int add_and_cache(self, Py_ssize_t size, Kind kind, uint32_t field,
                           CacheKey key) except -1:
        """Adds the category or token in `name`, and caches its row if the row cannot change."""
        cdef Features features = self.features
        if features.is_large or features.slots or self.forgets:
            return features.add(self.name, size, kind, field, 1)
        cdef int32_t row = features.row(self.name, size, kind)
        if 0 < row < features.kept:
            self.row_cache.put(key, row)
        return features.add_to_row(row, kind, field, 1)

    cdef int add_datetime(self, Py_ssize_t size, Field* field, object value) except -1:
        cdef Moment moment
        pattern = self.patterns.get(field.hash)
        if pattern is None and type(value) is str:
            text = (<str>value).encode()
            if read_iso(text, len(text), &moment):
                return self.add_moment(size, field, moment)
        try:
            moment.hour, moment.weekday = times.hour_and_weekday(value, pattern)
        except (ValueError, OverflowError):
            raise BadEvent(times.not_a_time(self.path(size), value, pattern)) from None
        return self.add_moment(size, field, moment)

    cdef int add_moment(self, Py_ssize_t size, Field* field, Moment moment) except -1:
        cdef char[3] hour = [48 + moment.hour // 10, 48 + moment.hour % 10, 0]
        if moment.hour >= 0:
            self.add_part(size, field, b".hour", hour)
        if moment.weekday >= 0:
            self.add_part(size, field, b".weekday", <bytes>WEEKDAYS[moment.weekday])
        return 0

    cdef int add_part(self, Py_ssize_t size, Field* field, const char* part,
                      const char* value) except -1:
        """Adds a category of a made-up field inside the given one, such as `at.hour=07`."""
        cdef Field inner
        size = self.append(size, part, strlen(part))
        self.fields.look_up(self.name, size, PLAIN, &inner)
        if inner.role == IGNORED:
            return 0
        if self.given is not None:
            self.given[inner.hash] = self.given[field.hash]
        inner.index = -1  # keeps the part out of the row cache, where it might pass for a token
        return self.add_category(size, &inner, value, strlen(value))

    cdef int add_text(self, Py_ssize_t size, Field* field, const char* value,
                      Py_ssize_t length) except -1:
        self.name[size] = b":"
        self.tokenizer.begin(value, length)
        while self.tokenizer.has_more():
            self.add_tokens(size + 1, field, self.tokenizer.split_next())
        return 0

    cdef int add_tokens(self, Py_ssize_t start, Field* field, Py_ssize_t count) except -1:
        cdef const Token* tokens = self.tokenizer.tokens
        cdef CacheKey[MOST_TOKENS] keys
        cdef Py_ssize_t i, size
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
                size = self.append(start, tokens[i].text, tokens[i].size)
                self.add_and_cache(size, TOKEN, field.hash, keys[i])
        return 0

    cdef bint add_written_number(self, Py_ssize_t size, Field* field, str value) except -1:
        """Takes a string in a field of numbers. Returns False if it is a category after all."""
        try:
            number = float(value)
        except ValueError:
            if self.is_legacy and value.lower() in values.LEGACY_MARKS:
                return True
            read = values.read_number if self.is_legacy else values.read_amount
            number = read(value) if field.role == NUMERIC else None
        if number is not None:
            self.add_number(size, field, number)
            return True
        self.judge.hear_of_text_among_numbers(self.path(size), value)
        return False

    cdef int describe(self, Py_ssize_t size, Field* field, object value) except -1:
        if isinstance(value, (float, int)) or type(value) is str:
            self.given.setdefault(field.hash, (self.path(size), []))[1].append(value)
        return 0

    cdef Py_ssize_t append(self, Py_ssize_t at, const char* part, Py_ssize_t size) noexcept:
        """Writes a key, category or token into `name`, and returns the name's new size."""
        if size <= LONGEST_PART:
            memcpy(self.name + at, part, size)
            return at + size
        cdef Py_ssize_t cut = LONGEST_PART - 20
        while part[cut] & 0xC0 == 0x80:  # inside a UTF-8 character
            cut -= 1
        memcpy(self.name + at, part, cut)
        cdef unsigned long long digest = hash_name(part, size, 0)
        return at + cut + snprintf(self.name + at + cut, 20, "~%016llx", digest)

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
            self.name[at + digits - i] = 48 + position % 10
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

    cdef str path(self, Py_ssize_t size):
        return self.name[:size].decode("utf-8", "replace")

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
