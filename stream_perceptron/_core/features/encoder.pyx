"""Turns an event, as it comes, into named features."""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.ref cimport PyObject
from cpython.sequence cimport PySequence_Fast_ITEMS
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.math cimport NAN, isnan
from libc.stdio cimport snprintf
from libc.string cimport memcpy

from .row cimport Row
from .tokens cimport split_tokens
from .vector cimport CATEGORY, NUMBER, TOKEN
from .vocabulary cimport hash_name

import datetime
import decimal
import enum
import logging
import numbers
import uuid
from collections.abc import Mapping

from stream_perceptron._errors import BadEvent

cdef extern from "Python.h":
    long long PyLong_AsLongLongAndOverflow(PyObject* value, int* overflows)  # an int cannot fail

log = logging.getLogger("stream_perceptron")

cdef frozenset MISSING_NUMBERS = frozenset(["na", "n/a", "nan", "null", "none", "-"])
cdef tuple CATEGORY_TYPES = (datetime.date, datetime.time, enum.Enum, uuid.UUID)
cdef Py_ssize_t CACHED_FIELDS = 4096
cdef Py_ssize_t MAX_WARNINGS = 100
cdef Py_ssize_t MANY_CATEGORIES = 2000


cdef int add_token(void* context, const char* token, Py_ssize_t size) except -1:
    cdef Encoder encoder = <Encoder>context
    size = encoder.append(encoder.token_start, token, size)
    encoder.features.entry(encoder.features.row(encoder.name, size), TOKEN).value = 1
    return 0


@cython.final
cdef class Encoder:
    """Builds each name in `name`; its methods pass on how many of those bytes are in use.

    The names are `amount`, `city=Oslo`, `user.age`, `vector[0]` and `body:word`.
    """

    def __cinit__(self, Features features not None, text, categorical, ignore):
        self.features = features
        self.role_fields, self.roles = Vocabulary(), []
        for role, fields in ((TEXT, text), (CATEGORICAL, categorical), (IGNORED, ignore)):
            for field in fields:
                row = self.role_fields.add(self.name, self.append_key(0, field))
                if row == len(self.roles):
                    self.roles.append(role)
                elif self.roles[row] != role:
                    raise ValueError(f"{field!r} is in more than one of text, categorical, ignore")
        self.cached_keys, self.cached_rows = [], Table(2 * sizeof(int32_t))
        self.integer_keys, self.fresh_integer_keys, self.warned = set(), [], set()
        self.category_counts, self.fresh_category_fields = {}, []

    cdef int encode(self, object x) except -1:
        cdef Features features = self.features
        if type(x) is not dict and type(x) is not Row:
            if not hasattr(x, "items"):
                raise BadEvent(f"an event is a dict, not {type(x).__name__}", "malformed")
            x = dict(x.items())
        features.begin()
        if self.fresh_integer_keys:
            self.fresh_integer_keys.clear()
        if self.fresh_category_fields:
            self.fresh_category_fields.clear()
        # Rare types and log handlers run Python code, which may call the model or switch threads.
        features.encoding = True
        try:
            if type(x) is dict:
                self.add_fields(<dict>x)
            else:
                add_row(self, <Row>x)
        except UnicodeEncodeError:
            raise BadEvent("the event has text that is not valid Unicode") from None
        finally:
            features.encoding = False
        features.event.features = features.event.size
        return 0

    cdef int add_fields(self, dict x) except -1:
        cdef Py_ssize_t cursor = 0, position = 0
        cdef PyObject* key
        cdef PyObject* value
        while PyDict_Next(x, &cursor, &key, &value):
            add_item(self, position, key, value)
            position += 1
        return 0

    cdef int keep(self) except -1:
        if self.fresh_integer_keys:
            self.integer_keys.update(self.fresh_integer_keys)
            self.fresh_integer_keys.clear()
        self.features.keep()
        return self.count_categories()

    cdef int count_categories(self) except -1:
        """Warns, once for each, of the fields that keep bringing new categories."""
        cdef Py_ssize_t many = min(MANY_CATEGORIES, max(self.features.limit // 2, 50))
        while self.fresh_category_fields:
            field = self.fresh_category_fields.pop()
            if field in self.category_counts or len(self.category_counts) < CACHED_FIELDS:
                count = self.category_counts[field] = self.category_counts.get(field, 0) + 1
                if count == many:
                    log.warning(
                        "%r has had %d different values: if it is an id or a date, "
                        "leave it out with --ignore (in Python, ignore=)",
                        field, many,
                    )
        return 0

    cdef int32_t number_row(self, object key) except -2:
        """The row that a number under this key has already, or -1."""
        cdef Py_ssize_t size = self.append_key(0, key)
        if self.role(size, PLAIN) != PLAIN:
            return -1
        cdef int32_t row = self.features.vocabulary.find(self.name, size)
        return row if row < self.features.kept else -1

    cdef int add_field(self, Py_ssize_t position, object key, object value) except -1:
        cdef Py_ssize_t size = self.append_key(0, key)
        cdef Role role = self.role(size, PLAIN)
        cdef Features features = self.features
        cdef int32_t row
        cdef double number = plain_number(<PyObject*>value)
        if role == PLAIN and in_range(number):
            row = features.row(self.name, size)
            features.field = hash_name(self.name, size, 0)
            features.entry(row, NUMBER).value += number
            if row < features.kept and position < CACHED_FIELDS:
                while len(self.cached_keys) <= position:
                    self.cached_keys.append(self.roles)  # unhashable, so never a key
                self.cached_rows.reserve(position + 1)
                (<int32_t*>self.cached_rows.data)[2 * position] = row
                (<int32_t*>self.cached_rows.data)[2 * position + 1] = features.field
                self.cached_keys[position] = key
        else:
            self.add(size, value, role, 1)
        if type(key) is not str and is_integer(key):
            if features.vocabulary.find(self.name, size) >= features.kept:
                self.fresh_integer_keys.append(int(key))
        return 0

    cdef Py_ssize_t append(self, Py_ssize_t at, const char* piece, Py_ssize_t size) noexcept:
        if size <= MAX_PIECE:
            memcpy(self.name + at, piece, size)
            return at + size
        cdef Py_ssize_t cut = MAX_PIECE - 20
        while piece[cut] & 0xC0 == 0x80:
            cut -= 1
        memcpy(self.name + at, piece, cut)
        cdef unsigned long long digest = hash_name(piece, size, 0)
        return at + cut + snprintf(self.name + at + cut, 20, "~%016llx", digest)

    cdef Py_ssize_t append_text(self, Py_ssize_t at, str text) except -1:
        cdef Py_ssize_t size
        cdef const char* data = PyUnicode_AsUTF8AndSize(text, &size)
        return self.append(at, data, size)

    cdef Py_ssize_t append_key(self, Py_ssize_t at, object key) except -1:
        return self.append_text(at, key if type(key) is str else "".join([str(key)]))

    cdef Role role(self, Py_ssize_t size, Role inherited) noexcept:
        cdef int32_t row = self.role_fields.find(self.name, size) if self.role_fields.size else -1
        return inherited if row < 0 else <Role><int>self.roles[row]

    cdef int add(self, Py_ssize_t size, object value, Role role, int depth) except -1:
        cdef Py_ssize_t inner
        if value is None or role == IGNORED:
            return 0
        if type(value) is str:
            return self.add_string(size, value, role)
        if isinstance(value, (float, int)):
            try:
                if role != PLAIN:
                    return self.add_string(size, spell_number(value), role)
                return self.add_number(size, value)
            except OverflowError:
                raise BadEvent(f"{self.field(size)!r} is beyond ±1e100") from None
        if depth >= MAX_DEPTH:
            raise BadEvent(f"the event is nested more than {<int>MAX_DEPTH} deep", "limit")
        if isinstance(value, (list, tuple)):
            return self.add_items(size, value, role, depth)
        if isinstance(value, (dict, Mapping)):
            for key, item in value.items():
                self.name[size] = b"."
                inner = self.append_key(size + 1, key)
                self.add(inner, item, self.role(inner, role), depth + 1)
            return 0
        return self.add(size, simplify(value, self.field(size)), role, depth + 1)

    cdef int add_items(self, Py_ssize_t size, object items, Role role, int depth) except -1:
        """Numbers and lists keep their position, as in a vector; the rest is a bag."""
        cdef Py_ssize_t inner, position = 0
        for item in items:
            inner = size
            if role == PLAIN and has_position(item):
                inner += snprintf(self.name + size, 24, "[%lld]", <long long>position)
            self.add(inner, item, self.role(inner, role), depth + 1)
            position += 1
        return 0

    cdef int add_number(self, Py_ssize_t size, double value) except -1:
        self.features.field = hash_name(self.name, size, 0)
        if in_range(value):
            self.features.entry(self.features.row(self.name, size), NUMBER).value += value
        elif not isnan(value):
            raise BadEvent(f"{self.field(size)!r} is {value}, which is beyond ±1e100")
        return 0

    cdef int add_string(self, Py_ssize_t size, str value, Role role) except -1:
        cdef Features features = self.features
        features.field = hash_name(self.name, size, 0)
        if role == TEXT:
            self.name[size] = b":"
            self.token_start = size + 1
            return split_tokens(value, add_token, <void*>self)
        value = value.strip()
        if not value or value == "?":
            return 0
        if role == PLAIN and 0 <= features.vocabulary.find(self.name, size) < features.kept:
            if value.lower() in MISSING_NUMBERS:
                return 0
            try:
                number = float(value)
            except ValueError:
                field = self.field(size)
                if field not in self.warned and len(self.warned) < MAX_WARNINGS:
                    self.warned.add(field)
                    log.warning(
                        "%r holds numbers, but also text such as %.40r, taken as a category",
                        field, value,
                    )
            else:
                return self.add_number(size, number)
        self.name[size] = b"="
        cdef Py_ssize_t end = self.append_text(size + 1, value), rows = features.vocabulary.size
        features.entry(features.row(self.name, end), CATEGORY).value += 1
        if features.vocabulary.size > rows:
            self.fresh_category_fields.append(self.field(size))
        return 0

    cdef str field(self, Py_ssize_t size):
        return self.name[:size].decode("utf-8", "replace")

    cdef object key(self, Py_ssize_t row):
        """The feature's name as users know it: an int, if that is how it came."""
        name = self.features.name(row)
        if self.integer_keys and name.removeprefix("-").isdecimal():
            if int(name) in self.integer_keys and str(int(name)) == name:
                return int(name)
        return name


cdef int add_row(Encoder encoder, Row x) except -1:
    cdef Py_ssize_t i, position = 0
    cdef PyObject** keys = PySequence_Fast_ITEMS(x.keys)
    cdef PyObject** values = PySequence_Fast_ITEMS(x.values)
    for i in range(len(x.keys)):
        if keys[i] != <PyObject*>None:
            add_item(encoder, position, keys[i], values[i])
            position += 1
    return 0


cdef inline int add_item(Encoder encoder, Py_ssize_t position, PyObject* key,
                         PyObject* value) except -1:
    cdef double number
    # Most streams repeat the very same key objects in the same order.
    if (
        position < PyList_GET_SIZE(encoder.cached_keys)
        and PyList_GET_ITEM(encoder.cached_keys, position) == key
    ):
        number = plain_number(value)
        if in_range(number):
            row = (<int32_t*>encoder.cached_rows.data)[2 * position]
            encoder.features.field = (<int32_t*>encoder.cached_rows.data)[2 * position + 1]
            encoder.features.entry(row, NUMBER).value += number
            return 0
    # A dict only lends these, and Python code may take them out of it meanwhile.
    held_key, held_value = <object>key, <object>value
    return encoder.add_field(position, held_key, held_value)


cdef inline double plain_number(PyObject* value) noexcept:
    """A float, or an int of up to 64 bits; NaN for anything else."""
    cdef int overflows
    cdef long long whole
    if type(<object>value) is float:
        return PyFloat_AS_DOUBLE(<object>value)
    if type(<object>value) is not int:
        return NAN
    whole = PyLong_AsLongLongAndOverflow(value, &overflows)
    return NAN if overflows else <double>whole


cdef inline bint is_integer(key) except -1:
    return type(key) is int or (type(key) is not bool and isinstance(key, numbers.Integral))


cdef inline bint has_position(item) except -1:
    if isinstance(item, (float, int, list)):
        return True
    return not (isinstance(item, (str, dict, Mapping)) or isinstance(item, CATEGORY_TYPES))


cdef str spell_number(number):
    """As a CSV file would have it, so that every format gives the same category."""
    if isinstance(number, bool):
        return "true" if number else "false"
    if isinstance(number, float):
        return "" if isnan(number) else repr(float(number)).removesuffix(".0")
    if number.bit_length() > 1024:  # as for a float; str() has a limit too, and is quadratic
        raise OverflowError
    return str(int(number))


cdef object simplify(value, str field):
    """A value of a rarer type, in the types that JSON has."""
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    if isinstance(value, CATEGORY_TYPES) or isinstance(value, str):
        return "".join([str(value)])
    if isinstance(value, (set, frozenset)):
        return sorted(map(str, value))
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if hasattr(value, "tolist") and type(value.tolist()) is not type(value):
        return value.tolist()
    if isinstance(value, (numbers.Real, decimal.Decimal)):
        try:
            return float(value)
        except (OverflowError, ValueError):
            raise BadEvent(f"{field!r} is a number that no float can hold") from None
    raise BadEvent(f"{field!r} is of type {type(value).__name__}, which cannot be a feature")
